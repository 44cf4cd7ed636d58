"""Turns each form of write into proposals, and the model's receipt into that form's answer."""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec import Struct, field

from gate._gms.store import Value
from gate._schema import urns
from gate._schema.proposal import JSON, JSON_PATCH, Proposal, payload
from gate._standin.arguments import Arguments, body, json_body, query, shaped
from gate._standin.errors import HttpError
from gate._standin.routes.table import route
from gate._standin.service import Service
from gate._standin.wire import Request, Response, to_json
from gate._values import ABSENT

_SUCCESS = {"value": "success"}


def proposal_of(urn: str, aspect: str, value: Any, system_metadata: Value | None = None) -> Proposal:
    size = len(to_json(value))
    return Proposal(
        urn, urns.entity_type(urn), aspect, value=value, size=size, system_metadata=system_metadata
    )


def _lower_case(headers: dict[str, str] | None) -> dict[str, str] | None:
    return {name.lower(): value for name, value in headers.items()} if headers else None


class _Payload(Struct, rename="camel"):
    value: str
    content_type: str


class _WireProposal(Struct, rename="camel"):
    entity_type: str
    change_type: str
    entity_urn: str | None = None
    entity_key_aspect: _Payload | None = None
    aspect_name: str | None = None
    aspect: _Payload | None = None
    system_metadata: Value | None = None
    headers: dict[str, str] | None = None

    def read(self) -> Proposal:
        sent, key = self.aspect, self.entity_key_aspect
        return Proposal(
            self.entity_urn or "",
            self.entity_type,
            self.aspect_name or "",
            self.change_type,
            payload(sent.value) if sent else ABSENT,
            sent.content_type if sent else JSON,
            _lower_case(self.headers),
            self.system_metadata,
            key=payload(key.value) if key else None,
            size=len(sent.value) if sent else 0,
        )


class _Mode(Arguments):
    queued: bool | None = field(name="async", default=None)


class _One(_Mode, kw_only=True):
    proposal: _WireProposal


class _Batch(_Mode, kw_only=True):
    proposals: list[_WireProposal]


@route("POST /aspects?action=ingestProposal", waits=False, writes=True)
def ingest_proposal(service: Service, request: Request) -> object:
    sent = body(request, _One)
    service.write([sent.proposal.read()], queued=bool(sent.queued))
    return _SUCCESS


@route("POST /aspects?action=ingestProposalBatch", waits=False, writes=True)
def ingest_proposals(service: Service, request: Request) -> object:
    sent = body(request, _Batch)
    service.write([each.read() for each in sent.proposals], queued=bool(sent.queued))
    return _SUCCESS


class _Snapshot(Struct):
    urn: str
    aspects: list[dict[str, Any]]


class _Entity(Struct):
    value: dict[str, _Snapshot]


class _Event(Arguments):
    entity: _Entity
    system_metadata: Value | None = None


@route("POST /entities?action=ingest", writes=True)
def ingest_snapshot(service: Service, request: Request) -> object:
    event, known = body(request, _Event), service.schema.aspect_of_type
    proposals = []
    for snapshot in event.entity.value.values():
        stated = [(tag, value) for union in snapshot.aspects for tag, value in union.items()]
        named = [(known[tag].name if tag in known else tag, value) for tag, value in stated]
        key = service.schema.key_aspect(urns.entity_type(snapshot.urn)), service.schema.key_of(snapshot.urn)
        proposals += [proposal_of(snapshot.urn, *each, event.system_metadata) for each in named or [key]]
    service.write(proposals, "snapshot")
    return Response(200)


class _Bucket(Struct):
    bucket: int
    duration: str
    resource: str
    metrics: Value


class _Usage(Arguments):
    buckets: list[_Bucket]


@route("POST /usageStats?action=batchIngest", writes=True)
def ingest_usage(service: Service, request: Request) -> object:
    proposals = []
    for bucket in body(request, _Usage).buckets:
        point = {
            "timestampMillis": bucket.bucket,
            "eventGranularity": {"unit": bucket.duration, "multiple": 1},
        }
        point |= bucket.metrics
        if "users" in point:
            point["userCounts"] = point.pop("users")
        if "fields" in point:
            columns = shaped(point.pop("fields"), list[Value])
            point["fieldCounts"] = [
                {"fieldPath": c.get("fieldName"), "count": c.get("count")} for c in columns
            ]
        proposals.append(proposal_of(bucket.resource, "datasetUsageStatistics", point))
    service.write(proposals, "snapshot")
    return Response(200)


class _OpenApiMode(Arguments):
    queued: bool = field(name="async", default=True)
    system_metadata: bool = False


class _Envelope(Struct, rename="camel"):
    value: Any
    system_metadata: Value | None = None
    headers: dict[str, str] | None = None


@route("POST /openapi/v3/entity/{type}", waits=False, writes=True)
@route("PATCH /openapi/v3/entity/{type}", waits=False, writes=True)
def write_entities(service: Service, request: Request, entity_type: str) -> object:
    mode, proposals = query(request, _OpenApiMode), []
    for entity in shaped(json_body(request), list[Value]):
        if not isinstance(urn := entity.pop("urn", None), str):
            raise HttpError(400, "an entity has no `urn`")
        for name, envelope in shaped(entity, dict[str, _Envelope]).items():
            proposal = proposal_of(urn, name, envelope.value, envelope.system_metadata)
            proposal.headers = _lower_case(envelope.headers)
            if request.method == "PATCH":
                proposal.change_type, proposal.content_type = "PATCH", JSON_PATCH
            proposals.append(proposal)
    service.write(proposals, "openapi", queued=mode.queued)
    # Its first half is the time in microseconds, which the SDK reads.
    trace = f"{service.gms.clock() * 1000:016x}{secrets.token_hex(8)}"
    service.traffic.traces[trace] = proposals
    response = Response.json(_written(service, proposals, mode), 202 if mode.queued else 200)
    return response.with_header("traceparent", f"00-{trace}-{secrets.token_hex(8)}-01")


def _written(service: Service, proposals: Sequence[Proposal], mode: _OpenApiMode) -> list[Value]:
    """What was sent; for a synchronous write, what that made the server store."""
    entities: dict[str, Value] = defaultdict(dict)

    def add(urn: str, aspect: str, value: Any, metadata: object) -> None:
        entities[urn][aspect] = {"value": value}
        if mode.system_metadata:
            entities[urn][aspect]["systemMetadata"] = metadata

    for proposal in proposals:
        add(proposal.urn, proposal.aspect, proposal.value, proposal.system_metadata or {})
    causes = set(proposals)
    for urn in () if mode.queued else entities:
        for name, row in service.gms.store.rows(urn).items():
            if row.cause in causes:
                add(urn, name, row.value, row.system_metadata)
    return [{"urn": urn, **aspects} for urn, aspects in entities.items()]
