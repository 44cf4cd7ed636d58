"""The routes that find, list and count entities."""

import fnmatch
from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

from msgspec import field

from gate.model.schema import urns
from gate.model.server.built_in import UNLISTED_TYPES
from gate.model.server.store import Value
from gate.model.standin.arguments import Arguments, parse_body, parse_query
from gate.model.standin.routes.openapi_reads import read_v3_entity
from gate.model.standin.routes.table import route
from gate.model.standin.search.filters import Conjunction, Criterion, Filter
from gate.model.standin.search.index import SearchIndex, SortKey, refuse_unlisted_types, resolve_entity_types
from gate.model.standin.search.scrolls import limit_page_size
from gate.model.standin.service import Service
from gate.model.standin.wire import NotModelled, Request

T = TypeVar("T")
SortOrder = Literal["ASCENDING", "DESCENDING"]
_SQL_LIKE_TO_GLOB = str.maketrans({"%": "*", "_": "?", "*": "[*]", "?": "[?]", "[": "[[]"})


class _SortCriterion(Arguments):
    field: str
    order: SortOrder = "ASCENDING"

    def to_sort_key(self) -> SortKey:
        """Return the criterion as `SearchIndex.search` takes it."""
        return SortKey(self.field, self.order == "DESCENDING")


class _OpenApiSortCriterion(_SortCriterion):
    missing_value: Literal["FIRST", "LAST"] | None = None

    def to_sort_key(self) -> SortKey:
        """Return the criterion as `SearchIndex.search` takes it."""
        return super().to_sort_key()._replace(missing_first=self.missing_value == "FIRST")


class _ListBody(Arguments):
    entity: str
    start: int
    count: int

    def slice_page(self, found: list[str]) -> list[str]:
        """Return the URNs that `start` and `count` select."""
        return found[max(0, self.start) :][: limit_page_size(self.count)]


class _SearchBody(_ListBody):
    input: str
    filter: Filter | None = None
    sort: _SortCriterion | None = None


@route("POST /entities?action=search")
def search_entities(service: Service, request: Request) -> object:
    """Answer with a page of the entities of one type that match the query text and the filter."""
    asked = parse_body(request, _SearchBody)
    found = SearchIndex(service.gms).search(
        resolve_entity_types(service.schema, [asked.entity]),
        asked.input,
        asked.filter.alternatives if asked.filter else None,
        order=[asked.sort.to_sort_key()] if asked.sort else [],
    )
    paging = {"numEntities": len(found), "from": asked.start, "pageSize": asked.count}
    return {"value": paging | {"entities": [{"entity": urn} for urn in asked.slice_page(found)]}}


@route("POST /entities?action=listUrns")
def list_urns(service: Service, request: Request) -> object:
    """Answer with a page of one type's URNs. GMS reads its database, so soft-deleted entities are listed."""
    asked = parse_body(request, _ListBody)
    types = resolve_entity_types(service.schema, [asked.entity])
    refuse_unlisted_types(types)
    found = sorted(urn for urn in service.gms.store.urns() if urns.entity_type(urn) in types)
    shown = asked.slice_page(found)
    return {"value": {"entities": shown, "start": asked.start, "count": len(shown), "total": len(found)}}


class _CountBody(Arguments):
    aspect: str
    urn_like: str = "%"


@route("POST /aspects?action=getCount")
def count_aspects(service: Service, request: Request) -> object:
    """Answer with the number of entities that have an aspect and whose URN matches an SQL LIKE pattern."""
    asked = parse_body(request, _CountBody)
    pattern = asked.urn_like.translate(_SQL_LIKE_TO_GLOB)
    refuse_unlisted_types(
        name
        for name in UNLISTED_TYPES
        if asked.aspect.startswith(name) and fnmatch.fnmatchcase(urns.join(name, "unlisted"), pattern)
    )
    store = service.gms.store
    stored = [urn for urn in store.urns() if asked.aspect in store.rows(urn)]
    return {"value": len(fnmatch.filter(stored, pattern))}


class ScrollQuery(Arguments):
    """The parameters that all of OpenAPI v3's scrolls share."""

    count: int = 10
    scroll_id: str | None = None
    include_soft_delete: bool = False
    pit_keep_alive: str = ""

    def fetch_page(self, service: Service, find: Callable[[], Sequence[T]]) -> tuple[Sequence[T], Value, int]:
        """Return the requested page of `find`'s results, a dict with the next `scrollId`, and the total.

        The dict is empty if no page follows.
        """
        results, next_id, total = service.scrolls.fetch_page(find, self.scroll_id, self.count)
        continuation = {"scrollId": next_id} if next_id else {}
        return results, continuation, total


class _Clause(Arguments):
    criteria: list[Criterion]


class OpenApiFilter(Arguments):
    """A filter as OpenAPI takes it. Its clauses are alternatives, although their key is `and`."""

    clauses: list[_Clause] = field(name="and")

    @property
    def alternatives(self) -> list[Conjunction]:
        """Return the filter's clauses as `Conjunction` objects, of which any one has to match."""
        return [Conjunction(clause.criteria) for clause in self.clauses]


class _EntityScrollQuery(ScrollQuery):
    query: str = "*"
    sort: str = "urn"
    sort_criteria: list[str] = []  # noqa: RUF012
    sort_order: SortOrder = "ASCENDING"
    system_metadata: bool = False
    skip_cache: bool = False

    @property
    def order(self) -> list[SortKey]:
        """Return the fields to sort by. `sortCriteria` outranks `sort`."""
        fields = [name for name in self.sort_criteria if name.strip()] or [self.sort.strip() or "urn"]
        return [SortKey(name, self.sort_order == "DESCENDING") for name in fields]


class OneTypeScrollQuery(_EntityScrollQuery):
    """The parameters of a scroll through the entities of one type, in OpenAPI v2 and v3."""

    aspects: list[str] = []  # noqa: RUF012
    aspect_names: list[str] = []  # noqa: RUF012

    def fetch_urns(self, service: Service, entity_type: str) -> tuple[Sequence[str], Value]:
        """Return the requested page of one type's URNs, and a dict with the next `scrollId`, if any."""
        shown, continuation, _ = _fetch_urns(service, self, _EntityScrollBody(entities=[entity_type]))
        return shown, continuation


class _AnyTypeScrollQuery(_EntityScrollQuery):
    skip_aggregation: bool = True


class _EntityScrollBody(Arguments):
    entities: list[str] | None = None
    aspects: list[str] | None = None
    filter: OpenApiFilter | None = None
    sort_criteria: list[_OpenApiSortCriterion] | None = None


@route("GET /openapi/v3/entity/{type}")
def scroll_entities_of_one_type(service: Service, request: Request, entity_type: str) -> object:
    """Answer with a page of the entities of the type in the path."""
    asked = parse_query(request, OneTypeScrollQuery)
    scope = _EntityScrollBody(entities=[entity_type], aspects=asked.aspects + asked.aspect_names)
    return _scroll_entities(service, asked, scope)


@route("POST /openapi/v3/entity/scroll")
def scroll_entities_of_any_type(service: Service, request: Request) -> object:
    """Answer with a page of the entities that match the body's types and filter."""
    asked = parse_query(request, _AnyTypeScrollQuery)
    if not asked.skip_aggregation:
        raise NotModelled("the facets of a search")
    return _scroll_entities(service, asked, parse_body(request, _EntityScrollBody))


def _fetch_urns(
    service: Service, asked: _EntityScrollQuery, scope: _EntityScrollBody
) -> tuple[Sequence[str], Value, int]:
    """Search for entities, and return a page of their URNs, the next `scrollId` in a dict, and the total."""

    def find_urns() -> list[str]:
        return SearchIndex(service.gms).search(
            resolve_entity_types(service.schema, scope.entities or service.schema.entities),
            asked.query,
            scope.filter.alternatives if scope.filter else None,
            with_removed=asked.include_soft_delete,
            order=[criterion.to_sort_key() for criterion in scope.sort_criteria or ()] or asked.order,
        )

    return asked.fetch_page(service, find_urns)


def _scroll_entities(service: Service, asked: _EntityScrollQuery, scope: _EntityScrollBody) -> Value:
    """Search for entities, and return one page of them with the requested aspects.

    Without a list of aspects only URNs are given, and an empty list gives all aspects. An entity that has
    none of the listed aspects counts in the total, but is left out of its page.
    """
    shown, continuation, total = _fetch_urns(service, asked, scope)
    entities: list[Value] = []
    for urn in shown:
        if scope.aspects is None:
            entities.append({"urn": urn})
        elif entity := read_v3_entity(service, urn, scope.aspects, asked.system_metadata):
            entities.append(entity)
    return continuation | {"entities": entities, "facets": [], "totalCount": total}
