"""The graph: the edges that stored values state. It is built when it is first read."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain, product
from typing import NamedTuple

from gate.findings import Code
from gate.model.schema import urns
from gate.model.schema.types import Aspect, Schema
from gate.model.server.faults import Breach
from gate.model.server.registry import ChangeLogEntry
from gate.model.server.store import Row, Value
from gate.text import plural

DOWNSTREAM_OF = "DownstreamOf"
WITH_COLUMN_LINEAGE = ("upstreamLineage", "dataJobInputOutput")


class Edge(NamedTuple):
    """A row of the graph. `holder` is the entity whose fine-grained lineage states it, if any does."""

    source: str
    type: str
    target: str
    lifecycle_owner: str = ""


def edges_of(urn: str, aspect: Aspect, value: Value) -> list[Edge]:
    """The edges that the indexer draws for a valid value, each once."""
    edges = [
        Edge(urn, relationship.name, target)
        for relationship in aspect.relationships
        for target in relationship.targets.values(value)
    ]
    if aspect.name in WITH_COLUMN_LINEAGE:
        for entry in value.get("fineGrainedLineages", ()):
            if "downstreams" not in entry or "upstreams" not in entry:
                break  # as the server does
            pairs = product(entry["downstreams"], entry["upstreams"])
            edges += [Edge(downstream, DOWNSTREAM_OF, upstream, urn) for downstream, upstream in pairs]
    elif aspect.name == "inputFields":
        if unnamed_field(value) is not None:
            return []
        for field in (field for field in value["fields"] if "schemaField" in field):
            column = urns.schema_field(urn, field["schemaField"]["fieldPath"])
            edges.append(Edge(column, DOWNSTREAM_OF, field["schemaFieldUrn"]))
    return list(dict.fromkeys(edges))


def unnamed_field(input_fields: Value) -> int | None:
    """The position of a field with an empty path. The indexer cannot make a URN of it, and gives up."""
    for index, field in enumerate(input_fields["fields"]):
        if "schemaField" in field and not field["schemaField"]["fieldPath"]:
            return index
    return None


def erased_by_forcing(change: ChangeLogEntry, rows: Mapping[str, Row], schema: Schema) -> Breach | None:
    """What forced indexing deletes of the edges that the entity's other aspects state."""
    urn, aspect = change.urn, change.aspect
    types = {relationship.name for relationship in aspect.relationships}
    redrawn = set(edges_of(urn, aspect, change.row.value))
    for name, row in rows.items():
        edges = edges_of(urn, schema.aspects[name], row.value)
        erased = [edge for edge in edges if edge.source == urn and edge.type in types and edge not in redrawn]
        if erased:
            lost = plural(len(erased), f"{erased[0].type} edge")
            message = (
                f"with `forceIndexing` the server also deletes {lost} that `{name}` states; "
                "leave that property out of `systemMetadata`"
            )
            return Breach(message, code=Code.VALUE_LOST, warning_only=True)
    return None


def _stops_the_indexer(change: ChangeLogEntry) -> bool:
    if change.aspect.name != "inputFields":
        return False
    return any(row and unnamed_field(row.value) is not None for row in (change.previous, change.row))


class Graph:
    def __init__(self) -> None:
        self._pending: list[Sequence[ChangeLogEntry]] = []  # by poll of the indexer
        self._from: dict[str, dict[Edge, None]] = {}
        self._to: dict[str, dict[Edge, None]] = {}

    def index(self, changes: Sequence[ChangeLogEntry]) -> None:
        self._pending.append(changes)

    def outgoing(self, urn: str, types: Container[str] | None = None) -> list[Edge]:
        self._catch_up()
        return [edge for edge in self._from.get(urn, ()) if types is None or edge.type in types]

    def incoming(self, urn: str, types: Container[str] | None = None) -> list[Edge]:
        self._catch_up()
        return [edge for edge in self._to.get(urn, ()) if types is None or edge.type in types]

    def __iter__(self) -> Iterator[Edge]:
        self._catch_up()
        return chain.from_iterable(self._from.values())

    def update(self, *, add: Iterable[Edge] = (), remove: Iterable[Edge] = ()) -> None:
        self._catch_up()
        self._update(add, remove)

    def fork(self) -> "Graph":
        fork = Graph()
        fork._pending = self._pending.copy()
        fork._from = {urn: edges.copy() for urn, edges in self._from.items()}
        fork._to = {urn: edges.copy() for urn, edges in self._to.items()}
        return fork

    def _catch_up(self) -> None:
        for poll in self._pending:
            abandoned = set()  # other entities fall too if they share the poll, which timing decides
            for change in poll:
                if _stops_the_indexer(change):
                    abandoned.add(change.urn)
                if change.urn not in abandoned:
                    self._draw(change)
        self._pending = []

    def _draw(self, change: ChangeLogEntry) -> None:
        """A change deletes the edges that only the old value has, whoever else states them."""
        urn, aspect, row, previous = change
        new = edges_of(urn, aspect, row.value)
        old: list[Edge] = []
        if row.forces_indexing:  # this deletes by source and type instead
            kinds = {edge[:2] for edge in new} | {(urn, each.name) for each in aspect.relationships}
            sources = {source for source, _ in kinds}
            old = [edge for source in sources for edge in self._from.get(source, ()) if edge[:2] in kinds]
        elif previous and previous.value is not row.value:
            old = edges_of(urn, aspect, previous.value)
        self._update(new, old)

    def _update(self, add: Iterable[Edge], remove: Iterable[Edge]) -> None:
        for edge in remove:
            self._from.get(edge.source, {}).pop(edge, None)
            self._to.get(edge.target, {}).pop(edge, None)
        for edge in add:
            self._from.setdefault(edge.source, {})[edge] = None
            self._to.setdefault(edge.target, {})[edge] = None
