import pytest

import gate
from tests.support import records as r

V2 = "[version=2.0].[type=Crate]"
NESTED = {
    "v1": ("size", "size.kilos"),
    "deep": ("size.net", "size.net.kilos"),
    "struct": (f"{V2}.[type=Size].size", f"{V2}.[type=Size].size.[type=int].kilos"),
    "array": (f"{V2}.[type=array].[type=Lot].lots", f"{V2}.[type=array].[type=Lot].lots.[type=int].kilos"),
    "union": (f"{V2}.[type=union].size", f"{V2}.[type=union].[type=int].size"),
}


@pytest.mark.parametrize(("parent", "child"), NESTED.values(), ids=NESTED)
def test_a_nested_column_follows_its_parent(parent, child):
    (finding,) = gate.check(r.schema("id", child, parent))
    assert (finding.code, finding.path) == ("column-before-parent", "$.fields[1].fieldPath")
    assert gate.check(r.schema(parent, "id", child)) == []


@pytest.mark.parametrize(
    "paths",
    [
        ("size.kilos", "id"),
        ("size.net.kilos", "size"),
        ("sizes.kilos", "size"),
        (f"{V2}.[type=Size].size.[type=int].kilos", "[version=2.0].[key=True].[type=Size].size"),
    ],
)
def test_a_column_whose_parent_is_absent_may_stand_anywhere(paths):
    assert gate.check(r.schema(*paths)) == []


def test_a_schema_gets_one_warning():
    assert len(gate.check(r.schema("a.x", "a.y", "b.x", "a", "b"))) == 1


@pytest.mark.parametrize(("parents_dataset", "count"), [(r.CRATES, 1), (r.YIELD, 0)])
def test_a_charts_inputs_are_nested_within_each_dataset(parents_dataset, count):
    columns = r.schema("size.kilos", "size")["aspect"]["json"]["fields"]
    fields = [
        {"schemaFieldUrn": r.column(dataset, column["fieldPath"]), "schemaField": column}
        for dataset, column in zip((r.CRATES, parents_dataset), columns, strict=True)
    ]
    found = gate.check(r.proposal("urn:li:chart:(looker,1)", "inputFields", {"fields": fields}))
    assert [finding.code for finding in found] == ["column-before-parent"] * count
