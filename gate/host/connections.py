"""Accepts TCP connections, and serves each on a thread of its own."""

import selectors
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

JOIN_SECONDS = 5.0  # how long stopping waits for each thread
CONNECTION_THREAD = "gms-gate connection"  # the name of each thread that serves a connection
_BACKLOG = 128


class Acceptor:
    """Listens on an address from construction until `close`. A connection is closed when `serve` returns."""

    def __init__(self, address: tuple[str, int], serve: Callable[[socket.socket], None], name: str) -> None:
        self._serve = serve
        self._socket = socket.create_server(address, backlog=_BACKLOG)
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]
        # Closing a listening socket does not wake `accept` on every system; closing one of a pair does.
        self._stop_sender, self._stop_receiver = socket.socketpair()
        self._lock = threading.Lock()
        self._connections: dict[socket.socket, threading.Thread] = {}
        self._thread = threading.Thread(
            target=self._accept_until_closed, name=f"{name} listener", daemon=True
        )
        self._thread.start()

    @property
    def is_running(self) -> bool:
        """Return whether the thread that accepts connections is alive."""
        return self._thread.is_alive()

    def list_connections(self) -> list[socket.socket]:
        """Accept the connections that are waiting, and return all that are being served."""
        self._accept_backlog()
        return [connection for connection, thread in self._connections.items() if thread.is_alive()]

    def close(self) -> None:
        """Stop accepting connections, shut down the open ones, and wait for their threads."""
        self._stop_sender.close()
        self._thread.join()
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
            self._accept_backlog()  # A client that is still waiting may have sent a write already.

    def _accept_backlog(self) -> None:
        """Accept the connections that are waiting now."""
        for _ in range(_BACKLOG):
            if not self._accept_one():
                break

    def _accept_one(self) -> bool:
        """Start a thread for one waiting connection. Return False if none could be accepted."""
        with self._lock:
            try:
                connection, _ = self._socket.accept()
            except OSError:
                return False
            thread = threading.Thread(
                target=self._serve_and_close, args=(connection,), name=CONNECTION_THREAD, daemon=True
            )
            alive = {known: serving for known, serving in self._connections.items() if serving.is_alive()}
            # Start the thread before listing it: that may fail, and `close` cannot join one that never ran.
            thread.start()
            self._connections = {**alive, connection: thread}
        return True

    def _serve_and_close(self, connection: socket.socket) -> None:
        """Serve one connection, in blocking mode and without delaying small writes."""
        with connection:
            connection.setblocking(True)
            with suppress(OSError):  # Some systems refuse this once the client has reset the connection.
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._serve(connection)
