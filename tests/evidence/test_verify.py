"""`gms-gate verify` on bundles that someone has tampered with, or that do not belong together."""

import json
import shutil

import pytest

from gate.text import canonical, sha256
from tests.evidence.bundles import (
    FIRST,
    SECOND,
    at,
    generated,
    in_lock,
    of_kind,
    official,
    only,
    own_profile,
    rehearsed,
    resealed,
    with_finding,
    with_step,
    without,
    written,
)
from tests.support.sample import fault

OTHER = "0" * 64


@pytest.fixture
def verify(gms_gate, tmp_path):
    """Verifies one bundle for each summary, and whatever else the test has left in its folder."""

    def call(*summaries, require=None):
        for number, summary in enumerate(summaries):
            written(tmp_path / str(number), summary)
        return gms_gate("verify", tmp_path, *(["--require", require] if require else []))

    return call


@pytest.mark.parametrize("versions", [(3, 3), (2, 3), (1, 2), (1, 1)])
@pytest.mark.parametrize("require", [None, "conformant", "specification"])
def test_the_variants_of_a_matrix_merge(verify, versions, require):
    halves = (official(only(name), version=n) for name, n in zip((FIRST, SECOND), versions, strict=True))
    outcome = verify(*halves, require=require)
    outcome.assert_passed()
    assert "\nclaimed: 27 aspects and 10 edges in 2 variants were read back as emitted." in outcome.out
    assert "\nnot claimed: Any other DataHub" in outcome.out
    assert outcome.out.splitlines()[-1].startswith("conformant:")


@pytest.mark.fault("bundle-failed")
@pytest.mark.parametrize(("change", "verdict"), [(rehearsed, "rehearsed"), (generated, "generated")])
def test_a_lesser_pass_claims_nothing_and_meets_no_requirement(verify, change, verdict):
    outcome = verify(official(change))
    outcome.assert_passed()
    assert outcome.out.splitlines()[-1].startswith(f"{verdict}:")
    assert "\nclaimed:" not in outcome.out
    outcome = verify(require="conformant")
    outcome.assert_rejected("bundle-failed", 1)
    assert f"the merged verdict is `{verdict}`" in outcome.out
    assert outcome.out.splitlines()[-1].startswith("failed:")


@pytest.mark.fault("requirement-unmet")
@pytest.mark.parametrize(
    ("change", "said"),
    [
        (rehearsed, "the merged verdict is `rehearsed`"),
        (at(server="other-images", verdict="rehearsed"), "the merged verdict is `rehearsed`"),
        (of_kind("sample"), "own sample producer"),
        (at("subject", distribution="gms-gate-sample-producer"), "own sample producer"),
        (of_kind("file"), "a ready file"),
        (of_kind("requirement"), "a requirement"),
        (of_kind("project"), "a project folder"),
        (of_kind("command"), "a plain command"),
        (own_profile(), "not the specification's own"),
        (at("policy", "deadlines", aspects=86400), "the policy is not"),
        (at(allowed=["overwritten"]), "findings were allowed: overwritten"),
    ],
)
def test_only_a_real_wheel_under_the_unaltered_profile_meets_the_specification(verify, change, said):
    verify(official(change)).assert_passed()
    outcome = verify(require="specification")
    outcome.assert_rejected("requirement-unmet", 1)
    assert said in outcome.out
    assert "\nclaimed:" not in outcome.out


@pytest.mark.fault("bundle-damaged")
def test_one_changed_byte_in_any_file_is_refused(verify, tmp_path):
    verify(official()).assert_passed()
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert len(files) == 6
    for file in files:
        original = file.read_bytes()
        for changed in (original[:-1] + b" ", original[:2] + bytes([original[2] ^ 1]) + original[3:]):
            file.write_bytes(changed)
            verify().assert_rejected("bundle-damaged", 1)
        file.write_bytes(original)


def edited(name, change, *, statement=True):
    def tamper(folder):
        change(document := json.loads((folder / name).read_bytes()))
        (folder / name).write_bytes(canonical(document))
        if name != "manifest.json":
            resealed(folder, statement=statement)

    return tamper


def replaced(name, data):
    def tamper(folder):
        (folder / name).unlink()
        if data is not None:
            (folder / name).write_bytes(data)
        resealed(folder, statement=name != "statement.json")

    return tamper


def not_json(folder):
    (folder / "summary.json").write_bytes(b"{")
    edited("manifest.json", at("files", **{"summary.json": sha256(b"{")}))(folder)


def linked(folder):
    (folder / "summary.json").symlink_to((folder / "summary.json").rename(folder.parent / "elsewhere"))


TAMPERING = {
    "missing-file": (lambda folder: (folder / "records.jsonl").unlink(), "records.jsonl is missing"),
    "missing-summary": (lambda folder: (folder / "summary.json").unlink(), "summary.json is missing"),
    "extra-file": (lambda folder: (folder / "artifacts/.extra").touch(), "does not list artifacts/.extra"),
    "linked-folder": (lambda folder: (folder / "more").symlink_to(folder.parent), "does not list more"),
    "linked-file": (linked, "summary.json is not a regular file"),
    "file-outside": (edited("manifest.json", at("files", **{"../x": OTHER})), "../x lies outside"),
    "absolute-file": (edited("manifest.json", at("files", **{"/x": OTHER})), "/x lies outside"),
    "newer-format": (edited("manifest.json", at(schema_version=4)), "is 4, and this gate reads 1 to 3"),
    "true-as-a-format": (edited("manifest.json", at(schema_version=True)), "manifest.json has been edited"),
    "two-formats": (edited("manifest.json", at(schema_version=1)), "of different formats"),
    "statement-differs": (
        edited("statement.json", at("predicate", verdict="partial"), statement=False),
        "statement.json does not agree",
    ),
    "statement-of-another-wheel": (
        edited("statement.json", at("subject", 0, "digest", sha256=OTHER), statement=False),
        "statement.json does not agree",
    ),
    "no-statement": (replaced("statement.json", None), "does not list statement.json"),
    "no-policy": (edited("summary.json", at(policy=None)), "does not fit its schema"),
    "other-lock": (edited("summary.json", at("stack", "lock", "images", "gms", tag="x")), "its lock is not"),
    "other-release": (edited("summary.json", at("stack", "upstream", version="v1.6.0")), "its lock is not"),
    "other-image": (edited("summary.json", at("stack", "images", "gms", tag="x")), "its lock is not"),
    "no-platform": (
        edited("summary.json", lambda run: run["stack"].pop("platform"), statement=False),
        "its schema",
    ),
    "claims-added": (edited("summary.json", at(claims=["it works"])), "its claims are not"),
    "departures-changed": (edited("summary.json", at(allowed=["overwritten"])), "its claims are not"),
    "summary-not-json": (not_json, "summary.json is not JSON"),
    "other-records": (replaced("records.jsonl", b""), "do not list the same steps"),
    "broken-records": (replaced("records.jsonl", b"{"), "records.jsonl is not as the gate writes it"),
    "other-artifact": (replaced(f"artifacts/{SECOND}.json", b"[ ]"), "not the file that was gated"),
    "no-artifact": (replaced(f"artifacts/{SECOND}.json", None), "not the file that was gated"),
}


@pytest.mark.fault("bundle-damaged")
@pytest.mark.parametrize(("tamper", "said"), TAMPERING.values(), ids=TAMPERING)
def test_tampering_is_named(verify, tmp_path, tamper, said):
    tamper(written(tmp_path / "bundle", official()))
    outcome = verify()
    outcome.assert_rejected("bundle-damaged", 1)
    assert said in outcome.text
    assert f"file  {tmp_path / 'bundle'}\n" in outcome.text


@pytest.mark.fault("bundle-damaged")
def test_every_damaged_file_of_every_bundle_is_named(verify, tmp_path):
    for name in (FIRST, SECOND):
        folder = written(tmp_path / name, official(only(name)))
        (folder / "records.jsonl").unlink()
        (folder / "summary.json").write_text("{}")
    outcome = verify()
    outcome.assert_rejected("bundle-damaged", 1)
    assert outcome.text.count("error[bundle-damaged]") == 4


def test_another_release_may_word_its_claims_in_its_own_way(verify, tmp_path):
    written(tmp_path / "bundle", official(at(gate_version="0.0.1", claims=["it works"])), conclude=False)
    outcome = verify()
    outcome.assert_passed()
    assert "it works" not in outcome.out


@pytest.mark.fault("bundle-damaged")
@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize(
    ("change", "said"),
    [
        (without("preflight", "install", "cli", "bootstrap"), "justify `failed`"),
        (without("teardown"), "justify `failed`"),
        (at("variants", 0, snapshot_sha256=None), "justify `failed`"),
        (with_step("other", status="failed"), "does not fit its schema"),
        (at(server="other-images"), "does not fit its schema"),
        (at("profile", variants=[FIRST, SECOND, "third"]), "justify `partial`"),
    ],
)
def test_a_verdict_that_the_contents_do_not_justify(verify, version, change, said):
    outcome = verify(official(change, version=version))
    outcome.assert_rejected("bundle-damaged", 1)
    assert said in outcome.text


@pytest.mark.parametrize(
    ("code", "changes", "said"),
    [
        fault("variant-twice", "bundles-mixed", [only(FIRST)], "several bundles hold"),
        fault("wheels", "bundles-mixed", [only(SECOND), at("subject", sha256=OTHER)], "different wheels"),
        fault("kinds", "bundles-mixed", [only(SECOND), of_kind("sample")], "different kinds of subject"),
        fault("profiles", "bundles-mixed", [only(SECOND), own_profile()], "different profiles"),
        fault(
            "variant-lists",
            "bundles-mixed",
            [only(SECOND), at("profile", variants=[SECOND, "third"])],
            "different lists of variants",
        ),
        fault("servers", "bundles-mixed", [only(SECOND), rehearsed], "different servers"),
        fault(
            "image-locks",
            "bundles-mixed",
            [only(SECOND), in_lock("images", "gms", repository="mirror/gms")],
            "image locks",
        ),
        fault(
            "cli-locks", "bundles-mixed", [only(SECOND), at("cli", lock_sha256=OTHER)], "different CLI locks"
        ),
    ],
)
def test_bundles_that_do_not_belong_together(verify, tmp_path, code, changes, said):
    outcome = verify(official(only(FIRST)), official(*changes))
    outcome.assert_rejected(code, 1)
    assert said in outcome.text
    assert f"{tmp_path / '1'}: " in outcome.text or "different" not in said


@pytest.mark.fault("variant-missing")
def test_a_missing_variant(verify):
    outcome = verify(official(only(FIRST)))
    outcome.assert_rejected("variant-missing", 1)
    assert f"no bundle holds the variant {SECOND}" in outcome.text


@pytest.mark.fault("bundles-mixed")
@pytest.mark.parametrize(
    "change",
    [
        in_lock("images", "mysql", digest=f"sha256:{OTHER}"),
        in_lock("images", "gms", amd64_digest=f"sha256:{OTHER}"),
        in_lock("upstream", compose_sha256=OTHER),
        in_lock("upstream", commit="0" * 40),
        in_lock("upstream", version="v1.8.0"),
    ],
)
def test_images_are_official_only_if_this_gates_lock_pins_them(verify, change):
    verify(official(in_lock("images", "gms", repository="mirror/gms"))).assert_passed()
    outcome = verify(official(change))
    outcome.assert_rejected("bundles-mixed", 1)
    assert "not those of this gate's reviewed lock" in outcome.text


@pytest.mark.fault("bundle-failed")
@pytest.mark.fault("bundle-damaged")
def test_a_failed_run_is_intact_evidence_but_no_pass(verify, tmp_path):
    errors = with_finding("preflight"), with_finding("wheel-invalid", "error")
    early = at(verdict="failed", exit_status=1), at("subject", sha256=None)
    folder = written(tmp_path / "failed", official(*errors, *early))
    (folder / f"artifacts/{FIRST}.json").unlink()
    resealed(folder)
    outcome = verify()
    outcome.assert_rejected("bundle-failed", 1)
    assert "intact" in outcome.out
    assert "its run failed with wheel-invalid\n" in outcome.out
    assert f"file  {folder}\n" in outcome.out

    for name in ("statement.json", f"artifacts/{FIRST}.json"):
        shutil.copy(folder / "summary.json", folder / name)
        resealed(folder)
        verify().assert_rejected("bundle-damaged", 1)
        (folder / name).unlink()


@pytest.mark.fault("usage")
@pytest.mark.fault("bundle-damaged")
def test_nothing_to_verify_is_no_pass(gms_gate, verify, tmp_path):
    verify().assert_rejected("usage", 2)
    gms_gate("verify", tmp_path / "absent").assert_rejected("usage", 2)
    (tmp_path / "killed").mkdir()
    (tmp_path / "killed/run-in-progress").touch()
    verify(official()).assert_rejected("bundle-damaged", 1)


def test_each_folder_counts_and_counts_once(gms_gate, tmp_path):
    first, second = (written(tmp_path / name, official(only(name))) for name in (FIRST, SECOND))
    gms_gate("verify", first, second, second / ".." / SECOND).assert_passed()
