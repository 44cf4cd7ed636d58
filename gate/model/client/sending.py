"""What `datahub ingest mcps` would send of a file, request by request, and what it would refuse or lose."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from gate.findings import Code, Finding, GateError, LimitedFindings, Severity
from gate.model.client import mistakes
from gate.model.client.document import Document
from gate.model.client.rebuild import REWRITES
from gate.model.client.records import Aborted, RecordReader
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.text import plural

_RECORDS_A_BATCH = 100
_PROPOSALS_A_REQUEST = 200
_BYTES_A_REQUEST = 15 * 2**20
_ENVELOPE_BYTES = 500  # roughly; a request is cut at the right proposal unless it is nearly full

_NO_OBJECT = "a record must be a JSON object"
_NO_RECORD = "the record has neither `aspect` nor `proposedSnapshot`"


@dataclass
class Sending:
    proposals: list[Proposal] = field(default_factory=list)  # in file order, snapshots split
    findings: list[Finding] = field(default_factory=list)
    omitted: Counter[tuple[Code, Severity]] = field(default_factory=Counter)  # past the limit
    written: int = 0  # the records that the CLI sends
    rewrites: Counter[str] = field(default_factory=Counter)
    aborted_at: int | None = None  # the CLI crashes on this record; later ones are read here all the same

    @property
    def requests(self) -> list[list[Proposal]]:
        """Unless the CLI holds a record back until an earlier one of its entity has been answered."""
        requests: dict[int, list[Proposal]] = {}
        for proposal in self.proposals:
            requests.setdefault(proposal.request, []).append(proposal)
        return list(requests.values())


def send(document: Document, schema: Schema, *, exact: bool = False, limit: int | None = 1000) -> Sending:
    """With `exact`, any rewrite is a finding. `limit` findings of each code are built, the rest counted."""
    sender = _Sender(schema, exact, limit)
    sender.sending.findings += document.skipped_by_cli()
    for number, record in enumerate(document.records):
        sender.take(number, record)
    document.forget_records()
    return sender.finish()


class _Sender:
    def __init__(self, schema: Schema, exact: bool, limit: int | None) -> None:
        self.sending = Sending()
        self._schema = schema
        self._reader = RecordReader(schema, exact)
        self._findings = LimitedFindings(limit)
        self._mistakes: dict[str, Finding] = {}  # each cause's first finding
        self._repeats: Counter[str] = Counter()
        self._no_records = 0  # past the limit
        self._request, self._count, self._bytes = -1, 0, 0

    def take(self, number: int, record: Any) -> None:
        if type(record) is not dict:
            self._no_record(number, record, _NO_OBJECT)
        elif "proposedSnapshot" in record:
            self._read(number, record)
        elif "aspect" in record:
            if cause := mistakes.missing_wrapper(record["aspect"]):
                self._mistake(number, record, cause)
            else:
                self._read(number, record)
        elif "bucket" in record:
            message = "the CLI drops a usage bucket; write `datasetUsageStatistics`"
            self._note(number, record, [Code.VALUE_LOST.finding(message)])
        elif record and (cause := mistakes.other_format(record, self._schema)):
            self._mistake(number, record, cause)
        else:
            self._no_record(number, record, _NO_RECORD)

    def finish(self) -> Sending:
        sending = self.sending
        sending.findings += self._findings.kept
        sending.omitted = self._findings.omitted
        for cause, finding in self._mistakes.items():
            others = self._repeats[cause] - 1
            more = f" (here and in {plural(others, 'more record')})" if others else ""
            sending.findings.append(replace(finding, message=cause + more))
        if self._no_records:
            sending.omitted[Code.RECORD_INVALID, "error"] += self._no_records
        uses = Counter(self._reader.rewrites)
        sending.rewrites = Counter({name: uses[name] for name in REWRITES if name in uses})
        return sending

    def _read(self, number: int, record: dict[str, Any]) -> None:
        reader = self._reader
        try:
            if "proposedSnapshot" in record:
                self._queue(reader.snapshot(number, record))
            else:
                self._queue([reader.proposal(number, record)])
        except GateError as error:
            self._note(number, record, error.findings)
            if isinstance(error, Aborted) and self.sending.aborted_at is None:
                self.sending.aborted_at = number
        if reader.losses:
            self._note(number, record, reader.losses)
            reader.losses.clear()

    def _queue(self, proposals: list[Proposal]) -> None:
        starts_batch = self.sending.written % _RECORDS_A_BATCH == 0
        for proposal in proposals:
            size = proposal.size + _ENVELOPE_BYTES
            if starts_batch or self._count == _PROPOSALS_A_REQUEST or self._bytes + size > _BYTES_A_REQUEST:
                starts_batch = False
                self._request, self._count, self._bytes = self._request + 1, 0, 0
            proposal.request = self._request
            self._count += 1
            self._bytes += size
        self.sending.proposals += proposals
        self.sending.written += 1

    def _mistake(self, number: int, record: dict[str, Any], cause: str) -> None:
        """One wrong idea of the format spoils every record, and is one finding."""
        self._repeats[cause] += 1
        if cause not in self._mistakes:
            self._mistakes[cause] = _in_record(Code.RECORD_INVALID.finding(cause), number, record)

    def _no_record(self, number: int, record: Any, message: str) -> None:
        """A small file can hold millions of these, so past the limit they cost one addition."""
        if self._no_records or self._findings.is_full(Code.RECORD_INVALID):
            self._no_records += 1
        else:
            self._note(number, record, [Code.RECORD_INVALID.finding(message)])

    def _note(self, number: int, record: Any, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if self._findings.is_full(finding.code, finding.severity):
                self._findings.omit(finding.code, finding.severity)
            else:
                self._findings.add(_in_record(finding, number, record))


def _in_record(finding: Finding, number: int, record: Any) -> Finding:
    texts = {key: item for key, item in record.items() if type(item) is str} if type(record) is dict else {}
    urn, aspect = finding.urn or texts.get("entityUrn"), finding.aspect or texts.get("aspectName")
    return replace(finding, record=number, urn=urn or None, aspect=aspect or None)
