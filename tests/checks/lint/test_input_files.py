"""Which files `check` reads, and on top of what."""

import gzip
import io
import json
import os
import signal
from pathlib import Path

import pytest

from gate.checks.lint import workers
from gate.findings import GateError
from tests.support import records as r
from tests.support.records import CRATES, YIELD, file_bytes, proposal, status, tags
from tests.support.sample import ROOT

TYPO = proposal(CRATES, "status", {"remove": True})
UPGRADE = ROOT / "tests/checks/upgrade/cases"
NEWER = Path(__file__).with_name("cases") / "newer-than-1.5.json"


def test_a_folder_is_searched_for_metadata(saved, checked):
    saved([status()], "out/b.json")
    saved(gzip.compress(file_bytes([TYPO])), "out/a/deep.json.gz")
    saved(file_bytes([status()])[:-9], "out/cut.json")
    saved('{"name": "web"}', "out/package.json")
    saved("// a comment\n{}", "out/tsconfig.json")
    for unseen in (".git/a.json", "node_modules/a.json", "env/a.json", "a.yml"):
        saved([TYPO], f"out/{unseen}")
    saved("", "out/env/pyvenv.cfg")
    Path("out/a/loop").symlink_to("..")
    os.mkfifo("out/pipe.json")
    report = checked("out")
    assert report["names"] == ["out/a/deep.json.gz", "out/b.json", "out/cut.json"]
    assert report["found"] == [("out/a/deep.json.gz", "unknown-field"), ("out/cut.json", "file-unreadable")]
    assert report["skipped"] == ["out/package.json", "out/pipe.json", "out/tsconfig.json"]


def test_a_named_file_is_never_skipped_and_is_checked_once(saved, checked):
    report = checked(
        ".", "--strict", saved('{"name": "web"}', "package.json"), saved([status()]), "./metadata.json"
    )
    assert report["names"] == ["metadata.json", "package.json"]
    assert report["exit_status"] == 1


def test_a_folder_without_metadata_does_not_pass(saved, checked):
    saved("{}", "out/settings.json")
    assert checked("out")["found"] == [(None, "no-records")]
    assert checked("out")["exit_status"] == 1


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_standard_input(saved, checked, monkeypatch, packed):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(packed(file_bytes([status(YIELD), TYPO])))))
    (finding,) = checked("-")["findings"]
    assert finding["file"] == "<stdin>"
    assert finding["line"] == 3
    assert finding["code"] == "unknown-field"


def test_only_together_do_files_overwrite_and_define_for_each_other(saved, checked):
    saved([tags("a"), r.lineage(CRATES)], "one.json")
    saved([status(), status(YIELD), tags("b")], "two.json")
    assert checked(".")["found"] == []
    report = checked("--together", ".")
    assert [(f["file"], f["record"], f["code"]) for f in report["findings"]] == [
        ("two.json", 2, "overwritten")
    ]
    assert [(file["proposals"], file["errors"]) for file in report["files"]] == [(2, 0), (3, 1)]


def test_a_preload_in_the_folder_is_not_checked_again(saved, checked):
    saved([r.assignment({"string": "top"})])
    report = checked("--preload", saved([r.definition()], "z.json"), ".")
    assert report["names"] == ["z.json", "metadata.json"]
    assert report["found"] == []


def test_workers_give_what_one_process_gives(saved, checked, monkeypatch):
    for number in range(6):
        saved([status(r.dataset(n)) for n in range(number)] + [TYPO], f"out/{number}.json")
    saved("{}", "out/other.json")
    alone = checked("out")
    monkeypatch.setattr(workers, "_MIN_BYTES_TO_SHARE", 0)
    monkeypatch.setattr(workers, "_count_cores", lambda: 2)
    assert os.getpid() not in workers.map_in_parallel(lambda _: os.getpid(), [1, 1])
    assert checked("out") == alone
    assert len(alone["found"]) == 6


def test_a_killed_worker_is_reported(monkeypatch):
    monkeypatch.setattr(workers, "_count_cores", lambda: 2)
    with pytest.raises(GateError, match="was killed"):
        workers.map_in_parallel(lambda _: os.kill(os.getpid(), signal.SIGKILL), [2**22, 2**22])


def test_an_older_release_lacks_newer_fields(checked):
    assert checked(NEWER)["findings"] == checked("--datahub", "1.6.0", NEWER)["findings"] == []
    report = checked("--datahub", "v1.5", NEWER)
    assert {finding["code"] for finding in report["findings"]} == {"unknown-aspect", "unknown-field"}
    assert all("acryl-datahub 1." in finding["message"] for finding in report["findings"])
    assert report["notes"] == ["The schema is that of v1.5.0; the rules beyond it are v1.7.0's."]


def test_an_unknown_release_is_refused(gms_gate):
    outcome = gms_gate("check", "--datahub", "0.13", NEWER)
    assert outcome.status == 2
    assert "from 1.5.0 on" in outcome.err


def test_an_upgrade_names_all_five_kinds(checked):
    past = ["--previous", UPGRADE / "previous.json", "--edits", UPGRADE / "edits.json"]
    kinds = {"edit-erased", "entity-renamed", "entity-left-behind", "aspect-left-behind", "column-stranded"}
    report = checked("--strict", *past, UPGRADE / "next.json")
    assert set(report["totals"]) == kinds
    assert report["exit_status"] == 1
    assert checked(*past, UPGRADE / "next.json")["exit_status"] == 1
    assert checked("--allow", "edit-erased", *past, UPGRADE / "next.json")["exit_status"] == 0
    clean = checked("--strict", "--allow", "aspect-emptied", *past, UPGRADE / "next.clean.json")
    assert set(clean["totals"]) == {"aspect-emptied"}
    assert clean["exit_status"] == 0


def test_a_release_may_be_split_over_folders(saved, checked):
    saved([tags("a"), TYPO], "old/a.json")  # its own faults are not reported
    saved([status(YIELD)], "old/b.json")
    saved([status(YIELD)], "new/a.json")
    saved([tags("a"), status()], "new/b.json")
    report = checked("--previous", "old", ".")
    assert report["names"] == ["new/a.json", "new/b.json"]
    assert report["found"] == []
    assert {"entity_type": "dataset", "aspect": "globalTags", "entities": 1} in report["replaced"]
    assert checked("--previous", "new", "new")["names"] == report["names"]
    assert [code for _, code in checked("--previous", "old", "new/b.json")["found"]] == ["entity-left-behind"]


def test_a_broken_file_is_not_also_said_to_leave_its_entities_behind(saved, checked):
    files = saved(json.dumps([status()])[:-3], "cut.json"), saved([status(YIELD)])
    report = checked("--previous", saved([status(), status(YIELD)], "old.json"), *files)
    assert report["found"] == [("cut.json", "file-unreadable")]


def test_faulty_edits_are_an_error(saved, checked):
    report = checked("--previous", saved([status()]), "--edits", saved([TYPO], "edits.json"), "metadata.json")
    assert report["found"] == [("edits.json", "unknown-field")]
    assert report["exit_status"] == 1


def test_a_bundle_is_a_previous_release(checked, bundle_of, tmp_path):
    bundle = bundle_of("generated", "generate")
    artifacts = sorted((bundle / "artifacts").iterdir())
    assert len(artifacts) > 1
    assert (
        checked("--strict", "--previous", bundle, "--variant", artifacts[0].stem, artifacts[0])["found"] == []
    )
    assert checked("--previous", bundle, "--variant", artifacts[1].stem, artifacts[0])["found"] != []
