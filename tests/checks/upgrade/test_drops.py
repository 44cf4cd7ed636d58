"""What a release takes away from the previous one, through `check`."""

import json
from pathlib import Path

import pytest

from tests.checks.upgrade.releases import (
    COLUMN,
    COLUMN_EDGE,
    CRATES,
    NAMERS,
    TREES,
    V2,
    dataset,
    job,
    lineage,
    named,
    notes,
    patch,
    removed,
)
from tests.support.contracts import STAMP, field, owned, schema, tagged
from tests.support.records import as_text, proposal, snapshot
from tests.support.sample import write_json

CASES = Path(__file__).with_name("cases")
EMPTIED, DROPPED = ("error", "aspect-emptied"), ("warning", "values-dropped")
DELETED = ("error", "catalog-deleted")
FROST, JOB, CHART = dataset("orchard.frost"), job("harvest"), "urn:li:chart:(looker,1)"
OTHER_EDGE = COLUMN_EDGE | {"downstreams": [f"urn:li:schemaField:({CRATES},kind)"]}
LATER = STAMP | {"time": 1790000099000}


@pytest.fixture
def upgrade(gms_gate, tmp_path):
    """Gives the exit status, each finding's severity and code, and the findings themselves."""

    def call(previous, subject, *flags, **earlier):
        for role, records in {"previous": previous, **earlier}.items():
            flags += (f"--{role}", write_json(tmp_path / f"{role}.json", records))
        outcome = gms_gate("check", "--json", write_json(tmp_path / "next.json", subject), *flags)
        findings = json.loads(outcome.out)["findings"]
        return outcome.status, [(finding["severity"], finding["code"]) for finding in findings], findings

    return call


def columns(*paths, **more):
    return proposal(TREES, "schemaMetadata", schema(*map(field, paths)) | more)


def chart(**more):
    stamps = {"created": STAMP, "lastModified": STAMP}
    return proposal(CHART, "chartInfo", {"title": "t", "description": "d", "lastModified": stamps} | more)


def flows(inputs=(), outputs=(), **more):
    value = {"inputDatasets": list(inputs), "outputDatasets": list(outputs)}
    return proposal(JOB, "dataJobInputOutput", value | more)


def edges(*targets):
    return [{"destinationUrn": target} for target in targets]


def view(logic):
    return proposal(
        TREES, "viewProperties", {"materialized": False, "viewLogic": logic, "viewLanguage": "SQL"}
    )


def tags(*names, urn=TREES):
    return proposal(urn, "globalTags", tagged(*names))


def profile(time, **measures):
    return proposal(TREES, "datasetProfile", {"timestampMillis": 1790000000000 + time, **measures})


def deprecation(flag, note, **more):
    return proposal(TREES, "deprecation", {"deprecated": flag, "note": note, "actor": STAMP["actor"], **more})


def placed(**more):
    return proposal(TREES, "dataPlatformInstance", {"platform": "urn:li:dataPlatform:postgres", **more})


EMPTYING = {
    "an empty list": (tags("a"), tags()),
    "an empty map": (named(TREES, customProperties={"a": "b"}), named(TREES, customProperties={})),
    "a map of blanks": (named(TREES, customProperties={"a": "b"}), named(TREES, customProperties={"a": ""})),
    "a blank text": (named(TREES, description="d"), named(TREES, description=" ")),
    "a blank required text": (view("select 1"), view("")),
    "only a name and a stamp": (named(TREES, description="d"), named(TREES, created={"time": LATER["time"]})),
    "not even the name": (named(TREES), as_text(proposal(TREES, "datasetProperties", {}))),
    "only the required": (
        placed(instance="urn:li:dataPlatformInstance:(urn:li:dataPlatform:postgres,eu)"),
        placed(),
    ),
    "only flags": (chart(type="BAR"), chart(type="BAR", description="")),
    "the server's own field stays": (
        proposal(TREES, "ownership", owned("corpuser:a")),
        proposal(TREES, "ownership", {"owners": [], "ownerTypes": {"x": ["urn:li:corpuser:a"]}}),
    ),
    "notes without a text": (NAMERS["description"], proposal(TREES, "editableSchemaMetadata", notes())),
    "all columns": (columns("a", "b", cluster="eu"), columns(cluster="eu")),
    "all table edges": (lineage(CRATES, fineGrainedLineages=[COLUMN_EDGE]), lineage(urn=TREES)),
    "all of a chart's inputs": (
        chart(inputs=[{"string": TREES}], customProperties={"a": "b"}),
        chart(customProperties={"a": "b"}),
    ),
    "a job's edges": (flows([TREES], [CRATES]), flows(inputDatasetEdges=[])),
    "a patch of the element": (tags("a"), patch("globalTags", "/tags/urn:li:tag:a")),
    "a patch of the field": (named(TREES, description="d"), patch("datasetProperties", "/description")),
    "a snapshot": (tags("a"), snapshot(("common.GlobalTags", {"tags": []}), urn=TREES)),
    "a point": (profile(0, rowCount=3), profile(1, fieldProfiles=[])),
}


@pytest.mark.fault("aspect-emptied")
@pytest.mark.parametrize(("old", "new"), EMPTYING.values(), ids=EMPTYING)
def test_an_emptied_aspect_is_one_error(upgrade, old, new):
    status, found, [finding] = upgrade([old], [new])
    assert status == 1
    assert found == [EMPTIED]
    assert finding["aspect"] == old["aspectName"]
    assert finding["record"] == 0
    assert upgrade([old], [new], "--allow", "aspect-emptied")[0] == 0


PARTIAL = {
    "a column": (columns("a", "b"), columns("a"), 'fields[fieldPath="b"]'),
    "a column's description": (
        proposal(TREES, "schemaMetadata", schema(field("a") | {"description": "d"})),
        columns("a"),
        'fields[fieldPath="a"].description',
    ),
    "the primary key": (columns("a", primaryKeys=["a"]), columns("a"), 'primaryKeys["a"]'),
    "an upstream": (lineage(CRATES, FROST), lineage(CRATES), FROST),
    "an upstream for another": (lineage(FROST), lineage(CRATES), FROST),
    "one table's column edges": (
        lineage(TREES, urn=CRATES, fineGrainedLineages=[COLUMN_EDGE]),
        lineage(TREES, urn=CRATES),
        COLUMN,
    ),
    "an input that becomes an output": (flows([TREES]), flows([], [TREES]), f'inputDatasets["{TREES}"]'),
    "a custom property": (
        named(TREES, customProperties={"a": "n", "b": "2"}),
        named(TREES, customProperties={"b": "2"}),
        "customProperties.a",
    ),
    "a point's column statistics": (
        profile(0, rowCount=3, fieldProfiles=[{"fieldPath": "a", "nullCount": 0}]),
        profile(1, rowCount=3),
        "fieldProfiles",
    ),
    "a tag by patch": (tags("a", "b"), patch("globalTags", "/tags/urn:li:tag:a"), "urn:li:tag:a"),
}


@pytest.mark.fault("values-dropped")
@pytest.mark.parametrize(("old", "new", "words"), PARTIAL.values(), ids=PARTIAL)
def test_a_part_that_goes_is_named_in_a_warning(upgrade, old, new, words):
    status, found, findings = upgrade([old], [new])
    drops = [finding for finding in findings if finding["code"] == "values-dropped"]
    assert status == 0
    assert DROPPED in found
    assert [words in drop["message"] for drop in drops] == [True]
    assert upgrade([old], [new], "--strict")[0] == 1


INNOCENT = {
    "changed values": (
        named(TREES, description="a", customProperties={"rows": "1"}),
        named(TREES, name="m", description="b", customProperties={"rows": "0"}),
    ),
    "another order": (columns("a", "b"), columns("b", "a")),
    "another type": (
        columns("a"),
        proposal(
            TREES,
            "schemaMetadata",
            schema(field("a") | {"type": {"type": {"com.linkedin.schema.BytesType": {}}}}),
        ),
    ),
    "another role": (
        proposal(TREES, "ownership", {"owners": [{"owner": "urn:li:corpuser:a", "type": "DATAOWNER"}]}),
        proposal(TREES, "ownership", {"owners": [{"owner": "urn:li:corpuser:a", "type": "TECHNICAL_OWNER"}]}),
    ),
    "another text without a key": tuple(
        proposal(TREES, "documentation", {"documentations": [{"documentation": text}]}) for text in "ab"
    ),
    "a job's successor fields": (
        flows([TREES], [CRATES]),
        flows(inputDatasetEdges=edges(TREES), outputDatasetEdges=edges(CRATES)),
    ),
    "the deprecated twin": (
        flows([TREES], inputDatasetEdges=edges(TREES)),
        flows(inputDatasetEdges=edges(TREES)),
    ),
    "a chart's successor fields": (
        chart(inputs=[{"string": TREES}], chartUrl="https://bi.example/1"),
        chart(inputEdges=edges(TREES), externalUrl="https://bi.example/1"),
    ),
    "v2 paths": (columns("variety", primaryKeys=["variety"]), columns(V2, primaryKeys=[V2])),
    "v2 paths in column edges": tuple(
        lineage(TREES, urn=CRATES, fineGrainedLineages=[COLUMN_EDGE | {"upstreams": [upstream]}])
        for upstream in (COLUMN, COLUMN.replace("variety", V2))
    ),
    "regrouped column edges": (
        lineage(TREES, urn=CRATES, fineGrainedLineages=[COLUMN_EDGE, OTHER_EDGE]),
        lineage(
            TREES,
            urn=CRATES,
            fineGrainedLineages=[
                COLUMN_EDGE | {"downstreams": OTHER_EDGE["downstreams"] + COLUMN_EDGE["downstreams"]}
            ],
        ),
    ),
    "un-deprecating": (deprecation(True, "Old", decommissionTime=LATER["time"]), deprecation(False, "")),
    "un-deleting": (removed(TREES), removed(TREES, False)),
    "clock values": (columns("a", created=STAMP, lastModified=STAMP), columns("a", lastModified=LATER)),
    "a blank that goes": (named(TREES, description=""), named(TREES)),
    "a point that counts nothing": (profile(0, rowCount=3, columnCount=1), profile(1, rowCount=0)),
}


@pytest.mark.parametrize(("old", "new"), INNOCENT.values(), ids=INNOCENT)
def test_a_change_is_no_loss(upgrade, old, new):
    assert upgrade([old], [new], "--strict")[:2] == (0, [])


def test_column_lineage_that_goes_from_every_table_is_emptied(upgrade):
    def release(*with_columns):
        return [
            lineage(TREES, urn=urn, fineGrainedLineages=[COLUMN_EDGE] if urn in with_columns else [])
            for urn in (CRATES, FROST, dataset("third"))
        ]

    assert upgrade(release(CRATES, FROST), release())[:2] == (1, [EMPTIED] * 2)
    assert upgrade(release(CRATES, FROST, dataset("third")), release(FROST))[:2] == (0, [DROPPED] * 2)


def test_what_a_preload_stored_is_not_the_previous_releases(upgrade):
    own = patch("globalTags", "/tags/urn:li:tag:own", {"tag": "urn:li:tag:own"})
    assert upgrade([named(TREES)], [named(TREES), tags()], "--strict", preload=[tags("a")])[:2] == (0, [])
    assert upgrade([own], [tags("own")], "--strict", preload=[tags("a")])[:2] == (0, [])
    assert upgrade([own], [tags()], preload=[tags("a")])[:2] == (1, [EMPTIED])


def test_each_loss_has_one_finding(upgrade):
    described = [named(TREES, description="theirs")]
    erased = upgrade([named(TREES, description="ours")], [named(TREES)], edits=described)
    assert erased[:2] == (1, [("error", "edit-erased")])
    assert upgrade([tags("a")], [tags()], "--strict", edits=[tags()])[:2] == (0, [])

    note = [NAMERS["description"]]
    assert upgrade([columns("variety", "a")], [columns("a")], edits=note)[1] == [
        ("warning", "column-stranded")
    ]
    assert upgrade([columns("variety", "a")], [columns()], edits=note)[1] == [EMPTIED]

    twice = lineage(CRATES, CRATES)
    twice["aspect"]["json"]["upstreams"][1]["type"] = "VIEW"
    merging = patch("upstreamLineage", f"/upstreams/{FROST}")
    status, found, _ = upgrade([twice], [merging])
    assert status == 1
    assert ("error", "overwritten") in found
    assert DROPPED not in found


def tables(*urns):
    return [record for urn in urns for record in (named(urn, description="d"), tags("a", urn=urn))]


@pytest.mark.parametrize("cleared", [[], [named(FROST), tags(urn=FROST)]])
def test_one_table_of_several_may_be_retired_with_the_edges_to_it(upgrade, cleared):
    previous = [*tables(TREES, CRATES, FROST), lineage(FROST)]
    subject = [*tables(TREES, CRATES), lineage(), removed(FROST), *cleared]
    assert upgrade(previous, subject, "--strict")[:2] == (0, [])


@pytest.mark.fault("catalog-deleted")
def test_deleting_most_of_a_catalog_is_one_error(upgrade):
    previous = tables(TREES, CRATES, FROST)
    subject = [*tables(TREES), removed(CRATES), removed(FROST), tags(urn=FROST)]
    status, found, [finding] = upgrade(previous, subject)
    assert status == 1
    assert found == [DELETED]
    assert "2 of the previous one's 3 entities" in finding["message"]
    assert upgrade(previous, subject, "--allow", "catalog-deleted")[0] == 0
    assert upgrade(subject, subject, "--strict")[:2] == (0, [])


def test_other_entities_do_not_hide_that_every_table_is_deleted(upgrade):
    others = [proposal(f"urn:li:tag:{name}", "tagProperties", {"name": name}) for name in "abcde"]
    subject = [removed(TREES), removed(CRATES), *others]
    assert upgrade([*tables(TREES, CRATES), *others], subject)[:2] == (1, [DELETED])


def test_a_retired_tables_many_queries_are_not_most_of_the_catalog(upgrade):
    def release(is_retired):
        queries = [removed(f"urn:li:query:{number}", is_retired) for number in range(5)]
        return [*tables(TREES, CRATES), removed(FROST, is_retired), *queries]

    assert upgrade(release(False), release(True), "--strict")[:2] == (0, [])


def test_a_catalog_may_move_to_new_urns_if_its_content_moves_too(upgrade):
    moved = [dataset("main.orchard.trees"), dataset("main.orchard.crates")]
    previous, retired = tables(TREES, CRATES), [removed(TREES), removed(CRATES)]
    assert upgrade(previous, [*tables(*moved), *retired], "--strict")[:2] == (0, [])
    assert upgrade(previous, [*map(named, moved), *retired])[:2] == (1, [DELETED])


@pytest.mark.fault("catalog-left-behind")
def test_a_release_that_emits_none_of_the_catalog_is_one_error(upgrade):
    previous = tables(TREES, CRATES)
    assert upgrade(previous, [named(FROST)])[:2] == (1, [("error", "catalog-left-behind")])
    assert upgrade(previous, tables(TREES))[:2] == (0, [("warning", "entity-left-behind")])


def test_the_cure_of_an_aspect_that_is_left_behind_passes(upgrade):
    _, found, [finding] = upgrade([named(TREES), tags("a")], [named(TREES)])
    assert found == [("warning", "aspect-left-behind")]
    assert "`--allow aspect-emptied`" in finding["advice"]
    cured = upgrade(
        [named(TREES), tags("a")], [named(TREES), tags()], "--strict", "--allow", "aspect-emptied"
    )
    assert cured[0] == 0


def test_a_baseline_accepts_no_more_than_it_saw(upgrade, tmp_path):
    baseline, previous = ("--baseline", tmp_path / "baseline.json"), [tags(*"abcdefgh")]
    assert upgrade(previous, [tags("g", "h")], *baseline, "--update-baseline")[0] == 0
    assert upgrade(previous, [tags("g", "h")], *baseline)[:2] == (0, [])
    assert DROPPED in upgrade(previous, [tags("h")], *baseline)[1]
    assert upgrade(previous, [tags()], *baseline)[0] == 1


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("erased", ("--previous", "previous.json", "--edits", "edits.json")),
        ("merged", ("--preload", "stored.json")),
    ],
)
def test_a_baseline_that_accepted_a_warning_does_not_hide_the_error(gms_gate, monkeypatch, name, flags):
    """The baseline was written by the last release in which these two findings were warnings."""
    monkeypatch.chdir(CASES / "accepted")
    outcome = gms_gate("check", "--json", f"{name}.json", *flags, "--baseline", "baseline.json")
    found = [(finding["severity"], finding["code"]) for finding in json.loads(outcome.out)["findings"]]
    code = {"erased": "edit-erased", "merged": "overwritten"}[name]
    assert outcome.status == 1
    assert sorted(found) == [("error", code), ("warning", "baseline-stale")]
