"""Turns edges into the boxes and curves of an SVG drawing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from gate.evidence.report.labels import Label, label_of, text_width
from gate.evidence.report.layout import Layout, Node, lay_out
from gate.evidence.report.neighbourhood import LINEAGE, stands_out
from gate.result import EdgeResult

FITS = 1500  # a drawing up to this wide may shrink to the page; a wider one scrolls
_CELL, _LINE = 7.25, 15  # of the monospace font that the style sheet sets
_MARGIN, _BETWEEN_NODES, _BETWEEN_LAYERS, _ROOM_FOR_TYPE = 12, 16, 56, 120

Point = tuple[float, float]


@dataclass(frozen=True)
class Box:
    urn: str
    label: Label
    corner: Point
    size: Point


@dataclass(frozen=True)
class Arrow:
    edge: EdgeResult
    path: str
    middle: Point
    caption: str  # the type, where the ends do not make it plain


@dataclass(frozen=True)
class Drawing:
    size: Point
    boxes: list[Box]
    arrows: list[Arrow]


@dataclass(frozen=True)
class _Grid:
    """Measures along the flow and across it, so that one drawing serves both directions."""

    layout: Layout
    depths: list[float]  # of each layer's boxes, along the flow
    breadth: float  # of every box, across it
    gap: float
    downwards: bool

    def xy(self, along: float, across: float) -> Point:
        along, across = round(along, 1), round(across, 1)
        return (across, along) if self.downwards else (along, across)

    def depth(self, node: Node) -> float:
        return self.depths[self.layout.layer[node]]

    def corner(self, node: Node) -> Point:
        along = sum(depth + self.gap for depth in self.depths[: self.layout.layer[node]])
        return _MARGIN + along, _MARGIN + self.layout.offset[node] * (self.breadth + _BETWEEN_NODES)

    @property
    def size(self) -> Point:
        loops = any(route[0] == route[-1] for route in self.layout.routes)
        along = sum(self.depths) + self.gap * (len(self.depths) - 1 + loops) + 2 * _MARGIN
        across = max(self.corner(node)[1] for node in self.layout.layer) + self.breadth + _MARGIN
        return self.xy(along, across)


def draw(edges: Sequence[EdgeResult]) -> Drawing:
    edges = sorted(edges, key=lambda edge: not stands_out(edge))
    links = [(e.target, e.source) if LINEAGE.get(e.type) else (e.source, e.target) for e in edges]
    labels = {urn: label_of(urn) for link in links for urn in link}
    captions = ["" if edge.type in LINEAGE else edge.type for edge in edges]
    grid = _grid(lay_out(links), labels, _ROOM_FOR_TYPE if any(captions) else _BETWEEN_LAYERS)
    ports = _ports(grid)
    arrows = [
        Arrow(edge, *_curve(grid, number, ports), caption)
        for number, (edge, caption) in enumerate(zip(edges, captions, strict=True))
    ]
    boxes = [
        Box(urn, label, grid.xy(*grid.corner(urn)), grid.xy(grid.depth(urn), grid.breadth))
        for urn, label in labels.items()
    ]
    return Drawing(grid.size, boxes, arrows[::-1])  # faults are painted last, on top


def _grid(layout: Layout, labels: dict[str, Label], gap: float) -> _Grid:
    """From left to right, unless that is too wide for the page and downwards is narrower."""
    widths = [0.0] * (max(layout.layer.values()) + 1)
    for urn, label in labels.items():
        cells = max(8, *map(text_width, (label.caption, *label.lines)))
        widths[layout.layer[urn]] = max(widths[layout.layer[urn]], round(cells * _CELL) + 22)
    height = 29 + _LINE * max(len(label.lines) for label in labels.values())
    rightwards = _Grid(layout, widths, height, gap, downwards=False)
    downwards = _Grid(layout, [height] * len(widths), max(widths), _BETWEEN_LAYERS, downwards=True)
    return rightwards if rightwards.size[0] <= max(FITS, downwards.size[0]) else downwards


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
            ports[number, end] = along + far_side * grid.depth(node), across + share * grid.breadth
    return ports


def _curve(grid: _Grid, number: int, ports: dict[tuple[int, int], Point]) -> tuple[str, Point]:
    """A route's SVG path, and a place on it for a badge."""
    route = grid.layout.routes[number]
    points = [ports[number, 0]]
    for waypoint in route[1:-1]:
        along, across = grid.corner(waypoint)
        passage = [(along + side, across + grid.breadth / 2) for side in (0, grid.depth(waypoint))]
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
