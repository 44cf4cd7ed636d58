"""The files of one ingestion, through which records are numbered on, and the findings placed in them."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from gate.findings import Code, Finding, Severity
from gate.model.client.document import Document
from gate.model.schema.proposal import Proposal

Kind = tuple[Code, Severity]


class Sources:
    """Without documents, records are those of a push, and have no place."""

    def __init__(self, documents: Sequence[Document] = ()) -> None:
        self.documents = documents
        self.starts = list(accumulate((each.count for each in documents[:-1]), initial=0))

    def start_of(self, record: int) -> int:
        return self.starts[self._index(record)]

    def name(self, proposal: Proposal) -> str:
        number = f"record {proposal.record - self.start_of(proposal.record)}"
        if len(self.documents) > 1:
            return f"{number} of {self.documents[self._index(proposal.record)].name}"
        return number

    def place(self, finding: Finding) -> Finding:
        if finding.record is None or not self.documents:
            return finding
        document = self.documents[self._index(finding.record)]
        record = finding.record - self.start_of(finding.record)
        return replace(finding, file=document.name, record=record, line=document.line(record))

    def place_in_order(self, findings: Sequence[Finding]) -> list[Finding]:
        """Place the findings, and sort them by record. Within one record the errors come first."""
        ordered = sorted(findings, key=lambda finding: (finding.record or 0, finding.severity != "error"))
        return [self.place(finding) for finding in ordered]

    def _index(self, record: int) -> int:
        return bisect_right(self.starts, record) - 1


def located(finding: Finding, proposal: Proposal) -> Finding:
    return replace(finding, record=proposal.record, urn=proposal.urn or None, aspect=proposal.aspect or None)
