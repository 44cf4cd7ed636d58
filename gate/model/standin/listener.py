"""HTTP/1.1 over sockets, with one thread for each kept-alive connection and one write for each response.

`http.server.ThreadingHTTPServer` cannot do this job. When a connection is reset inside a request's head, it
discards the bytes that had arrived, so a write that was cut off would go unreported and `on_request` would
not see it. It also reads no chunked bodies, has no limit on a whole head, and stops only at its next poll,
without closing open connections. Overriding all of that leaves little of it.
"""

import socket
import time
from collections.abc import Callable
from contextlib import suppress
from io import BufferedReader

from gate.host.connections import Acceptor
from gate.model.standin.wire import (
    CHUNK_SIZE,
    MAX_BODY_BYTES,
    MAX_HEAD_BYTES,
    TLS_HANDSHAKE,
    HttpError,
    Received,
    Request,
    Response,
    parse_content_length,
    require_body_within_limit,
)

_LINGER_SECONDS = 5.0
_READ_BYTES = 2**20


class Listener(Acceptor):
    """Serves an address from construction until `close`.

    `on_unreadable` gets the beginning of each request that is cut off, malformed or too large.
    `on_request` gets the bytes of every request, including those.
    """

    def __init__(
        self,
        address: tuple[str, int],
        respond: Callable[[Request], Response],
        send: Callable[[socket.socket, Request, Response], None],
        on_unreadable: Callable[[Request, HttpError], None],
        on_request: Callable[[Received], None],
    ) -> None:
        self._respond = respond
        self._send = send
        self._on_unreadable = on_unreadable
        self._on_request = on_request
        super().__init__(address, self._serve_connection, name="stand-in")

    def _serve_connection(self, connection: socket.socket) -> None:
        """Answer one connection's requests until it ends."""
        with connection.makefile("rb") as stream:
            while self._answer_request(_RequestReader(stream, connection), connection):
                pass

    def _answer_request(self, reader: "_RequestReader", connection: socket.socket) -> bool:
        """Read and answer one request. Return whether another may follow on this connection."""
        if not reader.wait_for_request():
            return False
        try:
            request = reader.read()
        except HttpError as error:
            self._on_unreadable(reader.as_request(), error)
            reader.refuse(error)
            self._on_request(reader.as_received())
            return False
        self._on_request(reader.as_received())
        try:
            self._send(connection, request, self._respond(request))
        except OSError:  # Keep reading: the client may have sent more requests before it left.
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        return request.headers.get("connection", "").lower() != "close"


class _RequestReader:
    """Reads one request, and keeps the bytes that arrived in case it cannot be read to its end."""

    def __init__(self, stream: BufferedReader, connection: socket.socket) -> None:
        self._stream = stream
        self._connection = connection
        self._head = bytearray()
        self._body = bytearray()
        self._headers: dict[str, str] = {}

    def wait_for_request(self) -> bool:
        """Wait for a request's first byte, skipping blank lines. Return False if the client left instead."""
        with suppress(OSError):
            while self._stream.peek(1).startswith((b"\r", b"\n")):
                self._stream.read(1)
            return bool(self._stream.peek(1))
        return False

    def read(self) -> Request:
        """Read the whole request. Raise HttpError if it is cut off, malformed or too large."""
        try:
            self._read_head()
            self._read_body()
        except OSError as error:
            raise HttpError(400, f"the connection broke before the request ended: {error.strerror}") from None
        return self.as_request()

    def as_request(self) -> Request:
        """Build a `Request` from the bytes read so far. A missing method or path is left empty."""
        request_line = self._head.partition(b"\n")[0].decode("utf-8", "replace")
        words = request_line.split()
        method = words[0] if words else ""
        target = words[1] if len(words) > 1 else ""
        path, _, query = target.partition("?")
        return Request(method, path, query, self._headers, bytes(self._body))

    def as_received(self) -> Received:
        """Return the raw bytes that have arrived so far."""
        return Received(bytes(self._head), bytes(self._body), self._headers.get("content-encoding", ""))

    def refuse(self, error: HttpError) -> None:
        """Send the error as an HTTP response, and then read what the client is still sending.

        Closing with unread input would reset the connection, and the client would lose the response.
        """
        response = Response.error(error.status, str(error)).with_header("Connection", "close")
        with suppress(OSError):
            self._connection.sendall(response.encode())
            self._connection.shutdown(socket.SHUT_WR)
        with suppress(OSError):
            self._connection.settimeout(1)
            deadline = time.monotonic() + _LINGER_SECONDS
            while time.monotonic() < deadline:
                data = self._stream.read1(_READ_BYTES)
                if not data:
                    break
                self._body += data[: max(0, MAX_BODY_BYTES - len(self._body))]

    def _read_head(self) -> None:
        """Read the request line and the headers."""
        # A TLS handshake has no line end, so both sides would wait for ever.
        if self._stream.peek(1).startswith(TLS_HANDSHAKE):
            raise HttpError(400, "the stand-in speaks `http://`, not `https://`")
        words = self._read_head_line(status_if_too_long=414).split()
        if len(words) != 3:
            raise HttpError(400, "the request line is not HTTP")
        if words[2] == "HTTP/1.0":
            self._headers["connection"] = "close"
        while line := self._read_head_line(status_if_too_long=431):
            name, _, value = line.partition(":")
            self._headers[name.lower()] = value.strip()

    def _read_head_line(self, *, status_if_too_long: int) -> str:
        """Read one more line of the head, and return it stripped."""
        start = len(self._head)
        while not self._head.endswith(b"\n", start):
            # Take only what has arrived: a `readline` that waits would drop those bytes on a reset.
            arrived = self._stream.peek(1)
            if not arrived:
                raise HttpError(400, "the connection was closed before the request's head ended")
            self._head += self._stream.readline(len(arrived))
            if len(self._head) > MAX_HEAD_BYTES:
                raise HttpError(status_if_too_long, f"a request's head is over {MAX_HEAD_BYTES:,} bytes")
        return self._head[start:].decode("utf-8", "replace").strip()

    def _read_body(self) -> None:
        """Read the body, by its Content-Length or in chunks."""
        length = parse_content_length(self._headers)
        if self._headers.get("expect", "").lower() == "100-continue":
            self._connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        if "transfer-encoding" in self._headers:
            self._read_chunks()
        else:
            self._read_exactly(length)

    def _read_exactly(self, length: int) -> None:
        """Append this many bytes to the body. Raise HttpError if the stream ends sooner."""
        missing = length
        while missing:
            data = self._stream.read1(min(missing, _READ_BYTES))
            if not data:
                raise HttpError(400, f"its body ended after {length - missing:,} of {length:,} bytes")
            self._body += data
            missing -= len(data)

    def _read_chunks(self) -> None:
        """Read a body in chunked transfer encoding, and its trailers."""
        while True:
            line = self._stream.readline(MAX_HEAD_BYTES)
            size_line = CHUNK_SIZE.fullmatch(line)
            if not size_line:
                self._body += line
                raise HttpError(400, "a chunk of the request's body has no size")
            size = int(size_line[1], 16)
            require_body_within_limit(len(self._body) + size)
            if not size:
                break
            self._read_exactly(size)
            self._stream.readline(2)
        while self._read_head_line(status_if_too_long=431):  # Trailers count as part of the head.
            pass
