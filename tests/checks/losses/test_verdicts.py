"""Real connectors' files, and small reproductions of reported faults."""

import json
import re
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
STRESS_ERRORS = {
    "audit-header": "record-invalid",
    "cost-with-null": "wrong-type",
    "empty-records": "record-invalid",
    "json-and-value": "value-lost",
    "map-lone-null-key": "wrong-type",
    "patch-empty-key-list": "unverifiable",
    "patch-path-deep": "file-too-large",
    "patch-removes-required": "write-refused",
    "patch-sets-domain-associations": "write-refused",
    "snapshot-empty-aspect": "wrong-type",
    "subtype-half-surrogate": "record-invalid",
    "subtypes-empty": "record-invalid",
    "union-null-sibling": "wrong-type",
    "unknown-aspect-name": "unknown-aspect",
}
CORPUS_ERRORS = {
    "adf-lineage-overwritten": {"overwritten"},
    "dagster": {"overwritten"},
    # It also assigns properties beside their definitions, and derives ML features from columns,
    # where the relationship takes only datasets.
    "thirdparty-yaml-source": {"unknown-aspect", "unknown-field", "property-undefined", "urn-invalid"},
    "patch-value-form": {"write-refused"},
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
    assert plain.status == bool(stated and stated[0] == "error")
    assert strict.status == bool(stated)


@pytest.mark.parametrize("case", sorted(CASES.glob("stress/*.json")), ids=lambda case: case.stem)
def test_each_stress_case_gets_its_verdict(gms_gate, case):
    outcome = gms_gate("check", "--json", case)
    found = {(finding["severity"], finding["code"]) for finding in json.loads(outcome.out)["findings"]}
    stated = STRESS_ERRORS.get(case.stem)
    assert (outcome.status, found) == ((1, {("error", stated)}) if stated else (0, set()))


def test_real_files_fail_only_for_what_datahub_would_lose(gms_gate, corpus):
    report = json.loads(gms_gate("check", "--json", *corpus.glob("*.json")).out)
    found = {}
    for finding in report["findings"]:
        if finding["severity"] == "error":
            found.setdefault(Path(finding["file"]).stem, set()).add(finding["code"])
    assert found == CORPUS_ERRORS
    assert len(report["files"]) > 25


def test_the_cases_that_pass_rehearse(gms_gate, tmp_path):
    """Each on datasets of its own, so that one run serves them all."""
    records = []
    for number, case in enumerate(sorted(CASES.rglob("*.json"))):
        if CASE_FINDINGS.get(case.stem, [""])[0] != "error" and case.stem not in STRESS_ERRORS:
            text = re.sub(r"(urn:li:(dataset|dataFlow):\([^,]*,)", rf"\1c{number}_", case.read_text("utf-8"))
            records += json.loads(text)
    (tmp_path / "cases.json").write_text(json.dumps(records))
    outcome = gms_gate("rehearse", "--file", tmp_path / "cases.json")
    outcome.assert_passed("rehearsed")
    assert outcome.summary["variants"][0]["relationships"] > 250


def test_the_kafka_connect_sources_file_is_read_back_whole(gms_gate, corpus):
    outcome = gms_gate("rehearse", "--file", corpus / "kafka-connect.json")
    outcome.assert_passed("rehearsed")
    [variant] = outcome.summary["variants"]
    assert variant["written"] == [64, 64]
    assert variant["relationship_types"] == {"Consumes": 15, "Produces": 16}
    assert "no provenance was proven" in outcome.summary["subject"]["caveat"]


def test_real_patches_points_dashboards_and_snapshots_rehearse(gms_gate, corpus, tmp_path):
    names = "dbt-patch-lineage", "gx-value-form", "looker", "mysql", "nifi-patch", "patch-complex"
    records = [record for name in names for record in corpus_records(corpus, name)]
    (tmp_path / "real.json").write_text(json.dumps(records))
    gms_gate("rehearse", "--file", tmp_path / "real.json").assert_passed("rehearsed")


def test_real_property_files_pass_with_their_definitions_preloaded(gms_gate, corpus, tmp_path):
    records = corpus_records(corpus, "snowflake-structured-properties") + corpus_records(
        corpus, "unity-federation"
    )
    file, definitions = tmp_path / "real.json", tmp_path / "definitions.json"
    file.write_text(json.dumps(records))
    definitions.write_text(json.dumps([r for r in records if r["aspectName"] == "propertyDefinition"]))
    gms_gate("rehearse", "--preload", definitions, "--file", file).assert_passed("rehearsed")


def corpus_records(corpus, name):
    return json.loads((corpus / f"{name}.json").read_bytes())
