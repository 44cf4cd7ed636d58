"""What the server changes in a value, and what it adds beside it."""

import json

import pytest

from tests.standin.wiring import FLOW, JOB, PRESENT, STAMP, A, B, dataset, lineage, proposal

DBT = dataset("a", "dbt")


def test_unknown_fields_are_removed_at_any_depth(gms):
    gms.ingest(proposal(A, "datasetProperties", {"nmae": "a", "created": {"time": 1, "zone": "UTC"}}))
    assert gms.value(A, "datasetProperties") == {"created": {"time": 1}}


@pytest.mark.parametrize(
    ("member", "sent", "stored"),
    [
        ("float", 1, "1.0"),
        ("float", 0.1, "0.1"),
        ("float", 0.123456789, "0.12345679"),
        ("float", 3.4028235e38, "3.4028235e+38"),
        ("float", 1e39, '"Infinity"'),
        ("double", 0.123456789, "0.123456789"),
        ("int", 2.0, "2"),
        ("int", 2**31, str(-(2**31))),
    ],
)
def test_numbers_take_the_type_of_their_field(gms, member, sent, stored):
    model = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,ripeness,PROD)"
    gms.ingest(proposal(model, "mlModelProperties", {"hyperParameters": {"rate": {member: sent}}}))
    assert json.dumps(gms.value(model, "mlModelProperties")["hyperParameters"]["rate"][member]) == stored


def test_a_union_with_aliases_is_kept(gms):
    model = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,ripeness,PROD)"
    cost = {"costType": "ORG_COST_TYPE", "cost": {"costCode": "orchard"}}
    gms.ingest(proposal(model, "cost", cost))
    assert gms.value(model, "cost") == cost


def test_the_first_write_adds_a_key_and_defaults(gms):
    upper = dataset("A")
    gms.ingest(
        proposal(JOB, "dataJobKey", {"flow": FLOW, "jobId": "other"}), proposal(upper, "status", PRESENT)
    )
    assert set(gms.aspects(JOB)) == {"dataJobKey", "browsePathsV2", "dataPlatformInstance"}
    assert gms.value(JOB, "dataJobKey") == {"flow": FLOW, "jobId": "sum"}
    assert gms.value(JOB, "dataPlatformInstance") == {"platform": "urn:li:dataPlatform:flink"}
    assert gms.metadata(JOB, "dataPlatformInstance")["runId"] == "run-1"
    assert gms.value(upper, "aliases") == {"lowercasedUrn": A}


def test_a_default_is_skipped_only_if_its_batch_carries_the_aspect(gms):
    own = {"platform": "urn:li:dataPlatform:own"}
    gms.ingest(
        proposal(A, "status", PRESENT),
        proposal(B, "status", PRESENT),
        proposal(A, "dataPlatformInstance", own, "CREATE"),
    )
    gms.ingest(proposal(B, "dataPlatformInstance", own, "CREATE"))
    assert gms.value(A, "dataPlatformInstance") == own
    assert gms.value(B, "dataPlatformInstance") == {"platform": "urn:li:dataPlatform:kafka"}


def test_owner_types_are_recomputed_on_every_replay(gms):
    owners = [
        {"owner": "urn:li:corpuser:a", "type": "DATAOWNER"},
        {"owner": "urn:li:corpuser:b", "type": "CUSTOM", "typeUrn": "urn:li:ownershipType:head.picker"},
    ]
    for _ in range(2):
        gms.ingest(proposal(A, "ownership", {"owners": owners, "ownerTypes": {}}))
    assert gms.value(A, "ownership")["ownerTypes"] == {
        "urn:li:ownershipType:__system__dataowner": ["urn:li:corpuser:a"],
        "urn:li:ownershipType:head%2Epicker": ["urn:li:corpuser:b"],
    }
    assert gms.metadata(A, "ownership")["version"] == "2"


X, Y = "urn:li:domain:x", "urn:li:domain:y"


@pytest.mark.parametrize(
    "value",
    [
        {"domains": [X, Y, X]},
        {"domains": [X, Y], "domainAssociations": []},
        {"domains": [], "domainAssociations": [{"domain": X}, {"domain": Y}]},
        {"domains": [Y, X], "domainAssociations": [{"domain": X}, {"domain": Y}]},
    ],
)
def test_domains_and_their_associations_are_kept_in_step(gms, value):
    gms.ingest(proposal(A, "domains", {"domains": [X]}))
    for _ in range(2):
        gms.ingest(proposal(A, "domains", value))
        assert gms.value(A, "domains") == {
            "domains": [X, Y],
            "domainAssociations": [{"domain": X}, {"domain": Y}],
        }


def test_an_assertion_gains_its_entity_and_column(gms):
    field = {"path": "kilos", "type": "NUMBER", "nativeType": "int"}
    metric = {"field": field, "metric": "NULL_COUNT", "operator": "EQUAL_TO"}
    kind = {"type": "FIELD_METRIC", "entity": A, "fieldMetricAssertion": metric}
    gms.ingest(proposal("urn:li:assertion:a", "assertionInfo", {"type": "FIELD", "fieldAssertion": kind}))
    stored = gms.value("urn:li:assertion:a", "assertionInfo")
    assert (stored["entityUrn"], stored["fieldAssertion"]) == (A, {**kind, "fieldPath": "kilos"})


def test_a_forbidden_lifecycle_move_is_reverted(gms):
    stage = "urn:li:lifecycleStageType:ripe"
    policy = {"allowedPreviousStages": ["urn:li:lifecycleStageType:DRAFT"]}
    info = {
        "name": "Ripe",
        "settings": {},
        "transitionPolicy": policy,
        "created": STAMP,
        "lastModified": STAMP,
    }
    gms.ingest(proposal(stage, "lifecycleStageTypeInfo", info))
    gms.ingest(proposal(A, "status", {"removed": True, "lifecycleStage": stage}))
    assert gms.value(A, "status") == {"removed": True}
    for each in (*policy["allowedPreviousStages"], stage):
        gms.ingest(proposal(A, "status", {"lifecycleStage": each}))
    assert gms.value(A, "status") == {"lifecycleStage": stage}


@pytest.mark.parametrize(
    "proposals",
    [
        [proposal(A, "upstreamLineage", lineage(DBT, B))],
        [proposal(DBT, "upstreamLineage", lineage(A)), proposal(DBT, "subTypes", {"typeNames": ["Source"]})],
    ],
)
def test_a_dbt_node_and_its_table_become_siblings(gms, proposals):
    gms.ingest(*proposals)
    assert gms.value(DBT, "siblings") == {"siblings": [A], "primary": True}
    assert gms.value(A, "siblings") == {"siblings": [DBT], "primary": False}


def test_siblings_that_the_file_states_are_left_alone(gms):
    own = {"siblings": [B], "primary": True}
    gms.ingest(proposal(A, "upstreamLineage", lineage(DBT)), proposal(A, "siblings", own))
    assert (gms.value(A, "siblings"), gms.aspects(DBT)) == (own, {})


def test_the_highest_version_is_marked_until_it_is_replayed(gms):
    version_set = "urn:li:versionSet:(crates,dataset)"
    versions = [
        proposal(urn, "versionProperties", {"versionSet": version_set, "version": {}, "sortId": sort_id})
        for urn, sort_id in ((A, "1"), (B, "2"))
    ]
    for marks in ([False, True], [None, None]):
        gms.ingest(*versions)
        assert [gms.value(urn, "versionProperties").get("isLatest") for urn in (A, B)] == marks
        assert gms.value(version_set, "versionSetProperties")["latest"] == B


def test_an_incident_is_summarised_on_its_entities(gms):
    for state in ("ACTIVE", "RESOLVED"):
        status = {"state": state, "lastUpdated": STAMP}
        info = {"type": "FRESHNESS", "entities": [A], "status": status, "created": STAMP}
        gms.ingest(proposal("urn:li:incident:late", "incidentInfo", info))
    assert gms.value(A, "incidentsSummary") == {
        "activeIncidentDetails": [],
        "resolvedIncidentDetails": [{"urn": "urn:li:incident:late", "type": "FRESHNESS", "createdAt": 1}],
    }
