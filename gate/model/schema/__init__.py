"""Describe DataHub's entity types, aspects and URNs, and check values against them.

Start reading at `types.py`, which defines `Schema`, and at `proposal.py`. `conform.py` checks an aspect's
value as the server does: it tries the fast path in `shortcut.py`, and falls back on the slow one in
`walk.py`.

This package may import only `gate.findings`, `gate.text` and `gate.values`.
"""
