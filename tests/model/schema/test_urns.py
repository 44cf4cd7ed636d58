import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.model.schema import urns
from tests.support.generated import urn_of
from tests.support.records import CRATES, FLOW, JOB, column, dataset

PARTS = st.text("ab(),% :/é", min_size=1, max_size=8).map(urns.escape)
TUPLES = st.recursive(
    PARTS, lambda inner: st.lists(inner, min_size=2, max_size=3).map(lambda p: f"urn:li:x:({','.join(p)})")
)


@pytest.fixture(scope="module")
def rules(schema):
    return schema.urns


@given(st.lists(TUPLES, min_size=2, max_size=4))
def test_a_urn_comes_apart_into_what_it_was_made_of(parts):
    urn = f"urn:li:thing:({','.join(parts)})"
    assert urns.entity_type(urn) == "thing"
    assert urns.parts(urn) == parts
    for broken in (urn[:-1], f"{urn})", urn.replace("(", "(,", 1)):
        with pytest.raises(ValueError, match=r"parentheses|empty"):
            urns.parts(broken)


@given(st.text("ab(),: é", min_size=1, max_size=12))
def test_any_escaped_name_makes_a_valid_urn(rules, name):
    assert rules.as_entity(column(dataset(urns.escape(name)), urns.escape(name))) is None
    assert urns.unescape(urns.escape(name)) == name


@given(
    st.lists(st.sampled_from(["urn:li:", "dataset:", "tag:", "(", ")", ",", "PROD", " ", "\ud800", CRATES]))
)
def test_any_text_gets_a_verdict_and_the_strict_one_is_no_looser(rules, pieces):
    urn = "".join(pieces)
    assert rules.as_entity(urn) or not rules.in_value(urn)


@pytest.mark.parametrize(
    ("urn", "reason", "also_in_a_value"),
    [
        ("dataset:x", "does not start", True),
        ("urn:li:corpuser:", "empty", True),
        ("urn:li:datset:x", "did you mean `dataset`", True),
        (dataset("a,b"), "4 parts", True),
        (dataset("a(b"), "parentheses", True),
        (dataset("a", "LIVE"), "none of", False),
        ("urn:li:dataset:(kafka,a,PROD)", "no valid URN", False),
        (f"urn:li:dataJob:({CRATES},a)", "not a dataFlow", False),
        (column(dataset("a,b"), "c"), "4 parts", False),
        (dataset("a", "prod"), "`PROD`", False),
        (dataset("a(b)"), "a%28b%29", False),
        ("urn:li:tag:a,b", "comma", False),
        ("urn:li:tag:a ", "white space", False),
        ("urn:li:tag:a\u241fb", "U+241F", False),
        ("urn:li:tag:" + "a" * 496, "513 characters", False),
        ("urn:li:tag:" + "~" * 166, "515 characters", False),
        ("urn:li:tag:" + "é" * 83, "515 characters", False),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_what_the_server_drops(rules, urn, reason, also_in_a_value):
    assert reason in rules.as_entity(urn)
    assert bool(rules.in_value(urn)) == also_in_a_value


@pytest.mark.parametrize(
    "urn",
    [
        JOB,
        dataset("a b/é:%2C"),
        dataset("a%28(b)"),
        "urn:li:tag:" + "a" * 495,
        column(CRATES, "a" * 600),
        "urn:li:tag:a\xa0",
        "urn:li:dataset:(urn:li:tag:a,b,PROD)",
    ],
    ids=lambda urn: ascii(urn)[:60],
)
def test_what_the_server_keeps(rules, urn):
    assert rules.as_entity(urn) is None


def test_urns_inside_urns_are_followed_no_further_than_the_server_does(rules):
    assert rules.as_entity("urn:li:schemaField:(" * 2000 + CRATES + ",a)" * 2000) is None


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("a.b", "a.b"),
        ("a[0].b", "a[0].b"),
        ("[version=2.0].[type=struct].a.[type=int].b", "a.b"),
        ("[version=2.0].[key=True].[type=com.example.Key].[type=string].id", "id"),
        ("[version=2.0].[type=union].[type=array].a.[type=map[string]].b", "a.b"),
        ("[version=2.0].[type=struct].a.[type=string]", "a"),
    ],
)
def test_column_names(path, name):
    assert urns.column_name(path) == name


def test_a_urn_is_joined_as_it_comes_apart(schema):
    urn = urns.schema_field(CRATES, "a(b,c)")
    assert schema.key_of(urn) == {"parent": CRATES, "fieldPath": "a%28b%2Cc%29"}
    assert urns.join("tag", "a") == "urn:li:tag:a"
    assert schema.key_of("urn:li:dataset:a") is schema.key_of("urn:li:crate:a") is None


PIECES = ["urn:li:", "dataset:", "schemaField:", "dataJob:", "tag:", "(", ")", ",", "a", " ", CRATES, FLOW]


def test_the_fast_path_passes_nothing_that_the_rules_refuse(schema, monkeypatch):
    seeded, quick, careful = random.Random(3), urns.UrnRules(schema), urns.UrnRules(schema)
    monkeypatch.setattr(careful, "ordinary", lambda _: None)
    sound = [urn_of(schema, kind) for kind in schema.entities]
    assert all(map(quick.ordinary, sound))
    for urn in 30 * sound:
        cut = seeded.randrange(len(urn) + 1)
        urn = urn[:cut] + seeded.choice(PIECES) + urn[cut + seeded.randrange(3) :]
        verdicts = [(r.as_entity(urn), r.in_value(urn), r.in_value(urn, "dataset")) for r in (quick, careful)]
        assert verdicts[0] == verdicts[1], urn
        assert not (match := quick.ordinary(urn)) or list(match.groups()) == urns.parts(urn)
