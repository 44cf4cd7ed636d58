"""The steps that get the machine, the official CLI and the images ready."""

from pathlib import Path

from gate.host.python import find_python
from gate.run.context import Run
from gate.run.parts import Toolkit
from gate.step import Step


def run_preflight(run: Run, step: Step) -> Path:
    """Find the Python interpreter for the producer and return its path, after checking Docker if needed.

    If nothing is wrong, also start the slow work in the background: installing the DataHub CLI and, where the
    run needs them, creating the producer's virtual environment and pulling the images.
    """
    if run.plan.uses_compose:
        check_docker(run, step)
    python = find_python(run.plan.profile.producer.python)
    if not step.failed:
        run.toolkit.start()
        if run.plan.source and run.plan.source.needs_environment:
            run.producer_environment.start()
        if run.plan.uses_compose:
            run.compose.images.start()
    return python


def run_preflight_for_server(run: Run, step: Step) -> None:
    """Check Docker, and if nothing is wrong, start to pull the images while the CLI is being installed."""
    check_docker(run, step)
    if not step.failed:
        run.compose.images.start()


def check_docker(run: Run, step: Step) -> None:
    """Check that Docker and Compose are present and can run DataHub's stack."""
    run.compose.backend.preflight(step)


def install_cli(run: Run, step: Step) -> Toolkit:
    """Wait until the official CLI is installed from its lock, and return it with DataHub's metadata model."""
    step.progress("installing the official CLI from its lock")
    toolkit = run.toolkit.get()
    facts = toolkit.cli.facts
    step.summarise(f"acryl-datahub {facts['version']} on Python {facts['python']}")
    return toolkit


def pull_images(run: Run, step: Step) -> None:
    """Wait until the Compose file and the locked images are ready, and show the pulls' progress meanwhile."""
    compose = run.compose
    summary = compose.images.get(while_waiting=lambda: step.progress(compose.pull_progress))
    step.summarise(summary)
    step.report(compose.backend.warnings)
