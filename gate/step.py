"""How a step reports, and how its findings are judged and bounded. Steps report; only observers print."""

from __future__ import annotations

import traceback
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol

from gate.findings import Code, Finding, GateError, SeverityPolicy
from gate.host.redaction import Redactor
from gate.host.signals import Interrupted
from gate.text import shorten

if TYPE_CHECKING:  # `check` has no use for them, and must start quickly
    from gate.result import RunReport, StepResult

MAX_FINDINGS_A_STEP = 200
MAX_LOG_CHARACTERS = 2**20
_TEXT_LIMITS = {"message": 2000, "urn": 2000, "aspect": 200, "path": 500}
_TEXT_LIMITS |= {"expected": 600, "observed": 600, "output": 6000}
_OUT_OF_MEMORY = "the gate ran out of memory; free some, raise its limit, or give it smaller files"
_NO_ROOM = "can't start new thread", "failed to map segment", "cannot allocate memory"


class Observer(Protocol):
    def started(self, step: StepResult) -> None: ...
    def progress(self, step: StepResult, text: str) -> None: ...
    def finished(self, step: StepResult, findings: Sequence[Finding]) -> None: ...
    def concluded(self, report: RunReport) -> None: ...


def bounded(finding: Finding, redactor: Redactor) -> Finding:
    """Redacts first, so that a cut cannot leave half a secret behind."""
    texts = {name: getattr(finding, name) for name in _TEXT_LIMITS}
    changes: dict[str, Any] = {
        name: text and shorten(redactor(text), _TEXT_LIMITS[name]) for name, text in texts.items()
    }
    return replace(finding, **changes)


def findings_of(error: BaseException) -> list[Finding]:
    """Whatever went wrong, in words."""
    if isinstance(error, GateError | Interrupted):
        return error.findings
    if not isinstance(error, Exception):
        return [Code.INTERRUPTED.finding(f"interrupted by {type(error).__name__}")]
    if _is_lack_of_memory(error):
        traceback.clear_frames(error.__traceback__)  # what filled the memory, which the report needs
        return [Code.MACHINE_ERROR.finding(f"{_OUT_OF_MEMORY} ({str(error) or type(error).__name__})")]
    if isinstance(error, OSError):
        return [Code.MACHINE_ERROR.finding(str(error))]
    where = "".join(traceback.format_tb(error.__traceback__, limit=-3))
    return [Code.INTERNAL_ERROR.finding(f"{type(error).__name__}: {error}", output=where)]


def _is_lack_of_memory(error: BaseException) -> bool:
    """Under a limit it may be a thread's stack, or a library's code, for which there is no room."""
    if isinstance(error, MemoryError):
        return True
    if isinstance(error, RuntimeError | ImportError) and any(words in str(error) for words in _NO_ROOM):
        return True
    return error.__cause__ is not None and _is_lack_of_memory(error.__cause__)


class Step:
    """What the code inside a step may say about itself."""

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
        self._policy_by_file = policy_by_file  # for findings in these files, in place of `policy`

    @property
    def failed(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    def progress(self, text: str) -> None:
        self._observer.progress(self.result, self._redactor(text))

    def summarise(self, text: str) -> None:
        self.result.detail = self._redactor(text)

    def report(self, findings: Iterable[Finding]) -> None:
        """Records findings and goes on. An error among them fails the step when it ends."""
        for finding in findings:
            policy = self._policy_by_file.get(finding.file or "", self._policy)
            self.findings += policy.apply([finding])

    def attach_log(self, name: str, text: str) -> None:
        """Keeps the end of a text as the variant's evidence. It is redacted before it is cut."""
        tail = self._redactor(text)[-MAX_LOG_CHARACTERS:].rstrip("\n")
        data = f"{tail}\n".encode(errors="backslashreplace")
        self.attachments[f"variants/{self.result.variant}/{name}"] = data


def most_telling(findings: Sequence[Finding]) -> list[Finding]:
    """A bounded choice, errors first, in which a flood of one code cannot hide another."""
    ordered = sorted(findings, key=lambda finding: finding.severity != "error")
    kept = ordered[:MAX_FINDINGS_A_STEP]
    shown = {finding.code for finding in kept}
    hidden = {finding.code: finding for finding in reversed(ordered) if finding.code not in shown}
    return [*kept, *reversed(hidden.values())]
