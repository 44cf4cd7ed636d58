"""HTTP/1.1 over sockets: one thread for each kept-alive connection, one write for each response."""

import json
import re
import secrets
import selectors
import socket
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from io import BufferedReader

import msgspec

from gate.model.standin.errors import HttpError

MAX_HEAD_BYTES = 32_768
MAX_BODY_BYTES = 64 * 2**20
JOIN_SECONDS = 5.0
CONNECTION_THREAD = "stand-in connection"
_BACKLOG = 128
_LINGER_SECONDS = 5.0
_PIECE_BYTES = 2**20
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
class Received:
    """The bytes of one request, as far as they came."""

    head: bytes  # the request line, with its path and query still percent-encoded, and every header
    body: bytes  # without the framing of chunks
    content_encoding: str = ""

    def parts(self) -> list[bytes]:
        """The head, the body and, if that is compressed, what it unpacks to, up to a body's limit."""
        parts = [self.head, self.body]
        for _ in filter(None, self.content_encoding.split(",")):
            if unpacked := _decompressed(parts[-1]):
                parts.append(unpacked)
        return parts


def _decompressed(data: bytes) -> bytes:
    for window in (zlib.MAX_WBITS | 32, -zlib.MAX_WBITS):  # gzip or zlib by its header, then bare deflate
        with suppress(zlib.error):
            return zlib.decompressobj(window).decompress(data, MAX_BODY_BYTES)
    return b""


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

    def traced(self, trace_id: str) -> "Response":
        return self.with_header("traceparent", f"00-{trace_id}-{secrets.token_hex(8)}-01")

    def encode(self) -> bytes:
        headers = {"Content-Length": str(len(self.body)), **self.headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        head = f"HTTP/1.1 {self.status} {HTTPStatus(self.status).phrase}\r\n{lines}\r\n"
        return head.encode("latin-1") + self.body


def _body_length(headers: dict[str, str]) -> int:
    length = headers.get("content-length", "0")
    if headers.get("transfer-encoding", "chunked").lower() != "chunked" or not length.isdecimal():
        raise HttpError(411, "a request's body needs a Content-Length, or chunks")
    return _within_limit(int(length[:20]))


def _within_limit(length: int) -> int:
    if length > MAX_BODY_BYTES:
        raise HttpError(413, f"a request's body is over the limit of {MAX_BODY_BYTES // 2**20} MiB")
    return length


class _RequestReader:
    """Reads one request, and remembers how much of it came in case it cannot be read to its end."""

    def __init__(self, stream: BufferedReader, connection: socket.socket) -> None:
        self._stream, self._connection = stream, connection
        self._head, self._body = bytearray(), bytearray()
        self._headers: dict[str, str] = {}

    def has_begun(self) -> bool:
        """Waits for a request's first byte. False if the client has gone without one."""
        with suppress(OSError):
            while self._stream.peek(1).startswith((b"\r", b"\n")):
                self._stream.read(1)
            return bool(self._stream.peek(1))
        return False

    def read(self) -> Request:
        try:
            self._read_head()
            self._read_body()
        except OSError as error:
            raise HttpError(400, f"its connection broke before its end: {error.strerror}") from None
        return self.so_far()

    def so_far(self) -> Request:
        first_line = self._head.partition(b"\n")[0].decode("utf-8", "replace")
        method, target, *_ = *first_line.split(), "", ""
        path, _, query = target.partition("?")
        return Request(method, path, query, self._headers, bytes(self._body))

    def received(self) -> Received:
        return Received(bytes(self._head), bytes(self._body), self._headers.get("content-encoding", ""))

    def refuse(self, error: HttpError) -> None:
        """Answers, and then reads on: closing with unread input would reset the connection and the answer."""
        response = Response.error(error.status, str(error)).with_header("Connection", "close")
        with suppress(OSError):
            self._connection.sendall(response.encode())
            self._connection.shutdown(socket.SHUT_WR)
        with suppress(OSError):
            self._connection.settimeout(1)
            deadline = time.monotonic() + _LINGER_SECONDS
            while time.monotonic() < deadline and (data := self._stream.read1(_PIECE_BYTES)):
                self._body += data[: max(0, MAX_BODY_BYTES - len(self._body))]

    def _read_head(self) -> None:
        if self._stream.peek(1).startswith(_TLS_HANDSHAKE):  # it has no line end, so both sides would wait
            raise HttpError(400, "the stand-in speaks `http://`, not `https://`")
        words = self._read_head_line(too_long=414).split()
        if len(words) != 3:
            raise HttpError(400, "the request line is not HTTP")
        if words[2] == "HTTP/1.0":
            self._headers["connection"] = "close"
        while line := self._read_head_line(too_long=431):
            name, _, value = line.partition(":")
            self._headers[name.lower()] = value.strip()

    def _read_head_line(self, *, too_long: int) -> str:
        start = len(self._head)
        while not self._head.endswith(b"\n", start):
            # What has arrived is taken piece by piece, since `readline` would drop it on a reset.
            if not (arrived := self._stream.peek(1)):
                raise HttpError(400, "its connection was closed before the end of its head")
            self._head += self._stream.readline(len(arrived))
            if len(self._head) > MAX_HEAD_BYTES:
                raise HttpError(too_long, f"a request's head is over {MAX_HEAD_BYTES:,} bytes")
        return self._head[start:].decode("utf-8", "replace").strip()

    def _read_body(self) -> None:
        length = _body_length(self._headers)
        if self._headers.get("expect", "").lower() == "100-continue":
            self._connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        if "transfer-encoding" in self._headers:
            self._read_chunks()
        else:
            self._read_exactly(length)

    def _read_exactly(self, length: int) -> None:
        missing = length
        while missing:
            if not (data := self._stream.read1(min(missing, _PIECE_BYTES))):
                raise HttpError(400, f"its body ended after {length - missing:,} of {length:,} bytes")
            self._body += data
            missing -= len(data)

    def _read_chunks(self) -> None:
        while chunk := _CHUNK_SIZE.fullmatch(line := self._stream.readline(MAX_HEAD_BYTES)):
            size = int(chunk[1], 16)
            _within_limit(len(self._body) + size)
            if not size:
                while self._read_head_line(too_long=431):  # trailers
                    pass
                return
            self._read_exactly(size)
            self._stream.readline(2)
        self._body += line
        raise HttpError(400, "a chunk of the request's body has no size")


class Listener:
    """Serves an address from construction until `close`."""

    def __init__(
        self,
        address: tuple[str, int],
        respond: Callable[[Request], Response],
        send: Callable[[socket.socket, Request, Response], None],
        refused: Callable[[Request, HttpError], None],
        received: Callable[[Received], None],
    ) -> None:
        self._respond, self._send, self._refused, self._received = respond, send, refused, received
        self._socket = socket.create_server(address, backlog=_BACKLOG)
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]
        # Closing a listening socket does not wake `accept` on every system; closing one of a pair does.
        self._waker, self._woken = socket.socketpair()
        self._connections: dict[socket.socket, threading.Thread] = {}
        self._acceptor = threading.Thread(target=self._accept, name="stand-in listener", daemon=True)
        self._acceptor.start()

    @property
    def is_running(self) -> bool:
        return self._acceptor.is_alive()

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
                self._take_connection()
            for _ in range(_BACKLOG):  # a client that is still waiting may have sent a write already
                if not self._take_connection():
                    break

    def _take_connection(self) -> bool:
        try:
            connection, _ = self._socket.accept()
        except OSError:
            return False
        thread = threading.Thread(target=self._serve, args=(connection,), name=CONNECTION_THREAD, daemon=True)
        alive = {known: serving for known, serving in self._connections.items() if serving.is_alive()}
        thread.start()  # first, since it may fail, and `close` cannot join a thread that never ran
        self._connections = {**alive, connection: thread}
        return True

    def _serve(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as stream:
            connection.setblocking(True)
            with suppress(OSError):  # some systems refuse it once the client has reset the connection
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while self._exchange(_RequestReader(stream, connection), connection):
                pass

    def _exchange(self, reader: _RequestReader, connection: socket.socket) -> bool:
        """Answers one request. Returns whether another may follow."""
        if not reader.has_begun():
            return False
        try:
            request = reader.read()
        except HttpError as error:
            self._refused(reader.so_far(), error)
            reader.refuse(error)
            self._received(reader.received())
            return False
        self._received(reader.received())
        try:
            self._send(connection, request, self._respond(request))
        except OSError:  # requests that the client sent before it went are still to be read
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        return request.headers.get("connection", "").lower() != "close"
