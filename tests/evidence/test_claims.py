"""No subject and no policy gets a claim that it did not prove."""

from dataclasses import asdict

import pytest

from gate.evidence.claims import list_claims, list_not_claimed
from gate.evidence.formats import decode_v1_summary
from gate.evidence.policy import build_policy
from gate.profile import DEADLINES, Profile
from tests.evidence.bundles import (
    FIRST,
    SECOND,
    WHEEL,
    at,
    generated,
    last_variant,
    of_kind,
    official,
    only,
    own_profile,
    rehearsed,
    with_finding,
)
from tests.support.sample import ROOT

STACK = "is accepted and kept by the locked DataHub v1.7.0 quickstart stack"
CLAIMS = {
    "kept": f"The metadata of the wheel {WHEEL} {STACK}.",
    "read": "27 aspects and 10 edges in 2 variants were read back as emitted.",
    "replay": "They were read back the same after a second ingestion of the same bytes.",
    "exact": "No rewrite was allowed, by the CLI or by the server.",
    "timely": "Every step kept to the specification's deadline.",
    "steady": "Two runs of the producer emitted the same.",
    "listed": "It emitted exactly the entities, aspects and edges that its profile lists.",
    "wheel": "It ran from the wheel, in a new Python 3.10 environment, without DataHub's SDK.",
    "specification": "The wheel meets the specification: its own profile was run, unaltered.",
}
FILES = [{"name": "a.json", "sha256": "0" * 64}]
WAIVER = [at(allowed=["overwritten"]), with_finding("overwritten", allowed=True)]

# The changes, the claims that go beside the specification's, the one that comes, and the gap that is named.
CASES = {
    "sample": ([of_kind("sample")], "kept steady listed wheel", "own sample producer is", "your wheel"),
    "sample-as-a-wheel": (
        [at("subject", distribution="gms-gate-sample-producer")],
        "kept steady listed wheel",
        "own sample producer is",
        "your wheel",
    ),
    "file": ([of_kind("file")], "kept steady listed wheel", "in the file", "Where the file came from"),
    "requirement": ([of_kind("requirement")], "kept wheel", "streamt 1.0, as the index", "an index served"),
    "project": ([of_kind("project")], "kept wheel", "streamt 1.0, as built", "the gate built its own"),
    "command": ([of_kind("command")], "kept wheel", "of the command", "What code the command ran"),
    "rewrites-allowed": ([own_profile(exact=False)], "exact timely", None, "the profile is not exact"),
    "rewrites-applied": (
        [own_profile(exact=False), last_variant(rewrites={"default-filled": 1})],
        "read exact timely",
        "as emitted, but for the known rewrites",
        "the profile is not exact",
    ),
    "deadline-raised": (
        [own_profile(deadlines=DEADLINES | {"aspects": 86400, "run": 2401})],
        "timely",
        None,
        "raises aspects to 86400 s, run to 2401 s.",
    ),
    "deadline-lowered": ([own_profile(deadlines=DEADLINES | {"aspects": 1})], "", None, "`streamt` is not"),
    "waiver-unused": (WAIVER[:1], "", None, "findings were allowed: overwritten"),
    "waiver-used": (WAIVER, "kept exact", "but for the allowed findings", "findings concern: overwritten."),
    "volatile": ([own_profile(volatile=["order"])], "steady", "apart from the volatile paths", "unaltered"),
    "sdk": ([own_profile(allow_sdk=True, python="3.11")], "wheel", "Python 3.11 environment.", "unaltered"),
    "no-entities": (
        [own_profile(expectations={FIRST: ["entities"], SECOND: ["counts"]})],
        "listed",
        None,
        "",
    ),
    "no-expectations": ([own_profile(expectations={})], "listed", None, "unaltered"),
    "a-floor": (
        [own_profile(expectations={FIRST: ["entities"], SECOND: ["entities", "at_least"]})],
        "listed",
        "emitted at least the entities",
        "unaltered",
    ),
    "pushing": (
        [own_profile(pushing=[SECOND])],
        "kept",
        "when the official CLI sends it",
        "as the stand-in did",
    ),
    "policy-forged": ([at("policy", canonical=False)], "", None, "the policy is not that of"),
    "preload": ([last_variant(preload_sha256=["0" * 64])], "", None, "without the preloaded metadata"),
    "previous": ([last_variant(previous=FILES)], "", None, "the given previous release"),
    "edits": ([last_variant(edits=FILES)], "", None, "the given previous release"),
}


def test_the_specifications_own_gate_earns_every_claim():
    stricter = official(at("policy", strict=True, contracts=True), with_finding("preflight"))
    halves = [official(only(FIRST)), official(only(SECOND))]
    for summaries in ([official()], [stricter], halves, [decode_v1_summary(official(version=1))]):
        assert list_claims(summaries) == list(CLAIMS.values())
        assert [gap.split()[0] for gap in list_not_claimed(summaries)] == ["Any", "Publication", "That"]


@pytest.mark.parametrize(("changes", "lost", "gained", "gap"), CASES.values(), ids=CASES)
def test_a_claim_goes_with_what_it_rests_on(changes, lost, gained, gap):
    summaries = [official(*changes)]
    claimed = list_claims(summaries)
    assert {name for name, text in CLAIMS.items() if text not in claimed} == {*lost.split(), "specification"}
    others = [text for text in claimed if text not in CLAIMS.values()]
    assert [gained in text for text in others] == ([True] if gained else [])
    assert gap in "\n".join(list_not_claimed(summaries))
    assert "That the specification is met" in "\n".join(list_not_claimed(summaries))


def test_merged_runs_claim_only_what_each_has_proven():
    lenient, strict = official(only(FIRST), *WAIVER), official(only(SECOND))
    for summaries in ([lenient, strict], [strict, lenient]):
        assert not {CLAIMS["kept"], CLAIMS["exact"], CLAIMS["specification"]} & set(list_claims(summaries))


def test_format_1_claims_nothing_that_rests_on_an_unknown_policy():
    summaries = [decode_v1_summary(official(at("profile", sha256="1" * 64), version=1))]
    assert list_claims(summaries) == [CLAIMS["kept"], CLAIMS["read"], CLAIMS["replay"]]
    assert "format 1 does not record" in list_not_claimed(summaries)[0]


@pytest.mark.parametrize(
    ("changes", "gaps"),
    [
        ([rehearsed, at(allowed=["overwritten"])], ["the official images did not run"]),
        ([generated, own_profile(exact=False)], ["the official images did not run"]),
        ([rehearsed, of_kind("file"), own_profile(pushing=[FIRST])], ["did not run", "Where the file came"]),
        ([with_finding("unverifiable")], ["the writes which could not be verified"]),
        ([at("variants", -1, "signals", replay_run_ids="not observed")], ["its run ids were not observed"]),
        ([at("variants", -1, "signals", consumer_lag="not observed")], ["consumer lag was not observed"]),
    ],
)
def test_what_was_not_seen_is_named(changes, gaps):
    named = list_not_claimed([official(*changes)])[:-3]
    assert [gap in text for gap, text in zip(gaps, named, strict=True)] == [True] * len(gaps)


def test_the_policy_is_the_profile_and_the_flags():
    profile = Profile.read(ROOT / "tests/evidence/formats/v1/profile.toml")
    floor = build_policy(Profile.read(ROOT / "tests/evidence/formats/v2/profile.toml"))
    assert floor.expectations == {"main": ["counts", "at_least"]}
    assert floor.pushing == ["main"]
    assert floor.strict is False
    assert floor.contracts is False
    assert asdict(build_policy(profile, strict=True, contracts=True)) == {
        "exact": False,
        "strict": True,
        "deadlines": {"generate": 1, "ingest": 2, "aspects": 3, "relationships": 4, "run": 5},
        "volatile": ["order", "systemMetadata", 'datasetProperties.customProperties["a.b"]'],
        "canonical": True,
        "sentinels": 1,
        "expectations": {"main": ["proposals", "counts", "entities"]},
        "python": "3.10",
        "allow_sdk": True,
        "network": "allowed",
        "pushing": [],
        "contracts": True,
    }
