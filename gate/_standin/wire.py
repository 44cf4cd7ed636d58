"""HTTP/1.1 over sockets: one thread for each kept-alive connection, one write for each response."""

import json
import re
import selectors
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from io import BufferedReader

import msgspec

from gate._standin.errors import HttpError

MAX_HEAD_BYTES = 32_768
MAX_BODY_BYTES = 64 * 2**20
JOIN_SECONDS = 5.0
CONNECTION_THREAD = "stand-in connection"
_LINGER_SECONDS = 5.0
_TLS_HANDSHAKE = b"\x16"
_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]{1,16})(;.*)?\r?\n")


def to_json(document: object) -> bytes:
    """Keys are sorted, because GMS does not keep their order either."""
    try:
        return msgspec.json.encode(document, order="deterministic")
    except UnicodeEncodeError:  # half a surrogate pair can only be written as an escape
        return json.dumps(document, sort_keys=True).encode()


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
        """Rest.li's clients read `message`, and OpenAPI's `error`."""
        return cls.json({"status": status, "error": HTTPStatus(status).phrase, "message": message}, status)

    def with_header(self, name: str, value: str) -> "Response":
        return Response(self.status, {**self.headers, name: value}, self.body)

    def encode(self) -> bytes:
        headers = {"Content-Length": str(len(self.body)), **self.headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        head = f"HTTP/1.1 {self.status} {HTTPStatus(self.status).phrase}\r\n{lines}\r\n"
        return head.encode("latin-1") + self.body


def _read_request(stream: BufferedReader, connection: socket.socket) -> Request:
    """The next request of a connection. Raises EOFError once the client has gone."""
    if stream.peek(1).startswith(_TLS_HANDSHAKE):  # it has no line end, so both sides would wait
        raise HttpError(400, "the stand-in speaks `http://`, not `https://`")
    first, *lines = _read_head(stream)
    try:
        method, target, version = first.split()
    except ValueError:
        raise HttpError(400, "the request line is not HTTP") from None
    headers = {"connection": "close"} if version == "HTTP/1.0" else {}
    for line in lines:
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip()
    length = _body_length(headers)
    if headers.get("expect", "").lower() == "100-continue":
        connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
    body = _read_chunks(stream) if "transfer-encoding" in headers else _read_exactly(stream, length)
    path, _, query = target.partition("?")
    return Request(method, path, query, headers, body)


def _read_head(stream: BufferedReader) -> list[str]:
    lines: list[str] = []
    room = MAX_HEAD_BYTES
    while True:
        line = stream.readline(room + 1)
        room -= len(line)
        if room < 0:
            raise HttpError(431 if lines else 414, f"a request's head is over {MAX_HEAD_BYTES:,} bytes")
        if not line.endswith(b"\n"):
            raise EOFError
        if not line.isspace():
            lines.append(line.decode("utf-8", "replace"))
        elif lines:
            return lines


def _body_length(headers: dict[str, str]) -> int:
    length = headers.get("content-length", "0")
    if headers.get("transfer-encoding", "chunked").lower() != "chunked" or not length.isdecimal():
        raise HttpError(411, "a request's body needs a Content-Length, or chunks")
    return _within_limit(int(length[:20]))


def _within_limit(length: int) -> int:
    if length > MAX_BODY_BYTES:
        raise HttpError(413, f"a request's body is over the limit of {MAX_BODY_BYTES // 2**20} MiB")
    return length


def _read_exactly(stream: BufferedReader, length: int) -> bytes:
    if len(data := stream.read(length)) < length:
        raise HttpError(400, f"its body ended after {len(data):,} of {length:,} bytes")
    return data


def _read_chunks(stream: BufferedReader) -> bytes:
    body = bytearray()
    while chunk := _CHUNK_SIZE.fullmatch(stream.readline(MAX_HEAD_BYTES)):
        size = int(chunk[1], 16)
        _within_limit(len(body) + size)
        if not size:
            while stream.readline(MAX_HEAD_BYTES).strip():  # trailers
                pass
            return bytes(body)
        body += _read_exactly(stream, size)
        stream.readline(2)
    raise HttpError(400, "a chunk of the request's body has no size")


class Listener:
    """Serves an address from construction until `close`."""

    def __init__(
        self,
        address: tuple[str, int],
        respond: Callable[[Request], Response],
        send: Callable[[socket.socket, Request, Response], None],
        refused: Callable[[HttpError], None],
    ) -> None:
        self._respond, self._send, self._refused = respond, send, refused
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
                    target=self._serve, args=(connection,), name=CONNECTION_THREAD, daemon=True
                )
                alive = {known: serving for known, serving in self._connections.items() if serving.is_alive()}
                self._connections = {**alive, connection: thread}
                thread.start()

    def _serve(self, connection: socket.socket) -> None:
        with suppress(OSError, EOFError), connection, connection.makefile("rb") as stream:
            connection.setblocking(True)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            try:
                while True:
                    request = _read_request(stream, connection)
                    self._send(connection, request, self._respond(request))
                    if request.headers.get("connection", "").lower() == "close":
                        break
            except HttpError as error:
                self._refused(error)
                _refuse(connection, error)


def _refuse(connection: socket.socket, error: HttpError) -> None:
    connection.sendall(Response.error(error.status, str(error)).with_header("Connection", "close").encode())
    connection.shutdown(socket.SHUT_WR)
    # Closing with unread input would reset the connection, and the client might never see the status.
    connection.settimeout(1)
    deadline = time.monotonic() + _LINGER_SECONDS
    while connection.recv(2**20) and time.monotonic() < deadline:
        pass
