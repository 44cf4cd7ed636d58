"""OpenAPI's routes that read entities by URN."""

from collections.abc import Collection
from typing import Any

from gate.model.server.store import Value
from gate.model.standin.arguments import Arguments, convert, decode_json_body, parse_body, parse_query
from gate.model.standin.routes.common import (
    build_system_metadata,
    parse_entity_urn,
    resolve_aspect_names,
    wrap_stored_aspect,
)
from gate.model.standin.routes.table import route
from gate.model.standin.service import Service
from gate.model.standin.wire import HttpError, NotModelled, Request


def read_v3_entity(service: Service, urn: str, names: Collection[str], with_metadata: bool) -> Value | None:
    """Return an entity as OpenAPI v3 gives it, with the named aspects or all, or None if it has none.

    A timeseries aspect is given as its latest point.
    """
    wanted = resolve_aspect_names(service, urn, names)
    if names and not wanted:
        return None
    rows = service.read(urn, wanted)
    timeseries = service.gms.timeseries
    for name in wanted or parse_entity_urn(service, urn)[0].aspects:
        if (urn, name) in timeseries.series:
            points = timeseries.points(urn, name)
            if points:
                rows[name] = points[0]
    aspects = {
        name: wrap_stored_aspect(service, name, row, with_metadata=with_metadata)
        for name, row in rows.items()
    }
    return {"urn": urn, **aspects} if aspects else None


class _BatchQuery(Arguments):
    system_metadata: bool = False


class EntityQuery(_BatchQuery):
    """The parameters of a read of one entity. Its two lists of aspects add up."""

    aspects: list[str] = []  # noqa: RUF012
    aspect_names: list[str] = []  # noqa: RUF012


@route("GET /openapi/v3/entity/{type}/{urn}")
def get_v3_entity(service: Service, request: Request, entity_type: str, urn: str) -> object:
    """Answer with one entity, or with 404 if it has none of the requested aspects."""
    asked = parse_query(request, EntityQuery)
    entity = read_v3_entity(service, urn, asked.aspects + asked.aspect_names, asked.system_metadata)
    if not entity:
        raise HttpError(404, f"{urn} has no such aspects")
    return entity


@route("POST /openapi/v3/entity/{type}/batchGet")
def get_v3_entities(service: Service, request: Request, entity_type: str) -> object:
    """Answer with the entities that the body lists."""
    requested = decode_json_body(request)
    return _read_v3_batch(service, requested, parse_query(request, _BatchQuery).system_metadata)


@route("POST /openapi/v3/entity/generic/batchGet")
def get_v3_entities_of_any_type(service: Service, request: Request) -> object:
    """Answer with the entities that the body lists under each entity type."""
    with_metadata = parse_query(request, _BatchQuery).system_metadata
    by_type = parse_body(request, dict[str, list[Any]])
    return {name: _read_v3_batch(service, requested, with_metadata) for name, requested in by_type.items()}


def _read_v3_batch(service: Service, requested: Any, with_metadata: bool) -> list[Value]:
    """Read a `batchGet` list of objects, each with a `urn` and one key for each wanted aspect.

    An entity for which no known aspect is named gives all of its aspects. One that has none is left out.
    """
    wanted: dict[str, list[str]] = {}
    for entry in convert(requested, list[Value]):
        urn = convert(entry.pop("urn", None), str)
        if any(isinstance(options, dict) and options.get("headers") for options in entry.values()):
            raise NotModelled("reading an aspect under a condition")
        names = resolve_aspect_names(service, urn, entry)
        if wanted.get(urn) != []:  # An empty list means that an earlier entry asked for all aspects.
            wanted[urn] = wanted.get(urn, []) + names
    entities = (read_v3_entity(service, urn, names, with_metadata) for urn, names in wanted.items())
    return [entity for entity in entities if entity]


class _V2BatchBody(Arguments):
    urns: list[str]
    aspect_names: list[str] | None = None
    with_system_metadata: bool = False


@route("POST /openapi/v2/entity/batch/{type}")
def get_v2_entities(service: Service, request: Request, entity_type: str) -> object:
    """Answer with the named aspects of each listed URN, in the form of OpenAPI v2."""
    asked = parse_body(request, _V2BatchBody)
    if asked.aspect_names is None:
        raise HttpError(500, "GMS needs `aspectNames`; an empty list stands for all")
    if len(set(asked.urns)) < len(asked.urns):
        raise HttpError(500, "a URN is repeated")
    entities = []
    for urn in asked.urns:
        aspects = read_v2_aspects(service, urn, asked.aspect_names, asked.with_system_metadata)
        entities.append({"urn": urn, "aspects": aspects})
    return {"entities": entities}


def read_v2_aspects(service: Service, urn: str, names: Collection[str], with_metadata: bool) -> Value:
    """Return an entity's named aspects, or all, as OpenAPI v2 gives them.

    Version 2 gives no timeseries points and no audit stamps, and adds the key to any entity that it looks up.
    """
    known = resolve_aspect_names(service, urn, names)
    versioned = [name for name in known if not service.schema.aspects[name].timeseries]
    if names and not versioned:
        return {}
    entity_type, key = parse_entity_urn(service, urn)
    aspects: Value = {entity_type.key.name: {"value": key}}
    for name, row in service.read(urn, versioned).items():
        aspects[name] = {"value": row.value}
        if with_metadata:
            aspects[name]["systemMetadata"] = build_system_metadata(service, name, row)
    return aspects
