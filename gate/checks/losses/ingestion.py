"""Runs a producer's proposals through the model of the server, and groups the result by aspect."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from gate.checks.losses.patch_paths import explain_unverifiable
from gate.checks.losses.stated import StatedValues, read_stated_values
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect, Schema
from gate.model.server.faults import Fault, Reach
from gate.model.server.preconditions import CREATE_CHANGE_TYPES
from gate.model.server.registry import RULES
from gate.model.server.server import ServerModel
from gate.model.server.store import Row, Store
from gate.values import AspectKey

Requests = Sequence[Sequence[Proposal]]

# The model's clock stands still, so that its audit stamps can be distinguished from a producer's.
NOW = time.time_ns() // 1_000_000
MAX_POINTS = 10_000  # in one answer of the server; a longer series is read one range of time after another
_LARGE_BYTES = 1_000_000  # a stored value and a new one of this size can be too much for one change log entry


def empty_server(schema: Schema) -> ServerModel:
    """Return a model of the server that has nothing stored, and whose clock stands still."""
    return ServerModel(schema, lambda: NOW)


@dataclass
class WrittenAspect:
    """One aspect of one entity, with the producer's writes to it and the model's result."""

    definition: Aspect | None  # None if the schema has no aspect of that name
    writes: list[Proposal]
    accepted: list[Proposal]  # the writes that the model did not drop
    row: Row | None  # what is stored after the ingestion
    row_before: Row | None

    @property
    def key(self) -> AspectKey:
        """Return the entity's URN and the aspect's name."""
        return self.writes[0].urn, self.writes[0].aspect

    @property
    def is_series(self) -> bool:
        """Return whether this is a timeseries aspect."""
        return self.definition is not None and self.definition.timeseries

    @property
    def is_patched(self) -> bool:
        """Return whether the last accepted write is a patch."""
        return bool(self.accepted) and self.accepted[-1].change_type == "PATCH"

    @cached_property
    def unverifiable(self) -> dict[Proposal, str]:
        """Return the accepted writes whose result cannot be verified, each with the reason."""
        reasons = {}
        if self.definition:
            for write in self.accepted:
                if reason := explain_unverifiable(self.definition, write):
                    reasons[write] = reason
        return reasons

    @cached_property
    def stated(self) -> StatedValues:
        """Return what the accepted writes set and remove in the aspect, read from the writes alone.

        The model's stored value is checked against this, so that a loss cannot go unnoticed.
        """
        assert self.definition
        before = self.row_before.value if self.row_before else None
        return read_stated_values(self.definition, self.accepted, before)


class Ingestion:
    """The proposals of one ingestion, with the faults that the model found in them and what it stored."""

    def __init__(
        self, proposals: Sequence[Proposal], faults: Sequence[Fault], server: ServerModel, before: Store
    ) -> None:
        self.proposals = proposals
        self.faults = faults
        self.server = server  # as it is after the ingestion
        self.before = before  # what was stored at first
        self.schema = server.schema
        # The writes that took no effect, each with the first fault that dropped it.
        self.dropped = {fault.culprit: fault for fault in reversed(faults) if _drops_its_write(fault)}

    @classmethod
    def simulate(cls, requests: Requests, server: ServerModel) -> "Ingestion":
        """Ingest the requests into a copy of the server. The given server stays as it is."""
        fork = server.fork()
        faults = fork.ingest(requests)
        return cls([proposal for request in requests for proposal in request], faults, fork, server.store)

    def replay(self, requests: Requests) -> "Ingestion":
        """Ingest the requests again into a copy of the resulting server, and return that ingestion.

        Only the aspects whose result may depend on what is stored are sent. If that newly fails a whole
        request or batch, everything is sent, to show which other writes are lost with it.
        """
        keys = {(write.urn, write.aspect) for write in self.proposals if _may_depend_on_stored_state(write)}
        if not keys:
            return Ingestion([], [], self.server, self.server.store)
        reduced = [[write for write in request if (write.urn, write.aspect) in keys] for request in requests]
        replay = Ingestion.simulate([request for request in reduced if request], self.server)
        wide_faults = (fault for fault in replay.faults if fault.reach in (Reach.REQUEST, Reach.BATCH))
        if any(fault.culprit not in self.dropped for fault in wide_faults):
            # Only the whole file shows which other writes are lost with the faulty one.
            return Ingestion.simulate(requests, self.server)
        return replay

    def refuses_any(self, writes: Iterable[Proposal]) -> bool:
        """Return whether the model refused any of the writes. Skipping a needless write does not count."""
        faults = (self.dropped[write] for write in writes if write in self.dropped)
        return any(not (fault.already_stored or fault.silent) for fault in faults)

    def writes_at_risk(self) -> set[Proposal]:
        """Return the writes that are dropped, or may be dropped with another write to the same aspect."""
        at_risk = set(self.dropped)
        for fault in self.faults:
            if fault.reach is Reach.ALONE:
                at_risk.update(fault.lost_with)
        return at_risk

    def stored_points(self, written: WrittenAspect) -> Collection[Row]:
        """Return the points that the model has stored for a timeseries aspect."""
        return self.server.timeseries.series.get(written.key, {}).values()

    def is_series_readable(self, written: WrittenAspect) -> bool:
        """Return whether all points of a timeseries can be read back from DataHub.

        They cannot if more than `MAX_POINTS`, the limit of one response, share one timestamp.
        """
        points = self.stored_points(written)
        if len(points) <= MAX_POINTS:
            return True
        return max(Counter(point.value["timestampMillis"] for point in points).values()) <= MAX_POINTS

    def aspects_to_inspect(self) -> Iterator[WrittenAspect]:
        """Yield the written aspects in which something may have been lost. Most files have few.

        An aspect is skipped if it has one write, without headers, and that write's very value is stored.
        """
        rows = self.server.store.rows
        keys = set()
        for proposal in self.proposals:
            row = rows(proposal.urn).get(proposal.aspect)
            if (
                row is None
                or row.proposal is not proposal
                or row.value is not proposal.value
                or proposal.headers
            ):
                keys.add((proposal.urn, proposal.aspect))
        names = {name for _, name in keys}  # a cheaper test that rules out most proposals
        return self.group_by_aspect(
            write for write in self.proposals if write.aspect in names and (write.urn, write.aspect) in keys
        )

    def group_by_aspect(self, proposals: Iterable[Proposal]) -> Iterator[WrittenAspect]:
        """Group proposals by entity and aspect, and yield each group with this ingestion's result for it."""
        grouped: dict[AspectKey, list[Proposal]] = defaultdict(list)
        for proposal in proposals:
            grouped[proposal.urn, proposal.aspect].append(proposal)
        for (urn, name), writes in grouped.items():
            accepted = [write for write in writes if write not in self.dropped] if self.dropped else writes
            row = self.server.store.row(urn, name)
            yield WrittenAspect(
                self.schema.aspects.get(name), writes, accepted, row, self.before.row(urn, name)
            )


def is_create_of_existing(fault: Fault) -> bool:
    """Return whether the fault is that of a creation whose aspect or entity exists already."""
    return fault.reach is Reach.ALONE and fault.culprit.change_type in CREATE_CHANGE_TYPES


def applied_writes(row: Row) -> Iterator[Proposal]:
    """Yield every write of a producer that has taken effect on a stored aspect, from the first."""
    for version in reversed(list(row.history())):
        if version.from_producer:
            yield from version.batched_patches
            yield version.proposal


def _may_depend_on_stored_state(proposal: Proposal) -> bool:
    """Return whether a replay could treat this write otherwise than the first ingestion did.

    Any rule of the server that applies to the value is assumed to read what is stored.
    """
    if proposal.change_type not in ("UPSERT", "UPDATE") or proposal.headers or proposal.size > _LARGE_BYTES:
        return True
    if proposal.aspect not in RULES:
        return False
    return isinstance(proposal.value, dict) and RULES[proposal.aspect].applies_to(proposal.value)


def _drops_its_write(fault: Fault) -> bool:
    """Return whether a fault means for certain that none of the write that caused it takes effect."""
    if fault.reach is Reach.INDEX:
        return bool(fault.lost_with)
    return fault.certain and fault.reach is not Reach.PART and not fault.stored_by_patch
