"""Conducts one run: sets the scene, takes the steps, and leaves evidence whatever happened."""

from contextlib import ExitStack
from datetime import datetime, timezone
from pathlib import Path

from gate._engine.plan import Plan
from gate._engine.request import Request
from gate._engine.result import result_of
from gate._engine.runner import Runner
from gate._engine.scope import Run
from gate._engine.table import TABLE
from gate._evidence.writer import BundleWriter
from gate._formats.inputs import EVIDENCE_ROOT
from gate._host.background import background
from gate._host.redaction import Redactor
from gate._host.signals import interruptible, time_limit, undelivered
from gate._host.workspace import Workspace
from gate._readback.deadlines import Deadlines
from gate._report.formats import FORMATS
from gate._report.html import templates
from gate._results import Report
from gate._steps import Observer, findings_of


def run(request: Request, observer: Observer) -> Report:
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
                cleanup.enter_context(background(templates))
                runner.take_all()
        except Exception as error:  # of the cleanup, for a step keeps its own
            runner.add(findings_of(error))
        workspace.remove()  # before the evidence, which may need the room
        runner.add(undelivered())
        report = _leave_evidence(runner, bundle, now)
        observer.concluded(report)
    if runner.callers_exception:
        raise runner.callers_exception
    return report


def _leave_evidence(runner: Runner, bundle: BundleWriter, started: datetime) -> Report:
    """If the whole bundle cannot be written, the run fails, and a bare bundle that says so is tried."""
    try:
        result = result_of(runner, started)
        views = {name: render(result).encode() for name, render in FORMATS.items()}
        bundle.write(result, runner.attachments | views)
    except Exception as error:
        runner.add(findings_of(error))
        result = result_of(runner, started)
        try:
            bundle.write(result, {})
        except Exception:
            return Report(result, None)
    return Report(result, bundle.folder)
