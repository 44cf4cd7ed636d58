"""OpenAPI v2's routes for whole entities. `openapi_typed` takes some of these paths first."""

from msgspec import Struct

from gate.model.standin.arguments import convert, decode_json_body, parse_query
from gate.model.standin.routes.common import Envelope, find_aspect_to_change, parse_entity_urn, require_urn
from gate.model.standin.routes.openapi_reads import EntityQuery, read_v2_aspects
from gate.model.standin.routes.searches import OneTypeScrollQuery
from gate.model.standin.routes.table import route
from gate.model.standin.routes.writes import BatchWriteQuery
from gate.model.standin.service import Service, build_upsert
from gate.model.standin.wire import HttpError, NotModelled, Request, Response


@route("GET /openapi/v2/entity/{type}/{urn}")
def get_entity(service: Service, request: Request, entity_type: str, urn: str) -> object:
    """Answer with one entity. One that does not exist still has a key."""
    asked = parse_query(request, EntityQuery)
    names = asked.aspects + asked.aspect_names
    return {"urn": urn, "aspects": read_v2_aspects(service, urn, names, asked.system_metadata)}


@route("GET /openapi/v2/entity/{type}")
def scroll_entities(service: Service, request: Request, entity_type: str) -> object:
    """Answer with a page of the entities of one type."""
    asked = parse_query(request, OneTypeScrollQuery)
    shown, continuation = asked.fetch_urns(service, entity_type)
    names = asked.aspects + asked.aspect_names
    results = [
        {"urn": urn, "aspects": read_v2_aspects(service, urn, names, asked.system_metadata)} for urn in shown
    ]
    return continuation | {"results": results}


class _Entity(Struct):
    urn: str
    aspects: dict[str, Envelope]


@route("POST /openapi/v2/entity/{type}", waits=False, writes=True)
def write_entities(service: Service, request: Request, entity_type: str) -> object:
    """Upsert a list of entities as one batch, without their system metadata and headers.

    With the quickstart's way of validating, GMS takes the writes and then fails to build its answer.
    """
    asked = parse_query(request, BatchWriteQuery)
    entities = decode_json_body(request)
    if not isinstance(entities, list):
        raise NotModelled("a body that is not a list of entities, from which GMS writes nothing")
    proposals = []
    for entity in convert(entities, list[_Entity]):
        require_urn(entity.urn, 400)
        stored_type, _ = parse_entity_urn(service, entity.urn)
        for name, envelope in entity.aspects.items():
            if not find_aspect_to_change(stored_type, name):
                raise HttpError(500, f"a {stored_type.name} has no aspect `{name}`")
            proposals.append(build_upsert(entity.urn, name, envelope.value))
    if not proposals:
        return Response.json([], asked.success_status)
    trace_id = service.write(proposals, "openapi", queued=asked.queued)
    message = "the writes are accepted, but GMS fails to build this route's answer; use OpenAPI v3"
    return Response.error(500, message).with_trace_id(trace_id)
