"""The edges that a diff compares are those that a read-back demands."""

from pathlib import Path

import pytest

from gate.checks.losses.analysis import analyse
from gate.model.client.document import read
from tests.support.records import CRATES, add, document, patch, tags

CASES = sorted(Path(__file__).parents[1].glob("*/cases/*.json"))
ADD_TAG = patch("globalTags", add("/tags/urn:li:tag:b", {"tag": "urn:li:tag:b"}))
REFUSED_PATCH = patch("globalTags", add("/tags/urn:li:tag:b", {"tag": 1}))


def demanded_edges(analysis):
    return {
        (edges.source, edges.type, target)
        for edges in analysis.expected.edges.values()
        for target in edges.targets
    }


def test_both_agree_on_every_case_of_the_other_checks(schema):
    analyses = {case.name: analyse(read(case), schema) for case in CASES if case.stat().st_size}
    found = {name: analysis.find_stated_edges() for name, analysis in analyses.items()}

    assert any(found.values())
    assert found == {name: demanded_edges(analysis) for name, analysis in analyses.items()}


@pytest.mark.parametrize(
    ("records", "names"),
    [
        pytest.param([tags("a"), tags("b")], ["b"], id="replaced"),
        pytest.param([tags("a"), ADD_TAG], ["a", "b"], id="patched"),
        pytest.param([tags("a"), REFUSED_PATCH], [], id="unforeseeable"),
    ],
)
def test_both_agree_on_an_aspect_with_several_writes(schema, records, names):
    analysis = analyse(document(records), schema)

    assert analysis.find_stated_edges() == {(CRATES, "TaggedWith", f"urn:li:tag:{name}") for name in names}
    assert analysis.find_stated_edges() == demanded_edges(analysis)
