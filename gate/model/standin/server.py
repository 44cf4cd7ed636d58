"""The stand-in server, which puts the service behind a socket and turns its errors into responses."""

import socket
import time
from collections.abc import Callable
from dataclasses import replace

from gate.findings import Code
from gate.model.schema.types import Schema
from gate.model.standin import arguments, routes
from gate.model.standin.listener import Listener
from gate.model.standin.service import Service, WriteRefused
from gate.model.standin.wire import USE_REAL_SERVER, HttpError, NotModelled, Received, Request, Response
from gate.text import shorten

_MAX_MESSAGE_LENGTH = 1000
_TRACED_PATHS = ("/openapi/", "/api/graphql")  # Every response from these has a `traceparent` header.


class StandIn(Service):
    """A stand-in for GMS that can be started once. To inject an HTTP fault, override `respond` or `send`."""

    def __init__(
        self, schema: Schema, host: str = "127.0.0.1", port: int = 0, clock: Callable[[], float] = time.time
    ) -> None:
        super().__init__(schema, clock)
        self._host = host
        self._port = port
        self._listener: Listener | None = None
        # Called on a connection's thread with every request, also one that is refused or cut off.
        self.on_request: Callable[[Received], None] | None = None

    @property
    def url(self) -> str:
        """Return the stand-in's base URL, `http://HOST:PORT`."""
        return f"http://{self._host}:{self._port}"

    @property
    def is_running(self) -> bool:
        """Return whether both the listener and the consumers are running."""
        return self._listener is not None and self._listener.is_running and self.consumers.is_running

    def start(self) -> None:
        """Start the listener and the consumers. If the port was 0, `url` names the real one afterwards."""
        self._listener = Listener(
            (self._host, self._port),
            # The lambdas look the methods up on each call, so that a test can replace them at any time.
            respond=lambda request: self.respond(request),
            send=lambda connection, request, response: self.send(connection, request, response),
            on_unreadable=self._record_unreadable_request,
            on_request=self._call_on_request,
        )
        self._port = self._listener.port
        self.consumers.start()
        self.journal.write("INFO", f"Stand-in GMS listening on {self.url}")

    def hang_up(self) -> None:
        """Close all connections and accept no more. The consumers keep running."""
        if self._listener:
            self._listener.close()

    def stop(self) -> None:
        """Stop the consumers and the listener."""
        self.consumers.stop()
        self.hang_up()

    def __enter__(self) -> "StandIn":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def respond(self, request: Request) -> Response:
        """Run the request's route and return its response. This is called on the connection's thread."""
        route = None
        with self.lock:
            self.traffic.request_count += 1
        try:
            route, path_values = routes.find(request)
            arguments.require_json_accepted(request)
            with self.lock:
                if route.waits:
                    self.consumers.catch_up(self.catch_up_seconds)
                answer = route.handler(self, request, *path_values)
            response = answer if isinstance(answer, Response) else Response.json(answer)
        except HttpError as error:
            is_write = route is not None and route.writes and routes.may_write(request)
            response = self._respond_to_error(request, error, is_write=is_write or error.is_write)
        except Exception as error:
            self.record_crash(error)
            response = Response.error(500, f"the stand-in failed: {error!r}")
        if request.path.startswith(_TRACED_PATHS) and "traceparent" not in response.headers:
            response = response.with_trace_id(self.new_trace_id())
        if response.status == 500:
            # Without this header the SDK backs off for half a minute, only to get the same response.
            response = response.with_header("Retry-After", "1")
        return replace(response, body=b"") if request.method == "HEAD" else response

    def send(self, connection: socket.socket, request: Request, response: Response) -> None:
        """Write one response. An override may raise OSError to close the connection."""
        connection.sendall(response.encode())

    def _respond_to_error(self, request: Request, error: HttpError, *, is_write: bool) -> Response:
        """Return the HTTP response for a request that failed, and log the failure unless it is a 404.

        A request that is not modelled, and a write that is refused, are also kept to be reported as findings.
        """
        call = shorten(routes.describe(request), _MAX_MESSAGE_LENGTH)
        message = shorten(str(error), _MAX_MESSAGE_LENGTH)
        if isinstance(error, NotModelled):
            if call not in message:
                message = f"{message} ({call})"
            with self.lock:
                self.traffic.unmodelled[message] += 1
        if is_write and not isinstance(error, WriteRefused):  # The model's refusals are recorded already.
            self._record_refused_write(call, error)
        if error.status != 404:
            self.journal.write("WARN", f"{call} gave {error.status}: {message}")
        if not isinstance(error, NotModelled):
            return Response.error(error.status, message)
        if error.operation:
            message = f"{message}. The operation was `{shorten(error.operation, _MAX_MESSAGE_LENGTH)}`"
        return _build_not_modelled_response(request, message)

    def _call_on_request(self, received: Received) -> None:
        """Pass a request's bytes to the `on_request` callback, and record a crash if that raises."""
        try:
            if self.on_request:
                self.on_request(received)
        except Exception as error:
            self.record_crash(error)

    def _record_unreadable_request(self, beginning: Request, error: HttpError) -> None:
        """Log a request that is cut off, malformed or too large, and record it if it may be a write."""
        if routes.may_write(beginning):
            self._record_refused_write("a request", error)
        self.journal.write("WARN", f"a request gave {error.status}: {error}")

    def _record_refused_write(self, call: str, error: HttpError) -> None:
        """Add a `write-refused` finding for a write that failed before it reached the model."""
        message = f"{call} was refused with HTTP {error.status}: {error}"
        cure = "Correct the request, which the server cannot read."
        if isinstance(error, NotModelled):
            message = f"{message}. {USE_REAL_SERVER}"
            cure = Code.NOT_MODELLED.advice
        with self.lock:
            self.traffic.mishaps.append(Code.WRITE_REFUSED.finding(message, cure=cure))


def _build_not_modelled_response(request: Request, message: str) -> Response:
    """Build the answer with the status 501, whose advice stands wherever one of DataHub's clients looks.

    Rest.li's clients show `message`, OpenAPI's `error`, and GraphQL's `errors`. An answer to HEAD has no
    body, so a header repeats the advice.
    """
    message = f"{message}. {USE_REAL_SERVER}"
    document: dict[str, object] = {"status": 501, "error": message, "message": message}
    if request.path.startswith("/api/graphql"):
        document["errors"] = [{"message": message}]
    return Response.json(document, 501).with_header("X-GMS-Gate-Advice", USE_REAL_SERVER)
