"""What several routes share: checks of a URN, a time window, and the envelope around an aspect's value."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import Struct

from gate.model.schema import urns
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import EntityType
from gate.model.server.store import NO_RUN_ID, SYSTEM_ACTOR, Row, Value
from gate.model.standin.arguments import Arguments
from gate.model.standin.service import Service, build_upsert
from gate.model.standin.wire import HttpError


class TimeWindow(Arguments):
    """The arguments that select an entity's timeseries points by their time."""

    urn: str
    start_time_millis: int | None = None
    end_time_millis: int | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        """Return the start and the end, with infinity for a missing one."""
        start = -math.inf if self.start_time_millis is None else self.start_time_millis
        end = math.inf if self.end_time_millis is None else self.end_time_millis
        return start, end


class Envelope(Struct, rename="camel"):
    """An aspect as a write through OpenAPI v3 sends it."""

    value: Any
    system_metadata: Value | None = None
    headers: dict[str, str] | None = None

    def to_proposal(self, urn: str, aspect: str) -> Proposal:
        """Return an UPSERT of this value, with its system metadata and headers."""
        proposal = build_upsert(urn, aspect, self.value, self.system_metadata)
        proposal.headers = lower_header_names(self.headers)
        return proposal


def lower_header_names(headers: dict[str, str] | None) -> dict[str, str] | None:
    """Return a proposal's headers with their names in lower case, or None if it has none."""
    return {name.lower(): value for name, value in headers.items()} if headers else None


def require_urn(urn: str, status: int = 500) -> None:
    """Raise an HttpError with this status if the text does not parse as a URN."""
    try:
        urns.parts(urn)
    except ValueError as error:
        raise HttpError(status, f"`{urn}` is not a URN: {error}") from None


def parse_entity_urn(service: Service, urn: str) -> tuple[EntityType, Value]:
    """Return a URN's entity type and the value of its key aspect. Raise HttpError if it is invalid."""
    require_urn(urn)
    entity_type = service.schema.entity(urns.entity_type(urn))
    key = service.schema.key_of(urn)
    if not entity_type or not key:
        raise HttpError(400, f"`{urn}` names no entity: {service.schema.urns.as_key(urn)}")
    return entity_type, key


def resolve_aspect_names(service: Service, urn: str, names: Iterable[str]) -> list[str]:
    """Return the registry's spelling of aspect names that an OpenAPI read gives in any letter case.

    As on GMS, a name that the entity's type does not have is dropped.
    """
    require_urn(urn, 400)
    entity_type, _ = parse_entity_urn(service, urn)
    by_lower_case = {name.lower(): name for name in entity_type.aspects}
    return [by_lower_case[name.lower()] for name in names if name.lower() in by_lower_case]


def find_aspect_to_change(entity_type: EntityType, name: str) -> str | None:
    """Return the registry's spelling of an aspect that is named exactly or in lower case, or else None."""
    return next((known for known in entity_type.aspects if name in (known, known.lower())), None)


def find_version(latest: Row, aspect: str, version: int) -> Row | None:
    """Return the version of a stored aspect that has this number, or None if there is none.

    DataHub's retention policy keeps no earlier version of an execution's result.
    """
    kept = [latest] if aspect == "dataHubExecutionRequestResult" else latest.history()
    return next((row for row in kept if row.version == version), None)


def build_audit_stamp(time: int) -> Value:
    """Build the audit stamp of a write. Authentication is off, so the actor is always the system."""
    return {"actor": SYSTEM_ACTOR, "time": time}


def build_system_metadata(service: Service, aspect: str, row: Row) -> Value:
    """Build the `systemMetadata` that a response gives for a stored aspect."""
    return _complete_system_metadata(service, aspect, row.system_metadata, row.proposal)


def wrap_stored_aspect(service: Service, aspect: str, row: Row, *, with_metadata: bool) -> Value:
    """Build OpenAPI v3's envelope for a stored aspect. A timeseries point has no audit stamp."""
    envelope: Value = {"value": row.value}
    if with_metadata:
        envelope["systemMetadata"] = build_system_metadata(service, aspect, row)
        if not service.schema.aspects[aspect].timeseries:
            envelope["auditStamp"] = build_audit_stamp(row.created)
    return envelope


def wrap_accepted_write(service: Service, proposal: Proposal, *, with_metadata: bool) -> Value:
    """Build the `{"value": ...}` object by which OpenAPI v3 echoes a proposal that may not be stored yet.

    `with_metadata` adds `systemMetadata` and `auditStamp`.
    """
    envelope: Value = {"value": proposal.value}
    if with_metadata:
        now = service.gms.clock()
        given = {"runId": NO_RUN_ID, "lastObserved": now, **(proposal.system_metadata or {})}
        envelope["systemMetadata"] = _complete_system_metadata(service, proposal.aspect, given, proposal)
        envelope["auditStamp"] = build_audit_stamp(now)
    return envelope


def _complete_system_metadata(
    service: Service, aspect: str, metadata: Mapping[str, Any], write: Proposal
) -> Value:
    """Return a copy of system metadata with the aspect's schema version and the write's trace id."""
    completed = {"schemaVersion": service.schema.aspects[aspect].schema_version, **metadata}
    if trace_id := service.traffic.trace_ids.get(write):
        completed["properties"] = {**(metadata.get("properties") or {}), "telemetryTraceId": trace_id}
    return completed
