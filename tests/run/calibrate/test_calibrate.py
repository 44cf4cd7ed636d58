"""`gms-gate calibrate`, on the stand-in and on stand-ins that differ from the recorded server."""

import json
from dataclasses import replace

import pytest

from gate.model.standin import Response
from gate.run.calibrate import replay
from gate.run.calibrate.agreement import BY_CHANCE
from gate.run.calibrate.recordings import load_recordings
from tests.support.faulty import route

RECORDINGS = {recording.name: recording for recording in load_recordings()}


@pytest.fixture
def calibrate(gms_gate, tmp_path):
    def call(*names):
        only = [f"--only={name}" for name in names]
        outcome = gms_gate("calibrate", "--stand-in", "--output", tmp_path / "report.json", *only)
        return outcome, json.loads((tmp_path / "report.json").read_bytes())

    return call


def test_the_stand_in_agrees_with_every_steady_recording_at_the_first_try(calibrate):
    outcome, report = calibrate()
    outcome.assert_passed()
    agreeing = len(RECORDINGS) - len(report["differing"])
    assert f"{agreeing:,} of {len(RECORDINGS):,} recordings agree with the stand-in" in outcome.out
    assert report["format"] == 2
    assert report["server"] == "stand-in"
    assert report["complete"] is True
    assert report["recordings"] == len(RECORDINGS)
    assert report["agreed_only_alone"] == []
    assert {each["name"] for each in report["differing"] if RECORDINGS[each["name"]].steady} == set(BY_CHANCE)
    assert not any(each["steady"] for each in report["differing"])


def in_shared_batches(server):
    """As on Kafka, what is sent in one burst is consumed, and lost, together."""
    submit, burst = server.consumers.submit, []

    def flush(request):
        with server.lock:
            if burst and "ingestProposal" not in request.query:
                submit(burst.copy())
                burst.clear()
        return respond(request)

    server.consumers.submit = burst.extend
    respond, server.respond = server.respond, flush


def test_recorded_losses_take_no_other_recording_with_them(calibrate, faulty_server):
    faulty_server(in_shared_batches)
    outcome, report = calibrate("value-urn", "sibling")
    outcome.assert_passed()
    assert report["agreed_only_alone"] == []
    assert (
        sum(each.outcome == "lost" for name, each in RECORDINGS.items() if name.startswith("value-urn")) > 1
    )


@pytest.mark.fault("recording-differs")
def test_a_new_loss_is_listed_with_its_cause_and_without_its_bystanders(calibrate, faulty_server):
    culprit = RECORDINGS["sibling.one-dbt-upstream"]

    def spoil(server):
        def broken(proposal):
            is_guilty = proposal.urn in culprit.urns and proposal.aspect == "upstreamLineage"
            return replace(proposal, value={}, proven=False) if is_guilty else proposal

        honest, server.consume = server.consume, lambda batch: honest(list(map(broken, batch)))
        in_shared_batches(server)

    faulty_server(spoil)
    outcome, report = calibrate("sibling")
    outcome.assert_rejected("recording-differs", 1)
    [differing] = report["differing"]
    assert differing["name"] == culprit.name
    assert report["complete"] is True
    subjects = {
        each["subject"].split()[0]
        for each in differing["differences"]
        if each["observed"] in ("absent", "[]")
    }
    assert subjects >= {"upstreamLineage", "DownstreamOf"}
    assert differing["log"][0].startswith("MCP Processor Error")
    assert len(report["agreed_only_alone"]) == 6
    assert "6 of 7 recordings agree" in outcome.out


@pytest.mark.fault("recording-differs")
def test_other_answers_lost_points_and_unreadable_entities_differ(calibrate, faulty_server):
    def spoil(server):
        [token] = {urn.split(",")[1][:8] for urn in RECORDINGS["sibling.by-patch"].urns}
        server.answer(lambda request: token in request.path, lambda *_: Response(500))
        server.answer(route("/aspects"), lambda _, answer: Response(400) if answer.status == 422 else answer)
        server.edit(
            lambda request: "Timeseries" in request.query, lambda found: found["value"].update(values=[])
        )

    faulty_server(spoil)
    refused = next(name for name, each in RECORDINGS.items() if each.sends["first"].statuses == [422])
    names = ["sibling.by-patch", "timeseries.collide", refused]
    outcome, report = calibrate(*names, "sibling.own-stored")
    outcome.assert_rejected("recording-differs", 1)
    assert {each["name"] for each in report["differing"]} == set(names)


@pytest.mark.fault("consumers-lagging")
@pytest.mark.parametrize("name", ["sibling.by-patch", "governance.product-of-tag"], ids=["together", "alone"])
def test_a_stalled_server_leaves_an_unfinished_report(calibrate, faulty_server, monkeypatch, name):
    monkeypatch.setattr(replay, "_STALL_SECONDS", 0.2)
    faulty_server(lambda server: server.on_ingestion(1, lambda honest, batch: server.stopping.wait() and []))
    outcome, report = calibrate(name)
    outcome.assert_rejected("consumers-lagging", 3)
    assert report["complete"] is False
    assert report["differing"] == []
    assert list(report["logs"]) == ["variants/together/stand-in.log"]
    assert "agree" not in outcome.out


@pytest.mark.fault("usage")
@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--only=siblings"], "did you mean `sibling`"),
        (["--lock=mirror.json"], "starts no stack"),
        (["--output=notes.txt"], "is not a calibration"),
        (["--output=."], "is not a calibration"),
        (["--output=absent/report.json"], "not a folder that you can write to"),
    ],
)
def test_a_wrong_invocation_is_refused_before_any_work(gms_gate, tmp_path, monkeypatch, flags, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    outcome = gms_gate("calibrate", "--stand-in", *flags)
    outcome.assert_rejected("usage", 2)
    assert words in outcome.text
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
