"""The steps that end in the bytes to be gated: a ready file's, or those that a producer writes."""

from pathlib import Path

from gate._codes import Code
from gate._engine import preparing
from gate._engine.scope import Run
from gate._files.document import MAX_BYTES
from gate._host.files import read_file
from gate._producer import generate as generating
from gate._producer import install as installing
from gate._producer.wheel import Wheel, build_sample
from gate._readback.deadlines import Deadlines
from gate._results import Subject
from gate._steps import Step
from gate._text import plural, sha256


def read(run: Run, step: Step) -> bytes:
    assert run.plan.file
    data = read_file(run.plan.file, MAX_BYTES, Code.FILE_TOO_LARGE)
    step.summarise(f"{run.plan.file.name}, {plural(len(data), 'byte')}")
    return data


def build(run: Run, step: Step) -> Path:
    step.summarise("the sample producer, since no --wheel was given")
    return build_sample(run[preparing.preflight], run.workspace)


def _wheel(run: Run) -> Wheel:
    return Wheel.read(run.plan.wheel or run[build], run.workspace)


def install(run: Run, step: Step) -> installing.Installation:
    wheel, venv = run.need(_wheel), run.need(preparing.producer_environment)
    step.summarise(f"{wheel.distribution} {wheel.version}")
    return installing.install(wheel, run.plan.profile.producer, venv, run.workspace)


def generate(run: Run, step: Step) -> list[bytes]:
    profile = run.plan.profile
    seconds = Deadlines.of(profile).generate
    both = [generating.generate(run[install], profile, run.variant, n, seconds) for n in (1, 2)]
    step.summarise(f"twice, {plural(len(both[0]), 'byte')}")
    return both


def outputs(run: Run) -> list[bytes]:
    """A ready file, or a variant's two generations; nothing if the run did not get that far."""
    data = run.get(read)
    return (run.get(generate) or []) if data is None else [data]


def subject(run: Run) -> Subject:
    """As much as the run came to know of it."""
    plan = run.plan
    if plan.file:
        data = run.get(read)
        return Subject("file", plan.file.name, None if data is None else sha256(data))
    if wheel := run.get(_wheel):
        return Subject(
            "wheel" if plan.wheel else "sample",
            wheel.path.name,
            wheel.sha256,
            wheel.distribution,
            wheel.version,
        )
    return Subject("wheel", plan.wheel.name) if plan.wheel else Subject("sample", "the sample producer")
