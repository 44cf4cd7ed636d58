"""Runs one `check`: `gather_inputs` gives each file its role, and `lint` turns the files into a report."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gate.checks.lint.analyser import MATCHING_LIMIT, FileAnalyser, FileFindings
from gate.checks.lint.baseline import Baseline
from gate.checks.lint.baseline_entries import Entries, entries_for, match_findings
from gate.checks.lint.input_files import (
    STDIN,
    InputFile,
    Pattern,
    Selection,
    find_files,
    find_files_apart_from,
)
from gate.checks.lint.report import FINDINGS_LIMIT, CheckedFile, CheckReport
from gate.checks.lint.stored_files import (
    EDITS,
    PRELOAD,
    StoredFiles,
    parse_git_ref,
    read_release,
    read_stored_files,
)
from gate.checks.lint.workers import map_in_parallel
from gate.finding_policy import SeverityPolicy
from gate.findings import Code, Exit, Finding
from gate.host.garbage_collection import collector_paused
from gate.host.redaction import Redactor
from gate.model.schema.types import Schema
from gate.model.sdk.schema import load_schema
from gate.release import MODELLED, Release
from gate.step import redact_and_shorten

_BASELINE_HINT = "`--baseline FILE --update-baseline` accepts today's findings, so that only new ones fail."


@dataclass(frozen=True)
class CheckInputs:
    """The files of one `check`, by their roles."""

    paths: Sequence[Path]  # as the user gave them
    selection: Selection  # every file that those paths lead to
    subjects: list[InputFile]  # the files to check, which are not read yet
    preloads: StoredFiles
    previous: StoredFiles
    edits: StoredFiles
    from_hook: bool = False  # the paths are a commit's changed files, of which none need be metadata
    # With `--previous git:REF`, for independent files: their earlier versions, and the files that are gone.
    earlier: dict[str, StoredFiles] = field(default_factory=dict)
    gone: Sequence[tuple[InputFile, Finding]] = ()
    notes: Sequence[str] = ()

    @property
    def is_upgrade(self) -> bool:
        """Return whether `--previous` or `--edits` gave any file, which makes this a check of an upgrade."""
        return bool(self.previous.files or self.edits.files)


class _FileResult(NamedTuple):
    """One file's findings after the baseline and the policy, with what the baseline needs to know."""

    path: Path
    checked: CheckedFile
    entries: Entries | None  # to write under `--update-baseline`, or else the stale ones; None if unknown
    has_metadata: bool


def gather_inputs(
    paths: Sequence[Path],
    *,
    exclude: Sequence[Pattern],
    preload: Sequence[Path],
    previous: Path | None,
    variant: str | None,
    edits: Sequence[Path],
    baseline: Baseline | None,
    together: bool = False,
    from_hook: bool = False,
) -> CheckInputs:
    """Find the files that `gms-gate check` must check, and read those that count as ingested before them.

    The latter are the preloads, the producer's previous release and users' edits. `variant` picks a file if
    `previous` is a bundle. If a folder among `paths` contains any of them, or the baseline, they are not
    listed among the files to check. With `from_hook`, a named file counts as if a search had found it.
    """
    selection = Selection(_paths_to_search(paths, baseline), exclude, as_found=from_hook)
    ref = parse_git_ref(previous)
    if ref is not None:
        previous = None
    other_roles = [*selection.groups, *(find_files([path]) for path in (previous, *edits) if path)]
    with collector_paused():
        preloads = read_stored_files(preload, PRELOAD)
        edited = read_stored_files(edits, EDITS, other_roles)
        old_release = read_release(previous, variant, others=other_roles) if previous else StoredFiles()

    taken = {*preloads.files, *edited.files}
    if previous and os.path.realpath(previous) not in map(os.path.realpath, paths):
        taken |= {file.real_path for file in find_files_apart_from(previous, selection.groups)}
    baseline_file = os.path.realpath(baseline.path) if baseline else None
    subjects = [
        file
        for file in selection.files
        if file.real_path != baseline_file and (file.named or file.real_path not in taken)
    ]
    if ref is None:
        return CheckInputs(paths, selection, subjects, preloads, old_release, edited, from_hook)

    from gate.checks.lint.committed_files import read_committed_files  # most checks have no use for git

    with collector_paused():
        committed = read_committed_files(
            ref,
            selection.paths,
            subjects,
            exclude=exclude,
            other_roles={*taken, baseline_file or ""},
            together=together or bool(edits),
        )
    return CheckInputs(
        paths,
        selection,
        subjects,
        preloads,
        committed.release,
        edited,
        from_hook,
        earlier=committed.earlier,
        gone=committed.gone,
        notes=committed.notes,
    )


def _paths_to_search(paths: Sequence[Path], baseline: Baseline | None) -> Sequence[Path]:
    """Return `paths`, or the files in the baseline if it is the only path.

    A pre-commit hook names only the files that have changed, and that may be the baseline alone.
    """
    if baseline and [os.path.realpath(path) for path in paths] == [os.path.realpath(baseline.path)]:
        return baseline.existing_files() or paths
    return paths


@cache  # a test suite checks many files in one process
def load_release_schema(release: str | None) -> Schema:
    """Load the schema of a DataHub release, written like `1.6.0` or `v1.6`. None means the locked one."""
    return load_schema(MODELLED.version if release is None else release)


def _describe_other_schema(release: Release) -> str:
    """Return the note for a check with another release's schema. It names an SDK with another number."""
    cli = release.pairing.cli
    origin = release.tag if cli == release.version else f"acryl-datahub {cli}, paired with {release.tag}"
    return f"The schema is that of {origin}; the rules beyond it are {MODELLED.tag}'s."


def lint(
    inputs: CheckInputs,
    schema: Schema,
    policy: SeverityPolicy,
    baseline: Baseline | None,
    *,
    together: bool = False,
    limit: int = FINDINGS_LIMIT,
) -> CheckReport:
    """Check the files and return the report. If the baseline was opened for an update, rewrite it.

    With `together`, the files are one ingestion. Past `limit` findings of a code in a file, the rest may be
    only counted.
    """
    analyser = FileAnalyser(schema, MATCHING_LIMIT if baseline else limit)
    of_stored, by_subject = _check_files(inputs, analyser, policy, baseline, together=together)
    of_subjects = [result for result in by_subject if result]
    results = of_stored + of_subjects

    skipped = [*inputs.preloads.skipped, *inputs.previous.skipped, *inputs.edits.skipped]
    skipped += [file.name for file, result in zip(inputs.subjects, by_subject, strict=True) if not result]
    distinct_skipped = list(dict.fromkeys(skipped))
    report = CheckReport(
        [result.checked for result in results],
        distinct_skipped,
        notes=[*inputs.notes, *analyser.notes],
        replaced=analyser.replaced,
    )

    files_read = {os.path.realpath(result.path) for result in results} | inputs.previous.files.keys()
    if baseline:
        files_read.add(os.path.realpath(baseline.path))
    if not inputs.from_hook:
        report.general += inputs.selection.report_empty_paths(files_read)
    # Neither `--allow` nor the baseline turns a check of nothing into a pass.
    if not (report.exit_status or inputs.from_hook or any(result.has_metadata for result in of_subjects)):
        where = ", ".join(map(str, inputs.paths))
        report.general.append(Code.NO_RECORDS.finding(f"there is no metadata to check in {where}"))

    if baseline and baseline.is_updating:
        _update_baseline(baseline, results, inputs.paths, report)
    elif baseline and of_subjects:
        _report_stale_entries(baseline, results, inputs.paths, policy, report)
    elif report.exit_status is Exit.WRONG and any(not result.checked.named for result in of_subjects):
        report.notes.append(_BASELINE_HINT)
    if any(result.path.suffix == ".gz" for result in of_subjects):
        report.notes.append("The CLI reads no gzip: unpack a `.json.gz` file before it is ingested.")
    if schema.release != MODELLED.version:
        report.notes.append(_describe_other_schema(Release(schema.release)))
    return report


def _check_files(
    inputs: CheckInputs,
    analyser: FileAnalyser,
    policy: SeverityPolicy,
    baseline: Baseline | None,
    *,
    together: bool,
) -> tuple[list[_FileResult], list[_FileResult | None]]:
    """Analyse all the files of `gms-gate check`, and apply the baseline and the severity policy to each.

    Return two lists: the results of the preloads, users' edits and the files that are gone, and a result for
    each file to check, which is None if the file is not metadata.
    """

    def to_result(found: FileFindings | None) -> _FileResult | None:
        return _apply_baseline_and_policy(found, baseline, policy) if found else None

    def fails_check(found: FileFindings) -> bool:
        return _apply_baseline_and_policy(found, baseline, policy).checked.errors > 0

    def check_alone(index: int) -> _FileResult | None:
        file = subjects[index]
        return None if file.real_path in inputs.earlier else to_result(analyser.check_alone(file))

    subjects = inputs.subjects
    of_stored = [to_result(found) for found in analyser.preload(inputs.preloads)]
    if inputs.is_upgrade:
        of_edits, of_release = analyser.check_upgrade(inputs.previous, inputs.edits, subjects, fails_check)
        of_stored += map(to_result, of_edits)
        by_subject = [to_result(found) for found in of_release]
    elif together:
        by_subject = [to_result(found) for found in analyser.check_together(subjects)]
    else:
        # A worker has no standard input. Sizes of zero keep all the work in this process.
        reads_stdin = any(file.path == STDIN for file in subjects)
        sizes = [0 if reads_stdin else file.estimated_size for file in subjects]
        by_subject = map_in_parallel(check_alone, sizes)
        for index, file in enumerate(subjects):  # not in a worker, since the analyser gathers notes
            if earlier := inputs.earlier.get(file.real_path):
                _, [found] = analyser.check_upgrade(
                    earlier, inputs.edits, [file], fails_check, is_one_of_many=True
                )
                by_subject[index] = to_result(found)
        of_stored += (to_result(FileFindings(file, [finding])) for file, finding in inputs.gone)
    return [result for result in of_stored if result], by_subject


def _apply_baseline_and_policy(
    found: FileFindings, baseline: Baseline | None, policy: SeverityPolicy
) -> _FileResult:
    """Drop a file's findings that the baseline accepts, and apply `--allow` and `--strict` to the rest.

    The result also has the file's unused baseline entries, or its new ones if the baseline is being updated.
    """
    source = found.source
    file_policy = policy.for_file(source.path)
    findings = found.findings
    entries = None
    if baseline and baseline.is_updating:
        accepted = entries_for(finding for finding in findings if finding.code not in file_policy.allow)
        findings = match_findings(findings, accepted).new
        if found.was_read or accepted:
            entries = accepted
    elif baseline:
        applicable = baseline.entries_that_apply(source.path)
        match = match_findings(findings, applicable)
        findings = match.new
        if found.was_read:
            entries = baseline.entries_of_file(source.path) - (applicable - match.unused)
    checked = CheckedFile.from_findings(
        source.name,
        findings,
        file_policy,
        omitted=found.omitted,
        baselined=len(found.findings) - len(findings),
        named=source.named,
        **found.facts,
    )
    return _FileResult(source.path, checked, entries, found.has_metadata)


def _entries_by_key(baseline: Baseline, results: Sequence[_FileResult]) -> dict[str, Entries]:
    """Map each checked file's path, as the baseline spells it, to the baseline entries in the file's result.

    A result whose entries are None is skipped.
    """
    return {baseline.key(result.path): result.entries for result in results if result.entries is not None}


def _update_baseline(
    baseline: Baseline, results: Sequence[_FileResult], searched: Sequence[Path], report: CheckReport
) -> None:
    """Rewrite the baseline file to accept the current findings, and add a note about it to the report.

    If the report still has an error, the file is left as it was, and the note says so.
    """
    if report.exit_status:
        report.notes.append(f"{baseline.path} is left as it was, since not everything could be checked.")
        return
    missing = baseline.find_missing_files((result.path for result in results), searched)
    baseline.update({key: Counter() for key in missing} | _entries_by_key(baseline, results))
    report.notes.append(baseline.describe_size())


def _report_stale_entries(
    baseline: Baseline,
    results: Sequence[_FileResult],
    searched: Sequence[Path],
    policy: SeverityPolicy,
    report: CheckReport,
) -> None:
    """Add a finding to the report for each entry of the baseline that matches no finding any more."""
    missing = baseline.find_missing_files((result.path for result in results), searched)
    unused = _entries_by_key(baseline, results) | {key: baseline.files[key] for key in missing}
    redactor = Redactor()
    stale = list(policy.apply(baseline.warn_of_stale(unused, of_format_1=False)))
    # An earlier release wrote these, and may have reported what this one does not. `--strict` spares them.
    stale += SeverityPolicy(policy.allow).apply(baseline.warn_of_stale(unused, of_format_1=True))
    report.general += (redact_and_shorten(finding, redactor) for finding in stale)
    if not baseline.path.exists():
        report.notes.append(f"There is no baseline at {baseline.path} yet; `--update-baseline` writes it.")
