"""Read-only copies of metadata files, which the official CLI sends to the server."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from gate.checks.losses.analysis import Analysis, analyse, analyse_for_other_release
from gate.checks.losses.expected import Expected
from gate.findings import Code, GateError
from gate.host.background import run_in_background, wait_for_result
from gate.host.workspace import Workspace
from gate.model.client.confirmation import Sent
from gate.model.client.document import Document
from gate.model.sdk.transit import rebuild_with_sdk
from gate.profile import Profile, Variant
from gate.run.deadlines import Deadlines, compute_deadlines
from gate.run.official_cli import offline_environment
from gate.run.parts import SlowPart, Toolkit
from gate.text import sha256

# A folder may have hundreds of files, and the SDK is asked about each in a process of its own.
_SDK_SLOTS = threading.BoundedSemaphore(max(os.cpu_count() or 1, 2))


@dataclass(frozen=True)
class Artifact:
    """A read-only, byte-for-byte copy of a metadata file, together with the analysis of that file."""

    path: Path
    size: int
    sha256: str
    analysis: Analysis
    deadlines: Deadlines
    exact: bool  # it is the file under test of an exact profile
    rebuilt: Future[list[Sent]] | None  # what the pinned SDK would send for the copy, if the SDK was asked
    parts: Sequence["Artifact"] = ()  # if it joins the files of one ingestion: those, which are sent instead

    @cached_property
    def expected(self) -> Expected:
        """Return the aspects, edges and timeseries points that DataHub must have after ingesting the file.

        If `exact` is set, a relationship type in which an entity should have no edges is left out, unless the
        gate's specification requires that it be read.
        """
        expected = self.analysis.expected
        if not self.exact:
            return expected
        edges_to_read = {
            key: edges for key, edges in expected.edges.items() if edges.required or edges.targets
        }
        return replace(expected, edges=edges_to_read)

    def require_unchanged(self) -> None:
        """Raise if the copy on disk is gone, or no longer has the bytes that were checked."""
        if not self.path.is_file() or sha256(self.path.read_bytes()) != self.sha256:
            raise Code.ARTIFACT_CHANGED.error(
                "the file was changed or removed after it was checked", file=self.path.name
            )


@dataclass(frozen=True)
class ArtifactFactory:
    """Creates read-only copies of one variant's metadata files, in that variant's folder of the workspace."""

    profile: Profile
    variant: Variant
    workspace: Workspace
    toolkit: SlowPart[Toolkit]
    cleanup: ExitStack
    rules_apply: bool  # the release is v1.7.0, whose rules the model knows

    def create(
        self, label: str, document: Document, earlier: list[Artifact], *, exact: bool = False
    ) -> Artifact:
        """Make a read-only copy of a metadata file, named `{label}.json`, and return it with its analysis.

        The file is analysed as if it were ingested after the `earlier` files. In the background, the pinned
        SDK works out what it would send for the copy. Raise if the DataHub CLI would skip the original file.
        """
        # Raised and not reported, so that `--allow` cannot waive it. The CLI would skip the user's own
        # file, so a pass on the copy would say nothing about that file.
        skipped = list(document.skipped_by_cli(unpack_first=False))
        if skipped:
            raise GateError(skipped)
        path = self._write_read_only_copy(label, document)
        sdk = self.toolkit.get().cli.sdk
        seconds = compute_deadlines(self.profile, document.count, len(document.data)).ingest
        env = offline_environment(self.workspace)

        def ask_sdk() -> list[Sent]:
            with _SDK_SLOTS:
                return rebuild_with_sdk(sdk, path, env=env, seconds=seconds)

        rebuilt = self.cleanup.enter_context(run_in_background(ask_sdk))
        sent = None if self.rules_apply else wait_for_result(rebuilt)
        analysis = self.analyse_after(document, earlier, exact=exact, sent=sent)
        return self._build_artifact(path, analysis, exact=exact, rebuilt=rebuilt)

    def create_joined(
        self, joined: Document, documents: Sequence[Document], earlier: list[Artifact], *, exact: bool
    ) -> Artifact:
        """Return one artifact for several files that are one ingestion. `joined` has all their records."""
        parts: list[Artifact] = []
        for number, document in enumerate(documents, 1):
            parts.append(self.create(f"subject-{number}", document, parts or earlier, exact=exact))
        if self.rules_apply:
            after = earlier[-1].analysis if earlier else None
            analysis = analyse(documents, self.toolkit.get().schema, after=after, exact=exact)
        else:
            analysis = self.create("joined", joined, earlier, exact=exact).analysis
        path = self._write_read_only_copy("subject", joined)
        size = len(joined.data)
        deadlines = compute_deadlines(self.profile, len(analysis.proposals), size)
        return Artifact(path, size, sha256(joined.data), analysis, deadlines, exact, None, parts)

    def create_unconfirmed(self, label: str, analysis: Analysis) -> Artifact:
        """Make a read-only copy of an analysed metadata file, named `{label}.json`, and return it.

        Unlike `create`, this does not have the pinned SDK confirm the analysis, because the file gets no
        verdict.
        """
        path = self._write_read_only_copy(label, analysis.document)
        analysis = replace(analysis, rules_apply=self.rules_apply)
        return self._build_artifact(path, analysis, exact=False, rebuilt=None)

    def analyse_after(
        self,
        document: Document,
        earlier: list[Artifact],
        *,
        exact: bool = False,
        sent: list[Sent] | None = None,
    ) -> Analysis:
        """Analyse a file as if it were ingested into the catalog that the `earlier` files leave behind.

        On another release than v1.7.0, `sent`, which is what its SDK would send, corrects the prediction.
        """
        after = earlier[-1].analysis if earlier else None  # each analysis builds on the one before
        schema = self.toolkit.get().schema
        if self.rules_apply:
            return analyse(document, schema, after=after, exact=exact)
        return analyse_for_other_release(document, schema, after=after, exact=exact, sent=sent)

    def _build_artifact(
        self, path: Path, analysis: Analysis, *, exact: bool, rebuilt: Future[list[Sent]] | None
    ) -> Artifact:
        """Return the artifact for a copy that is already on disk, with deadlines that suit its size."""
        data = analysis.document.data
        deadlines = compute_deadlines(self.profile, len(analysis.proposals), len(data))
        return Artifact(path, len(data), sha256(data), analysis, deadlines, exact, rebuilt)

    def _write_read_only_copy(self, label: str, document: Document) -> Path:
        path = self.workspace.folder("artifacts", self.variant.name) / f"{label}.json"
        path.write_bytes(document.data)
        path.chmod(0o444)
        return path
