"""Lays a small directed graph out in layers, with few crossings. It knows nothing of pixels or URNs."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

Node = Hashable
Link = tuple[Node, Node]

_SWEEPS = 4
_WAYPOINT_SIZE = 0.35


@dataclass(frozen=True)
class Layout:
    layer: dict[Node, int]
    offset: dict[Node, float]  # across the layers, in node sizes from 0
    routes: list[list[Node]]  # for each link: its start, a waypoint in each layer between, its end


def lay_out(links: Sequence[Link]) -> Layout:
    layer = _layers(links)
    nodes = set(layer)
    routes: list[list[Node]] = []
    for number, (start, end) in enumerate(links):
        between = range(layer[start], layer[end], 1 if layer[start] < layer[end] else -1)[1:]
        waypoints: dict[Node, int] = {(number, index): index for index in between}
        layer |= waypoints
        routes.append([start, *waypoints, end])
    near: dict[Node, list[Node]] = defaultdict(list)
    for one, other in (pair for route in routes for pair in pairwise(route)):
        near[one].append(other)
        near[other].append(one)

    size = {node: 1.0 if node in nodes else _WAYPOINT_SIZE for node in layer}
    offset: dict[Node, float] = {}
    for component in _components(near):
        placed = _arranged(component, layer, near, size)
        shift = max(offset.values(), default=-1) + 1 - min(placed.values())
        offset |= {node: place + shift for node, place in placed.items()}
    return Layout(layer, offset, routes)


def _layers(links: Sequence[Link]) -> dict[Node, int]:
    """Every link leads to a later layer, except those that close a cycle."""
    after: dict[Node, list[Node]] = {node: [] for link in links for node in link}
    for start, end in links:
        after[start].append(end)
    targets = {end for _, end in links}
    order: list[Node] = []
    seen: set[Node] = set()

    def visit(node: Node) -> None:
        if node not in seen:
            seen.add(node)
            for successor in after[node]:
                visit(successor)
            order.insert(0, node)

    for node in sorted(after, key=targets.__contains__):
        visit(node)
    forward = {node: [end for end in after[node] if end in order[at + 1 :]] for at, node in enumerate(order)}
    layer = dict.fromkeys(after, 0)
    for node in order:
        for end in forward[node]:
            layer[end] = max(layer[end], layer[node] + 1)
    for node in reversed(order):  # a source belongs beside its first reader, not at the far edge
        if forward[node]:
            layer[node] = min(layer[end] for end in forward[node]) - 1
    return layer


def _components(near: dict[Node, list[Node]]) -> Iterator[list[Node]]:
    seen: set[Node] = set()
    for first in near:
        if first not in seen:
            component = [first]
            seen.add(first)
            for node in component:
                fresh = [other for other in dict.fromkeys(near[node]) if other not in seen]
                seen.update(fresh)
                component += fresh
            yield component


def _arranged(
    component: Sequence[Node], layer: dict[Node, int], near: dict[Node, list[Node]], size: dict[Node, float]
) -> dict[Node, float]:
    """Sweeps to and fro, drawing each node towards its neighbours in the layer just placed."""
    indices = sorted({layer[node] for node in component})
    offset = dict.fromkeys(component, 0.0)
    for direction in (1, -1) * _SWEEPS + (1,):
        for index in indices[::direction]:
            wanted = {
                node: fmean(
                    [offset[n] for n in near[node] if layer[n] == index - direction] or [offset[node]]
                )
                for node in component
                if layer[node] == index
            }
            offset |= _spread(wanted, size)
    return offset


def _spread(wanted: dict[Node, float], size: dict[Node, float]) -> dict[Node, float]:
    """As near to the wanted places as they can be without overlapping."""
    row = sorted(wanted, key=wanted.__getitem__)
    placed = {row[0]: wanted[row[0]]}
    for before, node in pairwise(row):
        placed[node] = max(wanted[node], placed[before] + (size[before] + size[node]) / 2)
    drift = fmean(placed[node] - wanted[node] for node in row)
    return {node: place - drift for node, place in placed.items()}
