"""Judges one stretch of writes to a real DataHub that began empty. The read-back decides, the model explains.

`replay` interprets the exchanges through the stand-in's routes (`offline`), and keeps what the server
acknowledged in the `ledger`. What it cannot interpret goes to `uninterpreted`. `expectations` says what must
be stored, `predictions` what the model expects to be lost, and `verification` settles both by `reading`.
"""

import math
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from gate.findings import Code, Finding, GateError
from gate.model.client.document import Document
from gate.model.schema import urns
from gate.model.schema.types import Schema
from gate.model.standin.routes.operations import CONFIG
from gate.model.standin.service import Service
from gate.model.standin.traffic import RUN_REPORT_TYPES
from gate.run.readback.consumers import Backlog, require_running
from gate.run.readback.gms import TOPICS, Topic
from gate.run.real import catalog, secrecy
from gate.run.real.disagreements import describe_disagreements, encode_disagreements
from gate.run.real.exchanges import Exchange
from gate.run.real.reading import PATIENCE_SECONDS, ServerReader
from gate.run.real.replay import PushReplay
from gate.run.real.verification import PushReading, PushVerification
from gate.server import Server
from gate.step import Step
from gate.text import plural
from gate.values import AspectKey, value_or_none

_MOST_NAMED = 3
_READ_BACK_CODES = {
    Code.ASPECT_MISSING,
    Code.ASPECT_DIFFERS,
    Code.POINT_DIFFERS,
    Code.EDGE_MISSING,
    Code.EDGE_EXTRA,
    Code.EDGE_DUPLICATE,
    Code.RELATIONSHIP_DIFFERS,
}


@dataclass(frozen=True)
class PushReview:
    """The outcome of reading a push back. It covers all writes so far, also those of an earlier review."""

    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    verified: int = 0  # the clients' aspects and series that are as they must be, without reports on a run
    unverified_writes: int = 0  # acknowledged requests that the gate cannot interpret
    unverified_aspects: int = 0  # written aspects of which the read-back can say nothing
    disagreements: bytes | None = None  # the file to attach to a report, if the model was wrong
    reading: PushReading | None = field(default=None, repr=False, compare=False)  # None if nothing was read
    drained: bool = False  # the consumers reported a lag of 0 before the read-back

    def require_verified(self) -> list[Finding]:
        """Return an error if writes were acknowledged and none could be verified, or else an empty list."""
        if self.verified or not (self.unverified_writes or self.unverified_aspects):
            return []
        return [
            Code.UNVERIFIABLE.finding(
                "not one write could be verified, so a pass would prove nothing",
                cure="Send at least one write as a change proposal, which the gate can read back.",
            )
        ]


class _QuietStep(Step):
    """A step whose progress nobody watches, for what a test asks of its fixture."""

    def __init__(self) -> None:
        pass

    def progress(self, text: str) -> None:
        """Show nothing."""


class RealPush:
    """The writes to one real server since it was empty. `rules_apply` says that it is the model's release."""

    def __init__(
        self, server: Server, schema: Schema, *, rules_apply: bool, patience: float = PATIENCE_SECONDS
    ) -> None:
        self._server = server
        self._replay = PushReplay(schema, rules_apply=rules_apply)
        self._reader = ServerReader(server, schema, patience)
        self._pending: list[Iterable[Exchange]] = []
        self._interruption: GateError | None = None
        self._review = PushReview()
        self._reviewed_count = 0  # `PushReplay.write_count` at the last review, and below at the last drain
        self._drained_count = 0
        self._drained_at = -math.inf
        self._backlog: Backlog | None = None
        self._first_wordings: dict[Finding, Finding] = {}

    @property
    def service(self) -> Service:
        """Return the model, whose `traffic` has every interpreted write."""
        return self._catch_up().model

    @property
    def has_changed_metadata(self) -> bool:
        """Return whether a client wrote or deleted more than reports on its own run, interpreted or not."""
        replay = self._catch_up()
        return replay.model.traffic.has_changed_metadata or bool(replay.uninterpreted.calls)

    @property
    def touched_urns(self) -> set[str]:
        """Return the entities that were written or deleted, or that an uninterpreted write named."""
        replay = self._catch_up()
        return {*replay.ledger.entities, *replay.model.gms.store.entities, *replay.uninterpreted.named_urns}

    @property
    def idle_seconds(self) -> float:
        """Return for how long the consumers are known to have been done with every write, or else 0.

        Without any write that is infinite. One that failed, or is not interpreted, may still be at work.
        """
        replay = self._catch_up()
        is_drained = replay.write_count == self._drained_count and not self._backlog
        if not is_drained or replay.failures or replay.uninterpreted.calls:
            return 0.0
        return time.monotonic() - self._drained_at

    def add(self, exchanges: Iterable[Exchange]) -> None:
        """Add the next exchanges with the server. They are not read before something needs them."""
        self._pending.append(exchanges)

    def preload(self, document: Document, allow: Collection[Code] = ()) -> None:
        """Store a metadata file on the server and read it back. It does not count among the clients' writes.

        Raise GateError if it is empty, or has or meets an error whose code is not in `allow`.
        """
        step = _QuietStep()
        self._drain(step)  # A synchronous write would overtake the queued ones.
        self._reader.post(self._replay.add_preload(document, allow), document.name)
        errors = [found for found in self.review(step).findings if found.severity == "error"]
        own = [found for found in errors if found.file == document.name or found.code is Code.SERVER_DOWN]
        if not_allowed := [found for found in own if found.code not in allow]:
            raise GateError(not_allowed)

    def note_stored(self, document: Document) -> None:
        """Take a metadata file as stored on the server already. The next review reads it back too."""
        self._catch_up().add_preload(document, allow=frozenset(Code))

    def review(self, step: Step) -> PushReview:
        """Wait for the server's consumers, read back all that was written, and return the findings.

        Without a write since the last call, nothing is sent and the result is the same.
        """
        try:
            replay = self._catch_up()
            if replay.write_count != self._reviewed_count:
                self._review = self._read_back(step)
                self._reviewed_count = replay.write_count
        except GateError as error:
            return PushReview([self._make_safe(finding) for finding in error.findings])
        return self._review

    def urns(self) -> list[str]:
        """Return the URN of every stored entity, sorted, without those that DataHub's start-up creates."""
        return catalog.list_urns(self._drain(_QuietStep()), self._reader, _QuietStep())

    def aspects(self, urn: str) -> dict[str, dict[str, Any]]:
        """Return an entity's aspects as JSON, by name, including those that the server added."""
        self._drain(_QuietStep())
        return {name: value for (_, name), value in self._reader.read_entities([urn], _QuietStep()).items()}

    def points(self, urn: str, aspect: str) -> list[dict[str, Any]]:
        """Return the stored values of an entity's timeseries aspect as JSON, newest first."""
        return catalog.read_points(self._drain(_QuietStep()), self._reader, urn, aspect)

    def edges(self, urn: str, direction: catalog.Direction = "outgoing") -> list[tuple[str, str]]:
        """Return an entity's outgoing or incoming edges, as sorted pairs of a type and the other end."""
        return catalog.read_edges(self._drain(_QuietStep()), self._reader, urn, direction)

    def close(self) -> None:
        """Close the connections to the server."""
        self._reader.close()

    def _catch_up(self) -> PushReplay:
        """Interpret the exchanges that are new since the last call. Raise GateError if any was ever lost."""
        while self._pending and not self._interruption:
            try:
                self._replay.add(self._pending.pop(0))
            except GateError as error:
                self._interruption = error
        if self._interruption:  # Writes may be missing from the ledger, so no later review may pass.
            raise self._interruption
        return self._replay

    def _drain(self, step: Step) -> PushReplay:
        """Wait until the server's consumers have processed every write, unless they are known to have."""
        replay = self._catch_up()
        if replay.write_count != self._drained_count or self._backlog:
            # A write that the indexer's hooks make, such as that of a sibling, passes both topics again.
            topics: list[Topic] = [*(TOPICS if self._may_have_points() else ("mcp", "mcl")), "mcp", "mcl"]
            self._backlog = self._reader.drain(topics, step)
            self._drained_count = replay.write_count
            if not self._backlog:
                replay.drains += 1
                self._drained_at = time.monotonic()
        return replay

    def _may_have_points(self) -> bool:
        """Return whether a timeseries point may have been written. If not, its consumer may be silent."""
        replay = self._replay
        aspects = replay.schema.aspects
        names = replay.ledger.aspect_names
        return bool(replay.uninterpreted.first) or any(
            aspects[name].timeseries for name in names & aspects.keys()
        )

    def _read_back(self, step: Step) -> PushReview:
        """Verify everything that was written, and describe what could not be."""
        replay = self._replay
        if any(failure.status is None or failure.status >= 500 for failure in replay.failures):
            require_running(self._server)  # A dead server is not the producer's fault.
        self._drain(step)
        verification = PushVerification(replay, self._reader)
        reading = verification.run(step)
        findings = verification.findings
        if self._backlog and self._backlog.waiting:
            findings.insert(0, Code.CONSUMERS_LAGGING.finding(f"{self._backlog}, and makes no progress"))
        findings += _describe_unverified(replay, verification)
        file = None
        if verification.disagreements and replay.rules_apply:
            findings.append(describe_disagreements(verification.disagreements))
            release = value_or_none(CONFIG, "versions", "acryldata/datahub", "version")
            file = encode_disagreements(verification.disagreements, release)
        verified = sum(
            _is_clients_metadata(key, verification)
            for key in verification.verified - verification.expectations.unverifiable
        )
        writes = replay.uninterpreted.calls.total()
        aspects = len(reading.unverified)
        note = f"Read back from DataHub: {plural(verified, 'aspect')} verified"
        if writes or aspects:
            note += f"; {plural(writes, 'write')} and {plural(aspects, 'aspect')} not verified"
        safe = list(map(self._make_safe, findings))
        return PushReview(safe, [f"{note}."], verified, writes, aspects, file, reading, not self._backlog)

    def _make_safe(self, finding: Finding) -> Finding:
        """Return a finding without anything secret, and in the words in which it was first reported.

        The read-back's messages say how long it waited, which would make one loss a new finding each time.
        """
        is_of_log = finding.output is not None and finding.code is not Code.WRITE_REFUSED
        if is_of_log and self._replay.has_secrets:  # The log may quote any write of a batch.
            finding = replace(finding, output=None)
        finding = secrecy.withhold(finding)
        if finding.code not in _READ_BACK_CODES:
            return finding
        return self._first_wordings.setdefault(replace(finding, message="", output=None), finding)


def _is_clients_metadata(key: AspectKey, verification: PushVerification) -> bool:
    """Return whether a client, and not a preload, last changed an aspect that is no report on a run."""
    changes = verification.expectations.effective[key]
    is_preloaded = bool(changes) and changes[-1].arrival.file is not None
    return not is_preloaded and urns.entity_type(key[0]) not in RUN_REPORT_TYPES


def _describe_unverified(replay: PushReplay, verification: PushVerification) -> list[Finding]:
    """Return a warning for the uninterpreted writes, and one for each kind of unverified aspect."""
    findings = []
    if kinds := replay.uninterpreted.calls:
        named = _name_some([f"{call} ({count:,})" for call, count in kinds.most_common()])
        counted = plural(kinds.total(), "write")
        findings.append(
            Code.UNVERIFIABLE.warning(
                f"{counted} not verified, which the gate cannot interpret: {named}",
                cure="Send these as change proposals, or accept the gap by allowing the code.",
            )
        )
    for reason, keys in (
        ("which a write of unknown effect may have changed", verification.expectations.unverifiable),
        ("whose writes DataHub was free to apply in another order", verification.raced),
    ):
        if keys:
            named = _name_some([secrecy.name_aspect(*key) for key in sorted(keys)])
            findings.append(
                Code.UNVERIFIABLE.warning(
                    f"{plural(len(keys), 'aspect')} not verified, {reason}: {named}",
                    cure="Write each of these aspects by one change proposal, or allow the code.",
                )
            )
    return findings


def _name_some(names: list[str]) -> str:
    """Join the first few names, and count the others."""
    others = len(names) - _MOST_NAMED
    return "; ".join(names[:_MOST_NAMED]) + (f"; and {others:,} more" if others > 0 else "")
