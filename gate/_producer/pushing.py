"""Runs a pushing producer against a stand-in of its own, and turns what it sent into a file."""

from collections.abc import Sequence
from dataclasses import dataclass

from gate._codes import Code, Finding, GateError
from gate._files.document import Document
from gate._producer.command import Command
from gate._schema.types import Schema
from gate._standin import StandIn
from gate._standin.push import findings
from gate._standin.recording import recording

# Warnings that the recording cannot show again, as it holds only the writes that took effect.
_OF_THE_PUSH = {Code.OVERWRITTEN, Code.WRITE_REFUSED, Code.NOT_MODELLED}


@dataclass(frozen=True)
class Push:
    file: bytes
    first: bytes | None
    findings: list[Finding]
    detail: str


def push(command: Command, seed: int, schema: Schema, stored: Sequence[Document]) -> Push:
    with StandIn(schema) as stand_in:
        for document in stored:
            stand_in.preload(document)
        try:
            command.run(seed, stand_in.url)
        except GateError as error:  # a refusal may be why
            raise GateError([*error.findings, *findings(stand_in)]) from None
        found = [each for each in findings(stand_in) if each.severity == "error" or each.code in _OF_THE_PUSH]
        sent = recording(stand_in, by_urn=True)
    return Push(sent.file, sent.first, found, "pushed to a stand-in")
