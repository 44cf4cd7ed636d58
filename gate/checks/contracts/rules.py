"""Bind contracts to the datasets of a catalog, and check every rule that they state."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime

from gate.checks.contracts.binding import (
    assign_service_levels,
    bind_objects,
    find_candidates_by_server,
    read_stated_bindings,
)
from gate.checks.contracts.catalog import ContractCatalog, Dataset
from gate.checks.contracts.columns import check_columns
from gate.checks.contracts.documents import Section
from gate.checks.contracts.loading import BINDING, Contract
from gate.checks.contracts.outcomes import PASSED, Rule, RuleOutcome, failed, not_checked
from gate.checks.contracts.quality import check_quality
from gate.checks.contracts.relationships import check_relationships
from gate.checks.contracts.service_levels import check_service_level
from gate.checks.contracts.team import is_current_owner, list_members
from gate.findings import Code, Finding
from gate.result import Check
from gate.text import did_you_mean, value_sha256
from gate.values import AspectKey

_DATASET_RULE = "dataset"  # the name of the rule that a contract's dataset exists
_MAX_TO_SEARCH = 200  # datasets, when suggesting a near URN


def check_contracts(
    contracts: Iterable[Contract], catalog: ContractCatalog, now: datetime
) -> tuple[list[Finding], list[Check]]:
    """Check a catalog against contracts, and return the findings and one `Check` for each rule.

    If a rule's name occurs again for one dataset, it gets a suffix such as `#2`.
    """
    findings = []
    checks = []
    uses: Counter[AspectKey] = Counter()
    for contract in contracts:
        for urn, rule in _check_contract(contract, catalog, now):
            name = f"{contract.id}/{rule.name}"
            uses[urn, name] += 1
            if uses[urn, name] > 1:
                name += f"#{uses[urn, name]}"
            checks.append(Check("contract", urn, name, rule.outcome.status, value_sha256(rule.promise)))
            if rule.outcome.message:
                findings.append(_build_finding(contract, urn, rule, urn in catalog.datasets))
    return findings, checks


def _build_finding(contract: Contract, urn: str, rule: Rule, bound: bool) -> Finding:
    """Build the finding for a contract rule: an error if it failed, or a warning if it was not measured.

    `bound` says whether the dataset is in the catalog. The error is `contract-broken` if so, and otherwise
    `contract-unbound`.
    """
    outcome = rule.outcome
    if outcome.status == "not-measured":
        code = Code.CONTRACT_NOT_MEASURED
    else:
        code = Code.CONTRACT_BROKEN if bound else Code.CONTRACT_UNBOUND
    return code.finding(
        f"{contract.id}: {outcome.message}",
        "warning" if code is Code.CONTRACT_NOT_MEASURED else "error",
        file=str(contract.file),
        line=rule.line,
        urn=urn or None,
        aspect=outcome.aspect,
        expected=outcome.expected,
        observed=outcome.observed,
    )


def _check_contract(
    contract: Contract, catalog: ContractCatalog, now: datetime
) -> Iterator[tuple[str, Rule]]:
    """Check one contract against the catalog, and yield each rule's outcome with its dataset's URN.

    The URN is empty if the contract, or one of its schema objects, cannot be matched to any dataset URN.
    """
    objects = contract.objects
    levels = assign_service_levels(contract)
    states_urns = any(urns for _, urns in read_stated_bindings(contract))
    if not states_urns and not (objects and contract.body.get("servers")):
        message = f"the contract has no custom property `{BINDING}`, and no `servers` with a schema object"
        yield "", Rule(_DATASET_RULE, None, contract.body.line, RuleOutcome("failed", message))
        return
    for position, urns in bind_objects(contract, catalog):
        table = Section(contract.body.line) if position is None else objects[position]
        present = [catalog.datasets[urn] for urn in urns if urn in catalog.datasets]
        if position is not None and not urns:
            what = f"the schema object `{table['name']}`"
            reason = _explain_unbound(contract, position, catalog)
            outcome = not_checked(what, reason) if states_urns else RuleOutcome("failed", f"{what}: {reason}")
            yield "", Rule(f"object/{table['name']}", table["name"], table.line, outcome)
        elif not present:
            yield (
                urns[0],
                Rule(_DATASET_RULE, urns, table.line, _report_absent_dataset(urns[0], catalog.datasets)),
            )
        for dataset in present:
            yield from ((dataset.urn, rule) for rule in _check_dataset(contract, table, dataset, now))
            for level, unmatched_element in levels[position]:
                yield dataset.urn, check_service_level(level, unmatched_element, dataset, now)


def _explain_unbound(contract: Contract, position: int, catalog: ContractCatalog) -> str:
    """Return a message on why a contract's table has no dataset: `servers` match several datasets or none."""
    if several := max(find_candidates_by_server(contract, position, catalog), key=len, default=None):
        examples = " and ".join(several[:2])
        return f"it has no `{BINDING}`, and `servers` fit {len(several)} datasets, such as {examples}"
    return f"it has no `{BINDING}`, and `servers` and `physicalName` fit no dataset of this run"


def _report_absent_dataset(urn: str, datasets: Collection[str]) -> RuleOutcome:
    """Return a failed outcome for a contract's dataset URN that is not in `datasets`; suggest a near one."""
    near = did_you_mean(urn, datasets) if len(datasets) <= _MAX_TO_SEARCH else ""
    return RuleOutcome("failed", f"its dataset is not in this run{near}")


def _check_dataset(contract: Contract, table: Section, dataset: Dataset, now: datetime) -> Iterator[Rule]:
    """Check a dataset against one table of a contract, and yield each rule with its outcome.

    The rules cover that it is not soft-deleted, and its columns, quality, relationships and owners.
    """
    outcome = failed("the dataset is marked as removed", "status") if dataset.is_removed else PASSED
    yield Rule(_DATASET_RULE, dataset.urn, table.line, outcome)
    yield from check_columns(table, contract.objects, dataset)
    yield from check_quality(table, dataset)
    if promise := table.get("relationships"):
        outcome = check_relationships(promise, contract.objects, dataset)
        yield Rule("relationships", promise, table.line_of("relationships"), outcome)
    for member in list_members(contract.body):
        if is_current_owner(member, now):
            yield Rule(
                f"owner/{member['username']}", member["username"], member.line, _check_owner(member, dataset)
            )


def _check_owner(member: Section, dataset: Dataset) -> RuleOutcome:
    """Check that a member of the contract's team is among the dataset's owners."""
    username = member["username"]
    if dataset.is_owned_by(username):
        return PASSED
    return failed(f"`{username}` is not an owner", "ownership", username, ", ".join(dataset.owners) or "none")
