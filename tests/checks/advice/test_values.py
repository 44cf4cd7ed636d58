import pytest

import gate
from tests.support import records as r
from tests.support.records import CRATES, FLOW, JOB, proposal
from tests.support.sample import write_json

NEW_YEAR = 1_767_225_600  # 2026, in seconds
TIMES = {
    "timeseries": r.point,
    "operation": lambda time: proposal(
        CRATES, "operation", {"timestampMillis": 0, "operationType": "INSERT", "lastUpdatedTimestamp": time}
    ),
    "deprecation": lambda time: proposal(
        CRATES,
        "deprecation",
        {"deprecated": True, "note": "", "actor": "urn:li:corpuser:a", "decommissionTime": time},
    ),
    "stamps-in-an-array": lambda time: r.job(
        inputDatasetEdges=[
            {"destinationUrn": urn, "created": r.STAMP | {"time": time}} for urn in (CRATES, r.YIELD)
        ]
    ),
    "patch": lambda time: r.patch("datasetProperties", r.add("/lastModified", {"time": time})),
    "text": lambda time: r.as_text(proposal(CRATES, "datasetProperties", {"created": {"time": time}})),
    "snapshot": lambda time: r.snapshot(("dataset.DatasetProperties", {"created": {"time": time}})),
    "system-metadata": lambda time: r.status(systemMetadata={"lastObserved": time}),
}


@pytest.mark.parametrize("record", TIMES.values(), ids=TIMES)
def test_any_time_in_another_unit(record):
    for unit, factor in {"seconds": 1, "microseconds": 10**6, "nanoseconds": 10**9}.items():
        (finding,) = gate.check(record(NEW_YEAR * factor))
        assert finding.code == "time-in-seconds"
        assert f"2026-01-01 in {unit}" in finding.message
    assert [gate.check(record(time)) for time in (0, 7, NEW_YEAR * 1000)] == [[]] * 3


@pytest.mark.parametrize("form", TIMES)
def test_the_year_9999_is_wrong_only_for_a_point(form):
    found = gate.check(TIMES[form](253_402_300_799_000))
    assert [finding.code for finding in found] == ["time-far-ahead"] * (form in ("timeseries", "operation"))


def test_a_large_count_is_no_time():
    assert gate.check(r.point(0, rowCount=NEW_YEAR, sizeInBytes=NEW_YEAR)) == []


@pytest.mark.parametrize(
    ("urn", "platform", "instance_of", "wrong"),
    [
        (CRATES, "kafka", "kafka", False),
        (CRATES, "kafka", "hive", True),
        (CRATES, "Kafka", None, True),
        (FLOW, "flink", "flink", False),
        (FLOW, "spark", None, True),
        (JOB, "spark", "flink", False),
        ("urn:li:chart:(looker,1)", "tableau", None, True),
        ("urn:li:mlModel:(urn:li:dataPlatform:mlflow,m,PROD)", "sagemaker", None, True),
        ("urn:li:container:a", "kafka", "kafka", False),
    ],
)
def test_the_platform_aspect_agrees_with_the_urn(urn, platform, instance_of, wrong):
    value = {"platform": f"urn:li:dataPlatform:{platform}"}
    if instance_of:
        value["instance"] = f"urn:li:dataPlatformInstance:(urn:li:dataPlatform:{instance_of},west)"
    found = gate.check(proposal(urn, "dataPlatformInstance", value))
    assert [finding.code for finding in found] == ["platform-contradicted"] * wrong


STEWARD = {"owner": "urn:li:corpGroup:pickers", "type": "DATA_STEWARD"}
SYSTEM_STEWARD = "urn:li:ownershipType:__system__data_steward"
KEEPER = STEWARD | {"type": "CUSTOM", "typeUrn": "urn:li:ownershipType:keeper"}


@pytest.mark.parametrize(
    ("first", "second", "is_repeated"),
    [
        (STEWARD, STEWARD, True),
        (STEWARD, STEWARD | {"type": "CUSTOM", "typeUrn": SYSTEM_STEWARD}, True),
        (STEWARD, STEWARD | {"source": {"type": "SERVICE"}}, True),
        (KEEPER, KEEPER | {"type": "NONE"}, True),
        (KEEPER, KEEPER | {"typeUrn": "urn:li:ownershipType:buyer"}, False),
        (STEWARD, KEEPER | {"type": "DATA_STEWARD"}, False),
        (STEWARD, STEWARD | {"owner": "urn:li:corpuser:pickers"}, False),
        (STEWARD, STEWARD | {"attribution": r.STAMP | {"source": "urn:li:dataHubAction:copy"}}, False),
    ],
)
def test_an_owner_has_each_effective_type_once(first, second, is_repeated):
    found = gate.check(proposal(FLOW, "ownership", {"owners": [first, second]}))
    expected = [("owner-listed-twice", "$.owners[1].owner")] * is_repeated
    assert [(finding.code, finding.path) for finding in found] == expected


def test_an_owner_listed_three_times_in_a_snapshot_is_one_warning():
    found = gate.check(r.snapshot(("common.Ownership", {"owners": [STEWARD] * 3})))
    assert [finding.code for finding in found] == ["owner-listed-twice"]


def test_a_patch_that_repeats_a_stored_owner(tmp_path):
    stored = write_json(tmp_path / "stored.json", [proposal(CRATES, "ownership", {"owners": [STEWARD]})])
    again = STEWARD | {"type": "CUSTOM", "typeUrn": SYSTEM_STEWARD}
    patch = r.patch("ownership", r.add(f"/owners/{STEWARD['owner']}/CUSTOM", again))
    assert [finding.code for finding in gate.check(patch, preload=[stored])] == ["owner-listed-twice"]
