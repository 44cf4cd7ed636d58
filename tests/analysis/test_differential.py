"""Holds the gate's own reading of records against the pinned SDK's."""

import json
import os
import random
import subprocess
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest

from gate._analysis.analysis import analyse
from gate._analysis.walk import SHAPE_CODES
from gate._codes import Code, GateError
from gate._files.document import parse
from gate._sdk.transit import transit_findings
from tests.analysis.generated import mutated, urn_of, value_of
from tests.analysis.records import AVRO, as_text, file_bytes, proposal, status, tags

ENV = {"PATH": os.defpath, "DATAHUB_TELEMETRY_ENABLED": "false", "GMS_GATE_PEER": ""}


@pytest.fixture
def both_readings(sdk, schema, tmp_path):
    def call(records, tamper=lambda analysis: None):
        file = tmp_path / "metadata.json"
        file.write_bytes(file_bytes(records))
        analysis = analyse(parse(file.read_bytes(), file.name), schema)
        tamper(analysis)
        return analysis, transit_findings(sdk, file, analysis, env=ENV, seconds=300)

    return call


@pytest.fixture(scope="module")
def whole_model(schema):
    """A well-formed record for every aspect, and three for every kind of snapshot."""
    seeded, records = random.Random(1), []
    holders = {name: kind for kind, entity in schema.entities.items() for name in entity.aspects}
    for name, kind in sorted(holders.items()):
        record = proposal(name, value_of(schema, schema.aspects[name].type, seeded), urn_of(schema, kind))
        records.append(record if record["aspect"]["json"] and len(records) % 4 else as_text(record))
    for tag, declared in 3 * [*schema.event.fields["proposedSnapshot"].type.members.items()]:
        snapshot = value_of(schema, declared, seeded, AVRO)
        records.append({"proposedSnapshot": {tag.replace("com.linkedin.", AVRO): snapshot}})
    return records


@pytest.fixture(scope="module")
def corpus(shared):
    files = sorted((shared / "corpus").glob("*.json"))
    return [record for file in files for record in parse(file.read_bytes(), file.name).records]


def assert_no_silent_disagreement(analysis, disagreements):
    """The SDK differs only where the gate fails the record for it, and the reverse."""
    errors = defaultdict(list)
    for finding in analysis.findings:
        errors[finding.record].append(finding)
    for disagreement in disagreements:
        explained = [
            finding
            for finding in errors[disagreement.record]
            if not finding.code.waivable
            or finding.message.startswith(("the CLI takes", "the entity's URN does not start"))
            or str(finding.path).startswith("$.aspects[")
        ]
        assert explained, disagreement
    differing = {disagreement.record for disagreement in disagreements}
    forwarded = {proposal.record for proposal in analysis.proposals if proposal.verbatim}
    for finding in analysis.findings:
        if finding.code in SHAPE_CODES and finding.record not in differing | forwarded:
            # The SDK passes a boolean for a number, and ignores a scalar's tag; the server does neither.
            assert finding.observed == "true" or finding.path.endswith((".string", ".double")), finding


def test_every_aspect_and_snapshot_is_sent_as_foreseen(both_readings, whole_model):
    analysis, disagreements = both_readings(whole_model)
    assert disagreements == []
    assert analysis.records == len(whole_model) > 300
    assert [finding for finding in analysis.findings if not finding.code.waivable] == []


def test_the_corpus_is_sent_as_foreseen(both_readings, corpus):
    analysis, disagreements = both_readings(corpus)
    assert disagreements == []
    assert analysis.records == len(corpus)


@pytest.mark.parametrize("source", ["whole_model", "corpus"])
def test_mutated_records_are_judged_as_the_sdk_judges_them(both_readings, request, source):
    seeded = random.Random(2)
    small = [record for record in request.getfixturevalue(source) if len(json.dumps(record)) < 5000]
    analysis, disagreements = both_readings([mutated(seeded.choice(small), seeded) for _ in range(1500)])
    assert_no_silent_disagreement(analysis, disagreements)
    assert 150 < len({disagreement.record for disagreement in disagreements}) < 1350
    for aspect in analysis.expected.aspects.values():
        assert aspect.compare(aspect.foreseen).differences == []


def test_whatever_the_sdks_patch_builders_write_is_understood(sdk, analysed):
    script = Path(__file__).with_name("sdk_patches.py")
    made = subprocess.run([sdk.python, "-I", script], env=ENV, capture_output=True, check=True, timeout=120)
    analysis = analysed(*json.loads(made.stdout))
    assert analysis.findings == []
    assert len(analysis.expected.aspects) == 15
    stated = {(edges.type, len(edges.targets)) for edges in analysis.expected.edges.values()}
    assert {("Consumes", 2), ("Produces", 1), ("DownstreamOf", 2), ("AssociatedWith", 1)} <= stated


def test_a_wrong_forecast_is_reported_with_its_place(both_readings):
    def tamper(analysis):
        analysis.proposals[1] = replace(analysis.proposals[1], value={"tags": []})
        analysis.proposals[2] = replace(analysis.proposals[2], entity_type="chart")
        del analysis.proposals[3]

    _, found = both_readings([status(), tags("a"), status(), status(), {"aspect": None}], tamper)
    assert {finding.code for finding in found} == {Code.SDK_REWRITE}
    assert [(finding.record, finding.line, finding.path) for finding in found] == [
        (1, 3, "$.tags[0]"),
        (2, 4, "$.entityType"),
        (3, 5, None),
        (4, 6, None),
    ]
    assert "missing required field" in found[-1].output


def test_an_sdk_that_cannot_finish_is_no_pass(sdk, analysed, tmp_path):
    with pytest.raises(GateError) as raised:
        transit_findings(sdk, tmp_path / "absent.json", analysed(status()), env=ENV, seconds=0.01)
    assert raised.value.findings[0].code is Code.OUT_OF_TIME
