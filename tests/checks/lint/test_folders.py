"""What `check` makes of the files in a folder: exports, failed exports, and files that are unrelated."""

import gzip
import json
import os
from pathlib import Path

import pytest

import gate
from tests.support.records import CRATES, YIELD, file_bytes, proposal, status

RECORD = status(YIELD)
TEXT = json.dumps([RECORD])
SNAKE_CASE = {"entity_type": "dataset", "entity_urn": YIELD, "aspect_name": "status", "aspect": {"json": {}}}
FAILED = {
    "empty.json": ("", "file-unreadable"),
    "blank.json": ("\ufeff \n", "file-unreadable"),
    "zeros.json": (b"\0" * 64, "file-unreadable"),
    "nothing.json": ("[\n]\n", "no-records"),
    "nothing.json.gz": (gzip.compress(b"[]", mtime=0), "no-records"),
    "null.json": ("null\n", "file-unreadable"),
    "opened.json": ("[\n", "file-unreadable"),
    "cut-early.json": ('[{"entityType": "data', "file-unreadable"),
    "cut-late.json": (TEXT[:-5], "file-unreadable"),
    "traceback.json": ("Traceback (most recent call last):\n", "file-unreadable"),
    "page.json": ("<html>401</html>", "file-unreadable"),
    "kafka_mcps.json": ('{"error": "unauthorized"}', "record-invalid"),
    "snake.json": (json.dumps([SNAKE_CASE]), "record-invalid"),
    "capitals.json": (json.dumps([{key.title(): item for key, item in RECORD.items()}]), "record-invalid"),
    "wrapped.json": (json.dumps({"records": [RECORD]}), "record-invalid"),
    "wrapped-twice.json": (json.dumps({"data": {"items": [RECORD]}}), "record-invalid"),
    "request.json": (json.dumps([{"proposal": RECORD}]), "record-invalid"),
    "nested.json": (json.dumps([[RECORD]]), "record-invalid"),
    "strings.json": (json.dumps([json.dumps(RECORD)]), "record-invalid"),
    "encoded-twice.json": (json.dumps(TEXT), "file-unreadable"),
    "python.json": (repr([RECORD]), "file-unreadable"),
    "wide.json": (TEXT.encode("utf-16"), "file-unreadable"),
    "lines.json": (f"{json.dumps(RECORD)}\n" * 2, "file-unreadable"),
    "lines.jsonl": (f"{json.dumps(RECORD)}\n" * 2, "file-unreadable"),
}
MISNAMED = {
    "one.ndjson": json.dumps(RECORD),
    "export.txt": TEXT,
    "export": TEXT,
    "export.JSON": TEXT,
    "export.json.tmp": TEXT,
    "export.json.20260101": TEXT,
    "export.jsn": "\ufeff" + " " * 100 + TEXT,
    "export.dat": json.dumps([RECORD], indent=2),
    "packed.json": gzip.compress(TEXT.encode(), mtime=0),
}
UNRELATED = {
    "package.json": '{"name": "web"}',
    "settings.json": "{}",
    "tsconfig.json": "// a comment\n{}",
    "keys.json": '[\n  {"key": "a"}, // a comment\n]',
    "rows.json": '[{"id": 1, "aspect": "wide"}]',
    "version.json": "3",
    "schema.json": json.dumps(
        {"properties": {"entityUrn": {"type": "string"}, "aspect": {"type": "object"}}}
    ),
    "results.json": json.dumps({"hits": [{"entity_urn": CRATES, "score": 1}]}),
    "requests.json": json.dumps([{"request": {"url": "/entities", "json": [RECORD]}}]),
    "events.jsonl": '{"event": 1}\n{"event": 2}\n',
}


@pytest.fixture
def out(saved):
    saved([status()], "out/good.json")
    return Path("out")


@pytest.mark.parametrize("name", FAILED)
def test_a_failed_or_misshapen_export_is_an_error(out, saved, checked, gms_gate, name):
    content, code = FAILED[name]
    saved(content, out / name)
    for path in (out, out / "*"):
        report = checked(path)
        assert report["exit_status"] == 1
        assert report["skipped"] == []
        assert (f"out/{name}", code) in report["found"]
    assert code in [finding.code for finding in gate.check(out)]
    for flag in ("--previous", "--preload", "--edits"):
        outcome = gms_gate("check", saved([status()]), flag, out)
        assert outcome.status == 1
        assert name in outcome.err


@pytest.mark.parametrize("name", MISNAMED)
def test_a_file_that_the_cli_would_skip_is_an_error_unless_it_only_describes(out, saved, checked, name):
    saved(MISNAMED[name], out / name)
    assert checked(out)["found"] == [(f"out/{name}", "file-skipped")]
    subject = saved([status(), RECORD])
    for flag in ("--previous", "--preload", "--edits"):
        report = checked("--strict", subject, flag, out)
        assert report["found"] == []
        assert report["skipped"] == []


@pytest.mark.parametrize("form", ["full", "concise", "github", "json", "sarif"])
@pytest.mark.parametrize("arguments", [["out"], ["metadata.json", "--previous", "out"]], ids=" ".join)
def test_unrelated_files_pass_and_are_named_in_every_format(out, saved, gms_gate, form, arguments):
    saved([status()])
    for name, content in UNRELATED.items():
        saved(content, out / name)
    (out / "latest").symlink_to("gone")
    outcome = gms_gate("check", "--strict", "--format", form, *arguments)
    outcome.assert_passed()
    assert [name for name in [*UNRELATED, "latest"] if f"out/{name}" not in outcome.out] == []


def test_other_kinds_of_file_and_backups_are_not_even_named(out, saved, checked):
    for name in ("README.md", "notes.txt", "Makefile", ".eslintrc.json"):
        saved("", out / name)
    for name in ("good.json.orig", "good.json~", "good.json.j2"):
        saved(TEXT, out / name)
    (out / "library.so").symlink_to("gone.so")
    (out / ".#good.json").symlink_to("an editor's lock")
    report = checked(out)
    assert report["names"] == ["out/good.json"]
    assert report["skipped"] == []
    assert report["found"] == []


def tags(*names):
    return [proposal(CRATES, "globalTags", {"tags": [{"tag": f"urn:li:tag:{name}"} for name in names]})]


@pytest.mark.parametrize(
    "arguments",
    [
        "out/v2/tags.json --previous out",
        "out/v2 --previous out",
        "out/v2/tags.json --previous out/*/tags.json",
        "out/v2/tags.json --previous out/v1 --edits out",
    ],
)
def test_a_folder_that_also_holds_the_subject_does_not_compare_it_with_itself(saved, checked, arguments):
    saved(tags("fresh"), "out/v1/tags.json")
    saved([status()], "out/status.json")
    saved([*tags(), status()], "out/v2/tags.json")
    assert checked(*arguments.split())["found"] == [("out/v2/tags.json", "aspect-emptied")]
    saved([*tags("fresh", "ripe"), status()], "out/v2/tags.json")
    assert checked(*arguments.split())["found"] == []


@pytest.mark.parametrize(
    "flags", ["--previous out --edits out/people.json", "--previous out/previous.json --edits out"]
)
def test_one_folder_may_hold_the_subject_the_previous_release_and_the_edits(saved, checked, gms_gate, flags):
    saved(tags("fresh"), "out/previous.json")
    saved(tags("fresh", "pii"), "out/people.json")
    subject = saved(tags("fresh"), "out/next.json")
    assert checked(subject, *flags.split())["found"] == [("out/next.json", "edit-erased")]
    outcome = gms_gate("rehearse", "--file", subject, *flags.split())
    assert outcome.status == 1
    assert "error[edit-erased]" in outcome.text


def test_a_broken_export_that_the_baseline_accepts_does_not_stop_the_comparison(saved, checked):
    saved(tags("fresh"), "out/tags.json")
    saved("", "out/unused.json")
    arguments = ["out", "--previous", saved(tags("fresh"), "previous.json"), "--baseline", "baseline.json"]
    assert checked(*arguments, "--update-baseline")["exit_status"] == 0
    assert checked(*arguments)["found"] == []
    saved(tags(), "out/tags.json")
    assert checked(*arguments)["found"] == [("out/tags.json", "aspect-emptied")]


def test_a_folder_may_be_compared_with_itself(out, saved, checked):
    saved([RECORD], out / "more.json")
    for paths in ([out], sorted(out.iterdir())):
        report = checked("--strict", *paths, "--previous", out)
        assert report["names"] == ["out/good.json", "out/more.json"]
        assert report["found"] == []


def test_a_hidden_export_is_checked_since_the_cli_ingests_it(out, saved, checked):
    saved([proposal(CRATES, "status", {"remove": True})], out / ".hidden.json")
    assert checked(out)["found"] == [("out/.hidden.json", "unknown-field")]


def test_a_broken_link_or_an_unreadable_folder_does_not_pass(out, gms_gate, monkeypatch):
    (out / "link.json").symlink_to("gone.json")
    for arguments in (["out"], ["out/good.json", "--previous", "out"]):
        outcome = gms_gate("check", *arguments)
        assert outcome.status == 2
        assert "cannot read out/link.json" in outcome.text

    def scandir(folder, real=os.scandir):  # the tests may run as root, who can read any folder
        if Path(folder).name == "locked":
            raise PermissionError(13, "Permission denied")
        return real(folder)

    (out / "link.json").unlink()
    (out / "locked").mkdir()
    monkeypatch.setattr(os, "scandir", scandir)
    outcome = gms_gate("check", out)
    assert outcome.status == 2
    assert "cannot search out/locked" in outcome.text


def test_each_folder_that_is_named_must_hold_metadata(out, saved, checked):
    saved("{}", "other/settings.json")
    assert checked(out, "other")["found"] == [(None, "no-records")]
    assert [finding.code for finding in gate.check([out, "other"])] == ["no-records"]
    assert checked(".")["found"] == []


def test_a_check_of_which_everything_is_excluded_does_not_pass(out, saved, checked):
    saved('[tool.gms-gate]\npaths = ["out/*.json"]\nexclude = ["good.json"]', "pyproject.toml")
    for arguments in ([], ["out"]):
        (finding,) = checked(*arguments)["findings"]
        assert finding["code"] == "no-records"
        assert "`exclude`" in finding["message"]


def test_a_baseline_accepts_an_empty_export_but_not_a_check_of_nothing(out, saved, checked):
    saved("[]", out / "nothing.json")
    baseline = "--baseline", "accepted.json"
    assert checked(out, *baseline, "--update-baseline")["exit_status"] == 0
    assert checked(out, *baseline)["exit_status"] == 0
    assert checked("out/nothing.json", *baseline)["found"] == [(None, "no-records")]


def test_a_baseline_that_is_named_alone_has_its_files_checked(saved, checked):
    typos = [proposal(CRATES, "status", {"remove": True}), proposal(YIELD, "status", {"gone": True})]
    baseline = "--baseline", "accepted.json"
    checked(saved(typos[:1]), *baseline, "--update-baseline")
    assert checked("accepted.json", *baseline)["exit_status"] == 0
    saved(typos)
    assert checked("accepted.json", *baseline)["found"] == [("metadata.json", "unknown-field")]


def test_records_that_are_left_out_of_a_previous_release_are_counted_aloud(saved, gms_gate):
    previous = saved([status(), proposal(YIELD, "status", {"removed": "no"}), {"name": "web"}], "old.json")
    outcome = gms_gate("check", "--strict", saved([status()]), "--previous", previous)
    outcome.assert_passed()
    assert "2 records left out of the previous release, which has 3" in outcome.out
    assert "left out" not in gms_gate("check", "metadata.json", "--previous", "metadata.json").out


def test_check_still_reads_gzip(saved, checked):
    report = checked("--strict", saved(gzip.compress(file_bytes([status()])), "metadata.json.gz"))
    assert report["files"][0]["records"] == 1
    assert report["found"] == []
    assert "unpack" in report["notes"][0]
