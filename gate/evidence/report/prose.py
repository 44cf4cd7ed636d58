"""A verdict and its findings as plain text, for the views that have no layout of their own."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from gate.evidence.report.wording import details
from gate.findings import Exit, Finding
from gate.text import printable

if TYPE_CHECKING:  # `check` has no use for them, and must start quickly
    from gate.result import RunResult

_CAUSES = {
    Exit.USAGE: "The invocation or the profile is wrong.",
    Exit.UNFIT: "The machine or the stack was unfit.",
    Exit.RESIDUE: "Teardown is not proven: something may be left on the machine.",
    **dict.fromkeys((Exit.SIGINT, Exit.SIGTERM), "The run was interrupted."),
}


def caveats(result: RunResult) -> list[str]:
    """What a reader must know beside the verdict, lest they blame or trust the wrong thing."""
    of_subject = result.subject.caveat if result.subject else None
    return list(filter(None, (_CAUSES.get(result.exit_status), of_subject)))


def meaning(result: RunResult) -> str:
    from gate.result import MEANINGS

    return " ".join([MEANINGS[result.verdict], *caveats(result)])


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
