"""The three stages, the two modes, deletes, and the batching of many patches."""

import copy

import pytest

from gate.model.schema.proposal import Proposal
from gate.model.server.faults import Reach
from gate.model.server.patch.draft import PatchDraft
from gate.model.server.store import Rewrite
from tests.support.records import (
    CRATES,
    JOB,
    WEATHER,
    YIELD,
    add,
    assignment,
    column,
    column_edge,
    dataset,
    definition,
    lineage,
    patch,
    point,
    proposal,
    remove,
    status,
    tags,
)

BROKEN = proposal(WEATHER, "status", {"removed": "yes"}, "UPDATE")
UNKNOWN = proposal(WEATHER, "status", {"removed": False}, "UPDATE", aspectName="crateInfo")


def named(name, urn=CRATES, **envelope):
    return proposal(urn, "datasetProperties", {"name": name}, **envelope)


def tag_patch(number):
    return patch("globalTags", add(f"/tags/urn:li:tag:{number}", {"tag": f"urn:li:tag:{number}"}))


def test_each_stage_shows_only_its_own_work(gms):
    receipt = gms.accept(gms.request(lineage(CRATES), point()))
    assert receipt.status == 200
    assert gms.store.entities == {}
    assert gms.consume(receipt.queued) == []
    assert gms.value(YIELD, "upstreamLineage")
    assert gms.targets(YIELD) == []
    assert gms.timeseries.points(CRATES, "datasetProfile") == []
    assert gms.index() == []
    assert [edge.source for edge in gms.graph.incoming(CRATES, ["DownstreamOf"])] == [YIELD]
    assert len(gms.timeseries.points(CRATES, "datasetProfile")) == 1


def test_a_finding_names_the_culprit_its_bystanders_and_the_consequence(gms):
    (fault,) = gms.predict([status(), tags("red"), point(), BROKEN, status(YIELD)])
    finding = fault.finding()
    assert finding.record == 3
    assert finding.urn == WEATHER
    assert finding.path == "$.removed"
    assert finding.message.endswith("whole batch, and with it, as a rule, 3 other records (0-1, 4)")


def test_prediction_mode_drops_only_the_culprits(gms):
    faults = gms.predict([UNKNOWN, status(), BROKEN, status(dataset("a(b)")), status(YIELD)])
    assert sorted((fault.culprit.record, fault.reach) for fault in faults) == [
        (0, Reach.REQUEST),
        (2, Reach.BATCH),
        (3, Reach.SKIPPED),
    ]
    assert [urn for urn in gms.store.entities if gms.value(urn, "status")] == [CRATES, YIELD]


def test_a_fault_of_the_entity_is_reported_once(gms):
    urn = dataset("...")
    assert len(gms.predict([status(urn), tags("red", urn=urn)], [named("a", urn=urn)])) == 1


@pytest.mark.parametrize(
    ("first", "second", "together", "apart"),
    [
        (definition(), assignment({"string": "a"}), "error", "warning"),
        (definition(), definition(), "error", "warning"),
        (named("a", change="CREATE"), named("b", change="CREATE"), "warning", "warning"),
        (status(change="CREATE_ENTITY"), named("a", change="CREATE_ENTITY"), "warning", "warning"),
        (
            tags("red"),
            patch(
                "globalTags", {"op": "test", "path": "/tags/urn:li:tag:red/tag", "value": "urn:li:tag:red"}
            ),
            "error",
            "warning",
        ),
    ],
)
def test_timing_makes_a_warning(gms, first, second, together, apart):
    (fault,) = gms.fork().ingest([gms.request(first, second)])
    assert fault.culprit.record == 1
    assert fault.severity == together
    (fault,) = gms.predict([first], [second])
    assert fault.culprit.record == 1
    assert fault.severity == apart
    assert "Timing decides" in fault.finding().message
    assert gms.store.row(fault.culprit.urn, fault.culprit.aspect).writer is fault.culprit


def test_a_value_that_fails_however_the_timing_goes_is_an_error(gms):
    (fault,) = gms.predict([definition()], [assignment({"double": 1.5})])
    assert fault.severity == "error"
    assert fault.path == "$.properties[0].values[0]"


def test_the_consumer_repeats_the_validators(gms):
    gms.assert_stores(definition())
    receipt = gms.accept(gms.request(assignment({"string": "a"}), status(YIELD)))
    gms.assert_stores(proposal(definition()["entityUrn"], "status", {"removed": True}))
    assert [fault.reach for fault in gms.consume(receipt.queued)] == [Reach.BATCH]
    assert not gms.store.rows(YIELD)


def test_write_groups_before_a_fault_stay(gms):
    records = [status(f"urn:li:tag:{number}") for number in range(800)]
    records[400] = BROKEN
    _, (fault,) = gms.send(*records)
    assert len(gms.store.entities) == 375
    assert len(fault.bystanders) == 424


def test_a_point_and_its_entity_outlive_their_requests_batch(gms):
    gms.send(status(YIELD), point(), BROKEN)
    assert list(gms.store.entities) == [CRATES]
    assert len(gms.timeseries.points(CRATES, "datasetProfile")) == 1
    assert not any(row.from_producer for row in gms.store.rows(CRATES).values())


def test_a_refused_creation_is_harmless_if_its_value_is_stored(gms):
    gms.assert_stores(named("a", change="CREATE"))
    for name, already_stored in (("a", True), ("b", False)):
        _, (fault,) = gms.send(named(name, change="CREATE"))
        assert fault.reach == Reach.ALONE
        assert fault.already_stored == already_stored
        assert fault.silent is False


def test_a_refused_repetition_is_harmless_only_if_an_earlier_ingestion_stored_its_value(gms):
    repeated = tags("red", headers={"If-Version-Match": "5"})
    _, (fault,) = gms.send(tags("red"), repeated)
    assert fault.already_stored is False
    assert gms.value(CRATES, "globalTags") is None
    assert [fault.already_stored for fault in gms.predict([tags("red")], [repeated])] == [False]
    assert [fault.already_stored for fault in gms.predict([tags("red"), repeated])] == [True]


def test_a_creation_that_is_repeated_in_one_file_is_harmless(gms):
    assert [fault.already_stored for fault in gms.predict([status(change="CREATE")] * 2)] == [True]


@pytest.mark.parametrize(
    ("record", "answer"),
    [
        (BROKEN, 422),
        (UNKNOWN, 422),
        (named("b", change="CREATE"), 422),
        (named("b", headers={"If-Version-Match": "5"}), 412),
        (named("b", change="CREATE", headers={"If-None-Match": "*"}), 200),
        (status(dataset("a(b)")), 200),
    ],
)
def test_a_synchronous_write_is_stored_whole_or_refused(gms, record, answer):
    gms.assert_stores(named("a"))
    receipt = gms.write(gms.request(status(YIELD), point(), record))
    gms.index()
    assert receipt.status == answer
    assert gms.value(CRATES, "datasetProperties")["name"] == "a"
    assert bool(gms.store.rows(YIELD)) == bool(gms.timeseries.series) == (answer == 200)
    assert (receipt.refusal and receipt.refusal.culprit.record) == (None if answer == 200 else 2)


def test_a_key_names_the_entity(gms):
    key = {"platform": "urn:li:dataPlatform:kafka", "name": "crates", "origin": "PROD"}
    assert gms.write([Proposal("", "dataset", "status", value={}, key=key)]).status == 200
    assert gms.value(CRATES, "datasetKey") == key
    refusal = gms.write([Proposal("", "dataset", "status", value={})]).refusal
    assert refusal.status == 500
    assert refusal.message == "the proposal names no entity; add `entityUrn`"


def test_a_row_tells_who_wrote_it_and_what_was_rewritten(gms):
    edge = column_edge([column(CRATES, "a")], [column(YIELD, "a")]) | {"confidenceScore": 0.123456789012}
    owners = proposal(YIELD, "ownership", {"owners": [{"owner": "urn:li:corpuser:a", "type": "CUSTOM"}]})
    gms.assert_stores(lineage(columns=[edge]), owners)
    assert {
        name: (row.writer and row.writer.record, row.rewrites) for name, row in gms.read(YIELD).items()
    } == {
        "datasetKey": (None, ()),
        "aliases": (None, ()),
        "browsePathsV2": (None, ()),
        "dataPlatformInstance": (None, ()),
        "upstreamLineage": (0, (Rewrite.FLOAT32,)),
        "ownership": (1, (Rewrite.OWNER_TYPES,)),
    }


def test_a_replay_renews_the_run_id_and_not_the_version(gms):
    for name in "abb":
        gms.assert_stores(named(name))
    row = gms.store.row(CRATES, "datasetProperties")
    assert [(old.value["name"], old.version) for old in row.history()] == [("b", 2), ("b", 2), ("a", 1)]
    metadata = row.system_metadata
    assert metadata["runId"] == "run-3"
    assert metadata["lastRunId"] == "run-2"
    assert metadata["properties"]["isNoOp"] == "true"


def test_a_fork_is_independent_and_no_value_is_edited(gms):
    gms.assert_stores(lineage(CRATES), point(rowCount=1), tags("red"))
    assert gms.targets(YIELD)
    before = copy.deepcopy({name: row.value for name, row in gms.read(CRATES).items()})
    fork = gms.fork()
    fork.ingest([gms.request(lineage(WEATHER), point(rowCount=2), tag_patch(1))])
    fork.delete(CRATES)
    assert {name: row.value for name, row in gms.read(CRATES).items()} == before
    assert [edge.target for server in (gms, fork) for edge in server.graph.outgoing(YIELD)] == [
        CRATES,
        WEATHER,
    ]
    assert gms.timeseries.points(CRATES, "datasetProfile")[0].value["rowCount"] == 1


def test_deletes(gms):
    gms.assert_stores(lineage(CRATES), tags("red"), tags("red", urn=YIELD), point(1), point(2), point(3))
    assert gms.delete_aspect(YIELD, "globalTags") is True
    assert gms.delete_aspect(YIELD, "globalTags") is False
    assert gms.targets(YIELD) == [("DownstreamOf", CRATES)]
    assert gms.timeseries.delete(CRATES, "datasetProfile", 2, 2) == 1
    assert [row.value["timestampMillis"] for row in gms.timeseries.points(CRATES, "datasetProfile")] == [
        3,
        1,
    ]
    gms.delete(CRATES)
    assert len(gms.timeseries.points(CRATES, "datasetProfile")) == 2
    assert list(gms.graph) == []
    assert list(gms.store.entities) == [YIELD]


def test_a_long_run_of_patches_gives_what_single_ones_do_and_reads_the_value_seldom(gms, monkeypatch):
    records = [*map(tag_patch, range(40)), patch("globalTags", remove("/tags/urn:li:tag:7")), tag_patch(3)]
    singly = gms.fork()
    for request in gms.request(*records):
        assert singly.write([request]).status == 200
    whole, reads = PatchDraft.value, []
    monkeypatch.setattr(PatchDraft, "value", lambda draft: reads.append(draft) or whole(draft))
    assert gms.predict(records[:15], records[15:30], records[30:]) == []
    row = gms.store.row(CRATES, "globalTags")
    assert row.value == singly.store.value(CRATES, "globalTags")
    assert len(reads) == 10
    assert sum(1 + len(version.batched_patches) for version in row.history()) == len(records)


@pytest.mark.parametrize(
    ("stored", "headers", "rows"),
    [
        (1, {"X-Trace": "a"}, 1 + 8 + 1),
        (1, {"If-Unmodified-Since": "2099-01-01T00:00:00Z"}, 1 + 20),
        (2_000, {}, 1 + 1),
    ],
)
def test_patches_are_stored_singly_while_that_is_cheap_or_needed(gms, stored, headers, rows):
    gms.assert_stores(tags(*(f"stored{number}" for number in range(stored))))
    gms.assert_stores(*(tag_patch(number) | {"headers": headers} for number in range(20)))
    row = gms.store.row(CRATES, "globalTags")
    assert len(row.value["tags"]) == stored + 20
    assert len(list(row.history())) == rows


def test_a_later_request_sees_a_patch_of_a_large_aspect(gms):
    gms.assert_stores(tags(*(f"stored{number}" for number in range(2_000))))
    present = patch("globalTags", {"op": "test", "path": "/tags/urn:li:tag:1/tag", "value": "urn:li:tag:1"})
    assert [fault.severity for fault in gms.predict([tag_patch(1)], [present])] == ["warning"]


def test_a_patch_is_warned_only_about_its_own_strings(gms):
    def edge(name):
        urn = dataset(name, "LIVE")
        return patch("dataJobInputOutput", add(f"/inputDatasetEdges/{urn}", {"destinationUrn": urn}), urn=JOB)

    gms.send(edge("a"))
    _, (fault,) = gms.send(edge("b"))
    assert fault.severity == "warning"
    assert fault.observed == f'"{dataset("b", "LIVE")}"'


def test_a_long_run_of_domain_patches_adds_to_what_is_stored(gms):
    gms.assert_stores(proposal(CRATES, "domains", {"domains": ["urn:li:domain:first"]}))
    urns = [f"urn:li:domain:{number}" for number in range(30)]
    keys = {"domainAssociations": ["domain"]}
    records = [
        patch("domains", add(f"/domainAssociations/{urn}", {"domain": urn}), keys=keys) for urn in urns
    ]
    assert gms.predict(records[:12], records[12:20], records[20:]) == []
    assert gms.value(CRATES, "domains")["domains"] == ["urn:li:domain:first", *urns]


def test_a_bad_patch_in_a_long_run_is_the_only_one_dropped(gms):
    records = [patch("datasetProperties", add(f"/customProperties/{number}", "a")) for number in range(30)]
    records[20] = patch("datasetProperties", add("/description", 7))
    records[21] = patch("datasetProperties", add("/description", "valid"))
    assert [fault.culprit.record for fault in gms.predict(records)] == [20]
    assert len(gms.value(CRATES, "datasetProperties")["customProperties"]) == 28


def test_suggestions_stop_after_many_misspellings(gms):
    faults = gms.predict([UNKNOWN | {"aspectName": f"status{number % 250}"} for number in range(251)])
    assert ["did you mean" in faults[index].message for index in (0, 249, 250)] == [True, False, True]
