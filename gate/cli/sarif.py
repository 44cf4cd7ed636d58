"""Renders the report of a check as SARIF 2.1.0, which code scanning services and editors read."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import quote

from gate.checks.lint.baseline import Entry
from gate.checks.lint.report import CheckReport
from gate.cli.check_output import message_with_location
from gate.cli.explanations import EXPLANATIONS
from gate.findings import Code, Exit, Finding
from gate.text import plural, printable, value_sha256
from gate.version import __version__

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_PROPERTIES = ("record", "urn", "aspect", "path", "expected", "observed")


def render_sarif(report: CheckReport) -> str:
    """Return the report as the text of a SARIF log with one run."""
    findings = report.findings
    codes = sorted({finding.code for finding in findings})
    notes = list(report.notes)
    if report.omitted:
        notes.append(f"{plural(report.omitted, 'further finding')} left out")
    notes += [f"{name} was skipped: it is not metadata" for name in report.skipped]
    error_statuses = {finding.code.status for finding in findings if finding.severity == "error"}
    occurrences: Counter[object] = Counter()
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
        "results": [_build_result(finding, codes.index(finding.code), occurrences) for finding in findings],
        "properties": {"findingsOmitted": report.omitted, "findingsInBaseline": report.baselined},
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _build_rule(code: Code) -> dict[str, Any]:
    """Return the SARIF rule that describes a finding code."""
    return {
        "id": str(code),
        "shortDescription": {"text": code.replace("-", " ").capitalize()},
        "fullDescription": {"text": EXPLANATIONS[code].cause},
        "help": {"text": code.advice},
    }


def _build_result(finding: Finding, rule_index: int, occurrences: Counter[object]) -> dict[str, Any]:
    """Return the SARIF `result` object for a finding, with its location and a fingerprint.

    `occurrences` counts the equal findings so far and is updated, so that each gets its own fingerprint.
    """
    entry = Entry.from_finding(finding)
    occurrences[finding.file, entry] += 1
    fingerprint = f"{value_sha256(entry)[:32]}:{occurrences[finding.file, entry]}"
    properties = {name: getattr(finding, name) for name in _PROPERTIES}
    result = {
        "ruleId": str(finding.code),
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": _build_message(message_with_location(finding)),
        "partialFingerprints": {"gmsGate/v1": fingerprint},
        "properties": {name: value for name, value in properties.items() if value is not None},
    }
    if finding.file:
        location = {
            "artifactLocation": {"uri": _file_uri(finding.file)},
            "region": {"startLine": finding.line or 1},
        }
        result["locations"] = [{"physicalLocation": location}]
    if finding.allowed:
        result["suppressions"] = [{"kind": "external", "justification": "The code is allowed."}]
    return result


def _build_message(text: str) -> dict[str, str]:
    """Return a SARIF message in which `[a](b)` from a file's text cannot be taken for a link."""
    return {"text": printable(text).replace("](", "] (")}


def _file_uri(file: str) -> str:
    """Return a file's URI: relative to the checkout or the current folder if inside it, or else absolute."""
    path = Path(file).resolve()
    root = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    return quote(bytes(path.relative_to(root))) if path.is_relative_to(root) else path.as_uri()
