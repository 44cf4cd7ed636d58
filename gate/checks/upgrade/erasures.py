"""Finds people's edits that the subject erases, and suggests a patch that would leave them alone."""

from collections.abc import Iterator, Sequence
from typing import Any

from gate.checks.upgrade.edits import (
    describe_edits,
    enclosing_routes,
    find_meaningful_changes,
    find_undone_edits,
    format_column_link,
    list_column_pairs,
)
from gate.checks.upgrade.fields import Element, FieldChange, Route, index_elements
from gate.checks.upgrade.states import UpgradeStates, replaces_aspect
from gate.findings import Code, Finding
from gate.model.schema.types import Aspect
from gate.model.server.patch.draft import apply_patch
from gate.model.server.patch.layouts import ColumnLineage, KeyedArray, RecordLayout
from gate.model.server.patch.operations import PatchError, Path, format_pointer
from gate.model.server.patch.templates import TEMPLATES
from gate.model.server.store import Value
from gate.text import compact, shorten
from gate.values import ABSENT, format_value

_MAX_PATCH_CHARACTERS = 900  # a longer patch is shown by its first operation

_Addition = tuple[Path, Any]  # the path and the value of an `add` operation


def find_erased_edits(states: UpgradeStates) -> Iterator[Finding]:
    """Yield an `edit-erased` error for each aspect in which the new release undoes a user's edit."""
    for urn, aspects in states.edited_fields.items():
        for name, edits in aspects.items():
            aspect = states.schema.aspects[name]
            changes = find_meaningful_changes(
                aspect, states.edited.value(urn, name), states.upgraded.value(urn, name)
            )
            undone = find_undone_edits(edits, changes)
            if not undone:
                continue
            erased = describe_edits([edit for edit, _ in undone])
            remedy, cure = _suggest_remedy(states, urn, aspect, edits)
            yield Code.EDIT_ERASED.finding(
                f"this release erases what people changed: {erased}; {remedy}",
                record=states.subject.find_record(urn, name),
                urn=urn,
                aspect=name,
                cure=cure,
                **_finding_details([change for _, change in undone]),
            )


def _finding_details(changes: Sequence[FieldChange]) -> dict[str, str]:
    """Return a finding's `path`, `expected` and `observed`, or for several changes only `expected`.

    Every change is included, so that a baseline that accepts the loss of one edit accepts no other.
    """
    by_path = {change.path: change for change in changes}
    if len(by_path) == 1:
        change = changes[0]
        return {
            "path": change.path,
            "expected": format_value(change.old),
            "observed": format_value(change.new),
        }
    return {"expected": "; ".join(f"{path}: {format_value(by_path[path].old)}" for path in sorted(by_path))}


def _suggest_remedy(
    states: UpgradeStates, urn: str, aspect: Aspect, edits: Sequence[FieldChange]
) -> tuple[str, str | None]:
    """Return how the producer could keep the edits of one aspect: a part of the message, and the cure."""
    writes = states.subject.to_entity(urn).get(aspect.name)
    if not writes:
        return (
            "the server makes this change in response to another write of this release",
            "Find the write that makes the server change this aspect, and leave it out.",
        )
    if not replaces_aspect(writes):
        return "to keep it, leave that path out of the patch", "Patch only what the producer owns."
    edited = states.edited.value(urn, aspect.name) or {}
    stated = states.upgraded.value(urn, aspect.name) or {}
    if patch := _find_preserving_patch(aspect, stated, edited, edits):
        return f"a PATCH would keep it: {_abridge_patch(patch)}", None
    return (
        "to keep it, leave the aspect out, or read the stored value and merge it in",
        "Leave the aspect out, or merge the stored value in: no PATCH would keep this edit.",
    )


def _find_preserving_patch(aspect: Aspect, stated: Value, edited: Value, edits: Sequence[FieldChange]) -> Any:
    """Return a patch that writes the producer's value, `stated`, and keeps users' edits, or None.

    Each candidate is applied to `edited`, the value with the edits. The edits must survive, and all of
    `stated` that does not conflict with them must be written.
    """
    conflicts = find_undone_edits(edits, find_meaningful_changes(aspect, edited, stated))
    contested = {change.route for _, change in conflicts}
    for payload in _build_candidate_patches(aspect, stated, _AdditionBuilder(contested)):
        try:
            outcome = apply_patch(aspect, edited, payload, 0)
        except PatchError:
            continue
        shortfall = find_meaningful_changes(aspect, stated, outcome)
        not_written = {change.route for change in shortfall if change.old is not ABSENT}
        undone = find_undone_edits(edits, find_meaningful_changes(aspect, edited, outcome))
        if not_written <= contested and not undone:
            return payload
    return None


def _abridge_patch(payload: Any) -> str:
    """Return a patch as JSON for a message, or only its first operation if it is long."""
    text = compact(payload)
    if len(text) <= _MAX_PATCH_CHARACTERS:
        return text
    first = payload[:1] if isinstance(payload, list) else payload | {"patch": payload["patch"][:1]}
    shown = shorten(compact(first), _MAX_PATCH_CHARACTERS)
    return f"{shown}, with such an `add` for each thing that the producer owns"


class _AdditionBuilder:
    """Splits a value into `add` operations, just finely enough to leave out the parts that people edited."""

    def __init__(self, contested: set[Route]) -> None:
        self._contested = contested
        # The records and arrays that contain a contested part, and so cannot be added whole.
        self.must_split = {outer for route in contested for outer in enclosing_routes(route)}

    def build_operations(self, value: Value, layout: RecordLayout) -> list[Value]:
        """Return JSON Patch `add` operations for an aspect's value, except where it would undo an edit."""
        return [
            {"op": "add", "path": format_pointer(path), "value": part}
            for path, part in self._split(value, layout, (), ())
        ]

    def _split(
        self, value: Any, layout: KeyedArray | RecordLayout | None, route: Route, path: Path
    ) -> Iterator[_Addition]:
        """Yield the path and the value of each `add` operation needed to write a piece of an aspect.

        Whatever would undo a user's edit is left out. The piece is at `route` in the aspect, and at `path` in
        a patch.
        """
        if route in self._contested:
            return
        if isinstance(layout, ColumnLineage):
            yield from self._split_column_lineage(value, layout, route, path)
        elif isinstance(layout, KeyedArray) and all(any(layout.key(element)) for element in value):
            for step, element in index_elements(value).items():
                yield from self._split(element, layout.element, (*route, step), (*path, *layout.key(element)))
        elif isinstance(value, dict) and (
            layout or route in self.must_split or route == ("customProperties",)
        ):
            for name, part in value.items():
                inner = layout.fields.get(name) if isinstance(layout, RecordLayout) else None
                yield from self._split(part, inner, (*route, name), (*path, name))
        else:
            yield path, value

    def _split_column_lineage(
        self, entries: list[Value], layout: ColumnLineage, route: Route, path: Path
    ) -> Iterator[_Addition]:
        """Yield the path and the value of an `add` for each pair of an upstream and a downstream column.

        Pairs that would undo a user's edit are left out.
        """
        for entry in entries:
            for upstream, downstream in list_column_pairs(entry):
                step = Element(None, compact(format_column_link(upstream, downstream)))
                if (*route, step) not in self._contested:
                    key = layout.key(entry | {"downstreams": [downstream]})
                    yield (*path, *key, upstream), {"confidenceScore": entry.get("confidenceScore", 1.0)}


def _build_candidate_patches(aspect: Aspect, stated: Value, builder: _AdditionBuilder) -> Iterator[Any]:
    """Yield patches that add the aspect value `stated`, except the parts that would undo users' edits.

    First comes a plain JSON Patch, if DataHub has a template for the aspect, and then a generic patch.
    """
    meaningful_fields = {change.route[0] for change in find_meaningful_changes(aspect, None, stated)}
    value = {name: part for name, part in stated.items() if name in meaningful_fields}
    plain = builder.build_operations(value, TEMPLATES[aspect.name]) if aspect.name in TEMPLATES else None
    if plain:
        yield plain
    keys = {
        name: _guess_primary_keys(part)
        for name, part in value.items()
        if isinstance(part, list) and (name,) in builder.must_split
    }
    layout = RecordLayout({name: KeyedArray(tuple(fields)) for name, fields in keys.items()})
    if generic := builder.build_operations(value, layout):
        yield {"forceGenericPatch": True, "arrayPrimaryKeys": keys, "patch": generic}


def _guess_primary_keys(array: list[Any]) -> list[str]:
    """Return an array's `arrayPrimaryKeys` for a generic patch: its first element's key field, if any."""
    return [step.field for step in index_elements(array[:1]) if step.field]
