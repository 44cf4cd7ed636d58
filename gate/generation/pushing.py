"""Runs a pushing producer against a stand-in of its own, and turns what it sent into a file."""

from collections.abc import Sequence
from dataclasses import dataclass

from gate.checks.push.findings import review_push as findings
from gate.checks.push.recording import record_push
from gate.findings import Code, Exit, Finding, GateError
from gate.generation.command import Command
from gate.generation.sentinels import Sentinels, leak_error
from gate.model.client.document import Document
from gate.model.schema.types import Schema
from gate.model.server.store import Store
from gate.model.standin import StandIn
from gate.model.standin.traffic import RUN_REPORT_TYPES
from gate.model.standin.wire import Received
from gate.text import compact, plural

# Warnings that the recording cannot show again, as it holds only the writes that took effect.
_OF_THE_PUSH = {Code.OVERWRITTEN, Code.WRITE_REFUSED, Code.NOT_MODELLED}


@dataclass(frozen=True)
class Push:
    file: bytes
    first: bytes | None
    findings: list[Finding]
    detail: str
    deleted: frozenset[tuple[str, str]]  # the URN and name of each stored aspect that it hard-deleted


class _LeakWatch:
    """Searches every request for the sentinels, whether or not it is a write, and whatever becomes of it.

    The recording would not do: it lacks system metadata, the CLI's reports on its own run, and all that
    was refused or replaced, although each has reached the server.
    """

    def __init__(self, stand_in: StandIn, sentinels: Sequence[str]) -> None:
        self._stand_in, self._sentinels = stand_in, Sentinels(sentinels)
        self._is_needed = bool(sentinels)
        self._found: set[int] = set()
        if self._is_needed:
            stand_in.on_request = self._search

    def refuse_leaks(self, beside: Sequence[Finding] = ()) -> None:
        """Ends the push, and raises if it leaked. The error then holds the findings `beside` too."""
        self._stand_in.hang_up()
        if self._is_needed:  # once more when decoded, where a needless escape hides nothing
            sent = self._stand_in.traffic.proposals
            values = [[each.urn, each.value] for each in sent if isinstance(each.value, dict | list)]
            self._found |= self._sentinels.found_in(compact(values))
        if self._found:
            raise GateError([*leak_error("a request to the server", self._found).findings, *beside])

    def _search(self, request: Received) -> None:
        for part in request.parts():
            self._found.update(self._sentinels.found_in(part.decode(errors="replace")))


def push(command: Command, seed: int, schema: Schema, stored: Sequence[Document]) -> Push:
    with StandIn(schema) as stand_in:
        watch = _LeakWatch(stand_in, command.profile.producer.sentinels)
        for document in stored:
            stand_in.preload(document, allow=list(Code))  # its faults are judged where it is checked
        try:
            attempt = command.run(seed, stand_in.url)
        except GateError as error:  # a refusal may be why
            watch.refuse_leaks(beside=error.findings)
            # A crash of the stand-in's own comes first, so that the producer is not blamed for it.
            crashes = [each for each in stand_in.traffic.mishaps if each.code.status is Exit.UNFIT]
            raise GateError(dict.fromkeys([*crashes, *error.findings, *_findings(stand_in)])) from None
        watch.refuse_leaks()
        found, recorded = _findings(stand_in), record_push(stand_in, by_urn=True)
        deleted = _deleted(stand_in.preloaded.store, stand_in.gms.store)
    sent = [each for each in stand_in.traffic.proposals if each.entity_type not in RUN_REPORT_TYPES]
    if attempt.file is not None and recorded.records:
        raise Code.PROFILE_INVALID.error(
            "the command pushed metadata and wrote {output} too; one can be gated"
        )
    if attempt.file is not None:  # it only reads from the server
        return Push(attempt.file, None, found, plural(len(attempt.file), "byte"), deleted)
    if not recorded.records:
        silence = Code.NO_RECORDS.finding("nothing that it sent to {gms} was kept", output=attempt.tail)
        raise GateError([*found, silence])
    found += map(Code.UNVERIFIABLE.warning, recorded.notes)
    detail = (
        f"{plural(len(sent), 'write')} sent to a stand-in, recorded as {plural(recorded.records, 'proposal')}"
    )
    return Push(recorded.file, recorded.first, found, detail, deleted)


def _deleted(before: Store, after: Store) -> frozenset[tuple[str, str]]:
    stored = ((urn, aspect) for urn, rows in before.entities.items() for aspect in rows)
    return frozenset(key for key in stored if not after.row(*key))


def _findings(stand_in: StandIn) -> list[Finding]:
    return [each for each in findings(stand_in) if each.severity == "error" or each.code in _OF_THE_PUSH]
