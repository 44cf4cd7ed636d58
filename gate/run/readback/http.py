"""JSON over HTTP to the gate's own GMS: no redirect, no proxy, no credential, everything bounded."""

import json
import re
import time
from collections.abc import Mapping
from typing import Any

import requests
import urllib3

from gate.findings import Code, GateError
from gate.text import refuse_repeated_keys

REQUEST_SECONDS = 15.0

_ADDRESS = re.compile(r"http://(?:datahub-gms:8080|127\.0\.0\.1:([1-9][0-9]{0,4}))")
_ABOUT_A_URN = 400, 404, 414, 422, 431


def is_own_address(url: str) -> bool:
    """The specification's two forms, and nothing else."""
    match = _ADDRESS.fullmatch(url)
    return match is not None and int(match[1] or 8080) <= 65535


class Unavailable(Exception):
    """No usable answer this time; a later attempt may get one."""

    def __init__(self, message: str, code: Code = Code.SERVER_DOWN) -> None:
        super().__init__(message)
        self.code = code


class ServerError(Unavailable):
    """A 5xx, which is also how GMS answers a URN that it cannot parse."""


class _HungUp(Unavailable):
    pass


class _PlainSession(requests.Session):
    def __init__(self) -> None:
        super().__init__()
        self.trust_env = False  # no proxy and no .netrc

    def get_redirect_target(self, resp: requests.Response) -> None:
        """Even when it does not follow a redirect, requests would read its whole body."""


class Http:
    def __init__(self, url: str, body_limit: int) -> None:
        if not is_own_address(url):
            raise Code.TOPOLOGY.error(f"GMS must listen on 127.0.0.1 alone, not at {url}")
        self._url, self._body_limit = url, body_limit
        self._session = _PlainSession()

    def close(self) -> None:
        self._session.close()

    def json(self, target: str, headers: Mapping[str, str] = {}, post: object = None) -> Any:
        body = self.body(target, headers, None if post is None else json.dumps(post).encode())
        try:
            return _DECODER.decode(body.decode(errors="surrogatepass"))
        except (ValueError, RecursionError) as error:
            raise protocol_error(target, f"is not sound JSON: {error}") from None

    def body(self, target: str, headers: Mapping[str, str] = {}, post: bytes | None = None) -> bytes:
        """The body of a 200. It must be a read, since it may be asked for twice."""
        try:
            status, body = self.exchange(target, headers, post)
        except _HungUp:  # probably on a connection that had been idle
            status, body = self.exchange(target, headers, post)
        if status != 200:
            raise _status_error(target, status, body)
        return body

    def exchange(self, target: str, headers: Mapping[str, str], post: bytes | None) -> tuple[int, bytes]:
        """One request's status and body. `target` is sent as it stands, so the caller encodes it."""
        # Prepared by hand: `Session.request` would quote the target again, and double the cost of a read.
        request = requests.PreparedRequest()
        request.method, request.url = "GET" if post is None else "POST", self._url + target
        request.prepare_headers(headers if post is None else {**headers, "Content-Type": "application/json"})
        request.prepare_body(post, None)
        deadline = time.monotonic() + REQUEST_SECONDS
        try:
            with self._session.send(
                request, timeout=REQUEST_SECONDS, stream=True, allow_redirects=False, proxies={}
            ) as response:
                return response.status_code, self._read(response, target, deadline)
        except requests.RequestException as error:
            kind = Unavailable if isinstance(error, requests.Timeout) else _HungUp
            raise kind(f"{_route(target)} got no answer: {_first_cause(error)!r}") from None
        except urllib3.exceptions.HTTPError:
            raise Unavailable(f"the answer to {_route(target)} was cut short") from None

    def _read(self, response: requests.Response, target: str, deadline: float) -> bytes:
        body = bytearray()
        while chunk := response.raw.read1(2**16):
            body += chunk
            if len(body) > self._body_limit:
                raise protocol_error(target, f"is larger than the limit of {self._body_limit:,} bytes")
            if time.monotonic() > deadline:
                raise Unavailable(f"the answer to {_route(target)} trickles in", Code.SERVER_PROTOCOL)
        return bytes(body)


def protocol_error(target: str, problem: str, **details: Any) -> GateError:
    return Code.SERVER_PROTOCOL.error(f"the answer to {_route(target)} {problem}", **details)


def _status_error(target: str, status: int, body: bytes) -> Exception:
    message = f"{_route(target)} answered {status}{_reason(body)}"
    if status >= 500:
        return ServerError(message)
    if status in _ABOUT_A_URN and target != "/config":
        return Code.READ_REFUSED.error(message)
    if 300 <= status < 400:
        message += "; redirects are not followed"
    return Code.SERVER_PROTOCOL.error(message)


def _reason(body: bytes) -> str:
    """Rest.li's own message, and never the rest of the body."""
    try:
        message = json.loads(body)["message"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return ""
    return f": {message}" if isinstance(message, str) else ""


def _first_cause(error: BaseException) -> BaseException:
    """The socket's own error, which the libraries wrap in their addresses and the whole target."""
    while error.__context__:
        error = error.__context__
    return error


def _route(target: str) -> str:
    """The path without the URN, which a finding names by itself."""
    path = target.partition("?")[0]
    return "/entitiesV2" if path.startswith("/entitiesV2/") else path


def _refuse(constant: str) -> None:
    raise ValueError(f"it holds {constant}")


_DECODER = json.JSONDecoder(object_pairs_hook=refuse_repeated_keys, parse_constant=_refuse)
