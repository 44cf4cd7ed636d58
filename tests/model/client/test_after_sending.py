"""Single records that the CLI sends without complaint, and that the server then judges."""

import pytest

from tests.support import records as r
from tests.support.records import CRATES, as_text, codes, proposal, status, tags

USER = {"user": "urn:li:corpuser:bot", "count": 1}
KEY = {"platform": "urn:li:dataPlatform:kafka", "name": "crates", "origin": "PROD"}
KILOS = r.column_edge([r.column(CRATES, "kilos")], [r.column(r.YIELD, "kilos")])
NO_UPSTREAMS = {"upstreamType": "NONE", "downstreamType": "FIELD", "downstreams": KILOS["downstreams"]}


def properties(**value):
    return proposal(CRATES, "datasetProperties", value)


def assertion(entity):
    value = {"type": "CUSTOM", "customAssertion": {"type": "x", "entity": entity}}
    return proposal("urn:li:assertion:a", "assertionInfo", value)


def profile(**field):
    return r.point(fieldProfiles=[{"fieldPath": "a", **field}])


FAULTY = {
    "NaN": (profile(nullProportion=float("nan")), "write-refused", "NaN"),
    "past a float": (profile(nullProportion=1e39), "value-lost", "float"),
    "past a double": (profile(nullProportion=10**400), "value-lost", "float"),
    "null forwarded": (properties(name=None) | {"changeType": "UPDATE"}, "wrong-type", "null"),
    "URN of another class": (
        proposal(CRATES, "globalTags", {"tags": [{"tag": CRATES}]}),
        "urn-invalid",
        "tag",
    ),
    "forbidden target": (
        r.job(inputDatasetEdges=[{"destinationUrn": r.JOB}]),
        "urn-invalid",
        "only to a dataset",
    ),
    "malformed actor": (properties(created={"time": 1, "actor": "bot"}), "urn-invalid", "does not start"),
    "strict field": (assertion(r.dataset("a(b)")), "urn-invalid", "raw parentheses"),
    "empty column path": (r.schema("a", ""), "field-path-invalid", "empty"),
    "no payload": (status() | {"aspect": None}, "write-refused", "no value"),
    "content type": (as_text(status(), "text/plain"), "write-refused", "text/plain"),
    "both partitions": (
        r.point(
            partitionSpec={
                "partition": "a",
                "timePartition": {"startTimeMillis": 1, "length": {"unit": "DAY"}},
            }
        ),
        "write-refused",
        "has both",
    ),
    "collection key": (
        proposal(CRATES, "datasetUsageStatistics", {"timestampMillis": 1, "userCounts": [USER, USER]}),
        "write-refused",
        "repeats $.userCounts[0].user",
    ),
    "isLatest": (
        proposal(
            CRATES,
            "versionProperties",
            {"versionSet": "urn:li:versionSet:(a,dataset)", "version": {}, "sortId": "a", "isLatest": True},
        ),
        "write-refused",
        "isLatest",
    ),
    "picture": (
        proposal("urn:li:corpuser:a", "corpUserEditableInfo", {"pictureLink": "example.com/a"}),
        "write-refused",
        "HTTPS",
    ),
    "private picture": (
        proposal("urn:li:corpuser:a", "corpUserEditableInfo", {"pictureLink": "https://localhost/a"}),
        "write-refused",
        "public host",
    ),
    "domains disagree": (
        proposal(
            CRATES,
            "domains",
            {"domains": ["urn:li:domain:a"], "domainAssociations": [{"domain": "urn:li:domain:b"}]},
        ),
        "write-refused",
        "different domains",
    ),
    "column edges cut short": (
        r.lineage(CRATES, columns=[NO_UPSTREAMS, KILOS]),
        "value-lost",
        "no column edge after",
    ),
    "precondition": (status(headers={"If-Version-Match": "1"}), "write-refused", "ersion"),
}
SOUND = {
    "key spelt unescaped": proposal(r.dataset("a%2Cb"), "datasetKey", KEY | {"name": "a,b"}),
    "actor type in another case": properties(created={"time": 1, "actor": "urn:li:corpUser:bot"}),
    "loose URN in a value": tags("a,b"),
    "strict field": assertion(CRATES),
    "dataset affected twice": proposal(
        CRATES,
        "operation",
        {
            "timestampMillis": 1,
            "operationType": "INSERT",
            "lastUpdatedTimestamp": 1,
            "affectedDatasets": [CRATES] * 2,
        },
    ),
    "public picture": proposal(
        "urn:li:corpuser:a", "corpUserEditableInfo", {"pictureLink": "https://example.com/a"}
    ),
    "default picture": proposal("urn:li:corpuser:a", "corpUserEditableInfo", {"title": "a"}),
    "last column entry incomplete": r.lineage(CRATES, columns=[KILOS, NO_UPSTREAMS]),
    "create if absent": status(change="CREATE", headers={"If-None-Match": "*"}),
}


@pytest.mark.parametrize(("record", "code", "words"), FAULTY.values(), ids=FAULTY)
def test_a_faulty_record_gets_one_error_that_says_why(analysed, record, code, words):
    analysis = analysed(tags("a", urn=r.WEATHER), record)
    (finding,) = analysis.findings
    assert str(finding.code) == code
    assert finding.severity == "error"
    assert finding.record == 1
    assert finding.line == 3
    assert words in finding.message
    assert (r.WEATHER, "globalTags") in analysis.expected.aspects


@pytest.mark.parametrize("record", SOUND.values(), ids=SOUND)
def test_an_unusual_but_sound_record_passes(analysed, record):
    analysis = analysed(record)
    assert analysis.findings == []
    assert analysis.records == 1


@pytest.mark.parametrize("payload", [None, {"json": {"removed": True}}])
def test_a_delete_is_refused(analysed, payload):
    analysis = analysed(status(), status(change="DELETE") | {"aspect": payload})
    assert codes(analysis) == ["write-refused"]
