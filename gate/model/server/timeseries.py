"""The timeseries index, which keeps points by their time, granularity, message id and partition."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

from gate.findings import Code
from gate.model.schema.conform import conform
from gate.model.schema.types import Aspect
from gate.model.server import limits
from gate.model.server.faults import Breach, Fault, Reach
from gate.model.server.registry import ChangeLogEntry
from gate.model.server.rewrites import Rewrite, coercions
from gate.model.server.store import Row, Value
from gate.text import compact
from gate.values import AspectKey, PathSteps, json_path


class Timeseries:
    """A point is a Row, whose `earlier` is the point that it was merged into."""

    def __init__(self) -> None:
        self._series: dict[AspectKey, dict[Hashable, Row]] = {}

    @property
    def series(self) -> Mapping[AspectKey, Mapping[Hashable, Row]]:
        return self._series

    def points(self, urn: str, aspect: str, start: float = -math.inf, end: float = math.inf) -> list[Row]:
        """Those from `start` to `end` inclusive, newest first."""
        points = self._series.get((urn, aspect), {}).values()
        return sorted((point for point in points if start <= _time(point) <= end), key=_time, reverse=True)

    def delete(self, urn: str, aspect: str, start: float = -math.inf, end: float = math.inf) -> int:
        doomed = self.points(urn, aspect, start, end)
        for point in doomed:
            del self._series[urn, aspect][identity(point.value)]
        return len(doomed)

    def fork(self) -> "Timeseries":
        fork = Timeseries()
        fork._series = {key: points.copy() for key, points in self._series.items()}
        return fork

    def index(self, changes: Iterable[ChangeLogEntry]) -> list[Fault]:
        """A request logs its points one by one, so as a rule one that cannot be read is lost alone."""
        faults: list[Fault] = []
        for urn, aspect, row, _ in changes:
            point, found = _read(aspect, row)
            faults += found
            if point:
                self._add((urn, aspect.name), point)
        return faults

    def _add(self, key: AspectKey, point: Row) -> None:
        points, place = self._series.setdefault(key, {}), identity(point.value)
        if earlier := points.get(place):
            merged = _merged(earlier.value, point.value)
            if merged != point.value:
                point.value, point.rewrites = merged, (*point.rewrites, Rewrite.POINTS_MERGED)
            point.earlier, point.version = earlier, earlier.version + 1
        points[place] = point


def identity(point: Value) -> Hashable:
    """Points that agree in this are one document."""
    granularity = point.get("eventGranularity")
    return (
        point["timestampMillis"],
        granularity and (granularity["unit"], granularity.get("multiple")),
        point.get("messageId"),
        point.get("partitionSpec", {}).get("partition"),
    )


def _time(point: Row) -> int:
    return int(point.value["timestampMillis"])


def _read(aspect: Aspect, sent: Row) -> tuple[Row | None, list[Fault]]:
    proposal, value, faults = sent.proposal, sent.value, []
    company = [proposal]
    if not proposal.proven:
        value, misfits, losses = conform(aspect, value)
        if misfits:
            return None, [Breach.of(each).fault(proposal, Reach.INDEX, company) for each in misfits]
        faults = [Breach.of(each).fault(proposal, Reach.PART) for each in losses]
    if unreadable := next(_unreadable(aspect, value), None):
        return None, [unreadable.fault(proposal, Reach.INDEX, company)]
    if proposal.size > limits.TERM_BYTES and (overlong := _overlong_term(aspect, value)):
        message = (
            f"the point is lost: the index keeps this as one text of {overlong[1]:,} bytes, "
            f"and takes at most {limits.TERM_BYTES:,}; shorten it"
        )
        return None, [Breach(message, overlong[0], code=Code.VALUE_LOST).fault(proposal, Reach.INDEX)]
    rewrites = coercions(sent.value, value)
    return Row(value, proposal, True, sent.run_id, sent.time, sent.time, rewrites=rewrites), faults


def _overlong_term(aspect: Aspect, point: Value) -> tuple[PathSteps, int] | None:
    """Where an indexed field is too long, and its length. An array or a record is indexed as its JSON."""
    indexed = aspect.find(lambda _, field: field.timeseries or field.name in ("messageId", "partition"))
    for steps, found in indexed.located(point):
        if any(isinstance(step, int) for step in steps):
            continue  # a collection's entry has a document of its own, which the point can do without
        length = limits.utf8_length(found if isinstance(found, str) else compact(found))
        if length > limits.TERM_BYTES:
            return steps, length
    return None


def _unreadable(aspect: Aspect, value: Value) -> Iterator[Breach]:
    if "timePartition" in value.get("partitionSpec", ()):
        message = (
            "the point is lost: `partitionSpec` has both `partition` and `timePartition`; drop the latter"
        )
        yield Breach(message, ("partitionSpec", "timePartition"))
    for keys in aspect.collection_keys:
        seen: dict[Any, PathSteps] = {}
        for steps, key in keys.located(value):
            if seen.setdefault(key, steps) != steps:
                message = f"the point is lost: this repeats {json_path(seen[key])}; merge the two entries"
                yield Breach(message, steps, key)


def _merged(earlier: Any, later: Any) -> Any:
    """OpenSearch's partial update: objects are merged, and anything else is replaced."""
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return {**earlier, **{name: _merged(earlier.get(name), item) for name, item in later.items()}}
