"""What a bundle must show, and what it claims, if its producer talked to the stack itself."""

import pytest

from gate.evidence.claims import list_claims, list_not_claimed
from gate.evidence.formats import decode_v2_summary
from gate.evidence.verdict import compute_verdict
from tests.evidence.bundles import (
    SECOND,
    last_variant,
    official,
    only,
    own_profile,
    rehearsed,
    with_step,
    without,
)

PUSH_STEPS = ["front", "push", "read-back", "second-push", "second-read-back"]
FILE_STEPS = ["generate", "reconstruct", "ingest", "aspects", "settle", "relationships", "replay"]
PUSH = {
    "requests": [9, 4],
    "writes": [5, 0],
    "unverified_writes": 0,
    "unverified_aspects": 0,
    "wrote_file": False,
}
PUSHING = [only(SECOND), own_profile(pushing=[SECOND])]


def pushed(*changes):
    steps = [without(*FILE_STEPS), *(with_step(name, SECOND) for name in PUSH_STEPS)]
    return official(*PUSHING, *steps, last_variant(push=PUSH, written=[]), *changes)


def test_a_push_passes_without_the_steps_of_a_file():
    assert compute_verdict(pushed()) == "partial"


@pytest.mark.parametrize(
    "change",
    [
        *(without(name) for name in [*PUSH_STEPS, "check", "compare"]),
        last_variant(push=None),
        last_variant(push=PUSH | {"requests": [9]}),
        last_variant(push=PUSH | {"writes": [0, 0]}),
        last_variant(push=PUSH | {"wrote_file": True}),
        last_variant(aspects=0),
        own_profile(pushing=[]),
    ],
)
def test_a_push_that_lacks_a_part_fails(change):
    assert compute_verdict(pushed(change)) == "failed"


def test_only_format_2_lets_a_recording_stand_for_a_push_under_run():
    assert compute_verdict(decode_v2_summary(official(*PUSHING, version=2))) == "partial"
    assert compute_verdict(official(*PUSHING)) == "failed"


def test_the_claims_say_who_pushed_and_nothing_about_a_file():
    claims = "\n".join(list_claims([pushed()]))
    assert f"In {SECOND}, the producer itself pushed to that stack twice" in claims
    for unfounded in ("official CLI", "same bytes", "emitted the same", "specification's deadline"):
        assert unfounded not in claims
    assert "as the stand-in did" not in "\n".join(list_not_claimed([pushed()]))


def test_a_rehearsal_of_a_push_must_have_repeated_it():
    assert compute_verdict(official(*PUSHING, rehearsed, with_step("repeat", SECOND))) == "rehearsed"
    assert compute_verdict(official(*PUSHING, rehearsed)) == "failed"
