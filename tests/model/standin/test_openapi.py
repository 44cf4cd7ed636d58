"""OpenAPI's reads, writes and traces."""

import pytest

from gate.checks.push.findings import review_push
from tests.support.wire import PRESENT, A, B, encoded, wire_proposal

TAGS = {"tags": [{"tag": "urn:li:tag:ripe"}]}
CHART = "urn:li:chart:(looker,yield)"
NOON = 1790000000000
ADD_TAG = {"patch": [{"op": "add", "path": "/tags/urn:li:tag:ripe", "value": TAGS["tags"][0]}]}


def one(gms, names, more=""):
    reply = gms.call(f"/openapi/v3/entity/dataset/{encoded(A)}?aspects={','.join(names)}{more}")
    return reply.json if reply.status == 200 else {}


def by_aspect_names(gms, names, more=""):
    return one(gms, [], f"&aspectNames={','.join(names)}{more}")


def batch(gms, names, more=""):
    asked = [{"urn": A, **{name: {} for name in names}}]
    return next(iter(gms.call(f"/openapi/v3/entity/dataset/batchGet?{more}", document=asked).json), {})


def generic(gms, names, more=""):
    asked = {"dataset": [{"urn": A, **{name: {} for name in names}}]}
    found = gms.call(f"/openapi/v3/entity/generic/batchGet?{more}", document=asked).json
    return next(iter(found["dataset"]), {})


def scroll_of_one_type(gms, names, more=""):
    page = gms.call(f"/openapi/v3/entity/dataset?aspects={','.join(names)}{more}").json
    return next(iter(page["entities"]), {})


def scroll(gms, names, more=""):
    page = gms.call(f"/openapi/v3/entity/scroll?{more}", document={"entities": ["dataset"], "aspects": names})
    return next(iter(page.json["entities"]), {})


def version_2(gms, names):
    found = gms.call("/openapi/v2/entity/batch/dataset", document={"urns": [A], "aspectNames": names}).json
    return found["entities"][0]["aspects"]


V3_READS = [one, by_aspect_names, batch, generic, scroll_of_one_type, scroll]


@pytest.mark.parametrize("read", [*V3_READS, version_2])
def test_a_read_takes_a_name_in_any_letter_case_and_drops_an_unknown_one(gms, read):
    gms.ingest(wire_proposal(A, "globalTags", TAGS), wire_proposal(A, "status", PRESENT))
    for name in ("globaltags", "GlobalTags", "GLOBALTAGS"):
        found = read(gms, [name, "nonsense"])
        assert found["globalTags"] == {"value": TAGS}
        assert "status" not in found
    assert "globalTags" not in read(gms, ["domains"])


def test_unknown_names_alone_give_everything_in_a_batch_and_nothing_elsewhere(gms):
    gms.ingest(wire_proposal(A, "status", PRESENT))
    assert "status" in batch(gms, ["nonsense"])
    assert [read(gms, ["nonsense"]) for read in (one, scroll, version_2)] == [{}, {}, {}]


@pytest.mark.parametrize("name", ["globaltags", "GlobalTags"])
def test_a_write_needs_the_exact_name(gms, name):
    entities = [{"urn": A, name: {"value": TAGS}}]
    assert gms.call("/openapi/v3/entity/dataset", document=entities).status == 400
    assert gms.call("/openapi/v3/entity/generic", document={"dataset": entities}).status == 400


@pytest.mark.parametrize("read", V3_READS)
def test_an_entity_comes_with_its_latest_points_and_its_audit_stamps(gms, read):
    points = [{"timestampMillis": NOON + rows, "rowCount": rows} for rows in (2, 3, 1)]
    gms.ingest(
        wire_proposal(A, "status", PRESENT), *(wire_proposal(A, "datasetProfile", point) for point in points)
    )
    assert read(gms, [])["datasetProfile"] == read(gms, ["datasetprofile"])["datasetProfile"]
    found = read(gms, [], "&systemMetadata=true")
    assert found["datasetProfile"]["value"] == points[1]
    assert sorted(found["datasetProfile"]) == ["systemMetadata", "value"]
    assert found["status"]["auditStamp"] == gms.aspects(A)["status"]["created"]
    assert read(gms, [])["status"] == {"value": PRESENT}
    assert "datasetProfile" not in version_2(gms, ["datasetProfile", "status"])


@pytest.mark.parametrize("queued", [False, True])
def test_one_call_writes_and_patches_entities_of_several_types(server, gms, queued):
    def send(method, aspect, value):
        lists = {
            "dataset": [{"urn": A, aspect: {"value": value}}],
            "chart": [{"urn": CHART, aspect: {"value": value}}],
        }
        reply = gms.call(f"/openapi/v3/entity/generic?async={queued}", document=lists, method=method)
        assert reply.status == (202 if queued else 200)
        return {name: [entity["urn"] for entity in entities] for name, entities in reply.json.items()}

    both = {"dataset": [A], "chart": [CHART]}
    assert send("POST", "status", PRESENT) == both
    assert send("PATCH", "globalTags", ADD_TAG) == ({"dataset": [], "chart": []} if queued else both)
    for urn in (A, CHART):
        assert gms.value(urn, "status") == PRESENT
        assert gms.value(urn, "globalTags") == TAGS
    assert review_push(server) == []


def test_a_fault_in_one_list_refuses_a_whole_generic_write(server, gms):
    lists = {
        "dataset": [{"urn": A, "status": {"value": PRESENT}}],
        "chart": [{"urn": CHART, "status": {"value": {"removed": "no"}}}],
    }
    assert gms.call("/openapi/v3/entity/generic?async=false", document=lists).status == 400
    assert gms.aspects(A) == {}
    assert [str(finding.code) for finding in review_push(server)] == ["wrong-type"]


def test_a_patch_must_be_wrapped_and_a_queued_one_has_an_empty_answer(gms):
    def patch(value):
        entities = [{"urn": A, "globalTags": {"value": value}}]
        reply = gms.call("/openapi/v3/entity/dataset", document=entities, method="PATCH")
        return reply.status, bool(reply.body)

    assert [patch(ADD_TAG["patch"]), patch(ADD_TAG)] == [(400, True), (202, False)]


@pytest.mark.parametrize("route", ["dataset", "generic"])
def test_a_writes_trace_id_is_in_its_answer_and_on_what_it_stored(gms, route):
    entities = [
        {"urn": A, "status": {"value": PRESENT}, "datasetProfile": {"value": {"timestampMillis": NOON}}}
    ]
    document = {"dataset": entities} if route == "generic" else entities
    reply = gms.call(f"/openapi/v3/entity/{route}?async=true&systemMetadata=true", document=document)
    (answer,) = reply.json["dataset"] if route == "generic" else reply.json
    trace_id = reply.headers["traceparent"].split("-")[1]
    stored = one(gms, [], "&systemMetadata=true")
    for envelope in (answer["status"], answer["datasetProfile"], stored["status"], stored["datasetProfile"]):
        assert envelope["systemMetadata"]["properties"]["telemetryTraceId"] == trace_id
    target = f"/openapi/v1/trace/write/{trace_id}?onlyIncludeErrors=false"
    fates = gms.call(target, document={A: ["status", "datasetprofile"]}).json[A]
    assert {name: fate["searchStorage"]["writeStatus"] for name, fate in fates.items()} == {
        "status": "ACTIVE_STATE",
        "datasetProfile": "TRACE_NOT_IMPLEMENTED",
    }


def test_a_restli_write_can_be_traced_by_the_id_on_its_aspect(gms):
    gms.ingest(wire_proposal(B, "status", PRESENT, systemMetadata={"properties": {"own": "kept"}}))
    properties = gms.metadata(B, "status")["properties"]
    assert properties["own"] == "kept"
    target = f"/openapi/v1/trace/write/{properties['telemetryTraceId']}?onlyIncludeErrors=false"
    assert gms.call(target, document={B: ["status"]}).json[B]["status"]["success"] is True


def test_a_failed_precondition_is_an_error_in_its_trace_even_if_nothing_would_change(server, gms):
    gms.ingest(wire_proposal(A, "status", PRESENT))
    entities = [{"urn": A, "status": {"value": PRESENT, "headers": {"If-Version-Match": "9"}}}]
    header = gms.call("/openapi/v3/entity/dataset", document=entities).headers["traceparent"]
    server.drain()
    fate = gms.call(f"/openapi/v1/trace/write/{header}?detailed=true", document={A: ["status"]}).json[A]
    (exception,) = fate["status"]["primaryStorage"]["writeExceptions"]
    assert "If-Version-Match" in exception["message"]
