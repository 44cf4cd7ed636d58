"""DataHub's own Compose file, by checksum: given, cached or downloaded."""

import codecs
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import requests
import urllib3

from gate._codes import Code
from gate._formats.locks import Upstream
from gate._host.background import check_cancelled
from gate._host.files import read_file
from gate._host.paths import cache_folder
from gate._locks.github import GITHUB_RAW
from gate._text import sha256

DOWNLOAD_SECONDS = 60
SIZE_LIMIT = 2**20
_SILENCE_SECONDS = 15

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
    """Stops just past the size limit, where the checksum cannot match."""
    deadline, data = time.monotonic() + DOWNLOAD_SECONDS, b""
    try:
        # An `auth` that adds nothing keeps .netrc out, while proxy and certificate settings still apply.
        with requests.get(
            url, auth=lambda request: request, timeout=_SILENCE_SECONDS, stream=True, allow_redirects=False
        ) as response:
            if response.status_code != 200:
                raise OSError(f"HTTP {response.status_code}")
            while len(data) <= SIZE_LIMIT and (chunk := response.raw.read1(2**16, decode_content=True)):
                check_cancelled()
                if time.monotonic() > deadline:
                    raise OSError(f"not finished after {DOWNLOAD_SECONDS} s")
                data += chunk
    except (OSError, urllib3.exceptions.HTTPError) as error:
        raise Code.UPSTREAM_UNAVAILABLE.error(f"cannot download {url}", output=str(error)) from None
    return data
