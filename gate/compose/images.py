"""Pull an image by digest, and check that the engine then has exactly the locked image."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gate.compose.docker import Docker, EngineError
from gate.compose.topology import PLATFORM
from gate.findings import Code, Finding, GateError
from gate.lockfile import Image
from gate.result import Observation

PULL_SECONDS = 600


@dataclass(frozen=True)
class LocalImage:
    """Describes a locked image as the engine has stored it."""

    id: str  # the configuration's digest in the classic store; the index's or manifest's in containerd's
    pulled: bool  # false when the engine had it already
    amd64_manifest: Observation
    other_manifest: str | None = (
        None  # the manifest digest that the engine shows, if it is not the locked one
    )

    @property
    def facts(self) -> dict[str, object]:
        """Return the image's id, whether it was pulled, and whether its amd64 manifest was confirmed."""
        return {"id": self.id, "pulled": self.pulled, "amd64_manifest": self.amd64_manifest}


def ensure_image(docker: Docker, image: Image) -> LocalImage:
    """Pull a locked image unless the engine already has it, and check its digest and its platform.

    A digest identifies the content, so an image that is already present needs no request to the registry.
    """
    try:
        inspection = _inspect(docker, image)
        pulled = False
        if inspection is None or any(find_mismatches(image, inspection)):
            inspection = _pull(docker, image)
            pulled = True
    except EngineError as error:
        raise Code.IMAGE_UNAVAILABLE.error(f"cannot inspect {image.reference}: {error}") from None
    if findings := list(find_mismatches(image, inspection)):
        raise GateError(findings)
    if image.amd64_digest in (_get_manifest_digest(inspection), *_get_repository_digests(inspection)):
        return LocalImage(inspection["Id"], pulled, "observed")
    return LocalImage(inspection["Id"], pulled, "not observed", _get_manifest_digest(inspection))


def _pull(docker: Docker, image: Image) -> dict[str, Any]:
    """Pull an image and return its inspection, or raise an error if the engine stored nothing usable."""
    pull = docker.run("pull", "--quiet", "--platform", PLATFORM, image.reference, seconds=PULL_SECONDS)
    # Inspect even after a failure: an engine may fetch another platform's image and then report an error.
    inspection = _inspect(docker, image)
    if inspection is not None and (pull.ok or _get_platform(inspection)):
        return inspection
    code = Code.IMAGE_MISMATCH if "no matching manifest" in pull.stderr else Code.IMAGE_UNAVAILABLE
    raise code.error(f"cannot get {image.reference}: the pull {pull.outcome}", output=pull.tail)


def warn_of_unconfirmed_manifests(
    locked: Mapping[str, Image], local: Mapping[str, LocalImage]
) -> Iterator[Finding]:
    """Yield warnings for the images whose locked amd64 manifest the engine did not confirm.

    They are not errors, because the index digest matched, and that determines every manifest in the index.
    """
    unconfirmed = [role for role in locked if local[role].amd64_manifest == "not observed"]
    for role in unconfirmed:
        if shown := local[role].other_manifest:
            message = f"the index of {role} is the locked one, but the lock names another {PLATFORM} manifest"
            yield Code.IMAGE_MISMATCH.warning(message, expected=locked[role].amd64_digest, observed=shown)
    if not_shown := [role for role in unconfirmed if not local[role].other_manifest]:
        yield Code.IMAGE_MISMATCH.warning(
            f"the index digests match, but the engine cannot confirm the amd64 one of {', '.join(not_shown)}"
        )


def find_mismatches(image: Image, inspection: Mapping[str, Any]) -> Iterator[Finding]:
    """Yield a finding if the inspected image has a different digest or platform than the lock requires."""

    def build_finding(what: str, expected: str, observed: str) -> Finding:
        message = f"{image.repository}:{image.tag} has another {what}"
        return Code.IMAGE_MISMATCH.finding(message, expected=expected, observed=observed or "none")

    digests = _get_repository_digests(inspection)
    if image.digest not in digests:
        yield build_finding("digest", image.digest, ", ".join(digests))
    if _get_platform(inspection) != PLATFORM:
        yield build_finding("platform", PLATFORM, _get_platform(inspection))


def _inspect(docker: Docker, image: Image) -> dict[str, Any] | None:
    """Return the engine's description of an image, for linux/amd64 if possible, or None if it is absent."""
    found = docker.inspect("image", image.reference)
    if found and found[0].get("Descriptor"):
        # Only the containerd store has a descriptor. Since Engine 28.1 it can show one platform's manifest.
        try:
            narrowed = docker.inspect("image", "--platform", PLATFORM, image.reference)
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


def _get_repository_digests(inspection: Mapping[str, Any]) -> list[str]:
    """Return the digests by which registries know the inspected image."""
    return [entry.rpartition("@")[2] for entry in inspection.get("RepoDigests") or ()]


def _get_manifest_digest(inspection: Mapping[str, Any]) -> str | None:
    """Return the digest of the image's manifest, or None if the engine shows an index or no descriptor."""
    descriptor = inspection.get("Descriptor") or {}
    is_manifest = descriptor.get("mediaType", "").endswith((".manifest.v1+json", ".manifest.v2+json"))
    return descriptor["digest"] if is_manifest else None
