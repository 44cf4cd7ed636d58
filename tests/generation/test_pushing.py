"""Producers that push to `{gms}`. This one speaks plain HTTP, so that it needs no SDK."""

import json
import sys

import pytest

from gate.evidence.bundle import find_emitted_files
from gate.profile import Profile
from tests.support.plain_push import SCRIPT
from tests.support.records import proposal
from tests.support.sample import SCANS, fault, write_json

TAGS = [{"tag": f"urn:li:tag:{name}"} for name in ("stored", "first", "second")]
READ_AND_REWRITE = f"""
for tag in {TAGS[1:]}:
    if tag not in (stored := read("globalTags")["tags"]):
        write("globalTags", dict(tags=[*stored, tag]))
write("datasetProperties", dict(created=dict(time=time.time_ns() // 10**6)))
"""
HEAD = f"""
schema_version = 1
name = "pushing"
checks.preload = ["stored.json"]
[producer]
command = ['{sys.executable}', "push.py", "{{gms}}", "{{output}}"]
inputs = ["push.py"]
sentinels = ["hush-hush"]
"""


@pytest.fixture
def pushing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_json(tmp_path / "stored.json", [proposal(SCANS, "globalTags", {"tags": TAGS[:1]})])

    def script(body, profile=None):
        (tmp_path / "push.py").write_text(SCRIPT.format(urn=SCANS, body=body))
        if profile:
            (tmp_path / "gms-gate.toml").write_text(profile)
        return tmp_path / "gms-gate.toml"

    return script


def test_a_push_is_drafted_recorded_and_kept_twice(gms_gate, pushing):
    profile = pushing(READ_AND_REWRITE)
    flags = ["--preload", "stored.json", "--input", "push.py", "--network", "forbidden"]
    gms_gate("init", *flags, "--", sys.executable, "push.py", "{gms}").assert_passed()
    assert Profile.read(profile).producer.volatile == ["datasetProperties.created.time"]

    outcome = gms_gate("rehearse", "--profile", profile, "--strict")
    outcome.assert_passed("rehearsed")
    summary = outcome.summary
    assert summary["policy"]["pushing"] == ["default"]
    assert summary["variants"][0]["written"] == [2, 2]
    assert "3 writes sent to a stand-in, recorded as 2 proposals" in str(summary["steps"])
    assert "as the stand-in did" in str(summary["not_claimed"])
    assert json.loads(find_emitted_files(outcome.evidence).file().read_bytes())[0]["aspect"]["json"] == {
        "tags": TAGS
    }
    gms_gate("verify", outcome.evidence).assert_passed()


WRITES_A_FILE = f"""
record = {proposal(SCANS, "globalTags", None)}
json.dump([record | dict(aspect=dict(json=read("globalTags")))], open(sys.argv[2], "w"))
"""
STATUS = "write('status', dict(removed=False))"


def test_a_producer_that_only_reads_is_gated_by_its_file(gms_gate, pushing):
    outcome = gms_gate("generate", "--profile", pushing(WRITES_A_FILE, HEAD))
    outcome.assert_passed("generated")
    assert "urn:li:tag:stored" in find_emitted_files(outcome.evidence).file().read_text()


@pytest.mark.parametrize(
    ("code", "body", "status"),
    [
        fault("sends-nothing", "no-records", "", 1),
        fault("is-lost-unseen", "wrong-type", "write('status', dict(removed=[]), wait=False)", 1),
        fault(
            "dies-of-a-refusal",
            "urn-invalid",
            f"write('status', {{}}, {SCANS.replace('.v1', ' (old)')!r})",
            1,
        ),
        fault(
            "overwrites-a-secret",
            "sentinel-leaked",
            "write('subTypes', dict(typeNames=['hush-hush']))\n"
            "read('subTypes'); write('subTypes', dict(typeNames=['Topic']))",
            1,
        ),
        fault("pushes-and-writes", "profile-invalid", WRITES_A_FILE + STATUS, 2),
    ],
)
def test_a_faulty_push(gms_gate, pushing, code, body, status):
    gms_gate("generate", "--profile", pushing(body, HEAD)).assert_rejected(code, status, "generate")


APPENDS = "write('globalTags', dict(tags=[*read('globalTags')['tags'], dict(tag='urn:li:tag:new')]))"
IF_AGAIN = "again = not read('globalTags')['tags']; write('globalTags', dict(tags=[]))\nif again: "


@pytest.mark.parametrize(
    ("code", "body"),
    [
        fault("appends-again", "replay-changed", APPENDS),
        fault("dies-of-its-own-data", "producer-failed", IF_AGAIN + "sys.exit(1)"),
        fault("is-lost-later", "wrong-type", IF_AGAIN + "write('status', dict(removed=[]), wait=False)"),
    ],
)
def test_a_rehearsal_finds_what_only_a_second_run_on_one_server_shows(gms_gate, pushing, code, body):
    gms_gate("rehearse", "--profile", pushing(body, HEAD)).assert_rejected(code, 1, "repeat")


@pytest.mark.fault("producer-failed")
def test_it_reaches_no_server_but_the_gates(gms_gate, pushing, listener):
    outcome = gms_gate("generate", "--profile", pushing(f"urllib.request.urlopen({listener.url!r})", HEAD))
    outcome.assert_rejected("producer-failed", 1, "generate")
    assert not listener.heard()
