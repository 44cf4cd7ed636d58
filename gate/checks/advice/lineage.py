"""Rules about lineage that DataHub stores, but cannot draw as the producer meant it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from gate.checks.advice.final_values import FinalValues, warn
from gate.findings import Code, Finding
from gate.model.schema import urns
from gate.model.schema.finder import Finder
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect
from gate.values import texts_at

_FINE_GRAINED = "fineGrainedLineages"
# The two ends of column edges, each under the type of the table-level edge that should go with it.
_COLUMN_ENDS = {
    "Consumes": Finder([(_FINE_GRAINED, "*", "upstreams", "*")]),
    "Produces": Finder([(_FINE_GRAINED, "*", "downstreams", "*")]),
}
_DBT_PREFIX = "urn:li:dataset:(urn:li:dataPlatform:dbt,"


def lineage_targets(aspect: Aspect, value: Any, edge_type: str | None = None) -> set[str]:
    """Return the URNs to which a value draws lineage edges, of one type or of any type."""
    return {
        target
        for relationship in aspect.relationships
        if relationship.is_lineage and edge_type in (None, relationship.name)
        for target in relationship.targets.values(value)
        if type(target) is str
    }


def find_undefined_targets(final: FinalValues) -> set[str]:
    """Return the targets of lineage edges that neither the producer nor the catalog defines."""
    undefined = final.undefined_urns
    lineage_aspects = {
        aspect.name: aspect
        for aspect in final.aspects
        if any(relationship.is_lineage for relationship in aspect.relationships)
    }
    targets: set[str] = set()
    for write in final.find_referring_writes(undefined):
        if write.aspect in lineage_aspects:
            targets |= lineage_targets(lineage_aspects[write.aspect], write.value) & undefined
    return targets


def find_impossible_targets(final: FinalValues) -> Iterator[Finding]:
    """Warn of lineage edges to a URN that no entity can have.

    The server stores such an edge, because it checks a URN inside a value less strictly than an entity's own.
    """
    validator = final.schema.urns
    reasons = {}
    for urn in final.undefined_urns:
        if urn.startswith("urn:li:schemaField:"):
            continue
        if reason := validator.as_entity(urn):
            reasons[urn] = reason
    for write, references in final.locate_references(reasons):
        targets = lineage_targets(final.schema.aspects[write.aspect], write.value)
        last_places = {urn: steps for steps, urn in references if urn in targets}
        for urn, steps in last_places.items():
            has_other_finding = validator.in_value(urn) or final.find_lookalikes(urn)
            if not has_other_finding:
                message = f"no entity can have the edge's target URN: {reasons[urn]}"
                yield warn(Code.URN_INVALID, write, message, steps, urn, cure=reasons[urn].cure)


def find_column_edges_without_table_edge(final: FinalValues) -> Iterator[Finding]:
    """Warn of column lineage that involves a dataset which the aspect's table-level lineage lacks.

    There is no warning if a job consumes that dataset and produces the written one.
    """
    jobs = None  # built on first use, since few files need it
    for write in (*final.writes("upstreamLineage"), *final.writes("dataJobInputOutput")):
        if not write.value.get(_FINE_GRAINED):
            continue
        for edge_type, linked in _datasets_linked_at_table_level(final, write).items():
            ends = _COLUMN_ENDS[edge_type]
            unlinked = set(map(_dataset_of_end, ends.values(write.value))) - linked - {""}
            if not unlinked:
                continue
            if jobs is None:
                jobs = _index_jobs_by_dataset(final)
            for steps, urn in ends.located(write.value):
                dataset = _dataset_of_end(urn)
                if dataset not in unlinked:
                    continue
                unlinked.remove(dataset)
                if jobs[write.urn, "Produces"].isdisjoint(jobs[dataset, "Consumes"]):
                    message = f"a column edge involves {dataset}, but no table-level edge does"
                    yield warn(Code.COLUMN_WITHOUT_TABLE_EDGE, write, message, steps, dataset)


def _datasets_linked_at_table_level(final: FinalValues, write: Proposal) -> dict[str, set[str]]:
    """Return the datasets in a write's table-level lineage, under "Consumes" and "Produces".

    An `upstreamLineage` has only "Consumes", which includes the written dataset itself.
    """
    if write.aspect == "upstreamLineage":
        return {"Consumes": {write.urn, *texts_at(write.value, "upstreams", "*", "dataset")}}
    aspect = final.schema.aspects[write.aspect]
    return {edge_type: lineage_targets(aspect, write.value, edge_type) for edge_type in _COLUMN_ENDS}


def _dataset_of_end(urn: Any) -> str:
    """Return the dataset URN in a `schemaField` URN, a dataset URN as it is, or "" for anything else."""
    if type(urn) is not str:
        return ""
    column_key = urns.parts_or_none(urn, "schemaField", 2)
    entity = column_key[0] if column_key else urn
    return entity if urns.entity_type(entity) == "dataset" else ""


def _index_jobs_by_dataset(final: FinalValues) -> dict[tuple[str, str], set[str]]:
    """Return the jobs that consume or produce each dataset, by the dataset's URN and the type of edge."""
    aspect = final.schema.aspects["dataJobInputOutput"]
    jobs = defaultdict(set)
    for job in final.defined_urns:
        value = final.value(job, aspect.name)
        if not value:
            continue
        for edge_type in _COLUMN_ENDS:
            for dataset in lineage_targets(aspect, value, edge_type):
                jobs[dataset, edge_type].add(job)
    return jobs


def find_empty_siblings(final: FinalValues) -> Iterator[Finding]:
    """Warn of an empty `siblings` on a dataset that the server would have paired with a dbt node.

    On any other dataset an empty list is the proper way to undo a pairing.
    """
    empty_writes = [write for write in final.writes("siblings") if not write.value.get("siblings")]
    if not empty_writes:
        return
    linked_to_dbt = set()
    for urn in final.defined_urns:
        for upstream in texts_at(final.value(urn, "upstreamLineage"), "upstreams", "*", "dataset"):
            if urn.startswith(_DBT_PREFIX) != upstream.startswith(_DBT_PREFIX):
                linked_to_dbt |= {urn, upstream}
    for write in empty_writes:
        if write.urn.startswith(_DBT_PREFIX) or write.urn in linked_to_dbt:
            message = "an empty `siblings` keeps the server from pairing the dbt dataset with its table"
            yield warn(Code.SIBLINGS_EMPTY, write, message, ("siblings",), [])
