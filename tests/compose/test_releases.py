"""`run --datahub` on the engine, for two releases with different Compose files."""

import re

import pytest

from gate.compose.locks.sources import Sources
from gate.evidence import target
from gate.lockfile import ImageLock
from tests.compose.harness import write_proposal
from tests.compose.standin_releases import mirror_variables, publish_release
from tests.support import records
from tests.support.lock_servers import scripted_server
from tests.support.sample import write_json

pytestmark = pytest.mark.docker

OLDER_KAFKA = "8.0.0"
WITHOUT_VALIDATORS = """
from gate.checks.losses.as_stated import store_as_stated
from gate.model.server.request import Receipt
def consume(batch):
    with server.lock:
        for write in batch:
            store_as_stated(server.gms, write)
server.gms.accept = lambda request: Receipt(200, list(request), [])
server.consume = consume
"""


def older_compose_file(given):
    """DataHub's Compose file with what differs in the 1.6 line: Kafka, and no usage aggregation."""
    text, retagged = re.subn(r"(cp-kafka):\S+", rf"\1:{OLDER_KAFKA}", given.read_text())
    text, removed = re.subn(r"(?m)^ +USAGE_AGGREGATION_.*\n", "", text)
    text, checks = re.subn(r"kafka-broker-api-versions .*", "nc -z broker 9092", text)
    assert (retagged, removed, checks) == (1, 4, 1)
    return text.encode()


def test_two_releases_pass_and_verify_shows_both(engine, site, gms_gate, tmp_path, monkeypatch):
    default = gms_gate("run", "--datahub", "v1.7.0", *site.arguments())
    default.assert_passed("rehearsed")
    assert "DATAHUB_SYSTEM_CLIENT_SECRET" not in read_log(default, "gms")

    for module in ("locks.release_lock", "upstream"):  # the installed CLIs stay in the shared cache
        monkeypatch.setattr(f"gate.compose.{module}.cache_folder", lambda: tmp_path)
    with scripted_server() as github:
        compose_file = older_compose_file(engine.upstream)
        publish_release(engine.images, github, "1.6.0.2", compose_file, older_routes=True, needs_secret=True)
        for name, value in mirror_variables(engine.images, github).items():
            monkeypatch.setenv(name, value)
        older = gms_gate("run", "--datahub", "1.6.0.2", "--file", write_proposal(site.folder))

    # A mirror's images are not known to be DataHub's, whatever their names and whatever GMS says.
    older.assert_passed("rehearsed")
    summary = older.summary
    lock = summary["stack"]["lock"]
    assert lock["upstream"]["version"] == "v1.6.0.2"
    assert lock["upstream"]["compose_sha256"] != default.summary["stack"]["upstream"]["compose_sha256"]
    assert lock["images"]["kafka"]["tag"] == OLDER_KAFKA
    assert not summary["stack"]["compose_downloaded"]
    assert summary["cli"]["version"] == "1.6.0"
    assert summary["variants"][0]["signals"]["consumer_lag"] == "observed"
    assert summary["findings"] == []
    assert "acryl-datahub 1.6.0, those of v1.6.0, the nearest earlier release" in older.text
    for role in ("gms", "system-update"):
        assert "DATAHUB_SYSTEM_CLIENT_SECRET=[redacted]" in read_log(older, role)
    site.assert_nothing_left()

    verified = gms_gate("verify", default.evidence, older.evidence)
    verified.assert_passed()
    assert re.findall(r"(?m)^(v[\d.]+) +linux/amd64 +passed", verified.out) == ["v1.6.0.2", "v1.7.0"]


def test_a_release_that_keeps_what_the_model_refuses_is_compatible(
    engine, site, gms_gate, tmp_path, monkeypatch
):
    """The two servers on loopback are taken for GitHub and for the official repositories."""
    repeated_column = write_json(site.folder / "metadata.json", [records.schema("a", "a")])
    assert "field-path-invalid" in gms_gate("check", repeated_column).text
    for module in ("locks.release_lock", "upstream"):
        monkeypatch.setattr(f"gate.compose.{module}.cache_folder", lambda: tmp_path)
    with scripted_server() as github:
        traits = {"older_routes": False, "needs_secret": True, "faults": WITHOUT_VALIDATORS}
        publish_release(engine.images, github, "1.7.0.1", engine.upstream.read_bytes(), **traits)
        for name, value in mirror_variables(engine.images, github).items():
            monkeypatch.setenv(name, value)
        official = Sources.from_environment().redirect_to_mirror(ImageLock.read()).document
        monkeypatch.setattr(target, "_read_reviewed_lock", lambda: official)
        monkeypatch.setattr("gate.compose.upstream.GITHUB_RAW", github.url)
        outcome = gms_gate("run", "--datahub", "1.7.0.1", "--file", repeated_column)

    outcome.assert_passed("compatible")
    assert outcome.summary["findings"] == []
    assert "official DataHub v1.7.0.1 quickstart stack on linux/amd64" in outcome.summary["claims"][0]
    gms_gate("verify", "--require=compatible", outcome.evidence).assert_passed()
    site.assert_nothing_left()


def read_log(outcome, role):
    (path,) = outcome.evidence.rglob(f"{role}.log")
    return path.read_text()
