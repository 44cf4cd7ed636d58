"""Defines the report of a check, from which every output format is written."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from gate.finding_policy import LimitedFindings, SeverityPolicy, fold
from gate.findings import Code, Exit, Finding, Label, Severity, exit_status
from gate.host.redaction import Redactor
from gate.step import redact_and_shorten

if TYPE_CHECKING:
    from gate.result import Replaced

FINDINGS_LIMIT = 10_000  # the most findings kept of one code and severity in one file


@dataclass
class CheckedFile:
    """The findings and counts of one file, or of everything that was pushed to the stand-in."""

    file: str
    findings: list[Finding]  # up to the limit
    counts: Counter[tuple[Code, Label]]  # also of the findings past the limit, but not of the folded ones
    records: int = 0
    proposals: int = 0
    rewrites: Mapping[str, int] = field(default_factory=dict)
    undefined_targets: Sequence[str] = ()
    baselined: int = 0  # findings that the baseline accepts, which are in no other count
    named: bool = True  # False for a file that a folder or a glob led to

    @classmethod
    def from_findings(
        cls,
        file: str,
        findings: Iterable[Finding],
        policy: SeverityPolicy,
        *,
        omitted: Mapping[tuple[Code, Severity], int] | None = None,
        **facts: Any,
    ) -> "CheckedFile":
        """Build one file's part of the report from its findings, with `--allow` and `--strict` applied.

        All findings are counted, but only a limited number of each code are kept, with secrets redacted.
        `omitted` counts the findings that were never built, and `facts` are the other fields of this class.
        """
        limited = LimitedFindings(FINDINGS_LIMIT)
        counts: Counter[tuple[Code, Label]] = Counter()
        for finding in fold(policy.apply(findings), FINDINGS_LIMIT):
            counts[finding.code, finding.label] += 1
            limited.add(finding)
        for (code, severity), count in (omitted or {}).items():
            (example,) = policy.apply([code.finding("", severity)])
            counts[code, example.label] += count
        redactor = Redactor()
        kept = [redact_and_shorten(finding, redactor) for finding in limited.kept]
        return cls(file, kept, +counts, **facts)  # the plus sign drops the counts of zero

    @property
    def errors(self) -> int:
        """Return the number of errors in the file, including those that were counted but not kept."""
        return sum(count for (_, label), count in self.counts.items() if label == "error")

    @property
    def warnings(self) -> int:
        """Return the number of warnings and allowed findings, including those counted but not kept."""
        return self.counts.total() - self.errors

    @property
    def allowed(self) -> int:
        """Return the number of findings whose code is allowed. They count among the `warnings` too."""
        return sum(count for (_, label), count in self.counts.items() if label == "allowed")

    @property
    def unverified(self) -> int:
        """Count the `unverifiable` findings: writes whose effect reading DataHub cannot confirm."""
        return sum(count for (code, _), count in self.counts.items() if code is Code.UNVERIFIABLE)


@dataclass
class CheckReport:
    """Everything that one `check` or `serve` found."""

    files: list[CheckedFile]
    skipped: list[str] = field(default_factory=list)  # files in a folder that are not metadata
    general: list[Finding] = field(default_factory=list)  # of no one file, and ready to show
    notes: list[str] = field(default_factory=list)
    replaced: Sequence["Replaced"] = ()  # with `--previous`: editable aspects that each ingestion replaces
    show_allowed: bool = False  # `--show-allowed`

    def select_shown(self, findings: Iterable[Finding]) -> list[Finding]:
        """Return the findings that are to be printed, which are not the allowed ones unless asked for."""
        return [finding for finding in findings if self.show_allowed or not finding.allowed]

    @property
    def findings(self) -> list[Finding]:
        """Return the findings that were kept for each file, followed by those that concern no single file."""
        return [finding for checked in self.files for finding in checked.findings] + self.general

    @property
    def totals(self) -> Counter[tuple[Code, Label]]:
        """Count the findings by code and label, such as `error`, including those that were not kept."""
        totals = Counter((finding.code, finding.label) for finding in self.general)
        for checked in self.files:
            totals.update(checked.counts)
        return totals

    @property
    def omitted(self) -> int:
        """Return how many findings were counted but not kept, because a file had too many of one code."""
        return sum(checked.counts.total() - len(checked.findings) for checked in self.files)

    @property
    def baselined(self) -> int:
        """The number of findings that the baseline accepts."""
        return sum(checked.baselined for checked in self.files)

    @property
    def exit_status(self) -> Exit:
        """The command's exit status. An error that was only counted fails the check too."""
        statuses_of_errors = (code.status for code, label in self.totals if label == "error")
        return exit_status(self.findings) or next(statuses_of_errors, Exit.PASSED)
