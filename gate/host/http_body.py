"""Reads the body of an HTTP response as it arrives, on urllib3 1.26 as on 2."""

from collections.abc import Iterator
from typing import Any

import requests

_CHUNK_BYTES = 2**16


def iter_body(response: requests.Response, *, decompress: bool) -> Iterator[bytes]:
    """Yield whatever has arrived of a streamed body, so that the caller can check a deadline in between.

    `iter_content` would wait until a chunk is full. A body that is cut short raises urllib3's HTTPError.
    """
    raw: Any = response.raw
    if hasattr(raw, "read1"):
        while chunk := raw.read1(_CHUNK_BYTES, decode_content=decompress):
            yield chunk
        return
    # Some of the SDK's extras need an urllib3 before 2.2. It has no `read1`, but the response in it has.
    raw._fp.read = raw._fp.read1
    raw.enforce_content_length = True
    while (chunk := raw.read(_CHUNK_BYTES, decode_content=decompress)) or not raw.closed:
        yield chunk
