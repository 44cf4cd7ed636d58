"""The `gms` fixture: the model of the server, with a sender in front of it."""

from itertools import count

import pytest

from gate.model.server.server import ServerModel
from tests.model.server.replay import NOW, requests_of


class Server(ServerModel):
    """The model, with a sender that turns records into the CLI's requests."""

    def __init__(self, schema):
        super().__init__(schema, lambda: NOW)
        self._runs = count(1)

    def request(self, *records):
        """Return the proposals that the CLI would send for these records, under a new run id."""
        requests, failed = requests_of(list(records), self.schema, f"run-{next(self._runs)}")
        assert not failed, "the CLI would not send this"
        return [proposal for request in requests for proposal in request]

    def send(self, *records):
        """Take one request through all three stages, and return its HTTP status and its faults."""
        receipt = self.accept(self.request(*records))
        return receipt.status, receipt.faults + self.consume(receipt.queued) + self.index()

    def assert_stores(self, *records):
        """Send one request, and assert that it is answered with 200 and has no fault."""
        assert self.send(*records) == (200, [])

    def predict(self, *requests):
        """Return the faults that `check` finds in a file that travels in these requests."""
        proposals = iter(self.request(*(record for records in requests for record in records)))
        cut = [[next(proposals) for _ in records] for records in requests]
        for number, request in enumerate(cut):
            for proposal in request:
                proposal.request = number
        return self.ingest(cut)

    def value(self, urn, aspect):
        return self.store.value(urn, aspect)

    def targets(self, urn):
        """Return the type and the target of each edge that starts at an entity, sorted."""
        return sorted((edge.type, edge.target) for edge in self.graph.outgoing(urn))


@pytest.fixture
def gms(schema):
    return Server(schema)
