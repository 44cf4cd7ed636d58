"""Get DataHub's own Compose file, and check it against the checksum in the lock."""

import codecs
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal

from gate.compose.locks import http
from gate.compose.locks.resolve import GITHUB_RAW, compose_file_url
from gate.compose.locks.sources import Sources
from gate.findings import Code, GateError
from gate.host.files import cache_folder, read_file, replace_file
from gate.lockfile import Upstream
from gate.text import sha256, value_sha256

SIZE_LIMIT = 2**20

Source = Literal["given", "cached", "downloaded"]


def load_compose_file(upstream: Upstream, given: Path | None) -> tuple[bytes, Source]:
    """Return the locked Compose file and where it came from: the given path, the cache or a download."""
    if given:
        data = read_given_file(given, upstream.compose_sha256)
        _require_checksum(data, upstream, str(given))
        return data, "given"
    sources = Sources.from_environment()
    uses_mirror = sources.github_raw != GITHUB_RAW
    if cached := read_cached_file(upstream) or read_cached_file(upstream, mirrored=uses_mirror):
        return cached, "cached"
    data = download_file(upstream, sources)
    _require_checksum(data, upstream, compose_file_url(upstream, sources.github_raw))
    cache_file(data, upstream, sources)
    return data, "downloaded"


def read_given_file(path: Path, checksum: str | None = None) -> bytes:
    """Return a user's copy of a Compose file. Unless it has this checksum, a BOM and CRLFs are removed."""
    data = read_file(path, SIZE_LIMIT, Code.UPSTREAM_CHECKSUM)
    if sha256(data) == checksum:
        return data
    return data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")  # Git or an editor may add them


def read_cached_file(upstream: Upstream, *, mirrored: bool = False) -> bytes | None:
    """Return the locked commit's Compose file if the gate has got it from GitHub, or from a mirror."""
    with suppress(OSError):
        data = _cache_path(upstream, mirrored).read_bytes()
        if sha256(data) == upstream.compose_sha256:
            return data
    return None


def cache_file(data: bytes, upstream: Upstream, sources: Sources) -> None:
    """Keep a downloaded Compose file for later runs, if the cache can be written to."""
    with suppress(OSError):
        replace_file(_cache_path(upstream, sources.github_raw != GITHUB_RAW), data)


def _cache_path(upstream: Upstream, mirrored: bool) -> Path:
    """Return a file's place in the cache, which also shows where the file came from.

    The checksum alone would let a lock pass off one release's file as another's. A mirror's file is kept
    apart, as only GitHub's is known to be DataHub's.
    """
    origin = "mirrored-" if mirrored else ""
    return cache_folder() / f"compose-{origin}{value_sha256(asdict(upstream))}.yml"


def _require_checksum(data: bytes, upstream: Upstream, origin: str) -> None:
    """Raise an error that names the file's origin unless the data has the locked checksum."""
    found = sha256(data)
    if found != upstream.compose_sha256:
        raise Code.UPSTREAM_CHECKSUM.error(
            f"{origin} is not the Compose file of DataHub {upstream.version}",
            expected=upstream.compose_sha256,
            observed=found,
        )


def download_file(upstream: Upstream, sources: Sources) -> bytes:
    """Download the Compose file at a commit, and report any failure as `upstream-unavailable`."""
    try:
        return http.get(compose_file_url(upstream, sources.github_raw), SIZE_LIMIT).content()
    except GateError as error:
        raise GateError(
            replace(found, code=Code.UPSTREAM_UNAVAILABLE, message=f"cannot download {found.message}")
            for found in error.findings
        ) from None
