"""A rehearsal whose embedded stand-in dies does not pass, and does not blame the producer."""

import pytest

from gate.model.standin import StandIn
from gate.run import embedded
from gate.run.readback.reader import Reader
from gate.run.steps import verifying

pytestmark = [pytest.mark.fault("server-down"), pytest.mark.usefixtures("shared_transit")]


@pytest.fixture
def stand_ins(monkeypatch):
    made = []

    def make(schema):
        made.append(StandIn(schema))
        return made[-1]

    monkeypatch.setattr(embedded, "StandIn", make)
    return made


def errors(outcome):
    return [each["message"] for each in outcome.summary["findings"] if each["severity"] == "error"]


@pytest.mark.parametrize("part", ["listener", "consumers"])
def test_it_stops_after_the_last_read(gms_gate, small_file, stand_ins, monkeypatch, part):
    snapshot = verifying.Round.build_snapshot

    def after_its_end(*arguments):
        (stand_ins[0].hang_up if part == "listener" else stand_ins[0].consumers.stop)()
        return snapshot(*arguments)

    monkeypatch.setattr(verifying.Round, "build_snapshot", after_its_end)
    outcome = gms_gate("rehearse", "--file", small_file)
    outcome.assert_rejected("server-down", 3, "compare")
    assert errors(outcome) == ["the embedded stand-in has stopped"]


def test_a_write_that_it_loses_for_lack_of_memory_is_not_the_producers(gms_gate, small_file, consumer_is):
    def run_out(_stand_in, _batch):
        raise MemoryError

    consumer_is(run_out)
    outcome = gms_gate("rehearse", "--file", small_file)
    outcome.assert_rejected("server-down", 3)
    [message] = errors(outcome)
    assert "ran out of memory" in message


def test_what_was_read_just_before_it_stopped_is_not_held_against_the_producer(
    gms_gate, small_file, stand_ins, monkeypatch
):
    aspects = Reader.read_aspects

    def from_a_dying_server(*arguments):
        stand_ins[0].drain()
        stand_ins[0].reset()
        reading = aspects(*arguments)
        assert reading.findings
        stand_ins[0].stop()
        return reading

    monkeypatch.setattr(Reader, "read_aspects", from_a_dying_server)
    outcome = gms_gate("rehearse", "--file", small_file)
    outcome.assert_rejected("server-down", 3, "aspects")
    assert errors(outcome) == ["the embedded stand-in has stopped"]


def test_a_loss_that_is_seen_only_after_a_failed_read_still_decides_the_status(
    gms_gate, small_file, consumer_is, monkeypatch
):
    def stop(server, _step):
        server._stand_in.stop()
        return []

    consumer_is(lambda _stand_in, _batch: [])
    monkeypatch.setattr(embedded.EmbeddedServer, "diagnostics", stop)
    outcome = gms_gate("rehearse", "--file", small_file)
    outcome.assert_rejected("server-down", 3, "diagnostics")
    assert "error[aspect-missing]" in outcome.text
