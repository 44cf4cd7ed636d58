"""Builds a run's result from the values that its steps returned. Nothing else builds or changes one."""

import platform
from collections import Counter
from dataclasses import replace
from datetime import datetime

from gate.evidence.policy import build_policy
from gate.evidence.verdict import add_verdict
from gate.result import (
    LineageChange,
    Observation,
    ProfileFacts,
    RunResult,
    ServerKind,
    Upgrade,
    VariantResult,
)
from gate.run.readback.aspects import AspectReading
from gate.run.runner import Runner
from gate.run.scope import Run
from gate.run.scorecard import Scorecard
from gate.run.steps import checking, contracts, preparing, producing, serving
from gate.run.steps.filling import facts_of, filling
from gate.run.steps.rounds import FIRST, REPLAY, Round, compare
from gate.text import sha256
from gate.version import __version__


def result_of(runner: Runner, started: datetime) -> RunResult:
    run, plan = runner.run, runner.run.plan
    toolkit, compose = run.get(preparing.cli), run.get(preparing.compose)
    result = RunResult(
        run_id=run.workspace.id,
        command=plan.command,
        gate_version=__version__,
        started_at=started.isoformat(timespec="milliseconds"),
        seconds=runner.elapsed,
        server=_server_kind(runner),
        subject=producing.subject(run),
        profile=ProfileFacts(plan.profile.name, plan.profile.sha256, list(plan.profile.variants)),
        policy=build_policy(plan.profile, strict=plan.policy.strict, contracts=bool(plan.contracts)),
        host={"platform": f"{platform.system()} {platform.machine()}", "python": platform.python_version()},
        cli=toolkit.cli.facts if toolkit else {},
        stack=compose.facts() if compose else None,
        allowed=sorted(map(str, plan.waivers)),
        notes=_notes(runner),
        steps=runner.steps,
        variants=[_variant_result(each) for each in runner.variants],
        findings=list(runner.findings),
        findings_omitted=runner.findings_omitted,
    )
    return add_verdict(result)


def _notes(runner: Runner) -> list[str]:
    notes = list(runner.run.plan.notes)
    for each in runner.variants:
        if filled := each.get(filling):
            prefix = f"{each.variant.name}: " if len(runner.variants) > 1 else ""
            notes += (prefix + note for note in filled.notes)
    return list(map(runner.run.redactor, notes))


def _server_kind(runner: Runner) -> ServerKind:
    if not any(each.get(serving.server) for each in runner.variants):
        return "none"
    compose = runner.run.get(preparing.compose)
    return compose.kind if compose else "stand-in"


def _variant_result(run: Run) -> VariantResult:
    outputs, checked, server = producing.outputs(run), run.get(checking.check), run.get(serving.server)
    produced = VariantResult(run.variant.name, artifact_sha256=sha256(outputs[0]) if outputs else None)
    if checked is None:
        return produced
    analysis = checked.subject.analysis
    # Only the latest round counts: what the first found to be right, the replay may have undone.
    latest = REPLAY if run.get(REPLAY.ingest) is not None else FIRST
    aspects, index = _aspects(run, latest), run.get(latest.relationships)
    card = Scorecard(checked.subject.expected, aspects, index, run.plan.volatile)
    edges = list(card.edges(run.redactor))
    verified = Counter(edge.type for edge in edges if edge.state == "verified")
    return replace(
        produced,
        preload_sha256=[each.sha256 for each in checked.filling.preloads],
        previous=[facts_of(document, run.redactor) for document in checked.filling.released],
        edits=[facts_of(each.analysis.document, run.redactor) for each in checked.filling.edits],
        upgrade=_upgrade(run),
        records=analysis.records,
        written=[count for each in (FIRST, REPLAY) if (count := run.get(each.ingest)) is not None],
        aspects=card.right_aspects,
        points=card.right_points,
        relationships=verified.total(),
        relationship_types=dict(sorted(verified.items())),
        snapshot_sha256=run.get(compare),
        rewrites=dict(sorted((analysis.rewrites + _server_rewrites(run)).items())),
        unverified=analysis.unverified,
        undefined_targets=analysis.undefined_targets,
        server=run.get(serving.identity) or {},
        signals=_signals(run),
        stack=server.facts() if server else None,
        edges=edges,
        checks=[*card.checks(), *(run.get(contracts.hold) or [])],
    )


def _upgrade(run: Run) -> Upgrade | None:
    """Redacted, since nothing has held the previous release to the sentinels."""
    if (upgrade := run.get(checking.upgrade)) is None:
        return None
    redact = run.redactor
    lineage = [
        LineageChange(redact(each.upstream), redact(each.downstream), each.state) for each in upgrade.lineage
    ]
    return replace(upgrade, lineage=lineage)


def _aspects(run: Run, ingestion: Round) -> AspectReading | None:
    settled = run.get(ingestion.settle)
    return settled.aspects if settled else run.get(ingestion.aspects)


def _server_rewrites(run: Run) -> Counter[str]:
    """The most that either round needed: a replay may undo a rewrite, or be the first to cause it."""
    most = Counter[str]()
    for each in (FIRST, REPLAY):
        readings = _aspects(run, each), run.get(each.relationships)
        most |= sum((reading.rewrites for reading in readings if reading), Counter())
    return most


def _signals(run: Run) -> dict[str, Observation]:
    seen = {}
    if settled := run.get(REPLAY.settle) or run.get(FIRST.settle):
        replayed = run.get(REPLAY.aspects)
        seen = {"consumer_lag": settled.drained, "replay_run_ids": bool(replayed and replayed.replay_seen)}
    return {name: "observed" if observed else "not observed" for name, observed in seen.items()}
