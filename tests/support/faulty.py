import json
from dataclasses import replace
from urllib.parse import parse_qs, unquote

from gate.host.waiting import Clock
from gate.model.server.graph import Edge
from gate.model.standin import Response, StandIn


class Faulty(StandIn):
    """The stand-in, with the means for a test to make it misbehave."""

    catch_up_seconds = 0  # as on GMS, a read does not wait for the consumers
    ingestions = 0

    def consume(self, batch):
        self.ingestions += 1
        return super().consume(batch)

    def answer(self, matches, respond):
        """Lets `respond(request, honest_response)` answer the requests that match."""
        honest = self.respond
        self.respond = lambda request: (
            respond(request, honest(request)) if matches(request) else honest(request)
        )

    def edit(self, matches, change):
        """Lets `change` edit the JSON of an honest answer."""

        def respond(request, response):
            change(document := json.loads(response.body))
            return Response.json(document)

        self.answer(matches, respond)

    def edit_entity(self, urn, change):
        def matches(request):
            return unquote(request.path) == f"/entitiesV2/{urn}"

        self.edit(matches, lambda entity: len(entity["aspects"]) > 1 and change(entity["aspects"]))

    def edit_page(self, urn, relationship, change):
        def matches(request):
            query = parse_qs(request.query)
            return (query.get("urn"), query.get("types")) == ([urn], [relationship])

        self.edit(matches, change)

    def on_ingestion(self, number, consume):
        """Lets `consume(honest, batch)` take over that ingestion's batch."""
        honest = self.consume
        self.consume = lambda batch: (
            consume(honest, batch) if self.ingestions + 1 == number else honest(batch)
        )

    def change_value(self, urn, aspect, **fields):
        with self.lock:
            row = self.gms.store.row(urn, aspect)
            self.gms.store.put(urn, aspect, replace(row, value=row.value | fields))

    def change_graph(self, add=(), remove=()):
        with self.lock:
            self.gms.graph.update(add=[Edge(*each) for each in add], remove=[Edge(*each) for each in remove])

    def after_indexing(self, ingestion, act):
        """Calls `act()` while that ingestion still counts in the indexer's lag."""
        honest = self.index

        def index():
            faults = honest()
            if self.ingestions == ingestion:
                act()
            return faults

        self.index = index


class SimulatedTime(Clock):
    """Passes only while the gate sleeps. Meanwhile the stand-in consumes `rate` proposals a second."""

    def __init__(self, rate=10**6):
        self.time, self.rate = 0.0, rate
        self._server, self._paid_for, self._wanted = None, 0, 0

    def now(self):
        return self.time

    def pace(self, server):
        def consume(batch):
            with server.lock:
                self._wanted = server.consumers.stored + len(batch)
                server.lock.notify_all()
                server.lock.wait_for(lambda: self._wanted <= self._paid_for or server.stopping.is_set())
            return honest(batch)

        self._server, honest, server.consume = server, server.consume, consume

    def sleep(self, seconds):
        self.time += seconds
        if server := self._server:
            consumers = server.consumers
            with server.lock:
                self._paid_for = min(self._paid_for + self.rate * seconds, consumers.produced)
                consumers.hurry()
                server.lock.notify_all()
                server.lock.wait_for(
                    lambda: consumers.indexed == consumers.produced or self._wanted > self._paid_for
                )


def route(prefix):
    return lambda request: request.path.startswith(prefix)
