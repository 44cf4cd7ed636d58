"""Installs a producer, runs it twice, and checks its output against its profile.

This package may import `gate.checks` and everything below that, but not `gate.compose`, `gate.run` or
`gate.cli`. Start with `trial`, which makes the whole journey in one function:

- `source` finds or builds the producer, `install` installs it, and `provenance` proves where it runs from.
- `own_environment` reads the project's lock file, or lists its existing virtual environment.
- `generate` runs it twice through `command`, and through `pushing` if it writes to a stand-in.
- `sentinels`, `determinism` and `expectations` check what it wrote.
- `draft`, `refresh` and `editing` write and update a profile for `gms-gate init`.
"""
