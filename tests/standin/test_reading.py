"""Entities, edges and timeseries points, and the quirks of asking for them."""

import pytest

from tests.standin.wiring import (
    FLOW,
    JOB,
    PRESENT,
    V2,
    A,
    B,
    C,
    column,
    column_lineage,
    dataset,
    encoded,
    lineage,
    proposal,
    schema,
    schema_field,
)


def test_an_entity_that_was_never_written_has_a_computed_key(gms):
    entity = gms.call(f"/entitiesV2/{encoded(dataset('a%2Cb'))}?aspects=List(status,nonsense)").json
    assert (entity["entityName"], entity["urn"]) == ("dataset", dataset("a%2Cb"))
    (key,) = entity["aspects"].values()
    assert key["value"] == {"platform": "urn:li:dataPlatform:kafka", "name": "a%2Cb", "origin": "PROD"}
    assert (key["name"], key["version"], "systemMetadata" in key) == ("datasetKey", 0, False)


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
    gms.ingest(proposal(A, "status", PRESENT))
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
    gms.ingest(proposal(A, "status", PRESENT))
    results = gms.call(f"/entitiesV2?ids=List({encoded(A)},{encoded(B)})&aspects=List(status)").json[
        "results"
    ]
    assert {urn: sorted(each["aspects"]) for urn, each in results.items()} == {
        A: ["datasetKey", "status"],
        B: ["datasetKey"],
    }
    assert gms.call(f"/entitiesV2?ids=List({A})").status == 400


def test_any_text_reads_back(gms):
    value = {"description": 'é 🍐 \ud800 \x00 "\\'}
    gms.ingest(proposal(A, "datasetProperties", value))
    assert gms.value(A, "datasetProperties") == value


def test_a_job_has_one_row_for_each_target_and_an_edge_from_its_key(gms):
    value = {
        "inputDatasets": [A, A],
        "inputDatasetEdges": [{"destinationUrn": A}, {"destinationUrn": B}],
        "inputDatasetFields": [column(A, "k")],
        "outputDatasets": [C],
    }
    gms.ingest(proposal(JOB, "dataJobInputOutput", value), proposal(C, "status", {"removed": True}))
    gms.settle()
    assert gms.targets(JOB, "Consumes") == [A, B, column(A, "k")]
    assert gms.targets(JOB, ["Produces", "IsPartOf"]) == [FLOW, C]
    assert gms.targets(C, "Produces", "INCOMING") == [JOB]


def test_column_edges_start_at_the_column_with_a_row_for_each_holder(gms):
    up, down, late = column(B, "k"), column(A, "k"), column(A, "late")
    entries = [column_lineage([down], [up]), column_lineage([down], None), column_lineage([late], [C])]
    job = {"inputDatasets": [], "outputDatasets": [], "fineGrainedLineages": entries}
    gms.ingest(
        proposal(A, "upstreamLineage", lineage(B, fineGrainedLineages=entries)),
        proposal(JOB, "dataJobInputOutput", job),
    )
    gms.settle()
    found = [gms.targets(urn, "DownstreamOf") for urn in (A, down, late, JOB)]
    assert found == [[B, C, up], [up, up], [], []]


def test_an_outer_annotation_wins_and_input_fields_make_column_edges(gms):
    chart, tag = "urn:li:chart:(superset,yield)", "urn:li:tag:fresh"
    field = schema_field("sum(a,b)", globalTags={"tags": [{"tag": tag}]})
    gms.ingest(
        proposal(A, "schemaMetadata", schema(field)),
        proposal(
            chart, "inputFields", {"fields": [{"schemaFieldUrn": column(A, "k"), "schemaField": field}]}
        ),
    )
    gms.settle()
    assert (gms.targets(A, "SchemaFieldTaggedWith"), gms.targets(A, "TaggedWith")) == ([tag], [])
    assert gms.targets(chart, "consumesField") == [column(A, "k")]
    assert gms.targets(column(chart, "sum%28a%2Cb%29"), "DownstreamOf") == [column(A, "k")]


def test_a_new_value_removes_the_edges_that_it_no_longer_states(gms):
    for targets in ((A, B), (B, C), (B, C)):
        gms.ingest(proposal(A, "upstreamLineage", lineage(*targets)))
    gms.settle()
    assert (gms.targets(A, "DownstreamOf"), gms.targets(A, "DownstreamOf", "INCOMING")) == ([B, C], [])


def test_edges_are_paged_and_capped(gms):
    targets = [dataset(number) for number in range(5001)]
    gms.ingest(proposal(A, "upstreamLineage", lineage(*targets)))
    gms.settle()
    asked = [{}, {"count": 10_000}, {"count": 10_001}, {"start": 5000}, {"start": 6000}]
    pages = [gms.relationships(A, "DownstreamOf", **more).json for more in asked]
    assert [page["count"] for page in pages] == [100, 5001, 5000, 1, 0]
    assert {page["total"] for page in pages} == {5001}
    assert {row["entity"] for page in pages[2:] for row in page["relationships"]} == set(targets)
    assert gms.relationships(A, "DownstreamOf", start=1, count=10_000).status == 500


def test_the_quirks_of_relationships(gms):
    gms.ingest(proposal(A, "upstreamLineage", lineage(B)))
    gms.settle()
    assert gms.targets(A, "List(DownstreamOf)") == gms.targets(A, "DownstreamOf,Consumes") == []
    in_protocol_2 = "/relationships?direction=OUTGOING&types=List(DownstreamOf)&urn="
    assert (gms.call(in_protocol_2 + A).status, gms.call(in_protocol_2 + encoded(A)).json["total"]) == (
        400,
        1,
    )
    assert gms.relationships(A, []).status == 400
    for bad in ((A, ["X", "X"]), (A, "X", "SIDEWAYS"), ("crates", "X")):
        assert gms.relationships(*bad).status == 500


def profile(moment, **more):
    return proposal(A, "datasetProfile", {"timestampMillis": moment, **more})


def test_points_bypass_storage_and_come_newest_first(gms):
    for _ in range(2):
        gms.ingest(profile(2), profile(3), profile(1), profile(2, messageId="梨"))
    gms.settle()
    assert set(gms.aspects(A)) == {"datasetKey", "browsePathsV2", "dataPlatformInstance"}
    assert [point["timestampMillis"] for point in gms.points(A, "datasetProfile")] == [3, 2, 2, 1]
    assert gms.points(A, "datasetProfile", limit=1) == [{"timestampMillis": 3}]
    window = gms.timeseries(A, "datasetProfile", limit=9, startTimeMillis=2, endTimeMillis=2).json["value"]
    assert [each["systemMetadata"]["runId"] for each in window["values"]] == ["run-2", "run-2"]
    assert "梨".encode().decode("latin-1") in window["values"][1]["aspect"]["value"]
    assert gms.timeseries(A, "datasetProfile").status == 500


def test_colliding_points_are_merged(gms):
    gms.ingest(profile(1, rowCount=1, columnCount=2), profile(1, rowCount=3))
    gms.settle()
    assert gms.points(A, "datasetProfile") == [{"timestampMillis": 1, "rowCount": 3, "columnCount": 2}]


WINDOW = {"startTimeMillis": 0, "length": {"unit": "DAY"}}
UNINDEXABLE = {
    "schema": profile(2, rowCount="many"),
    "both": profile(2, partitionSpec={"partition": "p", "timePartition": WINDOW}),
    "neither": profile(2, partitionSpec={}),
    "repeated key": proposal(
        A,
        "datasetUsageStatistics",
        {"timestampMillis": 2, "fieldCounts": [{"fieldPath": "k", "count": 1}] * 2},
    ),
}


@pytest.mark.parametrize("culprit", UNINDEXABLE.values(), ids=UNINDEXABLE)
def test_a_bad_point_loses_the_edges_and_points_of_its_batch(gms, culprit):
    gms.ingest(proposal(A, "upstreamLineage", lineage(B)), profile(1), culprit)
    gms.settle()
    assert gms.value(A, "upstreamLineage") == lineage(B)
    assert gms.targets(A, "DownstreamOf") == gms.points(A, "datasetProfile") == []
    assert "Failed to execute hook" in gms.server.log()
