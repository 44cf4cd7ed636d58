"""A metadata file on its way to the server."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from gate._analysis.analysis import Analysis
from gate._analysis.expected import Expected
from gate._codes import Code
from gate._engine.scope import Run
from gate._files.document import cli_bytes
from gate._readback.deadlines import Deadlines
from gate._text import sha256


@dataclass(frozen=True)
class Artifact:
    """A read-only copy, under a name that the official CLI is sure to read."""

    label: str  # such as `preload-1`; its logs are named after it
    path: Path
    size: int
    sha256: str
    analysis: Analysis
    deadlines: Deadlines
    exact: bool

    @classmethod
    def frozen(cls, run: Run, label: str, data: bytes, analysis: Analysis) -> "Artifact":
        profile, data = run.plan.profile, cli_bytes(data)
        path = run.workspace.folder("artifacts", run.variant.name) / f"{label}.json"
        path.write_bytes(data)
        path.chmod(0o444)
        deadlines = Deadlines.of(profile, len(analysis.proposals), len(data))
        return cls(label, path, len(data), sha256(data), analysis, deadlines, profile.exact)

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
