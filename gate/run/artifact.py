"""Read-only copies of metadata files, which the official CLI sends to the server."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from gate.checks.lint.baseline_use import BaselineUse
from gate.checks.losses.accepted import expect_accepted_losses, leave_out_refused, renumber_records
from gate.checks.losses.analysis import Analysis, analyse, analyse_for_other_release
from gate.checks.losses.expected import Expected
from gate.findings import Code, Finding, GateError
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
from gate.values import AspectKey

# A folder may have hundreds of files, and the SDK is asked about each in a process of its own.
_SDK_SLOTS = threading.BoundedSemaphore(max(os.cpu_count() or 1, 2))


@dataclass(frozen=True)
class Acceptance:
    """What the baseline has made of one file."""

    emitted: Analysis  # of the whole file
    findings: list[Finding]  # those that are not accepted
    aspects: frozenset[AspectKey]  # those with an accepted loss, in this file or an earlier one
    left_out: int = 0  # the accepted writes that are not sent, because they would be refused
    record_numbers: Sequence[int] = ()  # if any are left out of a single file: where the others stood in it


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
    acceptance: "Acceptance | None" = None  # None until `ArtifactFactory.apply_baseline` has seen the file

    @property
    def as_emitted(self) -> Analysis:
        """Return the analysis of the file with all its records, also those that are left out of the copy."""
        return self.acceptance.emitted if self.acceptance else self.analysis

    @property
    def findings(self) -> list[Finding]:
        """Return the file's findings that the baseline does not accept."""
        return self.acceptance.findings if self.acceptance else self.analysis.findings

    @property
    def untouched(self) -> Expected:
        """Return what DataHub must still hold of the aspects that only earlier files wrote."""
        accepted = self.acceptance.aspects if self.acceptance else ()
        return expect_accepted_losses(self.analysis.untouched, self.analysis, accepted)

    @cached_property
    def expected(self) -> Expected:
        """Return the aspects, edges and timeseries points that DataHub must have after ingesting the file.

        If `exact` is set, a relationship type in which an entity should have no edges is left out, unless the
        gate's specification requires that it be read.
        """
        expected = self.analysis.expected
        if self.acceptance:
            expected = expect_accepted_losses(expected, self.analysis, self.acceptance.aspects)
            if self.acceptance.record_numbers:
                expected = renumber_records(expected, self.acceptance.record_numbers)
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
    baseline: BaselineUse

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
        self,
        joined: Document,
        documents: Sequence[Document],
        earlier: list[Artifact],
        *,
        exact: bool,
        label: str = "subject",
    ) -> Artifact:
        """Return one artifact for several files that are one ingestion. `joined` has all their records."""
        parts: list[Artifact] = []
        for number, document in enumerate(documents, 1):
            parts.append(self.create(f"{label}-{number}", document, parts or earlier, exact=exact))
        if self.rules_apply:
            after = earlier[-1].analysis if earlier else None
            analysis = analyse(documents, self.toolkit.get().schema, after=after, exact=exact)
        else:
            analysis = self.create(f"{label}-joined", joined, earlier, exact=exact).analysis
        path = self._write_read_only_copy(label, joined)
        size = len(joined.data)
        deadlines = compute_deadlines(self.profile, len(analysis.proposals), size)
        return Artifact(path, size, sha256(joined.data), analysis, deadlines, exact, None, parts)

    def apply_baseline(
        self, file: Artifact, earlier: list[Artifact], *, only_errors: bool = False
    ) -> Artifact:
        """Return the artifact to send for a file, once the baseline has accepted what it can of its findings.

        If it accepts a write that would be refused, that is a new copy without the write.
        """
        analysis = file.analysis
        errors = [finding for finding in analysis.findings if finding.severity == "error"]
        findings = self.baseline.remove_accepted(errors if only_errors else analysis.findings)
        accepted_errors = set(errors).difference(findings)
        accepted = {(error.urn or "", error.aspect or "") for error in accepted_errors}
        # The read-back never misses an unknown field, so that finding must excuse nothing in its aspect.
        lossy = {
            (error.urn or "", error.aspect or "")
            for error in accepted_errors
            if error.code is not Code.UNKNOWN_FIELD
        }
        inherited = (other.acceptance.aspects for other in earlier if other.acceptance)
        acceptance = Acceptance(analysis, findings, frozenset(lossy).union(*inherited))
        remainders, left_out = leave_out_refused(analysis, accepted, findings) if accepted else ([], 0)
        if not left_out:
            return replace(file, acceptance=acceptance)

        label = f"{file.path.stem}-sent"
        names = [document.name for document in analysis.documents]
        documents = [Document.of(rest.values(), name) for name, rest in zip(names, remainders, strict=True)]
        joined = Document.of((record for rest in remainders for record in rest.values()), names[0])
        acceptance = replace(acceptance, left_out=left_out)
        if len(documents) == 1 or not joined.count:
            sent = self.create(label, joined, earlier)
            return replace(sent, acceptance=replace(acceptance, record_numbers=list(remainders[0])))
        parts = [document for document in documents if document.count]
        return replace(
            self.create_joined(joined, parts, earlier, exact=False, label=label), acceptance=acceptance
        )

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
