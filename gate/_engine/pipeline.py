"""The whole run, top to bottom."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Literal

from gate._codes import Code, Exit
from gate._engine.artifact import check, reconstruct
from gate._engine.context import Run, Toolkit
from gate._engine.embedded import EmbeddedBackend
from gate._engine.lifecycle import Lifecycle, step_names
from gate._engine.plan import Plan
from gate._engine.scorecard import Scorecard
from gate._files.document import MAX_BYTES
from gate._formats.volatile import Volatile
from gate._host.background import background
from gate._host.files import read_file
from gate._host.python import find_python
from gate._host.signals import limit_time
from gate._host.workspace import Workspace
from gate._producer.generate import generate
from gate._producer.install import install, new_environment
from gate._producer.wheel import Wheel, build_sample
from gate._readback.cli import OfficialCli
from gate._readback.deadlines import Deadlines
from gate._results import Subject
from gate._sdk.environment import installed_sdk
from gate._sdk.schema import load_schema
from gate._stack.backend import ComposeBackend
from gate._steps import StepFailed, Steps
from gate._text import plural, sha256


def announce(plan: Plan, steps: Steps) -> None:
    """Lists the steps in the order in which `run_steps` takes them."""
    steps.plan(["preflight"])
    steps.plan(["read"] if plan.file else ["install"] if plan.wheel else ["build", "install"])
    for variant in () if plan.file else plan.variants:
        steps.plan(["generate"], variant.name)
    steps.plan(["cli"])
    for name, variant in product(("check", "reconstruct"), plan.variants):
        steps.plan([name], variant.name)
    if plan.command == "generate":
        return
    steps.plan(["bootstrap"] if plan.command == "run" else [])
    stages = ComposeBackend.stages if plan.command == "run" else EmbeddedBackend.stages
    for variant in plan.variants:
        steps.plan([*stages, *step_names(plan)], variant.name)


def run_steps(run: Run, cleanup: ExitStack) -> None:
    """Ends with StepFailed at the first step that fails. `cleanup` is closed whatever happens."""
    plan, steps, result = run.plan, run.steps, run.steps.result
    compose, pulls = None, ["starting"]
    limit_time(Deadlines.of(plan.profile).run)

    with steps("preflight") as step:
        if plan.command == "run":
            compose = ComposeBackend(plan.lock, plan.upstream_compose, run.workspace, steps.redactor)
            cleanup.callback(lambda: setattr(result, "stack", compose.facts()))
            compose.preflight(step)
        python = find_python()

    # The CLI's install and the image pulls go on while the producer is installed and run.
    pending_toolkit = cleanup.enter_context(background(lambda: _toolkit(run.workspace)))
    if compose:
        pending_images = cleanup.enter_context(background(lambda: compose.bootstrap(pulls.append)))

    outputs = _read_file(run, plan.file) if plan.file else _produce(run, python, cleanup)

    with steps("cli") as step:
        toolkit = pending_toolkit.result()
        result.cli = toolkit.cli.facts
        step.summarise(f"acryl-datahub {result.cli['version']} on Python {result.cli['python']}")

    lifecycles = _check(run, toolkit, outputs, cleanup)
    if plan.command == "generate":
        return

    if compose:
        with steps("bootstrap") as step:
            step.summarise(_awaited(pending_images, lambda: step.progress(pulls[-1])))
            step.report(compose.warnings)
    backend = compose or EmbeddedBackend(toolkit.cli.sdk)
    result.server = backend.kind
    limit_time(max(1, max(each.checked.artifact.deadlines.run for each in lifecycles) - steps.elapsed))
    for each in lifecycles:
        each.prove(backend)
        if steps.errors:  # a teardown that failed: start nothing beside its remains
            return


def _check(
    run: Run, toolkit: Toolkit, outputs: dict[str, list[bytes]], cleanup: ExitStack
) -> list[Lifecycle]:
    """Every variant is checked even if one is wrong: it is cheap, and `diff` needs the records of all."""
    plan, steps, lifecycles = run.plan, run.steps, []
    for variant, outcome in zip(plan.variants, steps.result.variants, strict=True):
        with suppress(StepFailed), steps("check", variant.name) as step:
            data = outputs[variant.name][0]
            outcome.artifact_sha256 = sha256(data)
            checked = check(run, toolkit, variant, outputs.pop(variant.name), step)
            scorecard = Scorecard(outcome, checked, Volatile(plan.profile.producer.volatile), steps.redactor)
            lifecycles.append(Lifecycle(run, toolkit, checked, outcome, scorecard))
            run.attachments[f"artifacts/{variant.name}.json"] = data
            step.summarise(plural(outcome.records, "proposal"))
        if any(found.code.status is not Exit.WRONG for found in steps.errors):
            break
    if steps.errors:
        raise StepFailed
    reconstructions = {
        each.outcome.name: cleanup.enter_context(background(partial(reconstruct, run, toolkit, each.checked)))
        for each in lifecycles
    }
    for name, pending in reconstructions.items():
        with steps("reconstruct", name) as step:
            step.report(pending.result())
            step.summarise("by the pinned SDK")
    return lifecycles


def _awaited(pending: Future[str], meanwhile: Callable[[], None]) -> str:
    while not wait([pending], timeout=1).done:
        meanwhile()
    return pending.result()


def _toolkit(workspace: Workspace) -> Toolkit:
    sdk = installed_sdk()
    return Toolkit(OfficialCli.verified(sdk, workspace), load_schema(sdk))


def _read_file(run: Run, file: Path) -> dict[str, list[bytes]]:
    with run.steps("read") as step:
        data = read_file(file, MAX_BYTES, Code.FILE_TOO_LARGE)
        run.steps.result.subject = Subject("file", file.name, sha256(data))
        step.summarise(f"{file.name}, {plural(len(data), 'byte')}")
    return {run.plan.variants[0].name: [data]}


def _produce(run: Run, python: Path, cleanup: ExitStack) -> dict[str, list[bytes]]:
    """Each variant's two generations."""
    plan, steps, path = run.plan, run.steps, run.plan.wheel
    pending_venv = cleanup.enter_context(background(lambda: new_environment(python, run.workspace)))
    if path is None:
        with steps("build") as step:
            path = build_sample(python, run.workspace)
            step.summarise("the sample producer, since no --wheel was given")
    with steps("install") as step:
        wheel = Wheel.read(path, run.workspace)
        kind: Literal["wheel", "sample"] = "wheel" if plan.wheel else "sample"
        steps.result.subject = Subject(kind, path.name, wheel.sha256, wheel.distribution, wheel.version)
        installation = install(wheel, plan.profile.producer, pending_venv.result(), run.workspace)
        step.summarise(f"{wheel.distribution} {wheel.version}")
    outputs, seconds = {}, Deadlines.of(plan.profile).generate
    for variant in plan.variants:
        with steps("generate", variant.name) as step:
            outputs[variant.name] = [
                generate(installation, plan.profile, variant, n, seconds) for n in (1, 2)
            ]
            step.summarise(f"twice, {plural(len(outputs[variant.name][0]), 'byte')}")
    return outputs
