"""Which of a file's statements a later write withdraws, and which it loses."""

import pytest

from gate.model.server.patch import draft
from tests.support import records as r
from tests.support.records import CRATES, STAMP, YIELD, add, codes, patch, point, proposal, remove, tags

A, B = "urn:li:domain:a", "urn:li:domain:b"
UP, OTHER, DOWN = r.column(CRATES, "kilos"), r.column(CRATES, "tare"), r.column(YIELD, "kilos")
PAIR = f"/fineGrainedLineages/NONE/{DOWN}/NONE/"
TAG = "urn:li:tag:a"
COLUMN_TAG = f"/editableSchemaFieldInfo/a/globalTags/tags/{TAG}"


def columns(*upstreams):
    return r.lineage(CRATES, columns=[r.column_edge(list(upstreams), [DOWN])])


def lineage_patch(*operations):
    return patch("upstreamLineage", *operations, urn=YIELD)


def properties(**value):
    return proposal(CRATES, "datasetProperties", value)


def properties_patch(*operations):
    return patch("datasetProperties", *operations)


def stamped(time):
    return proposal(CRATES, "ownership", {"owners": [], "lastModified": STAMP | {"time": time}})


@pytest.mark.parametrize(
    "writes",
    [
        [columns(UP, OTHER), lineage_patch(remove(PAIR + UP))],
        [columns(UP), lineage_patch(add(PAIR + OTHER, {}))],
        [lineage_patch(add(PAIR + UP, {})), columns(UP)],
        [properties(customProperties={"a": "1"}), properties_patch(add("/customProperties", {"a": "2"}))],
        [properties(tags=["a"]), properties_patch(remove("/tags"))],
        [properties_patch(remove("/name")), properties(name="a"), properties_patch(add("/description", "b"))],
        [properties_patch(add("/customProperties/a", "1"), remove("/customProperties"))],
        [properties_patch(remove("/customProperties/a")), properties_patch(remove("/customProperties"))],
        [properties_patch(add("/tags/7", "7"))],
        [patch("editableSchemaMetadata", add(COLUMN_TAG.replace("/a/", "/7/"), {"tag": TAG}))],
        [
            patch("editableSchemaMetadata", remove("/editableSchemaFieldInfo/a")),
            patch("editableSchemaMetadata", remove(COLUMN_TAG)),
        ],
        [patch("ownership", remove("/lastModified"))],
        [patch("status", remove("/removed"))],
        [patch("domains", remove("/domains"))],
        [stamped(0), stamped(0), stamped(1_700_000_000_000)],
    ],
)
def test_what_is_withdrawn_by_name_or_still_stored_is_no_loss(analysed, writes):
    assert [finding for finding in analysed(*writes).findings if finding.severity == "error"] == []


@pytest.mark.parametrize(
    ("writes", "lost"),
    [
        ([columns(UP, OTHER), lineage_patch(remove(PAIR + UP)), r.lineage(CRATES)], OTHER),
        ([lineage_patch(add(PAIR + UP, {})), columns(OTHER)], UP),
        ([stamped(1_700_000_000_000), stamped(0)], "1700000000000"),
        ([patch("status", add("/removed", True)), r.as_text(proposal(CRATES, "status", {}))], "true"),
        (
            [proposal(CRATES, "domains", {"domains": [A]}), patch("domains", add("/domains", [B]))],
            A,
        ),
    ],
)
def test_what_is_replaced_without_being_named_is_lost(analysed, writes, lost):
    errors = [finding for finding in analysed(*writes).findings if finding.severity == "error"]
    assert [(str(finding.code), lost in finding.message) for finding in errors] == [("overwritten", True)]


@pytest.mark.parametrize(
    ("change", "lost"),
    [
        (lineage_patch(add(PAIR + UP, {})), UP),
        (patch("editableSchemaMetadata", add(COLUMN_TAG, {"tag": TAG})), '"fieldPath":"a"'),
        (patch("globalTags", add(f"/tags/{TAG}", {"tag": TAG}), add("/tags/urn:li:tag:b/context", "c")), TAG),
        (
            properties_patch(remove("/name"), add("/tags/a", "a")),
            'has no effect, which leaves "old" at /name',
        ),
    ],
)
def test_each_part_of_a_patch_is_looked_for(analysed, monkeypatch, change, lost):
    monkeypatch.setattr(draft, "apply_operations", lambda value, _: value)
    findings = analysed(change, preload=[properties(name="old")]).findings
    assert any(str(finding.code) == "value-lost" and lost in finding.message for finding in findings)


def test_a_loss_lists_three_values_and_counts_the_rest(analysed):
    (finding,) = analysed(tags(*"abcde"), tags()).findings
    assert "which loses {" in finding.message
    assert finding.message.endswith("at $.tags[2], and 2 more values")


def test_a_value_that_is_lost_at_once_gets_no_second_finding_for_the_replay(analysed):
    write = proposal(CRATES, "domains", {"domains": [B], "domainAssociations": [{"domain": A}]})
    assert codes(analysed(write, preload=[proposal(CRATES, "domains", {"domains": [B]})])) == ["value-lost"]


def test_a_creation_that_gives_way_does_not_hide_what_the_replay_loses(analysed):
    whole, keys = proposal(CRATES, "domains", {"domains": [A, B]}), {"domainAssociations": ["domain"]}
    if_absent = whole | {"changeType": "CREATE", "headers": {"If-None-Match": "*"}}
    removal = patch("domains", remove(f"/domainAssociations/{B}"), keys=keys)
    stored = proposal(CRATES, "domains", {"domains": []})
    assert codes(analysed(whole, if_absent, removal, preload=[stored])) == ["value-lost"]


def test_a_creation_of_what_is_stored_can_still_be_refused_on_the_replay(analysed):
    value, retired = r.assignment({"string": "a"}), proposal(r.PROPERTY, "status", {"removed": True})
    stored = [r.definition(), *[r.status()] * 100, value]
    analysis = analysed(value | {"changeType": "CREATE_ENTITY"}, retired, preload=stored)
    outcomes = [(finding.severity, "ingested again" in finding.message) for finding in analysis.findings]
    assert outcomes == [("error", True), ("warning", False)]


def test_a_point_may_replace_an_earlier_files(analysed):
    assert codes(analysed(point(rowCount=2), preload=[point(rowCount=1)])) == []


def test_a_patch_of_the_root_is_unverifiable(analysed):
    assert codes(analysed(patch("status", add("", {"removed": True})))) == ["unverifiable"]


def test_a_patch_with_many_faults_is_read_once_for_its_hint(analysed, monkeypatch):
    hints = []
    monkeypatch.setattr(
        "gate.checks.losses.fault_findings.suggest_path_fix", lambda *asked: hints.append(asked)
    )
    analysis = analysed(properties_patch(*(add(f"/novel{number}", "a") for number in range(5))))
    assert codes(analysis) == ["unknown-field"] * 5
    assert len(hints) == 1


def test_each_removal_must_take_effect(analysed, monkeypatch):
    monkeypatch.setattr(draft, "apply_operations", lambda value, _: value)
    change = patch("globalTags", remove("/tags/urn:li:tag:a"), remove("/tags/urn:li:tag:b"))
    assert codes(analysed(change, preload=[tags("a", "b")])) == ["value-lost"] * 2


def test_a_removal_that_a_later_addition_undoes_is_not_looked_for(analysed):
    assert codes(analysed(properties_patch(remove("/tags/a")), properties_patch(add("/tags/a", "a")))) == []


def test_column_lineage_that_no_patch_regroups_is_compared_whole(analysed):
    scored = r.lineage(CRATES, columns=[r.column_edge([UP], [DOWN]) | {"confidenceScore": 0.75}])
    assert codes(analysed(scored, columns(UP))) == ["overwritten"]


def test_a_write_that_the_model_forgets_is_lost(analysed, monkeypatch):
    monkeypatch.setattr("gate.model.server.batch.Batch.stage", lambda *_: None)
    assert codes(analysed(tags("a"))) == ["value-lost"]


def test_a_replay_that_adds_something_is_another_outcome(analysed, monkeypatch):
    apply = draft.apply_operations

    def growing(value, operations):
        grown = apply(value, operations)
        return grown | {"description": "again"} if "name" in value else grown

    monkeypatch.setattr(draft, "apply_operations", growing)
    (finding,) = analysed(properties_patch(add("/name", "a"))).findings
    assert 'second ingestion, which leaves "again"' in finding.message


def test_a_precondition_that_fails_only_on_the_replay_is_a_refusal(analysed):
    assert codes(analysed(tags("a", headers={"If-Version-Match": "-1"}), tags("a", "b"))) == ["write-refused"]


def test_a_creation_that_gives_way_to_the_servers_default_is_a_finding(analysed):
    value = {"platform": "urn:li:dataPlatform:hive"}
    if_absent = proposal(
        CRATES, "dataPlatformInstance", value, change="CREATE", headers={"If-None-Match": "*"}
    )
    assert "write-refused" in codes(analysed(if_absent, preload=[r.status()]))


def test_a_position_in_an_array_without_keys_is_unverifiable(analysed):
    change = patch(
        "dataJobInputOutput", {"op": "replace", "path": "/inputDatasets/0", "value": YIELD}, urn=r.JOB
    )
    assert codes(analysed(change, preload=[r.job([CRATES])])) == ["unverifiable"]


@pytest.mark.parametrize(
    "change",
    [
        patch("domains", remove(f"/domainAssociations/{A}"), keys={"domainAssociations": ["domain"]}),
        patch("domains", remove(f"/domains/{A}")),
        patch("domains", add("/domains", [B])),
        patch("domains", add("/domainAssociations", [{"domain": B}])),
    ],
)
def test_naming_a_domain_in_one_array_names_it_in_the_other(analysed, change):
    assert codes(analysed(change, preload=[proposal(CRATES, "domains", {"domains": [A]})])) == []
