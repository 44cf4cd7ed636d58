"""Rules about lineage: incomplete column lineage, and the siblings that the server infers for dbt nodes."""

from collections.abc import Iterator

from gate.findings import Code
from gate.model.schema.types import Schema
from gate.model.server.faults import Reach, RuleViolation
from gate.model.server.graph import ASPECTS_WITH_COLUMN_LINEAGE
from gate.model.server.registry import ChangeLogEntry, SideEffect, Write, on_consume, on_index
from gate.model.server.store import Store

_DBT_PREFIX = "urn:li:dataset:(urn:li:dataPlatform:dbt,"


@on_consume(*ASPECTS_WITH_COLUMN_LINEAGE, only_with="fineGrainedLineages")
def report_column_edges_after_incomplete_entry(write: Write) -> None:
    """Report the column lineage lost after an entry that lacks `upstreams` or `downstreams`.

    The indexer stops at such an entry of `fineGrainedLineages`, so no later entry gets its edges.
    """
    entries = write.value.get("fineGrainedLineages", ())
    for index, entry in enumerate(entries):
        if "upstreams" in entry and "downstreams" in entry:
            continue
        if any(later.get("upstreams") and later.get("downstreams") for later in entries[index:]):
            message = (
                "this entry lacks `upstreams` or `downstreams`, so the server builds no column edge "
                "after it; give it an empty array"
            )
            steps = "fineGrainedLineages", index
            write.report_loss(
                RuleViolation(
                    message,
                    steps,
                    entry,
                    code=Code.VALUE_LOST,
                    reach=Reach.INDEX,
                    cure="Give the entry both `upstreams` and `downstreams`, if need be empty.",
                )
            )
        return


@on_index("upstreamLineage", "subTypes")
def link_dbt_siblings(change: ChangeLogEntry, store: Store, _: Schema) -> Iterator[SideEffect]:
    """Yield the `siblings` of a dbt node and its table, unless either of them has that aspect already."""
    pair = _find_dbt_node_and_table(change, store)
    if not pair:
        return
    node, table = pair
    if store.row(node, "siblings") or store.row(table, "siblings"):
        return
    siblings_of_table = [node] if store.rows(node) else []
    yield SideEffect(node, "siblings", {"siblings": [table], "primary": True})
    yield SideEffect(table, "siblings", {"siblings": siblings_of_table, "primary": False})


def _find_dbt_node_and_table(change: ChangeLogEntry, store: Store) -> tuple[str, str] | None:
    """Return the dbt node and the table that a change shows to be one thing, or None.

    That is a dbt source with its only upstream, or a table with the only dbt node among its upstreams.
    """
    if change.urn.startswith(_DBT_PREFIX):
        table = _find_table_of_dbt_source(change.urn, store)
        return (change.urn, table) if table else None
    if change.aspect.name != "upstreamLineage":
        return None
    upstreams = change.row.value["upstreams"]
    nodes = [upstream["dataset"] for upstream in upstreams if upstream["dataset"].startswith(_DBT_PREFIX)]
    return (nodes[0], change.urn) if len(nodes) == 1 else None


def _find_table_of_dbt_source(node: str, store: Store) -> str | None:
    """Return a dbt node's only upstream if the node is a source and the upstream is outside dbt, or None."""
    subtypes = (store.value(node, "subTypes") or {}).get("typeNames", ())
    upstreams = (store.value(node, "upstreamLineage") or {}).get("upstreams", ())
    if len(upstreams) != 1 or not {"Source", "source"}.intersection(subtypes):
        return None
    table: str = upstreams[0]["dataset"]
    return None if table.startswith(_DBT_PREFIX) else table
