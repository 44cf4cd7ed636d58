import json

import pytest

from gate.checks.losses.analysis import analyse
from gate.checks.upgrade.edits import find_meaningful_changes
from gate.model.client.document import Document
from gate.model.sdk.schema import load_schema
from tests.checks.upgrade.releases import (
    COLUMN_EDGE,
    CRATES,
    TREES,
    dataset,
    found,
    job,
    lineage,
    named,
    notes,
    patch,
    removed,
)
from tests.support.contracts import STAMP, owned, tagged
from tests.support.records import proposal

EDITED = [
    ("globalTags", tagged("a"), tagged("a", "people's"), "tags[tag="),
    ("globalTags", tagged("a", "b"), tagged("a"), "the removal of tags[tag="),
    ("ownership", owned("corpuser:a"), owned("corpuser:a", "corpuser:b"), "urn:li:corpuser:b"),
    (
        "datasetProperties",
        {"name": "n", "description": "x"},
        {"name": "n", "description": "y"},
        'description = "y"',
    ),
    (
        "domains",
        {"domains": ["urn:li:domain:a"]},
        {"domains": ["urn:li:domain:a", "urn:li:domain:b"]},
        "domain:b",
    ),
    (
        "upstreamLineage",
        lineage(CRATES)["aspect"]["json"],
        lineage(CRATES, dataset("s3/x"))["aspect"]["json"],
        "s3/x",
    ),
    (
        "institutionalMemory",
        {"elements": [{"url": "https://a.example/1", "description": "", "createStamp": STAMP}]},
        {"elements": [{"url": "https://a.example/2", "description": "", "createStamp": STAMP}]},
        "a.example/2",
    ),
]


@pytest.mark.parametrize(("aspect", "stated", "edited", "words"), EDITED)
def test_an_erased_edit_is_named_and_the_offered_patch_keeps_it(aspect, stated, edited, words):
    release, edit = [proposal(TREES, aspect, stated)], [proposal(TREES, aspect, edited)]
    [(code, message)] = found(release, edit, release)
    assert code == "edit-erased"
    assert words in message
    if aspect == "institutionalMemory":  # all that the release states is what people took out
        assert "leave the aspect out" in message
    else:
        cure = json.loads(message.partition("a PATCH would keep it: ")[2])
        assert found(release, edit, [proposal(TREES, aspect, cure, "PATCH")]) == []


def test_the_offered_patch_has_what_people_and_the_release_agree_on():
    release = [proposal(TREES, "globalTags", tagged("a"))]
    [(_, message)] = found(
        [named(TREES)], [proposal(TREES, "globalTags", tagged("a", "b"))], [*release, named(TREES)]
    )
    assert message.endswith('[{"op":"add","path":"/tags/urn:li:tag:a","value":{"tag":"urn:li:tag:a"}}]')


def test_a_soft_delete_by_people_is_an_edit():
    release = [named(TREES), removed(TREES, False)]
    [(code, message)] = found(release, [removed(TREES)], release)
    assert code == "edit-erased"
    assert "removed = true; to keep it, leave the aspect out" in message


def test_an_edit_survives_a_new_order_new_stamps_and_additions():
    before, edited = owned("corpuser:a"), owned("corpuser:a", "corpuser:b")
    after = owned("corpuser:c", "corpuser:b", "corpuser:a") | {
        "lastModified": STAMP | {"time": 1790000000000}
    }
    after["owners"][1]["source"] = {"type": "MANUAL"}
    assert found(*([proposal(TREES, "ownership", value)] for value in (before, edited, after))) == []


def test_what_only_the_previous_release_wrote_is_no_edit():
    tags = tagged("old"), tagged("old", "people's"), tagged("new", "people's")
    [(code, message)] = found(*([proposal(TREES, "globalTags", value)] for value in tags))
    assert code == "values-dropped"
    assert "urn:li:tag:old" in message
    assert "people's" not in message


def column_edge(upstream, downstream):
    ends = [f"urn:li:schemaField:({CRATES},{upstream})"], [f"urn:li:schemaField:({TREES},{downstream})"]
    return COLUMN_EDGE | dict(zip(("upstreams", "downstreams"), ends, strict=True))


def stored(urn, aspect, *files):
    analysis = None
    for records in files:
        analysis = analyse(Document.of(records, "file.json"), load_schema(), after=analysis)
    return analysis.catalog.value(urn, aspect)


CHART = {"title": "t", "description": "", "lastModified": {"created": STAMP, "lastModified": STAMP}}
BY_HAND = [{"destinationUrn": dataset("by.hand")}]
COLUMN_EDGES = {"upstreams": [], "fineGrainedLineages": [column_edge("a", "a")]}


@pytest.mark.parametrize(
    ("urn", "aspect", "stated", "added"),
    [
        (
            "urn:li:chart:(looker,1)",
            "chartInfo",
            CHART | {"inputs": [{"string": TREES}, {"string": CRATES}]},
            {"inputEdges": BY_HAND},
        ),
        (
            job("harvest"),
            "dataJobInputOutput",
            {"inputDatasets": [CRATES], "outputDatasets": [], "fineGrainedLineages": [column_edge("a", "a")]},
            {"inputDatasetEdges": BY_HAND},
        ),
        (
            TREES,
            "upstreamLineage",
            COLUMN_EDGES,
            {"fineGrainedLineages": [column_edge("a", "a"), column_edge("b", "a")]},
        ),
        (
            TREES,
            "editableSchemaMetadata",
            notes(globalTags=tagged("a")),
            notes(globalTags=tagged("a"), description="Ours"),
        ),
    ],
)
def test_the_offered_patch_also_says_all_that_the_release_says(urn, aspect, stated, added):
    release, edit = [proposal(urn, aspect, stated)], [proposal(urn, aspect, stated | added)]
    [(_, message)] = found(release, edit, release)
    cure = [proposal(urn, aspect, json.loads(message.partition("a PATCH would keep it: ")[2]), "PATCH")]
    assert found(release, edit, cure) == []
    assert (
        find_meaningful_changes(
            load_schema().aspects[aspect], stored(urn, aspect, release), stored(urn, aspect, cure)
        )
        == []
    )


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        (
            [
                proposal(TREES, "globalTags", tagged("a")),
                patch("globalTags", "/tags/urn:li:tag:c", {"tag": "urn:li:tag:c"}),
            ],
            "a PATCH would keep it",
        ),
        ([patch("globalTags", "/tags/urn:li:tag:b")], "leave that path out of the patch"),
    ],
)
def test_every_erasure_has_a_cure(subject, words):
    [(_, message)] = found([removed(TREES, False)], [proposal(TREES, "globalTags", tagged("b"))], subject)
    assert words in message
