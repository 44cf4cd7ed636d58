"""Chooses the edges worth drawing: all of a small lineage, or what is near the findings in a large one."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from gate.result import EdgeResult

MAX_ENTITIES = 30
MAX_EDGES = 48
_HOPS = 2
_EDGES_A_HOP = 4  # of one entity, so that a hub cannot crowd out the rest

# Whether data flows against the relationship: a job consumes a dataset, so the dataset is drawn first.
LINEAGE = {"Consumes": True, "DownstreamOf": True, "Produces": False}


@dataclass(frozen=True)
class Neighbourhood:
    edges: list[EdgeResult]
    entities_left_out: int
    edges_left_out: Counter[tuple[str, str]]  # by state and type


def stands_out(edge: EdgeResult) -> bool:
    """A fault, or a change that an upgrade makes."""
    return edge.state not in ("verified", "unchecked", "kept")


def neighbourhood(edges: Sequence[EdgeResult], named: Collection[str]) -> Neighbourhood:
    """`named` are the URNs of the findings. Sound edges of other kinds give way to lineage."""
    lineage = [edge for edge in edges if edge.type in LINEAGE or stands_out(edge)] or list(edges)
    if len(lineage) > MAX_EDGES or len(_ends(lineage)) > MAX_ENTITIES:
        lineage = _as_many_as_fit(_nearest_first(lineage, named))
    drawn = dict.fromkeys(lineage)
    left_out = Counter((str(edge.state), edge.type) for edge in edges if edge not in drawn)
    return Neighbourhood(list(drawn), len(_ends(edges)) - len(_ends(lineage)), left_out)


def _ends(edges: Sequence[EdgeResult]) -> list[str]:
    return list(dict.fromkeys(urn for edge in edges for urn in (edge.source, edge.target)))


def _nearest_first(edges: Sequence[EdgeResult], named: Collection[str]) -> Iterator[EdgeResult]:
    touching = defaultdict(list)
    for edge in edges:
        touching[edge.source].append(edge)
        touching[edge.target].append(edge)
    faults = list(filter(stands_out, edges))
    yield from faults
    centres = [urn for urn in (*_ends(faults), *named) if urn in touching]
    for starts in [centres] if centres else ([urn] for urn in touching):
        for _ in range(_HOPS):
            reached = [edge for urn in starts for edge in touching[urn][:_EDGES_A_HOP]]
            yield from reached
            starts = _ends(reached)


def _as_many_as_fit(edges: Iterator[EdgeResult]) -> list[EdgeResult]:
    chosen: dict[EdgeResult, None] = {}
    entities: set[str] = set()
    for edge in edges:
        grown = entities | {edge.source, edge.target}
        if len(grown) <= MAX_ENTITIES and len(chosen) < MAX_EDGES:
            chosen[edge], entities = None, grown
    return list(chosen)
