"""The routes that read metadata back."""

import math
from collections.abc import Iterable

from . import urns
from .errors import HttpError, Invalid
from .index import Graph, Timeseries
from .model import EntityType, Model
from .restli import Query
from .shapes import Value
from .store import Store, stamp
from .wire import to_json

MAX_RESULTS = 10_000
RESULTS_WHEN_OVER_MAX = 5_000


def entities(model: Model, store: Store, wanted: list[str], query: Query) -> dict[str, Value]:
    keys = {urn: _key(model, urn) for urn in wanted}
    names: Iterable[str] = ()
    if "aspects" in query:
        names = query.items("aspects")
    elif wanted:
        names = keys[wanted[0]][0].aspects  # One URN's entity type decides for the whole call.
    if not names:
        return {}
    always_key = query.flag("alwaysIncludeKeyAspect", default=True)
    results = {}
    for urn, (entity_type, key) in keys.items():
        aspects = _stored_aspects(store, urn, names)
        if always_key and entity_type.key.name not in aspects:
            aspects[entity_type.key.name] = _envelope(entity_type.key.name, key, stamp())
        results[urn] = {"entityName": entity_type.name, "urn": urn, "aspects": aspects}
    return results


def _parse(urn: str) -> tuple[str, tuple[str, ...]]:
    try:
        return urns.split(urn)
    except Invalid as error:
        raise HttpError(500, error) from None


def _key(model: Model, urn: str) -> tuple[EntityType, Value]:
    name, parts = _parse(urn)
    try:
        entity_type = model.entity_type(name)
        return entity_type, entity_type.key_from(parts)
    except Invalid as error:
        raise HttpError(400, error) from None


def _stored_aspects(store: Store, urn: str, names: Iterable[str]) -> dict[str, Value]:
    rows, aspects = store.rows(urn), {}
    for name in names:
        if row := rows.get(name):
            value = (
                _without_removed_properties(store, row.value) if name == "structuredProperties" else row.value
            )
            aspects[name] = {**_envelope(name, value, row.created), "systemMetadata": row.system_metadata}
    return aspects


def _envelope(name: str, value: Value, created: Value) -> Value:
    return {"name": name, "type": "VERSIONED", "version": 0, "value": value, "created": created}


def _without_removed_properties(store: Store, value: Value) -> Value:
    def is_removed(urn: str) -> bool:
        return bool((store.value(urn, "status") or {}).get("removed"))

    return {
        **value,
        "properties": [each for each in value["properties"] if not is_removed(each["propertyUrn"])],
    }


def _capped(count: int) -> int:
    return count if 0 <= count <= MAX_RESULTS else RESULTS_WHEN_OVER_MAX


def relationships(graph: Graph, query: Query) -> Value:
    urn, types, direction = query.text("urn"), query.items("types"), query.text("direction").upper()
    start, count = query.integer("start", 0), _capped(query.integer("count", 100))
    _parse(urn)
    if direction not in ("OUTGOING", "INCOMING", "UNDIRECTED"):
        raise HttpError(500, f"No enum constant RelationshipDirection.{direction}")
    if len(set(types)) < len(types):
        raise HttpError(500, "duplicate element in types")
    if not 0 <= start <= MAX_RESULTS - count:
        raise HttpError(500, f"Result window is too large: from + size must be at most {MAX_RESULTS}")
    edges, total = graph.page(urn, direction, types, start, count)
    rows = [
        {"type": edge.type, "entity": edge.target if edge.source == urn else edge.source} for edge in edges
    ]
    return {"start": start, "count": len(rows), "total": total, "relationships": rows}


def timeseries_values(timeseries: Timeseries, arguments: Value) -> Value:
    urn, aspect, limit = arguments["urn"], arguments["aspect"], arguments.get("limit")
    _parse(urn)
    if limit is None:
        raise HttpError(500, 'java.lang.NullPointerException: "limit" is null')
    window = {
        name: arguments[name]
        for name in ("startTimeMillis", "endTimeMillis")
        if arguments.get(name) is not None
    }
    start, end = window.get("startTimeMillis", -math.inf), window.get("endTimeMillis", math.inf)
    values = [
        {
            # Rest.li writes bytes as text, one character for each.
            "aspect": {"value": to_json(point.value).decode("latin-1"), "contentType": "application/json"},
            "systemMetadata": point.system_metadata,
        }
        for point in timeseries.newest(urn, aspect, start, end, _capped(limit))
    ]
    return {
        "entityName": arguments["entity"],
        "aspectName": aspect,
        "limit": limit,
        "values": values,
        **window,
    }
