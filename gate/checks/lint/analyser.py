"""Analyses files, one by one or as one ingestion, on top of what was stored before them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from gate.checks.lint.input_files import InputFile
from gate.checks.lint.report import FINDINGS_LIMIT
from gate.checks.lint.stored_files import StoredFiles
from gate.checks.losses.analysis import Analysis, analyse, analyse_previous_release, describe_left_out_records
from gate.findings import Code, Finding, GateError, Severity
from gate.host.garbage_collection import collector_paused
from gate.model.client.document import Document
from gate.model.client.recognition import has_a_record
from gate.model.schema.types import Schema
from gate.progress import doing, track

if TYPE_CHECKING:
    from gate.result import Replaced

# The most findings kept of one code and severity with a baseline, or when files are checked together.
# It is high because a finding that is only counted cannot be matched to an entry, or to its file.
MATCHING_LIMIT = 200_000


@dataclass
class FileFindings:
    """The findings of one file, before `--allow`, `--strict` and the baseline are applied."""

    source: InputFile
    findings: list[Finding]
    omitted: Mapping[tuple[Code, Severity], int] = field(default_factory=dict)  # past the limit
    facts: dict[str, Any] = field(default_factory=dict)  # fields of its `CheckedFile`, such as `records`
    has_metadata: bool = False

    @property
    def was_read(self) -> bool:
        return bool(self.facts)


# A file with its records, or with the findings that say why it cannot be read, or None if it is unrelated.
_ReadFile = tuple[InputFile, Document | FileFindings | None]


class FileAnalyser:
    """Finds what DataHub would lose of files. Preloads that it has stored count for every later file.

    Its methods return None in the place of a file that was found in a folder and is not metadata.
    """

    def __init__(self, schema: Schema, limit: int) -> None:
        self._schema = schema
        self._limit = limit  # of the findings of one code and severity in a file
        self._preloaded: Analysis | None = None
        # `check_upgrade` fills in these two for the report.
        self.replaced: list[Replaced] = []
        self.notes: list[str] = []

    @collector_paused()
    def preload(self, preloads: StoredFiles) -> list[FileFindings]:
        """Analyse each preload file and return its findings.

        Later files are checked as if they were ingested after the preloads.
        """
        results = []
        for source, document in preloads.files.values():
            self._preloaded = analyse(document, self._schema, after=self._preloaded, limit=self._limit)
            results.append(_summarise(source, self._preloaded, has_metadata=True))
        return results

    @collector_paused()
    def check_alone(self, source: InputFile) -> FileFindings | None:
        """Check one file as if nothing but the preloads had been ingested before it."""
        content = _read(source)
        if not isinstance(content, Document):
            return content
        has_metadata = has_a_record(content)  # asked first, since the analysis may free the records
        analysis = analyse(content, self._schema, after=self._preloaded, limit=self._limit)
        if self._limit < FINDINGS_LIMIT and _may_have_omitted_consequences(analysis):
            analysis = analyse(content, self._schema, after=self._preloaded, limit=FINDINGS_LIMIT)
        return _summarise(source, analysis, has_metadata=has_metadata)

    @collector_paused()
    def check_together(self, sources: Sequence[InputFile]) -> list[FileFindings | None]:
        """Check the files as one ingestion, in their order, and return the findings of each."""
        return _JointAnalysis(_read_all(sources), self._schema, self._preloaded).split_by_file()

    @collector_paused()
    def check_upgrade(
        self,
        previous: StoredFiles,
        edits: StoredFiles,
        sources: Sequence[InputFile],
        fails_check: Callable[[FileFindings], bool],
        *,
        is_one_of_many: bool = False,
    ) -> tuple[list[FileFindings | None], list[FileFindings | None]]:
        """Check a new release's files, `sources`, as if ingested after the previous one and users' edits.

        Return the errors in the files of edits, and the findings of the new release, which include what the
        upgrade overwrites or leaves behind. Faults of the previous release are not reported. `fails_check`
        says whether an unreadable file fails, which a baseline may prevent. `is_one_of_many` is for an
        independent file, whose notes must name it.
        """
        from gate.checks.upgrade.comparison import UpgradeComparison  # most checks have no use for it

        stored = self._preloaded
        old_release = []
        if previous.documents:
            with doing("the previous release"):
                old_release = analyse_release(previous, self._schema, stored)
            stored = old_release[-1] if old_release else stored
            if note := describe_left_out_records(previous.documents, old_release):
                self.notes.append(f"{sources[0].name}: {note}" if is_one_of_many else note)

        edit_analyses = []
        edit_errors: list[FileFindings | None] = []
        for file in edits.files.values():  # one by one, since a later edit may well undo an earlier one
            edit = _JointAnalysis([file], self._schema, stored)
            edit.findings = [finding for finding in edit.findings if finding.severity == "error"]
            edit_errors += edit.split_by_file()
            if edit.analysis:
                stored = edit.analysis
                edit_analyses.append(stored)

        new_release = _JointAnalysis(_read_all(sources), self._schema, stored)
        # Everything in an unreadable file would seem to be left behind. So the comparison is skipped,
        # but only if that file fails the check: nothing may pass without being compared.
        if new_release.analysis and not any(map(fails_check, new_release.unreadable)):
            with doing("comparing the releases"):
                comparison = UpgradeComparison(
                    self._schema, self._preloaded, old_release, edit_analyses, new_release.analysis
                )
                new_release.findings += comparison.findings()
            self.replaced = _add_up([*self.replaced, *comparison.replaced()])
        return edit_errors, new_release.split_by_file()


def analyse_release(release: StoredFiles, schema: Schema, after: Analysis | None) -> list[Analysis]:
    """Ingest a previous release into the model. Unless it is from git, raise if nothing is stored."""
    try:
        return analyse_previous_release(release.documents, schema, after)
    except GateError as error:
        if release.must_be_storable or error.findings[0].code is not Code.USAGE:
            raise
        return []


def _add_up(rows: Iterable["Replaced"]) -> list["Replaced"]:
    """Merge the rows that name the same aspect of the same entity type, and sort them."""
    merged: dict[tuple[str, str], Replaced] = {}
    for row in rows:
        key = row.entity_type, row.aspect
        merged[key] = replace(row, entities=row.entities + merged[key].entities) if key in merged else row
    return [merged[key] for key in sorted(merged)]


class _JointAnalysis:
    """The analysis of several files as one ingestion. `analysis` is None if none of them could be read."""

    def __init__(self, files: Sequence[_ReadFile], schema: Schema, stored: Analysis | None) -> None:
        self._files = files
        self.unreadable = [content for _, content in files if isinstance(content, FileFindings)]
        documents = [content for _, content in files if isinstance(content, Document)]
        self._with_metadata = {document for document in documents if has_a_record(document)}
        self.analysis = analyse(documents, schema, after=stored, limit=MATCHING_LIMIT) if documents else None
        self.findings = list(self.analysis.findings) if self.analysis else []

    def split_by_file(self) -> list[FileFindings | None]:
        """Divide the findings and record counts of files analysed together into one result per file.

        A finding that names none of the files goes to the last readable one.
        """
        proposals = self.analysis.proposals if self.analysis else []
        proposals_by_record = Counter(proposal.record for proposal in proposals)
        results: list[FileFindings | None] = []
        results_by_name = {}
        start = 0  # records are numbered on from one file to the next
        for source, content in self._files:
            if not isinstance(content, Document):
                results.append(content)
                continue
            records = range(start, start + content.count)
            start = records.stop
            facts = {"records": len(records), "proposals": sum(map(proposals_by_record.__getitem__, records))}
            last = FileFindings(source, [], facts=facts, has_metadata=content in self._with_metadata)
            results_by_name[source.name] = last
            results.append(last)
        if self.analysis:
            last.facts |= _rewrites_and_targets(self.analysis)
            last.omitted = self.analysis.omitted
        for finding in self.findings:
            results_by_name.get(finding.file or "", last).findings.append(finding)
        return results


def _may_have_omitted_consequences(analysis: Analysis) -> bool:
    """Return whether findings over the limit may be consequences, which only a built finding can show."""
    return any(
        finding.follows and analysis.omitted[finding.code, finding.severity] for finding in analysis.findings
    )


def _read(source: InputFile) -> Document | FileFindings | None:
    """Parse a metadata file and return it, or return the findings that say why it cannot be read.

    Return None for a file that a folder or a glob led to and that is not metadata.
    """
    try:
        return source.read()
    except GateError as error:
        return FileFindings(source, [replace(finding, file=source.name) for finding in error.findings])


def _read_all(sources: Iterable[InputFile]) -> list[_ReadFile]:
    """Pair each file with the result of reading it."""
    return [(source, _read(source)) for source in track(list(sources), "file")]


def _summarise(source: InputFile, analysis: Analysis, *, has_metadata: bool) -> FileFindings:
    """Return the findings and counts of a file that was analysed on its own."""
    facts = {"records": analysis.document.count, "proposals": len(analysis.proposals)}
    return FileFindings(
        source, analysis.findings, analysis.omitted, facts | _rewrites_and_targets(analysis), has_metadata
    )


def _rewrites_and_targets(analysis: Analysis) -> dict[str, Any]:
    """Return an analysis's `rewrites` and `undefined_targets` as keyword arguments for `CheckedFile`.

    They are the counts of values that DataHub's CLI is known to change, and the URNs that lineage points to
    but the metadata does not define.
    """
    return {"rewrites": dict(analysis.rewrites), "undefined_targets": analysis.undefined_targets}
