"""What DataHub stores without complaint, and a person would not want. Each rule gives warnings."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gate.checks.advice import columns, hierarchy, lineage, references, values
from gate.checks.advice.subject import FinalValues
from gate.findings import Finding
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.model.server.store import Store

_RULES = (
    references.near_misses,
    references.misplaced_parts,
    references.mistaken_entities,
    references.doubled_prefixes,
    lineage.impossible_targets,
    lineage.unlinked_columns,
    lineage.empty_siblings,
    columns.unknown_column_urns,
    columns.unknown_column_paths,
    hierarchy.cycles,
    hierarchy.browse_paths,
    hierarchy.orphaned_runs,
    values.mistaken_units,
    values.contradicted_platforms,
)


class Advice(NamedTuple):
    findings: Iterator[Finding]  # with record, URN and aspect, but no file or line
    undefined_targets: set[str]  # of lineage edges


def advise(catalog: Store, proposals: Sequence[Proposal], schema: Schema) -> Advice:
    """Looks over what `proposals` have left in the catalog. They must fit the schema."""
    subject = FinalValues(catalog, proposals, schema)
    findings = (finding for rule in _RULES for finding in rule(subject))
    return Advice(findings, lineage.undefined_targets(subject))
