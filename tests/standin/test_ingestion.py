"""What is refused, what is lost behind a 200, and what each change type does."""

import json

import pytest

from tests.standin.wiring import (
    FLOW,
    JOB,
    PRESENT,
    A,
    B,
    C,
    column,
    dataset,
    lineage,
    proposal,
    schema,
    schema_field,
)

NEIGHBOUR = proposal(C, "status", PRESENT)
PROPERTY = "urn:li:structuredProperty:shelf"
USER = "urn:li:corpuser:picker"


def definition(kind="string", **more):
    value = {
        "qualifiedName": "shelf",
        "valueType": f"urn:li:dataType:datahub.{kind}",
        "entityTypes": ["urn:li:entityType:datahub.dataset"],
    }
    return proposal(PROPERTY, "propertyDefinition", {**value, **more})


def assignment(*values, also=()):
    properties = [{"propertyUrn": urn, "values": list(values)} for urn in (PROPERTY, *also)]
    return proposal(A, "structuredProperties", {"properties": properties})


def picture(link):
    return proposal(USER, "corpUserEditableInfo", {"pictureLink": link})


@pytest.mark.parametrize(
    "urn",
    [
        "urn:li:dashboard:(superset,harvest (old))",
        "urn:li:dashboard:(superset,harvest",
        "urn:li:dashboard:(superset,)",
        "urn:li:dataset:(urn:li:dataPlatform:kafka,a,b,PROD)",
        "urn:li:dataset:(urn:li:dataPlatform:kafka,a,prod)",
        "urn:li:dataset:(kafka,a,PROD)",
        f"urn:li:dataJob:({A},sum)",
        "urn:li:tag:a,b",
        "urn:li:tag:a ",
        "urn:li:tag:a\u241fb",
        "urn:li:tag:" + "x" * 496,
        "urn:li:tag:" + "~" * 166,
    ],
    ids=lambda urn: urn[7:50],
)
def test_a_bad_entity_urn_is_dropped_silently(gms, urn):
    gms.ingest(proposal(urn, "status", PRESENT), NEIGHBOUR)
    assert list(gms.server.store.entities) == [C]
    assert "Invalid proposal, skipping" in gms.server.log()


@pytest.mark.parametrize(
    "urn",
    [
        dataset("a%2Cb/c d+é"),
        "urn:li:dashboard:(superset,a%28 (b))",
        "urn:li:tag:" + "x" * 495,
        "urn:li:dataFlow:(flink,harvest,any cluster)",
        column(A, "é" * 200),
    ],
    ids=lambda urn: urn[7:50],
)
def test_an_unusual_urn_is_kept(gms, urn):
    gms.ingest(proposal(urn, "status", PRESENT))
    assert gms.value(urn, "status") == PRESENT


REFUSED = {
    "unknown entity type": (422, proposal("urn:li:orchard:a", "status", PRESENT)),
    "aspect of another entity": (422, proposal(FLOW, "upstreamLineage", lineage())),
    "entity type differs": (422, proposal(A, "status", PRESENT, entityType="chart")),
    "repeated column": (422, proposal(A, "schemaMetadata", schema(schema_field("k"), schema_field("k")))),
    "empty column": (422, proposal(A, "schemaMetadata", schema(schema_field("")))),
    "preset isLatest": (422, proposal(A, "versionProperties", {"isLatest": True})),
    "undefined stage": (422, proposal(A, "status", {"lifecycleStage": "urn:li:lifecycleStageType:ripe"})),
    "plain http picture": (422, picture("http://example.com/a.png")),
    "private picture": (422, picture("https://127.0.0.1/a.png")),
    "undefined property": (422, assignment({"string": "top"})),
    "unknown data type": (422, definition("colour")),
    "strict urn": (422, proposal("urn:li:assertion:a", "assertionInfo", {"sqlAssertion": {"entity": JOB}})),
    "patch tried early": (
        422,
        proposal(A, "globalTags", [{"op": "add", "path": "/tags/x", "value": {}}], "PATCH"),
    ),
    "validator trips": (500, proposal(A, "schemaMetadata", schema({}))),
    "timeseries update": (500, proposal(A, "datasetProfile", {"timestampMillis": 1}, "UPDATE")),
    "no payload": (500, {**proposal(A, "status", None, "DELETE"), "aspect": None}),
    "not json": (500, {**proposal(A, "status", None), "aspect": {"value": "{"}}),
    "nan": (500, proposal(A, "datasetProfile", {"timestampMillis": float("nan")})),
    "unknown change type": (400, proposal(A, "status", PRESENT, "MERGE")),
}


@pytest.mark.parametrize(("status", "culprit"), REFUSED.values(), ids=REFUSED)
def test_a_request_is_refused_whole(gms, status, culprit):
    reply = gms.post(NEIGHBOUR, culprit)
    gms.drain()
    assert reply.status == json.loads(reply.body)["status"] == status
    assert gms.server.store.entities == {}


LOST = {
    "missing field": proposal(A, "upstreamLineage", {}),
    "wrong type": proposal(A, "status", {"removed": 0}),
    "null": proposal(A, "datasetProperties", {"name": None}),
    "enum symbol": proposal(A, "upstreamLineage", {"upstreams": [{"dataset": B, "type": "MAGIC"}]}),
    "bare union": proposal(JOB, "dataJobInfo", {"name": "sum", "type": "FLINK"}),
    "malformed urn": proposal(A, "upstreamLineage", lineage(dataset("a,b"))),
    "urn of unknown type": proposal(
        A, "deprecation", {"deprecated": True, "note": "", "actor": "urn:li:x:y"}
    ),
    "part that its class refuses": proposal(A, "upstreamLineage", lineage(A.replace("PROD", "prod"))),
    "urn of another class": proposal(A, "upstreamLineage", lineage(JOB)),
    "forbidden target": proposal(A, "container", {"container": B}),
    "hook throws": proposal(
        A, "domains", {"domains": ["urn:li:domain:a"], "domainAssociations": [{"domain": "urn:li:domain:b"}]}
    ),
    "delete": proposal(A, "status", PRESENT, "DELETE"),
    "restate": proposal(A, "status", PRESENT, "RESTATE"),
}


@pytest.mark.parametrize("culprit", LOST.values(), ids=LOST)
def test_a_consumer_batch_is_lost_behind_a_200(gms, culprit):
    gms.ingest(NEIGHBOUR, culprit)
    assert gms.server.store.entities == {}
    assert f"MCP Processor Error: Failed to apply the {culprit['changeType']} of" in gms.server.log()
    gms.ingest(NEIGHBOUR)
    assert gms.value(C, "status") == PRESENT


def test_earlier_write_groups_of_a_lost_batch_stay(gms):
    gms.ingest(*(proposal(dataset(n), "status", PRESENT) for n in range(380)), LOST["wrong type"])
    assert len(gms.server.store.entities) == 375


def test_a_synchronous_write_reports_its_fate(gms):
    def write(document):
        return gms.call("/aspects?action=ingestProposal", document={"proposal": document}).status

    assert (write(LOST["wrong type"]), write(NEIGHBOUR)) == (422, 200)
    assert gms.value(C, "status") == PRESENT


@pytest.mark.parametrize("link", ["https://example.com/a.png", "assets/platforms/default_avatar.png"])
def test_a_public_or_default_picture_is_kept(gms, link):
    gms.ingest(picture(link))
    assert gms.value(USER, "corpUserEditableInfo") == {"pictureLink": link}


def test_a_definition_counts_only_from_an_earlier_request(gms):
    assert gms.post(definition(), assignment({"string": "top"})).status == 422
    gms.post(definition(allowedPlatforms=["urn:li:dataPlatform:kafka"]))
    gms.ingest(assignment({"string": "top"}, also=["urn:li:structuredProperty:undefined"]))
    assert [each["propertyUrn"] for each in gms.value(A, "structuredProperties")["properties"]] == [PROPERTY]
    gms.ingest(proposal(PROPERTY, "status", {"removed": True}))
    assert gms.value(A, "structuredProperties") == {"properties": []}


@pytest.mark.parametrize(
    ("defined", "good", "bad"),
    [
        (definition(), [{"string": "a"}], [{"string": "a"}, {"string": "b"}]),
        (definition(cardinality="MULTIPLE"), [{"string": "a"}, {"string": "b"}], [{"double": 1}]),
        (definition("number", allowedValues=[{"value": {"double": 1}}]), [{"double": 1.0}], [{"double": 2}]),
        (definition("date"), [{"string": "2026-01-31"}], [{"string": "2026-02-31"}]),
        (
            definition("urn", typeQualifier={"allowedTypes": ["urn:li:entityType:datahub.corpuser"]}),
            [{"string": USER}],
            [{"string": A}],
        ),
    ],
)
def test_property_values_are_held_to_their_definition(gms, defined, good, bad):
    gms.ingest(defined)
    assert (gms.post(assignment(*good)).status, gms.post(assignment(*bad)).status) == (200, 422)


def test_a_replay_renews_the_run_id_and_nothing_else(gms):
    def run(run_id, observed, **value):
        metadata = {"runId": run_id, "lastObserved": observed, "properties": {"from": run_id}}
        gms.ingest(proposal(A, "datasetProperties", value, systemMetadata=metadata))
        return gms.aspects(A)["datasetProperties"]

    first, second, third = (
        run("one", 1, name="a"),
        run("two", 2, name="a", tags=[]),
        run("three", 3, name="b"),
    )
    replayed = second["systemMetadata"]
    assert (second["value"], second["created"]) == ({"name": "a"}, first["created"])
    assert [replayed[key] for key in ("runId", "lastRunId", "lastObserved", "version")] == [
        "two",
        "one",
        2,
        "1",
    ]
    assert (replayed["properties"]["from"], replayed["properties"]["isNoOp"]) == ("one", "true")
    assert (third["value"], third["systemMetadata"]["version"]) == ({"name": "b"}, "2")
    assert gms.metadata(A, "datasetKey")["runId"] == "one"


def test_update_adds_no_key_or_default(gms):
    gms.ingest(proposal(A, "status", PRESENT, "UPDATE"))
    assert list(gms.aspects(A)) == ["status"]


@pytest.mark.parametrize("change_type", ["CREATE", "CREATE_ENTITY"])
@pytest.mark.parametrize("headers", [{}, {"If-None-Match": "*"}])
def test_a_replayed_creation_is_refused_alone(gms, change_type, headers):
    for removed in (False, True):
        gms.ingest(proposal(A, "status", {"removed": removed}, change_type, headers=headers), NEIGHBOUR)
    assert (gms.value(A, "status"), gms.metadata(A, "status")["runId"]) == (PRESENT, "run-1")
    assert gms.metadata(C, "status")["runId"] == "run-2"
    assert ("mce-consumer batch exceptions" in gms.server.log()) == (not headers)


def test_create_entity_does_not_depend_on_where_a_run_is_cut_into_requests(gms):
    gms.ingest(proposal(A, "status", PRESENT, "CREATE_ENTITY"), run="one")
    gms.ingest(proposal(A, "datasetProperties", {}, "CREATE_ENTITY"), run="one")
    gms.ingest(proposal(A, "upstreamLineage", lineage(), "CREATE_ENTITY"), run="two")
    assert (gms.value(A, "datasetProperties"), gms.value(A, "upstreamLineage")) == ({}, None)


def test_a_version_precondition_refuses_only_its_proposal(gms):
    for version, name in (("-1", "a"), ("1", "b"), ("1", "c")):
        gms.ingest(proposal(A, "datasetProperties", {"name": name}, headers={"If-Version-Match": version}))
    assert gms.value(A, "datasetProperties") == {"name": "b"}
