import json
import threading
from urllib.parse import parse_qs, unquote

from gate._standin import Response, StandIn


class Faulty(StandIn):
    """The stand-in, with the means for a test to make it misbehave."""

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

    def when_the_cli_has_returned(self):
        """Blocks until the gate makes its next read."""
        reading = threading.Event()
        self.answer(route("/entitiesV2"), lambda request, response: reading.set() or response)
        while not (reading.wait(0.05) or self.stopping.is_set()):
            pass


def route(prefix):
    return lambda request: request.path.startswith(prefix)
