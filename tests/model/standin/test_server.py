"""The server's life, its HTTP, and the seams that other tests use."""

import gzip
import http.client
import json
import socket
import struct
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

import gate._standin
from gate.checks.push.findings import review_push
from gate.lockfile import ImageLock
from gate.model.standin import Response, StandIn
from gate.model.standin.journal import MAX_LINE_LENGTH, MAX_LINES
from tests.support.wire import PRESENT, A, B, Client, lineage, wire_proposal


def test_health_and_identity_share_one_connection(gms):
    health = gms.call("/health")
    first = gms.connection.sock
    config = gms.call("/config").json
    assert health.status == 200
    assert health.body == b""
    assert config["noCode"] == "true"
    assert config["versions"]["acryldata/datahub"]["version"] == "v1.7.0"
    assert gms.call("/nowhere", method="HEAD").status == 501
    assert gms.call("/health").status == 200
    assert gms.connection.sock is first


def test_the_config_names_the_locked_version_and_commit(gms):
    upstream = ImageLock.read().upstream
    reported = gms.call("/config").json["versions"]["acryldata/datahub"]
    assert reported == {"version": upstream.version, "commit": upstream.commit}


def test_the_documented_name_can_be_subclassed_to_inject_a_fault(schema):
    class Unavailable(gate._standin.StandIn):
        def respond(self, request):
            return gate._standin.Response(503)

    with Unavailable(schema) as server:
        client = Client(server)
        assert client.call("/health").status == 503
        client.connection.close()


def test_stop_closes_connections_and_leaves_no_thread(schema):
    before = set(threading.enumerate())
    server = StandIn(schema)
    server.consume = lambda batch: server.stopping.wait() and []
    server.start()
    client = Client(server)
    client.post(wire_proposal(A, "status", PRESENT))
    server.stop()
    server.stop()
    assert set(threading.enumerate()) <= before
    assert client.connection.sock.recv(1) == b""
    client.connection.close()


@pytest.mark.parametrize(
    ("target", "headers", "status"),
    [
        ("/health?" + "x" * 32_000, {}, 200),
        ("/health?" + "x" * 200_000, {}, 414),
        ("/health?" + "x" * 32_000, {"X-More": "x" * 1000}, 431),
        ("/health", {"Content-Length": "9" * 5000}, 413),
        ("/health", {"Content-Length": "-1"}, 411),
    ],
    ids=["within", "long target", "long head", "huge body", "bad length"],
)
def test_request_limits(gms, target, headers, status):
    assert gms.call(target, headers).status == status


@pytest.mark.parametrize(
    ("sent", "named"),
    [
        (b"nonsense\r\n\r\n", "not HTTP"),
        (b"\x16\x03\x01", "https://"),
        (b"POST /aspects HTTP/1.1\r\nContent-Length: 9\r\n\r\n{", "1 of 9 bytes"),
        (b"POST /aspects HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n9\r\n{", "1 of 9 bytes"),
    ],
)
def test_a_broken_request_is_refused_and_reported(server, gms, sent, named):
    with socket.create_connection((gms.connection.host, gms.connection.port)) as raw:
        raw.sendall(sent)
        raw.shutdown(socket.SHUT_WR)
        assert raw.recv(100).startswith(b"HTTP/1.1 400 ")
    (finding,) = review_push(server)
    assert named in finding.message


WRITE = b"POST /aspects?action=ingestProposal HTTP/1.1\r\nContent-Length: 900\r\n\r\n{"


def send_and_reset(gms, data):
    with socket.create_connection((gms.connection.host, gms.connection.port)) as raw:
        raw.sendall(b"GET /health HTTP/1.1\r\n\r\n" + data)
        assert raw.recv(100).startswith(b"HTTP/1.1 200 ")
        raw.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


@pytest.mark.parametrize(
    ("sent", "codes"),
    [
        (WRITE, ["write-refused"]),
        (WRITE[:50], ["write-refused"]),
        (WRITE[:9], ["write-refused"]),
        (b"POST /aspects HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{\r\n", ["write-refused"]),
        (b"GET /config HTTP/1.1\r\nAcc", []),
        (b"", []),
    ],
    ids=[
        "in the body",
        "in the headers",
        "in the first line",
        "between chunks",
        "a read",
        "an idle connection",
    ],
)
def test_a_write_that_a_reset_cuts_off_is_reported(server, gms, sent, codes):
    send_and_reset(gms, sent)
    server.hang_up()
    assert [str(finding.code) for finding in review_push(server)] == codes


def test_a_caller_sees_every_request_even_if_it_is_refused(server, gms):
    seen = []
    server.on_request = lambda received: seen.extend(received.parts())
    assert gms.call("/nowhere?key=in%20query", {"X-Key": "in-header"}, {"key": "in-body"}).status == 501
    gms.connection.request("POST", "/aspects", gzip.compress(b"in-gzip" * 9), {"Content-Encoding": "gzip"})
    gms.connection.getresponse().read()
    send_and_reset(gms, WRITE + b"in-a-part")
    assert gms.call("/aspects", {"Content-Length": "-1"}, {"key": "unread"}).status == 411
    server.hang_up()
    for text in (b"key=in%20query", b"in-header", b"in-body", b"in-gzip" * 9, b"in-a-part", b"unread"):
        assert any(text in part for part in seen), text


def test_a_body_may_come_in_chunks_up_to_the_limit(server, gms):
    body = json.dumps({"proposal": wire_proposal(A, "status", PRESENT)}).encode()
    gms.connection.request("POST", "/aspects?action=ingestProposal", iter([body[:9], body[9:]]))
    assert gms.connection.getresponse().read() == b'{"value":"success"}'
    assert gms.value(A, "status") == PRESENT
    with socket.create_connection((gms.connection.host, gms.connection.port)) as raw:
        raw.sendall(b"POST /aspects HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n4000001\r\n")
        assert raw.recv(100).startswith(b"HTTP/1.1 413 ")
    (finding,) = review_push(server)
    assert str(finding.code) == "write-refused"
    assert "64 MiB" in finding.message


def test_a_fault_of_its_own_does_not_pass_for_a_kept_write(server, gms):
    server.consume = lambda batch: 1 / 0
    gms.ingest(wire_proposal(A, "status", PRESENT))
    assert [str(finding.code) for finding in review_push(server)] == ["internal-error"]


def test_the_log_is_bounded_and_no_text_starts_a_line(server):
    for number in range(MAX_LINES + 1):
        server.journal.write("WARN", f"{number}\nMCP Processor Error" + "x" * MAX_LINE_LENGTH)
    lines = server.log().splitlines()
    assert len(lines) == MAX_LINES
    assert f"WARN {MAX_LINES}\\nMCP" in lines[-1]
    assert max(map(len, lines)) < MAX_LINE_LENGTH + 50


def test_responses_and_their_bytes_can_be_replaced_while_it_runs(server, gms):
    server.respond = lambda request: Response(302, {"Location": request.path}, b"moved")
    assert gms.call("/config").status == 302

    def cut_short(connection, request, response):
        connection.sendall(response.encode()[:-2])
        raise OSError

    server.send = cut_short
    with pytest.raises(http.client.IncompleteRead):
        gms.call("/config")


def test_a_held_consumer_and_indexer_show_as_lag(server, gms):
    consuming, indexing = threading.Event(), threading.Event()
    consume, index = server.consume, server.index
    server.consume = lambda batch: consuming.wait(30) and consume(batch)
    server.index = lambda: indexing.wait(30) and index()
    server.catch_up_seconds = 0
    gms.post(wire_proposal(A, "upstreamLineage", lineage(B)), wire_proposal(B, "status", PRESENT))
    offsets = gms.call("/openapi/operations/kafka/mcp/consumer/offsets?detailed=true").json
    partitions = offsets["generic-mce-consumer-job-client"]["MetadataChangeProposal_v1"]["partitions"]
    assert sorted(partition["lag"] for partition in partitions.values()) == [2]
    assert gms.lag("mcp") == 2
    assert gms.aspects(A) == {}
    consuming.set()
    while gms.lag("mcp"):
        pass
    assert gms.lag("mcl") > 0
    assert gms.value(A, "upstreamLineage") == lineage(B)
    assert gms.targets(A, "DownstreamOf") == []
    indexing.set()
    assert server.drain()
    assert gms.targets(A, "DownstreamOf") == [B]


def test_the_module_serves_until_sigterm(sdk, tmp_path):
    command = [sys.executable, "-m", "gate._standin", "--schema", sdk.schema_file]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            client = Client(SimpleNamespace(url=process.stdout.readline().split()[-1]))
            assert client.call("/health").status == 200
        finally:
            process.terminate()
        assert process.wait(30) == 0
    client.connection.close()


@pytest.mark.parametrize("content", [None, "", '[{"type": "record"}]'])
def test_a_bad_schema_file_gets_one_message(tmp_path, content, monkeypatch, capsys):
    if content is not None:
        (tmp_path / "schema.avsc").write_text(content)
    monkeypatch.setattr(sys, "argv", ["stand-in", "--schema", str(tmp_path / "schema.avsc")])
    monkeypatch.setattr("gate._standin.STOP_SIGNALS", set())  # or they stay blocked in this process
    with pytest.raises(SystemExit) as end:
        gate._standin.main()
    (line,) = capsys.readouterr().err.splitlines()
    assert end.value.code == 2
    assert "schema.avsc" in line
