"""The stand-in itself: its routes, and the path of a proposal from request to storage to index."""

import re
import socket
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from . import reads
from .consumer import Writer
from .errors import HttpError, Invalid, Undefined
from .index import Graph, Timeseries, conform_point
from .journal import Journal
from .model import load_model
from .proposals import Proposal, read_proposals
from .restli import Query, action_arguments
from .shapes import Value
from .store import Change, Store
from .topics import Topic, Worker
from .wire import Listener, Request, Response

WRITE_GROUP_SIZE = 375
CATCH_UP_SECONDS = 5.0
OVERTAKEN_SECONDS = 1.5  # The CLI sends requests side by side, so a short one can arrive first.

CONFIG = {
    "versions": {
        "acryldata/datahub": {"version": "v1.7.0", "commit": "7f81ccbfe27b9acc947f5f600fcf9ddb72138a80"}
    },
    "noCode": "true",
    "datahub": {"serverEnv": "core", "serverType": "quickstart"},
    "managedIngestion": {"defaultCliVersion": "1.7.0", "enabled": True},
    "telemetry": {"enabledCli": True, "enabledIngestion": False},
    "patchCapable": True,
    "statefulIngestionCapable": True,
    "supportsImpactAnalysis": True,
    "models": {},
    "retention": "true",
    "timeZone": "GMT",
    "datasetUrnNameCasing": False,
}

_ENTITY = re.compile(r"/entitiesV2/([^/]+)")
_LAG = re.compile(r"/openapi/operations/messaging/(mcp|mcl|mcl-timeseries)/consumer/lag")
_OFFSETS = re.compile(r"/openapi/operations/kafka/(mcp|mcl|mcl-timeseries)/consumer/offsets")


class StandIn:
    """One server, started once. To inject a fault, override `respond`, `send`, `consume` or `index`."""

    def __init__(self, schema_file: Path, host: str = "127.0.0.1", port: int = 0) -> None:
        self.model = load_model(Path(schema_file))
        self.store = Store()
        self.graph = Graph()
        self.timeseries = Timeseries()
        self.journal = Journal()
        self.topics = {
            "mcp": Topic("MetadataChangeProposal_v1", "generic-mce-consumer-job-client"),
            "mcl": Topic("MetadataChangeLog_Versioned_v1", "generic-mae-consumer-job-client"),
            "mcl-timeseries": Topic("MetadataChangeLog_Timeseries_v1", "generic-mae-consumer-job-client"),
        }
        self.stopping = threading.Event()  # An override that stalls should wait on this.
        self._host, self._port = host, port
        self._listener: Listener | None = None
        self._consumer = Worker("consumer", self.stopping, self.journal)
        self._indexer = Worker("indexer", self.stopping, self.journal)
        self._writer = Writer(self.model, self.store, self.journal)
        self._writing = threading.Lock()

    @property
    def url(self) -> str:
        return f"http://{self._host}:{self._port}"

    def start(self) -> None:
        self._listener = Listener(
            (self._host, self._port),
            # Looked up on each call, so that they can be replaced while the server runs.
            lambda request: self.respond(request),
            lambda connection, request, response: self.send(connection, request, response),
        )
        self._port = self._listener.port
        self._consumer.start()
        self._indexer.start()
        self.journal.write("INFO", f"Stand-in GMS listening on {self.url}")

    def stop(self) -> None:
        self.stopping.set()
        if self._listener:
            self._listener.close()
        self._consumer.join()
        self._indexer.join()

    def log(self) -> str:
        return self.journal.text()

    def respond(self, request: Request) -> Response:
        """Answer one request, on its connection's thread."""
        try:
            return self._route(request)
        except HttpError as error:
            status, message = error.status, str(error)
        except Exception as error:  # As in GMS, whatever a handler trips over is a 500.
            status, message = 500, repr(error)
        self.journal.write("WARN", f"{request.method} {request.path[:200]} gave {status}: {message}")
        return Response.error(status, message)

    def send(self, connection: socket.socket, request: Request, response: Response) -> None:
        """Write one response. Raising OSError closes the connection."""
        connection.sendall(response.encode())

    def consume(self, batch: list[Proposal]) -> list[Change]:
        """Store one consumer batch, which is one request's proposals, and say what is to be indexed."""
        changes: list[Change] = []
        try:
            for start in range(0, len(batch), WRITE_GROUP_SIZE):
                changes += self._write(batch[start : start + WRITE_GROUP_SIZE])
        except Exception as error:  # Whatever it was, the rest of the batch is lost with it.
            reason = error if isinstance(error, Invalid) else repr(error)
            self.journal.write("ERROR", f"MCP Processor Error: {reason}")
        return changes

    def index(self, changes: list[Change]) -> None:
        """Index one request's changes and timeseries points. One bad point loses them all."""
        points = []
        for change in changes:
            if change.aspect.is_timeseries:
                try:
                    points.append(change._replace(new=conform_point(self.model, change.aspect, change.new)))
                except Invalid as error:
                    culprit = f"{change.aspect.name} on {change.urn}"
                    self.journal.write(
                        "ERROR", f"Failed to execute hook UpdateIndicesHook: {culprit}: {error}"
                    )
                    return
        for point in points:
            self.timeseries.index(point)
        for change in changes:
            self.graph.index(change)

    def _route(self, request: Request) -> Response:
        query = Query(request)
        if request.path == "/health" and request.method in ("GET", "HEAD"):
            return Response(200)
        document = None
        if request.method == "GET":
            document = self._get(request.path, query)
        elif (request.method, request.path) == ("POST", "/aspects"):
            document = {"value": self._act(query.text("action"), request)}
        if document is None:
            raise HttpError(404, "No such resource")
        return Response.json(document)

    def _get(self, path: str, query: Query) -> Value | None:
        if match := _ENTITY.fullmatch(path):
            urn = query.decode(match[1])
            return reads.entities(self.model, self.store, [urn], query).get(urn)
        if path == "/entitiesV2":
            results = reads.entities(self.model, self.store, query.items("ids"), query)
            return {"results": results, "statuses": {}, "errors": {}}
        if path == "/relationships":
            return reads.relationships(self.graph, query)
        if match := _LAG.fullmatch(path) or _OFFSETS.fullmatch(path):
            groups = self.topics[match[1]].lag(query.flag("detailed", default=False))
            return {"transport": "kafka", "consumerGroups": groups} if match.re is _LAG else groups
        return CONFIG if path == "/config" else None

    def _act(self, action: str, request: Request) -> object:
        if action == "getTimeseriesAspectValues":
            arguments = action_arguments(request, "urn", "entity", "aspect")
            return reads.timeseries_values(self.timeseries, arguments)
        if action == "ingestProposalBatch":
            arguments = action_arguments(request, "proposals")
            documents = arguments["proposals"]
        elif action == "ingestProposal":
            arguments = action_arguments(request, "proposal")
            documents = [arguments["proposal"]]
        else:
            raise HttpError(400, f"POST operation named {action} not supported on /aspects")
        proposals = read_proposals(self.model, documents, uuid.uuid4().hex, self.journal)
        try:
            self._vet(proposals)
            self._ingest(proposals, asynchronous=str(arguments.get("async")).lower() == "true")
        except Invalid as error:
            raise HttpError(422, error) from None
        return "success"

    def _vet(self, proposals: list[Proposal]) -> None:
        """What they need may be in an earlier request. GMS leaves that to a race; here it counts."""
        with suppress(Invalid):
            return self._writer.vet(proposals)
        deadline = time.monotonic() + OVERTAKEN_SECONDS
        while True:
            self._consumer.catch_up(CATCH_UP_SECONDS)
            try:
                return self._writer.vet(proposals)
            except Undefined:
                if self.stopping.is_set() or time.monotonic() > deadline:
                    raise

    def _ingest(self, proposals: list[Proposal], asynchronous: bool) -> None:
        # Timeseries points go straight to the indexer; the consumer sees only their entity's key.
        points = [
            Change(each.urn, each.aspect, None, each.payload, each.system_metadata)
            for each in proposals
            if each.aspect.is_timeseries
        ]
        batch = [
            replace(each, aspect=each.entity_type.key) if each.aspect.is_timeseries else each
            for each in proposals
        ]
        if not asynchronous:
            self._publish(self._write(batch), points, self.topics["mcl-timeseries"].produce(len(points)))
            return
        commit_points = self.topics["mcl-timeseries"].produce(len(points))
        commit = self.topics["mcp"].produce(len(batch))

        def job() -> None:
            changes: list[Change] = []
            try:
                changes = self.consume(batch) or []
            finally:
                self._publish(changes, points, commit_points)
                commit()

        self._consumer.submit(job)

    def _write(self, group: list[Proposal]) -> list[Change]:
        with self._writing:
            return self._writer.write(group)

    def _publish(
        self, changes: list[Change], points: list[Change], commit_points: Callable[[], None]
    ) -> None:
        commit = self.topics["mcl"].produce(len(changes))

        def job() -> None:
            try:
                self.index([*changes, *points])
            finally:
                commit()
                commit_points()

        self._indexer.submit(job)
