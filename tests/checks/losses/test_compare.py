import json
import random

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gate.checks.losses.expected import ExpectedEdges
from gate.text import compact
from gate.values import Difference, Superset, find_differences
from tests.support.generated import mutated

SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(-2, 2)
    | st.sampled_from([0.0, -0.0, 1.0, 0.5])
    | st.text("a.1", max_size=2)
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("ab.", max_size=2), inner, max_size=3)
    ),
    max_leaves=12,
)
TARGETS = st.frozensets(st.sampled_from("abcdefgh"))


@given(VALUES, VALUES)
def test_values_differ_exactly_when_their_json_does(one, other):
    assert bool(list(find_differences(one, other))) == (compact(one) != compact(other))
    assert list(find_differences(one, json.loads(compact(one)))) == []


@given(VALUES, st.integers())
def test_any_single_change_to_a_value_is_found(value, seed):
    changed = mutated({"root": value}, random.Random(seed))
    assume(compact(changed) != compact({"root": value}))
    assert list(find_differences({"root": value}, changed))


@pytest.mark.parametrize(
    ("expected", "observed", "difference"),
    [
        ({"a": [{"b": 1}]}, {"a": [{"b": 1.0}]}, ("$.a[0].b", "1", "1.0")),
        ({"a": 1}, {"a": True}, ("$.a", "1", "true")),
        ({"a": []}, {}, ("$.a", "[]", None)),
        ({}, {"a.b": None}, ('$["a.b"]', None, "null")),
        ([1], [1, "é"], ("$[1]", None, '"é"')),
    ],
)
def test_a_difference_gives_its_path_and_both_sides(expected, observed, difference):
    assert list(find_differences(expected, observed)) == [Difference(*difference)]
    assert tuple(Difference(*difference).details.values()) == tuple(side or "absent" for side in difference)


@given(st.lists(VALUES), st.lists(VALUES), st.randoms(use_true_random=False))
def test_a_reordered_superset_lacks_nothing(part, more, seeded):
    whole = [{"element": element, "more": 1} for element in part + more]
    seeded.shuffle(whole)
    assert Superset(whole).lacks([{"element": element} for element in part], lambda _: False) == []


def test_an_element_is_not_matched_by_pieces_of_two_others():
    whole = [{"a": "1", "b": "x"}, {"a": "2", "b": "y"}]
    assert [
        lost.steps for lost in Superset(whole).lacks([{"a": "2"}, {"a": "1", "b": "y"}], lambda _: False)
    ] == [(1,)]


@given(TARGETS, TARGETS, st.sampled_from("abcdefghij"), st.randoms(use_true_random=False))
def test_any_single_change_to_an_edge_set_is_found(stated, implied, target, seeded):
    edges = ExpectedEdges("source", "Consumes", stated, implied - stated)
    rows = sorted(stated | implied)
    seeded.shuffle(rows)
    assert edges.compare(rows).matches
    added = edges.compare([*rows, target])
    assert added.missing == []
    assert (added.duplicated if target in rows else added.extra) == [target]
    assert not added.matches
    if target in rows:
        lessened = edges.compare([row for row in rows if row != target])
        assert lessened.missing == [target]
        assert lessened.matches is False


def test_optional_and_repeated_edges_are_tolerated_only_where_stated():
    edges = ExpectedEdges("source", "DownstreamOf", frozenset("a"), optional=frozenset("b"), repeats=True)
    assert edges.compare(["a", "a"]).matches
    assert edges.compare(["a", "b"]).matches
    assert edges.compare(["a", "c"]).extra == ["c"]
