"""The verdict `compatible`: which stacks earn it, what it claims, and how `verify` merges a matrix."""

import pytest

from gate.evidence.claims import list_not_claimed
from gate.evidence.verdict import compute_verdict, list_earned_claims
from gate.lockfile import ImageLock
from tests.evidence.bundles import (
    FIRST,
    SECOND,
    WHEEL,
    at,
    in_lock,
    official,
    on_arm64,
    on_release,
    only,
    own_profile,
    with_finding,
    written,
)

OLD, PATCH = on_release("v1.6.0"), on_release("v1.7.0.1")
REVIEWED = ImageLock.read()
MYSQL = REVIEWED.images["mysql"].digest
OTHER = "0" * 64
FAILED = with_finding("aspect-missing", "error"), at(verdict="failed", exit_status=1)
GIVEN_FILE = at("stack", compose_downloaded=False)


def mysql_from(*repo_digests):
    return at("stack", "images", "mysql", repo_digests=list(repo_digests))


STACKS = {
    "another release": ([OLD], "compatible"),
    "some variants of it": ([OLD, only(FIRST)], "compatible"),
    "arm64": ([on_arm64], "compatible"),
    "some variants on arm64": ([on_arm64, only(FIRST)], "compatible"),
    "arm64 from a mirror": ([on_arm64, mysql_from(f"mirror/mysql@{MYSQL}")], "compatible"),
    "as Podman names it": ([OLD, mysql_from(f"docker.io/library/mysql@{MYSQL}")], "compatible"),
    "other digests for the reviewed release": ([on_release("v1.7.0")], "rehearsed"),
    "the same on arm64": ([on_release("v1.7.0"), on_arm64], "rehearsed"),
    "a MySQL that the release does not name": ([OLD, in_lock("images", "mysql", tag="9.1")], "rehearsed"),
    "one image from a mirror": ([OLD, mysql_from(f"mirror/mysql@{MYSQL}")], "rehearsed"),
    "a mirror's image, tagged as the official one": (
        [OLD, in_lock("images", "mysql", repository="mirror/mysql")],
        "rehearsed",
    ),
    "a registry that ends alike": ([OLD, mysql_from(f"my.docker.io/mysql@{MYSQL}")], "rehearsed"),
    "another role's repository": ([OLD, mysql_from(f"confluentinc/cp-kafka@{MYSQL}")], "rehearsed"),
    "another digest of the repository": ([OLD, mysql_from(f"mysql@sha256:{OTHER}")], "rehearsed"),
    "an image that was never pulled": ([OLD, mysql_from()], "rehearsed"),
    "a Compose file that only the lock vouches for": ([OLD, GIVEN_FILE], "rehearsed"),
    "a fork's Compose file": ([OLD, in_lock("upstream", repository="fork/datahub")], "rehearsed"),
    "another file of the release": ([OLD, in_lock("upstream", compose_path="other.yml")], "rehearsed"),
    "what the server says of itself": (
        [OLD, mysql_from(), at("variants", 0, "server", version="v1.6.0")],
        "rehearsed",
    ),
}


@pytest.mark.parametrize(("changes", "verdict"), STACKS.values(), ids=STACKS)
def test_the_engines_records_and_the_lock_decide(changes, verdict):
    assert compute_verdict(official(*changes)) == verdict


@pytest.mark.parametrize(
    ("change", "stack", "gaps"),
    [
        (
            OLD,
            "v1.6.0 quickstart stack on linux/amd64",
            ["has reviewed", "rules of DataHub v1.6.0", "was DataHub v1.6.0"],
        ),
        (on_arm64, "v1.7.0 quickstart stack on linux/arm64", ["specification is met: the stack was"]),
    ],
)
def test_it_claims_its_own_stack_and_never_the_specification(change, stack, gaps):
    summary = official(change)
    claims = list_earned_claims(summary, "compatible")
    assert (
        claims[0]
        == f"The metadata of the wheel {WHEEL} is accepted and kept by the official DataHub {stack}."
    )
    assert "meets the specification" not in " ".join(claims)
    for gap, sentence in zip(gaps, list_not_claimed([summary])[:-3], strict=True):
        assert gap in sentence


def test_some_variants_claim_nothing_and_name_the_others():
    summary = official(OLD, only(FIRST))
    assert list_earned_claims(summary, "compatible") == []
    assert f"Anything about the variants that did not run: {SECOND}." in list_not_claimed([summary])


@pytest.fixture
def verify(gms_gate, tmp_path, monkeypatch):
    """Verifies one bundle for each list of changes, as on GitHub."""
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))

    def call(*runs, require=None):
        for number, changes in enumerate(runs):
            written(tmp_path / "bundles" / str(number), official(*changes))
        return gms_gate("verify", tmp_path / "bundles", *(["--require", require] if require else []))

    return call


def table_in(outcome):
    return [line.split() for line in outcome.out.splitlines() if line.startswith(("DataHub ", "v1."))]


def test_a_matrix_is_one_table_with_the_verdict_of_its_weakest_row(verify, tmp_path):
    runs = [PATCH], [on_arm64], [only(FIRST)], [only(SECOND)], [OLD, only(SECOND)], [OLD, only(FIRST)]
    outcome = verify(*runs, [on_release("v1.10.0")], require="compatible")
    outcome.assert_passed()
    assert table_in(outcome) == [
        ["DataHub", "Platform", FIRST, SECOND, "Verdict"],
        ["v1.6.0", "linux/amd64", "passed", "passed", "compatible"],
        ["v1.7.0", "linux/amd64", "passed", "passed", "conformant"],
        ["v1.7.0", "linux/arm64", "passed", "passed", "compatible"],
        ["v1.7.0.1", "linux/amd64", "passed", "passed", "compatible"],
        ["v1.10.0", "linux/amd64", "passed", "passed", "compatible"],
    ]
    assert outcome.out.count("claimed: 27 aspects and 10 edges in 2 variants were read back") == 5
    assert "meets the specification" not in outcome.out
    last_line = outcome.out.splitlines()[-1]
    assert last_line.startswith(
        "compatible: Every variant passed on the official images of DataHub v1.6.0 on"
    )
    page = (tmp_path / "summary.md").read_text()
    assert page.startswith("## gms-gate verify: compatible\n")
    assert "| `v1.7.0` | `linux/arm64` | `passed` | `passed` | `compatible` |" in page


@pytest.mark.fault("bundle-failed")
@pytest.mark.fault("requirement-unmet")
@pytest.mark.parametrize("runs", [[[OLD]], [[on_arm64]], [[], [OLD]]], ids=["release", "arm64", "matrix"])
def test_compatible_satisfies_no_demand_for_conformant(verify, runs):
    verify(*runs).assert_passed()
    verify(require="conformant").assert_rejected("bundle-failed", 1)
    verify(require="specification").assert_rejected("requirement-unmet", 1)


@pytest.mark.fault("bundle-failed")
def test_conformant_satisfies_a_demand_for_compatible_and_other_images_do_not(verify):
    verify([], require="compatible").assert_passed()
    unofficial = at(server="other-images", verdict="rehearsed")
    outcome = verify([OLD, unofficial], [PATCH, unofficial])
    assert [line[-1] for line in table_in(outcome)] == ["Verdict", "rehearsed", "rehearsed"]
    assert "stand-in" not in outcome.out
    verify(require="compatible").assert_rejected("bundle-failed", 1)


@pytest.mark.fault("bundle-failed")
def test_one_failed_cell_fails_the_matrix_and_is_shown_in_it(verify, tmp_path):
    outcome = verify([], [OLD, only(FIRST)], [OLD, only(SECOND), *FAILED])
    outcome.assert_rejected("bundle-failed", 1)
    assert table_in(outcome)[1] == ["v1.6.0", "linux/amd64", "passed", "failed", "failed"]
    assert "\nclaimed:" not in outcome.out
    assert "its run failed with aspect-missing" in (tmp_path / "summary.md").read_text()


@pytest.mark.fault("variant-missing")
@pytest.mark.parametrize("elsewhere", [OLD, on_arm64])
def test_a_variant_on_one_stack_does_not_stand_for_it_on_another(verify, elsewhere):
    outcome = verify([only(FIRST)], [elsewhere, only(SECOND)])
    outcome.assert_rejected("variant-missing", 1)
    assert f"no bundle holds the variant {SECOND} for DataHub v1.7.0 on linux/amd64" in outcome.text


@pytest.mark.fault("bundles-mixed")
@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ([OLD, at("subject", sha256=OTHER)], "different wheels"),
        ([OLD, own_profile()], "different profiles"),
        ([OLD, at(server="other-images", verdict="rehearsed")], "different servers"),
        ([in_lock("images", "mysql", repository="mirror/mysql")], "different image locks"),
    ],
)
def test_a_matrix_is_of_one_subject_and_one_profile(verify, changes, said):
    outcome = verify([], changes)
    outcome.assert_rejected("bundles-mixed", 1)
    assert said in outcome.text
    assert table_in(outcome) == []


@pytest.mark.fault("bundle-damaged")
@pytest.mark.parametrize(
    ("changes", "justified"),
    [
        ([OLD, at(verdict="conformant")], "compatible"),
        ([on_arm64, at(verdict="conformant")], "compatible"),
        ([OLD, only(FIRST), at(verdict="partial")], "compatible"),
        ([OLD, mysql_from()], "rehearsed"),
    ],
)
def test_verify_recomputes_the_verdict(verify, changes, justified):
    outcome = verify(changes)
    outcome.assert_rejected("bundle-damaged", 1)
    assert f"its contents justify `{justified}`" in outcome.text
