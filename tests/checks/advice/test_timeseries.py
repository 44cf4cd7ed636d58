import pytest

import gate
from tests.support.records import CRATES, point, proposal

USER = "urn:li:corpuser:picker"
CHART, DASHBOARD, QUERY = "urn:li:chart:(looker,1)", "urn:li:dashboard:(looker,1)", "urn:li:query:q"
START_OF_2101 = 4_133_980_800_000


def series(urn, aspect, **fields):
    return proposal(urn, aspect, {"timestampMillis": 1} | fields)


def column_profiles(**fields):
    return point(fieldProfiles=[{"fieldPath": path} | fields for path in ("kilos", "grams")])


def operation(**fields):
    return series(CRATES, "operation", **{"operationType": "INSERT", "lastUpdatedTimestamp": 1} | fields)


COUNTS = {
    "rows": lambda count: point(rowCount=count),
    "size": lambda count: point(sizeInBytes=count),
    "distinct": lambda count: column_profiles(uniqueCount=count),
    "frequency": lambda count: column_profiles(distinctValueFrequencies=[{"value": "a", "frequency": count}]),
    "histogram": lambda count: column_profiles(histogram={"boundaries": ["-1"], "heights": [count / 1]}),
    "queries": lambda count: series(CRATES, "datasetUsageStatistics", totalSqlQueries=count),
    "user": lambda count: series(
        CRATES, "datasetUsageStatistics", userCounts=[{"user": USER, "count": count}]
    ),
    "chart": lambda count: series(CHART, "chartUsageStatistics", viewsCount=count),
    "dashboard": lambda count: series(DASHBOARD, "dashboardUsageStatistics", favoritesCount=count),
    "query": lambda count: series(QUERY, "queryUsageStatistics", queryCount=count),
    "operation": lambda count: operation(numAffectedRows=count),
}


@pytest.mark.parametrize("record", COUNTS.values(), ids=COUNTS)
def test_any_negative_count_is_one_warning(record):
    assert [finding.code for finding in gate.check(record(-1))] == ["statistic-impossible"]
    assert gate.check(record(0)) == []


@pytest.mark.parametrize(
    ("field", "proportion", "is_impossible"),
    [
        ("nullProportion", 1.0, False),
        ("nullProportion", 1.0625, True),
        ("nullProportion", -0.25, True),
        ("uniqueProportion", 1.0625, False),
        ("uniqueProportion", 1.5, True),
        ("uniqueProportion", -0.25, True),
    ],
)
def test_only_a_distinct_proportion_may_be_a_little_over_one(field, proportion, is_impossible):
    found = gate.check(column_profiles(**{field: proportion}))
    assert [finding.code for finding in found] == ["statistic-impossible"] * is_impossible


def test_no_count_is_compared_with_the_rows_and_values_may_be_negative():
    profile = {"fieldPath": "kilos", "nullCount": 900, "uniqueCount": 900, "min": "-4"}
    assert gate.check(point(rowCount=1, fieldProfiles=[profile])) == []


DATED = {
    "profile": point,
    "usage": lambda time: series(CHART, "chartUsageStatistics", timestampMillis=time),
    "last-viewed": lambda time: series(DASHBOARD, "dashboardUsageStatistics", lastViewedAt=time),
    "both-times": lambda time: operation(timestampMillis=time, lastUpdatedTimestamp=time),
}


@pytest.mark.parametrize("record", DATED.values(), ids=DATED)
def test_any_point_after_2100_is_one_warning(record):
    assert [finding.code for finding in gate.check(record(START_OF_2101))] == ["time-far-ahead"]
    assert gate.check(record(START_OF_2101 - 1)) == []


def test_the_largest_time_is_far_ahead():
    assert [finding.code for finding in gate.check(point(2**63 - 1))] == ["time-far-ahead"]
