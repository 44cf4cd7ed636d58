import pytest

import gate
from tests.support import records as r
from tests.support.records import CRATES, FLOW, JOB, proposal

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
    never = 253_402_300_799_000  # the last second of the year 9999
    assert [gate.check(record(time)) for time in (0, 7, NEW_YEAR * 1000, never)] == [[]] * 4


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
