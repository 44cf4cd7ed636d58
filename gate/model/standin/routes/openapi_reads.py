"""OpenAPI's routes that read entities by URN."""

from collections.abc import Collection, Iterable
from typing import Any

from gate.model.server.store import Value
from gate.model.standin import envelopes
from gate.model.standin.arguments import Arguments, body, json_body, query, shaped
from gate.model.standin.errors import HttpError, NotModelled
from gate.model.standin.routes.reads import entity_and_key, require_urn
from gate.model.standin.routes.table import route
from gate.model.standin.service import Service
from gate.model.standin.wire import Request


def known_aspects(service: Service, urn: str, names: Iterable[str]) -> list[str]:
    """The entity's aspects among these names, in whichever letter case. GMS drops the others."""
    require_urn(urn, 400)
    entity, _ = entity_and_key(service, urn)
    by_lower_case = {name.lower(): name for name in entity.aspects}
    return [by_lower_case[name.lower()] for name in names if name.lower() in by_lower_case]


def read_entity(service: Service, urn: str, names: Collection[str], with_metadata: bool) -> Value | None:
    """Those aspects, or all, with the latest point of each timeseries. None if the entity has none."""
    wanted = known_aspects(service, urn, names)
    if names and not wanted:
        return None
    rows = service.read(urn, wanted)
    for name in wanted or entity_and_key(service, urn)[0].aspects:
        if (urn, name) in service.gms.timeseries.series and (
            points := service.gms.timeseries.points(urn, name)
        ):
            rows[name] = points[0]
    aspects = {
        name: envelopes.stored(service, name, row, with_metadata=with_metadata) for name, row in rows.items()
    }
    return {"urn": urn, **aspects} if aspects else None


class _Metadata(Arguments):
    system_metadata: bool = False


class _Choice(_Metadata):
    aspects: list[str] = []  # noqa: RUF012
    aspect_names: list[str] = []  # noqa: RUF012


@route("GET /openapi/v3/entity/{type}/{urn}")
def entity(service: Service, request: Request, entity_type: str, urn: str) -> object:
    asked = query(request, _Choice)
    if not (found := read_entity(service, urn, asked.aspects + asked.aspect_names, asked.system_metadata)):
        raise HttpError(404, f"{urn} has no such aspects")
    return found


@route("POST /openapi/v3/entity/{type}/batchGet")
def entities(service: Service, request: Request, entity_type: str) -> object:
    return _batch(service, json_body(request), query(request, _Metadata).system_metadata)


@route("POST /openapi/v3/entity/generic/batchGet")
def entities_of_any_type(service: Service, request: Request) -> object:
    with_metadata = query(request, _Metadata).system_metadata
    lists = body(request, dict[str, list[Any]])
    return {entity_type: _batch(service, asked, with_metadata) for entity_type, asked in lists.items()}


def _batch(service: Service, asked: Any, with_metadata: bool) -> list[Value]:
    """An entity for which no known aspect is named gives all of its aspects."""
    wanted: dict[str, list[str]] = {}
    for options in shaped(asked, list[Value]):
        urn = shaped(options.pop("urn", None), str)
        if any(isinstance(each, dict) and each.get("headers") for each in options.values()):
            raise NotModelled("reading an aspect under a condition")
        names = known_aspects(service, urn, options)
        if urn not in wanted or wanted[urn]:  # or an earlier mention has asked for all
            wanted[urn] = wanted.get(urn, []) + names
    found = (read_entity(service, urn, names, with_metadata) for urn, names in wanted.items())
    return list(filter(None, found))


class _V2Batch(Arguments):
    urns: list[str]
    aspect_names: list[str] | None = None
    with_system_metadata: bool = False


@route("POST /openapi/v2/entity/batch/{type}")
def v2_entities(service: Service, request: Request, entity_type: str) -> object:
    asked = body(request, _V2Batch)
    if asked.aspect_names is None:
        raise HttpError(500, "GMS needs `aspectNames`; an empty list stands for all")
    if len(set(asked.urns)) < len(asked.urns):
        raise HttpError(500, "a URN is repeated")
    return {
        "entities": [
            {"urn": urn, "aspects": _v2_aspects(service, urn, asked.aspect_names, asked.with_system_metadata)}
            for urn in asked.urns
        ]
    }


def _v2_aspects(service: Service, urn: str, names: Collection[str], with_metadata: bool) -> Value:
    """Version 2 gives no timeseries points and no audit stamps, and adds a key to whatever it looks up."""
    known = known_aspects(service, urn, names)
    versioned = [name for name in known if not service.schema.aspects[name].timeseries]
    if names and not versioned:
        return {}
    kind, key = entity_and_key(service, urn)
    aspects: Value = {kind.key.name: {"value": key}}
    for name, row in service.read(urn, versioned).items():
        aspects[name] = {"value": row.value}
        if with_metadata:
            aspects[name]["systemMetadata"] = envelopes.system_metadata(service, name, row)
    return aspects
