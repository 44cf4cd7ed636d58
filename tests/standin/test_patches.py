"""PATCH, in the plain and the generic form."""

import pytest

from gate._standin import consumer
from tests.standin.wiring import (
    FLOW,
    JOB,
    A,
    B,
    C,
    column,
    column_lineage,
    dataset,
    lineage,
    proposal,
    upstream,
)

SOURCE = "attribution\u241fsource"
FRESH, RIPE = "urn:li:tag:fresh", "urn:li:tag:ripe"


def add(path, value):
    return {"op": "add", "path": path, "value": value}


def remove(path):
    return {"op": "remove", "path": path}


def plain(urn, aspect, *operations):
    return proposal(urn, aspect, list(operations), "PATCH")


def generic(urn, aspect, keys, *operations):
    patch = {"arrayPrimaryKeys": keys, "patch": list(operations), "forceGenericPatch": not keys}
    return proposal(urn, aspect, patch, "PATCH")


def test_a_plain_patch_starts_from_a_template_and_carries_the_run_id(gms):
    patch = plain(
        A, "datasetProperties", add("/customProperties/a~1b~0", "c"), add("/tags/x", {}), remove("/a/b")
    )
    for run in ("one", "two"):
        gms.ingest(patch, run=run)
        assert gms.value(A, "datasetProperties") == {"customProperties": {"a/b~": "c"}, "tags": ["x"]}
        assert gms.metadata(A, "datasetProperties")["runId"] == run


def test_a_plain_patch_edits_by_key_merges_repeats_and_moves_edges(gms):
    gms.ingest(proposal(A, "upstreamLineage", lineage(A, B, B)))
    gms.ingest(plain(A, "upstreamLineage", remove(f"/upstreams/{A}"), add(f"/upstreams/{C}", upstream(C))))
    gms.settle()
    assert gms.value(A, "upstreamLineage") == lineage(B, C, fineGrainedLineages=[])
    assert gms.targets(A, "DownstreamOf") == [B, C]


def test_a_whole_array_can_be_set(gms):
    owners = [{"owner": "urn:li:corpuser:a", "type": "DATAOWNER"}]
    gms.ingest(plain(A, "ownership", add("/owners", owners)))
    assert gms.value(A, "ownership")["owners"] == owners


def test_column_lineage_is_regrouped(gms):
    down, old, new = column(A, "k"), column(B, "k"), column(C, "k")
    gms.ingest(proposal(A, "upstreamLineage", lineage(fineGrainedLineages=[column_lineage([down], [old])])))
    path = f"/fineGrainedLineages/NONE/{down}/NONE/{new}"
    gms.ingest(plain(A, "upstreamLineage", add(path, {"confidenceScore": 0.5})))
    assert gms.value(A, "upstreamLineage")["fineGrainedLineages"] == [
        {**column_lineage([down], [old, new]), "transformOperation": "NONE", "confidenceScore": 0.5}
    ]


def test_a_column_without_an_entry_can_be_annotated(gms):
    term = {"urn": "urn:li:glossaryTerm:weight"}
    path = f"/editableSchemaFieldInfo/kilos/glossaryTerms/terms/{term['urn']}"
    for _ in range(2):
        gms.ingest(plain(A, "editableSchemaMetadata", add(path, term)))
    (entry,) = gms.value(A, "editableSchemaMetadata")["editableSchemaFieldInfo"]
    assert (entry["fieldPath"], entry["glossaryTerms"]["terms"]) == ("kilos", [term])


def test_only_the_last_input_of_a_chart_survives(gms):
    chart = "urn:li:chart:(superset,yield)"
    info = {"title": "", "description": "", "lastModified": {}, "inputs": [{"string": A}, {"string": B}]}
    gms.ingest(proposal(chart, "chartInfo", info), plain(chart, "chartInfo", add("/title", "Yield")))
    assert gms.value(chart, "chartInfo")["inputs"] == [{"string": B}]


def test_a_generic_patch_takes_its_keys_from_the_body_and_drops_the_run_id(gms):
    adding = [add(f"/tags//{tag}", {"tag": tag}) for tag in (FRESH, RIPE)]
    gms.ingest(generic(A, "globalTags", {"tags": [SOURCE, "tag"]}, *adding))
    gms.ingest(generic(A, "globalTags", {"tags": ["tag", SOURCE]}, remove(f"/tags/{FRESH}")))
    assert gms.value(A, "globalTags") == {"tags": [{"tag": RIPE}]}
    assert gms.metadata(A, "globalTags")["runId"] == "no-run-id-provided"


def test_a_forced_generic_patch_is_json_patch_on_any_aspect(gms):
    operations = [
        add("/typeNames/-", "a"),
        add("/typeNames/0", "b"),
        {"op": "copy", "from": "/typeNames/0", "path": "/typeNames/-"},
        {"op": "replace", "path": "/typeNames/0", "value": "c"},
        {"op": "move", "from": "/typeNames/1", "path": "/typeNames/-"},
        {"op": "test", "path": "/typeNames/2", "value": "a"},
    ]
    gms.ingest(generic(A, "subTypes", {}, *operations))
    assert gms.value(A, "subTypes") == {"typeNames": ["c", "b", "a"]}


def test_domains_follow_a_patch_of_either_field(gms):
    x, y, keys = "urn:li:domain:x", "urn:li:domain:y", {"domainAssociations": [SOURCE, "domain"]}
    for patch, expected in (
        (generic(A, "domains", keys, add(f"/domainAssociations//{x}", {"domain": x})), [x]),
        (plain(A, "domains", add(f"/domains/{y}", y)), [x, y]),
        (generic(A, "domains", keys, remove(f"/domainAssociations//{x}")), [y]),
        (plain(A, "domains", remove(f"/domains/{y}")), []),
    ):
        gms.ingest(patch)
        stored = gms.value(A, "domains")
        assert stored["domains"] == [each["domain"] for each in stored["domainAssociations"]] == expected


TWO_DOWNSTREAMS = lineage(fineGrainedLineages=[column_lineage([column(A, "a"), column(A, "b")], [B])])
FAILING = {
    "no template": [plain(A, "subTypes", add("/typeNames", []))],
    "required field": [
        plain(FLOW, "dataFlowInfo", add("/description", "d")),
        plain(FLOW, "dataFlowInfo", add("/name", "too late")),
    ],
    "two downstreams": [proposal(A, "upstreamLineage", TWO_DOWNSTREAMS), plain(A, "upstreamLineage")],
    "too few keys": [plain(A, "ownership", add("/owners/urn:li:corpuser:a", "x"))],
    "wrong target": [plain(JOB, "dataJobInputOutput", add(f"/inputDatasetFields/{A}", {}))],
    "unknown op": [plain(A, "status", {"op": "merge", "path": "/removed"})],
    "relative path": [plain(A, "status", add("removed", True))],
    "into a scalar": [plain(A, "status", add("/removed/x", True))],
    "past the end": [generic(A, "subTypes", {}, add("/typeNames", []), add("/typeNames/1", "a"))],
    "failed test": [plain(A, "status", {"op": "test", "path": "/removed", "value": True})],
    "no operations": [proposal(A, "status", {"removed": True}, "PATCH")],
}


@pytest.mark.parametrize("proposals", FAILING.values(), ids=FAILING)
def test_a_failing_patch_loses_its_batch(gms, proposals):
    gms.ingest(*proposals)
    assert gms.server.store.entities == {}
    assert "MCP Processor Error: Failed to apply the PATCH" in gms.server.log()


def test_a_run_of_patches_rewrites_its_aspect_twice_and_keeps_its_order(gms, monkeypatch):
    calls, patched = [], consumer.patched
    monkeypatch.setattr(consumer, "patched", lambda *arguments: calls.append(1) or patched(*arguments))
    targets = [dataset(number) for number in range(100)]
    patches = [plain(A, "upstreamLineage", add(f"/upstreams/{urn}", upstream(urn))) for urn in targets]
    gms.ingest(*patches[:50], proposal(A, "upstreamLineage", lineage(B)), *patches[50:])
    assert gms.value(A, "upstreamLineage") == lineage(B, *targets[50:], fineGrainedLineages=[])
    assert len(calls) == 4
