"""Choose the edges to draw: all of a small lineage graph, or the part of a large one near the findings."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from gate.result import EdgeResult

MAX_ENTITIES = 30
MAX_EDGES = 48
_HOPS = 2
_EDGES_PER_HOP = 4  # for each entity, so that one hub cannot crowd out the rest

# The lineage relationships. True means that data flows from the edge's target to its source: a job consumes a
# dataset, so the dataset is drawn first.
LINEAGE = {"Consumes": True, "DownstreamOf": True, "Produces": False}


@dataclass(frozen=True)
class EdgeSelection:
    """Holds the edges to draw, and counts what was left out."""

    edges: list[EdgeResult]
    entities_left_out: int
    edges_left_out: Counter[tuple[str, str]]  # by state and type


def is_highlighted(edge: EdgeResult) -> bool:
    """Return whether a graph should highlight an edge: it is missing, extra or changed by an upgrade."""
    return edge.state not in ("verified", "unchecked", "kept")


def select_edges(edges: Sequence[EdgeResult], finding_urns: Collection[str]) -> EdgeSelection:
    """Choose as many edges as fit in a drawing, preferring highlighted ones and those near the findings.

    Relationships other than lineage are drawn only if they are highlighted, or if there is nothing else to
    draw.
    """
    lineage = [edge for edge in edges if edge.type in LINEAGE or is_highlighted(edge)] or list(edges)
    if len(lineage) > MAX_EDGES or len(_list_entities(lineage)) > MAX_ENTITIES:
        lineage = _take_as_many_as_fit(_order_by_relevance(lineage, finding_urns))
    drawn = dict.fromkeys(lineage)  # an ordered set
    left_out = Counter((str(edge.state), edge.type) for edge in edges if edge not in drawn)
    return EdgeSelection(list(drawn), len(_list_entities(edges)) - len(_list_entities(lineage)), left_out)


def _list_entities(edges: Sequence[EdgeResult]) -> list[str]:
    """Return the URNs at either end of these edges, in order and without duplicates."""
    distinct_urns = dict.fromkeys(urn for edge in edges for urn in (edge.source, edge.target))
    return list(distinct_urns)


def _order_by_relevance(edges: Sequence[EdgeResult], finding_urns: Collection[str]) -> Iterator[EdgeResult]:
    """Yield a graph's edges in the order in which they deserve to be drawn, perhaps with repeats.

    Missing, extra and changed edges come first, and then those within two hops of them or of `finding_urns`.
    """
    touching = defaultdict(list)
    for edge in edges:
        touching[edge.source].append(edge)
        touching[edge.target].append(edge)
    highlighted = list(filter(is_highlighted, edges))
    yield from highlighted
    centres = [urn for urn in (*_list_entities(highlighted), *finding_urns) if urn in touching]
    # With nothing to centre on, explore around one entity after another.
    searches = [centres] if centres else [[urn] for urn in touching]
    for starts in searches:
        for _ in range(_HOPS):
            reached = [edge for urn in starts for edge in touching[urn][:_EDGES_PER_HOP]]
            yield from reached
            starts = _list_entities(reached)


def _take_as_many_as_fit(edges: Iterator[EdgeResult]) -> list[EdgeResult]:
    """Take edges in order, skipping each that would exceed the limit on edges or on entities."""
    chosen: dict[EdgeResult, None] = {}  # an ordered set
    entities: set[str] = set()
    for edge in edges:
        grown = entities | {edge.source, edge.target}
        if len(grown) <= MAX_ENTITIES and len(chosen) < MAX_EDGES:
            chosen[edge] = None
            entities = grown
    return list(chosen)
