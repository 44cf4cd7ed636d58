"""Conducts one calibration: all the recordings together, then alone those that differed."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

from gate.findings import Code, Exit, Finding, exit_status
from gate.host.redaction import Redactor
from gate.host.signals import interruptible, undelivered_signals
from gate.host.workspace import Workspace
from gate.profile import Variant
from gate.run.calibrate.scenarios import Recording
from gate.run.calibrate.steps import PREPARATION, DifferingRecording, Pass
from gate.run.plan import Plan
from gate.run.request import RunRequest
from gate.run.runner import Runner, Stage
from gate.run.scope import Run
from gate.run.steps import preparing
from gate.step import Observer


@dataclass(frozen=True)
class Calibration:
    server: str  # `stand-in`, `other-images` or `official-images`
    stack: dict[str, Any] | None
    recordings: int
    together: list[DifferingRecording] | None  # None for a pass that was not finished
    alone: list[DifferingRecording] | None
    troubles: list[Finding]  # of the machine, the stack or the teardown
    logs: dict[str, bytes]

    @property
    def differing(self) -> list[DifferingRecording]:
        return (self.together or []) if self.alone is None else self.alone

    @property
    def exit_status(self) -> Exit:
        return exit_status([*self.troubles, *(each.finding() for each in self.differing)])


def calibrate(request: RunRequest, recordings: Sequence[Recording], observer: Observer) -> Calibration:
    """The request names the server: a `run`'s, or a rehearsal's."""
    plan = Plan.of(request)
    with interruptible(False), Workspace.new() as workspace, ExitStack() as cleanup:
        run = Run(plan, workspace, Redactor(), cleanup)
        conductor = _Conductor(run, observer)
        conductor.take(PREPARATION, "")
        together = conductor.play(Pass(recordings, each_alone=False), "together")
        # A loss that is new on this server has taken bystanders with it. Alone, they agree again.
        alone = together
        if together and any(each.is_steady for each in together):
            alone = conductor.play(Pass([each.recording for each in together], each_alone=True), "alone")
        compose = run.get(preparing.compose)
        return Calibration(
            server=compose.kind if compose else "stand-in",
            stack=compose.facts() if compose else None,
            recordings=len(recordings),
            together=together,
            alone=alone,
            troubles=conductor.findings + undelivered_signals(),
            logs=conductor.logs,
        )


@dataclass
class _Conductor:
    run: Run
    observer: Observer
    findings: list[Finding] = field(default_factory=list)
    logs: dict[str, bytes] = field(default_factory=dict)

    def take(self, table: Sequence[Stage], name: str) -> Run:
        """The values of its steps. Each pass is a variant to the engine, and so gets its own server."""
        plan = replace(self.run.plan, variants=[Variant(name)])
        runner = Runner(table, replace(self.run, plan=plan), self.observer)
        if exit_status(self.findings) is Exit.PASSED:
            runner.take_all()
        self.findings += runner.findings
        self.logs |= runner.attachments
        return runner.variants[0]

    def play(self, one: Pass, name: str) -> list[DifferingRecording] | None:
        """None for a pass that was not finished, or whose server was not sound to the end."""
        differences = self.take(one.table, name).get(one.replay)
        return None if any(finding.code is Code.SERVER_DOWN for finding in self.findings) else differences
