import pytest

import gate
from tests.support import records as r
from tests.support.records import CRATES, JOB, YIELD, proposal

OUTER, INNER = "urn:li:container:outer", "urn:li:container:inner"
RUN = "urn:li:dataProcessInstance:1"
PARENTS = {
    "glossaryNode": ("glossaryNodeInfo", lambda urn: {"definition": "", "parentNode": urn}),
    "application": ("applicationProperties", lambda urn: {"parentApplication": urn}),
    "corpGroup": ("corpGroupInfo", lambda urn: {"admins": [], "members": [], "groups": [urn]}),
    "dataProcessInstance": (
        "dataProcessInstanceRelationships",
        lambda urn: {"parentInstance": urn, "upstreamInstances": []},
    ),
}


def codes(*records, preload=()):
    return [finding.code for finding in gate.check(records, preload=preload)]


def child(kind, name, parent):
    aspect, value = PARENTS[kind]
    return proposal(f"urn:li:{kind}:{name}", aspect, value(f"urn:li:{kind}:{parent}"))


def inside(container, urn=CRATES):
    return proposal(urn, "container", {"container": container})


def path(*folders, urn=CRATES):
    entries = [{"id": folder} | ({"urn": folder} if folder.startswith("urn:") else {}) for folder in folders]
    return proposal(urn, "browsePathsV2", {"path": entries})


NESTED = [inside(OUTER, INNER), path(OUTER, urn=INNER), inside(INNER)]


@pytest.mark.parametrize("kind", PARENTS)
def test_any_parent_can_loop(kind):
    chain = [child(kind, "leaf", "a"), child(kind, "a", "b"), child(kind, "b", "c")]
    assert codes(*chain) == []
    assert codes(*chain, child(kind, "c", "a")) == ["parent-cycle"]
    assert codes(child(kind, "c", "a"), preload=chain) == ["parent-cycle"]
    assert codes(child(kind, "a", "a")) == ["parent-cycle"]


def test_a_loop_is_the_same_finding_in_any_order_and_of_any_length():
    ring = [child("glossaryNode", number, (number + 1) % 2000) for number in range(2000)]
    (forwards,), (backwards,) = gate.check(ring), gate.check(ring[::-1])
    assert (forwards.urn, forwards.observed) == (backwards.urn, backwards.observed)
    assert len(forwards.message) < 1000


def test_containers_can_loop():
    records = [inside(OUTER, INNER), path(OUTER, urn=INNER), inside(INNER, OUTER), path(INNER, urn=OUTER)]
    assert codes(*records) == ["parent-cycle"]


@pytest.mark.parametrize(
    ("records", "wrong"),
    [
        ([inside(INNER), path(OUTER, INNER)], False),
        ([inside(INNER), path(INNER, "tables")], False),
        ([path("prod", "prod")], False),
        ([inside(INNER, RUN)], False),  # a run has no browse path
        ([*NESTED, path("prod", OUTER, INNER)], False),
        ([*NESTED, path("outer", INNER)], True),
        ([*NESTED, path(INNER, OUTER)], True),
        ([inside(INNER), path(OUTER)], True),
        ([inside(INNER), path()], True),
        ([inside(INNER, JOB)], True),
        ([inside(OUTER, INNER)], True),
        ([inside(INNER), path(INNER, OUTER, INNER)], True),
        ([inside(OUTER, INNER), path(OUTER, INNER, urn=INNER)], True),
    ],
)
def test_a_browse_path_leads_through_the_container_once(records, wrong):
    assert codes(*records) == ["browse-path-wrong"] * wrong


def test_the_path_or_the_container_may_be_stored_already():
    assert codes(inside(INNER), preload=[path(INNER)]) == []
    assert codes(path(OUTER), preload=[inside(INNER), path(INNER)]) == ["browse-path-wrong"]


def test_a_run_needs_a_template_or_a_container():
    run = proposal(RUN, "dataProcessInstanceProperties", {"name": "1", "created": r.STAMP})
    unrelated = proposal(RUN, "dataProcessInstanceRelationships", {"upstreamInstances": []})
    ended = proposal(RUN, "dataProcessInstanceRunEvent", {"timestampMillis": 0, "status": "COMPLETE"})
    assert codes(run, unrelated) == codes(unrelated) == ["run-without-parent"]
    assert codes(run, inside(INNER, RUN)) == codes(ended) == []


def test_empty_siblings_matter_only_beside_dbt():
    empty = proposal(YIELD, "siblings", {"siblings": [], "primary": False})
    assert codes(empty, r.lineage(CRATES.replace("kafka", "dbt"))) == ["siblings-empty"]
    assert codes(empty, r.lineage(CRATES)) == []
