"""Exchanges JSON with the gate's own GMS, with no redirect, proxy or credential, and within fixed limits."""

import json
import re
import time
from collections.abc import Mapping
from typing import Any

import requests
import urllib3

from gate.findings import Code, GateError
from gate.host.http_body import iter_body
from gate.text import refuse_repeated_keys

REQUEST_SECONDS = 15.0

_OWN_ADDRESS = re.compile(r"http://(?:datahub-gms:8080|127\.0\.0\.1:([1-9][0-9]{0,4}))")
_STATUSES_THAT_REFUSE_A_URN = 400, 404, 414, 422, 431


def is_own_address(url: str) -> bool:
    """Return whether a URL is http://127.0.0.1:PORT or http://datahub-gms:8080.

    These are the only addresses at which the gate talks to a GMS.
    """
    match = _OWN_ADDRESS.fullmatch(url)
    return match is not None and int(match[1] or 8080) <= 65535


class Unavailable(Exception):
    """The server gave no usable answer this time, but a later attempt may get one."""

    def __init__(self, message: str, code: Code = Code.SERVER_DOWN) -> None:
        super().__init__(message)
        self.code = code  # of the finding to report if no later attempt succeeds


class ServerError(Unavailable):
    """The server answered with a 5xx, which is also how GMS answers a URN that it cannot parse."""


class _ConnectionFailed(Unavailable):
    """The connection was refused or closed before an answer began."""


class _PlainSession(requests.Session):
    """A session that ignores the user's proxies and .netrc, and does not see redirects."""

    def __init__(self) -> None:
        super().__init__()
        self.trust_env = False

    def get_redirect_target(self, resp: requests.Response) -> None:
        """Return None, so that `requests` never treats a response as a redirect.

        Otherwise it reads the whole body of a redirect, even if it does not follow it.
        """


class Http:
    """An HTTP client for one of the gate's own servers, which refuses a body of over `body_limit` bytes.

    Each method takes a `target`, which is a path with its query, and sends a POST if `post` is given.
    """

    def __init__(self, url: str, body_limit: int) -> None:
        if not is_own_address(url):
            raise Code.TOPOLOGY.error(f"GMS must listen on 127.0.0.1 alone, not at {url}")
        self._url = url
        self._body_limit = body_limit
        self._session = _PlainSession()

    def close(self) -> None:
        """Close the open connections."""
        self._session.close()

    def fetch_json(self, target: str, headers: Mapping[str, str] = {}, post: object = None) -> Any:
        """GET a path, or POST `post` to it as JSON, and return the response's parsed JSON.

        Raise unless the status is 200. A repeated key, NaN or Infinity in the response is a protocol error.
        """
        body = self.fetch_body(target, headers, None if post is None else json.dumps(post).encode())
        try:
            return _STRICT_DECODER.decode(body.decode(errors="surrogatepass"))
        except (ValueError, RecursionError) as error:
            raise protocol_error(target, f"is not valid JSON: {error}") from None

    def fetch_body(self, target: str, headers: Mapping[str, str] = {}, post: bytes | None = None) -> bytes:
        """GET a path, or POST `post` to it, and return the response's body. Raise unless the status is 200.

        The request is sent once more if the connection fails, so it must not change anything on the server.
        """
        try:
            status, body = self.send(target, headers, post)
        except _ConnectionFailed:  # the server probably closed a connection that had been idle
            status, body = self.send(target, headers, post)
        if status != 200:
            raise _build_status_error(target, status, body)
        return body

    def send(self, target: str, headers: Mapping[str, str], post: bytes | None) -> tuple[int, bytes]:
        """Send one request, and return the answer's status and body. The caller must URL-encode `target`."""
        # Prepared by hand: `Session.request` would quote the target again, and double the cost of a read.
        request = requests.PreparedRequest()
        request.method = "GET" if post is None else "POST"
        request.url = self._url + target
        request.prepare_headers(headers if post is None else {**headers, "Content-Type": "application/json"})
        request.prepare_body(post, None)
        deadline = time.monotonic() + REQUEST_SECONDS
        try:
            with self._session.send(
                request, timeout=REQUEST_SECONDS, stream=True, allow_redirects=False, proxies={}
            ) as response:
                return response.status_code, self._read_body(response, target, deadline)
        except requests.RequestException as error:
            error_type = Unavailable if isinstance(error, requests.Timeout) else _ConnectionFailed
            raise error_type(f"{_get_route(target)} got no answer: {_get_root_cause(error)!r}") from None
        except urllib3.exceptions.HTTPError:
            raise Unavailable(f"the answer to {_get_route(target)} was cut short") from None

    def _read_body(self, response: requests.Response, target: str, deadline: float) -> bytes:
        """Read a response's body in chunks, and raise once it exceeds the size limit or the deadline."""
        body = bytearray()
        for chunk in iter_body(response, decompress=False):
            body += chunk
            if len(body) > self._body_limit:
                raise protocol_error(target, f"is larger than the limit of {self._body_limit:,} bytes")
            if time.monotonic() > deadline:
                message = f"the answer to {_get_route(target)} arrives too slowly"
                raise Unavailable(message, Code.SERVER_PROTOCOL)
        return bytes(body)


def protocol_error(target: str, problem: str, **details: Any) -> GateError:
    """Return a `server-protocol` error whose message is "the answer to ROUTE", followed by `problem`."""
    return Code.SERVER_PROTOCOL.error(f"the answer to {_get_route(target)} {problem}", **details)


def _build_status_error(target: str, status: int, body: bytes) -> Exception:
    """Return the exception to raise for an HTTP status other than 200.

    A 5xx gives a `ServerError`, which callers retry. A status by which GMS refuses a URN, such as 400 or 404,
    gives `read-refused`, and any other gives `server-protocol`.
    """
    message = f"{_get_route(target)} answered {status}"
    server_message = _get_restli_message(body)
    if server_message is not None:
        message += f": {server_message}"
    if status >= 500:
        return ServerError(message)
    if status in _STATUSES_THAT_REFUSE_A_URN and target != "/config":
        return Code.READ_REFUSED.error(message)
    if 300 <= status < 400:
        message += "; redirects are not followed"
    return Code.SERVER_PROTOCOL.error(message)


def _get_restli_message(body: bytes) -> str | None:
    """Return the `message` of a Rest.li error, if the body is one. The rest of a body is never shown."""
    try:
        message = json.loads(body)["message"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return message if isinstance(message, str) else None


def _get_root_cause(error: BaseException) -> BaseException:
    """Return the innermost exception in an error's `__context__` chain, such as the socket's own error.

    The errors that wrap it quote object addresses and the whole URL.
    """
    while error.__context__:
        error = error.__context__
    return error


def _get_route(target: str) -> str:
    """Return a target's path without its query and without any URN, which a finding names separately."""
    path = target.partition("?")[0]
    return "/entitiesV2" if path.startswith("/entitiesV2/") else path


def _refuse_constant(constant: str) -> None:
    """Raise for NaN or Infinity, which Python's parser would accept although they are not JSON."""
    raise ValueError(f"it contains {constant}")


_STRICT_DECODER = json.JSONDecoder(object_pairs_hook=refuse_repeated_keys, parse_constant=_refuse_constant)
