"""Producers other than streamt, under profiles of their own."""

import json
import shutil
import sys

import pytest

from gate.evidence.bundle import find_emitted_files
from gate.generation.source import ProducerSource
from gate.generation.trial import run_trial
from gate.profile import Profile
from gate.text import sha256
from tests.support.records import proposal
from tests.support.sample import NOTICES, ROOT, SCANS, build_wheel, write_json

PRODUCERS = ROOT / "tests/support/producers"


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
@pytest.mark.usefixtures("shared_environments")
def test_init_finds_what_is_volatile_and_nothing_else_may_differ(gms_gate, tmp_path):
    wheel = build_wheel(tmp_path, "restless", {"restless.py": RESTLESS}, scripts={"go": "restless:main"})
    profile = tmp_path / "gms-gate.toml"
    gms_gate("init", "--wheel", wheel, "--profile", profile, "--", "{output}").assert_passed()
    assert Profile.read(profile).producer.volatile == ["datasetProperties.created.time", "order"]
    gms_gate("generate", "--wheel", wheel, "--profile", profile).assert_passed("generated")

    profile.write_text(profile.read_text().replace("[producer]", '[producer]\nenvironment.SUFFIX = "!"'))
    [finding] = gms_gate("generate", "--wheel", wheel, "--profile", profile).assert_rejected(
        "not-deterministic", 1, "check"
    )
    assert finding["urn"] == NOTICES
    assert finding["path"] == "$.name"


EXPORT = f"import sys\ndef main(): open(sys.argv[1], 'w').write({json.dumps(RECORDS)!r})"
PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "Tide_Export"
version = "1.0"
scripts.go = "tide_export:main"
"""


def write_profile(folder, producer):
    profile = folder / "gms-gate.toml"
    profile.write_text(f'schema_version = 1\nname = "mine"\n[producer]\n{producer}')
    return profile


def test_a_project_folder_is_built_and_left_as_it_was(gms_gate, tmp_path):
    (tmp_path / "pyproject.toml").write_text(PROJECT)
    (tmp_path / "tide_export.py").write_text(EXPORT)
    profile = write_profile(tmp_path, 'project = "."\narguments = ["{output}"]')
    outcome = gms_gate("generate", "--profile", profile)
    outcome.assert_passed("generated")
    subject = outcome.summary["subject"]
    assert subject["kind"] == "project"
    assert subject["name"] == "tide_export-1.0-py2.py3-none-any.whl"
    assert "the gate built its own from a folder" in str(outcome.summary["not_claimed"])
    assert {file.name for file in tmp_path.iterdir()} == {"pyproject.toml", "tide_export.py", profile.name}


def test_a_requirement_is_known_by_its_installed_files_on_the_python_that_it_asks_for(tmp_path):
    version = "{}.{}".format(*sys.version_info)
    subjects = []
    for number, source in enumerate([EXPORT, EXPORT, EXPORT + "\n"]):
        files = {"tides.py": source}
        needs = f"Requires-Python: >={version}"
        wheel = build_wheel(
            tmp_path / str(number), "tides", files, scripts={"go": "tides:main"}, metadata=needs
        )
        keys = (
            f'requirement = "tides @ {wheel.as_uri()}"\npython = "{version}"\ncommand = ["go", "{{output}}"]'
        )
        profile = Profile.read(write_profile(tmp_path, keys))
        subjects.append(run_trial(ProducerSource.from_profile(profile), profile, print).subject)
    assert {(subject.kind, subject.name) for subject in subjects} == {("requirement", "tides==1.0")}
    assert subjects[0].sha256 == subjects[1].sha256
    assert subjects[1].sha256 != subjects[2].sha256


def test_a_plain_command_is_gated_and_its_provenance_is_not_claimed(gms_gate, tmp_path):
    script = tmp_path / "export.sh"
    script.write_text('#!/bin/sh\ncp data.json "$1"\n')
    script.chmod(0o755)
    data = write_json(tmp_path / "data.json", RECORDS)
    profile = write_profile(
        tmp_path, 'command = ["./export.sh", "{output}"]\ninputs = ["export.sh", "data.json"]'
    )
    outcome = gms_gate("generate", "--profile", profile)
    outcome.assert_passed("generated")
    subject = outcome.summary["subject"]
    assert subject["kind"] == "command"
    assert subject["sha256"] == sha256(script.read_bytes())
    assert "no provenance was proven" in outcome.out
    assert find_emitted_files(outcome.evidence).file().read_bytes() == data.read_bytes()
    gms_gate("verify", outcome.evidence).assert_passed()


@pytest.mark.fault("command-missing")
@pytest.mark.fault("producer-network")
def test_a_plain_command_must_exist_and_its_python_is_kept_off_the_network(gms_gate, tmp_path, listener):
    init = ["init", "--profile", tmp_path / "gms-gate.toml", "--network", "forbidden", "--"]
    gms_gate(*init, "no-such-export", "{output}").assert_rejected("command-missing", 1)
    call = f"import socket; socket.create_connection(('127.0.0.1', {listener.port}))"
    gms_gate(*init, sys.executable, "-c", call, "{output}").assert_rejected("producer-network", 1)
    assert not listener.heard()
