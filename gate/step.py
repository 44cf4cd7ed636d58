"""Gives the code of a step its way to report, and prepares findings to be shown.

A step only reports. Printing is left to the observers.
"""

from __future__ import annotations

import traceback
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol

from gate.finding_policy import SeverityPolicy, fold
from gate.findings import Code, Finding, GateError
from gate.host.redaction import Redactor
from gate.host.signals import Interrupted
from gate.text import shorten

if TYPE_CHECKING:  # `check` has no use for the results, and must start quickly
    from gate.result import RunReport, StepResult

MAX_FINDINGS_PER_STEP = 200
MAX_LOG_CHARACTERS = 2**20
# The most characters that each text of a finding may have.
_TEXT_LIMITS = {
    "message": 2000,
    "urn": 2000,
    "aspect": 200,
    "path": 500,
    "expected": 600,
    "observed": 600,
    "output": 6000,
    "cure": 600,
}
_OUT_OF_MEMORY = "the gate ran out of memory; free some, raise its limit, or give it smaller files"
_MEMORY_ERROR_PHRASES = "can't start new thread", "failed to map segment", "cannot allocate memory"


class Observer(Protocol):
    """Follows a run as it goes, for example to print it to the console."""

    def started(self, step: StepResult) -> None:
        """Note that a step has begun."""

    def progress(self, step: StepResult, text: str) -> None:
        """Note what a running step is doing now."""

    def finished(self, step: StepResult, findings: Sequence[Finding]) -> None:
        """Note that a step has ended, with these findings."""

    def concluded(self, report: RunReport) -> None:
        """Note that the run has ended and that its evidence has been written."""


class Step:
    """Collects what a running step reports: its progress, its summary, its findings and its files."""

    def __init__(
        self,
        result: StepResult,
        observer: Observer,
        redactor: Redactor,
        policy: SeverityPolicy,
        policy_by_file: Mapping[str, SeverityPolicy],
    ) -> None:
        self.result = result
        self.findings: list[Finding] = []
        self.attachments: dict[str, bytes] = {}  # files for the evidence, by their names in the bundle
        self._observer = observer
        self._redactor = redactor
        self._policy = policy
        self._policy_by_file = policy_by_file  # replaces `policy` for the findings in these files

    @property
    def failed(self) -> bool:
        """Return whether the step has reported an error so far."""
        return any(finding.severity == "error" for finding in self.findings)

    def progress(self, text: str) -> None:
        """Show the user what the step is doing now."""
        self._observer.progress(self.result, self._redactor(text))

    def summarise(self, text: str) -> None:
        """Set the one line that describes the step's outcome."""
        self.result.detail = self._redactor(text)

    def report(self, findings: Iterable[Finding]) -> None:
        """Add findings to the step, with their severities adjusted by the `allow` and `strict` settings.

        The step goes on running. An error among them fails it when it ends.
        """
        for finding in findings:
            policy = self._policy_by_file.get(finding.file or "", self._policy)
            self.findings += policy.apply([finding])

    def attach_log(self, name: str, text: str) -> None:
        """Attach the end of a log to the step, to be saved in the bundle as `variants/VARIANT/NAME`.

        Secrets are redacted before the log is cut.
        """
        tail = self._redactor(text)[-MAX_LOG_CHARACTERS:].rstrip("\n")
        data = f"{tail}\n".encode(errors="backslashreplace")
        self.attachments[f"variants/{self.result.variant}/{name}"] = data


def redact_and_shorten(finding: Finding, redactor: Redactor) -> Finding:
    """Return the finding with its secrets hidden and each of its texts cut to a limit.

    Redaction comes first, so that a cut cannot leave half a secret behind.
    """
    changes: dict[str, Any] = {"further": (), "lost_with": ()}  # Only the baseline needs these.
    for name, limit in _TEXT_LIMITS.items():
        if text := getattr(finding, name):
            changes[name] = shorten(redactor(text), limit)
    if finding.consequences:
        changes["consequences"] = tuple(redact_and_shorten(other, redactor) for other in finding.consequences)
    return replace(finding, **changes)


def redact(finding: Finding, redactor: Redactor) -> Finding:
    """Return the finding with its secrets hidden, but whole, so that a baseline can still recognise it."""
    texts = {name: getattr(finding, name) for name in _TEXT_LIMITS}
    changes: dict[str, Any] = {name: redactor(text) for name, text in texts.items() if text}
    return replace(finding, **changes)


def pick_findings_to_show(findings: Sequence[Finding]) -> list[Finding]:
    """Return up to `MAX_FINDINGS_PER_STEP` findings, errors first, plus one of each code not among them.

    That way a flood of one code cannot hide another code. Consequences are folded under their causes.
    """
    ordered = sorted(
        fold(findings, MAX_FINDINGS_PER_STEP),
        key=lambda finding: (finding.severity != "error", finding.allowed),
    )
    kept = ordered[:MAX_FINDINGS_PER_STEP]
    shown_codes = {finding.code for finding in kept}
    # Going backwards leaves each code with its earliest finding.
    hidden = {finding.code: finding for finding in reversed(ordered) if finding.code not in shown_codes}
    return [*kept, *reversed(hidden.values())]


def findings_from_error(error: BaseException) -> list[Finding]:
    """Turn any exception into findings. An exception that nobody foresaw becomes `internal-error`."""
    if isinstance(error, GateError | Interrupted):
        return error.findings
    if not isinstance(error, Exception):
        return [Code.INTERRUPTED.finding(f"interrupted by {type(error).__name__}")]
    if _is_lack_of_memory(error):
        # The frames keep alive whatever filled the memory, and writing the report needs some of it.
        traceback.clear_frames(error.__traceback__)
        return [Code.MACHINE_ERROR.finding(f"{_OUT_OF_MEMORY} ({str(error) or type(error).__name__})")]
    if isinstance(error, OSError):
        return [Code.MACHINE_ERROR.finding(str(error))]
    last_frames = "".join(traceback.format_tb(error.__traceback__, limit=-3))
    return [Code.INTERNAL_ERROR.finding(f"{type(error).__name__}: {error}", output=last_frames)]


def _is_lack_of_memory(error: BaseException) -> bool:
    """Return whether an exception, or one of its causes, comes from a lack of memory.

    Under a memory limit there may be no room for a thread's stack or a library's code, and Python does not
    raise MemoryError for those.
    """
    if isinstance(error, MemoryError):
        return True
    may_be_memory = isinstance(error, RuntimeError | ImportError)
    if may_be_memory and any(phrase in str(error) for phrase in _MEMORY_ERROR_PHRASES):
        return True
    return error.__cause__ is not None and _is_lack_of_memory(error.__cause__)
