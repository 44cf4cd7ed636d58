"""Writes that the gate cannot interpret are counted aloud, with the aspects that they may have changed."""

import pytest

from gate.finding_policy import SeverityPolicy
from gate.model.standin import Response
from tests.support import records as r
from tests.support.judged import Judged
from tests.support.records import CRATES, WEATHER, YIELD

ADD_TAG = 'mutation Add($urn: String!) { addTag(input: {tagUrn: "urn:li:tag:b", resourceUrn: $urn}) }'
TAG = "urn:li:tag:a"


@pytest.fixture
def judged(schema):
    with Judged(schema) as judged:
        yield judged


def mutate(judged, text, act=lambda: None, result=True, **variables):
    judged.real.answer_once({"data": {"done": result}}, act)
    assert judged.client.graphql(text, **variables).status == 200


def add_tag(judged):
    mutate(judged, ADD_TAG, lambda: judged.real.store(CRATES, "globalTags", r.tag_list("a", "b")), urn=CRATES)


def test_a_mutation_is_counted_with_the_aspect_that_it_may_have_changed(judged):
    judged.send(r.tags("a"), r.status(), r.tags("a", urn=YIELD))
    add_tag(judged)
    review = judged.review()
    assert judged.codes() == []
    assert (review.verified, review.unverified_writes, review.unverified_aspects) == (2, 1, 1)
    assert "`addTag`" in review.findings[0].message
    assert f"`globalTags` of {CRATES}" in review.findings[1].message
    assert {found.severity for found in SeverityPolicy(strict=True).apply(review.findings)} == {"error"}


@pytest.mark.parametrize("lost", [r.status(), r.tags("a", urn=YIELD)])
def test_what_a_mutation_cannot_have_changed_is_still_verified(judged, lost):
    judged.real.drops = lambda write: True
    judged.send(lost)
    add_tag(judged)
    assert judged.codes() == ["aspect-missing"]


def test_a_later_whole_write_makes_an_aspect_verifiable_again_and_a_patch_does_not(judged):
    add_tag(judged)
    judged.send(r.patch("globalTags", r.add("/tags/urn:li:tag:c", {"tag": "urn:li:tag:c"})))
    assert (judged.codes(), judged.review().unverified_aspects) == ([], 1)
    judged.real.drops = lambda write: True
    judged.send(r.tags("a", "b", "c", "d"))
    assert (judged.codes(), judged.review().unverified_aspects) == (["aspect-differs"], 0)


def test_a_deleting_mutation_may_change_what_refers_to_its_entity(judged):
    judged.send(r.status(TAG), r.tags("a"), r.status())

    def delete():
        judged.real.gms.delete(TAG)
        judged.real.store(CRATES, "globalTags", r.tag_list())

    mutate(judged, f'mutation {{ deleteTag(urn: "{TAG}") }}', delete)
    assert (judged.codes(), judged.review().verified, judged.review().unverified_aspects) == ([], 1, 2)


def test_a_mutation_that_names_no_entity_may_change_any(judged):
    judged.send(r.status(), r.point())
    mutate(
        judged,
        'mutation { rollbackIngestion(input: {runId: "run"}) }',
        lambda: judged.real.gms.delete(CRATES),
    )
    assert (judged.codes(), judged.review().unverified_aspects) == ([], 2)


def test_an_openlineage_event_may_change_the_entities_that_it_names(judged):
    judged.send(r.status(), r.status(YIELD))
    judged.real.answer_once(Response(200), lambda: judged.real.store(CRATES, "status", {"removed": True}))
    event = {"job": {"namespace": "n", "name": "j"}, "outputs": [{"namespace": "kafka", "name": "crates"}]}
    judged.client.call("/openapi/openlineage/api/v1/lineage", {}, event)
    assert (judged.codes(), judged.review().verified, judged.review().unverified_aspects) == ([], 1, 1)


@pytest.mark.parametrize(("target", "unverified"), [("/entities?action=polish", 1), ("/elsewhere", 2)])
def test_an_unknown_route_may_write(judged, target, unverified):
    judged.send(r.status(), r.status(YIELD))
    judged.real.answer_once({})
    judged.client.call(target, document={"urn": CRATES})
    assert (judged.review().unverified_writes, judged.review().unverified_aspects) == (1, unverified)


def test_a_push_of_nothing_but_mutations_verifies_nothing(judged):
    add_tag(judged)
    assert judged.codes() == []
    assert judged.push.has_changed_metadata
    assert [(found.code, found.severity) for found in judged.review().require_verified()] == [
        ("unverifiable", "error")
    ]


def test_a_mutation_with_errors_was_refused(judged):
    judged.send(r.tags("a"))
    judged.real.answer_once({"errors": [{"message": "no such tag"}], "data": {"addTag": None}})
    judged.client.graphql(ADD_TAG, urn=CRATES)
    assert judged.codes() == ["write-refused"]
    assert (judged.review().verified, judged.review().unverified_writes) == (1, 0)


@pytest.mark.parametrize(("is_dropped", "codes"), [(False, []), (True, ["aspect-differs"])])
def test_a_mutation_that_the_stand_in_models_is_verified(judged, is_dropped, codes):
    judged.send(r.tags("a", "b"), queued=False)
    judged.real.drops = lambda write: is_dropped
    judged.client.graphql(
        f'mutation {{ removeTag(input: {{tagUrn: "urn:li:tag:b", resourceUrn: "{CRATES}"}}) }}'
    )
    assert (judged.codes(), judged.review().unverified_writes) == (codes, 0)


def test_a_mutation_whose_id_the_server_makes_up_is_not_interpreted(judged):
    urn = judged.client.graphql('mutation { createTag(input: {name: "n"}) }').json["data"]["createTag"]
    assert (judged.codes(), judged.review().unverified_writes) == ([], 1)
    assert judged.push.urns() == [urn]


def test_the_urns_include_what_an_uninterpreted_write_made_without_naming_it(judged):
    mutate(
        judged, "mutation { makeSomething }", lambda: judged.real.store(WEATHER, "status", {"removed": True})
    )
    assert judged.caught_up().urns() == [WEATHER]


def test_a_definition_from_a_mutation_is_no_disagreement(judged):
    definition = r.definition()["aspect"]["json"]
    text = 'mutation { createStructuredProperty(input: {id: "shelf"}) { urn } }'
    mutate(judged, text, lambda: judged.real.store(r.PROPERTY, "propertyDefinition", definition))
    judged.send(r.assignment({"string": "a"}))
    assert [str(found.code) for found in judged.review().findings] == ["unverifiable"]
    assert judged.review().verified == 1


@pytest.mark.parametrize(
    ("target", "document"),
    [
        ("/api/graphql", {"query": f'{{ dataset(urn: "{CRATES}") {{ tags }} }} # no mutation'}),
        ("/entities?action=getBrowsePaths", {"urn": CRATES}),
    ],
)
def test_a_read_that_the_stand_in_cannot_answer_is_no_finding_and_counts_as_a_read(judged, target, document):
    judged.send(r.tags("a"))
    judged.real.answer_once({"data": {}})
    judged.client.call(target, document=document)
    judged.send(r.tags("b"))
    assert judged.review().findings == []


def test_a_mutation_may_add_points_but_cannot_excuse_a_lost_one(judged):
    text = f'mutation {{ updateDataset(urn: "{CRATES}", input: {{}}) {{ urn }} }}'
    judged.send(r.point(1))
    mutate(judged, text, lambda: judged.real.store(CRATES, "datasetProfile", {"timestampMillis": 2}))
    assert (judged.codes(), judged.review().verified) == ([], 0)
    judged.real.drops = lambda write: True
    judged.send(r.point(3))
    mutate(judged, text)
    assert judged.codes() == ["point-differs"]


def test_a_mutation_does_not_replace_the_lost_write_that_it_builds_on(judged):
    judged.send(r.status(), queued=False)
    judged.send(r.tags("a", "b"), r.proposal(YIELD, "status", {"removed": "no"}))
    judged.send(r.status(YIELD))
    judged.client.graphql(f'mutation {{ removeTag(input: {{tagUrn: "{TAG}", resourceUrn: "{CRATES}"}}) }}')
    assert judged.codes() == ["wrong-type"]
