"""Conducts one run: sets the scene, takes the steps, and leaves evidence whatever happened."""

import os
import platform
from contextlib import ExitStack, suppress
from datetime import datetime, timezone
from pathlib import Path

from gate._codes import Finding
from gate._engine.context import Run
from gate._engine.pipeline import announce, run_steps
from gate._engine.plan import Options, Plan
from gate._evidence.conclusion import concluded
from gate._evidence.policy import policy_of
from gate._evidence.writer import BundleWriter
from gate._formats.inputs import EVIDENCE_ROOT
from gate._host.redaction import Redactor
from gate._host.signals import Interrupted, interruptible, undelivered
from gate._host.workspace import Workspace
from gate._report.console import ConsoleObserver, show_findings, show_result
from gate._report.github import GitHubObserver, step_summary
from gate._report.html import report_html
from gate._report.junit import junit_xml
from gate._results import ProfileFacts, RunResult, Subject, VariantResult
from gate._steps import Observer, StepFailed, Steps, bounded, findings_of
from gate._version import __version__


def conduct(options: Options) -> tuple[RunResult, Path]:
    """The result and its evidence folder. It raises only before the first step, when there is neither."""
    plan = Plan.of(options)
    with interruptible(False), Workspace.new() as workspace:
        now = datetime.now(timezone.utc)
        bundle = BundleWriter(options.evidence or Path(EVIDENCE_ROOT, f"{now:%Y%m%d-%H%M%S}-{workspace.id}"))
        result = _new_result(plan, workspace.id, now)
        redactor = Redactor()
        for sentinel in plan.profile.producer.sentinels:
            redactor.hide(sentinel)
        run = Run(plan, Steps(result, _observer(), redactor, plan.allowed, plan.strict), workspace)
        announce(plan, run.steps)
        try:
            with suppress(StepFailed), ExitStack() as cleanup:
                run_steps(run, cleanup)
        except (Exception, Interrupted) as error:
            _add(run, findings_of(error))
        workspace.remove()  # before the evidence, which may need the room
        _add(run, undelivered())
        written = _leave_evidence(run, bundle)
        show_result(result, bundle.folder if written else None)
        if summary_file := os.environ.get("GITHUB_STEP_SUMMARY"):
            with suppress(OSError), Path(summary_file).open("a", encoding="utf-8") as file:
                file.write(step_summary(result))
    return result, bundle.folder


def _new_result(plan: Plan, run_id: str, now: datetime) -> RunResult:
    given = plan.file or plan.wheel
    return RunResult(
        run_id=run_id,
        command=plan.command,
        gate_version=__version__,
        started_at=now.isoformat(timespec="milliseconds"),
        subject=Subject("file" if plan.file else "wheel", given.name)
        if given
        else Subject("sample", "the sample producer"),
        profile=ProfileFacts(plan.profile.name, plan.profile.sha256, list(plan.profile.variants)),
        policy=policy_of(plan.profile, strict=plan.strict, contracts=bool(plan.contracts)),
        host={"platform": f"{platform.system()} {platform.machine()}", "python": platform.python_version()},
        allowed=sorted(map(str, plan.allowed)),
        variants=[VariantResult(variant.name) for variant in plan.variants],
    )


def _observer() -> Observer:
    console = ConsoleObserver()
    return GitHubObserver(console) if os.environ.get("GITHUB_ACTIONS") == "true" else console


def _add(run: Run, findings: list[Finding]) -> None:
    """Findings that belong to no step."""
    findings = [bounded(finding, run.steps.redactor) for finding in findings]
    run.steps.result.findings += findings
    show_findings(findings)


def _leave_evidence(run: Run, bundle: BundleWriter) -> bool:
    """If the whole bundle cannot be written, the run fails, and a bare bundle that says so is tried."""
    result = run.steps.result
    result.seconds = run.steps.elapsed
    try:
        _conclude(result)
        reports = {"junit.xml": junit_xml(result), "report.html": report_html(result)}
        bundle.write(result, run.attachments | {name: text.encode() for name, text in reports.items()})
    except Exception as error:
        _add(run, findings_of(error))
        _conclude(result)
        try:
            bundle.write(result, {})
        except Exception:
            return False
    return True


def _conclude(result: RunResult) -> None:
    vars(result).update(vars(concluded(result)))
