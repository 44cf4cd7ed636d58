"""Reads one file back after an ingestion: its aspects, then again once GMS has settled, then the index."""

from collections.abc import Iterable
from dataclasses import dataclass

from gate.checks.losses.expected import Expected
from gate.findings import Code, Finding
from gate.model.schema.types import Schema
from gate.run.readback.aspects import AspectReader, AspectReading
from gate.run.readback.catalog import CatalogReader, StoredCatalog
from gate.run.readback.consumers import ConsumerLag
from gate.run.readback.gms import GmsClient
from gate.run.readback.index import IndexReader, IndexReading, get_topics
from gate.run.readback.polling import Poller
from gate.server import Server
from gate.step import Step
from gate.values import AspectKey

# A file with fewer aspects is read only by the requests that are known to work on the official images.
FEWEST_ASPECTS_TO_BATCH = 200


@dataclass(frozen=True)
class Settled:
    """The outcome of waiting for GMS's consumers and reading the aspects again."""

    drained: bool  # every consumer reported a lag of 0
    aspects: AspectReading
    findings: list[Finding]  # these include the findings of `aspects`


class Reader:
    """Compares what one server has stored with what one file should have left there.

    Under an exact profile the deadlines are fixed. Otherwise they count only the time without progress.
    """

    def __init__(
        self,
        gms: GmsClient,
        server: Server,
        expected: Expected,
        schema: Schema,
        *,
        exact: bool,
        aspect_seconds: float,
        index_seconds: float,
    ) -> None:
        self._gms = gms
        self._server = server
        self._expected = expected
        self._schema = schema
        self._batching = not exact and len(expected.aspects) >= FEWEST_ASPECTS_TO_BATCH
        # The longer deadline, because a lag stands still until a whole consumer batch is committed.
        self._drain_seconds = index_seconds if exact else max(aspect_seconds, index_seconds)
        self._consumers = ConsumerLag(gms, server, self._drain_seconds, fixed=exact)
        self._aspect_poller = Poller(server, self._consumers, aspect_seconds, fixed=exact)
        self._index_poller = Poller(server, self._consumers, index_seconds, fixed=exact)

    def read_aspects(self, step: Step, before_replay: AspectReading | None = None) -> AspectReading:
        """Poll GMS until the file's versioned aspects are as expected or time runs out, and return them.

        The result has a finding for each that is missing or wrong. After a replay, pass the first ingestion's
        result as `before_replay`, or this could pass before GMS has processed the replay.
        """
        stored_before = before_replay.stored if before_replay else {}
        aspects = AspectReader(self._gms, self._expected.aspects, self._schema, self._batching, stored_before)
        return aspects.build_reading(self._aspect_poller.poll(aspects, step), self._server.log)

    def settle(self, step: Step) -> Settled:
        """Wait for GMS's Kafka consumers and search index to catch up, and verify the aspects again.

        They are read again because a value may have been right only for a moment. A consumer that still has
        messages waiting is a finding too.
        """
        backlog = self._consumers.settle(get_topics(self._expected), step)
        findings = []
        if backlog and backlog.waiting:
            findings.append(Code.CONSUMERS_LAGGING.finding(f"{backlog} after {self._drain_seconds:g} s"))
        aspects = self.read_aspects(step)
        return Settled(backlog is None, aspects, findings + aspects.findings)

    def read_index(self, step: Step, before_replay: IndexReading | None = None) -> IndexReading:
        """Poll GMS until the file's edges and timeseries points are as expected or time runs out.

        Return them, with a finding for each that is wrong. After a replay, pass the first ingestion's result
        as `before_replay`, so that the points must have been written again.
        """
        run_ids_before = before_replay.run_ids if before_replay else {}
        index = IndexReader(self._gms, self._expected, self._batching, run_ids_before)
        return index.build_reading(self._index_poller.poll(index, step), self._server.log)

    def read_catalog(self, urns: Iterable[str], series: Iterable[AspectKey], step: Step) -> StoredCatalog:
        """Read from GMS all versioned aspects of these URNs and all points of these timeseries aspects.

        Nothing is compared, and it does not matter who wrote them.
        """
        entities = CatalogReader(self._gms, urns, series)
        return entities.build_catalog(self._index_poller.poll(entities, step))
