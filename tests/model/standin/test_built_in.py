"""The entities that DataHub's start-up creates."""

import json

import pytest

from gate.checks.push.findings import review_push
from gate.checks.push.recording import record_push
from gate.model.schema.conform import conform
from gate.model.server.defaults import DEFAULTS
from tests.support.wire import GRADE, PRESENT, dataset, definition, encoded, wire_proposal

POSTGRES = "urn:li:dataPlatform:postgres"
ADMIN = "urn:li:dataHubRole:Admin"


def test_each_is_what_the_server_would_store(schema, server):
    store = server.gms.store
    assert len(store.built_in_urns) > 200
    for urn in store.built_in_urns:
        entity_type = schema.entities[urn.split(":")[2]]
        assert schema.urns.as_entity(urn) is None
        assert entity_type.aspects >= store.rows(urn).keys()
        assert entity_type.aspects.isdisjoint(DEFAULTS)
        for name, row in store.rows(urn).items():
            assert conform(schema.aspects[name], row.value) == (row.value, (), ()), urn


@pytest.mark.parametrize(
    ("urn", "aspect", "field", "expected"),
    [
        (POSTGRES, "dataPlatformInfo", "displayName", "PostgreSQL"),
        (POSTGRES, "dataPlatformInfo", "logoUrl", "assets/platforms/postgreslogo.png"),
        ("urn:li:dataPlatform:s3", "dataPlatformInfo", "datasetNameDelimiter", "/"),
        ("urn:li:dataType:datahub.rich_text", "dataTypeInfo", "displayName", "Rich Text"),
        ("urn:li:entityType:datahub.dataJob", "entityTypeInfo", "qualifiedName", "datahub.dataJob"),
        ("urn:li:ownershipType:__system__data_steward", "ownershipTypeInfo", "name", "Data Steward"),
        (ADMIN, "dataHubRoleInfo", "editable", False),
        ("urn:li:dataHubPolicy:7", "dataHubPolicyInfo", "type", "PLATFORM"),
        ("urn:li:globalSettings:0", "globalSettingsInfo", "views", {}),
    ],
)
def test_every_route_reads_one(gms, urn, aspect, field, expected):
    kind = urn.split(":")[2]
    path = f"/openapi/v3/entity/{kind}"
    by_urn = {"urns": [urn], "aspectNames": []}
    scrolled = {entity["urn"]: entity for entity in gms.call(f"{path}?count=200").json["entities"]}
    envelopes = [
        gms.aspects(urn)[aspect],
        gms.call(f"{path}/{encoded(urn)}").json[aspect],
        gms.call(f"{path}/{encoded(urn)}/{aspect}").json,
        gms.call(f"{path}/batchGet", document=[{"urn": urn}]).json[0][aspect],
        gms.call(f"/openapi/v2/entity/batch/{kind}", document=by_urn).json["entities"][0]["aspects"][aspect],
        scrolled[urn][aspect],
    ]
    assert [envelope["value"][field] for envelope in envelopes] == [expected] * 6
    assert gms.call(f"{path}/{encoded(urn)}", method="HEAD").status == 204


def test_they_are_searched_listed_and_counted(gms):
    listing = {"entity": "dataHubRole", "start": 0, "count": 1}
    query = """{ scrollAcrossEntities(input: {query: "*", types: [CUSTOM_OWNERSHIP_TYPE]}) { total } }"""
    inactive = {"field": "state", "values": ["INACTIVE"]}
    analytics = {"field": "privileges", "values": ["VIEW_ANALYTICS"]}
    assert gms.search(inactive, entity="dataHubPolicy") == []
    assert [urn.rpartition(":")[2] for urn in gms.search(analytics, entity="dataHubPolicy")] == [
        "0",
        "7",
        "admin-platform-policy",
    ]
    assert gms.call("/entities?action=listUrns", document=listing).json["value"]["entities"] == [ADMIN]
    assert gms.call("/aspects?action=getCount", document={"aspect": "dataTypeInfo"}).json == {"value": 5}
    assert gms.graphql(query).json["data"]["scrollAcrossEntities"] == {"total": 4}


def test_a_role_has_edges_from_its_policies(gms):
    assert "urn:li:dataHubPolicy:admin-platform-policy" in gms.targets(
        ADMIN, "IsAssociatedWithRole", "INCOMING"
    )


def test_reading_them_leaves_no_trace(server, gms):
    assert gms.value(POSTGRES, "dataPlatformInfo")
    assert server.gms.store.entities == {}
    assert review_push(server) == []
    assert record_push(server).records == 0


def test_a_write_builds_on_what_start_up_stored(server, gms):
    path = f"/openapi/v3/entity/dataPlatform/{POSTGRES}/dataPlatformInfo"
    patch = {
        "patch": [{"op": "add", "path": "/datasetNameDelimiter", "value": "/"}],
        "forceGenericPatch": True,
    }
    patched = gms.call(path, document=patch, method="PATCH").json["dataPlatformInfo"]["value"]
    gms.ingest(wire_proposal(dataset("a/b", "postgres"), "status", PRESENT))
    assert patched["displayName"] == "PostgreSQL"
    assert gms.metadata(POSTGRES, "dataPlatformInfo")["version"] == "2"
    assert gms.value(dataset("a/b", "postgres"), "browsePathsV2") == {"path": [{"id": "a"}]}
    assert review_push(server) == []
    assert [record["changeType"] for record in json.loads(record_push(server).file)] == ["PATCH", "UPSERT"]


def test_one_cannot_be_created_again(gms):
    info = {"name": "postgres", "type": "OTHERS", "datasetNameDelimiter": "."}
    path = f"/openapi/v3/entity/dataPlatform/{POSTGRES}/dataPlatformInfo"
    assert gms.call(path, document={"value": info}).status == 400


def test_a_deleted_one_is_gone_until_the_reset(server, gms):
    string = "urn:li:dataType:datahub.string"
    assert gms.call("/entities?action=delete", document={"urn": string}).json["value"]["rows"] == 2
    assert gms.aspects(string) == {}
    assert string not in gms.search(entity="dataType")
    assert string in record_push(server).notes[0]
    assert gms.post(definition(GRADE), queued=False).status == 422
    server.reset()
    assert gms.post(definition(GRADE), queued=False).status == 200


@pytest.mark.parametrize(
    "path",
    [
        "dataHubPolicy/urn:li:dataHubPolicy:0",
        "dataHubPolicy/urn:li:dataHubPolicy:1/dataHubPolicyInfo",
        "corpuser/urn:li:corpuser:datahub/corpUserEditableInfo",
    ],
)
def test_the_system_policies_and_the_root_user_cannot_be_deleted(gms, path):
    assert gms.call(f"/openapi/v3/entity/{path}", method="DELETE").status == 400
    assert gms.call(f"/openapi/v3/entity/{path}", method="HEAD").status == 204
