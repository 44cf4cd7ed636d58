"""Pulls an image by digest, and checks what the engine then holds."""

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
    id: str  # of the configuration on the classic store, of the index or manifest on containerd's
    pulled: bool  # false when the engine had it already
    amd64_manifest: Observation
    other_manifest: str | None = None  # what the engine shows in the place of the locked one

    @property
    def facts(self) -> dict[str, object]:
        return {"id": self.id, "pulled": self.pulled, "amd64_manifest": self.amd64_manifest}


def obtain(docker: Docker, image: Image) -> LocalImage:
    """A digest names its content, so an image that is already here costs the registry no request."""
    try:
        inspection = _inspect(docker, image)
        if pulled := inspection is None or any(mismatches(image, inspection)):
            pull = docker.run(
                "pull", "--quiet", "--platform", PLATFORM, image.reference, seconds=PULL_SECONDS
            )
            # Asked even after a failure: an engine may fetch another platform's image and then object.
            if (inspection := _inspect(docker, image)) is None or not (pull.ok or _platform(inspection)):
                code = (
                    Code.IMAGE_MISMATCH if "no matching manifest" in pull.stderr else Code.IMAGE_UNAVAILABLE
                )
                raise code.error(f"cannot get {image.reference}: the pull {pull.outcome}", output=pull.tail)
    except EngineError as error:
        raise Code.IMAGE_UNAVAILABLE.error(f"cannot inspect {image.reference}: {error}") from None
    assert inspection is not None
    if findings := list(mismatches(image, inspection)):
        raise GateError(findings)
    seen = image.amd64_digest in (_manifest_digest(inspection), *_repository_digests(inspection))
    if seen:
        return LocalImage(inspection["Id"], pulled, "observed")
    return LocalImage(inspection["Id"], pulled, "not observed", _manifest_digest(inspection))


def unconfirmed(locked: Mapping[str, Image], held: Mapping[str, LocalImage]) -> Iterator[Finding]:
    """Only warnings: the index digest matched, and that fixes every manifest below it."""
    unseen = [role for role in locked if held[role].amd64_manifest == "not observed"]
    for role in unseen:
        if shown := held[role].other_manifest:
            message = f"the index of {role} is the locked one, but the lock names another {PLATFORM} manifest"
            yield Code.IMAGE_MISMATCH.warning(message, expected=locked[role].amd64_digest, observed=shown)
    if hidden := [role for role in unseen if not held[role].other_manifest]:
        yield Code.IMAGE_MISMATCH.warning(
            f"the index digests match, but the engine cannot confirm the amd64 one of {', '.join(hidden)}"
        )


def mismatches(image: Image, inspection: Mapping[str, Any]) -> Iterator[Finding]:
    def differs(what: str, expected: str, observed: str) -> Finding:
        message = f"{image.repository}:{image.tag} has another {what}"
        return Code.IMAGE_MISMATCH.finding(message, expected=expected, observed=observed or "none")

    if image.digest not in (digests := _repository_digests(inspection)):
        yield differs("digest", image.digest, ", ".join(digests))
    if _platform(inspection) != PLATFORM:
        yield differs("platform", PLATFORM, _platform(inspection))


def _inspect(docker: Docker, image: Image) -> dict[str, Any] | None:
    found = docker.inspect("image", image.reference)
    if found and found[0].get("Descriptor"):
        # The containerd store. From Engine 28.1 on it also shows one platform's own manifest.
        try:
            narrowed = docker.inspect("image", "--platform", PLATFORM, image.reference)
        except EngineError:
            narrowed = []
        for key in ("Descriptor", "Os", "Architecture") if narrowed else ():
            found[0][key] = narrowed[0].get(key)
    return found[0] if found else None


def _platform(inspection: Mapping[str, Any]) -> str:
    """Empty where the containerd store has the index but none of its images."""
    return "/".join(filter(None, (inspection.get("Os"), inspection.get("Architecture"))))


def _repository_digests(inspection: Mapping[str, Any]) -> list[str]:
    return [entry.rpartition("@")[2] for entry in inspection.get("RepoDigests") or ()]


def _manifest_digest(inspection: Mapping[str, Any]) -> str | None:
    descriptor = inspection.get("Descriptor") or {}
    is_manifest = descriptor.get("mediaType", "").endswith((".manifest.v1+json", ".manifest.v2+json"))
    return descriptor["digest"] if is_manifest else None
