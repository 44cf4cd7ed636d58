"""Rehearsals of a folder of ready files, and of the upgrade from a commit."""

import json
import sys
from pathlib import Path

import pytest

from gate.run.plan import build_plan
from gate.run.request import RunRequest
from tests.support import records as r
from tests.support.records import YIELD, status, tags
from tests.support.repository import commit_all, git, read_tree

pytestmark = pytest.mark.usefixtures("shared_transit")

EXPORTER = "import json, sys\njson.dump({records!r}, open(sys.argv[-1], 'w'))\n"
COMMAND_PROFILE = f"""schema_version = 1
name = "orchard"
[producer]
command = [{json.dumps(sys.executable)}, "export.py", "{{output}}"]
inputs = ["export.py"]
"""
# A build backend without dependencies, which takes the version from git's tags.
BACKEND = """
import subprocess, tarfile, zipfile
from pathlib import Path

def build_sdist(folder, config_settings=None):
    version = subprocess.check_output(["git", "describe", "--abbrev=0", "--dirty"], text=True).strip()
    Path(folder, "version").write_text(version)
    with tarfile.open(f"{folder}/orchard-{version}.tar.gz", "w:gz") as archive:
        for file in ("pyproject.toml", "backend.py", "export.py", f"{folder}/version"):
            archive.add(file, f"orchard-{version}/{Path(file).name}")
    return f"orchard-{version}.tar.gz"

def build_wheel(folder, config_settings=None, metadata_directory=None):
    version = Path("version").read_text()
    name, info = f"orchard-{version}-py3-none-any.whl", f"orchard-{version}.dist-info"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.writestr("orchard.py", "def main():\\n    exec(%r)" % Path("export.py").read_text())
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\\nName: orchard\\nVersion: {version}\\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{info}/entry_points.txt", "[console_scripts]\\norchard = orchard:main\\n")
        files = [*wheel.namelist(), f"{info}/RECORD"]
        wheel.writestr(files[-1], "".join(f"{file},,\\n" for file in files))
    return name
"""


def errors_of(outcome):
    findings = outcome.summary["findings"]
    return [(finding.get("file"), finding["code"]) for finding in findings if finding["severity"] == "error"]


def test_each_file_of_a_folder_gets_an_empty_server(saved, gms_gate):
    saved('[tool.gms-gate]\nexclude = ["old"]', "pyproject.toml")
    saved(COMMAND_PROFILE, "gms-gate.toml")
    saved([tags("a")], "golden/Kafka/a.json")
    saved([tags("b")], "golden/kafka_a.json")
    saved("[", "golden/old/broken.json")
    saved("{}", "golden/settings.json")
    outcome = gms_gate("rehearse", "--file", "golden")
    outcome.assert_passed("rehearsed")
    assert [variant["name"] for variant in outcome.summary["variants"]] == ["kafka-a", "kafka-a-2"]
    assert "Skipped as not metadata: golden/settings.json." in outcome.summary["notes"]
    assert gms_gate("verify", outcome.evidence).status == 0
    together = gms_gate("rehearse", "--file", "golden", "--together")
    assert errors_of(together) == [("golden/kafka_a.json", "overwritten")]


def test_files_of_one_ingestion_build_on_each_other(saved, gms_gate):
    saved([r.definition()], "golden/1.json")
    saved([r.assignment({"string": "top"})], "golden/2.json")
    outcome = gms_gate("rehearse", "--file", "golden", "--together")
    outcome.assert_passed("rehearsed")
    assert outcome.summary["variants"][0]["written"] == [2, 2]
    assert gms_gate("verify", outcome.evidence).status == 0
    assert gms_gate("check", "golden").status == gms_gate("rehearse", "--file", "golden").status == 1


def test_a_failed_export_or_no_metadata_fails_a_folder(saved, gms_gate):
    saved("{}", "golden/settings.json")
    assert "there is no metadata file in golden" in gms_gate("rehearse", "--file", "golden").text
    saved([status()], "golden/a.json")
    saved("[{", "golden/b.json")
    assert errors_of(gms_gate("rehearse", "--file", "golden")) == [("golden/b.json", "file-unreadable")]


def test_a_failed_export_that_the_baseline_accepts_is_left_out(saved, gms_gate):
    saved([status()], "golden/a.json")
    saved([], "golden/empty.json")
    saved("[{", "golden/cut.json")
    gms_gate("check", "golden", "--baseline=known.json", "--update-baseline").assert_passed()
    newly_failed = saved([], "golden/new.json")
    plan = build_plan(RunRequest("rehearse", file=Path("golden"), baseline=Path("known.json")))
    assert plan.ready.paths == [Path("golden/a.json"), newly_failed]
    assert plan.ready.notes[0].endswith("hold no metadata: golden/cut.json, golden/empty.json.")


def test_a_folders_preload_is_no_subject(saved):
    saved([status()], "golden/a.json")
    preload = saved([r.definition()], "golden/definitions.json")
    plan = build_plan(RunRequest("rehearse", file=Path("golden"), preload=[preload]))
    assert plan.ready.paths == [Path("golden/a.json")]


def test_ready_files_are_gated_on_top_of_what_they_were(saved, gms_gate):
    saved([tags("a")], "golden/a.json")
    saved([status(YIELD)], "golden/b.json")
    commit_all()
    rehearsal = ["rehearse", "--file", "golden", "--previous", "git:main"]
    saved([tags("a", "b")], "golden/a.json")
    outcome = gms_gate(*rehearsal)
    outcome.assert_passed("rehearsed")
    assert [file["name"] for file in outcome.summary["variants"][0]["previous"]] == ["git:main:golden/a.json"]
    saved([tags()], "golden/a.json")
    assert errors_of(gms_gate(*rehearsal)) == [("golden/a.json", "aspect-emptied")]
    Path("golden/a.json").unlink()
    assert errors_of(gms_gate(*rehearsal)) == [("golden/a.json", "catalog-left-behind")]


def test_a_command_is_run_as_it_was(saved, gms_gate):
    commit_all()
    saved(COMMAND_PROFILE, "gms-gate.toml")
    saved(EXPORTER.format(records=[tags("a")]), "export.py")
    first = gms_gate("rehearse", "--previous", "git:main")
    first.assert_passed("rehearsed")
    assert "git:main does not have this producer yet, so nothing is compared." in first.summary["notes"]
    commit_all()
    saved(EXPORTER.format(records=[tags()]), "export.py")
    before = read_tree()
    assert errors_of(gms_gate("rehearse", "--previous", "git:main")) == [("default.json", "aspect-emptied")]
    assert read_tree() == before


def test_a_command_that_takes_nothing_from_the_repository_is_refused(saved, gms_gate):
    saved(COMMAND_PROFILE.replace('inputs = ["export.py"]', ""), "gms-gate.toml")
    commit_all()
    outcome = gms_gate("rehearse", "--previous", "git:main")
    assert outcome.status == 2
    assert "where the producer is in the repository" in outcome.text


def test_a_fault_of_the_commits_producer_names_the_commit(saved, gms_gate):
    saved("schema_version = 1", "gms-gate.toml")
    commit_all()
    saved(COMMAND_PROFILE, "gms-gate.toml")
    saved(EXPORTER.format(records=[status()]), "export.py")
    outcome = gms_gate("rehearse", "--previous", "git:main")
    assert errors_of(outcome) == [("git:main:gms-gate.toml", "profile-invalid")]


@pytest.mark.usefixtures("shared_environments")
def test_a_project_is_built_at_the_commit_with_its_tags(saved, gms_gate):
    saved(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]', "src/pyproject.toml"
    )
    saved(BACKEND, "src/backend.py")
    for version, records in (("1.0", [tags("a")]), ("2.0", [tags()])):
        saved(EXPORTER.format(records=records), "src/export.py")
        commit_all()
        git("tag", "--annotate", "--message=release", version)
    profile = 'schema_version = 1\nname = "orchard"\n[producer]\nproject = "src"\narguments = ["{output}"]'
    saved(profile, "gms-gate.toml")
    outcome = gms_gate("rehearse", "--previous", "git:1.0")
    assert errors_of(outcome) == [("default.json", "aspect-emptied")]
    details = {step["name"]: step["detail"] for step in outcome.summary["steps"]}
    assert details["previous-install"] == "orchard 1.0"
    assert details["install"].startswith("orchard 2.0")
