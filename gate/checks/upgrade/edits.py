"""Finds the changes to an aspect that someone meant, decides which undo others, and describes them."""

from collections.abc import Sequence
from typing import Any

from gate.checks.upgrade.fields import Element, FieldChange, Route, field_changes
from gate.model.schema.types import Aspect
from gate.model.server.patch.layouts import FINE_GRAINED
from gate.model.server.store import Value
from gate.text import compact, shorten
from gate.values import ABSENT

_MAX_LISTED = 5
_ARROW = " -> "
# The server derives these from other fields.
DERIVED_FIELDS = {"ownerTypes", "domainAssociations", "isLatest", "entityUrn"}


def find_meaningful_changes(aspect: Aspect, old: Value | None, new: Value | None) -> list[FieldChange]:
    """Return the field-level changes between two values of an aspect.

    Array order, audit stamps, server-derived fields and the grouping of column lineage are ignored.
    """
    if old is new:
        return []
    changes = field_changes(_meaningful_part(aspect, old or {}), _meaningful_part(aspect, new or {}))
    return [change for change in changes if not change.reordered]


def find_meaningful_fields(aspect: Aspect, value: Value | None) -> list[FieldChange]:
    """Return the fields and elements of an aspect's value that carry information, each as an addition.

    `false`, empty strings and collections, audit stamps and server-derived fields carry none.
    """
    additions = find_meaningful_changes(aspect, None, value)
    return [addition for addition in additions if addition.new is not False and addition.new != ""]


def _meaningful_part(aspect: Aspect, value: Value) -> Any:
    """Return the value without audit stamps and derived fields, and with column lineage as plain links."""
    stamps = {id(stamp) for stamp in aspect.stamps.values(value)}

    def without_stamps(part: Any) -> Any:
        if isinstance(part, dict):
            return {name: without_stamps(item) for name, item in part.items() if id(item) not in stamps}
        return list(map(without_stamps, part)) if isinstance(part, list) else part

    meaningful = {name: field for name, field in value.items() if name not in DERIVED_FIELDS}
    if FINE_GRAINED in meaningful:
        meaningful[FINE_GRAINED] = list_column_links(meaningful[FINE_GRAINED])
    return without_stamps(meaningful) if stamps else meaningful


def list_column_pairs(entry: Value) -> list[tuple[str, str]]:
    """Return every upstream of a column lineage entry paired with every downstream."""
    return [(up, down) for down in entry.get("downstreams", ()) for up in entry.get("upstreams", ())]


def list_column_links(entries: list[Value]) -> list[str]:
    """Return the distinct pairs that column lineage links, in order, each as "upstream -> downstream"."""
    links = (format_column_link(*pair) for entry in entries for pair in list_column_pairs(entry))
    return list(dict.fromkeys(links))


def format_column_link(upstream: str, downstream: str) -> str:
    """Return the text that stands for a column edge in comparisons and messages."""
    return f"{upstream}{_ARROW}{downstream}"


def split_column_link(link: str) -> list[str]:
    """Return the upstream and the downstream URN of a text that `format_column_link` made."""
    return link.split(_ARROW, 1)


def find_undone_edits(
    edits: Sequence[FieldChange], changes: Sequence[FieldChange]
) -> list[tuple[FieldChange, FieldChange]]:
    """Return each pair of a user's edit and a later change that overwrites or removes it.

    They pair if their paths are equal, or one lies inside the other. Adding to what a user added undoes
    nothing.
    """
    edit_at = {edit.route: edit for edit in edits}
    change_at = {change.route: change for change in changes}
    undone = [(edit, change_at[edit.route]) for edit in edits if edit.route in change_at]
    for change in changes:  # a change inside something that an edit wrote
        if change.old is not ABSENT:
            undone += [
                (edit_at[route], change) for route in enclosing_routes(change.route) if route in edit_at
            ]
    for edit in edits:  # an edit inside something that a change replaces or removes
        if edit.new is not ABSENT:
            undone += [
                (edit, change_at[route]) for route in enclosing_routes(edit.route) if route in change_at
            ]
    return undone


def enclosing_routes(route: Route) -> list[Route]:
    """Return every proper prefix of a path in an aspect's value, from the empty one to the longest."""
    return [route[:end] for end in range(len(route))]


def describe_edits(edits: Sequence[FieldChange]) -> str:
    """Describe the first few edits for a message, each path only once."""
    by_route = {edit.route: edit for edit in edits}
    return join_first_few([_describe_edit(edit) for edit in by_route.values()])


def _describe_edit(edit: FieldChange) -> str:
    """Describe one edit by its path, and by as much of its new value as the path does not show."""
    path = edit.path.removeprefix("$.")
    if edit.new is ABSENT:
        return f"the removal of {path}"
    last = edit.route[-1]
    if not isinstance(last, Element):
        return f"{path} = {shorten(compact(edit.new), 120)}"
    other_fields = {name: part for name, part in edit.new.items() if name != last.field} if last.field else {}
    return f"{path} with {shorten(compact(other_fields), 120)}" if other_fields else path


def join_first_few(names: Sequence[str]) -> str:
    """Join the first few names with commas, and say how many more there are."""
    shown = ", ".join(shorten(name, 300) for name in names[:_MAX_LISTED])
    rest = len(names) - _MAX_LISTED
    return f"{shown} and {rest:,} more" if rest > 0 else shown
