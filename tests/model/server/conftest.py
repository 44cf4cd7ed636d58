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
        requests, failed = requests_of(list(records), self.schema, f"run-{next(self._runs)}")
        assert not failed, "the CLI would not send this"
        return [proposal for request in requests for proposal in request]

    def send(self, *records):
        """One request, through all three stages. Returns its status and its faults."""
        receipt = self.accept(self.request(*records))
        return receipt.status, receipt.faults + self.consume(receipt.queued) + self.index()

    def load(self, *records):
        assert self.send(*records) == (200, [])

    def foresee(self, *requests):
        """What `check` learns of a file that travels in these requests."""
        proposals = iter(self.request(*(record for records in requests for record in records)))
        cut = [[next(proposals) for _ in records] for records in requests]
        for number, request in enumerate(cut):
            for proposal in request:
                proposal.request = number
        return self.ingest(cut)

    def value(self, urn, aspect):
        return self.store.value(urn, aspect)

    def targets(self, urn):
        return sorted((edge.type, edge.target) for edge in self.graph.outgoing(urn))


@pytest.fixture
def gms(schema):
    return Server(schema)
