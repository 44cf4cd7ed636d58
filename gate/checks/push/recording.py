"""Records a push as a metadata file whose ingestion, once or twice, ends in the same state as the push."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from gate.checks.losses.analysis import analyse_push
from gate.findings import Code
from gate.model.client.document import Document
from gate.model.client.sending import send
from gate.model.schema import urns
from gate.model.schema.proposal import JSON_PATCH, NotJson, Proposal
from gate.model.server.defaults import DEFAULTS
from gate.model.server.faults import Fault, Reach
from gate.model.server.preconditions import CREATE_CHANGE_TYPES
from gate.model.server.server import ServerModel
from gate.model.server.store import Row, Value
from gate.model.standin.service import Service, build_upsert
from gate.model.standin.wire import to_json
from gate.text import plural
from gate.values import ABSENT, AspectKey

# The entity types that must be stored before another write may refer to them.
_DEFINITION_TYPES = ("structuredProperty", "lifecycleStageType")
_CONNECTION_TYPE = "dataHubConnection"


@dataclass(frozen=True)
class PushRecording:
    """A push as the contents of a metadata file."""

    file: bytes
    records: int  # the number of records in `file`
    first: bytes | None  # a second file, which must be stored before `file` is ingested
    notes: list[str]  # one for each effect of the push that a file cannot reproduce


def record_push(service: Service, *, by_urn: bool = False) -> PushRecording:
    """Turn the writes that the stand-in received into a metadata file that reproduces its final state.

    Failed writes stay, so that a replay fails as the push did. Entities that may hold secrets are left out.
    Records are in the order of the push or, with `by_urn`, sorted by URN, which parallel requests do not
    change.
    """
    with service.lock:
        service.drain()
        gms = service.gms
        traffic = service.traffic
        effective = set(_find_effective_writes(gms, traffic.proposals))
        failed = _find_failed_writes(traffic.faults) - effective
        kept = [write for write in traffic.proposals if write in effective or write in failed]
        kept = [write for write in kept if not _may_hold_secrets(write.urn, gms)]
        restored = _restate_after_removals(service, kept)
        kept = [write for write in kept if write in failed or (write.urn, write.aspect) not in restored]
        kept += restored.values()
        if by_urn:
            kept.sort(key=lambda write: write.urn)
        replacements = _merge_overlapping_writes(gms, [write for write in kept if write in effective])
        records = []
        for write in kept:
            recorded = write if write in failed else replacements.get(write, _make_repeatable(write))
            if recorded:
                records.append(_to_record(recorded))
        first = None if failed else _find_prerequisites(records, service.preloaded)
        notes = list(_describe_gaps(gms, service.preloaded, traffic.removed_aspects))
    return PushRecording(encode_file(records), len(records), encode_file(first) if first else None, notes)


def _find_effective_writes(gms: ServerModel, sent: Sequence[Proposal]) -> Iterator[Proposal]:
    """Yield the writes that produced the values now stored for the aspects that `sent` writes.

    They are each aspect's last whole value and the patches after it, and each timeseries point's last write.
    """
    for (urn, aspect), last in _index_last_writes(sent).items():
        if row := gms.store.row(urn, aspect):
            if aspect == gms.schema.key_aspect(urns.entity_type(urn)):
                yield last
            else:
                yield from _trace_back_to_whole_value(row)
        for point in gms.timeseries.series.get((urn, aspect), {}).values():
            yield point.proposal


def _index_last_writes(writes: Iterable[Proposal]) -> dict[AspectKey, Proposal]:
    """Return the last of these writes to each aspect."""
    return {(write.urn, write.aspect): write for write in writes}


def _trace_back_to_whole_value(latest: Row) -> Iterator[Proposal]:
    """Yield the producer's writes to an aspect, newest first, back to the last one that was not a patch."""
    for row in latest.history():
        if row.from_producer:
            yield row.proposal
            yield from row.batched_patches
            if row.proposal.change_type != "PATCH":
                return


def _restate_after_removals(service: Service, kept: Sequence[Proposal]) -> dict[AspectKey, Proposal]:
    """Return upserts of the stored values that a replay, which cannot delete or roll back, would miss.

    Those are the values that no longer build on the preloaded one, and the key of an entity that has lost all
    its writes.
    """
    store = service.gms.store
    written_urns = {write.urn for write in kept}
    upserts = {}
    for urn, aspect in sorted(service.traffic.removed_aspects):
        if _may_hold_secrets(urn, service.gms):
            continue
        row = store.row(urn, aspect)
        preloaded = service.preloaded.store.row(urn, aspect)
        if row and preloaded and preloaded not in row.history():
            upserts[urn, aspect] = build_upsert(urn, aspect, row.value)
        key_aspect = service.schema.key_aspect(urns.entity_type(urn))
        key = store.value(urn, key_aspect)
        if key and urn not in written_urns and not service.preloaded.store.rows(urn):
            upserts[urn, key_aspect] = build_upsert(urn, key_aspect, key)
    return upserts


def _merge_overlapping_writes(
    gms: ServerModel, writes: Sequence[Proposal]
) -> dict[Proposal, Proposal | None]:
    """Map the writes that overwrite each other to their substitutes in a recorded metadata file.

    In a file, writes that replace parts of each other are an error. So the last one to a patched aspect maps
    to an upsert of the stored value, and the others to None. Likewise, a timeseries point that was merged
    with an earlier one gets the merged value.
    """
    patched = {(write.urn, write.aspect) for write in writes if write.change_type == "PATCH"}
    to_patched = [write for write in writes if (write.urn, write.aspect) in patched]
    findings = analyse_push(to_patched, (), gms)
    overwritten = {(finding.urn, finding.aspect) for finding in findings if finding.code is Code.OVERWRITTEN}
    overlapping = [write for write in to_patched if (write.urn, write.aspect) in overwritten]
    replacements: dict[Proposal, Proposal | None] = dict.fromkeys(overlapping, None)
    for key, last in _index_last_writes(overlapping).items():
        replacements[last] = replace(last, change_type="UPSERT", value=gms.store.value(*key))
    for points in gms.timeseries.series.values():
        for point in points.values():
            if point.earlier:
                replacements[point.proposal] = replace(point.proposal, value=point.value)
    return replacements


def _make_repeatable(write: Proposal) -> Proposal:
    """Turn a write that only creates into an upsert, so that a second ingestion can repeat it."""
    return replace(write, change_type="UPSERT") if write.change_type in CREATE_CHANGE_TYPES else write


def _find_failed_writes(faults: Iterable[Fault]) -> set[Proposal]:
    """Return the writes that were refused or lost, including those lost in the same batch as a bad one.

    A conditional write whose condition failed is left out, because in a file it would succeed.
    """
    errors = [fault for fault in faults if fault.severity == "error" and fault.reach is not Reach.PART]
    failed = {fault.culprit for fault in errors}
    # Many faults share one batch, so each batch is added only once.
    batches = {id(fault.lost_with): fault.lost_with for fault in errors}
    failed.update(*batches.values())
    for fault in errors:
        if fault.code is Code.WRITE_REFUSED and _is_conditional(fault.culprit):
            failed.discard(fault.culprit)
    return failed


def _is_conditional(proposal: Proposal) -> bool:
    """Return whether a write only creates, or has a precondition header such as `If-Version-Match`."""
    return proposal.change_type in CREATE_CHANGE_TYPES or any(
        name.startswith("if-") for name in proposal.headers or ()
    )


def _may_hold_secrets(urn: str, gms: ServerModel) -> bool:
    """Return whether an entity is a connection, or the CLI's report on its run, with its recipe and log."""
    if urn.startswith("urn:li:dataHubExecutionRequest:"):
        source = (gms.store.value(urn, "dataHubExecutionRequestInput") or {}).get("source")
        return not source or source["type"] == "CLI_INGESTION_SOURCE"
    return urn.startswith(("urn:li:dataHubIngestionSource:cli-", f"urn:li:{_CONNECTION_TYPE}:"))


def _to_record(proposal: Proposal) -> Value:
    """Convert a proposal to a record of a metadata file. A value that is not JSON is left out."""
    record: Value = {
        "entityType": proposal.entity_type,
        "entityUrn": proposal.urn,
        "changeType": proposal.change_type,
        "aspectName": proposal.aspect,
    }
    value = proposal.value
    if value is ABSENT or isinstance(value, NotJson):
        return record
    if proposal.change_type == "PATCH":
        return record | {"aspect": {"value": json.dumps(value), "contentType": JSON_PATCH}}
    return record | {"aspect": {"json": value}}


def _find_prerequisites(records: list[Value], preloaded: ServerModel) -> list[Value] | None:
    """Return the records that must be ingested beforehand for all of `records` to be accepted.

    They are the definitions, as of structured properties, or if those are not enough, all that succeed.
    Return None if nothing fails, or if neither helps. A push can wait until a definition is stored before it
    sends a value that needs it. A file cannot.
    """
    failing = _ingest_and_find_failures(records, preloaded.fork())
    if not failing:
        return None
    passing = [record for number, record in enumerate(records) if number not in failing]
    definitions = [record for record in passing if record["entityType"] in _DEFINITION_TYPES]
    for first in (definitions, passing):
        gms = preloaded.fork()
        if (
            first
            and not _ingest_and_find_failures(first, gms)
            and not _ingest_and_find_failures(records, gms)
        ):
            return first
    return None


def _ingest_and_find_failures(records: list[Value], gms: ServerModel) -> Collection[int]:
    """Ingest records into this model, and return the numbers of those that are refused or lost."""
    if not records:
        return set()
    faults = gms.ingest(send(Document.of(records), gms.schema, limit=0).requests)
    return {
        fault.culprit.record
        for fault in faults
        if fault.reach not in (Reach.PART, Reach.INDEX) and not fault.already_stored
    }


def _describe_gaps(gms: ServerModel, preloaded: ServerModel, removed: Collection[AspectKey]) -> Iterator[str]:
    """Yield a message for each effect of the push that a replay of the recording will not have."""
    stored = gms.store.entities
    deleted = [urn for urn, rows in preloaded.store.entities.items() if rows.keys() - stored.get(urn, {})]
    if deleted:
        counted = plural(len(deleted), "preloaded entity", "preloaded entities")
        yield f"a file cannot hard-delete, so a replay keeps what the push deleted of {counted}: {deleted[0]}"
    gone = sorted(
        key for key in removed if not gms.store.row(*key) and key[0] not in preloaded.store.entities
    )
    if built_in := [urn for urn, aspect in gone if preloaded.store.row(urn, aspect)]:
        yield f"a file cannot hard-delete, so a replay keeps what the push deleted of {built_in[0]}"
    if defaults := [(urn, aspect) for urn, aspect in gone if aspect in DEFAULTS and urn in stored]:
        urn, aspect = defaults[0]
        yield f"a replay brings back the default aspects that the push removed, such as `{aspect}` of {urn}"
    orphans = [urn for (urn, _), points in gms.timeseries.series.items() if points and urn not in stored]
    if orphans:
        yield f"the push deleted an entity but not its points, so a replay creates it again: {orphans[0]}"
    if any(urns.entity_type(urn) == _CONNECTION_TYPE for urn in stored):
        yield "connections are left out of the recording, because they hold secrets"


def encode_file(records: list[Value]) -> bytes:
    """Encode records as a JSON array with one record on each line, and sorted keys."""
    return b"[\n%b\n]\n" % b",\n".join(map(to_json, records))
