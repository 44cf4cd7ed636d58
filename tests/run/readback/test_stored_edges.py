"""Servers whose graph or timeseries index differs from what the file states."""

import pytest

from tests.support.records import proposal
from tests.support.sample import BOARDINGS, JOB, NOTICES, PUBLIC, SCANS, SINK, fault, write_json


def with_edge(*edge):
    return lambda server: server.after_indexing(1, lambda: server.change_graph(add=[edge]))


def rows(change):
    def edit(page):
        page["relationships"] = change(page["relationships"])
        page["count"] = page["total"] = len(page["relationships"])

    return lambda server: server.edit_page(JOB, "Consumes", edit)


@pytest.mark.parametrize(
    ("code", "spoil", "source", "target"),
    [
        fault("missing", "edge-missing", rows(lambda found: []), JOB, SCANS),
        fault("duplicate", "edge-duplicate", rows(lambda found: found * 2), JOB, SCANS),
        fault("extra-output-of-a-sink", "edge-extra", with_edge(SINK, "Produces", NOTICES), SINK, NOTICES),
        fault("transitive", "edge-extra", with_edge(SINK, "Consumes", BOARDINGS), SINK, BOARDINGS),
        fault("self", "edge-extra", with_edge(JOB, "Consumes", JOB), JOB, JOB),
        fault("stale", "edge-extra", with_edge(JOB, "Produces", PUBLIC), JOB, PUBLIC),
    ],
)
def test_an_edge_set_must_be_exact(rehearse, faulty_server, code, spoil, source, target):
    faulty_server(spoil)
    [finding] = rehearse().assert_rejected(code, 1, "relationships")
    assert finding["urn"] == source
    assert target in (finding["expected"], finding["observed"])


@pytest.fixture
def tagged_and_profiled(gms_gate, tmp_path):
    records = [
        proposal(SCANS, "globalTags", {"tags": [{"tag": "urn:li:tag:ferry"}]}),
        proposal(SCANS, "datasetProfile", {"timestampMillis": 1, "rowCount": 7}),
    ]
    profile = tmp_path / "profile.toml"
    profile.write_text('schema_version = 1\nname = "short"\ndeadlines.relationships = 1')
    return lambda *flags: gms_gate(
        "rehearse", "--file", write_json(tmp_path / "f.json", records), "--profile", profile, *flags
    )


@pytest.mark.fault("point-differs")
@pytest.mark.fault("relationship-differs")
def test_a_lost_index_batch_is_found_with_the_servers_reason(tagged_and_profiled, faulty_server):
    def spoil(server):
        server.index = lambda: server.journal.write("ERROR", "Failed to execute hook: disk is full")

    faulty_server(spoil)
    outcome = tagged_and_profiled()
    outcome.assert_rejected("point-differs", 1, "relationships")
    outcome.assert_rejected("relationship-differs", 1, "relationships")
    assert "disk is full" in outcome.text


def test_a_check_beyond_the_specification_can_be_allowed_and_is_then_not_counted(
    tagged_and_profiled, faulty_server
):
    faulty_server(
        lambda s: s.edit_page(SCANS, "TaggedWith", lambda page: page.update(relationships=[], total=0))
    )
    outcome = tagged_and_profiled("--allow", "relationship-differs")
    outcome.assert_passed("rehearsed")
    summary = outcome.summary
    assert {(found["code"], found["allowed"]) for found in summary["findings"]} == {
        ("relationship-differs", True)
    }
    assert summary["variants"][0]["relationships"] == 0
    assert summary["variants"][0]["points"] == 1
    assert any("relationship-differs" in gap for gap in summary["not_claimed"])
