"""The files that are stored before the subject: preloads, the previous release, and people's edits."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gate.checks.lint.analyser import analyse_release
from gate.checks.lint.input_files import InputFile, find_files
from gate.checks.lint.stored_files import EDITS, PRELOAD, StoredFiles, read_release, read_stored_files
from gate.checks.losses.analysis import describe_left_out_records
from gate.findings import Finding
from gate.host.git import Commit
from gate.model.client.document import Document
from gate.profile import Variant
from gate.run.artifact import Artifact, ArtifactFactory
from gate.run.parts import SlowPart, Toolkit
from gate.run.plan import Plan


@dataclass(frozen=True)
class InitialFiles:
    """The analysed files that are ingested into a variant's server before the file under test."""

    preloads: list[Artifact]
    previous: list[Artifact]  # the previous release's files, without the records that DataHub would lose
    edits: list[Artifact]
    previous_originals: list[Document]  # the previous release's files, with all their records
    notes: list[str]  # which records and files were left out

    @property
    def in_order(self) -> list[Artifact]:
        """Return all the files, in the order in which they are ingested."""
        return [*self.preloads, *self.previous, *self.edits]

    @property
    def findings(self) -> list[Finding]:
        """Return all findings in the preloads, and only the errors in the files of people's edits.

        Edits need only be storable. The previous release's findings are left out, because they are history.
        """
        in_preloads = [finding for file in self.preloads for finding in file.findings]
        in_edits = [finding for file in self.edits for finding in file.findings]
        return in_preloads + [finding for finding in in_edits if finding.severity == "error"]


class InitialFilesLoader:
    """Reads and analyses one variant's initial files, once, when a step first needs them.

    That is usually the `check` step. A producer that pushes needs them earlier, as the catalog that it finds.
    """

    def __init__(
        self, plan: Plan, variant: Variant, artifacts: ArtifactFactory, toolkit: SlowPart[Toolkit]
    ) -> None:
        self._plan = plan
        self._variant = variant
        self._artifacts = artifacts
        self._toolkit = toolkit
        self._generated_release: list[Document] = []
        self.if_loaded: InitialFiles | None = None  # None until `load` has returned

    @cached_property
    def preloads(self) -> list[Artifact]:
        """Return read-only copies of the preload files, with their analyses.

        They can be had before `load`, because the previous release's wheel may need them in order to run.
        """
        return self._create_artifacts("preload", self._preload_documents.documents, earlier=[])

    def use_generated_release(self, documents: list[Document]) -> None:
        """Use these documents, which the previous release's wheel generated, as that release's files.

        Call this before `load`.
        """
        self._generated_release = documents

    def load(self) -> InitialFiles:
        """Return the files to ingest before the file under test: preloads, previous release and edits.

        The first call reads and analyses them, and later calls return the same result.
        """
        if self.if_loaded is None:
            self.if_loaded = self._read_and_analyse()
        return self.if_loaded

    @cached_property
    def _preload_documents(self) -> StoredFiles:
        """Return the parsed files that the preload paths lead to, and the names of those skipped."""
        return read_stored_files(self._plan.preload, PRELOAD)

    def _read_and_analyse(self) -> InitialFiles:
        """Read the preloads, the previous release and people's edits, and analyse them in that order.

        Each file is analysed as if those before it had been ingested. The previous release is stripped of the
        records that DataHub would lose.
        """
        plan = self._plan
        paths = (plan.file, plan.previous, *plan.edits)
        files_by_argument = [find_files([path]) for path in paths if isinstance(path, Path)]
        preloads = self.preloads
        release = self._read_previous_release(files_by_argument)
        edit_documents = read_stored_files(plan.edits, EDITS, files_by_argument)

        originals = release.documents
        after_preloads = preloads[-1].analysis if preloads else None
        storable = analyse_release(release, self._toolkit.get().schema, after_preloads)
        previous = [
            self._artifacts.create_unconfirmed(f"previous-{number}", analysis)
            for number, analysis in enumerate(storable, 1)
        ]
        edits = self._create_artifacts("edits", edit_documents.documents, earlier=[*preloads, *previous])

        notes = []
        if note := describe_left_out_records(originals, storable):
            notes.append(note)
        skipped = [*self._preload_documents.skipped, *release.skipped, *edit_documents.skipped]
        if skipped:
            notes.append(f"Skipped as not metadata: {', '.join(skipped)}.")
        return InitialFiles(preloads, previous, edits, originals, notes)

    def _read_previous_release(self, files_by_argument: list[list[InputFile]]) -> StoredFiles:
        """Return the previous release's files, wherever they come from. There may be none."""
        ready = self._plan.ready
        if ready and self._variant.name in ready.earlier:
            return ready.earlier[self._variant.name]
        if not isinstance(self._plan.previous, Path):
            generated = enumerate(self._generated_release)
            files = {
                str(number): (InputFile(Path(document.name)), document) for number, document in generated
            }
            return StoredFiles(files, must_be_storable=not isinstance(self._plan.previous, Commit))
        variant_name = self._variant.name if self._plan.has_profile else None
        return read_release(self._plan.previous, variant_name, others=files_by_argument)

    def _create_artifacts(
        self, label: str, documents: list[Document], earlier: list[Artifact]
    ) -> list[Artifact]:
        """Return read-only copies of the documents, named `{label}-1.json` and so on, with their analyses.

        Each is analysed as if it were ingested after the `earlier` files and the documents before it.
        """
        created: list[Artifact] = []
        for number, document in enumerate(documents, 1):
            before = [*earlier, *created]
            file = self._artifacts.create(f"{label}-{number}", document, before)
            created.append(self._artifacts.apply_baseline(file, before, only_errors=label == "edits"))
        return created
