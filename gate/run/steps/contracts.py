"""The step that holds what was read back to data contracts."""

from collections.abc import Container
from datetime import datetime, timezone

from gate.model.schema.urns import entity_type
from gate.result import Check
from gate.run.readback.catalog import StoredCatalog
from gate.run.scope import Run
from gate.run.steps import checking, rounds
from gate.step import Step
from gate.text import plural


def hold(run: Run, step: Step) -> list[Check]:
    """Holds the catalog to the contracts as its users would find it, with what other files put there."""
    # Only a run that has contracts pays for YAML.
    from gate.checks.contracts.catalog import ENTITY_TYPES, ContractCatalog
    from gate.checks.contracts.rules import check_contracts

    subject = run[checking.check].subject
    stored = _stored_entities(run, ENTITY_TYPES, step)
    # What only an earlier file names is no dataset of this release, however well it meets its contract.
    written = {proposal.urn for proposal in subject.analysis.proposals}
    catalog = ContractCatalog(stored.aspects, stored.points, bindable=written)
    findings, checks = check_contracts(run.plan.contracts, catalog, datetime.now(timezone.utc))
    step.report(findings)
    statuses = [check.status for check in checks]
    met, unmeasured = statuses.count("passed"), statuses.count("not-measured")
    step.summarise(f"{met:,} of {plural(len(checks), 'rule')} met, {unmeasured:,} not measured")
    return list(checks)


def _stored_entities(run: Run, types: Container[str], step: Step) -> StoredCatalog:
    """Reads every entity of those types that any file of the run has written."""
    checked = run[checking.check]
    subject = checked.subject
    written = {*subject.analysis.catalog.urns(), *(urn for urn, _ in subject.expected.aspects)}
    urns = {urn for urn in written if entity_type(urn) in types}
    series = {key for file in checked.files for key in file.expected.series if entity_type(key[0]) in types}
    return rounds.reader_of(run, subject.expected, subject.deadlines).catalog(urns, series, step)
