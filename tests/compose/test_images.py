"""How each image store shows a locked image. These answers are scripted, not recorded from an engine."""

import json
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import pytest

from gate.compose import images
from gate.compose.backend import ComposeBackend
from gate.compose.docker import Docker
from gate.compose.images import ensure_image, warn_of_other_manifests
from gate.compose.topology import AMD64, ARM64
from gate.findings import Code, GateError
from gate.host.process import Finished
from gate.lockfile import ImageLock

IMAGE = ImageLock.read().images["mysql"]
OTHER = "sha256:" + "0" * 64
CLASSIC = {"Id": "id", "RepoDigests": [f"mysql@{IMAGE.digest}"], "Os": "linux", "Architecture": "amd64"}
INDEX = CLASSIC | {
    "Descriptor": {"mediaType": "application/vnd.oci.image.index.v1+json", "digest": IMAGE.digest}
}
BARE_INDEX = INDEX | {"Os": "", "Architecture": ""}


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(images, "RETRY_PAUSES", [0] * len(images.RETRY_PAUSES))


def manifest(digest):
    descriptor = {"mediaType": "application/vnd.oci.image.manifest.v1+json", "digest": digest}
    return CLASSIC | {"Id": digest, "Descriptor": descriptor}


@dataclass(frozen=True)
class Store(Docker):
    """Answers `image inspect` from a script; a pull changes nothing."""

    plain: dict
    by_platform: dict | None = None
    pull_error: str = ""

    def run(self, *arguments, seconds=0):
        if arguments[0] == "pull":
            return Finished(int(bool(self.pull_error)), "exited", "", self.pull_error)
        if answer := self.by_platform if "--platform" in arguments else self.plain:
            return Finished(0, "exited", json.dumps([answer]), "")
        return Finished(125, "exited", "", "unknown flag: --platform")


@pytest.mark.parametrize(
    ("answers", "seen", "warned"),
    [
        ([CLASSIC], "not observed", []),
        ([INDEX], "not observed", []),
        ([INDEX, manifest(OTHER)], "not observed", ["names another linux/amd64 manifest"]),
        ([INDEX, manifest(IMAGE.amd64_digest)], "observed", []),
    ],
    ids=["classic", "containerd before 28.1", "a wrong pin", "containerd"],
)
def test_only_an_amd64_digest_that_is_contradicted_is_a_warning(answers, seen, warned):
    local = ensure_image(Store("docker", {}, *answers), IMAGE, AMD64)
    assert local.facts == {
        "id": "id",
        "pulled": False,
        "repo_digests": CLASSIC["RepoDigests"],
        "amd64_manifest": seen,
    }
    for finding, words in zip(
        warn_of_other_manifests({"mysql": IMAGE}, {"mysql": local}), warned, strict=True
    ):
        assert finding.severity == "warning"
        assert words in finding.message


@pytest.mark.parametrize(
    ("answers", "code", "words"),
    [
        ([CLASSIC | {"RepoDigests": [f"mysql@{OTHER}"]}], Code.IMAGE_MISMATCH, "another digest"),
        ([CLASSIC | {"RepoDigests": None}], Code.IMAGE_MISMATCH, "another digest"),
        ([CLASSIC | {"Os": "windows"}], Code.IMAGE_MISMATCH, "another platform"),
        ([INDEX | {"RepoDigests": []}, manifest(IMAGE.amd64_digest)], Code.IMAGE_MISMATCH, "another digest"),
        ([BARE_INDEX, None, "no matching manifest for linux/amd64"], Code.IMAGE_MISMATCH, "cannot get"),
        ([BARE_INDEX, None, "toomanyrequests"], Code.IMAGE_UNAVAILABLE, "cannot get"),
    ],
)
def test_anything_else_is_refused(answers, code, words):
    with pytest.raises(GateError, match=words) as raised:
        ensure_image(Store("docker", {}, *answers), IMAGE, AMD64)
    assert [finding.code for finding in raised.value.findings] == [code]


def test_on_arm64_the_index_is_checked_and_the_amd64_digest_is_not():
    arm = {"Architecture": "arm64"}
    local = ensure_image(Store("docker", {}, INDEX | arm, manifest(OTHER) | arm), IMAGE, ARM64)
    assert local.amd64_manifest == "not observed"
    assert list(warn_of_other_manifests({"mysql": IMAGE}, {"mysql": local})) == []
    with pytest.raises(GateError, match="another platform"):
        ensure_image(Store("docker", {}, CLASSIC), IMAGE, ARM64)


@dataclass(frozen=True)
class EmptyStore(Docker):
    """Fails a pull with each of these errors in turn, and then pulls the image."""

    errors: list
    pulls: list = field(default_factory=list)

    def run(self, *arguments, seconds=0):
        if arguments[0] == "pull":
            self.pulls.append(arguments)
        if len(self.pulls) > len(self.errors):
            return Finished(0, "exited", json.dumps([CLASSIC | {"Architecture": "arm64"}]), "")
        error = self.errors[len(self.pulls) - 1] if arguments[0] == "pull" else "No such image"
        return Finished(1, "exited", "", error)


def test_a_pull_that_fails_in_passing_is_tried_again():
    store = EmptyStore("docker", {}, ["unexpected EOF", "503 Service Unavailable", "TLS handshake timeout"])
    assert ensure_image(store, IMAGE, ARM64).pulled
    assert store.pulls == [("pull", "--quiet", "--platform", "linux/arm64", IMAGE.reference)] * 4


@pytest.mark.parametrize(
    ("error", "pulls"),
    [
        ("connection reset by peer", 4),
        ("toomanyrequests: slow down", 4),
        ("toomanyrequests: you have reached your unauthenticated pull rate limit", 1),
        ("manifest unknown", 1),
        ("pull access denied", 1),
        ("unauthorized", 1),
        ("x509: certificate signed by unknown authority", 1),
        ("no matching manifest for linux/arm64/v8", 1),
        ("no space left on device", 1),
    ],
)
def test_the_tries_are_few_and_a_permanent_refusal_gets_one(error, pulls):
    store = EmptyStore("docker", {}, [error] * 9)
    with pytest.raises(GateError, match="the last of 4 pulls" if pulls > 1 else "the pull") as raised:
        ensure_image(store, IMAGE, ARM64)
    assert len(store.pulls) == pulls
    assert raised.value.findings[0].output == error


def test_no_pull_is_tried_again_past_the_deadline(monkeypatch):
    monkeypatch.setattr(images, "RETRY_PAUSES", [images.PULL_SECONDS])
    store = EmptyStore("docker", {}, ["unexpected EOF"])
    with pytest.raises(GateError, match="cannot get"):
        ensure_image(store, IMAGE, ARM64)


@pytest.mark.parametrize(
    ("origin", "pull_error", "repo_digests"),
    [
        ("given", "", CLASSIC["RepoDigests"]),
        ("given", "manifest unknown", []),
        ("resolved", "no network", CLASSIC["RepoDigests"]),
        ("reviewed", "no network", CLASSIC["RepoDigests"]),
    ],
)
def test_a_local_build_under_an_official_name_is_not_taken_for_a_pull(
    monkeypatch, tmp_path, origin, pull_error, repo_digests
):
    lock = replace(ImageLock.read(), images={"mysql": IMAGE}, resolved=origin == "resolved")
    monkeypatch.setattr(ImageLock, "official", origin == "reviewed")
    monkeypatch.setattr(
        ComposeBackend, "_tools", SimpleNamespace(docker=Store("docker", {}, CLASSIC, None, pull_error))
    )
    monkeypatch.setattr(ComposeBackend, "_platform", AMD64)
    monkeypatch.setattr("gate.compose.upstream.load_compose_file", lambda *_: (b"", "given"))
    backend = ComposeBackend(lock, None, SimpleNamespace(path=tmp_path), None)
    backend.bootstrap(lambda progress: None)
    assert backend.facts()["images"]["mysql"]["repo_digests"] == repo_digests
