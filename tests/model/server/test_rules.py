"""Rules that no recording shows. Each was seen on the real server, or read in its source."""

import base64
import gzip

import pytest

from gate.model.server.faults import Reach
from tests.model.server.records import (
    BYSTANDER,
    DRAFT,
    FORM,
    GENERATED,
    LIVE,
    SET,
    A,
    allowing,
    badge,
    form,
    forwarded,
    logical_parent,
    on_s3,
    picture,
    removed,
    result,
    service,
    set_value,
    stage,
    staged,
    typed,
    version,
    version_set,
)
from tests.support.records import (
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
    patch,
    point,
    proposal,
    status,
)
from tests.support.records import schema as columns

SOURCED = {"time": 7, "actor": STAMP["actor"], "source": "urn:li:dataHubAction:a"}
ASSIGNED = {"propertyUrn": PROPERTY, "values": [{"string": "a"}]}
NUMBERS = typed("number", allowedValues=allowing({"double": 30.0}))
IMMUTABLE = [[definition(immutable=True)], [assignment({"string": "a"})]]
VALUED = [[definition(qualifiedName="top.shelf")], [assignment({"string": "a"})]]
NAMESAKE = definition(qualifiedName="top_shelf") | {"entityUrn": f"{PROPERTY}2"}
FIRST_VERSION = [[version(YIELD, "1")]]
OWNER = {"owner": "urn:li:corpuser:a", "type": "CUSTOM"}
TAGGED_COLUMN = {"editableSchemaFieldInfo": [{"fieldPath": "id", "globalTags": {"tags": [{"tag": "red"}]}}]}
GZIPPED = base64.b64encode(gzip.compress(b"openapi: 3.0.0")).decode()
URGENT = {"urn": "urn:li:incident:a", "type": "a", "createdAt": 1, "priority": 2**31}
LONG_MAIL = {"user": "urn:li:corpuser:a", "count": 1, "userEmail": "x" * 40_000}
SETTINGS = {"homePage": {"dismissedAnnouncements": ["welcome"]}}

# What is stored first, the record, and its fate: an HTTP status, the reach of its loss, or `kept`.
CASES = {
    "an unclosed parenthesis": ([], status(CRATES[:-1]), 500),
    "a tag that is no URN": ([], proposal(CRATES, "globalTags", {"tags": [{"tag": "red"}]}), 500),
    "a column's tag that is no URN": ([], proposal(CRATES, "editableSchemaMetadata", TAGGED_COLUMN), 500),
    "a trailing no-break space": ([], status("urn:li:tag:a\u00a0"), "kept"),
    "another entity type than the URN's": ([], status(change="UPDATE") | {"entityType": "chart"}, 422),
    "a URN of 501 characters": ([], status("urn:li:tag:" + "n" * 490), "batch"),
    "no tag in a tag's entry": ([], forwarded("globalTags", '{"tags": [{}]}'), 500),
    "a name of slashes on S3": ([], status(on_s3("//")), "batch"),
    "a name of a dot on S3": ([], status(on_s3(".")), "kept"),
    "a name of a slash on Kafka": ([], status(dataset("/")), "kept"),
    "an int past its type": (
        [],
        proposal(CRATES, "incidentsSummary", {"activeIncidentDetails": [URGENT]}, change="UPDATE"),
        "part",
    ),
    "no URN among the owner types": (
        [],
        proposal(CRATES, "ownership", {"owners": [OWNER], "ownerTypes": {"a": ["b"]}}),
        "batch",
    ),
    "no URN among the announcements": (
        [],
        proposal("urn:li:corpuser:a", "corpUserSettings", {"appearance": {}, **SETTINGS}),
        "batch",
    ),
    "a union of one member": (
        [],
        proposal(
            "urn:li:mlModel:(urn:li:dataPlatform:mlflow,a,PROD)",
            "mlModelQuantitativeAnalyses",
            {"unitaryResults": {"string": "a"}},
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
    "an allowed type that is a data type": (
        [],
        typed("urn", typeQualifier={"allowedTypes": ["urn:li:dataType:datahub.urn"]}),
        "alone",
    ),
    "a platform in another case": ([], definition(allowedPlatforms=["urn:li:dataPlatform:Kafka"]), 422),
    "a platform that was ingested": (
        [
            [
                proposal(
                    "urn:li:dataPlatform:a",
                    "dataPlatformInfo",
                    {"name": "a", "type": "OTHERS", "datasetNameDelimiter": "."},
                )
            ]
        ],
        definition(allowedPlatforms=["urn:li:dataPlatform:a"]),
        "kept",
    ),
    "hidden and a badge": (
        [],
        proposal(PROPERTY, "structuredPropertySettings", {"isHidden": True, "showAsAssetBadge": True}),
        422,
    ),
    "a second badge": ([[badge(f"{PROPERTY}2")]], badge(PROPERTY), 422),
    "the same badge": ([[badge(PROPERTY)]], badge(PROPERTY), "kept"),
    "the badge of a soft-deleted property": (
        [[badge(f"{PROPERTY}2"), removed(f"{PROPERTY}2")]],
        badge(PROPERTY),
        "kept",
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
        proposal(
            CRATES, "structuredProperties", {"properties": [ASSIGNED, ASSIGNED | {"attribution": SOURCED}]}
        ),
        422,
    ),
    "one property from a second source by patch": (
        [[definition()], [assignment({"string": "a"})]],
        patch(
            "structuredProperties",
            add(f"/properties/{PROPERTY}/{SOURCED['source']}", ASSIGNED | {"attribution": SOURCED}),
            keys={"properties": ["propertyUrn", "attribution\u241fsource"]},
        ),
        "alone",
    ),
    "a property that is no URN": (
        [],
        proposal(CRATES, "structuredProperties", {"properties": [ASSIGNED | {"propertyUrn": "shelf"}]}),
        500,
    ),
    "a URN of too many bytes": ([[typed("urn")]], assignment({"string": "urn:li:tag:" + "x" * 32_756}), 422),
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
    "a changed value that is not immutable": (
        [[definition()], [assignment({"string": "a"})]],
        assignment({"string": "b"}),
        "kept",
    ),
    "a mistyped value by UPDATE": (
        [[definition()]],
        assignment({"double": 1.5}) | {"changeType": "UPDATE"},
        422,
    ),
    "a mistyped value by patch": ([[definition()]], set_value({"double": 1.5}), 422),
    "an undefined value by patch": ([], set_value({"string": "a"}), 422),
    "a date of the right length that is none": ([[typed("date")]], assignment({"string": "2024-01-32"}), 400),
    "a date with a short month": ([[typed("date")]], assignment({"string": "2024-1-31"}), 422),
    "a space in a qualified name by UPDATE": (
        [],
        definition(qualifiedName="top shelf") | {"changeType": "UPDATE"},
        "kept",
    ),
    "an unknown value type by UPDATE": ([], typed("colour") | {"changeType": "UPDATE"}, 422),
    "the name of a property that once had values": (
        [*VALUED, [proposal(CRATES, "structuredProperties", {"properties": []})]],
        NAMESAKE,
        422,
    ),
    "the name of a property without values": (VALUED[:1], NAMESAKE, "kept"),
    "the name of a property with values, in a version": (
        VALUED,
        definition(qualifiedName="top_shelf", version="2" * 14) | {"entityUrn": f"{PROPERTY}2"},
        "kept",
    ),
    "the stage DRAFT": ([], staged(DRAFT), 422),
    "a stage that is no URN": ([], staged("DRAFT"), 500),
    "a stage that lists no entity type": ([[stage(DRAFT, entityTypes=[])]], staged(DRAFT), "kept"),
    "a forbidden move": (
        [[stage(DRAFT), stage(LIVE, transitionPolicy={"allowedPreviousStages": []})], [staged(DRAFT)]],
        staged(LIVE),
        "part",
    ),
    "a stage that stays, though nothing may precede it": (
        [
            [stage(LIVE)],
            [staged(LIVE)],
            [stage(LIVE, transitionPolicy={"allowedPreviousStages": []})],
        ],
        staged(LIVE),
        "kept",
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
        logical_parent(column(YIELD, "c"), column(CRATES, "a%2Cb")),
        422,
    ),
    "a dataset's logical parent": ([], logical_parent(YIELD, CRATES), "kept"),
    "a column whose logical parent is a dataset": ([], logical_parent(YIELD, column(CRATES, "id")), "kept"),
    "a logical parent that is no URN": ([], logical_parent("id", column(CRATES, "id")), 500),
    "gzip without its padding": ([], service(GZIPPED.rstrip("=")), "kept"),
    "gzip with a stray character": ([], service(f"{GZIPPED[:4]}!{GZIPPED[4:]}"), 422),
    "gzip in two lines": ([], service(f"{GZIPPED[:4]}\n{GZIPPED[4:]}"), 422),
    "a column without a logical parent": ([], forwarded("logicalParent", "{}", column(CRATES, "id")), "kept"),
    "text that claims no compression": ([], service("openapi: 3.0.0", "NONE"), "kept"),
    "base64 that is no gzip": ([], service("b3BlbmFwaQ=="), 422),
    "gzip that is cut off": ([], service(GZIPPED[:-8]), 422),
    "a picture over HTTP": ([], picture("http://example.com/a.png"), 422),
    "a picture on a private address": ([], picture("https://10.0.0.1/a.png"), 422),
    "a picture on a public address": ([], picture("https://93.184.216.34/a.png"), "kept"),
    "a picture on a public IPv6 address": ([], picture("https://[2606:2800::1]/a.png"), "kept"),
    "a picture on an address over HTTP": ([], picture("http://93.184.216.34/a.png"), 422),
    "a picture on no address": ([], picture("https://1.2.3.4.5/a.png"), 422),
    "a picture below localhost": ([], picture("https://a.localhost/a.png"), 422),
    "a picture with a space": ([], picture("https://example.com/a b.png"), 422),
    "a picture with a bar": ([], picture("https://example.com/a|b.png"), 422),
    "a picture on a host with an underscore": ([], picture("https://my_host.example.com/a.png"), 422),
    "a public picture": ([], picture("https://example.com/a.png"), "kept"),
    "a cancelled execution that succeeds": ([[result("CANCELLED")]], result("SUCCESS"), "alone"),
    "a failed execution that succeeds": ([[result("FAILURE")]], result("SUCCESS"), "kept"),
    "a version without a label": ([], version(CRATES, "1", version={}), "batch"),
    "a repeated label": (FIRST_VERSION, version(CRATES, "2", "v1"), "alone"),
    "the label of a soft-deleted version": (
        [*FIRST_VERSION, [removed(YIELD)]],
        version(CRATES, "2", "v1"),
        "kept",
    ),
    "a set that no entity can be": (
        [],
        version(CRATES, "1", versionSet=SET.replace("crates", "a(b)")),
        "batch",
    ),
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
        proposal(CRATES, "domains", {"domains": [], "domainAssociations": [{"domain": A}]}),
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
    "a long text in one entry of a point's collection": (
        [],
        proposal(CRATES, "datasetUsageStatistics", {"timestampMillis": 1, "userCounts": [LONG_MAIL]}),
        "kept",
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
        gms.assert_stores(*records)
    key = record["entityUrn"], record["aspectName"]
    predicted = gms.fork()
    before = gms.store.row(*key)
    answer, faults = gms.send(record, status(BYSTANDER))

    assert answer == (fate if isinstance(fate, int) else 200)
    reaches = [] if fate == "kept" else [Reach.REQUEST if isinstance(fate, int) else Reach(fate)]
    assert [fault.reach for fault in faults] == reaches
    assert bool(gms.store.rows(BYSTANDER)) == (answer == 200 and fate != "batch")
    if not gms.schema.aspects[key[1]].timeseries:
        assert (gms.store.row(*key) is not before) == (fate in ("kept", "part", "index"))

    predicted_faults = predicted.ingest([gms.request(record, status(BYSTANDER))])
    assert [fault.message for fault in predicted_faults] == [fault.message for fault in faults]
    assert all(fault.certain for fault in predicted_faults)
    assert predicted.store.rows(BYSTANDER)
