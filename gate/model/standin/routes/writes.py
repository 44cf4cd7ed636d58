"""Turns each form of write into proposals, and the model's receipt into that form's answer."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec import Struct, field

from gate.model.schema import urns
from gate.model.schema.proposal import JSON, JSON_PATCH, Proposal, parse_payload
from gate.model.server.store import Value
from gate.model.standin import envelopes
from gate.model.standin.arguments import Arguments, body, json_body, query, shaped
from gate.model.standin.errors import HttpError, NotModelled
from gate.model.standin.routes.table import route
from gate.model.standin.service import Service
from gate.model.standin.wire import Request, Response, to_json
from gate.values import ABSENT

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
            parse_payload(sent.value) if sent else ABSENT,
            sent.content_type if sent else JSON,
            _lower_case(self.headers),
            self.system_metadata,
            key=parse_payload(key.value) if key else None,
            size=len(sent.value) if sent else 0,
        )


class _Mode(Arguments):
    setting: str | bool | None = field(name="async", default=None)

    @property
    def queued(self) -> bool:
        """Any text but `true` is false, as Java reads it."""
        return str(self.setting).lower() == "true"


class _One(_Mode, kw_only=True):
    proposal: _WireProposal


class _Batch(_Mode, kw_only=True):
    proposals: list[_WireProposal]


@route("POST /aspects?action=ingestProposal", waits=False, writes=True)
def ingest_proposal(service: Service, request: Request) -> object:
    sent = body(request, _One)
    service.write([sent.proposal.read()], queued=sent.queued)
    return _SUCCESS


@route("POST /aspects?action=ingestProposalBatch", waits=False, writes=True)
def ingest_proposals(service: Service, request: Request) -> object:
    sent = body(request, _Batch)
    service.write([each.read() for each in sent.proposals], queued=sent.queued)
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

    @property
    def status(self) -> int:
        return 202 if self.queued else 200


class _Envelope(Struct, rename="camel"):
    value: Any
    system_metadata: Value | None = None
    headers: dict[str, str] | None = None


@route("POST /openapi/v3/entity/{type}", waits=False, writes=True)
@route("PATCH /openapi/v3/entity/{type}", waits=False, writes=True)
def write_entities(service: Service, request: Request, entity_type: str) -> object:
    mode, proposals = query(request, _OpenApiMode), _proposals_in(json_body(request), request.method)
    trace_id = service.write(proposals, "openapi", queued=mode.queued)
    if mode.queued and request.method == "PATCH":
        return Response(202).traced(trace_id)
    return Response.json(_written(service, proposals, mode), mode.status).traced(trace_id)


@route("POST /openapi/v3/entity/generic", waits=False, writes=True)
def write_entities_of_any_type(service: Service, request: Request) -> object:
    """All lists are one batch. The answer groups the entities by their own types."""
    mode, lists = query(request, _OpenApiMode), body(request, dict[str, list[Any]])
    proposals = [proposal for entities in lists.values() for proposal in _proposals_in(entities, "POST")]
    trace_id = service.write(proposals, "openapi", queued=mode.queued)
    written = _written(service, proposals, mode)
    answer = {
        name: [entity for entity in written if urns.entity_type(entity["urn"]).lower() == name.lower()]
        for name in lists
    }
    return Response.json(answer, mode.status).traced(trace_id)


@route("PATCH /openapi/v3/entity/generic", waits=False, writes=True)
def patch_entities_of_any_type(service: Service, request: Request) -> object:
    """Each list is a batch of its own, so a refusal leaves the earlier ones stored."""
    mode, trace_id = query(request, _OpenApiMode), service.new_trace_id()
    answer = {}
    for name, entities in body(request, dict[str, list[Any]]).items():
        proposals = _proposals_in(entities, "PATCH")
        service.write(proposals, "openapi", queued=mode.queued, trace_id=trace_id)
        answer[name] = [] if mode.queued else _written(service, proposals, mode)
    return Response.json(answer, mode.status).traced(trace_id)


def _proposals_in(entities: Any, method: str) -> list[Proposal]:
    if not isinstance(entities, list):
        raise NotModelled("a body that is no list of entities, of which GMS writes nothing")
    proposals = []
    for entity in shaped(entities, list[Value]):
        if not isinstance(urn := entity.pop("urn", None), str):
            raise HttpError(400, "an entity has no `urn`")
        for name, envelope in shaped(entity, dict[str, _Envelope]).items():
            proposal = proposal_of(urn, name, envelope.value, envelope.system_metadata)
            proposal.headers = _lower_case(envelope.headers)
            if method == "PATCH":
                if not (isinstance(envelope.value, dict) and "patch" in envelope.value):
                    raise HttpError(400, f"the value of `{name}` must hold its operations under `patch`")
                proposal.change_type, proposal.content_type = "PATCH", JSON_PATCH
            proposals.append(proposal)
    return proposals


def _written(service: Service, proposals: Sequence[Proposal], mode: _OpenApiMode) -> list[Value]:
    """What was sent; for a synchronous write, what that made the server store."""
    entities: dict[str, Value] = defaultdict(dict)
    for each in proposals:
        entities[each.urn][each.aspect] = envelopes.sent(service, each, with_metadata=mode.system_metadata)
    causes = set(proposals)
    for urn in () if mode.queued else entities:
        for name, row in service.gms.store.rows(urn).items():
            if row.proposal in causes:
                entities[urn][name] = envelopes.stored(service, name, row, with_metadata=mode.system_metadata)
    return [{"urn": urn, **aspects} for urn, aspects in entities.items()]
