"""A metadata file on its way to the server."""

from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from gate.checks.losses.analysis import Analysis, analyse
from gate.checks.losses.expected import Expected
from gate.findings import Code, GateError
from gate.host.background import run_in_background
from gate.model.client.document import Document
from gate.model.sdk.transit import Sent, rebuild_with_sdk
from gate.run.readback.cli import offline_environment
from gate.run.readback.deadlines import Deadlines
from gate.run.scope import Run
from gate.run.steps import preparing
from gate.text import sha256


@dataclass(frozen=True)
class Artifact:
    """A read-only copy of a file, byte for byte, for the official CLI to send."""

    path: Path
    size: int
    sha256: str
    analysis: Analysis
    deadlines: Deadlines
    exact: bool
    rebuilt: Future[list[Sent]] | None  # what the pinned SDK makes of the copy

    @classmethod
    def of(
        cls, run: Run, label: str, document: Document, after: "Artifact | None", *, exact: bool = False
    ) -> "Artifact":
        """Analyses the document on what `after` leaves, while the SDK reads the copy."""
        # Raised, so that no waiver applies: a pass on the copy would say nothing about the user's own file.
        if unread := list(document.skipped_by_cli(unpack_first=False)):
            raise GateError(unread)
        path, sdk = _frozen(run, label, document), run.need(preparing.toolkit).cli.sdk
        seconds = Deadlines.of(run.plan.profile, document.count, len(document.data)).ingest
        work = partial(rebuild_with_sdk, sdk, path, env=offline_environment(run.workspace), seconds=seconds)
        rebuilt = run.cleanup.enter_context(run_in_background(work))
        return replace(cls._at(run, path, examine(run, document, after, exact=exact), exact), rebuilt=rebuilt)

    @classmethod
    def unconfirmed(cls, run: Run, label: str, analysis: Analysis) -> "Artifact":
        """For a file on which no verdict is given, and so none is asked of the SDK."""
        return cls._at(run, _frozen(run, label, analysis.document), analysis, exact=False)

    @classmethod
    def _at(cls, run: Run, path: Path, analysis: Analysis, exact: bool) -> "Artifact":
        data = analysis.document.data
        deadlines = Deadlines.of(run.plan.profile, len(analysis.proposals), len(data))
        return cls(path, len(data), sha256(data), analysis, deadlines, exact, None)

    @cached_property
    def expected(self) -> Expected:
        """An exact profile asks the graph only for what the specification or the file itself calls for."""
        expected = self.analysis.expected
        if not self.exact:
            return expected
        called_for = {key: edges for key, edges in expected.edges.items() if edges.required or edges.targets}
        return replace(expected, edges=called_for)

    def require_unchanged(self) -> None:
        if not self.path.is_file() or sha256(self.path.read_bytes()) != self.sha256:
            raise Code.ARTIFACT_CHANGED.error(
                "the bytes are not those that were checked", file=self.path.name
            )


def examine(run: Run, document: Document, after: Artifact | None, *, exact: bool = False) -> Analysis:
    schema = run.need(preparing.toolkit).schema
    return analyse(document, schema, after=after.analysis if after else None, exact=exact)


def _frozen(run: Run, label: str, document: Document) -> Path:
    path = run.workspace.folder("artifacts", run.variant.name) / f"{label}.json"
    path.write_bytes(document.data)
    path.chmod(0o444)
    return path
