"""A wrong rule in the model hides no loss, and only the schema says what an audit stamp is."""

import pytest

from gate.checks.losses.rewrites import without_server_stamps
from gate.model.server.patch import draft
from gate.model.server.registry import RULES, AspectRules, on_consume
from gate.model.server.store import SYSTEM_ACTOR
from tests.support import records as r
from tests.support.records import CRATES, add, codes, patch, proposal, remove, tag_list, tags

MADE = {"time": 1_700_000_000_000, "actor": SYSTEM_ACTOR}
ADD_B = add("/tags/urn:li:tag:b", {"tag": "urn:li:tag:b"})


@pytest.fixture
def wrong_hook(monkeypatch):
    def install(aspect, change):
        def hook(write):
            write.value = change(write.value)

        monkeypatch.setitem(RULES, aspect, AspectRules())
        on_consume(aspect)(hook)

    return install


def test_a_hook_that_drops_a_value_is_a_finding_and_the_value_is_still_expected(analysed, wrong_hook):
    wrong_hook("globalTags", lambda value: {"tags": value["tags"][:1]})
    analysis = analysed(tags("a", "b"))
    assert codes(analysis) == ["value-lost"]
    assert analysis.expected.aspects[CRATES, "globalTags"].compare(tag_list("a")).differences
    assert analysis.expected.edges[CRATES, "TaggedWith"].compare(["urn:li:tag:a"]).missing == ["urn:li:tag:b"]


def test_a_hook_that_adds_a_value_is_a_finding(analysed, wrong_hook):
    wrong_hook("globalTags", lambda _: tag_list("a", "b"))
    assert codes(analysed(tags("a"))) == ["value-lost"]


def test_a_known_hook_may_change_only_its_own_field(analysed, wrong_hook):
    wrong_hook("ownership", lambda value: value | {"owners": [], "ownerTypes": {"a": []}})
    (finding,) = analysed(
        proposal(CRATES, "ownership", {"owners": [{"owner": "urn:li:corpuser:a", "type": "NONE"}]})
    ).findings
    assert str(finding.code) == "value-lost"
    assert finding.path == "$.owners[0]"


@pytest.mark.parametrize("operation", [ADD_B, remove("/tags/urn:li:tag:a")], ids=["add", "remove"])
def test_a_patch_that_the_model_ignores_is_a_finding(analysed, monkeypatch, operation):
    assert codes(analysed(patch("globalTags", operation), preload=[tags("a")])) == []
    monkeypatch.setattr(draft, "apply_operations", lambda value, _: value)
    assert codes(analysed(patch("globalTags", operation), preload=[tags("a")])) == ["value-lost"]


def test_a_point_that_the_model_drops_is_still_expected(analysed, monkeypatch):
    monkeypatch.setattr("gate.model.server.timeseries.Timeseries._add", lambda *_: None)
    (series,) = analysed(r.point(rowCount=1)).expected.series.values()
    assert series.compare([]).differences


def test_nothing_but_an_audit_stamp_is_set_aside_as_one(schema):
    """Puts a stamp of the server's in every place of every aspect."""
    stamps = 0
    for aspect in schema.aspects.values():
        for path, declared in aspect.type.below():
            value = MADE
            for depth in reversed(range(len(path))):
                is_array = aspect.type.at(path[:depth]).kind == "array"
                value = [value] if is_array else {path[depth]: value}
            is_stamp = declared.name == "com.linkedin.common.AuditStamp"
            assert (without_server_stamps(aspect, value) != value) == is_stamp, (aspect.name, path)
            stamps += is_stamp
    assert stamps > 100


def test_properties_that_look_like_a_stamp_are_compared(analysed):
    earlier, later = ({"customProperties": {"time": time, "actor": SYSTEM_ACTOR}} for time in "12")
    without_actor = proposal(CRATES, "datasetProperties", {"customProperties": {"time": "2"}})
    assert codes(analysed(proposal(CRATES, "datasetProperties", earlier), without_actor)) == ["overwritten"]
    change = patch("datasetProperties", add("/customProperties", earlier["customProperties"]))
    (aspect,) = analysed(change).expected.aspects.values()
    assert aspect.compare(later).differences
    assert aspect.stable(earlier) != aspect.stable(later)


def test_an_attribution_is_no_stamp_and_a_stated_stamp_is_compared(analysed):
    def attributed(attribution):
        return proposal(CRATES, "globalTags", {"tags": [{"tag": "urn:li:tag:a", "attribution": attribution}]})

    writes = attributed(MADE | {"source": "urn:li:dataHubAction:a"}), attributed(MADE)
    assert codes(analysed(*writes)) == ["overwritten"]
    (aspect,) = analysed(patch("ownership", add("/lastModified", MADE))).expected.aspects.values()
    assert aspect.compare({"owners": [], "lastModified": MADE}).differences == []
    assert aspect.compare({"owners": [], "lastModified": MADE | {"time": 1}}).differences
