"""Runs a pushing producer against a stand-in of its own, and turns what it sent into a file."""

from collections.abc import Sequence
from dataclasses import dataclass

from gate._codes import Code, Finding, GateError
from gate._files.document import Document
from gate._producer.command import Command
from gate._producer.expectations import leaks
from gate._schema.types import Schema
from gate._standin import StandIn
from gate._standin.push import findings
from gate._standin.recording import recording
from gate._text import plural

# Warnings that the recording cannot show again, as it holds only the writes that took effect.
_OF_THE_PUSH = {Code.OVERWRITTEN, Code.WRITE_REFUSED, Code.NOT_MODELLED}
_RUN_REPORTS = {"dataHubExecutionRequest", "dataHubIngestionSource"}  # the CLI's, on its own run


@dataclass(frozen=True)
class Push:
    file: bytes
    first: bytes | None
    findings: list[Finding]
    detail: str


def push(command: Command, seed: int, schema: Schema, stored: Sequence[Document]) -> Push:
    with StandIn(schema) as stand_in:
        for document in stored:
            stand_in.preload(document, allow=list(Code))  # its faults are judged where it is checked
        try:
            attempt = command.run(seed, stand_in.url)
        except GateError as error:  # a refusal may be why
            raise GateError([*error.findings, *_findings(stand_in)]) from None
        found, recorded = _findings(stand_in), recording(stand_in, by_urn=True)
    sent = [each for each in stand_in.traffic.proposals if each.entity_type not in _RUN_REPORTS]
    # All of it, since a value that was later replaced has still reached the server.
    values = [[each.urn, each.value] for each in sent if isinstance(each.value, dict | list)]
    if leaked := list(leaks(b"", command.profile.producer.sentinels, values)):
        raise GateError(leaked)
    if attempt.file is not None and recorded.records:
        raise Code.PROFILE_INVALID.error(
            "the command pushed metadata and wrote {output} too; one can be gated"
        )
    if attempt.file is not None:  # it only reads from the server
        return Push(attempt.file, None, found, plural(len(attempt.file), "byte"))
    if not recorded.records:
        silence = Code.NO_RECORDS.finding("nothing that it sent to {gms} was kept", output=attempt.tail)
        raise GateError([*found, silence])
    found += map(Code.UNVERIFIABLE.warning, recorded.notes)
    detail = (
        f"{plural(len(sent), 'write')} sent to a stand-in, recorded as {plural(recorded.records, 'proposal')}"
    )
    return Push(recorded.file, recorded.first, found, detail)


def _findings(stand_in: StandIn) -> list[Finding]:
    return [each for each in findings(stand_in) if each.severity == "error" or each.code in _OF_THE_PUSH]
