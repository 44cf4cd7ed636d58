"""The steps that obtain the bytes to be gated, from a ready file or by installing and running a producer."""

from dataclasses import replace

from gate.checks.lint.stored_files import PREVIOUS, no_metadata_error
from gate.findings import Code, GateError
from gate.generation.generate import InitialCatalog, Production, produce
from gate.generation.install import Installation, install
from gate.generation.source import ProducerSource, build
from gate.host.files import read_file
from gate.host.venv import Venv
from gate.model.client.document import MAX_BYTES, parse
from gate.run.artifact import Artifact
from gate.run.context import Run, VariantRun
from gate.run.deadlines import compute_deadlines
from gate.run.steps import preparing
from gate.step import Step
from gate.text import plural


def read_ready_file(run: Run, step: Step) -> bytes:
    """Return the bytes of the file that `--file` names."""
    assert run.plan.file
    data = read_file(run.plan.file, MAX_BYTES, Code.FILE_TOO_LARGE)
    step.summarise(f"{run.plan.file.name}, {plural(len(data), 'byte')}")
    return data


def build_producer(run: Run, step: Step) -> ProducerSource:
    """Build a wheel from the producer's project, or from the gate's sample producer."""
    assert run.plan.source
    is_sample = run.plan.source.subject.kind == "sample"
    step.summarise("the sample producer, since no --wheel was given" if is_sample else "from the project")
    return build(run.plan.source, run[preparing.run_preflight], run.workspace)


def install_producer(run: Run, step: Step) -> Installation:
    """Install the producer into an empty virtual environment, unless it is a command that needs none."""
    source = run.get(build_producer) or run.plan.source
    assert source
    venv = run.producer_environment.get() if source.needs_environment else None
    installation = install(source, run.plan.profile.producer, venv, run.workspace)
    step.summarise(installation.detail)
    return installation


def install_previous_release(run: Run, step: Step) -> Installation:
    """Install the wheel that `--previous` names into a virtual environment of its own."""
    assert isinstance(run.plan.previous, ProducerSource)
    venv = Venv.for_producer(run.workspace.path / "previous", run[preparing.run_preflight])
    installation = install(run.plan.previous, run.plan.profile.producer, venv, run.workspace)
    step.summarise(installation.detail)
    return installation


def run_previous_release(run: VariantRun, step: Step) -> None:
    """Run the previous release's wheel once, and keep its output to ingest before the file under test."""
    installation = run[install_previous_release]
    # No sentinels: a leak by the previous release is history, and the subject may be what fixes it.
    profile = replace(run.plan.profile, producer=replace(run.plan.profile.producer, sentinels=[]))
    catalog = _build_catalog(run, run.initial_files.preloads) if profile.pushes(run.variant) else None
    seconds = compute_deadlines(profile).generate
    production = produce(installation, profile, run.variant, seconds, catalog, runs=1)
    step.summarise(production.detail)

    name = installation.subject.name
    files = [production.definitions] if production.definitions else []
    files.append(production.outputs[0])
    try:
        documents = [parse(data, f"<{name}>").as_description() for data in files]
    except GateError as error:
        raise no_metadata_error(f"{PREVIOUS} {name}", error.findings) from None
    run.initial_files.use_generated_release(documents)


def run_producer(run: VariantRun, step: Step) -> Production:
    """Run the producer twice for the variant, and return both outputs."""
    profile = run.plan.profile
    catalog = _build_catalog(run, run.initial_files.load().in_order) if profile.pushes(run.variant) else None
    seconds = compute_deadlines(profile).generate
    production = produce(run[install_producer], profile, run.variant, seconds, catalog)
    step.report(production.findings)
    step.summarise(production.detail)
    return production


def get_production(run: VariantRun) -> Production | None:
    """Return what the producer emitted for the variant, or None if the run did not get that far."""
    return run.push.production if run.push else run.get(run_producer)


def get_outputs(run: VariantRun) -> list[bytes]:
    """Return the bytes of the `--file` file, or of the outputs of the producer's two runs for the variant.

    The list is empty if the run did not get that far.
    """
    data = run.get(read_ready_file)
    if data is not None:
        return [data]
    production = get_production(run)
    return production.outputs if production else []


def get_definitions(run: VariantRun) -> bytes | None:
    """Return a metadata file of the producer's pushed records that must be ingested first, or None.

    They are usually definitions, such as a structured property's, without which GMS would reject others.
    """
    production = run.get(run_producer)
    return production.definitions if production else None


def _build_catalog(run: VariantRun, files: list[Artifact]) -> InitialCatalog:
    """Return the metadata to store in the stand-in before a producer pushes to it: that of these files."""
    return InitialCatalog(run.schema, [file.analysis.document for file in files])
