"""The changes to an aspect that someone meant, and the words for them."""

from collections.abc import Sequence
from typing import Any

from gate.checks.upgrade.fields import Element, FieldChange, Route, field_changes
from gate.model.schema.types import Aspect
from gate.model.server.patch.layouts import FINE_GRAINED
from gate.model.server.store import Value
from gate.text import compact, shorten
from gate.values import ABSENT

_MOST_LISTED = 5
_ARROW = " -> "
DERIVED = {"ownerTypes", "domainAssociations", "isLatest", "entityUrn"}  # by the server, from other fields


def meant_changes(aspect: Aspect, old: Value | None, new: Value | None) -> list[FieldChange]:
    """Less those of order, of audit stamps, of what the server derives, and of how it groups column edges."""
    if old is new:
        return []
    changes = field_changes(_meant(aspect, old or {}), _meant(aspect, new or {}))
    return [change for change in changes if not change.reordered]


def _meant(aspect: Aspect, value: Value) -> Any:
    stamps = {id(stamp) for stamp in aspect.stamps.values(value)}

    def unstamped(part: Any) -> Any:
        if isinstance(part, dict):
            return {name: unstamped(item) for name, item in part.items() if id(item) not in stamps}
        return list(map(unstamped, part)) if isinstance(part, list) else part

    meant = {name: field for name, field in value.items() if name not in DERIVED}
    if FINE_GRAINED in meant:
        links = (link(*pair) for entry in meant[FINE_GRAINED] for pair in column_pairs(entry))
        meant[FINE_GRAINED] = list(dict.fromkeys(links))
    return unstamped(meant) if stamps else meant


def column_pairs(entry: Value) -> list[tuple[str, str]]:
    return [(up, down) for down in entry.get("downstreams", ()) for up in entry.get("upstreams", ())]


def link(upstream: str, downstream: str) -> str:
    return f"{upstream}{_ARROW}{downstream}"


def link_ends(text: str) -> list[str]:
    return text.split(_ARROW, 1)


def statements(aspect: Aspect, value: Value | None) -> list[FieldChange]:
    """What anyone would miss of a value: `{"removed": false}` and `{"tags": []}` say nothing."""
    return [each for each in meant_changes(aspect, None, value) if each.new is not False and each.new != ""]


def clashes(
    edits: Sequence[FieldChange], changes: Sequence[FieldChange]
) -> list[tuple[FieldChange, FieldChange]]:
    """Each edit with each later change that undoes it. To add to what people added undoes nothing."""
    edit_at, change_at = ({each.route: each for each in side} for side in (edits, changes))
    found = [(edit, change_at[edit.route]) for edit in edits if edit.route in change_at]
    for change in changes:
        if change.old is not ABSENT:
            found += [(edit_at[route], change) for route in enclosing(change.route) if route in edit_at]
    for edit in edits:
        if edit.new is not ABSENT:
            found += [(edit, change_at[route]) for route in enclosing(edit.route) if route in change_at]
    return found


def enclosing(route: Route) -> list[Route]:
    return [route[:end] for end in range(len(route))]


def in_words(edits: Sequence[FieldChange]) -> str:
    distinct = {edit.route: edit for edit in edits}
    return listed(list(map(_edit_in_words, distinct.values())))


def _edit_in_words(edit: FieldChange) -> str:
    place = edit.path.removeprefix("$.")
    if edit.new is ABSENT:
        return f"the removal of {place}"
    if not isinstance(last := edit.route[-1], Element):
        return f"{place} = {shorten(compact(edit.new), 120)}"
    beside_key = {name: part for name, part in edit.new.items() if name != last.field} if last.field else {}
    return f"{place} with {shorten(compact(beside_key), 120)}" if beside_key else place


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(shorten(name, 300) for name in names[:_MOST_LISTED])
    rest = len(names) - _MOST_LISTED
    return f"{shown} and {rest:,} more" if rest > 0 else shown
