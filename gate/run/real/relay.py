"""Passes one client's requests on to the server, and its answers back, byte for byte."""

import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from gate.model.standin.wire import (
    MAX_HEAD_BYTES,
    TLS_HANDSHAKE,
    HttpError,
    Response,
    parse_content_length,
    require_body_within_limit,
)
from gate.run.real.exchanges import ExchangeLog, NotedExchange
from gate.run.real.framing import Body, ChunkedBody, Head, Peer, SizedBody, wait_until_readable

Address = tuple[str, int]

_CONNECT_SECONDS = 10.0
_LINGER_SECONDS = 5.0
_MAX_ANSWER_HEAD_BYTES = 2**20
# The heads of a push's requests differ only in the body's length, so the same few come again and again.
_parse_request_head = lru_cache(maxsize=128)(Head.parse)


class _NoAnswer(HttpError):
    """Ends an exchange with HTTP 502, although the server may have acted on the request."""

    def __init__(self, why: str) -> None:
        super().__init__(502, f"DataHub's answer did not reach the gate's front: {why}")


class Relay:
    """Serves one client's connection, through a connection of its own to the server.

    `admit` returns the server's address for the next request, or raises HttpError to refuse it. `on_request`
    gets each request's head and its exchange, once no more of the request will arrive.
    """

    def __init__(
        self,
        client: socket.socket,
        log: ExchangeLog,
        admit: Callable[["Relay"], Address],
        on_request: Callable[[Head, NotedExchange], None],
    ) -> None:
        self._client = Peer(client)
        self._log = log
        self._admit = admit
        self._on_request = on_request
        self._server: Peer | None = None
        self._address: Address | None = None
        self.is_idle = False  # whether it holds no byte of a request that is yet to be noted
        self.is_passing = False  # whether a request was admitted, and its answer has not ended

    def run(self) -> None:
        """Relay requests until either side ends the connection."""
        try:
            while self._wait_for_request() and self._relay_exchange():
                self.is_passing = False
        finally:
            self.is_passing = False
            self._disconnect_from_server()

    def cut_off(self) -> None:
        """End both connections from another thread. A request in flight is noted as far as it came."""
        for peer in (self._client, self._server):
            if peer:
                with suppress(OSError):
                    peer.socket.shutdown(socket.SHUT_RDWR)

    def _wait_for_request(self) -> bool:
        """Wait for a request's first byte, skipping blank lines. Return False if the client left instead."""
        client = self._client
        while True:
            client.unread = client.unread.lstrip(b"\r\n")
            if client.unread:
                return True
            # The bytes stay in the socket until this relay is marked as busy, so `Front.close` misses none.
            self.is_idle = True
            wait_until_readable(client.socket)
            self.is_idle = False
            if not client.receive():
                return False

    def _relay_exchange(self) -> bool:
        """Relay one request and its answer, or refuse it. Return whether another request may follow."""
        head = None
        exchange = None
        try:
            head = self._read_request_head()
            body = _frame_request(head)
            server = self._connect(self._admit(self))
            exchange = self._log.begin()
            answer = self._pass_request(head, body, server, exchange)
        except HttpError as error:
            self._refuse(error, head or Head.parse(self._client.unread[:MAX_HEAD_BYTES]), exchange)
            return False
        exchange.status = int(answer.words[1])
        exchange.answer_encoding = answer.headers.get("content-encoding", "")
        # The exchange gets its place before the client sees any of the answer, and can act on it.
        self._on_request(head, exchange)
        self._log.end(exchange)
        if not self._pass_answer(answer, _frame_answer(head, answer), server, exchange):
            return False
        if not body.is_complete:
            self._linger()
            return False
        return not (head.ends_connection(head.words[2]) or answer.ends_connection(answer.words[0]))

    def _read_request_head(self) -> Head:
        """Read the head of a request. Raise HttpError if it is cut off, too large or not HTTP/1."""
        if self._client.unread.startswith(TLS_HANDSHAKE):  # It has no line end, so both sides would wait.
            raise HttpError(400, "the gate's front speaks `http://`, not `https://`")
        raw = self._client.read_head(MAX_HEAD_BYTES)
        if raw is None:
            raise HttpError(400, "the connection was closed before the request's head ended")
        return _parse_request_head(raw)

    def _connect(self, address: Address) -> Peer:
        """Return the connection to the server, a new one if the last is closed or leads elsewhere."""
        server = self._server
        # Between requests a server has nothing to say, so a readable connection is one that it has closed.
        is_stale = server and (server.unread or wait_until_readable(server.socket, seconds=0))
        if server and address == self._address and not is_stale:
            return server
        self._disconnect_from_server()
        try:
            connection = socket.create_connection(address, _CONNECT_SECONDS)
        except OSError as error:
            raise HttpError(502, f"DataHub could not be reached: {error.strerror or error}") from None
        connection.settimeout(None)
        with suppress(OSError):  # Some systems refuse this once the server has reset the connection.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._server = Peer(connection)
        self._address = address
        return self._server

    def _disconnect_from_server(self) -> None:
        """Close the connection to the server, if there is one."""
        if self._server:
            self._server.socket.close()
            self._server = None

    def _pass_request(self, head: Head, body: Body, server: Peer, exchange: NotedExchange) -> Head:
        """Send a request to the server as it arrives, and return the head of the final answer."""
        try:
            answer = self._send_request(head, body, server, exchange)
        finally:
            exchange.add_head(head)  # The server is at work meanwhile, so this delays nothing.
        while not answer:
            answer = self._pass_interim_answer(server)
        return answer

    def _send_request(self, head: Head, body: Body, server: Peer, exchange: NotedExchange) -> Head | None:
        """Send a request to the server. Return the final answer's head if that made the body needless.

        Raise HttpError if the body is cut off, malformed or too large. The server then never gets its end.
        """
        may_wait_for_server = head.headers.get("expect", "").lower() == "100-continue"
        unsent = head.raw
        is_listening = True
        while True:
            raw, content = body.take_from(self._client)
            require_body_within_limit(body.declared_bytes)
            # A server that stops listening may have answered already, so a failed send ends nothing.
            is_listening = is_listening and server.send(unsent + raw)
            unsent = b""
            exchange.add_body(content)
            if body.is_complete:
                return None
            while may_wait_for_server and self._server_speaks_first(server):
                if answer := self._pass_interim_answer(server):
                    return answer
            if not self._client.receive():
                raise HttpError(400, "the connection was closed before the request's body ended")

    def _server_speaks_first(self, server: Peer) -> bool:
        """Wait for either side, and return whether the server has sent something before the client."""
        if server.unread:
            return True
        return self._client.socket.fileno() not in wait_until_readable(self._client.socket, server.socket)

    def _pass_interim_answer(self, server: Peer) -> Head | None:
        """Read the server's next head. Pass it on if it is interim, as `100 Continue` is; else return it."""
        try:
            raw = server.read_head(_MAX_ANSWER_HEAD_BYTES)
        except HttpError as error:
            raise _NoAnswer(str(error)) from None
        if raw is None:
            raise _NoAnswer("the connection was closed")
        answer = Head.parse(raw)
        version, status, *_ = *answer.words, "", ""
        if not (version.startswith("HTTP/1.") and len(status) == 3 and status.isdecimal()):
            raise _NoAnswer("it is not HTTP")
        if status == "101":
            raise _NoAnswer("it switches to another protocol, in which no write could be noted")
        if status >= "200":
            return answer
        self._client.send(answer.raw)
        return None

    def _pass_answer(self, answer: Head, body: Body, server: Peer, exchange: NotedExchange) -> bool:
        """Send an answer to the client as it arrives. Return False if the connection must end with it."""
        unsent = answer.raw
        while True:
            try:
                raw, content = body.take_from(server)
            except HttpError:  # Let the client see for itself what is wrong with the chunks.
                self._client.send(unsent + server.unread)
                return False
            exchange.add_answer(content)
            if not self._client.send(unsent + raw):
                # The client has left, but it may have sent more requests before that.
                self._disconnect_from_server()
                with suppress(OSError):
                    self._client.socket.shutdown(socket.SHUT_RDWR)
                return True
            unsent = b""
            if body.is_complete:
                return True
            if not server.receive():
                return False

    def _refuse(self, error: HttpError, head: Head, exchange: NotedExchange | None) -> None:
        """Note an exchange that has no answer from the server, and send the front's own."""
        self._disconnect_from_server()
        if exchange is None:
            exchange = self._log.begin()
            exchange.add_head(head)
            self._note_refused_body(head, exchange)
        if not isinstance(error, _NoAnswer):
            exchange.refusal = str(error)
        self._on_request(head, exchange)
        self._log.end(exchange)
        response = Response.error(error.status, str(error)).with_header("Connection", "close").encode()
        if head.words[:1] == ["HEAD"]:
            response = response[: response.index(b"\r\n\r\n") + 4]
        self._client.send(response)
        self._linger()

    def _note_refused_body(self, head: Head, exchange: NotedExchange) -> None:
        """Note the body of a request that is not passed on, since only that shows what GraphQL would do."""
        if "expect" in head.headers or self._client.unread.startswith(head.raw):
            return  # The client is waiting to send the body, or not even the head could be read.
        with suppress(HttpError, OSError):
            body = _frame_request(head)
            self._client.socket.settimeout(1)
            while not body.is_complete and (self._client.unread or self._client.receive()):
                _, content = body.take_from(self._client)
                require_body_within_limit(body.declared_bytes)
                exchange.add_body(content)

    def _linger(self) -> None:
        """Discard what the client is still sending. Closing at once would reset it, and lose the answer."""
        self.is_passing = False
        self.is_idle = True
        with suppress(OSError):
            self._client.socket.shutdown(socket.SHUT_WR)
            self._client.socket.settimeout(1)
            deadline = time.monotonic() + _LINGER_SECONDS
            while time.monotonic() < deadline and self._client.receive():
                self._client.unread = b""


def _frame_request(head: Head) -> Body:
    """Return what follows a request's body. Raise HttpError if its end is unclear, or it is too large."""
    if len(head.words) != 3 or not head.words[2].startswith("HTTP/1."):
        raise HttpError(400, "the request line is not HTTP/1")
    length = parse_content_length(head.headers)
    if "transfer-encoding" not in head.headers:
        return SizedBody(length)
    if "content-length" in head.headers:  # The server might end the request elsewhere than the front does.
        raise HttpError(400, "a request cannot have both a Content-Length and chunks")
    return ChunkedBody()


def _frame_answer(request: Head, answer: Head) -> Body:
    """Return what follows the body of the answer to this request."""
    if request.words[0] == "HEAD" or answer.words[1] in ("204", "304"):
        return SizedBody(0)
    if encoding := answer.headers.get("transfer-encoding"):
        return ChunkedBody() if encoding.lower().endswith("chunked") else SizedBody(None)
    length = answer.headers.get("content-length", "")
    return SizedBody(int(length) if length.isdecimal() and len(length) < 20 else None)
