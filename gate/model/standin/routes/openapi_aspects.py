"""The routes for one aspect of one entity, and for whether an entity exists, in OpenAPI v2 and v3.

The two versions differ only in their envelopes. `openapi_typed` takes some of v2's paths first.
"""

from typing import Any

from msgspec import Struct, field

from gate.model.schema import urns
from gate.model.schema.proposal import JSON_PATCH, Proposal
from gate.model.server.store import Row, Value
from gate.model.standin.arguments import Arguments, convert, parse_body, parse_query
from gate.model.standin.routes.common import (
    Envelope,
    find_aspect_to_change,
    find_version,
    parse_entity_urn,
    require_urn,
    resolve_aspect_names,
    wrap_accepted_write,
    wrap_stored_aspect,
)
from gate.model.standin.routes.table import route
from gate.model.standin.service import Service, build_upsert
from gate.model.standin.wire import HttpError, NotModelled, Request, Response


def _is_v2(request: Request) -> bool:
    """Return whether the request is one of OpenAPI v2."""
    return request.path.startswith("/openapi/v2/")


def _adapt_envelope(request: Request, envelope: Value) -> Value:
    """Return an aspect's v3 envelope as the request's version gives it: v2 has no audit stamp."""
    return {name: item for name, item in envelope.items() if name != "auditStamp" or not _is_v2(request)}


class _ReadQuery(Arguments):
    version: int = 0
    system_metadata: bool = False


@route("GET /openapi/v2/entity/{type}/{urn}/{aspect}")
@route("GET /openapi/v3/entity/{type}/{urn}/{aspect}")
def get_aspect(service: Service, request: Request, entity_type: str, urn: str, aspect: str) -> object:
    """Answer with one version of an aspect. For a timeseries, the version is the latest time to look at."""
    asked = parse_query(request, _ReadQuery)
    for name in resolve_aspect_names(service, urn, [aspect]):
        if service.schema.aspects[name].timeseries:
            row = None if _is_v2(request) else _find_point(service, urn, name, asked.version)
        else:
            row = service.read(urn, [name]).get(name)
            if row and asked.version:
                row = find_version(row, name, asked.version)
        if row:
            envelope = wrap_stored_aspect(service, name, row, with_metadata=asked.system_metadata)
            return _adapt_envelope(request, envelope)
        stored_type, key = parse_entity_urn(service, urn)
        if _is_v2(request) and name == stored_type.key.name and not asked.version:
            return {"value": key}  # Version 2 makes up the key of an entity that does not exist.
    raise HttpError(404, f"{urn} has no such `{aspect}`")


def _find_point(service: Service, urn: str, aspect: str, end: int) -> Row | None:
    """Return the latest point of a timeseries up to the time `end`, or of all if that is 0."""
    points = service.gms.timeseries.points(urn, aspect, end=end or float("inf"))
    return points[0] if points else None


class _ExistsQuery(Arguments):
    include_soft_delete: bool = False  # GMS looks for it in the path, and so never finds it.


@route("HEAD /openapi/v2/entity/{type}/{urn}")
@route("HEAD /openapi/v3/entity/{type}/{urn}")
@route("HEAD /openapi/v2/entity/{type}/{urn}/{aspect}")
@route("HEAD /openapi/v3/entity/{type}/{urn}/{aspect}")
def check_exists(service: Service, request: Request, entity_type: str, urn: str, aspect: str = "") -> object:
    """Answer with 204 if the entity, or its versioned aspect, is stored and not soft-deleted, or else 404."""
    parse_query(request, _ExistsQuery)
    store = service.gms.store
    names = resolve_aspect_names(service, urn, [aspect or service.schema.key_aspect(urns.entity_type(urn))])
    exists = any(store.row(urn, name) for name in names) and not store.is_removed(urn)
    return Response(204 if exists else 404)


class _WriteQuery(Arguments):
    queued: bool = field(name="async", default=False)
    system_metadata: bool = False


class _CreateQuery(_WriteQuery):
    create_if_not_exists: bool = True
    create_if_entity_not_exists: bool = False
    create_entity_if_not_exists: bool = False  # This is v1's spelling, which GMS ignores here.

    @property
    def change_type(self) -> str:
        """Return the proposal's change type. Unless the request says otherwise, it only creates."""
        if self.create_if_entity_not_exists:
            return "CREATE_ENTITY"
        return "CREATE" if self.create_if_not_exists else "UPSERT"


@route("POST /openapi/v2/entity/{type}/{urn}/{aspect}", waits=False, writes=True)
@route("POST /openapi/v3/entity/{type}/{urn}/{aspect}", waits=False, writes=True)
def write_aspect(service: Service, request: Request, entity_type: str, urn: str, aspect: str) -> object:
    """Create or replace one aspect. Version 2 takes the bare value, and version 3 an envelope."""
    asked = parse_query(request, _CreateQuery)
    name = _resolve_written_aspect(service, entity_type, urn, aspect)
    body = parse_body(request, Value)
    if _is_v2(request):
        proposal = build_upsert(urn, name, body)
    elif "value" in body:
        proposal = convert(body, Envelope).to_proposal(urn, name)
    else:
        raise HttpError(500, f"the body must hold `{name}` under `value`")
    proposal.change_type = asked.change_type
    fault_count = len(service.traffic.faults)
    trace_id = service.write([proposal], "openapi-aspect", queued=asked.queued)
    new_faults = service.traffic.faults[fault_count:]
    if any(fault.silent and fault.culprit is proposal for fault in new_faults):
        return Response(404)  # GMS has skipped the write, as `If-None-Match` asks, and has no result to give.
    status = 202 if asked.queued else 200
    return Response.json(_describe_write(service, request, proposal, asked), status).with_trace_id(trace_id)


class _Operation(Struct):
    op: str
    path: str
    value: Any = None


class _PatchBody(Struct, rename="camel"):
    patch: list[_Operation]
    array_primary_keys: dict[str, list[str]] | None = None
    force_generic_patch: bool = False

    def to_payload(self) -> Value:
        """Return the patch as GMS passes it on, which is without any member that it does not know."""
        operations = [{"op": entry.op, "path": entry.path} for entry in self.patch]
        for operation, entry in zip(operations, self.patch, strict=True):
            if entry.value is not None:
                operation["value"] = entry.value
        keys = self.array_primary_keys or {}
        return {"patch": operations, "arrayPrimaryKeys": keys, "forceGenericPatch": self.force_generic_patch}


@route("PATCH /openapi/v2/entity/{type}/{urn}/{aspect}", waits=False, writes=True)
@route("PATCH /openapi/v3/entity/{type}/{urn}/{aspect}", waits=False, writes=True)
def patch_aspect(service: Service, request: Request, entity_type: str, urn: str, aspect: str) -> object:
    """Patch one aspect, and answer with the result. An asynchronous patch gets 200 and an empty value."""
    asked = parse_query(request, _WriteQuery)
    name = _resolve_written_aspect(service, entity_type, urn, aspect)
    proposal = build_upsert(urn, name, parse_body(request, _PatchBody).to_payload())
    proposal.change_type = "PATCH"
    proposal.content_type = JSON_PATCH
    if asked.queued and _is_v2(request):
        raise NotModelled("an asynchronous patch in OpenAPI v2, at which GMS fails midway")
    trace_id = service.write([proposal], "openapi-aspect", queued=asked.queued)
    return Response.json(_describe_write(service, request, proposal, asked)).with_trace_id(trace_id)


def _resolve_written_aspect(service: Service, entity_type: str, urn: str, aspect: str) -> str:
    """Return the registry's name of the aspect that a write's path names. Raise HttpError if it has none."""
    require_urn(urn, 400)
    named_type = service.schema.entity(entity_type)
    if not named_type:
        raise HttpError(400, f"`{entity_type}` is not an entity type")
    name = find_aspect_to_change(named_type, aspect)
    if not name:
        hint = service.schema.hint(aspect, named_type.aspects)
        raise HttpError(500, f"a {named_type.name} has no aspect `{aspect}`{hint}")
    return name


def _describe_write(service: Service, request: Request, write: Proposal, asked: _WriteQuery) -> Value:
    """Build the entity with which GMS answers a write: its aspect as stored or, if queued, as it was sent."""
    row = None if asked.queued else service.gms.store.row(write.urn, write.aspect)
    if row:
        envelope = wrap_stored_aspect(service, write.aspect, row, with_metadata=asked.system_metadata)
    else:
        envelope = wrap_accepted_write(service, write, with_metadata=asked.system_metadata)
        if write.change_type == "PATCH":
            envelope["value"] = {}
    aspects = {write.aspect: _adapt_envelope(request, envelope)}
    return {"urn": write.urn, "aspects": aspects} if _is_v2(request) else {"urn": write.urn, **aspects}
