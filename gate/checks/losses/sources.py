"""Maps the records of one ingestion, which are numbered across all its files, back to files and lines."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from gate.findings import Finding
from gate.model.client.document import Document
from gate.model.schema.proposal import Proposal


class SourceFiles:
    """The documents of one ingestion. A push has none, so its findings get no file and no line."""

    def __init__(self, documents: Sequence[Document] = ()) -> None:
        self.documents = documents
        # The number that each document's first record has in the ingestion.
        self.starts = list(accumulate((document.count for document in documents[:-1]), initial=0))

    def start_of_file(self, record: int) -> int:
        """Return the number of the first record in the same file as `record`, counting across all files."""
        return self.starts[self._file_index(record)]

    def describe_record(self, proposal: Proposal) -> str:
        """Name a proposal's record for a message: "record 3", or with several files "record 3 of a.json"."""
        number = f"record {proposal.record - self.start_of_file(proposal.record)}"
        if len(self.documents) > 1:
            return f"{number} of {self.documents[self._file_index(proposal.record)].name}"
        return number

    def place(self, finding: Finding) -> Finding:
        """Return a copy of the finding with the name of its metadata file and its line filled in.

        Its record number, which ran on across all the files, becomes the number within that file. A finding
        without a record, or from a push, is returned as it is.
        """
        if finding.record is None or not self.documents:
            return finding
        document = self.documents[self._file_index(finding.record)]
        record = finding.record - self.start_of_file(finding.record)
        return replace(finding, file=document.name, record=record, line=document.line(record))

    def place_in_order(self, findings: Sequence[Finding]) -> list[Finding]:
        """Return the findings with their files and lines filled in, sorted by record, errors first."""
        ordered = sorted(findings, key=lambda finding: (finding.record or 0, finding.severity != "error"))
        return [self.place(finding) for finding in ordered]

    def _file_index(self, record: int) -> int:
        """Return the position in `documents` of the file that contains the given record."""
        return bisect_right(self.starts, record) - 1


def at_proposal(finding: Finding, proposal: Proposal) -> Finding:
    """Return the finding with the record, the URN and the aspect of the proposal that it is about."""
    return replace(finding, record=proposal.record, urn=proposal.urn or None, aspect=proposal.aspect or None)
