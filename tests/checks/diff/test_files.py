"""`gms-gate diff` on metadata files."""

import json

import pytest

from gate.checks.losses.analysis import analyse
from gate.model.client.document import Document
from gate.model.sdk.schema import load_schema
from gate.run.scorecard import Scorecard
from gate.volatile import Volatile
from tests.support.contracts import OTHER, URN, field, owned, schema
from tests.support.records import proposal
from tests.support.sample import ROOT, VARIANT, write_json


@pytest.fixture
def fields(gms_gate, tmp_path):
    """The changed fields of two files with these records."""

    def compare(old, new, *flags):
        files = write_json(tmp_path / "old.json", old), write_json(tmp_path / "new.json", new)
        outcome = gms_gate("diff", *files, "--json", *flags)
        assert outcome.status == 0, outcome.text
        return [row for change in json.loads(outcome.out)["variants"]["file"] for row in change["fields"]]

    return compare


def columns(*fields):
    return [proposal(URN, "schemaMetadata", schema(*fields))]


def test_a_column_put_first_changes_no_other(fields):
    old, new = (
        columns(field("a"), field("b")),
        columns(field("new"), field("a"), field("b", "Number", nullable=True)),
    )
    added, *changed = sorted(fields(old, new), key=lambda row: "old" in row)
    assert added["path"] == '$.fields[fieldPath="new"]'
    assert added["new"]["fieldPath"] == "new"
    assert {row["path"]: (row["old"], row["new"]) for row in changed} == {
        '$.fields[fieldPath="b"].nullable': (False, True),
        '$.fields[fieldPath="b"].type.type': (
            {"com.linkedin.schema.StringType": {}},
            {"com.linkedin.schema.NumberType": {}},
        ),
    }


def test_a_new_order_is_one_change(fields):
    old, new = (owned(*(f"corpuser:{name}" for name in names)) for names in ("abc", "cab"))
    [change] = fields([proposal(URN, "ownership", old)], [proposal(URN, "ownership", new)])
    assert change["path"] == "$.owners"
    assert change["reordered"] is True


def test_a_default_that_is_spelt_out_is_no_change(fields):
    assert fields(columns(field("a")), columns(field("a", nullable=False))) == []


@pytest.mark.parametrize(
    ("times", "paths"),
    [
        ((1, 5), ["$.points[timestampMillis=5].rowCount", "$.points[timestampMillis=1]"]),
        ((6,), ["$.points[0].rowCount", "$.points[0].timestampMillis"]),
    ],
)
def test_points_go_by_their_times_if_the_sides_share_one(fields, times, paths):
    def point(time, rows):
        return proposal(URN, "datasetProfile", {"timestampMillis": time, "rowCount": rows})

    assert {row["path"] for row in fields([point(5, 1)], [point(time, 2) for time in times])} == set(paths)


def test_a_difference_in_the_middle_of_a_long_value_is_shown(gms_gate, tmp_path):
    def file(word):
        value = {"description": f"{'before ' * 99}{word}{' after' * 99}"}
        return write_json(tmp_path / f"{word}.json", [proposal(URN, "datasetProperties", value)])

    old, _, new = gms_gate("diff", file("apples"), file("pears")).out.splitlines()[-1].partition(" -> ")
    assert "before apples after" in old
    assert "before pears after" in new


def patch(time, kind):
    value = {"dataset": OTHER, "type": kind, "auditStamp": {"time": time, "actor": "urn:li:corpuser:a"}}
    operation = {"op": "add", "path": f"/upstreams/{OTHER}", "value": value}
    return [proposal(URN, "upstreamLineage", [operation], "PATCH")]


def test_the_hashes_that_history_compares_leave_out_volatile_paths_in_patches():
    def digest(records):
        expected = analyse(Document.of(records, "file.json"), load_schema()).expected
        card = Scorecard(expected, None, None, Volatile(["upstreamLineage.upstreams[*].auditStamp.time"]))
        return next(card.checks()).sha256

    assert digest(patch(1, "COPY")) == digest(patch(2, "COPY")) != digest(patch(2, "VIEW"))


def test_volatile_paths_reach_into_patches(fields):
    old, new, place = patch(1, "COPY"), patch(2, "VIEW"), f'$.patch[path="/upstreams/{OTHER}"].value'
    assert {row["path"] for row in fields(old, new)} == {f"{place}.type", f"{place}.auditStamp.time"}
    profile = ROOT / "tests/support/producers/acryl-sqlite/profile.toml"
    for flags in (["--volatile", "upstreamLineage.upstreams[*].auditStamp.time"], ["--profile", profile]):
        assert fields(old, new, *flags) == [{"path": f"{place}.type", "old": "COPY", "new": "VIEW"}]


def test_a_folder_and_a_bundle_compare_with_a_file(gms_gate, rehearsal, tmp_path):
    records = json.loads((rehearsal / "artifacts" / f"{VARIANT}.json").read_bytes())
    (folder := tmp_path / "parts").mkdir()
    write_json(folder / "1.json", records[:4])
    write_json(folder / "2.json", records[4:])
    write_json(folder / "summary.json", {"not": "metadata"})
    whole = write_json(tmp_path / "whole.json", records)
    for other in (folder, rehearsal):
        assert gms_gate("diff", other, whole).out.endswith("variant file: no change\n")


@pytest.mark.fault("wrong-type")
def test_a_record_that_cannot_be_read_is_no_removal(gms_gate, tmp_path):
    good = write_json(
        tmp_path / "good.json", [proposal(URN, "status", {"removed": False}), *columns(field("a"))]
    )
    bad = write_json(
        tmp_path / "bad.json", [proposal(URN, "status", {"removed": "no"}), *columns(field("a"))]
    )
    outcome = gms_gate("diff", good, bad)
    outcome.assert_rejected("wrong-type", 1)
    assert "removed" not in outcome.out


@pytest.mark.fault("usage")
def test_hashes_do_not_compare_with_a_file(gms_gate, rehearsal, rerun):
    outcome = gms_gate("diff", rerun(1), rehearsal / "artifacts" / f"{VARIANT}.json")
    outcome.assert_rejected("usage", 2)
    assert "holds only hashes" in outcome.text


@pytest.mark.fault("usage")
@pytest.mark.parametrize(
    "records",
    [
        [],
        {"name": "package"},
        [proposal(URN, "status", {"removed": False}) | {"entityUrn": "trees"}],
        [proposal(URN, "weather", {"frost": True})],
        [proposal(URN, "tagProperties", {"name": "of another entity type"})],
    ],
)
def test_a_side_that_holds_no_metadata_is_refused(gms_gate, tmp_path, records):
    nothing = write_json(tmp_path / "nothing.json", records)
    good = write_json(tmp_path / "good.json", [proposal(URN, "status", {"removed": False})])
    for sides in ((nothing, nothing), (good, nothing), (nothing, good)):
        outcome = gms_gate("diff", *sides)
        outcome.assert_rejected("usage", 2)
        assert "holds no metadata" in outcome.text
        assert "no change" not in outcome.text
