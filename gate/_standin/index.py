"""The graph and the timeseries index, which show a write only after their next refresh."""

import threading
import time
from bisect import bisect_left, bisect_right, insort
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, product
from typing import Any, NamedTuple

from . import urns
from .errors import Invalid
from .model import Aspect, Model
from .shapes import Value, values_at
from .store import Change
from .wire import to_json

REFRESH_SECONDS = 0.1
# How long after zero lag an index may still change.
SETTLE_SECONDS = 0.15


class Edge(NamedTuple):
    """A row of the graph. `holder` is the entity whose fine-grained lineage states it, if any does."""

    source: str
    type: str
    target: str
    holder: str = ""


class _Index:
    """Whoever next uses the index applies the writes that are due, so a busy machine cannot delay them."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._unrefreshed: deque[tuple[float, Callable[[], None]]] = deque()

    def _after_refresh(self, write: Callable[[], None]) -> None:
        with self._lock:
            self._refresh()
            self._unrefreshed.append((time.monotonic() + REFRESH_SECONDS, write))

    def _refresh(self) -> None:
        while self._unrefreshed and self._unrefreshed[0][0] <= time.monotonic():
            self._unrefreshed.popleft()[1]()


class Graph(_Index):
    def __init__(self) -> None:
        super().__init__()
        self._rows: dict[tuple[str, str, str], dict[Edge, None]] = {}

    def add(self, edge: Edge) -> None:
        """Show an edge at once."""
        with self._lock:
            self._refresh()
            self._update((), [edge])

    def remove(self, edge: Edge) -> None:
        """Take an edge out at once."""
        with self._lock:
            self._refresh()
            self._update([edge], ())

    def index(self, change: Change) -> None:
        new = dict.fromkeys(stated_edges(change.urn, change.aspect, change.new))
        old = (
            ()
            if change.old is None or change.old is change.new
            else stated_edges(change.urn, change.aspect, change.old)
        )
        gone = [edge for edge in old if edge not in new]
        if new or gone:
            self._after_refresh(lambda: self._update(gone, new))

    def page(
        self, urn: str, direction: str, types: list[str], start: int, count: int
    ) -> tuple[list[Edge], int]:
        """Some edges and the total. They come newest first, so that nobody relies on the file's order."""
        directions = ["OUTGOING", "INCOMING"] if direction == "UNDIRECTED" else [direction]
        with self._lock:
            self._refresh()
            groups = [self._rows.get(key, {}) for key in product([urn], directions, types)]
            rows = chain.from_iterable(map(reversed, groups))
            return list(islice(rows, start, start + count)), sum(map(len, groups))

    def _update(self, gone: Iterable[Edge], new: Iterable[Edge]) -> None:
        for edge in gone:
            for key in _ends(edge):
                self._rows.get(key, {}).pop(edge, None)
        for edge in new:
            for key in _ends(edge):
                self._rows.setdefault(key, {})[edge] = None


def _ends(edge: Edge) -> tuple[tuple[str, str, str], ...]:
    return (edge.source, "OUTGOING", edge.type), (edge.target, "INCOMING", edge.type)


def stated_edges(urn: str, aspect: Aspect, value: Value) -> Iterator[Edge]:
    for steps, relationship in aspect.relationships.items():
        for target in values_at(value, steps):
            yield Edge(urn, relationship["name"], target)
    if aspect.name in ("upstreamLineage", "dataJobInputOutput"):
        for entry in value.get("fineGrainedLineages", ()):
            if "downstreams" not in entry or "upstreams" not in entry:
                break  # GMS leaves its loop here, and later entries get no edges.
            for downstream, upstream in product(entry["downstreams"], entry["upstreams"]):
                yield Edge(downstream, "DownstreamOf", upstream, holder=urn)
    elif aspect.name == "inputFields":
        for field in value["fields"]:
            if "schemaField" in field:
                source = urns.schema_field(urn, field["schemaField"]["fieldPath"])
                yield Edge(source, "DownstreamOf", field["schemaFieldUrn"])


class Point(NamedTuple):
    value: Value
    system_metadata: Value


class _Series:
    def __init__(self) -> None:
        self.times: list[int] = []
        self.points: dict[int, dict[bytes, Point]] = {}

    def add(self, point: Point) -> None:
        moment = point.value["timestampMillis"]
        if moment not in self.points:
            insort(self.times, moment)
        documents = self.points.setdefault(moment, {})
        identity = _identity(point.value)
        if earlier := documents.get(identity):
            point = Point(*map(_merge, earlier, point))
        documents[identity] = point


class Timeseries(_Index):
    def __init__(self) -> None:
        super().__init__()
        self._series: dict[tuple[str, str], _Series] = {}

    def index(self, change: Change) -> None:
        with self._lock:
            series = self._series.setdefault((change.urn, change.aspect.name), _Series())
            self._after_refresh(lambda: series.add(Point(change.new, change.system_metadata)))

    def newest(self, urn: str, aspect: str, start: float, end: float, limit: int) -> list[Point]:
        with self._lock:
            self._refresh()
            series = self._series.get((urn, aspect)) or _Series()
            window = range(bisect_left(series.times, start), bisect_right(series.times, end))
            moments = (series.points[series.times[position]].values() for position in reversed(window))
            return list(islice(chain.from_iterable(moments), limit))


def conform_point(model: Model, aspect: Aspect, payload: Any) -> Value:
    value = model.conform(aspect, payload)
    if "timePartition" in value.get("partitionSpec", {}):
        raise Invalid("both partition and timePartition are present", "/partitionSpec")
    for steps in aspect.collection_keys:
        keys = values_at(value, steps)
        if len(set(keys)) < len(keys):
            raise Invalid("Duplicate key in a timeseries collection", "/" + "/".join(steps))
    return value


def _identity(value: Value) -> bytes:
    partition = value.get("partitionSpec", {}).get("partition", "FULL_TABLE_SNAPSHOT")
    return to_json([value.get("eventGranularity"), value.get("messageId"), partition])


def _merge(earlier: Any, later: Any) -> Any:
    """OpenSearch's partial update: objects are merged, and anything else is replaced."""
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return {**earlier, **{key: _merge(earlier.get(key), item) for key, item in later.items()}}
