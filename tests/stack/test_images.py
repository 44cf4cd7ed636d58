"""How each image store shows a locked image. These answers are scripted, not recorded from an engine."""

import json
from dataclasses import dataclass

import pytest

from gate._codes import Code, GateError
from gate._formats.locks import ImageLock
from gate._host.process import Finished
from gate._stack.docker import Docker
from gate._stack.images import Held, obtain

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
    ("answers", "seen"),
    [
        ([CLASSIC], "not observed"),
        ([INDEX], "not observed"),
        ([INDEX, manifest(IMAGE.amd64_digest)], "observed"),
    ],
    ids=["classic", "containerd before 28.1", "containerd"],
)
def test_the_amd64_manifest_counts_as_observed_only_where_it_is_shown(answers, seen):
    assert obtain(Store("docker", {}, *answers), IMAGE) == Held("id", False, seen)


@pytest.mark.parametrize(
    ("answers", "code", "words"),
    [
        ([CLASSIC | {"RepoDigests": [f"mysql@{OTHER}"]}], Code.IMAGE_MISMATCH, "another digest"),
        ([CLASSIC | {"RepoDigests": None}], Code.IMAGE_MISMATCH, "another digest"),
        ([CLASSIC | {"Os": "windows"}], Code.IMAGE_MISMATCH, "another platform"),
        ([INDEX, manifest(OTHER)], Code.IMAGE_MISMATCH, "another linux/amd64 manifest"),
        ([BARE_INDEX, None, "no matching manifest for linux/amd64"], Code.IMAGE_MISMATCH, "cannot get"),
        ([BARE_INDEX, None, "toomanyrequests"], Code.IMAGE_UNAVAILABLE, "cannot get"),
    ],
)
def test_anything_else_is_refused(answers, code, words):
    with pytest.raises(GateError, match=words) as raised:
        obtain(Store("docker", {}, *answers), IMAGE)
    assert [finding.code for finding in raised.value.findings] == [code]
