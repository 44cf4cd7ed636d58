"""`check` against what a real server did."""

import pytest

from gate.checks.losses.analysis import analyse
from gate.model.client.document import Document
from gate.run.calibrate.recordings import load_recordings

pytestmark = pytest.mark.xdist_group("judged recordings")  # so that one worker judges them

WAIVED_FOR_GOOD = {
    # What is stored stays, which is all that the write can ask for.
    *(
        "change.create-default-later",
        "change.create-stored",
        "random.1-015",
        "random.1-033",
        "random.1-041",
        "random.1-081",
        "random.1-107",
        "random.1-173",
        "rewrite.key-contradicts",
        "rewrite.key-contradicts-stored",
    ),
    # A refused patch leaves no value to expect.
    *("doubt-property.patch-second-source", "header.patch-version-wrong", "patch-sdk.definition-type"),
    # A later write in the batch of the rejected one is stored, and so is all that the file asks for.
    *("doubt-batch.create-then-upsert", "doubt-batch.refused-then-patch", "doubt-batch.tenth-patch-refused"),
    # The CLI or the schema leaves no room for what is lost.
    *(
        "rewrite.snapshot-foreign-aspect",
        "schema.repeated-key",
        "text.map-discriminator",
        "timeseries.partition-types",
    ),
    *("unknown-field.forwarded", "unknown-field.nested", "unknown-field.point", "unknown-field.upsert"),
    "size.text-3m-replaced",  # stored, and missing only from search
}


def analysis_of(recording, schema):
    return analyse(
        Document.of(recording.file), schema, preload=[Document.of(records) for records in recording.preload]
    )


@pytest.fixture(scope="module")
def judged(schema):
    return [(recording, analysis_of(recording, schema)) for recording in load_recordings()]


def errors(analysis):
    return [finding for finding in analysis.findings if finding.severity == "error"]


def test_every_recording_gets_its_verdict(judged):
    false_alarms = [
        recording.name for recording, analysis in judged if recording.verdict == "pass" and errors(analysis)
    ]
    false_passes = [
        recording.name
        for recording, analysis in judged
        if recording.verdict == "fail" and not analysis.findings
    ]
    assert false_alarms == []
    assert false_passes == []
    assert len(judged) >= 1181


def test_no_fault_is_found_only_by_accident(judged):
    """Advice on something else would give a faulty file its verdict too."""
    of_losses = {"key-contradicts-urn", "overwritten", "property-undefined", "value-lost", "write-refused"}
    unexplained = [
        recording.name
        for recording, analysis in judged
        if recording.verdict == "fail"
        and not errors(analysis)
        and of_losses.isdisjoint(str(finding.code) for finding in analysis.findings)
    ]
    assert unexplained == []


def test_nothing_that_the_server_kept_is_said_to_be_refused(judged):
    said = {
        recording.name: finding.message
        for recording, analysis in judged
        for finding in errors(analysis)
        if recording.outcome == "kept"
        and "The server" in finding.message
        and "ingested again" not in finding.message
    }
    assert said == {}


def test_a_file_without_findings_would_be_read_back_from_the_real_server(judged):
    clean = [
        (recording, analysis) for recording, analysis in judged if recording.steady and not analysis.findings
    ]
    wrong = [
        (recording.name, moment, subject)
        for recording, analysis in clean
        for moment in ("first", "second")
        for subject in find_differing(analysis.expected, recording.states[moment])
    ]
    assert wrong == []
    assert len(clean) > 200


def test_a_loss_that_is_waived_would_still_be_seen_on_the_real_server(judged):
    lost = [
        (recording, analysis)
        for recording, analysis in judged
        if recording.outcome == "lost" and recording.verdict == "fail"
    ]
    unseen = {
        recording.name
        for recording, analysis in lost
        if not any(
            find_differing(analysis.expected, recording.states[moment]) for moment in ("first", "second")
        )
    }
    assert unseen == WAIVED_FOR_GOOD


def test_replaying_only_part_of_a_file_misses_nothing(judged, schema, monkeypatch):
    monkeypatch.setattr("gate.checks.losses.ingestion._may_depend_on_stored_state", lambda _: True)
    for recording, analysis in judged:
        if not recording.name.startswith("size."):
            assert analysis_of(recording, schema).findings == analysis.findings, recording.name


def find_differing(expected, state):
    found = []
    for (urn, name), aspect in expected.aspects.items():
        stored = state["entities"].get(urn, {}).get(name)
        if not stored or aspect.compare(stored["value"]).differences:
            found.append(name)
    for (urn, name), series in expected.series.items():
        if series.compare(state["points"].get(urn, {}).get(name, [])).differences:
            found.append(name)
    for (urn, kind), edges in expected.edges.items():
        if not edges.compare(state["edges"].get(urn, {}).get(kind, [])).matches:
            found.append(kind)
    return found
