"""The offline steps: every check of a variant's files, and the pinned SDK's confirmation."""

from collections.abc import Sequence
from dataclasses import dataclass

from gate._analysis.analysis import Analysis, analyse
from gate._codes import Code, Finding, GateError
from gate._engine import preparing, producing
from gate._engine.artifact import Artifact
from gate._engine.scope import Run
from gate._files.document import MAX_BYTES, parse
from gate._host.files import read_file
from gate._host.signals import extend_time_limit
from gate._producer.determinism import Generation, nondeterminism
from gate._producer.expectations import leaks, unmet, unread
from gate._readback.cli import offline_environment
from gate._sdk.transit import rebuild, transit_findings
from gate._steps import Step
from gate._text import plural


@dataclass(frozen=True)
class Checked:
    """A variant's files, in the order in which they are sent."""

    preloads: list[Artifact]
    subject: Artifact

    @property
    def files(self) -> list[Artifact]:
        return [*self.preloads, self.subject]


def check(run: Run, step: Step) -> Checked:
    profile, outputs = run.plan.profile, list(dict.fromkeys(producing.outputs(run)))
    sentinels, name = profile.producer.sentinels, str(run.plan.file or f"{run.variant.name}.json")
    _refuse_leaks([found for data in outputs for found in leaks(data, sentinels)])

    preloads: list[Artifact] = []
    for number, path in enumerate(run.plan.preload, 1):
        data = read_file(path, MAX_BYTES, Code.FILE_TOO_LARGE)
        analysis = _examine(run, data, str(path), preloads)
        step.report(analysis.findings)
        preloads.append(Artifact.frozen(run, f"preload-{number}", data, analysis))

    first, *others = (Generation(data, _examine(run, data, name, preloads)) for data in outputs)
    for each in (first, *others):
        decoded = [each.analysis.document.records, [proposal.value for proposal in each.analysis.proposals]]
        _refuse_leaks(list(leaks(b"", sentinels, decoded)))
    step.attachments[f"artifacts/{run.variant.name}.json"] = first.data

    step.report(first.analysis.findings)
    for other in others:
        step.report(nondeterminism(first, other, run.plan.volatile))
    step.report(unmet(first, profile, run.variant))
    if profile.exact and not step.failed:  # so that no `--allow` takes a proposal out of the read-back
        step.report(unread(first.analysis))
    step.summarise(plural(first.analysis.records, "proposal"))

    subject = Artifact.frozen(run, run.variant.name, first.data, first.analysis)
    extend_time_limit(subject.deadlines.run)
    return Checked(preloads, subject)


def reconstruct(run: Run, step: Step) -> None:
    """Has the pinned SDK itself confirm that the CLI will send what the checks foresaw."""
    sdk, env = run[preparing.cli].cli.sdk, offline_environment(run.workspace)
    for each in run[check].files:
        sent = rebuild(sdk, each.path, env=env, seconds=each.deadlines.ingest)
        step.report(transit_findings(sent, each.analysis.document, each.analysis.proposals))
    step.summarise("by the pinned SDK")


def _examine(run: Run, data: bytes, name: str, stored: Sequence[Artifact]) -> Analysis:
    before = [each.analysis.document for each in stored]
    return analyse(parse(data, name), run[preparing.cli].schema, preload=before, exact=run.plan.profile.exact)


def _refuse_leaks(leaked: list[Finding]) -> None:
    if leaked:
        raise GateError(dict.fromkeys(leaked))  # at once: no other finding may quote this file
