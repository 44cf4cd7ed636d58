"""Column lineage, and the siblings that the server infers from dbt's lineage."""

from collections.abc import Iterator

from gate.findings import Code
from gate.model.schema.types import Schema
from gate.model.server.faults import Breach, Reach
from gate.model.server.graph import WITH_COLUMN_LINEAGE
from gate.model.server.registry import ChangeLogEntry, Effect, Write, follows, hooks
from gate.model.server.store import Store

_DBT_DATASET = "urn:li:dataset:(urn:li:dataPlatform:dbt,"


@hooks(*WITH_COLUMN_LINEAGE, about="fineGrainedLineages")
def column_edges_are_all_drawn(write: Write) -> None:
    entries = write.value.get("fineGrainedLineages", ())
    for index, entry in enumerate(entries):
        if "upstreams" not in entry or "downstreams" not in entry:
            if any(later.get("upstreams") and later.get("downstreams") for later in entries[index:]):
                message = (
                    "this entry lacks `upstreams` or `downstreams`, so the server builds no column edge "
                    "after it; give it an empty array"
                )
                steps = "fineGrainedLineages", index
                write.lose(Breach(message, steps, entry, code=Code.VALUE_LOST, reach=Reach.INDEX))
            return


@follows("upstreamLineage", "subTypes")
def pair_with_dbt(change: ChangeLogEntry, store: Store, _: Schema) -> Iterator[Effect]:
    if change.urn.startswith(_DBT_DATASET):
        dbt, table = change.urn, _table_of_source(change.urn, store)
    elif change.aspect.name == "upstreamLineage":
        nodes = [
            each["dataset"]
            for each in change.row.value["upstreams"]
            if each["dataset"].startswith(_DBT_DATASET)
        ]
        dbt, table = (nodes[0], change.urn) if len(nodes) == 1 else ("", None)
    else:
        return
    if table and not store.row(dbt, "siblings") and not store.row(table, "siblings"):
        known = [dbt] if store.rows(dbt) else []
        yield Effect(dbt, "siblings", {"siblings": [table], "primary": True})
        yield Effect(table, "siblings", {"siblings": known, "primary": False})


def _table_of_source(node: str, store: Store) -> str | None:
    subtypes = (store.value(node, "subTypes") or {}).get("typeNames", ())
    upstreams = (store.value(node, "upstreamLineage") or {}).get("upstreams", ())
    if len(upstreams) != 1 or not {"Source", "source"}.intersection(subtypes):
        return None
    table: str = upstreams[0]["dataset"]
    return None if table.startswith(_DBT_DATASET) else table
