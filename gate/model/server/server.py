"""The model of DataHub's server: three stages that a caller drives, and the state that they leave."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.model.server import (
    built_in,
    limits,
    rules,  # noqa: F401 (importing the rules registers them)
)
from gate.model.server.batch import Batch
from gate.model.server.consumer import Consumer
from gate.model.server.faults import Fault, Reach, RuleViolation
from gate.model.server.graph import Graph, derive_edges
from gate.model.server.mode import Predict, Serve
from gate.model.server.registry import RULES, ChangeLogEntry
from gate.model.server.request import Receipt, RequestValidator
from gate.model.server.store import Row, get_run_id
from gate.model.server.timeseries import Timeseries
from gate.progress import track


class ServerModel:
    """Keeps a server's state in memory, and changes it as DataHub would.

    `accept`, `consume` and `index` are the three stages of an asynchronous write, and `write` is a
    synchronous one. `ingest` runs all three stages in prediction mode, for `check`.

    The model does no I/O and takes no lock. `clock` returns the time in milliseconds since 1970, and
    `started` is the time at which the server created its built-in entities.
    """

    def __init__(self, schema: Schema, clock: Callable[[], int], started: int = 0) -> None:
        self.schema = schema
        self.clock = clock
        self.store = built_in.create_store(schema, started)
        self.graph = Graph()
        self.timeseries = Timeseries()
        self.unindexed: list[ChangeLogEntry] = []
        self.unindexed_points: list[ChangeLogEntry] = []

    def accept(self, request: Sequence[Proposal]) -> Receipt:
        """Validate an asynchronous ingest request; return its HTTP status, queued proposals and faults.

        Nothing is stored yet: the caller passes the queued proposals to `consume`. Timeseries points are
        queued for `index`.
        """
        receipt = RequestValidator(self.schema, self.store, self.clock(), Serve()).accept(request)
        self._log_points(receipt.queued)
        return receipt

    def consume(self, batch: Sequence[Proposal]) -> list[Fault]:
        """Store queued proposals as the consumer does, and return the faults."""
        return [fault for poll in self._split_into_polls(batch) for fault in self._consume_poll(poll)]

    def index(self) -> list[Fault]:
        """Index all pending aspect changes and timeseries points, and return the faults.

        Also write the aspects that the server derives from those changes, such as `siblings`.
        """
        faults: list[Fault] = []
        while self.unindexed:  # The writes that follow from a change are changes too.
            changes = self.unindexed
            self.unindexed = []
            self.graph.index(changes)
            faults += self._commit(self._run_index_rules(changes))
        points = self.unindexed_points
        self.unindexed_points = []
        return faults + self.timeseries.index(points)

    def write(self, request: Sequence[Proposal]) -> Receipt:
        """Store a synchronous ingest request whole or refuse it, and return the server's answer.

        What is stored still has to be indexed.
        """
        validator = RequestValidator(self.schema, self.store, self.clock(), Serve())
        receipt = validator.accept(request, is_async=False)
        if receipt.status != 200:
            return replace(receipt, queued=[])
        batch = self._new_consumer().consume(receipt.queued)
        refusals = [
            replace(fault, reach=Reach.REQUEST, lost_with=request)
            for fault in batch.faults
            if fault.reach in (Reach.BATCH, Reach.ALONE) and not fault.silent
        ]
        if refusals:
            return Receipt(refusals[0].status, [], receipt.faults + refusals)
        self._log_points(receipt.queued)
        return Receipt(200, receipt.queued, receipt.faults + self._commit(batch))

    def ingest(self, requests: Sequence[Sequence[Proposal]], run_id: str | None = None) -> list[Fault]:
        """Validate, store and index a metadata file's requests, and return every fault that may occur.

        A fault drops only its own write, so that later faults are found too. A fault that depends on how far
        the consumers have got is not `certain`, and drops nothing.
        """
        now = self.clock()
        urns_with_browse_paths = {
            proposal.urn for request in requests for proposal in request if proposal.aspect == "browsePathsV2"
        }
        mode = Predict(self.store.fork(), urns_with_browse_paths)
        validator = RequestValidator(self.schema, self.store, now, mode)
        consumer = Consumer(self.schema, self.store, now, mode, run_id)
        faults: list[Fault] = []
        for number, request in enumerate(track(requests, "simulating request"), 1):
            receipt = validator.accept(request)
            self._log_points(receipt.queued, run_id)
            faults += receipt.faults
            *point_polls, main_poll = self._split_into_polls(receipt.queued)
            for poll in point_polls:
                faults += self._commit(consumer.consume(poll, is_last=False))
            faults += self._commit(consumer.consume(main_poll, is_last=number == len(requests)))
        return faults + self.index()

    def read(self, urn: str) -> dict[str, Row]:
        """Return an entity's aspects as a reader gets them, which is not always as they are stored."""
        rows = dict(self.store.rows(urn))
        for name in rows.keys() & RULES.keys():
            for rule in RULES[name].on_read:
                rows[name] = replace(rows[name], value=rule(rows[name].value, self.store))
        return rows

    def delete(self, urn: str) -> None:
        """Hard-delete an entity's aspects and every edge from and to it. Its timeseries points stay."""
        for name in self.store.rows(urn):
            self.delete_aspect(urn, name)
        self.graph.update(remove=self.graph.outgoing(urn) + self.graph.incoming(urn))

    def delete_aspect(self, urn: str, aspect: str) -> bool:
        """Hard-delete one aspect and its edges. Return whether the aspect was stored."""
        row = self.store.row(urn, aspect)
        if not row:
            return False
        self.store.put(urn, aspect, None)
        self.unindexed = [
            change for change in self.unindexed if (change.urn, change.aspect.name) != (urn, aspect)
        ]
        for version in row.history():
            self.graph.update(remove=derive_edges(urn, self.schema.aspects[aspect], version.value))
        return True

    def fork(self) -> "ServerModel":
        """Return a server with the same state, which can be written to without changing this one."""
        fork = ServerModel(self.schema, self.clock)
        fork.store = self.store.fork()
        fork.graph = self.graph.fork()
        fork.timeseries = self.timeseries.fork()
        fork.unindexed = self.unindexed.copy()
        fork.unindexed_points = self.unindexed_points.copy()
        return fork

    def _new_consumer(self) -> Consumer:
        """Return a consumer that acts as the server's does, at the current time."""
        return Consumer(self.schema, self.store, self.clock(), Serve())

    def _split_into_polls(self, queued: Sequence[Proposal]) -> list[Sequence[Proposal]]:
        """Split queued proposals into the consumer's Kafka polls: timeseries points, if any, then the rest.

        A request queues the entities of its points first and waits for Kafka, so the consumer creates those
        in a batch of their own.
        """
        aspects = self.schema.aspects
        points = [proposal for proposal in queued if aspects[proposal.aspect].timeseries]
        if not points:
            return [queued]
        return [points, [proposal for proposal in queued if not aspects[proposal.aspect].timeseries]]

    def _consume_poll(self, poll: Sequence[Proposal]) -> list[Fault]:
        """Store the proposals of one Kafka poll in transactions of limited size, and return the faults.

        If a transaction fails, it and all later ones are lost.
        """
        aspects = self.schema.aspects
        faults: list[Fault] = []
        for start in range(0, len(poll), limits.WRITE_GROUP):
            batch = self._new_consumer().consume(poll[start : start + limits.WRITE_GROUP])
            fatal = [fault for fault in batch.faults if fault.reach is Reach.BATCH]
            if fatal:
                lost = [proposal for proposal in poll[start:] if not aspects[proposal.aspect].timeseries]
                return faults + [replace(fault, lost_with=lost) for fault in fatal]
            faults += self._commit(batch)
        return faults

    def _run_index_rules(self, changes: Sequence[ChangeLogEntry]) -> Batch:
        """Run the `on_index` rules on some changes, and return the uncommitted batch of what they write."""
        batch = Batch(self.schema, self.store, self.clock())
        for change in changes:
            if change.aspect.name not in RULES:
                continue
            for rule in RULES[change.aspect.name].on_index:
                for result in rule(change, batch.transaction, self.schema):
                    if isinstance(result, RuleViolation):
                        batch.add_fault(result, change.row.proposal, Reach.INDEX)
                    else:
                        batch.write_side_effect(result, change.row.proposal)
        batch.finish()
        return batch

    def _log_points(self, proposals: Sequence[Proposal], run_id: str | None = None) -> None:
        """Log the timeseries points among some proposals for the indexer.

        Points bypass the consumer, which only creates their entity.
        """
        aspects = self.schema.aspects
        now = self.clock()
        for proposal in proposals:
            aspect = aspects[proposal.aspect]
            if aspect.timeseries and proposal.size <= limits.VALUE_BYTES:
                row = Row(proposal.value, proposal, True, run_id or get_run_id(proposal), now, now)
                self.unindexed_points.append(ChangeLogEntry(proposal.urn, aspect, row))

    def _commit(self, batch: Batch) -> list[Fault]:
        """Store a batch, log its changes for the indexer, and return its faults."""
        batch.transaction.commit()
        self.unindexed += batch.changes.values()
        return batch.faults
