"""Faults that people have reported to DataHub, each beside a clean file that differs only in the fault."""

import json
from pathlib import Path

import pytest

import gate
from tests.support.records import as_text
from tests.support.sample import write_json
from tests.support.serving import pushing

CASES = Path(__file__).with_name("cases")
WARNINGS = {
    "assertion-near-miss": "near-miss-target",
    "browse-path-disagrees": "browse-path-wrong",
    "browse-path-repeats": "browse-path-wrong",
    "column-note-not-in-schema": "column-not-in-schema",
    "container-without-browse-path": "browse-path-wrong",
    "empty-siblings": "siblings-empty",
    "foreign-key-near-miss": "near-miss-target",
    "job-flow-near-miss": "near-miss-target",
    "leading-slash-edge": "near-miss-target",
    "nested-column-before-parent": "column-before-parent",
    "none-in-name": "null-in-name",
    "operation-far-ahead": "time-far-ahead",
    "owner-listed-twice": "owner-listed-twice",
    "parent-cycle": "parent-cycle",
    "platform-alias-edge": "near-miss-target",
    "platform-aspect-contradicts-urn": "platform-contradicted",
    "platform-capitalised": "near-miss-target",
    "policy-state-unknown": "graphql-unreadable",
    "primary-key-not-in-schema": "column-not-in-schema",
    "profile-negative-count": "statistic-impossible",
    "query-language-unreadable": "graphql-unreadable",
    "run-without-parent": "run-without-parent",
    "term-named-not-identified": "name-used-as-id",
    "time-in-seconds": "time-in-seconds",
    "urn-prefixed-twice": "urn-prefixed-twice",
}
ERRORS = [
    "property-name-with-space",
    "property-names-collide",
    "property-platform-not-allowed",
    "property-value-too-long",
    "property-version-format",
]


def preload(name):
    return list(CASES.glob(f"{name}.preload.json"))


def test_no_case_is_forgotten():
    assert {case.name.partition(".")[0] for case in CASES.iterdir()} == {*WARNINGS, *ERRORS}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.fault(code)) for name, code in WARNINGS.items()]
)
def test_a_stored_fault_is_one_warning(gms_gate, name):
    found = gate.check(CASES / f"{name}.json", preload=preload(name))
    assert [(finding.severity, finding.code) for finding in found] == [("warning", WARNINGS[name])]
    flags = [f"--preload={file}" for file in preload(name)]
    gms_gate("check", "--strict", *flags, CASES / f"{name}.json").assert_rejected(WARNINGS[name], 1)


def test_a_push_is_warned_of_as_a_file_is(gms_gate):
    names = [
        "nested-column-before-parent",
        "none-in-name",
        "operation-far-ahead",
        "owner-listed-twice",
        "policy-state-unknown",
        "profile-negative-count",
        "term-named-not-identified",
    ]
    records = [record for name in names for record in json.loads((CASES / f"{name}.json").read_bytes())]
    outcome = gms_gate("serve", *pushing(*map(as_text, records)))
    outcome.assert_passed()
    assert [name for name in names if f"warning[{WARNINGS[name]}]" not in outcome.out + outcome.err] == []


@pytest.mark.parametrize("name", ERRORS)
def test_a_refused_fault_is_an_error(name):
    found = gate.check(CASES / f"{name}.json", preload=preload(name))
    assert {(finding.severity, finding.code) for finding in found} == {("error", "write-refused")}


@pytest.mark.parametrize("name", [*WARNINGS, *ERRORS])
def test_the_file_without_the_fault_is_clean(name):
    assert gate.check(CASES / f"{name}.clean.json", preload=preload(name)) == []


@pytest.mark.parametrize(("letters", "status"), [(30_000, 0), (5_300_000, 1), (16_100_000, 1)])
def test_an_aspect_too_large_for_the_server(gms_gate, tmp_path, letters, status):
    (record,) = json.loads((CASES / "time-in-seconds.clean.json").read_bytes())
    record["aspect"]["json"]["description"] = "x" * letters
    outcome = gms_gate("check", "--strict", write_json(tmp_path / "large.json", [record]))
    assert outcome.status == status
    assert outcome.out.count("error[write-refused]") == status


def test_real_files_are_warned_only_of_real_faults(corpus):
    found = {
        (Path(finding.file).stem, finding.code)
        for finding in gate.check(corpus)
        if finding.code in {*WARNINGS.values(), "column-without-table-edge"}
    }
    assert found == {
        ("looker", "time-in-seconds"),  # April 2020, in seconds
        ("snowflake-structured-properties", "column-not-in-schema"),  # `COL_1`, where the schema has `col_1`
    }
