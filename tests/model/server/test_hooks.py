"""Each branch of the hooks that change a value, or write another."""

import pytest

from gate.model.server.faults import Reach
from gate.values import texts_at
from tests.model.server.records import DBT, FORM, LIVE, RUN, SET, A, B, form, result, stage, staged, version
from tests.support.records import (
    CRATES,
    PROPERTY,
    WEATHER,
    YIELD,
    add,
    column,
    column_edge,
    definition,
    lineage,
    point,
    proposal,
    status,
)
from tests.support.records import schema as columns

C = "urn:li:domain:c"
SOURCE = proposal(DBT, "subTypes", {"typeNames": ["Source"]})
KILOS = column_edge([column(CRATES, "a")], [column(YIELD, "a")])


def domains(listed, associated):
    return proposal(
        CRATES, "domains", {"domains": listed, "domainAssociations": [{"domain": urn} for urn in associated]}
    )


@pytest.mark.parametrize(
    ("listed", "associated", "stored", "reach"),
    [
        ([B], [A], [B], None),
        ([A], [B], [B], None),
        ([B], [B], [B], None),
        ([], [], [], None),
        ([A], [A], [A], None),
        ([], [A], [], Reach.PART),
        ([], [B], [B], Reach.PART),
        ([B], [C], [A], Reach.BATCH),
    ],
)
def test_the_array_of_domains_that_changes_decides(gms, listed, associated, stored, reach):
    gms.assert_stores(domains([A], [A]))
    _, faults = gms.send(domains(listed, associated))
    assert [fault.reach for fault in faults] == ([reach] if reach else [])
    assert gms.value(CRATES, "domains") == domains(stored, stored)["aspect"]["json"]


def test_a_refused_write_is_not_harmless_because_a_hook_undid_it(gms):
    gms.assert_stores(status(), stage(LIVE, transitionPolicy={"allowedPreviousStages": []}))
    (fault,) = gms.predict([staged(LIVE) | {"changeType": "CREATE"}])
    assert fault.reach == Reach.ALONE
    assert fault.already_stored is False


def test_emptying_the_domains_is_no_loss(gms):
    gms.assert_stores(domains([A], [A]))
    gms.assert_stores(proposal(CRATES, "domains", {"domains": []}))
    assert gms.value(CRATES, "domains") == {"domains": [], "domainAssociations": []}


def test_an_undefined_property_that_is_stored_is_a_warning(gms):
    gms.assert_stores(definition())
    entries = [{"propertyUrn": urn, "values": [{"string": "a"}]} for urn in (PROPERTY, f"{PROPERTY}2")]
    (fault,) = gms.predict([proposal(CRATES, "structuredProperties", {"properties": entries})])
    assert fault.reach == Reach.INDEX
    assert fault.severity == "warning"


@pytest.mark.parametrize(("state", "answer"), [("SUCCESS", 200), ("FAILURE", 422)])
def test_a_final_result_stays_and_only_another_status_fails_a_synchronous_write(gms, state, answer):
    gms.assert_stores(result("SUCCESS"))
    assert gms.write(gms.request(result(state, "two"))).status == answer
    assert gms.value(RUN, "dataHubExecutionRequestResult") == {"status": "SUCCESS", "report": "one"}


@pytest.mark.parametrize(("description", "losses"), [("same", 0), ("other", 1)])
def test_a_patch_that_leaves_two_equal_paths_keeps_the_first(gms, description, losses):
    first = {"fieldPath": "id", "description": "same"}
    columns = [first, first | {"description": description}, {"fieldPath": "b"}]
    generic = {
        "forceGenericPatch": True,
        "patch": [add("/editableSchemaFieldInfo/-", entry) for entry in columns],
    }
    _, faults = gms.send(proposal(CRATES, "editableSchemaMetadata", generic, change="PATCH"))
    assert [fault.reach for fault in faults] == [Reach.PART] * losses
    kept = gms.value(CRATES, "editableSchemaMetadata")["editableSchemaFieldInfo"]
    assert kept == [first, {"fieldPath": "b"}]


@pytest.mark.parametrize(("path", "severities", "edges"), [("a", [], 2), ("", ["warning"], 0)])
def test_an_input_field_without_a_path_costs_all_edges(gms, path, severities, edges):
    (field,) = columns(path)["aspect"]["json"]["fields"]
    fields = [
        {"schemaFieldUrn": column(YIELD, "b")},
        {"schemaFieldUrn": column(CRATES, "a"), "schemaField": field},
    ]
    chart = "urn:li:chart:(looker,a)"
    _, faults = gms.send(proposal(chart, "inputFields", {"fields": fields}))
    assert [fault.severity for fault in faults] == severities
    assert len(gms.targets(chart)) == edges


@pytest.mark.parametrize("lacking", ["upstreams", "downstreams"])
def test_an_incomplete_column_entry_matters_only_before_a_complete_one(gms, lacking):
    incomplete = {name: item for name, item in KILOS.items() if name != lacking}
    gms.assert_stores(lineage(columns=[KILOS, incomplete, incomplete]))
    _, (fault,) = gms.send(lineage(columns=[incomplete, KILOS]))
    assert fault.path == "$.fineGrainedLineages[0]"
    assert gms.targets(column(YIELD, "a")) == []


@pytest.mark.parametrize(
    "records",
    [
        [SOURCE],
        [SOURCE, lineage(CRATES, WEATHER, urn=DBT)],
        [SOURCE, lineage(DBT.replace("crates", "other"), urn=DBT)],
        [proposal(DBT, "siblings", {"siblings": [WEATHER], "primary": True}), lineage(DBT)],
    ],
)
def test_a_dbt_node_that_gets_no_sibling(gms, records):
    gms.assert_stores(*records)
    rows = (gms.store.row(urn, "siblings") for urn in gms.store.entities)
    assert all(row.from_producer for row in rows if row)


def test_an_assignment_needs_its_form_and_adds_it_once_beside_others(gms):
    def assigned(urn, *values):
        search = {"criteria": [{"field": "urn", "values": [CRATES, *values]}]}
        return proposal(urn, "dynamicFormAssignment", {"filter": search})

    other = f"{FORM}2"
    gms.assert_stores(status(), assigned(FORM))
    assert gms.value(CRATES, "forms") is None
    gms.assert_stores(form("a"), form("b", urn=other))
    gms.assert_stores(assigned(FORM, YIELD), assigned(other))
    gms.assert_stores(assigned(FORM, WEATHER))
    assert texts_at(gms.value(CRATES, "forms"), "incompleteForms", "*", "urn") == [FORM, other]


def test_a_version_takes_over_from_one_that_was_left_out(gms):
    gms.assert_stores(version(YIELD, "1"))
    gms.send(version(WEATHER, "3", "v1"))
    assert gms.value(SET, "versionSetProperties")["latest"] == WEATHER
    gms.assert_stores(version(CRATES, "2"))
    assert gms.value(SET, "versionSetProperties")["latest"] == CRATES
    assert gms.store.rows(WEATHER).get("versionProperties") is None


def test_colliding_points_merge_their_records_and_replace_the_rest(gms):
    def usage(user, **more):
        counts = [{"user": f"urn:li:corpuser:{name}", "count": 1} for name in (user, "z")]
        return proposal(
            CRATES, "datasetUsageStatistics", {"timestampMillis": 1, "userCounts": counts, **more}
        )

    gms.assert_stores(usage("a", totalSqlQueries=1), usage("b"))
    (merged,) = gms.timeseries.points(CRATES, "datasetUsageStatistics")
    assert merged.value["totalSqlQueries"] == 1
    assert texts_at(merged.value, "userCounts", "*", "user") == ["urn:li:corpuser:b", "urn:li:corpuser:z"]


def test_check_keeps_the_points_beside_a_bad_one(gms):
    bad = point(
        2,
        partitionSpec={"partition": "a", "timePartition": {"startTimeMillis": 1, "length": {"unit": "DAY"}}},
    )
    assert len(gms.predict([point(1), bad])) == 1
    assert len(gms.timeseries.points(CRATES, "datasetProfile")) == 1
