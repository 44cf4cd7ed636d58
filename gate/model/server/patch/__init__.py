"""PATCH proposals: the aspect's keyed arrays are folded into maps, patched as JSON, and unfolded again."""

from gate.model.server.patch.draft import PatchDraft, patched
from gate.model.server.patch.operations import Operation, PatchError
from gate.model.server.patch.reading import Patch, is_generic, read_patch

__all__ = ["Operation", "Patch", "PatchDraft", "PatchError", "is_generic", "patched", "read_patch"]
