"""The routes that read the graph's edges."""

from collections.abc import Collection, Sequence

from gate.model.schema import urns
from gate.model.server.graph import Edge
from gate.model.server.search import FieldReader, Predicate
from gate.model.server.store import Value
from gate.model.standin.arguments import Arguments, parse_body, parse_query
from gate.model.standin.routes.common import require_urn
from gate.model.standin.routes.searches import OpenApiFilter, ScrollQuery
from gate.model.standin.routes.table import route
from gate.model.standin.search.filters import compile_filter
from gate.model.standin.search.lineage import get_lineage_ends
from gate.model.standin.search.scrolls import MAX_RESULTS, limit_page_size
from gate.model.standin.service import Service
from gate.model.standin.wire import HttpError, NotModelled, Request


class _NeighboursQuery(Arguments):
    urn: str
    direction: str
    start: int = 0


class _RestliNeighboursQuery(_NeighboursQuery, kw_only=True):
    types: list[str]
    count: int = 100


class _OpenApiNeighboursQuery(_NeighboursQuery, kw_only=True):
    relationship_types: list[str]
    count: int = 200


@route("GET /relationships")
def list_restli_relationships(service: Service, request: Request) -> object:
    """Answer with a page of one entity's edges, in Rest.li's form."""
    asked = parse_query(request, _RestliNeighboursQuery)
    if len(set(asked.types)) < len(asked.types):
        raise HttpError(500, "a relationship type is repeated")
    paging, neighbours = _find_neighbours(service, asked, asked.types, asked.count)
    return paging | {"relationships": [{"type": kind, "entity": urn} for kind, urn in neighbours]}


@route("GET /openapi/relationships/v1")
def list_openapi_relationships(service: Service, request: Request) -> object:
    """Answer with a page of one entity's edges, in OpenAPI's form."""
    asked = parse_query(request, _OpenApiNeighboursQuery)
    require_urn(asked.urn, 400)
    if asked.direction not in ("OUTGOING", "INCOMING"):
        raise NotModelled(f"the direction `{asked.direction}`")
    paging, neighbours = _find_neighbours(service, asked, asked.relationship_types, asked.count)
    return paging | {"entities": [{"relationshipType": kind, "urn": urn} for kind, urn in neighbours]}


def _find_neighbours(
    service: Service, asked: _NeighboursQuery, types: Collection[str], count: int
) -> tuple[Value, list[tuple[str, str]]]:
    """Return the paging fields and one page of an entity's graph edges, in the requested direction.

    Each edge is a pair of its relationship type and the URN at its other end. The newest edge comes first, so
    that no client comes to rely on the order of its writes.
    """
    require_urn(asked.urn)
    count = limit_page_size(count)
    if asked.direction not in ("OUTGOING", "INCOMING", "UNDIRECTED"):
        raise HttpError(500, f"`{asked.direction}` is not a direction")
    if not 0 <= asked.start <= MAX_RESULTS - count:
        raise HttpError(500, f"the index gives only the first {MAX_RESULTS:,} edges")
    graph = service.gms.graph
    found = []
    if asked.direction != "INCOMING":
        found += [(edge.type, edge.target) for edge in graph.outgoing(asked.urn, types)]
    if asked.direction != "OUTGOING":
        found += [(edge.type, edge.source) for edge in graph.incoming(asked.urn, types)]
    found.reverse()
    shown = found[asked.start : asked.start + count]
    return {"start": asked.start, "count": len(shown), "total": len(found)}, shown


class _EdgeScrollQuery(ScrollQuery):
    relationship_types: list[str] | None = None

    def includes(self, edge: Edge) -> bool:
        """Return whether the edge has one of the requested relationship types, or none was requested."""
        return not self.relationship_types or edge.type in self.relationship_types


class _RelationshipScrollQuery(_EdgeScrollQuery):
    source_types: list[str] | None = None
    destination_types: list[str] | None = None
    direction: str = "OUTGOING"


class _RelationshipScrollBody(Arguments):
    source_filter: OpenApiFilter | None = None
    destination_filter: OpenApiFilter | None = None


@route("POST /openapi/v3/relationship/scroll")
def scroll_relationships(service: Service, request: Request) -> object:
    """Answer with a page of all edges whose relationship and ends match the request."""
    asked = parse_query(request, _RelationshipScrollQuery)
    filters = parse_body(request, _RelationshipScrollBody)
    is_source = _build_edge_end_test(asked.source_types, filters.source_filter)
    is_target = _build_edge_end_test(asked.destination_types, filters.destination_filter)
    direction = _parse_direction(asked.direction, "OUTGOING", "INCOMING", "UNDIRECTED")
    if direction == "UNDIRECTED":
        raise NotModelled("a scroll of relationships in both directions")
    if direction == "INCOMING":
        is_source, is_target = is_target, is_source

    def find_edges() -> Sequence[Value]:
        return [
            _describe_edge(edge)
            for edge in service.gms.graph
            if asked.includes(edge) and is_source(edge.source) and is_target(edge.target)
        ]

    results, continuation, _ = asked.fetch_page(service, find_edges)
    return continuation | {"results": results}


def _parse_direction(given: str, *allowed: str) -> str:
    """Return a direction in upper case. Raise HTTP 400 if it is not among the allowed ones."""
    if given.upper() not in allowed:
        raise HttpError(400, f"`{given}` is not a direction")
    return given.upper()


def _build_edge_end_test(types: list[str] | None, urn_filter: OpenApiFilter | None) -> Predicate[str]:
    """Return a predicate for the URN at one end of an edge. The filter may test only the field `urn`."""

    def build_reader(name: str) -> FieldReader[str]:
        if name != "urn":
            raise NotModelled(f"a filter on `{name}` of an edge's end")
        return lambda urn: [urn]

    matches = compile_filter(urn_filter.alternatives if urn_filter else None, build_reader)
    return lambda urn: (not types or urns.entity_type(urn) in types) and matches(urn)


class _LineageScrollQuery(_EdgeScrollQuery):
    direction: str = ""


class _LineageScrollBody(Arguments):
    urns: list[str] | None = None


@route("POST /openapi/v3/lineage/scroll")
def scroll_lineage(service: Service, request: Request) -> object:
    """Answer with a page of the lineage edges one hop from the body's URNs, or of all if it names none."""
    asked = parse_query(request, _LineageScrollQuery)
    start_urns = set(parse_body(request, _LineageScrollBody).urns or ())
    direction = _parse_direction(asked.direction, "UPSTREAM", "DOWNSTREAM", "")

    def find_edges() -> Sequence[Value]:
        found = []
        for edge in service.gms.graph:
            ends = get_lineage_ends(service.schema, edge) if asked.includes(edge) else None
            if not ends:
                continue
            upstream, downstream = ends
            near_ends = {"UPSTREAM": [downstream], "DOWNSTREAM": [upstream], "": ends}[direction]
            if not start_urns or start_urns.intersection(near_ends):
                found.append(_describe_edge(edge) | {"upstream": upstream, "downstream": downstream})
        return found

    results, continuation, _ = asked.fetch_page(service, find_edges)
    return continuation | {"results": results}


def _describe_edge(edge: Edge) -> Value:
    """Return an edge as OpenAPI v3's scrolls give it."""
    return {
        "relationshipType": edge.type,
        "source": {"urn": edge.source, "entityType": urns.entity_type(edge.source)},
        "destination": {"urn": edge.target, "entityType": urns.entity_type(edge.target)},
    }
