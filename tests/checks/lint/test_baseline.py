"""`--baseline` and `--update-baseline`."""

import json
import shutil
from pathlib import Path

import pytest

from gate.checks.lint import linting
from gate.checks.lint.baseline_entries import Entry, entries_for, match_findings
from gate.findings import Code
from tests.support import records as r
from tests.support.records import CRATES, WEATHER, YIELD, proposal, status, tags

BASELINE = ["--baseline", "accepted.json"]


def typo(urn, name="remove"):
    return proposal(urn, "status", {name: True})


def notes(*paths):
    return proposal(
        CRATES, "editableSchemaMetadata", {"editableSchemaFieldInfo": [{"fieldPath": p} for p in paths]}
    )


FAULTY = [typo(CRATES), typo(YIELD), r.schema("kilos", "net"), notes("gone"), tags("a"), tags("b")]


@pytest.fixture
def accepted(saved, checked):
    saved(FAULTY, "out/a.json")
    saved([typo(CRATES)], "out/b.json")
    assert checked(".")["exit_status"] == 1
    assert checked(".", *BASELINE, "--update-baseline")["notes"] == ["accepted.json now accepts 5 findings."]
    return Path("accepted.json")


def test_accepted_findings_pass_and_are_counted(accepted, checked):
    report = checked("--strict", ".", *BASELINE)
    assert report["findings"] == []
    assert report["skipped"] == []
    assert report["exit_status"] == 0
    assert [file["baselined"] for file in report["files"]] == [4, 1]


def test_entries_survive_indenting_moves_and_edits_elsewhere(accepted, saved, checked):
    moved = [status(WEATHER), tags("a"), notes("net", "gone"), typo(YIELD), tags("b"), *FAULTY[2::-2]]
    saved(json.dumps(moved, indent=8, sort_keys=True).replace("\n", "\r\n"), "out/a.json")
    before = accepted.read_bytes()
    assert checked("--strict", ".", *BASELINE)["findings"] == []
    checked(".", *BASELINE, "--update-baseline")
    assert accepted.read_bytes() == before


@pytest.mark.parametrize(
    "records",
    [
        [*FAULTY, typo(WEATHER)],
        [*FAULTY, typo(CRATES)],  # the same fault once more
        [typo(CRATES, "gone"), *FAULTY[1:]],
        [*FAULTY[:3], notes("other"), *FAULTY[4:]],  # one fixed and one made, in the same place
    ],
)
def test_one_new_fault_is_reported_alone(accepted, saved, checked, records):
    saved(records, "out/a.json")
    report = checked("--strict", ".", *BASELINE)
    assert [file["errors"] for file in report["files"]] == [1, 0]


def test_an_accepted_warning_that_becomes_an_error_is_new():
    risk = Code.PROPERTY_UNDEFINED.warning("it has no definition")
    loss = Code.PROPERTY_UNDEFINED.finding("it has no definition")
    assert match_findings([loss, risk], entries_for([risk])).new == [loss]
    assert match_findings([risk, loss], entries_for([loss])).new == [risk]
    assert match_findings([risk], entries_for([loss])).new == []


def test_a_new_fault_cannot_hide_past_a_limit(saved, checked, gms_gate, monkeypatch):
    flood = [typo(r.dataset(number)) for number in range(50)]  # more than the console shows
    gms_gate("check", saved(flood), *BASELINE, "--update-baseline").assert_passed()
    gms_gate("check", "metadata.json", *BASELINE).assert_passed()
    assert [f["urn"] for f in checked(saved([*flood, typo(YIELD)]), *BASELINE)["findings"]] == [YIELD]
    monkeypatch.setattr(linting, "MATCHING_LIMIT", 50)
    report = checked("metadata.json", *BASELINE)
    assert report["findings"] == []
    assert report["findings_omitted"] == 1
    assert report["exit_status"] == 1


def test_entries_do_not_depend_on_the_order_of_records_that_are_lost_together(saved, checked):
    unwrapped = [status(urn) | {"aspect": {"removed": False}} for urn in (CRATES, YIELD, WEATHER)]
    faulty = [proposal(CRATES, "statuses", {}), r.assignment({"string": "top"}), *unwrapped[:2]]
    checked(saved(faulty), *BASELINE, "--update-baseline")
    assert checked(saved(faulty[::-1]), *BASELINE)["found"] == []
    assert checked(saved([*faulty, unwrapped[2]]), *BASELINE)["exit_status"] == 1


def test_an_accepted_fault_may_not_cost_a_further_write_of_its_batch(saved, checked):
    batch = [status(WEATHER), r.assignment({"string": "top"})]
    checked(saved(batch), *BASELINE, "--update-baseline")
    assert checked(saved(batch[::-1]), *BASELINE, "--strict")["found"] == []
    assert checked(saved(batch[1:]), *BASELINE, "--strict")["found"] == []
    [finding] = checked(saved([*batch, tags("a")]), *BASELINE)["findings"]
    assert finding["severity"] == "error"
    assert finding["message"].endswith(f"but not the loss of `globalTags` of {CRATES}")


def test_a_further_value_behind_the_same_finding_is_new(saved, checked):
    checked(saved([tags("a", "b"), tags()]), *BASELINE, "--update-baseline")
    assert checked(saved([tags("b", "a"), tags()]), *BASELINE, "--strict")["found"] == []
    assert checked(saved([tags("a", "b", "c"), tags()]), *BASELINE)["exit_status"] == 1


def test_an_entry_of_one_file_accepts_nothing_in_another(accepted, saved, checked):
    assert checked(saved([typo(CRATES)], "out/c.json"), *BASELINE)["exit_status"] == 1


@pytest.mark.fault("baseline-stale")
def test_stale_entries_are_reported_and_dropped(accepted, saved, checked, gms_gate):
    saved(FAULTY[1:], "out/a.json")
    Path("out/b.json").unlink()
    report = checked(".", *BASELINE)
    assert report["found"] == [("accepted.json", "baseline-stale")] * 2
    assert report["exit_status"] == 0
    gms_gate("check", "--strict", ".", *BASELINE).assert_rejected("baseline-stale", 1)
    checked(".", *BASELINE, "--update-baseline")
    assert checked(".", *BASELINE)["found"] == []


def test_files_that_are_not_checked_keep_their_entries(accepted, checked, monkeypatch):
    before = accepted.read_bytes()
    monkeypatch.chdir("out")
    assert checked("b.json", "--baseline", "../accepted.json")["found"] == []
    checked(Path("b.json").resolve(), "--baseline", "../accepted.json", "--update-baseline")
    assert Path("../accepted.json").read_bytes() == before


def test_a_glob_misses_only_the_files_that_it_would_match(accepted, saved, checked):
    assert checked("out/a*.json", *BASELINE)["found"] == []
    Path("out/b.json").unlink()
    assert checked("out/a*.json", *BASELINE)["found"] == []
    assert checked("**/*.json", *BASELINE)["found"] == [("accepted.json", "baseline-stale")]


def test_a_path_that_cannot_be_read_is_never_accepted(accepted, checked):
    before = accepted.read_bytes()
    assert checked("absent.json", *BASELINE, "--update-baseline")["exit_status"] == 2
    assert accepted.read_bytes() == before


@pytest.mark.fault("baseline-invalid")
@pytest.mark.parametrize(
    ("old", "new", "cause", "rewritten"),
    [
        ('  "files"', '<<<<<<< HEAD\n  "files"', "merge conflict", True),
        ('"count": 1', '"count": "1"', "an entry of out/a.json is damaged", True),
        ('baseline": 2', 'baseline": 3', "its format is 3", False),
        ("gms-gate-baseline", "name", "no baseline", False),
    ],
)
def test_only_a_damaged_baseline_is_written_afresh(accepted, gms_gate, old, new, cause, rewritten):
    good = accepted.read_text()
    accepted.write_text(bad := good.replace(old, new))
    outcome = gms_gate("check", ".", *BASELINE)
    outcome.assert_rejected("baseline-invalid", 2)
    assert cause in outcome.err
    assert gms_gate("check", ".", *BASELINE, "--update-baseline").status == (0 if rewritten else 2)
    assert accepted.read_text() == (good if rewritten else bad)


def test_a_baseline_must_be_named_and_exist(saved, gms_gate):
    assert gms_gate("check", saved([status()]), "--update-baseline").status == 2
    assert "there is no baseline at accepted.json" in gms_gate("check", "metadata.json", *BASELINE).err


def test_format_1_is_read(saved, checked):
    entry = {"code": "unknown-field", "urn": CRATES, "aspect": "status", "path": "$.remove"}
    files = {"metadata.json": [entry | {"digest": "87291107effb", "count": 1}]}
    saved(json.dumps({"gms-gate-baseline": 1, "files": files}), "accepted.json")
    assert checked(saved([typo(CRATES)]), *BASELINE)["found"] == []


def test_a_repository_of_real_files_turns_green_and_red_again(saved, gms_gate, corpus):
    shutil.copytree(corpus, "golden", ignore=shutil.ignore_patterns("large*"), copy_function=shutil.copyfile)
    Path("golden").chmod(0o755)
    saved('[tool.gms-gate]\npaths = ["golden"]\nbaseline = "accepted.json"\nstrict = true', "pyproject.toml")
    assert [gms_gate("check", *flags).status for flags in ([], ["--update-baseline"], [])] == [1, 0, 0]
    saved([typo(CRATES), *json.loads(Path("golden/dagster.json").read_bytes())], "golden/dagster.json")
    outcome = gms_gate("check")
    assert outcome.status == 1
    assert outcome.out.count("error[") == 1


def in_format_1(finding):
    place = {name: finding.get(name) for name in ("urn", "aspect", "path", "expected", "observed")}
    return Entry.in_format_1(Code(finding["code"]).finding(finding["message"], finding["severity"], **place))


def test_digests_that_rest_on_a_message_are_those_of_earlier_releases(saved, checked):
    saved([status(r.dataset("Crates")), status(WEATHER), status(YIELD)], "previous.json")
    records = [
        status(CRATES),
        status(YIELD),
        proposal(YIELD, "statuz", {"removed": False}),
        r.patch("globalTags", {"op": "set", "path": "/a", "value": 1}),
        r.patch("status", r.add("/removed/a", 1)),
    ]
    findings = checked(saved(records), "--previous", "previous.json")["findings"]
    assert [(entry.code, entry.digest) for entry in sorted(map(in_format_1, findings))] == [
        ("entity-left-behind", "fda139357fc1"),
        ("entity-renamed", "8015090c6d32"),
        ("unknown-aspect", "977769629ce1"),
        ("write-refused", "dad7867b9f74"),
        ("write-refused", "a9915920fb0a"),
    ]


def test_an_earlier_releases_entry_accepts_an_unknown_entity_type(saved, checked):
    entry = {"code": "unknown-entity-type", "urn": "urn:li:crate:a", "aspect": "status"}
    files = {"metadata.json": [entry | {"digest": "6d69c197fbcd"}]}
    saved(json.dumps({"gms-gate-baseline": 1, "files": files}), "accepted.json")
    assert checked(saved([status("urn:li:crate:a")]), *BASELINE)["found"] == []
