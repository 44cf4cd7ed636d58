"""The steps that need no server: every check of a variant's files, and the pinned SDK's confirmation."""

from dataclasses import dataclass

from gate.checks.losses.analysis import Analysis
from gate.checks.upgrade.comparison import UpgradeComparison
from gate.evidence.bundle import artifact_name
from gate.evidence.report.wording import summarise_upgrade
from gate.findings import Code, Finding
from gate.generation.determinism import Generation, check_determinism, only_in_second
from gate.generation.expectations import check_expectations, find_unverified_proposals
from gate.generation.sentinels import Sentinels
from gate.host.background import wait_for_result
from gate.host.signals import extend_time_limit
from gate.model.client.confirmation import compare_with_sdk
from gate.model.client.document import Document, decompress, parse
from gate.result import Upgrade
from gate.run.artifact import Artifact
from gate.run.context import VariantRun
from gate.run.deadlines import compute_deadlines
from gate.run.initial_files import InitialFiles
from gate.run.steps import producing
from gate.step import Step
from gate.text import plural


@dataclass(frozen=True)
class CheckedVariant:
    """The analysed files of one variant, which the later steps ingest and read back."""

    initial: InitialFiles
    definitions: list[Artifact]  # the part of a push that must be stored before the rest, if there is one
    subject: Artifact  # the file under test
    second_generation: Analysis | None  # kept only if it differs from the first and an upgrade is checked

    @property
    def files(self) -> list[Artifact]:
        """Return all the files, in the order in which they are ingested."""
        return [*self.initial.in_order, *self.definitions, self.subject]


def check_initial_files(run: VariantRun, step: Step) -> None:
    """Report the faults in the files that are stored before a producer pushes to DataHub itself."""
    initial = run.initial_files.load()
    step.report(initial.findings)
    if not step.failed and run.plan.lock.has_modelled_rules:
        _confirm_files_with_sdk(initial.in_order, step)
    _extend_run_deadline(run, initial.in_order)
    step.summarise(plural(len(initial.in_order), "file"))


def check_files(run: VariantRun, step: Step) -> CheckedVariant:
    """Analyse a variant's metadata files without a server, report their faults, and return them.

    The file under test is the one given to `--file`, or the output of the producer's first run. If its second
    run gave other bytes, those are analysed too and compared with the first. A sentinel in either raises.
    """
    if run.gates_push:
        return _check_push(run, step)
    profile = run.plan.profile
    distinct_outputs = list(dict.fromkeys(producing.get_outputs(run)))
    files = run.ready_files
    name = str(files[0] if len(files) == 1 else run.plan.file or f"{run.variant.name}.json")
    sentinels = Sentinels(profile.producer.sentinels)
    for data in distinct_outputs:
        sentinels.refuse_in_bytes(decompress(data, name))

    initial = run.initial_files.load()
    if not run.uses_front:  # Then they were reported before the files were stored.
        step.report(initial.findings)
    definitions = _check_definitions(run, step, initial)
    earlier = [*initial.in_order, *definitions]

    first_output, *other_outputs = distinct_outputs
    subject = run.artifacts.apply_baseline(_create_subject(run, parse(first_output, name), earlier), earlier)
    first = Generation(first_output, subject.as_emitted)
    others = [
        Generation(data, run.artifacts.analyse_after(parse(data, name), earlier, exact=profile.exact))
        for data in other_outputs
    ]
    for generation in (first, *others):
        sentinels.refuse_in_values(generation.analysis)
    step.attachments[artifact_name(run.variant.name)] = first.data

    _report_generations(run, step, first, subject.findings, others)
    if profile.exact and not step.failed:  # so that no `--allow` takes a proposal out of the read-back
        step.report(find_unverified_proposals(first.analysis))
    if not step.failed and not (subject.expected.aspects or subject.expected.series):
        message = "not one record of the file can be read back, so a pass would prove nothing"
        step.report([Code.NOTHING_VERIFIED.finding(message, file=name)])
    step.summarise(plural(first.analysis.records, "proposal"))

    second_generation = others[0].analysis if others and (initial.previous or initial.edits) else None
    checked = CheckedVariant(initial, definitions, subject, second_generation)
    _extend_run_deadline(run, checked.files)
    return checked


def _create_subject(run: VariantRun, document: Document, earlier: list[Artifact]) -> Artifact:
    """Return the artifact of the file under test, which may join several ready files."""
    exact = run.plan.profile.exact
    if len(run.ready_files) < 2:
        return run.artifacts.create("subject", document, earlier, exact=exact)
    by_file = run[producing.read_ready_file].by_file
    parts = [parse(by_file[path], str(path)) for path in run.ready_files]
    return run.artifacts.create_joined(document, parts, earlier, exact=exact)


def check_upgrade(run: VariantRun, step: Step) -> Upgrade:
    """Report the damage that the file under test would do to the previous release and to people's edits."""
    checked = run[check_files]
    comparison = _compare_with_initial_files(run, checked.subject.as_emitted)
    findings = run.baseline.remove_accepted(comparison.findings())
    step.report(findings)
    if checked.second_generation:
        second_comparison = _compare_with_initial_files(run, checked.second_generation)
        step.report(only_in_second(findings, run.baseline.remove_accepted(second_comparison.findings())))
    summary = comparison.summary()
    step.summarise(summarise_upgrade(summary))
    return summary


def confirm_with_sdk(run: VariantRun, step: Step) -> None:
    """Report each difference between what the pinned SDK would send and what the checks predicted.

    On another release than v1.7.0 the checks have deferred to its SDK, and the read-back decides.
    """
    if not run.plan.lock.has_modelled_rules:
        step.summarise("left to the read-back on this release")
        return
    checked = run[check_files]
    _confirm_files_with_sdk([checked.subject] if run.uses_front else checked.files, step)
    step.summarise("by the pinned SDK")


def _confirm_files_with_sdk(files: list[Artifact], step: Step) -> None:
    """Report where the pinned SDK would send other proposals for these files than the checks predicted."""
    for file in files:
        _confirm_files_with_sdk(list(file.parts), step)
        if file.rebuilt:
            sent = wait_for_result(file.rebuilt)
            step.report(compare_with_sdk(sent, file.analysis.document, file.analysis.proposals))


def _check_push(run: VariantRun, step: Step) -> CheckedVariant:
    """Hold what the producer's first run sent to DataHub to the profile, and return it as analysed files.

    The model's findings are not reported, since the read-back has decided what was lost.
    """
    assert run.push
    profile = run.plan.profile
    initial = run.initial_files.load()
    definitions = []
    production = producing.get_production(run)
    if production and production.definitions:
        analysis = run.artifacts.analyse_after(
            parse(production.definitions, "<definitions>"), initial.in_order
        )
        definitions.append(run.artifacts.create_unconfirmed("definitions", analysis))
    document = parse(run.push.recording, f"{run.variant.name}.json")
    analysis = run.artifacts.analyse_after(document, [*initial.in_order, *definitions])
    step.report(check_expectations(Generation(run.push.recording, analysis), profile, run.variant))
    scorecard = run.push.build_scorecard(run.plan.volatile)
    if not (scorecard.count_verified_aspects() or scorecard.count_verified_points()):
        message = "not one of the producer's writes was read back, so a pass would prove nothing"
        step.report([Code.NOTHING_VERIFIED.finding(message)])
    step.summarise(plural(analysis.records, "proposal"))
    return CheckedVariant(initial, definitions, run.artifacts.create_unconfirmed("subject", analysis), None)


def _check_definitions(run: VariantRun, step: Step, initial: InitialFiles) -> list[Artifact]:
    """Analyse the definitions that a producer pushed ahead of its other metadata, and report faults.

    Return a list with their read-only copy, or an empty list if there are none. They need no search for
    sentinels here, because every request that the producer pushed has already been searched.
    """
    data = producing.get_definitions(run)
    if not data:
        return []
    definitions = run.artifacts.create("definitions", parse(data, "<definitions>"), initial.in_order)
    definitions = run.artifacts.apply_baseline(definitions, initial.in_order)
    step.report(definitions.findings)
    step.attachments[f"variants/{run.variant.name}/definitions.json"] = data
    return [definitions]


def _report_generations(
    run: VariantRun, step: Step, first: Generation, first_faults: list[Finding], others: list[Generation]
) -> None:
    """Report the faults in the producer's first output, and how its other outputs differ from that one.

    A fault in another output is reported only if the first does not have it too. `first_faults` are those
    that the baseline does not accept.
    """
    profile = run.plan.profile
    findings = [*first_faults, *check_expectations(first, profile, run.variant)]
    step.report(findings)
    for other in others:
        step.report(check_determinism(first, other, run.plan.volatile))
        faults = run.baseline.remove_accepted(other.analysis.findings)
        step.report(only_in_second(findings, [*faults, *check_expectations(other, profile, run.variant)]))


def _extend_run_deadline(run: VariantRun, files: list[Artifact]) -> None:
    """Give the whole run the time that these files need, now that their size is known."""
    proposals = sum(len(file.analysis.proposals) for file in files)
    size = sum(file.size for file in files)
    servers = len(run.plan.variants) if run.plan.ready else 1  # each file of a folder takes its own time
    extend_time_limit(servers * compute_deadlines(run.plan.profile, proposals, size).run)


def _compare_with_initial_files(run: VariantRun, release: Analysis) -> UpgradeComparison:
    """Return an `UpgradeComparison` of a new release with the preloads, previous release and edits."""
    initial = run[check_files].initial
    production = producing.get_production(run)
    return UpgradeComparison(
        run.schema,
        initial.preloads[-1].analysis if initial.preloads else None,
        [file.analysis for file in initial.previous],
        [file.analysis for file in initial.edits],
        release,
        hard_deleted=production.deleted if production else (),
    )
