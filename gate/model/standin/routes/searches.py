"""The routes that find, list and count entities."""

import fnmatch
from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

from msgspec import field

from gate.model.schema import urns
from gate.model.server.store import Value
from gate.model.standin import start_up
from gate.model.standin.arguments import Arguments, body, query
from gate.model.standin.errors import NotModelled
from gate.model.standin.routes.openapi_reads import read_entity
from gate.model.standin.routes.table import route
from gate.model.standin.search.filters import Conjunction, Criterion, Filter
from gate.model.standin.search.index import SearchIndex, entity_types
from gate.model.standin.search.scrolls import capped
from gate.model.standin.service import Service
from gate.model.standin.wire import Request

T = TypeVar("T")
_Order = Literal["ASCENDING", "DESCENDING"]
_LIKE_AS_GLOB = str.maketrans({"%": "*", "_": "?", "*": "[*]", "?": "[?]", "[": "[[]"})


class _Sort(Arguments):
    field: str
    order: _Order = "ASCENDING"


def _order(criteria: Sequence[_Sort]) -> list[tuple[str, bool]]:
    return [(each.field, each.order == "DESCENDING") for each in criteria]


class _Listing(Arguments):
    entity: str
    start: int
    count: int

    def cut(self, found: list[str]) -> list[str]:
        return found[max(0, self.start) :][: capped(self.count)]


class _Search(_Listing):
    input: str
    filter: Filter | None = None
    sort: _Sort | None = None


@route("POST /entities?action=search")
def search(service: Service, request: Request) -> object:
    asked = body(request, _Search)
    found = SearchIndex(service.gms).search(
        entity_types(service.schema, [asked.entity]),
        asked.input,
        asked.filter.alternatives if asked.filter else None,
        order=_order([asked.sort] if asked.sort else []),
    )
    page = {"numEntities": len(found), "from": asked.start, "pageSize": asked.count}
    return {"value": page | {"entities": [{"entity": urn} for urn in asked.cut(found)]}}


@route("POST /entities?action=listUrns")
def list_urns(service: Service, request: Request) -> object:
    """It reads the database, and so lists soft-deleted entities too."""
    asked = body(request, _Listing)
    types = entity_types(service.schema, [asked.entity])
    start_up.refuse_listing(built_in := start_up.urns_of(types, service.schema))
    found = sorted(
        built_in.union(urn for urn in service.gms.store.entities if urns.entity_type(urn) in types)
    )
    shown = asked.cut(found)
    return {"value": {"entities": shown, "start": asked.start, "count": len(shown), "total": len(found)}}


class _Count(Arguments):
    aspect: str
    urn_like: str = "%"


@route("POST /aspects?action=getCount")
def count_aspects(service: Service, request: Request) -> object:
    asked, schema = body(request, _Count), service.schema
    pattern = asked.urn_like.translate(_LIKE_AS_GLOB)
    candidates = fnmatch.filter(start_up.urns_of(schema.entities, schema), pattern)
    built_in = {urn for urn in candidates if asked.aspect in start_up.aspect_names(urn, schema)}
    start_up.refuse_listing(built_in)
    holders = [urn for urn, rows in service.gms.store.entities.items() if asked.aspect in rows]
    return {"value": len(built_in.union(fnmatch.filter(holders, pattern)))}


class Scroll(Arguments):
    count: int = 10
    scroll_id: str | None = None
    include_soft_delete: bool = False
    pit_keep_alive: str = ""

    def page(self, service: Service, find: Callable[[], Sequence[T]]) -> tuple[Sequence[T], Value, int]:
        """Some results, the part of the answer that leads to the next ones, and the total."""
        results, next_id, total = service.scrolls.page(find, self.scroll_id, self.count)
        return results, {"scrollId": next_id} if next_id else {}, total


class _Clause(Arguments):
    criteria: list[Criterion]


class OpenApiFilter(Arguments):
    clauses: list[_Clause] = field(name="and")  # alternatives, in spite of the name

    @property
    def alternatives(self) -> list[Conjunction]:
        return [Conjunction(clause.criteria) for clause in self.clauses]


class _EntityScroll(Scroll):
    query: str = "*"
    sort: str = "urn"
    sort_order: _Order = "ASCENDING"
    system_metadata: bool = False
    skip_cache: bool = False


class _ScrollOfOneType(_EntityScroll):
    aspects: list[str] = []  # noqa: RUF012
    aspect_names: list[str] = []  # noqa: RUF012


class _ScrollOfAnyType(_EntityScroll):
    skip_aggregation: bool = True


class _Scope(Arguments):
    entities: list[str] | None = None
    aspects: list[str] | None = None
    filter: OpenApiFilter | None = None
    sort_criteria: list[_Sort] | None = None


@route("GET /openapi/v3/entity/{type}")
def scroll_one_type(service: Service, request: Request, entity_type: str) -> object:
    asked = query(request, _ScrollOfOneType)
    return _scroll(service, asked, _Scope(entities=[entity_type], aspects=asked.aspects + asked.aspect_names))


@route("POST /openapi/v3/entity/scroll")
def scroll_entities(service: Service, request: Request) -> object:
    asked = query(request, _ScrollOfAnyType)
    if not asked.skip_aggregation:
        raise NotModelled("the facets of a search")
    return _scroll(service, asked, body(request, _Scope))


def _scroll(service: Service, asked: _EntityScroll, scope: _Scope) -> Value:
    """No list of aspects gives none of them, and an empty list all.

    An entity that has none of the listed aspects is counted, and left out of its page.
    """

    def find() -> list[str]:
        return SearchIndex(service.gms).search(
            entity_types(service.schema, scope.entities or service.schema.entities),
            asked.query,
            scope.filter.alternatives if scope.filter else None,
            with_removed=asked.include_soft_delete,
            order=_order(scope.sort_criteria or [_Sort(asked.sort, asked.sort_order)]),
        )

    def entity(urn: str) -> Value | None:
        if scope.aspects is None:
            return {"urn": urn}
        return read_entity(service, urn, scope.aspects, asked.system_metadata)

    shown, onward, total = asked.page(service, find)
    return onward | {"entities": list(filter(None, map(entity, shown))), "facets": [], "totalCount": total}
