"""The entry points of the offline checks: for files, for a push, and for a previous release."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from gate.checks.losses.collector import FindingCollector
from gate.checks.losses.consequences import mark_consequences
from gate.checks.losses.ingestion import Ingestion, empty_server
from gate.checks.losses.sources import SourceFiles
from gate.finding_policy import LimitedFindings
from gate.findings import Code, Finding, Severity
from gate.model.client.document import Document
from gate.model.client.sending import Sending, send
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.model.server.faults import Fault, Reach
from gate.model.server.server import ServerModel
from gate.model.server.store import Store
from gate.text import plural, shorten

if TYPE_CHECKING:
    from gate.checks.losses.expected import Expected
    from gate.model.client.confirmation import Sent

_CURE_ALL_REFUSED = "The CLI refuses every record: mend the other findings of this file."


@dataclass
class Analysis:
    """The findings of one ingestion, and the state that it must leave in DataHub.

    With several documents, `Proposal.record` counts on from one document to the next. `place` turns such a
    number back into a file, a record of that file and a line.
    """

    findings: list[Finding]  # in the order of their records
    omitted: Counter[tuple[Code, Severity]]  # how many findings were over the limit
    records: int  # what the CLI will count as written
    rewrites: Counter[str]  # how often the CLI makes each of its known rewrites
    undefined_targets: list[str]  # the targets of lineage edges that nothing defines
    _sources: SourceFiles = field(repr=False)
    _first: Ingestion = field(repr=False)
    _replay: Ingestion = field(repr=False)
    _exact: bool
    rules_apply: bool = True  # the release is v1.7.0, whose rules the model knows

    @property
    def documents(self) -> Sequence[Document]:
        """Return the metadata files that were analysed, in the order of their ingestion."""
        return self._sources.documents

    @property
    def document(self) -> Document:
        """Return the first document, which is usually the only one."""
        return self.documents[0]

    @property
    def proposals(self) -> Sequence[Proposal]:
        """Return the proposals that the CLI sends, in file order, with each snapshot split into aspects."""
        return self._first.proposals

    @property
    def catalog(self) -> Store:
        """Return the aspects that the model of the server holds after ingestion, before the replay."""
        return self._first.server.store

    @property
    def ingestions(self) -> tuple[Ingestion, Ingestion]:
        """Return the first ingestion and its replay."""
        return self._first, self._replay

    @property
    def unverified(self) -> int:
        """Count the writes whose result cannot be verified by reading DataHub back.

        The count includes those whose `unverifiable` finding was omitted for being over the limit.
        """
        kept = sum(finding.code is Code.UNVERIFIABLE for finding in self.findings)
        return kept + self.omitted[Code.UNVERIFIABLE, "error"]

    @cached_property
    def expected(self) -> "Expected":
        """Return the aspects, timeseries and edges that reading DataHub back must find."""
        from gate.checks.losses.forecast import forecast_state  # `check` starts sooner without it

        if not self.rules_apply:
            return _forecast_for_other_release(self._first, self._exact)
        return forecast_state(self._first, self._exact, not_replayed=self._replay.writes_at_risk())

    @cached_property
    def untouched(self) -> "Expected":
        """Return what DataHub must still hold of the aspects that only earlier files wrote."""
        from gate.checks.losses.forecast import find_untouched_writes, forecast_state

        writes = find_untouched_writes(self._first)
        earlier = Ingestion(writes, [], self._first.server, Store())
        if not self.rules_apply:
            return _forecast_for_other_release(earlier, self._exact)
        return forecast_state(earlier, self._exact, not_replayed=set(writes))

    def find_stated_edges(self) -> set[tuple[str, str, str]]:
        """Return the source, type and target of each edge that the files state, sooner than `expected`."""
        from gate.checks.losses.forecast import forecast_stated_edges

        return forecast_stated_edges(self._first)

    def find_lost_records(self) -> set[int]:
        """Return the numbers of the files' records that the CLI or the server is sure to lose.

        If there are none, return those that may be lost. Records that are only lost together with a faulty
        one are not included. Without the faulty record, they may well be stored.
        """
        faults = [fault for fault in self._first.faults if _may_lose_write(fault)]
        all_records = range(sum(document.count for document in self.documents))
        unsent = set(all_records).difference(proposal.record for proposal in self.proposals)
        certain = unsent | {fault.culprit.record for fault in faults if fault.severity == "error"}
        return certain or {fault.culprit.record for fault in faults}

    def place(self, finding: Finding) -> Finding:
        """Return a copy of the finding with the name of its metadata file and its line filled in.

        Its record number, which ran on across all the files, becomes the number within that file.
        """
        return self._sources.place(finding)


def _forecast_for_other_release(ingestion: Ingestion, exact: bool) -> "Expected":
    """Return what reading back must find on a release whose rules the model does not know."""
    from gate.checks.losses.other_releases import forecast_stated_state

    return forecast_stated_state(ingestion, exact)


def _may_lose_write(fault: Fault) -> bool:
    """Return whether a fault can leave DataHub without some of what the faulty write sent.

    It cannot if the value is stored already or the write is skipped silently. Nor can a mere warning or an
    unknown field that affects only a part of the value, or only an index.
    """
    if fault.already_stored or fault.silent:
        return False
    is_minor = fault.warning_only or fault.code is Code.UNKNOWN_FIELD
    return not (is_minor and fault.reach in (Reach.PART, Reach.INDEX))


def analyse(
    document: Document | Sequence[Document],
    schema: Schema,
    *,
    preload: Sequence[Document] = (),
    after: Analysis | None = None,
    exact: bool = False,
    limit: int | None = None,
    with_advice: bool = True,
) -> Analysis:
    """Ingest one or more documents into the model of the server, replay them, and gather the findings.

    The model starts from the catalog that `after` left, if given, with the `preload` documents added to it.
    With `exact`, no rewrite of any kind is allowed, by the CLI or by the server. At most `limit` findings
    are built for each code and severity. Without advice, there are no warnings about what DataHub does store.
    """
    server = after._first.server if after else empty_server(schema)
    for earlier in preload:
        server = Ingestion.simulate(send(earlier, schema, limit=0).requests, server).server
    sources = SourceFiles([document] if isinstance(document, Document) else document)
    findings = LimitedFindings(limit)
    sendings = [send(source, schema, exact=exact, limit=limit) for source in sources.documents]
    for source, sending, start in zip(sources.documents, sendings, sources.starts, strict=True):
        _shift_record_numbers(sending, start)
        _add_client_findings(findings, sending, source.name)
    requests = [request for sending in sendings for request in sending.requests]
    first = Ingestion.simulate(requests, server)
    replay = first.replay(requests)
    collector = FindingCollector(first, sources, findings)
    collector.collect_for_files(replay)
    undefined_targets = collector.collect_advice() if with_advice else []
    return Analysis(
        findings=sources.place_in_order(mark_consequences(findings.kept, first)),
        omitted=findings.omitted,
        records=sum(sending.written for sending in sendings),
        rewrites=sum((sending.rewrites for sending in sendings), Counter()),
        undefined_targets=undefined_targets,
        _sources=sources,
        _first=first,
        _replay=replay,
        _exact=exact,
    )


def analyse_for_other_release(
    document: Document, schema: Schema, *, after: Analysis | None, exact: bool, sent: "Sequence[Sent] | None"
) -> Analysis:
    """Analyse a document as `analyse` does, but report nothing that rests on a rule of v1.7.0.

    `sent` is what that release's own SDK would send for it, if the SDK was asked.
    """
    from gate.checks.losses import other_releases  # `check` starts sooner without it

    sources = SourceFiles([document])
    findings = LimitedFindings(None)
    sending = send(document, schema, exact=exact, limit=None)
    other_releases.defer_to_sdk(sending, document, sent)
    _add_client_findings(findings, sending, document.name)
    server = after._first.server if after else empty_server(schema)
    first = other_releases.overrule_model(Ingestion.simulate(sending.requests, server))
    collector = FindingCollector(first, sources, findings)
    collector.collect_for_any_release(other_releases.holds_on_any_release)
    for finding in other_releases.find_unexpected_writes(first, _forecast_for_other_release(first, exact)):
        findings.add(finding)
    undefined_targets = collector.collect_advice()
    return Analysis(
        findings=sources.place_in_order(mark_consequences(findings.kept, first)),
        omitted=findings.omitted,
        records=sending.written,
        rewrites=sending.rewrites,
        undefined_targets=undefined_targets,
        _sources=sources,
        _first=first,
        _replay=Ingestion([], [], first.server, first.server.store),
        _exact=exact,
        rules_apply=False,
    )


def _shift_record_numbers(sending: Sending, start: int) -> None:
    """Renumber one document's proposals and findings in place, so that its first record is `start`."""
    if not start:
        return
    for proposal in sending.proposals:
        proposal.record += start
    sending.findings = [
        finding if finding.record is None else replace(finding, record=finding.record + start)
        for finding in sending.findings
    ]


def _add_client_findings(findings: LimitedFindings, sending: Sending, file: str) -> None:
    """Add to `findings` the problems that the model of DataHub's CLI met in sending one file.

    Also add a `no-records` error if the CLI writes nothing, and no other finding is sure to fail the file.
    """
    findings.omitted += sending.omitted
    for finding in sending.findings:
        findings.add(replace(finding, file=file))
    could_pass = not sending.omitted and all(finding.code.waivable for finding in sending.findings)
    if could_pass and not sending.written:
        findings.add(
            Code.NO_RECORDS.finding(
                "the file has no record to write",
                file=file,
                cure=_CURE_ALL_REFUSED if sending.findings else None,
            )
        )


def analyse_push(
    proposals: Sequence[Proposal],
    faults: Sequence[Fault],
    server: ServerModel,
    *,
    after_read: Container[Proposal] = (),
    in_sequence: Container[int] = (),
    limit: int | None = None,
) -> list[Finding]:
    """Return the findings for proposals that a client has pushed to a running model of the server.

    The writes in `after_read` were sent after the client had read the aspect, so what they leave out is no
    loss. The records in `in_sequence` were sent once the write before them was stored, so replacing that
    write's value is only a warning.
    """
    sources = SourceFiles()
    findings = LimitedFindings(limit)
    ingestion = Ingestion(proposals, faults, server, Store())
    collector = FindingCollector(ingestion, sources, findings)
    collector.collect_for_push(after_read, in_sequence)
    collector.collect_advice()
    return sources.place_in_order(mark_consequences(findings.kept, ingestion))


def analyse_previous_release(
    documents: Sequence[Document], schema: Schema, after: Analysis | None
) -> list[Analysis]:
    """Ingest the previous release's files into the model of the server, and return the analyses.

    Records that DataHub would lose are removed, and tried once more after all the files. DataHub takes what
    is analysed whole, so `check` and a run both start from the same catalog. Raise a usage error if nothing
    would be stored, since any upgrade from such a release would pass.
    """
    stored: list[Analysis] = []

    def store_what_fits(document: Document) -> Document:
        """Remove lost records until the rest is stored whole, and return the removed ones."""
        left_out: list[object] = []
        while document.records:
            analysis = analyse(document, schema, after=stored[-1] if stored else after, limit=0)
            lost = analysis.find_lost_records()
            if not lost:
                stored.append(analysis)
                break
            left_out += [document.records[number] for number in sorted(lost)]
            rest = (record for number, record in enumerate(document.records) if number not in lost)
            document = Document.of(rest, document.name)
        return Document.of(left_out, document.name)

    remainders = [store_what_fits(document) for document in documents]
    # The release has run often, so a value that it sends before the value's definition is there by now.
    for remainder in remainders:
        store_what_fits(remainder)
    if documents and not stored:
        names = shorten(", ".join(document.name for document in documents), 300)
        raise Code.USAGE.error(
            f"the previous release holds no metadata: DataHub would store no record of {names}."
            " `gms-gate check` on that release gives the reasons"
        )
    return stored


def describe_left_out_records(documents: Sequence[Document], stored: Sequence[Analysis]) -> str | None:
    """Return a note on how many records `analyse_previous_release` left out, or None if it left out none."""
    records = sum(document.count for document in documents)
    left_out = records - sum(analysis.document.count for analysis in stored)
    if not left_out:
        return None
    return (
        f"{plural(left_out, 'record')} left out of the previous release, which has {records:,}:"
        " DataHub would have lost or refused each. `gms-gate check` on that release gives the reasons."
    )
