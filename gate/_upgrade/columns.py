"""Columns that the subject drops or renames, and that an edit or a column edge still names."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gate._codes import Code, Finding
from gate._gms.graph import edges_of
from gate._gms.store import Store
from gate._schema.urns import column_name, entity_type, parts_or_none, unescape
from gate._text import compact, shorten
from gate._upgrade.history import History, listed, says_something

SCHEMA, EDITS = "schemaMetadata", "editableSchemaMetadata"


class Column(NamedTuple):
    dataset: str
    path: str


def stranded_columns(history: History) -> Iterator[Finding]:
    dropped = dict(_dropped(history))
    if not dropped:
        return
    namers = defaultdict(list)
    for column, namer in (*_edits(history, dropped), *_edges(history, dropped)):
        namers[column].append(namer)
    for column, successor in dropped.items():
        if column in namers:
            fate = f"is now `{successor}`" if successor else "is dropped"
            yield Code.COLUMN_STRANDED.warning(
                f"the column `{column.path}` {fate}, and is still named by {listed(namers[column])}",
                record=history.subject.record_of(column.dataset, SCHEMA),
                urn=column.dataset,
                aspect=SCHEMA,
            )


Dropped = dict[Column, str | None]  # with the new path of one that is only spelt anew


def _dropped(history: History) -> Iterator[tuple[Column, str | None]]:
    for urn, aspects in history.subject.entities.items():
        if SCHEMA in aspects and not history.upgraded.is_removed(urn):
            before, after = _paths(history.edited, urn), _paths(history.upgraded, urn)
            if gone := [path for path in before if path not in after]:
                fresh = {column_name(path).casefold(): path for path in after if path not in before}
                yield from ((Column(urn, path), fresh.get(column_name(path).casefold())) for path in gone)


def _paths(store: Store, urn: str) -> dict[str, None]:
    return {field["fieldPath"]: None for field in (store.value(urn, SCHEMA) or {}).get("fields", ())}


def _edits(history: History, dropped: Dropped) -> Iterator[tuple[Column, str]]:
    """An edit is tied to the exact path, or names a v2 path's column by its plain name."""
    store, aspect = history.upgraded, history.schema.aspects[EDITS]
    columns = _wholly_gone(history, dropped) | {column: column for column in dropped}
    for dataset in dict.fromkeys(column.dataset for column in dropped):
        for entry in (store.value(dataset, EDITS) or {}).get("editableSchemaFieldInfo", ()):
            said = {name: value for name, value in entry.items() if name != "fieldPath"}
            column = columns.get(Column(dataset, entry["fieldPath"]))
            if column and says_something(aspect, {"said": said}):
                yield column, f"`{EDITS}` ({shorten(compact(said), 200)})"
    for urn, aspects in history.edited_fields.items():
        if (named := _column(urn)) and named in columns and not store.is_removed(urn):
            yield from ((columns[named], f"people's `{name}` on {urn}") for name in aspects)


def _edges(history: History, dropped: Dropped) -> Iterator[tuple[Column, str]]:
    """Lineage goes by a column's plain name, so a move between v1 and v2 paths strands no edge."""
    store, columns = history.upgraded, _wholly_gone(history, dropped)
    for urn, rows in store.entities.items() if columns else ():
        for name, row in () if store.is_removed(urn) or entity_type(urn) == "schemaField" else rows.items():
            edges = edges_of(urn, history.schema.aspects[name], row.value)
            ends = (_column(end) for edge in edges for end in (edge.source, edge.target))
            plain = dict.fromkeys(Column(end.dataset, column_name(end.path)) for end in ends if end)
            yield from (
                (columns[end], f"a column edge in `{name}` of {urn}") for end in plain if end in columns
            )


def _wholly_gone(history: History, dropped: Dropped) -> dict[Column, Column]:
    """Those whose plain name no column has any more, by that name."""
    datasets = {column.dataset for column in dropped}
    left = {Column(urn, column_name(path)) for urn in datasets for path in _paths(history.upgraded, urn)}
    by_name = {Column(column.dataset, column_name(column.path)): column for column in dropped}
    return {name: column for name, column in by_name.items() if name not in left}


def _column(urn: str) -> Column | None:
    key = parts_or_none(urn, "schemaField", 2)
    return Column(key[0], unescape(key[1])) if key else None
