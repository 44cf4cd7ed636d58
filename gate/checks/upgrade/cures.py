"""The patch that says what an upsert says, and leaves people's edits alone."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from gate.checks.upgrade.fields import Element, FieldChange, Route, elements
from gate.checks.upgrade.meaning import clashes, column_pairs, enclosing, link, meant_changes
from gate.model.schema.types import Aspect
from gate.model.server.patch.draft import apply_patch
from gate.model.server.patch.layouts import ColumnLineage, KeyedArray, RecordLayout
from gate.model.server.patch.operations import PatchError, format_pointer
from gate.model.server.patch.templates import TEMPLATES
from gate.model.server.store import Value
from gate.text import compact, shorten
from gate.values import ABSENT

_LONGEST_PATCH = 900  # in characters; a longer one is shown by its first operation

Path = tuple[str, ...]
Addition = tuple[Path, Any]


def harmless_patch(aspect: Aspect, stated: Value, edited: Value, edits: Sequence[FieldChange]) -> Any:
    """None unless the model has applied it, and both the edits and the rest of `stated` came through."""
    contested = {change.route for _, change in clashes(edits, meant_changes(aspect, edited, stated))}
    for payload in _drafts(aspect, stated, _Additions(contested)):
        with suppress(PatchError):
            outcome = apply_patch(aspect, edited, payload, 0)
            lacking = {
                each.route for each in meant_changes(aspect, stated, outcome) if each.old is not ABSENT
            }
            if lacking <= contested and not clashes(edits, meant_changes(aspect, edited, outcome)):
                return payload
    return None


def abridged(payload: Any) -> str:
    if len(text := compact(payload)) <= _LONGEST_PATCH:
        return text
    first = payload[:1] if isinstance(payload, list) else payload | {"patch": payload["patch"][:1]}
    shown = shorten(compact(first), _LONGEST_PATCH)
    return f"{shown}, with such an `add` for each thing that the producer owns"


class _Additions:
    """Takes a value apart just as far as is needed to leave out its contested parts."""

    def __init__(self, contested: set[Route]) -> None:
        self._contested = contested
        self.opened = {above for route in contested for above in enclosing(route)}

    def operations(self, value: Value, layout: RecordLayout) -> list[Value]:
        return [
            {"op": "add", "path": format_pointer(path), "value": part}
            for path, part in self._of(value, layout, (), ())
        ]

    def _of(
        self, value: Any, layout: KeyedArray | RecordLayout | None, route: Route, path: Path
    ) -> Iterator[Addition]:
        if route in self._contested:
            return
        if isinstance(layout, ColumnLineage):
            yield from self._of_column_edges(value, layout, route, path)
        elif isinstance(layout, KeyedArray) and all(any(layout.key(element)) for element in value):
            for step, element in elements(value).items():
                yield from self._of(element, layout.element, (*route, step), (*path, *layout.key(element)))
        elif isinstance(value, dict) and (layout or route in self.opened or route == ("customProperties",)):
            for name, part in value.items():
                inner = layout.fields.get(name) if isinstance(layout, RecordLayout) else None
                yield from self._of(part, inner, (*route, name), (*path, name))
        else:
            yield path, value

    def _of_column_edges(
        self, entries: list[Value], layout: ColumnLineage, route: Route, path: Path
    ) -> Iterator[Addition]:
        for entry in entries:
            for upstream, downstream in column_pairs(entry):
                if (*route, Element(None, compact(link(upstream, downstream)))) not in self._contested:
                    key = layout.key(entry | {"downstreams": [downstream]})
                    yield (*path, *key, upstream), {"confidenceScore": entry.get("confidenceScore", 1.0)}


def _drafts(aspect: Aspect, stated: Value, additions: _Additions) -> Iterator[Any]:
    """A plain patch, then a generic one."""
    meant = {change.route[0] for change in meant_changes(aspect, None, stated)}
    value = {name: part for name, part in stated.items() if name in meant}
    if aspect.name in TEMPLATES and (plain := additions.operations(value, TEMPLATES[aspect.name])):
        yield plain
    arrays = {name: part for name, part in value.items() if isinstance(part, list)}
    keys = {name: _key_fields(array) for name, array in arrays.items() if (name,) in additions.opened}
    layout = RecordLayout({name: KeyedArray(tuple(fields)) for name, fields in keys.items()})
    if generic := additions.operations(value, layout):
        yield {"forceGenericPatch": True, "arrayPrimaryKeys": keys, "patch": generic}


def _key_fields(array: list[Any]) -> list[str]:
    return [step.field for step in elements(array[:1]) if step.field]
