"""Lineage that DataHub stores, and cannot draw as its producer meant it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from gate.checks.advice.subject import FinalValues, about
from gate.findings import Code, Finding
from gate.model.schema import urns
from gate.model.schema.finder import Finder
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect
from gate.values import texts_at

_FINE_GRAINED = "fineGrainedLineages"
_SIDES = {
    "Consumes": Finder([(_FINE_GRAINED, "*", "upstreams", "*")]),
    "Produces": Finder([(_FINE_GRAINED, "*", "downstreams", "*")]),
}
_DBT = "urn:li:dataset:(urn:li:dataPlatform:dbt,"


def lineage_targets(aspect: Aspect, value: Any, edge_type: str | None = None) -> set[str]:
    rules = (rule for rule in aspect.relationships if rule.is_lineage and edge_type in (None, rule.name))
    return {target for rule in rules for target in rule.targets.values(value) if type(target) is str}


def undefined_targets(subject: FinalValues) -> set[str]:
    undefined = subject.named - subject.defined
    aspects = {
        aspect.name: aspect for aspect in subject.aspects if any(r.is_lineage for r in aspect.relationships)
    }
    return {
        target
        for write in subject.writes_naming(undefined)
        if write.aspect in aspects
        for target in lineage_targets(aspects[write.aspect], write.value) & undefined
    }


def impossible_targets(subject: FinalValues) -> Iterator[Finding]:
    """A URN inside a value is checked less strictly than an entity's own."""
    rules = subject.schema.urns
    reasons = {
        urn: reason
        for urn in subject.named - subject.defined
        if not urn.startswith("urn:li:schemaField:") and (reason := rules.as_entity(urn))
    }
    for write, located in subject.naming(reasons):
        targets = lineage_targets(subject.schema.aspects[write.aspect], write.value)
        for urn, steps in {urn: steps for steps, urn in located if urn in targets}.items():
            if not rules.in_value(urn) and not subject.twins(urn):
                message = f"no entity can have the edge's target URN: {reasons[urn]}"
                yield about(Code.URN_INVALID, write, message, steps, urn)


def unlinked_columns(subject: FinalValues) -> Iterator[Finding]:
    """Column edges whose datasets no table-level edge of the same aspect, and no job, connects."""
    jobs = None
    for write in (*subject.writes("upstreamLineage"), *subject.writes("dataJobInputOutput")):
        for edge_type, linked in _linked(subject, write) if write.value.get(_FINE_GRAINED) else ():
            columns = _SIDES[edge_type]
            if not (unlinked := set(map(_dataset, columns.values(write.value))) - linked - {""}):
                continue
            jobs = _jobs(subject) if jobs is None else jobs
            for steps, urn in columns.located(write.value):
                if (dataset := _dataset(urn)) in unlinked:
                    unlinked.remove(dataset)
                    if jobs[write.urn, "Produces"].isdisjoint(jobs[dataset, "Consumes"]):
                        message = f"a column edge involves {dataset}, but no table-level edge does"
                        yield about(Code.COLUMN_WITHOUT_TABLE_EDGE, write, message, steps, dataset)


def _linked(subject: FinalValues, write: Proposal) -> list[tuple[str, set[str]]]:
    """For each side of the column edges, the datasets that the aspect links at table level."""
    aspect = subject.schema.aspects[write.aspect]
    if write.aspect == "upstreamLineage":
        return [("Consumes", {write.urn, *texts_at(write.value, "upstreams", "*", "dataset")})]
    return [(edge_type, lineage_targets(aspect, write.value, edge_type)) for edge_type in _SIDES]


def _dataset(urn: Any) -> str:
    """That which a column edge's end is or belongs to; empty if it is no dataset."""
    urn = (urns.parts_or_none(urn, "schemaField", 2) or [urn])[0] if type(urn) is str else ""
    return urn if urns.entity_type(urn) == "dataset" else ""


def _jobs(subject: FinalValues) -> dict[tuple[str, str], set[str]]:
    """The jobs that have an edge to a dataset, by that dataset and the edge's type."""
    found, aspect = defaultdict(set), subject.schema.aspects["dataJobInputOutput"]
    for job in subject.defined:
        for edge_type in _SIDES if (value := subject.value(job, aspect.name)) else ():
            for dataset in lineage_targets(aspect, value, edge_type):
                found[dataset, edge_type].add(job)
    return found


def empty_siblings(subject: FinalValues) -> Iterator[Finding]:
    """Only where the server would have paired the dataset: elsewhere an empty list is a way to unpair."""
    if not (empty := [write for write in subject.writes("siblings") if not write.value.get("siblings")]):
        return
    beside_dbt = set()
    for urn in subject.defined:
        for upstream in texts_at(subject.value(urn, "upstreamLineage"), "upstreams", "*", "dataset"):
            if urn.startswith(_DBT) != upstream.startswith(_DBT):
                beside_dbt |= {urn, upstream}
    for write in empty:
        if write.urn.startswith(_DBT) or write.urn in beside_dbt:
            message = "an empty `siblings` keeps the server from pairing the dbt dataset with its table"
            yield about(Code.SIBLINGS_EMPTY, write, message, ("siblings",), [])
