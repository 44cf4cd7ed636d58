"""Make the image lock of a DataHub release for which the gate ships none, and keep it in the cache.

The release is resolved once, so later runs use the same digests and need no network for them.
"""

import json
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from gate.compose import upstream as compose_files
from gate.compose.locks.resolve import find_commit, resolve_image
from gate.compose.locks.sources import Sources
from gate.compose.topology import ROLES
from gate.findings import Code, GateError
from gate.host.files import cache_folder, replace_file
from gate.host.schemas import find_problems
from gate.lockfile import Image, ImageLock, read_lock
from gate.release import SUPPORTED_RANGE, Release
from gate.text import canonical, sha256, value_sha256
from gate.values import value_or_none

# Compose's `${NAME}`, `${NAME:-default}` and `${NAME:?message}`, the innermost first.
_VARIABLE = re.compile(r"\$\{(\w+)(?::?-([^${}]*)|:?\?[^${}]*)?\}")
_TAGGED_IMAGE = re.compile(r"([a-z0-9][a-z0-9._/:-]*):(\w[\w.-]{0,127})", re.ASCII)


@dataclass(frozen=True)
class ResolvedLock:
    """Holds an image lock that the gate made itself, and that nobody has reviewed."""

    lock: ImageLock
    resolved_at: str
    file: Path  # where the cache keeps it


def load_release_lock(release: Release, sources: Sources, given_compose: Path | None) -> ResolvedLock:
    """Return a release's lock from the cache, or resolve it if the cache has no sound one.

    `given_compose` stands in for the release's Compose file. Raise a usage error if the release has no tag.
    """
    given = compose_files.read_given_file(given_compose) if given_compose else None
    # A mirror or a given file may lead to other digests, so each gets a lock of its own.
    request = {
        "release": release.tag,
        "sources": asdict(sources),
        "given_compose_sha256": None if given is None else sha256(given),
    }
    file = cache_folder() / f"lock-{release.tag}-{value_sha256(request)[:16]}.json"
    entry = _read_cache_entry(file, request)
    if entry is None:
        document = _resolve(release, sources, given)
        entry = {
            "schema_version": 1,
            "request": request,
            "resolved_at": f"{datetime.now(timezone.utc):%Y-%m-%dT%H:%M:%SZ}",
            "lock": document,
            "lock_sha256": value_sha256(document),
        }
        # Parallel runs may each resolve the release. Each uses its own result, and the last one is kept.
        with suppress(OSError):  # the cache may be read-only
            replace_file(file, canonical(entry))
    lock = replace(ImageLock.from_document(entry["lock"]), resolved=True)
    return ResolvedLock(lock, entry["resolved_at"], file)


def _read_cache_entry(file: Path, request: dict[str, Any]) -> dict[str, Any] | None:
    """Return the cached result of a request, or None if it is absent, damaged or of an unknown format."""
    try:
        entry = read_lock(file, "resolved-lock")
    except GateError:
        return None
    is_sound = entry["request"] == request and entry["lock_sha256"] == value_sha256(entry["lock"])
    return entry if is_sound else None


def _resolve(release: Release, sources: Sources, given: bytes | None) -> dict[str, Any]:
    """Look up a release's commit, Compose file and image digests, and return them as an image lock."""
    reviewed = ImageLock.read().upstream  # it names DataHub's repository, and the Compose file's path there
    commit = find_commit(reviewed.repository, release.tag, sources.github)
    if commit is None:
        raise Code.USAGE.error(
            f"DataHub {release.tag} is unknown: {reviewed.repository} has no such tag; {SUPPORTED_RANGE}"
        )
    upstream = replace(reviewed, version=release.tag, commit=commit)
    data = compose_files.download_file(upstream, sources) if given is None else given
    upstream = replace(upstream, compose_sha256=sha256(data))
    try:
        named = find_images(data, release)
    except ValueError as error:
        code = Code.UPSTREAM_UNAVAILABLE if given is None else Code.USAGE
        raise code.error(f"cannot lock DataHub {release.tag}: its Compose file {error}") from None
    if given is None:
        compose_files.cache_file(data, upstream, sources)

    images = {}
    for role, (repository, tag) in named.items():
        unresolved = Image(sources.name_in_mirror(repository), tag, digest="", amd64_digest="")
        images[role] = asdict(resolve_image(unresolved, sources.docker_hub))
    document = {"schema_version": 1, "upstream": asdict(upstream), "images": images}
    if problems := find_problems(document, "image-lock"):
        raise Code.REGISTRY_FAILED.error(f"what was resolved cannot be locked: {problems[0]}")
    return document


def find_images(compose_file: bytes, release: Release) -> dict[str, tuple[str, str]]:
    """Return the repository and the tag that a release's Compose file names for each role.

    Raise a ValueError whose message continues the words "its Compose file".
    """
    from ruamel.yaml import YAML  # a run on the reviewed lock does not pay for this import
    from ruamel.yaml.error import YAMLError

    try:
        content = YAML(typ="safe", pure=True).load(compose_file)
    except (YAMLError, ValueError, RecursionError):
        raise ValueError("is not YAML") from None
    images = {}
    for service, role in ROLES.items():
        written = value_or_none(content, "services", service, "image")
        if not isinstance(written, str):
            raise ValueError(f"has no service `{service}` with an image")
        match = _TAGGED_IMAGE.fullmatch(_interpolate(written, release))
        if not match:
            raise ValueError(f"names no tagged image for `{service}`: {json.dumps(written[:200])}")
        images[role] = match[1], match[2]
    return images


def _interpolate(text: str, release: Release) -> str:
    """Fill in a Compose value as Compose would if only DATAHUB_VERSION were set."""

    def value_of(variable: re.Match[str]) -> str:
        return release.tag if variable[1] == "DATAHUB_VERSION" else variable[2] or ""

    for _ in range(5):  # a default may itself be a variable
        text = _VARIABLE.sub(value_of, text)
    return text
