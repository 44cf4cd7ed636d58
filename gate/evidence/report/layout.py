"""Lay out a small directed graph in layers, with few crossings. Pixels and URNs play no part here."""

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
    """Holds the position of every node and waypoint, and the route of every link."""

    layer: dict[Node, int]
    offset: dict[Node, float]  # the position within its layer, in node sizes from 0
    routes: list[list[Node]]  # for each link: its start, a waypoint in each layer between, its end


def lay_out(links: Sequence[Link], label_size: float = _WAYPOINT_SIZE) -> Layout:
    """Place the nodes of these links in layers, and route each link through the layers that it crosses.

    Nodes take the even layers. The odd ones are for labels: a route's first waypoint has `label_size` node
    sizes to itself, so that no label can overlap another, or a node.
    """
    layer = {node: 2 * index for node, index in _assign_layers(links).items()}
    nodes = set(layer)
    routes: list[list[Node]] = []
    for number, (start, end) in enumerate(links):
        direction = 1 if layer[start] < layer[end] else -1
        between = range(layer[start] + direction, layer[end], direction)
        # A link from a node to itself crosses no layer, and turns round in the next one.
        waypoints: dict[Node, int] = {(number, index): index for index in between or [layer[start] + 1]}
        layer |= waypoints
        routes.append([start, *waypoints, end])
    neighbours: dict[Node, list[Node]] = defaultdict(list)
    for route in routes:
        for one, other in pairwise(route):
            neighbours[one].append(other)
            neighbours[other].append(one)

    size = {node: 1.0 if node in nodes else _WAYPOINT_SIZE for node in layer}
    size |= {route[1]: label_size for route in routes}
    offset: dict[Node, float] = {}
    for component in _find_components(neighbours):
        placed = _arrange_component(component, layer, neighbours, size)
        shift = max(offset.values(), default=-1) + 1 - min(placed.values())
        offset |= {node: place + shift for node, place in placed.items()}
    return Layout(layer, offset, routes)


def _assign_layers(links: Sequence[Link]) -> dict[Node, int]:
    """Give each node a layer, so that every link leads to a later layer unless it closes a cycle."""
    successors: dict[Node, list[Node]] = {node: [] for link in links for node in link}
    for start, end in links:
        successors[start].append(end)
    targets = {end for _, end in links}
    order: list[Node] = []
    seen: set[Node] = set()

    def visit(node: Node) -> None:
        """Put a node into `order` ahead of everything that it leads to."""
        if node not in seen:
            seen.add(node)
            for successor in successors[node]:
                visit(successor)
            order.insert(0, node)

    for node in sorted(successors, key=lambda node: node in targets):  # sources first
        visit(node)
    # `order` is now topological. A link that leads backwards in it closes a cycle, and is ignored.
    forward = {
        node: [end for end in successors[node] if end in order[position + 1 :]]
        for position, node in enumerate(order)
    }
    layer = dict.fromkeys(successors, 0)
    for node in order:
        for end in forward[node]:
            layer[end] = max(layer[end], layer[node] + 1)
    for node in reversed(order):  # a source belongs beside its first reader, not at the far edge
        if forward[node]:
            layer[node] = min(layer[end] for end in forward[node]) - 1
    return layer


def _find_components(neighbours: dict[Node, list[Node]]) -> Iterator[list[Node]]:
    """Yield the nodes of each connected component of the graph."""
    seen: set[Node] = set()
    for first in neighbours:
        if first not in seen:
            component = [first]
            seen.add(first)
            for node in component:  # the list grows as the search goes on
                for neighbour in neighbours[node]:
                    if neighbour not in seen:
                        seen.add(neighbour)
                        component.append(neighbour)
            yield component


def _arrange_component(
    component: Sequence[Node],
    layer: dict[Node, int],
    neighbours: dict[Node, list[Node]],
    size: dict[Node, float],
) -> dict[Node, float]:
    """Return each node's position within its layer.

    It sweeps back and forth through the layers, and moves each node towards its neighbours in the layer
    before.
    """
    indices = sorted({layer[node] for node in component})
    offset = dict.fromkeys(component, 0.0)
    for direction in (1, -1) * _SWEEPS + (1,):
        for index in indices[::direction]:
            wanted = {}
            for node in component:
                if layer[node] == index:
                    placed = [
                        offset[other] for other in neighbours[node] if layer[other] == index - direction
                    ]
                    wanted[node] = fmean(placed) if placed else offset[node]
            offset |= _remove_overlaps(wanted, size)
    return offset


def _remove_overlaps(wanted: dict[Node, float], size: dict[Node, float]) -> dict[Node, float]:
    """Return positions for one layer's nodes that are close to the wanted ones and do not overlap."""
    row = sorted(wanted, key=lambda node: wanted[node])
    placed = {row[0]: wanted[row[0]]}
    for before, node in pairwise(row):
        placed[node] = max(wanted[node], placed[before] + (size[before] + size[node]) / 2)
    drift = fmean(placed[node] - wanted[node] for node in row)
    return {node: place - drift for node, place in placed.items()}
