"""JSON over HTTP to the gate's own GMS: no redirect, no proxy, no credential, everything bounded."""

import json
import re
import time
from collections.abc import Mapping
from typing import Any

import requests
import urllib3

from gate._codes import Code, GateError
from gate._text import compact, shorten

CONNECTIONS = 4
REQUEST_SECONDS = 15.0

_ADDRESS = re.compile(r"http://(?:datahub-gms:8080|127\.0\.0\.1:([1-9][0-9]{0,4}))")


def is_own_address(url: str) -> bool:
    """The specification's two forms, and nothing else."""
    match = _ADDRESS.fullmatch(url)
    return match is not None and int(match[1] or 8080) <= 65535


class Unavailable(Exception):
    """No usable answer this time; a later attempt may get one."""

    def __init__(self, message: str, code: Code = Code.SERVER_DOWN, status: int | None = None) -> None:
        super().__init__(message)
        self.code, self.status = code, status


class Http:
    def __init__(self, url: str, body_limit: int) -> None:
        if not is_own_address(url):
            raise Code.TOPOLOGY.error(f"GMS must listen on 127.0.0.1 alone, not at {url}")
        self.url, self._body_limit = url, body_limit
        # The bare adapter, not a session: it knows no environment, .netrc, cookie or redirect.
        self._adapter = requests.adapters.HTTPAdapter(pool_connections=1, pool_maxsize=CONNECTIONS)

    def close(self) -> None:
        self._adapter.close()

    def json(self, target: str, headers: Mapping[str, str] = {}, post: object = None) -> dict[str, Any]:
        body = self.body(target, headers, post)
        try:
            document = json.loads(body, object_pairs_hook=_unique_keys, parse_constant=_refuse)
        except (ValueError, RecursionError) as error:
            raise protocol_error(target, f"is not sound JSON: {error}") from None
        if not isinstance(document, dict):
            raise protocol_error(target, "is not a JSON object")
        return document

    def body(self, target: str, headers: Mapping[str, str] = {}, post: object = None) -> bytes:
        """The body of a 200. `target` is sent as it stands, so the caller encodes it exactly once."""
        request = requests.PreparedRequest()
        request.method, request.url = "GET" if post is None else "POST", self.url + target
        request.headers = requests.structures.CaseInsensitiveDict({"Accept-Encoding": "identity", **headers})
        if post is not None:
            request.body = json.dumps(post).encode()
            request.headers.update(
                {"Content-Type": "application/json", "Content-Length": str(len(request.body))}
            )
        deadline = time.monotonic() + REQUEST_SECONDS
        try:
            with self._adapter.send(request, stream=True, timeout=REQUEST_SECONDS) as response:
                body = self._read(response, target, deadline)
        except (requests.RequestException, urllib3.exceptions.HTTPError, OSError) as error:
            raise Unavailable(f"{_route(target)} got no answer: {_innermost(error)}") from None
        if response.status_code != 200:
            raise _status_error(target, response.status_code, body)
        return body

    def _read(self, response: requests.Response, target: str, deadline: float) -> bytes:
        body = bytearray()
        while chunk := response.raw.read1(2**16, decode_content=False):
            body += chunk
            if len(body) > self._body_limit:
                raise protocol_error(target, f"is larger than the limit of {self._body_limit:,} bytes")
            if time.monotonic() > deadline:
                raise Unavailable(f"the answer to {_route(target)} trickles in", Code.SERVER_PROTOCOL)
        response.content  # noqa: B018 - marks the body as read, so that the connection is kept alive
        return bytes(body)


def protocol_error(target: str, problem: str, **details: Any) -> GateError:
    return Code.SERVER_PROTOCOL.error(f"the answer to {_route(target)} {problem}", **details)


def _status_error(target: str, status: int, body: bytes) -> Exception:
    message = f"{_route(target)} answered {status}{_reason(body)}"
    if status >= 500:
        return Unavailable(message, status=status)
    if status in (400, 404, 414, 422, 431):  # about what was asked for
        return Code.READ_REFUSED.error(message)
    return Code.SERVER_PROTOCOL.error(
        message + ("; redirects are not followed" if status // 100 == 3 else "")
    )


def _reason(body: bytes) -> str:
    """Rest.li's own message, and never the rest of the body."""
    try:
        message = json.loads(body)["message"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return ""
    return f": {message}" if isinstance(message, str) else ""


def _route(target: str) -> str:
    return re.sub(r"^(/entitiesV2)/.*|\?.*", r"\1", target)


def _innermost(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return str(error) or type(error).__name__


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(document := dict(pairs)) != len(pairs):
        seen: set[str] = set()
        repeated = next(key for key, _ in pairs if key in seen or seen.add(key))  # type: ignore[func-returns-value]
        raise ValueError(f"it holds the key {compact(shorten(repeated, 100))} twice")
    return document


def _refuse(constant: str) -> None:
    raise ValueError(f"it holds {constant}")
