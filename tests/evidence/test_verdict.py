"""Which verdict a summary justifies."""

import pytest

from gate.evidence.verdict import compute_verdict, variant_passed
from tests.evidence.bundles import (
    FIRST,
    SECOND,
    at,
    generated,
    last_variant,
    of_kind,
    official,
    only,
    rehearsed,
    with_finding,
    with_step,
    without,
)

FILES = [{"name": "a.json", "sha256": "0" * 64}]
KINDS = ["wheel", "sample", "file", "requirement", "project", "command"]


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ([], "conformant"),
        ([with_finding("overwritten")], "conformant"),
        ([with_finding("overwritten", allowed=True), at(allowed=["overwritten"])], "conformant"),
        ([only(FIRST)], "partial"),
        ([at(server="other-images")], "rehearsed"),
        ([rehearsed], "rehearsed"),
        ([generated], "generated"),
    ],
)
def test_a_pass(changes, verdict):
    assert compute_verdict(official(*changes)) == verdict


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("command", [at(), rehearsed, generated], ids=["run", "rehearse", "generate"])
def test_every_step_must_be_there_and_must_have_passed(command, kind):
    summary = official(command, of_kind(kind))
    assert compute_verdict(summary) != "failed"
    steps = summary["steps"]
    for number, step in enumerate(steps):
        for instead in (
            [],
            *([step | {"status": status}] for status in ("failed", "interrupted", "not-run")),
        ):
            assert (
                compute_verdict(summary | {"steps": [*steps[:number], *instead, *steps[number + 1 :]]})
                == "failed"
            )


@pytest.mark.parametrize(
    ("change", "needed"),
    [
        (last_variant(preload_sha256=["0" * 64]), ["preload"]),
        (last_variant(previous=FILES), ["previous", "untouched"]),
        (last_variant(edits=FILES), ["edits", "untouched"]),
        (at("policy", contracts=True), ["contracts"]),
    ],
)
def test_what_was_asked_for_must_have_been_done(change, needed):
    def verdict(names, *more):
        return compute_verdict(
            official(only(SECOND), change, *(with_step(name, SECOND) for name in names), *more)
        )

    assert verdict(needed) == "partial"
    assert verdict(needed, without("compare")) == "failed"
    assert {verdict(set(needed) - {name}) for name in needed} == {"failed"}


FAILURES = {
    "an-error": with_finding("aspect-missing", "error"),
    "a-waiver-that-nobody-gave": with_finding("overwritten", allowed=True),
    "a-further-run-level-step-failed": with_step("other", status="failed"),
    "a-further-step-failed": with_step("other", SECOND, "failed"),
    "a-variant-left-out-but-for-its-steps": lambda summary: summary["variants"].pop(),
    "a-variant-that-the-profile-lacks": at("profile", variants=[FIRST]),
    "a-run-on-the-stand-in": at(server="stand-in"),
    "a-run-without-a-stack": at(stack=None),
    "a-run-on-no-server": at(server="none"),
    "an-unknown-subject": at("subject", sha256=None),
    "an-unknown-cli": at(cli={}),
    "no-artifact": last_variant(artifact_sha256=None),
    "no-records": last_variant(records=0, written=[0, 0]),
    "nothing-read-back": last_variant(aspects=0, points=0),
    "written-once": last_variant(written=[12]),
    "first-count-short": last_variant(written=[11, 12]),
    "second-count-short": last_variant(written=[12, 11]),
    "no-snapshot": last_variant(snapshot_sha256=None),
    "no-stack": last_variant(stack=None),
    "no-word-on-residue": at("variants", -1, "stack", residue=None),
    "residue": at("variants", -1, "stack", "residue", volumes=["left"]),
}


@pytest.mark.parametrize("change", FAILURES.values(), ids=FAILURES)
def test_a_failure(change):
    assert compute_verdict(official(change)) == "failed"


def test_only_a_run_can_have_been_on_the_official_images():
    for command in (rehearsed, generated):
        assert compute_verdict(official(command, at(server="official-images"))) == "failed"


def test_a_variant_passes_beside_one_that_fails():
    summary = official(with_step("other", SECOND, "failed"))
    assert [variant_passed(summary, variant) for variant in summary["variants"]] == [True, False]
