"""Pull an image by digest, and check that the engine then has exactly the locked image."""

import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from gate.compose.docker import Docker, EngineError
from gate.compose.topology import AMD64
from gate.findings import Code, Finding, GateError
from gate.host.waiting import pause
from gate.lockfile import Image
from gate.result import Observation

PULL_SECONDS = 600  # for all the tries of one image together
_CONFIRM_SECONDS = 60
RETRY_PAUSES = 2.0, 8.0, 20.0  # the seconds before each further try
_NO_SUCH_PLATFORM = re.compile(r"no matching manifest|no match for platform|no image found in")
# Refusals that another try cannot change. Docker Hub's quota of pulls comes back only after hours.
_PERMANENT_REFUSAL = re.compile(
    r"(?i)manifest unknown|name unknown|not found|does not exist|denied|unauthorized|forbidden"
    r"|authentication required|no basic auth|credentials|pull rate limit|x509|HTTP response to HTTPS"
    r"|invalid reference|cannot overwrite digest|no space left"
)


@dataclass(frozen=True)
class LocalImage:
    """Describes a locked image as the engine has stored it."""

    id: str  # the configuration's digest in the classic store; the index's or manifest's in containerd's
    pulled: bool  # false when the engine had it already
    repo_digests: list[str]  # each repository from which the engine has pulled it by the locked digest
    amd64_manifest: Observation  # the classic image store shows no manifest's digest
    other_manifest: str | None = None  # the amd64 manifest that the engine shows, if not the locked one

    @property
    def facts(self) -> dict[str, object]:
        """Return what the evidence records about the image, beside its entry in the lock."""
        return {
            "id": self.id,
            "pulled": self.pulled,
            "repo_digests": self.repo_digests,
            "amd64_manifest": self.amd64_manifest,
        }


def ensure_image(docker: Docker, image: Image, platform: str) -> LocalImage:
    """Pull a locked image unless the engine already has it, and check its digest and its platform.

    A digest identifies the content, so an image that is already present needs no request to the registry.
    The locked digest is that of an index, which determines the image of every platform.
    """
    try:
        inspection = _inspect(docker, image, platform)
        pulled = False
        if inspection is None or any(find_mismatches(image, inspection, platform)):
            inspection = _pull(docker, image, platform)
            pulled = True
    except EngineError as error:
        raise Code.IMAGE_UNAVAILABLE.error(f"cannot inspect {image.reference}: {error}") from None
    if findings := list(find_mismatches(image, inspection, platform)):
        raise GateError(findings)
    sources = [entry for entry in inspection["RepoDigests"] if entry.endswith(f"@{image.digest}")]
    if platform != AMD64:
        return LocalImage(inspection["Id"], pulled, sources, "not observed")
    if image.amd64_digest in (_get_manifest_digest(inspection), *get_repository_digests(inspection)):
        return LocalImage(inspection["Id"], pulled, sources, "observed")
    return LocalImage(inspection["Id"], pulled, sources, "not observed", _get_manifest_digest(inspection))


def confirm_origin(docker: Docker, image: Image, platform: str, local: LocalImage) -> LocalImage:
    """Return an image without its `repo_digests`, unless its repository is seen to have it.

    Podman and the containerd image store also list a repository digest for an image that was only built or
    tagged on this machine. A pull of an image that is present asks the registry, and downloads no layer.
    """
    pull = "pull", "--quiet", "--platform", platform, image.reference
    if local.pulled or docker.run(*pull, seconds=_CONFIRM_SECONDS).ok:
        return local
    return replace(local, repo_digests=[])


def _pull(docker: Docker, image: Image, platform: str) -> dict[str, Any]:
    """Pull an image and return its inspection, or raise an error if the engine stored nothing usable.

    A failure that may pass, such as a lost connection, is tried again. The engine keeps the finished layers.
    """
    deadline = time.monotonic() + PULL_SECONDS
    tries = 0
    for pause_seconds in (*RETRY_PAUSES, None):
        tries += 1
        seconds_left = deadline - time.monotonic()
        pull = docker.run("pull", "--quiet", "--platform", platform, image.reference, seconds=seconds_left)
        # Inspect even after a failure: an engine may fetch another platform's image and then report an error.
        inspection = _inspect(docker, image, platform)
        if inspection is not None and (pull.ok or _get_platform(inspection)):
            return inspection
        lacks_platform = _NO_SUCH_PLATFORM.search(pull.stderr)
        if lacks_platform or _PERMANENT_REFUSAL.search(pull.stderr):
            break
        if pause_seconds is None or time.monotonic() + pause_seconds >= deadline:
            break
        pause(pause_seconds)
    code = Code.IMAGE_MISMATCH if lacks_platform else Code.IMAGE_UNAVAILABLE
    which = f"the last of {tries} pulls" if tries > 1 else "the pull"
    raise code.error(f"cannot get {image.reference}: {which} {pull.outcome}", output=pull.tail)


def warn_of_other_manifests(
    locked: Mapping[str, Image], local: Mapping[str, LocalImage]
) -> Iterator[Finding]:
    """Yield a warning for each image whose amd64 manifest, as the engine shows it, is not the locked one.

    They are not errors, because the index digest matched, and that determines every manifest in the index.
    """
    for role, image in locked.items():
        if shown := local[role].other_manifest:
            message = f"the index of {role} is the locked one, but the lock names another {AMD64} manifest"
            yield Code.IMAGE_MISMATCH.warning(message, expected=image.amd64_digest, observed=shown)


def find_mismatches(image: Image, inspection: Mapping[str, Any], platform: str) -> Iterator[Finding]:
    """Yield a finding if the inspected image has a different digest or platform than the lock requires."""

    def build_finding(what: str, expected: str, observed: str) -> Finding:
        message = f"{image.repository}:{image.tag} has another {what}"
        return Code.IMAGE_MISMATCH.finding(message, expected=expected, observed=observed or "none")

    digests = get_repository_digests(inspection)
    if image.digest not in digests:
        yield build_finding("digest", image.digest, ", ".join(digests))
    if _get_platform(inspection) != platform:
        yield build_finding("platform", platform, _get_platform(inspection))


def _inspect(docker: Docker, image: Image, platform: str) -> dict[str, Any] | None:
    """Return the engine's description of an image, for this platform if possible, or None if it is absent."""
    found = docker.inspect("image", image.reference)
    if found and found[0].get("Descriptor"):
        # Only the containerd store has a descriptor. Since Engine 28.1 it can show one platform's manifest.
        try:
            narrowed = docker.inspect("image", "--platform", platform, image.reference)
        except EngineError:
            narrowed = []
        if narrowed:
            for key in ("Descriptor", "Os", "Architecture"):
                found[0][key] = narrowed[0].get(key)
    return found[0] if found else None


def _get_platform(inspection: Mapping[str, Any]) -> str:
    """Return a platform such as "linux/amd64", or "" if the store has the index but none of its images."""
    parts = inspection.get("Os"), inspection.get("Architecture")
    return "/".join(part for part in parts if part)


def get_repository_digests(inspection: Mapping[str, Any]) -> list[str]:
    """Return the digests by which registries know the inspected image."""
    return [entry.rpartition("@")[2] for entry in inspection.get("RepoDigests") or ()]


def _get_manifest_digest(inspection: Mapping[str, Any]) -> str | None:
    """Return the digest of the image's manifest, or None if the engine shows an index or no descriptor."""
    descriptor = inspection.get("Descriptor") or {}
    is_manifest = descriptor.get("mediaType", "").endswith((".manifest.v1+json", ".manifest.v2+json"))
    return descriptor["digest"] if is_manifest else None
