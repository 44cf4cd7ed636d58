"""The routes that read the graph."""

from collections.abc import Collection, Sequence

from gate.model.schema import urns
from gate.model.server.graph import Edge
from gate.model.server.search.criteria import Reader, Test
from gate.model.server.store import Value
from gate.model.standin.arguments import Arguments, body, query
from gate.model.standin.errors import HttpError, NotModelled
from gate.model.standin.routes.reads import require_urn
from gate.model.standin.routes.searches import OpenApiFilter, Scroll
from gate.model.standin.routes.table import route
from gate.model.standin.search.filters import compile_filter
from gate.model.standin.search.lineage import flow
from gate.model.standin.search.scrolls import MAX_RESULTS, capped
from gate.model.standin.service import Service
from gate.model.standin.wire import Request


class _Neighbours(Arguments):
    urn: str
    direction: str
    start: int = 0


class _RestliNeighbours(_Neighbours, kw_only=True):
    types: list[str]
    count: int = 100


class _OpenApiNeighbours(_Neighbours, kw_only=True):
    relationship_types: list[str]
    count: int = 200


@route("GET /relationships")
def restli_neighbours(service: Service, request: Request) -> object:
    asked = query(request, _RestliNeighbours)
    if len(set(asked.types)) < len(asked.types):
        raise HttpError(500, "a relationship type is repeated")
    page, found = _neighbours(service, asked, asked.types, asked.count)
    return page | {"relationships": [{"type": kind, "entity": urn} for kind, urn in found]}


@route("GET /openapi/relationships/v1")
def openapi_neighbours(service: Service, request: Request) -> object:
    asked = query(request, _OpenApiNeighbours)
    require_urn(asked.urn, 400)
    if asked.direction not in ("OUTGOING", "INCOMING"):
        raise NotModelled(f"the direction `{asked.direction}`")
    page, found = _neighbours(service, asked, asked.relationship_types, asked.count)
    return page | {"entities": [{"relationshipType": kind, "urn": urn} for kind, urn in found]}


def _neighbours(
    service: Service, asked: _Neighbours, types: Collection[str], count: int
) -> tuple[Value, list[tuple[str, str]]]:
    """Newest first, so that nobody comes to rely on the order of the writes."""
    require_urn(asked.urn)
    direction, graph, count = asked.direction, service.gms.graph, capped(count)
    if direction not in ("OUTGOING", "INCOMING", "UNDIRECTED"):
        raise HttpError(500, f"`{asked.direction}` is no direction")
    if not 0 <= asked.start <= MAX_RESULTS - count:
        raise HttpError(500, f"the index gives only the first {MAX_RESULTS:,} edges")
    found = []
    if direction != "INCOMING":
        found += [(edge.type, edge.target) for edge in graph.outgoing(asked.urn, types)]
    if direction != "OUTGOING":
        found += [(edge.type, edge.source) for edge in graph.incoming(asked.urn, types)]
    shown = found[::-1][asked.start : asked.start + count]
    return {"start": asked.start, "count": len(shown), "total": len(found)}, shown


class _EdgeScroll(Scroll):
    relationship_types: list[str] | None = None

    def wants(self, edge: Edge) -> bool:
        return not self.relationship_types or edge.type in self.relationship_types


class _RelationshipScroll(_EdgeScroll):
    source_types: list[str] | None = None
    destination_types: list[str] | None = None
    direction: str = "OUTGOING"


class _Ends(Arguments):
    source_filter: OpenApiFilter | None = None
    destination_filter: OpenApiFilter | None = None


@route("POST /openapi/v3/relationship/scroll")
def scroll_relationships(service: Service, request: Request) -> object:
    asked, ends = query(request, _RelationshipScroll), body(request, _Ends)
    is_source = _end_test(asked.source_types, ends.source_filter)
    is_target = _end_test(asked.destination_types, ends.destination_filter)
    direction = _direction(asked.direction, "OUTGOING", "INCOMING", "UNDIRECTED")
    if direction == "UNDIRECTED":
        raise NotModelled("a scroll of relationships in both directions")
    if direction == "INCOMING":
        is_source, is_target = is_target, is_source

    def find() -> Sequence[Value]:
        edges = filter(asked.wants, service.gms.graph)
        return [_edge(each) for each in edges if is_source(each.source) and is_target(each.target)]

    results, onward, _ = asked.page(service, find)
    return onward | {"results": results}


def _direction(given: str, *known: str) -> str:
    if given.upper() not in known:
        raise HttpError(400, f"`{given}` is no direction")
    return given.upper()


def _end_test(types: list[str] | None, wanted: OpenApiFilter | None) -> Test[str]:
    def reader(name: str) -> Reader[str]:
        if name != "urn":
            raise NotModelled(f"a filter on `{name}` of an edge's end")
        return lambda urn: [urn]

    matches = compile_filter(wanted.alternatives if wanted else None, reader)
    return lambda urn: (not types or urns.entity_type(urn) in types) and matches(urn)


class _LineageScroll(_EdgeScroll):
    direction: str = ""


class _Anchors(Arguments):
    urns: list[str] | None = None


@route("POST /openapi/v3/lineage/scroll")
def scroll_lineage(service: Service, request: Request) -> object:
    asked, anchors = query(request, _LineageScroll), set(body(request, _Anchors).urns or ())
    direction = _direction(asked.direction, "UPSTREAM", "DOWNSTREAM", "")

    def find() -> Sequence[Value]:
        found = []
        for edge in filter(asked.wants, service.gms.graph):
            if ends := flow(service.schema, edge):
                upstream, downstream = ends
                near = {"UPSTREAM": [downstream], "DOWNSTREAM": [upstream], "": ends}[direction]
                if not anchors or anchors.intersection(near):
                    found.append(_edge(edge) | {"upstream": upstream, "downstream": downstream})
        return found

    results, onward, _ = asked.page(service, find)
    return onward | {"results": results}


def _edge(edge: Edge) -> Value:
    source, destination = (
        {"urn": urn, "entityType": urns.entity_type(urn)} for urn in (edge.source, edge.target)
    )
    return {"relationshipType": edge.type, "source": source, "destination": destination}
