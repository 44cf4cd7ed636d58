"""A payload as a patch: plain, with its aspect's template, or generic, with keys of its own."""

from typing import Any, NamedTuple

from gate.model.schema.proposal import NotJson
from gate.model.server.patch.layouts import Keyed, RecordLayout
from gate.model.server.patch.operations import Operation, PatchError, read_operation
from gate.model.server.patch.templates import TEMPLATES
from gate.values import texts_at

MAKE_GENERIC = 'send `{"forceGenericPatch": true, "patch": […]}`, with `arrayPrimaryKeys` for its arrays'
NOT_GENERIC = (
    "a patch counts as generic only if `arrayPrimaryKeys` maps each array to a list of field names, "
    "it has no other member than that, `patch` and `forceGenericPatch`, "
    "and no operation has another than `op`, `path` and `value`"
)
_ENVELOPE = frozenset({"arrayPrimaryKeys", "forceGenericPatch", "patch"})
_OPERATION = frozenset({"op", "path", "value"})
_MAX_KEYS = 20


class Patch(NamedTuple):
    operations: list[Operation]
    layout: RecordLayout
    generic: bool


def entries_of(payload: Any) -> list[Any] | None:
    """A payload's operations, unread."""
    entries = payload.get("patch") if isinstance(payload, dict) else payload
    return entries if isinstance(entries, list) else None


def fits_envelope(payload: Any) -> bool:
    """Whether the server can parse a payload as a generic patch, which allows no further member anywhere."""
    if isinstance(payload, dict):
        arrays = payload.get("arrayPrimaryKeys")
        if not payload.keys() <= _ENVELOPE or not (arrays is None or _maps_to_lists(arrays)):
            return False
    entries = entries_of(payload) or ()
    return all(isinstance(entry, dict) and entry.keys() <= _OPERATION for entry in entries)


def _maps_to_lists(arrays: Any) -> bool:
    return isinstance(arrays, dict) and all(isinstance(keys, list) for keys in arrays.values())


def asks_to_be_generic(payload: Any) -> bool:
    if not isinstance(payload, dict):
        return False
    forced = payload.get("forceGenericPatch") in (True, "true", "True", "TRUE")
    return forced or bool(payload.get("arrayPrimaryKeys"))


def is_generic(payload: Any) -> bool:
    """One that does not fit the envelope is taken as a plain patch, without a word."""
    return asks_to_be_generic(payload) and fits_envelope(payload)


def read_patch(aspect: str, payload: Any) -> Patch:
    if isinstance(payload, NotJson):
        raise PatchError(f"the patch is not JSON: {payload.reason}")
    if (entries := entries_of(payload)) is None:
        raise PatchError("a patch is a list of operations, or an object with such a list as `patch`")
    operations = [read_operation(entry) for entry in entries]
    if is_generic(payload):
        for operation in operations:
            if operation.value is None and operation.verb != "remove":
                raise PatchError(f"{operation} has null as its value, which a generic patch cannot hold")
        return Patch(operations, _own_layout(payload.get("arrayPrimaryKeys") or {}), generic=True)
    if aspect not in TEMPLATES:
        cure = NOT_GENERIC if asks_to_be_generic(payload) else MAKE_GENERIC
        raise PatchError(f"`{aspect}` takes no plain patch; {cure}")
    return Patch(operations, TEMPLATES[aspect], generic=False)


def _own_layout(arrays: dict[str, list[Any]]) -> RecordLayout:
    if any(texts_at(keys, "*") != keys for keys in arrays.values()):
        raise PatchError("`arrayPrimaryKeys` must map each array to a list of field names")
    if any(len(keys) > _MAX_KEYS for keys in arrays.values()):
        raise PatchError(f"`arrayPrimaryKeys` names more than {_MAX_KEYS} keys for one array")
    return RecordLayout({name: Keyed(tuple(keys)) for name, keys in arrays.items()})
