"""Turns edges into the boxes and curves of an SVG drawing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from rich.cells import cell_len

from gate._report.labels import Label, label_of
from gate._report.layout import Layout, Node, lay_out
from gate._report.neighbourhood import LINEAGE, is_fault
from gate._results import Edge

FITS = 1400  # a drawing up to this wide may shrink to the page; a wider one scrolls
_CELL, _LINE = 7.25, 15  # of the monospace font that the style sheet sets
_MARGIN, _BETWEEN_NODES, _BETWEEN_LAYERS, _ROOM_FOR_TYPE = 12, 16, 56, 120

Point = tuple[float, float]


@dataclass(frozen=True)
class Box:
    urn: str
    label: Label
    corner: Point


@dataclass(frozen=True)
class Arrow:
    edge: Edge
    path: str
    middle: Point
    caption: str  # the type, where the ends do not make it plain


@dataclass(frozen=True)
class Drawing:
    size: Point
    box_size: Point
    boxes: list[Box]
    arrows: list[Arrow]


@dataclass(frozen=True)
class _Grid:
    """Measures along the flow and across it, so that one drawing serves both directions."""

    layout: Layout
    box: Point  # width and height
    gap: float
    downwards: bool

    def xy(self, along: float, across: float) -> Point:
        along, across = round(along, 1), round(across, 1)
        return (across, along) if self.downwards else (along, across)

    @property
    def extent(self) -> Point:
        return self.xy(*self.box)

    def corner(self, node: Node) -> Point:
        along = self.layout.layer[node] * (self.extent[0] + self.gap)
        return _MARGIN + along, _MARGIN + self.layout.offset[node] * (self.extent[1] + _BETWEEN_NODES)

    @property
    def size(self) -> Point:
        along, across = map(max, zip(*map(self.corner, self.layout.layer), strict=True))
        loops = any(route[0] == route[-1] for route in self.layout.routes)
        return self.xy(along + self.extent[0] + _MARGIN + loops * self.gap, across + self.extent[1] + _MARGIN)


def draw(edges: Sequence[Edge]) -> Drawing:
    edges = sorted(edges, key=lambda edge: not is_fault(edge))
    links = [(e.target, e.source) if LINEAGE.get(e.type) else (e.source, e.target) for e in edges]
    labels = {urn: label_of(urn) for link in links for urn in link}
    cells = max(cell_len(text) for label in labels.values() for text in (label.caption, *label.lines))
    box = round(max(cells, 8) * _CELL) + 22, 27 + _LINE * max(len(label.lines) for label in labels.values())
    captions = ["" if edge.type in LINEAGE else edge.type for edge in edges]

    layout = lay_out(links)
    grid = _Grid(layout, box, _ROOM_FOR_TYPE if any(captions) else _BETWEEN_LAYERS, downwards=False)
    if grid.size[0] > FITS:
        grid = min(grid, _Grid(layout, box, _BETWEEN_LAYERS, downwards=True), key=lambda grid: grid.size[0])
    ports = _ports(grid)
    arrows = [
        Arrow(edge, *_curve(grid, number, ports), caption)
        for number, (edge, caption) in enumerate(zip(edges, captions, strict=True))
    ]
    boxes = [Box(urn, label, grid.xy(*grid.corner(urn))) for urn, label in labels.items()]
    return Drawing(grid.size, box, boxes, arrows[::-1])  # faults are painted last, on top


def _ports(grid: _Grid) -> dict[tuple[int, int], Point]:
    """Where each route meets the box at its start (0) and at its end (-1). No two share a point."""
    layer, offset = grid.layout.layer, grid.layout.offset
    sides = defaultdict(list)
    for number, route in enumerate(grid.layout.routes):
        for end, neighbour in ((0, route[1]), (-1, route[-2])):
            far_side = layer[neighbour] >= layer[route[end]]
            sides[route[end], far_side].append((offset[neighbour], number, end))
    ports = {}
    for (node, far_side), meeting in sides.items():
        along, across = grid.corner(node)
        for place, (_, number, end) in enumerate(sorted(meeting)):
            share = 0.1 + 0.8 * (place + 0.5) / len(meeting)
            ports[number, end] = along + far_side * grid.extent[0], across + share * grid.extent[1]
    return ports


def _curve(grid: _Grid, number: int, ports: dict[tuple[int, int], Point]) -> tuple[str, Point]:
    """A route's SVG path, and a place on it for a badge."""
    route = grid.layout.routes[number]
    points = [ports[number, 0]]
    for along, across in map(grid.corner, route[1:-1]):
        passage = [(along + side, across + grid.extent[1] / 2) for side in (0, grid.extent[0])]
        points += passage if along > points[0][0] else passage[::-1]
    points.append(ports[number, -1])
    path = ["M", *grid.xy(*points[0])]
    bulge = grid.gap * 0.8 if route[0] == route[-1] else 0
    for one, other in pairwise(points):
        bend = (one[0] + other[0]) / 2 + bulge
        path += ["C", *grid.xy(bend, one[1]), *grid.xy(bend, other[1]), *grid.xy(*other)]
    (along, across), (next_along, next_across) = points[:2]
    middle = grid.xy((along + next_along) / 2 + bulge * 0.75, (across + next_across) / 2)
    return " ".join(map(str, path)), middle
