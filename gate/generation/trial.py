"""Runs a producer for `gms-gate init`, only to learn what it emits. There is no verdict and no evidence."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gate.checks.losses.analysis import analyse
from gate.findings import Code, Finding, GateError
from gate.generation.determinism import Generation
from gate.generation.expectations import describe_entities
from gate.generation.generate import InitialCatalog, produce
from gate.generation.install import Installation, install
from gate.generation.sentinels import Sentinels
from gate.generation.source import ProducerSource, build
from gate.host.files import read_file
from gate.host.python import find_python
from gate.host.venv import Venv
from gate.host.workspace import Workspace
from gate.model.client.document import MAX_BYTES, parse
from gate.model.sdk.schema import load_schema
from gate.profile import DEADLINES, ExpectedEntity, Profile, Variant
from gate.result import Subject
from gate.step import findings_from_error


@dataclass(frozen=True)
class TwoRuns:
    """Holds the two outputs of one variant, and what is wrong with them."""

    first: Generation
    second: Generation
    push_findings: list[Finding]  # the faults of a push that the outputs do not show
    is_recording: bool  # the outputs record what was pushed to a stand-in

    def stable_entities(self) -> dict[str, ExpectedEntity]:
        """Return the entities of a producer's first run, with only the edges that both runs emitted.

        An edge that differs from run to run could not be listed as an expectation in any profile.
        """
        entities = describe_entities(self.first.analysis)
        second_entities = describe_entities(self.second.analysis)
        for urn, entity in entities.items():
            second_edges = second_entities.get(urn, entity).edges
            for relationship, targets in list(entity.edges.items()):
                common = set(targets).intersection(second_edges.get(relationship, ()))
                if common:
                    entity.edges[relationship] = sorted(common)
                else:
                    del entity.edges[relationship]
        return entities


@dataclass(frozen=True)
class Trial:
    """Holds what `run_trial` learnt about a producer."""

    subject: Subject
    has_sdk: bool  # true if acryl-datahub is in the producer's environment
    variants: dict[str, TwoRuns]
    network_advice: str | None  # for a producer that was refused a socket, and carried on


def run_trial(source: ProducerSource, profile: Profile, show_progress: Callable[[str], None]) -> Trial:
    """Install a producer in a temporary workspace, run each variant twice, and analyse the outputs."""
    preloads = [profile.folder / name for name in profile.checks.preload]
    stored = [parse(read_file(path, MAX_BYTES, Code.FILE_TOO_LARGE), str(path)) for path in preloads]
    catalog = InitialCatalog(load_schema(), stored)
    with Workspace.new() as workspace, _report_machine_faults(workspace):
        venv = None
        if source.needs_environment:
            show_progress(f"installing {source.subject.name}")
            python = find_python(profile.producer.python)
            if source.is_built:
                source = build(source, python, workspace)
            venv = Venv.for_producer(workspace.path / "producer", python)
        installation = install(source, profile.producer, venv, workspace)
        variants = {}
        for name, variant in profile.variants.items():
            show_progress(f"running {installation.detail} twice, for the variant {name}")
            variants[name] = _run_twice(installation, profile, variant, catalog)
        has_sdk = venv is not None and any(venv.site_packages.glob("acryl_datahub-*.dist-info"))
        return Trial(installation.subject, has_sdk, variants, installation.suggest_network())


@contextmanager
def _report_machine_faults(workspace: Workspace) -> Iterator[None]:
    """Re-raise any exception from the `with` block as a GateError with findings.

    If a fault of the machine, such as a deleted workspace, caused it, that fault replaces its symptoms.
    """
    try:
        yield
    except Exception as error:
        raise GateError(workspace.explain_failure(findings_from_error(error))) from None


def _run_twice(
    installation: Installation, profile: Profile, variant: Variant, catalog: InitialCatalog
) -> TwoRuns:
    """Run one variant twice and analyse both outputs. Raise if either contains a sentinel."""
    seconds = (DEADLINES | profile.deadlines)["generate"]
    production = produce(installation, profile, variant, seconds, catalog)
    sentinels = Sentinels(profile.producer.sentinels)
    preload = list(catalog.stored)
    if production.definitions:
        preload.append(parse(production.definitions, "definitions"))
    generations = []
    for data in production.outputs:
        sentinels.refuse_in_bytes(data)
        analysis = analyse(parse(data, f"{variant.name}.json"), catalog.schema, preload=preload)
        sentinels.refuse_in_values(analysis)
        generations.append(Generation(data, analysis))
    first, second = generations
    return TwoRuns(first, second, production.findings, production.is_recording)
