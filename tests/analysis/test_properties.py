"""Values that presuppose something stored: property definitions, data types and lifecycle stages."""

import pytest

from tests.analysis import records as r
from tests.analysis.records import CRATES, assignment, codes, definition, proposal, status

TOP = {"string": "top"}
PADDING = [status(r.dataset(f"d{number}")) for number in range(100)]
ONLY_DATASETS = {"typeQualifier": {"allowedTypes": ["urn:li:entityType:datahub.dataset"]}}


def of_type(kind, **fields):
    return definition(valueType=f"urn:li:dataType:datahub.{kind}", **fields)


def staged(name):
    return proposal("status", {"lifecycleStage": f"urn:li:lifecycleStageType:{name}"})


@pytest.mark.parametrize(
    ("defined", "sound", "faulty", "words"),
    [
        (definition(), [TOP], [TOP, TOP], "single value"),
        (definition(cardinality="MULTIPLE"), [TOP, TOP], [TOP, {"double": 1.0}], "no string"),
        (of_type("number"), [{"string": "1.5"}], [TOP], "no number"),
        (of_type("date"), [{"string": "2026-01-31"}], [{"string": "2026-01-31T10:00"}], "no date"),
        (of_type("urn"), [{"string": r.JOB}], [TOP], "no urn"),
        (of_type("urn", **ONLY_DATASETS), [{"string": CRATES}], [{"string": r.JOB}], "no urn of dataset"),
        (
            of_type("number", allowedValues=[{"value": {"double": 3}}]),
            [{"double": 3.0}],
            [{"double": 4}],
            "allowedValues",
        ),
    ],
)
def test_values_are_held_to_their_stored_definition(analysed, defined, sound, faulty, words):
    assert analysed(assignment(*sound), preload=[defined]).findings == []
    (finding,) = analysed(assignment(*faulty), preload=[defined]).findings
    assert (str(finding.code), words in finding.message) == ("write-refused", True)


def test_a_property_is_assigned_once(analysed):
    twice = proposal(
        "structuredProperties", {"properties": [{"propertyUrn": r.PROPERTY, "values": [TOP]}] * 2}
    )
    assert codes(analysed(twice, preload=[definition()])) == ["write-refused"]


@pytest.mark.parametrize(
    ("records", "severities"),
    [
        ([assignment(TOP)], ["error"]),
        ([definition(), assignment(TOP)], ["error"]),
        ([assignment(TOP), *PADDING, definition()], ["error"]),
        ([definition(), *PADDING, assignment(TOP)], ["warning"]),
        ([of_type("date"), *PADDING, assignment(TOP)], ["error", "warning"]),
    ],
)
def test_only_a_definition_in_an_earlier_request_may_be_stored_in_time(analysed, records, severities):
    assert [finding.severity for finding in analysed(*records).findings] == severities


def test_a_definition_in_an_earlier_request_rehearses(gms_gate, tmp_path):
    (tmp_path / "metadata.json").write_bytes(r.file_bytes([definition(), *PADDING, assignment(TOP)]))
    gms_gate("rehearse", "--file", tmp_path / "metadata.json").assert_passed("rehearsed")


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (definition(valueType="urn:li:dataType:string"), "did you mean `urn:li:dataType:datahub.string`"),
        (
            definition(entityTypes=["urn:li:entityType:dataset"]),
            "did you mean `urn:li:entityType:datahub.dataset`",
        ),
        (staged("ripe"), "neither built in nor preloaded"),
    ],
)
def test_a_type_or_stage_must_exist(analysed, record, words):
    (finding,) = analysed(record).findings
    assert (str(finding.code), words in finding.message) == ("write-refused", True)


def test_a_stage_may_be_built_in_or_preloaded(analysed):
    assert analysed(staged("DRAFT")).findings == []
    assert analysed(staged("ripe"), preload=[status("urn:li:lifecycleStageType:ripe")]).findings == []
