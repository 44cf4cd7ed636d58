"""Reads the image lock and the CLI lock."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gate.findings import Code
from gate.host.paths import bundled
from gate.host.versions import FormatVersion, decoded
from gate.text import refuse_repeated_keys, value_sha256

IMAGE_LOCK = bundled("locks", "images.json")
CLI_LOCK = bundled("locks", "cli.json")
CODECS = {"image-lock": {1: FormatVersion("image-lock")}, "cli-lock": {1: FormatVersion("cli-lock")}}
_SIZE_LIMIT = 4 * 2**20


@dataclass(frozen=True)
class Image:
    repository: str
    tag: str
    digest: str  # of the index
    amd64_digest: str

    @property
    def reference(self) -> str:
        return f"{self.repository}:{self.tag}@{self.digest}"


@dataclass(frozen=True)
class Upstream:
    repository: str
    version: str
    commit: str
    compose_path: str
    compose_sha256: str


@dataclass(frozen=True)
class ImageLock:
    upstream: Upstream
    images: dict[str, Image]  # gms, system-update, kafka, mysql, opensearch
    sha256: str  # of the content, however the file was saved

    @classmethod
    def read(cls, path: Path = IMAGE_LOCK) -> "ImageLock":
        document = read_document(path, "image-lock")
        images = {role: Image(**image) for role, image in document["images"].items()}
        return cls(Upstream(**document["upstream"]), images, value_sha256(document))

    @property
    def official(self) -> bool:
        return is_reviewed(vars(self.upstream), {role: vars(image) for role, image in self.images.items()})


def is_reviewed(upstream: Mapping[str, str], images: Mapping[str, Mapping[str, str]]) -> bool:
    """Whether a lock, or a run, pins just what this gate's own lock does. A mirror's names do not matter."""
    reviewed = read_document(IMAGE_LOCK, "image-lock")
    return _pins(upstream, images) == _pins(reviewed["upstream"], reviewed["images"])


def _pins(upstream: Mapping[str, str], images: Mapping[str, Mapping[str, str]]) -> object:
    digests = {role: (image["digest"], image["amd64_digest"]) for role, image in images.items()}
    return digests, upstream["version"], upstream["commit"], upstream["compose_sha256"]


def read_document(path: Path, kind: str) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(_SIZE_LIMIT + 1)
        if len(data) > _SIZE_LIMIT:
            raise Code.LOCK_INVALID.error("the lock is larger than 4 MiB", file=str(path))
        document = json.loads(data, object_pairs_hook=refuse_repeated_keys)
    except OSError as error:
        raise Code.LOCK_INVALID.error(f"cannot read the lock: {error.strerror}", file=str(path)) from None
    except (ValueError, RecursionError) as error:
        raise Code.LOCK_INVALID.error(f"the lock is not JSON: {error}", file=str(path)) from None
    return decoded(document, CODECS[kind], Code.LOCK_INVALID, path)


def requirements_text(cli_lock: dict[str, Any]) -> str:
    """The CLI lock as a requirements file with hashes."""
    return "".join(
        f"{package['name']}=={package['version']}"
        + (f" ; {package['marker']}" if "marker" in package else "")
        + "".join(f" --hash=sha256:{digest}" for digest in package["sha256"])
        + "\n"
        for package in cli_lock["packages"]
    )
