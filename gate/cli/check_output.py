"""Writes a report for people, editors, CI and scripts."""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, TextIO

from gate.checks.lint.report import FINDINGS_LIMIT, CheckedFile, CheckReport
from gate.evidence.report.console import MAX_SHOWN_PER_CODE, say, show_findings
from gate.evidence.report.wording import format_findings, group_by_code
from gate.findings import Finding
from gate.text import plural, shorten

_TARGETS_SHOWN = 5
_STYLES = {"error": "bold red", "warning": "bold yellow", "allowed": "dim"}
_ANNOTATIONS = {"error": "error", "warning": "warning", "allowed": "notice"}
_FILE_KEYS = ("file", "errors", "warnings", "baselined", "records", "proposals", "unverified")


def add_format_flags(parser: argparse.ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--format", choices=_WRITERS, help="how to print the findings; by default `full`")
    either.add_argument(
        "--json", dest="format", action="store_const", const="json", help="the same as `--format json`"
    )


def write(report: CheckReport, form: str | None, file: TextIO | None = None) -> None:
    if file := file or sys.stdout:  # which may have been closed before the gate started
        _WRITERS[form or "full"](report, file)


def _full(report: CheckReport, file: TextIO) -> None:
    for checked in report.files:
        if checked.named or checked.findings:
            _show_groups(checked, file)
            _show_outcome(checked, file)
        if checked.named:
            _show_remarks(checked, file)
    show_findings(report.general, file)
    _show_replaced(report, file)
    if report.general or report.skipped or len(report.files) != 1 or not report.files[0].named:
        if report.findings or any(checked.named for checked in report.files):
            say(file=file)
        _show_skipped(report, file, MAX_SHOWN_PER_CODE)
        _show_totals(report, file)
    _show_notes(report, file)


def _show_groups(checked: CheckedFile, file: TextIO) -> None:
    for group in group_by_code(checked.findings):
        code, shown = group[0].code, group[:MAX_SHOWN_PER_CODE]
        show_findings(shown, file)
        if more := checked.counts[code, group[0].label] - len(shown):
            say(f"and {more:,} more of {code}, which `--format concise` lists", file=file)


def _show_outcome(checked: CheckedFile, file: TextIO) -> None:
    counts = {"record": checked.records, "error": checked.errors, "warning": checked.warnings}
    tally = [plural(count, noun) for noun, count in counts.items() if count]
    tally += [f"{checked.baselined:,} in the baseline"] if checked.baselined else []
    mark = ("FAIL", "bold red") if checked.errors else ("  ok", "green")
    say(mark, f"  {checked.file}: {', '.join(tally) or 'no records'}", file=file)


def _show_remarks(checked: CheckedFile, file: TextIO) -> None:
    lines = []
    if checked.rewrites:
        lines.append("known rewrites: " + ", ".join(f"{name} {n:,}" for name, n in checked.rewrites.items()))
    if targets := checked.undefined_targets:
        lines.append(f"{plural(len(targets), 'lineage target')} not defined in this file:")
        lines += [f"  {shorten(target, 300)}" for target in targets[:_TARGETS_SHOWN]]
        if len(targets) > _TARGETS_SHOWN:
            lines.append(f"  and {len(targets) - _TARGETS_SHOWN:,} more, which --json lists")
    for line in lines:
        say((f"      {line}", "dim"), file=file)


def _show_replaced(report: CheckReport, file: TextIO) -> None:
    if report.replaced:
        say("People can edit these aspects in DataHub, and each ingestion replaces them whole:", file=file)
        for each in report.replaced:
            entities = plural(each.entities, f"{each.entity_type} entity", f"{each.entity_type} entities")
            say(f"  {each.aspect} of {entities}", file=file)


def _show_skipped(report: CheckReport, file: TextIO, limit: int | None = None) -> None:
    shown = report.skipped[:limit]
    for name in shown:
        say((f"skip  {name}: not metadata", "dim"), file=file)
    if more := len(report.skipped) - len(shown):
        say((f"skip  and {more:,} more, which `--format concise` lists", "dim"), file=file)


def _show_totals(report: CheckReport, file: TextIO) -> None:
    totals = report.totals
    for (code, kind), count in sorted(totals.items(), key=lambda row: (row[0][1] != "error", -row[1])):
        say(f"{count:>7,}  ", (f"{kind:<7}", _STYLES[kind]), f"  {code}", file=file)
    errors = sum(count for (_, kind), count in totals.items() if kind == "error")
    failed = sum(bool(checked.errors) for checked in report.files)
    parts = [
        plural(errors, "error") + (f" in {plural(failed, 'file')}" if failed else ""),
        plural(totals.total() - errors, "warning"),
    ]
    parts += [f"{report.baselined:,} in the baseline"] if report.baselined else []
    line = f"  {plural(len(report.files), 'file')} checked: {', '.join(parts)}"
    if report.skipped:
        line += f"; {plural(len(report.skipped), 'other JSON file')} skipped"
    say(("FAIL", "bold red") if errors else ("  ok", "green"), line, file=file)


def _show_notes(report: CheckReport, file: TextIO) -> None:
    for note in report.notes:
        say(("note: ", "bold"), note, file=file)


def _show_ending(report: CheckReport, file: TextIO) -> None:
    if report.omitted:
        limit = f"{FINDINGS_LIMIT:,} of a code in a file"
        say(f"{plural(report.omitted, 'further finding')} left out, past {limit}", file=file)
    _show_replaced(report, file)
    _show_skipped(report, file)
    _show_totals(report, file)
    _show_notes(report, file)


def _concise(report: CheckReport, file: TextIO) -> None:
    for finding in report.findings:
        place = f"{finding.file}:{finding.line or 1}: " if finding.file else ""
        kind = finding.label
        say(place, (f"{kind}[{finding.code}]", _STYLES[kind]), f" {one_line(finding)}", file=file)
    _show_ending(report, file)


def one_line(finding: Finding) -> str:
    """The message, and where in its record the finding is."""
    where = " ".join(filter(None, (finding.urn, finding.aspect, finding.path)))
    return f"{finding.message} ({where})" if where else finding.message


def _github(report: CheckReport, file: TextIO) -> None:
    from gate.evidence.report.github import locate_annotation, print_workflow_command

    # GitHub shows ten of a severity, so one of each code goes first.
    groups = group_by_code(report.findings)
    for finding in [group[0] for group in groups] + [rest for group in groups for rest in group[1:]]:
        print_workflow_command(
            _ANNOTATIONS[finding.label],
            format_findings([finding]),
            title=str(finding.code),
            **locate_annotation(finding),
        )
    _show_ending(report, file)


def _json(report: CheckReport, file: TextIO) -> None:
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
        "replaced": list(map(asdict, report.replaced)),
        "skipped": report.skipped,
        "totals": {},
    }
    for (code, kind), count in report.totals.items():
        document["totals"].setdefault(str(code), {})[kind] = count
    file.write(json.dumps(document, indent=2, sort_keys=True) + "\n")
    file.flush()


def _sarif(report: CheckReport, file: TextIO) -> None:
    from gate.cli.sarif import sarif

    file.write(sarif(report))
    file.flush()


_WRITERS: dict[str, Callable[[CheckReport, TextIO], None]] = {
    "full": _full,
    "concise": _concise,
    "github": _github,
    "json": _json,
    "sarif": _sarif,
}
