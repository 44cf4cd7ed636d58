"""The stand-in: the service behind a socket."""

import socket
import time
from collections.abc import Callable
from dataclasses import replace

from gate.findings import Code
from gate.model.schema.types import Schema
from gate.model.standin import arguments, routes
from gate.model.standin.errors import HttpError, NotModelled
from gate.model.standin.service import Refused, Service
from gate.model.standin.wire import Listener, Received, Request, Response
from gate.text import shorten

_SHOWN = 1000
_TRACED = ("/openapi/", "/api/graphql")  # every answer there names its trace


class StandIn(Service):
    """One server, started once. To inject a fault on the wire, override `respond` or `send`."""

    def __init__(
        self, schema: Schema, host: str = "127.0.0.1", port: int = 0, clock: Callable[[], float] = time.time
    ) -> None:
        super().__init__(schema, clock)
        self._host, self._port = host, port
        self._listener: Listener | None = None
        # Called on a connection's thread with every request, also one that is refused or cut off.
        self.on_request: Callable[[Received], None] | None = None

    @property
    def url(self) -> str:
        return f"http://{self._host}:{self._port}"

    @property
    def is_running(self) -> bool:
        """Whether it still takes requests, and still stores them."""
        return self._listener is not None and self._listener.is_running and self.consumers.is_running

    def start(self) -> None:
        self._listener = Listener(
            (self._host, self._port),
            # Looked up on each call, so that they can be replaced while the server runs.
            lambda request: self.respond(request),
            lambda connection, request, response: self.send(connection, request, response),
            self._note_unreadable,
            self._show,
        )
        self._port = self._listener.port
        self.consumers.start()
        self.journal.write("INFO", f"Stand-in GMS listening on {self.url}")

    def hang_up(self) -> None:
        """Takes no more requests. The consumers go on."""
        if self._listener:
            self._listener.close()

    def stop(self) -> None:
        self.consumers.stop()
        self.hang_up()

    def __enter__(self) -> "StandIn":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def respond(self, request: Request) -> Response:
        """Answers one request, on its connection's thread."""
        route = None
        with self.lock:
            self.traffic.answered += 1
        try:
            route, keys = routes.find(request)
            arguments.require_json_answer(request)
            with self.lock:
                if route.waits:
                    self.consumers.catch_up(self.catch_up_seconds)
                answer = route.handler(self, request, *keys)
            response = answer if isinstance(answer, Response) else Response.json(answer)
        except HttpError as error:
            response = self._failure(
                request, error, writes=bool(route and route.writes and routes.may_write(request))
            )
        except Exception as error:
            self.crashed(error)
            response = Response.error(500, f"the stand-in failed: {error!r}")
        if request.path.startswith(_TRACED) and "traceparent" not in response.headers:
            response = response.traced(self.new_trace_id())
        if response.status == 500:  # or the SDK backs off for half a minute, only to be told the same again
            response = response.with_header("Retry-After", "1")
        return replace(response, body=b"") if request.method == "HEAD" else response

    def send(self, connection: socket.socket, request: Request, response: Response) -> None:
        """Writes one response. Raising OSError closes the connection."""
        connection.sendall(response.encode())

    def _failure(self, request: Request, error: HttpError, *, writes: bool) -> Response:
        call, message = shorten(routes.describe(request), _SHOWN), shorten(str(error), _SHOWN)
        if isinstance(error, NotModelled):
            message = message if call in message else f"{message} ({call})"
            with self.lock:
                self.traffic.unmodelled[message] += 1
        if (writes or error.writes) and not isinstance(error, Refused):
            self._note_refusal(call, error)
        if error.status != 404:
            self.journal.write("WARN", f"{call} gave {error.status}: {message}")
        return Response.error(error.status, message)

    def _show(self, received: Received) -> None:
        try:
            if self.on_request:
                self.on_request(received)
        except Exception as error:
            self.crashed(error)

    def _note_unreadable(self, beginning: Request, error: HttpError) -> None:
        """A request that was cut off, or is too large to be read."""
        if routes.may_write(beginning):
            self._note_refusal("a request", error)
        self.journal.write("WARN", f"a request gave {error.status}: {error}")

    def _note_refusal(self, call: str, error: HttpError) -> None:
        finding = Code.WRITE_REFUSED.finding(f"{call} was refused with HTTP {error.status}: {error}")
        with self.lock:
            self.traffic.mishaps.append(finding)
