"""Keeps the writes and deletes that the real server acknowledged, and tells which may have raced."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from gate.checks.losses.as_stated import is_whole_value
from gate.model.schema.proposal import Proposal
from gate.values import AspectKey


@dataclass(frozen=True, slots=True)
class Arrival:
    """When and how one request reached the server."""

    number: int  # its position among all requests, in the order of their answers
    began: int  # `began` and `ended` are those of its `Exchange`
    ended: int
    drains: int  # how often the gate had seen the consumers drained before it
    queued: bool = False  # the server applies it some time after its answer
    file: str | None = None  # the name of the preload that it belongs to

    def may_land_after(self, later: "Arrival") -> bool:
        """Return whether the server may have applied this request after one that it answered later.

        Kafka keeps the order of one entity's queued writes, but a synchronous write overtakes them.
        """
        return self.overlaps(later) or (self.queued and not later.queued and self.drains == later.drains)

    def overlaps(self, later: "Arrival") -> bool:
        """Return whether a request that was answered later began before this one was answered."""
        return later.began < self.ended


@dataclass(frozen=True, slots=True)
class AspectChange:
    """One acknowledged write to an aspect, or its hard deletion."""

    write: Proposal | None  # None for a deletion
    arrival: Arrival
    is_derived: bool = False  # the server built the value from what it had, as for a GraphQL mutation
    is_timing_dependent: bool = False  # its effect depends on earlier writes that may not have been indexed

    @property
    def replaces_all(self) -> bool:
        """Return whether nothing of the aspect's earlier value outlasts this change."""
        return self.write is None or (is_whole_value(self.write) and not self.is_derived)


class Ledger:
    """The changes to each aspect, in the order in which the server answered them."""

    def __init__(self) -> None:
        self.entities: dict[str, dict[str, list[AspectChange]]] = {}  # by URN, and then by aspect name
        self.deleted_points: dict[Proposal, AspectChange] = {}  # each point's write, with its deletion
        self.aspect_names: set[str] = set()
        self._last_queued: dict[str, Arrival] = {}  # by URN

    def __iter__(self) -> Iterator[tuple[AspectKey, list[AspectChange]]]:
        """Yield each aspect's key with its changes."""
        for urn, aspects in self.entities.items():
            for name, changes in aspects.items():
                yield (urn, name), changes

    def add(self, key: AspectKey, change: AspectChange) -> None:
        """Append a change to an aspect."""
        urn, name = key
        self.entities.setdefault(urn, {}).setdefault(name, []).append(change)
        self.aspect_names.add(name)
        if change.arrival.queued:
            self._last_queued[urn] = change.arrival

    def forget(self, key: AspectKey) -> None:
        """Drop an aspect's changes, so that nothing is expected of it."""
        self.entities.get(key[0], {}).pop(key[1], None)

    def has_queued_write(self, urn: str, later: Arrival) -> bool:
        """Return whether a write to any aspect of an entity may still have been queued at a later request."""
        queued = self._last_queued.get(urn)
        return queued is not None and queued.may_land_after(later)


def select_effective(changes: Iterable[AspectChange], skipped: Collection[Proposal]) -> list[AspectChange]:
    """Return the changes that decide an aspect's value: the last whole value or deletion, and all after it.

    The `skipped` writes are creations that the server rightly left out, because the aspect existed.
    """
    effective: list[AspectChange] = []
    for change in changes:
        if change.write in skipped:
            continue
        if change.write is None or is_whole_value(change.write):
            effective = []
        effective.append(change)
    return effective


def list_writes(changes: Iterable[AspectChange]) -> list[Proposal]:
    """Return the writes among some changes, without the deletions."""
    return [change.write for change in changes if change.write]


def find_overtaken(
    changes: Sequence[AspectChange], effective: Sequence[AspectChange], *, by_overlap_only: bool
) -> list[AspectChange]:
    """Return the changes that the server may have applied after a later one of those in `effective`."""
    may_be_late = Arrival.overlaps if by_overlap_only else Arrival.may_land_after
    overtaken: list[AspectChange] = []
    # Of the later requests, these two are the likeliest to have overtaken an earlier one.
    first_to_begin: Arrival | None = None
    first_synchronous: Arrival | None = None
    for _, group in groupby(reversed(changes), key=lambda change: change.arrival.number):
        of_request = list(group)
        arrival = of_request[0].arrival
        if any(later and may_be_late(arrival, later) for later in (first_to_begin, first_synchronous)):
            overtaken += of_request
        if arrival.number >= effective[0].arrival.number:
            if not first_to_begin or arrival.began < first_to_begin.began:
                first_to_begin = arrival
            if not arrival.queued:
                first_synchronous = arrival
    return overtaken[::-1]
