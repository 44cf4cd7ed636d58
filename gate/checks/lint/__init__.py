"""The front end of `gms-gate check`: it finds the files, has them analysed, and builds the report.

The rules themselves are in `losses`, `advice` and `upgrade`. This package may import those, `gate.evidence`,
`gate.model`, `gate.host` and the shared modules. It prints nothing: the formats are in `gate.cli`.
Start with `lint` in linting.py. `[tool.gms-gate]` is read in settings.py, for every command.
"""
