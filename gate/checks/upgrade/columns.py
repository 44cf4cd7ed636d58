"""Finds stranded columns: those that the subject drops or renames, while an edit or an edge names them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gate.checks.upgrade.edits import find_meaningful_fields, join_first_few
from gate.checks.upgrade.states import UpgradeStates
from gate.findings import Code, Finding
from gate.model.schema.urns import column_name, entity_type, parts_or_none, unescape
from gate.model.server.store import Store
from gate.text import compact, shorten

SCHEMA_METADATA = "schemaMetadata"
_EDITABLE_SCHEMA = "editableSchemaMetadata"


class ColumnReference(NamedTuple):
    """A column, named by its dataset's URN and its field path."""

    dataset: str
    path: str

    @property
    def plain(self) -> "ColumnReference":
        """Return the same column, without the type annotations of a v2 path."""
        return ColumnReference(self.dataset, column_name(self.path))


_Mention = tuple[ColumnReference, str]  # a column, and a description of the edit or the edge that names it


def find_stranded_columns(states: UpgradeStates) -> Iterator[tuple[ColumnReference, Finding]]:
    """Yield each column that the new release drops or renames while it is in use, with a warning.

    A column is in use if a user's edit, such as a description, or a column-level edge still refers to it.
    """
    dropped = _DroppedColumns(states)
    datasets = dict.fromkeys(column.dataset for column in dropped.new_paths)  # an ordered set
    mentions: dict[ColumnReference, list[str]] = defaultdict(list)
    for named, mention in _find_column_edits(states, states.upgraded, datasets):
        # An edit is tied to the exact path, so even a new spelling of the path strands it.
        column = named if named in dropped.new_paths else dropped.by_vanished_name.get(named.plain)
        if column:
            mentions[column].append(mention)
    if dropped.by_vanished_name:
        for named, mention in _find_column_edge_ends(states, datasets):
            if column := dropped.by_vanished_name.get(named.plain):  # lineage goes by the plain name
                mentions[column].append(mention)
    for column, new_path in dropped.new_paths.items():
        if column not in mentions:
            continue
        fate = f"is now `{new_path}`" if new_path else "is dropped"
        distinct_mentions = list(dict.fromkeys(mentions[column]))
        finding = Code.COLUMN_STRANDED.warning(
            f"the column `{column.path}` {fate}, and is still named by {join_first_few(distinct_mentions)}",
            record=states.subject.find_record(column.dataset, SCHEMA_METADATA),
            urn=column.dataset,
            aspect=SCHEMA_METADATA,
        )
        yield column, finding


class _DroppedColumns:
    """The column paths that the subject's schemas no longer have."""

    def __init__(self, states: UpgradeStates) -> None:
        # Every dropped column, with its new path if it is only spelt differently now.
        self.new_paths: dict[ColumnReference, str | None] = {}
        # The dropped columns whose plain name no column has any more, by that plain name.
        self.by_vanished_name: dict[ColumnReference, ColumnReference] = {}
        edited_paths = defaultdict(list)
        if not states.previous.entities:  # the edits are all that is known of the old schemas
            for column, _ in _find_column_edits(states, states.edited, states.edited_fields):
                edited_paths[column.dataset].append(column.path)
        for urn, aspects in states.subject.entities.items():
            if SCHEMA_METADATA not in aspects or states.upgraded.is_removed(urn):
                continue
            before = _schema_paths(states.edited, urn)
            after = _schema_paths(states.upgraded, urn)
            if not before and urn in edited_paths:
                names = set(map(column_name, after))
                before = [path for path in edited_paths[urn] if column_name(path) not in names]
            if before and before != after and states.upgraded.row(urn, SCHEMA_METADATA):
                self._add_dropped(urn, before, after)

    def _add_dropped(self, dataset: str, before: list[str], after: list[str]) -> None:
        """Note each field path in a dataset's old schema, `before`, that its new schema, `after`, lacks.

        `new_paths` maps it to an added path that differs only in case or v2 annotations, or to None. It also
        goes into `by_vanished_name` if no column has its name any more.
        """
        old_paths = set(before)
        new_paths = set(after)
        new_names = set(map(column_name, after))
        added = {column_name(path).casefold(): path for path in after if path not in old_paths}
        for path in before:
            if path in new_paths:
                continue
            column = ColumnReference(dataset, path)
            self.new_paths[column] = added.get(column.plain.path.casefold())
            if column.plain.path not in new_names:
                self.by_vanished_name[column.plain] = column


def _schema_paths(store: Store, urn: str) -> list[str]:
    """Return the field paths of a dataset's stored schema, or none if it has no schema."""
    return [field["fieldPath"] for field in (store.value(urn, SCHEMA_METADATA) or {}).get("fields", ())]


def _find_column_edits(states: UpgradeStates, store: Store, datasets: Iterable[str]) -> Iterator[_Mention]:
    """Yield each column that has been edited, with a description of the edit for a message.

    The edits are the non-empty entries in the `editableSchemaMetadata` of `datasets`, and users' changes to
    any `schemaField` entity that is not soft-deleted.
    """
    aspect = states.schema.aspects[_EDITABLE_SCHEMA]
    for dataset in datasets:
        for entry in (store.value(dataset, _EDITABLE_SCHEMA) or {}).get("editableSchemaFieldInfo", ()):
            edit = {name: value for name, value in entry.items() if name != "fieldPath"}
            if find_meaningful_fields(aspect, edit):
                mention = f"`{_EDITABLE_SCHEMA}` ({shorten(compact(edit), 200)})"
                yield ColumnReference(dataset, entry["fieldPath"]), mention
    for urn, aspects in states.edited_fields.items():
        column = _parse_column_urn(urn)
        if column and not store.is_removed(urn):
            for name in aspects:
                yield column, f"people's `{name}` on {urn}"


def _find_column_edge_ends(states: UpgradeStates, datasets: Iterable[str]) -> Iterator[_Mention]:
    """Yield each column of `datasets` that has a graph edge after the upgrade, with the edge's origin.

    The origin is a phrase for a message, which names the aspect and the entity that draw the edge.
    """
    store = states.upgraded
    urn_starts = {f"urn:li:schemaField:({dataset}" for dataset in datasets}
    for urn, rows in store.entities.items():
        if store.is_removed(urn) or entity_type(urn) == "schemaField":  # a column's own edges go with it
            continue
        for name in rows:
            ends = {end for edge in states.edges(store, urn, name) for end in (edge.source, edge.target)}
            for end in ends:
                column = _parse_column_urn(end) if end.rpartition(",")[0] in urn_starts else None
                if column:
                    yield column, f"a column edge in `{name}` of {urn}"


def _parse_column_urn(urn: str) -> ColumnReference | None:
    """Return the column that a `schemaField` URN names, or None for any other URN."""
    key = parts_or_none(urn, "schemaField", 2)
    return ColumnReference(key[0], unescape(key[1])) if key else None
