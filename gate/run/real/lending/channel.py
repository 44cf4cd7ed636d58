"""Carries messages over a Unix socket, whatever the length of its path."""

import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gate.run.real.lending.messages import Message, decode, encode

_MAX_PATH_BYTES = 100  # macOS allows 103, and Linux 107
_MAX_MESSAGE_BYTES = 256 * 2**20
_SEND_SECONDS = 60


class Channel:
    """One end of a connection. Its methods raise OSError once the other end has gone, or makes no sense."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._received = bytearray()
        self._searched = 0  # how many of those bytes are known to hold no line's end

    @classmethod
    def connect(cls, path: Path) -> "Channel":
        """Connect to the Unix socket at `path`."""
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.settimeout(_SEND_SECONDS)
            with _short_address(path) as address:
                connection.connect(address)
        except BaseException:
            connection.close()
            raise
        return cls(connection)

    def send(self, message: Message) -> None:
        """Send one message."""
        self._connection.settimeout(_SEND_SECONDS)
        self._connection.sendall(encode(message))

    def receive(self, seconds: float) -> Message | None:
        """Return the next message, or None if nothing arrives for that long."""
        self._connection.settimeout(seconds)
        while (end := self._received.find(b"\n", self._searched)) < 0:
            self._searched = len(self._received)
            if self._searched > _MAX_MESSAGE_BYTES:
                raise ConnectionError("a message is too long")
            try:
                data = self._connection.recv(2**16)
            except (TimeoutError, BlockingIOError):
                return None
            if not data:
                raise ConnectionError("the connection was closed")
            self._received += data
        line = bytes(self._received[:end])
        del self._received[: end + 1]
        self._searched = 0
        try:
            return decode(line)
        except ValueError as error:
            raise ConnectionError(f"a message is not understood: {error}") from None

    def close(self) -> None:
        """End the connection, even if a forked process has a copy of it."""
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)
        self._connection.close()


def listen(path: Path) -> socket.socket:
    """Return a Unix socket that listens at `path`."""
    with _short_address(path) as address:
        return socket.create_server(address, family=socket.AF_UNIX)


@contextmanager
def _short_address(path: Path) -> Iterator[str]:
    """Yield a name for `path` that fits into a socket's address: the path, or one through a symbolic link."""
    if len(os.fsencode(path)) <= _MAX_PATH_BYTES:
        yield str(path)
        return
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # TMPDIR is what made the path too long.
        link = Path(folder, "link")
        link.symlink_to(path.parent)
        yield str(link / path.name)
