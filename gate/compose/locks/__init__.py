"""Refresh and review the pinned versions in the repository's locks/ folder.

Start with `candidate.py`, which stores refreshed locks until a person accepts them. `resolve.py` asks the
registries for the current pins through `http.py`, and `review.py` compares and audits locks.

This package may import `gate.host` and the shared modules.
"""
