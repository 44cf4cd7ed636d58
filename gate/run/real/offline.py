"""A stand-in without sockets or threads, through whose routes the requests to a real server are replayed."""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gate.checks.losses.as_stated import store_as_stated
from gate.findings import Code, Finding
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.model.server.faults import Fault, Reach
from gate.model.server.request import Receipt
from gate.model.server.server import ServerModel
from gate.model.server.store import Row, Store, Value
from gate.model.server.timeseries import Timeseries
from gate.model.standin import Request, StandIn
from gate.model.standin.consumers import Consumers
from gate.model.standin.service import WriteApi
from gate.model.standin.traffic import Traffic
from gate.values import AspectKey


@dataclass
class Effects:
    """What the stand-in's route made of one request."""

    status: int = 0
    writes: list[Proposal] = field(default_factory=list)
    queued: bool = False
    read_first: set[AspectKey] = field(default_factory=set)  # the route built its value from the stored one
    removed: list[AspectKey] = field(default_factory=list)  # hard-deleted, or put back to an earlier value
    removed_points: list[Row] = field(default_factory=list)
    collateral: list[Finding] = field(default_factory=list)  # a delete takes more than it was asked to
    overruled: list[Fault] = field(default_factory=list)  # the refusals that the real server did not make


class _InlineConsumers(Consumers):
    """Stores and indexes the queued batches on the caller's thread, whenever something waits for them."""

    def __init__(self, stand_in: "OfflineStandIn") -> None:
        super().__init__(stand_in.lock, store=stand_in.process, index=lambda: None)
        self.batches: deque[Sequence[Proposal]] = deque()

    def submit(self, batch: Sequence[Proposal]) -> None:
        """Queue a batch."""
        self.batches.append(batch)

    def catch_up(self, stall_seconds: float) -> bool:
        """Store and index every queued batch."""
        while self.batches:
            self._store(self.batches.popleft())
        return True


class _WatchedStore(Store):
    """A store that reports each row which is deleted or replaced past the rules."""

    def __init__(self, store: Store, stand_in: "OfflineStandIn") -> None:
        vars(self).update(vars(store))
        self._stand_in = stand_in

    def put(self, urn: str, aspect: str, row: Row | None) -> None:
        """Replace or delete a row, and add it to the effects of the current request."""
        super().put(urn, aspect, row)
        self._stand_in.effects.removed.append((urn, aspect))


class _WatchedTimeseries(Timeseries):
    """A timeseries index that reports each point which is deleted."""

    def __init__(self, timeseries: Timeseries, stand_in: "OfflineStandIn") -> None:
        vars(self).update(vars(timeseries))
        self._stand_in = stand_in

    def delete_point(self, urn: str, aspect: str, point: Row) -> None:
        """Delete a point, and add it to the effects of the current request."""
        self._stand_in.effects.removed_points.append(point)
        super().delete_point(urn, aspect, point)


class _WatchedTraffic(Traffic):
    """A record of traffic that also reports the current request's reads and writes."""

    def __init__(self, stand_in: "OfflineStandIn") -> None:
        super().__init__()
        self._stand_in = stand_in

    def record_read(self, urn: str, aspects: Any) -> None:
        """Remember that these aspects were read."""
        names = list(aspects)
        super().record_read(urn, names)
        self._stand_in.effects.read_first.update((urn, name) for name in names)

    def record_write(self, request: Sequence[Proposal], trace_id: str, *, queued: bool) -> None:
        """Remember a request's proposals."""
        super().record_write(request, trace_id, queued=queued)
        self._stand_in.effects.writes += request
        self._stand_in.effects.queued |= queued


class OfflineStandIn(StandIn):
    """The model of a real server, which is told what that server did with each request."""

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema, clock=time.time)
        self.effects = Effects()
        self.consumers: _InlineConsumers = _InlineConsumers(self)
        self.traffic = _WatchedTraffic(self)
        self._is_acknowledged = False
        self.adopt(self.gms)

    def adopt(self, gms: ServerModel) -> None:
        """Go on from this model, which has nothing but preloads that the present one lacks."""
        self.gms = gms
        self.preloaded = gms.fork()
        gms.store = _WatchedStore(gms.store, self)
        gms.timeseries = _WatchedTimeseries(gms.timeseries, self)

    def process(self, batch: Sequence[Proposal]) -> None:
        """Store and index one queued batch."""
        self._run_stage(lambda: self.consume(batch))
        self._run_stage(self.index)

    def apply(self, request: Request) -> Effects:
        """Run a request that the real server acknowledged. The model's rules cannot refuse it.

        A failure of the route itself is left to the caller, and is not recorded as a finding.
        """
        mishap_count = len(self.traffic.mishaps)
        self._is_acknowledged = True
        effects = self._run(request)
        mishaps = self.traffic.mishaps[mishap_count:]
        del self.traffic.mishaps[mishap_count:]
        if effects.status < 400:
            effects.collateral = [mishap for mishap in mishaps if mishap.code is Code.VALUE_LOST]
            self.traffic.mishaps += [mishap for mishap in mishaps if mishap.code is not Code.VALUE_LOST]
        self.traffic.unmodelled.clear()
        return effects

    def try_out(self, request: Request) -> tuple[Effects, Traffic]:
        """Run a request on a throwaway view of the model, and return its effects and what it recorded."""
        kept = self.gms, self.traffic, self.consumers
        self.gms = _create_view(self.gms)
        self.traffic = trial = _WatchedTraffic(self)
        self.consumers = _InlineConsumers(self)
        self._is_acknowledged = False
        try:
            return self._run(request), trial
        finally:
            self.gms, self.traffic, self.consumers = kept

    def _run(self, request: Request) -> Effects:
        """Run a request's route, and return what it did."""
        effects = self.effects = Effects()
        effects.status = self.respond(request).status
        self.effects = Effects()
        return effects

    def _submit_to_model(self, request: Sequence[Proposal], api: WriteApi, queued: bool) -> Receipt:
        """Have the model take a request's proposals, past its rules if the real server has taken them."""
        receipt = super()._submit_to_model(request, api, queued)
        if self._is_acknowledged and receipt.refusal and self.consumers.batches:
            self.drain()  # The real consumers may have got further than the model's.
            receipt = super()._submit_to_model(request, api, queued)
        while self._is_acknowledged and receipt.refusal:
            refusals = [fault for fault in receipt.faults if fault.reach is Reach.REQUEST]
            self.effects.overruled += [replace(fault, lost_with=()) for fault in refusals]
            culprits = dict.fromkeys(fault.culprit for fault in refusals)
            request = [proposal for proposal in request if proposal not in culprits]
            receipt = super()._submit_to_model(request, api, queued)
            removed_count = len(self.effects.removed)
            for culprit in culprits:
                store_as_stated(self.gms, culprit)
            del self.effects.removed[removed_count:]
        return receipt

    def get_value(self, key: AspectKey) -> Value | None:
        """Return an aspect's value as the model would give it to a reader, or None if it has none."""
        row = self.gms.read(key[0]).get(key[1])
        return row.value if row else None


def _create_view(gms: ServerModel) -> ServerModel:
    """Return a model that sees the aspects of `gms` and keeps its changes to itself, in constant time."""
    view = ServerModel(gms.schema, gms.clock)
    view.store = gms.store.view()
    return view
