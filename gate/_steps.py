"""Runs named steps and records their time and findings. Steps report; only observers print."""

import time
import traceback
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Protocol

from gate._codes import Code, Exit, Finding, GateError
from gate._host.redaction import Redactor
from gate._host.signals import Interrupted, interruptible
from gate._results import RunResult, StepResult
from gate._text import shorten

MAX_FINDINGS_A_STEP = 200
_TEXT_LIMITS = {"message": 2000, "urn": 2000, "aspect": 200, "path": 500}
_TEXT_LIMITS |= {"expected": 600, "observed": 600, "output": 6000}


class Observer(Protocol):
    def started(self, step: StepResult) -> None: ...
    def progress(self, step: StepResult, text: str) -> None: ...
    def finished(self, step: StepResult, findings: Sequence[Finding]) -> None: ...


class StepFailed(Exception):
    """Skips what depends on a step. Its findings are already in the result."""


def judged(findings: Iterable[Finding], allowed: Collection[Code], strict: bool) -> Iterator[Finding]:
    """Applies `--allow` and `--strict`."""
    for finding in findings:
        if finding.code in allowed:
            yield replace(finding, severity="warning", allowed=True)
        elif strict and finding.code.waivable:
            yield replace(finding, severity="error")
        else:
            yield finding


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
    if isinstance(error, OSError):
        return [Code.MACHINE_ERROR.finding(str(error))]
    where = "".join(traceback.format_tb(error.__traceback__, limit=-3))
    return [Code.INTERNAL_ERROR.finding(f"{type(error).__name__}: {error}", output=where)]


class Step:
    """What the code inside a step may say about itself."""

    def __init__(self, steps: "Steps", result: StepResult) -> None:
        self._steps = steps
        self.result = result
        self.findings: list[Finding] = []

    @property
    def failed(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    def progress(self, text: str) -> None:
        self._steps.observer.progress(self.result, self._steps.redactor(text))

    def summarise(self, text: str) -> None:
        self.result.detail = self._steps.redactor(text)

    def report(self, findings: Iterable[Finding]) -> None:
        """Records findings and goes on. An error among them fails the step when it ends."""
        self.findings += judged(findings, self._steps.allowed, self._steps.strict)


class Steps:
    def __init__(
        self,
        result: RunResult,
        observer: Observer,
        redactor: Redactor,
        allowed: Collection[Code] = (),
        strict: bool = False,
    ) -> None:
        self.result, self.observer, self.redactor = result, observer, redactor
        self.allowed, self.strict = allowed, strict
        self._began = time.monotonic()

    @property
    def elapsed(self) -> float:
        return round(time.monotonic() - self._began, 3)

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.result.findings if finding.severity == "error"]

    def plan(self, names: Iterable[str], variant: str | None = None) -> None:
        """Announces steps, so that those that never run are seen not to have run."""
        self.result.steps += (StepResult(name, variant) for name in names)

    @contextmanager
    def __call__(self, name: str, variant: str | None = None, *, shielded: bool = False) -> Iterator[Step]:
        """Runs a planned step. A shielded one cannot be interrupted, and its failure skips nothing."""
        record = next(step for step in self.result.steps if (step.name, step.variant) == (name, variant))
        record.started = self.elapsed
        step = Step(self, record)
        self.observer.started(record)
        try:
            with interruptible(not shielded):
                yield step
        except (Exception, Interrupted) as error:
            # Not judged: the step was cut short, so no `--allow` can make it a pass.
            step.findings += findings_of(error)
        self._finish(step)
        if step.failed and not shielded:
            raise StepFailed

    def _finish(self, step: Step) -> None:
        record = step.result
        record.seconds = round(self.elapsed - record.started, 3)
        stopped = any(finding.code.status in (Exit.SIGINT, Exit.SIGTERM) for finding in step.findings)
        record.status = "interrupted" if stopped else "failed" if step.failed else "passed"
        kept = [
            bounded(replace(finding, variant=record.variant, step=record.name), self.redactor)
            for finding in most_telling(step.findings)
        ]
        self.result.findings += kept
        self.result.findings_omitted += len(step.findings) - len(kept)
        self.observer.finished(record, kept)


def most_telling(findings: Sequence[Finding]) -> list[Finding]:
    """A bounded choice, errors first, in which a flood of one code cannot hide another."""
    ordered = sorted(findings, key=lambda finding: finding.severity != "error")
    kept = ordered[:MAX_FINDINGS_A_STEP]
    shown = {finding.code for finding in kept}
    hidden = {finding.code: finding for finding in reversed(ordered) if finding.code not in shown}
    return [*kept, *reversed(hidden.values())]
