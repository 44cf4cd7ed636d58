"""Analyses files, apart or as one ingestion, on top of what was stored before them."""

import gc
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gate._analysis.analysis import Analysis, analyse
from gate._analysis.release import stored_of
from gate._codes import Code, Finding, GateError, Severity
from gate._files.document import Document
from gate._lint.sources import Source, read_release
from gate._schema.types import Schema

if TYPE_CHECKING:
    from gate._results import Replaced

# Of one code and severity, where findings must be built to be laid to a file or held against a baseline.
SORTING_LIMIT = 200_000


@dataclass
class Found:
    """One file's findings, before `--allow`, `--strict` and the baseline."""

    source: Source
    findings: list[Finding]
    omitted: Mapping[tuple[Code, Severity], int] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # for `Checked`; empty if the file could not be read


@contextmanager
def collector_paused() -> Iterator[None]:
    """A file is millions of objects without a cycle; searching them for one only costs time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class Ingestion:
    """Its methods give None for JSON that a folder holds and that is not metadata."""

    def __init__(self, schema: Schema, limit: int) -> None:
        self.schema, self._limit = schema, limit
        self._stored: Analysis | None = None
        self.replaced: list[Replaced] = []

    @collector_paused()
    def alone(self, source: Source, *, store: bool = False) -> Found | None:
        """With `store`, later files find what this one writes."""
        if not isinstance(document := _read(source), Document):
            return document
        analysis = analyse(document, self.schema, after=self._stored, limit=self._limit)
        if store:
            self._stored = analysis
        facts = {"records": document.count, "proposals": len(analysis.proposals)}
        return Found(source, analysis.findings, analysis.omitted, facts | _remarks(analysis))

    @collector_paused()
    def together(self, sources: Sequence[Source]) -> list[Found | None]:
        return _Played(sources, self.schema, self._stored).shares()

    @collector_paused()
    def upgrade(
        self, previous: Path | None, variant: str | None, edits: Sequence[Source], sources: Sequence[Source]
    ) -> tuple[list[Found | None], list[Found | None]]:
        """The findings of the edits, and of the new release. The previous one's faults are history."""
        from gate._upgrade import Comparison

        stored, release, edited = self._stored, [], []
        if previous:
            release = stored_of(read_release(previous, variant), self.schema, stored)
            stored = release[-1] if release else stored
        faults: list[Found | None] = []
        for source in edits:  # one by one, since a later edit may well undo an earlier one
            played = _Played([source], self.schema, stored)
            played.findings = [finding for finding in played.findings if finding.severity == "error"]
            faults += played.shares()
            if played.analysis:
                edited.append(stored := played.analysis)
        subject = _Played(sources, self.schema, stored)
        # All that a broken file holds would seem to be left behind.
        if subject.analysis and not any(isinstance(each, Found) for each in subject.read):
            comparison = Comparison(self.schema, self._stored, release, edited, subject.analysis)
            subject.findings += comparison.findings()
            self.replaced = comparison.replaced()
        return faults, subject.shares()


class _Played:
    """Several files as one ingestion."""

    def __init__(self, sources: Sequence[Source], schema: Schema, stored: Analysis | None) -> None:
        self._sources, self.read = sources, list(map(_read, sources))
        documents = [each for each in self.read if isinstance(each, Document)]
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
                each = last = by_name[source.name] = Found(source, [], facts=facts)
            shares.append(each)
        if self.analysis:
            last.facts |= _remarks(self.analysis)
            last.omitted = self.analysis.omitted
        for finding in self.findings:
            by_name.get(finding.file or "", last).findings.append(finding)
        return shares


def _read(source: Source) -> Document | Found | None:
    try:
        return source.read()
    except GateError as error:
        return Found(source, [replace(finding, file=source.name) for finding in error.findings])


def _remarks(analysis: Analysis) -> dict[str, Any]:
    return {"rewrites": dict(analysis.rewrites), "undefined_targets": analysis.undefined_targets}
