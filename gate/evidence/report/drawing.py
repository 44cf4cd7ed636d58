"""Turn lineage edges into the boxes and curves of an SVG drawing."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from gate.evidence.report.labels import Label, build_label, shorten_to_width, text_width
from gate.evidence.report.layout import Layout, Link, Node, lay_out
from gate.evidence.report.neighbourhood import LINEAGE, is_highlighted, select_edges
from gate.result import EdgeResult, LineageChange

MAX_FITTED_WIDTH = 1500  # a drawing up to this wide may shrink to the page; a wider one scrolls
# Sizes are in pixels. The first three are those of the monospace fonts that the style sheet sets.
_COLUMN_WIDTH = 7.25
_CAPTION_COLUMN_WIDTH = 6.65
_LINE_HEIGHT = 15
_BADGE_SIZE = 16
_CAPTION_COLUMNS = 20
_MARGIN = 12
_BETWEEN_NODES = 16
_MIN_BETWEEN_LAYERS = 24
_MAX_BETWEEN_LAYERS = 140

Point = tuple[float, float]


@dataclass(frozen=True)
class Box:
    """Describes the box that stands for one entity."""

    urn: str
    label: Label
    corner: Point
    size: Point


@dataclass(frozen=True)
class Arrow:
    """Describes the curve that stands for one edge, and the point on it where its label is centred."""

    edge: EdgeResult
    path: str
    middle: Point
    caption: str  # the relationship type; empty for lineage, where the two ends make it obvious
    label_width: float  # of the badge and the caption together


@dataclass(frozen=True)
class Drawing:
    """Holds everything that a template needs to write one SVG drawing."""

    size: Point
    boxes: list[Box]
    arrows: list[Arrow]


@dataclass(frozen=True)
class UpgradeDrawings:
    """Holds the drawings of the lineage before and after an upgrade."""

    drawings: dict[str, Drawing | None]  # by title
    edges_left_out: int


@dataclass(frozen=True)
class _Grid:
    """Converts a layout to pixels.

    It measures along the flow of data and across it, so that the same code draws rightwards and downwards.
    """

    layout: Layout
    depths: list[float]  # the size of each layer's boxes along the flow
    breadth: float  # the size of every box across the flow
    downwards: bool

    @cached_property
    def gaps(self) -> list[float]:
        """Return the room after each layer. It grows with how far arrows must swerve, so they stay apart."""
        layer, offset = self.layout.layer, self.layout.offset
        swerves = [0.0] * len(self.depths)
        for route in self.layout.routes:
            for one, other in pairwise(route):
                index = min(layer[one], layer[other])
                swerves[index] = max(swerves[index], abs(offset[one] - offset[other]) * self.breadth)
        return [round(min(_MIN_BETWEEN_LAYERS + swerve / 4, _MAX_BETWEEN_LAYERS)) for swerve in swerves]

    def to_xy(self, along: float, across: float) -> Point:
        """Convert distances along and across the direction of the arrows to SVG (x, y) coordinates."""
        along, across = round(along, 1), round(across, 1)
        return (across, along) if self.downwards else (along, across)

    def depth(self, node: Node) -> float:
        """Return the width of a node's box, or its height if the graph runs downwards."""
        return self.depths[self.layout.layer[node]]

    def corner(self, node: Node) -> Point:
        """Return the top left corner of a node's box, in pixels along and across the arrows' direction."""
        layer = self.layout.layer[node]
        along = sum(self.depths[:layer]) + sum(self.gaps[:layer])
        return _MARGIN + along, _MARGIN + self.layout.offset[node] * (self.breadth + _BETWEEN_NODES)

    @property
    def size(self) -> Point:
        """Return the width and the height of the whole drawing."""
        along = sum(self.depths) + sum(self.gaps[:-1]) + 2 * _MARGIN
        across = max(self.corner(node)[1] for node in self.layout.layer) + self.breadth + _MARGIN
        return self.to_xy(along, across)


def draw(edges: Sequence[EdgeResult], names: Mapping[str, str] | None = None) -> Drawing:
    """Lay out these edges as the boxes and arrows of an SVG graph, pointing the way that data flows.

    `names` has the names of entities whose URNs do not say them.
    """
    edges = sorted(edges, key=lambda edge: not is_highlighted(edge))
    links = [
        (edge.target, edge.source) if LINEAGE.get(edge.type) else (edge.source, edge.target) for edge in edges
    ]
    labels = {urn: build_label(urn, (names or {}).get(urn)) for link in links for urn in link}
    captions = [
        "" if edge.type in LINEAGE else shorten_to_width(edge.type, _CAPTION_COLUMNS) for edge in edges
    ]
    label_widths = [_measure_arrow_label(caption) for caption in captions]
    grid = _build_grid(links, labels, label_widths)
    ports = _place_ports(grid)
    arrows = [
        Arrow(edge, *_trace_route(grid, number, ports), captions[number], label_widths[number])
        for number, edge in enumerate(edges)
    ]
    boxes = [
        Box(urn, label, grid.to_xy(*grid.corner(urn)), grid.to_xy(grid.depth(urn), grid.breadth))
        for urn, label in labels.items()
    ]
    return Drawing(grid.size, boxes, arrows[::-1])  # highlighted edges are painted last, on top


def draw_upgrade(lineage: Sequence[LineageChange], names: Mapping[str, str]) -> UpgradeDrawings:
    """Lay out two lineage graphs, for before and after a producer's upgrade.

    Of a large graph, only the part around the changed edges is drawn.
    """
    edges = [
        EdgeResult(change.downstream, "DownstreamOf", change.upstream, change.state) for change in lineage
    ]
    drawn = select_edges(edges, ()).edges
    before = [
        replace(edge, state="kept") if edge.state == "stale" else edge
        for edge in drawn
        if edge.state != "added"
    ]
    after = [edge for edge in drawn if edge.state != "removed"]
    drawings = {
        "Before": draw(before, names) if before else None,
        "After": draw(after, names) if after else None,
    }
    return UpgradeDrawings(drawings, len(edges) - len(drawn))


def _build_grid(links: Sequence[Link], labels: dict[str, Label], label_widths: Sequence[float]) -> _Grid:
    """Lay out a graph, size its layers to fit their labels, and choose the direction in which it runs.

    `label_widths` are those of the arrows' labels. The graph runs rightwards, unless that is too wide for the
    page and downwards is narrower.
    """
    layout = lay_out(links)
    widths = [0.0] * (max(layout.layer.values()) + 1)
    for urn, label in labels.items():
        columns = max(8, *map(text_width, (label.caption, *label.lines)))
        widths[layout.layer[urn]] = max(widths[layout.layer[urn]], round(columns * _COLUMN_WIDTH) + 22)
    for route, width in zip(layout.routes, label_widths, strict=True):
        widths[layout.layer[route[1]]] = max(widths[layout.layer[route[1]]], width)
    height = 29 + _LINE_HEIGHT * max(len(label.lines) for label in labels.values())
    rightwards = _Grid(layout, widths, height, downwards=False)
    if rightwards.size[0] <= MAX_FITTED_WIDTH:
        return rightwards

    breadth = max(widths)
    layout = lay_out(links, label_size=(max(label_widths) + _BETWEEN_NODES) / (breadth + _BETWEEN_NODES))
    heights: list[float] = [_BADGE_SIZE if index % 2 else height for index in range(len(widths))]
    downwards = _Grid(layout, heights, breadth, downwards=True)
    return rightwards if rightwards.size[0] <= downwards.size[0] else downwards


def _measure_arrow_label(caption: str) -> float:
    """Return the width of an arrow's label, which is its badge and then any caption."""
    return _BADGE_SIZE + (round(text_width(caption) * _CAPTION_COLUMN_WIDTH) + 10 if caption else 0)


def _place_ports(grid: _Grid) -> dict[tuple[int, int], Point]:
    """Return the points where arrows start and end on the sides of boxes, spread out so that none coincide.

    The key is the arrow's index, with 0 for its start or -1 for its end.
    """
    layer, offset = grid.layout.layer, grid.layout.offset
    sides = defaultdict(list)
    for number, route in enumerate(grid.layout.routes):
        for end, neighbour in ((0, route[1]), (-1, route[-2])):
            far_side = layer[neighbour] >= layer[route[end]]
            sides[route[end], far_side].append((offset[neighbour], number, end))
    ports = {}
    for (node, far_side), route_ends in sides.items():
        along, across = grid.corner(node)
        for place, (_, number, end) in enumerate(sorted(route_ends)):
            share = 0.1 + 0.8 * (place + 0.5) / len(route_ends)
            ports[number, end] = along + far_side * grid.depth(node), across + share * grid.breadth
    return ports


def _trace_route(grid: _Grid, number: int, ports: dict[tuple[int, int], Point]) -> tuple[str, Point]:
    """Return the SVG path of the arrow with index `number`, and the point on it where its label goes."""
    route = grid.layout.routes[number]
    along, across = grid.corner(route[1])
    middle = along + grid.depth(route[1]) / 2, across + grid.breadth / 2
    points = [ports[number, 0]]
    if route[0] == route[-1]:
        points.append(middle)
    else:
        for waypoint in route[1:-1]:
            along, across = grid.corner(waypoint)
            passage = [(along + side, across + grid.breadth / 2) for side in (0, grid.depth(waypoint))]
            points += passage if along > points[0][0] else passage[::-1]
    points.append(ports[number, -1])
    path = ["M", *grid.to_xy(*points[0])]
    for one, other in pairwise(points):
        bend = (one[0] + other[0]) / 2
        path += ["C", *grid.to_xy(bend, one[1]), *grid.to_xy(bend, other[1]), *grid.to_xy(*other)]
    return " ".join(map(str, path)), grid.to_xy(*middle)
