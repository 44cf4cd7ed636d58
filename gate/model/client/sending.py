"""Predict the requests that `datahub ingest mcps` sends for a file, and what it refuses or loses."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from gate.finding_policy import LimitedFindings
from gate.findings import Code, Finding, GateError, Severity
from gate.model.client.document import Document
from gate.model.client.rebuild import REWRITES
from gate.model.client.recognition import explain_missing_wrapper, explain_other_format
from gate.model.client.records import CliCrash, RecordReader
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.progress import track
from gate.text import plural

_RECORDS_PER_BATCH = 100
_PROPOSALS_PER_REQUEST = 200
_BYTES_PER_REQUEST = 15 * 2**20
_ENVELOPE_BYTES = 500  # roughly; a request is cut at the right proposal unless it is nearly full

_NO_OBJECT = "a record must be a JSON object"
_NO_RECORD = "the record has neither `aspect` nor `proposedSnapshot`"


@dataclass
class Sending:
    """Hold what the CLI would send for one file, and the findings about what it would refuse or lose."""

    proposals: list[Proposal] = field(default_factory=list)  # in file order, snapshots split
    findings: list[Finding] = field(default_factory=list)
    omitted: Counter[tuple[Code, Severity]] = field(default_factory=Counter)  # counts past the limit
    written: int = 0  # the number of records that the CLI sends
    rewrites: Counter[str] = field(default_factory=Counter)
    aborted_at: int | None = None  # the CLI crashes on this record; later ones are read here all the same

    @property
    def requests(self) -> list[list[Proposal]]:
        """Group the proposals by the request that carries them.

        The real CLI may group them otherwise, if it delays a record until an earlier one of its entity is
        answered.
        """
        requests: dict[int, list[Proposal]] = {}
        for proposal in self.proposals:
            requests.setdefault(proposal.request, []).append(proposal)
        return list(requests.values())


def send(document: Document, schema: Schema, *, exact: bool = False, limit: int | None = 1000) -> Sending:
    """Predict the proposals that `datahub ingest mcps` sends for a file, and what it refuses or loses.

    Nothing is really sent. With `exact`, even a harmless change by the SDK, such as a default filled in, is a
    finding. Only `limit` findings of each code are built; the rest are counted.
    """
    sender = _Sender(schema, exact, limit)
    sender.sending.findings += document.skipped_by_cli()
    for number, record in enumerate(track(document.records, "reading record")):
        sender.add_record(number, record)
    document.forget_records()
    return sender.finish()


class _Sender:
    """Build a `Sending` from a file's records, one record at a time."""

    def __init__(self, schema: Schema, exact: bool, limit: int | None) -> None:
        self.sending = Sending()
        self._schema = schema
        self._reader = RecordReader(schema, exact)
        self._findings = LimitedFindings(limit)
        self._mistakes: dict[str, Finding] = {}  # each cause's first finding
        self._records_per_mistake: Counter[str] = Counter()
        self._omitted_non_records = 0
        self._request = -1  # the number of the request being filled
        self._request_proposals = 0
        self._request_bytes = 0

    def add_record(self, number: int, record: Any) -> None:
        """Add the proposals of one item of a metadata file to the result, or report why it gives none."""
        if type(record) is not dict:
            self._report_non_record(number, record, _NO_OBJECT)
        elif "proposedSnapshot" in record:
            self._read_record(number, record)
        elif "aspect" in record:
            if cause := explain_missing_wrapper(record["aspect"]):
                self._count_format_mistake(number, record, cause)
            else:
                self._read_record(number, record)
        elif "bucket" in record:
            message = "the CLI drops a usage bucket; write `datasetUsageStatistics`"
            self._report(
                number,
                record,
                [Code.VALUE_LOST.finding(message, cure="Emit the usage as `datasetUsageStatistics` points.")],
            )
        elif not record:
            self._report_non_record(number, record, _NO_RECORD)
        elif cause := explain_other_format(record, self._schema):
            self._count_format_mistake(number, record, cause)
        else:
            self._report_non_record(number, record, _NO_RECORD)

    def finish(self) -> Sending:
        """Complete and return the `Sending`, the prediction of what the CLI sends for the file.

        It gets the findings, among them one for each wrong format that was seen, and the number of each kind
        of harmless change that the SDK makes.
        """
        sending = self.sending
        sending.findings += self._findings.kept
        sending.omitted = self._findings.omitted
        for cause, finding in self._mistakes.items():
            others = self._records_per_mistake[cause] - 1
            more = f" (here and in {plural(others, 'more record')})" if others else ""
            sending.findings.append(replace(finding, message=cause + more))
        if self._omitted_non_records:
            sending.omitted[Code.RECORD_INVALID, "error"] += self._omitted_non_records
        uses = Counter(self._reader.rewrites)
        sending.rewrites = Counter({name: uses[name] for name in REWRITES if name in uses})
        return sending

    def _read_record(self, number: int, record: dict[str, Any]) -> None:
        """Queue the proposals of a snapshot or a proposal, and report what the CLI refuses or loses of it."""
        reader = self._reader
        try:
            if "proposedSnapshot" in record:
                self._queue(reader.read_snapshot(number, record))
            else:
                self._queue([reader.read_proposal(number, record)])
        except GateError as error:
            self._report(number, record, error.findings)
            if isinstance(error, CliCrash) and self.sending.aborted_at is None:
                self.sending.aborted_at = number
        if reader.losses:
            self._report(number, record, reader.losses)
            reader.losses.clear()

    def _queue(self, proposals: list[Proposal]) -> None:
        """Add one record's proposals to the result, and assign each to a request as the CLI does."""
        starts_batch = self.sending.written % _RECORDS_PER_BATCH == 0
        for proposal in proposals:
            size = proposal.size + _ENVELOPE_BYTES
            if (
                starts_batch
                or self._request_proposals == _PROPOSALS_PER_REQUEST
                or self._request_bytes + size > _BYTES_PER_REQUEST
            ):
                starts_batch = False
                self._request += 1
                self._request_proposals = self._request_bytes = 0
            proposal.request = self._request
            self._request_proposals += 1
            self._request_bytes += size
        self.sending.proposals += proposals
        self.sending.written += 1

    def _count_format_mistake(self, number: int, record: dict[str, Any], cause: str) -> None:
        """Count an item of the file that is in the wrong format, and keep a finding for the first of them.

        Such a mistake spoils every item, so each `cause` gets a single finding.
        """
        self._records_per_mistake[cause] += 1
        if cause not in self._mistakes:
            self._mistakes[cause] = _with_record(Code.RECORD_INVALID.finding(cause), number, record)

    def _report_non_record(self, number: int, record: Any, message: str) -> None:
        """Report an item of the file that is neither a proposal nor a snapshot, as `record-invalid`.

        A small file can hold millions of these, so past the limit on findings they are only counted.
        """
        if self._omitted_non_records or self._findings.is_full(Code.RECORD_INVALID):
            self._omitted_non_records += 1
        else:
            self._report(number, record, [Code.RECORD_INVALID.finding(message)])

    def _report(self, number: int, record: Any, findings: Iterable[Finding]) -> None:
        """Add findings about the file's item `number`, or only count those whose code has too many."""
        for finding in findings:
            if self._findings.is_full(finding.code, finding.severity):
                self._findings.omit(finding.code, finding.severity)
            else:
                self._findings.add(_with_record(finding, number, record))


def _with_record(finding: Finding, number: int, record: Any) -> Finding:
    """Return the finding with the record's number, and with the record's URN and aspect if it has none."""
    texts = {key: item for key, item in record.items() if type(item) is str} if type(record) is dict else {}
    urn = finding.urn or texts.get("entityUrn")
    aspect = finding.aspect or texts.get("aspectName")
    return replace(finding, record=number, urn=urn or None, aspect=aspect or None)
