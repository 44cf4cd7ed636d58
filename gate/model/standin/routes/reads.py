"""Rest.li's routes that read aspects and timeseries points by URN."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from gate.model.schema import urns
from gate.model.schema.types import Aspect
from gate.model.server.search import FieldReader
from gate.model.server.store import Row, Value
from gate.model.standin.arguments import Arguments, parse_body, parse_query
from gate.model.standin.routes.common import (
    TimeWindow,
    build_audit_stamp,
    build_system_metadata,
    find_version,
    parse_entity_urn,
    require_urn,
)
from gate.model.standin.routes.table import route
from gate.model.standin.search.filters import Filter, compile_filter
from gate.model.standin.search.scrolls import limit_page_size
from gate.model.standin.service import Service
from gate.model.standin.wire import HttpError, NotModelled, Request, to_json
from gate.values import values_at

_FIELDS_OF_EVERY_POINT = ("timestampMillis", "messageId", "partitionSpec.partition", "partitionSpec.type")


class _AspectQuery(Arguments):
    aspect: str
    version: int = 0


@route("GET /aspects/{urn}")
def get_aspect(service: Service, request: Request, urn: str) -> object:
    """Answer with one version of one aspect. Version 0 is the latest, and earlier ones count from 1."""
    asked = parse_query(request, _AspectQuery)
    require_urn(urn)
    if asked.version < 0:
        raise NotModelled("a version that is counted back from the latest")
    row = service.read(urn, [asked.aspect]).get(asked.aspect)
    if row and asked.version:
        # This route serves the latest version only as version 0, and not under its own number.
        row = find_version(row, asked.aspect, asked.version) if asked.version < row.version else None
    if row is None:
        raise HttpError(404, f"{urn} has no such `{asked.aspect}`")
    return {"version": asked.version, "aspect": {service.schema.aspects[asked.aspect].type.name: row.value}}


class _EntityQuery(Arguments):
    aspects: list[str] | None = None
    always_include_key_aspect: bool = True
    system_metadata: str = ""  # The Java SDK sends it, and GMS ignores it.


class _BatchQuery(_EntityQuery, kw_only=True):
    ids: list[str]


@route("GET /entitiesV2/{urn}")
def get_entity(service: Service, request: Request, urn: str) -> object:
    """Answer with one entity's requested aspects, or all of them."""
    asked = parse_query(request, _EntityQuery)
    if asked.aspects == []:
        raise HttpError(404, "an empty list of aspects yields no entity")
    return _read_entity(service, urn, asked)


@route("GET /entitiesV2")
def get_entities(service: Service, request: Request) -> object:
    """Answer with the entities that `ids` lists, by URN."""
    asked = parse_query(request, _BatchQuery)
    results = {} if asked.aspects == [] else {urn: _read_entity(service, urn, asked) for urn in asked.ids}
    if asked.aspects is None and len({urns.entity_type(urn) for urn in results}) > 1:
        raise NotModelled(
            "a batch of several entity types without `aspects`; GMS takes any one type's aspects"
        )
    return {"results": results, "statuses": {}, "errors": {}}


def _read_entity(service: Service, urn: str, asked: _EntityQuery) -> Value:
    """Return an entity as Rest.li gives it. One that was never written still gets a key, from its URN."""
    entity_type, key = parse_entity_urn(service, urn)
    aspects = {}
    for name, row in service.read(urn, asked.aspects or ()).items():
        aspects[name] = _wrap_aspect(name, row.value, row.created)
        aspects[name]["systemMetadata"] = build_system_metadata(service, name, row)
    key_name = entity_type.key.name
    if asked.always_include_key_aspect and key_name not in aspects:
        aspects[key_name] = _wrap_aspect(key_name, key, service.gms.clock())
    return {"entityName": entity_type.name, "urn": urn, "aspects": aspects}


def _wrap_aspect(name: str, value: Value, time: int) -> Value:
    """Build Rest.li's envelope for the latest version of an aspect."""
    created = build_audit_stamp(time)
    return {"name": name, "type": "VERSIONED", "version": 0, "value": value, "created": created}


class _SnapshotQuery(Arguments):
    aspects: list[str] = []  # noqa: RUF012


class _SnapshotBatchQuery(_SnapshotQuery, kw_only=True):
    ids: list[str]


@route("GET /entities/{urn}")
def get_snapshot(service: Service, request: Request, urn: str) -> object:
    """Answer with one entity's requested aspects, or all of them, as a snapshot."""
    return _read_snapshot(service, urn, parse_query(request, _SnapshotQuery).aspects)


@route("GET /entities")
def get_snapshots(service: Service, request: Request) -> object:
    """Answer with a snapshot of each entity that `ids` lists, by URN."""
    asked = parse_query(request, _SnapshotBatchQuery)
    results = {urn: _read_snapshot(service, urn, asked.aspects) for urn in asked.ids}
    return {"results": results, "statuses": {}, "errors": {}}


def _read_snapshot(service: Service, urn: str, names: list[str]) -> Value:
    """Return an entity as a snapshot, which begins with its key even if it was never written.

    Only the oldest entity types have a snapshot class. It also carries the aspects that it does not declare.
    """
    entity_type, key = parse_entity_urn(service, urn)
    classes = service.schema.event.fields["proposedSnapshot"].type.members
    wanted_class = f".{entity_type.name.lower()}snapshot"
    snapshot_class = next((name for name in classes if name.lower().endswith(wanted_class)), None)
    if not snapshot_class:
        raise HttpError(500, f"a {entity_type.name} has no snapshot; read it from `/entitiesV2`")
    values = {entity_type.key.name: key} | {name: row.value for name, row in service.read(urn, names).items()}
    aspects = [{service.schema.aspects[name].type.name: value} for name, value in values.items()]
    return {"value": {snapshot_class: {"urn": urn, "aspects": aspects}}}


class _PointsBody(TimeWindow, kw_only=True):
    entity: str
    aspect: str
    limit: int | None = None
    latest_value: bool = False
    filter: Filter | None = None


@route("POST /aspects?action=getTimeseriesAspectValues")
def get_timeseries_points(service: Service, request: Request) -> object:
    """Answer with the points of one timeseries that match the time window and the filter, newest first."""
    asked = parse_body(request, _PointsBody)
    require_urn(asked.urn)
    aspect = service.schema.aspects.get(asked.aspect)
    if not aspect or not aspect.timeseries:
        raise HttpError(400, f"`{asked.aspect}` is not a timeseries aspect")
    entity = service.schema.entity(asked.entity)
    if not entity or entity.name != urns.entity_type(asked.urn) or asked.aspect not in entity.aspects:
        raise NotModelled(f"reading `{asked.aspect}` of {asked.urn} as that of a `{asked.entity}`")
    if asked.limit is None and not asked.latest_value:
        raise HttpError(500, "GMS needs a `limit`, although it declares it optional")
    alternatives = asked.filter.alternatives if asked.filter else None
    matches = compile_filter(alternatives, partial(_build_point_reader, aspect))
    points = service.gms.timeseries.points(asked.urn, asked.aspect, *asked.bounds)
    shown = [point for point in points if matches(point)][: limit_page_size(asked.limit)]
    window = {"startTimeMillis": asked.start_time_millis, "endTimeMillis": asked.end_time_millis}
    answer: Value = {name: time for name, time in window.items() if time is not None}
    answer |= {"entityName": asked.entity, "aspectName": asked.aspect}
    # `latestValue` changes only the limit that the answer states, and not the points.
    answer["limit"] = 1 if asked.latest_value else asked.limit
    answer["values"] = [_wrap_point(service, asked.aspect, point) for point in shown]
    return {"value": answer}


def _build_point_reader(aspect: Aspect, name: str) -> FieldReader[Row]:
    """Return a function that extracts the field `name`, as a list, from one value of a timeseries aspect.

    Raise NotModelled unless GMS indexes that field.
    """
    field = aspect.type.fields.get(name)
    is_indexed = field and field.timeseries and field.type.present.kind != "record"
    if not is_indexed and name not in _FIELDS_OF_EVERY_POINT:
        raise NotModelled(f"a filter on `{name}` of the timeseries aspect `{aspect.name}`")

    def read_values(point: Row) -> list[Any]:
        values = [value for _, value in values_at(point.value, name.split("."))]
        return values[0] if values and isinstance(values[0], list) else values

    return read_values


def _wrap_point(service: Service, name: str, row: Row) -> Mapping[str, Any]:
    """Build Rest.li's envelope for a timeseries point. Its JSON bytes travel as Latin-1 text."""
    aspect = {"value": to_json(row.value).decode("latin-1"), "contentType": "application/json"}
    return {"aspect": aspect, "systemMetadata": build_system_metadata(service, name, row)}
