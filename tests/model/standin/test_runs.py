"""Listing, showing and rolling back ingestion runs."""

import json
import subprocess

from gate.checks.push.findings import review_push
from gate.checks.push.recording import record_push
from gate.model.client.document import Document
from tests.support.pushes import replayed, state
from tests.support.records import proposal
from tests.support.wire import PRESENT, A, B, C, confined, lineage, wire_proposal

RIPE = "urn:li:tag:ripe"


def named(urn, name):
    return wire_proposal(urn, "datasetProperties", {"name": name, "customProperties": {}, "tags": []})


def roll_back(gms, run, **more):
    return gms.call("/runs?action=rollback", document={"runId": run, "dryRun": False, **more}).json["value"]


def describe(gms, run, **more):
    rows = gms.call("/runs?action=describe", document={"runId": run, "start": 0, "count": 100, **more})
    return [(row["urn"], row["aspectName"]) for row in rows.json["value"]]


def list_runs(gms, **asked):
    return {run["runId"]: run["rows"] for run in gms.call("/runs?action=list", document=asked).json["value"]}


def test_a_rollback_restores_earlier_values_and_soft_deletes_what_the_run_made(server, gms):
    gms.ingest(named(A, "first"), run="one")
    gms.ingest(named(A, "second"), wire_proposal(A, "subTypes", {"typeNames": ["Topic"]}), run="two")
    gms.ingest(named(A, "third"), wire_proposal(RIPE, "tagProperties", {"name": "ripe"}), run="two")
    answer = roll_back(gms, "two")
    assert gms.value(A, "datasetProperties")["name"] == "first"
    assert gms.metadata(A, "datasetProperties")["runId"] == "one"
    assert gms.value(A, "subTypes") is None
    assert sorted(gms.aspects(RIPE)) == ["status", "tagKey"]
    assert gms.value(RIPE, "status") == {"removed": True}
    assert [answer[name] for name in ("aspectsReverted", "entitiesAffected", "entitiesDeleted")] == [3, 2, 1]
    assert server.traffic.removed_aspects == {
        (A, "datasetProperties"),
        (A, "subTypes"),
        (RIPE, "tagProperties"),
    }


def test_a_rollback_is_no_loss_and_its_recording_ends_in_the_same_state(server, gms):
    gms.ingest(named(A, "first"), run="one")
    gms.ingest(named(A, "second"), wire_proposal(RIPE, "tagProperties", {"name": "ripe"}), run="two")
    roll_back(gms, "two")
    recorded = record_push(server)
    assert review_push(server) == []
    assert recorded.notes == []
    assert state(replayed(server, recorded)) == state(server.gms)


def test_a_recording_restates_what_the_rollback_of_a_preloaded_run_restored(server, gms):
    for run in ("one", "two"):
        record = proposal(A, "datasetProperties", {"name": run}) | {"systemMetadata": {"runId": run}}
        server.preload(Document.of([record]))
    roll_back(gms, "two")
    assert gms.value(A, "datasetProperties")["name"] == "one"
    assert state(replayed(server, record_push(server))) == state(server.gms)


def test_a_recording_says_that_a_replay_brings_back_the_default_aspects(server, gms):
    gms.ingest(named(A, "first"), run="one")
    roll_back(gms, "one")
    (note,) = record_push(server).notes
    assert "default aspects" in note


def test_a_hard_rollback_also_deletes_what_other_runs_wrote_to_the_runs_entities(gms):
    gms.ingest(named(A, "first"), run="one")
    gms.ingest(wire_proposal(A, "subTypes", {"typeNames": ["Topic"]}), run="two")
    answer = roll_back(gms, "one", safe=False)
    assert gms.aspects(A) == {}
    assert answer["unsafeEntities"] == [{"urn": A}]
    assert answer["aspectsAffected"] == 1


def test_a_dry_run_changes_nothing(server, gms):
    gms.ingest(wire_proposal(RIPE, "tagProperties", {"name": "ripe"}), run="one")
    before = state(server.gms)
    answer = roll_back(gms, "one", dryRun=True)
    assert [row["aspectName"] for row in answer["aspectRowSummaries"]] == ["tagProperties"]
    assert answer["aspectsReverted"] == 1
    assert state(server.gms) == before


def test_a_rollback_deletes_only_the_runs_points(server, gms):
    for time, run in enumerate(["one", "two"], 1):
        gms.ingest(wire_proposal(A, "datasetProfile", {"timestampMillis": time}), run=run)
    roll_back(gms, "two")
    assert [point["timestampMillis"] for point in gms.points(A, "datasetProfile")] == [1]
    assert [(key, point.run_id) for key, point in server.traffic.removed_points] == [
        ((A, "datasetProfile"), "two")
    ]


def test_an_unchanged_write_is_rolled_back_by_neither_run(gms):
    gms.ingest(wire_proposal(A, "status", PRESENT), run="zero")
    for run in ("one", "two"):
        gms.ingest(named(A, "same"), run=run)
    assert describe(gms, "one") == [(A, "datasetProperties")]
    assert describe(gms, "two") == []
    assert [roll_back(gms, run)["aspectsReverted"] for run in ("one", "two")] == [0, 0]


def test_restored_lineage_keeps_the_edges_of_the_value_that_was_undone(gms):
    gms.ingest(wire_proposal(A, "upstreamLineage", lineage(B)), run="one")
    gms.ingest(wire_proposal(A, "upstreamLineage", lineage(C)), run="two")
    roll_back(gms, "two")
    assert gms.value(A, "upstreamLineage") == lineage(B)
    assert gms.targets(A, "DownstreamOf") == [B, C]


def test_a_soft_deleted_run_is_listed_and_shown_only_on_request(gms):
    tags = [wire_proposal(f"{RIPE}{number}", "status", {"removed": True}) for number in range(3)]
    gms.ingest(*tags, run="one")
    assert "one" not in list_runs(gms)
    assert list_runs(gms, includeSoft=True)["one"] == 6
    assert describe(gms, "one") == []
    assert len(describe(gms, "one", includeSoft=True)) == 6


def test_only_the_ten_largest_runs_are_listed(gms):
    gms.ingest(named(A, "large"), run="large")
    gms.ingest(named(A, "small"), run="small")
    runs = list_runs(gms)
    assert len(runs) == 10
    assert runs["large"] == 4
    assert "small" not in runs


def test_the_writes_without_a_run_id_cannot_be_rolled_back(gms):
    asked = {"runId": "no-run-id-provided", "dryRun": False}
    assert gms.call("/runs?action=rollback", document=asked).status == 400


def test_the_official_cli_lists_shows_and_rolls_back_a_run(sdk, server, gms, tmp_path):
    gms.ingest(named(A, "first"), run="harvest")
    commands = [
        ["list-runs"],
        ["show", "--run-id", "harvest"],
        ["rollback", "--run-id", "harvest", "--force"],
    ]
    # One process runs all three, because the CLI takes seconds to start.
    script = """
import json, sys
from datahub.cli.ingest_cli import ingest
for arguments in json.loads(sys.argv[1]):
    ingest(arguments, standalone_mode=False)
"""
    done = subprocess.run(
        [sdk.python, "-c", script, json.dumps(commands)],
        cwd=tmp_path,
        env=confined(tmp_path, server.url),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "| harvest " in done.stdout
    assert "| datasetKey " in done.stdout
    assert "rolled back 4 aspects" in done.stdout
    assert gms.value(A, "status") == {"removed": True}
    assert review_push(server) == []


def test_a_run_is_shown_although_its_time_is_no_number(gms):
    envelope = {"value": PRESENT, "systemMetadata": {"runId": "one", "lastObserved": "yesterday"}}
    assert gms.call(f"/openapi/v3/entity/tag/{RIPE}/status", document=envelope).status == 200
    assert describe(gms, "one") == [(RIPE, "status"), (RIPE, "tagKey")]
