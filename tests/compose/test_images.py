"""How each image store shows a locked image. These answers are scripted, not recorded from an engine."""

import json
from dataclasses import dataclass

import pytest

from gate.compose.docker import Docker
from gate.compose.images import ensure_image, warn_of_unconfirmed_manifests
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
        ([CLASSIC], "not observed", ["cannot confirm"]),
        ([INDEX], "not observed", ["cannot confirm"]),
        ([INDEX, manifest(OTHER)], "not observed", ["names another linux/amd64 manifest"]),
        ([INDEX, manifest(IMAGE.amd64_digest)], "observed", []),
    ],
    ids=["classic", "containerd before 28.1", "a wrong pin", "containerd"],
)
def test_an_amd64_digest_that_is_not_confirmed_is_a_warning(answers, seen, warned):
    local = ensure_image(Store("docker", {}, *answers), IMAGE)
    assert local.facts == {"id": "id", "pulled": False, "amd64_manifest": seen}
    for finding, words in zip(
        warn_of_unconfirmed_manifests({"mysql": IMAGE}, {"mysql": local}), warned, strict=True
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
        ensure_image(Store("docker", {}, *answers), IMAGE)
    assert [finding.code for finding in raised.value.findings] == [code]
