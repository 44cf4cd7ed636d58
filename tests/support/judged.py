"""A stand-in that plays the real server behind a front, and the push that judges what it is sent."""

import json
from contextlib import ExitStack, closing
from types import SimpleNamespace

from gate.model.standin import Response, StandIn
from gate.model.standin.service import build_upsert
from gate.run.real.front import Front
from gate.run.real.push import RealPush
from tests.support.records import as_text
from tests.support.wire import Client

STEP = SimpleNamespace(progress=lambda text: None)


class PlayedServer(StandIn):
    """Plays DataHub. It can drop writes, keep what the model loses, and answer what the stand-in cannot."""

    def __init__(self, schema):
        super().__init__(schema)
        self.drops = lambda proposal: False
        self.answers = []  # each gives the response to a request, or None to pass it on
        self.troubled = None
        self.log_text = ""

    def write(self, request, *arguments, **options):
        return super().write([write for write in request if not self.drops(write)], *arguments, **options)

    def respond(self, request):
        for answer in self.answers:
            if response := answer(request):
                return response
        return super().respond(request)

    def answer_once(self, response, act=lambda: None):
        """Give the next request that is no GET this response, after calling `act`."""

        def answer(request):
            if request.method == "GET":
                return None
            self.answers.remove(answer)
            with self.lock:
                self.drain()
                act()
            return response if isinstance(response, Response) else Response.json(response)

        self.answers.append(answer)

    def store(self, urn, aspect, value):
        """Store a value as a resolver of DataHub's would."""
        with self.lock:
            StandIn.write(self, [build_upsert(urn, aspect, value)])

    def as_server(self):
        """Return the `Server` through which the gate watches it."""
        return SimpleNamespace(
            url=self.url,
            poll_seconds=0.01,
            settle_seconds=0,
            lag_is_exact=True,
            trouble=lambda: self.troubled,
            log=lambda: self.log_text or self.log(),
        )


class Judged(ExitStack):
    """A client, a front, a played server and the push that reads it back."""

    def __init__(self, schema, rules_apply=True, **server_traits):
        super().__init__()
        self.real = self.enter_context(PlayedServer(schema))
        self.front = self.enter_context(Front())
        self.front.open(self.real.url)
        server = self.real.as_server()
        vars(server).update(server_traits)
        self.push = self.enter_context(closing(RealPush(server, schema, rules_apply=rules_apply)))
        self.client = Client(self.front)
        self.callback(self.client.connection.close)

    def send(self, *records, queued=True, run="run"):
        """Post records of a metadata file in one request, and return the status."""
        return self.client.post(*map(on_the_wire, records), run=run, queued=queued).status

    def caught_up(self):
        self.push.add(self.front.take_exchanges())
        return self.push

    def review(self):
        return self.caught_up().review(STEP)

    def codes(self, severity="error"):
        return [str(found.code) for found in self.review().findings if found.severity == severity]


def on_the_wire(record):
    is_patch = record["changeType"] == "PATCH"
    return as_text(record, "application/json-patch+json" if is_patch else "application/json")


def everything_shown(review):
    """Return all the text that a review would put before a user."""
    findings = json.dumps([finding.to_json() for finding in review.findings])
    return findings + "".join(review.notes) + (review.disagreements or b"").decode()
