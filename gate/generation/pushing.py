"""Runs a pushing producer against a stand-in of its own, and turns what it sent into a file."""

from collections.abc import Sequence
from dataclasses import dataclass

from gate.checks.push.findings import review_push
from gate.checks.push.recording import PushRecording, record_push
from gate.findings import Code, Exit, Finding, GateError
from gate.generation.command import ProducerCommand
from gate.generation.sentinels import LeakWatch
from gate.model.client.document import Document
from gate.model.schema.types import Schema
from gate.model.standin import StandIn
from gate.model.standin.service import Service
from gate.model.standin.traffic import RUN_REPORT_TYPES
from gate.text import plural
from gate.values import AspectKey

# A check of the recorded file cannot find these again, because it has only the writes that took effect.
_PUSH_ONLY_WARNINGS = {Code.OVERWRITTEN, Code.WRITE_REFUSED, Code.NOT_MODELLED}


@dataclass(frozen=True)
class CapturedPush:
    """Holds what one run of a pushing producer sent, as metadata files."""

    file: bytes
    definitions: bytes | None  # what must be stored before the file
    findings: list[Finding]
    detail: str  # a line for the step's summary
    deleted: frozenset[AspectKey]  # the stored aspects that the producer hard-deleted
    is_recording: bool = True  # False if the producer only read, and wrote `file` itself


def capture_push(
    command: ProducerCommand, seed: int, schema: Schema, stored: Sequence[Document]
) -> CapturedPush:
    """Run the producer once against a new stand-in, and return its writes as a metadata file, with findings.

    The stand-in is preloaded with `stored`. If the producer only reads from it, the file that it wrote at
    {output} is returned instead. Raise GateError if it emits both ways or neither, or leaks a sentinel.
    """
    with StandIn(schema) as stand_in:
        leak_watch = LeakWatch(stand_in, command.profile.producer.sentinels)
        for document in stored:
            stand_in.preload(document, allow=list(Code))  # its faults are reported where it is checked
        try:
            output = command.run(seed, stand_in.url)
        except GateError as error:
            stand_in.hang_up()
            leak_watch.refuse_leaks(stand_in.traffic.proposals, error.findings)
            raise _explain_failed_push(error, stand_in) from None
        stand_in.hang_up()
        leak_watch.refuse_leaks(stand_in.traffic.proposals)
        findings = _find_push_faults(stand_in)
        recorded = record_push(stand_in, by_urn=True)
        deleted = find_deleted_aspects(stand_in)
    if output.file is not None:
        refuse_push_with_file(recorded)
        detail = plural(len(output.file), "byte")
        return CapturedPush(output.file, None, findings, detail, deleted, is_recording=False)
    if not recorded.records:
        message = "the command sent nothing to {gms} that the server kept"
        cure = command.installation.suggest_network(output.tail)
        raise GateError([*findings, Code.NO_RECORDS.finding(message, output=output.tail, cure=cure)])
    findings += map(Code.UNVERIFIABLE.warning, recorded.notes)
    sent = sum(proposal.entity_type not in RUN_REPORT_TYPES for proposal in stand_in.traffic.proposals)
    detail = f"{plural(sent, 'write')} sent to a stand-in, recorded as {plural(recorded.records, 'proposal')}"
    return CapturedPush(recorded.file, recorded.first, findings, detail, deleted)


def refuse_push_with_file(recorded: PushRecording) -> None:
    """Raise GateError if a command that writes {output} has pushed metadata too."""
    if recorded.records:
        message = "the command both pushed metadata and wrote {output}, but only one of them can be gated"
        raise Code.PROFILE_INVALID.error(message)


def _explain_failed_push(error: GateError, stand_in: StandIn) -> GateError:
    """Return a failed producer's error, extended by the findings about its requests to the stand-in.

    A request that the stand-in refused may be why the producer failed.
    """
    # A crash of the stand-in itself comes first, so that the producer is not blamed for it.
    crashes = [finding for finding in stand_in.traffic.mishaps if finding.code.status is Exit.UNFIT]
    distinct_findings = dict.fromkeys([*crashes, *error.findings, *_find_push_faults(stand_in)])
    return GateError(distinct_findings)


def find_deleted_aspects(service: Service) -> frozenset[AspectKey]:
    """Return the URN and name of each preloaded aspect that is no longer stored."""
    preloaded = service.preloaded.store.entities
    stored = ((urn, aspect) for urn, rows in preloaded.items() for aspect in rows)
    return frozenset(key for key in stored if not service.gms.store.row(*key))


def _find_push_faults(stand_in: StandIn) -> list[Finding]:
    """Return the errors about what a producer sent to the stand-in, and three kinds of warning.

    Those are `overwritten`, `write-refused` and `not-modelled`. A later check of a file with the writes that
    took effect would miss them, but finds the other warnings again.
    """
    return [
        finding
        for finding in review_push(stand_in)
        if finding.severity == "error" or finding.code in _PUSH_ONLY_WARNINGS
    ]
