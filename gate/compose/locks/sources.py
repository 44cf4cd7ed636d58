"""Say where DataHub's tags, Compose files and images come from: the public hosts, or the user's mirrors."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from gate.compose.locks import http
from gate.compose.locks.resolve import DOCKER_HUB, GITHUB, GITHUB_RAW, docker_hub_path
from gate.findings import Code
from gate.host.schemas import find_problems
from gate.lockfile import ImageLock


@dataclass(frozen=True)
class Sources:
    """Holds the three addresses that `lock-refresh` takes as flags, and every other command as variables."""

    github: str = GITHUB
    github_raw: str = GITHUB_RAW
    docker_hub: str = DOCKER_HUB

    @classmethod
    def from_environment(cls) -> "Sources":
        """Read GMS_GATE_GITHUB, GMS_GATE_GITHUB_RAW and GMS_GATE_DOCKER_HUB, or raise a usage error."""
        return cls(
            github=_read_address("GMS_GATE_GITHUB", GITHUB),
            github_raw=_read_address("GMS_GATE_GITHUB_RAW", GITHUB_RAW),
            docker_hub=_read_address("GMS_GATE_DOCKER_HUB", DOCKER_HUB),
        )

    def name_in_mirror(self, repository: str) -> str:
        """Return the name under which Docker pulls a repository of Docker Hub from the mirror, if any."""
        path = docker_hub_path(repository)
        if path is None or self.docker_hub == DOCKER_HUB:
            return repository
        return f"{self.docker_hub.partition('://')[2]}/{path}"

    def redirect_to_mirror(self, lock: ImageLock) -> ImageLock:
        """Return a lock of the same digests, whose images of Docker Hub are pulled from the mirror."""
        if self.docker_hub == DOCKER_HUB:
            return lock
        images = {
            role: image | {"repository": self.name_in_mirror(image["repository"])}
            for role, image in lock.document["images"].items()
        }
        document = lock.document | {"images": images}
        if problems := find_problems(document, "image-lock"):
            raise Code.USAGE.error(f"GMS_GATE_DOCKER_HUB cannot begin the name of an image: {problems[0]}")
        return ImageLock.from_document(document)


def _read_address(variable: str, default: str) -> str:
    """Return the address in an environment variable. A wrong one is not quoted: it may hold a password."""
    address = os.environ.get(variable, "").rstrip("/") or default
    if not _is_plain_address(address) or not http.is_secure(address):
        raise Code.USAGE.error(
            f"{variable} must be an https:// address, or http:// on loopback, without a login or a query"
        )
    return address


def _is_plain_address(address: str) -> bool:
    """Return whether a URL has a host, and beside it at most a scheme, a port and a path."""
    try:
        parts = urlsplit(address)
        return bool(parts.hostname) and parts.port != 0 and not set(address) & set("@?# \t\r\n")
    except ValueError:
        return False
