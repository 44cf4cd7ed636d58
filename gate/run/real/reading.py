"""Reads a real server for a push, as soon as its consumers have drained and without a fixed pause."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from gate.checks.losses.expected import Expected, ExpectedAspect
from gate.findings import Code, GateError
from gate.host.waiting import Deadline, sleep
from gate.model.schema import urns
from gate.model.schema.proposal import NotJson, Proposal
from gate.model.schema.types import Schema
from gate.model.server.store import Value
from gate.model.standin.wire import Request
from gate.profile import DEADLINES
from gate.run.readback.aspects import AspectReader, AspectReading
from gate.run.readback.catalog import CatalogReader
from gate.run.readback.consumers import Backlog, ConsumerLag, require_running
from gate.run.readback.gms import RESTLI_2_HEADERS, GmsClient, StoredAspects, Topic
from gate.run.readback.http import Http, ServerError, Unavailable
from gate.run.readback.index import IndexReader, IndexReading
from gate.run.readback.polling import A, K, Poller, PollState, PollTarget
from gate.run.readback.reader import FEWEST_ASPECTS_TO_BATCH
from gate.run.real import calls, secrecy
from gate.run.real.exchanges import Exchange
from gate.server import Server
from gate.step import Step
from gate.values import ABSENT, AspectKey

T = TypeVar("T")

# How long a server may make no progress before the gate stops waiting for it.
PATIENCE_SECONDS = max(DEADLINES["aspects"], DEADLINES["relationships"])
_BODY_LIMIT = 256 * 2**20
_POLL_SECONDS = 0.25
_SHORTEST_GRACE_SECONDS = 1.0
_INGEST_ROUTE = "/aspects?action=ingestProposalBatch"


class _PromptServer:
    """A server that is polled at short intervals, because a test is waiting for the outcome."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self.poll_seconds = min(server.poll_seconds, _POLL_SECONDS)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._server, name)


class _RememberedLag(ConsumerLag):
    """The consumers' lag, which is not asked for again right after it was zero: each request is costly."""

    is_known_to_be_zero = False

    def drain(self, topics: Sequence[Topic], step: Step) -> Backlog | None:
        """Wait for the topics' lag to reach 0, unless `is_known_to_be_zero`, which counts for one call."""
        is_known, self.is_known_to_be_zero = self.is_known_to_be_zero, False
        return None if is_known else super().drain(topics, step)


class _PushClient(GmsClient):
    """A client that takes an entity for absent if its URN is invalid and the server refuses to look it up."""

    def __init__(self, http: Http, schema: Schema) -> None:
        super().__init__(http)
        self._schema = schema

    def get_entity(
        self, urn: str, aspects: Sequence[str] = (), *, stored_only: bool = False
    ) -> StoredAspects:
        """Return the named aspects of an entity, or all of them if none is named."""
        return self._unless_invalid(
            urn, lambda: GmsClient.get_entity(self, urn, aspects, stored_only=stored_only), {}
        )

    def get_stored_points(self, urn: str, entity_type: str, aspect: str) -> list[Any]:
        """Return all points of a timeseries aspect, newest first."""
        return self._unless_invalid(
            urn, lambda: GmsClient.get_stored_points(self, urn, entity_type, aspect), []
        )

    def _unless_invalid(self, urn: str, read: Callable[[], T], nothing: T) -> T:
        """Return what a read gives, or `nothing` if it fails for a URN that names no entity."""
        try:
            return read()
        except (GateError, ServerError):
            if self._schema.urns.as_entity(urn):
                return nothing
            raise


class ServerReader:
    """Waits for one real server and reads it. Every method raises GateError if the server fails."""

    def __init__(self, server: Server, schema: Schema, patience: float) -> None:
        self.server = cast(Server, _PromptServer(server))
        self.gms = _PushClient(Http(server.url, _BODY_LIMIT), schema)
        self._schema = schema
        self._patience = patience
        self._consumers = _RememberedLag(self.gms, self.server, self._patience, fixed=False)
        self._is_drained = False
        self._refresh = Deadline(0, fixed=True)  # expires once the index shows all that was consumed

    def drain(self, topics: Sequence[Topic], step: Step) -> Backlog | None:
        """Wait until the consumers have nothing left, and return the backlog if they stall or do not say."""
        self._consumers.is_known_to_be_zero = False
        backlog = self._consumers.drain(topics, step)
        self._is_drained = backlog is None
        self._refresh = Deadline(self.server.settle_seconds, fixed=True)
        return backlog

    def wait_for_refresh(self) -> None:
        """Sleep until the index must show all that the consumers had processed at the last `drain`."""
        sleep(max(0, self._refresh.left))

    def read_when_fresh(self, read: Callable[[], T], is_final: Callable[[T], bool]) -> T:
        """Repeat a read of the index until `is_final` accepts its answer, or the index must be fresh."""
        while True:
            is_fresh = self._refresh.spent
            with self.reporting_failures():
                answer = read()
            if is_fresh or is_final(answer):
                return answer
            self._refresh.pause(self.server.poll_seconds)

    def read_aspects(self, expected: Mapping[AspectKey, ExpectedAspect], step: Step) -> AspectReading:
        """Read versioned aspects until they are as expected or known not to be."""
        batching = len(expected) >= FEWEST_ASPECTS_TO_BATCH
        reader = AspectReader(self.gms, expected, self._schema, batching, {})
        return reader.build_reading(self._poll(reader, step), self.server.log)

    def read_index(self, expected: Expected, step: Step) -> IndexReading:
        """Read edges and timeseries points until they are as expected or known not to be."""
        reader = IndexReader(self.gms, expected, len(expected.edges) >= FEWEST_ASPECTS_TO_BATCH, {})
        return reader.build_reading(self._poll(reader, step), self.server.log)

    def read_entities(self, wanted: Collection[str], step: Step) -> dict[AspectKey, Value]:
        """Read every versioned aspect of these entities once."""
        reader = CatalogReader(self.gms, wanted, ())
        return reader.build_catalog(self._poll(reader, step)).aspects

    def post(self, requests: Iterable[Sequence[Proposal]], file: str) -> None:
        """Store each request's proposals synchronously. Raise `write-refused` if the server refuses one."""
        for request in requests:
            body = json.dumps({"proposals": list(map(to_restli, request)), "async": "false"}).encode()
            require_running(self.server)
            with self.reporting_failures():
                status, answer = self.gms.http.send(_INGEST_ROUTE, RESTLI_2_HEADERS, body)
            if status != 200:
                require_running(self.server)
                sent = Request("POST", _INGEST_ROUTE, body=body)
                reason = secrecy.quote_reason(sent, calls.read_reason(Exchange(sent, status, answer)))
                message = f"DataHub refused the preload with HTTP {status}"
                raise Code.WRITE_REFUSED.error(
                    message,
                    file=file,
                    output=reason,
                    cure="Mend the preload by DataHub's own reason, quoted above.",
                )

    @contextmanager
    def reporting_failures(self) -> Iterator[None]:
        """Turn a request's failure into a GateError, which is `server-down` if the server has died."""
        try:
            yield
        except Unavailable as error:
            require_running(self.server)
            raise error.code.error(str(error)) from None

    def close(self) -> None:
        """Close the open connections."""
        self.gms.close()

    def _poll(self, target: PollTarget[K, A], step: Step) -> PollState[K, A]:
        """Poll until all is as expected, or has stayed wrong for as long as the index needs to refresh.

        That is enough only after a lag of zero. A server that reports none gets the deadline of a run.
        """
        grace = max(self.server.settle_seconds, _SHORTEST_GRACE_SECONDS)
        self._consumers.is_known_to_be_zero = self._is_drained
        state = Poller(self.server, self._consumers, grace, fixed=False).poll(target, step)
        if state.pending and state.backlog and state.backlog.waiting is None:
            return Poller(self.server, self._consumers, self._patience, fixed=False).poll(target, step)
        return state


def to_restli(write: Proposal) -> Value:
    """Convert a proposal to the form in which Rest.li takes it."""
    sent: Value = {
        "entityType": write.entity_type or urns.entity_type(write.urn),
        "entityUrn": write.urn,
        "changeType": write.change_type,
        "aspectName": write.aspect,
    }
    if write.value is not ABSENT and not isinstance(write.value, NotJson):
        sent["aspect"] = {"value": json.dumps(write.value), "contentType": write.content_type}
    if write.headers:
        sent["headers"] = dict(write.headers)
    if write.system_metadata:
        sent["systemMetadata"] = dict(write.system_metadata)
    return sent
