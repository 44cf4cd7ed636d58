"""What fills the catalog before the subject meets it: preloads, the previous release, and people's edits."""

from dataclasses import dataclass
from pathlib import Path

from gate._analysis.release import stored_of
from gate._codes import Finding
from gate._engine import preparing
from gate._engine.artifact import Artifact
from gate._engine.scope import Run
from gate._files.document import Document, parse, read
from gate._host.venv import Venv
from gate._lint.sources import read_release
from gate._producer.generate import Catalog, produce
from gate._producer.install import Installation, install
from gate._producer.source import Source
from gate._readback.deadlines import Deadlines
from gate._results import FileFacts
from gate._steps import Step
from gate._text import sha256


@dataclass(frozen=True)
class Filling:
    preloads: list[Artifact]
    previous: list[Artifact]
    edits: list[Artifact]
    released: list[Document]  # the previous release's files, whole

    @property
    def files(self) -> list[Artifact]:
        """In the order in which they are sent."""
        return [*self.preloads, *self.previous, *self.edits]

    @property
    def findings(self) -> list[Finding]:
        """The previous release is history, and no fault of the subject's. Edits need only be storable."""
        of_edits = [found for each in self.edits for found in each.analysis.findings]
        of_preloads = [found for each in self.preloads for found in each.analysis.findings]
        return of_preloads + [found for found in of_edits if found.severity == "error"]


def install_previous(run: Run, step: Step) -> Installation:
    assert isinstance(run.plan.previous, Source)
    venv = Venv.for_producer(run.workspace.path / "previous", run[preparing.preflight])
    installation = install(run.plan.previous, run.plan.profile.producer, venv, run.workspace)
    step.summarise(installation.detail)
    return installation


def generate_previous(run: Run, step: Step) -> list[Document]:
    profile, installation = run.plan.profile, run[install_previous]
    catalog = catalog_of(run, run.need(_preloads)) if profile.pushes(run.variant) else None
    made = produce(installation, profile, run.variant, Deadlines.of(profile).generate, catalog, runs=1)
    step.summarise(made.detail)
    name = f"<{installation.subject.name}>"
    return [parse(data, name) for data in (made.first, made.outputs[0]) if data]


def filling(run: Run) -> Filling:
    preloads, released = run.need(_preloads), _released(run)
    schema, before = run.need(preparing.toolkit).schema, preloads[-1].analysis if preloads else None
    previous = [
        Artifact.unconfirmed(run, f"previous-{number}", analysis)
        for number, analysis in enumerate(stored_of(released, schema, before), 1)
    ]
    edits = _in_turn(run, "edits", run.plan.edits, last_of([*preloads, *previous]))
    return Filling(preloads, previous, edits, released)


def catalog_of(run: Run, stored: list[Artifact]) -> Catalog:
    """What a pushing producer finds."""
    return Catalog(run.need(preparing.toolkit).schema, [each.analysis.document for each in stored])


def facts_of(document: Document) -> FileFacts:
    return FileFacts(Path(document.name).name.strip("<>"), sha256(document.data))


def last_of(files: list[Artifact]) -> Artifact | None:
    return files[-1] if files else None


def _preloads(run: Run) -> list[Artifact]:
    return _in_turn(run, "preload", run.plan.preload, None)


def _in_turn(run: Run, label: str, paths: list[Path], after: Artifact | None) -> list[Artifact]:
    files: list[Artifact] = []
    for number, path in enumerate(paths, 1):
        files.append(Artifact.of(run, f"{label}-{number}", read(path), last_of(files) or after))
    return files


def _released(run: Run) -> list[Document]:
    if isinstance(run.plan.previous, Path):
        return read_release(run.plan.previous, run.variant.name if run.plan.has_profile else None)
    return run.get(generate_previous) or []
