import json
from pathlib import Path

import pytest

from gate.result import Replaced
from tests.checks.upgrade.releases import (
    CRATES,
    NAMERS,
    TREES,
    V2,
    compare,
    dataset,
    found,
    lineage,
    named,
    patch,
)
from tests.support.contracts import field, schema, tagged
from tests.support.records import column, column_edge, proposal
from tests.support.sample import fault, write_json

CASES = Path(__file__).with_name("cases")


def case(name):
    return json.loads((CASES / f"{name}.json").read_bytes())


@pytest.mark.parametrize(
    ("code", "table", "words"),
    [
        fault("erased", "edit-erased", "crates", "urn:li:tag:audited"),
        fault("renamed", "entity-renamed", "pickers", "Seasonal staff"),
        fault("entity", "entity-left-behind", "frost", "datasetProperties"),
        fault("aspect", "aspect-left-behind", "yields", f"DownstreamOf {CRATES}"),
        fault("column", "column-stranded", "trees", "nursery's label"),
    ],
)
def test_check_names_each_kind_of_damage(gms_gate, code, table, words):
    flags = "--previous", CASES / "previous.json", "--edits", CASES / "edits.json"
    outcome = gms_gate("check", CASES / "next.json", *flags, "--strict", "--format", "json")
    findings = json.loads(outcome.out)["findings"]
    [finding] = [finding for finding in findings if finding["code"] == code]
    assert outcome.status == 1
    assert len(findings) == 5
    assert finding["severity"] == "error"
    assert finding["urn"] == dataset(f"orchard.{table}")
    assert words in finding["message"]


def test_the_same_upgrade_without_harm_need_only_own_up_to_the_lineage_that_it_clears():
    [(code, message)] = found(case("previous"), case("edits"), case("next.clean"))
    assert code == "aspect-emptied"
    assert CRATES in message


def test_without_edits_the_editable_aspects_that_are_replaced_whole_are_listed():
    release = [
        named(TREES),
        proposal(TREES, "globalTags", tagged("a")),
        proposal(CRATES, "globalTags", tagged("a")),
    ]
    release.append(patch("glossaryTerms", "/terms/urn:li:glossaryTerm:t", {"urn": "urn:li:glossaryTerm:t"}))
    assert compare(release, [], release).replaced() == [Replaced("dataset", "globalTags", 2)]
    assert compare(release, [named(TREES)], release).replaced() == []


def test_lineage_before_and_after():
    comparison = compare([lineage(CRATES), lineage(TREES, urn=dataset("z"))], [], [lineage(dataset("a"))])
    assert [(link.upstream, link.state) for link in comparison.summary().lineage] == [
        (dataset("a"), "added"),
        (CRATES, "removed"),
        (TREES, "stale"),
    ]


def test_column_lineage_is_counted_apart():
    def columns(*names, urn=TREES):
        pairs = [column_edge([column(CRATES, name)], [column(urn, name)]) for name in names]
        return lineage(CRATES, urn=urn, fineGrainedLineages=pairs)

    summary = compare([columns("a", "b"), columns("d", urn=dataset("z"))], [], [columns("b", "c")]).summary()
    assert [link.state for link in summary.lineage] == ["kept", "stale"]
    assert [(link.upstream, link.state) for link in summary.column_lineage] == [
        (column(CRATES, "a"), "removed"),
        (column(CRATES, "b"), "kept"),
        (column(CRATES, "c"), "added"),
        (column(CRATES, "d"), "stale"),
    ]


def test_edits_alone_show_a_rename_and_a_dropped_column():
    edits = [NAMERS["description"], proposal(CRATES, "editableDatasetProperties", {"description": "Ours"})]
    subject = [proposal(TREES, "schemaMetadata", schema(field("kind"))), named(dataset("ORCHARD.CRATES"))]
    assert [code for code, _ in found([], edits, subject)] == ["entity-renamed", "column-stranded"]
    assert found([], edits, [proposal(TREES, "schemaMetadata", schema(field(V2)))]) == []


@pytest.mark.parametrize("command", [("check",), ("rehearse", "--file")])
def test_an_immutable_value_that_came_in_one_file_with_its_definition(gms_gate, tmp_path, command):
    urn = "urn:li:structuredProperty:orchard.grade"
    definition = {
        "qualifiedName": "orchard.grade",
        "valueType": "urn:li:dataType:datahub.string",
        "entityTypes": ["urn:li:entityType:datahub.dataset"],
        "immutable": True,
    }
    old, new = (
        proposal(
            TREES,
            "structuredProperties",
            {"properties": [{"propertyUrn": urn, "values": [{"string": grade}]}]},
        )
        for grade in "AB"
    )
    previous = write_json(tmp_path / "old.json", [proposal(urn, "propertyDefinition", definition), old])
    outcome = gms_gate(*command, write_json(tmp_path / "new.json", [new]), "--previous", previous)
    assert outcome.status == 1
    assert "error[write-refused]" in outcome.text
    assert "immutable" in outcome.text
