"""Contracts in whole rehearsals, with the official CLI."""

import json
import time

import pytest

from tests.support.contracts import OTHER, binding, contract, field, records, schema
from tests.support.sample import write_json

pytestmark = pytest.mark.xdist_group("sqlite")  # so that no other worker waits for `sqlite_output`

PROFILE = """\
schema_version = 1
name = "shop"
[variants.default]
[checks]
contracts = "contracts"
env = "PROD"
"""


def rules(outcome):
    lines = (outcome.evidence / "records.jsonl").read_text().splitlines()
    return {entry["name"]: entry["status"] for entry in map(json.loads, lines) if entry["kind"] == "contract"}


def fields_of(metadata, table):
    for record in metadata:
        for snapshot in record.get("proposedSnapshot", {}).values():
            for aspect in snapshot["aspects"] if f".{table}," in snapshot["urn"] else ():
                if found := aspect.get("com.linkedin.pegasus2avro.schema.SchemaMetadata"):
                    return found["fields"]
    raise LookupError(table)


@pytest.fixture
def exported(gms_gate, sqlite_output, tmp_path):
    gms_gate("contracts", "export", sqlite_output, "--out", tmp_path / "contracts").assert_passed()
    gms_gate("contracts", "validate", tmp_path / "contracts").assert_passed()
    return tmp_path / "contracts"


def test_a_real_producers_output_meets_its_exported_contracts(gms_gate, sqlite_output, exported):
    outcome = gms_gate("rehearse", "--file", sqlite_output, "--contracts", exported)
    outcome.assert_passed("rehearsed")
    assert set(rules(outcome).values()) == {"passed"}
    assert "sqlite.main.trees.prod/required/variety" in rules(outcome)


@pytest.mark.fault("contract-broken")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda fields, column: fields.remove(column), "the column `variety` is missing"),
        (lambda fields, column: column.update(nullable=True), "the required column `variety` is nullable"),
    ],
    ids=["dropped", "made-nullable"],
)
def test_and_fails_them_with_the_column_named(gms_gate, sqlite_output, exported, tmp_path, change, message):
    metadata = json.loads(sqlite_output.read_bytes())
    fields = fields_of(metadata, "trees")
    change(fields, next(entry for entry in fields if entry["fieldPath"] == "variety"))
    outcome = gms_gate(
        "rehearse", "--file", write_json(tmp_path / "m.json", metadata), "--contracts", exported
    )
    [finding] = outcome.assert_rejected("contract-broken", 1, "contracts")
    assert finding["message"] == f"sqlite.main.trees.prod: {message}"
    line = (exported / "sqlite.main.trees.prod.odcs.yaml").read_text().splitlines()[finding["line"] - 1]
    assert line.strip() in ("- name: variety", "required: true")


@pytest.fixture
def measured(tmp_path):
    """A file with a profile and an operation, and a contract with one rule that neither can measure."""
    now = int(time.time() * 1000)
    operation = {"timestampMillis": now, "lastUpdatedTimestamp": now, "operationType": "INSERT"}
    profile = {"timestampMillis": now, "rowCount": 7}
    metadata = records(schemaMetadata=schema(field("id")), datasetProfile=profile, operation=operation)
    quality = [
        {"id": "rows", "metric": "rowCount", "mustBe": 7},
        {"id": "q", "type": "sql", "query": "", "mustBe": 0},
    ]
    body = contract(table={"quality": quality}, slaProperties=[{"property": "latency", "value": "1 d"}])
    (folder := tmp_path / "contracts").mkdir()
    (folder / "orders.yaml").write_text(json.dumps(body).replace("PROD", "{ENV}"))
    return ["--file", write_json(tmp_path / "m.json", metadata), "--env", "PROD", "--contracts", folder]


def test_a_profiles_contracts_are_measured_by_points_and_the_rest_is_a_warning(gms_gate, measured, tmp_path):
    (profile := tmp_path / "profile.toml").write_text(PROFILE)
    outcome = gms_gate("rehearse", *measured[:2], "--profile", profile)
    outcome.assert_passed("rehearsed")
    assert rules(outcome) == {
        "orders/dataset": "passed",
        "orders/quality/rows": "passed",
        "orders/quality/q": "not-measured",
        "orders/sla/latency": "passed",
    }
    assert "warning[contract-not-measured]" in outcome.out


@pytest.mark.fault("contract-not-measured")
@pytest.mark.fault("contract-unbound")
def test_an_unbound_contract_fails_and_so_does_an_unmeasured_rule_under_strict(gms_gate, measured):
    write_json(measured[-1] / "refunds.yaml", contract(id="refunds", **binding(OTHER)))
    outcome = gms_gate("rehearse", *measured, "--strict")
    [finding] = outcome.assert_rejected("contract-unbound", 1, "contracts")
    assert finding["urn"] == OTHER
    assert rules(outcome)["refunds/dataset"] == "failed"
    outcome.assert_rejected("contract-not-measured", 1, "contracts")


@pytest.mark.fault("contract-invalid")
def test_an_invalid_contract_stops_the_run_before_it_starts(gms_gate, measured):
    write_json(measured[-1] / "refunds.yaml", contract(version=2))
    outcome = gms_gate("rehearse", *measured)
    outcome.assert_rejected("contract-invalid", 1)
    assert list(outcome.evidence.iterdir()) == []
