"""Analyses files, apart or as one ingestion, on top of what was stored before them."""

import gc
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from gate._analysis.analysis import Analysis, analyse
from gate._codes import Code, Finding, GateError, Severity
from gate._files.document import Document
from gate._lint.sources import Source
from gate._results import Replaced
from gate._schema.types import Schema


@dataclass
class Found:
    """One file's findings, before `--allow`, `--strict` and the baseline."""

    source: Source
    findings: list[Finding]
    omitted: Mapping[tuple[Code, Severity], int] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # for `Checked`; empty if the file could not be read


class Past(NamedTuple):
    preload: Analysis | None
    previous: list[Analysis]
    edits: list[Analysis]


class Ingestion:
    """Its methods give None for JSON that a folder holds and that is not metadata."""

    def __init__(self, schema: Schema, limit: int | None) -> None:
        self.schema, self._limit = schema, limit
        self._stored: Analysis | None = None
        self.replaced: list[Replaced] = []

    def alone(self, source: Source, *, store: bool = False) -> Found | None:
        """With `store`, later files find what this one writes."""
        with collector_paused():
            if not isinstance(document := _read(source), Document):
                return document
            analysis = analyse(document, self.schema, after=self._stored, limit=self._limit)
        if store:
            self._stored = analysis
        facts = {"records": len(document.records), "proposals": len(analysis.proposals)}
        return Found(source, analysis.findings, analysis.omitted, facts | _remarks(analysis))

    def together(self, sources: Sequence[Source], past: Past | None = None) -> list[Found | None]:
        """With a `past`, the files are a new release, and what it does to that past is found too."""
        with collector_paused():
            read = list(map(_read, sources))
            if not (documents := [each for each in read if isinstance(each, Document)]):
                return [each for each in read if not isinstance(each, Document)]
            # No limit: a finding that was only counted could not be laid to its file.
            analysis = analyse(documents, self.schema, after=self._stored)
            findings = analysis.findings
            # All that a broken file holds would seem to be left behind.
            if past and not any(isinstance(each, Found) for each in read):
                findings = findings + self._compare(past, analysis)
        shares = _shares(analysis, findings, {source.name: source for source in sources})
        return [shares[each.name] if isinstance(each, Document) else each for each in read]

    def store_past(
        self, previous: Sequence[Document], edits: Sequence[Source]
    ) -> tuple[Past, list[Found | None]]:
        """A fault of the previous release is history, and just lost. One in the edits is to be mended."""
        past = Past(self._stored, [], [])
        if previous:
            self._stored = analyse(previous, self.schema, after=self._stored, limit=0)
            past.previous.append(self._stored)
        faults = []
        for source in edits:
            if found := self.alone(source, store=True):
                found.findings = [finding for finding in found.findings if finding.severity == "error"]
                found.omitted = {kind: count for kind, count in found.omitted.items() if kind[1] == "error"}
            if found and found.facts and self._stored:
                past.edits.append(self._stored)
            faults.append(found)
        return past, faults

    def _compare(self, past: Past, subject: Analysis) -> list[Finding]:
        from gate._upgrade import Comparison

        comparison = Comparison(self.schema, *past, subject)
        self.replaced = comparison.replaced()
        return comparison.findings()


def _read(source: Source) -> Document | Found | None:
    try:
        return source.read()
    except GateError as error:
        return Found(source, [replace(finding, file=source.name) for finding in error.findings])


def _remarks(analysis: Analysis) -> dict[str, Any]:
    return {"rewrites": dict(analysis.rewrites), "undefined_targets": analysis.undefined_targets}


def _shares(
    analysis: Analysis, findings: Sequence[Finding], sources: Mapping[str, Source]
) -> dict[str, Found]:
    """Each file's part of one ingestion. What is said of the whole goes with the last."""
    proposals = Counter(proposal.record for proposal in analysis.proposals)
    shares, first = {}, 0
    for document in analysis.documents:
        records = range(first, first := first + len(document.records))
        facts = {"records": len(records), "proposals": sum(map(proposals.__getitem__, records))}
        last = shares[document.name] = Found(sources[document.name], [], facts=facts)
    last.facts |= _remarks(analysis)
    for finding in findings:
        shares.get(finding.file or "", last).findings.append(finding)
    return shares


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
