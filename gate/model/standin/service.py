"""Runs the model of the server for many threads: one for each connection, and one for the consumers."""

import secrets
import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

from gate.findings import Code, GateError
from gate.model.client.document import Document
from gate.model.schema import urns
from gate.model.schema.conform import conform
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.model.server import built_in
from gate.model.server.batch import Batch
from gate.model.server.faults import Fault, Reach, RuleViolation
from gate.model.server.registry import ChangeLogEntry
from gate.model.server.request import Receipt
from gate.model.server.server import ServerModel
from gate.model.server.store import NO_RUN_ID, Row, Value
from gate.model.standin.consumers import Consumers
from gate.model.standin.journal import Journal
from gate.model.standin.search.scrolls import Scrolls
from gate.model.standin.traffic import Traffic
from gate.model.standin.wire import HttpError, to_json
from gate.step import findings_from_error

# The API through which a write arrives: Rest.li's proposals or snapshots, OpenAPI's routes for a batch or for
# one aspect, or OpenAPI v1. They refuse bad writes in different ways; see `Service._submit_to_model`.
WriteApi = Literal["proposals", "snapshot", "openapi", "openapi-aspect", "openapi-v1"]
# The statuses that an API gives in place of the model's, which are Rest.li's.
_OTHER_STATUSES = {"openapi": {422: 400}, "openapi-aspect": {422: 400}, "openapi-v1": {412: 500, 422: 500}}


class WriteRefused(HttpError):
    """Ends a write that the model refused. Its faults are already recorded in the traffic."""

    def __init__(self, fault: Fault) -> None:
        place = " ".join(part for part in (fault.culprit.urn, fault.culprit.aspect, fault.path) if part)
        super().__init__(fault.status, f"{place}: {fault.message}")


def build_upsert(urn: str, aspect: str, value: Any, system_metadata: Value | None = None) -> Proposal:
    """Build an UPSERT proposal for a decoded value, with the size that the value has as JSON."""
    size = len(to_json(value))
    return Proposal(
        urn, urns.entity_type(urn), aspect, value=value, size=size, system_metadata=system_metadata
    )


class Service:
    """The stand-in without HTTP: the model, its consumers, and the record of what clients did.

    To inject a fault, override `consume` or `index`, or change `gms` while holding `lock`.
    """

    catch_up_seconds: float = 10  # how long a read waits for consumers that make no progress

    def __init__(self, schema: Schema, clock: Callable[[], float]) -> None:
        self.schema = schema
        self.lock = threading.Condition()
        self.consumers = Consumers(
            self.lock,
            store=lambda batch: self._run_stage(lambda: self.consume(batch)),
            index=lambda: self._run_stage(self.index),
        )
        self.stopping = self.consumers.stopping  # An override that stalls should wait on this event.
        self.journal = Journal()
        self._clock = clock
        self._started = int(clock() * 1000)
        self._built_in_changes = _list_built_in_changes(schema)
        self.reset()

    def reset(self) -> None:
        """Wait for the queued writes, and then forget all metadata, traffic and open scrolls."""
        with self.lock:
            self.drain()
            self.gms = ServerModel(self.schema, lambda: int(self._clock() * 1000), self._started)
            self.gms.graph.index(self._built_in_changes)
            self.preloaded = self.gms.fork()  # the state that a replay of the traffic would start from
            self.traffic = Traffic()
            self.scrolls = Scrolls()

    def preload(self, document: Document, allow: Collection[Code] = ()) -> None:
        """Fill the stand-in with a metadata file's contents, as if the official CLI had ingested it.

        This does not count among the clients' writes. Raise GateError, and store nothing, if the file is
        empty or has an error whose code is not in `allow`.
        """
        from gate.model.client.sending import send  # The stand-in starts sooner without it.

        sending = send(document, self.schema)
        with self.lock:
            self.drain()
            trial = self.gms.fork()
            findings = sending.findings + [fault.finding() for fault in trial.ingest(sending.requests)]
            errors = [found for found in findings if found.severity == "error" and found.code not in allow]
            if errors:
                raise GateError(map(document.place, errors))
            if not any(sending.requests):
                raise Code.NO_RECORDS.error("there is no metadata to preload", file=document.name)
            self.gms = trial
            self.preloaded = trial.fork()

    def drain(self, seconds: float = 60) -> bool:
        """Wait until the queued writes are indexed. Return False after `seconds` without progress."""
        with self.lock:
            return self.consumers.catch_up(seconds)

    def faults(self) -> list[Fault]:
        """Return the errors by which the clients' writes have been refused or lost so far.

        A write whose value equals the one already stored loses nothing, and is left out.
        """
        with self.lock:
            faults = self.traffic.faults
            return [fault for fault in faults if fault.severity == "error" and not fault.already_stored]

    def unmodelled(self) -> list[str]:
        """Return the message of each distinct request that got HTTP 501."""
        with self.lock:
            return list(self.traffic.unmodelled)

    def log(self) -> str:
        """Return the newest lines of the server's log."""
        return self.journal.text()

    def consume(self, batch: Sequence[Proposal]) -> list[Fault]:
        """Store one asynchronous request, as GMS's MCP consumer does, and return what was lost."""
        with self.lock:
            return self.gms.consume(batch)

    def index(self) -> list[Fault]:
        """Index the stored changes, as GMS's MCL consumer does, and return what could not be indexed."""
        with self.lock:
            return self.gms.index()

    def record_crash(self, error: Exception) -> None:
        """Turn an exception in the stand-in itself into a finding, so that no lost write can pass."""
        self.journal.write("ERROR", f"The stand-in failed: {error!r}")
        with self.lock:
            self.traffic.mishaps += findings_from_error(error)

    # The methods below are for the routes, which hold the lock.

    def read(self, urn: str, aspects: Collection[str] = ()) -> dict[str, Row]:
        """Return an entity's named versioned aspects, or all if none is named, by aspect name.

        They are remembered as read, so that overwriting one later counts as deliberate.
        """
        rows = self.gms.read(urn)
        self.traffic.record_read(urn, aspects or rows)
        return {name: rows[name] for name in aspects if name in rows} if aspects else rows

    def write(
        self,
        request: Sequence[Proposal],
        api: WriteApi = "proposals",
        *,
        queued: bool = False,
        trace_id: str = "",
    ) -> str:
        """Store one request's proposals, or queue them for the consumers, and record the write.

        Return the trace id, which is new unless one is given. Raise WriteRefused if the model refuses.
        """
        if not queued:
            self.consumers.catch_up(self.catch_up_seconds)
        self.traffic.assign_numbers(request)
        receipt = self._submit_to_model(request, api, queued)
        refusal = receipt.refusal
        if refusal and refusal.status == 500:
            # The SDK retries a request that got a 500. Only the first attempt is recorded.
            is_first_attempt = self.traffic.remember_failure(request, refusal)
            if not is_first_attempt:
                raise WriteRefused(refusal)
        trace_id = trace_id or self.new_trace_id()
        self.traffic.record_write(request, trace_id, queued=queued)
        self._record_faults(receipt.faults)
        if queued and receipt.queued:
            self.consumers.submit(receipt.queued)
        elif receipt.queued:
            self._run_stage(self.index)
        if refusal:
            raise WriteRefused(refusal)
        return trace_id

    def drop(self, request: Sequence[Proposal], reason: str) -> None:
        """Record writes that GMS ignores, although it answers their request with success."""
        self.traffic.assign_numbers(request)
        self.traffic.record_write(request, self.new_trace_id(), queued=False)
        self._record_faults(RuleViolation(reason).to_fault(write, Reach.SKIPPED) for write in request)

    def write_unvalidated(self, urn: str, aspect: str, value: Value) -> None:
        """Replace a stored aspect without running the validators, as GMS does when it patches one itself.

        It is recorded as a write of the whole value, so that a recording ends in the same state.
        """
        proposal = Proposal(urn, urns.entity_type(urn), aspect, value=value)
        now = self.gms.clock()
        self.traffic.assign_numbers([proposal])
        self.traffic.record_read(urn, [aspect])
        self.traffic.record_write([proposal], self.new_trace_id(), queued=False)
        batch = Batch(self.schema, self.gms.store, now)
        row = Row(value, proposal, True, NO_RUN_ID, now, now)
        batch.link_to_earlier(urn, aspect, self.gms.store.rows(urn)[aspect], row, changes=True)
        batch.stage(urn, self.schema.aspects[aspect], row)
        batch.transaction.commit()
        self.gms.unindexed += batch.changes.values()
        self._run_stage(self.index)

    def new_trace_id(self) -> str:
        """Make a trace id. Its first half is the time in microseconds, which the SDK reads."""
        return f"{self.gms.clock() * 1000:016x}{secrets.token_hex(8)}"

    def _submit_to_model(self, request: Sequence[Proposal], api: WriteApi, queued: bool) -> Receipt:
        """Have the server model store or accept a request's proposals, and return its status and faults.

        Rest.li's proposals and OpenAPI v1 silently drop a write with a bad URN, but under any other `api` it
        fails the whole request with 400. OpenAPI v1 and the routes for one aspect check the schema before
        they answer, even if the write is asynchronous.
        """
        if api not in ("proposals", "openapi-v1"):
            with_bad_urn = [proposal for proposal in request if self.schema.urns.as_entity(proposal.urn)]
            if with_bad_urn:
                faults = self.gms.accept(with_bad_urn).faults
                faults = [
                    replace(fault, reach=Reach.REQUEST, status=400, lost_with=request) for fault in faults
                ]
                return Receipt(400, [], faults)
        if api in ("openapi-aspect", "openapi-v1") and (faults := self._find_schema_faults(request)):
            receipt = Receipt(faults[0].status, [], faults)
        else:
            receipt = self.gms.accept(request) if queued else self.gms.write(request)
        if status := _OTHER_STATUSES.get(api, {}).get(receipt.status):
            return Receipt(status, [], [replace(fault, status=status) for fault in receipt.faults])
        return receipt

    def _find_schema_faults(self, request: Sequence[Proposal]) -> list[Fault]:
        """Return a refusal of the whole request for each place where a whole value breaks the schema."""
        faults = []
        for write in request:
            aspect = self.schema.aspects.get(write.aspect)
            if aspect and write.change_type != "PATCH" and isinstance(write.value, dict):
                for error in conform(aspect, write.value).faults:
                    faults.append(RuleViolation.from_finding(error).to_fault(write, Reach.REQUEST, request))
        return faults

    def _run_stage(self, stage: Callable[[], Iterable[Fault] | None]) -> None:
        """Run `consume` or `index`, and record the faults that it returns or the exception that it raises."""
        try:
            faults = stage() or ()
        except Exception as error:
            self.record_crash(error)
        else:
            with self.lock:
                self._record_faults(faults)

    def _record_faults(self, faults: Iterable[Fault]) -> None:
        """Add these faults of writes to the list from which findings are made, and to the server's log."""
        for fault in faults:
            self.traffic.faults.append(fault)
            self.journal.write_fault(fault)


def _list_built_in_changes(schema: Schema) -> list[ChangeLogEntry]:
    """Return the changes from which the graph gets the edges of the built-in entities."""
    store = built_in.create_store(schema, 0)
    return [
        ChangeLogEntry(urn, schema.aspects[name], row)
        for urn in store.built_in_urns
        if urns.entity_type(urn) in built_in.TYPES_WITH_EDGES
        for name, row in store.rows(urn).items()
    ]
