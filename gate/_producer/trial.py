"""Runs a producer for `init`: with no verdict and no evidence, only to learn what it emits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gate._analysis.analysis import analyse
from gate._codes import Code, Finding, GateError
from gate._files.document import MAX_BYTES, Document, parse
from gate._formats.profile import DEADLINES, Profile, Variant
from gate._host.files import read_file
from gate._host.python import find_python
from gate._host.venv import Venv
from gate._host.workspace import Workspace
from gate._producer.determinism import Generation, only_in_second
from gate._producer.generate import Catalog, produce
from gate._producer.install import Installation, install
from gate._producer.sentinels import Sentinels
from gate._producer.source import Source, build
from gate._results import Subject
from gate._sdk.schema import load_schema
from gate._steps import findings_of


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


def try_out(source: Source, profile: Profile, tell: Callable[[str], None]) -> Trial:
    preloads = [profile.folder / name for name in profile.checks.preload]
    stored = [parse(read_file(path, MAX_BYTES, Code.FILE_TOO_LARGE), str(path)) for path in preloads]
    catalog = Catalog(load_schema(), stored)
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
        raise GateError(workspace.explained(findings_of(error))) from None


def _runs(installation: Installation, profile: Profile, variant: Variant, catalog: Catalog) -> Runs:
    seconds = (DEADLINES | profile.deadlines)["generate"]
    made = produce(installation, profile, variant, seconds, catalog)
    sentinels = Sentinels(profile.producer.sentinels)
    preload: list[Document] = [*catalog.stored, *([parse(made.first, "definitions")] if made.first else [])]
    generations = []
    for data in made.outputs:
        sentinels.refuse_in_bytes(data)
        analysis = analyse(parse(data, f"{variant.name}.json"), catalog.schema, preload=preload)
        sentinels.refuse_in_values(analysis)
        generations.append(Generation(data, analysis))
    first, second = generations
    further = only_in_second(first.analysis.findings, second.analysis.findings)
    return Runs(first, second, [*made.findings, *first.analysis.findings, *further])
