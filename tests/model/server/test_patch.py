"""The rules of a patch that no recording shows, and a draft against one patch after another."""

import copy
import random

import pytest

from gate.model.server.patch import layouts
from gate.model.server.patch.draft import PatchDraft, apply_patch
from gate.model.server.patch.operations import PatchError
from gate.text import compact
from tests.support import records as r
from tests.support.histories import SOURCE, History
from tests.support.records import add, remove, tag_list

NOW = 1_790_000_000_000
A, B = tag_list("a", "b")["tags"]
PROPERTIES = {"name": "a", "customProperties": {"k": "1"}, "tags": []}


def generic(*operations, **keys):
    return {"arrayPrimaryKeys": keys, "forceGenericPatch": True, "patch": list(operations)}


RESULTS = {
    "a test that holds": (
        "datasetProperties",
        PROPERTIES,
        [{"op": "test", "path": "/name", "value": "a"}],
        PROPERTIES,
    ),
    "copy": (
        "datasetProperties",
        PROPERTIES,
        [{"op": "Copy", "from": "/name", "path": "/customProperties/~0~1"}],
        PROPERTIES | {"customProperties": {"k": "1", "~/": "a"}},
    ),
    "a position": ("globalTags", {"tags": [A]}, generic(add("/tags/0", B)), {"tags": [B, A]}),
    "a key from the path": (
        "globalTags",
        None,
        [add("/tags/t/context", "c")],
        {"tags": [{"tag": "t", "context": "c"}]},
    ),
    "equal keys merge field by field": (
        "globalTags",
        {"tags": [A | {"context": "c"}, B, A]},
        [],
        {"tags": [A | {"context": "c"}, B]},
    ),
    "no keys, so records share one": (
        "globalTags",
        {"tags": [A, B]},
        generic(add("/tags/a", A), tags=[]),
        {"tags": [B, A]},
    ),
    "an absent keyed array": ("subTypes", None, generic(typeNames=[]), {"typeNames": []}),
    "a number as a key": (
        "propertyDefinition",
        {"entityTypes": [], "allowedValues": [{"value": {"double": 30.0}}]},
        [remove("/allowedValues/30.0")],
        {"entityTypes": [], "allowedValues": []},
    ),
    "only a chart's last input": (
        "chartInfo",
        {"inputs": [{"string": r.CRATES}, {"string": r.YIELD}]},
        [],
        {"inputs": [{"string": r.YIELD}], "inputEdges": []},
    ),
}
REFUSALS = {
    "removed twice": ("globalTags", [remove("/tags/a"), remove("/tags/a")], "earlier `remove` at `/tags/a`"),
    "parent removed": ("ownership", [remove("/owners/a"), add("/owners/a/NONE", {})], "separate patches"),
    "into a text": ("status", [add("/removed/a", 1)], "its parent is no object"),
    "relative path": ("status", [add("removed", True)], "starts with `/`"),
    "unknown operation": ("status", [{"op": "set", "path": "/a", "value": 1}], "no operation of JSON Patch"),
    "root removed": ("status", [remove("")], "leaves no object"),
    "absent version": ("versionProperties", [add("/comment", "a")], "only once it is stored"),
    "short column path": ("upstreamLineage", [add("/fineGrainedLineages/NONE/a", 1)], "four keys"),
    "endless copies": (
        "status",
        [{"op": "copy", "from": "", "path": f"/{n}"} for n in range(40)],
        "larger than",
    ),
}


@pytest.mark.parametrize(("aspect", "stored", "payload", "result"), RESULTS.values(), ids=RESULTS)
def test_a_patch_gives_its_result_and_changes_neither_argument(schema, aspect, stored, payload, result):
    before = copy.deepcopy((stored, payload))
    assert apply_patch(schema.aspects[aspect], stored, payload, NOW) == result
    assert (stored, payload) == before


@pytest.mark.parametrize(("aspect", "payload", "words"), REFUSALS.values(), ids=REFUSALS)
def test_a_patch_that_cannot_be_applied_says_why(schema, aspect, payload, words):
    with pytest.raises(PatchError, match=words):
        apply_patch(schema.aspects[aspect], None, payload, NOW)


def unordered(value):
    """Return a value with all its arrays sorted, so that their order does not count."""
    if isinstance(value, dict):
        return {name: unordered(item) for name, item in value.items()}
    return sorted(map(unordered, value), key=compact) if isinstance(value, list) else value


def result_or_none(apply, *arguments):
    """Return what a function returns, or None if it raises PatchError."""
    try:
        return apply(*arguments)
    except PatchError:
        return None


def test_a_draft_of_long_arrays_holds_what_one_patch_after_another_gives(schema, monkeypatch):
    monkeypatch.setattr("gate.model.server.patch.draft._MAX_SHORT_LENGTH", 1)
    seeded, applied = random.Random(1), 0
    for number in range(150):
        history = History(number, seeded, names="abcdefgh", true_keys=True)
        aspect, value = schema.aspects[history.aspect], history.whole()["aspect"]["json"]
        draft = PatchDraft(aspect, value, NOW)
        for step in range(15):
            payload = history.patch()["aspect"]["json"]
            result_or_none(draft.dry_run, payload)
            result = result_or_none(apply_patch, aspect, value, payload, NOW)
            assert (result_or_none(draft.apply, payload) is None) == (result is None)
            value, applied = result or value, applied + bool(result)
            if step % 5 == 4:  # Not at every step, because reading applies the deferred additions.
                assert unordered(draft.value()) == unordered(value)
    assert applied > 1500


def test_the_work_of_a_patch_does_not_grow_with_the_aspect_as_forms_alternate(schema, monkeypatch):
    keyed, key_text = [], layouts._get_key_text
    monkeypatch.setattr(layouts, "_get_key_text", lambda *arguments: keyed.append(1) or key_text(*arguments))

    def work(count):
        draft, start = PatchDraft(schema.aspects["globalTags"], None, NOW), len(keyed)
        for number in range(count):
            draft.apply([add(f"/tags/a{number}", {"tag": f"a{number}"})])
            draft.apply(generic(add(f"/tags//b{number}", {"tag": f"b{number}"}), tags=[SOURCE, "tag"]))
            excerpt = draft.apply(generic(remove(f"/tags/a{number}"), tags=["tag", SOURCE]))
        assert len(draft.value()["tags"]) == count
        assert len(excerpt["tags"]) == 1
        return len(keyed) - start

    assert work(400) < 2.2 * work(200)


@pytest.mark.parametrize(
    ("aspect", "path"),
    [
        ("editableSchemaMetadata", "/editableSchemaFieldInfo/id/globalTags/tags/{}"),
        ("upstreamLineage", "/fineGrainedLineages/NONE/id/NONE/{}"),
    ],
)
def test_additions_inside_one_element_do_not_bring_all_of_it_along(schema, aspect, path):
    draft, value = PatchDraft(schema.aspects[aspect], None, NOW), None
    for number in range(50):
        payload = [add(path.format(f"n{number}"), {})]
        excerpt, value = draft.apply(payload), apply_patch(schema.aspects[aspect], value, payload, NOW)
    assert "n49" in compact(excerpt)
    assert "n48" not in compact(excerpt)
    assert draft.value() == value
