"""The read-back decides about a push to a real server, and the model explains."""

import json

import pytest

from gate.checks.losses.as_stated import store_as_stated
from gate.checks.push.findings import review_push
from gate.findings import Code, GateError
from gate.host.schemas import find_problems
from gate.model.server.graph import Edge
from gate.model.standin import Request, Response
from gate.model.standin.service import build_upsert
from gate.run.real.exchanges import Exchange
from tests.support import records as r
from tests.support.judged import Judged, everything_shown, on_the_wire
from tests.support.records import CRATES, WEATHER, YIELD
from tests.support.wire import encoded

SUCCESS = {"value": "success"}
TAG_PATCH = r.patch("globalTags", r.add("/tags/urn:li:tag:b", {"tag": "urn:li:tag:b"}))
REPEATED_COLUMN = r.schema("a", "a")  # a validator of v1.7.0 refuses the request
UNSTORABLE = r.proposal(WEATHER, "status", {"removed": "no"})  # the consumer loses its whole batch


@pytest.fixture
def judged(schema):
    with Judged(schema) as judged:
        yield judged


@pytest.fixture
def other_release(schema):
    with Judged(schema, rules_apply=False) as judged:
        yield judged


def keep_despite_rules(judged, *records):
    """Send records that the server acknowledges and stores, whatever the model's rules say."""

    def store():
        for record in records:
            write = build_upsert(record["entityUrn"], record["aspectName"], record["aspect"]["json"])
            store_as_stated(judged.real.gms, write)

    judged.real.answer_once(SUCCESS, store)
    assert judged.send(*records) == 200


def exchange(record, status=200, **more):
    body = json.dumps({"proposal": on_the_wire(record), "async": "false"}).encode()
    return Exchange(Request("POST", "/aspects", "action=ingestProposal", {}, body), status, **more)


def delete(judged, urn):
    return judged.client.call("/entities?action=delete", document={"urn": urn}).status


@pytest.mark.parametrize("rules_apply", [True, False])
def test_a_push_that_is_kept_has_no_finding(schema, rules_apply):
    with Judged(schema, rules_apply) as judged:
        judged.send(r.tags("a"), r.lineage(CRATES), r.point(rowCount=1))
        judged.send(TAG_PATCH)
        review = judged.review()
    assert review.findings == []
    assert review.verified == 3
    assert review.require_verified() == []


@pytest.mark.parametrize("rules_apply", [True, False])
@pytest.mark.parametrize(
    ("record", "code"),
    [
        (r.status(), "aspect-missing"),
        (TAG_PATCH, "aspect-differs"),
        (r.patch("globalTags", r.remove("/tags/urn:li:tag:a")), "aspect-differs"),
        (r.tags(), "aspect-differs"),
        (r.proposal(CRATES, "datasetProperties", {"name": "n"}), "aspect-differs"),
        (r.point(), "point-differs"),
    ],
)
def test_a_write_that_the_server_drops_is_an_error(schema, rules_apply, record, code):
    with Judged(schema, rules_apply) as judged:
        judged.send(r.tags("a"), r.proposal(CRATES, "datasetProperties", {"name": "n", "description": "d"}))
        judged.real.drops = lambda write: True
        judged.send(record, run="later")
        assert judged.codes() == [code]
        assert ("model-disagrees" in judged.codes("warning")) == rules_apply


def test_a_missing_edge_is_an_error(judged):
    judged.send(r.job(inputs=[CRATES]), queued=False)
    judged.real.gms.graph.update(remove=[Edge(r.JOB, "Consumes", CRATES)])
    assert judged.codes() == ["edge-missing"]


def test_a_dropped_write_that_a_later_one_replaced_is_no_error(judged):
    judged.send(r.status(), UNSTORABLE)
    judged.send(r.status(), r.status(WEATHER))
    assert judged.review().findings == []


@pytest.mark.parametrize(
    "records",
    [
        [r.status(), UNSTORABLE],
        [REPEATED_COLUMN],
        [r.assignment({"string": "a"})],
        [r.proposal(CRATES, "status", {"removed": False, "colour": "red"})],
        [r.status(r.dataset("a", env="NOWHERE")), r.tags("a", urn=r.dataset("a", env="NOWHERE"))],
        [r.tags("a"), r.tags("b")],
        [r.point(rowCount="many")],
    ],
)
def test_a_fault_that_the_model_foresees_is_reported_once_as_serve_does(judged, records):
    judged.send(*records)
    foreseen = review_push(judged.real)
    assert any(finding.severity == "error" for finding in foreseen)
    assert judged.review().findings == foreseen


def test_the_models_cause_does_not_stand_for_another_loss(judged):
    judged.real.drops = lambda write: write.aspect == "globalTags"
    judged.send(r.proposal(CRATES, "status", {"removed": False, "colour": "red"}), r.tags("a"))
    assert judged.codes() == ["unknown-field", "aspect-missing"]


@pytest.mark.parametrize("record", [REPEATED_COLUMN, r.assignment({"string": "a"})])
def test_what_the_model_loses_and_the_server_keeps_is_only_a_disagreement(other_release, schema, record):
    with Judged(schema) as judged:
        keep_despite_rules(judged, r.status(), record)
        if record is not REPEATED_COLUMN:  # The model hides the values of a property that is not defined.
            judged.real.store(r.PROPERTY, "propertyDefinition", r.definition()["aspect"]["json"])
            judged.real.gms.graph.update(add=[Edge(CRATES, "HasProperty", r.PROPERTY)])
        assert judged.codes() == []
        assert judged.codes("warning") == ["model-disagrees"]
        assert json.loads(judged.review().disagreements)["disagreements"][0]["kind"] == "server-kept"


def test_another_release_may_keep_what_the_model_refuses_and_add_to_it(other_release):
    keep_despite_rules(other_release, REPEATED_COLUMN)
    other_release.send(r.proposal(CRATES, "datasetProperties", {"name": "n"}), queued=False)
    other_release.real.store(CRATES, "datasetProperties", {"name": "n", "qualifiedName": "added"})
    assert other_release.review().findings == []
    assert other_release.review().verified == 2


def test_what_the_model_refuses_is_still_expected_once_acknowledged(other_release):
    other_release.real.answer_once(SUCCESS)
    other_release.send(REPEATED_COLUMN)
    assert other_release.codes() == ["aspect-missing"]


def test_the_file_of_disagreements_fits_its_schema_and_has_the_writes(judged):
    judged.real.drops = lambda write: True
    judged.send(r.tags("a"))
    document = json.loads(judged.review().disagreements)
    assert find_problems(document, "disagreements") == []
    assert document["disagreements"][0]["writes"] == [r.as_text(r.tags("a"))]
    assert document["disagreements"][0]["model"] == r.tag_list("a")


def test_a_refusal_is_an_error_and_expects_nothing(judged):
    judged.real.answer_once(Response.error(422, "not today"))
    judged.send(r.status())
    assert judged.codes() == ["write-refused"]
    assert judged.review().findings[0].output == "not today"


def test_a_retry_withdraws_a_refusal_only_for_what_it_sends(judged):
    judged.real.answer_once(Response.error(503, "busy"))
    judged.send(r.status(), TAG_PATCH)
    judged.send(TAG_PATCH)
    assert judged.codes() == ["write-refused"]
    judged.send(r.status(), run="again")
    assert judged.review().findings == []


def test_a_refused_delete_leaves_the_entity_expected(judged):
    judged.send(r.status(), queued=False)
    judged.real.answer_once(Response.error(403, "no"), lambda: judged.real.gms.delete(CRATES))
    delete(judged, CRATES)
    assert judged.codes() == ["write-refused", "aspect-missing"]


def test_a_write_without_an_answer_cannot_pass_unless_it_is_retried(judged):
    judged.real.store(CRATES, "status", {"removed": False})
    judged.push.add([exchange(r.status(), status=None)])
    assert judged.codes() == ["write-unanswered"]
    judged.send(r.status())
    assert judged.review().findings == []


def test_a_write_that_the_front_did_not_pass_on_is_refused(judged):
    judged.front.close("no test is running")
    judged.send(r.status())
    assert judged.codes() == ["write-refused"]


def test_a_dead_server_is_not_the_producers_fault(judged):
    judged.send(r.status())
    judged.real.stop()
    judged.real.troubled = "GMS has exited"
    judged.send(r.tags("a"))
    assert judged.codes() == ["server-down"]


def test_what_was_deleted_is_not_expected(judged):
    judged.send(r.status(), r.point(), r.lineage(CRATES), r.job(inputs=[CRATES]), queued=False)
    delete(judged, CRATES)
    delete(judged, r.JOB)
    assert judged.codes() == []
    assert judged.review().unverified_aspects == 0


def test_what_was_deleted_must_be_gone(judged):
    judged.send(r.status(), r.point(), queued=False)
    judged.review()
    judged.real.answer_once({"value": {}})
    delete(judged, CRATES)
    assert set(judged.codes()) == {"aspect-differs", "point-differs"}


def test_the_edges_of_a_deleted_entity_must_be_gone(judged):
    judged.send(r.job(inputs=[CRATES]), queued=False)
    delete(judged, r.JOB)
    judged.real.gms.graph.update(add=[Edge(r.JOB, "Consumes", CRATES)])
    assert judged.codes() == ["edge-extra"] or judged.codes() == ["relationship-differs"]


@pytest.mark.parametrize("later", [r.tags("a", "b"), TAG_PATCH])
def test_a_synchronous_write_that_an_earlier_queued_one_undoes_is_lost(judged, later):
    judged.send(r.tags("a"))
    judged.send(later, queued=False)
    judged.real.store(CRATES, "globalTags", r.tag_list("a"))
    (finding,) = judged.review().findings
    assert (finding.code, finding.severity) == ("aspect-differs", "error")
    assert "earlier asynchronous write" in finding.message


def test_a_delete_that_an_earlier_queued_write_undoes_is_not_verified(judged):
    judged.send(r.tags("a"))
    delete(judged, CRATES)
    judged.real.store(CRATES, "globalTags", r.tag_list("a"))
    assert judged.codes() == []
    assert "unverifiable" in judged.codes("warning")


@pytest.mark.parametrize(("stored", "codes"), [(["a", "b"], []), (["a"], ["aspect-differs"])])
def test_a_patch_after_such_a_delete_must_still_be_kept(judged, stored, codes):
    judged.send(r.tags("a"))
    delete(judged, CRATES)
    judged.send(TAG_PATCH, queued=False)
    judged.real.store(CRATES, "globalTags", r.tag_list(*stored))
    assert judged.codes() == codes


def test_a_write_is_no_dry_run_where_the_route_has_none(judged):
    judged.real.answer_once(SUCCESS)
    document = {"proposal": on_the_wire(r.status()), "dryRun": True}
    judged.client.call("/aspects?action=ingestProposal", document=document)
    assert judged.review().unverified_writes == 1


def test_a_mutation_whose_answer_has_both_data_and_errors_may_have_written(judged):
    judged.send(r.tags("a"), queued=False)
    answer = {"data": {"updateDataset": {"urn": CRATES, "usage": None}}, "errors": [{"message": "no usage"}]}
    judged.real.answer_once(answer, lambda: judged.real.store(CRATES, "globalTags", r.tag_list("b")))
    judged.client.graphql(f'mutation {{ updateDataset(urn: "{CRATES}") {{ urn usage }} }}')
    assert judged.codes() == ["write-refused"]


def test_a_race_excuses_only_the_values_that_raced(judged):
    judged.real.store(CRATES, "globalTags", r.tag_list("c"))
    judged.push.add([exchange(r.tags("a"), began=1, ended=3), exchange(r.tags("a", "b"), began=2, ended=4)])
    assert set(judged.codes()) == {"aspect-differs"}


def test_a_write_that_was_seen_to_be_consumed_cannot_race(judged):
    judged.send(r.tags("a"))
    judged.review()
    judged.real.drops = lambda write: True
    judged.send(r.tags("a", "b"), queued=False)
    assert judged.codes() == ["aspect-differs"]
    assert "asynchronous" not in judged.review().findings[0].message


@pytest.mark.parametrize(("began", "codes"), [(2, []), (4, ["aspect-differs"])])
def test_only_overlapping_requests_may_land_in_either_order(judged, began, codes):
    judged.real.store(CRATES, "globalTags", r.tag_list("a"))
    judged.push.add(
        [exchange(r.tags("a"), began=1, ended=3), exchange(r.tags("a", "b"), began=began, ended=5)]
    )
    assert judged.codes() == codes


def test_overlapping_patches_must_both_be_kept(judged):
    judged.real.store(CRATES, "globalTags", r.tag_list("b"))
    first = r.patch("globalTags", r.add("/tags/urn:li:tag:a", {"tag": "urn:li:tag:a"}))
    judged.push.add([exchange(first, began=1, ended=3), exchange(TAG_PATCH, began=2, ended=4)])
    assert judged.codes() == ["aspect-differs"]


def test_a_review_without_new_writes_sends_nothing(judged):
    assert judged.review().findings == []
    assert judged.real.traffic.request_count == 0
    judged.send(r.status())
    first = judged.review()
    judged.client.aspects(CRATES)
    count = judged.real.traffic.request_count
    assert judged.review() is first
    assert judged.real.traffic.request_count == count


def test_a_loss_is_the_same_finding_in_a_later_review(judged):
    judged.real.drops = lambda write: write.aspect == "status"
    judged.send(r.status())
    first = judged.review().findings[0]
    judged.send(r.tags("a"))
    assert judged.review().findings[0] is first


@pytest.mark.parametrize(("is_lost", "most_seconds"), [(False, 0), (True, 5)])
def test_waiting_ends_when_all_is_there_or_the_index_must_have_refreshed(
    schema, simulated_time, is_lost, most_seconds
):
    with Judged(schema, poll_seconds=2, settle_seconds=5, lag_is_exact=False) as judged:
        judged.real.drops = lambda write: is_lost
        judged.send(r.job(inputs=[CRATES]), queued=False)
        assert judged.codes() == ["aspect-missing"] * is_lost
    assert simulated_time.now() == most_seconds


@pytest.fixture
def simulated_time(monkeypatch):
    from tests.support.faulty import SimulatedTime

    monkeypatch.setattr("gate.host.waiting.clock", clock := SimulatedTime())
    return clock


def test_a_preload_is_stored_and_is_no_write_of_the_clients(judged):
    judged.push.preload(r.document([r.definition()]))
    judged.push.preload(r.document([r.assignment({"string": "a"}), r.tags("a"), r.point()]))
    assert judged.real.gms.store.value(CRATES, "globalTags") == r.tag_list("a")
    assert not judged.push.has_changed_metadata
    judged.send(TAG_PATCH)
    assert judged.review().findings == []
    assert judged.review().verified == 1


def test_a_preload_that_the_server_loses_is_refused(judged):
    judged.real.drops = lambda write: True
    with pytest.raises(GateError) as raised:
        judged.push.preload(r.document([r.status()]))
    assert [(found.code, found.file) for found in raised.value.findings] == [
        ("aspect-missing", "metadata.json")
    ]


def test_a_faulty_preload_is_refused_unless_its_fault_is_allowed(judged):
    with pytest.raises(GateError, match="path"):
        judged.push.preload(r.document([r.status(), REPEATED_COLUMN]))
    assert judged.real.traffic.proposals == []
    judged.push.preload(r.document([r.status(), REPEATED_COLUMN]), allow=[Code.FIELD_PATH_INVALID])
    assert judged.push.aspects(CRATES)["status"] == {"removed": False}


def test_what_a_preload_holds_must_outlast_the_push(judged):
    judged.real.store(YIELD, "status", {"removed": True})
    judged.push.note_stored(r.document([r.status(YIELD)]))
    judged.send(r.status())
    assert judged.codes() == ["aspect-differs"]


def test_the_fixtures_reads_come_from_the_server(judged):
    judged.send(r.job(inputs=[CRATES]), r.point(1), r.point(2), r.status(WEATHER))
    judged.real.drain()
    judged.real.gms.delete(WEATHER)
    push = judged.caught_up()
    assert push.urns() == sorted([r.JOB, CRATES])
    assert push.aspects(r.JOB) == {name: row.value for name, row in judged.real.gms.read(r.JOB).items()}
    assert push.aspects("no URN") == {}
    assert [point["timestampMillis"] for point in push.points(CRATES, "datasetProfile")] == [2, 1]
    assert push.edges(r.JOB) == [("Consumes", CRATES), ("IsPartOf", r.FLOW)]
    assert push.edges(CRATES, "incoming") == [("Consumes", r.JOB)]


def test_nothing_secret_is_shown(judged):
    source = "urn:li:dataHubIngestionSource:cli-1"

    def report(password):
        config = {"recipe": f"password: {password}", "executorId": "x"}
        return r.proposal(source, "dataHubIngestionSourceInfo", {"name": "n", "type": "t", "config": config})

    judged.send(report("hunter1"), queued=False)
    judged.real.answer_once(Response.error(422, "cannot take hunter2"))
    judged.send(report("hunter2"))
    judged.real.drops = lambda write: True
    judged.send(report("hunter3"), r.status(headers={"x-key": "hunter4"}), queued=False)
    judged.real.log_text = f"2026-01-01 00:00:00 ERROR MCP Processor Error: status {CRATES} hunter3\n"
    judged.real.answer_once({"errors": [{"message": "bad value hunter5"}]})
    judged.client.graphql('mutation { createSecret(input: {name: "n", value: "hunter5"}) }')
    review = judged.review()
    assert sorted(judged.codes()) == ["aspect-differs", "aspect-missing", "write-refused", "write-refused"]
    assert json.loads(review.disagreements)["left_out"] == 2
    assert "hunter" not in everything_shown(review)


def test_a_write_through_openapi_is_understood_too(judged):
    judged.real.drops = lambda write: write.urn == YIELD
    entities = [{"urn": urn, "status": {"value": {"removed": False}}} for urn in (CRATES, YIELD, WEATHER)]
    judged.client.call("/openapi/v3/entity/dataset?async=false", {}, entities)
    judged.client.call(f"/openapi/v3/entity/dataset/{encoded(WEATHER)}", {}, method="DELETE")
    errors = [found for found in judged.review().findings if found.severity == "error"]
    assert [(found.code, found.urn) for found in errors] == [("aspect-missing", YIELD)]


def test_no_review_passes_once_an_exchange_has_gone_unnoted(judged):
    def unreadable():
        yield exchange(r.status())
        raise Code.MACHINE_ERROR.error("the disk is full")

    judged.push.add(unreadable())
    assert judged.codes() == ["machine-error"]
    assert judged.codes() == ["machine-error"]


def test_a_removal_from_the_domains_that_the_server_drops_is_an_error(other_release):
    other_release.send(r.proposal(CRATES, "domains", {"domains": ["urn:li:domain:a"]}))
    other_release.real.drops = lambda write: True
    other_release.send(r.patch("domains", r.remove("/domains/urn:li:domain:a")))
    assert other_release.codes() == ["aspect-differs"]


@pytest.mark.parametrize("rules_apply", [True, False])
@pytest.mark.parametrize(("takes_all", "codes"), [(True, ["value-lost"]), (False, [])])
def test_a_delete_may_not_take_more_than_it_names(schema, rules_apply, takes_all, codes):
    with Judged(schema, rules_apply) as judged:
        judged.send(r.status(), r.tags("a"), queued=False)
        if not takes_all:
            judged.real.answer_once(Response(200), lambda: judged.real.gms.delete_aspect(CRATES, "status"))
        judged.client.call(f"/openapi/v2/entity/dataset/{encoded(CRATES)}/status", {}, method="DELETE")
        assert judged.codes() == codes


@pytest.mark.parametrize(("is_ignored", "codes"), [(False, set()), (True, {"aspect-differs"})])
def test_a_rollback_must_bring_the_earlier_value_back(judged, is_ignored, codes):
    judged.send(r.tags("a"), run="first")
    judged.send(r.tags("b"), r.status(YIELD), run="second")
    judged.review()
    if is_ignored:
        judged.real.answer_once({"value": {}})
    judged.client.call("/runs?action=rollback", document={"runId": "second", "dryRun": False, "safe": False})
    assert set(judged.codes()) == codes
    assert judged.review().unverified_aspects == 0


def test_a_needless_creation_that_is_refused_is_no_loss_but_the_writes_beside_it_are(judged):
    creation = r.proposal(CRATES, "status", {"removed": False}, "CREATE")
    judged.send(r.status(), queued=False)
    assert judged.send(creation, queued=False) == 422
    assert judged.codes() == []
    assert judged.send(creation, r.tags("a"), queued=False) == 422
    assert judged.codes() == ["write-refused"]


def test_an_element_that_a_removal_creates_is_no_loss_on_another_release(other_release):
    columns = {"editableSchemaFieldInfo": [{"fieldPath": "a"}]}
    other_release.send(r.proposal(CRATES, "editableSchemaMetadata", columns))
    removal = r.remove("/editableSchemaFieldInfo/b/globalTags/tags/urn:li:tag:t")
    other_release.send(r.patch("editableSchemaMetadata", removal))
    assert (
        len(other_release.caught_up().aspects(CRATES)["editableSchemaMetadata"]["editableSchemaFieldInfo"])
        == 2
    )
    assert other_release.codes() == []
