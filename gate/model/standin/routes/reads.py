"""Rest.li's routes that read aspects and points by URN."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

from gate.model.schema import urns
from gate.model.schema.types import Aspect, EntityType
from gate.model.server.search.criteria import Reader
from gate.model.server.store import Row, Value
from gate.model.standin import envelopes
from gate.model.standin.arguments import Arguments, body, query
from gate.model.standin.errors import HttpError, NotModelled
from gate.model.standin.routes.table import route
from gate.model.standin.search.filters import Filter, compile_filter
from gate.model.standin.search.scrolls import capped
from gate.model.standin.service import Service
from gate.model.standin.wire import Request, to_json
from gate.values import values_at

_FIELDS_OF_EVERY_POINT = ("timestampMillis", "messageId", "partitionSpec.partition", "partitionSpec.type")


def require_urn(urn: str, status: int = 500) -> None:
    try:
        urns.parts(urn)
    except ValueError as error:
        raise HttpError(status, f"`{urn}` is no URN: {error}") from None


def entity_and_key(service: Service, urn: str) -> tuple[EntityType, Value]:
    require_urn(urn)
    entity, key = service.schema.entity(urns.entity_type(urn)), service.schema.key_of(urn)
    if not entity or not key:
        raise HttpError(400, f"`{urn}` names no entity: {service.schema.urns.as_key(urn)}")
    return entity, key


class _OneAspect(Arguments):
    aspect: str
    version: int = 0


@route("GET /aspects/{urn}")
def aspect(service: Service, request: Request, urn: str) -> object:
    asked = query(request, _OneAspect)
    require_urn(urn)
    if asked.version < 0:
        raise NotModelled("a version that is counted back from the latest")
    row = service.read(urn, [asked.aspect]).get(asked.aspect)
    if row and asked.version:  # the latest has only the number 0
        row = next((each for each in row.history() if each.version == asked.version < row.version), None)
    if row is None:
        raise HttpError(404, f"{urn} has no such `{asked.aspect}`")
    return {"version": asked.version, "aspect": {service.schema.aspects[asked.aspect].type.name: row.value}}


class _Aspects(Arguments):
    aspects: list[str] | None = None
    always_include_key_aspect: bool = True
    system_metadata: str = ""  # the Java SDK sends it, and GMS ignores it


class _Ids(_Aspects, kw_only=True):
    ids: list[str]


@route("GET /entitiesV2/{urn}")
def entity(service: Service, request: Request, urn: str) -> object:
    asked = query(request, _Aspects)
    if asked.aspects == []:
        raise HttpError(404, "an empty list of aspects yields no entity")
    return _restli_entity(service, urn, asked)


@route("GET /entitiesV2")
def entities(service: Service, request: Request) -> object:
    asked = query(request, _Ids)
    answers = {} if asked.aspects == [] else {urn: _restli_entity(service, urn, asked) for urn in asked.ids}
    if asked.aspects is None and len(set(map(urns.entity_type, answers))) > 1:
        raise NotModelled(
            "a batch of several entity types without `aspects`; GMS takes any one type's aspects"
        )
    return {"results": answers, "statuses": {}, "errors": {}}


def _restli_entity(service: Service, urn: str, asked: _Aspects) -> Value:
    """An entity that was never written still gets a key, worked out from its URN."""
    kind, key = entity_and_key(service, urn)
    aspects = {}
    for name, row in service.read(urn, asked.aspects or ()).items():
        aspects[name] = _envelope(name, row.value, row.created)
        aspects[name]["systemMetadata"] = envelopes.system_metadata(service, name, row)
    if asked.always_include_key_aspect and kind.key.name not in aspects:
        aspects[kind.key.name] = _envelope(kind.key.name, key, service.gms.clock())
    return {"entityName": kind.name, "urn": urn, "aspects": aspects}


def _envelope(name: str, value: Value, time: int) -> Value:
    created = envelopes.audit_stamp(time)
    return {"name": name, "type": "VERSIONED", "version": 0, "value": value, "created": created}


class Window(Arguments):
    urn: str
    start_time_millis: int | None = None
    end_time_millis: int | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        start, end = self.start_time_millis, self.end_time_millis
        return -math.inf if start is None else start, math.inf if end is None else end


class _Points(Window, kw_only=True):
    entity: str
    aspect: str
    limit: int | None = None
    latest_value: bool = False
    filter: Filter | None = None


@route("POST /aspects?action=getTimeseriesAspectValues")
def points(service: Service, request: Request) -> object:
    asked = body(request, _Points)
    require_urn(asked.urn)
    declared = service.schema.aspects.get(asked.aspect)
    if not declared or not declared.timeseries:
        raise HttpError(400, f"`{asked.aspect}` is no timeseries aspect")
    kind = service.schema.entity(asked.entity)
    if not kind or kind.name != urns.entity_type(asked.urn) or asked.aspect not in kind.aspects:
        raise NotModelled(f"reading `{asked.aspect}` of {asked.urn} as that of a `{asked.entity}`")
    if asked.limit is None and not asked.latest_value:
        raise HttpError(500, "GMS needs a `limit`, although it declares it optional")
    matches = compile_filter(asked.filter.alternatives if asked.filter else None, partial(_reader, declared))
    found = list(filter(matches, service.gms.timeseries.points(asked.urn, asked.aspect, *asked.bounds)))
    window = {"startTimeMillis": asked.start_time_millis, "endTimeMillis": asked.end_time_millis}
    answer: Value = {name: time for name, time in window.items() if time is not None}
    answer |= {"entityName": asked.entity, "aspectName": asked.aspect, "limit": asked.limit}
    if asked.latest_value:  # it changes the limit that the answer states, and not the points
        answer["limit"] = 1
    shown = found[: capped(asked.limit)]
    return {"value": answer | {"values": [_point(service, asked.aspect, row) for row in shown]}}


def _reader(declared: Aspect, name: str) -> Reader[Row]:
    field = declared.type.fields.get(name)
    is_indexed = field and field.timeseries and field.type.present.kind != "record"
    if not is_indexed and name not in _FIELDS_OF_EVERY_POINT:
        raise NotModelled(f"a filter on `{name}` of the timeseries aspect `{declared.name}`")

    def read(point: Row) -> list[Any]:
        values = [found for _, found in values_at(point.value, name.split("."))]
        return values[0] if values and isinstance(values[0], list) else values

    return read


def _point(service: Service, name: str, row: Row) -> Mapping[str, Any]:
    """Rest.li writes bytes as text, one character for each."""
    aspect = {"value": to_json(row.value).decode("latin-1"), "contentType": "application/json"}
    return {"aspect": aspect, "systemMetadata": envelopes.system_metadata(service, name, row)}
