"""Say which DataHub a run met, and whether its images were the official ones, from the facts in its summary.

Only the lock and the Docker engine's own records are used. What the server says about itself plays no part.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

StackFacts = Mapping[str, Any]  # the value of `stack` in summary.json

# The names under which an engine may list an image of the default registry. Podman spells them out.
_DEFAULT_REGISTRY_PREFIXES = ("docker.io/library/", "docker.io/")


@dataclass(frozen=True)
class Target:
    """Names the DataHub release and the platform of a run's stack."""

    release: str  # the lock's tag, such as v1.6.0
    platform: str | None  # such as linux/arm64; None if preflight found no engine that can run the stack

    def __str__(self) -> str:
        return f"DataHub {self.release}" + (f" on {self.platform}" if self.platform else "")


SPECIFIED_TARGET = Target("v1.7.0", "linux/amd64")


def get_target(stack: StackFacts | None) -> Target | None:
    """Return the release and the platform of a run, or None if it used no Compose stack."""
    return Target(stack["upstream"]["version"], stack["platform"]) if stack else None


def group_by_target(summaries: Iterable[Mapping[str, Any]]) -> dict[Target | None, list[Mapping[str, Any]]]:
    """Return the summaries of these runs by their release and platform, oldest release first."""
    groups: dict[Target | None, list[Mapping[str, Any]]] = {}
    for summary in summaries:
        groups.setdefault(get_target(summary["stack"]), []).append(summary)
    return {target: groups[target] for target in sorted(groups, key=_sort_key)}


def _sort_key(target: Target | None) -> tuple[list[tuple[int, str]], str]:
    """Return a key that orders releases by their numbers, so that v1.10 follows v1.9."""
    numbers = re.findall(r"\d+", target.release) if target else []
    return [(len(number), number) for number in numbers], str(target)


def is_specified(stack: StackFacts) -> bool:
    """Return whether a stack is the one of the specification: the reviewed lock's images, on linux/amd64."""
    return bool(stack["reviewed"]) and stack["platform"] == SPECIFIED_TARGET.platform


def is_official(stack: StackFacts) -> bool:
    """Return whether a stack is shown to be DataHub's own.

    It is if its lock has the reviewed digests, wherever they were pulled from. No other digests count for
    that release. For another release, the Compose file must be its own, and every image must have the tag
    that this file gives it and come from the official repository of its role.
    """
    if stack["reviewed"]:
        return True
    if stack["upstream"]["version"] == SPECIFIED_TARGET.release:
        return False
    if stack["lock"] is None or not _has_own_compose_file(stack):
        return False
    return all(
        image.get("compose_tag") == image["tag"] and _came_from_official_repository(role, image)
        for role, image in stack["images"].items()
    )


def is_official_repository(role: str, repository: str) -> bool:
    """Return whether a repository is the one that the reviewed lock names for this role."""
    return bool(_without_default_registry(repository) == _read_reviewed_lock()["images"][role]["repository"])


def _came_from_official_repository(role: str, image: Mapping[str, Any]) -> bool:
    """Return whether the lock names an image's official repository, and the engine got the image there."""
    reference = _without_default_registry(f"{image['repository']}@{image['digest']}")
    known_as = map(_without_default_registry, image.get("repo_digests", ()))
    return is_official_repository(role, image["repository"]) and reference in known_as


def _has_own_compose_file(stack: StackFacts) -> bool:
    """Return whether the Compose file is the one that DataHub's repository has at the locked commit.

    A lock may state any checksum, so the gate must have downloaded the file itself.
    """
    upstream = stack["lock"]["upstream"]
    reviewed = _read_reviewed_lock()["upstream"]
    is_in_its_place = all(upstream[key] == reviewed[key] for key in ("repository", "compose_path"))
    return is_in_its_place and bool(stack["compose_downloaded"])


def _without_default_registry(reference: str) -> str:
    """Return an image reference as Docker shows it, such as `mysql@...` for `docker.io/library/mysql@...`."""
    for prefix in _DEFAULT_REGISTRY_PREFIXES:
        if reference.startswith(prefix):
            return reference.removeprefix(prefix)
    return reference


@cache
def _read_reviewed_lock() -> Mapping[str, Any]:
    """Return the image lock that ships with the gate, which names the official repositories."""
    from gate.lockfile import ImageLock  # `history` does not need it, and must start quickly

    return ImageLock.read().document
