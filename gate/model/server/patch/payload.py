"""Reads the payload of a PATCH proposal, for the consumer and for the validators of the request stage.

For the consumer, a payload is a plain patch, whose array keys come from its aspect's template, or a generic
patch, which names its own in `arrayPrimaryKeys`. A generic patch with an unknown member, or with `from` in an
operation, is taken as a plain one.

A validator does not apply a patch. It looks at the values that the patch adds, each made into a part of the
aspect by one of the `extract_` functions here. A value at any other path escapes the validator. Which values
escape follows DataHub's source; no recording shows all of it.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from gate.model.schema.proposal import NotJson
from gate.model.server.patch.layouts import KeyedArray, RecordLayout
from gate.model.server.patch.operations import Operation, PatchError, read_operation
from gate.model.server.patch.templates import TEMPLATES
from gate.values import texts_at

HOW_TO_MAKE_GENERIC = (
    'send `{"forceGenericPatch": true, "patch": […]}`, with `arrayPrimaryKeys` for its arrays'
)
WHY_NOT_GENERIC = (
    "a patch counts as generic only if `arrayPrimaryKeys` maps each array to a list of field names, "
    "it has no other member than that, `patch` and `forceGenericPatch`, "
    "and no operation has another than `op`, `path` and `value`"
)
_GENERIC_PATCH_MEMBERS = frozenset({"arrayPrimaryKeys", "forceGenericPatch", "patch"})
_GENERIC_OPERATION_MEMBERS = frozenset({"op", "path", "value"})
_MAX_KEYS = 20

PartExtractor = Callable[[Any], Iterator[Any]]  # takes a patch's payload, and yields what a validator sees


class Patch(NamedTuple):
    """A parsed patch: its operations, and the keys by which their paths address array elements."""

    operations: list[Operation]
    layout: RecordLayout
    generic: bool


def read_patch(aspect: str, payload: Any) -> Patch:
    """Parse a PATCH payload into its operations and the key fields by which they address arrays.

    Raise PatchError if the server could not parse it, or if the aspect takes no patch of that kind.
    """
    if isinstance(payload, NotJson):
        raise PatchError(f"the patch is not JSON: {payload.reason}", cure="Write the patch as strict JSON.")
    entries = _get_entries(payload)
    if entries is None:
        raise PatchError(
            "a patch is a list of operations, or an object with such a list as `patch`",
            cure="Write the patch as a list of operations.",
        )
    operations = [read_operation(entry) for entry in entries]
    if is_generic(payload):
        for operation in operations:
            if operation.value is None and operation.verb != "remove":
                raise PatchError(
                    f"{operation} has null as its value, which a generic patch cannot hold",
                    cure="Clear a field with `remove`, not with a null.",
                )
        return Patch(operations, _read_primary_keys(payload.get("arrayPrimaryKeys") or {}), generic=True)
    if aspect not in TEMPLATES:
        advice = WHY_NOT_GENERIC if asks_to_be_generic(payload) else HOW_TO_MAKE_GENERIC
        raise PatchError(
            f"`{aspect}` takes no plain patch; {advice}",
            cure="Send the aspect in a form that it takes: an UPSERT always works.",
        )
    return Patch(operations, TEMPLATES[aspect], generic=False)


def is_generic(payload: Any) -> bool:
    """Return whether a payload is a well-formed patch with `arrayPrimaryKeys` or `forceGenericPatch`.

    The server silently treats a malformed one as a plain patch, which uses the aspect's template.
    """
    return asks_to_be_generic(payload) and _parses_as_generic(payload)


def asks_to_be_generic(payload: Any) -> bool:
    """Return whether a payload sets `forceGenericPatch` or names `arrayPrimaryKeys`."""
    if not isinstance(payload, dict):
        return False
    forced = payload.get("forceGenericPatch") in (True, "true", "True", "TRUE")
    return forced or bool(payload.get("arrayPrimaryKeys"))


def _parses_as_generic(payload: Any) -> bool:
    """Return whether the server can parse a payload as a generic patch, which allows no unknown member."""
    if isinstance(payload, dict):
        arrays = payload.get("arrayPrimaryKeys")
        if not payload.keys() <= _GENERIC_PATCH_MEMBERS or not (arrays is None or _is_map_of_lists(arrays)):
            return False
    entries = _get_entries(payload) or ()
    return all(isinstance(entry, dict) and entry.keys() <= _GENERIC_OPERATION_MEMBERS for entry in entries)


def _is_map_of_lists(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(item, list) for item in value.values())


def _get_entries(payload: Any) -> list[Any] | None:
    """Return a payload's unparsed operations, or None if it has no list of them."""
    entries = payload.get("patch") if isinstance(payload, dict) else payload
    return entries if isinstance(entries, list) else None


def _read_primary_keys(arrays: dict[str, list[Any]]) -> RecordLayout:
    """Parse a patch's `arrayPrimaryKeys` into the key fields of each array, or raise PatchError."""
    if any(texts_at(keys, "*") != keys for keys in arrays.values()):
        raise PatchError(
            "`arrayPrimaryKeys` must map each array to a list of field names",
            cure="Give each array of `arrayPrimaryKeys` a list of field names.",
        )
    if any(len(keys) > _MAX_KEYS for keys in arrays.values()):
        raise PatchError(
            f"`arrayPrimaryKeys` names more than {_MAX_KEYS} keys for one array",
            cure="Name fewer keys for the array.",
        )
    return RecordLayout({name: KeyedArray(tuple(keys)) for name, keys in arrays.items()})


def extract_whole_payload(payload: Any) -> Iterator[Any]:
    """Yield the payload itself, for a validator that takes a patch for an aspect's value."""
    yield payload


def extract_nested_values(payload: Any) -> Iterator[Any]:
    """Yield each value that a patch adds or replaces, nested as its path says, for a validator.

    For example, `/a/b` gives `{"a": {"b": value}}`. A path with a numeric step is skipped.
    """
    for path, value in _list_added_values(payload):
        steps = [step for step in path.split("/") if step]
        if not any(step.isdigit() for step in steps):
            part = value
            for step in reversed(steps):
                part = {step: part}
            yield part


def extract_from_array(name: str) -> PartExtractor:
    """Return a function that yields what a patch adds to the array `name`, shaped as aspect values.

    It sees an `add` or `replace` of the whole aspect, of the whole array or of one element.
    """

    def extract(payload: Any) -> Iterator[Any]:
        for path, value in _list_added_values(payload):
            parent, _, key = path.removesuffix("/").rpartition("/")
            if path in ("", "/"):
                yield value
            elif path == f"/{name}":
                yield {name: value}
            elif parent == f"/{name}" and key:
                yield {name: [value]}

    return extract


def extract_added_properties(payload: Any) -> Iterator[Any]:
    """Yield one `structuredProperties` value with every object that an `add` puts below `/properties`.

    A `replace`, and a whole array, escape the validator.
    """
    if not _parses_as_generic(payload):
        return
    added = [
        entry["value"]
        for entry in _get_entries(payload) or ()
        if str(entry.get("op")).lower() == "add"
        and str(entry.get("path")).startswith("/properties")
        and isinstance(entry.get("value"), dict)
    ]
    if added:
        yield {"properties": added}


def _list_added_values(payload: Any) -> Iterator[tuple[str, Any]]:
    """Yield the path and the value of each `add` and `replace`.

    Unlike the consumer, a validator knows an operation's name only in lower case.
    """
    for entry in _get_entries(payload) or ():
        if isinstance(entry, dict) and entry.get("op") in ("add", "replace") and "value" in entry:
            path = entry.get("path")
            yield path if isinstance(path, str) else "", entry["value"]
