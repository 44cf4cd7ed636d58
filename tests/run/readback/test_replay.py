"""The CLI returns before a replay is processed, so a careless second read-back would pass anything."""

import pytest

from tests.support.faulty import route
from tests.support.records import proposal
from tests.support.sample import FLOW, JOB, NOTICES, SCANS, write_json


@pytest.fixture
def late_replay(faulty_server, clock):
    """The consumer needs 15 s for the file. `late_replay(act)` has the indexer `act` after the second."""

    def arrange(act):
        def spoil(server):
            clock.pace(server)
            server.after_indexing(2, lambda: act(server))

        clock.rate = 1
        faulty_server(spoil)

    return arrange


def test_a_replay_that_is_only_late_passes(rehearse, late_replay, clock):
    late_replay(lambda server: None)
    rehearse(deadlines="").assert_passed("rehearsed")
    assert clock.time > 30


@pytest.mark.fault("aspect-differs")
def test_a_value_corrupted_a_moment_after_the_run_ids_changed(rehearse, faulty_server, clock):
    def spoil(server):
        def corrupt(request, response):
            if server.ingestions == 2:
                server.change_value(FLOW, "dataFlowInfo", name="other")
            return response

        clock.pace(server)
        server.answer(route("/openapi/operations/messaging/mcl/"), corrupt)

    faulty_server(spoil)
    rehearse(deadlines="").assert_rejected("aspect-differs", 1, "replay-settle")


@pytest.mark.fault("edge-missing")
def test_an_edge_lost_long_after_the_cli_returned(rehearse, late_replay):
    late_replay(lambda server: server.change_graph(remove=[(JOB, "Consumes", SCANS)]))
    rehearse(deadlines="").assert_rejected("edge-missing", 1, "replay-relationships")


@pytest.mark.fault("edge-extra")
def test_an_edge_added_by_a_slow_indexer(rehearse, faulty_server):
    def spoil(server):
        def add():
            server.stopping.wait(0.5)
            server.change_graph(add=[(JOB, "Consumes", NOTICES)])

        server.after_indexing(2, add)

    faulty_server(spoil)
    rehearse(deadlines="").assert_rejected("edge-extra", 1, "replay-relationships")


@pytest.mark.fault("replay-unprocessed")
def test_a_replay_that_is_never_processed(rehearse, faulty_server):
    faulty_server(lambda server: server.on_ingestion(2, lambda honest, batch: []))
    outcome = rehearse()
    assert len(outcome.assert_rejected("replay-unprocessed", 1, "replay-aspects")) == 15
    assert outcome.summary["variants"][0]["signals"]["replay_run_ids"] == "not observed"


@pytest.mark.fault("consumers-lagging")
def test_an_indexer_that_never_drains(rehearse, faulty_server):
    faulty_server(lambda server: setattr(server, "index", lambda: server.stopping.wait() and []))
    rehearse().assert_rejected("consumers-lagging", 3, "settle")


@pytest.mark.fault("replay-changed")
def test_no_allow_lets_a_replay_change_the_result(gms_gate, faulty_server, tmp_path):
    def spoil(server):
        def edit(page):
            page["relationships"] = page["relationships"] if server.ingestions == 1 else []
            page["total"] = len(page["relationships"])

        server.edit_page(SCANS, "TaggedWith", edit)

    faulty_server(spoil)
    file = write_json(
        tmp_path / "f.json", [proposal(SCANS, "globalTags", {"tags": [{"tag": "urn:li:tag:ferry"}]})]
    )
    profile = tmp_path / "profile.toml"
    profile.write_text('schema_version = 1\nname = "short"\ndeadlines.relationships = 1')
    outcome = gms_gate("rehearse", "--file", file, "--profile", profile, "--allow", "relationship-differs")
    outcome.assert_rejected("replay-changed", 1, "compare")


@pytest.mark.usefixtures("shared_transit")
def test_the_snapshots_hash_depends_on_the_values(gms_gate, tmp_path):
    def snapshot_hash(description):
        records = [proposal(SCANS, "datasetProperties", {"description": description})]
        outcome = gms_gate("rehearse", "--file", write_json(tmp_path / f"{description}.json", records))
        outcome.assert_passed()
        return outcome.summary["variants"][0]["snapshot_sha256"]

    assert snapshot_hash("a") != snapshot_hash("b")
