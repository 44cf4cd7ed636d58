"""A stand-in that a test can make misbehave, and a simulated clock that paces its consumer."""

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
        """Let `respond(request, honest_response)` answer the requests that match."""
        honest = self.respond
        self.respond = lambda request: (
            respond(request, honest(request)) if matches(request) else honest(request)
        )

    def edit(self, matches, change):
        """Let `change` edit the JSON of an honest answer."""

        def respond(request, response):
            change(document := json.loads(response.body))
            return Response.json(document)

        self.answer(matches, respond)

    def edit_entity(self, urn, change):
        """Let `change` edit the aspects that /entitiesV2 returns for a URN, once it has more than a key."""

        def matches(request):
            return unquote(request.path) == f"/entitiesV2/{urn}"

        self.edit(matches, lambda entity: len(entity["aspects"]) > 1 and change(entity["aspects"]))

    def edit_page(self, urn, relationship, change):
        """Let `change` edit each page that /relationships returns for one edge set."""

        def matches(request):
            query = parse_qs(request.query)
            return (query.get("urn"), query.get("types")) == ([urn], [relationship])

        self.edit(matches, change)

    def on_ingestion(self, number, consume):
        """Let `consume(honest, batch)` take over that ingestion's batch."""
        honest = self.consume
        self.consume = lambda batch: (
            consume(honest, batch) if self.ingestions + 1 == number else honest(batch)
        )

    def change_value(self, urn, aspect, **fields):
        """Overwrite some fields of a stored aspect."""
        with self.lock:
            row = self.gms.store.row(urn, aspect)
            self.gms.store.put(urn, aspect, replace(row, value=row.value | fields))

    def change_graph(self, add=(), remove=()):
        """Add and remove edges, each given as (source, type, target)."""
        with self.lock:
            self.gms.graph.update(add=[Edge(*edge) for edge in add], remove=[Edge(*edge) for edge in remove])

    def after_indexing(self, ingestion, act):
        """Call `act()` while that ingestion still counts in the indexer's lag."""
        honest = self.index

        def index():
            faults = honest()
            if self.ingestions == ingestion:
                act()
            return faults

        self.index = index


class SimulatedTime(Clock):
    """A clock that moves only while the gate sleeps, when the stand-in consumes `rate` proposals a second."""

    def __init__(self, rate=10**6):
        self.time = 0.0
        self.rate = rate
        self._server = None
        self._allowed = 0  # how many proposals the time that has passed lets the consumer store in all
        self._wanted = 0  # how many it will have stored after the batch that it is waiting with

    def now(self):
        return self.time

    def pace(self, server):
        """Make the server's consumer wait with each batch until enough simulated time has passed."""

        def consume(batch):
            with server.lock:
                self._wanted = server.consumers.stored + len(batch)
                server.lock.notify_all()
                server.lock.wait_for(lambda: self._wanted <= self._allowed or server.stopping.is_set())
            return honest(batch)

        self._server = server
        honest = server.consume
        server.consume = consume

    def sleep(self, seconds):
        """Advance the clock, and wait until the consumer has done all that the new time allows."""
        self.time += seconds
        if server := self._server:
            consumers = server.consumers
            with server.lock:
                self._allowed = min(self._allowed + self.rate * seconds, consumers.produced)
                consumers.hurry()
                server.lock.notify_all()
                server.lock.wait_for(
                    lambda: consumers.indexed == consumers.produced or self._wanted > self._allowed
                )


def route(prefix):
    """Return a test of whether a request's path begins with the prefix."""
    return lambda request: request.path.startswith(prefix)
