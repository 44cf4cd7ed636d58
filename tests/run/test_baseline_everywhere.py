"""One baseline binds `check`, a run, `serve` and the fixture, and the evidence lists what it accepted."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import gate
from gate.evidence.verdict import compute_verdict
from tests.support import records as r
from tests.support.records import CRATES, WEATHER, YIELD, proposal, status, tags

pytestmark = pytest.mark.usefixtures("shared_transit")

TYPO = proposal(YIELD, "status", {"removed": False, "why": "?"})
REFUSED = r.assignment({"string": "top"})  # without a definition, it costs its whole batch
INVALID = status(r.dataset("sacks (old)"))
PARTLY_LOST = proposal(WEATHER, "datasetProperties", {"name": "a\ud800b", "description": "kept"})
FAULTY = [tags("a"), TYPO, REFUSED, INVALID, proposal(CRATES, "status", {"removed": "no"}), PARTLY_LOST]

PUSH = """
import contextlib, json, sys, urllib.request as web

def push(url, file):
    for record in json.load(open(file)):
        aspect = {"value": json.dumps(record["aspect"]["json"]), "contentType": "application/json"}
        body = json.dumps({"proposals": [record | {"aspect": aspect}], "async": "true"}).encode()
        headers = {"Content-Type": "application/json", "X-RestLi-Protocol-Version": "2.0.0"}
        with contextlib.suppress(web.HTTPError):
            web.urlopen(web.Request(f"{url}/aspects?action=ingestProposalBatch", body, headers))

def test_golden(datahub_gms):
    push(datahub_gms.url, "golden.json")

def test_other(datahub_gms):
    datahub_gms.preload("golden.json")
    push(datahub_gms.url, "other.json")

if __name__ == "__main__":
    push(*sys.argv[1:])
"""


@pytest.fixture
def accept(saved, gms_gate):
    """`accept(records)` saves them as the project's golden file, and has `check` accept their faults."""
    saved('[tool.gms-gate]\nbaseline = "accepted.json"\nstrict = true', "pyproject.toml")
    saved(PUSH, "test_push.py")

    def update(records, name="golden.json"):
        gms_gate("check", saved(records, name), "--update-baseline").assert_passed()

    return update


def list_sections():
    return list(json.loads(Path("accepted.json").read_text())["files"])


def write_profile(*command, more=""):
    producer = f"[producer]\ncommand = {json.dumps(command)}\n{more}"
    Path("gms-gate.toml").write_text(f'schema_version = 1\nname = "mill"\n{producer}\n[variants.main]\n')


def test_a_rehearsal_passes_and_its_evidence_lists_what_was_accepted(accept, gms_gate, monkeypatch):
    accept(FAULTY)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "step.md")
    outcome = gms_gate("rehearse", "--file", Path("golden.json").resolve())
    outcome.assert_passed("rehearsed")
    summary = outcome.summary
    accepted = {(entry["code"], entry["urn"]) for entry in summary["baseline"]["accepted"]}
    assert accepted >= {("unknown-field", YIELD), ("property-undefined", CRATES), ("lost-with-batch", CRATES)}
    assert ("value-lost", WEATHER) in accepted
    assert summary["baseline"]["left_out"] == 3
    assert summary["variants"][0]["aspects"] == 3
    assert summary["findings"] == []
    assert any(reason.startswith("a baseline accepted") for reason in summary["departures"])
    assert any("were not sent" in gap for gap in summary["not_claimed"])
    for view in (outcome.out, Path("step.md").read_text(), (outcome.evidence / "report.html").read_text()):
        assert "3 writes that would be refused not sent" in view
        assert "property-undefined" in view
    gms_gate("verify", outcome.evidence).assert_passed()
    assert compute_verdict(summary | {"policy": summary["policy"] | {"exact": True}}) == "failed"
    assert gms_gate("rehearse", "--file", "golden.json", "--isolated").status == 1
    assert gate.check("golden.json") == []
    assert gate.check(FAULTY) == []
    assert gate.check(FAULTY, isolated=True) != []


@pytest.mark.fault("aspect-differs")
def test_the_read_back_finds_any_other_loss_of_the_same_aspect_or_batch(accept, gms_gate, consumer_is):
    def spoil(write):
        if write.urn != WEATHER:
            return replace(write, value=r.tag_list()) if write.aspect == "globalTags" else write
        return replace(write, value=write.value | {"description": "changed"})

    accept(FAULTY)
    consumer_is(lambda _, batch: list(map(spoil, batch)))
    found = gms_gate("rehearse", "--file", "golden.json").assert_rejected("aspect-differs", 1, "aspects")
    assert {(finding["record"], finding["path"]) for finding in found} == {
        (0, "$.tags[0]"),
        (5, "$.description"),
    }


def test_the_files_of_one_ingestion_and_a_preload_each_have_their_entries(accept, saved, gms_gate):
    accept([TYPO, INVALID], "first.json")
    accept(
        [r.snapshot(("common.Status", {"removed": False}), ("common.GlobalTags", {"tags": [{"tag": "x"}]}))],
        "out/a.json",
    )
    accept([INVALID], "out/b.json")
    saved([tags("a", urn=WEATHER)], "out/c.json")
    outcome = gms_gate("rehearse", "--file", "out", "--together", "--preload", "first.json")
    outcome.assert_passed("rehearsed")
    assert outcome.summary["baseline"]["left_out"] == 3
    assert outcome.summary["variants"][0]["aspects"] == 2


@pytest.mark.fault("unknown-field")
def test_a_producer_has_the_entries_of_every_file_and_can_add_its_own(accept, saved, gms_gate):
    accept([TYPO, status()])
    write_profile("cp", str(saved([status(), TYPO], "output.json").resolve()), "{output}")
    gms_gate("generate").assert_passed("generated")
    saved([TYPO, TYPO | {"entityUrn": WEATHER}], "output.json")
    [new] = gms_gate("generate").assert_rejected("unknown-field", 1, "check")
    assert new["urn"] == WEATHER
    gms_gate("generate", "--update-baseline").assert_passed()
    gms_gate("check", "golden.json", "--update-baseline").assert_passed()
    assert list_sections() == ["<generate mill/main>", "golden.json"]
    gms_gate("init", "--update").assert_passed()
    assert gate.check([TYPO | {"entityUrn": WEATHER}]) == []


def test_a_producer_that_pushes_is_rehearsed_with_the_entries_of_a_file(accept, gms_gate):
    accept([TYPO, REFUSED, INVALID, tags("a")])
    write_profile(
        sys.executable, str(Path("test_push.py").resolve()), "{gms}", str(Path("golden.json").resolve())
    )
    outcome = gms_gate("rehearse")
    outcome.assert_passed("rehearsed")
    counts = {entry["code"]: entry["count"] for entry in outcome.summary["baseline"]["accepted"]}
    assert counts["unknown-field"] == 1


@pytest.mark.fault("profile-mismatch")
def test_an_update_accepts_only_faults_of_the_metadata(accept, gms_gate):
    accept([status()])
    before = Path("accepted.json").read_bytes()
    write_profile("false", "{output}")
    Path("gms-gate.toml").write_text(Path("gms-gate.toml").read_text() + "proposals = 2\n")
    Path("golden.json").write_text(json.dumps([TYPO]))
    outcome = gms_gate("rehearse", "--file", "golden.json", "--update-baseline")
    outcome.assert_rejected("profile-mismatch", 1, "check")
    assert Path("accepted.json").read_bytes() == before


@pytest.mark.fault("unknown-field")
def test_no_baseline_applies_under_an_exact_profile(accept, gms_gate):
    accept([TYPO])
    Path("gms-gate.toml").write_text('schema_version = 1\nname = "mill"\nexact = true\n[variants.main]\n')
    outcome = gms_gate("rehearse", "--file", "golden.json")
    outcome.assert_rejected("unknown-field", 1, "check")
    assert "under an exact profile it accepts nothing" in outcome.out
    assert gms_gate("rehearse", "--file", "golden.json", "--baseline", "accepted.json").status == 2


def test_serve_has_the_entries_of_every_file_and_can_add_its_own(accept, saved, gms_gate):
    def serve(*flags):
        return gms_gate("serve", *flags, "--", sys.executable, "test_push.py", "{gms}", "other.json")

    accept([TYPO, REFUSED, INVALID])
    saved([INVALID, REFUSED, TYPO], "other.json")
    assert "3 in the baseline" in serve("--preload", "golden.json").out
    saved([TYPO, TYPO], "other.json")
    assert serve().status == 1
    serve("--update-baseline").assert_passed()
    serve().assert_passed()
    assert len(list_sections()) == 2
    assert serve("--isolated").status == 1
    saved([status()], "other.json")
    stale = serve()
    stale.assert_passed()
    assert "that did not occur" in stale.out


def test_the_fixture_has_the_entries_of_every_file_and_can_add_its_own(accept, saved):
    def run_tests(*options):
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", *options]
        return subprocess.run(command, capture_output=True, text=True).stdout

    accept([TYPO, INVALID])
    saved([TYPO | {"entityUrn": WEATHER}], "other.json")
    assert "1 failed, 1 passed" in run_tests()
    assert "2 passed" in run_tests("--gms-update-baseline")
    assert list_sections() == ["<pytest test_push.py::test_other>", "golden.json"]
    assert gate.check("other.json") == []
