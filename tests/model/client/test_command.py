"""What the CLI would lose, through `gms-gate check`."""

import json
from pathlib import Path

import pytest

from tests.support.records import file_bytes, status

CASES = Path(__file__).with_name("cases")
ERRORS = {
    "audit-header": ("record-invalid", "$.auditHeader"),
    "cost-with-null": ("wrong-type", "$.cost"),
    "json-and-value": ("value-lost", "$.aspect.value"),
    "map-lone-null-key": ("wrong-type", "$.customProperties"),
    "snapshot-empty-aspect": ("wrong-type", "$.aspects[0]"),
    "subtype-half-surrogate": ("record-invalid", "$.typeNames[0]"),
    "subtypes-empty": ("record-invalid", "$.typeNames"),
    "union-null-sibling": ("wrong-type", "$.fields[0].type.type"),
}


def test_each_case_gets_one_error_at_its_place(gms_gate):
    outcome = gms_gate("check", "--json", CASES)
    found = [(Path(f["file"]).stem, (f["code"], f["path"])) for f in json.loads(outcome.out)["findings"]]
    assert outcome.status == 1
    assert found == list(ERRORS.items())


@pytest.mark.fault("file-skipped")
def test_a_name_that_the_cli_skips_is_an_error(gms_gate, tmp_path):
    (file := tmp_path / "crates.JSON").write_bytes(file_bytes([status()]))
    gms_gate("check", file).assert_rejected("file-skipped", 1)
    gms_gate("check", "--allow", "file-skipped", file).assert_passed()


def test_a_file_without_wrappers_gets_one_finding(gms_gate, tmp_path):
    (file := tmp_path / "crates.json").write_bytes(
        file_bytes(50 * [status() | {"aspect": {"removed": False}}])
    )
    (finding,) = json.loads(gms_gate("check", "--json", file).out)["findings"]
    assert finding["message"].endswith("around it (here and in 49 more records)")
