"""HTTP/1.1 over sockets: one thread for each kept-alive connection, one write for each response."""

import json
import selectors
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import responses
from io import BufferedIOBase

from .errors import HttpError

MAX_HEAD_BYTES = 32_768
MAX_BODY_BYTES = 256 * 2**20
JOIN_SECONDS = 5.0

# Keys are sorted because GMS does not keep their order either.
_encode = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, sort_keys=True, separators=(",", ":")
).encode


def to_json(document: object) -> bytes:
    # A lone surrogate has no UTF-8 form; its backslash escape is valid JSON.
    return _encode(document).encode("utf-8", "backslashreplace")


@dataclass(frozen=True)
class Request:
    """`path` and `query` are still percent-encoded. Header names are lower case."""

    method: str
    path: str
    query: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""


@dataclass(frozen=True)
class Response:
    """Content-Length is added on the way out, unless `headers` has one."""

    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""

    @classmethod
    def json(cls, document: object, status: int = 200) -> "Response":
        return cls(status, {"Content-Type": "application/json"}, to_json(document))

    @classmethod
    def error(cls, status: int, message: str) -> "Response":
        exception = "com.linkedin.restli.server.RestLiServiceException"
        return cls.json({"exceptionClass": exception, "message": message, "status": status}, status)

    def encode(self) -> bytes:
        headers = {"Content-Length": str(len(self.body)), **self.headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        head = f"HTTP/1.1 {self.status} {responses.get(self.status, '')}\r\n{lines}\r\n"
        return head.encode("latin-1") + self.body


def read_request(stream: BufferedIOBase) -> Request | None:
    """The next request of a connection, or None once the client has gone."""
    lines: list[str] = []
    room = MAX_HEAD_BYTES
    while True:
        line = stream.readline(room + 1)
        room -= len(line)
        if room < 0:
            raise HttpError(431 if lines else 414, f"The request's head exceeds {MAX_HEAD_BYTES} bytes")
        if not line.endswith(b"\n"):
            return None
        if not line.isspace():
            lines.append(line.decode("utf-8", "replace"))
        elif lines:
            break
    try:
        method, target, version = lines[0].split()
    except ValueError:
        raise HttpError(400, "Malformed request line") from None
    headers = {"connection": "close"} if version == "HTTP/1.0" else {}
    for header in lines[1:]:
        name, _, value = header.partition(":")
        headers[name.lower()] = value.strip()
    path, _, query = target.partition("?")
    length = _body_length(headers)
    body = stream.read(length)
    return Request(method, path, query, headers, body) if len(body) == length else None


def _body_length(headers: dict[str, str]) -> int:
    length = headers.get("content-length", "0")
    if "transfer-encoding" in headers or not length.isdecimal():
        raise HttpError(411, "A body needs a Content-Length")
    if len(length) > len(str(MAX_BODY_BYTES)) or int(length) > MAX_BODY_BYTES:
        raise HttpError(413, f"The request's body exceeds {MAX_BODY_BYTES} bytes")
    return int(length)


class Listener:
    """Serves an address from construction until `close`."""

    def __init__(
        self,
        address: tuple[str, int],
        respond: Callable[[Request], Response],
        send: Callable[[socket.socket, Request, Response], None],
    ) -> None:
        self._respond = respond
        self._send = send
        self._socket = socket.create_server(address, backlog=128)
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]
        # Closing a listening socket does not wake `accept` on every system; closing one of a pair does.
        self._waker, self._woken = socket.socketpair()
        self._connections: dict[socket.socket, threading.Thread] = {}
        self._acceptor = threading.Thread(target=self._accept, name="stand-in listener", daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        self._waker.close()
        self._acceptor.join()
        for connection in self._connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        for thread in self._connections.values():
            thread.join(JOIN_SECONDS)

    def _accept(self) -> None:
        with self._socket, self._woken, selectors.DefaultSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            selector.register(self._woken, selectors.EVENT_READ)
            while all(key.fileobj is self._socket for key, _ in selector.select()):
                try:
                    connection, _ = self._socket.accept()
                except OSError:
                    continue
                thread = threading.Thread(
                    target=self._serve, args=(connection,), name="stand-in connection", daemon=True
                )
                alive = {known: serving for known, serving in self._connections.items() if serving.is_alive()}
                self._connections = {**alive, connection: thread}
                thread.start()

    def _serve(self, connection: socket.socket) -> None:
        with suppress(OSError), connection, connection.makefile("rb") as stream:
            connection.setblocking(True)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            try:
                while request := read_request(stream):
                    self._send(connection, request, self._respond(request))
                    if request.headers.get("connection", "").lower() == "close":
                        break
            except HttpError as error:
                _refuse(connection, error)


def _refuse(connection: socket.socket, error: HttpError) -> None:
    connection.sendall(Response(error.status, {"Connection": "close"}, str(error).encode()).encode())
    connection.shutdown(socket.SHUT_WR)
    # Closing with unread input would reset the connection, and the client might never see the status.
    connection.settimeout(1)
    while connection.recv(2**16):
        pass
