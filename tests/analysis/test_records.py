"""What the offline checks make of single records."""

import pytest

from tests.analysis import records as r
from tests.analysis.records import CRATES, as_text, codes, proposal, snapshot, status, tags

USER = {"user": "urn:li:corpuser:bot", "count": 1}
KEY = {"platform": "urn:li:dataPlatform:kafka", "name": "crates", "origin": "PROD"}
GENERIC_KEY = {"value": "{}", "contentType": "application/json"}
KILOS = r.column_edge([r.column(CRATES, "kilos")], [r.column(r.YIELD, "kilos")])
NO_UPSTREAMS = {"upstreamType": "NONE", "downstreamType": "FIELD", "downstreams": KILOS["downstreams"]}


def properties(**value):
    return proposal("datasetProperties", value)


def with_payload(text, **envelope):
    return status(**envelope) | {"aspect": {"value": text, "contentType": "application/json"}}


def assertion(entity):
    value = {"type": "CUSTOM", "customAssertion": {"type": "x", "entity": entity}}
    return proposal("assertionInfo", value, "urn:li:assertion:a")


def profile(**field):
    return r.point(fieldProfiles=[{"fieldPath": "a", **field}])


FAULTY = {
    "no object": ([], "record-invalid", "JSON object"),
    "empty json": (proposal("status", {}), "record-invalid", "aspect.value"),
    "no aspect name": (status(aspectName=None), "record-invalid", "aspectName"),
    "other entity type": (status(entityType="chart"), "record-invalid", "`chart`"),
    "value is no JSON": (with_payload("{removed}"), "record-invalid", "not JSON"),
    "value repeats a key": (
        with_payload('{"removed": true, "removed": false}'),
        "duplicate-key",
        "`removed`",
    ),
    "value nests deep": (with_payload("[" * 5000), "file-too-large", "100 levels"),
    "surrogate in URN": (status(r.dataset("\ud800")), "record-invalid", "surrogate"),
    "empty snapshot": (snapshot(), "record-invalid", "at least one"),
    "usage bucket": ({"bucket": 1}, "value-lost", "datasetUsageStatistics"),
    "change type": (status(changeType="upsert"), "wrong-type", "did you mean `UPSERT`"),
    "envelope field": (status(header={}), "unknown-field", "did you mean `headers`"),
    "boolean for number": (r.point(rowCount=True), "wrong-type", "integer"),
    "big integer": (r.point(rowCount=2**63), "wrong-type", "64 bits"),
    "fraction": (r.point(rowCount=1.0), "wrong-type", "integer"),
    "NaN": (profile(nullProportion=float("nan")), "write-refused", "NaN"),
    "past a float": (profile(nullProportion=1e39), "value-lost", "float"),
    "past a double": (profile(nullProportion=10**400), "value-lost", "float"),
    "null in array": (properties(tags=[None]), "wrong-type", "each element of `tags`"),
    "lone key null": (
        proposal(
            "operation",
            {
                "timestampMillis": 1,
                "operationType": "INSERT",
                "lastUpdatedTimestamp": 1,
                "customProperties": {"null": "x"},
            },
        ),
        "value-lost",
        "`null`",
    ),
    "null forwarded": (properties(name=None) | {"changeType": "UPDATE"}, "wrong-type", "null"),
    "Avro tag in a proposal": (
        proposal(
            "dataJobInfo", {"name": "a", "type": {f"{r.AVRO}datajob.azkaban.AzkabanJobType": "SQL"}}, r.JOB
        ),
        "wrong-type",
        "did you mean `com.linkedin.datajob",
    ),
    "aspect a snapshot cannot hold": (
        snapshot(("common.SubTypes", {"typeNames": []})),
        "aspect-not-of-entity",
        "subTypes",
    ),
    "unknown aspect in a snapshot": (snapshot(("common.Statu", {})), "unknown-aspect", "common.Status"),
    "URN of another class": (proposal("globalTags", {"tags": [{"tag": CRATES}]}), "urn-invalid", "tag"),
    "forbidden target": (
        r.job(inputDatasetEdges=[{"destinationUrn": r.JOB}]),
        "urn-invalid",
        "only to a dataset",
    ),
    "malformed actor": (properties(created={"time": 1, "actor": "bot"}), "urn-invalid", "does not start"),
    "strict field": (assertion(r.dataset("a(b)")), "urn-invalid", "raw parentheses"),
    "empty column path": (r.schema("a", ""), "field-path-invalid", "empty"),
    "no payload": (status() | {"aspect": None}, "write-refused", "no payload"),
    "content type": (as_text(status(), "text/plain"), "write-refused", "text/plain"),
    "both partitions": (
        r.point(
            partitionSpec={
                "partition": "a",
                "timePartition": {"startTimeMillis": 1, "length": {"unit": "DAY"}},
            }
        ),
        "write-refused",
        "just one",
    ),
    "collection key": (
        proposal("datasetUsageStatistics", {"timestampMillis": 1, "userCounts": [USER, USER]}),
        "write-refused",
        "repeats $.userCounts[0].user",
    ),
    "isLatest": (
        proposal(
            "versionProperties",
            {"versionSet": "urn:li:versionSet:(a,dataset)", "version": {}, "sortId": "a", "isLatest": True},
        ),
        "write-refused",
        "isLatest",
    ),
    "picture": (
        proposal("corpUserEditableInfo", {"pictureLink": "example.com/a"}, "urn:li:corpuser:a"),
        "write-refused",
        "HTTPS",
    ),
    "private picture": (
        proposal("corpUserEditableInfo", {"pictureLink": "https://localhost/a"}, "urn:li:corpuser:a"),
        "write-refused",
        "public host",
    ),
    "domains disagree": (
        proposal(
            "domains", {"domains": ["urn:li:domain:a"], "domainAssociations": [{"domain": "urn:li:domain:b"}]}
        ),
        "write-refused",
        "disagree",
    ),
    "column edges cut short": (
        r.lineage(CRATES, columns=[NO_UPSTREAMS, KILOS]),
        "value-lost",
        "no column edge after",
    ),
    "key aspect only": (status(entityUrn=None, entityKeyAspect=GENERIC_KEY), "unverifiable", "entityUrn"),
    "precondition": (status(headers={"If-Version-Match": "1"}), "unverifiable", "if-version-match"),
}
SOUND = {
    "explicit nulls": properties(name=None, tags=None, customProperties={"a": None}, old=None)
    | {"headers": None},
    "empty value form": with_payload("{}"),
    "tagged envelope": status(entityUrn={"string": CRATES}, systemMetadata={"runId": {"string": "a"}}),
    "snapshot with nulls": snapshot(("dataset.DatasetProperties", {"name": {"string": "a"}, "uri": None}))
    | {"proposedDelta": None},
    "key spelt unescaped": proposal("datasetKey", KEY | {"name": "a,b"}, r.dataset("a%2Cb")),
    "actor type in another case": properties(created={"time": 1, "actor": "urn:li:corpUser:bot"}),
    "loose URN in a value": tags("a,b"),
    "strict field": assertion(CRATES),
    "dataset affected twice": proposal(
        "operation",
        {
            "timestampMillis": 1,
            "operationType": "INSERT",
            "lastUpdatedTimestamp": 1,
            "affectedDatasets": [CRATES] * 2,
        },
    ),
    "largest long": r.point(rowCount=2**63 - 1),
    "public picture": proposal(
        "corpUserEditableInfo", {"pictureLink": "https://example.com/a"}, "urn:li:corpuser:a"
    ),
    "default picture": proposal("corpUserEditableInfo", {"title": "a"}, "urn:li:corpuser:a"),
    "last column entry incomplete": r.lineage(CRATES, columns=[KILOS, NO_UPSTREAMS]),
    "create if absent": status(change="CREATE", headers={"If-None-Match": "*"}),
}


@pytest.mark.parametrize(("record", "code", "words"), FAULTY.values(), ids=FAULTY)
def test_a_faulty_record_gets_one_error_that_says_why(analysed, record, code, words):
    analysis = analysed(tags("a", urn=r.WEATHER), record)
    (finding,) = analysis.findings
    assert (str(finding.code), finding.severity, finding.record, finding.line) == (code, "error", 1, 3)
    assert words in finding.message
    assert (r.WEATHER, "globalTags") in analysis.expected.aspects


@pytest.mark.parametrize("record", SOUND.values(), ids=SOUND)
def test_an_unusual_but_sound_record_passes(analysed, record):
    analysis = analysed(record)
    assert (analysis.findings, analysis.records) == ([], 1)


@pytest.mark.parametrize("payload", [None, {"json": {"removed": True}}])
def test_a_delete_is_refused_and_cannot_be_verified(analysed, payload):
    analysis = analysed(status(), status(change="DELETE") | {"aspect": payload})
    assert codes(analysis) == ["write-refused", "unverifiable"]
    assert (analysis.unverified, analysis.expected.aspects) == (1, {})


def test_text_that_may_not_survive_is_only_a_warning(analysed):
    forwarded = with_payload('{"name": "é"}', aspectName="datasetProperties", change="UPDATE")
    for record in (properties(name="\ud83c"), forwarded):
        assert [(str(f.code), f.severity) for f in analysed(record).findings] == [("value-lost", "warning")]


def test_a_snapshot_is_one_record_and_a_proposal_an_aspect(analysed):
    analysis = analysed(snapshot(("common.Status", {}), ("common.GlobalTags", r.tag_list("a"))))
    sent = [(each.record, each.entity_type, each.aspect, each.value) for each in analysis.proposals]
    assert sent == [
        (0, "dataset", "status", {"removed": False}),
        (0, "dataset", "globalTags", r.tag_list("a")),
    ]
    assert analysis.records == 1


@pytest.mark.parametrize(
    ("record", "rewrite", "path"),
    [
        (properties(customProperties={}), "default-filled", "$.tags"),
        (properties(customProperties={}, tags=[], name=None), "null-dropped", "$.name"),
        (
            proposal("dataJobInfo", {"customProperties": {}, "name": "a", "type": "FLINK"}, r.JOB),
            "union-form",
            "$.type",
        ),
        (status(entityType="DATASET"), "entity-type-case", None),
    ],
)
def test_a_known_rewrite_is_counted_and_an_error_when_exact(analysed, record, rewrite, path):
    lenient = analysed(record)
    assert (lenient.findings, lenient.rewrites) == ([], {rewrite: 1})
    assert [(str(f.code), f.path) for f in analysed(record, exact=True).findings] == [("sdk-rewrite", path)]


def test_a_value_that_needs_no_rewrite_is_exact(analysed):
    analysis = analysed(status(systemMetadata={"lastObserved": 1}), as_text(tags("a")), exact=True)
    assert (analysis.findings, analysis.rewrites) == ([], {})
