"""The index returns at most 10,000 rows at a time, and counts no further. Every row must still be read."""

import pytest

from gate.findings import GateError
from gate.model.standin import Response
from tests.run.readback.rig import topic
from tests.support.faulty import route
from tests.support.records import proposal
from tests.support.sample import write_json

WIDE = topic("wide")
SCROLL = "/openapi/v3/relationship/scroll"


def lineage(count):
    upstreams = [{"dataset": topic(number), "type": "COPY"} for number in range(count)]
    return [proposal(WIDE, "upstreamLineage", {"upstreams": upstreams})]


def stop_counting(server):
    server.edit_page(WIDE, "DownstreamOf", lambda page: page.update(total=min(page["total"], 10_000)))


def test_10001_upstreams_are_rehearsed(gms_gate, tmp_path):
    outcome = gms_gate("rehearse", "--file", write_json(tmp_path / "wide.json", lineage(10_001)))
    outcome.assert_passed("rehearsed")
    assert outcome.summary["variants"][0]["relationships"] == 10_001


@pytest.mark.parametrize(
    ("count", "change", "observed"),
    [
        (10_000, {"add": [(WIDE, "DownstreamOf", topic("extra"))]}, topic("extra")),
        (10_002, {"remove": [(WIDE, "DownstreamOf", topic(0))]}, "absent"),
    ],
    ids=["one too many", "one too few"],
)
def test_one_wrong_edge_is_seen_where_the_count_has_stopped(rig, clock, count, change, observed):
    rig.lag_is_exact = True
    stop_counting(rig.stand_in)
    reader = rig.ingest(lineage(count))
    clock.sleep(1)
    rig.stand_in.change_graph(**change)
    [finding] = reader.read_index(rig).findings
    assert finding.observed == observed


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ({}, "not a page"),
        ({"results": [{"relationshipType": "Consumes"}]}, "not asked for"),
        (
            {
                "results": [
                    {
                        "relationshipType": "DownstreamOf",
                        "source": {"urn": WIDE},
                        "destination": {"urn": WIDE},
                    }
                ],
                "scrollId": "again",
            },
            "an earlier page",
        ),
    ],
)
def test_a_bad_page_of_a_scroll(rig, page, words):
    rig.stand_in.edit_page(WIDE, "DownstreamOf", lambda first: first.update(total=10_000))
    rig.stand_in.answer(route(SCROLL), lambda *_: Response.json(page))
    with pytest.raises(GateError, match=words):
        rig.ingest(lineage(1)).read_index(rig)


def test_a_long_series_is_read_whole_though_a_page_ends_among_points_of_one_time(rig, clock):
    values = [{"timestampMillis": 1_700_000_000_000 + n // 3, "messageId": str(n)} for n in range(10_010)]
    rig.send([proposal(WIDE, "datasetProfile", value) for value in values])
    clock.sleep(1)
    stored = rig.gms.get_points(WIDE, "dataset", "datasetProfile")
    assert sorted(int(point["messageId"]) for point in stored) == list(range(10_010))
