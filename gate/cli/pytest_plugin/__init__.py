"""What is behind the `datahub_gms` fixture. The hooks that every pytest run loads are in `_gms_gate`.

Start reading at `lost_writes`, which fails the tests; `fixture` is the object that a test gets, and `servers`
and `real` have the two servers behind it. They may import any package of the gate, but only with an `import`
statement: in a project that has a `gate` of its own, the package is loaded under another name.
"""

from _gms_gate.pytest_plugin import REAL_SESSION

__all__ = ["REAL_SESSION"]
