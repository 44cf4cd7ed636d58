"""A refresh against the real docker-registry, which needs no engine."""

import json
import shutil

import pytest
import requests

from tests.support.lock_servers import (
    DOCKER_LIST,
    DOCKER_MANIFEST,
    OCI_INDEX,
    OCI_MANIFEST,
    descriptor,
    digest,
    document,
)
from tests.support.registry import Registry, skip_or_fail

CONFIGS = {
    OCI_MANIFEST: "application/vnd.oci.image.config.v1+json",
    DOCKER_MANIFEST: "application/vnd.docker.container.image.v1+json",
}


class Publisher:
    def __init__(self, host):
        self.host, self._session = host, requests.Session()
        self._session.trust_env = False

    def push(self, image, content, index=OCI_INDEX, manifest=OCI_MANIFEST, platform="linux/amd64"):
        """Returns the digests that the registry itself gives: of what is tagged, and of that platform."""
        url = f"http://{self.host}/v2/{image['repository'].partition('/')[2]}"
        entries = []
        for name in ("linux/arm64", platform, "unknown/unknown") if index else (platform,):
            system, architecture = name.split("/")
            config = json.dumps({"os": system, "architecture": architecture, "comment": content}).encode()
            upload = self._session.post(f"{url}/blobs/uploads/").headers["Location"]
            self._session.put(upload, params={"digest": digest(config)}, data=config).raise_for_status()
            body = document(manifest, config=descriptor(CONFIGS[manifest], config), layers=[])
            own = self._put(url, digest(body) if index else image["tag"], manifest, body)
            entries.append(descriptor(manifest, body, name))
        if not index:
            return own, own
        return self._put(url, image["tag"], index, document(index, manifests=entries)), entries[1]["digest"]

    def _put(self, url, name, media_type, body):
        reply = self._session.put(f"{url}/manifests/{name}", data=body, headers={"Content-Type": media_type})
        assert reply.status_code == 201, reply.text
        return reply.headers["Docker-Content-Digest"]


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    if not shutil.which("docker-registry"):
        skip_or_fail("there is no `docker-registry` on PATH")
    with Registry.serving(tmp_path_factory.mktemp("registry")) as serving:
        yield Publisher(serving.address)


@pytest.fixture
def images(checkout, registry):
    def mirror(lock):
        for role, image in lock["images"].items():
            image["repository"] = f"{registry.host}/mirror/{role}"
            image["digest"], image["amd64_digest"] = registry.push(image, role)

    checkout.edit(checkout.lock, mirror)
    return checkout.read(checkout.lock)["images"]


@pytest.mark.fault("lock-drift")
def test_a_tag_that_moves_between_two_refreshes_is_drift_until_accepted(checkout, registry, images):
    checkout.refresh().assert_passed()
    checkout.run("review").assert_passed()
    locked = checkout.lock.read_bytes()

    index, amd64 = registry.push(images["gms"], "rebuilt")
    checkout.refresh().assert_passed()
    review = checkout.run("review")
    review.assert_rejected("lock-drift", 1)
    assert "needs a compatibility review" in review.out
    assert checkout.lock.read_bytes() == locked

    checkout.run("review", "--accept").assert_passed()
    moved = {**images["gms"], "digest": index, "amd64_digest": amd64}
    assert checkout.read(checkout.lock)["images"] == {**images, "gms": moved}
    checkout.refresh().assert_passed()
    checkout.run("review").assert_passed()


def test_all_four_media_types_give_the_registrys_own_digests(checkout, registry, images):
    forms = {
        "gms": (OCI_INDEX, OCI_MANIFEST),
        "kafka": (DOCKER_LIST, DOCKER_MANIFEST),
        "mysql": (None, OCI_MANIFEST),
        "opensearch": (None, DOCKER_MANIFEST),
    }
    pushed = {role: registry.push(images[role], "new", *form) for role, form in forms.items()}
    checkout.settle()
    locked = checkout.read(checkout.lock)["images"]
    assert {role: (locked[role]["digest"], locked[role]["amd64_digest"]) for role in forms} == pushed


@pytest.mark.fault("registry-failed")
@pytest.mark.parametrize("index", [OCI_INDEX, None])
def test_an_image_for_another_platform_is_refused(checkout, registry, images, index):
    registry.push(images["mysql"], "new", index, platform="linux/s390x")
    refresh = checkout.refresh()
    refresh.assert_rejected("registry-failed", 3)
    assert "expected one linux/amd64 image, found 0" in refresh.err
