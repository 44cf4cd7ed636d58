"""Refresh and review the pinned versions in the repository's locks/ folder, and lock other releases.

Start with `candidate.py`, which stores refreshed locks until a person accepts them. `resolve.py` asks the
registries for the current pins through `http.py`, and `review.py` compares and audits locks.
`release_lock.py` makes and caches the lock for `--datahub`, from the hosts that `sources.py` names.

This package may import `gate.compose.topology`, `gate.compose.upstream`, `gate.host` and the shared modules.
"""
