"""The front: a loopback address that passes HTTP on to DataHub unchanged, and notes every exchange.

It relays bytes between sockets, because any HTTP library would rebuild the messages, and the producer would
no longer be what DataHub hears. `relay` serves one connection, `framing` finds where a message ends, and
`exchanges` keeps the notes. The limits on a request's size are the stand-in's, so that both refuse the same.
"""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from urllib.parse import urlsplit

from gate.host.connections import JOIN_SECONDS, Acceptor
from gate.model.standin.wire import HttpError, Received
from gate.run.real.exchanges import Exchange, ExchangeLog, NotedExchange
from gate.run.real.framing import Head, wait_until_readable
from gate.run.real.relay import Address, Relay
from gate.step import findings_from_error

__all__ = ["Exchange", "Front"]

_HOST = "127.0.0.1"
_ARRIVAL_SECONDS = 2.0  # how long closing waits for requests that have begun to arrive


class Front:
    """Listens on 127.0.0.1 from construction until `stop`, and answers 503 until it is opened.

    It connects to its target alone, whatever a request's first line or `Host` header says.
    """

    closing_seconds: float = 60  # how long `close` waits for answers, before it cuts their connections

    def __init__(self, port: int = 0) -> None:
        # Both are called on a connection's thread. The first also gets requests that are refused or cut off.
        self.on_request: Callable[[Received], None] | None = None
        self.before_request: Callable[[], None] | None = None  # It may open the front.
        self._log = ExchangeLog()
        self._lock = threading.Lock()
        self._target: Address | None = None
        self._closed_because = "the gate has not opened the way to DataHub yet"
        self._relays: dict[socket.socket, Relay] = {}
        self._acceptor = Acceptor((_HOST, port), self._serve_connection, name="front")
        self.url = f"http://{_HOST}:{self._acceptor.port}"

    @property
    def credentials(self) -> frozenset[str]:
        """Return the tokens and cookies that requests have carried, for a `Redactor` to hide."""
        return self._log.credentials

    def open(self, target_url: str) -> None:
        """Pass requests on to the GMS at this URL from now on."""
        target = urlsplit(target_url)
        if target.scheme != "http" or not target.hostname or target.path.strip("/"):
            raise ValueError("the front's target must be `http://HOST:PORT`")
        with self._lock:
            self._target = (target.hostname, target.port or 80)

    def close(self, reason: str) -> None:
        """Wait for the requests in flight. From now on, answer 503 with this reason, and note the refusal."""
        # A client may have sent a write and left without its answer, before the front has read a byte.
        _wait_while(self._is_request_arriving, _ARRIVAL_SECONDS)
        self._refuse_requests(reason)
        _wait_while(self._is_request_passing, self.closing_seconds)
        self._cut_off_passing_requests()
        _wait_while(self._is_request_arriving, _ARRIVAL_SECONDS)

    def take_exchanges(self) -> Iterator[Exchange]:
        """Return the exchanges that ended since the last call, in that order. Each is read when asked for.

        Raise GateError if any could not be noted, as on a full disk.
        """
        return self._log.take()

    def stop(self) -> None:
        """Cut all connections, and stop listening. The exchanges can still be taken."""
        self._refuse_requests("the gate is stopping")
        self._cut_off_passing_requests()
        self._acceptor.close()

    def __enter__(self) -> "Front":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _refuse_requests(self, reason: str) -> None:
        """Admit no more requests."""
        with self._lock:
            self._target = None
            self._closed_because = reason

    def _cut_off_passing_requests(self) -> None:
        """End the connections of the requests that are in flight, and wait until those are noted."""
        for relay in self._relays.copy().values():
            if relay.is_passing:
                relay.cut_off()
        _wait_while(self._is_request_passing, JOIN_SECONDS)

    def _is_request_passing(self) -> bool:
        """Return whether any request has been admitted, and its answer has not ended."""
        return any(relay.is_passing for relay in self._relays.copy().values())

    def _is_request_arriving(self) -> bool:
        """Return whether any client has sent bytes of a request that is neither admitted nor refused yet."""
        for connection in self._acceptor.list_connections():
            try:
                has_bytes = bool(wait_until_readable(connection, seconds=0))
            except ValueError:  # Its thread has just closed it.
                continue
            relay = self._relays.get(connection)
            if relay is None or not (relay.is_passing or (relay.is_idle and not has_bytes)):
                return True
        return False

    def _serve_connection(self, connection: socket.socket) -> None:
        """Relay one connection. A crash fails the log, so that no write that went unnoted can pass."""
        relay = Relay(connection, self._log, self._admit, self._call_on_request)
        self._relays[connection] = relay
        try:
            relay.run()
        except Exception as error:
            self._log.failures += findings_from_error(error)
        finally:
            del self._relays[connection]

    def _admit(self, relay: Relay) -> Address:
        """Return the address to which a relay may send its request, or raise HttpError to refuse that."""
        if before_request := self.before_request:
            try:
                before_request()
            except Exception as error:
                findings = findings_from_error(error)
                self._log.failures += findings
                raise HttpError(503, findings[0].message) from None
        if failures := self._log.failures:
            raise HttpError(507, failures[0].message)
        with self._lock:
            if self._target is None:
                raise HttpError(503, self._closed_because)
            relay.is_passing = True
            return self._target

    def _call_on_request(self, head: Head, exchange: NotedExchange) -> None:
        """Pass a request's bytes to the `on_request` callback, if there is one."""
        if on_request := self.on_request:
            on_request(Received(head.raw, exchange.read_body(), head.headers.get("content-encoding", "")))


def _wait_while(condition: Callable[[], bool], seconds: float) -> None:
    """Sleep until a condition no longer holds, or the time is up."""
    deadline = time.monotonic() + seconds
    while condition() and time.monotonic() < deadline:
        time.sleep(0.002)
