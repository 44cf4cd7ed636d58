"""The steps that end in the bytes to be gated: a ready file's, or those that a producer writes."""

from gate.findings import Code
from gate.generation import install as installing
from gate.generation import source as sources
from gate.generation.generate import Production, produce
from gate.host.files import read_file
from gate.model.client.document import MAX_BYTES
from gate.result import Subject
from gate.run.readback.deadlines import Deadlines
from gate.run.scope import Run
from gate.run.steps import preparing
from gate.run.steps.filling import catalog_of, filling
from gate.step import Step
from gate.text import plural, sha256


def read(run: Run, step: Step) -> bytes:
    assert run.plan.file
    data = read_file(run.plan.file, MAX_BYTES, Code.FILE_TOO_LARGE)
    step.summarise(f"{run.plan.file.name}, {plural(len(data), 'byte')}")
    return data


def build(run: Run, step: Step) -> sources.ProducerSource:
    assert run.plan.source
    is_sample = run.plan.source.subject.kind == "sample"
    step.summarise("the sample producer, since no --wheel was given" if is_sample else "from the project")
    return sources.build(run.plan.source, run[preparing.preflight], run.workspace)


def install(run: Run, step: Step) -> installing.Installation:
    source = run.get(build) or run.plan.source
    assert source
    venv = run.need(preparing.producer_environment) if source.needs_environment else None
    installation = installing.install(source, run.plan.profile.producer, venv, run.workspace)
    step.summarise(installation.detail)
    return installation


def generate(run: Run, step: Step) -> Production:
    profile = run.plan.profile
    catalog = catalog_of(run, run.need(filling).files) if profile.pushes(run.variant) else None
    made = produce(run[install], profile, run.variant, Deadlines.of(profile).generate, catalog)
    step.report(made.findings)
    step.summarise(made.detail)
    return made


def outputs(run: Run) -> list[bytes]:
    """A ready file, or a variant's two generations; nothing if the run did not get that far."""
    data, made = run.get(read), run.get(generate)
    return (made.outputs if made else []) if data is None else [data]


def definitions(run: Run) -> bytes | None:
    made = run.get(generate)
    return made.definitions if made else None


def subject(run: Run) -> Subject:
    """As much as the run came to know of it."""
    if known := run.get(install) or run.get(build) or run.plan.source:
        return known.subject
    assert run.plan.file
    data = run.get(read)
    return Subject("file", run.plan.file.name, None if data is None else sha256(data))
