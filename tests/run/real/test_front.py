"""The front between raw sockets, so that every byte on either side is seen."""

import gzip
import socket
import tempfile
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from gate.findings import Code, GateError
from gate.model.standin.wire import MAX_BODY_BYTES, MAX_HEAD_BYTES
from gate.run.real import relay
from gate.run.real.exchanges import ANSWER_BYTES
from gate.run.real.front import Front

GET = b"GET /config HTTP/1.1\r\nHost: gms\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"
CHUNKED_POST = b"POST /aspects HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
WAITING_POST = b"POST /aspects HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"
FULL_DISK = Path("/dev/full")
TOKEN = b"not-a-real-token-4711"


def post(body, headers=b"", target=b"/aspects"):
    return b"POST %b HTTP/1.1\r\n%bContent-Length: %d\r\n\r\n%b" % (target, headers, len(body), body)


def read(connection, size=None):
    """Read this many bytes, or all until the connection ends."""
    data = b""
    while size is None or len(data) < size:
        piece = connection.recv(2**16 if size is None else size - len(data))
        if not piece:
            break
        data += piece
    return data


class Wiring:
    """A front that is open to a listening socket, on which the test plays the server."""

    def __init__(self, cleanup):
        self._cleanup = cleanup
        self.front = cleanup.enter_context(Front())
        self.listen()

    def listen(self):
        self.listener = self._keep(socket.create_server(("127.0.0.1", 0)))
        self.front.open(f"http://127.0.0.1:{self.listener.getsockname()[1]}")

    def send(self, data):
        client = self._keep(socket.create_connection(("127.0.0.1", int(self.front.url.split(":")[2]))))
        client.sendall(data)
        return client

    def accept(self):
        return self._keep(self.listener.accept()[0])

    def exchange(self, request, answer):
        """Pass a request and its answer through, require that neither changed, and return both ends."""
        client = self.send(request)
        server = self.accept()
        assert read(server, len(request)) == request
        server.sendall(answer)
        assert read(client, len(answer)) == answer
        return client, server

    def noted(self):
        return list(self.front.take_exchanges())

    def _keep(self, connection):
        connection.settimeout(20)
        return self._cleanup.enter_context(connection)


@pytest.fixture
def wiring():
    with ExitStack() as cleanup:
        yield Wiring(cleanup)


MESSAGES = {
    "headers in any case, order and number": (
        b"GET /a%2Cb?x=(1)&x=%7e HTTP/1.1\r\nx-B:1\r\nX-a:  \xe9 \r\nx-B: 2\r\nHOST: gms\r\n\r\n",
        b"HTTP/1.1 299 Fine Really\r\nSet-Cookie: a\r\nset-cookie: b\r\ncontent-length: 1\r\n\r\n\xff",
    ),
    "chunks with extensions and trailers": (
        CHUNKED_POST + b"02;note=x\r\n{\n\r\n1\r\n}\r\n0\r\nDigest: 1\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nA\r\n0\r\n\r\n12345\r\n0\r\nDone: 1\r\n\r\n",
    ),
    "compression": (post(gzip.compress(b"{}", mtime=0), b"Content-Encoding: gzip\r\n"), OK),
    "GraphQL": (
        post(b'{"query": "{ me { corpUser { urn } } }"}', target=b"/api/graphql"),
        b'HTTP/1.1 200 OK\r\nContent-Length: 25\r\n\r\n{"z" : 1.0,\n"a":"\\u00e9"}',
    ),
    "HEAD": (b"HEAD /config HTTP/1.1\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n"),
    "204": (GET, b"HTTP/1.1 204 No Content\r\n\r\n"),
    "304": (GET, b"HTTP/1.1 304 Not Modified\r\nContent-Length: 500\r\n\r\n"),
    "an interim answer": (GET, b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OK),
    "a redirect": (GET, b"HTTP/1.1 302 Found\r\nLocation: /login\r\nContent-Length: 0\r\n\r\n"),
    "HTTP/1.0 kept alive": (b"GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n", OK),
}


@pytest.mark.parametrize(("request_bytes", "answer"), MESSAGES.values(), ids=MESSAGES)
def test_messages_pass_unchanged_and_the_connection_stays_usable(wiring, request_bytes, answer):
    client, server = wiring.exchange(request_bytes, answer)
    client.sendall(GET)
    assert read(server, len(GET)) == GET
    server.sendall(OK)
    assert read(client, len(OK)) == OK
    assert [exchange.refusal for exchange in wiring.noted()] == [None, None]


def test_a_body_that_arrives_byte_by_byte_is_passed_on_as_it_comes(wiring):
    client = wiring.send(CHUNKED_POST)
    server = wiring.accept()
    assert read(server, len(CHUNKED_POST)) == CHUNKED_POST
    chunks = b"2\r\nab\r\n1\r\nc\r\n0\r\n\r\n"
    answer_head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    for sender, receiver, head in ((client, server, b""), (server, client, answer_head)):
        for piece in (head, *(bytes([byte]) for byte in chunks)):
            sender.sendall(piece)
            assert read(receiver, len(piece)) == piece
    (exchange,) = wiring.noted()
    assert exchange.request.body == b"abc"
    assert exchange.answer == b"abc"


def test_an_answer_that_ends_with_its_connection_ends_the_clients_too(wiring):
    client, server = wiring.exchange(GET, b"HTTP/1.1 200 OK\r\n\r\nfirst")
    server.sendall(b" and last")
    server.close()
    assert read(client) == b" and last"
    assert wiring.noted()[0].answer == b"first and last"


def test_the_server_decides_whether_a_waiting_client_continues(wiring):
    client, server = wiring.exchange(WAITING_POST, b"HTTP/1.1 100 Continue\r\n\r\n")
    client.sendall(b"{}")
    assert read(server, 2) == b"{}"
    server.sendall(OK)
    assert read(client, len(OK)) == OK
    wiring.exchange(WAITING_POST, b"HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n")
    assert [(noted.status, noted.request.body) for noted in wiring.noted()] == [(200, b"{}"), (401, b"")]


def test_the_request_line_and_host_do_not_choose_the_server(wiring):
    with socket.create_server(("127.0.0.1", 0)) as other:
        address = b"127.0.0.1:%d" % other.getsockname()[1]
        wiring.exchange(
            b"GET http://me:%b@%b/config HTTP/1.1\r\nHost: %b\r\n\r\n" % (TOKEN, address, address), OK
        )
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
    assert wiring.noted()[0].request.path == "/config"


def test_an_exchange_is_noted_decoded_by_the_time_that_its_answer_begins(wiring):
    headers = b"Content-Encoding: gzip\r\nX-RestLi-Method: ACTION\r\n"
    request = post(gzip.compress(b'{"a":1}'), headers, b"/aspects?action=ingestProposal")
    wiring.exchange(request, b"HTTP/1.1 422 No\r\nContent-Length: 9\r\n\r\n")
    (exchange,) = wiring.noted()
    assert exchange.status == 422
    assert exchange.request.query == "action=ingestProposal"
    assert exchange.request.headers == {"x-restli-method": "ACTION"}
    assert exchange.request.body == b'{"a":1}'
    assert wiring.noted() == []


@pytest.mark.parametrize("body", [b"not gzip", gzip.compress(b"{}")[:-4]], ids=["garbage", "cut short"])
def test_a_body_that_cannot_be_decompressed_is_noted_as_it_came(wiring, body):
    wiring.exchange(post(body, b"Content-Encoding: gzip\r\n"), OK)
    (exchange,) = wiring.noted()
    assert exchange.request.body == body
    assert exchange.request.headers == {"content-encoding": "gzip"}


@pytest.mark.parametrize(
    ("headers", "target"),
    [
        (b"Authorization: Bearer %b\r\n" % TOKEN, b"/aspects?async=true"),
        (b"Cookie: a=1; PLAY_SESSION=%b\r\n" % TOKEN, b"/aspects?async=true"),
        (b"X-Api-Key: %b\r\n" % TOKEN, b"/aspects?async=true"),
        (b"", b"/aspects?access%%5Ftoken=%b&async=true" % TOKEN),
    ],
)
def test_a_credential_reaches_the_server_but_no_exchange_even_if_it_is_quoted(wiring, headers, target):
    quote = gzip.compress(b"bad token " + TOKEN)
    answer = b"HTTP/1.1 401 No\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%b" % (
        len(quote),
        quote,
    )
    wiring.exchange(post(b"{}", headers, target), answer)
    (exchange,) = wiring.noted()
    assert TOKEN.decode() not in repr(exchange)
    assert exchange.answer == b"bad token [redacted]"
    assert exchange.request.query == "async=true"
    assert wiring.front.credentials == {TOKEN.decode()}


def test_a_cookie_that_only_names_the_user_is_no_credential(wiring):
    wiring.exchange(post(b"{}", b"Cookie: actor=urn:li:corpuser:keeper; PLAY_SESSION=%b\r\n" % TOKEN), OK)
    assert wiring.front.credentials == {TOKEN.decode()}


def test_on_request_sees_the_raw_bytes_also_of_a_refused_request(wiring):
    seen = []
    wiring.front.on_request = lambda received: seen.append(b"".join(received.parts()))
    wiring.exchange(post(b"first", b"X-Note: header\r\n"), OK)
    wiring.front.close("closed")
    read(wiring.send(post(b"second")))
    assert seen == [post(b"first", b"X-Note: header\r\n"), post(b"second")]


def test_exchanges_that_the_server_had_at_once_are_marked_as_overlapping(wiring):
    slow_client = wiring.send(post(b"slow"))
    slow_server = wiring.accept()
    read(slow_server, len(post(b"slow")))
    wiring.exchange(post(b"quick"), OK)
    slow_server.sendall(OK)
    read(slow_client, len(OK))
    wiring.exchange(post(b"later"), OK)
    quick, slow, later = wiring.noted()
    assert [noted.request.body for noted in (quick, slow, later)] == [b"quick", b"slow", b"later"]
    assert slow.began < quick.ended
    assert later.began > slow.ended


def test_large_messages_pass_in_little_memory(wiring):
    piece = bytes(2**16)
    size = 256 * len(piece)

    def stream(sender, receiver):
        sending = pool.submit(lambda: [sender.sendall(piece) for _ in range(256)])
        assert all(read(receiver, len(piece)) == piece for _ in range(256))
        sending.result()

    head = b"POST / HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % size
    answer_head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size
    client = wiring.send(head)
    server = wiring.accept()
    read(server, len(head))
    tracemalloc.start()
    try:
        with ThreadPoolExecutor(1) as pool:
            stream(client, server)
            server.sendall(answer_head)
            read(client, len(answer_head))
            stream(server, client)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < size / 8
    (exchange,) = wiring.noted()
    assert len(exchange.request.body) == size
    assert len(exchange.answer) == ANSWER_BYTES


@pytest.mark.parametrize(
    ("request_bytes", "status", "reason"),
    [
        (b"POST / HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % (MAX_BODY_BYTES + 1), 413, "limit of 64 MiB"),
        (CHUNKED_POST + b"%x\r\n" % (MAX_BODY_BYTES + 1), 413, "limit of 64 MiB"),
        (CHUNKED_POST + b"many\r\n", 400, "has no size"),
        (CHUNKED_POST + b"1\r\nlonger\r\n", 400, "longer than its size"),
        (b"POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n", 411, "Content-Length"),
        (post(b"", b"Transfer-Encoding: chunked\r\n"), 400, "both"),
        (b"GET / HTTP/1.1\r\nX: " + b"x" * MAX_HEAD_BYTES, 431, "head is over"),
        (b"GET /" + b"x" * MAX_HEAD_BYTES, 414, "head is over"),
        (b"hello\r\n\r\n", 400, "not HTTP/1"),
        (b"\x16\x03\x01", 400, "not `https://`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_request_that_cannot_pass_is_refused_without_waiting_for_more(
    wiring, request_bytes, status, reason
):
    assert read(wiring.send(request_bytes)).startswith(b"HTTP/1.1 %d " % status)
    (exchange,) = wiring.noted()
    assert exchange.status is None
    assert reason in exchange.refusal


def test_the_server_never_gets_the_end_of_a_body_that_is_cut_off(wiring):
    beginning = post(b"whole")[:-2]
    wiring.send(beginning).close()
    assert read(wiring.accept()) == beginning
    wiring.front.close("done")
    (exchange,) = wiring.noted()
    assert "closed before the request's body ended" in exchange.refusal


def test_a_server_that_is_gone_gives_502_and_a_refusal(wiring):
    wiring.listener.close()
    assert read(wiring.send(post(b"{}"))).startswith(b"HTTP/1.1 502 ")
    (exchange,) = wiring.noted()
    assert "could not be reached" in exchange.refusal
    assert exchange.request.body == b"{}"


@pytest.mark.parametrize("answer", [b"", b"SSH-2.0\r\n\r\n", b"HTTP/1.1 101 Switching Protocols\r\n\r\n"])
def test_a_request_without_a_usable_answer_gives_502_and_may_have_been_applied(wiring, answer):
    client = wiring.send(GET)
    with wiring.accept() as server:
        read(server, len(GET))
        server.sendall(answer)
    assert read(client).startswith(b"HTTP/1.1 502 ")
    (exchange,) = wiring.noted()
    assert exchange.status is None
    assert exchange.refusal is None


def test_a_connection_that_the_server_closed_meanwhile_is_replaced(wiring):
    client, server = wiring.exchange(GET, OK)
    server.close()
    client.sendall(GET)
    assert read(wiring.accept(), len(GET)) == GET


def test_a_kept_connection_follows_the_front_to_its_new_target(wiring):
    client, old_server = wiring.exchange(GET, OK)
    wiring.listen()
    client.sendall(GET)
    assert read(wiring.accept(), len(GET)) == GET
    assert read(old_server) == b""


def test_a_closed_front_answers_with_its_reason_unless_it_is_opened_on_demand(wiring):
    wiring.front.close("no test is running")
    answer = read(wiring.send(post(b"late")))
    assert answer.startswith(b"HTTP/1.1 503 ")
    assert b"no test is running" in answer
    opened = threading.Event()
    wiring.front.before_request = lambda: (wiring.listen(), opened.set())
    wiring.send(GET)
    assert opened.wait(20)
    assert read(wiring.accept(), len(GET)) == GET
    (refused,) = wiring.noted()
    assert refused.refusal == "no test is running"


def test_closing_waits_for_the_write_of_a_client_that_left_without_its_answer(wiring):
    def answer():
        server = wiring.accept()
        read(server, len(post(b"{}")))
        server.sendall(OK)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(answer)
        wiring.send(post(b"{}")).close()
        wiring.front.close("done")
        assert [exchange.status for exchange in wiring.noted()] == [200]


def test_closing_gives_up_on_a_server_that_never_answers(wiring):
    wiring.front.closing_seconds = 0.05
    wiring.send(post(b"{}"))
    read(wiring.accept(), len(post(b"{}")))
    wiring.front.close("done")
    assert [(exchange.status, exchange.refusal) for exchange in wiring.noted()] == [(None, None)]


@pytest.mark.skipif(not FULL_DISK.exists(), reason="this system has no /dev/full")
def test_a_full_disk_refuses_further_requests_and_fails_the_push(wiring, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: FULL_DISK.open("r+b"))
    client = wiring.send(b"")
    request = post(bytes(2**18))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(client.sendall, request)
        assert read(wiring.accept(), len(request)) == request
    assert read(wiring.send(GET)).startswith(b"HTTP/1.1 507 ")
    with pytest.raises(GateError, match="No space left") as raised:
        wiring.noted()
    assert [finding.code for finding in raised.value.findings] == [Code.MACHINE_ERROR]


def test_a_crash_of_the_front_fails_the_push(wiring, monkeypatch):
    monkeypatch.setattr(relay, "_frame_request", lambda head: 1 / 0)
    assert read(wiring.send(GET)) == b""
    with pytest.raises(GateError, match="ZeroDivisionError"):
        wiring.noted()
