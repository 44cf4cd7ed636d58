"""The HTTP messages of the stand-in: requests, responses, and the errors that become responses."""

import json
import re
import secrets
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus

import msgspec

MAX_HEAD_BYTES = 32_768
MAX_BODY_BYTES = 64 * 2**20
TLS_HANDSHAKE = b"\x16"
CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]{1,16})(;.*)?\r?\n")
# Ends every answer with the status 501.
USE_REAL_SERVER = "To run on DataHub itself, use `gms-gate serve --real` or `pytest --gms real`."


class HttpError(Exception):
    """Ends a request with an error status and a message."""

    # Set where the route table cannot tell that the request is a write: GraphQL, or an unknown route.
    is_write = False

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class NotModelled(HttpError):
    """Ends a request with HTTP 501, because the stand-in cannot know DataHub's answer and must not guess."""

    operation = ""  # the GraphQL operation that was asked for, if any

    def __init__(self, what: str, *, is_write: bool = False) -> None:
        super().__init__(501, f"the stand-in does not model {what}")
        self.is_write = is_write


def parse_content_length(headers: dict[str, str]) -> int:
    """Return the body's declared length, or 0. Raise HttpError if its framing is invalid or too large."""
    declared = headers.get("content-length", "0")
    if headers.get("transfer-encoding", "chunked").lower() != "chunked" or not declared.isdecimal():
        raise HttpError(411, "a request's body needs a Content-Length, or chunks")
    length = int(declared[:20])  # `int` refuses thousands of digits.
    require_body_within_limit(length)
    return length


def require_body_within_limit(length: int) -> None:
    """Raise HTTP 413 if a body of this length is too large."""
    if length > MAX_BODY_BYTES:
        raise HttpError(413, f"a request's body is over the limit of {MAX_BODY_BYTES // 2**20} MiB")


def to_json(document: object) -> bytes:
    """Encode a value as JSON. Keys are sorted, because GMS does not keep their order either."""
    try:
        return msgspec.json.encode(document, order="deterministic")
    except UnicodeEncodeError:  # Half a surrogate pair can only be written as an escape.
        return json.dumps(document, sort_keys=True).encode()


@dataclass(frozen=True)
class Request:
    """A parsed request. `path` and `query` are still percent-encoded, and header names are lower case."""

    method: str
    path: str
    query: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""


@dataclass(frozen=True)
class Received:
    """The raw bytes of one request, which may have been cut off."""

    head: bytes  # the request line, with its path and query still percent-encoded, and every header
    body: bytes  # without the framing of chunks
    content_encoding: str = ""

    def parts(self) -> list[bytes]:
        """Return the request's raw head and body, and the body after undoing each layer of compression."""
        parts = [self.head, self.body]
        encodings = [name for name in self.content_encoding.split(",") if name]
        for _ in encodings:
            if unpacked := _decompress(parts[-1]):
                parts.append(unpacked)
        return parts


def _decompress(data: bytes) -> bytes:
    """Decompress gzip, zlib or bare deflate data, up to `MAX_BODY_BYTES`. Other data gives no bytes."""
    for window in (zlib.MAX_WBITS | 32, -zlib.MAX_WBITS):  # gzip or zlib by its header, then bare deflate
        with suppress(zlib.error):
            return zlib.decompressobj(window).decompress(data, MAX_BODY_BYTES)
    return b""


@dataclass(frozen=True)
class Response:
    """A response that has not been sent yet."""

    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""

    @classmethod
    def json(cls, document: object, status: int = 200) -> "Response":
        """Build a response whose body is this value as JSON."""
        return cls(status, {"Content-Type": "application/json"}, to_json(document))

    @classmethod
    def error(cls, status: int, message: str) -> "Response":
        """Build an error response for both APIs: Rest.li's clients read `message`, and OpenAPI's `error`."""
        return cls.json({"status": status, "error": HTTPStatus(status).phrase, "message": message}, status)

    def with_header(self, name: str, value: str) -> "Response":
        """Return a copy that also has this header."""
        return Response(self.status, {**self.headers, name: value}, self.body)

    def with_trace_id(self, trace_id: str) -> "Response":
        """Return a copy whose `traceparent` header names this trace."""
        return self.with_header("traceparent", f"00-{trace_id}-{secrets.token_hex(8)}-01")

    def encode(self) -> bytes:
        """Return the bytes to send. Content-Length is added unless `headers` has one."""
        headers = {"Content-Length": str(len(self.body)), **self.headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        head = f"HTTP/1.1 {self.status} {HTTPStatus(self.status).phrase}\r\n{lines}\r\n"
        return head.encode("latin-1") + self.body
