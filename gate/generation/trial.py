"""Runs a producer for `init`: with no verdict and no evidence, only to learn what it emits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gate.checks.losses.analysis import analyse
from gate.findings import Code, Finding, GateError
from gate.generation.determinism import Generation, only_in_second
from gate.generation.generate import InitialCatalog, produce
from gate.generation.install import Installation, install
from gate.generation.sentinels import Sentinels
from gate.generation.source import ProducerSource, build
from gate.host.files import read_file
from gate.host.python import find_python
from gate.host.venv import Venv
from gate.host.workspace import Workspace
from gate.model.client.document import MAX_BYTES, Document, parse
from gate.model.sdk.schema import load_schema
from gate.profile import DEADLINES, Profile, Variant
from gate.result import Subject
from gate.step import findings_from_error


@dataclass(frozen=True)
class Runs:
    first: Generation
    second: Generation
    findings: list[Finding]  # unjudged


@dataclass(frozen=True)
class Trial:
    subject: Subject
    has_sdk: bool
    variants: dict[str, Runs]


def try_out(source: ProducerSource, profile: Profile, tell: Callable[[str], None]) -> Trial:
    preloads = [profile.folder / name for name in profile.checks.preload]
    stored = [parse(read_file(path, MAX_BYTES, Code.FILE_TOO_LARGE), str(path)) for path in preloads]
    catalog = InitialCatalog(load_schema(), stored)
    with Workspace.new() as workspace, _blaming_the_machine(workspace):
        venv = None
        if source.needs_environment:
            tell(f"installing {source.subject.name}")
            python = find_python(profile.producer.python)
            source = build(source, python, workspace) if source.is_built else source
            venv = Venv.for_producer(workspace.path / "producer", python)
        installation = install(source, profile.producer, venv, workspace)
        variants = {}
        for name, variant in profile.variants.items():
            tell(f"running {installation.detail} twice, for the variant {name}")
            variants[name] = _runs(installation, profile, variant, catalog)
        has_sdk = venv is not None and any(venv.site_packages.glob("acryl_datahub-*.dist-info"))
    return Trial(installation.subject, has_sdk, variants)


@contextmanager
def _blaming_the_machine(workspace: Workspace) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise GateError(workspace.explain_failure(findings_from_error(error))) from None


def _runs(installation: Installation, profile: Profile, variant: Variant, catalog: InitialCatalog) -> Runs:
    seconds = (DEADLINES | profile.deadlines)["generate"]
    made = produce(installation, profile, variant, seconds, catalog)
    sentinels = Sentinels(profile.producer.sentinels)
    preload: list[Document] = [
        *catalog.stored,
        *([parse(made.definitions, "definitions")] if made.definitions else []),
    ]
    generations = []
    for data in made.outputs:
        sentinels.refuse_in_bytes(data)
        analysis = analyse(parse(data, f"{variant.name}.json"), catalog.schema, preload=preload)
        sentinels.refuse_in_values(analysis)
        generations.append(Generation(data, analysis))
    first, second = generations
    further = only_in_second(first.analysis.findings, second.analysis.findings)
    return Runs(first, second, [*made.findings, *first.analysis.findings, *further])
