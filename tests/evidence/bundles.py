"""Bundles that no test can earn, as no official image runs here. They start from a stored real run."""

import json
from copy import deepcopy
from dataclasses import asdict

from gate.evidence.claims import list_claims
from gate.evidence.formats import BUNDLE_FORMATS, VERSION, decode_v2_summary
from gate.evidence.policy import build_policy, list_departures
from gate.evidence.verdict import list_earned_claims
from gate.lockfile import ImageLock
from gate.profile import STREAMT, Profile
from gate.text import canonical, compact, sha256, value_sha256
from gate.version import __version__
from tests.support.sample import ROOT

ARTIFACT = b"[]\n"
PROFILE = Profile.read(STREAMT)
FIRST, SECOND = PROFILE.variants
WHEEL = "streamt-1.0-py3-none-any.whl"
_LOCK = ImageLock.read()
_STORED = (ROOT / "tests/evidence/formats/v1/bundle/summary.json").read_bytes()


def official(*changes, version=VERSION):
    """The summary of the specification's own gate, passed by a real wheel, and then changed."""
    summary = json.loads(_STORED)
    if version >= 2:
        summary.update(schema_version=version, policy=asdict(build_policy(PROFILE)), departures=[])
        for variant in summary["variants"]:
            variant.update(previous=[], edits=[], upgrade=None)
    if version == 3:
        summary = decode_v2_summary(summary) | {"gate_version": __version__}
        summary["stack"].update(lock=deepcopy(_LOCK.document), reviewed=True)
        for variant in summary["variants"]:
            with_step("consumers", variant["name"])(summary)
    summary.update(server="official-images", verdict="conformant", findings=[])
    summary["subject"].update(kind="wheel", name=WHEEL, distribution="streamt", version="1.0", caveat=None)
    summary["stack"]["lock_sha256"] = _LOCK.sha256
    summary["stack"]["images"] = {role: asdict(image) for role, image in _LOCK.images.items()}
    for variant in summary["variants"]:
        variant["artifact_sha256"] = sha256(ARTIFACT)
    for change in (without("build"), *changes):
        change(summary)
    return summary


def written(folder, summary, *, conclude=True):
    """A bundle whose every hash is right, as a careful forger would leave it."""
    version = summary["schema_version"]
    if conclude:
        decoded = BUNDLE_FORMATS[version].decode_summary(summary)
        earned = list_earned_claims(decoded, summary["verdict"])
        summary["claims"] = list_claims([decoded]) if summary["verdict"] == "conformant" else earned
        if version >= 2:
            summary["departures"] = list_departures([decoded])
    records = "".join(f"{compact(step | {'kind': 'step'})}\n" for step in summary["steps"])
    files = {"summary.json": canonical(summary), "records.jsonl": records.encode()}
    if version >= 2:
        files |= {f"artifacts/{variant['name']}.json": ARTIFACT for variant in summary["variants"]}
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return resealed(folder)


def resealed(folder, *, statement=True):
    summary = json.loads((folder / "summary.json").read_bytes())
    version = summary["schema_version"]

    def hashes(*left_out):
        names = (file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
        return {name: sha256((folder / name).read_bytes()) for name in names if name not in left_out}

    if statement and summary["subject"]["sha256"]:
        stated = BUNDLE_FORMATS[version].build_statement(summary, hashes("manifest.json", "statement.json"))
        (folder / "statement.json").write_bytes(canonical(stated))
    manifest = {"schema_version": version, "files": hashes("manifest.json")}
    (folder / "manifest.json").write_bytes(canonical(manifest))
    return folder


def at(*path, **values):
    """A change that sets these keys of the table at that path."""

    def change(summary):
        for step in path:
            summary = summary[step]
        summary.update(values)

    return change


def in_lock(*path, **values):
    """A change to the lock, and to everything in the summary that repeats it."""

    def change(summary):
        stack = summary["stack"]
        at(*path, **values)(stack["lock"])
        stack["lock_sha256"] = value_sha256(stack["lock"])
        stack["upstream"] = {key: stack["lock"]["upstream"][key] for key in stack["upstream"]}
        for role, image in stack["lock"]["images"].items():
            stack["images"][role].update(image)

    return change


def on_release(version):
    """A change to a release that the gate has resolved, and pulled from the official repositories."""

    def change(summary):
        in_lock("upstream", version=version, commit="1" * 40, compose_sha256="2" * 64)(summary)
        in_lock("images", "gms", tag=version, digest=f"sha256:{sha256(version.encode())}")(summary)
        for image in summary["stack"]["images"].values():
            image["repo_digests"] = [f"{image['repository']}@{image['digest']}"]
            image["compose_tag"] = image["tag"]
        summary["stack"].update(reviewed=False, compose_downloaded=True)
        summary["cli"].update(lock_sha256=sha256(version.encode()))
        summary["verdict"] = "compatible"

    return change


def on_arm64(summary):
    summary["stack"]["platform"] = "linux/arm64"
    summary["verdict"] = "compatible"


def last_variant(**values):
    return at("variants", -1, **values)


def own_profile(**policy):
    def change(summary):
        summary["profile"]["sha256"] = "1" * 64
        summary["policy"].update(policy)

    return change


def without(*names):
    return lambda summary: summary.update(steps=[s for s in summary["steps"] if s["name"] not in names])


def with_step(name, variant=None, status="passed"):
    step = {"name": name, "variant": variant, "status": status, "started": 0, "seconds": 0, "detail": ""}
    return lambda summary: summary["steps"].append(step)


def with_finding(code, severity="warning", allowed=False):
    finding = {"code": code, "severity": severity, "message": "", "allowed": allowed}
    return lambda summary: summary["findings"].append(finding)


def only(variant):
    def change(summary):
        summary["variants"] = [entry for entry in summary["variants"] if entry["name"] == variant]
        summary["steps"] = [step for step in summary["steps"] if step["variant"] in (variant, None)]
        if summary["verdict"] == "conformant":
            summary["verdict"] = "partial"

    return change


def of_kind(kind):
    def change(summary):
        summary["subject"]["kind"] = kind
        if kind == "file":
            without("install", "generate")(summary)
        if first := {"file": "read", "sample": "build", "project": "build"}.get(kind):
            with_step(first)(summary)

    return change


def rehearsed(summary):
    summary.update(command="rehearse", server="stand-in", stack=None, verdict="rehearsed")
    without("bootstrap", "topology", "stores", "system-update", "gms", "consumers")(summary)
    for variant in summary["variants"]:
        with_step("stand-in", variant["name"])(summary)
        variant["stack"] = None


def generated(summary):
    summary.update(command="generate", server="none", stack=None, verdict="generated")
    offline = ("preflight", "install", "generate", "cli", "check", "reconstruct")
    summary["steps"] = [step for step in summary["steps"] if step["name"] in offline]
    for variant in summary["variants"]:
        variant.update(stack=None, written=[], snapshot_sha256=None, signals={})
