"""The routes that write. Each turns its body into proposals, and passes them to `Service.write`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec import Struct, field

from gate.model.schema import urns
from gate.model.schema.proposal import JSON, JSON_PATCH, Proposal, parse_payload
from gate.model.server.store import Value
from gate.model.standin.arguments import Arguments, convert, decode_json_body, parse_body, parse_query
from gate.model.standin.routes.common import (
    Envelope,
    lower_header_names,
    wrap_accepted_write,
    wrap_stored_aspect,
)
from gate.model.standin.routes.table import route
from gate.model.standin.service import Service, build_upsert
from gate.model.standin.wire import HttpError, NotModelled, Request, Response
from gate.values import ABSENT

_SUCCESS = {"value": "success"}


class _GenericAspect(Struct, rename="camel"):
    value: str
    content_type: str


class _RestliProposal(Struct, rename="camel"):
    """A MetadataChangeProposal as Rest.li receives it."""

    entity_type: str
    change_type: str
    entity_urn: str | None = None
    entity_key_aspect: _GenericAspect | None = None
    aspect_name: str | None = None
    aspect: _GenericAspect | None = None
    system_metadata: Value | None = None
    headers: dict[str, str] | None = None

    def to_proposal(self) -> Proposal:
        """Convert it to the model's proposal, decoding the JSON text of its aspect and its key."""
        aspect = self.aspect
        key = self.entity_key_aspect
        return Proposal(
            self.entity_urn or "",
            self.entity_type,
            self.aspect_name or "",
            self.change_type,
            parse_payload(aspect.value) if aspect else ABSENT,
            aspect.content_type if aspect else JSON,
            lower_header_names(self.headers),
            self.system_metadata,
            key=parse_payload(key.value) if key else None,
            size=len(aspect.value) if aspect else 0,
        )


class _IngestBody(Arguments):
    async_flag: str | bool | None = field(name="async", default=None)

    @property
    def queued(self) -> bool:
        """Return whether the request's `async` flag is set. As in Java, any text but `true` is false."""
        return str(self.async_flag).lower() == "true"


class _ProposalBody(_IngestBody, kw_only=True):
    proposal: _RestliProposal


class _ProposalBatchBody(_IngestBody, kw_only=True):
    proposals: list[_RestliProposal]


@route("POST /aspects?action=ingestProposal", waits=False, writes=True)
def ingest_proposal(service: Service, request: Request) -> object:
    """Handle Rest.li's `ingestProposal`: store one proposal, or queue it if `async` is true."""
    sent = parse_body(request, _ProposalBody)
    service.write([sent.proposal.to_proposal()], queued=sent.queued)
    return _SUCCESS


@route("POST /aspects?action=ingestProposalBatch", waits=False, writes=True)
def ingest_proposal_batch(service: Service, request: Request) -> object:
    """Handle Rest.li's `ingestProposalBatch`: store the proposals, or queue them if `async` is true."""
    sent = parse_body(request, _ProposalBatchBody)
    service.write([proposal.to_proposal() for proposal in sent.proposals], queued=sent.queued)
    return _SUCCESS


class _Snapshot(Struct):
    urn: str
    aspects: list[dict[str, Any]]  # Each is a union: the aspect's class name, and its value.


class _Entity(Struct):
    value: dict[str, _Snapshot]


class _SnapshotBody(Arguments):
    entity: _Entity
    system_metadata: Value | None = None


@route("POST /entities?action=ingest", writes=True)
def ingest_snapshot(service: Service, request: Request) -> object:
    """Store each aspect of a snapshot synchronously. A snapshot without aspects stores the entity's key."""
    sent = parse_body(request, _SnapshotBody)
    schema = service.schema
    proposals = []
    for snapshot in sent.entity.value.values():
        urn = snapshot.urn
        aspects: list[tuple[str, Any]] = []
        for union in snapshot.aspects:
            for class_name, value in union.items():
                known = schema.aspect_of_type.get(class_name)
                aspects.append((known.name if known else class_name, value))
        key_aspect = schema.key_aspect(urns.entity_type(urn)), schema.key_of(urn)
        for name, value in aspects or [key_aspect]:
            proposals.append(build_upsert(urn, name, value, sent.system_metadata))
    service.write(proposals, "snapshot")
    return Response(200)


class _UsageBucket(Struct):
    bucket: int
    duration: str
    resource: str
    metrics: Value


class _UsageBody(Arguments):
    buckets: list[_UsageBucket]


@route("POST /usageStats?action=batchIngest", writes=True)
def ingest_usage(service: Service, request: Request) -> object:
    """Store each bucket of the legacy usage API as a `datasetUsageStatistics` point."""
    proposals = []
    for bucket in parse_body(request, _UsageBody).buckets:
        point = {
            "timestampMillis": bucket.bucket,
            "eventGranularity": {"unit": bucket.duration, "multiple": 1},
        }
        point |= bucket.metrics
        if "users" in point:
            point["userCounts"] = point.pop("users")
        if "fields" in point:
            columns = convert(point.pop("fields"), list[Value])
            point["fieldCounts"] = [
                {"fieldPath": column.get("fieldName"), "count": column.get("count")} for column in columns
            ]
        proposals.append(build_upsert(bucket.resource, "datasetUsageStatistics", point))
    service.write(proposals, "snapshot")
    return Response(200)


class BatchWriteQuery(Arguments):
    """The parameters of OpenAPI's writes of a list of entities."""

    queued: bool = field(name="async", default=True)
    system_metadata: bool = False
    # Clients send these too. GMS ignores them here, and overwrites what is stored.
    create_if_not_exists: bool = False
    create_if_entity_not_exists: bool = False
    create_entity_if_not_exists: bool = False

    @property
    def success_status(self) -> int:
        """Return the HTTP status of a write that succeeds: 202 if it is asynchronous, or else 200."""
        return 202 if self.queued else 200


@route("POST /openapi/v3/entity/{type}", waits=False, writes=True)
@route("PATCH /openapi/v3/entity/{type}", waits=False, writes=True)
def write_entities(service: Service, request: Request, entity_type: str) -> object:
    """Upsert or patch a list of entities as one batch. An asynchronous patch gets an empty answer."""
    asked = parse_query(request, BatchWriteQuery)
    proposals = _parse_entities(decode_json_body(request), request.method)
    trace_id = service.write(proposals, "openapi", queued=asked.queued)
    if asked.queued and request.method == "PATCH":
        return Response(202).with_trace_id(trace_id)
    written = _describe_written_entities(service, proposals, asked)
    return Response.json(written, asked.success_status).with_trace_id(trace_id)


@route("POST /openapi/v3/entity/generic", waits=False, writes=True)
def write_entities_of_any_type(service: Service, request: Request) -> object:
    """Upsert the entities of an OpenAPI v3 body that lists them by entity type, all in one batch.

    The response groups the entities by their URNs' types.
    """
    asked = parse_query(request, BatchWriteQuery)
    by_type = parse_body(request, dict[str, list[Any]])
    proposals = [proposal for entities in by_type.values() for proposal in _parse_entities(entities, "POST")]
    trace_id = service.write(proposals, "openapi", queued=asked.queued)
    written = _describe_written_entities(service, proposals, asked)
    answer = {
        name: [entity for entity in written if urns.entity_type(entity["urn"]).lower() == name.lower()]
        for name in by_type
    }
    return Response.json(answer, asked.success_status).with_trace_id(trace_id)


@route("PATCH /openapi/v3/entity/generic", waits=False, writes=True)
def patch_entities_of_any_type(service: Service, request: Request) -> object:
    """Patch the entities of an OpenAPI v3 body that lists them by entity type, in one batch for each type.

    If a batch is refused, the earlier ones stay stored.
    """
    asked = parse_query(request, BatchWriteQuery)
    trace_id = service.new_trace_id()
    answer = {}
    for name, entities in parse_body(request, dict[str, list[Any]]).items():
        proposals = _parse_entities(entities, "PATCH")
        service.write(proposals, "openapi", queued=asked.queued, trace_id=trace_id)
        answer[name] = [] if asked.queued else _describe_written_entities(service, proposals, asked)
    return Response.json(answer, asked.success_status).with_trace_id(trace_id)


def _parse_entities(entities: Any, method: str) -> list[Proposal]:
    """Turn OpenAPI v3's list of entities into one proposal for each aspect: upserts, or patches for PATCH."""
    if not isinstance(entities, list):
        raise NotModelled("a body that is not a list of entities, from which GMS writes nothing")
    proposals = []
    for entity in convert(entities, list[Value]):
        urn = entity.pop("urn", None)
        if not isinstance(urn, str):
            raise HttpError(400, "an entity has no `urn`")
        for name, envelope in convert(entity, dict[str, Envelope]).items():
            proposal = envelope.to_proposal(urn, name)
            if method == "PATCH":
                if not (isinstance(envelope.value, dict) and "patch" in envelope.value):
                    raise HttpError(400, f"the value of `{name}` must hold its operations under `patch`")
                proposal.change_type = "PATCH"
                proposal.content_type = JSON_PATCH
            proposals.append(proposal)
    return proposals


def _describe_written_entities(
    service: Service, proposals: Sequence[Proposal], asked: BatchWriteQuery
) -> list[Value]:
    """Build the list of entities and their aspects with which OpenAPI v3 responds to a write.

    For an asynchronous write it echoes the proposals. For a synchronous one it has the values as stored.
    """
    with_metadata = asked.system_metadata
    entities: dict[str, Value] = defaultdict(dict)
    for write in proposals:
        entities[write.urn][write.aspect] = wrap_accepted_write(service, write, with_metadata=with_metadata)
    if not asked.queued:
        sent = set(proposals)
        for urn, aspects in entities.items():
            for name, row in service.gms.store.rows(urn).items():
                if row.proposal in sent:
                    aspects[name] = wrap_stored_aspect(service, name, row, with_metadata=with_metadata)
    return [{"urn": urn, **aspects} for urn, aspects in entities.items()]
