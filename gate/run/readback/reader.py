"""Reads one file back after an ingestion: its aspects, then again once GMS is at rest, then the index."""

from collections.abc import Iterable
from dataclasses import dataclass

from gate.checks.losses.expected import Expected
from gate.findings import Code, Finding
from gate.model.schema.types import Schema
from gate.run.readback.aspects import AspectReading, Aspects
from gate.run.readback.catalog import StoredCatalog, WholeEntities
from gate.run.readback.consumers import ConsumerLag
from gate.run.readback.gms import GmsClient
from gate.run.readback.index import IndexReader, IndexReading, index_topics
from gate.run.readback.watch import Watch
from gate.server import Server
from gate.step import Step
from gate.values import AspectKey

# A small file is read only by the requests that are known to work on the official images.
BATCH_FROM_ASPECTS = 200


@dataclass(frozen=True)
class Settled:
    drained: bool  # every consumer reported a lag of 0
    aspects: AspectReading
    findings: list[Finding]  # the reading's among them


class Reader:
    """Under an exact profile the deadlines are fixed. Otherwise they count the time without progress."""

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
        self._gms, self._server, self._expected, self._schema = gms, server, expected, schema
        self._batching = not exact and len(expected.aspects) >= BATCH_FROM_ASPECTS
        # The longer deadline: a lag stands still until a whole consumer batch is done and committed.
        self._drain_seconds = index_seconds if exact else max(aspect_seconds, index_seconds)
        self._consumers = ConsumerLag(gms, server, self._drain_seconds, fixed=exact)
        self._aspect_watch = Watch(server, self._consumers, aspect_seconds, exact)
        self._index_watch = Watch(server, self._consumers, index_seconds, exact)

    def aspects(self, step: Step, replaying: AspectReading | None = None) -> AspectReading:
        """Without the earlier reading, this one could pass before a replay was even processed."""
        before = replaying.stored if replaying else {}
        aspects = Aspects(self._gms, self._expected.aspects, self._schema, self._batching, before)
        return aspects.reading(self._aspect_watch.until_right(aspects, step), self._server.log)

    def settle(self, step: Step) -> Settled:
        backlog = self._consumers.settle(index_topics(self._expected), step)
        findings = []
        if backlog and backlog.waiting:
            findings.append(Code.CONSUMERS_LAGGING.finding(f"{backlog} after {self._drain_seconds:g} s"))
        aspects = self.aspects(step)  # again: a value may have been right only for a moment
        return Settled(backlog is None, aspects, findings + aspects.findings)

    def index(self, step: Step, replaying: IndexReading | None = None) -> IndexReading:
        index = IndexReader(self._gms, self._expected, self._batching, replaying.run_ids if replaying else {})
        return index.reading(self._index_watch.until_right(index, step), self._server.log)

    def catalog(self, urns: Iterable[str], series: Iterable[AspectKey], step: Step) -> StoredCatalog:
        """Reads all that is stored of those entities, whoever wrote it."""
        entities = WholeEntities(self._gms, urns, series)
        return entities.reading(self._index_watch.until_right(entities, step))
