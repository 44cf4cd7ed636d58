"""Producers other than streamt, under profiles of their own."""

import json
import shutil

import pytest

from gate._formats.profile import Profile
from tests.support import NOTICES, ROOT, SCANS, build_wheel, proposal

PRODUCERS = ROOT / "tests/producers"


def test_init_takes_yaml_source_from_nothing_to_green(gms_gate, published_wheel, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(PRODUCERS / "yaml-source", tmp_path / "work"))
    wheel = published_wheel("datahub-yaml-source==0.2.8")
    flags = ["--executable", "datahub", "--input", "recipe.yml", "--input", "input", "--set", "OUT={output}"]
    gms_gate("init", "--wheel", wheel, *flags, "--", "ingest", "-c", "recipe.yml").assert_passed()
    drafted = Profile.read(tmp_path / "work/gms-gate.toml")
    assert drafted.producer == Profile.read(PRODUCERS / "yaml-source/profile.toml").producer

    outcome = gms_gate("rehearse", "--wheel", wheel, "--profile", "gms-gate.toml")
    outcome.assert_passed("rehearsed")
    assert outcome.summary["variants"][0]["written"] == [20, 20]


def test_the_sqlalchemy_source_passes_with_its_volatile_paths(gms_gate, sqlite_output):
    outcome = gms_gate(
        "rehearse", "--file", sqlite_output, "--profile", PRODUCERS / "acryl-sqlite/profile.toml"
    )
    outcome.assert_passed("rehearsed")
    assert outcome.summary["variants"][0]["written"] == [29, 29]


RECORDS = [
    proposal(urn, "datasetProperties", {"name": 'a "name"', "created": {"time": 0}})
    for urn in (SCANS, NOTICES)
]
RESTLESS = f"""
import json, os, sys, time

def main():
    records = json.loads({json.dumps(RECORDS)!r})
    records[0]["aspect"]["json"]["created"]["time"] = time.time_ns() // 1000
    if os.environ["PYTHONHASHSEED"] == "2":
        records.reverse()
        records[0]["aspect"]["json"]["name"] += os.environ.get("SUFFIX", "")
    json.dump(records, open(sys.argv[1], "w"))
"""


@pytest.mark.fault("not-deterministic")
def test_init_finds_what_is_volatile_and_nothing_else_is_excused(gms_gate, tmp_path):
    wheel = build_wheel(tmp_path, "restless", {"restless.py": RESTLESS}, scripts={"go": "restless:main"})
    profile = tmp_path / "gms-gate.toml"
    gms_gate("init", "--wheel", wheel, "--profile", profile, "--", "{output}").assert_passed()
    assert Profile.read(profile).producer.volatile == ["datasetProperties.created.time", "order"]
    gms_gate("generate", "--wheel", wheel, "--profile", profile).assert_passed("generated")

    profile.write_text(profile.read_text().replace("[producer]", '[producer]\nenvironment.SUFFIX = "!"'))
    [finding] = gms_gate("generate", "--wheel", wheel, "--profile", profile).assert_rejected(
        "not-deterministic", 1, "check"
    )
    assert (finding["urn"], finding["path"]) == (NOTICES, "$.name")


@pytest.mark.fault("usage")
def test_init_never_overwrites_a_profile(gms_gate, tmp_path):
    (profile := tmp_path / "gms-gate.toml").write_text("reviewed")
    gms_gate("init", "--wheel", tmp_path, "--profile", profile, "--", "{output}").assert_rejected("usage", 2)
    assert profile.read_text() == "reviewed"
