"""Decides how severe findings are under the user's settings, which are folded, and how many are kept."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gate.findings import Code, Exit, Finding, FindingKey, Severity


@dataclass(frozen=True)
class SeverityPolicy:
    """Decides how severe findings are, by the settings `allow`, `per-file-allow` and `strict`."""

    allow: frozenset[Code] = frozenset()
    strict: bool = False
    # Each entry has a test of a file's path, and the codes that are allowed in the files that pass it.
    per_file_allow: Sequence[tuple[Callable[[Path], bool], Sequence[Code]]] = ()

    def extend(self, allow: Iterable[Code] = (), strict: bool = False) -> "SeverityPolicy":
        """Return a copy of this policy that also allows the finding codes in `allow`.

        The copy is strict, which makes warnings errors, if this policy is or if `strict` is true.
        """
        return replace(self, allow=self.allow.union(allow), strict=self.strict or strict)

    def for_file(self, file: Path) -> "SeverityPolicy":
        """Return a policy that also allows the codes of each `per-file-allow` entry matching `file`."""
        codes = [code for matches, codes in self.per_file_allow if matches(file) for code in codes]
        return SeverityPolicy(self.allow.union(codes), self.strict)

    def apply(self, findings: Iterable[Finding]) -> Iterator[Finding]:
        """Yield the findings, with the allowed ones as warnings and, under `strict`, the others as errors.

        `strict` spares a warning about the machine that cannot be allowed, since nobody could get past it.
        """
        for finding in findings:
            if finding.code in self.allow:
                yield replace(finding, severity="warning", allowed=True)
            elif self.strict and (finding.code.status is Exit.WRONG or finding.code.waivable):
                yield replace(finding, severity="error")
            else:
                yield finding


def fold(findings: Iterable[Finding], limit: int) -> list[Finding]:
    """Return the findings with each consequence moved under its cause, which keeps up to `limit` of them.

    Call this last, after the baseline and the policy. A consequence stays a finding of its own unless its
    cause is among `findings`, and fails whatever it would have failed. So folding changes no verdict.
    """
    findings = list(findings)
    if not any(finding.follows for finding in findings):
        return findings
    positions: dict[tuple[str | None, FindingKey], int] = {}
    for position, finding in enumerate(findings):
        if not finding.follows and not finding.allowed:
            positions.setdefault((finding.variant, finding.key), position)
    folded: dict[int, list[Finding]] = {}
    standing = {}
    for position, finding in enumerate(findings):
        of_cause = positions.get((finding.variant, finding.follows)) if finding.follows else None
        if of_cause is not None and _may_stand_for(findings[of_cause], finding):
            folded.setdefault(of_cause, []).append(finding)
        else:
            standing[position] = finding
    for position, consequences in folded.items():
        cause = standing[position]
        every = (*cause.consequences, *consequences)
        omitted = cause.consequences_omitted + len(every[limit:])
        standing[position] = replace(cause, consequences=every[:limit], consequences_omitted=omitted)
    return list(standing.values())


def _may_stand_for(cause: Finding, consequence: Finding) -> bool:
    """Return whether a cause is at least as severe as its consequence, and gives the same exit status."""
    is_as_severe = cause.severity == "error" or consequence.severity == "warning"
    return is_as_severe and cause.code.status is consequence.code.status and not consequence.allowed


def count_with_consequences(findings: Iterable[Finding]) -> int:
    """Return the number of findings, including those that are folded under them."""
    return sum(1 + len(finding.consequences) + finding.consequences_omitted for finding in findings)


class LimitedFindings:
    """Keeps up to `limit` findings of each code and severity, and only counts the rest.

    A broken file can have millions of findings. Where building one is costly, ask `is_full` first and
    call `omit` in place of `add`. With a limit of None, every finding is kept.
    """

    def __init__(self, limit: int | None) -> None:
        self.kept: list[Finding] = []
        self.omitted: Counter[tuple[Code, Severity]] = Counter()
        self._limit = limit
        self._kept_counts: Counter[tuple[Code, Severity]] = Counter()

    def is_full(self, code: Code, severity: Severity = "error") -> bool:
        """Return whether the number of kept findings with this code and severity has reached the limit."""
        return self._kept_counts[code, severity] == self._limit

    def add(self, finding: Finding) -> None:
        """Keep the finding, or only count it as omitted if its code and severity have reached the limit."""
        if self.is_full(finding.code, finding.severity):
            self.omit(finding.code, finding.severity)
        else:
            self._kept_counts[finding.code, finding.severity] += 1
            self.kept.append(finding)

    def omit(self, code: Code, severity: Severity = "error", count: int = 1) -> None:
        """Add `count` to the number of findings with this code and severity that were left out."""
        self.omitted[code, severity] += count
