"""Rules that no recording shows. Each was seen on the real server, or read in its source."""

import base64
import gzip
import json

import pytest

from gate._gms.faults import Reach
from gate._values import texts_at
from tests.analysis.records import (
    CRATES,
    PROPERTY,
    STAMP,
    WEATHER,
    YIELD,
    add,
    assignment,
    column,
    dataset,
    definition,
    lineage,
    patch,
    point,
    proposal,
    status,
    tags,
)
from tests.analysis.records import schema as columns

BYSTANDER = dataset("bystander")
DBT = "urn:li:dataset:(urn:li:dataPlatform:dbt,crates,PROD)"
SET = "urn:li:versionSet:(crates,dataset)"
DRAFT, LIVE = "urn:li:lifecycleStageType:DRAFT", "urn:li:lifecycleStageType:live"
GENERATED = "ALPHANUMERIC_GENERATED_BY_DATAHUB"
FORM, RUN = "urn:li:form:audit", "urn:li:dataHubExecutionRequest:one"
A, B = "urn:li:domain:a", "urn:li:domain:b"


def typed(kind, **fields):
    return definition(valueType=f"urn:li:dataType:datahub.{kind}", **fields)


def allowing(*values):
    return [{"value": value} for value in values]


def version(urn, sort_id, label=None, change="UPSERT", **fields):
    value = {"versionSet": SET, "version": {"versionTag": label or f"v{sort_id}"}, "sortId": sort_id}
    return proposal("versionProperties", value | fields, urn, change)


def version_set(latest, scheme="LEXICOGRAPHIC_STRING"):
    return proposal("versionSetProperties", {"latest": latest, "versioningScheme": scheme}, SET)


def stage(urn, **fields):
    value = {"name": "Stage", "settings": {"hideInSearch": False}, "created": STAMP, "lastModified": STAMP}
    return proposal("lifecycleStageTypeInfo", value | fields, urn)


def staged(urn):
    return proposal("status", {"removed": False, "lifecycleStage": urn})


def form(*prompts, urn=FORM):
    prompts = [{"id": name, "title": name, "type": "STRUCTURED_PROPERTY"} for name in prompts]
    return proposal("formInfo", {"name": "Audit", "prompts": prompts}, urn)


def result(state, report="one"):
    return proposal("dataHubExecutionRequestResult", {"status": state, "report": report}, RUN)


def service(blob):
    value = {"format": "OPENAPI", "rawSpec": {"blob": blob, "compression": "GZIP"}}
    return proposal("serviceDefinition", value, "urn:li:service:a")


def picture(link):
    return proposal("corpUserEditableInfo", {"pictureLink": link}, "urn:li:corpuser:a")


def on_s3(name):
    return f"urn:li:dataset:(urn:li:dataPlatform:s3,{name},PROD)"


def forwarded(aspect, text, urn=CRATES):
    return proposal(aspect, {}, urn, "UPDATE") | {
        "aspect": {"value": text, "contentType": "application/json"}
    }


def set_value(value):
    entry = {"propertyUrn": PROPERTY, "values": [value]}
    return patch(
        "structuredProperties", add(f"/properties/{PROPERTY}", entry), keys={"properties": ["propertyUrn"]}
    )


SOURCED = {"time": 7, "actor": STAMP["actor"], "source": "urn:li:dataHubAction:a"}
ASSIGNED = {"propertyUrn": PROPERTY, "values": [{"string": "a"}]}
NUMBERS = typed("number", allowedValues=allowing({"double": 30.0}))
IMMUTABLE = [[definition(immutable=True)], [assignment({"string": "a"})]]
FIRST_VERSION = [[version(YIELD, "1")]]
OWNER = {"owner": "urn:li:corpuser:a", "type": "CUSTOM"}
TAGGED_COLUMN = {"editableSchemaFieldInfo": [{"fieldPath": "id", "globalTags": {"tags": [{"tag": "red"}]}}]}
GZIPPED = base64.b64encode(gzip.compress(b"openapi: 3.0.0")).decode()
URGENT = {"urn": "urn:li:incident:a", "type": "a", "createdAt": 1, "priority": 2**31}
SETTINGS = {"homePage": {"dismissedAnnouncements": ["welcome"]}}

# What is stored first, the record, and its fate: an HTTP status, the reach of its loss, or `kept`.
CASES = {
    "an unclosed parenthesis": ([], status(CRATES[:-1]), 500),
    "a tag that is no URN": ([], proposal("globalTags", {"tags": [{"tag": "red"}]}), 500),
    "a column's tag that is no URN": ([], proposal("editableSchemaMetadata", TAGGED_COLUMN), 500),
    "a trailing no-break space": ([], status("urn:li:tag:a\u00a0"), "kept"),
    "another entity type than the URN's": ([], status(change="UPDATE") | {"entityType": "chart"}, 422),
    "a URN of 501 characters": ([], status("urn:li:tag:" + "n" * 490), "batch"),
    "a name of slashes on S3": ([], status(on_s3("//")), "batch"),
    "a name of a dot on S3": ([], status(on_s3(".")), "kept"),
    "a name of a slash on Kafka": ([], status(dataset("/")), "kept"),
    "an int past its type": (
        [],
        proposal("incidentsSummary", {"activeIncidentDetails": [URGENT]}, change="UPDATE"),
        "part",
    ),
    "no URN among the owner types": (
        [],
        proposal("ownership", {"owners": [OWNER], "ownerTypes": {"a": ["b"]}}),
        "batch",
    ),
    "no URN among the announcements": (
        [],
        proposal("corpUserSettings", {"appearance": {}, **SETTINGS}, "urn:li:corpuser:a"),
        "batch",
    ),
    "a union of one member": (
        [],
        proposal(
            "mlModelQuantitativeAnalyses",
            {"unitaryResults": {"string": "a"}},
            "urn:li:mlModel:(urn:li:dataPlatform:mlflow,a,PROD)",
        ),
        "batch",
    ),
    "a space in a qualified name": ([], definition(qualifiedName="top shelf"), "alone"),
    "a short version": ([], definition(version="v2"), "alone"),
    "an allowed type that does not exist": (
        [],
        typed("urn", typeQualifier={"allowedTypes": ["urn:li:entityType:datahub.crate"]}),
        "alone",
    ),
    "a platform in another case": ([], definition(allowedPlatforms=["urn:li:dataPlatform:Kafka"]), 422),
    "a platform that was ingested": (
        [
            [
                proposal(
                    "dataPlatformInfo",
                    {"name": "a", "type": "OTHERS", "datasetNameDelimiter": "."},
                    "urn:li:dataPlatform:a",
                )
            ]
        ],
        definition(allowedPlatforms=["urn:li:dataPlatform:a"]),
        "kept",
    ),
    "hidden and a badge": (
        [],
        proposal("structuredPropertySettings", {"isHidden": True, "showAsAssetBadge": True}, PROPERTY),
        422,
    ),
    "another value type": ([[definition()]], typed("number"), "alone"),
    "another value type in the same version": (
        [[definition(version="2" * 14)]],
        typed("number", version="2" * 14),
        "alone",
    ),
    "fewer values by patch": (
        [[definition(allowedValues=allowing({"string": "a"}, {"string": "b"}))]],
        patch("propertyDefinition", {"op": "remove", "path": "/allowedValues/b"}, urn=PROPERTY),
        "alone",
    ),
    "no list of values any more": (
        [[definition(allowedValues=allowing({"string": "a"}))]],
        definition(),
        "kept",
    ),
    "an allowed number": ([[NUMBERS]], assignment({"double": 30.0}), "kept"),
    "an allowed number as a string": ([[NUMBERS]], assignment({"string": "30"}), 422),
    "a number in a string": ([[typed("number")]], assignment({"string": " 1e3 "}), "kept"),
    "words for a number": ([[typed("number")]], assignment({"string": "seven"}), 422),
    "one property from two sources": (
        [[definition()]],
        proposal("structuredProperties", {"properties": [ASSIGNED, ASSIGNED | {"attribution": SOURCED}]}),
        422,
    ),
    "rich text of too many bytes": ([[typed("rich_text")]], assignment({"string": "é" * 16_384}), 422),
    "a date with a time": ([[typed("date")]], assignment({"string": "2024-02-29T10:00:00Z"}), 422),
    "a URN of an unknown type": ([[typed("urn")]], assignment({"string": "urn:li:crate:a"}), "kept"),
    "no URN for a URN": ([[typed("urn")]], assignment({"string": "a"}), 422),
    "a URN of a type that is not allowed": (
        [[typed("urn", typeQualifier={"allowedTypes": ["urn:li:entityType:datahub.corpuser"]})]],
        assignment({"string": CRATES}),
        422,
    ),
    "a platform's property on its column": (
        [[definition(allowedPlatforms=["urn:li:dataPlatform:kafka"])]],
        assignment({"string": "a"}) | {"entityType": "schemaField", "entityUrn": column(CRATES, "id")},
        "kept",
    ),
    "a changed immutable value": (IMMUTABLE, assignment({"string": "b"}), "alone"),
    "a patched immutable value": (IMMUTABLE, set_value({"string": "b"}), "alone"),
    "the same immutable value": (IMMUTABLE, assignment({"string": "a"}), "kept"),
    "a mistyped value by patch": ([[definition()]], set_value({"double": 1.5}), "kept"),
    "an undefined value by patch": ([], set_value({"string": "a"}), "index"),
    "the stage DRAFT": ([], staged(DRAFT), 422),
    "a stage for no entity type": ([[stage(DRAFT, entityTypes=[])]], staged(DRAFT), 422),
    "a forbidden move": (
        [[stage(DRAFT), stage(LIVE, transitionPolicy={"allowedPreviousStages": []})], [staged(DRAFT)]],
        staged(LIVE),
        "part",
    ),
    "a prompt twice": ([], form("a", "a"), 422),
    "a form's own stored prompt": ([[form("a")]], form("a", "b"), "kept"),
    "a prompt that another form gave up": (
        [[form("a", urn=f"{FORM}2")], [form(urn=f"{FORM}2")]],
        form("a"),
        "kept",
    ),
    "a logical column with an escaped name": (
        [[columns("a,b"), columns("c", urn=YIELD)]],
        proposal(
            "logicalParent", {"parent": {"destinationUrn": column(YIELD, "c")}}, column(CRATES, "a%2Cb")
        ),
        "kept",
    ),
    "a dataset's logical parent": (
        [],
        proposal("logicalParent", {"parent": {"destinationUrn": YIELD}}),
        "kept",
    ),
    "base64 that is no gzip": ([], service("b3BlbmFwaQ=="), 422),
    "gzip that is cut off": ([], service(GZIPPED[:-8]), 422),
    "a picture over HTTP": ([], picture("http://example.com/a.png"), 422),
    "a picture on a private address": ([], picture("https://10.0.0.1/a.png"), 422),
    "a public picture": ([], picture("https://example.com/a.png"), "kept"),
    "a cancelled execution that succeeds": ([[result("CANCELLED")]], result("SUCCESS"), "alone"),
    "a failed execution that succeeds": ([[result("FAILURE")]], result("SUCCESS"), "kept"),
    "a repeated label": (FIRST_VERSION, version(CRATES, "2", "v1"), "alone"),
    "a set that changes its scheme": (FIRST_VERSION, version_set(YIELD, GENERATED), 422),
    "a set whose latest is no version": (FIRST_VERSION, version_set(WEATHER), "batch"),
    "isLatest on a new entity": ([], version(CRATES, "1", change="CREATE_ENTITY", isLatest=True), "kept"),
    "not modified since": (
        [[status()]],
        status(change="UPDATE", headers={"If-Modified-Since": "2099-01-01T01:00:00.5+01:00"}),
        "alone",
    ),
    "unmodified since": (
        [[status()]],
        status(headers={"If-Unmodified-Since": "2099-01-01T00:00:00Z"}),
        "kept",
    ),
    "a date without a time": ([], status(headers={"If-Unmodified-Since": "2099-01-01"}), "batch"),
    "only associations": (
        [],
        proposal("domains", {"domains": [], "domainAssociations": [{"domain": A}]}),
        "part",
    ),
    "both kinds of partition": (
        [],
        point(
            partitionSpec={
                "partition": "a",
                "timePartition": {"startTimeMillis": 1, "length": {"unit": "DAY"}},
            }
        ),
        "index",
    ),
    "a long text that no index holds": (
        [],
        point(fieldProfiles=[{"fieldPath": "id", "min": "x" * 40_000}]),
        "kept",
    ),
}


@pytest.mark.parametrize(("stored", "record", "fate"), CASES.values(), ids=CASES)
def test_the_fate_of_a_write(gms, stored, record, fate):
    for records in stored:
        gms.load(*records)
    key, foreseen = (record["entityUrn"], record["aspectName"]), gms.fork()
    before = gms.store.row(*key)
    answer, faults = gms.send(record, status(BYSTANDER))

    assert answer == (fate if isinstance(fate, int) else 200)
    reaches = [] if fate == "kept" else [Reach.REQUEST if isinstance(fate, int) else Reach(fate)]
    assert [fault.reach for fault in faults] == reaches
    assert bool(gms.store.rows(BYSTANDER)) == (answer == 200 and fate != "batch")
    if key[1] != "datasetProfile":
        assert (gms.store.row(*key) is not before) == (fate in ("kept", "part", "index"))

    same = foreseen.ingest([gms.request(record, status(BYSTANDER))])
    assert [(fault.message, fault.certain) for fault in same] == [(fault.message, True) for fault in faults]
    assert foreseen.store.rows(BYSTANDER)


@pytest.mark.parametrize(
    ("urn", "folders"),
    [
        (on_s3("/bucket//year.old/crates/"), ["bucket", "year.old"]),
        ("urn:li:dataset:(urn:li:dataPlatform:gcs,a.b/c,PROD)", ["a.b"]),
        (dataset("a/b..c.d"), ["a/b", "c"]),
        (dataset(".crates"), ["Default"]),
        ("urn:li:dataset:(urn:li:dataPlatform:shed,a.b:c,PROD)", ["a.b"]),
    ],
)
def test_the_default_browse_path_splits_the_name(gms, urn, folders):
    shed = {"name": "shed", "type": "OTHERS", "datasetNameDelimiter": ":"}
    gms.load(proposal("dataPlatformInfo", shed, "urn:li:dataPlatform:shed"))
    gms.load(proposal("container", {"container": "urn:li:container:a"}, urn))
    assert texts_at(gms.value(urn, "browsePathsV2"), "path", "*", "id") == folders


def test_a_stated_browse_path_saves_a_name_of_delimiters(gms):
    gms.load(status(on_s3("/")), proposal("browsePathsV2", {"path": []}, on_s3("/")))


def test_raw_latin_letters_are_stored_as_replacement_characters(gms):
    gms.send(forwarded("datasetProperties", '{"name": "caf\u00e9"}'))
    assert gms.value(CRATES, "datasetProperties") == {"name": "caf\ufffd"}


def test_a_replay_erases_associations_without_domains(gms):
    record = proposal("domains", {"domains": [], "domainAssociations": [{"domain": A}]})
    gms.send(record)
    assert gms.value(CRATES, "domains")["domains"] == [A]
    gms.send(record)
    assert (gms.value(CRATES, "domains")["domains"], gms.targets(CRATES)) == ([], [])


def test_a_domain_patch_loses_the_batch_that_it_shares_with_an_upsert(gms):
    records = (
        proposal("domains", {"domains": [A]}),
        patch("domains", add("/domainAssociations", [{"domain": B}])),
    )
    (fault,) = gms.fork().ingest([gms.request(*records)])
    assert (fault.reach, fault.severity) == (Reach.BATCH, "error")
    (fault,) = gms.foresee(records[:1], records[1:])
    assert (fault.reach, fault.severity) == (Reach.BATCH, "warning")
    assert gms.value(CRATES, "domains")["domains"] == [B]


def test_a_forbidden_move_keeps_the_earlier_stage(gms):
    gms.load(stage(DRAFT), stage(LIVE, transitionPolicy={"allowedPreviousStages": []}))
    gms.load(staged(DRAFT))
    gms.send(patch("status", add("/lifecycleStage", LIVE), add("/removed", True)))
    assert gms.value(CRATES, "status") == {"removed": True, "lifecycleStage": DRAFT}


def _latest(gms, *urns):
    marks = [gms.value(urn, "versionProperties").get("isLatest") for urn in urns]
    return gms.value(SET, "versionSetProperties")["latest"], marks


def test_a_higher_version_takes_over(gms):
    gms.load(version(YIELD, "1"))
    gms.load(version(CRATES, "2"))
    assert _latest(gms, YIELD, CRATES) == (CRATES, [False, True])
    gms.load(version_set(YIELD))
    assert _latest(gms, YIELD, CRATES) == (YIELD, [True, False])


def test_two_versions_of_a_new_set_in_one_batch_are_both_latest(gms):
    gms.load(version(YIELD, "1"), version(CRATES, "2"))
    assert _latest(gms, YIELD, CRATES) == (CRATES, [True, True])


def test_a_table_whose_dbt_upstream_was_never_written_gets_empty_siblings(gms):
    gms.load(lineage(DBT))
    assert gms.value(YIELD, "siblings") == {"siblings": [], "primary": False}


@pytest.mark.parametrize("subtype", ["Source", "source"])
def test_a_dbt_source_is_paired_with_its_table(gms, subtype):
    gms.load(lineage(CRATES, urn=DBT))
    assert gms.value(DBT, "siblings") is None
    gms.load(proposal("subTypes", {"typeNames": [subtype]}, DBT))
    assert (gms.targets(CRATES), gms.value(DBT, "siblings")["primary"]) == ([("SiblingOf", DBT)], True)


def test_a_summary_holds_the_hundred_newest_incidents(gms):
    def incident(number):
        value = {
            "type": "FRESHNESS",
            "entities": [CRATES],
            "status": {"state": "ACTIVE", "lastUpdated": STAMP},
        }
        return proposal(
            "incidentInfo", value | {"created": STAMP | {"time": number}}, f"urn:li:incident:{number}"
        )

    gms.load(*map(incident, range(102)))
    details = gms.value(CRATES, "incidentsSummary")["activeIncidentDetails"]
    assert [each["createdAt"] for each in details] == list(range(2, 102))


@pytest.mark.parametrize(
    ("criterion", "assigned"),
    [
        ({"field": "tags", "values": ["urn:li:tag:red"]}, [CRATES]),
        ({"field": "platform.keyword", "values": ["urn:li:dataPlatform:kafka"]}, [CRATES, YIELD]),
        ({"field": "tags", "values": ["urn:li:tag:red"], "negated": True}, [YIELD]),
        ({"field": "tags", "condition": "EXISTS"}, [CRATES]),
        ({"field": "id", "values": ["YIE"], "condition": "START_WITH"}, [YIELD]),
    ],
)
def test_a_form_is_assigned_to_what_its_filter_matches(gms, criterion, assigned):
    gms.load(form("a"), tags("red"), status(YIELD), proposal("status", {"removed": True}, WEATHER))
    criteria = [{"field": "_entityType", "values": ["DATASET"]}, criterion]
    gms.load(proposal("dynamicFormAssignment", {"filter": {"or": [{"and": criteria}]}}, FORM))
    assert [urn for urn in gms.store.entities if gms.value(urn, "forms")] == assigned


def test_a_bad_point_loses_its_series_and_nothing_else(gms):
    twice = [{"user": "urn:li:corpuser:a", "count": 1}] * 2
    usage = [
        proposal("datasetUsageStatistics", {"timestampMillis": 1} | more)
        for more in ({}, {"userCounts": twice})
    ]
    _, (fault,) = gms.send(*usage, point(), lineage(CRATES))
    assert [each.record for each in (fault.culprit, *fault.bystanders)] == [1, 0]
    assert list(gms.timeseries.series) == [(CRATES, "datasetProfile")]
    assert gms.targets(YIELD) == [("DownstreamOf", CRATES)]


def test_a_change_too_large_to_log_leaves_the_old_edges(gms):
    def large(upstream):
        record = lineage(upstream)
        record["aspect"]["json"]["upstreams"][0]["properties"] = {"sql": "x" * 2_700_000}
        return record

    gms.load(large(CRATES))
    _, (fault,) = gms.send(large(WEATHER))
    row = gms.store.row(YIELD, "upstreamLineage")
    assert (fault.reach, fault.severity, row.version, row.searchable) == (Reach.INDEX, "error", 2, False)
    assert gms.targets(YIELD) == [("DownstreamOf", CRATES)]


@pytest.mark.fault("not-searchable")
def test_a_long_description_is_kept_and_not_searchable(gms, gms_gate, tmp_path):
    record = proposal("datasetProperties", {"description": "é" * 16_384})
    gms.send(record)
    assert not gms.store.row(CRATES, "datasetProperties").searchable
    gms.load(proposal("datasetProperties", {"description": "é" * 16_383}))
    assert gms.store.row(CRATES, "datasetProperties").searchable

    (tmp_path / "a.json").write_text(json.dumps([record]))
    outcome = gms_gate("check", tmp_path / "a.json")
    assert (outcome.status, "warning[not-searchable]" in outcome.text) == (0, True)
