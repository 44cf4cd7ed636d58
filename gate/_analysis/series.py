"""The points of a timeseries aspect, which the index keeps by their time, partition and message id."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from gate._analysis.losses import overwritten
from gate._analysis.proposals import Proposal
from gate._codes import Code, Finding
from gate._text import compact
from gate._values import Whole, values_at

MAX_POINTS = 10_000  # the server returns no more, and cannot page
_IDENTITY = [
    ["timestampMillis"],
    ["eventGranularity"],
    ["messageId"],
    ["partitionSpec", "partition"],
    ["partitionSpec", "timePartition"],
]


@dataclass(slots=True)
class Series:
    """One timeseries aspect of one entity."""

    points: dict[str, list[Proposal]] = field(default_factory=dict)  # the writes to each
    own: list[Proposal] = field(default_factory=list)  # those of the latest file
    foreseen: bool = True

    @property
    def verifiable(self) -> bool:
        return self.foreseen and len(self.points) <= MAX_POINTS

    def add(self, proposal: Proposal) -> None:
        self.own.append(proposal)
        if proposal.stored is None or proposal.patch:
            self.foreseen = False
        else:
            self.points.setdefault(point_identity(proposal.stored), []).append(proposal)

    def faults(self) -> Iterator[Finding]:
        own = set(self.own)
        if own and len(self.points) > MAX_POINTS:
            message = f"the series has {len(self.points):,} points, and only {MAX_POINTS:,} can be read back"
            yield self.own[-1].locate(Code.UNVERIFIABLE.finding(message))
        for writes in self.points.values():
            point = Whole(merged(writes))
            for earlier in (write for write in writes[:-1] if write in own):
                if lost := point.lacks(earlier.stored, lambda m: m.expected == m.observed):
                    yield overwritten(earlier, writes[-1], "has the time, partition and message id of", lost)


def point_identity(point: Any) -> str:
    return compact([[found for _, found in values_at(point, path)] for path in _IDENTITY])


def merged(writes: list[Proposal]) -> Any:
    """The one point that the index keeps for colliding ones: objects merge, all else is replaced."""
    if len(writes) == 1:
        return writes[0].stored
    point: dict[str, Any] = {}
    for write in writes:
        _merge_into(point, write.stored)
    return point


def _merge_into(point: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    for name, item in new.items():
        below = point[name] if isinstance(point.get(name), dict) else {}
        point[name] = _merge_into(below, item) if isinstance(item, dict) else item
    return point
