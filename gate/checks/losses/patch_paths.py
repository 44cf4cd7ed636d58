"""Recognises writes whose result cannot be verified, and explains mistakes in the paths of patches.

Both are read from the write alone, whatever the server has stored.
"""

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


class _TypedStep(NamedTuple):
    """One step of a patch's path, with what the schema says about it."""

    step: str
    container: Type | None  # the type that the step leads into; None where the path has left the schema
    # The name of the key field that this step gives a value for. It is "" for the key of a map and for an
    # array of strings, whose elements are their own keys. It is None if the step is no key.
    key_name: str | None


def explain_unverifiable(aspect: Aspect, proposal: Proposal) -> str | None:
    """Return why the result of a write that the server accepts cannot be verified, or None if it can.

    The reasons are a precondition header, and a patch that is unreadable, uses `move` or `copy`, addresses an
    array by position, or has a path with the wrong keys.
    """
    if has_precondition(proposal):
        return "a precondition in `headers` makes the write depend on the server's own versions and clock"
    if proposal.change_type != "PATCH":
        return None
    try:
        patch = read_patch(aspect.name, proposal.value)
    except PatchError as error:  # the server accepts such a patch of a key aspect, since it never reads it
        return error.message
    for operation in patch.operations:
        if reason := _explain_unverifiable_operation(aspect, patch, operation):
            return f"this patch cannot be verified: {operation} {reason}"
    return None


def suggest_path_fix(aspect: Aspect, patch: Patch) -> str | None:
    """Return a hint if a patch's path has an unescaped `/` in a key or wrong array keys, or else None."""
    for operation in patch.operations:
        steps = list(_type_steps(aspect, patch.layout, operation))
        if hint := _suggest_escaping_slashes(operation, steps):
            return hint
        if reason := _explain_wrong_keys(patch, operation):
            return f"{operation} {reason}"
    return None


def _suggest_escaping_slashes(operation: Operation, steps: list[_TypedStep]) -> str | None:
    """Return a hint if the path leaves the schema right after a key, as it does when a key contains `/`."""
    for index, (step, following) in enumerate(pairwise(steps)):
        if step.key_name is not None and following.container is None:
            key = shorten(format_pointer(operation.path[index:])[1:], 200)
            return f"if `{key}` is one key, write each `/` in it as `~1`"
    return None


def _explain_unverifiable_operation(aspect: Aspect, patch: Patch, operation: Operation) -> str | None:
    """Return why the result of one JSON Patch operation cannot be verified, or None if it can.

    The text is a predicate, such as "gives a position in an array, ...", to follow the operation in a
    message.
    """
    if operation.verb in ("move", "copy") or not operation.path:
        return "states no value of a field; use `add`, `replace` and `remove` below the root"
    steps = list(_type_steps(aspect, patch.layout, operation))
    if any(map(_is_array_position, steps)) or _appends_to_keyed_array(patch, operation):
        return "gives a position in an array, so a replay need not leave the same value"
    if operation.verb == "remove":
        hint = _suggest_escaping_slashes(operation, steps)
        return f"leads to no field; {hint}" if hint else None
    return _explain_wrong_keys(patch, operation)


def _explain_wrong_keys(patch: Patch, operation: Operation) -> str | None:
    """Return what is wrong with an `add` or `replace` in an array that patches address by key, or None.

    For example, the path gives too few keys, or the patch adds an object to an array that has no key fields.
    """
    layout = patch.layout.fields.get(operation.path[0]) if len(operation.path) > 1 else None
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


def _is_array_position(step: _TypedStep) -> bool:
    """Return whether a step addresses an array by position, and not by key.

    In a keyed array, `0` or `-` is a key like any other, unless the key must be a URN or an enum's symbol.
    """
    if step.container is None or step.container.kind != "array":
        return False
    if step.key_name is None:
        return True
    looks_like_position = step.step == "-" or (step.step.isdigit() and step.key_name != "")
    if not looks_like_position:
        return False
    key_path = [name for name in step.key_name.split(NESTED_KEY_SEPARATOR) if name]
    key_type = step.container.at((0, *key_path))
    if key_type and key_type.kind == "array":  # the upstreams or downstreams of a column lineage entry
        key_type = key_type.item
    return key_type is not None and key_type.kind in ("urn", "enum")


def _appends_to_keyed_array(patch: Patch, operation: Operation) -> bool:
    """Return whether an operation uses `/field/-` to append to an array that patches address by key.

    DataHub takes the `-` for a key, so a replay adds the element again.
    """
    layout = patch.layout.fields.get(operation.path[0])
    if not isinstance(layout, KeyedArray) or operation.path[1:] != ("-",) or operation.verb == "remove":
        return False
    return layout.key(operation.value)[0] != "-"


def _type_steps(
    aspect: Aspect, layout: KeyedArray | RecordLayout | None, operation: Operation
) -> Iterator[_TypedStep]:
    """Follow an operation's path through the schema, and yield each step with its type and key name."""
    here: Type | None = aspect.type
    steps = iter(operation.path)
    for step in steps:
        if isinstance(layout, KeyedArray):
            first_name, *further_names = _key_names(layout)
            yield _TypedStep(step, here, first_name)
            for name, further_step in zip(further_names, steps, strict=False):
                yield _TypedStep(further_step, here, name)
            layout = layout.element
            here = here.at((0,)) if here else None
        else:
            below = here.at((step,)) if here else None
            is_map_key = here is not None and here.kind == "map"
            yield _TypedStep(step, here if below else None, "" if is_map_key else None)
            layout = layout.fields.get(step) if layout else None
            here = below


def _key_names(layout: KeyedArray) -> tuple[str, ...]:
    """Return the name of each key that a path must give to reach one element of a keyed array."""
    if isinstance(layout, ColumnLineage):
        return (*layout.keys, "upstreams")
    return layout.keys or ("",)
