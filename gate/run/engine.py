"""Performs one run: prepares its workspace, takes the steps, and writes evidence whatever happened."""

from contextlib import ExitStack
from datetime import datetime, timezone
from pathlib import Path

from gate.evidence.writer import REPORT_RENDERERS, BundleWriter
from gate.findings import exit_status
from gate.host.inputs import make_evidence_root
from gate.host.redaction import Redactor
from gate.host.signals import interruptible, time_limit, undelivered_signals
from gate.host.workspace import Workspace
from gate.progress import doing
from gate.result import RunReport
from gate.run.context import create_run
from gate.run.deadlines import compute_deadlines
from gate.run.plan import build_plan
from gate.run.request import RunRequest
from gate.run.result import build_result
from gate.run.runner import Runner
from gate.run.table import TABLE
from gate.step import Observer, findings_from_error


def run(request: RunRequest, observer: Observer) -> RunReport:
    """Perform the requested run, write its evidence bundle, and return its result.

    A GateError is raised only before the first step. Any later failure is a finding in the result.
    """
    plan = build_plan(request)
    redactor = Redactor(plan.profile.producer.sentinels)
    with interruptible(False), Workspace.new() as workspace:
        started = datetime.now(timezone.utc)
        default_name = f"{started:%Y%m%d-%H%M%S}-{workspace.id}"
        bundle = BundleWriter(request.evidence or make_evidence_root(Path()) / default_name)
        cleanup = ExitStack()
        runner = Runner(TABLE, create_run(plan, workspace, redactor, cleanup), plan.variants, observer)
        try:
            with time_limit(compute_deadlines(plan.profile).run), cleanup:
                runner.take_all_steps()
            _conclude_baseline(runner)
        except Exception as error:  # from the cleanup, since the runner catches what a step raises
            runner.add_findings(findings_from_error(error))
        with doing("removing the workspace"):
            workspace.remove()  # first, because the evidence may need the disk space
        runner.add_findings(undelivered_signals())
        report = _write_evidence(runner, bundle, started)
        observer.concluded(report)
    if runner.exception_to_reraise:
        raise runner.exception_to_reraise
    return report


def _conclude_baseline(runner: Runner) -> None:
    """Update the baseline if that was asked for and the run has passed, or else note its stale entries."""
    plan = runner.run.plan
    if plan.baseline is None:
        return
    has_passed = not exit_status(runner.findings)
    notes = runner.run.baseline.conclude(plan.command, has_passed=has_passed)
    for variant_run in runner.variants:
        files = variant_run.ready_files
        subject = plan.baseline.key(files[0]) if files else f"{plan.profile.name}/{variant_run.variant.name}"
        notes += variant_run.baseline.conclude(f"{plan.command} {subject}", has_passed=has_passed)
    runner.run.notes += notes[-1:] if plan.baseline.is_updating else notes


@doing("writing the evidence")
def _write_evidence(runner: Runner, bundle: BundleWriter, started: datetime) -> RunReport:
    """Build the run's result and write its bundle.

    If the whole bundle cannot be written, the run fails, and a bundle without attachments is tried instead.
    """
    try:
        result = build_result(runner, started)
        reports = {name: render(result).encode() for name, render in REPORT_RENDERERS.items()}
        bundle.write(result, runner.attachments | reports)
    except Exception as error:
        runner.add_findings(findings_from_error(error))
        result = build_result(runner, started)
        try:
            bundle.write(result, {})
        except Exception:
            return RunReport(result, None)
    return RunReport(result, bundle.folder)
