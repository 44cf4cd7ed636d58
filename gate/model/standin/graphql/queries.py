"""Search, lineage and connections."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from math import inf
from typing import Any

from gate.model.schema import urns
from gate.model.server.search.criteria import Reader
from gate.model.server.store import Value
from gate.model.standin.arguments import shaped
from gate.model.standin.errors import NotModelled
from gate.model.standin.graphql.entity_types import reference, registry_names
from gate.model.standin.search.filters import Conjunction, Criterion
from gate.model.standin.search.index import DEFAULT_TYPES, SearchIndex
from gate.model.standin.search.lineage import walk
from gate.model.standin.search.scrolls import capped
from gate.model.standin.service import Service

# What GMS adds to a search that covers documents. It hides the other types' unpublished entities too.
_IN_GLOBAL_CONTEXT = Criterion("showInGlobalContext", ["false"], negated=True)
_PUBLISHED = [
    [Criterion("lifecycleStage", ["urn:li:lifecycleStageType:PUBLISHED"]), _IN_GLOBAL_CONTEXT],
    [Criterion("lifecycleStage", condition="IS_NULL"), _IN_GLOBAL_CONTEXT],
]


class _Search:
    """What the two searches' inputs share."""

    def __init__(self, service: Service, asked: Value) -> None:
        self._service, self._asked, flags = service, asked, asked.get("searchFlags", {})
        if flags.get("fetchExtraFields"):
            raise NotModelled("the search flag `fetchExtraFields`")
        self.types = registry_names(shaped(asked.get("types", []), list[str])) or DEFAULT_TYPES
        self.alternatives = shaped(asked.get("orFilters", []), list[Conjunction])
        self.flags = {
            "with_removed": flags.get("includeSoftDeleted", False),
            "with_hidden": flags.get("includeHiddenLifecycleStages", False),
        }

    def page(self, find: Callable[[], Sequence[Any]], result: Callable[[Any], Value]) -> Value:
        """Its `count` is the size that was asked for, even if fewer results came."""
        size = self._asked.get("count", 10)
        shown, next_id, total = self._service.scrolls.page(find, self._asked.get("scrollId"), size)
        results = [result(each) for each in shown]
        return {"nextScrollId": next_id, "count": capped(size), "total": total, "searchResults": results}


def _scroll_entities(service: Service, input: Value) -> Value:
    search, criteria = _Search(service, input), input.get("sortInput", {}).get("sortCriteria", ())
    if "groupingSpec" in input.get("searchFlags", {}):
        raise NotModelled("the grouping of search results")
    text, alternatives = input["query"], search.alternatives
    if text.strip() not in ("", "*") and not text.startswith("/q "):
        raise NotModelled(
            f"the search text `{text}`; without `/q ` before it, GraphQL searches for its words"
        )
    if "document" in search.types and not search.flags["with_hidden"]:
        given = [clause.criteria for clause in alternatives] or [[]]
        alternatives = [Conjunction(own + added) for own in given for added in _PUBLISHED]

    def find() -> list[str]:
        order = [(each["field"], each["sortOrder"] == "DESCENDING") for each in criteria]
        return SearchIndex(service.gms).search(
            search.types, text, alternatives or None, order=order, **search.flags
        )

    return search.page(find, lambda urn: {"entity": _entity(service, urn), "extraProperties": []})


def _scroll_lineage(service: Service, input: Value) -> Value:
    """A column leads to the datasets whose columns it reaches. Only entities that were written are shown."""
    if input.get("query", "*") not in ("", "*"):
        raise NotModelled("a search text on lineage")
    search, index, paths = _Search(service, input), SearchIndex(service.gms), dict[str, list[list[str]]]()

    def reader(name: str) -> Reader[str]:
        return (lambda urn: [_degree(paths[urn][0])]) if name == "degree" else index.reader(name)

    def find() -> list[tuple[str, list[list[str]]]]:
        tests = [
            index.matching(search.alternatives, reader),
            index.shown(search.alternatives, **search.flags),
        ]
        reached = walk(service.gms, input["urn"], upstream=input["direction"] == "UPSTREAM")
        farthest = _farthest(search.alternatives)
        for path in takewhile(lambda path: len(path) <= farthest + 1, reached):
            parent = urns.parts_or_none(path[-1], "schemaField", 2)
            paths.setdefault(parent[0] if parent else path[-1], []).append(path)
        written = [urn for urn in paths if service.gms.store.rows(urn)]
        typed = [urn for urn in written if urns.entity_type(urn) in search.types]
        if typed:  # or the index is not asked at all
            index.refuse_deleted_properties(search.alternatives)
        return [(urn, paths[urn]) for urn in typed if all(test(urn) for test in tests)]

    def result(found: tuple[str, list[list[str]]]) -> Value:
        urn, ways = found
        shown = [{"path": [_entity(service, step) for step in way]} for way in ways]
        return {"entity": _entity(service, urn), "degree": len(ways[0]) - 1, "paths": shown}

    return search.page(find, result)


def _degree(path: list[str]) -> str:
    return str(len(path) - 1) if len(path) <= 3 else "3+"


def _farthest(alternatives: list[Conjunction]) -> float:
    """How many hops the filter can want."""
    return max((min(map(_hops, clause.criteria), default=inf) for clause in alternatives), default=inf)


def _hops(criterion: Criterion) -> float:
    is_list = criterion.field == "degree" and criterion.condition in (None, "EQUAL") and not criterion.negated
    degrees = set(criterion.values or ())
    return int(max(degrees)) if is_list and degrees and degrees <= {"1", "2"} else inf


def _entity(service: Service, urn: str) -> Value:
    kind, stored, key = urns.entity_type(urn), service.gms.store.value, service.schema.key_of(urn)
    entity: Value = reference(urn)
    if key and kind == "dataset":

        def schema(_: object, version: int | None = 0) -> Value | None:
            if version:
                raise NotModelled("an earlier version of a schema in GraphQL")
            return stored(urn, "schemaMetadata")

        properties = stored(urn, "datasetProperties")
        name = (properties or {}).get("name", key["name"])
        entity |= {"name": name, "platform": _platform(key["platform"])}
        entity |= {"properties": properties and {**properties, "name": name}, "schemaMetadata": schema}
    elif key and kind == "dataJob":
        instance = stored(urn, "dataPlatformInstance")
        entity |= {"jobId": key["jobId"], "properties": stored(urn, "dataJobInfo")}
        entity["dataPlatformInstance"] = instance and _platform_instance(instance)
    elif key and kind == "dataPlatformInstance":
        entity["platform"] = _platform(key["platform"])
    elif kind == "dataPlatform":
        entity |= _platform(urn)
    return entity


def _platform(urn: str) -> Value:
    return reference(urn) | {"name": urn.rpartition(":")[2]}


def _platform_instance(aspect: Value) -> Value | None:
    """GraphQL gives none for an aspect that names only a platform."""
    if "instance" not in aspect:
        return None
    return reference(aspect["instance"]) | {"platform": _platform(aspect["platform"])}


def connection(service: Service, urn: str) -> Value | None:
    if not (details := service.gms.store.value(urn, "dataHubConnectionDetails")):
        return None
    blob = details.get("json") and {"blob": details["json"]["encryptedBlob"]}
    return {"urn": urn, "details": {**details, "json": blob}}


RESOLVERS: dict[str, Callable[..., object]] = {
    "scrollAcrossEntities": _scroll_entities,
    "scrollAcrossLineage": _scroll_lineage,
    "connection": connection,
}
