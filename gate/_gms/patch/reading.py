"""A payload as a patch: plain, with its aspect's template, or generic, with keys of its own."""

from typing import Any, NamedTuple

from gate._gms.patch.layouts import Keyed, Record
from gate._gms.patch.operations import Operation, PatchError, read_operation
from gate._gms.patch.templates import TEMPLATES
from gate._schema.proposal import NotJson
from gate._values import texts_at

MAKE_GENERIC = 'send `{"forceGenericPatch": true, "patch": […]}`, with `arrayPrimaryKeys` for its arrays'
_MAX_KEYS = 20


class Patch(NamedTuple):
    operations: list[Operation]
    layout: Record
    generic: bool


def is_generic(payload: Any) -> bool:
    return isinstance(payload, dict) and bool(
        payload.get("arrayPrimaryKeys") or payload.get("forceGenericPatch")
    )


def read_patch(aspect: str, payload: Any) -> Patch:
    if isinstance(payload, NotJson):
        raise PatchError(f"the patch is not JSON: {payload.reason}")
    entries = payload.get("patch") if isinstance(payload, dict) else payload
    if not isinstance(entries, list):
        raise PatchError("a patch is a list of operations, or an object with such a list as `patch`")
    operations = [read_operation(entry) for entry in entries]
    if is_generic(payload):
        return Patch(operations, _own_layout(payload.get("arrayPrimaryKeys") or {}), generic=True)
    if aspect not in TEMPLATES:
        raise PatchError(f"`{aspect}` takes no plain patch; {MAKE_GENERIC}")
    return Patch(operations, TEMPLATES[aspect], generic=False)


def _own_layout(arrays: Any) -> Record:
    if not isinstance(arrays, dict) or any(texts_at(keys, "*") != keys for keys in arrays.values()):
        raise PatchError("`arrayPrimaryKeys` must map each array to a list of field names")
    if any(len(keys) > _MAX_KEYS for keys in arrays.values()):
        raise PatchError(f"`arrayPrimaryKeys` names more than {_MAX_KEYS} keys for one array")
    return Record({name: Keyed(tuple(keys)) for name, keys in arrays.items()})
