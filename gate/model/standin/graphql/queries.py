"""Resolves the GraphQL queries that the SDK sends: searches of entities and of lineage, and connections."""

from collections.abc import Callable, Sequence
from math import inf
from typing import Any

from gate.model.schema import urns
from gate.model.server.search import FieldReader
from gate.model.server.store import Value
from gate.model.standin.arguments import convert
from gate.model.standin.graphql.entity_types import build_base_entity, to_registry_names
from gate.model.standin.search.filters import Conjunction, Criterion
from gate.model.standin.search.index import DEFAULT_TYPES, SearchIndex, SortKey
from gate.model.standin.search.lineage import walk_lineage
from gate.model.standin.search.scrolls import limit_page_size
from gate.model.standin.service import Service
from gate.model.standin.wire import NotModelled

# The alternatives that GMS adds to a search that covers documents. They hide the unpublished entities of
# the other types too.
_IN_GLOBAL_CONTEXT = Criterion("showInGlobalContext", ["false"], negated=True)
_PUBLISHED = [
    [Criterion("lifecycleStage", ["urn:li:lifecycleStageType:PUBLISHED"]), _IN_GLOBAL_CONTEXT],
    [Criterion("lifecycleStage", condition="IS_NULL"), _IN_GLOBAL_CONTEXT],
]


class _SearchInput:
    """The input that `scrollAcrossEntities` and `scrollAcrossLineage` share: types, filter, flags, paging."""

    def __init__(self, service: Service, asked: Value) -> None:
        self._service = service
        self._asked = asked
        flags = asked.get("searchFlags", {})
        if flags.get("fetchExtraFields"):
            raise NotModelled("the search flag `fetchExtraFields`")
        self.types = to_registry_names(convert(asked.get("types", []), list[str])) or DEFAULT_TYPES
        self.alternatives = convert(asked.get("orFilters", []), list[Conjunction])
        self.with_removed: bool = flags.get("includeSoftDeleted", False)
        self.with_hidden: bool = flags.get("includeHiddenLifecycleStages", False)

    def build_page(self, find: Callable[[], Sequence[Any]], build_result: Callable[[Any], Value]) -> Value:
        """Build one page of a GraphQL scroll's response, from the matches that `find` returns.

        `build_result` formats each match. The page's `count` is the requested size, even if it has fewer
        results.
        """
        size = self._asked.get("count", 10)
        shown, next_id, total = self._service.scrolls.fetch_page(find, self._asked.get("scrollId"), size)
        return {
            "nextScrollId": next_id,
            "count": limit_page_size(size),
            "total": total,
            "searchResults": [build_result(match) for match in shown],
        }


def _scroll_across_entities(service: Service, input: Value) -> Value:
    """Resolve `scrollAcrossEntities`: return a page of the entities that match the text and the filter."""
    search = _SearchInput(service, input)
    if "groupingSpec" in input.get("searchFlags", {}):
        raise NotModelled("the grouping of search results")
    text = input["query"]
    if text.strip() not in ("", "*") and not text.startswith("/q "):
        raise NotModelled(
            f"the search text `{text}`; without `/q ` before it, GraphQL searches for its words"
        )
    alternatives = search.alternatives
    if "document" in search.types and not search.with_hidden:
        given = [alternative.criteria for alternative in alternatives] or [[]]
        alternatives = [Conjunction(own + added) for own in given for added in _PUBLISHED]

    def find_urns() -> list[str]:
        sort_criteria = input.get("sortInput", {}).get("sortCriteria", ())
        return SearchIndex(service.gms).search(
            search.types,
            text,
            alternatives or None,
            with_removed=search.with_removed,
            with_hidden=search.with_hidden,
            order=[SortKey(sort["field"], sort["sortOrder"] == "DESCENDING") for sort in sort_criteria],
        )

    return search.build_page(
        find_urns, lambda urn: {"entity": _read_entity(service, urn), "extraProperties": []}
    )


def _scroll_across_lineage(service: Service, input: Value) -> Value:
    """Resolve `scrollAcrossLineage`: return a page of the entities upstream or downstream of a URN.

    A path that reaches a column counts for the column's dataset. Only entities that were written are shown.
    """
    if input.get("query", "*") not in ("", "*"):
        raise NotModelled("a search text on lineage")
    search = _SearchInput(service, input)
    index = SearchIndex(service.gms)
    paths_by_urn: dict[str, list[list[str]]] = {}  # the shortest first

    def build_reader(name: str) -> FieldReader[str]:
        """Return the reader for a filter's field, which may also be the `degree` of an entity's path."""
        if name == "degree":
            return lambda urn: [_format_degree(paths_by_urn[urn][0])]
        return index.build_reader(name)

    def find_matches() -> list[tuple[str, list[list[str]]]]:
        """Walk the lineage, and return each matching entity's URN with the paths that lead to it."""
        matches = index.build_filter_test(search.alternatives, build_reader)
        is_visible = index.build_visibility_test(
            search.alternatives, with_removed=search.with_removed, with_hidden=search.with_hidden
        )
        max_hops = _find_max_hops(search.alternatives)
        for path in walk_lineage(service.gms, input["urn"], upstream=input["direction"] == "UPSTREAM"):
            if len(path) - 1 > max_hops:
                break
            column_parts = urns.parts_or_none(path[-1], "schemaField", 2)
            reached = column_parts[0] if column_parts else path[-1]
            paths_by_urn.setdefault(reached, []).append(path)
        written = [urn for urn in paths_by_urn if service.gms.store.rows(urn)]
        candidates = [urn for urn in written if urns.entity_type(urn) in search.types]
        if candidates:  # Without any, GMS does not ask the index, and so does not check the filter.
            index.refuse_soft_deleted_properties(search.alternatives)
        return [(urn, paths_by_urn[urn]) for urn in candidates if matches(urn) and is_visible(urn)]

    def build_result(match: tuple[str, list[list[str]]]) -> Value:
        """Build the search result for one entity and its paths."""
        urn, paths = match
        shown = [{"path": [_read_entity(service, step) for step in path]} for path in paths]
        return {"entity": _read_entity(service, urn), "degree": len(paths[0]) - 1, "paths": shown}

    return search.build_page(find_matches, build_result)


def _format_degree(path: list[str]) -> str:
    """Return a path's number of hops as the filter field `degree` gives it: `1`, `2` or `3+`."""
    hops = len(path) - 1
    return str(hops) if hops <= 2 else "3+"


def _find_max_hops(alternatives: list[Conjunction]) -> float:
    """Return how many lineage hops a search filter's `degree` criteria allow, or infinity if any number."""
    limits = [min(map(_get_hop_limit, alternative.criteria), default=inf) for alternative in alternatives]
    return max(limits, default=inf)


def _get_hop_limit(criterion: Criterion) -> float:
    """Return 1 or 2 if the criterion matches only degrees up to that number, and otherwise infinity."""
    if criterion.field != "degree" or criterion.condition not in (None, "EQUAL") or criterion.negated:
        return inf
    degrees = set(criterion.values or ())
    return int(max(degrees)) if degrees and degrees <= {"1", "2"} else inf


def _read_entity(service: Service, urn: str) -> Value:
    """Return the modelled GraphQL fields of an entity, from its URN and its stored aspects."""
    entity_type = urns.entity_type(urn)
    key = service.schema.key_of(urn)
    store = service.gms.store
    entity: Value = build_base_entity(urn)
    if key and entity_type == "dataset":

        def resolve_schema_metadata(_info: object, version: int | None = 0) -> Value | None:
            if version:
                raise NotModelled("an earlier version of a schema in GraphQL")
            return store.value(urn, "schemaMetadata")

        properties = store.value(urn, "datasetProperties")
        name = (properties or {}).get("name", key["name"])
        entity["name"] = name
        entity["platform"] = _build_platform(key["platform"])
        entity["properties"] = {**properties, "name": name} if properties else properties
        entity["schemaMetadata"] = resolve_schema_metadata
    elif key and entity_type == "dataJob":
        instance = store.value(urn, "dataPlatformInstance")
        entity["jobId"] = key["jobId"]
        entity["properties"] = store.value(urn, "dataJobInfo")
        entity["dataPlatformInstance"] = _build_platform_instance(instance) if instance else instance
    elif key and entity_type == "dataPlatformInstance":
        entity["platform"] = _build_platform(key["platform"])
    elif entity_type == "dataPlatform":
        entity |= _build_platform(urn)
    return entity


def _build_platform(urn: str) -> Value:
    """Build GraphQL's `DataPlatform` from its URN."""
    return build_base_entity(urn) | {"name": urn.rpartition(":")[2]}


def _build_platform_instance(aspect: Value) -> Value | None:
    """Build GraphQL's `DataPlatformInstance` from that aspect, or return None if it names only a platform."""
    if "instance" not in aspect:
        return None
    return build_base_entity(aspect["instance"]) | {"platform": _build_platform(aspect["platform"])}


def read_connection(service: Service, urn: str) -> Value | None:
    """Resolve `connection`: return a stored connection with its blob, or None if there is none."""
    details = service.gms.store.value(urn, "dataHubConnectionDetails")
    if not details:
        return None
    blob = details.get("json")
    if blob:
        blob = {"blob": blob["encryptedBlob"]}
    return {"urn": urn, "details": {**details, "json": blob}}


RESOLVERS: dict[str, Callable[..., object]] = {
    "scrollAcrossEntities": _scroll_across_entities,
    "scrollAcrossLineage": _scroll_across_lineage,
    "connection": read_connection,
}
