"""Real connectors' files, and small reproductions of reported faults."""

import json
from pathlib import Path

import pytest

CASES = Path(__file__).with_name("cases")
CASE_FINDINGS = {
    "case-mismatch-edge": ("warning", "near-miss-target", 2),
    "column-not-in-schema": ("warning", "column-not-in-schema", 2),
    "comma-in-edge-urn": ("error", "urn-invalid", 1),
    "duplicate-field-path": ("error", "field-path-invalid", 0),
    "empty-file": ("error", "no-records", None),
    "last-write-wins": ("error", "overwritten", 1),
    "property-before-definition": ("error", "property-undefined", 1),
    "reserved-chars-urn": ("error", "urn-invalid", 1),
    "unknown-field": ("error", "unknown-field", 0),
}
CORPUS_ERRORS = {
    "adf-lineage-overwritten": {"overwritten"},
    "dagster": {"overwritten"},
    # It also assigns properties beside their definitions, and derives ML features from columns,
    # where the relationship takes only datasets.
    "thirdparty-yaml-source": {"unknown-aspect", "unknown-field", "property-undefined", "urn-invalid"},
    # Its profile is an UPDATE, and the server refuses a timeseries aspect that is not an UPSERT.
    "serde-profile-mixed": {"write-refused"},
    # These assign properties in the request that defines them, where a definition does not count.
    "snowflake-structured-properties": {"property-undefined"},
    "unity-federation": {"property-undefined"},
}


@pytest.mark.parametrize("case", sorted(CASES.glob("*.json")), ids=lambda case: case.stem)
def test_each_case_gets_its_verdict(gms_gate, case):
    plain, strict = gms_gate("check", "--json", case), gms_gate("check", "--strict", case)
    found = [(f["severity"], f["code"], f.get("record")) for f in json.loads(plain.out)["findings"]]
    stated = CASE_FINDINGS.get(case.stem)
    assert found == ([stated] if stated else [])
    assert (plain.status, strict.status) == (bool(stated and stated[0] == "error"), bool(stated))


def test_real_files_fail_only_for_what_datahub_would_lose(gms_gate, shared):
    report = json.loads(gms_gate("check", "--json", "--strict", *(shared / "corpus").glob("*.json")).out)
    found = {}
    for finding in report["findings"]:
        found.setdefault(Path(finding["file"]).stem, set()).add(finding["code"])
    assert found == CORPUS_ERRORS
    assert len(report["files"]) > 25


@pytest.mark.parametrize("case", sorted(CASES.glob("*.json")), ids=lambda case: case.stem)
def test_each_case_gets_the_same_verdict_from_a_rehearsal(gms_gate, case):
    outcome = gms_gate("rehearse", "--file", case)
    stated = CASE_FINDINGS.get(case.stem)
    found = [(f["severity"], f["code"], f.get("record")) for f in outcome.summary["findings"]]
    assert found == ([stated] if stated else [])
    assert outcome.status == bool(stated and stated[0] == "error")


def test_the_kafka_connect_sources_file_is_read_back_whole(gms_gate, shared):
    outcome = gms_gate("rehearse", "--file", shared / "corpus/kafka-connect.json")
    outcome.assert_passed("rehearsed")
    [variant] = outcome.summary["variants"]
    assert (variant["written"], variant["relationship_types"]) == ([64, 64], {"Consumes": 15, "Produces": 16})
    assert "no provenance was proven" in outcome.summary["subject"]["caveat"]


@pytest.mark.parametrize("name", ["dbt-patch-lineage", "gx-value-form", "looker", "mysql"])
def test_real_patches_points_dashboards_and_snapshots_rehearse(gms_gate, shared, name):
    gms_gate("rehearse", "--strict", "--file", shared / "corpus" / f"{name}.json").assert_passed("rehearsed")


@pytest.mark.parametrize("name", ["snowflake-structured-properties", "unity-federation"])
def test_real_property_files_pass_with_their_definitions_preloaded(gms_gate, shared, tmp_path, name):
    file, definitions = shared / "corpus" / f"{name}.json", tmp_path / "definitions.json"
    records = json.loads(file.read_bytes())
    definitions.write_text(json.dumps([r for r in records if r["aspectName"] == "propertyDefinition"]))
    gms_gate("check", "--strict", "--preload", definitions, file).assert_passed()
    gms_gate("rehearse", "--preload", definitions, "--file", file).assert_passed("rehearsed")
