"""The ways to write and delete, and what a sender learns of a write's fate."""

import threading

import pytest

from gate.checks.push.findings import review_push
from gate.model.standin import consumers
from tests.support.wire import PRESENT, A, B, C, column, dataset, encoded, lineage, wire_proposal

BAD_URN = dataset("tides (old)")
GRADE = "urn:li:structuredProperty:grade"


@pytest.fixture(autouse=True)
def _no_delivery_unless_asked_for(monkeypatch):
    monkeypatch.setattr(consumers, "DELIVERY_SECONDS", 600)


def openapi(gms, urn, aspect, value, queued=False):
    target = f"/openapi/v3/entity/dataset?async={str(queued).lower()}"
    return gms.call(target, document=[{"urn": urn, aspect: {"value": value}}])


def codes(server):
    return [str(finding.code) for finding in review_push(server) if finding.severity == "error"]


@pytest.mark.parametrize(
    ("culprit", "marker", "bystander_is_kept"),
    [
        (wire_proposal(BAD_URN, "status", PRESENT), "Invalid proposal, skipping", True),
        (wire_proposal(A, "status", {"removed": "no"}), "MCP Processor Error", False),
        (
            wire_proposal(A, "status", PRESENT, headers={"If-Version-Match": "7"}),
            "mce-consumer batch exceptions",
            True,
        ),
        (wire_proposal(A, "datasetProfile", {"timestampMillis": "noon"}), "Failed to execute hook", True),
    ],
)
def test_a_loss_behind_a_200_is_logged_as_gms_logs_it(server, gms, culprit, marker, bystander_is_kept):
    gms.ingest(wire_proposal(B, "status", PRESENT), culprit)
    assert f"ERROR {marker}: UPSERT of {culprit['aspectName']} on {culprit['entityUrn']}" in server.log()
    assert [fault.culprit.record for fault in server.faults()] == [1]
    assert bool(gms.aspects(B)) == bystander_is_kept


def test_only_restli_proposals_drop_a_bad_urn_in_silence(server, gms):
    snapshot = {"urn": BAD_URN, "aspects": [{"com.linkedin.common.Status": PRESENT}]}
    replies = [
        gms.post(wire_proposal(BAD_URN, "status", PRESENT), queued=False),
        gms.call("/entities?action=ingest", document={"entity": {"value": {"DatasetSnapshot": snapshot}}}),
        openapi(gms, BAD_URN, "status", PRESENT),
        openapi(gms, "tides", "status", PRESENT),
    ]
    assert [reply.status for reply in replies] == [200, 400, 400, 400]
    assert len(server.faults()) == 4


def test_a_retried_request_is_reported_once(server, gms):
    for _ in range(3):
        assert gms.post(wire_proposal(A, "status", []), run="first").status == 500
    assert len(server.faults()) == len(server.traffic.proposals) == 1
    assert gms.post(wire_proposal(A, "status", []), run="second").status == 500
    assert len(server.faults()) == 2


@pytest.mark.parametrize("document", [[], {}, {"proposals": [7]}, {"proposals": [{"entityType": "tag"}]}])
def test_a_malformed_write_is_refused_and_reported(server, gms, document):
    assert gms.call("/aspects?action=ingestProposalBatch", document=document).status == 400
    assert codes(server) == ["write-refused"]


def test_a_burst_does_not_find_a_definition_stored_but_a_later_write_does(gms):
    definition = {
        "qualifiedName": "grade",
        "valueType": "urn:li:dataType:datahub.string",
        "entityTypes": ["urn:li:entityType:datahub.dataset"],
    }
    value = wire_proposal(
        A, "structuredProperties", {"properties": [{"propertyUrn": GRADE, "values": [{"string": "A"}]}]}
    )
    gms.post(wire_proposal(GRADE, "propertyDefinition", definition))
    assert gms.post(value).status == 422
    assert gms.post(value, queued=False).status == 200


def test_a_trace_reports_what_became_of_each_write(server, gms):
    def fate(reply, urn):
        trace = reply.headers["traceparent"].split("-")[1]
        answer = gms.call(
            f"/openapi/v1/trace/write/{trace}?onlyIncludeErrors=false", document={urn: ["status"]}
        )
        return answer.json[urn]["status"]["primaryStorage"]["writeStatus"]

    first = openapi(gms, A, "status", PRESENT, queued=True)
    assert first.status == 202
    assert fate(first, A) == "ACTIVE_STATE"
    server.catch_up_seconds = 0
    consume = server.consume
    released = threading.Event()
    server.consume = lambda batch: released.wait(30) and consume(batch)
    lost = openapi(gms, B, "status", {"removed": 1}, queued=True)
    second = openapi(gms, C, "status", PRESENT, queued=True)
    assert fate(second, C) == "PENDING"
    released.set()
    server.drain()
    openapi(gms, C, "status", {"removed": True})
    assert fate(first, A) == "ACTIVE_STATE"
    assert fate(lost, B) == "ERROR"
    assert fate(second, C) == "HISTORIC_STATE"


def test_deletes_take_points_references_and_entities(gms):
    def delete(action, **arguments):
        return gms.call(f"/entities?action={action}", document=arguments).json["value"]

    points = [wire_proposal(B, "datasetProfile", {"timestampMillis": moment}) for moment in (1, 2, 3)]
    gms.ingest(wire_proposal(A, "upstreamLineage", lineage(B, C)), *points)
    assert delete("delete", urn=B, aspectName="datasetProfile", endTimeMillis=2)["timeseriesRows"] == 2
    assert delete("deleteReferences", urn=B, dryRun=True)["total"] == 1
    assert gms.value(A, "upstreamLineage") == lineage(B, C)
    delete("deleteReferences", urn=B)
    assert gms.value(A, "upstreamLineage") == lineage(C)
    assert gms.targets(A, "DownstreamOf") == [C]
    assert delete("delete", urn=B) == {"urn": B, "rows": 4, "timeseriesRows": 1}
    assert gms.call(f"/openapi/v3/entity/dataset/{encoded(A)}", method="DELETE").status == 200
    assert gms.aspects(A) == {}
    assert gms.targets(C, "DownstreamOf", "INCOMING") == []
    assert codes(gms.server) == []


@pytest.mark.parametrize(
    ("reads", "run", "queued", "expected"),
    [
        (False, "one", True, ["error"]),
        (False, "one", False, ["warning"]),
        (True, "one", True, []),
        (False, "two", True, []),
    ],
)
def test_only_a_blind_rewrite_in_one_run_is_overwritten(server, gms, reads, run, queued, expected):
    gms.post(wire_proposal(A, "upstreamLineage", lineage(B)), wire_proposal(A, "status", PRESENT), run="one")
    if reads:
        gms.call(f"/aspects/{encoded(A)}?aspect=upstreamLineage")
    gms.post(
        wire_proposal(A, "upstreamLineage", lineage(C)),
        wire_proposal(A, "status", {"removed": True}),
        run=run,
        queued=queued,
    )
    assert [
        finding.severity for finding in review_push(server) if str(finding.code) == "overwritten"
    ] == expected


def test_a_read_does_not_make_two_queued_rewrites_intended(server, gms):
    for _ in range(2):
        gms.call(f"/aspects/{encoded(A)}?aspect=upstreamLineage")
    gms.post(*(wire_proposal(A, "upstreamLineage", lineage(urn)) for urn in (B, C)), run="one")
    assert codes(server) == ["overwritten"]


def test_a_custom_assertion_keeps_what_later_sdks_say_of_it(server, gms):
    check = "urn:li:assertion:ripe"
    same = {"type": "taste", "scope": "DATASET_COLUMN", "operator": "LESS_THAN", "nativeType": "bite"}
    same["parameters"] = {"value": {"type": "NUMBER", "value": "3"}}
    sent = {"entityUrn": A, "description": "Ripe", "platform": {"name": "kafka"}, "fieldPaths": ["x", "y"]}
    mutation = """mutation($urn: String, $input: UpsertCustomAssertionInput!) {
      upsertCustomAssertion(urn: $urn, input: $input) { urn } }"""
    gms.graphql(mutation, urn=check, input=same | sent | {"nativeParameters": [{"key": "a", "value": "b"}]})
    columns = [column(A, name) for name in "xy"]
    derived = {"entity": A, "field": columns[0], "fields": columns, "nativeParameters": {"a": "b"}}
    assert gms.value(check, "assertionInfo")["customAssertion"] == same | derived
    assert codes(server) == []
