"""What the server's consumer makes of a value. The recordings hold the same rules to a real server."""

import pytest

from gate.model.schema.conform import conform, equal_ignoring_defaults
from gate.model.schema.finder import Finder
from tests.support.records import AVRO, CRATES, JOB, STAMP, dataset

POINT = {"timestampMillis": 1}
CHART = {"title": "", "description": "", "lastModified": {}}


def profile(**field):
    return POINT | {"fieldProfiles": [{"fieldPath": "a", **field}]}


def job(target):
    return {"inputDatasets": [], "outputDatasets": [], "inputDatasetEdges": [{"destinationUrn": target}]}


@pytest.mark.parametrize(
    ("aspect", "value", "code", "path"),
    [
        ("status", [], "wrong-type", "$"),
        ("status", {"removed": "no"}, "wrong-type", "$.removed"),
        ("datasetProperties", {"name": None}, "wrong-type", "$.name"),
        ("datasetProperties", {"customProperties": {"a": None}}, "wrong-type", "$.customProperties.a"),
        ("globalTags", {"tags": [{}]}, "missing-field", "$.tags[0].tag"),
        ("globalTags", {"tags": [{"tag": CRATES}]}, "urn-invalid", "$.tags[0].tag"),
        ("datasetProfile", POINT | {"rowCount": 2**63}, "wrong-type", "$.rowCount"),
        ("datasetProfile", POINT | {"rowCount": True}, "wrong-type", "$.rowCount"),
        ("dataJobInfo", {"name": "a", "type": "SQL"}, "wrong-type", "$.type"),
        (
            "dataJobInfo",
            {"name": "a", "type": {f"{AVRO}datajob.azkaban.AzkabanJobType": "SQL"}},
            "wrong-type",
            "$.type",
        ),
        ("dataJobInputOutput", job(JOB), "urn-invalid", "$.inputDatasetEdges[0].destinationUrn"),
        ("dataJobInputOutput", job("a"), "urn-invalid", "$.inputDatasetEdges[0].destinationUrn"),
        (
            "chartInfo",
            CHART | {"inputs": [{"string": dataset("a", "prod")}]},
            "urn-invalid",
            "$.inputs[0].string",
        ),
        ("mlModelProperties", {"trainingJobs": ["a"]}, "urn-invalid", "$.trainingJobs[0]"),
        ("ownership", {"owners": [], "ownerTypes": {"a": ["b"]}}, "urn-invalid", "$.ownerTypes.a[0]"),
        ("schemaFieldAliases", {"aliases": ["a"]}, "urn-invalid", "$.aliases[0]"),
        ("mlModelQuantitativeAnalyses", {"unitaryResults": "a"}, "write-refused", "$.unitaryResults"),
    ],
)
def test_what_makes_the_consumer_throw(schema, aspect, value, code, path):
    _, (fault,), losses = conform(schema.aspects[aspect], value)
    assert str(fault.code) == code
    assert fault.path == path
    assert list(losses) == []


@pytest.mark.parametrize(
    ("aspect", "value", "stored", "loss"),
    [
        ("status", {"removed": True, "other": 1}, {"removed": True}, "unknown-field"),
        ("status", {"other": None}, {}, None),
        ("datasetProperties", {"name": "a\ud800"}, {"name": "a?"}, "value-lost"),
        (
            "datasetProperties",
            {"customProperties": {"\ud800": ""}},
            {"customProperties": {"?": ""}},
            "value-lost",
        ),
        ("datasetProfile", POINT | {"rowCount": 2.0}, POINT | {"rowCount": 2}, None),
        ("datasetProfile", POINT | {"rowCount": 1.5}, POINT | {"rowCount": 1}, "value-lost"),
        (
            "chartUsageStatistics",
            POINT | {"viewsCount": 2**31},
            POINT | {"viewsCount": -(2**31)},
            "value-lost",
        ),
        ("datasetProfile", profile(nullProportion=1), profile(nullProportion=1.0), None),
        ("datasetProfile", profile(nullProportion=1 / 3), profile(nullProportion=0.33333334), None),
        ("datasetProfile", profile(nullProportion=1e-50), profile(nullProportion=0.0), "value-lost"),
        ("datasetProfile", profile(nullProportion=10**400), profile(nullProportion="Infinity"), "value-lost"),
    ],
)
def test_what_is_stored_otherwise(schema, aspect, value, stored, loss):
    result, faults, losses = conform(schema.aspects[aspect], value)
    assert repr(result) == repr(stored)
    assert list(faults) == []
    assert [str(finding.code) for finding in losses] == [loss] * bool(loss)
    assert conform(schema.aspects[aspect], result).value is result


@pytest.mark.parametrize("urn", [dataset("a", "prod"), dataset("a", "LIVE"), "urn:li:dataset:(kafka,a,PROD)"])
def test_a_part_that_misfits_is_refused_only_in_a_field_of_the_urns_class(schema, urn):
    strict = conform(schema.aspects["upstreamLineage"], {"upstreams": [{"dataset": urn, "type": "COPY"}]})
    loose = conform(schema.aspects["dataJobInputOutput"], job(urn))
    assert [str(fault.code) for fault in strict.faults] == ["urn-invalid"]
    assert loose.faults == []
    assert [finding.severity for finding in loose.losses] == ["warning"]


def test_values_that_differ_only_in_spelt_out_defaults_are_the_same(schema):
    declared = schema.aspects["datasetProperties"].type
    assert equal_ignoring_defaults(declared, {"name": "a"}, {"name": "a", "tags": [], "customProperties": {}})
    assert not equal_ignoring_defaults(declared, {"name": "a"}, {"name": "a", "tags": ["b"]})
    assert not equal_ignoring_defaults(declared, {}, {"created": {"time": 0}})


def test_finders_pick_urns_times_and_stamps(schema):
    aspect = schema.aspects["upstreamLineage"]
    value = {"upstreams": [{"dataset": CRATES, "auditStamp": STAMP, "properties": {"time": "1"}}]}
    assert sorted(aspect.urns.values(value)) == [STAMP["actor"], CRATES]
    assert aspect.times.located(value) == [(("upstreams", 0, "auditStamp", "time"), 7)]
    assert aspect.stamps.values(value) == [STAMP]
    assert not schema.aspects["subTypes"].urns


@pytest.mark.parametrize("value", [None, "a", [1], {"a": 1}, {"a": "bc"}, {"a": [None, [], {"c": 1}]}])
def test_a_finder_passes_over_any_other_shape(value):
    finder = Finder([("a", "*", "b")])
    assert finder.values(value) == finder.located(value) == []
