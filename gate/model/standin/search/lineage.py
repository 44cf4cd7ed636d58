"""Which edges are lineage, which way they flow, and what they lead to."""

from collections.abc import Iterator
from functools import cache

from gate.model.schema import urns
from gate.model.schema.types import Schema
from gate.model.server.graph import DOWNSTREAM_OF, Edge
from gate.model.server.server import ServerModel


@cache
def _leads_upstream(schema: Schema) -> dict[tuple[str, str, str], bool]:
    """By the types of an edge's source, of the edge itself and of its target."""
    declared = {
        (entity.name, relationship.name, target): relationship.is_upstream
        for entity in schema.entities.values()
        for name in entity.aspects & schema.aspects.keys()
        for relationship in schema.aspects[name].relationships
        if relationship.is_lineage
        for target in relationship.entity_types
    }
    return declared | {("schemaField", DOWNSTREAM_OF, "schemaField"): True}


def flow(schema: Schema, edge: Edge) -> tuple[str, str] | None:
    """The upstream and the downstream end of a lineage edge."""
    kind = urns.entity_type(edge.source), edge.type, urns.entity_type(edge.target)
    if (leads_upstream := _leads_upstream(schema).get(kind)) is None:
        return None
    return (edge.target, edge.source) if leads_upstream else (edge.source, edge.target)


def walk(gms: ServerModel, start: str, *, upstream: bool) -> Iterator[list[str]]:
    """A shortest path to each entity or column that can be reached, the nearest first."""
    paths = {start: [start]}
    for here in (frontier := [start]):
        for edge in gms.graph.outgoing(here) + gms.graph.incoming(here):
            if not (ends := flow(gms.schema, edge)):
                continue
            there, near = ends if upstream else reversed(ends)
            if near == here and there not in paths:
                paths[there] = [*paths[here], there]
                frontier.append(there)
                yield paths[there]
