"""Entities, edges and timeseries points, and the quirks of asking for them."""

import pytest

from tests.support.wire import (
    FLOW,
    JOB,
    PRESENT,
    V2,
    A,
    B,
    C,
    column,
    dataset,
    encoded,
    lineage,
    wire_proposal,
)


def test_an_entity_that_was_never_written_has_a_computed_key(gms):
    entity = gms.call(f"/entitiesV2/{encoded(dataset('a%2Cb'))}?aspects=List(status,nonsense)").json
    assert entity["entityName"] == "dataset"
    assert entity["urn"] == dataset("a%2Cb")
    (key,) = entity["aspects"].values()
    assert key["value"] == {"platform": "urn:li:dataPlatform:kafka", "name": "a%2Cb", "origin": "PROD"}
    assert key["name"] == "datasetKey"
    assert key["version"] == 0
    assert "systemMetadata" not in key


def test_a_stored_key_can_be_told_from_a_computed_one(gms):
    gms.ingest(wire_proposal(A, "status", PRESENT))
    asked = "aspects=List(datasetKey)&alwaysIncludeKeyAspect=false"
    batch = gms.call(f"/entitiesV2?ids=List({encoded(A)},{encoded(B)})&{asked}").json["results"]
    assert batch[A]["aspects"]["datasetKey"]["systemMetadata"]["runId"] == "run-1"
    assert batch[B]["aspects"] == gms.call(f"/entitiesV2/{encoded(B)}?{asked}").json["aspects"] == {}
    unasked = gms.call(f"/entitiesV2/{encoded(A)}?aspects=List(status)").json["aspects"]["datasetKey"]
    assert "systemMetadata" not in unasked


@pytest.mark.parametrize(
    ("query", "headers", "expected"),
    [
        ("aspects=List(status,domains)", V2, ["datasetKey", "status"]),
        ("aspects=List(status)&alwaysIncludeKeyAspect=false", V2, ["status"]),
        ("aspects=status", V2, 400),
        ("aspects=List(status)&aspects=List(domains)", V2, 400),
        ("aspects=List()", V2, 404),
        ("aspects=List(status)", {}, ["datasetKey"]),
        ("aspects=status&aspects=domains", {}, ["datasetKey", "status"]),
    ],
)
def test_a_list_parameter_depends_on_the_protocol(gms, query, headers, expected):
    gms.ingest(wire_proposal(A, "status", PRESENT))
    reply = gms.call(f"/entitiesV2/{encoded(A)}?{query}", headers)
    assert (sorted(reply.json["aspects"]) if reply.status == 200 else reply.status) == expected


def test_a_plus_is_a_space_only_in_protocol_1(gms):
    read = [gms.call("/entitiesV2/urn:li:tag:a+b", headers).json["urn"] for headers in ({}, V2)]
    assert read == ["urn:li:tag:a b", "urn:li:tag:a+b"]


@pytest.mark.parametrize(("urn", "status"), [("urn:li:x:y", 400), (dataset("a,b"), 400), ("crates", 500)])
def test_one_bad_urn_fails_a_read(gms, urn, status):
    assert gms.call(f"/entitiesV2/{encoded(urn)}").status == status
    assert gms.call(f"/entitiesV2?ids=List({encoded(A)},{encoded(urn)})").status == status


def test_a_batch_is_keyed_by_plain_urn_and_needs_encoded_ids(gms):
    gms.ingest(wire_proposal(A, "status", PRESENT))
    results = gms.call(f"/entitiesV2?ids=List({encoded(A)},{encoded(B)})&aspects=List(status)").json[
        "results"
    ]
    assert {urn: sorted(entity["aspects"]) for urn, entity in results.items()} == {
        A: ["datasetKey", "status"],
        B: ["datasetKey"],
    }
    assert gms.call(f"/entitiesV2?ids=List({A})").status == 400


def test_any_text_reads_back(gms):
    value = {"description": 'é 🍐 \x00 "\\'}
    gms.ingest(wire_proposal(A, "datasetProperties", value))
    assert gms.value(A, "datasetProperties") == value


def test_a_job_has_one_row_for_each_target_and_an_edge_from_its_key(gms):
    value = {
        "inputDatasets": [A, A],
        "inputDatasetEdges": [{"destinationUrn": A}, {"destinationUrn": B}],
        "inputDatasetFields": [column(A, "k")],
        "outputDatasets": [C],
    }
    gms.ingest(wire_proposal(JOB, "dataJobInputOutput", value), wire_proposal(C, "status", {"removed": True}))
    assert gms.targets(JOB, "Consumes") == [A, B, column(A, "k")]
    assert gms.targets(JOB, ["Produces", "IsPartOf"]) == [FLOW, C]
    assert gms.targets(C, "Produces", "INCOMING") == [JOB]


def test_edges_are_paged_and_capped(gms):
    targets = [dataset(number) for number in range(5001)]
    gms.ingest(wire_proposal(A, "upstreamLineage", lineage(*targets)))
    asked = [{}, {"count": 10_000}, {"count": 10_001}, {"start": 5000}, {"start": 6000}]
    pages = [gms.relationships(A, "DownstreamOf", **more).json for more in asked]
    assert [page["count"] for page in pages] == [100, 5001, 5000, 1, 0]
    assert {page["total"] for page in pages} == {5001}
    assert {row["entity"] for page in pages[2:] for row in page["relationships"]} == set(targets)
    assert gms.relationships(A, "DownstreamOf", start=1, count=10_000).status == 500


def test_the_quirks_of_relationships(gms):
    gms.ingest(wire_proposal(A, "upstreamLineage", lineage(B)))
    assert gms.targets(A, "List(DownstreamOf)") == gms.targets(A, "DownstreamOf,Consumes") == []
    in_protocol_2 = "/relationships?direction=OUTGOING&types=List(DownstreamOf)&urn="
    assert gms.call(in_protocol_2 + A).status == 400
    assert gms.call(in_protocol_2 + encoded(A)).json["total"] == 1
    assert gms.relationships(A, []).status == 400
    for bad in ((A, ["X", "X"]), (A, "X", "SIDEWAYS"), ("crates", "X")):
        assert gms.relationships(*bad).status == 500


def profile(moment, **more):
    return wire_proposal(A, "datasetProfile", {"timestampMillis": moment, **more})


def test_points_bypass_storage_and_come_newest_first(gms):
    for _ in range(2):
        gms.ingest(profile(2), profile(3), profile(1), profile(2, messageId="梨"))
    assert set(gms.aspects(A)) == {"datasetKey", "aliases", "browsePathsV2", "dataPlatformInstance"}
    assert [point["timestampMillis"] for point in gms.points(A, "datasetProfile")] == [3, 2, 2, 1]
    assert gms.points(A, "datasetProfile", limit=1) == [{"timestampMillis": 3}]
    window = gms.timeseries(A, "datasetProfile", limit=9, startTimeMillis=2, endTimeMillis=2).json["value"]
    assert [point["systemMetadata"]["runId"] for point in window["values"]] == ["run-2", "run-2"]
    assert "梨".encode().decode("latin-1") in window["values"][1]["aspect"]["value"]
    assert gms.timeseries(A, "datasetProfile").status == 500


def test_points_are_filtered_only_by_what_is_indexed(gms):
    def operation(moment, kind, rows):
        value = {"operationType": kind, "numAffectedRows": rows, "lastUpdatedTimestamp": 1}
        return wire_proposal(A, "operation", {"timestampMillis": moment, **value})

    def moments(field, condition, value):
        wanted = {"or": [{"and": [{"field": field, "condition": condition, "values": [value]}]}]}
        return [point["timestampMillis"] for point in gms.points(A, "operation", filter=wanted)]

    gms.ingest(operation(1, "INSERT", 9), operation(2, "UPDATE", 10), operation(3, "INSERT", 11))
    assert moments("operationType", "EQUAL", "INSERT") == [3, 1]
    assert moments("numAffectedRows", "GREATER_THAN", "9") == [3, 2]
    deprecated = gms.timeseries(A, "operation", latestValue=True).json["value"]
    assert deprecated["limit"] == 1
    assert len(deprecated["values"]) == 3
    unindexed = {"or": [{"and": [{"field": "customProperties", "values": ["a=b"]}]}]}
    assert gms.timeseries(A, "operation", limit=1, filter=unindexed).status == 501


def test_earlier_versions_count_from_one_and_the_latest_is_zero(gms):
    for name in "abc":
        gms.ingest(wire_proposal(A, "datasetProperties", {"name": name}))
    replies = [gms.call(f"/aspects/{encoded(A)}?aspect=datasetProperties&version={n}") for n in range(4)]
    names = [reply.json["aspect"]["com.linkedin.dataset.DatasetProperties"]["name"] for reply in replies[:3]]
    assert names == ["c", "a", "b"]
    assert replies[3].status == 404


def test_the_root_user_is_there_beside_what_is_written_to_it(gms):
    root = "urn:li:corpuser:datahub"
    gms.ingest(wire_proposal(root, "status", PRESENT))
    assert sorted(gms.aspects(root)) == ["corpUserEditableInfo", "corpUserInfo", "corpUserKey", "status"]
    assert gms.call("/entities?action=delete", document={"urn": root}).status == 500


def test_the_java_sdks_read_is_answered(gms):
    gms.ingest(wire_proposal(A, "status", PRESENT))
    aspects = gms.call(f"/entitiesV2/{encoded(A)}?aspects=List(status)&systemMetadata=true").json["aspects"]
    assert aspects["status"]["systemMetadata"]["version"] == "1"


def test_the_registry_pages_by_name_and_gives_schema_versions(gms):
    route = "/openapi/v1/registry/models/entity/specifications"
    entities = gms.call(f"{route}?count=1000").json["elements"]
    annotations = [spec["aspectAnnotation"] for entity in entities for spec in entity["aspectSpecs"]]
    versions = {annotation["name"]: annotation["schemaVersion"] for annotation in annotations}
    assert versions["status"] == 1
    assert versions["dynamicFormAssignment"] == 2
    names = [entity["name"] for entity in gms.call(route).json["elements"]]
    assert names == sorted((entity["name"] for entity in entities), key=str.lower)[:5]
    assert gms.call(f"{route}?start={len(entities)}").status == 400
