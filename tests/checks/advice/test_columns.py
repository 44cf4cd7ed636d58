import pytest

import gate
from tests.support import records as r
from tests.support.records import CRATES, YIELD, column, proposal

NESTED = "[version=2.0].[type=struct].a.[type=int].b"
KILOS = r.column_edge([column(CRATES, "kilos")], [column(YIELD, "kilos")])


def codes(*records, preload=()):
    return [finding.code for finding in gate.check(records, preload=preload)]


def edge(path):
    return r.lineage(CRATES, columns=[r.column_edge([column(CRATES, path)], [column(YIELD, "kilos")])])


def note(path):
    return proposal(
        CRATES,
        "editableSchemaMetadata",
        {"editableSchemaFieldInfo": [{"fieldPath": path, "description": "x"}]},
    )


def patched_tag(path):
    info = {"fieldPath": path, "globalTags": r.tag_list("pii")}
    return r.patch("editableSchemaMetadata", r.add(f"/editableSchemaFieldInfo/{path}", info))


def profile(path):
    return r.point(fieldProfiles=[{"fieldPath": path}])


def usage(path):
    return proposal(
        CRATES,
        "datasetUsageStatistics",
        {"timestampMillis": 0, "fieldCounts": [{"fieldPath": path, "count": 1}]},
    )


def column_entity(path):
    return proposal(column(CRATES, path), "globalTags", r.tag_list("pii"))


def field_assertion(path):
    metric = {"field": {"path": path, "type": "NUMBER", "nativeType": "int"}}
    metric |= {"metric": "NULL_COUNT", "operator": "NULL"}
    info = {"type": "FIELD_METRIC", "entity": CRATES, "fieldMetricAssertion": metric}
    return proposal("urn:li:assertion:a", "assertionInfo", {"type": "FIELD", "fieldAssertion": info})


def join(path):
    mappings = [{"sourceField": "unchecked", "destinationField": path}]
    value = {"name": "j", "source": YIELD, "destination": CRATES, "relationshipFieldMappings": mappings}
    return proposal("urn:li:erModelRelationship:j", "erModelRelationshipProperties", value)


@pytest.mark.parametrize(
    "naming", [edge, note, patched_tag, profile, usage, column_entity, field_assertion, join]
)
def test_any_aspect_can_name_a_column_that_is_not_there(naming):
    assert codes(r.schema("kilos"), naming("weight")) == ["column-not-in-schema"]
    assert codes(naming("weight"), preload=[r.schema("kilos")]) == ["column-not-in-schema"]
    assert codes(r.schema("kilos"), naming("kilos")) == []
    assert codes(naming("weight")) == []


@pytest.mark.parametrize(
    ("naming", "in_schema", "named", "hint"),
    [
        (edge, NESTED, "a.b", None),
        (edge, "a.b", NESTED, None),
        (edge, "sum(a,b)", "sum%28a%2Cb%29", None),
        (edge, "Kilos", "kilos", "Kilos"),
        (profile, "Kilos", "kilos", None),
        (patched_tag, NESTED, "a.b", None),
        (note, NESTED, "a.b", NESTED),
    ],
)
def test_each_aspect_matches_as_datahub_does(naming, in_schema, named, hint):
    findings = gate.check([r.schema(in_schema), naming(named)])
    assert [f"did you mean `{hint}`" in finding.message for finding in findings] == ([True] if hint else [])


def test_only_an_edge_is_said_to_be_hidden():
    [of_edge] = gate.check([r.schema("kilos"), edge("weight")])
    [of_note] = gate.check([r.schema("kilos"), note("weight")])
    assert of_edge.message.endswith("`weight`. DataHub's lineage graph hides this edge")
    assert of_note.message.endswith("`weight`")


def test_a_table_edge_may_come_from_a_job():
    assert codes(r.lineage(columns=[KILOS]), r.job([CRATES], [YIELD])) == []
    assert codes(r.job([CRATES], fineGrainedLineages=[KILOS])) == ["column-without-table-edge"]
