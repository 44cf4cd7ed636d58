"""Warnings about metadata that DataHub stores without complaint, but the producer probably did not mean.

A rule is a generator that takes a `FinalValues` (final_values.py; start reading there) and yields warnings.
Rules do no I/O. They may import `gate.model`, `gate.findings`, `gate.text` and `gate.values`. A write that
DataHub would refuse or lose does not belong here: add a rule to gate/model/server for that.

To add a warning:

1. Add its code to `Code` in gate/findings.py, with `WAIVABLE` and a sentence that says what to do:

       DESCRIPTION_BLANK = ("description-blank", Exit.WRONG,
           "Write a description, or leave the field out.", WAIVABLE)

2. Write the rule in the module of its topic: references.py (URNs that name the wrong entity), names.py (URNs
   built from the wrong text), lineage.py, columns.py, column_order.py, hierarchy.py (containers and browse
   paths), timeseries.py, graphql.py (what the API cannot read) or values.py (single values). A value may
   break the schema, so check its type before you use it. The message starts in lower case and has no full
   stop.

       def find_blank_descriptions(final: FinalValues) -> Iterator[Finding]:
           for write in final.writes("datasetProperties"):
               if write.value.get("description") == "":
                   yield warn(Code.DESCRIPTION_BLANK, write, "the description is blank", ("description",), "")

3. Add the rule to `_RULES` below. Every command that checks metadata then applies it.
4. Explain the code in gate/cli/explanations/advice.toml, for `gms-gate explain`. It needs a table like the
   others there, with a `cause`, an `example` in words, and a `file` that gets the warning.
5. In tests/checks/advice/cases, add NAME.json, which gets the warning, and NAME.clean.json, which differs
   only in the fault. List NAME with its code in `WARNINGS` in tests/checks/advice/test_reported.py.
6. Run `python -m tests.docs.reference_pages`, which writes the code into the manual's list of findings.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gate.checks.advice import (
    column_order,
    columns,
    graphql,
    hierarchy,
    keys,
    lineage,
    names,
    references,
    timeseries,
    values,
)
from gate.checks.advice.final_values import FinalValues
from gate.findings import Finding
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.model.server.store import Store
from gate.progress import track

_RULES = (
    references.find_near_miss_references,
    references.find_near_miss_parents,
    references.find_near_miss_entities,
    references.find_doubled_prefixes,
    names.find_unset_values_in_names,
    names.find_names_used_as_ids,
    lineage.find_impossible_targets,
    lineage.find_column_edges_without_table_edge,
    lineage.find_empty_siblings,
    columns.find_unknown_column_urns,
    columns.find_unknown_column_paths,
    column_order.find_columns_before_parents,
    hierarchy.find_parent_cycles,
    hierarchy.find_wrong_browse_paths,
    hierarchy.find_runs_without_parent,
    keys.find_keys_of_other_entities,
    values.find_wrong_time_units,
    values.find_contradicted_platforms,
    values.find_repeated_owners,
    timeseries.find_impossible_statistics,
    timeseries.find_points_far_ahead,
    graphql.find_unreadable_symbols,
)


class Advice(NamedTuple):
    """The warnings of all rules, and the targets of lineage edges that nothing defines."""

    findings: Iterator[Finding]  # each has a record, a URN and an aspect, but no file or line yet
    undefined_targets: set[str]


def advise(catalog: Store, proposals: Sequence[Proposal], schema: Schema) -> Advice:
    """Return warnings about metadata that DataHub accepts, but that the producer probably did not mean.

    The result also has the lineage targets that nothing defines. `catalog` is what is stored after the
    proposals. The caller leaves out those that the server dropped, since the rules expect accepted values.
    """
    final = FinalValues(catalog, proposals, schema)
    findings = (finding for rule in track(_RULES, "applying rule") for finding in rule(final))
    return Advice(findings, lineage.find_undefined_targets(final))
