"""The steps that get the machine, the official CLI and the images ready."""

from dataclasses import dataclass
from pathlib import Path

from gate.compose.backend import ComposeBackend
from gate.host.python import find_python
from gate.host.venv import Venv
from gate.model.schema.types import Schema
from gate.model.sdk.schema import load_schema
from gate.run.readback.cli import OfficialCli
from gate.run.scope import Run
from gate.step import Step


@dataclass(frozen=True)
class Toolkit:
    """What comes from the pinned SDK."""

    cli: OfficialCli
    schema: Schema


def preflight(run: Run, step: Step) -> Path:
    """The producer's interpreter. Slow work that later steps need begins here, side by side."""
    if run.plan.command == "run":
        run.need(compose).preflight(step)
    python = find_python(run.plan.profile.producer.python)
    if not step.failed:
        run.begin(toolkit)
        if run.plan.source and run.plan.source.needs_environment:
            run.begin(producer_environment)
        if run.plan.command == "run":
            run.need(_pulls)
            run.begin(_images)
    return python


def cli(run: Run, step: Step) -> Toolkit:
    step.progress("installing the official CLI from its lock")
    ready = run.need(toolkit)
    step.summarise(f"acryl-datahub {ready.cli.facts['version']} on Python {ready.cli.facts['python']}")
    return ready


def bootstrap(run: Run, step: Step) -> None:
    news = run.need(_pulls)
    step.summarise(run.need(_images, meanwhile=lambda: step.progress(news[-1])))
    step.report(run.need(compose).warnings)


def toolkit(run: Run) -> Toolkit:
    sdk = run.plan.environments.for_cli()
    return Toolkit(OfficialCli.verified(sdk, run.workspace), load_schema(sdk))


def producer_environment(run: Run) -> Venv:
    version = run.plan.profile.producer.python
    return run.plan.environments.for_producer(version, otherwise=run.workspace.path / "producer")


def compose(run: Run) -> ComposeBackend:
    return ComposeBackend(run.plan.lock, run.plan.upstream_compose, run.workspace, run.redactor)


def _pulls(run: Run) -> list[str]:
    """What the pulls have said so far. They begin before the step that shows it."""
    return ["starting"]


def _images(run: Run) -> str:
    return run.need(compose).bootstrap(run.need(_pulls).append)
