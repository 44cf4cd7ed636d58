"""The request stage: the little that GMS checks before it answers 200."""

import json
from dataclasses import dataclass
from typing import Any

from . import urns
from .errors import HttpError, Invalid
from .journal import Journal
from .model import Aspect, EntityType, Model
from .restli import parse_json
from .shapes import Value
from .store import NO_RUN_ID, now

WRITES = ("UPSERT", "UPDATE", "CREATE", "CREATE_ENTITY")
CHANGE_TYPES = (*WRITES, "PATCH", "DELETE", "RESTATE")


@dataclass(frozen=True)
class Proposal:
    """`payload` is parsed JSON that nothing has checked yet. Header names are lower case."""

    urn: str
    entity_type: EntityType
    aspect: Aspect
    change_type: str
    payload: Any
    system_metadata: Value
    headers: dict[str, str]

    def __str__(self) -> str:
        return f"{self.change_type} of {self.aspect.name} on {self.urn}"


def read_proposals(model: Model, documents: list[Value], trace_id: str, journal: Journal) -> list[Proposal]:
    """The proposals of a request, less those with a bad URN, which only the log hears of."""
    proposals = []
    for document in documents:
        if not isinstance(document, dict) or document.get("changeType") not in CHANGE_TYPES:
            raise HttpError(400, "A proposal is an object with a valid changeType")
        try:
            entity_type = model.entity_type(document["entityType"])
            urn = document.get("entityUrn") or _urn_from_key(entity_type, document)
            aspect = _aspect(entity_type, urn, document)
        except Invalid as error:
            raise HttpError(422, error) from None
        try:
            model.check_entity_urn(urn)
        except Invalid as error:
            quoted = json.dumps(document, ensure_ascii=False)
            journal.write("ERROR", f"Invalid proposal, skipping and proceeding with batch: {error}: {quoted}")
            continue
        headers = {name.lower(): value for name, value in (document.get("headers") or {}).items()}
        payload = _payload(urn, aspect, document)
        metadata = _system_metadata(document.get("systemMetadata") or {}, trace_id)
        proposals.append(
            Proposal(urn, entity_type, aspect, document["changeType"], payload, metadata, headers)
        )
    return proposals


def _urn_from_key(entity_type: EntityType, document: Value) -> str:
    key = parse_json(document["entityKeyAspect"]["value"])
    return urns.join(entity_type.name, *(key[name] for name in entity_type.key.record.fields))


def _aspect(entity_type: EntityType, urn: str, document: Value) -> Aspect:
    _, _, in_urn, *_ = [*urn.split(":", 3), "", ""]
    if in_urn.lower() != entity_type.name.lower():
        raise Invalid(f"URN entity type does not match MCP entity type {entity_type.name}: {urn}")
    name = document.get("aspectName")
    if name not in entity_type.aspects:
        raise Invalid(f"Unknown aspect {name} for entity {entity_type.name}")
    return entity_type.aspects[name]


def _payload(urn: str, aspect: Aspect, document: Value) -> Any:
    change_type, envelope = document["changeType"], document.get("aspect")
    if aspect.is_timeseries and change_type != "UPSERT":
        raise HttpError(500, f"Timeseries aspect {aspect.name} supports only UPSERT, not {change_type}")
    if not envelope:
        raise HttpError(500, f"The {change_type} of {aspect.name} on {urn} has no aspect")
    try:
        return parse_json(envelope["value"])
    except ValueError as error:
        if change_type in WRITES:
            raise HttpError(500, f"The {aspect.name} of {urn} is not JSON: {error}") from None
        return envelope["value"]  # Nothing reads it before the consumer does.


def _system_metadata(given: Value, trace_id: str) -> Value:
    return {
        "runId": NO_RUN_ID,
        "lastRunId": NO_RUN_ID,
        **given,
        "lastObserved": given.get("lastObserved") or now(),
        "properties": {**(given.get("properties") or {}), "telemetryTraceId": trace_id},
    }
