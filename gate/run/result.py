"""Builds a run's result from the values that its steps returned. Nothing else builds or changes one."""

import platform
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from gate.evidence.policy import build_policy
from gate.evidence.verdict import add_verdict
from gate.findings import Code, Finding
from gate.generation.install import Installation
from gate.host.redaction import Redactor
from gate.model.client.document import Document
from gate.profile import Profile, is_token_variable
from gate.result import (
    Accepted,
    BaselineFacts,
    FileFacts,
    LineageChange,
    Observation,
    ProfileFacts,
    RunResult,
    ServerKind,
    Subject,
    Upgrade,
    VariantResult,
)
from gate.run.artifact import Artifact
from gate.run.context import Run, VariantRun
from gate.run.graph_facts import find_names, mark_lost_edges, mark_mismatched_edges
from gate.run.initial_files import InitialFiles
from gate.run.readback.aspects import AspectReading
from gate.run.runner import Runner
from gate.run.scorecard import Scorecard
from gate.run.steps import checking, preparing, producing, pushing, serving, verifying
from gate.run.steps.verifying import FIRST, REPLAY, Round
from gate.text import sha256
from gate.version import __version__


def build_result(runner: Runner, started: datetime) -> RunResult:
    """Return the result of the run, with its verdict, however far the run got."""
    run = runner.run
    plan = run.plan
    toolkit = run.get(preparing.install_cli)
    compose = run.compose.backend_if_used
    result = RunResult(
        run_id=run.workspace.id,
        command=plan.command,
        gate_version=__version__,
        started_at=started.isoformat(timespec="milliseconds"),
        seconds=runner.elapsed,
        server=_get_server_kind(runner),
        subject=_describe_subject(run),
        profile=ProfileFacts(plan.profile.name, plan.profile.sha256, list(plan.profile.variants)),
        policy=build_policy(plan.profile, strict=plan.policy.strict, contracts=bool(plan.contracts)),
        host={"platform": f"{platform.system()} {platform.machine()}", "python": platform.python_version()},
        cli=toolkit.cli.facts if toolkit else {},
        stack=compose.facts() if compose else None,
        allowed=sorted(map(str, plan.allowed_anywhere)),
        baseline=_describe_baseline(runner),
        notes=_collect_notes(runner),
        steps=runner.steps,
        variants=[
            _complete_graph(_build_variant_result(variant_run), variant_run, runner.findings)
            for variant_run in runner.variants
        ],
        findings=list(runner.findings),
        findings_omitted=runner.findings_omitted,
    )
    return add_verdict(result)


def _describe_subject(run: Run) -> Subject:
    """Return the description of what the run tests, which is a producer or the file given to `--file`.

    Details such as the hash are there only if the run got far enough to learn them.
    """
    producer = run.get(producing.install_producer) or run.get(producing.build_producer) or run.plan.source
    if producer:
        return producer.subject
    assert run.plan.file
    data = run.get(producing.read_ready_file)
    if run.plan.ready and run.plan.ready.is_search:
        return Subject("file", str(run.plan.file), data.sha256 if data else None)
    return Subject("file", run.plan.file.name, sha256(data.by_file[run.plan.file]) if data else None)


def _describe_baseline(runner: Runner) -> BaselineFacts | None:
    """Return what the baseline has accepted in all the variants, or None if it has accepted nothing."""
    redact = runner.run.redactor
    accepted: list[Accepted] = []
    uses = {"": runner.run.baseline} | {run.variant.name: run.baseline for run in runner.variants}
    for variant, use in uses.items():
        counts = Counter[tuple[str, str, str, str]]()
        for entry, count in use.accepted.items():
            counts[entry.code, redact(entry.urn), redact(entry.aspect), redact(entry.path)] += count
        accepted += (Accepted(variant, *place, count) for place, count in sorted(counts.items()))
    left_out = 0
    for run in runner.variants:
        if checked := run.get(checking.check_files):
            left_out += sum(file.acceptance.left_out for file in checked.files if file.acceptance)
    baseline = runner.run.plan.baseline
    return BaselineFacts(redact(baseline.path.name), accepted, left_out) if baseline and accepted else None


def _collect_notes(runner: Runner) -> list[str]:
    """Return the redacted notes for the run's result, on its settings, its engine and the input left out.

    The last are about the files and records of each variant's preloads, previous release and edits.
    """
    notes = [*runner.run.plan.notes, *runner.run.notes]
    if installation := runner.run.get(producing.install_producer):
        notes += _describe_environment(installation, runner.run.plan.profile)
    if compose := runner.run.compose.backend_if_used:
        notes += compose.notes
    for run in runner.variants:
        if initial_files := run.initial_files.if_loaded:
            prefix = f"{run.variant.name}: " if len(runner.variants) > 1 else ""
            notes += (prefix + note for note in initial_files.notes)
    return [runner.run.redactor(note) for note in notes]


def _describe_environment(installation: Installation, profile: Profile) -> Iterator[str]:
    """Yield a note for each way in which the producer's environment is not what its profile seems to say."""
    tables = [profile.producer.environment, *(variant.environment for variant in profile.variants.values())]
    if tokens := sorted({name for table in tables for name in table if is_token_variable(name)}):
        yield f"the producer got the gate's dummy as {', '.join(tokens)}"
    environment = installation.subject.environment
    if environment and environment.unpinned:
        yield f"{environment.name} pins no version of {', '.join(environment.unpinned)}"


def _get_server_kind(runner: Runner) -> ServerKind:
    """Return the kind of server that the run used, which is "none" if no variant got as far as a server."""
    if not any(run.server_if_used for run in runner.variants):
        return "none"
    compose = runner.run.compose.backend_if_used
    return compose.kind if compose else "stand-in"


def _build_variant_result(run: VariantRun) -> VariantResult:
    """Return what was generated, written and read back for one variant."""
    outputs = producing.get_outputs(run)
    result = VariantResult(run.variant.name, artifact_sha256=sha256(outputs[0]) if outputs else None)
    checked = run.get(checking.check_files)
    if not (checked or run.server_if_used):
        return result
    initial = run.initial_files.if_loaded or InitialFiles([], [], [], [], [])
    result = replace(
        result,
        preload_sha256=[sha256(file.as_emitted.document.data) for file in initial.preloads],
        previous=[_describe_file(document, run.redactor) for document in initial.previous_originals],
        edits=[_describe_file(file.as_emitted.document, run.redactor) for file in initial.edits],
        upgrade=_get_redacted_upgrade(run),
        records=checked.subject.analysis.records if checked else 0,
        undefined_targets=checked.subject.analysis.undefined_targets if checked else [],
        push=run.push.describe() if run.push else None,
        server=run.get(serving.verify_versions) or {},
        stack=run.server_if_used.facts() if run.server_if_used else None,
    )
    if run.gates_push:
        return _add_read_back_of_push(result, run)
    return _add_read_back_of_file(result, run, checked.subject) if checked else result


def _complete_graph(result: VariantResult, run: VariantRun, findings: Iterable[Finding]) -> VariantResult:
    """Return the variant's result with its entities' names, and with the edges that failed its checks."""
    checked = run.get(checking.check_files)
    if not checked:
        return result
    analysis = checked.subject.analysis
    errors = {
        finding.code
        for finding in findings
        if (finding.variant, finding.step, finding.severity) == (result.name, "check", "error")
    }
    edges = result.edges
    if errors and analysis.rules_apply and not run.gates_push:
        edges = mark_lost_edges(edges, analysis, run.schema)
    if Code.PROFILE_MISMATCH in errors:
        edges = mark_mismatched_edges(edges, analysis, run.variant, run.redactor)
    return replace(result, edges=edges, names=find_names(analysis.catalog, run.redactor))


def _add_read_back_of_push(result: VariantResult, run: VariantRun) -> VariantResult:
    """Return the variant's result with what was read back of the producer's own writes."""
    review = run.push.latest_review if run.push else None
    if not (run.push and review and review.reading):
        return result
    rewrites = review.reading.aspects.rewrites + review.reading.index.rewrites
    return replace(
        _add_scorecard(result, run, run.push.build_scorecard(run.plan.volatile)),
        snapshot_sha256=run.get(pushing.compare_pushes),
        rewrites=dict(sorted(rewrites.items())),
        unverified=review.unverified_writes + review.unverified_aspects,
        signals={"consumer_lag": "observed" if review.drained else "not observed"},
    )


def _add_read_back_of_file(result: VariantResult, run: VariantRun, subject: Artifact) -> VariantResult:
    """Return the variant's result with what the official CLI wrote of a file, and what was read back."""
    # Only the latest round counts: the replay may have undone what the first round found to be right.
    latest = REPLAY if run.get(REPLAY.ingest) is not None else FIRST
    scorecard = Scorecard(
        subject.expected,
        _get_last_aspect_reading(run, latest),
        run.get(latest.verify_index),
        run.plan.volatile,
    )
    written = [run.get(FIRST.ingest), run.get(REPLAY.ingest)]
    return replace(
        _add_scorecard(result, run, scorecard),
        written=[count for count in written if count is not None],
        snapshot_sha256=run.get(verifying.compare_rounds),
        rewrites=dict(sorted((subject.analysis.rewrites + _count_server_rewrites(run)).items())),
        unverified=subject.analysis.unverified,
        signals=_describe_signals(run),
    )


def _add_scorecard(result: VariantResult, run: VariantRun, scorecard: Scorecard) -> VariantResult:
    """Return the variant's result with the counts, the edges and the checks of a read-back."""
    edges = list(scorecard.edges(run.redactor))
    verified_edges = Counter(edge.type for edge in edges if edge.state == "verified")
    return replace(
        result,
        aspects=scorecard.count_verified_aspects(),
        points=scorecard.count_verified_points(),
        relationships=verified_edges.total(),
        relationship_types=dict(sorted(verified_edges.items())),
        edges=edges,
        checks=[*scorecard.checks(), *(run.get(verifying.verify_contracts) or [])],
    )


def _describe_file(document: Document, redact: Redactor) -> FileFacts:
    """Return a file's redacted base name and its hash. A file of a commit keeps its whole name."""
    name = document.name.strip("<>")
    return FileFacts(redact(name if name.startswith("git:") else Path(name).name), sha256(document.data))


def _get_redacted_upgrade(run: VariantRun) -> Upgrade | None:
    """Return the `upgrade` step's summary, with the URNs of its lineage changes redacted.

    Those URNs may come from the previous release, which nothing has searched for sentinels.
    """
    upgrade = run.get(checking.check_upgrade)
    if upgrade is None:
        return None

    def redact(changes: list[LineageChange]) -> list[LineageChange]:
        return [
            LineageChange(run.redactor(change.upstream), run.redactor(change.downstream), change.state)
            for change in changes
        ]

    return replace(upgrade, lineage=redact(upgrade.lineage), column_lineage=redact(upgrade.column_lineage))


def _get_last_aspect_reading(run: VariantRun, ingestion: Round) -> AspectReading | None:
    """Return the aspects as they were last read back after one ingestion, or None if they never were.

    The read that followed the wait for GMS's consumers is preferred to the one before it.
    """
    settled = run.get(ingestion.settle)
    return settled.aspects if settled else run.get(ingestion.verify_aspects)


def _count_server_rewrites(run: VariantRun) -> Counter[str]:
    """Count, by kind, the known harmless changes that GMS made to the values that it was sent.

    Each count is the higher of those after the first ingestion and after the replay, because a replay may
    undo such a change or be the first to cause it.
    """
    highest = Counter[str]()
    for ingestion in (FIRST, REPLAY):
        in_this_round = Counter[str]()
        for reading in (_get_last_aspect_reading(run, ingestion), run.get(ingestion.verify_index)):
            if reading:
                in_this_round += reading.rewrites
        highest |= in_this_round
    return highest


def _describe_signals(run: VariantRun) -> dict[str, Observation]:
    """Return whether the run saw two signs that GMS had finished, each as "observed" or "not observed".

    `consumer_lag` is a reported lag of 0, and `replay_run_ids` is new run ids after the replay. The result is
    empty if the run never got as far as waiting for GMS's consumers.
    """
    settled = run.get(REPLAY.settle) or run.get(FIRST.settle)
    if not settled:
        return {}
    replayed = run.get(REPLAY.verify_aspects)
    return {
        "consumer_lag": "observed" if settled.drained else "not observed",
        "replay_run_ids": "observed" if replayed and replayed.replay_seen else "not observed",
    }
