"""How a run finds its release, its lock and its CLI. GitHub and the registry are one server on loopback."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import gate
from gate.compose.locks import http
from gate.compose.upstream import load_compose_file, read_cached_file
from gate.lockfile import ImageLock
from gate.run.plan import build_plan
from gate.run.request import RunRequest
from tests.support.lock_servers import digest, index_reply, publish_tag, scripted_server

COMPOSE_FILE = b"""
services:
  kafka-broker: {image: "confluentinc/cp-kafka:8.0.0"}
  mysql: {image: "mysql:${MYSQL_VERSION:-8.2}"}
  opensearch: {image: "opensearchproject/opensearch:2.19.3"}
  system-update-quickstart: {image: "acryldata/datahub-upgrade:${DATAHUB_VERSION}"}
  datahub-gms-quickstart: {image: "${REPO:-acryldata}/datahub-gms:${GMS_VERSION:-${DATAHUB_VERSION:-head}}"}
"""
IMAGES = {
    "kafka": ("confluentinc/cp-kafka", "8.0.0"),
    "mysql": ("library/mysql", "8.2"),
    "opensearch": ("opensearchproject/opensearch", "2.19.3"),
    "system-update": ("acryldata/datahub-upgrade", "v1.6.0"),
    "gms": ("acryldata/datahub-gms", "v1.6.0"),
}
GMS_MANIFEST = "/v2/acryldata/datahub-gms/manifests/v1.6.0"
RANGE = "from 1.5.0 on"


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    """A server that has the release v1.6.0, with an empty cache and an empty working directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(http, "BACKOFF_SECONDS", 0)
    for module in ("locks.release_lock", "upstream"):
        monkeypatch.setattr(f"gate.compose.{module}.cache_folder", lambda: tmp_path)
    with scripted_server() as server:
        for name in ("GITHUB", "GITHUB_RAW", "DOCKER_HUB"):
            monkeypatch.setenv(f"GMS_GATE_{name}", server.url)
        server.commit = publish_tag(server, "v1.6.0", COMPOSE_FILE)
        for role, (repository, tag) in IMAGES.items():
            server.routes[f"/v2/{repository}/manifests/{tag}"] = index_reply(role)
        yield server


def plan(command="run", **flags):
    return build_plan(RunRequest(command, **flags))


def lock_of(version):
    """Write the reviewed lock under another version, and return its path."""
    document = ImageLock.read().document
    document["upstream"]["version"] = version
    Path("given.json").write_text(json.dumps(document))
    return Path("given.json")


def cached_lock():
    (path,) = Path().glob("lock-v1.6.0-*.json")
    return path


@pytest.mark.parametrize("version", ["1.6.0", "v1.6.0", "1.6"])
def test_a_tag_is_resolved_to_its_commit_its_compose_file_and_its_digests(mirror, version):
    lock = plan(datahub=version).lock
    assert (lock.upstream.version, lock.upstream.commit) == ("v1.6.0", mirror.commit)
    assert load_compose_file(lock.upstream, None) == (COMPOSE_FILE, "cached")
    host = mirror.url.removeprefix("http://")
    assert {role: image.reference for role, image in lock.images.items()} == {
        role: f"{host}/{repository}:{tag}@{digest(index_reply(role)[2])}"
        for role, (repository, tag) in IMAGES.items()
    }
    assert not lock.has_modelled_rules


def test_a_mirrors_compose_file_does_not_count_as_githubs():
    assert read_cached_file(plan(datahub="1.6.0").lock.upstream) is None


def test_the_notes_name_the_cli_and_the_cached_lock():
    pairing, resolution = plan(datahub="1.6.0").notes
    assert "acryl-datahub 1.6.0, as its release notes say" in pairing
    assert "Nobody has reviewed" in resolution
    assert cached_lock().name in resolution


def test_a_cached_lock_needs_no_network_and_ignores_a_moved_tag(mirror):
    first = plan(datahub="1.6.0").lock
    mirror.routes[GMS_MANIFEST] = index_reply("moved")
    mirror.requests.clear()
    assert plan(datahub="1.6.0").lock == first
    assert mirror.requests == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:200],
        lambda text: "[]",
        lambda text: text.replace(digest(index_reply("gms")[2]), f"sha256:{'0' * 64}"),
        lambda text: json.dumps(json.loads(text) | {"schema_version": 2}),
    ],
    ids=["cut off", "no object", "another digest", "a later format"],
)
def test_a_damaged_cache_is_resolved_again(mirror, damage):
    first = plan(datahub="1.6.0").lock
    cached_lock().write_text(damage(cached_lock().read_text()))
    mirror.requests.clear()
    assert plan(datahub="1.6.0").lock == first
    assert mirror.requests
    assert json.loads(cached_lock().read_bytes())["lock"] == first.document


def test_what_one_mirror_said_is_not_used_for_another(mirror, monkeypatch):
    plan(datahub="1.6.0")
    with scripted_server() as other:
        commit = "b" * 40
        references = "/datahub-project/datahub.git/info/refs"
        other.routes[references] = 200, {}, f"{commit}\trefs/tags/v1.6.0\n".encode()  # as a plain file has it
        mirror.routes |= {path.replace(mirror.commit, commit): reply for path, reply in mirror.routes.items()}
        monkeypatch.setenv("GMS_GATE_GITHUB", other.url)
        assert plan(datahub="1.6.0").lock.upstream.commit == commit


def test_parallel_runs_leave_one_sound_lock(mirror):
    with ThreadPoolExecutor(4) as pool:
        locks = list(pool.map(lambda _: plan(datahub="1.6.0").lock, range(4)))
    assert [json.loads(cached_lock().read_bytes())["lock"]] * 4 == [lock.document for lock in locks]


def test_a_given_compose_file_takes_the_place_of_the_download(mirror):
    downloaded = plan(datahub="1.6.0").lock
    Path("own.yml").write_bytes(COMPOSE_FILE.replace(b"8.0.0", b"8.1.0").replace(b"\n", b"\r\n"))
    mirror.routes["/v2/confluentinc/cp-kafka/manifests/8.1.0"] = index_reply("newer")
    mirror.requests.clear()
    lock = plan(datahub="1.6.0", upstream_compose=Path("own.yml")).lock
    assert lock.images["kafka"].tag == "8.1.0"
    assert load_compose_file(lock.upstream, Path("own.yml"))[1] == "given"
    assert not any(path.endswith(".yml") for path, _ in mirror.requests)
    assert plan(datahub="1.6.0").lock == downloaded


def test_the_reviewed_release_is_not_resolved_and_keeps_its_digests_in_a_mirror(mirror):
    chosen = plan(datahub="v1.7.0")
    assert mirror.requests == []
    assert chosen.lock.official
    assert chosen.lock.has_modelled_rules
    assert chosen.lock.images["mysql"].repository == f"{mirror.url.removeprefix('http://')}/library/mysql"
    assert chosen.notes == []


def test_without_a_mirror_the_default_is_the_shipped_lock(monkeypatch):
    monkeypatch.delenv("GMS_GATE_DOCKER_HUB")
    assert plan().lock == ImageLock.read()


@pytest.mark.fault("usage")
@pytest.mark.parametrize(
    "version", ["1.4.0.3", "0.15.0", "2.0.0", "", "head", "1", "1.6.0rc1", "1.6.0\n", "1.06"]
)
def test_an_older_or_malformed_version_is_refused_without_asking_anyone(gms_gate, mirror, version):
    outcome = gms_gate("run", f"--datahub={version}")
    outcome.assert_rejected("usage", 2)
    assert RANGE in outcome.text
    assert mirror.requests == []


@pytest.mark.fault("usage")
def test_a_version_without_a_tag_is_refused(gms_gate):
    outcome = gms_gate("run", "--datahub", "1.6.9")
    outcome.assert_rejected("usage", 2)
    assert "has no such tag" in outcome.text
    assert RANGE in outcome.text


@pytest.mark.fault("registry-failed")
@pytest.mark.parametrize(
    ("path", "reply"),
    [
        ("/datahub-project/datahub.git/info/refs", (503, {}, b"")),
        ("/datahub-project/datahub.git/info/refs", (200, {}, b"<html>Please log in</html>")),
        (GMS_MANIFEST, (404, {}, b"")),
    ],
    ids=["GitHub is down", "a proxy answers", "no image"],
)
def test_a_failure_of_the_network_is_no_usage_error_and_caches_no_lock(gms_gate, mirror, path, reply):
    mirror.routes[path] = reply
    gms_gate("run", "--datahub", "1.6.0").assert_rejected("registry-failed", 3)
    assert list(Path().glob("lock-*")) == []


@pytest.mark.fault("usage")
@pytest.mark.fault("upstream-unavailable")
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"{", "is not YAML"),
        (COMPOSE_FILE.replace(b"mysql: ", b"postgres: "), "no service `mysql`"),
        (COMPOSE_FILE.replace(b":8.0.0", b""), "no tagged image for `kafka-broker`"),
    ],
    ids=["broken", "other services", "no tag"],
)
def test_a_compose_file_that_cannot_be_locked(gms_gate, mirror, content, words):
    publish_tag(mirror, "v1.9.0", content)
    downloaded = gms_gate("run", "--datahub", "1.9.0")
    downloaded.assert_rejected("upstream-unavailable", 3)
    assert words in downloaded.text
    Path("own.yml").write_bytes(content)
    gms_gate("run", "--datahub", "1.6.0", "--upstream-compose", "own.yml").assert_rejected("usage", 2)


@pytest.mark.fault("usage")
@pytest.mark.parametrize(
    "address", ["ftp://127.0.0.1", "http://user:hunter2@127.0.0.1", "http://127.0.0.1:x"]
)
def test_a_wrong_mirror_is_refused_without_quoting_it(gms_gate, monkeypatch, address):
    monkeypatch.setenv("GMS_GATE_DOCKER_HUB", address)
    outcome = gms_gate("run", "--datahub", "1.6.0")
    outcome.assert_rejected("usage", 2)
    assert "GMS_GATE_DOCKER_HUB" in outcome.text
    assert "127.0.0.1" not in outcome.text


def test_a_given_lock_names_the_release(mirror):
    lock = lock_of("v1.7.0.1")
    assert plan(lock=lock).release.pairing.cli == "1.7.0.9"
    assert plan(lock=lock, datahub="1.7.0.1").lock == ImageLock.read(lock)
    assert mirror.requests == []


@pytest.mark.fault("usage")
@pytest.mark.parametrize(
    ("locked", "flags", "words"), [("v1.7.0", ["--datahub=1.6.0"], "locks v1.7.0"), ("v1.4.0", [], RANGE)]
)
def test_a_lock_of_the_wrong_release_is_refused(gms_gate, locked, flags, words):
    outcome = gms_gate("run", "--lock", lock_of(locked), *flags)
    outcome.assert_rejected("usage", 2)
    assert words in outcome.text


@pytest.mark.parametrize(
    ("flags", "version", "note"),
    [
        ({"file": Path("pyproject.toml")}, "1.6.0", "Taken from [tool.gms-gate]"),
        ({"file": Path("pyproject.toml"), "command": "rehearse"}, "1.6.0", "only `run` meets v1.6.0"),
        ({"file": Path("pyproject.toml"), "lock": Path("given.json")}, "1.7.0", "that of --lock"),
        ({"file": Path("pyproject.toml"), "command": "rehearse", "datahub": "1.5"}, "1.5.0", "v1.5.0"),
        ({}, "1.7.0", "an exact profile takes its release from a flag"),
        ({"datahub": "1.6.0"}, "1.6.0", "acryl-datahub 1.6.0"),
    ],
    ids=["run", "rehearse", "a lock wins", "the flag wins", "exact", "exact with the flag"],
)
def test_the_projects_release_binds_all_but_an_exact_profile(flags, version, note):
    Path("pyproject.toml").write_text('[tool.gms-gate]\ndatahub = "1.6.0"')
    lock_of("v1.7.0")
    chosen = plan(**flags)
    assert chosen.release.version == version
    assert note in " ".join(chosen.notes)


def test_a_rehearsal_resolves_nothing_and_keeps_the_stand_ins_lock(mirror):
    assert plan("rehearse", datahub="1.6.0").lock == ImageLock.read()
    assert mirror.requests == []


@pytest.mark.parametrize(("version", "words"), [("1.6.9", "has no such tag"), (1.6, "must be text")])
def test_run_gate_takes_a_release(capsys, version, words):
    with pytest.raises(gate.GateFailed) as raised:
        gate.run_gate(datahub=version)
    assert raised.value.exit_status == 2
    assert words in capsys.readouterr().err
