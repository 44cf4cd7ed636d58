"""Follow each record across many evidence bundles, for the `history` and `diff` commands.

Start with `timeline.build_history`; `runs.py` reads one bundle. This package may import the rest of
`gate.evidence` and whatever that may import.
"""
