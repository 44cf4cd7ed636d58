"""Search and lineage, and the 501 for whatever would need a guess."""

from urllib.parse import urlencode

import pytest

from gate.checks.push.findings import review_push
from gate.model.standin import StandIn
from tests.support.wire import (
    GRADE,
    JOB,
    PRESENT,
    A,
    B,
    C,
    Client,
    dataset,
    definition,
    lineage,
    property_values,
    wire_proposal,
)

GONE, GHOST = dataset("gone"), dataset("never written")
TAG, BOX = "urn:li:tag:ripe", "urn:li:container:box"
SEARCH = """query($input: ScrollAcrossEntitiesInput!) {
  scrollAcrossEntities(input: $input) { nextScrollId searchResults { entity { urn } } } }"""
LINEAGE = """query($input: ScrollAcrossLineageInput!) {
  scrollAcrossLineage(input: $input) { searchResults { degree entity { urn } } } }"""


@pytest.fixture(scope="module")
def catalog(schema):
    tags = {"tags": [{"tag": TAG}]}
    with StandIn(schema) as server:
        client = Client(server)
        client.ingest(
            wire_proposal(A, "datasetProperties", {"name": "Pears", "customProperties": {"grade": "A"}}),
            wire_proposal(A, "globalTags", tags),
            wire_proposal(A, "upstreamLineage", lineage(C)),
            wire_proposal(B, "datasetProperties", {"name": "Apples", "description": "Red"}),
            wire_proposal(
                B,
                "editableSchemaMetadata",
                {"editableSchemaFieldInfo": [{"fieldPath": "k", "globalTags": tags}]},
            ),
            wire_proposal(B, "upstreamLineage", lineage(A, GONE, GHOST)),
            wire_proposal(C, "browsePathsV2", {"path": [{"id": BOX, "urn": BOX}]}),
            wire_proposal(JOB, "dataJobInputOutput", {"inputDatasets": [B], "outputDatasets": [C]}),
            wire_proposal(GONE, "status", {"removed": True}),
        )
        yield client
        client.connection.close()


def where(field, condition="EQUAL", *values, **more):
    return {"orFilters": [{"and": [{"field": field, "condition": condition, "values": values, **more}]}]}


def search(gms, **arguments):
    page = gms.graphql(SEARCH, input={"query": "*", "types": ["DATASET"], **arguments}).json["data"]
    page = page["scrollAcrossEntities"]
    return [result["entity"]["urn"] for result in page["searchResults"]], page["nextScrollId"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, [A, B, C]),
        ({"searchFlags": {"includeSoftDeleted": True}}, [A, B, C, GONE]),
        (where("removed", "EQUAL", "true"), [GONE]),
        (where("tags", "EQUAL", TAG), [A, B]),
        (where("tags", "EXISTS", negated=True), [C]),
        (where("customProperties", "EQUAL", "grade=A"), [A]),
        (where("name", "EQUAL", "pears"), []),
        (where("name", "IEQUAL", "pears"), [A]),
        (where("hasDescription", "EQUAL", "true"), [B]),
        (where("browsePathV2", "CONTAIN", BOX), [C]),
        (where("_entityType", "EQUAL", "DATA_JOB") | {"types": None}, [JOB]),
        ({"query": '/q (name.keyword:Pea* OR name.keyword:"Apples") AND -hasDescription:true'}, [A]),
        (
            where("name", "EXISTS")
            | {"sortInput": {"sortCriteria": [{"field": "name", "sortOrder": "ASCENDING"}]}},
            [B, A],
        ),
    ],
)
def test_filters(catalog, arguments, expected):
    assert search(catalog, **arguments) == (expected, None)


def test_a_dataset_is_found_in_any_casing(gms):
    gms.ingest(wire_proposal(shouted := dataset("A"), "status", PRESENT), wire_proposal(B, "status", PRESENT))
    assert search(gms, **where("lowercasedUrn", "EQUAL", A)) == ([shouted], None)


def test_a_scroll_is_not_shifted_by_writes_between_its_pages(gms):
    gms.ingest(*(wire_proposal(urn, "status", PRESENT) for urn in (A, B, C)))
    first, scroll_id = search(gms, count=2)
    gms.ingest(wire_proposal(A, "status", {"removed": True}))
    assert first == [A, B]
    assert search(gms, count=2, scrollId=scroll_id) == ([C], None)
    assert "errors" in gms.graphql(SEARCH, input={"query": "*", "scrollId": "made-up"}).json


@pytest.mark.parametrize(
    ("direction", "more", "expected"),
    [
        ("UPSTREAM", {}, [(1, A), (2, C), (3, JOB)]),
        ("DOWNSTREAM", {}, [(1, JOB), (2, C), (3, A)]),
        ("DOWNSTREAM", where("degree", "EQUAL", "1", "2") | {"types": ["DATASET"]}, [(2, C)]),
        ("UPSTREAM", where("degree", "EQUAL", "3+"), [(3, JOB)]),
        ("UPSTREAM", where("degree", "EQUAL", "1", negated=True), [(2, C), (3, JOB)]),
        ("UPSTREAM", where("degree", "GREATER_THAN", "2"), [(3, JOB)]),
    ],
)
def test_lineage_crosses_jobs_ends_at_a_cycle_and_shows_only_live_entities(
    catalog, direction, more, expected
):
    answer = catalog.graphql(LINEAGE, input={"urn": B, "direction": direction, **more}).json["data"]
    found = answer["scrollAcrossLineage"]["searchResults"]
    assert [(result["degree"], result["entity"]["urn"]) for result in found] == expected


@pytest.mark.parametrize(
    "field", ["structuredProperties.orchard.grade", "structuredProperties.orchard.grade.keyword"]
)
def test_a_filter_on_a_soft_deleted_property_is_refused_until_it_is_restored(gms, field):
    gms.ingest(definition(GRADE))
    gms.ingest(property_values(A, GRADE), wire_proposal(B, "upstreamLineage", lineage(A)))
    criterion = {"field": field, "values": ["A"]}
    gms.ingest(wire_proposal(GRADE, "status", {"removed": True}))
    scope = {"entities": ["dataset"], "filter": {"and": [{"criteria": [criterion | {"negated": True}]}]}}
    assert gms.search(criterion) == 400
    assert gms.call("/openapi/v3/entity/scroll", document=scope).status == 400
    for query, asked in ((SEARCH, {"query": "*"}), (LINEAGE, {"urn": B, "direction": "UPSTREAM"})):
        (error,) = gms.graphql(query, input=asked | where(field, "EXISTS")).json["errors"]
        assert GRADE in error["message"]
    gms.ingest(wire_proposal(GRADE, "status", PRESENT))
    assert gms.search(criterion) == [A]


@pytest.mark.parametrize(
    ("urn", "name", "enum_value"),
    [
        ("urn:li:chart:(looker,yield)", "Chart", "CHART"),
        ("urn:li:mlModelGroup:(urn:li:dataPlatform:mlflow,m,PROD)", "MLModelGroup", "MLMODEL_GROUP"),
        ("urn:li:ownershipType:picker", "OwnershipTypeEntity", "CUSTOM_OWNERSHIP_TYPE"),
        ("urn:li:query:ripeness", "QueryEntity", "QUERY"),
    ],
)
def test_graphql_names_an_entitys_type_as_datahub_does(gms, urn, name, enum_value):
    gms.ingest(wire_proposal(urn, "status", PRESENT))
    query = SEARCH.replace("{ urn }", f"{{ __typename type ... on {name} {{ urn }} }}")
    page = gms.graphql(query, input={"query": "*", "types": [enum_value], **where("urn", "EQUAL", urn)}).json
    (result,) = page["data"]["scrollAcrossEntities"]["searchResults"]
    assert result["entity"] == {"__typename": name, "type": enum_value, "urn": urn}


def test_the_root_user_is_found_listed_and_counted(gms):
    ann, root = "urn:li:corpuser:ann", "urn:li:corpuser:datahub"
    gms.ingest(wire_proposal(ann, "corpUserInfo", {"active": True, "title": "Picker"}))
    assert gms.search(entity="corpuser") == search(gms, types=None)[0] == [ann, root]
    assert gms.search({"field": "title", "values": ["Picker"]}, entity="corpuser") == [ann]
    listed = gms.call(
        "/entities?action=listUrns", document={"entity": "corpuser", "start": 0, "count": 9}
    ).json
    assert listed["value"]["entities"] == [ann, root]
    assert gms.call("/aspects?action=getCount", document={"aspect": "corpUserInfo"}).json == {"value": 2}


def test_a_filter_finds_only_the_latest_version_of_a_set(gms):
    for urn, sort_id in ((A, "a"), (B, "b")):
        version = {"versionSet": "urn:li:versionSet:(crates,dataset)", "version": {"versionTag": sort_id}}
        gms.ingest(wire_proposal(urn, "versionProperties", version | {"sortId": sort_id}))
    assert gms.search() == [A, B]
    assert gms.search({"field": "urn", "condition": "EXISTS"}) == [B]


def test_graphql_hides_a_document_outside_the_global_context(gms):
    document = "urn:li:document:notes"
    gms.ingest(wire_proposal(document, "documentSettings", {"showInGlobalContext": False}))
    assert search(gms, types=["DOCUMENT"])[0] == []
    assert search(gms, types=["DOCUMENT"], searchFlags={"includeHiddenLifecycleStages": True})[0] == [
        document
    ]


def test_a_full_last_page_is_followed_by_an_empty_one(catalog):
    first, scroll_id = search(catalog, count=3)
    assert first == [A, B, C]
    assert search(catalog, count=3, scrollId=scroll_id or "none") == ([], None)


def searching(**arguments):
    return "/api/graphql", {"query": SEARCH, "variables": {"input": {"query": "*", **arguments}}}


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (("/entities?action=browse", {}), "POST /entities?action=browse"),
        (("/openapi/v3/entity/scroll?sliceId=1", {}), "`sliceId`"),
        (("/openapi/v3/relationship/scroll", {"edgeFilter": {}}), "`edgeFilter`"),
        (
            ("/entities?action=search", {"entity": "dataHubUpgrade", "input": "*", "start": 0, "count": 1}),
            "built-in",
        ),
        ((f"/openapi/v3/entity/dataset?{urlencode({'query': 'name:pears'})}", None), "`name.keyword`"),
        (("/entities?action=listUrns", {"entity": "dataHubUpgrade", "start": 0, "count": 1}), "built-in"),
        (("/aspects?action=getCount", {"aspect": "dataHubUpgradeResult"}), "built-in"),
        (searching(**where("rowCount", "GREATER_THAN", "3")), "`rowCount`"),
        (searching(**where("assertionStatus", "EQUAL", "PASSING")), "`assertionStatus`"),
        (searching(query="ripe pears"), "`ripe pears`"),
        (searching(query="/q " + "urn:b AND (" * 900), "search text"),
        (searching(query="/q " + "(" * 1000), "search text"),
        (searching(query="hasDescription:true"), "without `/q `"),
        (searching(query="/q structuredProperties.grade:A"), "use a filter"),
        (searching(**where("tags", "IN", TAG)), "`IN`"),
        (searching(types=["INCIDENT"]), "`INCIDENT`"),
        (("/openapi/v3/entity/scroll", {}), "built-in"),
        (("/openapi/v3/entity/scroll?skipAggregation=false", {"entities": ["tag"]}), "facets"),
        (("/openapi/v3/relationship/scroll?direction=undirected", {}), "both directions"),
        (("/openapi/operations/elasticSearch/entity/raw", [A]), "/entity/raw"),
        (("/openapi/operations/elasticSearch/graph/raw", [A]), "/graph/raw"),
        (("/openapi/operations/consistency/check", {}), "/check"),
        (("/entities?action=deleteAll", {"registryId": "a:1", "dryRun": True}), "deleteAll"),
        (("/api/graphql", {"query": "query A { me } mutation B { x }", "operationName": "A"}), "'me'"),
        (searching(**where("ripeness", "EQUAL", "3")), "`ripeness`"),
        (searching(**where("domains", "DESCENDANTS_INCL", "urn:li:domain:a")), "`DESCENDANTS_INCL`"),
        (searching(viewUrn="urn:li:dataHubView:a"), "viewUrn"),
        (("/api/graphql", {"query": "{ me { corpUser { urn } } }"}), "'me'"),
        (("/api/graphql", {"query": "{ __schema { types { name } } }"}), "introspection"),
    ],
)
def test_what_is_not_modelled_gets_a_501_even_on_an_empty_server(server, gms, call, named):
    reply = gms.call(call[0], document=call[1])
    (finding,) = review_push(server)
    assert reply.status == 501
    assert str(finding.code) == "not-modelled"
    assert finding.severity == "warning"
    assert named in reply.body.decode()
    assert named in finding.message
    assert "--real" in reply.body.decode()


@pytest.mark.parametrize(
    ("target", "document"),
    [
        ("/api/graphql", {"query": 'mutation { addOwner(input: {ownerUrn: "a"}) }'}),
        ("/entities?action=batchIngest", {}),
        ("/entities?action=deleteAll", {}),
        ("/openapi/openlineage/api/v1/lineage", {}),
        ("/gms/aspects?action=ingestProposal", {}),
        (f"/openapi/v4/entity/dataset/{A}/browsePathsV2", {"value": {"path": []}}),
        ("/openapi/v4/entity/query", []),
        ("/openapi/v3/entity/dataset", {"urn": A}),
        ("/api/graphql", {"query": ",mutation { addOwner }"}),
    ],
)
def test_an_unmodelled_write_is_a_refused_one(server, gms, target, document):
    assert gms.call(target, document=document).status == 501
    assert [str(finding.code) for finding in review_push(server)] == ["write-refused", "not-modelled"]


def test_a_mutation_that_does_not_parse_is_a_refused_write(server, gms):
    assert "errors" in gms.graphql("mutation { createTag(").json
    assert [str(finding.code) for finding in review_push(server)] == ["write-refused"]


def test_a_malformed_request_for_a_mutation_is_a_refused_write(server, gms):
    assert (
        gms.call("/api/graphql", document={"query": "mutation { createTag }", "variables": 7}).status == 400
    )
    assert [str(finding.code) for finding in review_push(server)] == ["write-refused"]


@pytest.mark.parametrize(
    ("target", "headers", "codes"),
    [
        ("/entitiesV2", {"X-HTTP-Method-Override": "GET"}, []),
        ("/entities?action=search", {"Accept": "application/x-pson"}, []),
        ("/aspects?action=ingestProposal", {"Content-Type": "application/x-protobuf2"}, ["write-refused"]),
        ("/openapi/v3/entity/tag", {"Content-Type": "application/x-www-form-urlencoded"}, ["write-refused"]),
    ],
)
def test_a_header_that_changes_the_answer_is_not_ignored(server, gms, target, headers, codes):
    assert gms.call(target, headers, []).status == 501
    assert [str(finding.code) for finding in review_push(server)] == [*codes, "not-modelled"]
