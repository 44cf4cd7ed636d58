"""Columns that the subject drops or renames, and that an edit or a column edge still names."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gate.checks.upgrade.history import UpgradeStates
from gate.checks.upgrade.meaning import listed, statements
from gate.findings import Code, Finding
from gate.model.schema.urns import column_name, entity_type, parts_or_none, unescape
from gate.model.server.store import Store
from gate.text import compact, shorten

SCHEMA, EDITS = "schemaMetadata", "editableSchemaMetadata"


class ColumnReference(NamedTuple):
    dataset: str
    path: str

    @property
    def plain(self) -> "ColumnReference":
        return ColumnReference(self.dataset, column_name(self.path))


Naming = tuple[ColumnReference, str]  # and who names it, in words


def stranded_columns(history: UpgradeStates) -> Iterator[tuple[ColumnReference, Finding]]:
    dropped = _Dropped(history)
    datasets = dict.fromkeys(column.dataset for column in dropped.successors)
    namers: dict[ColumnReference, dict[str, None]] = defaultdict(dict)
    for named, namer in _edits(history, history.upgraded, datasets):  # tied to the exact path
        column = named if named in dropped.successors else dropped.nameless.get(named.plain)
        if column:
            namers[column][namer] = None
    for named, namer in _edge_ends(history, datasets) if dropped.nameless else ():
        if column := dropped.nameless.get(named.plain):  # lineage goes by the plain name
            namers[column][namer] = None
    for column, successor in dropped.successors.items():
        if column in namers:
            fate = f"is now `{successor}`" if successor else "is dropped"
            finding = Code.COLUMN_STRANDED.warning(
                f"the column `{column.path}` {fate}, and is still named by {listed(list(namers[column]))}",
                record=history.subject.record_of(column.dataset, SCHEMA),
                urn=column.dataset,
                aspect=SCHEMA,
            )
            yield column, finding


class _Dropped:
    def __init__(self, history: UpgradeStates) -> None:
        self.successors: dict[ColumnReference, str | None] = {}  # the new path of one that is only spelt anew
        self.nameless: dict[
            ColumnReference, ColumnReference
        ] = {}  # those whose plain name no column has any more, by that name
        edited_paths = defaultdict(list)
        if not history.previous.entities:  # the edits are all that is known of the old schemas
            for column, _ in _edits(history, history.edited, history.edited_fields):
                edited_paths[column.dataset].append(column.path)
        for urn, aspects in history.subject.entities.items():
            if SCHEMA not in aspects or history.upgraded.is_removed(urn):
                continue
            before, after = _paths(history.edited, urn), _paths(history.upgraded, urn)
            if not before and urn in edited_paths:
                names = set(map(column_name, after))
                before = [path for path in edited_paths[urn] if column_name(path) not in names]
            if before and before != after and history.upgraded.row(urn, SCHEMA):
                self._compare(urn, before, after)

    def _compare(self, dataset: str, before: list[str], after: list[str]) -> None:
        old, new, names = set(before), set(after), set(map(column_name, after))
        fresh = {column_name(path).casefold(): path for path in after if path not in old}
        for column in (ColumnReference(dataset, path) for path in before if path not in new):
            self.successors[column] = fresh.get(column.plain.path.casefold())
            if column.plain.path not in names:
                self.nameless[column.plain] = column


def _paths(store: Store, urn: str) -> list[str]:
    return [field["fieldPath"] for field in (store.value(urn, SCHEMA) or {}).get("fields", ())]


def _edits(history: UpgradeStates, store: Store, datasets: Iterable[str]) -> Iterator[Naming]:
    """The column notes of these datasets, and all edits of a column's own entity."""
    aspect = history.schema.aspects[EDITS]
    for dataset in datasets:
        for entry in (store.value(dataset, EDITS) or {}).get("editableSchemaFieldInfo", ()):
            said = {name: value for name, value in entry.items() if name != "fieldPath"}
            if statements(aspect, said):
                yield (
                    ColumnReference(dataset, entry["fieldPath"]),
                    f"`{EDITS}` ({shorten(compact(said), 200)})",
                )
    for urn, aspects in history.edited_fields.items():
        if (column := _column(urn)) and not store.is_removed(urn):
            yield from ((column, f"people's `{name}` on {urn}") for name in aspects)


def _edge_ends(history: UpgradeStates, datasets: Iterable[str]) -> Iterator[Naming]:
    """The columns of these datasets at which an edge starts or ends."""
    store, heads = history.upgraded, {f"urn:li:schemaField:({dataset}" for dataset in datasets}
    for urn, rows in store.entities.items():
        if store.is_removed(urn) or entity_type(urn) == "schemaField":  # whose own edges go with it
            continue
        for name in rows:
            ends = {end for edge in history.edges(store, urn, name) for end in (edge.source, edge.target)}
            for end in ends:
                if end.rpartition(",")[0] in heads and (column := _column(end)):
                    yield column, f"a column edge in `{name}` of {urn}"


def _column(urn: str) -> ColumnReference | None:
    key = parts_or_none(urn, "schemaField", 2)
    return ColumnReference(key[0], unescape(key[1])) if key else None
