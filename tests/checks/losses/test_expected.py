"""What repeated writes leave, and how stored values are compared with it."""

import random
import re

import pytest

from gate.checks.losses.ingestion import MAX_POINTS
from gate.model.client.rebuild import REWRITES
from gate.model.server.store import Rewrite
from gate.text import compact
from tests.support import records as r
from tests.support.generated import mutated
from tests.support.records import CRATES, STAMP, codes, point, proposal, status, tag_list, tags
from tests.support.sample import ROOT

OWNERS = {"owners": [{"owner": "urn:li:corpuser:a", "type": "NONE"}], "ownerTypes": {}, "lastModified": STAMP}
A, B = "urn:li:domain:a", "urn:li:domain:b"
VERSION = {"versionSet": "urn:li:versionSet:(a,dataset)", "version": {}, "sortId": "a", "aliases": []}
VERSION["versioningScheme"] = "LEXICOGRAPHIC_STRING"
CUSTOM = {"customProperties": {}, "type": "CUSTOM"}
KEY = {"platform": "urn:li:dataPlatform:kafka", "name": "a,b", "origin": "PROD"}
KILOS = r.column_edge([r.column(CRATES, "kilos")], [r.column(r.YIELD, "kilos")])


def properties(**value):
    return proposal(CRATES, "datasetProperties", value)


def scored(score):
    return {"upstreams": [], "fineGrainedLineages": [KILOS | {"confidenceScore": score}]}


def only_aspect(analysis):
    (aspect,) = analysis.expected.aspects.values()
    return aspect


SERVER_REWRITES = {
    "owner-types": (
        proposal(CRATES, "ownership", OWNERS),
        OWNERS | {"ownerTypes": {"none": ["urn:li:corpuser:a"]}},
    ),
    "domain-associations": (
        proposal(CRATES, "domains", {"domains": [B, A, B]}),
        {"domains": [A, B], "domainAssociations": [{"domain": A}, {"domain": B}]},
    ),
    "is-latest": (proposal(CRATES, "versionProperties", VERSION), VERSION | {"isLatest": True}),
    "assertion-fields": (
        proposal("urn:li:assertion:a", "assertionInfo", CUSTOM),
        CUSTOM | {"entityUrn": CRATES},
    ),
    "lowercased-urn": (r.as_text(proposal(CRATES, "aliases", {})), {"lowercasedUrn": CRATES}),
    "number-type": (proposal(CRATES, "upstreamLineage", scored(1)), scored(1.0)),
    "float32": (proposal(CRATES, "upstreamLineage", scored(0.123456789012)), scored(0.12345679)),
    "key-from-urn": (proposal(r.dataset("a%2Cb"), "datasetKey", KEY), KEY | {"name": "a%2Cb"}),
}


@pytest.mark.parametrize("rewrite", SERVER_REWRITES)
def test_a_known_rewrite_passes_and_is_counted_but_never_when_exact(analysed, rewrite):
    record, stored = SERVER_REWRITES[rewrite]
    comparison = only_aspect(analysed(record)).compare(stored)
    assert (comparison.differences, comparison.rewrites) == ([], {rewrite: 1})
    assert only_aspect(analysed(record, exact=True)).compare(stored).differences


@pytest.mark.parametrize(
    "rewrite", sorted(SERVER_REWRITES.keys() - {"lowercased-urn"})
)  # it has no other field
def test_a_known_rewrite_hides_no_change_beside_it(analysed, rewrite):
    record, stored = SERVER_REWRITES[rewrite]
    aspect, seeded = only_aspect(analysed(record)), random.Random(3)
    made_by_server = ("ownerTypes", "domainAssociations", "isLatest", "entityUrn")
    stated = {name: value for name, value in stored.items() if name not in made_by_server}
    for changed in (mutated(stated, seeded) for _ in range(200)):
        if compact(changed) != compact(stated):
            rest = {name: value for name, value in stored.items() if name not in stated}
            assert aspect.compare(changed | rest).differences, changed


@pytest.mark.parametrize(("sent", "stored"), [(1.0, 1), (1, True), (0.5, 0.5001), (0.5, "0.5")])
def test_numbers_are_coerced_only_to_their_declared_type(analysed, sent, stored):
    assert (
        only_aspect(analysed(proposal(CRATES, "upstreamLineage", scored(sent))))
        .compare(scored(stored))
        .differences
    )


def test_stable_leaves_out_only_what_the_server_makes(analysed):
    record, stored = SERVER_REWRITES["owner-types"]
    aspect = only_aspect(analysed(record))
    assert aspect.stable(stored) == aspect.stable(OWNERS) != aspect.stable(OWNERS | {"owners": []})


def test_a_default_may_keep_the_form_of_an_earlier_write(analysed):
    update = properties(name="a") | {"changeType": "UPDATE"}
    filled = {"name": "a", "tags": [], "customProperties": {}}
    assert only_aspect(analysed(update)).compare(filled).differences
    comparison = only_aspect(analysed(properties(name="a"), update)).compare(filled)
    assert (comparison.differences, comparison.rewrites) == ([], {"earlier-form": 2})


def test_a_waived_fault_leaves_the_server_something_to_judge(analysed):
    bad_urn, forwarded = r.dataset("a(b)"), properties(name="a", x=1) | {"changeType": "UPDATE"}
    aspects = analysed(status(bad_urn), proposal(CRATES, "novel", {"a": 1}), forwarded).expected.aspects
    assert {key: aspect.foreseen for key, aspect in aspects.items()} == {
        (bad_urn, "status"): {"removed": False},
        (CRATES, "novel"): {"a": 1},
        (CRATES, "datasetProperties"): {"name": "a", "x": 1},
    }
    assert aspects[CRATES, "datasetProperties"].compare({"name": "a"}).differences == []


@pytest.mark.parametrize(
    "writes",
    [
        [tags("a"), tags("b", "a")],
        [tags("a"), tags("b"), tags("a", "b")],
        [tags("a"), tags(), r.patch("globalTags", r.add("/tags/urn:li:tag:a", {"tag": "urn:li:tag:a"}))],
        [properties(name="a", description=""), properties(name="a", description="b")],
        [properties(lastModified={"time": 1}), properties(lastModified={"time": 2})],
        [r.as_text(proposal(CRATES, "status", {})), proposal(CRATES, "status", {"removed": True})],
        [r.schema("a"), r.schema("b", "a")],
        [point(rowCount=1), point(rowCount=1), point(columnCount=2), point(2, rowCount=5)],
        [point(rowCount=1, messageId="a"), point(rowCount=2, messageId="b")],
        [point(rowCount=1), point(rowCount=2, partitionSpec={"partition": "a"})],
    ],
)
def test_a_later_write_that_erases_nothing_passes(analysed, writes):
    assert analysed(*writes).findings == []


@pytest.mark.parametrize(
    ("writes", "lost"),
    [
        ([properties(name="a", description="b"), properties(name="a")], '"b" at $.description'),
        (
            [properties(customProperties={"a": "1"}), properties(customProperties={"b": "1"})],
            '"1" at $.customProperties.a',
        ),
        ([properties(lastModified={"time": 1}), properties(name="a")], "$.lastModified"),
        (
            [proposal(CRATES, "status", {"removed": True}), r.as_text(proposal(CRATES, "status", {}))],
            "true at $.removed",
        ),
        ([r.patch("datasetProperties", r.add("/name", "a")), properties(description="b")], "$.name"),
        ([r.snapshot(("common.GlobalTags", tag_list("a"))), tags("b")], "urn:li:tag:a"),
        ([point(rowCount=1), point(rowCount=2)], "1 at $.rowCount"),
    ],
)
def test_an_erasure_names_both_records_and_what_is_lost(analysed, writes, lost):
    (finding,) = analysed(*writes).findings
    assert str(finding.code) == "overwritten"
    assert finding.record == 1
    assert all(words in finding.message for words in ("record 0", "record 1", lost))


def test_a_large_value_is_read_once_however_many_writes_are_compared_with_it(analysed, monkeypatch):
    read = []
    monkeypatch.setattr("gate.values.compact", lambda value: read.append(value) or compact(value))
    assert analysed(*map(tags, range(100)), tags(*range(100))).findings == []
    assert 100 < len(read) < 300


def test_replacing_what_was_preloaded_is_no_loss_and_only_the_file_is_read_back(analysed):
    analysis = analysed(tags("b"), preload=[tags("a"), status()])
    assert analysis.findings == []
    assert only_aspect(analysis).foreseen == tag_list("b")


def test_a_creation_is_ignored_where_the_aspect_exists(analysed):
    create, if_absent = tags("b", change="CREATE"), tags("b", change="CREATE", headers={"If-None-Match": "*"})
    assert codes(analysed(create, preload=[tags("a")])) == ["write-refused"]
    assert [finding.severity for finding in analysed(create, preload=[tags("b")]).findings] == ["warning"]
    assert codes(analysed(create, preload=[create])) == []
    analysis = analysed(if_absent, preload=[tags("a")])
    assert analysis.findings == []
    assert only_aspect(analysis).foreseen == tag_list("a")


def test_a_creation_beside_another_write_loses_one_of_the_two(analysed):
    assert codes(analysed(tags("a"), tags("b", change="CREATE"))) == ["overwritten"]


def test_a_creation_that_timing_decides_is_a_warning_and_is_read_back(analysed):
    instance = {
        "platform": "urn:li:dataPlatform:kafka",
        "instance": "urn:li:dataPlatformInstance:(urn:li:dataPlatform:kafka,a)",
    }
    for creation in (
        tags("a", change="CREATE_ENTITY"),
        proposal(CRATES, "dataPlatformInstance", instance, change="CREATE"),
    ):
        assert codes(analysed(creation, status())) == []
        later = analysed(*[status()] * 100, creation)
        assert [f.severity for f in later.findings] == ["warning"]
        assert len(later.expected.aspects) == 2
        assert [f.severity for f in analysed(creation, preload=[status()]).findings] == ["error"]


@pytest.mark.parametrize(
    ("writes", "sign"),
    [
        ([tags("a")], "run-id"),
        ([tags("a", change="UPDATE")], "run-id"),
        ([tags("a", change="CREATE")], None),
        ([tags("a"), *[status(r.YIELD)] * 100, tags("a", change="CREATE")], "run-id"),
        ([proposal(CRATES, "datasetKey", KEY | {"name": "crates"})], None),
        ([r.patch("globalTags", r.remove("/tags/a"))], "run-id"),
        ([r.patch("globalTags", r.remove("/tags/a"), keys={"tags": ["tag"]})], "run-id-or-time"),
    ],
)
def test_the_sign_of_a_replay(analysed, writes, sign):
    assert next(iter(analysed(*writes).expected.aspects.values())).replay_sign == sign


def test_points_match_in_any_order_and_every_change_is_found(analysed):
    analysis = analysed(
        point(1, rowCount=1), point(2, rowCount=2), point(2, columnCount=3), preload=[point(0)]
    )
    (series,) = analysis.expected.series.values()
    zero, one, two = series.points
    assert two["rowCount"] == 2
    assert two["columnCount"] == 3
    assert analysis.expected.aspects == {}
    passed = series.compare([two, one, zero])
    assert (passed.differences, passed.rewrites) == ([], {"points-merged": 1})
    assert series.stable([two, one]) == series.stable([one, two])
    for stored, path in [
        ([zero, two], "$[1]"),
        ([zero, one, one, two], "$"),
        ([zero, one | {"rowCount": 1.0}, two], "$[1].rowCount"),
    ]:
        assert [difference.path for difference in series.compare(stored).differences] == [path]


def test_a_series_longer_than_one_answer_is_expected_whole(analysed):
    analysis = analysed(*map(point, range(MAX_POINTS + 1)))
    [series] = analysis.expected.series.values()
    assert codes(analysis) == []
    assert len(series.points) == MAX_POINTS + 1


def test_more_points_of_one_time_than_one_answer_holds_are_unverifiable(analysed):
    analysis = analysed(*(point(messageId=str(number)) for number in range(MAX_POINTS + 1)))
    assert codes(analysis) == ["unverifiable"]
    assert analysis.expected.series == {}


def test_a_key_that_contradicts_its_urn_warns_and_is_read_back_as_the_urn_says(analysed):
    analysis = analysed(proposal(r.dataset("crates"), "datasetKey", KEY | {"name": "boxes"}))
    [finding] = analysis.findings
    assert str(finding.code) == "key-contradicts-urn"
    assert finding.severity == "warning"
    assert finding.path == "$.name"
    assert only_aspect(analysis).compare(KEY | {"name": "crates"}).differences == []
    assert only_aspect(analysis).compare(KEY | {"name": "boxes"}).differences


def test_the_manual_lists_every_known_rewrite():
    listed = re.findall(
        r"^\| `([a-z0-9-]+)` \| (?:CLI|server) ",
        (ROOT / "docs/reference/what-is-compared.md").read_text("utf-8"),
        re.M,
    )
    assert listed == [*REWRITES, *(rewrite.value for rewrite in Rewrite)]


def test_a_write_without_a_value_leaves_nothing_to_expect(analysed):
    analysis = analysed(proposal(CRATES, "datasetKey", KEY) | {"aspect": None}, status() | {"aspect": None})
    assert codes(analysis) == ["write-refused"] * 2
    assert analysis.expected.aspects == {}
