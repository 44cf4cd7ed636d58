"""`gms-gate verify` on real bundles, and on bundles that someone has tampered with."""

import json
import shutil
from dataclasses import asdict

import pytest

from gate._evidence.claims import not_claimed
from gate._evidence.documents import statement_of
from gate._evidence.verdict import verdict_of
from gate._formats.locks import ImageLock
from gate._text import canonical, sha256
from tests.support import fault, write_json


@pytest.fixture
def bundles(bundle_of, tmp_path):
    """Copies of two single-variant rehearsals."""
    variants = {"first-variant": "with-kafka-instance", "second-variant": "without-kafka-instance"}
    return [
        shutil.copytree(
            bundle_of(name, "rehearse", "--variant", variant), tmp_path / name, copy_function=shutil.copyfile
        )
        for name, variant in variants.items()
    ]


def forge(bundle, change):
    """Edits a summary as a careful forger would, with the statement and the manifest to match."""
    change(summary := json.loads((bundle / "summary.json").read_bytes()))
    (bundle / "summary.json").write_bytes(canonical(summary))
    hashes = json.loads((bundle / "manifest.json").read_bytes())["files"] | {
        "summary.json": sha256(canonical(summary))
    }
    (bundle / "statement.json").write_bytes(statement := canonical(statement_of(summary, hashes)))
    (bundle / "manifest.json").write_bytes(
        canonical({"schema_version": 1, "files": hashes | {"statement.json": sha256(statement)}})
    )


def as_official(summary, digest=None):
    """No official image can run in these tests, so what such a run would record is written in by hand."""
    lock = ImageLock.read()
    summary["stack"] = {
        "lock_sha256": lock.sha256,
        "preflight": None,
        "compose_version": None,
        "upstream": {key: getattr(lock.upstream, key) for key in ("version", "commit", "compose_sha256")},
        "images": {
            role: asdict(image) | {"digest": digest or image.digest} for role, image in lock.images.items()
        },
    }
    summary.update(command="run", server="official-images", verdict="partial")
    stages = ("topology", "stores", "system-update", "gms")
    summary["steps"] += [summary["steps"][-1] | {"name": name} for name in stages]
    summary["variants"][0]["stack"] = {
        "project": f"gms-gate-{summary['run_id']}-1",
        "loopback": None,
        "containers": [],
        "cleanup": [],
        "residue": {"containers": [], "networks": [], "volumes": []},
    }


def test_two_single_variant_rehearsals_merge(gms_gate, bundles, tmp_path):
    for outcome in (gms_gate("verify", *bundles), gms_gate("verify", tmp_path)):
        outcome.assert_passed()
        assert outcome.out.splitlines()[-1].startswith("rehearsed:")
        assert "\nclaimed:" not in outcome.out


def test_the_statements_subject_is_the_wheel(bundles):
    summary, statement = (
        json.loads((bundles[0] / name).read_bytes()) for name in ("summary.json", "statement.json")
    )
    assert statement["subject"] == [
        {"name": summary["subject"]["name"], "digest": {"sha256": summary["subject"]["sha256"]}}
    ]
    assert statement["predicate"]["files"]["summary.json"] == sha256(
        (bundles[0] / "summary.json").read_bytes()
    )


@pytest.mark.fault("bundle-damaged")
def test_one_changed_byte_in_any_file_is_refused(gms_gate, bundles):
    files = [file for file in bundles[1].rglob("*") if file.is_file()]
    assert len(files) > 8
    for file in files:
        original = file.read_bytes()
        for changed in (original[:-1] + b" ", original[:20] + bytes([original[20] ^ 1]) + original[21:]):
            file.write_bytes(changed)
            gms_gate("verify", *bundles).assert_rejected("bundle-damaged", 1)
        file.write_bytes(original)


def without(name):
    return lambda summary: summary.update(steps=[step for step in summary["steps"] if step["name"] != name])


@pytest.mark.parametrize(
    ("code", "tamper", "said"),
    [
        fault("missing-file", "bundle-damaged", lambda b: (b / "junit.xml").unlink(), "junit.xml is missing"),
        fault(
            "missing-summary",
            "bundle-damaged",
            lambda b: (b / "summary.json").unlink(),
            "summary.json is missing",
        ),
        fault(
            "extra-file",
            "bundle-damaged",
            lambda b: (b / "variants/.extra").touch(),
            "does not list variants/.extra",
        ),
        fault(
            "raised-verdict",
            "bundle-damaged",
            lambda b: forge(b, lambda s: s.update(verdict="conformant")),
            "schema",
        ),
        fault("step-left-out", "bundle-damaged", lambda b: forge(b, without("teardown")), "justify `failed`"),
        fault(
            "short-count",
            "bundle-damaged",
            lambda b: forge(b, lambda s: s["variants"][0].update(written=[12, 11])),
            "justify",
        ),
        fault("missing-variant", "variant-missing", shutil.rmtree, "without-kafka-instance"),
        fault(
            "variant-twice",
            "bundles-mixed",
            lambda b: shutil.copytree(b, b.with_name("again")),
            "2 bundles hold",
        ),
        fault(
            "mixed-wheels",
            "bundles-mixed",
            lambda b: forge(b, lambda s: s["subject"].update(sha256="0" * 64)),
            "different wheels",
        ),
        fault(
            "mixed-profiles",
            "bundles-mixed",
            lambda b: forge(b, lambda s: s["profile"].update(sha256="0" * 64)),
            "different profiles",
        ),
        fault("stand-in-among-official", "bundles-mixed", lambda b: forge(b, as_official), "stand-in"),
    ],
)
def test_a_refusal_names_its_cause(gms_gate, bundles, tmp_path, code, tamper, said):
    tamper(bundles[1])
    outcome = gms_gate("verify", tmp_path)
    outcome.assert_rejected(code, 1)
    assert said in outcome.text


@pytest.mark.fault("bundle-failed")
def test_a_failed_run_is_intact_evidence_but_no_pass(gms_gate, tmp_path):
    failed = gms_gate("rehearse", "--file", write_json(tmp_path / "empty.json", []))
    outcome = gms_gate("verify", failed.evidence)
    outcome.assert_rejected("bundle-failed", 1)
    assert "intact" in outcome.out
    assert "no-records" in outcome.out


@pytest.mark.fault("bundle-failed")
@pytest.mark.fault("bundles-mixed")
def test_only_every_variant_on_the_reviewed_images_is_conformant(gms_gate, bundles):
    gms_gate("verify", *bundles, "--require", "conformant").assert_rejected("bundle-failed", 1)
    for bundle in bundles:
        forge(bundle, as_official)
    outcome = gms_gate("verify", *bundles, "--require", "conformant")
    outcome.assert_passed()
    assert "claimed: 27 aspects and 10 edges in 2 variants were read back as emitted." in outcome.out
    for bundle in bundles:
        forge(bundle, lambda summary: as_official(summary, digest="sha256:" + "0" * 64))
    gms_gate("verify", *bundles).assert_rejected("bundles-mixed", 1)


@pytest.mark.parametrize(
    ("server", "all_variants", "verdict"),
    [
        ("official-images", True, "conformant"),
        ("official-images", False, "partial"),
        ("other-images", True, "rehearsed"),
    ],
)
def test_the_verdict_follows_from_the_images_and_the_variants(bundles, server, all_variants, verdict):
    as_official(summary := json.loads((bundles[0] / "summary.json").read_bytes()))
    summary["server"] = server
    if all_variants:
        summary["profile"]["variants"] = ["with-kafka-instance"]
    assert verdict_of(summary) == verdict


@pytest.mark.parametrize(
    "change",
    [
        without("generate"),
        without("system-update"),
        lambda summary: summary["variants"][0].update(stack=None),
        lambda summary: summary["variants"][0]["stack"].update(residue=None),
        lambda summary: summary["variants"][0]["stack"]["residue"].update(volumes=["left"]),
    ],
)
def test_no_verdict_without_the_generation_the_stack_and_the_proof_of_teardown(bundles, change):
    as_official(summary := json.loads((bundles[0] / "summary.json").read_bytes()))
    change(summary)
    assert verdict_of(summary) == "failed"


@pytest.mark.fault("bundles-mixed")
def test_the_reviewed_images_under_another_compose_file_are_not_the_reviewed_stack(gms_gate, bundles):
    for bundle in bundles:
        forge(bundle, as_official)
        forge(bundle, lambda summary: summary["stack"]["upstream"].update(compose_sha256="0" * 64))
    gms_gate("verify", *bundles).assert_rejected("bundles-mixed", 1)


def test_a_preload_limits_what_is_claimed(bundles):
    summary = json.loads((bundles[0] / "summary.json").read_bytes())
    assert "preloaded" not in str(not_claimed([summary]))
    summary["steps"].append({"name": "preload"})
    assert "preloaded" in str(not_claimed([summary]))
