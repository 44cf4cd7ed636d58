"""With every loss of a recorded file accepted, a read-back passes on what the real server stored."""

from gate.checks.losses.accepted import expect_accepted_losses, leave_out_refused
from gate.checks.losses.analysis import analyse
from gate.model.client.document import Document
from gate.run.calibrate.recordings import load_recordings


def test_no_accepted_loss_of_a_recording_fails_again(schema):
    wrong = []
    compared_with_gms = 0
    for recording in load_recordings():
        is_large = len(recording.line) > 60_000 or "<<" in recording.line
        if recording.verdict != "fail" or is_large:
            continue
        preload = [Document.of(records) for records in recording.preload]
        analysis = analyse(Document.of(recording.file), schema, preload=preload)
        accepted = {(found.urn, found.aspect) for found in analysis.findings if found.severity == "error"}
        if not accepted:  # Timing decides, and an accepted warning excuses no loss.
            continue
        [remainder], left_out = leave_out_refused(analysis, accepted, [])
        if left_out:  # No server was sent the remainder, so the model stands in.
            analysis = analyse(Document.of(remainder.values()), schema, preload=preload)
        expected = expect_accepted_losses(analysis.expected, analysis, accepted)
        for moment, ingestion in zip(("first", "second"), analysis.ingestions, strict=True):
            for (urn, name), aspect in expected.aspects.items():
                stored = ingestion.server.store.value(urn, name)
                if not left_out:
                    stored = recording.states[moment]["entities"].get(urn, {}).get(name, {}).get("value")
                    compared_with_gms += 1
                if stored is None or aspect.compare(stored).differences:
                    wrong.append((recording.name, moment, name))
    assert wrong == []
    assert compared_with_gms > 50  # so that the filters above cannot leave nothing to compare
