"""Takes the steps of a table, and keeps their times, findings and values."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

from gate.findings import Code, Exit, Finding
from gate.host.signals import Interrupted, interruptible
from gate.result import StepResult
from gate.run.scope import Run
from gate.step import Observer, Step, findings_from_error, pick_findings_to_show, redact_and_shorten

Condition = Callable[[Run], bool]
Wrapper = Callable[[Run, Step], AbstractContextManager[None]]


def _always(run: Run) -> bool:
    return True


def _unwrapped(run: Run, step: Step) -> AbstractContextManager[None]:
    return nullcontext()


@dataclass(frozen=True)
class StepDefinition:
    name: str
    work: Callable[[Run, Step], object]
    when: Condition = _always
    shielded: bool = False  # once its stage has begun it is taken whatever failed, and no signal stops it


class Stage:
    """Steps that are taken together: once, or for one variant after another.

    The first error ends the run, but a `thorough` stage goes on to the other variants of a wrong producer.
    Each step that is not shielded is taken inside `around`, and has no value if that raises.
    """

    def __init__(
        self,
        *rows: StepDefinition,
        each_variant: bool = False,
        thorough: bool = False,
        when: Condition = _always,
        around: Wrapper = _unwrapped,
    ) -> None:
        self.rows, self.each_variant, self.thorough = rows, each_variant, thorough
        self.when, self.around = when, around


class Runner:
    def __init__(self, table: Sequence[Stage], run: Run, observer: Observer) -> None:
        self.run = run
        self.variants = [run.of(variant) for variant in run.plan.variants]
        self.findings: list[Finding] = []
        self.findings_omitted = 0
        self.attachments: dict[str, bytes] = {}
        self.callers_exception: BaseException | None = None  # such as the SystemExit of a signal handler
        self._table, self._observer = table, observer
        self._taken: dict[tuple[str, str | None], StepResult] = {}
        self._began = time.monotonic()

    @property
    def elapsed(self) -> float:
        return round(time.monotonic() - self._began, 3)

    @property
    def steps(self) -> list[StepResult]:
        """Those that never ran too, so that they are seen not to have run."""
        keys = [_key(row, run) for stage, run in self._passes() for row in stage.rows if row.when(run)]
        return [self._taken.get(key, StepResult(*key)) for key in keys]

    def take_all(self) -> None:
        begun = None
        for stage, run in self._passes():
            statuses = {found.code.status for found in self.findings if found.severity == "error"}
            if statuses and not (stage is begun and stage.thorough and statuses == {Exit.WRONG}):
                return
            begun, passed = stage, True
            for row in stage.rows:
                if (passed or row.shielded) and row.when(run):
                    passed &= self._take(row, run, _unwrapped if row.shielded else stage.around)

    def add(self, findings: Sequence[Finding]) -> None:
        """Findings that belong to no step."""
        self.findings += (redact_and_shorten(finding, self.run.redactor) for finding in findings)

    def _passes(self) -> Iterator[tuple[Stage, Run]]:
        for stage in self._table:
            if stage.when(self.run):
                yield from ((stage, run) for run in (self.variants if stage.each_variant else [self.run]))

    def _take(self, row: StepDefinition, run: Run, around: Wrapper) -> bool:
        record = StepResult(*_key(row, run), started=self.elapsed)
        plan = run.plan
        step = Step(record, self._observer, run.redactor, plan.policy, plan.policy_by_file)
        try:
            self._observer.started(record)
        except Exception as error:  # as when memory is short; a teardown must still be taken
            step.findings += findings_from_error(error)
        try:
            with interruptible(not row.shielded), around(run, step):
                value = row.work(run, step)
            run.values[row.work] = value
        except BaseException as error:
            # Not judged: the step was cut short, so no `--allow` can make it a pass.
            step.findings += findings_from_error(error)
            if not isinstance(error, Exception | Interrupted):
                self.callers_exception = error
        if step.failed or run.workspace.was_deleted():
            self._blame_the_machine(step)
        self._finish(step)
        return not step.failed

    def _blame_the_machine(self, step: Step) -> None:
        """Where it is at fault. A fault that an earlier step has named is not named again."""
        explained = self.run.workspace.explain_failure(step.findings)
        named = {found.message for found in self.findings if found.code is Code.MACHINE_ERROR}
        if explained and self.run.redactor(explained[0].message) not in named:
            step.findings[:] = explained

    def _finish(self, step: Step) -> None:
        stopped = any(finding.code.status in (Exit.SIGINT, Exit.SIGTERM) for finding in step.findings)
        record = replace(
            step.result,
            status="interrupted" if stopped else "failed" if step.failed else "passed",
            seconds=round(self.elapsed - step.result.started, 3),
        )
        kept = [
            redact_and_shorten(replace(finding, variant=record.variant, step=record.name), self.run.redactor)
            for finding in pick_findings_to_show(step.findings)
        ]
        self._taken[record.name, record.variant] = record
        self.findings += kept
        self.findings_omitted += len(step.findings) - len(kept)
        self.attachments |= step.attachments
        try:
            self._observer.finished(record, kept)
        except Exception as error:
            self.add(findings_from_error(error))


def _key(row: StepDefinition, run: Run) -> tuple[str, str | None]:
    return row.name, run.selected.name if run.selected else None
