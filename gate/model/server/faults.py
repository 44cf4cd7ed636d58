"""What the server refuses, loses or leaves unindexed, as values."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gate.findings import Code, Finding, Severity
from gate.model.schema.proposal import Proposal
from gate.text import compact, plural, shorten
from gate.values import ABSENT, PathSteps, json_path

_NAMED_BYSTANDERS = 6
_SHOWN_CHARACTERS = 2_000


class Reach(enum.Enum):
    """How much is lost."""

    REQUEST = "request"  # refused with an HTTP error
    SKIPPED = "skipped"  # dropped from a request that is answered with 200
    BATCH = "batch"  # the consumer throws, and stores nothing of its batch
    ALONE = "alone"  # the consumer leaves out this write
    PART = "part"  # stored, less a part of its value
    INDEX = "index"  # accepted, but missing from the graph, the search or its timeseries


class Breach(Exception):
    """Raised by a rule. The message names the cause and what to change; the stage adds the consequence."""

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
    ) -> None:
        self.message, self.code, self.status, self.reach = message, code, status, reach
        self.certain, self.warning_only, self.silent = certain, warning_only, silent
        self.path = None if steps is None else json_path(steps)
        self.expected: str | None = None
        self.observed = None if observed is ABSENT else shorten(compact(observed), _SHOWN_CHARACTERS)

    @classmethod
    def of(cls, finding: Finding, status: int = 422) -> "Breach":
        """From what the schema has against a value."""
        breach = cls(
            finding.message, code=finding.code, status=status, warning_only=finding.severity == "warning"
        )
        breach.path, breach.expected, breach.observed = finding.path, finding.expected, finding.observed
        return breach

    def fault(self, culprit: Proposal, reach: Reach, company: Sequence[Proposal] = ()) -> "Fault":
        return Fault(
            self.code,
            self.message,
            culprit,
            self.reach or reach,
            company,
            path=self.path,
            expected=self.expected,
            observed=self.observed,
            status=self.status,
            certain=self.certain,
            warning_only=self.warning_only,
            silent=self.silent,
        )


@dataclass(frozen=True, slots=True)
class Fault:
    code: Code
    message: str
    culprit: Proposal
    reach: Reach
    lost_with: Sequence[Proposal] = ()  # all that falls with the culprit, which may be among them
    path: str | None = None
    expected: str | None = None
    observed: str | None = None
    status: int = 422  # of the answer, if the request or a synchronous write ends here
    certain: bool = True  # False where it depends on how fast the consumers are
    warning_only: bool = False  # certain, but the metadata itself is kept
    silent: bool = False  # the server skips the write without failing it, not even a synchronous one
    already_stored: bool = False  # the write is left out, but what it states is stored already
    stored_by_patch: bool = (
        False  # the write is rejected, but a patch in its batch builds on it and stores its value
    )

    @property
    def bystanders(self) -> list[Proposal]:
        return [proposal for proposal in self.lost_with if proposal is not self.culprit]

    @property
    def severity(self) -> Severity:
        return "error" if self.certain and not self.warning_only else "warning"

    @property
    def consequence(self) -> str:
        """What becomes of the write, and of the records that travel with it."""
        if self.reach in (Reach.PART, Reach.INDEX):
            outcome = ""
        elif self.stored_by_patch:
            outcome = "The server rejects the write, yet stores its value under the patch that follows it"
        else:
            outcome = {
                Reach.REQUEST: f"The server refuses the request with HTTP {self.status}",
                Reach.SKIPPED: "The server answers 200 and drops the write",
                Reach.BATCH: "The server answers 200 and then loses the write's whole batch",
                Reach.ALONE: "The server answers 200 and then leaves the write out",
            }[self.reach]
        records = sorted({proposal.record for proposal in self.lost_with} - {self.culprit.record})
        if outcome and records:
            usually = ", as a rule," if self.reach is Reach.BATCH else ""  # a batch is not always one request
            outcome += f", and with it{usually} {plural(len(records), 'other record')} ({_spans(records)})"
        if outcome and not self.certain:
            outcome = f"Timing decides. At worst: {outcome[0].lower()}{outcome[1:]}"
        return outcome

    def finding(self) -> Finding:
        separator = " " if self.message.endswith("?") else ". "
        return self.code.finding(
            separator.join(filter(None, (self.message, self.consequence))),
            self.severity,
            record=self.culprit.record,
            urn=self.culprit.urn or None,
            aspect=self.culprit.aspect or None,
            path=self.path,
            expected=self.expected,
            observed=self.observed,
        )


def _spans(numbers: list[int]) -> str:
    """Such as `0-3, 5`."""
    present = set(numbers)
    starts = [number for number in numbers if number - 1 not in present]
    ends = [number for number in numbers if number + 1 not in present]
    spans = [
        str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends, strict=True)
    ]
    return ", ".join(spans[:_NAMED_BYSTANDERS] + ["…"] * (len(spans) > _NAMED_BYSTANDERS))
