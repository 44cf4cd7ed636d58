"""A metadata file on its way to the server: checked offline, then frozen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gate._analysis.analysis import Analysis, analyse
from gate._analysis.expected import Expected
from gate._codes import Code, Finding, GateError
from gate._engine.context import Run, Toolkit
from gate._files.document import MAX_BYTES, Document, cli_bytes, parse
from gate._formats.profile import Variant
from gate._formats.volatile import Volatile
from gate._host.files import read_file
from gate._producer.determinism import Generation, nondeterminism
from gate._producer.expectations import leaks, unmet, unread
from gate._readback.cli import offline_environment
from gate._readback.deadlines import Deadlines
from gate._sdk.transit import transit_findings
from gate._steps import Step
from gate._text import sha256


@dataclass(frozen=True)
class Artifact:
    """A read-only copy, under a name that the official CLI is sure to read."""

    path: Path
    size: int
    sha256: str
    analysis: Analysis
    deadlines: Deadlines

    def require_unchanged(self) -> None:
        if not self.path.is_file() or sha256(self.path.read_bytes()) != self.sha256:
            raise Code.ARTIFACT_CHANGED.error(
                "the bytes are not those that were checked", file=self.path.name
            )


@dataclass(frozen=True)
class Checked:
    artifact: Artifact
    preloads: list[Artifact]
    expected: Expected


def check(run: Run, toolkit: Toolkit, variant: Variant, outputs: Sequence[bytes], step: Step) -> Checked:
    """Every offline check, on a ready file or on a producer's two generations."""
    profile = run.plan.profile
    if leaked := [found for data in outputs for found in leaks(data, profile.producer.sentinels)]:
        raise GateError(dict.fromkeys(leaked))  # at once: no other finding may quote this file

    documents: list[Document] = []

    def examine(data: bytes, name: str) -> Generation:
        return Generation(
            data, analyse(parse(data, name), toolkit.schema, preload=documents, exact=profile.exact)
        )

    preloads = []
    for number, path in enumerate(run.plan.preload, 1):
        preload = examine(read_file(path, MAX_BYTES, Code.FILE_TOO_LARGE), str(path))
        step.report(preload.analysis.findings)
        preloads.append(_frozen(run, preload, f"{variant.name}.preload-{number}.json"))
        documents.append(preload.analysis.document)

    name = f"{variant.name}.json"
    first, *others = (examine(data, str(run.plan.file or name)) for data in dict.fromkeys(outputs))
    for generation in (first, *others):
        values = [
            generation.analysis.document.records,
            [proposal.value for proposal in generation.analysis.proposals],
        ]
        if leaked := list(leaks(b"", profile.producer.sentinels, values)):
            raise GateError(leaked)
    step.report(first.analysis.findings)
    for other in others:
        step.report(nondeterminism(first, other, Volatile(profile.producer.volatile)))
    step.report(unmet(first, profile, variant))
    if profile.exact and not step.failed:  # so that no `--allow` takes a proposal out of the read-back
        step.report(unread(first.analysis))

    return Checked(_frozen(run, first, name), preloads, _to_read_back(first.analysis.expected, profile.exact))


def reconstruct(run: Run, toolkit: Toolkit, checked: Checked) -> list[Finding]:
    """Has the pinned SDK itself confirm that the CLI will send what the checks foresaw."""
    sdk, env = toolkit.cli.sdk, offline_environment(run.workspace)
    return [
        finding
        for each in (*checked.preloads, checked.artifact)
        for finding in transit_findings(sdk, each.path, each.analysis, env=env, seconds=each.deadlines.ingest)
    ]


def _frozen(run: Run, generation: Generation, name: str) -> Artifact:
    path, data = run.workspace.folder("artifacts") / name, cli_bytes(generation.data)
    path.write_bytes(data)
    path.chmod(0o444)
    deadlines = Deadlines.of(run.plan.profile, len(generation.analysis.proposals), len(data))
    return Artifact(path, len(data), sha256(data), generation.analysis, deadlines)


def _to_read_back(expected: Expected, exact: bool) -> Expected:
    """An exact profile asks the graph only for what the specification or the file itself calls for."""
    if not exact:
        return expected
    return replace(
        expected,
        edges={key: edges for key, edges in expected.edges.items() if edges.required or edges.targets},
    )
