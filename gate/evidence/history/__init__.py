"""Follow each step, aspect, edge set and contract rule across many bundles, for `history` and `diff`.

Start with `timeline.build_history`; `runs.py` reads one bundle. This package may import the rest of
`gate.evidence` and whatever that may import.
"""
