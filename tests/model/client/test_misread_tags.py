"""Union tags of the wrong namespace get one finding, which names all that the CLI makes of them."""

from tests.support import records as r
from tests.support.records import AVRO, CRATES, proposal, snapshot

COLUMNS = [f"c{number}" for number in range(32)]


def test_the_columns_come_first_though_the_platform_schema_stands_before_them(sent):
    record = r.schema(*COLUMNS)
    value = record["aspect"]["json"]
    value["platformSchema"] = {f"{AVRO}schema.OtherSchema": {"rawSchema": ""}}
    for column in value["fields"]:
        column["type"] = {"type": {f"{AVRO}schema.NumberType": {}}}
    [finding] = sent(record).findings
    assert "would send 32 columns as BooleanType, and `platformSchema` as Schemaless;" in finding.message
    assert finding.path == "$.platformSchema"


def test_a_snapshot_with_the_servers_tags_is_told_the_same(sent):
    [finding] = sent(snapshot(("schema.SchemaMetadata", r.schema(*COLUMNS)["aspect"]["json"]))).findings
    assert finding.message.startswith("a snapshot needs `pegasus2avro`")
    assert "32 columns as BooleanType" in finding.message


def test_the_columns_of_any_aspect_are_counted_apart_from_its_other_losses(sent):
    column = {"fieldPath": "a", "nativeDataType": "int", "type": {"type": {f"{AVRO}schema.NumberType": {}}}}
    field = {"typo": 1, "schemaFieldUrn": r.column(CRATES, "a"), "schemaField": column}
    findings = sent(proposal("urn:li:chart:(looker,a)", "inputFields", {"fields": [field] * 2})).findings
    assert [finding.code for finding in findings] == ["unknown-field", "wrong-type", "unknown-field"]
    assert "would send 2 columns as BooleanType;" in findings[1].message
