"""`gms-gate check`, through the real entry point."""

import json

import pytest

from gate.model.client.document import MAX_BYTES
from tests.support import records as r
from tests.support.records import CRATES, WEATHER, YIELD, file_bytes, proposal, status, tags

KILOS = r.column_edge([r.column(CRATES, "kilos")], [r.column(YIELD, "kilos")])
# For each code, a faulty file and the nearest sound one.
FAULTS = {
    "file-unreadable": (file_bytes([status()])[:-9], [status()]),
    "file-too-large": (b"[" * 101 + b"]" * 101, [status()]),
    "duplicate-key": (
        file_bytes([status()]).replace(b'"removed"', b'"removed": true, "removed"'),
        [status()],
    ),
    "no-records": ([], [status()]),
    "record-invalid": ([{"proposal": status()}], [status()]),
    "wrong-type": ([proposal(CRATES, "status", {"removed": "no"})], [status()]),
    "missing-field": ([proposal(CRATES, "globalTags", {"tags": [{}]})], [tags("a")]),
    "unknown-entity-type": ([status("urn:li:datset:x")], [status("urn:li:tag:x")]),
    "unknown-aspect": ([proposal(CRATES, "globalTag", r.tag_list("a"))], [tags("a")]),
    "aspect-not-of-entity": ([r.job(urn=CRATES)], [r.job()]),
    "unknown-field": ([proposal(CRATES, "status", {"remove": True})], [status()]),
    "value-lost": (
        [proposal(CRATES, "datasetProperties", {"customProperties": {"fieldDiscriminator": "a", "a": "b"}})],
        [proposal(CRATES, "datasetProperties", {"customProperties": {"discriminator": "a", "a": "b"}})],
    ),
    "urn-invalid": ([status(r.dataset("a(b)"))], [status(r.dataset("a%28b%29"))]),
    "field-path-invalid": ([r.schema("a", "a")], [r.schema("a", "A")]),
    "overwritten": ([tags("a", "b"), tags("b")], [tags("b"), tags("a", "b")]),
    "property-undefined": ([r.definition(), r.assignment({"string": "top"})], [r.definition()]),
    "write-refused": ([r.point() | {"changeType": "UPDATE"}], [r.point()]),
    "unverifiable": (
        [r.patch("globalTags", r.add("/tags/-", {"tag": "urn:li:tag:a"}))],
        [r.patch("globalTags", r.add("/tags/urn:li:tag:a", {"tag": "urn:li:tag:a"}))],
    ),
    "near-miss-target": ([status(), r.lineage(r.dataset("Crates"))], [status(), r.lineage(WEATHER)]),
    "column-not-in-schema": (
        [r.schema("weight"), r.lineage(CRATES, columns=[KILOS])],
        [r.schema("kilos"), r.lineage(CRATES, columns=[KILOS])],
    ),
    "column-without-table-edge": (
        [r.lineage(WEATHER, columns=[KILOS])],
        [r.lineage(CRATES, columns=[KILOS])],
    ),
}


@pytest.mark.parametrize("code", [pytest.param(code, marks=pytest.mark.fault(code)) for code in FAULTS])
def test_each_fault_is_rejected_beside_its_control(gms_gate, saved, code):
    faulty, control = FAULTS[code]
    outcome = gms_gate("check", "--strict", saved(faulty))
    outcome.assert_rejected(code, 1)
    assert outcome.text.count("error[") == 1
    gms_gate("check", "--strict", saved(control)).assert_passed()


def test_a_finding_gives_record_line_and_nearest_name(gms_gate, saved):
    file = saved([status(), proposal(CRATES, "datasetProperties", {"descripton": "x"})])
    (finding,) = json.loads(gms_gate("check", "--json", file).out)["findings"]
    place = {name: finding[name] for name in ("file", "record", "line", "urn", "aspect", "path")}
    assert place == {
        "file": str(file),
        "record": 1,
        "line": 3,
        "urn": CRATES,
        "aspect": "datasetProperties",
        "path": "$.descripton",
    }
    assert "did you mean `description`?" in finding["message"]
    assert f"{file}:3" in gms_gate("check", file).out


def test_a_pass_counts_rewrites_and_lists_undefined_targets(gms_gate, saved):
    file = saved([r.lineage(CRATES)])
    assert gms_gate("check", file).out.splitlines() == [
        f"  ok  {file}: 1 record",
        "      known rewrites: default-filled 1",
        "      1 lineage target not defined in this file:",
        f"        {CRATES}",
    ]


def test_a_bad_file_does_not_stop_the_others(gms_gate, saved):
    files = [saved(b"{", "cut.json"), "absent.json", saved([status()])]
    outcome = gms_gate("check", "--json", *files)
    report = json.loads(outcome.out)
    assert [(file["errors"], file["records"]) for file in report["files"]] == [(1, 0), (1, 0), (0, 1)]
    assert [finding["code"] for finding in report["findings"]] == ["file-unreadable", "usage"]
    assert outcome.status == report["exit_status"] == 1


def test_allow_waives_only_its_code_and_never_a_broken_file(gms_gate, saved):
    file = saved(FAULTS["overwritten"][0])
    allowed = gms_gate("check", "--strict", "--allow", "overwritten", file)
    assert allowed.status == 0
    assert allowed.out.endswith("2 records, 1 allowed\n")
    assert gms_gate("check", "--allow", "unverifiable", file).status == 1
    assert gms_gate("check", "--allow", "wrong-type", file).status == 2


def test_waivers_cannot_pass_a_file_that_writes_nothing(gms_gate, saved):
    outcome = gms_gate("check", "--allow", "value-lost", saved([{"bucket": 1}]))
    assert outcome.status == 1
    assert "error[no-records]" in outcome.out


def test_a_preload_is_checked_and_counts_as_stored(gms_gate, saved):
    file = saved([r.assignment({"string": "top"})])
    gms_gate("check", "--preload", saved([r.definition()], "before.json"), file).assert_passed()
    faulty = gms_gate("check", "--preload", saved([r.definition(colour="red")], "before.json"), file)
    assert faulty.status == 1
    assert faulty.out.count("error[") == 1


def test_a_file_past_the_limit_is_refused_unread(gms_gate, saved):
    with (file := saved(b"")).open("wb") as sparse:
        sparse.truncate(MAX_BYTES + 1)
    outcome = gms_gate("check", file)
    assert outcome.status == 1
    assert "limit of 256 MiB" in outcome.out
