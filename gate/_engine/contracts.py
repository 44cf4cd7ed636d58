"""The step that holds what was read back to data contracts."""

from datetime import datetime, timezone

from gate._engine.rounds import REPLAY
from gate._engine.scope import Run
from gate._results import Check
from gate._steps import Step
from gate._text import plural


def hold(run: Run, step: Step) -> list[Check]:
    from gate._contracts.rules import hold_to_contracts  # only a run that has contracts pays for YAML

    values = {key: stored.value for key, stored in run[REPLAY.settle].aspects.stored.items()}
    points = run[REPLAY.relationships].points
    findings, checks = hold_to_contracts(run.plan.contracts, values, points, datetime.now(timezone.utc))
    step.report(findings)
    statuses = [check.status for check in checks]
    met, unmeasured = statuses.count("passed"), statuses.count("not-measured")
    step.summarise(f"{met:,} of {plural(len(checks), 'rule')} met, {unmeasured:,} not measured")
    return list(checks)
