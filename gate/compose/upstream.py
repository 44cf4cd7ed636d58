"""Get DataHub's own Compose file, and check it against the checksum in the lock."""

import codecs
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from gate.compose.locks import http
from gate.compose.locks.resolve import GITHUB_RAW
from gate.findings import Code, GateError
from gate.host.files import cache_folder, read_file
from gate.lockfile import Upstream
from gate.text import sha256

SIZE_LIMIT = 2**20

Source = Literal["given", "cached", "downloaded"]


def load_compose_file(upstream: Upstream, given: Path | None) -> tuple[bytes, Source]:
    """Return the locked Compose file and where it came from: the given path, the cache or a download."""
    if given:
        data = read_file(given, SIZE_LIMIT, Code.UPSTREAM_CHECKSUM)
        if sha256(data) != upstream.compose_sha256:  # Git or an editor may have added a BOM or CRLFs
            data = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
        _require_checksum(data, upstream, str(given))
        return data, "given"
    if cached := read_cached_file(upstream):
        return cached, "cached"
    url = f"{GITHUB_RAW}/{upstream.repository}/{upstream.commit}/{upstream.compose_path}"
    data = _download(url)
    _require_checksum(data, upstream, url)
    with suppress(OSError):  # a partly written copy fails its checksum next time, and is replaced
        _cache_path(upstream).write_bytes(data)
    return data, "downloaded"


def read_cached_file(upstream: Upstream) -> bytes | None:
    """Return the locked Compose file if the gate has downloaded it before, and otherwise None."""
    with suppress(OSError):
        data = _cache_path(upstream).read_bytes()
        if sha256(data) == upstream.compose_sha256:
            return data
    return None


def _cache_path(upstream: Upstream) -> Path:
    return cache_folder() / f"compose-{upstream.compose_sha256}.yml"


def _require_checksum(data: bytes, upstream: Upstream, origin: str) -> None:
    """Raise an error that names the file's origin unless the data has the locked checksum."""
    found = sha256(data)
    if found != upstream.compose_sha256:
        raise Code.UPSTREAM_CHECKSUM.error(
            f"{origin} is not the Compose file of DataHub {upstream.version}",
            expected=upstream.compose_sha256,
            observed=found,
        )


def _download(url: str) -> bytes:
    """Download a file, and report any failure as `upstream-unavailable`."""
    try:
        return http.get(url, SIZE_LIMIT).content()
    except GateError as error:
        raise GateError(
            replace(found, code=Code.UPSTREAM_UNAVAILABLE, message=f"cannot download {found.message}")
            for found in error.findings
        ) from None
