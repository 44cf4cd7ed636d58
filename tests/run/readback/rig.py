"""A reader and a stand-in, without the CLI or the engine around them."""

from gate.checks.losses.analysis import analyse
from gate.compose.server import ComposeServer
from gate.model.client.document import Document
from gate.model.client.sending import send
from gate.run.readback.gms import GmsClient
from gate.run.readback.http import Http
from gate.run.readback.reader import Reader


class Rig:
    """Acts as both the reader's `Server`, with a real stack's timings, and its `Step`."""

    poll_seconds, settle_seconds = ComposeServer.poll_seconds, ComposeServer.settle_seconds
    lag_is_exact = False
    dead = None

    def __init__(self, stand_in):
        self.stand_in, self.url, self.log = stand_in, stand_in.url, stand_in.log
        self.gms = GmsClient(Http(stand_in.url, 2**24))
        self.said, self.requests = [], []
        self.progress = self.said.append
        stand_in.answer(self.requests.append, None)

    def trouble(self):
        return self.dead

    def send(self, records, run_id="first"):
        """Queue the records on the stand-in, in the requests that the official CLI would make."""
        for request in send(Document.of(records), self.stand_in.schema).requests:
            for proposal in request:
                proposal.system_metadata = {"runId": run_id}
            with self.stand_in.lock:
                self.stand_in.write(request, queued=True)

    def reader(self, records, exact=False, **deadlines):
        """Return a reader that expects these records, without sending them."""
        schema = self.stand_in.schema
        expected = analyse(Document.of(records), schema).expected
        deadlines = {"aspect_seconds": 30, "index_seconds": 90} | deadlines
        return Reader(self.gms, self, expected, schema, exact=exact, **deadlines)

    def ingest(self, records, exact=False):
        """Send the records, and return a reader that expects them."""
        self.send(records)
        return self.reader(records, exact)

    def trickle(self, records, exact=False):
        """Like `ingest`, but send each record in a request, and so in a consumer batch, of its own."""
        for record in records:
            self.send([record])
        return self.reader(records, exact)

    def asked(self, prefix):
        """Return the requests so far whose path begins with the prefix."""
        return [request for request in self.requests if request.path.startswith(prefix)]


def topic(name):
    return f"urn:li:dataset:(urn:li:dataPlatform:kafka,{name},PROD)"


def codes(reading):
    return {str(finding.code) for finding in reading.findings}
