"""A report as SARIF 2.1.0, which code scanning services and editors read."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import quote

from gate.checks.lint.baseline import Entry
from gate.checks.lint.report import CheckReport
from gate.cli.check_output import one_line
from gate.cli.explanations import EXPLANATIONS
from gate.findings import Code, Exit, Finding
from gate.text import plural, printable, value_sha256
from gate.version import __version__

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_PROPERTIES = ("record", "urn", "aspect", "path", "expected", "observed")


def sarif(report: CheckReport) -> str:
    findings = report.findings
    codes = sorted({finding.code for finding in findings}, key=str)
    notes = report.notes + [f"{plural(report.omitted, 'further finding')} left out"] * bool(report.omitted)
    notes += [f"{name} was skipped: it is not metadata" for name in report.skipped]
    seen: Counter[object] = Counter()
    run = {
        "tool": {"driver": {"name": "gms-gate", "version": __version__, "rules": list(map(_rule, codes))}},
        "invocations": [
            {
                "executionSuccessful": all(
                    finding.code.status is Exit.WRONG for finding in findings if finding.severity == "error"
                ),
                "exitCode": report.exit_status,
                "toolExecutionNotifications": [{"level": "note", "message": _message(n)} for n in notes],
            }
        ],
        "results": [_result(finding, codes.index(finding.code), seen) for finding in findings],
        "properties": {"findingsOmitted": report.omitted, "findingsInBaseline": report.baselined},
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(code: Code) -> dict[str, Any]:
    return {
        "id": str(code),
        "shortDescription": {"text": str(code).replace("-", " ").capitalize()},
        "fullDescription": {"text": EXPLANATIONS[code].cause},
        "help": {"text": code.advice},
    }


def _result(finding: Finding, rule: int, seen: Counter[object]) -> dict[str, Any]:
    entry = Entry.of(finding)
    seen[finding.file, entry] += 1
    result = {
        "ruleId": str(finding.code),
        "ruleIndex": rule,
        "level": finding.severity,
        "message": _message(one_line(finding)),
        "partialFingerprints": {"gmsGate/v1": f"{value_sha256(entry)[:32]}:{seen[finding.file, entry]}"},
        "properties": {name: value for name in _PROPERTIES if (value := getattr(finding, name)) is not None},
    }
    if finding.file:
        place = {"artifactLocation": {"uri": _uri(finding.file)}, "region": {"startLine": finding.line or 1}}
        result["locations"] = [{"physicalLocation": place}]
    if finding.allowed:
        result["suppressions"] = [{"kind": "external", "justification": "The code is allowed."}]
    return result


def _message(text: str) -> dict[str, str]:
    """A reader would take `[a](b)` in a file's text for a link."""
    return {"text": printable(text).replace("](", "] (")}


def _uri(file: str) -> str:
    """Relative to the checkout, or to the current folder, where the file lies inside it."""
    path, root = Path(file).resolve(), Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    return quote(bytes(path.relative_to(root))) if path.is_relative_to(root) else path.as_uri()
