"""The model of DataHub's server: three stages that a caller drives, and what they leave to be read."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.model.server import (
    limits,
    rules,  # noqa: F401 (importing the rules registers them)
)
from gate.model.server.batch import Batch
from gate.model.server.consumer import Consumer
from gate.model.server.faults import Breach, Fault, Reach
from gate.model.server.graph import Graph, edges_of
from gate.model.server.registry import RULES, ChangeLogEntry
from gate.model.server.request import Receipt, RequestValidator
from gate.model.server.store import Row, Store, run_id_of
from gate.model.server.timeseries import Timeseries


class ServerModel:
    """It does no I/O and takes no lock. `clock` gives the time in milliseconds since 1970."""

    def __init__(self, schema: Schema, clock: Callable[[], int]) -> None:
        self.schema, self.clock = schema, clock
        self.store, self.graph, self.timeseries = Store(), Graph(), Timeseries()
        self.unindexed: list[ChangeLogEntry] = []
        self.unindexed_points: list[ChangeLogEntry] = []

    def accept(self, request: Sequence[Proposal]) -> Receipt:
        """Answers an asynchronous request. What it queues is for `consume`."""
        receipt = RequestValidator(self.schema, self.store, self.clock()).accept(request)
        self._log_points(receipt.queued)
        return receipt

    def consume(self, batch: Sequence[Proposal]) -> list[Fault]:
        """Stores what the consumer has been sent."""
        return [fault for poll in self._polls(batch) for fault in self._consume_poll(poll)]

    def index(self) -> list[Fault]:
        """Works off the change logs: edges, points, and what the server writes in answer to a change."""
        faults: list[Fault] = []
        while changes := self.unindexed:
            self.unindexed = []
            self.graph.index(changes)
            batch = Batch(self.schema, self.store, self.clock())
            for change in changes:
                for follow in RULES[change.aspect.name].follows if change.aspect.name in RULES else ():
                    for effect in follow(change, batch.transaction, self.schema):
                        if isinstance(effect, Breach):
                            batch.fail(effect, change.row.proposal, Reach.INDEX)
                        else:
                            batch.cause(effect, change.row.proposal)
            batch.finish()
            faults += self._commit(batch)
        points, self.unindexed_points = self.unindexed_points, []
        return faults + self.timeseries.index(points)

    def write(self, request: Sequence[Proposal]) -> Receipt:
        """Answers a synchronous request, which is stored whole or refused. It still has to be indexed."""
        receipt = RequestValidator(self.schema, self.store, self.clock()).accept(request, queues=False)
        if receipt.status != 200:
            return replace(receipt, queued=[])
        batch = self._consumer().consume(receipt.queued)
        failures = [
            each for each in batch.faults if each.reach in (Reach.BATCH, Reach.ALONE) and not each.silent
        ]
        if refusals := [replace(each, reach=Reach.REQUEST, lost_with=request) for each in failures]:
            return Receipt(refusals[0].status, [], receipt.faults + refusals)
        self._log_points(receipt.queued)
        return Receipt(200, receipt.queued, receipt.faults + self._commit(batch))

    def ingest(self, requests: Sequence[Sequence[Proposal]], run_id: str | None = None) -> list[Fault]:
        """Takes a file through all three stages and carries on: a fault drops only its culprit.

        A fault that depends on how far the consumers have got is not `certain`, and drops nothing.
        """
        before, now = self.store.fork(), self.clock()
        with_paths = {each.urn for request in requests for each in request if each.aspect == "browsePathsV2"}
        doorman = RequestValidator(self.schema, self.store, now, before)
        consumer = Consumer(self.schema, self.store, now, run_id, before, with_paths)
        faults: list[Fault] = []
        for count, request in enumerate(requests, 1):
            receipt = doorman.accept(request)
            self._log_points(receipt.queued, run_id)
            faults += receipt.faults
            *keys, others = self._polls(receipt.queued)
            for poll in keys:
                faults += self._commit(consumer.consume(poll, last=False))
            faults += self._commit(consumer.consume(others, last=count == len(requests)))
        return faults + self.index()

    def read(self, urn: str) -> dict[str, Row]:
        """An entity's aspects as a reader gets them, which is not always as they are stored."""
        rows = dict(self.store.rows(urn))
        for name in rows.keys() & RULES.keys():
            for view in RULES[name].shows:
                rows[name] = replace(rows[name], value=view(rows[name].value, self.store))
        return rows

    def delete(self, urn: str) -> None:
        """Hard-deletes an entity's aspects with every edge from and to it. Its timeseries points stay."""
        for name in self.store.rows(urn):
            self.delete_aspect(urn, name)
        self.graph.update(remove=self.graph.outgoing(urn) + self.graph.incoming(urn))

    def delete_aspect(self, urn: str, aspect: str) -> bool:
        """Hard-deletes one aspect with its edges. Returns whether there was one."""
        if not (row := self.store.row(urn, aspect)):
            return False
        self.store.put(urn, aspect, None)
        self.unindexed = [each for each in self.unindexed if (each.urn, each.aspect.name) != (urn, aspect)]
        for version in row.history():
            self.graph.update(remove=edges_of(urn, self.schema.aspects[aspect], version.value))
        return True

    def fork(self) -> "ServerModel":
        """A server that holds the same, and goes its own way from here."""
        fork = ServerModel(self.schema, self.clock)
        fork.store, fork.graph, fork.timeseries = self.store.fork(), self.graph.fork(), self.timeseries.fork()
        fork.unindexed, fork.unindexed_points = self.unindexed.copy(), self.unindexed_points.copy()
        return fork

    def _consumer(self) -> Consumer:
        return Consumer(self.schema, self.store, self.clock())

    def _polls(self, queued: Sequence[Proposal]) -> list[Sequence[Proposal]]:
        """A request queues its points' entities and waits for Kafka, so the consumer gets those first."""
        aspects = self.schema.aspects
        if points := [each for each in queued if aspects[each.aspect].timeseries]:
            return [points, [each for each in queued if not aspects[each.aspect].timeseries]]
        return [queued]

    def _consume_poll(self, poll: Sequence[Proposal]) -> list[Fault]:
        """If a write group throws, it and those after it are lost."""
        faults: list[Fault] = []
        for start in range(0, len(poll), limits.WRITE_GROUP):
            group = self._consumer().consume(poll[start : start + limits.WRITE_GROUP])
            if fatal := [fault for fault in group.faults if fault.reach is Reach.BATCH]:
                lost = [each for each in poll[start:] if not self.schema.aspects[each.aspect].timeseries]
                return faults + [replace(fault, lost_with=lost) for fault in fatal]
            faults += self._commit(group)
        return faults

    def _log_points(self, proposals: Sequence[Proposal], run_id: str | None = None) -> None:
        """Points bypass the consumer, which only hears of their entity."""
        aspects, now = self.schema.aspects, self.clock()
        for point in [each for each in proposals if aspects[each.aspect].timeseries]:
            if point.size <= limits.VALUE_BYTES:
                row = Row(point.value, point, True, run_id or run_id_of(point), now, now)
                self.unindexed_points.append(ChangeLogEntry(point.urn, aspects[point.aspect], row))

    def _commit(self, batch: Batch) -> list[Fault]:
        batch.transaction.commit()
        self.unindexed += batch.changes.values()
        return batch.faults
