"""Reads the image lock and the CLI lock. `gate.compose.locks` is what writes them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gate.findings import Code
from gate.host.files import bundled_path
from gate.host.schemas import FormatVersion, validate_and_upgrade
from gate.release import MODELLED, Release
from gate.text import read_within_limit, refuse_repeated_keys, value_sha256

IMAGE_LOCK = bundled_path("locks", "images.json")
CLI_LOCK = bundled_path("locks", "cli.json")
CODECS = {
    "image-lock": {1: FormatVersion("image-lock")},
    "cli-lock": {1: FormatVersion("cli-lock")},
    "resolved-lock": {1: FormatVersion("resolved-lock")},
}
_SIZE_LIMIT = 4 * 2**20


@dataclass(frozen=True)
class Image:
    """Pins one container image."""

    repository: str
    tag: str
    digest: str  # the digest of the multi-platform index
    amd64_digest: str

    @property
    def reference(self) -> str:
        """Return the name by which Docker pulls exactly this image."""
        return f"{self.repository}:{self.tag}@{self.digest}"


@dataclass(frozen=True)
class Upstream:
    """Pins the DataHub release, and its Compose file."""

    repository: str
    version: str
    commit: str
    compose_path: str
    compose_sha256: str


@dataclass(frozen=True)
class ImageLock:
    """Pins a DataHub release and every image of its stack."""

    upstream: Upstream
    images: dict[str, Image]  # by role: gms, system-update, kafka, mysql, opensearch
    sha256: str  # covers the content, however the file was formatted
    document: dict[str, Any] = field(compare=False, repr=False)  # the whole lock, for the evidence
    resolved: bool = field(default=False, compare=False)  # whether the gate got the digests from a registry

    @classmethod
    def read(cls, path: Path = IMAGE_LOCK) -> "ImageLock":
        """Read and validate an image lock, which by default is the gate's own."""
        return cls.from_document(read_lock(path, "image-lock"))

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "ImageLock":
        """Build a lock from JSON that has been validated."""
        images = {role: Image(**image) for role, image in document["images"].items()}
        return cls(Upstream(**document["upstream"]), images, value_sha256(document), document)

    @property
    def release(self) -> Release:
        """Return the locked release, or raise a usage error if the gate does not support it."""
        return Release.from_tag(self.upstream.version)

    @property
    def has_modelled_rules(self) -> bool:
        """Return whether the locked release is v1.7.0, whose rules the model of the server knows."""
        return self.upstream.version == MODELLED.tag

    @property
    def official(self) -> bool:
        """Return whether this lock pins the same DataHub release and image digests as the bundled lock."""
        return is_reviewed(vars(self.upstream), {role: vars(image) for role, image in self.images.items()})


def is_reviewed(upstream: Mapping[str, str], images: Mapping[str, Mapping[str, str]]) -> bool:
    """Return whether a DataHub release and its images are those in the bundled locks/images.json.

    The version, the commit, the Compose file's hash and the image digests are compared. Repositories and tags
    are not, so a mirror of the same images counts as reviewed.
    """
    reviewed = read_lock(IMAGE_LOCK, "image-lock")
    return _comparable_pins(upstream, images) == _comparable_pins(reviewed["upstream"], reviewed["images"])


def _comparable_pins(upstream: Mapping[str, str], images: Mapping[str, Mapping[str, str]]) -> object:
    """Return the image digests and DataHub's version, commit and Compose file hash, to compare two locks.

    Repositories and tags are left out, because a mirror changes them.
    """
    digests = {role: (image["digest"], image["amd64_digest"]) for role, image in images.items()}
    return digests, upstream["version"], upstream["commit"], upstream["compose_sha256"]


def read_lock(path: Path, kind: str) -> dict[str, Any]:
    """Read and validate a lock as plain JSON. `kind` is a key of `CODECS`."""
    try:
        data = read_within_limit(path, _SIZE_LIMIT)
    except OSError as error:
        raise Code.LOCK_INVALID.error(f"cannot read the lock: {error.strerror}", file=str(path)) from None
    if data is None:
        raise Code.LOCK_INVALID.error("the lock is larger than 4 MiB", file=str(path))
    try:
        # With a repeated key, a reviewer would read the first digest and the gate would use the second.
        document = json.loads(data, object_pairs_hook=refuse_repeated_keys)
    except (ValueError, RecursionError) as error:
        raise Code.LOCK_INVALID.error(f"the lock is not JSON: {error}", file=str(path)) from None
    return validate_and_upgrade(document, CODECS[kind], Code.LOCK_INVALID, path)


def requirements_text(cli_lock: dict[str, Any]) -> str:
    """Return a pip requirements file, with hashes, for the packages that the DataHub CLI's lock pins."""
    lines = []
    for package in cli_lock["packages"]:
        marker = f" ; {package['marker']}" if "marker" in package else ""
        hashes = "".join(f" --hash=sha256:{digest}" for digest in package["sha256"])
        lines.append(f"{package['name']}=={package['version']}{marker}{hashes}\n")
    return "".join(lines)
