"""What the official CLI is foreseen to send, refuse and lose."""

import json

import pytest

from gate.findings import Code
from gate.model.client.document import parse
from gate.model.client.sending import send
from gate.model.schema.proposal import NotJson
from gate.values import ABSENT
from tests.support import records as r
from tests.support.records import AVRO, CRATES, as_text, proposal, snapshot, status, tags

GENERIC_KEY = {"value": "{}", "contentType": "application/json"}
COST = {"costType": "ORG_COST_TYPE", "cost": {"costId": 7.5}}
MODEL = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,a,PROD)"
NUMBER = "com.linkedin.schema.NumberType"


def properties(**value):
    return proposal(CRATES, "datasetProperties", value)


def with_payload(text, **envelope):
    return status(**envelope) | {"aspect": {"value": text, "contentType": "application/json"}}


def columns_of(kind):
    record = r.schema("a", "b")
    for column in record["aspect"]["json"]["fields"]:
        column["type"] = {"type": kind}
    return record


def column_of(kind):
    record = columns_of(kind)
    record["aspect"]["json"]["fields"].pop()
    return record


def untagged(*aspects):
    return {
        "proposedSnapshot": {f"{AVRO}metadata.snapshot.DatasetSnapshot": {"urn": CRATES, "aspects": aspects}}
    }


REFUSED = {
    "no object": ([], "record-invalid", "JSON object"),
    "empty json": (proposal(CRATES, "status", {}), "record-invalid", "aspect.value"),
    "no aspect name": (status(aspectName=None), "record-invalid", "aspectName"),
    "other entity type": (status(entityType="chart"), "record-invalid", "`chart`"),
    "no URN": (status(entityUrn="crates"), "urn-invalid", "does not start"),
    "value is no JSON": (with_payload("{removed}"), "record-invalid", "not JSON"),
    "value nests deep": (with_payload("[" * 5000), "file-too-large", "100 levels"),
    "surrogate in URN": (status(r.dataset("\ud800")), "record-invalid", "surrogate"),
    "empty snapshot": (snapshot(), "record-invalid", "at least one"),
    "usage bucket": ({"bucket": 1}, "value-lost", "datasetUsageStatistics"),
    "change type": (status(changeType="upsert"), "wrong-type", "did you mean `UPSERT`"),
    "boolean for number": (r.point(rowCount=True), "wrong-type", "integer"),
    "big integer": (r.point(rowCount=2**63), "wrong-type", "64 bits"),
    "fraction": (r.point(rowCount=1.0), "wrong-type", "integer"),
    "null in array": (properties(tags=[None]), "wrong-type", "each element of `tags`"),
    "audit header": (status(auditHeader={"time": 1}), "record-invalid", "drop it"),
    "audit header of a snapshot": (
        snapshot(("common.Status", {})) | {"auditHeader": {}},
        "record-invalid",
        "drop",
    ),
    "null under a lone tag": (
        properties(customProperties={"com.linkedin.a": None}),
        "wrong-type",
        "keeps a null",
    ),
    "null beside a cost": (
        proposal(MODEL, "cost", COST | {"other": None}),
        "wrong-type",
        "not even a null one",
    ),
    "discriminator": (properties(customProperties={"fieldDiscriminator": "a"}), "value-lost", "fails on it"),
    "no subtype": (proposal(CRATES, "subTypes", {"typeNames": []}), "record-invalid", "crashes"),
    "half a subtype": (proposal(CRATES, "subTypes", {"typeNames": ["\ud800"]}), "record-invalid", "crashes"),
    "key only": (status(entityUrn=None, entityKeyAspect=GENERIC_KEY), "record-invalid", "crashes"),
}
OPERATION = {"timestampMillis": 1, "operationType": "INSERT", "lastUpdatedTimestamp": 1}
LOST = {
    "value repeats a key": (
        with_payload('{"removed": true, "removed": false}'),
        "duplicate-key",
        "`removed`",
    ),
    "forwarded value repeats a key": (
        with_payload('{"a": 1, "a": 1}', change="UPDATE"),
        "duplicate-key",
        "`a`",
    ),
    "null beside a tag": (column_of({NUMBER: {}, "other": None}), "wrong-type", "send it as BooleanType"),
    "no tag": (column_of({}), "wrong-type", "no tag"),
    "no tag in a snapshot": (untagged({}), "wrong-type", "no tag"),
    "Avro tags in json": (columns_of({f"{AVRO}schema.NumberType": {}}), "wrong-type", f"write `{NUMBER}`"),
    "Avro tags in value": (
        as_text(columns_of({f"{AVRO}schema.NumberType": {}})),
        "wrong-type",
        "only a snapshot takes `pegasus2avro` in its tags, so the CLI would send 2 columns as BooleanType",
    ),
    "server's tag in a snapshot": (
        untagged({"com.linkedin.common.Status": {}}),
        "wrong-type",
        "a snapshot needs",
    ),
    "not of a snapshot": (
        snapshot(("common.SubTypes", {"typeNames": []})),
        "aspect-not-of-entity",
        "subTypes",
    ),
    "unknown in a snapshot": (snapshot(("common.Statu", {})), "unknown-aspect", "common.Status"),
    "field": (properties(descripton="a"), "unknown-field", "did you mean `description`"),
    "envelope field": (status(header={}), "unknown-field", "did you mean `headers`"),
    "newer field": (
        proposal("urn:li:service:a", "serviceProperties", {"displayName": "a", "customProperties": {}}),
        "unknown-field",
        "acryl-datahub 1.7.0.9 has it",
    ),
    "lone key null": (
        proposal(CRATES, "operation", OPERATION | {"customProperties": {"null": "x"}}),
        "value-lost",
        "`null`",
    ),
    "discriminator": (
        properties(customProperties={"fieldDiscriminator": "a", "a": "1"}),
        "value-lost",
        "drops",
    ),
    "map key renamed": (properties(customProperties={f"{AVRO}a": "1", "b": None}), "value-lost", "renames"),
    "json and value": (
        status() | {"aspect": {"json": {"removed": False}, "value": '{"removed": true}'}},
        "value-lost",
        "ignores `aspect.value`",
    ),
    "raw text": (with_payload('{"name": "é"}', change="UPDATE"), "value-lost", "escape"),
}
SOUND = {
    "explicit nulls": properties(name=None, tags=None, customProperties={"a": None}, old=None)
    | {"headers": None},
    "empty value form": with_payload("{}"),
    "tagged envelope": status(entityUrn={"string": CRATES}, systemMetadata={"runId": {"string": "a"}}),
    "snapshot with nulls": snapshot(("dataset.DatasetProperties", {"name": {"string": "a"}, "uri": None}))
    | {"proposedDelta": None, "auditHeader": None},
    "largest long": r.point(rowCount=2**63 - 1),
    "cost": proposal(MODEL, "cost", COST),
    "map key like a tag": properties(customProperties={f"{AVRO}a": "1"}),
    "json and the same value": status()
    | {"aspect": {"json": {"removed": False}, "value": '{"removed":false}'}},
    "no subtype, forwarded": proposal(CRATES, "subTypes", {"typeNames": []}, change="UPDATE"),
    "half a second subtype": proposal(CRATES, "subTypes", {"typeNames": ["a", "\ud800"]}),
}


@pytest.mark.parametrize(("record", "code", "words"), REFUSED.values(), ids=REFUSED)
def test_a_refused_record_gets_one_error_that_says_why(sent, record, code, words):
    sending = sent(tags("a"), record, status())
    (finding,) = sending.findings
    assert str(finding.code) == code
    assert finding.severity == "error"
    assert finding.record == 1
    assert words in finding.message
    assert [sent_proposal.record for sent_proposal in sending.proposals] == [0, 2]
    assert sending.written == 2
    assert sending.aborted_at == (1 if words == "crashes" else None)


@pytest.mark.parametrize(("record", "code", "words"), LOST.values(), ids=LOST)
def test_a_record_that_loses_something_is_sent_and_gets_one_error(sent, record, code, words):
    sending = sent(record)
    (finding,) = sending.findings
    assert str(finding.code) == code
    assert finding.severity == "error"
    assert finding.urn == record.get("entityUrn", CRATES)
    assert words in finding.message
    assert sending.written == 1


@pytest.mark.parametrize("record", SOUND.values(), ids=SOUND)
def test_an_unusual_but_sound_record_passes(sent, record):
    sending = sent(record)
    assert sending.findings == []
    assert sending.written == 1


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (status() | {"aspect": {"removed": False}}, '"aspect": {"json": …}'),
        (status() | {"aspect": [r.add("/a", 1)]}, "lacks its wrapper"),
        (status() | {"aspect": {"value": {"removed": False}}}, "as `aspect.json`"),
        ({"proposal": status()}, "`proposal` wrapper"),
        ({"urn": CRATES, "status": {"value": {"removed": False}}}, "OpenAPI v3"),
        ({"dataset": [{"urn": CRATES, "status": {"value": {}}}]}, "OpenAPI v3"),
        ({"urn": CRATES, "aspects": {"status": {"value": {}}}}, "/entitiesV2"),
        ({"datasetKey": {"name": "a"}, "status": {"removed": False}}, "`datahub get`"),
    ],
)
def test_another_format_is_named_once_with_its_cure(sent, record, words):
    (finding,) = sent(status(), record, record, record).findings
    assert finding.code == Code.RECORD_INVALID
    assert finding.record == 1
    assert words in finding.message
    assert finding.message.endswith("(here and in 2 more records)")


def test_findings_past_the_limit_are_counted(sent):
    sending = sent(*5 * [{}, 1, properties(other=1)], limit=3)
    assert len(sending.findings) == 6
    assert sending.omitted == {(Code.RECORD_INVALID, "error"): 7, (Code.UNKNOWN_FIELD, "error"): 2}


def test_a_name_that_the_cli_skips_is_an_error(schema):
    (finding,) = send(parse(r.file_bytes([status()]), "crates.txt"), schema).findings
    assert finding.code == Code.FILE_SKIPPED
    assert finding.severity == "error"


def test_a_snapshot_is_one_record_and_a_proposal_an_aspect(sent):
    sending = sent(snapshot(("common.Status", {}), ("common.GlobalTags", r.tag_list("a"))))
    assert [
        (sent_proposal.record, sent_proposal.entity_type, sent_proposal.aspect, sent_proposal.value)
        for sent_proposal in sending.proposals
    ] == [
        (0, "dataset", "status", {"removed": False}),
        (0, "dataset", "globalTags", r.tag_list("a")),
    ]
    assert sending.written == 1


def test_requests_are_cut_by_records_proposals_and_bytes(sent):
    def sizes(*records):
        return [len(request) for request in sent(*records).requests]

    assert sizes({}, *201 * [status()]) == [100, 100, 1]
    assert sizes(*101 * [snapshot(*3 * [("common.Status", {})])]) == [200, 100, 3]
    assert sizes(*4 * [properties(description="a" * 4_000_000)]) == [3, 1]


def test_a_large_payload_is_measured_as_the_cli_writes_it(sent):
    (only,) = sent(properties(description="é" * 20_000)).proposals
    assert only.size == len(json.dumps(only.value)) > 120_000


def test_a_forwarded_payload_is_what_the_server_will_parse(sent):
    headers = {"If-None-Match": "*"}
    records = [
        with_payload('{"name": "é", "other": null}', change="CREATE", headers=headers),
        with_payload('{"name": "東"}', change="UPDATE"),
        with_payload("{", change="UPDATE"),
        r.point(fieldProfiles=[{"fieldPath": "a", "nullProportion": float("nan")}]),
        status() | {"aspect": None},
    ]
    latin, wide, cut, nan, bare = sent(*records).proposals
    assert latin.value == {"name": "\ufffd", "other": None}
    assert latin.headers == {"if-none-match": "*"}
    assert [
        (type(sent_proposal.value), sent_proposal.value.status) for sent_proposal in (wide, cut, nan)
    ] == [
        (NotJson, 400),
        (NotJson, 500),
        (NotJson, 500),
    ]
    assert latin.verbatim is True
    assert latin.proven is False
    assert bare.value is ABSENT


@pytest.mark.parametrize(
    ("record", "rewrite", "path"),
    [
        (properties(customProperties={}), "default-filled", "$.tags"),
        (properties(customProperties={}, tags=[], name=None), "null-dropped", "$.name"),
        (
            proposal(r.JOB, "dataJobInfo", {"customProperties": {}, "name": "a", "type": "SQL"}),
            "union-form",
            "$.type",
        ),
        (status(entityType="DATASET"), "entity-type-case", None),
    ],
)
def test_a_known_rewrite_is_counted_and_an_error_when_exact(sent, record, rewrite, path):
    lenient = sent(record)
    assert lenient.findings == []
    assert lenient.rewrites == {rewrite: 1}
    assert [(str(f.code), f.path) for f in sent(record, exact=True).findings] == [("sdk-rewrite", path)]


def test_a_value_that_needs_no_rewrite_is_exact(sent):
    sending = sent(status(systemMetadata={"lastObserved": 1}), as_text(tags("a")), exact=True)
    assert sending.findings == []
    assert sending.rewrites == {}
