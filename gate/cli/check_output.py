"""Writes the report of `check` and `serve` in each format. To add a format, list its writer in `_WRITERS`."""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, TextIO

from gate.checks.lint.report import FINDINGS_LIMIT, CheckedFile, CheckReport
from gate.evidence.report.console import say, show_causes
from gate.evidence.report.wording import describe_consequences, group_by_code
from gate.findings import Code, Finding, Label
from gate.text import plural, shorten

_TARGETS_SHOWN = 5
_SKIPPED_SHOWN = 20
_STYLES = {"error": "bold red", "warning": "bold yellow", "allowed": "dim"}
_FILE_KEYS = ("file", "errors", "warnings", "allowed", "baselined", "records", "proposals", "unverified")
_FAILED = ("FAIL", "bold red")
_PASSED = ("  ok", "green")


def add_format_flags(parser: argparse.ArgumentParser) -> None:
    """Add `--format`, its short form `--json`, and `--show-allowed`."""
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--format", choices=_WRITERS, help="how to print the findings; by default `full`")
    either.add_argument(
        "--json", dest="format", action="store_const", const="json", help="the same as `--format json`"
    )
    parser.add_argument("--show-allowed", action="store_true", help="print the allowed findings too")


def write_report(report: CheckReport, format_name: str | None, file: TextIO | None = None) -> None:
    """Write the report in the named format, by default `full`, to `file` or to standard output."""
    file = file or sys.stdout
    if file:  # standard output may have been closed before the gate started
        _WRITERS[format_name or "full"](report, file)


def _write_full(report: CheckReport, file: TextIO) -> None:
    """Write the default format: each file's findings with their details, then totals and notes."""
    for checked in report.files:
        shown = report.select_shown(checked.findings)
        if checked.named or shown:
            _show_findings_by_code(checked, shown, file)
            _show_file_summary(checked, file)
        if checked.named:
            _show_rewrites_and_targets(checked, file)
    show_causes(report.select_shown(report.general), file)
    _show_replaced_aspects(report, file)
    # For a single named file, its own summary has said everything.
    is_one_named_file = len(report.files) == 1 and report.files[0].named
    if report.general or report.skipped or not is_one_named_file:
        if report.select_shown(report.findings) or any(checked.named for checked in report.files):
            say(file=file)
        _show_skipped_files(report, file, _SKIPPED_SHOWN)
        _show_totals(report, file)
    _show_notes(report, file)


def _show_findings_by_code(checked: CheckedFile, findings: list[Finding], file: TextIO) -> None:
    """Print a block for each cause among one file's findings, and how many of a code were only counted."""
    for group in group_by_code(findings):
        first = group[0]
        show_causes(group, file)
        if more := checked.counts[first.code, first.label] - len(group):
            rest = f"and {more:,} more of {first.code} after the {len(group):,} above"
            say(f"{rest}; `--format concise` lists up to {FINDINGS_LIMIT:,}", file=file)


def _show_file_summary(checked: CheckedFile, file: TextIO) -> None:
    """Show the line that says whether a file passed, with its counts of records and findings."""
    counts = {
        "record": checked.records,
        "error": checked.errors,
        "warning": checked.warnings - checked.allowed,
    }
    parts = [plural(count, noun) for noun, count in counts.items() if count]
    if checked.allowed:
        parts.append(f"{checked.allowed:,} allowed")
    if checked.baselined:
        parts.append(f"{checked.baselined:,} in the baseline")
    mark = _FAILED if checked.errors else _PASSED
    say(mark, f"  {checked.file}: {', '.join(parts) or 'no records'}", file=file)


def _show_rewrites_and_targets(checked: CheckedFile, file: TextIO) -> None:
    """Print how often DataHub's CLI would rewrite a file's values in known ways, and its dangling lineage.

    The latter is a list of the first few URNs that lineage points to but that the file does not define.
    """
    lines = []
    if checked.rewrites:
        rewrites = ", ".join(f"{name} {count:,}" for name, count in checked.rewrites.items())
        lines.append(f"known rewrites: {rewrites}")
    if targets := checked.undefined_targets:
        lines.append(f"{plural(len(targets), 'lineage target')} not defined in this file:")
        lines += [f"  {shorten(target, 300)}" for target in targets[:_TARGETS_SHOWN]]
        if len(targets) > _TARGETS_SHOWN:
            lines.append(f"  and {len(targets) - _TARGETS_SHOWN:,} more, which --json lists")
    for line in lines:
        say((f"      {line}", "dim"), file=file)


def _show_replaced_aspects(report: CheckReport, file: TextIO) -> None:
    """Show the aspects that people can edit in DataHub and that each ingestion replaces."""
    if report.replaced:
        say("People can edit these aspects in DataHub, and each ingestion replaces them whole:", file=file)
        for row in report.replaced:
            entities = plural(row.entities, f"{row.entity_type} entity", f"{row.entity_type} entities")
            say(f"  {row.aspect} of {entities}", file=file)


def _show_skipped_files(report: CheckReport, file: TextIO, limit: int | None = None) -> None:
    """Name up to `limit` of the files that were skipped because they are not metadata."""
    shown = report.skipped[:limit]
    for name in shown:
        say((f"skip  {name}: not metadata", "dim"), file=file)
    if more := len(report.skipped) - len(shown):
        say((f"skip  and {more:,} more, which `--format concise` lists", "dim"), file=file)


def _show_totals(report: CheckReport, file: TextIO) -> None:
    """Show how many findings each code has, and the line that says whether the whole check passed."""

    def errors_first_then_commonest(row: tuple[tuple[Code, Label], int]) -> tuple[bool, int]:
        (_, label), count = row
        return label != "error", -count

    totals = report.totals
    for (code, label), count in sorted(totals.items(), key=errors_first_then_commonest):
        say(f"{count:>7,}  ", (f"{label:<7}", _STYLES[label]), f"  {code}", file=file)
    errors = sum(count for (_, label), count in totals.items() if label == "error")
    allowed = sum(count for (_, label), count in totals.items() if label == "allowed")
    failed_files = sum(checked.errors > 0 for checked in report.files)
    parts = [
        plural(errors, "error") + (f" in {plural(failed_files, 'file')}" if failed_files else ""),
        plural(totals.total() - errors - allowed, "warning"),
    ]
    if allowed:
        parts.append(f"{allowed:,} allowed")
    if report.baselined:
        parts.append(f"{report.baselined:,} in the baseline")
    line = f"  {plural(len(report.files), 'file')} checked: {', '.join(parts)}"
    if report.skipped:
        line += f"; {plural(len(report.skipped), 'other JSON file')} skipped"
    say(_FAILED if errors else _PASSED, line, file=file)


def _show_notes(report: CheckReport, file: TextIO) -> None:
    """Print each of the report's notes on a line that starts with "note:"."""
    for note in report.notes:
        say(("note: ", "bold"), note, file=file)


def _show_footer(report: CheckReport, file: TextIO) -> None:
    """Print what follows the findings in the `concise` and `github` formats.

    That is the number of findings left out, the user-editable aspects that ingestion replaces, the skipped
    files, the totals and the notes.
    """
    if report.omitted:
        limit = f"{FINDINGS_LIMIT:,} of a code in a file"
        say(f"{plural(report.omitted, 'further finding')} left out, past {limit}", file=file)
    _show_replaced_aspects(report, file)
    _show_skipped_files(report, file)
    _show_totals(report, file)
    _show_notes(report, file)


def _write_concise(report: CheckReport, file: TextIO) -> None:
    """Write one line for each finding, beginning with `file:line:` as editors expect."""
    _show_concisely(report.select_shown(report.findings), file)
    _show_footer(report, file)


def _show_concisely(findings: list[Finding], file: TextIO) -> None:
    """Print each finding on one line."""
    for finding in findings:
        place = f"{finding.file}:{finding.line or 1}: " if finding.file else ""
        heading = f"{finding.label}[{finding.code}]"
        say(place, (heading, _STYLES[finding.label]), f" {message_with_location(finding)}", file=file)


def message_with_location(finding: Finding) -> str:
    """Return a finding's message, its URN, aspect and JSON path in parentheses, and what it leads to."""
    location = " ".join(part for part in (finding.urn, finding.aspect, finding.path) if part)
    text = f"{finding.message} ({location})" if location else finding.message
    consequences = describe_consequences(finding)
    return f"{text}; this leads to {consequences}" if consequences else text


def _write_github(report: CheckReport, file: TextIO) -> None:
    """Write as many annotations as GitHub shows for one step, and the other findings as plain lines."""
    from gate.evidence.report.github import Annotator  # only this format pays for it

    annotator = Annotator()
    others = annotator.annotate(report.findings)
    annotator.announce_rest()
    allowed = [finding for finding in report.findings if finding.allowed]
    _show_concisely(report.select_shown(others + allowed), file)
    _show_footer(report, file)


def _write_json(report: CheckReport, file: TextIO) -> None:
    """Write the whole report as one JSON object."""
    totals: dict[str, dict[str, int]] = {}
    for (code, label), count in report.totals.items():
        totals.setdefault(str(code), {})[label] = count
    document: dict[str, Any] = {
        "exit_status": report.exit_status,
        "files": [
            {key: getattr(checked, key) for key in _FILE_KEYS}
            | {"rewrites": dict(checked.rewrites), "undefined_targets": list(checked.undefined_targets)}
            for checked in report.files
        ],
        "findings": [finding.to_json() for finding in report.findings],
        "findings_omitted": report.omitted,
        "notes": report.notes,
        "replaced": [asdict(row) for row in report.replaced],
        "skipped": report.skipped,
        "totals": totals,
    }
    file.write(json.dumps(document, indent=2, sort_keys=True) + "\n")
    file.flush()


def _write_sarif(report: CheckReport, file: TextIO) -> None:
    """Write the report as a SARIF log, and say on standard error if that cannot hold all of it."""
    from gate.cli.sarif import render_sarif  # it reads every explanation, which is slow

    text, cut = render_sarif(report)
    file.write(text)
    file.flush()
    if cut:
        say(("note: ", "bold"), cut, file=sys.stderr)


_WRITERS: dict[str, Callable[[CheckReport, TextIO], None]] = {
    "full": _write_full,
    "concise": _write_concise,
    "github": _write_github,
    "json": _write_json,
    "sarif": _write_sarif,
}
