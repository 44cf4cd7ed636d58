"""A volatile path masks what it names and no more, in whole values and in patches."""

import pytest

from gate.generation.determinism import volatile_path_for_patch, volatile_path_for_value
from gate.values import find_mismatches
from gate.volatile import Volatile

TIME = "lineage.upstreams[*].auditStamp.time"
URN = "urn:li:dataset:(urn:li:dataPlatform:s3,a~1b,PROD)"


def test_a_whole_value():
    value = {"rows": [{"at": 1, "map": {"a.b[0]": 2, "c": 3}}]}
    paths = [
        volatile_path_for_value("aspect", steps)
        for steps in (("rows", 0, "at"), ("rows", 0, "map", "a.b[0]"))
    ]
    assert Volatile(paths).masked("aspect", value) == {
        "rows": [{"at": None, "map": {"a.b[0]": None, "c": 3}}]
    }
    assert Volatile(paths).masked("other", value) == value


def add(path, value):
    return [{"op": "add", "path": path, "value": value}]


PATCHES = [
    (TIME, lambda now: add(f"/upstreams/{URN}", {"auditStamp": {"time": now, "actor": "a"}})),
    (TIME, lambda now: add(f"/upstreams/{URN}/auditStamp", {"time": now})),
    (TIME, lambda now: add(f"/upstreams/{URN}/auditStamp/time", now)),
    (TIME, lambda now: add("/upstreams", [{"auditStamp": {"time": now}}])),
    (TIME, lambda now: {"patch": add(f"/upstreams/{URN}", {"auditStamp": {"time": now}})}),
    (
        "lineage.owners[*].source.url",
        lambda now: add("/owners/urn:li:corpuser:a/NONE", {"source": {"url": now}}),
    ),
    ('lineage.customProperties["a/b"]', lambda now: add("/customProperties/a~1b", now)),
    ("lineage.lastModified.time", lambda now: add("/lastModified", {"time": now})),
]


@pytest.mark.parametrize(("path", "patch"), PATCHES)
def test_a_patch_is_masked_by_the_path_of_its_aspect_which_is_also_the_path_that_is_drafted(path, patch):
    [difference] = find_mismatches(patch(1), patch(2))
    assert volatile_path_for_patch("lineage", patch(1), difference.steps) == path
    volatile = Volatile([path])
    assert volatile.masked_write("lineage", "PATCH", patch(1)) == volatile.masked_write(
        "lineage", "PATCH", patch(2)
    )
    assert volatile.masked_write("other", "PATCH", patch(1)) == patch(1)


@pytest.mark.parametrize(
    "patch",
    [
        add(f"/upstreams/{URN}", {"created": {"time": 1}, "time": 1}),
        add(f"/upstreams/{URN}/created", {"auditStamp": {"time": 1}}),
        add(f"/upstreams/{URN}/auditStamp/actor", "a"),
        add(f"/others/{URN}", {"auditStamp": {"time": 1}}),
        [{"op": "remove", "path": f"/upstreams/{URN}"}, "no operation", {"path": 1, "value": 1}],
        {"no": "patch"},
    ],
)
def test_nothing_else_in_a_patch_is_masked(patch):
    assert Volatile([TIME]).masked_patch("lineage", patch) == patch


def test_a_path_into_the_patch_itself_means_what_it_meant():
    masked = Volatile(["lineage[*].value.time"]).masked_patch("lineage", add("/created", {"time": 1}))
    assert masked == add("/created", {"time": None})


def test_no_path_covers_another_target():
    [difference] = find_mismatches(add("/a", 1), add("/b", 1))
    assert volatile_path_for_patch("lineage", add("/a", 1), difference.steps) is None
