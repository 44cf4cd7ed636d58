"""Writes of which nothing sure follows, whatever the server holds, and patch paths that have gone astray."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect, Type
from gate.model.server.patch.layouts import NESTED_KEY_SEPARATOR, ColumnLineage, KeyedArray, RecordLayout
from gate.model.server.patch.operations import Operation, PatchError, format_pointer
from gate.model.server.patch.payload import Patch, read_patch
from gate.model.server.preconditions import has_precondition
from gate.text import shorten


class _Stop(NamedTuple):
    """One step of a patch's path."""

    step: str
    within: Type | None  # None where the path has left the schema
    key: str | None  # the name of the array's key that this step gives; "" for a map's, or a text itself


def doubt_of(aspect: Aspect, proposal: Proposal) -> str | None:
    """Of a write that the server takes."""
    if has_precondition(proposal):
        return "a precondition in `headers` makes the write depend on the server's own versions and clock"
    if proposal.change_type != "PATCH":
        return None
    try:
        patch = read_patch(aspect.name, proposal.value)
    except PatchError as error:  # which the server never sees in a patch of a key aspect
        return error.message
    for operation in patch.operations:
        if reason := _doubt(aspect, patch, operation):
            return f"this patch cannot be verified: {operation} {reason}"
    return None


def advice_on(aspect: Aspect, patch: Patch) -> str | None:
    """The likely cause of a fault in a patch, where its paths give one away."""
    for operation in patch.operations:
        stops = list(_stops(aspect, patch.layout, operation))
        if hint := _slash_hint(operation, stops):
            return hint
        if reason := _misfit(patch, operation):
            return f"{operation} {reason}"
    return None


def _slash_hint(operation: Operation, stops: list[_Stop]) -> str | None:
    for index, (stop, following) in enumerate(pairwise(stops)):
        if stop.key is not None and following.within is None:
            key = shorten(format_pointer(operation.path[index:])[1:], 200)
            return f"if `{key}` is one key, write each `/` in it as `~1`"
    return None


def _doubt(aspect: Aspect, patch: Patch, operation: Operation) -> str | None:
    if operation.verb in ("move", "copy") or not operation.path:
        return "states no value of a field; use `add`, `replace` and `remove` below the root"
    stops = list(_stops(aspect, patch.layout, operation))
    if any(map(_is_position, stops)) or _appends_under_another_key(patch, operation):
        return "gives a position in an array, so a replay need not leave the same value"
    if operation.verb == "remove" and (hint := _slash_hint(operation, stops)):
        return f"leads to no field; {hint}"
    return _misfit(patch, operation)


def _misfit(patch: Patch, operation: Operation) -> str | None:
    """How an addition disagrees with the keys of its array."""
    layout = patch.layout.fields.get(operation.path[0]) if operation.path[1:] else None
    if operation.verb not in ("add", "replace") or not isinstance(layout, KeyedArray):
        return None
    if len(operation.path) <= len(_key_names(layout)):
        return f"has too few keys for an array that is keyed by {', '.join(_key_names(layout))}"
    if operation.path[0] == "inputs" and not patch.generic:
        return "makes the server drop the chart's other `inputs`; patch `inputEdges`"
    if layout.keys or isinstance(operation.value, str):
        return None
    if patch.generic:
        return "adds a record to an array for which it names no keys, so each replay adds it again"
    return "needs its own key as its value, where the SDK's `add_*_dataset_field` sends `{}`"


def _is_position(stop: _Stop) -> bool:
    """In a keyed array, `0` or `-` is a key like any other, unless no element can have it as its key."""
    if stop.within is None or stop.within.kind != "array":
        return False
    if stop.key is None:
        return True
    if stop.step != "-" and not (stop.step.isdigit() and stop.key):
        return False
    declared = stop.within.at((0, *filter(None, stop.key.split(NESTED_KEY_SEPARATOR))))
    if declared and declared.kind == "array":  # a column entry's upstreams or downstreams
        declared = declared.item
    return declared is not None and declared.kind in ("urn", "enum")


def _appends_under_another_key(patch: Patch, operation: Operation) -> bool:
    """Whether `-` was meant as the end of a keyed array. A replay then adds the element once more."""
    layout = patch.layout.fields.get(operation.path[0])
    if not isinstance(layout, KeyedArray) or operation.path[1:] != ("-",) or operation.verb == "remove":
        return False
    return layout.key(operation.value)[0] != "-"


def _stops(aspect: Aspect, layout: KeyedArray | RecordLayout | None, operation: Operation) -> Iterator[_Stop]:
    here: Type | None = aspect.type
    steps = iter(operation.path)
    for step in steps:
        if isinstance(layout, KeyedArray):
            names = _key_names(layout)
            yield _Stop(step, here, names[0])
            yield from (_Stop(further, here, name) for name, further in zip(names[1:], steps, strict=False))
            layout, here = layout.element, here and here.at((0,))
        else:
            below = here and here.at((step,))
            yield _Stop(step, below and here, "" if here and here.kind == "map" else None)
            layout, here = layout.fields.get(step) if layout else None, below


def _key_names(layout: KeyedArray) -> tuple[str, ...]:
    return (*layout.keys, "upstreams") if isinstance(layout, ColumnLineage) else layout.keys or ("",)
