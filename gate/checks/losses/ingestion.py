"""What the model made of a sender's proposals, sorted by the aspect that they write."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from gate.checks.losses.claims import Claims, claims_of
from gate.checks.losses.doubts import doubt_of
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect, Schema
from gate.model.server.faults import Fault, Reach
from gate.model.server.preconditions import CREATE_CHANGE_TYPES
from gate.model.server.registry import RULES
from gate.model.server.server import ServerModel
from gate.model.server.store import Row, Store
from gate.values import AspectKey

Requests = Sequence[Sequence[Proposal]]

NOW = time.time_ns() // 1_000_000  # the model's clock stands still, so that its stamps can be told apart
MAX_POINTS = 10_000  # of one answer; a longer series is read a range of time at a time
_LARGE = 1_000_000  # bytes; two such values can be too much for one change log
# Common aspects whose rules cannot refuse or change on a replay what they took the first time.
_SELF_CONTAINED = {
    "assertionInfo",
    "assertionRunEvent",
    "dataJobInputOutput",
    "editableSchemaMetadata",
    "globalTags",
    "inputFields",
    "ownership",
    "schemaMetadata",
    "upstreamLineage",
}


def empty_server(schema: Schema) -> ServerModel:
    return ServerModel(schema, lambda: NOW)


@dataclass
class Slot:
    """One aspect of one entity, and the sender's writes to it."""

    aspect: Aspect | None  # None if the schema has none of that name
    writes: list[Proposal]
    taken: list[Proposal]  # those that the model did not drop
    row: Row | None
    before: Row | None

    @property
    def key(self) -> AspectKey:
        return self.writes[0].urn, self.writes[0].aspect

    @property
    def is_series(self) -> bool:
        return self.aspect is not None and self.aspect.timeseries

    @property
    def is_patched(self) -> bool:
        return bool(self.taken) and self.taken[-1].change_type == "PATCH"

    @cached_property
    def doubts(self) -> dict[Proposal, str]:
        """Why writes cannot be verified."""
        return {
            write: doubt for write in self.taken if self.aspect and (doubt := doubt_of(self.aspect, write))
        }

    @cached_property
    def claims(self) -> Claims:
        assert self.aspect
        return claims_of(self.aspect, self.taken, self.before.value if self.before else None)


class Ingestion:
    """`before` is what was stored at first, and `server` has all that is stored now."""

    def __init__(
        self, proposals: Sequence[Proposal], faults: Sequence[Fault], server: ServerModel, before: Store
    ) -> None:
        self.proposals, self.faults, self.server, self.before = proposals, faults, server, before
        self.schema = server.schema
        self.dropped = {fault.culprit: fault for fault in reversed(faults) if _drops(fault)}

    @classmethod
    def play(cls, requests: Requests, server: ServerModel) -> "Ingestion":
        """On a fork, so that the server stays as it is."""
        fork = server.fork()
        faults = fork.ingest(requests)
        return cls([proposal for request in requests for proposal in request], faults, fork, server.store)

    def replay(self, requests: Requests) -> "Ingestion":
        """A second ingestion of as much as can go otherwise than the first."""
        keys = {(each.urn, each.aspect) for each in self.proposals if _replay_matters(each)}
        if not keys:
            return Ingestion([], [], self.server, self.server.store)
        cut = [[each for each in request if (each.urn, each.aspect) in keys] for request in requests]
        replay = Ingestion.play([request for request in cut if request], self.server)
        far_reaching = (fault for fault in replay.faults if fault.reach in (Reach.REQUEST, Reach.BATCH))
        if any(fault.culprit not in self.dropped for fault in far_reaching):
            return Ingestion.play(requests, self.server)  # only the whole file shows who falls with a culprit
        return replay

    def refuses_any(self, writes: Iterable[Proposal]) -> bool:
        """A write that merely gives way to what is stored does not count."""
        faults = (self.dropped[write] for write in writes if write in self.dropped)
        return any(not (fault.already_stored or fault.silent) for fault in faults)

    def at_risk(self) -> set[Proposal]:
        """The writes that are dropped, or may be with another write to their aspect."""
        alone = (fault for fault in self.faults if fault.reach is Reach.ALONE)
        return {*self.dropped, *(write for fault in alone for write in fault.lost_with)}

    def points(self, slot: Slot) -> Collection[Row]:
        return self.server.timeseries.series.get(slot.key, {}).values()

    def can_be_read(self, slot: Slot) -> bool:
        """Whether the points of each millisecond of a series fit into one answer."""
        points = self.points(slot)
        if len(points) <= MAX_POINTS:
            return True
        return max(Counter(point.value["timestampMillis"] for point in points).values()) <= MAX_POINTS

    def slots(self) -> Iterator[Slot]:
        return self.slots_of(self.proposals)

    def eventful_slots(self) -> Iterator[Slot]:
        """All but those with one write, whose very value is stored. Most files have few."""
        rows, keys = self.server.store.rows, set()
        for proposal in self.proposals:
            row = rows(proposal.urn).get(proposal.aspect)
            if (
                row is None
                or row.proposal is not proposal
                or row.value is not proposal.value
                or proposal.headers
            ):
                keys.add((proposal.urn, proposal.aspect))
        names = {name for _, name in keys}
        return self.slots_of(
            each for each in self.proposals if each.aspect in names and (each.urn, each.aspect) in keys
        )

    def slots_of(self, proposals: Iterable[Proposal]) -> Iterator[Slot]:
        grouped: dict[AspectKey, list[Proposal]] = defaultdict(list)
        for proposal in proposals:
            grouped[proposal.urn, proposal.aspect].append(proposal)
        for key, writes in grouped.items():
            taken = [write for write in writes if write not in self.dropped] if self.dropped else writes
            aspect = self.schema.aspects.get(key[1])
            yield Slot(aspect, writes, taken, self.server.store.row(*key), self.before.row(*key))


def is_late_creation(fault: Fault) -> bool:
    """Whether the server leaves a write out that was only meant for an absent aspect or entity."""
    return fault.reach is Reach.ALONE and fault.culprit.change_type in CREATE_CHANGE_TYPES


def writes_of(row: Row) -> Iterator[Proposal]:
    """Every write that has taken effect on a row's aspect, from the first."""
    for version in reversed(list(row.history())):
        if version.from_producer:
            yield from (*version.batched_patches, version.proposal)


def _replay_matters(proposal: Proposal) -> bool:
    """Whether what is stored can decide what becomes of a write. Any rule is taken to make it so."""
    if proposal.change_type not in ("UPSERT", "UPDATE") or proposal.headers or proposal.size > _LARGE:
        return True
    if proposal.aspect not in RULES or proposal.aspect in _SELF_CONTAINED:
        return False
    return isinstance(proposal.value, dict) and RULES[proposal.aspect].applies_to(proposal.value)


def _drops(fault: Fault) -> bool:
    if fault.reach is Reach.INDEX:
        return bool(fault.lost_with)
    return fault.certain and fault.reach is not Reach.PART and not fault.stored_by_patch
