"""The upstream Compose file: given, cached, or downloaded from a server on loopback."""

import codecs
import gzip
from dataclasses import replace

import pytest

from gate.compose import upstream
from gate.compose.locks import http
from gate.findings import Code, GateError
from gate.lockfile import ImageLock
from gate.text import sha256

CONTENT = b"name: datahub\nservices: {}\n"
LOCKED = replace(ImageLock.read().upstream, compose_sha256=sha256(CONTENT))


@pytest.fixture(autouse=True)
def cache(origin, tmp_path, monkeypatch):
    origin.body = CONTENT
    monkeypatch.setenv("GMS_GATE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def refusal_code(given=None):
    with pytest.raises(GateError) as raised:
        upstream.load_compose_file(LOCKED, given)
    (finding,) = raised.value.findings
    return finding.code


def test_it_is_downloaded_once_from_the_locked_commit(origin):
    assert upstream.load_compose_file(LOCKED, None) == (CONTENT, "downloaded")
    assert upstream.load_compose_file(LOCKED, None) == (CONTENT, "cached")
    (request,) = origin.requests
    assert request.path == f"/{LOCKED.repository}/{LOCKED.commit}/{LOCKED.compose_path}"


def test_one_commits_file_is_not_taken_for_anothers(origin):
    upstream.load_compose_file(LOCKED, None)
    origin.body = b"name: another release\n"
    with pytest.raises(GateError, match="is not the Compose file of DataHub"):
        upstream.load_compose_file(replace(LOCKED, version="v1.6.0", commit="1" * 40), None)


def test_a_damaged_cache_is_replaced(cache):
    upstream.load_compose_file(LOCKED, None)
    (cached,) = cache.iterdir()
    cached.write_bytes(CONTENT[:5])
    assert upstream.load_compose_file(LOCKED, None) == (CONTENT, "downloaded")
    assert cached.read_bytes() == CONTENT


def test_a_cache_that_cannot_be_made_is_no_obstacle(cache):
    cache.touch()
    assert upstream.load_compose_file(LOCKED, None) == (CONTENT, "downloaded")


def test_a_compressed_answer_is_unpacked(origin):
    origin.body, origin.headers = gzip.compress(CONTENT), {"Content-Encoding": "gzip"}
    assert upstream.load_compose_file(LOCKED, None) == (CONTENT, "downloaded")


def test_no_credential_of_netrc_is_sent(origin, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password mine\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    upstream.load_compose_file(LOCKED, None)
    assert "Authorization" not in origin.requests[0].headers


@pytest.mark.parametrize(
    ("answer", "code", "requests"),
    [
        ({"status": 404}, Code.UPSTREAM_UNAVAILABLE, 1),
        ({"status": 503}, Code.UPSTREAM_UNAVAILABLE, 4),
        ({"status": 302, "headers": {"Location": "/again"}}, Code.UPSTREAM_UNAVAILABLE, 6),
        ({"headers": {"Content-Length": 999}}, Code.UPSTREAM_UNAVAILABLE, 4),
        ({"headers": {"Content-Encoding": "gzip"}}, Code.UPSTREAM_UNAVAILABLE, 4),
        ({"body": b"<html>Sign in to this network</html>"}, Code.UPSTREAM_CHECKSUM, 1),
        ({"body": CONTENT + b" " * 2 * upstream.SIZE_LIMIT}, Code.UPSTREAM_UNAVAILABLE, 1),
    ],
    ids=["missing", "down", "redirected for ever", "cut short", "garbled", "another page", "huge"],
)
def test_a_bad_answer_is_refused_and_not_cached(origin, cache, answer, code, requests):
    vars(origin).update(answer)
    assert refusal_code() == code
    assert len(origin.requests) == requests
    assert list(cache.iterdir()) == []


def test_a_download_that_fails_at_first_is_tried_again(origin, monkeypatch):
    origin.status = 503
    monkeypatch.setattr(http, "pause", lambda seconds: setattr(origin, "status", 200))
    assert upstream.load_compose_file(LOCKED, None) == (CONTENT, "downloaded")
    assert len(origin.requests) == 2


def test_a_download_has_a_deadline(monkeypatch):
    monkeypatch.setattr(http, "DEADLINE_SECONDS", -1)
    assert refusal_code() == Code.UPSTREAM_UNAVAILABLE


@pytest.mark.parametrize("saved", [CONTENT, codecs.BOM_UTF8 + CONTENT.replace(b"\n", b"\r\n")])
def test_a_given_file_needs_no_download_however_it_was_saved(origin, tmp_path, saved):
    (tmp_path / "given.yml").write_bytes(saved)
    assert upstream.load_compose_file(LOCKED, tmp_path / "given.yml") == (CONTENT, "given")
    assert origin.requests == []


def test_a_bad_given_file_is_never_replaced_by_a_download(origin, tmp_path):
    (tmp_path / "edited.yml").write_bytes(CONTENT + b"#")
    assert refusal_code(tmp_path / "edited.yml") == Code.UPSTREAM_CHECKSUM
    assert refusal_code(tmp_path / "absent.yml") == refusal_code(tmp_path) == Code.USAGE
    assert origin.requests == []
