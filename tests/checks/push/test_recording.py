"""A recording ends in the state that the push left."""

import json

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gate.checks.losses.analysis import analyse
from gate.checks.push.recording import record_push
from gate.model.client.document import Document, parse
from tests.support.pushes import replayed, state
from tests.support.wire import PRESENT, A, B, dataset, wire_proposal

WHOLE_TABLE = {"partition": "FULL_TABLE_SNAPSHOT", "type": "FULL_TABLE"}


def build_write(urn, kind, number):
    tag = {"tag": f"urn:li:tag:t{number % 2}", "context": str(number)}
    if kind in ("add", "remove"):
        return wire_proposal(
            urn, "globalTags", [{"op": kind, "path": f"/tags/{tag['tag']}", "value": tag}], "PATCH"
        )
    if kind == "point":
        counts = {("rowCount", "columnCount")[number % 2]: number}
        return wire_proposal(
            urn, "datasetProfile", {"timestampMillis": 1790000000000, "partitionSpec": WHOLE_TABLE, **counts}
        )
    headers = {"If-None-Match": "*"} if kind == "CREATE" else {}
    return wire_proposal(urn, "globalTags", {"tags": [tag]}, kind, headers=headers)


KINDS = st.sampled_from(["UPSERT", "CREATE", "add", "remove", "point", "delete"])


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(st.sampled_from([A, B]), KINDS, st.integers(0, 2), st.booleans()), min_size=1, max_size=10
    )
)
def test_any_history_replays_to_the_same_state(server, gms, history):
    server.reset()
    for urn, kind, number, queued in history:
        if kind == "delete":
            gms.call("/entities?action=delete", document={"urn": urn})
        else:
            gms.post(build_write(urn, kind, number), queued=queued)
    recorded = record_push(server)
    assert state(replayed(server, recorded)) == state(server.gms)
    if recorded.records:
        assert analyse(parse(recorded.file, "pushed.json"), server.schema).findings == []


def test_a_definition_that_the_push_uses_is_to_be_stored_first(server, gms):
    urn, kinds = "urn:li:structuredProperty:grade", ["urn:li:entityType:datahub.dataset"]
    definition = {
        "qualifiedName": "grade",
        "valueType": "urn:li:dataType:datahub.string",
        "entityTypes": kinds,
    }
    gms.ingest(wire_proposal(urn, "propertyDefinition", definition), wire_proposal(A, "status", PRESENT))
    gms.ingest(
        wire_proposal(
            A, "structuredProperties", {"properties": [{"propertyUrn": urn, "values": [{"string": "A"}]}]}
        )
    )
    recorded = record_push(server)
    assert [record["entityUrn"] for record in json.loads(recorded.first)] == [urn]
    assert state(replayed(server, recorded)).keys() == state(server.gms).keys()


def test_a_lost_write_stays_and_what_a_file_cannot_say_is_noted(server, gms):
    server.preload(Document.of([wire_proposal(B, "status", PRESENT)]))
    gms.call("/entities?action=delete", document={"urn": B})
    gms.ingest(wire_proposal(dataset("tides (old)"), "status", PRESENT))
    recorded = record_push(server)
    assert [record["entityUrn"] for record in json.loads(recorded.file)] == [dataset("tides (old)")]
    (note,) = recorded.notes
    assert B in note


def test_patches_that_replace_each_other_are_recorded_as_their_outcome(server, gms):
    for path, value in (("/customProperties/a", "1"), ("/customProperties", {"b": "2"})):
        gms.ingest(
            wire_proposal(A, "datasetProperties", [{"op": "add", "path": path, "value": value}], "PATCH")
        )
    (record,) = json.loads(record_push(server).file)
    assert record["changeType"] == "UPSERT"
    assert record["aspect"]["json"]["customProperties"] == {"b": "2"}
