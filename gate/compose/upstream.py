"""DataHub's own Compose file, by checksum: given, cached or downloaded."""

import codecs
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from gate.compose.locks import http
from gate.compose.locks.github import GITHUB_RAW
from gate.findings import Code, GateError
from gate.host.files import cache_folder, read_file
from gate.lockfile import Upstream
from gate.text import sha256

SIZE_LIMIT = 2**20

Source = Literal["given", "cached", "downloaded"]


def compose_file(upstream: Upstream, given: Path | None) -> tuple[bytes, Source]:
    if given:
        data = read_file(given, SIZE_LIMIT, Code.UPSTREAM_CHECKSUM)
        if sha256(data) != upstream.compose_sha256:  # a checkout or an editor may have changed only this
            data = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
        return _checked(data, upstream, str(given)), "given"
    with suppress(OSError):
        if sha256(data := _cached(upstream).read_bytes()) == upstream.compose_sha256:
            return data, "cached"
    url = f"{GITHUB_RAW}/{upstream.repository}/{upstream.commit}/{upstream.compose_path}"
    data = _checked(_download(url), upstream, url)
    with suppress(OSError):  # a torn copy fails its checksum next time, and is replaced
        _cached(upstream).write_bytes(data)
    return data, "downloaded"


def _cached(upstream: Upstream) -> Path:
    return cache_folder() / f"compose-{upstream.compose_sha256}.yml"


def _checked(data: bytes, upstream: Upstream, place: str) -> bytes:
    if (found := sha256(data)) != upstream.compose_sha256:
        raise Code.UPSTREAM_CHECKSUM.error(
            f"{place} is not the Compose file of DataHub {upstream.version}",
            expected=upstream.compose_sha256,
            observed=found,
        )
    return data


def _download(url: str) -> bytes:
    try:
        return http.get(url, SIZE_LIMIT).content()
    except GateError as error:
        raise GateError(
            replace(found, code=Code.UPSTREAM_UNAVAILABLE, message=f"cannot download {found.message}")
            for found in error.findings
        ) from None
