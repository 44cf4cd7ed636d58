"""On a release whose rules the model does not know, the read-back alone decides whether a run passes."""

import json
from dataclasses import replace

import pytest

from gate.checks.losses.analysis import analyse, analyse_for_other_release
from gate.checks.losses.as_stated import store_as_stated
from gate.lockfile import ImageLock
from gate.model.client.sending import send
from gate.model.server.request import Receipt
from tests.support import records as r
from tests.support.sample import write_json

REPEATED_COLUMN = r.schema("a", "a")  # a validator of v1.7.0 refuses it
NAME = r.proposal(r.CRATES, "datasetProperties", {"name": "crates"})
REPLACE_ABSENT = r.patch("datasetProperties", r.add("/description", "d") | {"op": "replace"})
BY_POSITION = r.patch("subTypes", r.add("/typeNames/0", "t"), keys={})


@pytest.fixture
def rehearse_other_release(gms_gate, faulty_server, monkeypatch, tmp_path):
    """Runs the steps of another release, on a stand-in that `spoil` has given that release's behaviour."""
    monkeypatch.setattr(ImageLock, "has_modelled_rules", False)

    def call(spoil, *records):
        faulty_server(spoil)
        return gms_gate("rehearse", "--file", write_json(tmp_path / "metadata.json", records))

    return call


def with_other_rules(*, loses=""):
    """Take any request, store whole values without a validator, add a field, and let `replace` create one."""

    def spoil(server):
        def consume(batch):
            with server.lock:
                for write in batch:
                    if write.change_type == "PATCH":
                        stored = server.gms.store.value(write.urn, write.aspect)
                        write = replace(write, change_type="UPSERT", value=stored | {"description": "d"})
                    if write.aspect == "datasetProperties":
                        write = replace(write, value=write.value | {"qualifiedName": "added"})
                    if write.aspect != loses and not (loses == "patch" and "description" in write.value):
                        store_as_stated(server.gms, write)

        server.gms.accept = lambda request: Receipt(200, list(request), [])
        server.consume = consume

    return spoil


def analysed(schema, *records, sent=None):
    return analyse_for_other_release(r.document(records), schema, after=None, exact=False, sent=sent)


def test_what_only_the_modelled_release_refuses_or_leaves_alone_passes(rehearse_other_release, schema):
    records = REPEATED_COLUMN, NAME, REPLACE_ABSENT
    assert r.codes(analyse(r.document(records), schema)) == ["field-path-invalid", "write-refused"]
    outcome = rehearse_other_release(with_other_rules(), *records)
    assert outcome.status == 0
    assert outcome.summary["verdict"] == "rehearsed"
    assert outcome.summary["variants"][0]["aspects"] == 2


@pytest.mark.parametrize(
    ("loses", "code"), [("schemaMetadata", "aspect-missing"), ("patch", "aspect-differs")]
)
@pytest.mark.fault("aspect-missing")
@pytest.mark.fault("aspect-differs")
def test_what_that_release_really_loses_fails(rehearse_other_release, loses, code):
    outcome = rehearse_other_release(with_other_rules(loses=loses), REPEATED_COLUMN, NAME, REPLACE_ABSENT)
    outcome.assert_rejected(code, 1, "aspects")


@pytest.mark.parametrize(
    ("records", "code"),
    [
        ([r.proposal(r.CRATES, "status", {"removed": "no"})], "wrong-type"),
        ([r.proposal(r.CRATES, "status", {"removed": False, "colour": "red"})], "unknown-field"),
        (
            [
                r.as_text(
                    r.schema("a", "a") | {"aspect": {"json": REPEATED_COLUMN["aspect"]["json"] | {"x": 1}}}
                )
            ],
            "unknown-field",
        ),
        ([r.as_text(r.proposal(r.CRATES, "tagProperties", {"name": "n"}))], "aspect-not-of-entity"),
        ([r.tags("a"), r.tags("b")], "overwritten"),
        ([r.schema("a", "a", "b"), r.schema("a")], "overwritten"),
    ],
)
def test_the_files_own_faults_are_still_errors(schema, records, code):
    findings = analysed(schema, *records).findings
    assert {str(found.code) for found in findings if found.severity == "error"} == {code}


def test_a_write_whose_result_is_unknown_is_counted_aloud(schema):
    analysis = analysed(schema, NAME, BY_POSITION)
    assert [(found.code, found.severity, found.record) for found in analysis.findings] == [
        ("unverifiable", "warning", 1)
    ]
    assert analysis.unverified == 1


def test_a_later_file_sees_what_only_the_modelled_release_refuses(schema):
    earlier = analysed(schema, REPEATED_COLUMN)
    later = analyse_for_other_release(r.document([NAME]), schema, after=earlier, exact=False, sent=None)
    assert list(later.untouched.aspects) == [(r.CRATES, "schemaMetadata")]


def as_sent(proposal, value):
    return [[proposal.urn, proposal.entity_type, proposal.aspect, proposal.change_type, json.dumps(value)]]


def test_a_loss_by_the_cli_stands_only_if_that_releases_sdk_confirms_it(schema):
    bucket = {"bucket": 1, "duration": "DAY", "resource": r.CRATES, "metrics": {}}
    (name,) = send(r.document([NAME]), schema).proposals
    point = replace(name, aspect="datasetUsageStatistics")
    confirmed = analysed(schema, NAME, bucket, sent=[as_sent(name, name.value), []])
    assert r.codes(confirmed) == ["value-lost"]
    refuted = analysed(
        schema,
        NAME,
        bucket,
        sent=[as_sent(name, name.value), as_sent(point, {"timestampMillis": 1_700_000_000_000})],
    )
    assert [(found.code, found.severity) for found in refuted.findings] == [("unverifiable", "warning")]
    assert refuted.records == 2
    assert list(refuted.expected.series) == [(r.CRATES, "datasetUsageStatistics")]


def test_a_value_that_that_releases_sdk_drops_is_still_expected(schema):
    (name,) = send(r.document([NAME]), schema).proposals
    analysis = analysed(schema, NAME, sent=[as_sent(name, {})])
    assert analysis.findings == []
    assert analysis.expected.aspects[r.CRATES, "datasetProperties"].compare({}).differences


def test_a_difference_from_the_sdk_does_not_stop_the_run(rehearse_other_release, monkeypatch):
    def rebuild(sdk, file, **options):
        return [[[r.CRATES, "dataset", "datasetProperties", "UPSERT", '{"name": "crates", "new": 1}']]]

    monkeypatch.setattr("gate.run.artifact.rebuild_with_sdk", rebuild)
    assert rehearse_other_release(lambda server: None, NAME).status == 0
