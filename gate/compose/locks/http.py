"""Make anonymous GET requests, with limits on size, time, redirects and retries.

`urllib3.Retry` is not used for the retries: its waits cannot be cancelled, it has no overall deadline, and it
does not retry a streamed body that is cut short.
"""

import ipaddress
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import urljoin, urlsplit

import requests
import urllib3

from gate.findings import Code, GateError
from gate.host.background import check_cancelled
from gate.host.http_body import iter_body
from gate.host.waiting import pause
from gate.text import plural

ATTEMPTS = 4
BACKOFF_SECONDS = 1.0
DEADLINE_SECONDS = 90
_SOCKET_TIMEOUT_SECONDS = 15
_MAX_REDIRECTS = 5


@dataclass(frozen=True)
class Reply:
    """Holds a server's whole answer, or the reason why there was none."""

    url: str
    status: int  # 0 when there was no answer
    headers: Mapping[str, str]
    body: bytes  # if there was no answer, the text of the error
    attempts: int = 1

    def content(self) -> bytes:
        """Return the body if the status is 200, and otherwise raise `registry-failed`."""
        if self.status == 200:
            return self.body
        reason = f"HTTP {self.status}" if self.status else "no answer"
        if self.attempts > 1:
            reason += f" after {plural(self.attempts, 'attempt')}"
        if wait := _parse_retry_after(self):
            reason += f"; it asks for a wait of {wait:.0f} s"
        raise request_error(self.url, reason, output=self.body[:500].decode(errors="replace") or None)


def request_error(url: str, reason: str, output: str | None = None) -> GateError:
    """Return the `registry-failed` error for a URL, without its query, which may contain a signature."""
    return Code.REGISTRY_FAILED.error(f"{url.partition('?')[0]}: {reason}", output=output)


def is_loopback(url: str) -> bool:
    with suppress(ValueError):
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    return False


def is_secure(url: str) -> bool:
    """Return whether a URL is safe to fetch digests and checksums from: HTTPS, or HTTP on loopback."""
    return url.startswith("https://") or (url.startswith("http://") and is_loopback(url))


def get(url: str, limit: int, *, accept: str = "*/*", token: str | None = None) -> Reply:
    """GET a URL with retries, and return the reply whatever its status.

    Raise if the body is larger than `limit` bytes, or if the URL or a redirect is neither HTTPS nor on
    loopback. The bearer `token` is not passed on to another host.
    """
    for _ in range(_MAX_REDIRECTS + 1):
        if not is_secure(url):
            raise request_error(url, "only HTTPS, or HTTP on loopback, is followed")
        headers = {"Accept": accept} | ({"Authorization": f"Bearer {token}"} if token else {})
        reply = _get_with_retries(url, headers, limit)
        if reply.status not in (301, 302, 303, 307, 308):
            return reply
        target = urljoin(url, reply.headers.get("Location", ""))
        if urlsplit(target)[:2] != urlsplit(url)[:2]:  # another scheme or host must not get the token
            token = None
        url = target
    raise request_error(url, "too many redirects")


def _get_with_retries(url: str, headers: dict[str, str], limit: int) -> Reply:
    """Fetch a URL, and retry with growing waits after a rate limit, a server error or no answer."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    for attempt in range(1, ATTEMPTS + 1):
        reply = _get_once(url, headers, limit, deadline)
        wait = _parse_retry_after(reply)
        if wait is None:
            wait = BACKOFF_SECONDS * 2 ** (attempt - 1)
        is_temporary = reply.status in (0, 429) or reply.status >= 500
        if not is_temporary or attempt == ATTEMPTS or time.monotonic() + wait >= deadline:
            break
        pause(wait)
    return replace(reply, attempts=attempt)


def _parse_retry_after(reply: Reply) -> float | None:
    """Return the seconds that a reply's Retry-After header asks for, or None if it is absent or invalid."""
    with suppress(KeyError, urllib3.exceptions.InvalidHeader):
        return urllib3.Retry().parse_retry_after(reply.headers["Retry-After"])
    return None


def _get_once(url: str, headers: dict[str, str], limit: int, deadline: float) -> Reply:
    """Make one request without following redirects. A network failure gives a reply with the status 0."""
    try:
        with requests.Session() as session:
            session.trust_env = not is_loopback(url)  # use the environment's proxies and certificates
            session.auth = lambda request: request  # but no credentials from .netrc
            response = session.get(
                url, headers=headers, timeout=_SOCKET_TIMEOUT_SECONDS, stream=True, allow_redirects=False
            )
            with response:
                return Reply(
                    url, response.status_code, response.headers, _read_body(response, limit, deadline)
                )
    except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
        return Reply(url, 0, {}, str(error).encode(errors="replace"))


def _read_body(response: requests.Response, limit: int, deadline: float) -> bytes:
    """Read a streamed body, and raise an error if it exceeds the size limit or the deadline."""
    body = bytearray()
    for chunk in iter_body(response, decompress=True):
        check_cancelled()
        body += chunk
        if len(body) > limit:
            raise request_error(response.url, f"the answer is larger than {limit // 2**20} MiB")
        if time.monotonic() > deadline:
            raise request_error(response.url, f"not finished after {DEADLINE_SECONDS} s")
    return bytes(body)
