"""What GMS wraps around an aspect's value in an answer."""

from collections.abc import Mapping
from typing import Any

from gate.model.schema.proposal import Proposal
from gate.model.server.store import NO_RUN_ID, SYSTEM_ACTOR, Row, Value
from gate.model.standin.service import Service


def audit_stamp(time: int) -> Value:
    """Without authentication, every write is the system's."""
    return {"actor": SYSTEM_ACTOR, "time": time}


def system_metadata(service: Service, aspect: str, row: Row) -> Value:
    return _completed(service, aspect, row.system_metadata, row.proposal)


def stored(service: Service, aspect: str, row: Row, *, with_metadata: bool) -> Value:
    """OpenAPI v3's envelope of a stored aspect. A timeseries point has no audit stamp."""
    envelope: Value = {"value": row.value}
    if with_metadata:
        envelope["systemMetadata"] = system_metadata(service, aspect, row)
        if not service.schema.aspects[aspect].timeseries:
            envelope["auditStamp"] = audit_stamp(row.created)
    return envelope


def sent(service: Service, proposal: Proposal, *, with_metadata: bool) -> Value:
    """OpenAPI v3's envelope of a write that was accepted, and need not be stored yet."""
    envelope: Value = {"value": proposal.value}
    if with_metadata:
        now = service.gms.clock()
        given = {"runId": NO_RUN_ID, "lastObserved": now, **(proposal.system_metadata or {})}
        envelope["systemMetadata"] = _completed(service, proposal.aspect, given, proposal)
        envelope["auditStamp"] = audit_stamp(now)
    return envelope


def _completed(service: Service, aspect: str, metadata: Mapping[str, Any], cause: Proposal) -> Value:
    completed = {"schemaVersion": service.schema.aspects[aspect].schema_version, **metadata}
    if trace_id := service.traffic.trace_ids.get(cause):
        completed["properties"] = {**(metadata.get("properties") or {}), "telemetryTraceId": trace_id}
    return completed
