"""OpenAPI's routes for one aspect, its older versions, and Rest.li's snapshots."""

import json

import pytest

from gate.checks.push.findings import review_push
from gate.checks.push.recording import record_push
from tests.support.pushes import replayed, state
from tests.support.wire import JOB, PRESENT, A, B, encoded, wire_proposal

V3 = f"/openapi/v3/entity/dataset/{encoded(A)}"
TYPED = f"/openapi/v2/entity/dataset/{encoded(A)}"
GENERIC = f"/openapi/v2/entity/dataJob/{encoded(JOB)}"
TAGS = {"tags": [{"tag": "urn:li:tag:ripe"}]}
TYPED_STATUS = {"__type": "Status", "removed": False}


def name_it(gms, name, query=""):
    return gms.call(f"{V3}/datasetProperties{query}", document={"value": {"name": name}})


def codes(server):
    return [str(finding.code) for finding in review_push(server)]


def profile(urn, time):
    return wire_proposal(urn, "datasetProfile", {"timestampMillis": time})


def test_a_post_only_creates_unless_it_says_otherwise(gms):
    assert name_it(gms, "a").json == {"urn": A, "datasetProperties": {"value": {"name": "a"}}}
    assert name_it(gms, "b").status == 400
    assert name_it(gms, "c", "?createIfNotExists=false&createIfEntityNotExists=true").status == 400
    assert name_it(gms, "d", "?createIfNotExists=false").status == 200
    assert gms.call(f"{V3}/datasetproperties").json == {"value": {"name": "d"}}


def test_the_first_value_of_a_repeated_flag_counts(gms):
    name_it(gms, "a")
    assert name_it(gms, "b", "?createIfNotExists=false&createIfNotExists=true").status == 200


def test_a_create_that_may_be_skipped_gets_a_404_if_it_is(gms):
    envelope = {"value": TAGS, "headers": {"If-None-Match": "*"}}
    assert [gms.call(f"{V3}/globaltags", document=envelope).status for _ in range(2)] == [200, 404]


def test_a_batch_ignores_the_request_only_to_create(gms):
    name_it(gms, "a")
    entities = [{"urn": A, "datasetProperties": {"value": {"name": "b"}}}]
    assert (
        gms.call("/openapi/v3/entity/dataset?async=false&createIfNotExists=true", document=entities).status
        == 200
    )
    assert gms.value(A, "datasetProperties") == {"name": "b"}


def test_an_asynchronous_post_has_a_trace_id(gms):
    reply = name_it(gms, "a", "?async=true")
    trace = f"/openapi/v1/trace/write/{reply.headers['traceparent']}?onlyIncludeErrors=false"
    assert reply.status == 202
    assert gms.call(trace, document={A: ["datasetProperties"]}).json[A]["datasetProperties"]["success"]


@pytest.mark.parametrize("query", ["", "?async=true"])
def test_an_invalid_value_is_refused_at_once(server, gms, query):
    assert name_it(gms, 7, query).status == 400
    assert codes(server) == ["wrong-type"]


def test_an_aspect_is_read_by_version_and_a_point_by_time(gms):
    for name in "abc":
        name_it(gms, name, "?createIfNotExists=false")
    gms.ingest(profile(A, 5), profile(A, 9))
    names = [
        gms.call(f"{V3}/datasetProperties?version={number}").json["value"]["name"] for number in range(4)
    ]
    assert names == ["c", "a", "b", "c"]
    assert gms.call(f"{V3}/datasetProperties?version=4").status == 404
    assert gms.call(f"{V3}/datasetProfile").json["value"] == {"timestampMillis": 9}
    assert gms.call(f"{V3}/datasetProfile?version=8").json["value"] == {"timestampMillis": 5}


@pytest.mark.parametrize("method", ["GET", "HEAD"])
@pytest.mark.parametrize("aspect", ["globalTags", "ripeness"])
def test_an_absent_or_unknown_aspect_gets_a_404(gms, method, aspect):
    name_it(gms, "a")
    assert gms.call(f"{V3}/{aspect}", method=method).status == 404


def test_a_soft_deleted_entity_is_read_but_exists_only_for_the_typed_routes(gms):
    gms.ingest(wire_proposal(A, "status", {"removed": True}))
    assert gms.call(f"{V3}/status").status == 200
    assert gms.call(f"{V3}?includeSoftDelete=true", method="HEAD").status == 404
    assert gms.call(f"{V3}/status", method="HEAD").status == 404
    assert gms.call(TYPED, method="HEAD").status == 204


def test_a_patch_answers_with_its_result(server, gms):
    gms.ingest(wire_proposal(A, "globalTags", TAGS))
    added = {"op": "add", "path": "/tags/urn:li:tag:red", "value": {"tag": "urn:li:tag:red"}}
    patch = {"patch": [added], "arrayPrimaryKeys": {"tags": ["tag"]}, "comment": "which GMS drops"}
    tags = gms.call(f"{V3}/globalTags", document=patch, method="PATCH").json["globalTags"]["value"]["tags"]
    assert sorted(entry["tag"] for entry in tags) == ["urn:li:tag:red", "urn:li:tag:ripe"]
    assert codes(server) == []


def test_a_deleted_aspect_is_no_loss_and_its_entity_stays_in_the_recording(server, gms):
    gms.ingest(wire_proposal(A, "globalTags", TAGS))
    assert [gms.call(f"{V3}/globaltags", method="DELETE").status for _ in range(2)] == [200, 200]
    assert gms.targets(A, "TaggedWith") == []
    assert server.traffic.removed_aspects == {(A, "globalTags")}
    assert codes(server) == []
    assert state(replayed(server, record_push(server))) == state(server.gms)


@pytest.mark.parametrize(
    ("suffix", "left"),
    [
        ("?aspects=globalTags", {"datasetKey", "status"}),
        ("?clear=true", {"datasetKey"}),
        ("/datasetKey", set()),
    ],
)
def test_a_delete_takes_what_it_names(gms, suffix, left):
    gms.ingest(wire_proposal(A, "globalTags", TAGS), wire_proposal(A, "status", PRESENT))
    assert gms.call(V3 + suffix, method="DELETE").status == 200
    assert gms.aspects(A).keys() & {"datasetKey", "globalTags", "status"} == left


def test_deleting_the_latest_point_loses_other_entities_points_of_that_time(server, gms):
    gms.ingest(profile(A, 5), profile(A, 9), profile(B, 9))
    assert gms.call(f"{V3}/datasetProfile", method="DELETE").status == 200
    assert gms.points(A, "datasetProfile") == [{"timestampMillis": 5}]
    assert gms.points(B, "datasetProfile") == []
    assert [(str(finding.code), finding.urn) for finding in review_push(server)] == [("value-lost", B)]


@pytest.mark.parametrize(("path", "body"), [("dataset", None), ("scroll", {"entities": ["dataset"]})])
def test_a_scroll_is_sorted_by_its_criteria(gms, path, body):
    gms.ingest(
        *(wire_proposal(urn, "datasetProperties", {"name": name}) for urn, name in [(A, "z"), (B, "y")])
    )
    reply = gms.call(f"/openapi/v3/entity/{path}?sortCriteria=name,urn&sort=urn", document=body)
    assert [entity["urn"] for entity in reply.json["entities"]] == [B, A]


@pytest.mark.parametrize(("missing", "expected"), [("FIRST", [B, A]), ("LAST", [A, B])])
def test_a_criterion_says_where_the_entities_without_a_value_go(gms, missing, expected):
    gms.ingest(
        wire_proposal(A, "datasetProperties", {"qualifiedName": "a"}), wire_proposal(B, "status", PRESENT)
    )
    body = {"entities": ["dataset"], "sortCriteria": [{"field": "qualifiedName", "missingValue": missing}]}
    reply = gms.call("/openapi/v3/entity/scroll", document=body)
    assert [entity["urn"] for entity in reply.json["entities"]] == expected


def test_an_executions_result_keeps_no_earlier_version(gms):
    execution = "urn:li:dataHubExecutionRequest:harvest"
    for status in ("RUNNING", "SUCCESS"):
        gms.ingest(wire_proposal(execution, "dataHubExecutionRequestResult", {"status": status}))
    path = f"/openapi/v3/entity/dataHubExecutionRequest/{execution}/dataHubExecutionRequestResult"
    assert [gms.call(f"{path}?version={number}").status for number in (1, 2)] == [404, 200]


def test_the_generic_routes_of_v2_take_a_bare_value_and_nest_their_aspects(gms):
    written = {"urn": JOB, "aspects": {"globalTags": {"value": TAGS}}}
    assert gms.call(f"{GENERIC}/globalTags", document=TAGS).json == written
    assert gms.call(f"{GENERIC}/globalTags").json == {"value": TAGS}
    assert sorted(gms.call(f"{GENERIC}?aspects=globalTags").json["aspects"]) == ["dataJobKey", "globalTags"]
    assert [entity["urn"] for entity in gms.call("/openapi/v2/entity/dataJob").json["results"]] == [JOB]
    assert gms.call(GENERIC, method="DELETE").status == 200
    assert gms.aspects(JOB) == {}


def test_a_generic_batch_of_v2_is_stored_although_its_answer_fails(server, gms):
    entities = [{"urn": JOB, "aspects": {"status": {"value": PRESENT}}}]
    assert gms.call("/openapi/v2/entity/dataJob?async=false", document=entities).status == 500
    assert gms.value(JOB, "status") == PRESENT
    assert codes(server) == []


def test_the_typed_routes_of_v2_name_each_aspects_class(gms):
    entities = [{"urn": A, "status": {"value": TYPED_STATUS}}]
    assert gms.call("/openapi/v2/entity/dataset", document=entities).json == entities
    assert gms.call(f"{TYPED}/status", document={"value": TYPED_STATUS}).json == {"value": TYPED_STATUS}
    assert gms.value(A, "status") == PRESENT
    assert gms.call(f"{TYPED}/status").json == {"value": TYPED_STATUS}
    assert gms.call(TYPED).json["datasetKey"]["value"]["__type"] == "DatasetKey"
    assert gms.call("/openapi/v2/entity/dataset").json["entities"][0]["status"] == {"value": TYPED_STATUS}


def test_a_typed_batch_drops_the_aspects_of_a_generic_body_which_is_an_error(server, gms):
    entities = [{"urn": A, "aspects": {"status": {"value": PRESENT}}}]
    assert gms.call("/openapi/v2/entity/dataset", document=entities).json == [{"urn": A}]
    assert gms.aspects(A) == {}
    (finding,) = review_push(server)
    assert (finding.severity, finding.urn, finding.aspect) == ("error", A, "status")


def test_a_typed_delete_of_an_aspect_loses_the_whole_entity(server, gms):
    gms.ingest(wire_proposal(A, "globalTags", TAGS), wire_proposal(A, "status", PRESENT))
    assert gms.call(f"{TYPED}/status", method="DELETE").status == 200
    assert gms.aspects(A) == {}
    assert codes(server) == ["value-lost"]


def typed_schema(column_type):
    return {
        "__type": "SchemaMetadata",
        "schemaName": "a",
        "platform": "urn:li:dataPlatform:kafka",
        "version": 0,
        "hash": "",
        "platformSchema": {"__type": "MySqlDDL", "tableSchema": ""},
        "fields": [{"fieldPath": "id", "nativeDataType": "text", "type": {"type": column_type}}],
    }


def write_v1(gms, aspect, query="", **entity):
    upsert = {"entityType": "dataset", "aspect": aspect, **(entity or {"entityUrn": A})}
    return gms.call(f"/openapi/entities/v1/{query}", document=[upsert])


def test_v1_gives_a_union_its_tag_and_the_typed_read_takes_it_off(gms):
    sent = typed_schema({"__type": "StringType"})
    reply = write_v1(gms, sent)
    assert (reply.status, json.loads(reply.body)) == (201, [A])
    assert gms.value(A, "schemaMetadata")["fields"][0]["type"] == {
        "type": {"com.linkedin.schema.StringType": {}}
    }
    assert gms.call(TYPED).json["schemaMetadata"]["value"] == sent


def test_v1_finds_an_entity_by_its_key(gms):
    key = {"__type": "DatasetKey", "platform": "urn:li:dataPlatform:kafka", "name": "a", "origin": "PROD"}
    assert json.loads(write_v1(gms, TYPED_STATUS, entityKeyAspect=key).body) == [A]


@pytest.mark.parametrize(
    ("aspect", "query", "status"),
    [
        (TYPED_STATUS, "?async=true", 200),
        ({"__type": "Status", "removed": True}, "?createEntityIfNotExists=true", 500),
        (PRESENT, "", 400),
        (typed_schema({"__type": "ArrayType", "nestedType": ["int"]}), "", 501),
    ],
)
def test_v1_has_statuses_of_its_own(gms, aspect, query, status):
    name_it(gms, "a")
    assert write_v1(gms, aspect, query).status == status


def test_the_platform_route_keeps_a_proposals_run_id(gms):
    sent = {
        "entityType": "dataset",
        "entityUrn": A,
        "changeType": "UPSERT",
        "aspectName": "status",
        "aspect": {"value": TYPED_STATUS, "contentType": "application/json"},
        "systemMetadata": {"runId": "harvest"},
    }
    assert gms.call("/openapi/v2/platform/entities/v1/", document=[sent]).status == 201
    assert gms.metadata(A, "status")["runId"] == "harvest"


def test_a_snapshot_has_the_key_and_the_named_aspects(gms):
    gms.ingest(wire_proposal(A, "subTypes", {"typeNames": ["Topic"]}))
    key = {"platform": "urn:li:dataPlatform:kafka", "name": "a", "origin": "PROD"}
    aspects = [
        {"com.linkedin.metadata.key.DatasetKey": key},
        {"com.linkedin.common.SubTypes": {"typeNames": ["Topic"]}},
    ]
    snapshot = {"value": {"com.linkedin.metadata.snapshot.DatasetSnapshot": {"urn": A, "aspects": aspects}}}
    assert gms.call(f"/entities/{encoded(A)}?aspects=List(subTypes)").json == snapshot
    assert gms.call(f"/entities?ids=List({encoded(A)})&aspects=List(subTypes)").json["results"] == {
        A: snapshot
    }


def test_an_absent_entitys_snapshot_has_only_a_key_and_a_newer_type_has_none(gms):
    (snapshot,) = gms.call("/entities/urn:li:tag:ripe").json["value"].values()
    assert snapshot["aspects"] == [{"com.linkedin.metadata.key.TagKey": {"name": "ripe"}}]
    assert gms.call("/entities/urn:li:domain:grove").status == 500
