"""Analyses files, apart or as one ingestion, on top of what was stored before them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from gate.checks.lint.descriptions import Description
from gate.checks.lint.sources import InputFile
from gate.checks.losses.analysis import Analysis, analyse
from gate.checks.losses.release import left_out_note, stored_of
from gate.findings import Code, Finding, GateError, Severity
from gate.host.garbage_collection import collector_paused
from gate.model.client.document import Document
from gate.model.client.recognition import has_a_record
from gate.model.schema.types import Schema

if TYPE_CHECKING:
    from gate.result import Replaced

# Of one code and severity, where findings must be built to be laid to a file or held against a baseline.
SORTING_LIMIT = 200_000


@dataclass
class Found:
    """One file's findings, before `--allow`, `--strict` and the baseline."""

    source: InputFile
    findings: list[Finding]
    omitted: Mapping[tuple[Code, Severity], int] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # for `Checked`; empty if the file could not be read
    holds_metadata: bool = False


# A file with its records, or with why it cannot be read, or with None if it is unrelated.
_File = tuple[InputFile, Document | Found | None]


class FileAnalyser:
    """Its methods give None for JSON that a folder holds and that is not metadata."""

    def __init__(self, schema: Schema, limit: int) -> None:
        self.schema, self._limit = schema, limit
        self._stored: Analysis | None = None
        self.replaced: list[Replaced] = []
        self.notes: list[str] = []

    @collector_paused()
    def preload(self, preloads: Description) -> list[Found]:
        """Check each file and store it, so that later files find what it writes."""
        found = []
        for source, document in preloads.files.values():
            self._stored = analyse(document, self.schema, after=self._stored, limit=self._limit)
            found.append(_found(source, self._stored, holds_metadata=True))
        return found

    @collector_paused()
    def alone(self, source: InputFile) -> Found | None:
        if not isinstance(document := _read(source), Document):
            return document
        holds_metadata = has_a_record(
            document
        )  # asked first, since the analysis lets a large file's records go
        analysis = analyse(document, self.schema, after=self._stored, limit=self._limit)
        return _found(source, analysis, holds_metadata=holds_metadata)

    @collector_paused()
    def together(self, sources: Sequence[InputFile]) -> list[Found | None]:
        return _Played(_read_all(sources), self.schema, self._stored).shares()

    @collector_paused()
    def upgrade(
        self,
        previous: Description,
        edits: Description,
        sources: Sequence[InputFile],
        fails: Callable[[Found], bool],
    ) -> tuple[list[Found | None], list[Found | None]]:
        """The findings of the edits, and of the new release. The previous one's faults are history.

        `fails` tells whether a file that cannot be read fails the check, which a baseline may prevent.
        """
        from gate.checks.upgrade import UpgradeComparison

        stored, release, edited = self._stored, [], []
        if previous.documents:
            release = stored_of(previous.documents, self.schema, stored)
            stored = release[-1]
            if note := left_out_note(previous.documents, release):
                self.notes.append(note)
        faults: list[Found | None] = []
        for edit in edits.files.values():  # one by one, since a later edit may well undo an earlier one
            played = _Played([edit], self.schema, stored)
            played.findings = [finding for finding in played.findings if finding.severity == "error"]
            faults += played.shares()
            if played.analysis:
                edited.append(stored := played.analysis)
        subject = _Played(_read_all(sources), self.schema, stored)
        # All that a broken file holds would seem to be left behind, but nothing may pass uncompared.
        if subject.analysis and not any(isinstance(each, Found) and fails(each) for each in subject.read):
            comparison = UpgradeComparison(self.schema, self._stored, release, edited, subject.analysis)
            subject.findings += comparison.findings()
            self.replaced = comparison.replaced()
        return faults, subject.shares()


class _Played:
    """Several files as one ingestion."""

    def __init__(self, files: Sequence[_File], schema: Schema, stored: Analysis | None) -> None:
        self._sources, self.read = [source for source, _ in files], [content for _, content in files]
        documents = [each for each in self.read if isinstance(each, Document)]
        self._with_metadata = set(filter(has_a_record, documents))
        self.analysis = analyse(documents, schema, after=stored, limit=SORTING_LIMIT) if documents else None
        self.findings = list(self.analysis.findings) if self.analysis else []

    def shares(self) -> list[Found | None]:
        """Each file's part. What is said of the whole goes with the last."""
        proposals = Counter(each.record for each in self.analysis.proposals) if self.analysis else Counter()
        shares, by_name, first = [], {}, 0
        for source, each in zip(self._sources, self.read, strict=True):
            if isinstance(each, Document):
                records = range(first, first := first + each.count)
                facts = {"records": len(records), "proposals": sum(map(proposals.__getitem__, records))}
                last = Found(source, [], facts=facts, holds_metadata=each in self._with_metadata)
                each = by_name[source.name] = last
            shares.append(each)
        if self.analysis:
            last.facts |= _remarks(self.analysis)
            last.omitted = self.analysis.omitted
        for finding in self.findings:
            by_name.get(finding.file or "", last).findings.append(finding)
        return shares


def _read(source: InputFile) -> Document | Found | None:
    try:
        return source.read()
    except GateError as error:
        return Found(source, [replace(finding, file=source.name) for finding in error.findings])


def _read_all(sources: Iterable[InputFile]) -> list[_File]:
    return [(source, _read(source)) for source in sources]


def _found(source: InputFile, analysis: Analysis, *, holds_metadata: bool) -> Found:
    facts = {"records": analysis.document.count, "proposals": len(analysis.proposals)}
    return Found(source, analysis.findings, analysis.omitted, facts | _remarks(analysis), holds_metadata)


def _remarks(analysis: Analysis) -> dict[str, Any]:
    return {"rewrites": dict(analysis.rewrites), "undefined_targets": analysis.undefined_targets}
