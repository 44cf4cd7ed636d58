from gate.model.schema.conform import conform
from gate.model.sdk.schema import load_schema


def test_the_schema_is_the_sdks(schema):
    assert len(schema.entities) == 71
    assert len(schema.aspects) == 264
    assert sum(aspect.timeseries for aspect in schema.aspects.values()) == 11
    assert schema.key_aspect("corpuser") == "corpUserKey"
    assert schema.key_aspect("dataJob") == "dataJobKey"
    names = {rule.name for rule in schema.aspects["schemaMetadata"].relationships}
    assert "SchemaFieldTaggedWith" in names
    assert "TaggedWith" not in names


def test_what_an_older_release_lacks_is_traced_to_the_one_that_has_it():
    old = load_schema("1.5.0")
    assert old.hint("incidentNotes", old.aspects).endswith(
        "newer than DataHub 1.5.0: acryl-datahub 1.6.0 has it"
    )
    event = {"timestampMillis": 1, "result": {"type": "FAILURE", "severity": "HIGH"}}
    (loss,) = conform(old.aspects["assertionRunEvent"], event).losses
    assert loss.path == "$.result.severity"
    assert loss.message.endswith("1.6.0 has it")


def test_suggestions_stop_after_so_many_distinct_misspellings(sdk, monkeypatch):
    monkeypatch.setattr("gate.model.schema.types._MAX_SUGGESTIONS", 2)
    fresh = load_schema(sdk)
    hints = [fresh.hint(name, ["status"]) for name in ("statu1", "statu2", "statu3", "statu1")]
    assert list(map(bool, hints)) == [True, True, False, True]
