"""The passing control: the sample producer, through Nox, from its wheel to its evidence."""

import json
import os
import re
import subprocess
import sys

import pytest
import uv

from gate.host import schemas
from gate.profile import STREAMT, Profile
from gate.text import canonical, sha256
from tests.support.sample import ROOT, evidence_text

pytestmark = pytest.mark.xdist_group("first run")  # so that no other worker waits for it


@pytest.fixture(scope="module")
def rehearsal(once):
    """A first run: nothing is installed but Nox, and the gate's cache is empty."""

    def make(folder):
        folder.mkdir()
        for arguments in (
            ["venv", "--python", sys.executable, "env"],
            ["pip", "install", "--python", "env", "nox"],
        ):
            subprocess.run([uv.find_uv_bin(), "--quiet", *arguments], cwd=folder, check=True)
        (folder / "console.txt").write_text(nox_alone(folder, "rehearse", "--", "--evidence", "bundle"))

    return once("first", make)  # Nox renames an environment whose path is long


def nox_alone(folder, *arguments):
    command = [folder / "env/bin/nox", "--noxfile", ROOT / "noxfile.py", "-s", *arguments]
    env = os.environ | {"GMS_GATE_CACHE": str(folder / "cache"), "UV": "no-such-uv"}
    done = subprocess.run(
        command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def summary(rehearsal):
    return json.loads((rehearsal / "bundle/summary.json").read_bytes())


def console_of(rehearsal):
    """Less the lines of progress, which only a slow machine prints."""
    return [
        line for line in (rehearsal / "console.txt").read_text().splitlines() if not line.startswith(" ...")
    ]


def test_a_first_run_shows_nox_creating_both_environments_in_a_few_lines(rehearsal):
    console = console_of(rehearsal)
    created = re.findall(r"Creating virtual environment .* using python3\.10 in (.*)", "\n".join(console))
    assert [path.rpartition("/")[2] for path in created if "/dependencies" not in path] == [
        "official-cli",
        "rehearse",
    ]
    assert all(path.startswith(str(rehearsal / "cache")) for path in created)
    assert len(console) <= 20  # which leaves five for progress
    assert not [line for line in console if re.search(r"\buv\b", line)]


def test_the_gate_uses_the_environments_that_nox_created_and_makes_no_other(rehearsal):
    [envdir] = rehearsal.glob("cache/nox-*")
    assert (envdir / "rehearse/bin/sample-producer").exists()
    log = (rehearsal / "bundle/variants/with-kafka-instance/ingest.stdout.log").read_text()
    assert str(envdir / "official-cli") in log
    assert not [*rehearsal.glob("cache/cli-*"), *rehearsal.glob("cache/virtualenv")]


def test_a_later_run_installs_nothing_again(rehearsal):
    [ready] = rehearsal.glob("cache/nox-*/official-cli/ready")
    installed = ready.stat().st_mtime_ns
    console = nox_alone(rehearsal, "generate-only", "--", "--variant", "with-kafka-instance")
    assert re.findall(r"Creating virtual environment .*/(.*)", console) == ["generate-only"]
    assert "Installing" not in console
    assert ready.stat().st_mtime_ns == installed


def test_both_variants_are_written_twice_and_read_back(summary):
    assert summary["verdict"] == "rehearsed"
    assert summary["claims"] == []
    assert summary["findings"] == []
    assert [(v["name"], v["written"], v["aspects"], v["relationships"]) for v in summary["variants"]] == [
        ("with-kafka-instance", [15, 15], 15, 5),
        ("without-kafka-instance", [12, 12], 12, 5),
    ]
    assert all(variant["rewrites"] == {} for variant in summary["variants"])


def test_the_steps_run_in_the_specifications_order_and_each_variant_has_its_own_server(summary):
    steps = summary["steps"]
    assert [step["started"] for step in steps] == sorted(step["started"] for step in steps)
    assert " ".join(step["name"] for step in steps if step["variant"] == "with-kafka-instance") == (
        "generate check reconstruct stand-in health identity ingest aspects settle relationships "
        "replay replay-aspects replay-settle replay-relationships compare diagnostics teardown"
    )
    assert sum(step["name"] == "stand-in" for step in steps) == 2


def test_the_summary_is_canonical_and_fits_its_schema(rehearsal, summary):
    assert (rehearsal / "bundle/summary.json").read_bytes() == canonical(summary)
    assert schemas.find_problems(summary, "summary") == []
    records = (rehearsal / "bundle/records.jsonl").read_text().splitlines()
    assert len({json.loads(line)["id"] for line in records}) == len(summary["steps"]) + 15 + 12 + 6 + 6
    assert [
        problem for line in records for problem in schemas.find_problems(json.loads(line), "record")
    ] == []


@pytest.mark.parametrize(
    "change",
    [{"claims": ["it works"]}, {"verdict": "conformant", "claims": ["it works"]}, {"verdict": "partial"}],
)
def test_the_schema_lets_no_rehearsal_claim_anything(summary, change):
    assert schemas.find_problems(summary | change, "summary")


def test_console_and_evidence_say_that_the_sample_ran_against_a_stand_in(rehearsal, summary):
    console = [line for line in console_of(rehearsal) if not line.startswith("nox >")]
    edges = "5 edges (3 Consumes, 2 Produces) read back"
    assert console == [
        f"with-kafka-instance: 15 proposals written twice; 15 aspects and {edges}",
        f"without-kafka-instance: 12 proposals written twice; 12 aspects and {edges}",
        "The subject is the gate's own sample producer, not your wheel.",
        "evidence: bundle",
        "rehearsed: Everything passed against a stand-in. Nothing is proven about DataHub itself.",
    ]
    assert summary["subject"]["kind"] == "sample"
    assert summary["server"] == "stand-in"


def test_equal_inputs_give_equal_hashes(summary, sample_file, bundle_of):
    again = json.loads(
        (
            bundle_of("first-variant", "rehearse", "--variant", "with-kafka-instance") / "summary.json"
        ).read_bytes()
    )
    first, second = summary["variants"]
    assert (
        first["artifact_sha256"]
        == again["variants"][0]["artifact_sha256"]
        == sha256(sample_file.read_bytes())
    )
    assert first["snapshot_sha256"] == again["variants"][0]["snapshot_sha256"] != second["snapshot_sha256"]


def test_every_sentinel_is_planted_in_the_project_and_none_reaches_the_evidence(rehearsal):
    project = (STREAMT.parent / "project/stream_project.yml").read_text()
    evidence = evidence_text(rehearsal / "bundle") + (rehearsal / "console.txt").read_text()
    for sentinel in Profile.read(STREAMT).producer.sentinels:
        assert sentinel in project
        assert sentinel not in evidence
