"""Takes the steps of a table in order, and records their times, findings and values."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, TypeVar

from gate.finding_policy import count_with_consequences
from gate.findings import Code, Exit, Finding
from gate.host.signals import Interrupted, interruptible
from gate.profile import Variant
from gate.result import StepResult
from gate.run.context import Run, VariantRun
from gate.step import Observer, Step, findings_from_error, pick_findings_to_show, redact_and_shorten

R = TypeVar("R", bound=Run)

StepWrapper = Callable[[R, Step], AbstractContextManager[None]]
_StepKey = tuple[str, str | None]  # the step's name, and the name of its variant if it has one


def _always(run: Run) -> bool:
    """Return True, as the default `when` condition of a step or a stage."""
    return True


def _no_wrapper(run: Run, step: Step) -> AbstractContextManager[None]:
    """Return a context manager that does nothing."""
    return nullcontext()


@dataclass(frozen=True)
class StepDefinition(Generic[R]):
    """One row of a table: a step's name, the function that does its work, and when the step applies."""

    name: str
    work: Callable[[R, Step], object]
    when: Callable[[R], bool] = _always
    shielded: bool = False  # once its stage has begun it is taken whatever failed, and no signal stops it


class Stage:
    """A group of steps that is taken once for the whole run. The first step with an error ends the run."""

    def __init__(self, *steps: StepDefinition[Run], when: Callable[[Run], bool] = _always) -> None:
        self.steps: Sequence[StepDefinition[Any]] = steps
        self.when = when
        self.keep_going = False
        self.around: StepWrapper[Any] = _no_wrapper


class VariantStage(Stage):
    """A group of steps that is taken for one variant after another.

    With `keep_going`, the stage is still taken for the other variants after an error that is the producer's
    fault. Each step that is not shielded is taken inside `around`, and has no value if `around` raises.
    """

    def __init__(
        self,
        *steps: StepDefinition[VariantRun],
        when: Callable[[Run], bool] = _always,
        keep_going: bool = False,
        around: StepWrapper[VariantRun] = _no_wrapper,
    ) -> None:
        super().__init__(when=when)
        self.steps = steps
        self.keep_going = keep_going
        self.around = around


class Runner:
    """Takes the steps of one table for some variants, and collects what the steps report."""

    def __init__(
        self, table: Sequence[Stage], run: Run, variants: Sequence[Variant], observer: Observer
    ) -> None:
        self.run = run
        self.variants = [run.for_variant(variant) for variant in variants]
        self.findings: list[Finding] = []
        self.findings_omitted = 0
        self.attachments: dict[str, bytes] = {}
        # What the calling program raised inside a step, such as the SystemExit of its signal handler.
        self.exception_to_reraise: BaseException | None = None
        self._table = table
        self._observer = observer
        self._results: dict[_StepKey, StepResult] = {}
        self._began = time.monotonic()

    @property
    def elapsed(self) -> float:
        """Return the seconds since the runner was created."""
        return round(time.monotonic() - self._began, 3)

    @property
    def steps(self) -> list[StepResult]:
        """Return a result for every step that applies. One that was never taken has the status `not-run`."""
        results = []
        for stage, run in self._schedule():
            for definition in stage.steps:
                if definition.when(run):
                    key = _step_key(definition, run)
                    results.append(self._results.get(key, StepResult(*key)))
        return results

    def take_all_steps(self) -> None:
        """Take the table's stages in order, until they are done or an error ends the run."""
        current_stage = None
        for stage, run in self._schedule():
            statuses = {finding.code.status for finding in self.findings if finding.severity == "error"}
            may_go_on = stage is current_stage and stage.keep_going and statuses == {Exit.WRONG}
            if statuses and not may_go_on:
                return
            current_stage = stage
            self.take_stage(stage, run)

    def add_findings(self, findings: Sequence[Finding]) -> None:
        """Record findings that belong to no step, redacted and cut to length."""
        self.findings += (redact_and_shorten(finding, self.run.redactor) for finding in findings)

    def _schedule(self) -> Iterator[tuple[Stage, Run]]:
        """Yield `(stage, run)` for each stage whose `when` condition holds, in the order of execution.

        A `VariantStage` is yielded once for each variant, with that variant's run.
        """
        for stage in self._table:
            if not stage.when(self.run):
                continue
            if isinstance(stage, VariantStage):
                for variant_run in self.variants:
                    yield stage, variant_run
            else:
                yield stage, self.run

    def take_stage(self, stage: Stage, run: Run) -> None:
        """Run in order those steps of a stage whose `when` condition holds.

        After one has failed, run only those that are marked `shielded`, such as the server's teardown.
        """
        all_passed = True
        for definition in stage.steps:
            if (all_passed or definition.shielded) and definition.when(run):
                wrapper = _no_wrapper if definition.shielded else stage.around
                all_passed &= self._take_step(definition, run, wrapper)

    def _take_step(self, definition: StepDefinition[Any], run: Run, wrapper: StepWrapper[Any]) -> bool:
        """Take one step, turn whatever it raises into findings, and return whether it passed."""
        result = StepResult(*_step_key(definition, run), started=self.elapsed)
        step = Step(result, self._observer, run.redactor, run.policy, run.plan.policy_by_file)
        try:
            self._observer.started(result)
        except Exception as error:  # such as a MemoryError; a teardown must still be taken
            step.findings += findings_from_error(error)
        try:
            with interruptible(not definition.shielded), wrapper(run, step):
                value = definition.work(run, step)
            run.step_values[definition.work] = value
        except BaseException as error:
            # These bypass `step.report`: the step was cut short, so no `--allow` may make it a pass.
            step.findings += findings_from_error(error)
            if not isinstance(error, Exception | Interrupted):
                self.exception_to_reraise = error
        if step.failed or run.workspace.was_deleted():
            self._report_machine_fault(step)
        self._record_step(step)
        return not step.failed

    def _report_machine_fault(self, step: Step) -> None:
        """Put a fault of the machine, such as a full disk, into the step's findings if one explains them.

        A fault that an earlier step has reported is not reported again.
        """
        explained = self.run.workspace.explain_failure(step.findings)
        reported = {finding.message for finding in self.findings if finding.code is Code.MACHINE_ERROR}
        if explained and self.run.redactor(explained[0].message) not in reported:
            step.findings[:] = explained

    def _record_step(self, step: Step) -> None:
        """Store a finished step's status, duration, attachments and findings, and tell the observer.

        The findings are redacted, and those beyond a limit are only counted.
        """
        seconds = round(self.elapsed - step.result.started, 3)
        result = replace(step.result, status=_final_status(step), seconds=seconds)
        kept = [
            redact_and_shorten(_in_step(finding, result), self.run.redactor)
            for finding in pick_findings_to_show(step.findings)
        ]
        self._results[result.name, result.variant] = result
        self.findings += kept
        self.findings_omitted += count_with_consequences(step.findings) - count_with_consequences(kept)
        self.attachments |= step.attachments
        try:
            self._observer.finished(result, kept)
        except Exception as error:
            self.add_findings(findings_from_error(error))


def _in_step(finding: Finding, step: StepResult) -> Finding:
    """Return the finding, and those folded under it, with the name and the variant of their step."""
    consequences = tuple(_in_step(consequence, step) for consequence in finding.consequences)
    return replace(finding, variant=step.variant, step=step.name, consequences=consequences)


def _final_status(step: Step) -> Literal["interrupted", "failed", "passed"]:
    """Return "interrupted" if a signal ended the step, "failed" if it has an error, or else "passed"."""
    if any(finding.code.status in (Exit.SIGINT, Exit.SIGTERM) for finding in step.findings):
        return "interrupted"
    return "failed" if step.failed else "passed"


def _step_key(definition: StepDefinition[Any], run: Run) -> _StepKey:
    """Return the step's name and its variant's name, which together identify the step within a run."""
    return definition.name, run.variant.name if isinstance(run, VariantRun) else None
