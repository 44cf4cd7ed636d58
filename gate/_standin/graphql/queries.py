"""Search, lineage and connections."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from math import inf
from typing import Any

from gate._gms.search.criteria import Reader
from gate._gms.search.fields import graphql_type
from gate._gms.store import Value
from gate._schema import urns
from gate._standin.arguments import shaped
from gate._standin.errors import NotModelled
from gate._standin.search.filters import Conjunction, Criterion, compile_filter
from gate._standin.search.index import DEFAULT_TYPES, Index, entity_types
from gate._standin.search.lineage import walk
from gate._standin.service import Service


class _Search:
    """What the two searches' inputs share."""

    def __init__(self, service: Service, asked: Value) -> None:
        self._service, self._asked, flags = service, asked, asked.get("searchFlags", {})
        if flags.get("fetchExtraFields"):
            raise NotModelled("the search flag `fetchExtraFields`")
        self.types = entity_types(service.schema, shaped(asked.get("types", []), list[str]))
        self.alternatives = shaped(asked.get("orFilters", []), list[Conjunction])
        self.flags = {
            "with_removed": flags.get("includeSoftDeleted", False),
            "with_hidden": flags.get("includeHiddenLifecycleStages", False),
        }

    def page(self, find: Callable[[], Sequence[Any]], result: Callable[[Any], Value]) -> Value:
        asked = self._asked
        shown, next_id, total = self._service.scrolls.page(
            find, asked.get("scrollId"), asked.get("count", 10)
        )
        results = [result(each) for each in shown]
        return {"nextScrollId": next_id, "count": len(shown), "total": total, "searchResults": results}


def _scroll_entities(service: Service, input: Value) -> Value:
    search, criteria = _Search(service, input), input.get("sortInput", {}).get("sortCriteria", ())
    if "groupingSpec" in input.get("searchFlags", {}):
        raise NotModelled("the grouping of search results")

    def find() -> list[str]:
        order = [(each["field"], each["sortOrder"] == "DESCENDING") for each in criteria]
        types, text = search.types or DEFAULT_TYPES, input["query"]
        return Index(service.gms).search(types, text, search.alternatives, order=order, **search.flags)

    return search.page(find, lambda urn: {"entity": _entity(service, urn), "extraProperties": []})


def _scroll_lineage(service: Service, input: Value) -> Value:
    """A column leads to the datasets whose columns it reaches. Only entities that were written are shown."""
    if input.get("query", "*") not in ("", "*"):
        raise NotModelled("a search text on lineage")
    search, index, paths = _Search(service, input), Index(service.gms), dict[str, list[list[str]]]()

    def reader(name: str) -> Reader[str]:
        return (lambda urn: [_degree(paths[urn][0])]) if name == "degree" else index.reader(name)

    def find() -> list[tuple[str, list[list[str]]]]:
        tests = [
            compile_filter(search.alternatives, reader),
            index.shown(search.alternatives, **search.flags),
        ]
        reached = walk(service.gms, input["urn"], upstream=input["direction"] == "UPSTREAM")
        farthest = _farthest(search.alternatives)
        for path in takewhile(lambda path: len(path) <= farthest + 1, reached):
            parent = urns.parts_or_none(path[-1], "schemaField", 2)
            paths.setdefault(parent[0] if parent else path[-1], []).append(path)
        written = [urn for urn in paths if service.gms.store.rows(urn)]
        typed = [urn for urn in written if not search.types or urns.entity_type(urn) in search.types]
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
    entity: Value = {"__typename": "OtherEntity", "urn": urn, "type": graphql_type(urn)}
    if key and kind == "dataset":

        def schema(_: object, version: int | None = 0) -> Value | None:
            if version:
                raise NotModelled("an earlier version of a schema in GraphQL")
            return stored(urn, "schemaMetadata")

        properties = stored(urn, "datasetProperties")
        name = (properties or {}).get("name", key["name"])
        entity |= {"__typename": "Dataset", "name": name, "platform": _platform(key["platform"])}
        entity |= {"properties": properties and {**properties, "name": name}, "schemaMetadata": schema}
    elif key and kind == "dataJob":
        instance = stored(urn, "dataPlatformInstance")
        entity |= {"__typename": "DataJob", "jobId": key["jobId"], "properties": stored(urn, "dataJobInfo")}
        entity["dataPlatformInstance"] = instance and {"platform": _platform(instance["platform"])}
    return entity


def _platform(urn: str) -> Value:
    return {"urn": urn, "name": urn.rpartition(":")[2]}


def _connection(service: Service, urn: str) -> Value | None:
    if not (details := service.gms.store.value(urn, "dataHubConnectionDetails")):
        return None
    blob = details.get("json") and {"blob": details["json"]["encryptedBlob"]}
    return {"urn": urn, "details": {**details, "json": blob}}


RESOLVERS: dict[str, Callable[..., object]] = {
    "scrollAcrossEntities": _scroll_entities,
    "scrollAcrossLineage": _scroll_lineage,
    "connection": _connection,
}
