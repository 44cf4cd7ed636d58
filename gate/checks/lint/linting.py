"""One run of `check`, from its settings to its report."""

import os
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gate.checks.lint.baseline import Baseline, Entries, entries_of, sift
from gate.checks.lint.descriptions import EDITS, PRELOAD, Description, describe, read_release
from gate.checks.lint.ingestion import SORTING_LIMIT, FileAnalyser, Found
from gate.checks.lint.report import FINDINGS_LIMIT, CheckedFile, CheckReport
from gate.checks.lint.selection import Selection
from gate.checks.lint.settings import Settings
from gate.checks.lint.sources import STDIN, InputFile, find, find_apart
from gate.checks.lint.workers import spread
from gate.findings import Code, Exit
from gate.host.garbage_collection import collector_paused
from gate.host.redaction import Redactor
from gate.model.schema.types import Schema
from gate.model.sdk.schema import RELEASES, load_schema
from gate.step import redact_and_shorten
from gate.text import plural

_BASELINE_HINT = "`--baseline FILE --update-baseline` accepts today's findings, so that only new ones fail."


class _Outcome(NamedTuple):
    path: Path
    checked: CheckedFile
    entries: Entries | None  # to write under `--update-baseline`, else the stale ones; None if unknown
    holds_metadata: bool


def lint(settings: Settings, limit: int = FINDINGS_LIMIT) -> CheckReport:
    """Findings past `limit` of a code in a file may be only counted."""
    baseline = _open_baseline(settings)
    selection = Selection(_paths(settings, baseline), settings.exclude)
    upgrade = [find([path]) for path in (settings.previous, *settings.edits) if path]
    others, previous = [*selection.groups, *upgrade], Description()
    with collector_paused():
        preloads, edits = describe(settings.preload, PRELOAD), describe(settings.edits, EDITS, others)
        if settings.previous:
            previous = read_release(settings.previous, settings.variant, others=others)
    subjects = _subjects(selection, settings, [preloads, edits])
    ingestion = FileAnalyser(schema_of(settings.datahub), SORTING_LIMIT if baseline else limit)

    def judge(found: Found | None) -> _Outcome | None:
        return _judge(found, settings, baseline) if found else None

    def fails(found: Found) -> bool:
        return bool(_judge(found, settings, baseline).checked.errors)

    before = list(map(judge, ingestion.preload(preloads)))
    if settings.previous or settings.edits:
        faults, found = ingestion.upgrade(previous, edits, subjects, fails)
        before, after = [*before, *map(judge, faults)], list(map(judge, found))
    elif settings.together:
        after = list(map(judge, ingestion.together(subjects)))
    else:
        after = spread(lambda index: judge(ingestion.alone(subjects[index])), _sizes(subjects))

    outcomes = list(filter(None, before + after))
    skipped = [*preloads.skipped, *previous.skipped, *edits.skipped]
    skipped += [source.name for source, outcome in zip(subjects, after, strict=True) if not outcome]
    report = CheckReport([outcome.checked for outcome in outcomes], list(dict.fromkeys(skipped)))
    report.replaced, report.notes = ingestion.replaced, ingestion.notes

    read = {_identity(path) for path in [settings.baseline, *(outcome.path for outcome in outcomes)] if path}
    report.general += selection.empty_paths(read | previous.files.keys())
    # Neither a waiver nor the baseline turns a check of nothing into a pass.
    if not report.exit_status and not any(outcome and outcome.holds_metadata for outcome in after):
        where = ", ".join(map(str, settings.paths))
        report.general.append(Code.NO_RECORDS.finding(f"there is no metadata to check in {where}"))
    if baseline and settings.update_baseline:
        _update(baseline, outcomes, settings, report)
    elif baseline and any(after):
        _report_stale(baseline, outcomes, settings, report)
    elif report.exit_status is Exit.WRONG and any(each and not each.checked.named for each in after):
        report.notes.append(_BASELINE_HINT)
    if any(outcome and outcome.path.suffix == ".gz" for outcome in after):
        report.notes.append("The CLI reads no gzip: unpack a `.json.gz` file before it is ingested.")
    if (release := ingestion.schema.release) != RELEASES[0]:
        report.notes.append(f"The schema is that of v{release}; the rules beyond it are v{RELEASES[0]}'s.")
    return report


@cache  # a test suite checks many files in one process
def schema_of(release: str | None) -> Schema:
    name = (release or RELEASES[0]).removeprefix("v")
    if not (known := [each for each in RELEASES if name in (each, each.removesuffix(".0"))]):
        raise Code.USAGE.error(f"DataHub `{release}` is none of the known releases: {', '.join(RELEASES)}")
    return load_schema(known[0])


def _paths(settings: Settings, baseline: Baseline | None) -> Sequence[Path]:
    """A hook may name only the baseline, which has changed. The files that it speaks of are then checked."""
    if baseline and list(map(_identity, settings.paths)) == [_identity(baseline.path)]:
        return baseline.existing_files() or settings.paths
    return settings.paths


def _subjects(selection: Selection, settings: Settings, others: Sequence[Description]) -> list[InputFile]:
    """A folder may also hold the baseline, and files that have another part in this run."""
    taken = {identity for description in others for identity in description.files}
    if settings.previous and _identity(settings.previous) not in map(_identity, settings.paths):
        taken |= {source.identity for source in find_apart(settings.previous, selection.groups)}
    baseline = settings.baseline and _identity(settings.baseline)
    return [
        source
        for source in selection.sources
        if source.identity != baseline and (source.named or source.identity not in taken)
    ]


def _identity(path: Path) -> str:
    return os.path.realpath(path)


def _sizes(sources: Sequence[InputFile]) -> list[int]:
    """A worker has no standard input, so with it among the files none is worth sharing."""
    piped = any(source.path == STDIN for source in sources)
    return [0 if piped else source.size for source in sources]


def _open_baseline(settings: Settings) -> Baseline | None:
    if settings.baseline is None:
        if settings.update_baseline:
            raise Code.USAGE.error("`--update-baseline` needs a file; name one with `--baseline`")
        return None
    if settings.update_baseline:
        return Baseline.read_to_update(settings.baseline)
    return Baseline.read(settings.baseline) if settings.baseline.exists() else Baseline(settings.baseline, {})


def _judge(found: Found, settings: Settings, baseline: Baseline | None) -> _Outcome:
    source, findings, entries = found.source, found.findings, None
    policy = settings.policy.for_file(source.path)
    if baseline and settings.update_baseline:
        accepted = entries_of(finding for finding in findings if finding.code not in policy.allow)
        findings = sift(findings, accepted)[0]
        entries = accepted if found.facts or accepted else None
    elif baseline:
        findings, unused = sift(findings, baseline.accepted(source.path))
        entries = unused if found.facts else None
    facts = found.facts | {"baselined": len(found.findings) - len(findings), "named": source.named}
    checked = CheckedFile.from_findings(source.name, findings, policy, omitted=found.omitted, **facts)
    return _Outcome(source.path, checked, entries, found.holds_metadata)


def _by_file(baseline: Baseline, outcomes: Sequence[_Outcome]) -> dict[str, Entries]:
    return {baseline.key(each.path): each.entries for each in outcomes if each.entries is not None}


def _update(
    baseline: Baseline, outcomes: Sequence[_Outcome], settings: Settings, report: CheckReport
) -> None:
    if report.exit_status:
        report.notes.append(f"{baseline.path} is left as it was, since not everything could be checked.")
        return
    gone = baseline.unchecked((each.path for each in outcomes), settings.paths)
    baseline.update({key: Counter() for key in gone} | _by_file(baseline, outcomes))
    held = sum(entries.total() for entries in baseline.files.values())
    report.notes.append(f"{baseline.path} now accepts {plural(held, 'finding')}.")


def _report_stale(
    baseline: Baseline, outcomes: Sequence[_Outcome], settings: Settings, report: CheckReport
) -> None:
    gone = baseline.unchecked((each.path for each in outcomes), settings.paths)
    stale = baseline.stale(_by_file(baseline, outcomes) | {key: baseline.files[key] for key in gone})
    redactor = Redactor()
    report.general += (redact_and_shorten(each, redactor) for each in settings.policy.apply(stale))
    if not baseline.path.exists():
        report.notes.append(f"There is no baseline at {baseline.path} yet; `--update-baseline` writes it.")
