import pytest

from tests.support.contracts import (
    NOW,
    OTHER,
    URN,
    binding,
    check_contract,
    contract,
    field,
    owned,
    schema,
    tagged,
)

PASSED, FAILED, UNMEASURED = "passed", "failed", "not-measured"
V2 = "[version=2.0].[type=Order]"


def test_extra_columns_are_allowed_and_a_missing_one_is_one_finding():
    body = contract({"name": "id", "required": True}, {"name": "amount", "required": True})
    statuses, [finding] = check_contract(body, field("id"), field("amounts"), field("note"))
    assert statuses == {
        "dataset": PASSED,
        "column/id": PASSED,
        "required/id": PASSED,
        "column/amount": FAILED,
        "required/amount": FAILED,
    }
    assert finding.message == "orders: the column `amount` is missing; did you mean `amounts`?"
    assert finding.urn == URN
    assert finding.aspect == "schemaMetadata"
    assert finding.file == "orders.yaml"


@pytest.mark.parametrize(
    ("promise", "stored", "status"),
    [
        ({"required": True}, {"nullable": False}, PASSED),
        ({"required": True}, {"nullable": True}, FAILED),
        ({"logicalType": "date"}, {"kind": "Time"}, PASSED),
        ({"logicalType": "integer"}, {"kind": "Number", "native": "NUMBER(38,0)"}, PASSED),
        ({"logicalType": "integer"}, {"kind": "Number", "native": "NUMERIC(precision=9, scale=2)"}, FAILED),
        ({"logicalType": "integer"}, {"kind": "Number", "native": "Nullable(Float64)"}, FAILED),
        ({"logicalType": "integer"}, {"kind": "Number", "native": "BINARY_DOUBLE"}, FAILED),
        ({"logicalType": "integer"}, {"kind": "Number", "native": "decimal128(10, 2)"}, FAILED),
        ({"logicalType": "integer"}, {"kind": "Number", "native": "BIGNUMERIC(40, 10)"}, FAILED),
        ({"logicalType": "integer"}, {"kind": "Number", "native": "DECIMAL(10)"}, PASSED),
        ({"logicalType": "integer"}, {"kind": "Number", "native": "NUMERIC"}, UNMEASURED),
        ({"logicalType": "integer"}, {"kind": "Number", "native": "DEC(10, 2)"}, FAILED),
        ({"logicalType": "integer"}, {"kind": "Number", "native": "Decimal64(4)"}, FAILED),
        ({"logicalType": "integer"}, {"kind": "Number", "native": "Nullable(UInt8)"}, PASSED),
        ({"logicalType": "integer"}, {"kind": "Number", "native": "average"}, UNMEASURED),
        ({"logicalType": "integer"}, {"kind": "String"}, FAILED),
        ({"logicalType": "timestamp"}, {"kind": "Time", "native": "TIME(3)"}, FAILED),
        ({"physicalType": "timestamp"}, {"native": "timestamp(6) with time zone"}, UNMEASURED),
        ({"physicalType": "timestamp"}, {"native": "TIMESTAMP(timezone=True)"}, UNMEASURED),
        ({"physicalType": "timestamptz"}, {"native": "TIMESTAMP(timezone=True)"}, PASSED),
        ({"physicalType": "varchar"}, {"native": "varchar(9)[]"}, UNMEASURED),
        ({"physicalType": "varchar(9)"}, {"native": 'VARCHAR(9) COLLATE "C"'}, PASSED),
        ({"logicalType": "string"}, {"kind": "Null"}, UNMEASURED),
        ({"physicalType": "varchar(9)"}, {"native": "VARCHAR(length=9)"}, PASSED),
        ({"physicalType": "varchar"}, {"native": "VARCHAR(9)"}, PASSED),
        ({"physicalType": "varchar(8)"}, {"native": "VARCHAR(9)"}, FAILED),
        ({"physicalType": "integer"}, {"native": "INT4"}, PASSED),
        ({"physicalType": "varchar(9)"}, {"native": "character varying(9)"}, PASSED),
        ({"physicalType": "int"}, {"native": "NUMBER(38,0)"}, UNMEASURED),
        ({"physicalType": "date"}, {"native": "TIMESTAMP"}, UNMEASURED),
        ({"physicalType": "boolean"}, {"native": "TINYINT(1)"}, UNMEASURED),
        ({"physicalType": "int"}, {"native": "TEXT"}, FAILED),
        ({"classification": "pii"}, {"tags": ["PII"]}, PASSED),
        ({"classification": "pii"}, {"tags": ["classification:pii"]}, PASSED),
        ({"classification": "pii"}, {"tags": ["no-pii"]}, FAILED),
        ({"criticalDataElement": True}, {"tags": ["CriticalDataElement"]}, PASSED),
        ({"criticalDataElement": True}, {}, UNMEASURED),
        ({"unique": True}, {"isPartOfKey": True}, PASSED),
        ({"unique": True}, {}, UNMEASURED),
        ({"partitioned": True}, {"isPartitioningKey": True}, PASSED),
        ({"partitioned": True}, {}, UNMEASURED),
        ({"relationships": [{"to": "a.b"}]}, {}, UNMEASURED),
    ],
)
def test_a_promise_about_a_column(promise, stored, status):
    statuses, _ = check_contract(contract({"name": "c", **promise}), field("c", **stored))
    assert statuses == {"dataset": PASSED, "column/c": PASSED, f"{next(iter(promise))}/c": status}


def test_an_optional_column_may_be_stricter():
    assert check_contract(contract({"name": "c", "required": False}), field("c", nullable=False))[1] == []


@pytest.mark.parametrize(
    ("element", "path", "status"),
    [
        ({"name": "Order id", "physicalName": "id"}, "id", PASSED),
        ({"name": "id", "physicalName": "order_id"}, "id", FAILED),
        ({"name": "ORDER_ID"}, "order_id", PASSED),
        ({"name": "orderId"}, "orderid", FAILED),
        ({"name": "id"}, f"{V2}.[type=long].id", PASSED),
        ({"name": "id"}, "[version=2.0].[type=com.shop.Order].[type=long].id", PASSED),
        ({"name": "id"}, f"{V2}.[type=Buyer].buyer.[type=long].id", FAILED),
    ],
)
def test_how_a_column_is_found(element, path, status):
    assert list(check_contract(contract(element), field(path))[0].values()) == [PASSED, status]


@pytest.mark.parametrize(
    "paths",
    [
        ["lines", "lines.sku"],
        [f"{V2}.[type=array].[type=Line].lines", f"{V2}.[type=array].[type=Line].lines.[type=string].sku"],
    ],
)
def test_nested_properties_and_array_items(paths):
    items = {"logicalType": "object", "properties": [{"name": "sku", "required": True}]}
    body = contract({"name": "lines", "logicalType": "array", "items": items})
    assert check_contract(body, field(paths[0], "Array"), field(paths[1]))[1] == []
    [finding] = check_contract(body, field(paths[0], "Array"), field(paths[1], nullable=True))[1]
    assert finding.message == "orders: the required column `lines.sku` is nullable"


def test_what_has_no_field_of_its_own_is_not_measured():
    buyer = {"name": "buyer", "required": True, "properties": [{"name": "id"}]}
    notes = {"name": "notes", "items": {"logicalType": "string"}}
    statuses, _ = check_contract(contract(buyer, notes), field("buyer.id"), field("notes", "Array"))
    unmet = {name: status for name, status in statuses.items() if status != PASSED}
    assert unmet == {"required/buyer": UNMEASURED, "logicalType/notes[]": UNMEASURED}


def test_a_messages_key_does_not_vouch_for_its_value():
    key = field("[version=2.0].[key=True].[type=Key].[type=long].id", nullable=False)
    value = field(f"{V2}.[type=long].id", nullable=True)
    assert check_contract(contract({"name": "id", "required": True}), key, value)[0]["required/id"] == FAILED


@pytest.mark.parametrize("order", [1, -1])
def test_one_record_of_a_union_does_not_vouch_for_another(order):
    fields = [
        field("[version=2.0].[type=union].[type=Placed].[type=long].id", "Number", "long(8)"),
        field("[version=2.0].[type=union].[type=Paid].[type=string].id", nullable=True),
    ]
    body = contract({"name": "id", "required": True, "logicalType": "number", "physicalType": "long"})
    statuses, _ = check_contract(body, *fields[::order])
    assert list(statuses.values())[2:] == [FAILED, UNMEASURED, UNMEASURED]


def test_a_union_speaks_for_its_members():
    union = field(f"{V2}.[type=array].[type=union].ids", "Array")
    member = field(f"{V2}.[type=array].[type=union].[type=long].ids", "Number", nullable=True)
    assert (
        check_contract(contract({"name": "ids", "required": True, "logicalType": "array"}), union, member)[1]
        == []
    )


@pytest.mark.parametrize(
    ("marked", "listed", "status"),
    [("a", "", PASSED), ("", "a", PASSED), ("", "", FAILED), ("b", "", FAILED), ("ab", "", FAILED)],
)
def test_the_primary_key_is_exactly_the_promised_one(marked, listed, status):
    fields = (field(name, isPartOfKey=name in marked) for name in "ab")
    aspects = {"schemaMetadata": schema(*fields, primaryKeys=list(listed))}
    assert (
        check_contract(contract({"name": "a", "primaryKey": True}), aspects=aspects)[0]["primaryKey"]
        == status
    )


@pytest.mark.parametrize(
    ("aspects", "status"),
    [
        (
            {
                "editableSchemaMetadata": {
                    "editableSchemaFieldInfo": [{"fieldPath": "c", "globalTags": tagged("pii")}]
                }
            },
            PASSED,
        ),
        ({(f"urn:li:schemaField:({URN},{V2}.[type=string].c)", "globalTags"): tagged("pii")}, PASSED),
        ({("urn:li:tag:1f3a", "tagProperties"): {"name": "PII"}}, PASSED),
        ({"globalTags": tagged("pii")}, FAILED),
    ],
)
def test_where_a_columns_tag_may_be(aspects, status):
    column = field(f"{V2}.[type=string].c", tags=["1f3a"])
    statuses, _ = check_contract(contract({"name": "c", "classification": "pii"}), column, aspects=aspects)
    assert statuses["classification/c"] == status


@pytest.mark.parametrize("as_object", [True, False])
def test_owners(as_object):
    team = [
        {"username": "Data@example.com", "role": "Data Owner"},
        {"username": "urn:li:corpGroup:finance", "role": "owner", "dateOut": "2026-03-02"},
        {"username": "absent", "role": "BUSINESS_OWNER", "dateIn": "2026-03-01"},
        {"username": "former", "role": "owner", "dateOut": "2026-03-01"},
        {"username": "future", "role": "owner", "dateIn": "2026-03-02"},
        {"username": "analyst", "role": "reader"},
    ]
    body = contract(team={"members": team} if as_object else team)
    assert check_contract(
        body, aspects={"ownership": owned("corpuser:data%40example.com", "corpGroup:finance")}
    )[0] == {
        "dataset": PASSED,
        "owner/Data@example.com": PASSED,
        "owner/urn:li:corpGroup:finance": PASSED,
        "owner/absent": FAILED,
    }
    assert len(check_contract(body)[1]) == 3


def test_a_removed_dataset_keeps_no_promise():
    assert check_contract(contract(), aspects={"status": {"removed": True}})[0] == {"dataset": FAILED}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"customProperties": []}, "has no custom property `datahubUrn`"),
        (binding(URN.replace("PROD", "DEV")), f"not in this run; did you mean `{URN}`?"),
        ({"schema": [{"name": "a", **binding()}, {"name": "b", **binding(OTHER)}]}, "not in this run"),
    ],
)
def test_a_contract_without_its_dataset_is_a_finding(keys, words):
    [finding] = check_contract(contract(**keys))[1]
    assert str(finding.code) == "contract-unbound"
    assert finding.severity == "error"
    assert words in finding.message


def test_several_urns_are_alternatives():
    assert check_contract(contract(**binding([OTHER, URN])))[0] == {"dataset": PASSED}


def test_the_contracts_urn_goes_to_the_object_of_that_name():
    tables = [{"name": name, "properties": [{"name": f"of_{name}"}]} for name in ("refunds", "orders")]
    assert check_contract(contract(schema=tables), field("of_orders"))[0] == {
        "object/refunds": UNMEASURED,
        "dataset": PASSED,
        "column/of_orders": PASSED,
    }


def test_each_of_the_contracts_urns_goes_to_the_object_of_its_name():
    tables = [
        {"name": name, "physicalName": f"t{number}", "properties": [{"name": f"of_{name}"}]}
        for number, name in enumerate(("refunds", "orders"))
    ]
    body = contract(schema=tables, **binding([URN, OTHER]))
    refunds = {(OTHER, "schemaMetadata"): schema(field("of_refunds"))}
    assert check_contract(body, field("of_orders"), aspects=refunds)[1] == []
    [finding] = check_contract(body, field("of_orders"))[1]
    assert str(finding.code) == "contract-unbound"
    assert finding.urn == OTHER


def count(**rule):
    return contract(table={"quality": [{"id": "rows", "metric": "rowCount", **rule}]})


@pytest.mark.parametrize(
    ("comparison", "bound", "passing"),
    [
        ("mustBe", 10, [10]),
        ("mustNotBe", 10, [0, 9, 11]),
        ("mustBeGreaterThan", 10, [11]),
        ("mustBeGreaterOrEqualTo", 10, [10, 11]),
        ("mustBeLessThan", 10, [0, 9]),
        ("mustBeLessOrEqualTo", 10, [0, 9, 10]),
        ("mustBeBetween", [9, 11], [10]),
        ("mustNotBeBetween", [9, 11], [0, 9, 11]),
    ],
)
def test_every_comparison(comparison, bound, passing):
    for rows in (0, 9, 10, 11):
        statuses, _ = check_contract(
            count(**{comparison: bound}), datasetProfile=[{"timestampMillis": 1, "rowCount": rows}]
        )
        assert statuses["quality/rows"] == (PASSED if rows in passing else FAILED)


def profile(time, rows, kind="FULL_TABLE", partition="FULL_TABLE_SNAPSHOT"):
    return {
        "timestampMillis": time,
        "rowCount": rows,
        "partitionSpec": {"type": kind, "partition": partition},
    }


@pytest.mark.parametrize(
    ("rule", "profiles", "status"),
    [
        ({}, [profile(2, 5), profile(1, 0)], PASSED),
        ({}, [profile(1, 5), profile(2, 0)], FAILED),
        ({}, [profile(1, 5), profile(1, 6)], FAILED),
        ({}, [profile(1, 5), profile(2, 0, "PARTITION", "day=1")], PASSED),
        ({}, [profile(1, 5, "QUERY", "SAMPLE")], UNMEASURED),
        ({}, [{"timestampMillis": 1, "columnCount": 5}], UNMEASURED),
        ({}, [], UNMEASURED),
        ({"unit": "percent"}, [profile(1, 5)], UNMEASURED),
        ({"mustBe": "5"}, [profile(1, 5)], UNMEASURED),
        ({"arguments": {"where": "x"}}, [profile(1, 5)], UNMEASURED),
        ({"metric": "duplicateValues"}, [profile(1, 5)], UNMEASURED),
        ({"type": "sql", "query": "select 5"}, [profile(1, 5)], UNMEASURED),
    ],
)
def test_the_newest_profile_of_the_whole_table_counts(rule, profiles, status):
    assert check_contract(count(**{"mustBe": 5} | rule), datasetProfile=profiles)[0]["quality/rows"] == status


def test_null_counts_in_rows_and_in_percent():
    rules = [{"metric": "nullValues", "mustBeLessThan": 3, "unit": unit} for unit in ("rows", "percent")]
    points = [profile(1, 1000) | {"fieldProfiles": [{"fieldPath": "c", "nullCount": 20}]}]
    statuses, _ = check_contract(contract({"name": "c", "quality": rules}), field("c"), datasetProfile=points)
    name = "quality/c/nullValues.mustBeLessThan"
    assert statuses[name] == FAILED
    assert statuses[f"{name}#2"] == PASSED


def operation(hours_ago, kind="INSERT"):
    now = int(NOW.timestamp() * 1000)
    return {
        "timestampMillis": now,
        "lastUpdatedTimestamp": now - hours_ago * 3_600_000,
        "operationType": kind,
    }


@pytest.mark.parametrize(
    ("value", "unit"),
    [(36, "h"), (36, "Hours"), (1.5, "d"), (2160, "min"), ("36", "hr"), ("36h", ""), ("P1DT12H", "")],
)
def test_latency_in_its_units(value, unit):
    body = contract(
        slaProperties=[{"property": "latency", "value": value} | ({"unit": unit} if unit else {})]
    )
    assert check_contract(body, operation=[operation(90), operation(36)])[0]["sla/latency"] == PASSED
    [finding] = check_contract(body, operation=[operation(37), operation(1, "ALTER")])[1]
    assert finding.severity == "error"
    assert finding.observed == "updated 37.0 hours ago"


@pytest.mark.parametrize(
    ("level", "operations"),
    [
        ({}, []),
        ({}, [operation(-1)]),
        ({"unit": "m"}, [operation(0)]),
        ({"unit": ""}, [operation(0)]),
        ({"value": None}, [operation(0)]),
        ({"property": "retention"}, [operation(0)]),
    ],
)
def test_a_service_level_that_cannot_be_measured(level, operations):
    body = contract(slaProperties=[{"id": "s", "property": "latency", "value": 4, "unit": "d"} | level])
    assert check_contract(body, operation=operations)[0]["sla/s"] == UNMEASURED


def test_a_service_level_is_for_the_object_that_it_names():
    tables = [{"name": "orders", **binding()}, {"name": "refunds", **binding(OTHER)}]
    levels = [
        {"id": name, "property": "latency", "value": "1 h", "element": f"{name}.at"}
        for name in ("orders", "typo")
    ]
    body = contract(schema=tables, slaProperties=levels)
    statuses, _ = check_contract(body, aspects={(OTHER, "status"): {}}, operation=[operation(0)])
    assert {name: status for name, status in statuses.items() if "sla" in name} == {
        "sla/orders": PASSED,
        "sla/typo": UNMEASURED,
        "sla/typo other": UNMEASURED,
    }
