"""The graph: the edges that stored values state. It is built when it is first read."""

from collections.abc import Container, Iterable, Iterator
from itertools import chain, product
from typing import NamedTuple

from gate._gms.registry import Change
from gate._gms.store import Value
from gate._schema import urns
from gate._schema.types import Aspect

DOWNSTREAM_OF = "DownstreamOf"
WITH_COLUMN_LINEAGE = ("upstreamLineage", "dataJobInputOutput")


class Edge(NamedTuple):
    """A row of the graph. `holder` is the entity whose fine-grained lineage states it, if any does."""

    source: str
    type: str
    target: str
    holder: str = ""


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
        for field in (field for field in value["fields"] if "schemaField" in field):
            if not (path := field["schemaField"]["fieldPath"]):
                return []  # the indexer cannot make a URN of it, and gives up
            edges.append(Edge(urns.schema_field(urn, path), DOWNSTREAM_OF, field["schemaFieldUrn"]))
    return list(dict.fromkeys(edges))


def doubtful_edges(urn: str, aspect: Aspect, value: Value) -> list[Edge]:
    """Those that the recorded server draws, and whose annotation v1.7.0's schema has dropped."""
    admins = value["admins"] if aspect.name == "corpGroupInfo" else ()
    return [Edge(urn, "OwnedBy", admin) for admin in admins]


def drawn(urn: str, aspect: Aspect, value: Value) -> list[Edge]:
    return edges_of(urn, aspect, value) + doubtful_edges(urn, aspect, value)


class Graph:
    def __init__(self) -> None:
        self._pending: list[Change] = []
        self._from: dict[str, dict[Edge, None]] = {}
        self._to: dict[str, dict[Edge, None]] = {}

    def index(self, changes: Iterable[Change]) -> None:
        self._pending += changes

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
        """Each change deletes the edges that only the old value has, whoever else states them."""
        for urn, aspect, row in self._pending:
            replaced = row.earlier and row.earlier.value is not row.value
            old = drawn(urn, aspect, row.earlier.value) if row.earlier and replaced else ()
            self._update(drawn(urn, aspect, row.value), old)
        self._pending = []

    def _update(self, add: Iterable[Edge], remove: Iterable[Edge]) -> None:
        for edge in remove:
            self._from.get(edge.source, {}).pop(edge, None)
            self._to.get(edge.target, {}).pop(edge, None)
        for edge in add:
            self._from.setdefault(edge.source, {})[edge] = None
            self._to.setdefault(edge.target, {})[edge] = None
