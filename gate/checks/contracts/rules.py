"""Binds contracts to the datasets of a run, and holds what was read back to them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime

from gate.checks.contracts.binding import bindings, by_server, service_levels, stated_bindings
from gate.checks.contracts.catalog import ContractCatalog, Dataset
from gate.checks.contracts.columns import column_rules
from gate.checks.contracts.documents import Section
from gate.checks.contracts.levels import service_level_rule
from gate.checks.contracts.loading import BINDING, Contract
from gate.checks.contracts.outcomes import MET, Rule, RuleOutcome, broken, unmeasured
from gate.checks.contracts.quality import quality_rules
from gate.checks.contracts.relationships import relationships
from gate.checks.contracts.team import is_owner, members
from gate.findings import Code, Finding
from gate.result import Check
from gate.text import did_you_mean, value_sha256
from gate.values import AspectKey

_BOUND = "dataset"  # the name of the rule that a contract's dataset is there
_MOST_TO_SEARCH = 200  # for a near URN


def hold_to_contracts(
    contracts: Iterable[Contract], catalog: ContractCatalog, now: datetime
) -> tuple[list[Finding], list[Check]]:
    findings, checks = [], []
    uses: Counter[AspectKey] = Counter()
    for contract in contracts:
        for urn, rule in _rules(contract, catalog, now):
            name = f"{contract.id}/{rule.name}"
            uses[urn, name] += 1
            name += f"#{uses[urn, name]}" if uses[urn, name] > 1 else ""
            checks.append(Check("contract", urn, name, rule.outcome.status, value_sha256(rule.promise)))
            if rule.outcome.message:
                findings.append(_finding(contract, urn, rule, urn in catalog.datasets))
    return findings, checks


def _finding(contract: Contract, urn: str, rule: Rule, bound: bool) -> Finding:
    outcome = rule.outcome
    if outcome.status == "not-measured":
        report = Code.CONTRACT_NOT_MEASURED.warning
    else:
        report = (Code.CONTRACT_BROKEN if bound else Code.CONTRACT_UNBOUND).finding
    return report(
        f"{contract.id}: {outcome.message}",
        file=str(contract.file),
        line=rule.line,
        urn=urn or None,
        aspect=outcome.aspect,
        expected=outcome.expected,
        observed=outcome.observed,
    )


def _rules(contract: Contract, catalog: ContractCatalog, now: datetime) -> Iterator[tuple[str, Rule]]:
    objects, levels = contract.objects, service_levels(contract)
    states_urns = any(urns for _, urns in stated_bindings(contract))
    if not states_urns and not (objects and contract.body.get("servers")):
        message = f"the contract has no custom property `{BINDING}`, and no `servers` with a schema object"
        yield "", Rule(_BOUND, None, contract.body.line, RuleOutcome("failed", message))
        return
    for position, urns in bindings(contract, catalog):
        table = Section(contract.body.line) if position is None else objects[position]
        present = [catalog.datasets[urn] for urn in urns if urn in catalog.datasets]
        if position is not None and not urns:
            what, reason = f"the schema object `{table['name']}`", _why_unbound(contract, position, catalog)
            outcome = unmeasured(what, reason) if states_urns else RuleOutcome("failed", f"{what}: {reason}")
            yield "", Rule(f"object/{table['name']}", table["name"], table.line, outcome)
        elif not present:
            yield urns[0], Rule(_BOUND, urns, table.line, _unbound(urns[0], catalog.datasets))
        for dataset in present:
            yield from ((dataset.urn, rule) for rule in _dataset_rules(contract, table, dataset, now))
            for level, stray in levels[position]:
                yield dataset.urn, service_level_rule(level, stray, dataset, now)


def _why_unbound(contract: Contract, position: int, catalog: ContractCatalog) -> str:
    if several := max(by_server(contract, position, catalog), key=len, default=None):
        examples = " and ".join(several[:2])
        return f"it has no `{BINDING}`, and `servers` fit {len(several)} datasets, such as {examples}"
    return f"it has no `{BINDING}`, and `servers` and `physicalName` fit no dataset of this run"


def _unbound(urn: str, datasets: Collection[str]) -> RuleOutcome:
    near = did_you_mean(urn, datasets) if len(datasets) <= _MOST_TO_SEARCH else ""
    return RuleOutcome("failed", f"its dataset is not in this run{near}")


def _dataset_rules(contract: Contract, table: Section, dataset: Dataset, now: datetime) -> Iterator[Rule]:
    outcome = broken("the dataset is marked as removed", "status") if dataset.is_removed else MET
    yield Rule(_BOUND, dataset.urn, table.line, outcome)
    yield from column_rules(table, contract.objects, dataset)
    yield from quality_rules(table, dataset)
    if promise := table.get("relationships"):
        outcome = relationships(promise, contract.objects, dataset)
        yield Rule("relationships", promise, table.line_of("relationships"), outcome)
    for member in members(contract.body):
        if is_owner(member, now):
            yield Rule(
                f"owner/{member['username']}", member["username"], member.line, _owned(member, dataset)
            )


def _owned(member: Section, dataset: Dataset) -> RuleOutcome:
    if dataset.is_owned_by(username := member["username"]):
        return MET
    return broken(f"`{username}` is not an owner", "ownership", username, ", ".join(dataset.owners) or "none")
