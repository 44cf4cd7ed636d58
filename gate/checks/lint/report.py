"""What a check found. Every output format is a view of it."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from gate.findings import Code, Exit, Finding, Severity, exit_status
from gate.host.redaction import Redactor
from gate.step import bounded, judged

if TYPE_CHECKING:
    from gate.result import Replaced

FINDINGS_LIMIT = 10_000  # of one code and severity in one file

Label = Literal["error", "warning", "allowed"]


@dataclass
class CheckedFile:
    """One file, or everything that was pushed to the stand-in."""

    file: str
    findings: list[Finding]  # up to the limit
    counts: Counter[tuple[Code, Label]]  # of all
    records: int = 0
    proposals: int = 0
    rewrites: Mapping[str, int] = field(default_factory=dict)
    undefined_targets: Sequence[str] = ()
    baselined: int = 0  # findings that the baseline accepts, which are in no other count
    named: bool = True  # and not just met in a folder

    @classmethod
    def of(
        cls,
        file: str,
        findings: Iterable[Finding],
        *,
        allow: Collection[Code] = (),
        strict: bool = False,
        omitted: Mapping[tuple[Code, Severity], int] | None = None,
        **facts: Any,
    ) -> "CheckedFile":
        """Applies `--allow` and `--strict`, also to the `omitted` findings, which were only counted."""
        kept, redactor = [], Redactor()
        counts: Counter[tuple[Code, Label]] = Counter()
        for finding in judged(findings, allow, strict):
            kind = finding.code, label(finding)
            counts[kind] += 1
            if counts[kind] <= FINDINGS_LIMIT:
                kept.append(bounded(finding, redactor))
        for (code, severity), count in (omitted or {}).items():
            (alike,) = judged([Finding(code, "", severity)], allow, strict)
            counts[code, label(alike)] += count
        return cls(file, kept, +counts, **facts)

    @property
    def errors(self) -> int:
        return sum(count for (_, label), count in self.counts.items() if label == "error")

    @property
    def warnings(self) -> int:
        return self.counts.total() - self.errors

    @property
    def unverified(self) -> int:
        return sum(count for (code, _), count in self.counts.items() if code is Code.UNVERIFIABLE)


@dataclass
class CheckReport:
    files: list[CheckedFile]
    skipped: list[str] = field(default_factory=list)  # files in a folder that are not metadata
    general: list[Finding] = field(default_factory=list)  # of no checked file; judged and bounded already
    notes: list[str] = field(default_factory=list)
    replaced: Sequence["Replaced"] = ()  # under `--previous`

    @property
    def findings(self) -> list[Finding]:
        return [finding for checked in self.files for finding in checked.findings] + self.general

    @property
    def totals(self) -> Counter[tuple[Code, Label]]:
        totals = Counter((finding.code, label(finding)) for finding in self.general)
        for checked in self.files:
            totals.update(checked.counts)
        return totals

    @property
    def omitted(self) -> int:
        return sum(checked.counts.total() - len(checked.findings) for checked in self.files)

    @property
    def baselined(self) -> int:
        return sum(checked.baselined for checked in self.files)

    @property
    def exit_status(self) -> Exit:
        counted = (code.status for code, label in self.totals if label == "error")  # even if none is kept
        return exit_status(self.findings) or next(counted, Exit.PASSED)


def label(finding: Finding) -> Label:
    return "allowed" if finding.allowed else finding.severity
