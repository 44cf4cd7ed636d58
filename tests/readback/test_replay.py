"""The CLI returns before a replay is processed, so a careless second read-back would pass anything."""

import pytest

from gate._standin import Edge
from tests.support import FLOW, JOB, NOTICES, SCANS, proposal, write_json


def late_replay(after):
    """Processes the replay only once the gate reads, and calls `after(server)` a moment later."""

    def spoil(server):
        def consume(honest, batch):
            server.when_the_cli_has_returned()
            changes = honest(batch)
            server.stopping.wait(0.5)
            after(server)
            return changes

        server.on_ingestion(2, consume)

    return spoil


def test_a_replay_that_is_only_late_passes(rehearse, faulty_server):
    faulty_server(late_replay(lambda server: None))
    rehearse(deadlines="").assert_passed("rehearsed")


@pytest.mark.fault("aspect-differs")
def test_a_value_corrupted_a_moment_after_the_run_ids_changed(rehearse, faulty_server):
    def corrupt(server):
        row = server.store.row(FLOW, "dataFlowInfo")
        server.store.put(FLOW, "dataFlowInfo", row._replace(value=row.value | {"name": "other"}))

    faulty_server(late_replay(corrupt))
    rehearse().assert_rejected("aspect-differs", 1, "replay-settle")


@pytest.mark.fault("edge-missing")
def test_an_edge_lost_a_moment_after_the_cli_returned(rehearse, faulty_server):
    def lose(server):
        server.index = lambda changes: server.graph.remove(Edge(JOB, "Consumes", SCANS))

    faulty_server(late_replay(lose))
    rehearse().assert_rejected("edge-missing", 1, "replay-relationships")


@pytest.mark.fault("edge-extra")
def test_an_edge_added_by_a_slow_indexer(rehearse, faulty_server):
    def add(server):
        server.index = lambda changes: (
            server.stopping.wait(0.5) or server.graph.add(Edge(JOB, "Consumes", NOTICES))
        )

    faulty_server(late_replay(add))
    rehearse(deadlines="[deadlines]\nrelationships = 2.5").assert_rejected(
        "edge-extra", 1, "replay-relationships"
    )


@pytest.mark.fault("replay-unprocessed")
def test_a_replay_that_is_never_processed(rehearse, faulty_server):
    faulty_server(lambda server: server.on_ingestion(2, lambda honest, batch: []))
    outcome = rehearse()
    assert len(outcome.assert_rejected("replay-unprocessed", 1, "replay-aspects")) == 15
    assert outcome.summary["variants"][0]["signals"]["replay_run_ids"] == "not observed"


@pytest.mark.fault("consumers-lagging")
def test_an_indexer_that_never_drains(rehearse, faulty_server):
    faulty_server(lambda server: setattr(server, "index", lambda changes: server.stopping.wait()))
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
