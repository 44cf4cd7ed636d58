"""What a run takes from the folder that it is started in, and the files that it sends as they are."""

import gzip
import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pytest

import gate
from tests.support import records as r
from tests.support.records import proposal
from tests.support.sample import NOTICES, SCANS, write_json

pytestmark = pytest.mark.usefixtures("shared_transit")

PRESENT = proposal(SCANS, "status", {"removed": False})
TYPO = proposal(NOTICES, "status", {"removed": False, "why": "?"})
WARNS = r.point(1_767_225_600)
BROKEN_PRODUCER = 'schema_version = 1\nname = "mill"\n[producer]\ncommand = ["false", "{output}"]\n'


@pytest.fixture(autouse=True)
def _in_the_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def settings(text):
    Path("pyproject.toml").write_text(f"[tool.gms-gate]\n{text}\n")


def saved(name, *records):
    return write_json(Path(name), list(records))


@pytest.mark.fault("producer-failed")
@pytest.mark.parametrize("command", ["rehearse", "generate"])
def test_the_profile_beside_the_command_is_the_default(gms_gate, command):
    Path("gms-gate.toml").write_text(BROKEN_PRODUCER)
    outcome = gms_gate(command)
    outcome.assert_rejected("producer-failed", 1, "generate")
    assert "The profile is ./gms-gate.toml (`mill`)" in outcome.out
    with pytest.raises(gate.GateFailed) as failed:
        gate.run_gate(command)
    assert failed.value.exit_status == 1


@pytest.mark.fault("profile-mismatch")
def test_the_default_profile_binds_a_ready_file_unless_it_is_set_aside(gms_gate):
    Path("gms-gate.toml").write_text(f"{BROKEN_PRODUCER}[variants.default]\nproposals = 2\n")
    file = saved("metadata.json", PRESENT)
    gms_gate("rehearse", "--file", file).assert_rejected("profile-mismatch", 1, "check")
    gms_gate("rehearse", "--file", file, "--isolated").assert_passed("rehearsed")


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("gms-gate.toml", 'schema_version = 1\nname = "mill"', "give --wheel"),
        ("gms-gate.toml", "", "profile-invalid"),
        ("gms_gate.toml", BROKEN_PRODUCER, "rename gms_gate.toml"),
        (".gms-gate.toml", BROKEN_PRODUCER, "rename .gms-gate.toml"),
    ],
)
def test_the_sample_never_takes_the_place_of_the_projects_producer(gms_gate, name, text, said):
    Path(name).write_text(text)
    outcome = gms_gate("rehearse")
    assert outcome.status == 2, outcome.text
    assert said in outcome.err, outcome.text


@pytest.mark.fault("time-in-seconds")
def test_the_projects_strict_binds_every_command(gms_gate):
    settings("strict = true")
    file = saved("metadata.json", WARNS)
    outcome = gms_gate("rehearse", "--file", file)
    outcome.assert_rejected("time-in-seconds", 1, "check")
    assert outcome.summary["policy"]["strict"]
    assert outcome.summary["notes"] == ["Taken from [tool.gms-gate] in pyproject.toml: `strict`."]
    with pytest.raises(gate.GateFailed):
        gate.run_gate("rehearse", file=file)
    gms_gate("contracts", "export", file, "--out", "contracts").assert_rejected("time-in-seconds", 1)
    copy = ["--input", file, "--", "cp", file, "{output}"]
    gms_gate("init", *copy).assert_rejected("time-in-seconds", 1)
    gms_gate("init", "--update").assert_rejected("time-in-seconds", 1)
    gms_gate("generate").assert_rejected("time-in-seconds", 1, "check")
    gms_gate("init", "--update", "--isolated").assert_passed()


def test_the_projects_waivers_and_preloads_bind_a_run_and_are_in_its_evidence(gms_gate):
    Path("first").mkdir()
    saved("first/definition.json", r.definition(), TYPO)
    settings(
        'strict = true\nallow = ["time-in-seconds"]\npreload = ["first"]\ndatahub = "1.7.0"\n'
        'baseline = "accepted.json"\nper-file-allow = { "first/*" = ["unknown-field"] }'
    )
    outcome = gms_gate("rehearse", "--file", saved("metadata.json", WARNS, r.assignment({"string": "top"})))
    outcome.assert_passed("rehearsed")
    assert outcome.summary["allowed"] == ["time-in-seconds", "unknown-field"]
    assert len(outcome.summary["variants"][0]["preload_sha256"]) == 1
    assert "`preload`, `datahub`, `baseline`, `per-file-allow`." in " ".join(outcome.out.split())
    gms_gate("verify", outcome.evidence).assert_passed()


def test_the_projects_preload_is_stored_for_serve_and_for_the_fixture(gms_gate):
    saved("first.json", TYPO)
    settings('preload = ["first.json"]\nper-file-allow = { "first.json" = ["unknown-field"] }')
    read = (
        "import os, urllib.request as web; url = os.environ['DATAHUB_GMS_URL']\n"
        f"web.urlopen(url + '/aspects/{quote(NOTICES)}?aspect=status&version=0')"
    )
    gms_gate("serve", "--allow-no-writes", "--", sys.executable, "-c", read).assert_passed()
    assert gms_gate("serve", "--isolated", "--allow-no-writes", "--", sys.executable, "-c", read).status == 1
    Path("test_it.py").write_text(f"def test_it(datahub_gms):\n    assert datahub_gms.aspects({NOTICES!r})")
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout


@pytest.mark.fault("unknown-field")
@pytest.mark.parametrize(
    ("waived", "failing"), [("first.json", "metadata.json"), ("metadata.json", "first.json")]
)
def test_a_waiver_for_one_file_covers_no_other(gms_gate, waived, failing):
    settings(f'per-file-allow = {{ "{waived}" = ["unknown-field"] }}')
    outcome = gms_gate(
        "rehearse", "--file", saved("metadata.json", TYPO), "--preload", saved("first.json", TYPO)
    )
    found = outcome.assert_rejected("unknown-field", 1, "check")
    assert {each["file"]: each["severity"] for each in found} == {waived: "warning", failing: "error"}


@pytest.mark.fault("file-skipped")
@pytest.mark.parametrize("waiver", [[], ["--allow", "file-skipped"]], ids=["default", "allowed"])
@pytest.mark.parametrize(
    ("name", "pack", "cure"),
    [
        ("metadata.txt", bytes, "rename it"),
        ("metadata.JSON", bytes, "rename it"),
        ("metadata.json.gz", gzip.compress, "unpack it"),
        ("metadata.json", gzip.compress, "unpack it"),
    ],
)
def test_no_run_passes_on_a_file_that_the_cli_would_not_ingest(gms_gate, name, pack, cure, waiver):
    Path(name).write_bytes(pack(json.dumps([PRESENT]).encode()))
    [found] = gms_gate("rehearse", "--file", name, *waiver).assert_rejected("file-skipped", 1, "check")
    assert found["message"].endswith(cure)


@pytest.mark.fault("file-skipped")
def test_a_producer_that_compresses_its_output_fails(gms_gate):
    Path("packed").write_bytes(gzip.compress(json.dumps([PRESENT]).encode()))
    gms_gate("init", "--input", "packed", "--", "cp", "packed", "{output}").assert_rejected("file-skipped", 1)
    gms_gate("generate").assert_rejected("file-skipped", 1, "check")


def test_what_only_describes_the_catalog_may_have_any_name_and_be_compressed(gms_gate):
    Path("old").mkdir()
    Path("old/release.json.gz").write_bytes(gzip.compress(json.dumps([PRESENT, {"aspect": 1}]).encode()))
    Path("old/package.json").write_text('{"name": "web"}')
    described = ["--previous", "old", "--preload", saved("first.txt", r.definition())]
    outcome = gms_gate("rehearse", "--strict", "--file", saved("metadata.json", PRESENT), *described)
    outcome.assert_passed("rehearsed")
    assert "note: 1 record left out of the previous release, which has 2" in outcome.out
    assert "note: Skipped as not metadata: old/package.json" in outcome.out
    assert "1 record left out of the previous release" in (outcome.evidence / "report.html").read_text()


@pytest.mark.fault("profile-invalid")
def test_a_broken_link_among_the_inputs_is_not_left_out(gms_gate):
    Path("gms-gate.toml").write_text(f'{BROKEN_PRODUCER}inputs = ["models"]')
    Path("models").mkdir()
    Path("models/orders.yml").symlink_to("gone.yml")
    outcome = gms_gate("generate")
    outcome.assert_rejected("profile-invalid", 2)
    assert "models/orders.yml" in outcome.err
