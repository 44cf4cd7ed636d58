"""The steps that obtain the bytes to be gated, from a ready file or by installing and running a producer."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from gate.checks.lint.stored_files import PREVIOUS, no_metadata_error
from gate.findings import Code, GateError
from gate.generation.committed_producer import blaming_commit, copy_producer
from gate.generation.generate import InitialCatalog, Production, produce
from gate.generation.install import Installation, install
from gate.generation.source import ProducerSource, build
from gate.host.files import read_file
from gate.host.git import Commit
from gate.host.python import find_python
from gate.host.venv import Venv
from gate.model.client.document import MAX_BYTES, Document, parse
from gate.profile import Profile
from gate.run.artifact import Artifact
from gate.run.context import Run, VariantRun
from gate.run.deadlines import compute_deadlines
from gate.run.steps import preparing
from gate.server import TOKEN_VARIABLE
from gate.step import Step
from gate.text import plural, sha256, value_sha256

_COMMIT_FOLDER = "commit"  # in the workspace


@dataclass(frozen=True)
class ReadyData:
    """The bytes of the files that `--file` leads to."""

    by_file: dict[Path, bytes]
    by_variant: dict[str, bytes]  # a variant of several files has all their records, as one file

    @property
    def sha256(self) -> str:
        """Return a hash that covers every file and its name."""
        return value_sha256([[str(path), sha256(data)] for path, data in self.by_file.items()])


@dataclass(frozen=True)
class PreviousProducer:
    """The previous release's producer, ready to run, with the profile that says how."""

    installation: Installation
    profile: Profile


def read_ready_file(run: Run, step: Step) -> ReadyData:
    """Read the files that `--file` leads to, and report those that are gone since the previous release."""
    ready = run.plan.ready
    assert ready
    step.report(run.baseline.remove_accepted(ready.gone))
    by_file = {path: read_file(path, MAX_BYTES, Code.FILE_TOO_LARGE) for path in ready.paths}
    by_variant = {}
    for name, paths in ready.by_variant.items():
        if len(paths) == 1:
            by_variant[name] = by_file[paths[0]]
        else:
            records = (record for path in paths for record in parse(by_file[path], str(path)).records)
            by_variant[name] = Document.of(records, str(run.plan.file)).data
    what = plural(len(by_file), "file") if ready.is_search else ready.paths[0].name
    step.summarise(f"{what}, {plural(sum(map(len, by_file.values())), 'byte')}")
    return ReadyData(by_file, by_variant)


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
    details = [installation.detail]
    if environment := installation.subject.environment:
        details.append(f"from {environment.name}")
    if not run.plan.profile.exact:
        details.append(f"with a dummy {TOKEN_VARIABLE}")
    step.summarise(", ".join(details))
    return installation


def install_previous_release(run: Run, step: Step) -> PreviousProducer | None:
    """Install the wheel that `--previous` names, or its commit's producer, in an environment of its own.

    Return None if the commit has no such producer yet.
    """
    previous = run.plan.previous
    if isinstance(previous, ProducerSource):
        return _install_previous_producer(run, step, previous, run.plan.profile)
    assert isinstance(previous, Commit)
    assert run.plan.profile_file
    folder = run.workspace.path / _COMMIT_FOLDER / previous.root.name
    with _blaming_previous_release(run):
        profile = copy_producer(previous, run.plan.profile, run.plan.profile_file, folder, run.notes)
        if profile is None:
            step.summarise(f"none at {previous}")
            return None
        source = ProducerSource.from_profile(profile)
        if source.subject.kind == "sample":
            raise Code.USAGE.error("the profile names no producer; give that release's wheel to --previous")
        return _install_previous_producer(run, step, source, profile)


def _install_previous_producer(
    run: Run, step: Step, source: ProducerSource, profile: Profile
) -> PreviousProducer:
    """Build the previous release's producer if it is a project, and install it."""
    python = find_python(profile.producer.python)
    if source.is_built:
        source = build(source, python, run.workspace, "previous-built")
    venv = Venv.for_producer(run.workspace.path / "previous", python) if source.needs_environment else None
    installation = install(source, profile.producer, venv, run.workspace)
    step.summarise(installation.detail)
    # No sentinels: a leak by the previous release is history, and the subject may be what fixes it.
    return PreviousProducer(installation, replace(profile, producer=replace(profile.producer, sentinels=[])))


def _blaming_previous_release(run: Run) -> AbstractContextManager[None]:
    """Return a context in which an error names the commit of `--previous git:REF`, if there is one."""
    previous = run.plan.previous
    if not isinstance(previous, Commit):
        return nullcontext()
    return blaming_commit(previous, run.workspace.path / _COMMIT_FOLDER / previous.root.name)


def run_previous_release(run: VariantRun, step: Step) -> None:
    """Run the previous release's producer once, and keep its output to ingest before the file under test."""
    previous = run[install_previous_release]
    variant = previous.profile.variants.get(run.variant.name) if previous else None
    if previous is None or variant is None:
        step.summarise(f"none at {run.plan.previous}")
        if previous:
            run.notes.append(f"{run.plan.previous} has no variant `{run.variant.name}` to compare with.")
        return
    installation, profile = previous.installation, previous.profile
    catalog = _build_catalog(run, run.initial_files.preloads) if profile.pushes(variant) else None
    seconds = compute_deadlines(profile).generate
    with _blaming_previous_release(run):
        production = produce(installation, profile, variant, seconds, catalog, runs=1)
    step.summarise(production.detail)

    name = str(run.plan.previous) if isinstance(run.plan.previous, Commit) else installation.subject.name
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
    production = produce(
        run[install_producer],
        profile,
        run.variant,
        seconds,
        catalog,
        remove_accepted=run.baseline.remove_accepted,
    )
    if production.is_recording:
        run.baseline.note_recording()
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
    if data := run.get(read_ready_file):
        return [data.by_variant[run.variant.name]]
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
