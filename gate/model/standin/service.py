"""The model at work: writes come from many threads, and the consumers follow on one of their own."""

import secrets
import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Literal

from gate.findings import Code, GateError
from gate.model.client.document import Document
from gate.model.schema import urns
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.model.server.batch import Batch
from gate.model.server.faults import Fault, Reach
from gate.model.server.request import Receipt
from gate.model.server.server import ServerModel
from gate.model.server.store import NO_RUN_ID, Row, Value
from gate.model.standin import start_up
from gate.model.standin.consumers import Consumers
from gate.model.standin.errors import HttpError
from gate.model.standin.journal import Journal
from gate.model.standin.search.scrolls import Scrolls
from gate.model.standin.traffic import Traffic
from gate.step import findings_of

# Rest.li's proposals drop a bad URN silently; its snapshots and OpenAPI refuse it.
Door = Literal["proposals", "snapshot", "openapi"]


class Refused(HttpError):
    """A write that the model refused, and whose faults are noted."""

    def __init__(self, fault: Fault) -> None:
        where = " ".join(filter(None, (fault.culprit.urn, fault.culprit.aspect, fault.path)))
        super().__init__(fault.status, f"{where}: {fault.message}")


class Service:
    """To inject a fault, override `consume` or `index`, or change `gms` while holding `lock`."""

    catch_up_seconds: float = 10  # how long a read waits for consumers that make no progress

    def __init__(self, schema: Schema, clock: Callable[[], float]) -> None:
        self.schema = schema
        self.lock = threading.Condition()
        self.consumers = Consumers(
            self.lock, lambda batch: self._stage(lambda: self.consume(batch)), lambda: self._stage(self.index)
        )
        self.stopping = self.consumers.stopping  # an override that stalls should wait on this
        self.journal = Journal()
        self._clock = clock
        self._started = int(clock() * 1000)
        self.reset()

    def reset(self) -> None:
        with self.lock:
            self.drain()
            self.gms = ServerModel(self.schema, lambda: int(self._clock() * 1000))
            self.preloaded = self.gms.fork()  # what a replay would start from
            self.traffic, self.scrolls = Traffic(), Scrolls()

    def preload(self, document: Document, allow: Collection[Code] = ()) -> None:
        """Stores a file as the official CLI's ingestion would, whole or not at all. It is no traffic."""
        from gate.model.client.sending import send

        sending = send(document, self.schema)
        with self.lock:
            self.drain()
            trial = self.gms.fork()
            findings = sending.findings + [fault.finding() for fault in trial.ingest(sending.requests)]
            if errors := [each for each in findings if each.severity == "error" and each.code not in allow]:
                raise GateError(
                    replace(each, file=document.name, line=_line(document, each.record)) for each in errors
                )
            if not any(sending.requests):
                raise Code.NO_RECORDS.error("there is no metadata to preload", file=document.name)
            self.gms, self.preloaded = trial, trial.fork()

    def drain(self, seconds: float = 60) -> bool:
        """Waits until the consumers are idle. False if they stood still for that long."""
        with self.lock:
            return self.consumers.catch_up(seconds)

    def faults(self) -> list[Fault]:
        """Every certain refusal and loss so far."""
        with self.lock:
            return [
                each for each in self.traffic.faults if each.severity == "error" and not each.already_stored
            ]

    def unmodelled(self) -> list[str]:
        with self.lock:
            return list(self.traffic.unmodelled)

    def log(self) -> str:
        return self.journal.text()

    def consume(self, batch: Sequence[Proposal]) -> list[Fault]:
        """Stores one asynchronous request."""
        with self.lock:
            return self.gms.consume(batch)

    def index(self) -> list[Fault]:
        with self.lock:
            return self.gms.index()

    # The rest is for the routes, which hold the lock.

    def read(self, urn: str, aspects: Collection[str] = ()) -> dict[str, Row]:
        """Those versioned aspects, or all."""
        rows = self.gms.read(urn)
        for name in start_up.aspect_names(urn, self.schema):
            if name not in rows and (not aspects or name in aspects):
                value = start_up.value(urn, name, self.schema) or {}
                cause = Proposal(urn, urns.entity_type(urn), name, value=value)
                rows[name] = Row(value, cause, False, NO_RUN_ID, self._started, self._started)
        self.traffic.note_read(urn, aspects or rows)
        return {name: rows[name] for name in aspects if name in rows} if aspects else rows

    def write(
        self,
        request: Sequence[Proposal],
        door: Door = "proposals",
        *,
        queued: bool = False,
        trace_id: str = "",
    ) -> str:
        """Returns the id of the write's trace, which is a new one unless it is given."""
        if not queued:
            self.consumers.catch_up(self.catch_up_seconds)
        self.traffic.number(request)
        receipt = self._receipt(request, door, queued)
        refusal = receipt.refusal
        if refusal and refusal.status == 500 and self.traffic.is_retry(request, refusal):
            raise Refused(refusal)
        trace_id = trace_id or self.new_trace_id()
        self.traffic.note_write(request, trace_id, queued=queued)
        self._note(receipt.faults)
        if queued and receipt.queued:
            self.consumers.submit(receipt.queued)
        elif receipt.queued:
            self._stage(self.index)
        if refusal:
            raise Refused(refusal)
        return trace_id

    def rewrite(self, urn: str, aspect: str, value: Value) -> None:
        """Stores the outcome of the server's own patch of a stored aspect, which no validator refuses.

        It is noted as a write of the whole value, so that a recording ends in the same state.
        """
        proposal, now = Proposal(urn, urns.entity_type(urn), aspect, value=value), self.gms.clock()
        self.traffic.number([proposal])
        self.traffic.note_read(urn, [aspect])
        self.traffic.note_write([proposal], self.new_trace_id(), queued=False)
        batch, row = Batch(self.schema, self.gms.store, now), Row(value, proposal, True, NO_RUN_ID, now, now)
        batch.link_to_earlier(urn, aspect, self.gms.store.rows(urn)[aspect], row, changes=True)
        batch.stage(urn, self.schema.aspects[aspect], row)
        batch.transaction.commit()
        self.gms.unindexed += batch.changes.values()
        self._stage(self.index)

    def new_trace_id(self) -> str:
        """Its first half is the time in microseconds, which the SDK reads."""
        return f"{self.gms.clock() * 1000:016x}{secrets.token_hex(8)}"

    def _receipt(self, request: Sequence[Proposal], door: Door, queued: bool) -> Receipt:
        checked = () if door == "proposals" else request
        if misnamed := [each for each in checked if self.schema.urns.as_entity(each.urn)]:
            faults = self.gms.accept(misnamed).faults
            faults = [replace(each, reach=Reach.REQUEST, status=400, lost_with=request) for each in faults]
            return Receipt(400, [], faults)
        receipt = self.gms.accept(request) if queued else self.gms.write(request)
        if door == "openapi" and receipt.status == 422:
            return Receipt(400, [], [replace(fault, status=400) for fault in receipt.faults])
        return receipt

    def _stage(self, work: Callable[[], Iterable[Fault] | None]) -> None:
        try:
            faults = work() or ()
        except Exception as error:
            self.crashed(error)
        else:
            with self.lock:
                self._note(faults)

    def _note(self, faults: Iterable[Fault]) -> None:
        for fault in faults:
            self.traffic.faults.append(fault)
            self.journal.write_fault(fault)

    def crashed(self, error: Exception) -> None:
        """A fault of the stand-in's own must not pass for a write that was kept."""
        self.journal.write("ERROR", f"The stand-in failed: {error!r}")
        with self.lock:
            self.traffic.mishaps += findings_of(error)


def _line(document: Document, record: int | None) -> int | None:
    return None if record is None else document.line(record)
