"""Renders the report of a check as SARIF 2.1.0, which code scanning services and editors read."""

import gzip
import json
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from gate.checks.lint.baseline_entries import Entry
from gate.checks.lint.report import CheckReport
from gate.cli.check_output import message_with_location
from gate.cli.explanations import EXPLANATIONS
from gate.evidence.report.github import rank_findings
from gate.findings import Code, Exit, Finding
from gate.text import plural, printable, value_sha256
from gate.version import __version__

# GitHub's code scanning refuses a log past either of these.
MAX_RESULTS = 25_000
MAX_GZIPPED_BYTES = 9_500_000  # 10 MB, less room for the fingerprints that the upload adds

_MAX_SKIPPED = 1000
_SETTINGS = "pyproject.toml"
_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_PROPERTIES = ("record", "urn", "aspect", "path", "expected", "observed")


def render_sarif(report: CheckReport) -> tuple[str, str | None]:
    """Return the text of a SARIF log with one run, and a sentence on what GitHub's limits cut, if anything.

    Allowed findings are only counted, because code scanning would show even a suppressed result as open.
    """
    findings = rank_findings(report.findings)
    count = min(len(findings), MAX_RESULTS)
    while True:
        cut = None
        if count < len(findings):
            cut = (
                f"The SARIF log has {count:,} of {len(findings):,} findings, errors first,"
                " to keep within GitHub's limits; `--format concise` lists the rest."
            )
        text = json.dumps(_build_log(report, findings[:count], cut), indent=2) + "\n"
        if not count or len(gzip.compress(text.encode(), compresslevel=6)) <= MAX_GZIPPED_BYTES:
            return text, cut
        count //= 2


def _build_log(report: CheckReport, findings: Sequence[Finding], cut: str | None) -> dict[str, Any]:
    """Return the SARIF log of a report, with these of its findings as results."""
    codes = sorted({finding.code for finding in findings})
    allowed = sum(finding.allowed for finding in report.findings)
    omitted = report.omitted + len(report.findings) - allowed - len(findings)
    notes = [*report.notes, cut] if cut else list(report.notes)
    if omitted:
        notes.append(f"{plural(omitted, 'further finding')} left out")
    if allowed:
        notes.append(f"{plural(allowed, 'allowed finding')} left out")
    notes += [f"{name} was skipped: it is not metadata" for name in report.skipped[:_MAX_SKIPPED]]
    if len(report.skipped) > _MAX_SKIPPED:
        notes.append(f"{plural(len(report.skipped) - _MAX_SKIPPED, 'further file')} skipped")
    error_statuses = {finding.code.status for finding in report.findings if finding.severity == "error"}
    occurrences: Counter[object] = Counter()
    anchor = _find_anchor(report)
    rules = [_build_rule(code) for code in codes]
    run = {
        "tool": {"driver": {"name": "gms-gate", "version": __version__, "rules": rules}},
        "invocations": [
            {
                "executionSuccessful": error_statuses <= {Exit.WRONG},  # only the metadata is at fault
                "exitCode": report.exit_status,
                "toolExecutionNotifications": [
                    {"level": "note", "message": _build_message(note)} for note in notes
                ],
            }
        ],
        "results": [
            _build_result(finding, codes.index(finding.code), occurrences, anchor) for finding in findings
        ],
        "properties": {
            "findingsOmitted": omitted,
            "findingsAllowed": allowed,
            "findingsInBaseline": report.baselined,
        },
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _find_anchor(report: CheckReport) -> str:
    """Return the file at which to show a finding that names none. GitHub refuses a result without a place."""
    has_settings = Path(_SETTINGS).is_file()
    return report.files[0].file if report.files and not has_settings else _SETTINGS


def _build_rule(code: Code) -> dict[str, Any]:
    """Return the SARIF rule that describes a finding code."""
    return {
        "id": str(code),
        "shortDescription": {"text": code.replace("-", " ").capitalize()},
        "fullDescription": {"text": EXPLANATIONS[code].cause},
        "help": {"text": code.advice},
    }


def _build_result(
    finding: Finding, rule_index: int, occurrences: Counter[object], anchor: str
) -> dict[str, Any]:
    """Return the SARIF `result` object for a finding, with its location and a fingerprint.

    `occurrences` counts the equal findings so far and is updated, so that each gets its own fingerprint.
    `anchor` is the file for a finding that names none.
    """
    entry = Entry.in_format_1(finding)[:5]  # as in earlier releases, so that open alerts stay open
    occurrences[finding.file, entry] += 1
    fingerprint = f"{value_sha256(entry)[:32]}:{occurrences[finding.file, entry]}"
    properties = {name: getattr(finding, name) for name in _PROPERTIES}
    location = {
        "artifactLocation": {"uri": _file_uri(finding.file or anchor)},
        "region": {"startLine": finding.line or 1},
    }
    message = message_with_location(finding)
    if finding.advice:
        message = f"{message.removesuffix('.')}. Next: {finding.advice}"
    return {
        "ruleId": str(finding.code),
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": _build_message(message),
        "locations": [{"physicalLocation": location}],
        "partialFingerprints": {"gmsGate/v1": fingerprint},
        "properties": {name: value for name, value in properties.items() if value is not None},
    }


def _build_message(text: str) -> dict[str, str]:
    """Return a SARIF message in which `[a](b)` from a file's text cannot be taken for a link."""
    return {"text": printable(text).replace("](", "] (")}


def _file_uri(file: str) -> str:
    """Return a file's URI: relative to the checkout or the current folder if inside it, or else absolute."""
    path = Path(file).resolve()
    root = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    return quote(bytes(path.relative_to(root))) if path.is_relative_to(root) else path.as_uri()
