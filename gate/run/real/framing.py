"""Finds where HTTP/1.1 messages end in a stream of bytes, so that they can be passed on as they came."""

import re
import select
import socket
from dataclasses import dataclass

from gate.model.standin.wire import CHUNK_SIZE, MAX_HEAD_BYTES, HttpError

_READ_BYTES = 2**16
_END_OF_HEAD = re.compile(rb"\n\r?\n")


@dataclass(slots=True, eq=False)
class Head:
    """The first line and the headers of a request or a response."""

    raw: bytes
    words: list[str]  # those of the first line
    headers: dict[str, str]  # by lower-case name; the values of a repeated header are joined by commas

    @classmethod
    def parse(cls, raw: bytes) -> "Head":
        """Parse a head, or as much of one as has arrived."""
        first_line, *lines = raw.decode("utf-8", "replace").rstrip().split("\n")
        headers: dict[str, str] = {}
        for line in lines:
            name, _, value = line.partition(":")
            name = name.lower()
            value = value.strip()
            if headers.setdefault(name, value) != value:
                headers[name] += f", {value}"
        return cls(raw, first_line.split(), headers)

    def ends_connection(self, version: str) -> bool:
        """Return whether this message, in this version of HTTP, is the last on its connection."""
        options = self.headers.get("connection", "").lower()
        return "keep-alive" not in options if version == "HTTP/1.0" else "close" in options


class Peer:
    """A connected socket, with the bytes that have been received from it and not yet used."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.unread = b""

    def receive(self) -> bool:
        """Wait for more bytes, and append them to `unread`. Return False if the connection has ended."""
        try:
            data = self.socket.recv(_READ_BYTES)
        except OSError:
            return False
        self.unread += data
        return bool(data)

    def send(self, data: bytes) -> bool:
        """Send all of these bytes. Return False if the connection has ended."""
        try:
            self.socket.sendall(data)
        except OSError:
            return False
        return True

    def read_head(self, limit: int) -> bytes | None:
        """Take the next head, or return None if the connection ends first. Raise HttpError past `limit`."""
        searched = 0
        while not (end := _END_OF_HEAD.search(self.unread, searched, limit)):
            if len(self.unread) >= limit:
                status = 431 if b"\n" in self.unread[:limit] else 414
                raise HttpError(status, f"its head is over {limit:,} bytes")
            searched = max(0, len(self.unread) - 2)
            if not self.receive():
                return None
        return self.take(end.end())

    def take(self, size: int) -> bytes:
        """Remove this many bytes from the beginning of `unread`, and return them."""
        taken = self.unread[:size]
        self.unread = self.unread[size:]
        return taken


def wait_until_readable(*connections: socket.socket, seconds: float | None = None) -> list[int]:
    """Return the descriptors of the connections that have bytes to read or have ended, once any does."""
    poller = select.poll()  # `select.select` fails in a process that has over a thousand open files.
    for connection in connections:
        poller.register(connection, select.POLLIN)
    return [descriptor for descriptor, _ in poller.poll(None if seconds is None else seconds * 1000)]


class SizedBody:
    """Follows a body of a declared length or, if that is None, one that ends with its connection."""

    def __init__(self, length: int | None) -> None:
        self._missing = length
        self.declared_bytes = length or 0
        self.is_complete = length == 0

    def take_from(self, peer: Peer) -> tuple[bytes, bytes]:
        """Take what has arrived of the body. Return it as it came, and its content, which is the same."""
        data = peer.take(len(peer.unread) if self._missing is None else self._missing)
        if self._missing is not None:
            self._missing -= len(data)
            self.is_complete = not self._missing
        return data, data


class ChunkedBody:
    """Follows a body in chunked transfer encoding, up to the end of its trailers."""

    def __init__(self) -> None:
        self.declared_bytes = 0  # the sum of the chunks' sizes so far
        self.is_complete = False
        self._missing = 0  # of the current chunk
        self._line = b""  # what has arrived of the current line
        self._trailer_bytes = 0
        self._on_line = self._read_size

    def take_from(self, peer: Peer) -> tuple[bytes, bytes]:
        """Take what has arrived of the body. Return it as it came, and its content without the framing.

        Raise HttpError if the framing is broken.
        """
        data = peer.unread
        position = 0
        content = []
        while position < len(data) and not self.is_complete:
            if self._missing:
                end = min(position + self._missing, len(data))
                content.append(data[position:end])
                self._missing -= end - position
            else:
                end = data.find(b"\n", position) + 1 or len(data)
                self._extend_line(data[position:end])
            position = end
        return peer.take(position), b"".join(content)

    def _extend_line(self, data: bytes) -> None:
        """Add bytes to the current line of the framing, and act on that line if they end it."""
        self._line += data
        if len(self._line) + self._trailer_bytes > MAX_HEAD_BYTES:
            raise HttpError(400, f"a chunk's size or the trailers are over {MAX_HEAD_BYTES:,} bytes")
        if data.endswith(b"\n"):
            self._on_line(self._line)
            self._line = b""

    def _read_size(self, line: bytes) -> None:
        """Begin the chunk that this line announces."""
        size = CHUNK_SIZE.fullmatch(line)
        if not size:
            raise HttpError(400, "a chunk of its body has no size")
        self._missing = int(size[1], 16)
        self.declared_bytes += self._missing
        self._on_line = self._read_end_of_chunk if self._missing else self._read_trailer

    def _read_end_of_chunk(self, line: bytes) -> None:
        """Require the empty line that follows a chunk."""
        if line.strip():
            raise HttpError(400, "a chunk of its body is longer than its size")
        self._on_line = self._read_size

    def _read_trailer(self, line: bytes) -> None:
        """Count a trailer, or end the body at the empty line after the last."""
        self._trailer_bytes += len(line)
        self.is_complete = not line.strip()


Body = SizedBody | ChunkedBody
