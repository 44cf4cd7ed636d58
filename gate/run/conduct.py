"""Conducts one run: sets the scene, takes the steps, and leaves evidence whatever happened."""

from contextlib import ExitStack
from datetime import datetime, timezone
from pathlib import Path

from gate.evidence.report.html import load_templates
from gate.evidence.writer import REPORT_RENDERERS, BundleWriter
from gate.host.background import run_in_background
from gate.host.inputs import EVIDENCE_ROOT
from gate.host.redaction import Redactor
from gate.host.signals import interruptible, time_limit, undelivered_signals
from gate.host.workspace import Workspace
from gate.result import RunReport
from gate.run.plan import Plan
from gate.run.readback.deadlines import Deadlines
from gate.run.request import RunRequest
from gate.run.result import result_of
from gate.run.runner import Runner
from gate.run.scope import Run
from gate.run.table import TABLE
from gate.step import Observer, findings_from_error


def run(request: RunRequest, observer: Observer) -> RunReport:
    """A GateError comes only before the first step, when there is nothing to report yet."""
    plan = Plan.of(request)
    redactor = Redactor(plan.profile.producer.sentinels)
    with interruptible(False), Workspace.new() as workspace:
        now = datetime.now(timezone.utc)
        bundle = BundleWriter(request.evidence or Path(EVIDENCE_ROOT, f"{now:%Y%m%d-%H%M%S}-{workspace.id}"))
        cleanup = ExitStack()
        runner = Runner(TABLE, Run(plan, workspace, redactor, cleanup), observer)
        try:
            with time_limit(Deadlines.of(plan.profile).run), cleanup:
                cleanup.enter_context(run_in_background(load_templates))
                runner.take_all()
        except Exception as error:  # of the cleanup, for a step keeps its own
            runner.add(findings_from_error(error))
        workspace.remove()  # before the evidence, which may need the room
        runner.add(undelivered_signals())
        report = _leave_evidence(runner, bundle, now)
        observer.concluded(report)
    if runner.callers_exception:
        raise runner.callers_exception
    return report


def _leave_evidence(runner: Runner, bundle: BundleWriter, started: datetime) -> RunReport:
    """If the whole bundle cannot be written, the run fails, and a bare bundle that says so is tried."""
    try:
        result = result_of(runner, started)
        views = {name: render(result).encode() for name, render in REPORT_RENDERERS.items()}
        bundle.write(result, runner.attachments | views)
    except Exception as error:
        runner.add(findings_from_error(error))
        result = result_of(runner, started)
        try:
            bundle.write(result, {})
        except Exception:
            return RunReport(result, None)
    return RunReport(result, bundle.folder)
