"""What rules leave in the store and the indexes, and what their faults say."""

import json

import pytest

from gate.model.server.faults import Reach
from gate.values import texts_at
from tests.model.server.records import (
    DBT,
    DRAFT,
    FORM,
    LIVE,
    SET,
    A,
    B,
    allowing,
    form,
    forwarded,
    on_s3,
    stage,
    staged,
    typed,
    version,
    version_set,
)
from tests.support.records import (
    CRATES,
    STAMP,
    WEATHER,
    YIELD,
    add,
    assignment,
    dataset,
    definition,
    lineage,
    patch,
    point,
    proposal,
    status,
    tags,
)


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
    gms.assert_stores(proposal("urn:li:dataPlatform:shed", "dataPlatformInfo", shed))
    gms.assert_stores(proposal(urn, "container", {"container": "urn:li:container:a"}))
    assert texts_at(gms.value(urn, "browsePathsV2"), "path", "*", "id") == folders


def test_a_stated_browse_path_saves_a_name_of_delimiters(gms):
    gms.assert_stores(status(on_s3("/")), proposal(on_s3("/"), "browsePathsV2", {"path": []}))


def test_raw_latin_letters_are_stored_as_replacement_characters(gms):
    gms.send(forwarded("datasetProperties", '{"name": "caf\u00e9"}'))
    assert gms.value(CRATES, "datasetProperties") == {"name": "caf\ufffd"}


def test_a_replay_erases_associations_without_domains(gms):
    record = proposal(CRATES, "domains", {"domains": [], "domainAssociations": [{"domain": A}]})
    gms.send(record)
    assert gms.value(CRATES, "domains")["domains"] == [A]
    gms.send(record)
    assert gms.value(CRATES, "domains")["domains"] == []
    assert gms.targets(CRATES) == []


def test_a_domain_patch_loses_the_batch_that_it_shares_with_an_upsert(gms):
    records = (
        proposal(CRATES, "domains", {"domains": [A]}),
        patch("domains", add("/domainAssociations", [{"domain": B}])),
    )
    (fault,) = gms.fork().ingest([gms.request(*records)])
    assert fault.reach == Reach.BATCH
    assert fault.severity == "error"
    assert fault.message.endswith("in one UPSERT instead")
    (fault,) = gms.predict(records[:1], records[1:])
    assert fault.reach == Reach.BATCH
    assert fault.severity == "warning"
    assert gms.value(CRATES, "domains")["domains"] == [B]


def test_a_forbidden_move_keeps_the_earlier_stage(gms):
    gms.assert_stores(stage(DRAFT), stage(LIVE, transitionPolicy={"allowedPreviousStages": []}))
    gms.assert_stores(staged(DRAFT))
    gms.send(patch("status", add("/lifecycleStage", LIVE), add("/removed", True)))
    assert gms.value(CRATES, "status") == {"removed": True, "lifecycleStage": DRAFT}


def _latest(gms, *urns):
    marks = [gms.value(urn, "versionProperties").get("isLatest") for urn in urns]
    return gms.value(SET, "versionSetProperties")["latest"], marks


def test_a_higher_version_takes_over(gms):
    gms.assert_stores(version(YIELD, "1"))
    gms.assert_stores(version(CRATES, "2"))
    assert _latest(gms, YIELD, CRATES) == (CRATES, [False, True])
    gms.assert_stores(version_set(YIELD))
    assert _latest(gms, YIELD, CRATES) == (YIELD, [True, False])


def test_two_versions_of_a_new_set_in_one_batch_are_both_latest(gms):
    gms.assert_stores(version(YIELD, "1"), version(CRATES, "2"))
    assert _latest(gms, YIELD, CRATES) == (CRATES, [True, True])


def test_a_table_whose_dbt_upstream_was_never_written_gets_empty_siblings(gms):
    gms.assert_stores(lineage(DBT))
    assert gms.value(YIELD, "siblings") == {"siblings": [], "primary": False}


@pytest.mark.parametrize("subtype", ["Source", "source"])
def test_a_dbt_source_is_paired_with_its_table(gms, subtype):
    gms.assert_stores(lineage(CRATES, urn=DBT))
    assert gms.value(DBT, "siblings") is None
    gms.assert_stores(proposal(DBT, "subTypes", {"typeNames": [subtype]}))
    assert gms.targets(CRATES) == [("SiblingOf", DBT)]
    assert gms.value(DBT, "siblings")["primary"] is True


def test_a_summary_holds_the_hundred_newest_incidents(gms):
    def incident(number):
        value = {
            "type": "FRESHNESS",
            "entities": [CRATES],
            "status": {"state": "ACTIVE", "lastUpdated": STAMP},
        }
        return proposal(
            f"urn:li:incident:{number}", "incidentInfo", value | {"created": STAMP | {"time": number}}
        )

    gms.assert_stores(*map(incident, range(102)))
    details = gms.value(CRATES, "incidentsSummary")["activeIncidentDetails"]
    assert [entry["createdAt"] for entry in details] == list(range(2, 102))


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
    gms.assert_stores(form("a"), tags("red"), status(YIELD), proposal(WEATHER, "status", {"removed": True}))
    criteria = [{"field": "_entityType", "values": ["DATASET"]}, criterion]
    gms.assert_stores(proposal(FORM, "dynamicFormAssignment", {"filter": {"or": [{"and": criteria}]}}))
    assert [urn for urn in gms.store.entities if gms.value(urn, "forms")] == assigned


@pytest.mark.parametrize("bad_at", [0, 1])
def test_a_bad_point_is_lost_alone(gms, bad_at):
    twice = [{"user": "urn:li:corpuser:a", "count": 1}] * 2
    usage = [proposal(CRATES, "datasetUsageStatistics", {"timestampMillis": 1})]
    usage.insert(
        bad_at, proposal(CRATES, "datasetUsageStatistics", {"timestampMillis": 2, "userCounts": twice})
    )
    _, (fault,) = gms.send(*usage, point(), lineage(CRATES))
    assert fault.culprit.record == bad_at
    assert fault.bystanders == []
    stored = gms.timeseries.points(CRATES, "datasetUsageStatistics")
    assert [row.value["timestampMillis"] for row in stored] == [1]
    assert len(gms.timeseries.points(CRATES, "datasetProfile")) == 1
    assert gms.targets(YIELD) == [("DownstreamOf", CRATES)]


def test_a_change_too_large_to_log_leaves_the_old_edges(gms):
    def large(upstream):
        record = lineage(upstream)
        record["aspect"]["json"]["upstreams"][0]["properties"] = {"sql": "x" * 2_700_000}
        return record

    gms.assert_stores(large(CRATES))
    _, (fault,) = gms.send(large(WEATHER))
    row = gms.store.row(YIELD, "upstreamLineage")
    assert fault.reach == Reach.INDEX
    assert fault.severity == "error"
    assert row.version == 2
    assert row.searchable is False
    assert gms.targets(YIELD) == [("DownstreamOf", CRATES)]


@pytest.mark.fault("not-searchable")
def test_a_long_description_is_kept_and_not_searchable(gms, gms_gate, tmp_path):
    record = proposal(CRATES, "datasetProperties", {"description": "é" * 16_384})
    gms.send(record)
    assert not gms.store.row(CRATES, "datasetProperties").searchable
    gms.assert_stores(proposal(CRATES, "datasetProperties", {"description": "é" * 16_383}))
    assert gms.store.row(CRATES, "datasetProperties").searchable

    (tmp_path / "a.json").write_text(json.dumps([record]))
    outcome = gms_gate("check", tmp_path / "a.json")
    assert outcome.status == 0
    assert ("warning[not-searchable]" in outcome.text) is True


NUMBERS = typed("number", allowedValues=allowing({"double": 30.0}))
ON_HIVE = definition(allowedPlatforms=["urn:li:dataPlatform:hive"])
USERS = "urn:li:entityType:datahub.corpuser"


def _defined(name, **fields):
    return definition(qualifiedName=name, **fields) | {"entityUrn": f"urn:li:structuredProperty:{name}"}


def test_definitions_that_collide_across_requests_risk_the_batch_and_not_the_request(gms):
    apart, together = gms.predict([_defined("a.b")], [_defined("a_b"), _defined("a.b")])
    assert apart.culprit.record == 1
    assert apart.reach == Reach.BATCH
    assert apart.severity == "warning"
    assert together.culprit.record == 2
    assert together.reach == Reach.REQUEST
    assert together.severity == "error"
    assert together.message.startswith("record 1 defines a name that is the same")


def test_a_definition_that_is_repeated_has_another_message_than_a_collision(gms):
    (fault,) = gms.predict([definition(), definition()])
    assert fault.message == "record 0 defines this property too; state it once"


def test_definitions_that_collide_in_one_poll_lose_it(gms):
    receipts = [gms.accept(gms.request(_defined(name))) for name in ("a.b", "a_b")]
    assert [receipt.status for receipt in receipts] == [200, 200]
    assert [fault.reach for fault in gms.consume(receipts[0].queued + receipts[1].queued)] == [Reach.BATCH]
    assert not gms.store.entities


@pytest.mark.parametrize(
    ("first", "second", "answer"),
    [
        (_defined("a.b", version="1" * 14), _defined("a_b", version="1" * 14), 422),
        (_defined("a.b", version="1" * 14), _defined("a_b", version="2" * 14), 200),
        (_defined("a.b", version="1" * 14), _defined("a_b"), 200),
        (_defined("a b"), _defined("a b"), 200),
    ],
)
def test_definitions_collide_by_their_search_field(gms, first, second, answer):
    assert gms.send(first, second)[0] == answer


@pytest.mark.parametrize(
    ("stored", "record", "words"),
    [
        ([], definition(valueType="string"), "did you mean `urn:li:dataType:datahub.string`? The server"),
        ([], definition(entityTypes=["datajob"]), "did you mean `urn:li:entityType:datahub.dataJob`?"),
        ([], definition(allowedPlatforms=["urn:li:dataPlatform:shed"]), "or ingest it first. The server"),
        ([definition()], assignment({"double": 1.5}), 'is of the type string; write its value as {"string"'),
        ([definition(allowedValues=[])], assignment({"string": "a"}), "allows nothing; add"),
        (
            [definition(allowedValues=allowing(*({"string": name} for name in "bcdefg")))],
            assignment({"string": "a"}),
            '{"string":"e"}, {"string":"f"}, …; add',
        ),
        ([NUMBERS], assignment({"double": 30}), "allows 30.0, which for the server differs from 30"),
        ([NUMBERS], assignment({"double": 31}), 'allows {"double":30.0}; add'),
        ([ON_HIVE], assignment({"string": "a"}), "this entity has none stored yet"),
        ([ON_HIVE, status()], assignment({"string": "a"}), "this entity's is urn:li:dataPlatform:kafka"),
        (
            [typed("urn", typeQualifier={"allowedTypes": [USERS]})],
            assignment({"string": A}),
            "of a corpuser.",
        ),
        (
            [stage(LIVE, transitionPolicy={"allowedPreviousStages": [DRAFT]})],
            staged(LIVE),
            f"only {DRAFT} may",
        ),
        (
            [status()],
            status(change="CREATE"),
            "once the aspect is stored",
        ),
        (
            [status()],
            proposal(CRATES, "browsePathsV2", {"path": []}, change="CREATE"),
            "has added its own default",
        ),
        ([], status(change="DELETE"), "a proposal cannot delete"),
        ([], status(change="DELETE") | {"aspect": None}, "a proposal cannot delete"),
        ([], status(change="RESTATE"), "cannot be a RESTATE"),
        (
            [],
            proposal(CRATES, "datasetProperties", {"name": "x" * 5_242_000}),
            "never indexed: it has 5,242,",
        ),
    ],
)
def test_a_message_says_what_to_change(gms, stored, record, words):
    gms.assert_stores(*stored)
    (fault,) = gms.predict([record])
    assert words in fault.finding().message
