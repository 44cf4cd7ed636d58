"""JSON over HTTP to the gate's own GMS: no redirect, no proxy, no credential, everything bounded.

It uses `http.client`, which knows none of those. A large file takes tens of thousands of small reads,
and each costs less than half of what it does through `requests`.
"""

import json
import re
import time
from collections import Counter, deque
from collections.abc import Mapping
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any

from gate._codes import Code, GateError
from gate._text import compact, shorten

REQUEST_SECONDS = 15.0

_ADDRESS = re.compile(r"http://(?:datahub-gms:8080|127\.0\.0\.1:([1-9][0-9]{0,4}))")


def is_own_address(url: str) -> bool:
    """The specification's two forms, and nothing else."""
    match = _ADDRESS.fullmatch(url)
    return match is not None and int(match[1] or 8080) <= 65535


class Unavailable(Exception):
    """No usable answer this time; a later attempt may get one."""

    def __init__(self, message: str, code: Code = Code.SERVER_DOWN) -> None:
        super().__init__(message)
        self.code = code


class Http:
    def __init__(self, url: str, body_limit: int) -> None:
        if not is_own_address(url):
            raise Code.TOPOLOGY.error(f"GMS must listen on 127.0.0.1 alone, not at {url}")
        self._address, self._body_limit = url.removeprefix("http://"), body_limit
        self._idle: deque[HTTPConnection] = deque()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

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
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = HTTPConnection(self._address, timeout=REQUEST_SECONDS)
        try:
            deadline = time.monotonic() + REQUEST_SECONDS
            with _ask(connection, target, headers, post) as response:
                body = self._read(response, target, deadline)
        except BaseException as error:
            connection.close()
            if isinstance(error, OSError | HTTPException):
                raise Unavailable(f"{_route(target)} got no answer: {error!r}") from None
            raise
        self._idle.append(connection)
        if response.status != 200:
            raise _status_error(target, response.status, body)
        return body

    def _read(self, response: HTTPResponse, target: str, deadline: float) -> bytes:
        body = bytearray()
        while chunk := response.read1(2**16):
            body += chunk
            if len(body) > self._body_limit:
                raise protocol_error(target, f"is larger than the limit of {self._body_limit:,} bytes")
            if time.monotonic() > deadline:
                raise Unavailable(f"the answer to {_route(target)} trickles in", Code.SERVER_PROTOCOL)
        if response.length:
            raise Unavailable(f"the answer to {_route(target)} was cut short")
        return bytes(body)


def _ask(connection: HTTPConnection, target: str, headers: Mapping[str, str], post: object) -> HTTPResponse:
    kept_alive = connection.sock is not None
    try:
        if post is None:
            connection.request("GET", target, headers=headers)
        else:
            connection.request(
                "POST", target, json.dumps(post).encode(), {**headers, "Content-Type": "application/json"}
            )
        return connection.getresponse()
    except ConnectionError:
        if not kept_alive:
            raise
    connection.close()  # the server had closed it while it was idle; every request here is a read
    return _ask(connection, target, headers, post)


def protocol_error(target: str, problem: str, **details: Any) -> GateError:
    return Code.SERVER_PROTOCOL.error(f"the answer to {_route(target)} {problem}", **details)


def _status_error(target: str, status: int, body: bytes) -> Exception:
    message = f"{_route(target)} answered {status}{_reason(body)}"
    if status >= 500:
        return Unavailable(message)
    if status in (400, 404, 414, 422, 431) and target != "/config":  # about a URN of the file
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


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(document := dict(pairs)) != len(pairs):
        [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"it holds the key {compact(shorten(repeated, 100))} twice")
    return document


def _refuse(constant: str) -> None:
    raise ValueError(f"it holds {constant}")
