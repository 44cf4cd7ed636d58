"""Writes a push down as a metadata file whose ingestion, once or twice, ends in the same state."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from gate.checks.losses.analysis import review
from gate.findings import Code
from gate.model.client.document import Document
from gate.model.client.sending import send
from gate.model.schema import urns
from gate.model.schema.proposal import JSON_PATCH, NotJson, Proposal
from gate.model.server.faults import Fault, Reach
from gate.model.server.preconditions import CREATIONS
from gate.model.server.server import ServerModel
from gate.model.server.store import Row, Value
from gate.model.standin.service import Service
from gate.model.standin.wire import to_json
from gate.text import plural
from gate.values import ABSENT

_DEFINITIONS = ("structuredProperty", "lifecycleStageType")
_CONNECTION = "dataHubConnection"


@dataclass(frozen=True)
class PushRecording:
    file: bytes
    records: int
    first: bytes | None  # what must be stored before the file is ingested
    notes: list[str]  # on what a file cannot say


def recording(service: Service, *, by_urn: bool = False) -> PushRecording:
    """In the order of the push, or `by_urn`, which parallel requests do not change."""
    with service.lock:
        service.drain()
        gms, before, traffic = service.gms, service.preloaded, service.traffic
        effective = set(_in_effect(gms, traffic.proposals))
        failed = _failed(traffic.faults) - effective
        kept = [each for each in traffic.proposals if each in effective or each in failed]
        kept = [each for each in kept if not _is_private(each.urn, gms)]
        if by_urn:
            kept.sort(key=lambda proposal: proposal.urn)
        merged = _merged(gms, [each for each in kept if each in effective])
        restated = (each if each in failed else merged.get(each, _unconditional(each)) for each in kept)
        records = [_record(each) for each in restated if each]
        first = None if failed else _prerequisites(records, before)
        notes = list(_notes(gms, before))
    return PushRecording(_file(records), len(records), _file(first) if first else None, notes)


def _in_effect(gms: ServerModel, sent: Sequence[Proposal]) -> Iterator[Proposal]:
    """The writes that the final state is made of."""
    for (urn, aspect), last in {(each.urn, each.aspect): each for each in sent}.items():
        if row := gms.store.row(urn, aspect):
            is_key = aspect == gms.schema.key_aspect(urns.entity_type(urn))
            yield from [last] if is_key else _since_whole_write(row)
        yield from (point.proposal for point in gms.timeseries.series.get((urn, aspect), {}).values())


def _merged(gms: ServerModel, writes: Sequence[Proposal]) -> dict[Proposal, Proposal | None]:
    """In a file, writes that replace parts of each other are an error, so their outcome stands for them."""
    patched = {(each.urn, each.aspect) for each in writes if each.change_type == "PATCH"}
    chains = [each for each in writes if (each.urn, each.aspect) in patched]
    clashing = {(each.urn, each.aspect) for each in review(chains, (), gms) if each.code is Code.OVERWRITTEN}
    dropped = [each for each in chains if (each.urn, each.aspect) in clashing]
    merged: dict[Proposal, Proposal | None] = dict.fromkeys(dropped)
    for key, last in {(each.urn, each.aspect): each for each in dropped}.items():
        merged[last] = replace(last, change_type="UPSERT", value=gms.store.value(*key))
    for points in gms.timeseries.series.values():
        merged |= {
            row.proposal: replace(row.proposal, value=row.value) for row in points.values() if row.earlier
        }
    return merged


def _unconditional(write: Proposal) -> Proposal:
    """So that a second ingestion can repeat it."""
    return replace(write, change_type="UPSERT") if write.change_type in CREATIONS else write


def _since_whole_write(latest: Row) -> Iterator[Proposal]:
    for row in latest.history():
        if row.from_producer:
            yield from (row.proposal, *row.batched_patches)
            if row.proposal.change_type != "PATCH":
                return


def _failed(faults: Iterable[Fault]) -> set[Proposal]:
    """They stay, so that the replay fails as the push did. An unmet condition would be met in a file."""
    lost = [each for each in faults if each.severity == "error" and each.reach is not Reach.PART]
    companies = {id(fault.lost_with): fault.lost_with for fault in lost}.values()
    failed = {fault.culprit for fault in lost}.union(*companies)
    unmet = (
        each.culprit for each in lost if each.code is Code.WRITE_REFUSED and _is_conditional(each.culprit)
    )
    return failed.difference(unmet)


def _is_conditional(proposal: Proposal) -> bool:
    return proposal.change_type in CREATIONS or any(name.startswith("if-") for name in proposal.headers or ())


def _is_private(urn: str, gms: ServerModel) -> bool:
    """The CLI's reports on its own run hold the recipe and the log, and a connection holds secrets."""
    if urn.startswith("urn:li:dataHubExecutionRequest:"):
        source = (gms.store.value(urn, "dataHubExecutionRequestInput") or {}).get("source")
        return not source or source["type"] == "CLI_INGESTION_SOURCE"
    return urn.startswith(("urn:li:dataHubIngestionSource:cli-", f"urn:li:{_CONNECTION}:"))


def _record(proposal: Proposal) -> Value:
    kind, value = proposal.change_type, proposal.value
    record: Value = {"entityType": proposal.entity_type, "entityUrn": proposal.urn, "changeType": kind}
    record["aspectName"] = proposal.aspect
    if value is ABSENT or isinstance(value, NotJson):
        return record
    if kind == "PATCH":
        return record | {"aspect": {"value": json.dumps(value), "contentType": JSON_PATCH}}
    return record | {"aspect": {"json": value}}


def _prerequisites(records: list[Value], before: ServerModel) -> list[Value] | None:
    """A push can wait until a definition is stored before it sends a value. A file cannot."""
    dependents = _failing(records, before.fork())
    if not dependents:
        return None
    sound = [record for number, record in enumerate(records) if number not in dependents]
    for first in ([record for record in sound if record["entityType"] in _DEFINITIONS], sound):
        gms = before.fork()
        if first and not _failing(first, gms) and not _failing(records, gms):
            return first
    return None


def _failing(records: list[Value], gms: ServerModel) -> Collection[int]:
    faults = gms.ingest(send(Document.of(records), gms.schema, limit=0).requests) if records else ()
    stopped = (fault for fault in faults if fault.reach not in (Reach.PART, Reach.INDEX))
    return {fault.culprit.record for fault in stopped if not fault.already_stored}


def _notes(gms: ServerModel, before: ServerModel) -> Iterator[str]:
    stored = gms.store.entities
    if deleted := [urn for urn, rows in before.store.entities.items() if rows.keys() - stored.get(urn, {})]:
        counted = plural(len(deleted), "preloaded entity", "preloaded entities")
        yield f"a file cannot hard-delete, so a replay keeps what the push deleted of {counted}: {deleted[0]}"
    if orphans := [urn for (urn, _), points in gms.timeseries.series.items() if points and urn not in stored]:
        yield f"the push deleted an entity but not its points, so a replay creates it again: {orphans[0]}"
    if any(urns.entity_type(urn) == _CONNECTION for urn in stored):
        yield "connections are left out of the recording, because they hold secrets"


def _file(records: list[Value]) -> bytes:
    """One record a line, with sorted keys."""
    return b"[\n%b\n]\n" % b",\n".join(map(to_json, records))
