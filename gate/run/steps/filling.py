"""What fills the catalog before the subject meets it: preloads, the previous release, and people's edits."""

from dataclasses import dataclass, replace
from pathlib import Path

from gate.checks.lint import sources
from gate.checks.lint.descriptions import (
    EDITS,
    PRELOAD,
    PREVIOUS,
    Description,
    describe,
    no_metadata,
    read_release,
)
from gate.checks.losses.release import left_out_note, stored_of
from gate.findings import Finding, GateError
from gate.generation.generate import InitialCatalog, produce
from gate.generation.install import Installation, install
from gate.generation.source import ProducerSource
from gate.host.redaction import Redactor
from gate.host.venv import Venv
from gate.model.client.document import Document, parse
from gate.result import FileFacts
from gate.run.artifact import Artifact
from gate.run.readback.deadlines import Deadlines
from gate.run.scope import Run
from gate.run.steps import preparing
from gate.step import Step
from gate.text import sha256


@dataclass(frozen=True)
class Filling:
    preloads: list[Artifact]
    previous: list[Artifact]
    edits: list[Artifact]
    released: list[Document]  # the previous release's files, whole
    notes: list[str]  # on the records and the files that were left out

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
    assert isinstance(run.plan.previous, ProducerSource)
    venv = Venv.for_producer(run.workspace.path / "previous", run[preparing.preflight])
    installation = install(run.plan.previous, run.plan.profile.producer, venv, run.workspace)
    step.summarise(installation.detail)
    return installation


def generate_previous(run: Run, step: Step) -> list[Document]:
    profile, installation = run.plan.profile, run[install_previous]
    # A leak of the previous release is history, and the subject may be the very release that mends it.
    profile = replace(profile, producer=replace(profile.producer, sentinels=[]))
    catalog = catalog_of(run, run.need(_preloads)) if profile.pushes(run.variant) else None
    made = produce(installation, profile, run.variant, Deadlines.of(profile).generate, catalog, runs=1)
    step.summarise(made.detail)
    name = f"<{installation.subject.name}>"
    files = [made.definitions, made.outputs[0]] if made.definitions else [made.outputs[0]]
    try:
        return [parse(data, name).as_description() for data in files]
    except GateError as error:
        raise no_metadata(f"{PREVIOUS} {installation.subject.name}", error.findings) from None


def filling(run: Run) -> Filling:
    paths = (run.plan.file, run.plan.previous, *run.plan.edits)
    others = [sources.find([path]) for path in paths if isinstance(path, Path)]
    preloads, release = run.need(_preloads), _release(run, others)
    edited = describe(run.plan.edits, EDITS, others)
    released = run.get(generate_previous) or release.documents
    schema, before = run.need(preparing.toolkit).schema, preloads[-1].analysis if preloads else None
    stored = stored_of(released, schema, before)
    previous = [
        Artifact.unconfirmed(run, f"previous-{number}", analysis) for number, analysis in enumerate(stored, 1)
    ]
    edits = _in_turn(run, "edits", edited.documents, last_of([*preloads, *previous]))
    notes = [note] if (note := left_out_note(released, stored)) else []
    if skipped := [*run.need(_preloaded).skipped, *release.skipped, *edited.skipped]:
        notes.append(f"Skipped as not metadata: {', '.join(skipped)}.")
    return Filling(preloads, previous, edits, released, notes)


def catalog_of(run: Run, stored: list[Artifact]) -> InitialCatalog:
    """What a pushing producer finds."""
    return InitialCatalog(run.need(preparing.toolkit).schema, [each.analysis.document for each in stored])


def facts_of(document: Document, redact: Redactor) -> FileFacts:
    return FileFacts(redact(Path(document.name).name.strip("<>")), sha256(document.data))


def last_of(files: list[Artifact]) -> Artifact | None:
    return files[-1] if files else None


def _preloaded(run: Run) -> Description:
    return describe(run.plan.preload, PRELOAD)


def _preloads(run: Run) -> list[Artifact]:
    return _in_turn(run, "preload", run.need(_preloaded).documents, None)


def _in_turn(run: Run, label: str, documents: list[Document], after: Artifact | None) -> list[Artifact]:
    files: list[Artifact] = []
    for number, document in enumerate(documents, 1):
        files.append(Artifact.of(run, f"{label}-{number}", document, last_of(files) or after))
    return files


def _release(run: Run, others: list[list[sources.InputFile]]) -> Description:
    """The previous release's files; none if it is a wheel, or if there is no previous release."""
    if not isinstance(run.plan.previous, Path):
        return Description()
    return read_release(run.plan.previous, run.variant.name if run.plan.has_profile else None, others=others)
