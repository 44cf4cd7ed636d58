"""Decides which edges are lineage and which end is upstream, and follows them through the graph."""

from collections import deque
from collections.abc import Iterator
from functools import cache

from gate.model.schema import urns
from gate.model.schema.types import Schema
from gate.model.server.graph import DOWNSTREAM_OF, Edge
from gate.model.server.server import ServerModel


@cache
def _index_lineage_directions(schema: Schema) -> dict[tuple[str, str, str], bool]:
    """Map each lineage edge's source type, relationship and target type to whether it points upstream."""
    declared = {
        (entity.name, relationship.name, target): relationship.is_upstream
        for entity in schema.entities.values()
        for name in entity.aspects & schema.aspects.keys()
        for relationship in schema.aspects[name].relationships
        if relationship.is_lineage
        for target in relationship.entity_types
    }
    return declared | {("schemaField", DOWNSTREAM_OF, "schemaField"): True}


def get_lineage_ends(schema: Schema, edge: Edge) -> tuple[str, str] | None:
    """Return the upstream and the downstream URN of an edge, or None if the edge is not lineage."""
    kind = urns.entity_type(edge.source), edge.type, urns.entity_type(edge.target)
    points_upstream = _index_lineage_directions(schema).get(kind)
    if points_upstream is None:
        return None
    return (edge.target, edge.source) if points_upstream else (edge.source, edge.target)


def walk_lineage(gms: ServerModel, start: str, *, upstream: bool) -> Iterator[list[str]]:
    """Yield a shortest path to each entity or column upstream, or downstream, of `start`, nearest first."""
    paths = {start: [start]}
    queue = deque([start])
    while queue:
        current = queue.popleft()
        for edge in gms.graph.outgoing(current) + gms.graph.incoming(current):
            ends = get_lineage_ends(gms.schema, edge)
            if not ends:
                continue
            far, near = ends if upstream else reversed(ends)
            if near == current and far not in paths:
                paths[far] = [*paths[current], far]
                queue.append(far)
                yield paths[far]
