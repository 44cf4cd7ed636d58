"""A verdict and its findings as plain text, for the views that have no layout of their own."""

from collections.abc import Iterable

from gate._codes import Finding
from gate._report.wording import details
from gate._results import MEANINGS, RunResult
from gate._text import printable


def meaning(result: RunResult) -> str:
    caveat = result.subject.caveat if result.subject else None
    return f"{MEANINGS[result.verdict]} {caveat or ''}".strip()


def label(finding: Finding) -> str:
    return "allowed" if finding.allowed else finding.severity


def output_lines(finding: Finding) -> list[str]:
    return [printable(line.expandtabs(4)) for line in (finding.output or "").splitlines()]


def describe(finding: Finding) -> str:
    """Several lines, none of which starts with outside text."""
    lines = [f"{label(finding)}[{finding.code}]: {printable(finding.message)}"]
    lines += [f"  {name:>8}  {printable(value)}" for name, value in details(finding)]
    lines += [f"         |  {line}" for line in output_lines(finding)]
    return "\n".join(lines)


def by_code(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Groups that share one piece of advice. Errors come first, then the order of the run."""
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        groups.setdefault((label(finding), finding.code), []).append(finding)
    return sorted(groups.values(), key=lambda group: group[0].severity != "error")


def explain(findings: Iterable[Finding]) -> str:
    """Every finding, and after each group what to do next."""
    return "\n\n".join(
        "\n".join([*map(describe, group), *([f"next: {group[0].advice}"] if group[0].advice else [])])
        for group in by_code(findings)
    )
