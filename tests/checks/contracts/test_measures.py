"""Promises that profiles, foreign keys and assertions answer, and binding through servers."""

import re

import pytest

from tests.support.contracts import NOW, OTHER, URN, binding, check_contract, contract, field, schema

PASSED, FAILED, UNMEASURED = "passed", "failed", "not-measured"
RED, NONE_GIVEN = {"value": "red", "frequency": 60}, {"value": "N/A", "frequency": 30}
ALL_VALUES, SOME_VALUES = {"distinctValueFrequencies": [RED, NONE_GIVEN]}, {"distinctValueFrequencies": [RED]}


def profiled(element, urn=URN, native="text", **stats):
    """The status of the one promise about the column `c`, in a table of 100 rows with 10 nulls."""
    point = {
        "timestampMillis": 1,
        "rowCount": 100,
        "fieldProfiles": [{"fieldPath": "c", "nullCount": 10, **stats}],
    }
    body = contract({"name": "c", **element}, **binding(urn))
    statuses, _ = check_contract(body, field("c", native=native), urn=urn, datasetProfile=[point])
    return list(statuses.values())[-1]


@pytest.mark.parametrize(
    ("platform", "distinct", "status"),
    [
        ("postgres", 90, PASSED),
        ("postgres", 89, FAILED),
        ("bigquery", 90, PASSED),
        ("bigquery", 89, UNMEASURED),
        ("bigquery", 60, FAILED),
    ],
)
@pytest.mark.parametrize(
    "promise", [{"unique": True}, {"quality": [{"metric": "duplicateValues", "mustBe": 0}]}]
)
def test_a_distinct_count_that_may_be_an_estimate(promise, platform, distinct, status):
    assert profiled(promise, URN.replace("postgres", platform), uniqueCount=distinct) == status


@pytest.mark.parametrize(
    ("metric", "arguments", "rule", "stats", "status"),
    [
        ("missingValues", {"missingValues": [None]}, {"mustBe": 10}, {}, PASSED),
        ("missingValues", {"missingValues": [None, "N/A"]}, {"mustBe": 40}, ALL_VALUES, PASSED),
        ("missingValues", {"missingValues": ["N/A"]}, {"mustBe": 30, "unit": "percent"}, ALL_VALUES, PASSED),
        ("missingValues", {}, {"mustBe": 0}, {}, FAILED),
        ("missingValues", {}, {"mustBeLessThan": 11}, {}, UNMEASURED),
        ("missingValues", {}, {"mustBeBetween": [10, 100]}, {}, UNMEASURED),
        ("invalidValues", {"validValues": ["red", "N/A"]}, {"mustBe": 0}, ALL_VALUES, PASSED),
        ("invalidValues", {"validValues": ["red"]}, {"mustBe": 0}, ALL_VALUES, FAILED),
        ("invalidValues", {"validValues": ["red"]}, {"mustBe": 0}, SOME_VALUES, UNMEASURED),
        (
            "invalidValues",
            {"validValues": [1, True]},
            {"mustBe": 0},
            {"sampleValues": ["1.0", "True"]},
            UNMEASURED,
        ),
        ("invalidValues", {"pattern": "^[a-z]+$"}, {"mustBe": 0}, {"sampleValues": ["red", "N/A"]}, FAILED),
        ("invalidValues", {"pattern": "("}, {"mustBe": 0}, ALL_VALUES, UNMEASURED),
    ],
)
def test_a_count_passes_or_fails_only_if_its_whole_range_does(metric, arguments, rule, stats, status):
    assert profiled({"quality": [{"metric": metric, "arguments": arguments, **rule}]}, **stats) == status


@pytest.mark.parametrize(
    ("logical", "options", "stats", "status"),
    [
        ("number", {"minimum": 0, "maximum": 9.5}, {"min": "0", "max": "9.50"}, PASSED),
        ("number", {"exclusiveMinimum": 0}, {"min": "0.0"}, FAILED),
        ("number", {"minimum": 0, "maximum": 9}, {"max": "10"}, FAILED),
        ("number", {"minimum": 0, "maximum": 9}, {"max": "9"}, UNMEASURED),
        ("number", {"minimum": 0}, {"min": "nan"}, UNMEASURED),
        ("date", {"minimum": "2020-01-01"}, {"min": "2019-12-31"}, FAILED),
        ("date", {"minimum": "2020-01-01"}, {"min": "7"}, UNMEASURED),
        ("string", {"maxLength": 9}, {"native": "VARCHAR(9)"}, PASSED),
        ("string", {"maxLength": 8}, {"native": "VARCHAR(9)"}, UNMEASURED),
        ("string", {"minLength": 3, "maxLength": 3}, ALL_VALUES, PASSED),
        ("string", {"minLength": 4}, {"sampleValues": ["red"]}, FAILED),
        ("string", {"pattern": "^r"}, {"sampleValues": ["red"]}, UNMEASURED),
        ("string", {"format": "email"}, {}, UNMEASURED),
    ],
)
def test_type_options(logical, options, stats, status):
    assert profiled({"logicalType": logical, "logicalTypeOptions": options}, **stats) == status


@pytest.mark.parametrize(
    ("native", "status"),
    [("array<bigint>", PASSED), ("TEXT[]", FAILED), ("array<double>", FAILED), ("ARRAY", UNMEASURED)],
)
def test_the_type_of_an_arrays_items(native, status):
    body = contract({"name": "c", "logicalType": "array", "items": {"logicalType": "integer"}})
    assert check_contract(body, field("c", "Array", native))[0]["logicalType/c[]"] == status


def test_another_partitioning_key_breaks_the_promise():
    body = contract({"name": "c", "partitioned": True})
    assert (
        check_contract(body, field("c"), field("day", isPartitioningKey=True))[0]["partitioned/c"] == FAILED
    )


@pytest.mark.parametrize(("names", "status"), [(["a", "b", "c"], PASSED), (["a"], UNMEASURED)])
def test_columns_that_hold_the_key_have_no_duplicates(names, status):
    rule = {"id": "q", "metric": "duplicateValues", "mustBe": 0, "arguments": {"properties": names}}
    fields = (field(name, isPartOfKey=name != "c") for name in "abc")
    assert check_contract(contract(table={"quality": [rule]}), *fields)[0]["quality/q"] == status


UNIQUE = [{"unique": True}, {"quality": [{"metric": "duplicateValues", "mustBe": 0}]}]


@pytest.mark.parametrize("promise", [*UNIQUE, {"required": True}])
def test_a_profile_outranks_what_the_schema_declares(promise):
    stats = {"fieldPath": "c", "nullCount": 10, "uniqueCount": 5}
    point = {"timestampMillis": 1, "rowCount": 100, "fieldProfiles": [stats]}
    body, column = contract({"name": "c", **promise}), field("c", isPartOfKey=True)
    [finding] = check_contract(body, column, datasetProfile=[point])[1]
    assert finding.severity == "error"
    assert finding.aspect == "datasetProfile"


@pytest.mark.parametrize("promise", UNIQUE)
@pytest.mark.parametrize(("platform", "key"), [("kafka", ["c"]), ("postgres", ["c", "hidden"])])
def test_a_messages_key_and_a_part_of_a_key_are_not_unique(promise, platform, key):
    urn, aspects = URN.replace("postgres", platform), {"schemaMetadata": schema(field("c"), primaryKeys=key)}
    statuses, _ = check_contract(contract({"name": "c", **promise}, **binding(urn)), urn=urn, aspects=aspects)
    assert list(statuses.values())[-1] == UNMEASURED


@pytest.mark.parametrize(
    ("to", "status"),
    [
        ("refunds.id", PASSED),
        ("Returns.key", PASSED),
        ("schema/t2/properties/c2", PASSED),
        ("refunds.amount", FAILED),
        ("payments.id", FAILED),
        ("other.yaml#schema/t2/properties/c2", UNMEASURED),
    ],
)
def test_relationships_are_foreign_keys(to, status):
    key = {
        "name": "fk",
        "sourceFields": [f"urn:li:schemaField:({URN},refund)"],
        "foreignFields": [f"urn:li:schemaField:({OTHER},id)"],
        "foreignDataset": OTHER,
    }
    column = {"name": "refund", "relationships": [{"to": to}]}
    body = contract(column, table={"relationships": [{"from": "orders.refund", "to": to}]})
    target = {"id": "c2", "name": "key", "physicalName": "id"}
    body["schema"].append({"id": "t2", "name": "Returns", "physicalName": "refunds", "properties": [target]})
    statuses, _ = check_contract(body, aspects={"schemaMetadata": schema(field("refund"), foreignKeys=[key])})
    assert statuses["relationships/refund"] == status
    assert statuses["relationships"] == status


def asserted(body, info, *results):
    urn = "urn:li:assertion:a1"
    runs = [{"timestampMillis": time, "result": result} for time, result in enumerate(results)]
    statuses, _ = check_contract(
        body, aspects={(urn, "assertionInfo"): info}, series={(urn, "assertionRunEvent"): runs}
    )
    return list(statuses.values())[-1]


@pytest.mark.parametrize(
    ("info", "results", "status"),
    [
        ({"description": "Totals"}, ["FAILURE", "SUCCESS"], PASSED),
        ({"customProperties": {"name": "totals"}}, ["SUCCESS", "FAILURE"], FAILED),
        ({"description": "Totals"}, ["SUCCESS", "ERROR"], UNMEASURED),
        ({"description": "Sums"}, ["SUCCESS"], UNMEASURED),
        ({"description": "Totals", "customAssertion": {"entity": OTHER}}, ["SUCCESS"], UNMEASURED),
    ],
)
@pytest.mark.parametrize(
    "body",
    [
        contract(table={"quality": [{"name": "totals", "type": "text", "description": "They add up."}]}),
        contract(slaProperties=[{"id": "totals", "property": "retention", "value": "3 y"}]),
    ],
)
def test_the_newest_result_of_a_namesake_assertion_counts(body, info, results, status):
    info = {"customAssertion": {"entity": URN}} | info
    assert asserted(body, info, *({"type": result} for result in results)) == status


@pytest.mark.parametrize(("column", "status"), [("c", PASSED), ("other", UNMEASURED)])
def test_an_assertion_about_one_column_answers_for_no_other(column, status):
    body = contract({"name": "c", "quality": [{"name": "not_null", "type": "text"}]})
    kinds = {
        "datasetAssertion": {"dataset": URN, "fields": [f"urn:li:schemaField:({URN},{column})"]},
        "fieldAssertion": {"entity": URN, "fieldMetricAssertion": {"field": {"path": column}}},
    }
    for kind, details in kinds.items():
        assert asserted(body, {"description": "not_null", kind: details}, {"type": "SUCCESS"}) == status


def test_an_empty_query_is_no_assertions_statement():
    body = contract(table={"quality": [{"type": "sql", "query": " ", "mustBe": 0}]})
    assert asserted(body, {"customAssertion": {"entity": URN}}, {"type": "SUCCESS"}) == UNMEASURED


@pytest.mark.parametrize(("value", "status"), [(2.0, PASSED), (3.0, FAILED)])
def test_a_query_is_held_to_the_contracts_own_bound(value, status):
    body = contract(
        table={"quality": [{"type": "sql", "query": "select count(*)\nfrom t;", "mustBeLessThan": 3}]}
    )
    info = {"sqlAssertion": {"entity": URN, "type": "METRIC", "statement": "select count(*) from t"}}
    assert asserted(body, info, {"type": "SUCCESS", "actualAggValue": value}) == status


@pytest.mark.parametrize(("hours_ago", "status"), [(23, PASSED), (25, FAILED)])
def test_a_frequency_holds_while_no_update_is_overdue(hours_ago, status):
    body = contract(slaProperties=[{"property": "frequency", "value": "daily"}])
    operation = {"lastUpdatedTimestamp": NOW.timestamp() * 1000 - hours_ago * 3_600_000}
    assert check_contract(body, operation=[operation])[0]["sla/frequency"] == status


@pytest.mark.parametrize(("promised", "status"), [("2026-03-01T00:00:00Z", PASSED), ("2026-04-01", FAILED)])
def test_the_end_of_life_does_not_come_early(promised, status):
    body = contract(slaProperties=[{"property": "endOfLife", "value": promised}])
    aspects = {"deprecation": {"decommissionTime": int(NOW.timestamp() * 1000)}}
    assert check_contract(body, aspects=aspects)[0]["sla/endOfLife"] == status


def test_whatever_is_not_measured_names_an_aspect_that_would():
    metrics = ("nullValues", "missingValues", "invalidValues", "duplicateValues")
    column = {
        "name": "c",
        "logicalType": "string",
        "physicalType": "citext",
        "logicalTypeOptions": {"format": "email"},
        "relationships": [{"to": "a.b"}],
        "quality": [{"metric": metric, "mustBe": 0} for metric in metrics],
    } | dict.fromkeys(("unique", "partitioned", "criticalDataElement"), True)
    rules = [
        {"metric": "rowCount", "mustBe": 1},
        {"type": "sql", "query": "select 1", "mustBe": 1},
        {"type": "text"},
    ]
    levels = [
        {"property": name, "value": "1 d"} for name in ("latency", "frequency", "retention", "endOfLife")
    ]
    _, findings = check_contract(
        contract(column, table={"quality": rules}, slaProperties=levels), field("c", "Null")
    )
    aspects = "schemaMetadata|globalTags|datasetProfile|assertionRunEvent|operation|deprecation"
    assert len(findings) == 18
    assert [finding.message for finding in findings if not re.search(f"`({aspects})`", finding.message)] == []


POSTGRES = {"type": "postgresql", "host": "db", "port": 5432, "database": "sales", "schema": "shop"}
ORACLE = {"type": "oracle", "host": "db", "port": 1521, "serviceName": "sales"}
KAFKA = {"type": "kafka", "host": "broker"}


def served(server, datasets, table="ORDERS"):
    """Datasets are written `platform,name,fabric`."""
    body = contract(table={"physicalName": table}, customProperties=[], servers=[{"server": "s", **server}])
    urns = [f"urn:li:dataset:(urn:li:dataPlatform:{name})" for name in datasets]
    instance = {"instance": "urn:li:dataPlatformInstance:(urn:li:dataPlatform:kafka,main)"}
    aspects = {(urn, "status"): {"removed": True} for urn in urns}  # so that a finding names each bound one
    aspects |= {(urn, "dataPlatformInstance"): instance for urn in urns}
    [finding] = check_contract(body, urn=urns[0], aspects=aspects)[1]
    return urns.index(finding.urn) if finding.urn else finding


@pytest.mark.parametrize(
    ("server", "datasets"),
    [
        (POSTGRES, ["mysql,sales.shop.orders,PROD", "postgres,sales.shop.orders,PROD"]),
        (POSTGRES, ["postgres,shop.orders,PROD", "postgres,eu.sales.shop.orders,PROD"]),
        (POSTGRES, ["postgres,other.shop.orders,PROD", "postgres,shop.orders,PROD"]),
        (POSTGRES | {"environment": "production"}, ["postgres,shop.orders,DEV", "postgres,shop.orders,PROD"]),
        (ORACLE, ["oracle,hr.refunds,PROD", "oracle,hr.orders,PROD"]),
        (KAFKA, ["kafka,late.orders,PROD", "kafka,main.orders,PROD"]),
        (
            {"type": "s3", "location": "s3://lake/raw/*.parquet"},
            ["s3,lake/old/orders,PROD", "s3,lake/raw/orders,PROD"],
        ),
    ],
)
def test_servers_identify_a_dataset(server, datasets):
    assert served(server, datasets) == 1


@pytest.mark.parametrize(
    ("datasets", "words"),
    [
        (
            ["postgres,shop.orders,DEV", "postgres,shop.orders,PROD"],
            "`servers` fit 2 datasets, such as urn:li:",
        ),
        (["postgres,sales.archive.orders,PROD"], "fit no dataset of this run"),
    ],
)
def test_servers_that_identify_no_one_dataset_bind_none(datasets, words):
    finding = served(POSTGRES, datasets)
    assert str(finding.code) == "contract-unbound"
    assert finding.severity == "error"
    assert words in finding.message


def test_a_soft_deleted_namesake_does_not_make_a_server_ambiguous():
    body = contract(customProperties=[], servers=[{"server": "s", **POSTGRES}])
    retired = {(URN.replace("orders", "ORDERS"), "status"): {"removed": True}}
    assert check_contract(body, aspects=retired) == ({"dataset": PASSED}, [])
