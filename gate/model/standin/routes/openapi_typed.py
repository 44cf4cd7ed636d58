"""The routes whose aspects name their class in `__type`: OpenAPI v1's writes, and the typed part of v2.

DataHub generates a controller for each of its core entity types. Its paths have the type, and one of a few
aspects, in lower case, and outrank the generic paths of v2. So `/openapi/v2/entity/dataset` and
`/openapi/v2/entity/dataJob` take different bodies.
"""

from collections.abc import Collection

from msgspec import Struct, field

from gate.findings import Code
from gate.model.schema.proposal import JSON, Proposal
from gate.model.schema.types import EntityType
from gate.model.server.store import Value
from gate.model.standin import deletion, typed_json
from gate.model.standin.arguments import Arguments, convert, parse_body, parse_query
from gate.model.standin.routes.common import (
    build_system_metadata,
    find_aspect_to_change,
    parse_entity_urn,
    require_urn,
)
from gate.model.standin.routes.searches import OneTypeScrollQuery, SortOrder
from gate.model.standin.routes.table import route
from gate.model.standin.service import Service, build_upsert
from gate.model.standin.wire import HttpError, NotModelled, Request, Response

# No schema says which types and aspects have generated paths, so these follow the build of v1.7.0.
_TYPES = frozenset(
    """agentskill aiagent api application assertion businessattribute chart container datacontract dataflow
    datahubfile datahubpagemodule datahubpagetemplate datahubrole datahubview dataplatform
    dataproduct dataset datatype document domain entitytype form glossarynode glossaryterm incident
    lifecyclestagetype metric mlfeature mlfeaturetable mlmodel mlmodeldeployment mlmodelgroup
    mlprimarykey ownershiptype platformresource post query repository role schemafield semanticmodel
    service tag test versionset""".split()  # noqa: SIM905
)
_ASPECTS = frozenset(
    """browsepathsv2 businessattributeinfo chartinfo dataproductproperties datasetproperties deprecation
    domains dynamicformassignment editablechartproperties editabledatasetproperties forminfo forms globaltags
    glossaryterms institutionalmemory ownership status""".split()  # noqa: SIM905
)


def _is_typed(entity_type: str, urn: str = "", aspect: str = "") -> bool:
    """Return whether a path of OpenAPI v2 with these placeholders belongs to a generated controller."""
    return entity_type in _TYPES and (not aspect or aspect in _ASPECTS)


class _WriteQuery(Arguments):
    queued: bool = field(name="async", default=False)


class _CreateQuery(_WriteQuery):
    create_if_not_exists: bool = False
    create_entity_if_not_exists: bool = False

    def write(self, service: Service, proposals: list[Proposal]) -> str:
        """Write the proposals with the change type that the parameters ask for, and return the trace id."""
        for proposal in proposals:
            if self.create_entity_if_not_exists:
                proposal.change_type = "CREATE_ENTITY"
            elif self.create_if_not_exists:
                proposal.change_type = "CREATE"
        return service.write(proposals, "openapi-v1", queued=self.queued)


def _build_proposal(
    service: Service, entity_type: str, urn: str | None, key: Value | None, typed: Value
) -> Proposal:
    """Build an UPSERT of an aspect in the typed form, for the entity that a URN or else a typed key names."""
    if urn is not None:
        require_urn(urn, 400)
    proposal = build_upsert(urn or "", *typed_json.parse_aspect(service.schema, typed))
    proposal.entity_type = entity_type
    if key:
        _, proposal.key = typed_json.parse_aspect(service.schema, key)
    return proposal


def _list_stored_urns(service: Service, proposals: list[Proposal], *, queued: bool) -> list[str]:
    """Return the URN of each proposal that is stored in the database by now."""
    if queued:
        return []
    return [write.urn for write in proposals if service.gms.store.row(write.urn, write.aspect)]


class _Upsert(Struct, rename="camel"):
    entity_type: str
    aspect: Value
    entity_urn: str | None = None
    entity_key_aspect: Value | None = None


@route("POST /openapi/entities/v1", waits=False, writes=True)
def write_v1_aspects(service: Service, request: Request) -> object:
    """Write a list of aspects as one batch. The answer is 201 with the URNs that were stored, or 200."""
    asked = parse_query(request, _CreateQuery)
    proposals = [
        _build_proposal(service, sent.entity_type, sent.entity_urn, sent.entity_key_aspect, sent.aspect)
        for sent in parse_body(request, list[_Upsert])
    ]
    trace_id = asked.write(service, proposals)
    stored = list(dict.fromkeys(_list_stored_urns(service, proposals, queued=asked.queued)))
    return Response.json(stored, 201 if stored else 200).with_trace_id(trace_id)


class _GenericAspect(Struct, rename="camel"):
    value: Value
    content_type: str


class _PlatformProposal(Struct, rename="camel"):
    entity_type: str
    change_type: str
    aspect_name: str
    aspect: _GenericAspect
    entity_urn: str | None = None
    entity_key_aspect: _GenericAspect | None = None
    system_metadata: Value | None = None


@route("POST /openapi/v2/platform/entities/v1", waits=False, writes=True)
def write_platform_proposals(service: Service, request: Request) -> object:
    """Write a list of proposals one by one, without their headers. A refusal keeps the earlier ones."""
    queued = parse_query(request, _WriteQuery).queued
    proposals = []
    for sent in parse_body(request, list[_PlatformProposal]):
        if sent.change_type == "PATCH" or sent.aspect.content_type != JSON:
            raise NotModelled("a patch, or another content type than JSON, on this route")
        key = sent.entity_key_aspect.value if sent.entity_key_aspect else None
        proposal = _build_proposal(service, sent.entity_type, sent.entity_urn, key, sent.aspect.value)
        proposal.aspect = sent.aspect_name
        proposal.change_type = sent.change_type
        proposal.system_metadata = sent.system_metadata
        proposals.append(proposal)
    trace_id = service.new_trace_id()
    for proposal in proposals:
        service.write([proposal], "openapi-v1", queued=queued, trace_id=trace_id)
        # GMS skips a write with an invalid URN, and then fails for want of its result.
        if problem := service.schema.urns.as_entity(proposal.urn):
            return Response.error(500, f"`{proposal.urn}` is invalid: {problem}")
    stored = _list_stored_urns(service, proposals, queued=queued)
    return Response.json(stored, 201 if stored else 200).with_trace_id(trace_id)


def _get_entity_type(service: Service, name: str, urn: str | None = None) -> EntityType:
    """Return the entity type of a typed path. Raise NotModelled unless the URN, if any, is of that type."""
    entity_type = service.schema.entity(name)
    if not entity_type or name == "businessattribute":
        raise NotModelled(f"the type `{name}` in OpenAPI v2, which the quickstart has switched off")
    if urn is not None:
        require_urn(urn, 400)
        if parse_entity_urn(service, urn)[0] is not entity_type:
            raise NotModelled(f"{urn} under the path of the type `{name}` in OpenAPI v2")
    return entity_type


def _get_aspect_name(service: Service, entity_type: str, urn: str, aspect: str) -> str:
    """Return the registry's name of the aspect in a typed path."""
    name = find_aspect_to_change(_get_entity_type(service, entity_type, urn), aspect)
    if not name:
        raise NotModelled(f"`{aspect}` in OpenAPI v2 on a type that does not have it")
    return name


def _read_aspects(service: Service, urn: str, names: Collection[str], with_metadata: bool) -> Value:
    """Return an entity's key and its named aspects, or all, each in the typed form within an envelope."""
    entity_type, key = parse_entity_urn(service, urn)
    aspects: Value = {entity_type.key.name: {"value": typed_json.format_aspect(entity_type.key, key)}}
    for name, row in service.read(urn, names).items():
        aspects[name] = {"value": typed_json.format_aspect(service.schema.aspects[name], row.value)}
        if with_metadata:
            aspects[name]["systemMetadata"] = build_system_metadata(service, name, row)
    return aspects


class _AspectQuery(Arguments):
    system_metadata: bool = False


class _EntityQuery(_AspectQuery):
    aspects: list[str] = []  # noqa: RUF012


@route("GET /openapi/v2/entity/{type}/{urn}", when=_is_typed)
def get_entity(service: Service, request: Request, entity_type: str, urn: str) -> object:
    """Answer with one entity, whose aspects stand beside its URN. One that does not exist still has a key."""
    asked = parse_query(request, _EntityQuery)
    _get_entity_type(service, entity_type, urn)
    return {"urn": urn, **_read_aspects(service, urn, asked.aspects, asked.system_metadata)}


@route("GET /openapi/v2/entity/{type}/{urn}/{aspect}", when=_is_typed)
def get_aspect(service: Service, request: Request, entity_type: str, urn: str, aspect: str) -> object:
    """Answer with the latest version of one aspect."""
    with_metadata = parse_query(request, _AspectQuery).system_metadata
    name = _get_aspect_name(service, entity_type, urn, aspect)
    envelope = _read_aspects(service, urn, [name], with_metadata).get(name)
    if not envelope:
        raise HttpError(404, f"{urn} has no `{name}`")
    return envelope


class _ScrollQuery(_EntityQuery):
    count: int = 10
    scroll_id: str | None = None
    query: str = "*"
    sort: list[str] = []  # noqa: RUF012
    sort_order: SortOrder = "ASCENDING"


@route("GET /openapi/v2/entity/{type}", when=_is_typed)
def scroll_entities(service: Service, request: Request, entity_type: str) -> object:
    """Answer with a page of the entities of one type."""
    asked = parse_query(request, _ScrollQuery)
    scroll = OneTypeScrollQuery(
        count=asked.count,
        scroll_id=asked.scroll_id,
        query=asked.query,
        sort_criteria=asked.sort,
        sort_order=asked.sort_order,
    )
    shown, continuation = scroll.fetch_urns(service, entity_type)
    entities = [
        {"urn": urn, **_read_aspects(service, urn, asked.aspects, asked.system_metadata)} for urn in shown
    ]
    return continuation | {"entities": entities}


@route("HEAD /openapi/v2/entity/{type}/{urn}", when=_is_typed)
@route("HEAD /openapi/v2/entity/{type}/{urn}/{aspect}", when=_is_typed)
def check_exists(service: Service, request: Request, entity_type: str, urn: str, aspect: str = "") -> object:
    """Answer with 204 if the entity or its aspect is stored, even if it is soft-deleted, or else with 404."""
    parse_query(request, Arguments)
    key_name = _get_entity_type(service, entity_type, urn).key.name
    name = _get_aspect_name(service, entity_type, urn, aspect) if aspect else key_name
    return Response(204 if service.gms.store.row(urn, name) else 404)


def _parse_envelope(
    service: Service, entity_type: EntityType, urn: str, name: str, envelope: Value
) -> Proposal:
    """Build an UPSERT from a typed aspect's envelope, whose system metadata GMS drops."""
    typed = envelope.get("value")
    class_name = typed_json.get_class_name(service.schema.aspects[name])
    if not isinstance(typed, dict) or typed.get("__type") != class_name:
        raise NotModelled(f'`{name}` on this path without a `value` that has `"__type": "{class_name}"`')
    return _build_proposal(service, entity_type.name, urn, None, typed)


@route("POST /openapi/v2/entity/{type}/{urn}/{aspect}", when=_is_typed, waits=False, writes=True)
def write_aspect(service: Service, request: Request, entity_type: str, urn: str, aspect: str) -> object:
    """Upsert one aspect, and echo its value."""
    asked = parse_query(request, _CreateQuery)
    name = _get_aspect_name(service, entity_type, urn, aspect)
    envelope = parse_body(request, Value)
    proposal = _parse_envelope(service, _get_entity_type(service, entity_type), urn, name, envelope)
    trace_id = asked.write(service, [proposal])
    return Response.json({"value": envelope["value"]}).with_trace_id(trace_id)


@route("POST /openapi/v2/entity/{type}", when=_is_typed, waits=False, writes=True)
def write_entities(service: Service, request: Request, entity_type: str) -> object:
    """Upsert a list of entities, whose aspects stand beside their URNs, and echo what was understood.

    GMS ignores any other member, even `aspects`, under which the generic route takes them.
    """
    asked = parse_query(request, _CreateQuery)
    stored_type = _get_entity_type(service, entity_type)
    proposals = []
    ignored = []
    echoes = []
    for entity in parse_body(request, list[Value]):
        urn = convert(entity.pop("urn", None), str)
        echo: Value = {"urn": urn}
        for name, member in entity.items():
            if member is not None and name in stored_type.aspects:
                proposals.append(_parse_envelope(service, stored_type, urn, name, convert(member, Value)))
                echo[name] = {"value": member["value"]}
            else:
                ignored += _list_ignored_writes(urn, name, member)
        echoes.append(echo)
    trace_id = asked.write(service, proposals)
    if ignored:
        path = f"/openapi/v2/entity/{entity_type}"
        service.drop(
            ignored, f"`{path}` takes only the type's own aspects, directly beside `urn`; use OpenAPI v3"
        )
    return Response.json(echoes).with_trace_id(trace_id)


def _list_ignored_writes(urn: str, name: str, member: object) -> list[Proposal]:
    """Return the writes that a client meant by a member of an entity which is none of its aspects."""
    envelopes = member if name == "aspects" and isinstance(member, dict) else {name: member}
    return [
        build_upsert(urn, aspect, envelope["value"])
        for aspect, envelope in envelopes.items()
        if isinstance(envelope, dict) and "value" in envelope
    ]


@route("DELETE /openapi/v2/entity/{type}/{urn}", when=_is_typed, writes=True)
def delete_entity(service: Service, request: Request, entity_type: str, urn: str) -> object:
    """Hard-delete an entity, but not its timeseries points."""
    parse_query(request, Arguments)
    _get_entity_type(service, entity_type, urn)
    deletion.delete_entity(service, urn)
    return Response(200)


@route("DELETE /openapi/v2/entity/{type}/{urn}/{aspect}", when=_is_typed, writes=True)
def delete_aspect(service: Service, request: Request, entity_type: str, urn: str, aspect: str) -> object:
    """Delete an aspect. GMS goes on to hard-delete the whole entity, which is reported as a loss."""
    parse_query(request, Arguments)
    name = _get_aspect_name(service, entity_type, urn, aspect)
    others = sorted(
        other for other, row in service.gms.store.rows(urn).items() if row.from_producer and other != name
    )
    deletion.delete_entity(service, urn)
    if others:
        message = (
            f"a DELETE of `{aspect}` under `/openapi/v2/entity/{entity_type}` deletes the whole entity, "
            f"with its {', '.join(others)}; use OpenAPI v3"
        )
        service.traffic.mishaps.append(
            Code.VALUE_LOST.finding(
                message, urn=urn, aspect=name, cure="Delete the aspect through OpenAPI v3."
            )
        )
    return Response(200)
