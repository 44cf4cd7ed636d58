"""The timeseries index. It merges points of equal time, granularity, message id and partition.

The real indexer gives up the rest of its Kafka poll after a bad point. A request logs its points one by one,
so the model loses only that point, as the recordings show; a busy indexer can lose more.
"""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from gate.findings import Code
from gate.model.schema.conform import conform
from gate.model.schema.types import Aspect
from gate.model.server import limits
from gate.model.server.faults import Fault, Reach, RuleViolation
from gate.model.server.registry import ChangeLogEntry
from gate.model.server.store import Rewrite, Row, Value, find_number_rewrites
from gate.text import compact
from gate.values import AspectKey, PathSteps, json_path


class Timeseries:
    """Keeps the points of each timeseries aspect.

    A point is a `Row`, whose `earlier` is the point that it was merged into.
    """

    def __init__(self) -> None:
        self._series: dict[AspectKey, dict[Hashable, Row]] = {}

    @property
    def series(self) -> Mapping[AspectKey, Mapping[Hashable, Row]]:
        """Return all points, by their URN and aspect and then by their `point_identity`."""
        return self._series

    def points(self, urn: str, aspect: str, start: float = -math.inf, end: float = math.inf) -> list[Row]:
        """Return the points of an aspect from `start` to `end` inclusive, newest first."""
        points = self._series.get((urn, aspect), {}).values()
        in_range = [point for point in points if start <= _get_timestamp(point) <= end]
        return sorted(in_range, key=_get_timestamp, reverse=True)

    def delete(self, urn: str, aspect: str, start: float = -math.inf, end: float = math.inf) -> int:
        """Delete the points of an aspect from `start` to `end` inclusive, and return how many there were."""
        points = self.points(urn, aspect, start, end)
        for point in points:
            self.delete_point(urn, aspect, point)
        return len(points)

    def delete_point(self, urn: str, aspect: str, point: Row) -> None:
        """Delete one stored point of an aspect."""
        del self._series[urn, aspect][point_identity(point.value)]

    def fork(self) -> "Timeseries":
        """Return a copy that can be changed without changing this index."""
        fork = Timeseries()
        fork._series = {key: points.copy() for key, points in self._series.items()}
        return fork

    def index(self, changes: Iterable[ChangeLogEntry]) -> list[Fault]:
        """Validate and store timeseries points, and return the faults. A bad point loses no other."""
        faults: list[Fault] = []
        for urn, aspect, row, _ in changes:
            point, point_faults = _validate_point(aspect, row)
            faults += point_faults
            if point:
                self._add((urn, aspect.name), point)
        return faults

    def _add(self, key: AspectKey, point: Row) -> None:
        """Store a point, merged with the stored point of the same identity if there is one."""
        points = self._series.setdefault(key, {})
        identity = point_identity(point.value)
        earlier = points.get(identity)
        if earlier:
            merged = _merge_documents(earlier.value, point.value)
            if merged != point.value:
                point.value = merged
                point.rewrites += (Rewrite.POINTS_MERGED,)
            point.earlier = earlier
            point.version = earlier.version + 1
        points[identity] = point


def point_identity(point: Value) -> Hashable:
    """Return a timeseries point's timestamp, granularity, message id and partition, as its key.

    The index merges points with equal keys into one document.
    """
    granularity = point.get("eventGranularity")
    return (
        point["timestampMillis"],
        granularity and (granularity["unit"], granularity.get("multiple")),
        point.get("messageId"),
        point.get("partitionSpec", {}).get("partition"),
    )


def _get_timestamp(point: Row) -> int:
    """Return a point's own time, in milliseconds."""
    return int(point.value["timestampMillis"])


def _validate_point(aspect: Aspect, sent: Row) -> tuple[Row | None, list[Fault]]:
    """Return a point as the index stores it, or None if it is lost, together with its faults."""
    proposal = sent.proposal
    value = sent.value
    faults = []
    if not proposal.proven:
        value, errors, losses = conform(aspect, value)
        if errors:
            violations = [RuleViolation.from_finding(error) for error in errors]
            return None, [violation.to_fault(proposal, Reach.INDEX, [proposal]) for violation in violations]
        faults = [RuleViolation.from_finding(loss).to_fault(proposal, Reach.PART) for loss in losses]
    conflict = _find_conflicting_fields(aspect, value)
    if conflict:
        return None, [conflict.to_fault(proposal, Reach.INDEX, [proposal])]
    if proposal.size > limits.TERM_BYTES:
        overlong = _find_overlong_field(aspect, value)
        if overlong:
            return None, [overlong.to_fault(proposal, Reach.INDEX)]
    rewrites = find_number_rewrites(sent.value, value)
    return Row(value, proposal, True, sent.run_id, sent.time, sent.time, rewrites=rewrites), faults


def _find_overlong_field(aspect: Aspect, point: Value) -> RuleViolation | None:
    """Return a violation if an indexed field is too long. An array or a record is indexed as its JSON."""
    indexed = aspect.find(lambda _, field: field.timeseries or field.name in ("messageId", "partition"))
    for steps, found in indexed.located(point):
        if any(isinstance(step, int) for step in steps):
            continue  # A collection's entry has a document of its own, which the point can do without.
        length = limits.utf8_length(found if isinstance(found, str) else compact(found))
        if length > limits.TERM_BYTES:
            message = (
                f"the point is lost: the index keeps this as one text of {length:,} bytes, "
                f"and takes at most {limits.TERM_BYTES:,}; shorten it"
            )
            return RuleViolation(message, steps, code=Code.VALUE_LOST, cure="Shorten this part of the point.")
    return None


def _find_conflicting_fields(aspect: Aspect, point: Value) -> RuleViolation | None:
    """Return a violation if a point has both kinds of partition, or a collection with a repeated key."""
    if "timePartition" in point.get("partitionSpec", ()):
        message = (
            "the point is lost: `partitionSpec` has both `partition` and `timePartition`; drop the latter"
        )
        return RuleViolation(
            message, ("partitionSpec", "timePartition"), cure="Keep `partition`, and drop `timePartition`."
        )
    for keys in aspect.collection_keys:
        first_places: dict[Any, PathSteps] = {}
        for steps, key in keys.located(point):
            first_place = first_places.setdefault(key, steps)
            if first_place != steps:
                message = f"the point is lost: this repeats {json_path(first_place)}; merge the two entries"
                return RuleViolation(message, steps, key, cure="Merge the two entries that share a key.")
    return None


def _merge_documents(earlier: Any, later: Any) -> Any:
    """Return the result of OpenSearch's partial update: objects are merged, and anything else is replaced."""
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return earlier | {name: _merge_documents(earlier.get(name), item) for name, item in later.items()}
