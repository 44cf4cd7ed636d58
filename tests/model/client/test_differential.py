"""Compare the gate's reading of records with the pinned SDK's, and its fast path with its slow one."""

import json
import random
from collections import defaultdict
from dataclasses import replace

import pytest

from gate.findings import Code, GateError
from gate.model.client.confirmation import compare_with_sdk
from gate.model.client.document import parse, read
from gate.model.client.quick_rebuild import QuickRebuild
from gate.model.client.recognition import explain_missing_wrapper
from gate.model.client.sending import send
from gate.model.schema.conform import conform, conform_slowly
from gate.model.schema.proposal import NotJson
from gate.model.schema.shortcut import Unusual
from gate.model.sdk.transit import rebuild_with_sdk
from gate.text import compact
from tests.support.generated import ENV, mutated, whole_model
from tests.support.records import file_bytes, status, tags

pytestmark = pytest.mark.xdist_group("readings")  # so that one worker reads the records

# The SDK's classes pass these, or invent what is missing. The CLI around them crashes, or the server refuses.
BEYOND_THE_SDK = (
    "the CLI crashes",
    "the entity's URN",
    "a proposal needs",
    "`entityType` is ``",
    "MetadataChangeProposal requires",
)


class Readings:
    """Read the same records with the gate (`ours`) and with the real SDK (`theirs`)."""

    def __init__(self, records, sdk, schema, folder):
        (file := folder / "metadata.json").write_bytes(file_bytes(records))
        self.document = read(file)
        self.ours = send(self.document, schema, limit=None)
        self.theirs = rebuild_with_sdk(sdk, file, env=ENV, seconds=300)
        self.disagreements = compare_with_sdk(self.theirs, self.document, self.ours.proposals)


@pytest.fixture(scope="module", params=["whole model", "corpus"])
def readings(request, sdk, schema, tmp_path_factory):
    """Read well-formed records followed by 1,500 mutants. `sound` is the number of well-formed ones."""
    seeded = random.Random(2)
    if request.param == "corpus":
        files = sorted(request.getfixturevalue("corpus").glob("*.json"))
        records = [record for file in files for record in parse(file.read_bytes(), file.name).records]
    else:
        records = whole_model(schema, seeded)
    small = [record for record in records if len(json.dumps(record)) < 5000]
    mutants = [mutated(seeded.choice(small), seeded) for _ in range(1500)]
    both = Readings(records + mutants, sdk, schema, tmp_path_factory.mktemp("readings"))
    both.sound = len(records)
    return both


def test_well_formed_records_are_sent_as_foreseen(readings):
    assert [finding for finding in readings.disagreements if finding.record < readings.sound] == []
    assert {proposal.record for proposal in readings.ours.proposals} >= set(range(readings.sound))
    assert readings.sound > 300


def test_whatever_is_said_to_be_sent_is_sent_just_so(readings):
    said = {proposal.record for proposal in readings.ours.proposals}
    assert [finding for finding in readings.disagreements if finding.record in said] == []
    assert 300 < len(said) - readings.sound < 1200


def test_a_record_is_failed_only_if_the_sdk_refuses_or_alters_it(readings):
    said = {proposal.record for proposal in readings.ours.proposals}
    reasons = defaultdict(list)
    for finding in readings.ours.findings:
        reasons[finding.record].append(finding)
    for number, theirs in enumerate(readings.theirs):
        if number in said or isinstance(theirs, str):
            continue
        record = readings.document.records[number]
        assert reasons[number] or explain_missing_wrapper(record["aspect"]), record
        stated = record["aspect"].get("json") if isinstance(record.get("aspect"), dict) else None
        if stated and compact(stated) == compact(json.loads(theirs[0][-1])):
            # The SDK passes a boolean for a number, which the server does not.
            assert any(f.observed == "true" or f.message.startswith(BEYOND_THE_SDK) for f in reasons[number])


def test_the_fast_paths_change_no_result(readings, schema, monkeypatch):
    def unusual(*_):
        raise Unusual

    def summary(sending):
        return [
            (p.record, p.request, compact(p.value), p.system_metadata) for p in sending.proposals if p.given
        ]

    monkeypatch.setattr(QuickRebuild, "__missing__", unusual)
    monkeypatch.setattr("gate.model.client.records.RecordReader._read_ordinary_envelope", lambda *_: None)
    slow = send(readings.document, schema, limit=None)
    assert slow.findings == readings.ours.findings
    assert slow.rewrites == readings.ours.rewrites
    assert summary(slow) == summary(readings.ours)
    assert sum(proposal.proven for proposal in readings.ours.proposals) > 300

    for proposal in readings.ours.proposals:
        if (aspect := schema.aspects.get(proposal.aspect)) and not isinstance(proposal.value, NotJson):
            value, faults, losses = conform_slowly(aspect, proposal.value)
            quick = conform(aspect, proposal.value)
            assert repr(quick.value) == repr(value)
            assert list(quick.faults) == faults
            assert list(quick.losses) == losses
            assert not proposal.proven or (value is proposal.value and not faults and not losses)


def test_a_wrong_forecast_is_reported_with_its_place(sdk, schema, tmp_path):
    both = Readings([status(), tags("a"), status(), status(), {"aspect": None}], sdk, schema, tmp_path)
    first, second, third, _ = both.ours.proposals
    tampered = [first, replace(second, value={"tags": []}), replace(third, entity_type="chart")]
    found = compare_with_sdk(both.theirs, both.document, tampered)
    assert {finding.code for finding in found} == {Code.SDK_REWRITE}
    assert [(finding.record, finding.line, finding.path) for finding in found] == [
        (1, 3, "$.tags[0]"),
        (2, 4, "$.entityType"),
        (3, 5, None),
        (4, 6, None),
    ]
    assert "missing required field" in found[-1].output


def test_an_sdk_that_cannot_finish_is_no_pass(sdk, tmp_path):
    with pytest.raises(GateError) as raised:
        rebuild_with_sdk(sdk, tmp_path / "absent.json", env=ENV, seconds=0.01)
    assert raised.value.findings[0].code is Code.OUT_OF_TIME
