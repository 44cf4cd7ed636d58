"""Compares what two releases of a producer emit, for `gms-gate diff`.

It may import the other checks, `gate.evidence`, `gate.model` and the shared modules. It prints nothing.
Start with `compare_sides` in changes.py. sides.py reads each of the two from bundles or from files.
"""
