"""The graph index: an edge for each relationship in a stored value, and the edges between columns.

The graph is built only when it is first read, because `check` seldom needs it.

The real indexer gives up the rest of its Kafka poll after an input field with an empty path. The model loses
only that entity's later edges, as the recordings show; a busy indexer can lose more.

DataHub stopped deriving `OwnedBy` edges from a group's `admins` days before the recorded commit. The model
follows it, and the read-back passes a server with or without those edges.
"""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain, product
from typing import NamedTuple

from gate.findings import Code
from gate.model.schema import urns
from gate.model.schema.types import Aspect, Schema
from gate.model.server.faults import RuleViolation
from gate.model.server.registry import ChangeLogEntry
from gate.model.server.store import Row, Value
from gate.text import plural

DOWNSTREAM_OF = "DownstreamOf"
ASPECTS_WITH_COLUMN_LINEAGE = ("upstreamLineage", "dataJobInputOutput")


class Edge(NamedTuple):
    """One edge of the graph, from one URN to another."""

    source: str
    type: str
    target: str
    lifecycle_owner: str = ""  # the entity whose fine-grained lineage gives the edge, if it comes from there


def derive_edges(urn: str, aspect: Aspect, value: Value) -> list[Edge]:
    """Return the distinct graph edges of an aspect's valid value: relationships and column lineage."""
    edges = [
        Edge(urn, relationship.name, target)
        for relationship in aspect.relationships
        for target in relationship.targets.values(value)
    ]
    if aspect.name in ASPECTS_WITH_COLUMN_LINEAGE:
        for entry in value.get("fineGrainedLineages", ()):
            if "downstreams" not in entry or "upstreams" not in entry:
                break  # The server skips all later entries too.
            pairs = product(entry["downstreams"], entry["upstreams"])
            edges += [Edge(downstream, DOWNSTREAM_OF, upstream, urn) for downstream, upstream in pairs]
    elif aspect.name == "inputFields":
        if find_unnamed_input_field(value) is not None:
            return []
        for field in value["fields"]:
            if "schemaField" in field:
                column = urns.schema_field(urn, field["schemaField"]["fieldPath"])
                edges.append(Edge(column, DOWNSTREAM_OF, field["schemaFieldUrn"]))
    unique_edges = dict.fromkeys(edges)
    return list(unique_edges)


def find_unnamed_input_field(input_fields: Value) -> int | None:
    """Return the position of the first input field with an empty path, or None.

    The indexer cannot make a URN for such a field, and gives up.
    """
    for index, field in enumerate(input_fields["fields"]):
        if "schemaField" in field and not field["schemaField"]["fieldPath"]:
            return index
    return None


def find_loss_by_forced_indexing(
    change: ChangeLogEntry, rows: Mapping[str, Row], schema: Schema
) -> RuleViolation | None:
    """Return a warning if `forceIndexing` on a change deletes edges of the entity's other aspects."""
    urn = change.urn
    types = {relationship.name for relationship in change.aspect.relationships}
    restored = set(derive_edges(urn, change.aspect, change.row.value))
    for name, row in rows.items():
        erased = [
            edge
            for edge in derive_edges(urn, schema.aspects[name], row.value)
            if edge.source == urn and edge.type in types and edge not in restored
        ]
        if erased:
            lost = plural(len(erased), f"{erased[0].type} edge")
            message = (
                f"with `forceIndexing` the server also deletes {lost} that `{name}` states; "
                "leave that property out of `systemMetadata`"
            )
            return RuleViolation(
                message,
                code=Code.VALUE_LOST,
                warning_only=True,
                cure="Leave `forceIndexing` out of `systemMetadata`.",
            )
    return None


def _stops_the_indexer(change: ChangeLogEntry) -> bool:
    """Return whether the old or the new value of a change has an input field with an empty path."""
    if change.aspect.name != "inputFields":
        return False
    rows = change.previous, change.row
    return any(row and find_unnamed_input_field(row.value) is not None for row in rows)


class Graph:
    """Keeps the edges, and finds them by their source or their target."""

    def __init__(self) -> None:
        self._pending_polls: list[Sequence[ChangeLogEntry]] = []
        # The inner dicts are ordered sets.
        self._by_source: dict[str, dict[Edge, None]] = {}
        self._by_target: dict[str, dict[Edge, None]] = {}

    def index(self, changes: Sequence[ChangeLogEntry]) -> None:
        """Queue one Kafka poll's aspect changes, which update the edges when the graph is next used."""
        self._pending_polls.append(changes)

    def outgoing(self, urn: str, types: Container[str] | None = None) -> list[Edge]:
        """Return the edges that start at an entity, of the given relationship types or of all."""
        self._apply_pending()
        return [edge for edge in self._by_source.get(urn, ()) if types is None or edge.type in types]

    def incoming(self, urn: str, types: Container[str] | None = None) -> list[Edge]:
        """Return the edges that end at an entity, of the given relationship types or of all."""
        self._apply_pending()
        return [edge for edge in self._by_target.get(urn, ()) if types is None or edge.type in types]

    def __iter__(self) -> Iterator[Edge]:
        """Iterate over all edges."""
        self._apply_pending()
        return chain.from_iterable(self._by_source.values())

    def update(self, *, add: Iterable[Edge] = (), remove: Iterable[Edge] = ()) -> None:
        """Remove and add edges directly, without a change of any aspect."""
        self._apply_pending()
        self._replace_edges(remove, add)

    def fork(self) -> "Graph":
        """Return a copy that can be changed without changing this graph."""
        fork = Graph()
        fork._pending_polls = self._pending_polls.copy()
        fork._by_source = {urn: edges.copy() for urn, edges in self._by_source.items()}
        fork._by_target = {urn: edges.copy() for urn, edges in self._by_target.items()}
        return fork

    def _apply_pending(self) -> None:
        """Update the edges from all queued aspect changes.

        After an `inputFields` change with an empty field path, skip that entity for the rest of the Kafka
        poll.
        """
        for poll in self._pending_polls:
            abandoned_urns = set()  # Other entities fail too if they share the poll, but timing decides that.
            for change in poll:
                if _stops_the_indexer(change):
                    abandoned_urns.add(change.urn)
                if change.urn not in abandoned_urns:
                    self._apply_change(change)
        self._pending_polls = []

    def _apply_change(self, change: ChangeLogEntry) -> None:
        """Replace the edges of a change's old value with those of its new value.

        An edge that only the old value has is deleted even if another aspect gives it too. With
        `forceIndexing`, every edge of the same source and type is deleted instead.
        """
        urn, aspect, row, previous = change
        new = derive_edges(urn, aspect, row.value)
        old: list[Edge] = []
        if row.forces_indexing:
            cleared = {(edge.source, edge.type) for edge in new}
            cleared |= {(urn, relationship.name) for relationship in aspect.relationships}
            for source in {source for source, _ in cleared}:
                old += [edge for edge in self._by_source.get(source, ()) if (source, edge.type) in cleared]
        elif previous and previous.value is not row.value:
            old = derive_edges(urn, aspect, previous.value)
        self._replace_edges(old, new)

    def _replace_edges(self, old: Iterable[Edge], new: Iterable[Edge]) -> None:
        """Remove the old edges, and then add the new ones."""
        for edge in old:
            self._by_source.get(edge.source, {}).pop(edge, None)
            self._by_target.get(edge.target, {}).pop(edge, None)
        for edge in new:
            self._by_source.setdefault(edge.source, {})[edge] = None
            self._by_target.setdefault(edge.target, {})[edge] = None
