"""HTTP/1.1 over sockets, with one thread for each kept-alive connection and one write for each response.

`http.server.ThreadingHTTPServer` cannot do this job. When a connection is reset inside a request's head, it
discards the bytes that had arrived, so a write that was cut off would go unreported and `on_request` would
not see it. It also reads no chunked bodies, has no limit on a whole head, and stops only at its next poll,
without closing open connections. Overriding all of that leaves little of it.
"""

import re
import selectors
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from io import BufferedReader

from gate.model.standin.wire import MAX_BODY_BYTES, MAX_HEAD_BYTES, HttpError, Received, Request, Response

JOIN_SECONDS = 5.0  # how long stopping waits for each thread
CONNECTION_THREAD = "stand-in connection"  # the name of each thread that serves a connection
_BACKLOG = 128
_LINGER_SECONDS = 5.0
_READ_BYTES = 2**20
_TLS_HANDSHAKE = b"\x16"
_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]{1,16})(;.*)?\r?\n")


class Listener:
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
        self._socket = socket.create_server(address, backlog=_BACKLOG)
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]
        # Closing a listening socket does not wake `accept` on every system; closing one of a pair does.
        self._stop_sender, self._stop_receiver = socket.socketpair()
        self._connections: dict[socket.socket, threading.Thread] = {}
        self._acceptor = threading.Thread(
            target=self._accept_until_closed, name="stand-in listener", daemon=True
        )
        self._acceptor.start()

    @property
    def is_running(self) -> bool:
        """Return whether the thread that accepts connections is alive."""
        return self._acceptor.is_alive()

    def close(self) -> None:
        """Stop accepting connections, shut down the open ones, and wait for their threads."""
        self._stop_sender.close()
        self._acceptor.join()
        for connection in self._connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        for thread in self._connections.values():
            thread.join(JOIN_SECONDS)

    def _accept_until_closed(self) -> None:
        """Accept connections until `close` is called, and then those that are still in the backlog."""
        with self._socket, self._stop_receiver, selectors.DefaultSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            selector.register(self._stop_receiver, selectors.EVENT_READ)
            while all(key.fileobj is self._socket for key, _ in selector.select()):
                self._accept_one()
            for _ in range(_BACKLOG):  # A client that is still waiting may have sent a write already.
                if not self._accept_one():
                    break

    def _accept_one(self) -> bool:
        """Start a thread for one waiting connection. Return False if none could be accepted."""
        try:
            connection, _ = self._socket.accept()
        except OSError:
            return False
        thread = threading.Thread(
            target=self._serve_connection, args=(connection,), name=CONNECTION_THREAD, daemon=True
        )
        alive = {known: serving for known, serving in self._connections.items() if serving.is_alive()}
        # Start the thread before listing it: starting may fail, and `close` cannot join one that never ran.
        thread.start()
        self._connections = {**alive, connection: thread}
        return True

    def _serve_connection(self, connection: socket.socket) -> None:
        """Answer one connection's requests until it ends."""
        with connection, connection.makefile("rb") as stream:
            connection.setblocking(True)
            with suppress(OSError):  # Some systems refuse this once the client has reset the connection.
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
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
        if self._stream.peek(1).startswith(_TLS_HANDSHAKE):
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
        length = _parse_content_length(self._headers)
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
            size_line = _CHUNK_SIZE.fullmatch(line)
            if not size_line:
                self._body += line
                raise HttpError(400, "a chunk of the request's body has no size")
            size = int(size_line[1], 16)
            _require_body_within_limit(len(self._body) + size)
            if not size:
                break
            self._read_exactly(size)
            self._stream.readline(2)
        while self._read_head_line(status_if_too_long=431):  # Trailers count as part of the head.
            pass


def _parse_content_length(headers: dict[str, str]) -> int:
    """Return the body's declared length, or 0. Raise HttpError if its framing is invalid or too large."""
    declared = headers.get("content-length", "0")
    if headers.get("transfer-encoding", "chunked").lower() != "chunked" or not declared.isdecimal():
        raise HttpError(411, "a request's body needs a Content-Length, or chunks")
    length = int(declared[:20])  # `int` refuses thousands of digits.
    _require_body_within_limit(length)
    return length


def _require_body_within_limit(length: int) -> None:
    """Raise HTTP 413 if a body of this length is too large."""
    if length > MAX_BODY_BYTES:
        raise HttpError(413, f"a request's body is over the limit of {MAX_BODY_BYTES // 2**20} MiB")
