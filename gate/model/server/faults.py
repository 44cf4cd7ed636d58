"""Describes the writes that the server refuses, loses or leaves unindexed.

A rule raises a `RuleViolation`, which says what is wrong. The stage that ran the rule turns that into a
`Fault`, which also says which proposal is to blame and what is lost.
"""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gate.findings import Code, Finding, Place, Severity
from gate.model.schema.proposal import Proposal
from gate.text import compact, plural, shorten
from gate.values import ABSENT, PathSteps, json_path

_MAX_RANGES_SHOWN = 6
_MAX_CHARACTERS_SHOWN = 2_000


class Reach(enum.Enum):
    """Says how far the damage of a fault reaches."""

    REQUEST = "request"  # The whole request is refused with an HTTP error.
    SKIPPED = "skipped"  # The write is dropped from a request that is answered with 200.
    BATCH = "batch"  # The consumer throws, and stores nothing of its batch.
    ALONE = "alone"  # The consumer leaves out this write, and stores the other aspects of its batch.
    PART = "part"  # The write is stored without a part of its value.
    INDEX = "index"  # The write is accepted, but is missing from the graph, the search or its timeseries.


class RuleViolation(Exception):
    """Says that a write breaks one of the server's rules.

    The message names the cause and what to change; the stage adds the consequence. `steps` lead to the place
    in the value, and `observed` is what stands there. A `reach` overrides the one that the stage would give.
    The other keywords are explained at `Fault`.
    """

    def __init__(
        self,
        message: str,
        steps: PathSteps | None = None,
        observed: Any = ABSENT,
        *,
        code: Code = Code.WRITE_REFUSED,
        status: int = 422,
        reach: Reach | None = None,
        certain: bool = True,
        warning_only: bool = False,
        silent: bool = False,
        cure: str | None = None,
    ) -> None:
        self.message = message
        self.code = code
        self.status = status
        self.reach = reach
        self.certain = certain
        self.warning_only = warning_only
        self.silent = silent
        self.cure = cure
        self.steps = steps
        self.further: tuple[Place, ...] = ()
        self.path = None if steps is None else json_path(steps)
        self.expected: str | None = None
        self.observed = None if observed is ABSENT else shorten(compact(observed), _MAX_CHARACTERS_SHOWN)

    @classmethod
    def from_finding(cls, finding: Finding, status: int = 422) -> "RuleViolation":
        """Convert a finding of the schema check to a violation with the same message, code and path."""
        is_warning = finding.severity == "warning"
        violation = cls(finding.message, code=finding.code, status=status, warning_only=is_warning)
        violation.path = finding.path
        violation.expected = finding.expected
        violation.observed = finding.observed
        violation.cure = finding.cure
        return violation

    def to_fault(self, culprit: Proposal, reach: Reach, lost_with: Sequence[Proposal] = ()) -> "Fault":
        """Return a `Fault` that blames this violation on the proposal `culprit`.

        `reach` says how much is lost, such as the request or the batch, unless the violation says so itself.
        `lost_with` lists the proposals that are lost too.
        """
        return Fault(
            self.code,
            self.message,
            culprit,
            self.reach or reach,
            lost_with,
            path=self.path,
            expected=self.expected,
            observed=self.observed,
            status=self.status,
            certain=self.certain,
            warning_only=self.warning_only,
            silent=self.silent,
            cure=self.cure,
            further=self.further,
        )


@dataclass(frozen=True, slots=True)
class Fault:
    """Describes one thing that went wrong with a proposal, the culprit, and what is lost because of it."""

    code: Code
    message: str
    culprit: Proposal
    reach: Reach
    lost_with: Sequence[Proposal] = ()  # every proposal that is lost too; it may include the culprit
    path: str | None = None
    expected: str | None = None
    observed: str | None = None
    status: int = 422  # the HTTP status, if this fault ends a request or a synchronous write
    certain: bool = True  # False if the fault depends on how fast the consumers are
    warning_only: bool = False  # The fault is certain, but the metadata itself is kept.
    silent: bool = False  # The server skips the write without failing it, even a synchronous one.
    already_stored: bool = False  # The write is left out, but an equal value is stored already.
    stored_by_patch: bool = False  # The write is rejected, but a later patch of its batch stores its value.
    cure: str | None = None  # what to do, as a sentence without the producer's values; else the code's advice
    further: tuple[Place, ...] = ()  # the write's other items that break the same rule

    @property
    def bystanders(self) -> list[Proposal]:
        """Return the proposals that are lost along with the one that caused this fault."""
        return [proposal for proposal in self.lost_with if proposal is not self.culprit]

    @property
    def severity(self) -> Severity:
        """Return "error" for a certain loss of metadata, and "warning" for anything less."""
        return "error" if self.certain and not self.warning_only else "warning"

    @property
    def consequence(self) -> str:
        """Return a sentence on how the server refuses or drops the write, and which others go with it.

        Return "" if the write is accepted and is only stored in part or not indexed.
        """
        if self.reach in (Reach.PART, Reach.INDEX):
            return ""
        if self.stored_by_patch:
            outcome = "The server rejects the write, yet stores its value under the patch that follows it"
        else:
            outcome = {
                Reach.REQUEST: f"The server refuses the request with HTTP {self.status}",
                Reach.SKIPPED: "The server answers 200 and drops the write",
                Reach.BATCH: "The server answers 200 and then loses the write's whole batch",
                Reach.ALONE: "The server answers 200 and then leaves the write out",
            }[self.reach]
        records = sorted({proposal.record for proposal in self.lost_with} - {self.culprit.record})
        if records:
            usually = ", as a rule," if self.reach is Reach.BATCH else ""  # A batch is not always a request.
            others = plural(len(records), "other record")
            outcome += f", and with it{usually} {others} ({_format_ranges(records)})"
        if not self.certain:
            outcome = f"Timing decides. At worst: {outcome[0].lower()}{outcome[1:]}"
        return outcome

    def finding(self) -> Finding:
        """Return the finding that reports this fault and its consequence to the user."""
        separator = " " if self.message.endswith("?") else ". "
        sentences = [sentence for sentence in (self.message, self.consequence) if sentence]
        return self.code.finding(
            separator.join(sentences),
            self.severity,
            record=self.culprit.record,
            urn=self.culprit.urn or None,
            aspect=self.culprit.aspect or None,
            path=self.path,
            expected=self.expected,
            observed=self.observed,
            cure=self.cure,
            further=self.further,
        )


def _format_ranges(numbers: list[int]) -> str:
    """Return sorted numbers as ranges, such as `0-3, 5`, and cut a long list short."""
    present = set(numbers)
    starts = [number for number in numbers if number - 1 not in present]
    ends = [number for number in numbers if number + 1 not in present]
    ranges = [
        str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends, strict=True)
    ]
    if len(ranges) > _MAX_RANGES_SHOWN:
        ranges = [*ranges[:_MAX_RANGES_SHOWN], "…"]
    return ", ".join(ranges)
