"""Each allowance of the read-back covers its own case, and no loss beside it."""

import copy
import random

import pytest

from gate._analysis.expected import ExpectedAspect, PatchedAspect
from gate._values import Whole
from tests.analysis import records as r
from tests.analysis.records import CRATES, STAMP, WEATHER, YIELD, add, patch, point, proposal, remove, tags
from tests.files.generated import places, value_of

A, B = "urn:li:domain:a", "urn:li:domain:b"
UP, DOWN = r.column(CRATES, "kilos"), r.column(YIELD, "kilos")
KILOS = r.column_edge([UP], [DOWN])
BARE = {"tag": "urn:li:tag:a"}
ATTRIBUTED = BARE | {"attribution": STAMP | {"source": "urn:li:dataHubAction:a", "sourceDetail": {}}}
MADE_BY_HOOKS = {"ownership": "ownerTypes", "versionProperties": "isLatest"}


def expected_of(analysis, name, urn=CRATES):
    return analysis.expected.aspects[urn, name]


def paths(expected, stored):
    return [difference.path for difference in expected.compare(stored).differences]


def lessened(value):
    """Every copy of a value that lacks one field, entry or element."""
    for number, _ in enumerate(places(value)):
        lesser = copy.deepcopy(value)
        container, key = list(places(lesser))[number]
        yield key, container.pop(key), lesser


def test_no_part_of_any_aspect_can_go_unseen(schema):
    seeded, unseen, tried = random.Random(2), set(), 0
    for name, aspect in sorted(schema.aspects.items()):
        value = value_of(schema, aspect.type, seeded)
        value.pop(MADE_BY_HOOKS.get(name), None)
        if len(list(places(value))) > 60:  # the long ones repeat the others' types
            continue
        facts = CRATES, name, 0, value, None, value, aspect.type
        for key, gone, stored in lessened(value):
            tried += 1
            if not paths(ExpectedAspect(*facts), stored):
                unseen.add(("whole", name, key))
            is_blank, is_regrouped = gone in ([], {}), "fineGrainedLineages" in value
            if not (is_blank or is_regrouped or paths(PatchedAspect(*facts, aspect=aspect), stored)):
                unseen.add(("patched", name, key))
    assert unseen == set()
    assert tried > 1500


def test_a_columns_type_is_a_value_although_its_record_is_empty(analysed):
    number, text = r.schema("a"), r.schema("a")
    text["aspect"]["json"]["fields"][0]["type"] = {"type": {"com.linkedin.schema.StringType": {}}}
    assert r.codes(analysed(number, text)) == ["overwritten"]


@pytest.mark.parametrize(
    ("part", "whole", "lacks"),
    [
        ({"a": [], "b": {}}, {}, False),
        ({"a": []}, {"a": 1}, True),
        ({"a": [1]}, {"a": {}}, True),
        ({"a": 1}, {"a": [1]}, True),
        ({"a": 1}, {"a": {"b": 1}}, True),
        ({"a": 0.0}, {"a": -0.0}, True),
    ],
)
def test_another_shape_holds_nothing(part, whole, lacks):
    assert bool(Whole(whole).lacks(part, lambda _: False)) == lacks


def test_one_stored_element_does_not_pass_for_two(analysed):
    change = patch(
        "globalTags", add("/tags//urn:li:tag:a", BARE), keys={"tags": ["attribution\u241fsource", "tag"]}
    )
    expected = expected_of(analysed(proposal("globalTags", {"tags": [ATTRIBUTED]}), change), "globalTags")
    assert paths(expected, {"tags": [BARE, ATTRIBUTED]}) == []
    assert paths(expected, {"tags": [ATTRIBUTED]}) == ["$.tags"]
    assert paths(expected, {"tags": [ATTRIBUTED, ATTRIBUTED]}) == ["$.tags"]


@pytest.mark.parametrize(
    ("name", "old", "new", "both"),
    [
        ("tags", ["a"], [], ["a"]),
        ("tags", ["a"], ["b"], ["a", "b"]),
        ("customProperties", {"a": "1"}, {"b": "2"}, {"a": "1", "b": "2"}),
    ],
)
def test_what_a_patch_sets_whole_keeps_nothing_of_the_old(analysed, name, old, new, both):
    change, stored = (
        patch("datasetProperties", add(f"/{name}", new)),
        proposal("datasetProperties", {name: old}),
    )
    expected = expected_of(analysed(change, preload=[stored]), "datasetProperties")
    assert paths(expected, expected.foreseen) == []
    assert not new or paths(expected, expected.foreseen | {name: None}) == [f"$.{name}"]
    assert paths(expected, expected.foreseen | {name: both}) == [f"$.{name}"]


def test_a_hooks_field_is_compared_where_the_file_states_it(analysed):
    assertion, path = "urn:li:assertion:a", {"type": "FIELD_VALUES", "entity": CRATES, "fieldPath": "a"}
    stated = {"type": "FIELD", "customProperties": {}, "entityUrn": CRATES, "fieldAssertion": path}
    unstated = stated | {"fieldAssertion": {"type": "FIELD_VALUES", "entity": CRATES}}
    expected = expected_of(analysed(proposal("assertionInfo", stated, assertion)), "assertionInfo", assertion)
    assert paths(expected, unstated | {"entityUrn": YIELD}) == ["$.entityUrn", "$.fieldAssertion.fieldPath"]
    assert expected.compare(stated).rewrites == {}
    expected = expected_of(
        analysed(proposal("assertionInfo", unstated, assertion)), "assertionInfo", assertion
    )
    assert paths(expected, stated) == []


def test_an_association_that_says_more_than_its_domain_is_compared(analysed):
    stated = {"domains": [A], "domainAssociations": [{"domain": A, "context": "why"}]}
    expected = expected_of(analysed(proposal("domains", stated)), "domains")
    assert paths(expected, stated) == []
    for associations in ([{"domain": A}], [{"domain": B}], None):
        assert paths(expected, stated | {"domainAssociations": associations})
    assert paths(expected, None) == ["$"]


def test_only_a_default_may_keep_an_earlier_form(analysed):
    write = proposal("datasetProperties", {"tags": ["a"]})
    expected = expected_of(analysed(write, write), "datasetProperties")
    assert paths(expected, {"tags": ["a"]}) == []
    assert paths(expected, {}) == ["$.tags"]


def test_a_double_keeps_all_its_bits(analysed):
    expected = expected_of(analysed(r.assignment({"double": 0.123456789012})), "structuredProperties")
    assert paths(expected, r.assignment({"double": 0.12345679})["aspect"]["json"])


def test_stable_sets_aside_only_empty_arrays_and_defaults(analysed):
    stable = expected_of(analysed(patch("upstreamLineage", remove("/upstreams/a"))), "upstreamLineage").stable
    bare, zero = {"dataset": YIELD}, {"time": 0, "actor": "urn:li:corpuser:unknown"}
    assert stable({"upstreams": [bare | {"auditStamp": zero}], "fineGrainedLineages": []}) == {
        "upstreams": [bare]
    }
    assert stable({"upstreams": [bare | {"auditStamp": STAMP}]}) != {"upstreams": [bare]}
    assert stable({"novel": {"a": [{"b": 1}]}}) == {"novel": {"a": [{"b": 1}]}}


def test_an_aspect_that_the_server_adds_to_must_still_hold_what_was_stated(analysed):
    old, new = "urn:li:incident:old", "urn:li:incident:new"
    summary = proposal("incidentsSummary", {"resolvedIncidents": [old], "activeIncidents": []})
    info = {"type": "FRESHNESS", "entities": [CRATES], "created": STAMP}
    incident = proposal("incidentInfo", info | {"status": {"state": "ACTIVE", "lastUpdated": STAMP}}, new)
    analysis = analysed(summary, incident)
    expected, stored = (
        expected_of(analysis, "incidentsSummary"),
        analysis.catalog.value(CRATES, "incidentsSummary"),
    )
    assert (new in str(stored), paths(expected, stored)) == (True, [])
    assert paths(expected, stored | {"resolvedIncidents": []}) == ["$.resolvedIncidents[0]"]
    assert paths(expected_of(analysed(summary, incident, exact=True), "incidentsSummary"), stored)


def test_a_creation_that_is_refused_is_expected_unless_a_value_stands_in_its_way(analysed):
    refused = analysed(tags("a", change="CREATE_ENTITY"), preload=[r.status()])
    assert paths(expected_of(refused, "globalTags"), r.tag_list())
    assert expected_of(refused, "globalTags").replay_sign is None
    late = analysed(tags("b", change="CREATE"), preload=[tags("a")])
    assert expected_of(late, "globalTags").foreseen == r.tag_list("a")
    if_absent = tags("a", change="CREATE_ENTITY", headers={"If-None-Match": "*"})
    assert analysed(if_absent, preload=[r.status()]).expected.aspects == {}
    assert expected_of(analysed(tags("a"), if_absent, preload=[tags()]), "globalTags").foreseen == r.tag_list(
        "a"
    )


@pytest.mark.parametrize(
    "write",
    [
        tags("a", headers={"If-Version-Match": "1"}),
        tags("a", change="DELETE"),
        patch("globalTags", {"op": "test", "path": "/tags", "value": 1}),
    ],
)
def test_a_write_that_leaves_no_sure_value_is_a_finding_and_is_not_read_back(analysed, write):
    analysis = analysed(write, preload=[tags("a")])
    assert [finding.severity for finding in analysis.findings] == ["error"]
    assert (analysis.expected.aspects, analysis.expected.edges) == ({}, {})


def test_an_exact_profile_allows_a_point_no_rewrite(analysed):
    (series,) = analysed(point(rowCount=1)).expected.series.values()
    assert series.declared is not None
    (series,) = analysed(point(rowCount=1), point(columnCount=2), exact=True).expected.series.values()
    assert series.declared is None
    assert paths(series, [series.points[0] | {"rowCount": 1}]) == ["$[0].rowCount"]


@pytest.mark.parametrize(("count", "codes"), [(3, []), (4, ["unverifiable"])])
def test_a_series_is_read_back_up_to_the_limit(analysed, monkeypatch, count, codes):
    for module in ("judge", "forecast"):
        monkeypatch.setattr(f"gate._analysis.{module}.MAX_POINTS", 3)
    analysis = analysed(*map(point, range(count)))
    assert (r.codes(analysis), bool(analysis.expected.series)) == (codes, not codes)


def test_an_edge_that_was_removed_and_is_stated_again_must_be_there(analysed):
    earlier = [r.lineage(CRATES, WEATHER), r.lineage(CRATES)]
    for analysis in (analysed(*earlier, earlier[0]), analysed(earlier[0], preload=earlier)):
        assert analysis.expected.edges[YIELD, "DownstreamOf"].compare([CRATES]).missing == [WEATHER]


def test_one_holder_that_drops_a_column_edge_does_not_excuse_anothers(analysed):
    dropped = [r.job(fineGrainedLineages=[KILOS])]
    edges = analysed(r.job(), preload=dropped).expected.edges[DOWN, "DownstreamOf"]
    assert (edges.targets, edges.optional) == (set(), {UP})
    edges = analysed(r.job(), r.lineage(CRATES, columns=[KILOS]), preload=dropped).expected.edges
    assert edges[DOWN, "DownstreamOf"].compare([]).missing == [UP]


def test_an_owner_of_a_group_must_have_its_edge_although_it_is_an_admin(analysed):
    group, user = "urn:li:corpGroup:a", "urn:li:corpuser:a"
    info = proposal("corpGroupInfo", {"admins": [user], "members": [], "groups": []}, group)
    owned = proposal("ownership", {"owners": [{"owner": user, "type": "NONE"}]}, group)
    assert analysed(info, owned).expected.edges[group, "OwnedBy"].compare([]).missing == [user]


def test_a_patched_aspects_earlier_edges_must_stay_and_are_not_counted_as_the_files(analysed):
    change = patch("globalTags", add("/tags/urn:li:tag:a", BARE))
    edges = analysed(change, preload=[tags("b")]).expected.edges[CRATES, "TaggedWith"]
    assert (edges.targets, edges.implied) == ({"urn:li:tag:a"}, {"urn:li:tag:b"})
    assert edges.compare(["urn:li:tag:a"]).missing == ["urn:li:tag:b"]


def test_an_unverifiable_aspect_takes_along_the_edges_that_it_shares(analysed):
    unsure = proposal("domains", {"domains": []}, headers={"If-Version-Match": "-1"})
    applications = proposal("applications", {"applications": ["urn:li:application:a"]})
    assert analysed(applications).expected.edges
    assert analysed(applications, unsure).expected.edges == {}
