"""Lineage between entities, before and after an upgrade."""

from collections.abc import Iterable

from gate.checks.upgrade.history import UpgradeStates
from gate.model.schema.types import Schema
from gate.model.server.graph import Edge
from gate.model.server.store import Store
from gate.result import LineageChange

Link = tuple[str, str]  # upstream and downstream


def lineage_changes(history: UpgradeStates, leftovers: Iterable[Edge]) -> list[LineageChange]:
    before, after = _links(history.edited, history.schema), _links(history.upgraded, history.schema)
    stale = {(edge.source, edge.type, edge.target) for edge in leftovers}
    changes = [LineageChange(*link, "removed") for link in before if link not in after]
    for link, edges in after.items():
        changes.append(
            LineageChange(*link, "added" if link not in before else "stale" if edges <= stale else "kept")
        )
    return sorted(changes, key=lambda change: (change.upstream, change.downstream))


def _links(store: Store, schema: Schema) -> dict[Link, set[tuple[str, str, str]]]:
    """Each with the edges that make it. DataHub shows none to a soft-deleted entity."""
    links: dict[Link, set[tuple[str, str, str]]] = {}
    for urn, rows in store.entities.items():
        for name, row in () if store.is_removed(urn) else rows.items():
            for relationship in schema.aspects[name].relationships:
                for target in relationship.targets.values(row.value) if relationship.is_lineage else ():
                    if not store.is_removed(target):
                        link = (target, urn) if relationship.is_upstream else (urn, target)
                        links.setdefault(link, set()).add((urn, relationship.name, target))
    return links
