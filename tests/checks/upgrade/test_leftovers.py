import pytest

from gate.result import LineageChange
from tests.checks.upgrade.releases import (
    CRATES,
    TREES,
    compare,
    dataset,
    found,
    job,
    lineage,
    named,
    patch,
    removed,
)
from tests.support.contracts import STAMP, tagged
from tests.support.records import proposal


def test_what_may_stay():
    run, column = "urn:li:dataProcessInstance:r1", f"urn:li:schemaField:({CRATES},id)"
    point = proposal(dataset("theirs"), "datasetProfile", {"timestampMillis": 1790000000000, "rowCount": 1})
    previous = [
        named(TREES),
        removed(TREES, False),
        lineage(),
        removed(run, False),
        point,
        named(CRATES),
        removed(column, False),
    ]
    assert found(previous, [], [named(TREES), removed(CRATES)]) == []


def test_an_entity_that_comes_back_stays_hidden_without_a_status():
    [(code, message)] = found([removed(TREES)], [], [named(TREES)])
    assert code == "aspect-left-behind"
    assert '{"removed":true}' in message


def test_an_edge_outlives_a_release_that_only_patches():
    gone = dataset("s3/gone")
    kept = patch(
        "upstreamLineage", f"/upstreams/{CRATES}", {"dataset": CRATES, "type": "COPY", "auditStamp": STAMP}
    )
    comparison = compare([lineage(CRATES, gone)], [], [kept])
    [finding] = comparison.findings()
    assert finding.message.endswith(f"stay: DownstreamOf {gone}")
    assert comparison.summary().lineage == [
        LineageChange(CRATES, TREES, "kept"),
        LineageChange(gone, TREES, "stale"),
    ]
    removal = patch("upstreamLineage", f"/upstreams/{gone.replace('/', '~1')}")
    assert [code for code, _ in found([lineage(CRATES, gone)], [], [kept, removal])] == ["values-dropped"]


@pytest.mark.parametrize(("old", "edited", "left"), [("", "p", ""), ("a", "p", ""), ("a", "ap", "a")])
def test_what_people_wrote_is_not_left_behind(old, edited, left):
    previous, edits = ([proposal(TREES, "globalTags", tagged(*names))] for names in (old, edited))
    findings = found(previous, edits, [removed(TREES, False)])
    assert [message.partition("its edges: ")[2] for _, message in findings] == [
        f"TaggedWith urn:li:tag:{name}" for name in left
    ]


def test_an_edge_outlives_patches_that_name_its_ends_otherwise():
    previous = [proposal(job("f"), "dataJobInputOutput", {"inputDatasets": [TREES], "outputDatasets": []})]
    output = patch("dataJobInputOutput", f"/outputDatasetEdges/{TREES}", {"destinationUrn": TREES}, job("f"))
    [(code, message)] = found(previous, [], [output])
    assert code == "aspect-left-behind"
    assert message.endswith(f"stay: Consumes {TREES}")


def test_a_creation_replaces_no_edge():
    creation = proposal(TREES, "globalTags", tagged("a"), "CREATE") | {"headers": {"If-None-Match": "*"}}
    [(_, message)] = found([proposal(TREES, "globalTags", tagged("a", "b"))], [], [creation])
    assert message.endswith("stay: TaggedWith urn:li:tag:b")
