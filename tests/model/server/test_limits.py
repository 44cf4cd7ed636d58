"""Both sides of each limit and precondition, and what a request refuses before it looks at a value."""

from datetime import datetime, timezone

import pytest

from gate.model.schema.proposal import JSON_PATCH, NotJson, Proposal
from gate.model.server import limits
from gate.model.server.faults import Reach
from tests.model.server.replay import NOW
from tests.support.records import CRATES, YIELD, add, dataset, point, proposal, status

POINT = {"aspect": "datasetProfile", "value": {"timestampMillis": 1}}


def sent(urn=CRATES, **fields):
    """Return a proposal as it reaches the server, with fields that the CLI itself would not send."""
    usual = {"entity_type": "dataset", "aspect": "status", "value": {"removed": False}, "proven": True}
    return Proposal(urn, **usual | fields)


@pytest.mark.parametrize(
    ("odd", "answer", "queued"),
    [
        (sent(size=limits.VALUE_BYTES), 200, 2),
        (sent(size=limits.VALUE_BYTES + 1), 500, 1),
        (sent(size=limits.STRING_CHARACTERS - 1), 500, 1),
        (sent(size=limits.STRING_CHARACTERS), 400, 0),
        (sent(change_type="MERGE"), 400, 0),
        (sent(content_type=JSON_PATCH), 400, 0),
        (sent(change_type="PATCH", value=[add("/removed", True)], content_type="text/plain"), 400, 0),
        (sent(change_type="PATCH", value=NotJson("wide", 400), proven=False), 400, 0),
        (sent(change_type="PATCH", value=NotJson("cut off"), proven=False), 200, 2),
        (sent(change_type="CREATE", **POINT), 500, 0),
        (sent(entity_type="chart"), 422, 0),
        (sent(aspect="chartInfo"), 422, 0),
    ],
)
def test_the_answer_to_a_request_after_a_sound_proposal_of_the_same_entity(gms, odd, answer, queued):
    receipt = gms.accept([sent(), odd])
    assert receipt.status == answer
    assert len(receipt.queued) == queued


def test_the_earliest_check_gives_the_status(gms):
    faulty = [sent(aspect="chartInfo"), sent(change_type="CREATE", **POINT), sent(change_type="MERGE")]
    assert [gms.accept(faulty[:count]).status for count in (1, 2, 3)] == [422, 500, 400]


def test_a_point_too_large_for_kafka_keeps_back_all_but_points(gms):
    other = sent(YIELD)
    large = sent(size=limits.MESSAGE_BYTES, **POINT)
    request = [other, large]
    predicted = gms.fork()
    receipt = gms.accept(request)
    assert receipt.status == 500
    assert receipt.queued == [large]
    assert receipt.refusal.bystanders == [other]
    assert len(predicted.ingest([request])) == 1
    assert predicted.store.value(YIELD, "status")
    assert predicted.timeseries.series == {}


def test_a_synchronous_write_passes_kafka_only_as_a_point(gms):
    assert gms.write([sent(size=limits.MESSAGE_BYTES)]).status == 200
    assert gms.write([sent(size=limits.MESSAGE_BYTES, **POINT)]).status == 500


def test_a_dropped_urn_has_no_bystanders(gms):
    (fault,) = gms.predict([status(dataset("a(b)")), status()])
    assert fault.reach == Reach.SKIPPED
    assert fault.bystanders == []


@pytest.mark.parametrize(("length", "points"), [(limits.TERM_BYTES, 1), (limits.TERM_BYTES + 1, 0)])
@pytest.mark.parametrize(
    "record",
    [
        lambda text: point(messageId=text),
        # An array is indexed as its JSON, in which brackets and quotes take four bytes.
        lambda text: proposal(
            CRATES, "datasetUsageStatistics", {"timestampMillis": 1, "topSqlQueries": [text[4:]]}
        ),
    ],
)
def test_an_indexed_text_of_a_point_at_its_limit(gms, record, length, points):
    _, faults = gms.send(record("x" * length))
    assert len(gms.timeseries.series) == points
    assert len(faults) == 1 - points


@pytest.mark.parametrize(
    ("header", "offset", "stored", "change", "is_kept"),
    [
        ("If-Modified-Since", -1, True, "UPSERT", True),
        ("If-Modified-Since", 0, True, "UPSERT", False),
        ("If-Modified-Since", -1, False, "UPSERT", False),
        ("If-Unmodified-Since", 0, True, "UPSERT", True),
        ("If-Unmodified-Since", -1, True, "UPSERT", False),
        ("If-Unmodified-Since", -1, False, "UPSERT", True),
        ("If-Modified-Since", -1, True, "CREATE", False),
        ("If-Unmodified-Since", 1, True, "UPDATE", True),
    ],
)
def test_a_time_precondition_counts_milliseconds(gms, header, offset, stored, change, is_kept):
    gms.assert_stores(status(CRATES if stored else YIELD))
    moment = datetime.fromtimestamp((NOW + offset) / 1000, timezone.utc).isoformat(timespec="milliseconds")
    _, faults = gms.send(
        proposal(CRATES, "status", {"removed": True}, change=change, headers={header: moment})
    )
    assert [fault.status for fault in faults] == ([] if is_kept else [412])
    assert gms.store.is_removed(CRATES) == is_kept
