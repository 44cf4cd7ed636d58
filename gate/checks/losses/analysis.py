"""Every offline check of an ingestion, and the state that it must leave in DataHub."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from gate.checks.losses.ingestion import Ingestion, empty_server
from gate.checks.losses.judge import Judge
from gate.checks.losses.sources import Kind, Sources
from gate.findings import Code, Finding, LimitedFindings
from gate.model.client.document import Document
from gate.model.client.sending import Sending, send
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.model.server.faults import Fault, Reach
from gate.model.server.server import ServerModel
from gate.model.server.store import Store

if TYPE_CHECKING:
    from gate.checks.losses.expected import Expected


@dataclass
class Analysis:
    """With several documents, `Proposal.record` counts on through them, and `place` turns it back."""

    findings: list[Finding]  # in the order of their records
    omitted: Counter[Kind]  # findings past the limit
    records: int  # what the CLI will count as written
    rewrites: Counter[str]  # uses of the CLI's known rewrites
    undefined_targets: list[str]  # of lineage edges
    _sources: Sources = field(repr=False)
    _first: Ingestion = field(repr=False)
    _replay: Ingestion = field(repr=False)
    _exact: bool

    @property
    def documents(self) -> Sequence[Document]:
        return self._sources.documents

    @property
    def document(self) -> Document:
        return self.documents[0]

    @property
    def proposals(self) -> Sequence[Proposal]:
        """In file order, snapshots split."""
        return self._first.proposals

    @property
    def catalog(self) -> Store:
        """What is stored after one ingestion."""
        return self._first.server.store

    @property
    def unverified(self) -> int:
        kept = sum(finding.code is Code.UNVERIFIABLE for finding in self.findings)
        return kept + self.omitted[Code.UNVERIFIABLE, "error"]

    @cached_property
    def expected(self) -> "Expected":
        from gate.checks.losses.forecast import forecast  # `check` starts sooner without it

        return forecast(self._first, self._first.slots(), self._exact, self._replay.at_risk())

    @cached_property
    def untouched(self) -> "Expected":
        """What earlier files stated, and this one leaves alone."""
        from gate.checks.losses.forecast import earlier_writes, forecast

        writes = earlier_writes(self._first)
        history = Ingestion(writes, [], self._first.server, Store())
        return forecast(history, history.slots(), self._exact, set(writes))

    def first_lost(self) -> set[int]:
        """The records that the CLI or the server is sure to lose, or else those that it may.

        Not those that only travel with one: without it, they may well be stored.
        """
        faults = [fault for fault in self._first.faults if _spoils(fault)]
        every_record = range(sum(document.count for document in self.documents))
        unsent = set(every_record).difference(proposal.record for proposal in self.proposals)
        certain = unsent | {fault.culprit.record for fault in faults if fault.severity == "error"}
        return certain or {fault.culprit.record for fault in faults}

    def wrote(self, proposal: Proposal) -> bool:
        return proposal in self._own

    def place(self, finding: Finding) -> Finding:
        return self._sources.place(finding)

    @cached_property
    def _own(self) -> set[Proposal]:
        return set(self.proposals)


def analyse(
    document: Document | Sequence[Document],
    schema: Schema,
    *,
    preload: Sequence[Document] = (),
    after: Analysis | None = None,
    exact: bool = False,
    limit: int | None = None,
) -> Analysis:
    """Plays one ingestion on what `after` and then `preload` have left.

    With `exact`, no rewrite of any kind is allowed, by the CLI or by the server. At most `limit` findings
    are built of each code and severity.
    """
    server = after._first.server if after else empty_server(schema)
    for earlier in preload:
        server = Ingestion.play(send(earlier, schema, limit=0).requests, server).server
    sources, tally = (
        Sources([document] if isinstance(document, Document) else document),
        LimitedFindings(limit),
    )
    sendings = [send(each, schema, exact=exact, limit=limit) for each in sources.documents]
    for each, sending, start in zip(sources.documents, sendings, sources.starts, strict=True):
        _number_on(sending, start)
        tally.omitted += sending.omitted
        for finding in sending.findings:
            tally.add(replace(finding, file=each.name))
        if not (sending.written or sending.omitted) and all(
            found.code.waivable for found in sending.findings
        ):
            tally.add(Code.NO_RECORDS.finding("the file has no record to write", file=each.name))
    requests = [request for sending in sendings for request in sending.requests]
    first = Ingestion.play(requests, server)
    replay = first.replay(requests)
    judge = Judge(first, sources, tally)
    judge.file(replay)
    return Analysis(
        undefined_targets=judge.advise(),
        findings=sources.place_in_order(tally.kept),
        omitted=tally.omitted,
        records=sum(sending.written for sending in sendings),
        rewrites=sum((sending.rewrites for sending in sendings), Counter()),
        _sources=sources,
        _first=first,
        _replay=replay,
        _exact=exact,
    )


def review(
    proposals: Sequence[Proposal],
    faults: Sequence[Fault],
    server: ServerModel,
    *,
    informed: Container[Proposal] = (),
    in_sequence: Container[int] = (),
    limit: int | None = None,
) -> list[Finding]:
    """The findings of a push that a running model has taken.

    The sender of an `informed` write had read the aspect before, so what that write leaves out is no loss.
    The records `in_sequence` were sent once the write before them was stored; what they replace is a warning.
    """
    sources, tally = Sources(), LimitedFindings(limit)
    judge = Judge(Ingestion(proposals, faults, server, Store()), sources, tally)
    judge.push(informed, in_sequence)
    judge.advise()
    return sources.place_in_order(tally.kept)


def _number_on(sending: Sending, start: int) -> None:
    if start:
        for proposal in sending.proposals:
            proposal.record += start
        sending.findings = [
            each if each.record is None else replace(each, record=each.record + start)
            for each in sending.findings
        ]


def _spoils(fault: Fault) -> bool:
    """Whether a read-back could miss the write."""
    is_stored = fault.reach in (Reach.PART, Reach.INDEX) and (
        fault.warning_only or fault.code is Code.UNKNOWN_FIELD
    )
    return not (is_stored or fault.already_stored or fault.silent)
