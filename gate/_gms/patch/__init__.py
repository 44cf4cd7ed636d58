"""PATCH proposals: the aspect's keyed arrays are folded into maps, patched as JSON, and unfolded again."""

from gate._gms.patch.draft import Draft, patched
from gate._gms.patch.operations import Operation, PatchError
from gate._gms.patch.reading import Patch, is_generic, read_patch

__all__ = ["Draft", "Operation", "Patch", "PatchError", "is_generic", "patched", "read_patch"]
