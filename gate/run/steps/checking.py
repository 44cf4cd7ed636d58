"""The offline steps: every check of a variant's files, and the pinned SDK's confirmation."""

from dataclasses import dataclass

from gate.checks.losses.analysis import Analysis
from gate.checks.upgrade import UpgradeComparison
from gate.evidence.bundle import artifact_name
from gate.evidence.report.wording import summarise_upgrade
from gate.findings import Code, Finding
from gate.generation.determinism import Generation, check_determinism, only_in_second
from gate.generation.expectations import unmet, unread
from gate.generation.sentinels import Sentinels
from gate.host.background import wait_for_result
from gate.host.signals import extend_time_limit
from gate.model.client.document import decompress, parse
from gate.model.sdk.transit import compare_with_sdk
from gate.result import Upgrade
from gate.run.artifact import Artifact, examine
from gate.run.readback.deadlines import Deadlines
from gate.run.scope import Run
from gate.run.steps import preparing, producing
from gate.run.steps.filling import Filling, filling, last_of
from gate.step import Step
from gate.text import plural


@dataclass(frozen=True)
class CheckedVariant:
    filling: Filling
    definitions: list[Artifact]  # what a push sent that must be stored before the rest of it, if anything
    subject: Artifact
    second: Analysis | None = None  # of a second generation that differs, if there is an upgrade to judge

    @property
    def files(self) -> list[Artifact]:
        """In the order in which they are sent."""
        return [*self.filling.files, *self.definitions, self.subject]


def check(run: Run, step: Step) -> CheckedVariant:
    profile, outputs = run.plan.profile, list(dict.fromkeys(producing.outputs(run)))
    sentinels, name = Sentinels(profile.producer.sentinels), str(run.plan.file or f"{run.variant.name}.json")
    for data in outputs:
        sentinels.refuse_in_bytes(decompress(data, name))

    filled, definitions = run.need(filling), []
    step.report(filled.findings)
    if first_part := producing.definitions(run):  # of a push, whose every request has been searched
        document = parse(first_part, "<definitions>")
        definitions.append(Artifact.of(run, "definitions", document, last_of(filled.files)))
        step.report(definitions[0].analysis.findings)
        step.attachments[f"variants/{run.variant.name}/definitions.json"] = first_part

    before = last_of([*filled.files, *definitions])
    subject = Artifact.of(run, "subject", parse(outputs[0], name), before, exact=profile.exact)
    first = Generation(outputs[0], subject.analysis)
    others = [
        Generation(data, examine(run, parse(data, name), before, exact=profile.exact)) for data in outputs[1:]
    ]
    for each in (first, *others):
        sentinels.refuse_in_values(each.analysis)
    step.attachments[artifact_name(run.variant.name)] = first.data

    findings = _findings(run, first)
    step.report(findings)
    for other in others:
        step.report(check_determinism(first, other, run.plan.volatile))
        step.report(only_in_second(findings, _findings(run, other)))
    if profile.exact and not step.failed:  # so that no `--allow` takes a proposal out of the read-back
        step.report(unread(first.analysis))
    if not step.failed and not (subject.expected.aspects or subject.expected.series):
        message = "not one record of the file can be read back, so a pass would prove nothing"
        step.report([Code.NOTHING_VERIFIED.finding(message, file=name)])
    step.summarise(plural(first.analysis.records, "proposal"))

    second = others[0].analysis if others and (filled.previous or filled.edits) else None
    checked = CheckedVariant(filled, definitions, subject, second)
    proposals = sum(len(each.analysis.proposals) for each in checked.files)
    extend_time_limit(Deadlines.of(profile, proposals, sum(each.size for each in checked.files)).run)
    return checked


def upgrade(run: Run, step: Step) -> Upgrade:
    checked = run[check]
    comparison = _comparison(run, checked.subject.analysis)
    findings = list(comparison.findings())
    step.report(findings)
    if checked.second:
        step.report(only_in_second(findings, _comparison(run, checked.second).findings()))
    summary = comparison.summary()
    step.summarise(summarise_upgrade(summary))
    return summary


def _comparison(run: Run, release: Analysis) -> UpgradeComparison:
    filled, production = run[check].filling, run.get(producing.generate)
    return UpgradeComparison(
        run[preparing.cli].schema,
        filled.preloads[-1].analysis if filled.preloads else None,
        [each.analysis for each in filled.previous],
        [each.analysis for each in filled.edits],
        release,
        hard_deleted=production.deleted if production else (),
    )


def reconstruct(run: Run, step: Step) -> None:
    """Has the pinned SDK itself confirm that the CLI will send what the checks foresaw."""
    for each in run[check].files:
        if each.rebuilt:
            step.report(
                compare_with_sdk(
                    wait_for_result(each.rebuilt), each.analysis.document, each.analysis.proposals
                )
            )
    step.summarise("by the pinned SDK")


def _findings(run: Run, generation: Generation) -> list[Finding]:
    """What is wrong with one generation, by DataHub's rules and by the profile's."""
    return [*generation.analysis.findings, *unmet(generation, run.plan.profile, run.variant)]
