"""Tokens, rate limits, redirects and wrong answers, from a scripted registry."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest

from gate.compose.locks.resolve import repository_url
from tests.support.lock_servers import (
    OCI_INDEX,
    OCI_MANIFEST,
    descriptor,
    digest,
    document,
    index_reply,
    scripted_server,
)

AS_INDEX = {"Content-Type": OCI_INDEX}
TOKEN = "anonymous-token-123"


def asked(checkout, part):
    return [(path, headers) for path, headers in checkout.server.requests if part in path]


def behind_a_token(checkout, reply, answer=None):
    challenge = {"WWW-Authenticate": f'Bearer realm="{checkout.server.url}/token",service="hub, test"'}
    checkout.server.routes["/token"] = 200, {}, json.dumps(answer or {"token": TOKEN}).encode()
    return lambda request: (
        reply if request.headers["Authorization"] == f"Bearer {TOKEN}" else (401, challenge, b"")
    )


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("mysql", "HUB/v2/library/mysql"),
        ("acryldata/datahub-gms", "HUB/v2/acryldata/datahub-gms"),
        ("docker.io/mysql", "HUB/v2/library/mysql"),
        ("mirror.example/team/mysql", "https://mirror.example/v2/team/mysql"),
        ("localhost:5000/mysql", "http://localhost:5000/v2/mysql"),
        ("localhost.example/mysql", "https://localhost.example/v2/mysql"),
    ],
)
def test_names_are_read_as_docker_reads_them(name, url):
    assert repository_url(name, "HUB") == url


@pytest.mark.parametrize("field", ["token", "access_token"])
def test_a_challenge_is_answered_with_an_anonymous_token(checkout, field):
    platforms = ("unknown/unknown", "linux/amd64/v2", "linux/amd64", "windows/amd64")
    checkout.serve("mysql", behind_a_token(checkout, reply := index_reply("x", platforms), {field: TOKEN}))
    checkout.settle()
    mysql = checkout.read(checkout.lock)["images"]["mysql"]
    assert mysql["digest"] == digest(reply[2])
    assert mysql["amd64_digest"] == digest(b"x linux/amd64")
    ((path, headers),) = asked(checkout, "/token")
    assert parse_qs(urlsplit(path).query) == {
        "scope": ["repository:library/mysql:pull"],
        "service": ["hub, test"],
    }
    assert "Authorization" not in headers
    assert "Authorization" not in asked(checkout, "opensearch")[0][1]


def test_a_redirect_to_another_server_goes_without_the_token(checkout):
    config = b'{"os": "linux", "architecture": "amd64"}'
    manifest = document(OCI_MANIFEST, config=descriptor("config", config))
    checkout.serve("mysql", behind_a_token(checkout, (200, {"Content-Type": OCI_MANIFEST}, manifest)))
    with scripted_server() as storage:
        storage.routes["/blob"] = 200, {}, config
        redirect = behind_a_token(checkout, (307, {"Location": f"{storage.url}/blob"}, b""))
        checkout.server.routes[f"/v2/library/mysql/blobs/{digest(config)}"] = redirect
        checkout.refresh().assert_passed()
        assert ["Authorization" in headers for _, headers in storage.requests] == [False]


def test_a_rate_limit_a_server_error_and_a_cut_answer_are_retried(checkout, monkeypatch):
    waits = []
    monkeypatch.setattr("gate.compose.locks.http.pause", waits.append)
    monkeypatch.setattr("gate.compose.locks.http.BACKOFF_SECONDS", 1)
    cut = 200, {**AS_INDEX, "Content-Length": 999}, b"{"
    checkout.serve(
        "gms", [(429, {"Retry-After": "7"}, b""), (503, {"Retry-After": "soon"}, b""), cut, index_reply()]
    )
    checkout.refresh().assert_passed()
    assert waits == [7, 2, 4]


@pytest.mark.fault("registry-failed")
@pytest.mark.parametrize(
    ("reply", "requests", "reason"),
    [
        ((429, {}, b"slow down"), 4, "HTTP 429 after 4 attempts"),
        ((429, {"Retry-After": "3600"}, b""), 1, "HTTP 429; it asks for a wait of 3600 s"),
        ((500, {}, b"\x1b[2J"), 4, "HTTP 500 after 4 attempts"),
        ((404, {}, b"MANIFEST_UNKNOWN"), 1, "MANIFEST_UNKNOWN"),
        ((401, {"WWW-Authenticate": 'Basic realm="x"'}, b""), 1, "wants a login"),
        ((302, {"Location": "v1.7.0"}, b""), 6, "too many redirects"),
        ((302, {"Location": "ftp://127.0.0.1/x"}, b""), 1, "only HTTPS"),
        ((302, {"Location": "http://[/x"}, b""), 4, "no answer"),
        ((200, {"Content-Type": "text/html"}, b"<p>Sign in"), 1, "`text/html`, not an image index"),
        ((200, {**AS_INDEX, "Docker-Content-Digest": digest(b"")}, index_reply()[2]), 1, "hashes to"),
        ((200, AS_INDEX, b" " * (4 * 2**20 + 1)), 1, "larger than 4 MiB"),
        ((200, AS_INDEX, b"[]"), 1, "not a well-formed"),
        ((200, AS_INDEX, b"[" * 100_000), 1, "not a well-formed"),
        ((200, AS_INDEX, index_reply()[2].replace(b"sha256:", b"md5:")), 1, "not a well-formed"),
        (index_reply(platforms=["unknown/unknown"]), 1, "found 0"),
        (index_reply(platforms=["linux/amd64"] * 2), 1, "found 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_answer_is_named_and_leaves_no_candidate(checkout, reply, requests, reason):
    checkout.serve("gms", reply)
    refresh = checkout.refresh()
    refresh.assert_rejected("registry-failed", 3)
    assert reason in refresh.err
    assert "\x1b" not in refresh.err
    assert len(asked(checkout, "datahub-gms")) == requests
    assert not (checkout.candidate / "images.json").exists()


@pytest.mark.fault("registry-failed")
@pytest.mark.parametrize(
    ("answer", "reason"),
    [({"token": "refused"}, "HTTP 401"), ({"token": "two\nlines"}, "no token"), (["x"], "no token")],
)
def test_a_useless_token_is_asked_for_once(checkout, answer, reason):
    checkout.serve("gms", behind_a_token(checkout, index_reply(), answer))
    refresh = checkout.refresh()
    refresh.assert_rejected("registry-failed", 3)
    assert reason in refresh.err
    assert len(asked(checkout, "/token")) == 1


def test_loopback_is_reached_without_the_users_proxy(checkout, monkeypatch):
    with scripted_server() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "nothing")
        checkout.refresh().assert_passed()
        assert proxy.requests == []
