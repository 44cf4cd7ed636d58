"""Anonymous GETs, bounded in size, time, redirects and retries."""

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
from gate.host.waiting import pause
from gate.text import plural

ATTEMPTS = 4
BACKOFF_SECONDS = 1.0
DEADLINE_SECONDS = 90
_SILENCE_SECONDS = 15
_REDIRECTS = 5


@dataclass(frozen=True)
class Reply:
    url: str
    status: int  # 0 when there was no answer
    headers: Mapping[str, str]
    body: bytes  # or why there was no answer
    attempts: int = 1

    def content(self) -> bytes:
        """The body of a successful reply."""
        if self.status == 200:
            return self.body
        reason = f"HTTP {self.status}" if self.status else "no answer"
        reason += f" after {plural(self.attempts, 'attempt')}" if self.attempts > 1 else ""
        reason += f"; it asks for a wait of {wait:.0f} s" if (wait := _asked_wait(self)) else ""
        raise refused(self.url, reason, output=self.body[:500].decode(errors="replace") or None)


def refused(url: str, reason: str, output: str | None = None) -> GateError:
    # A redirect's query may hold a signature.
    return Code.REGISTRY_FAILED.error(f"{url.partition('?')[0]}: {reason}", output=output)


def is_loopback(url: str) -> bool:
    with suppress(ValueError):
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    return False


def is_secure(url: str) -> bool:
    """Whether a pin may be taken from there."""
    return url.startswith("https://") or (url.startswith("http://") and is_loopback(url))


def get(url: str, limit: int, *, accept: str = "*/*", token: str | None = None) -> Reply:
    for _ in range(_REDIRECTS + 1):
        if not is_secure(url):
            raise refused(url, "only HTTPS, or HTTP on loopback, is followed")
        headers = {"Accept": accept} | ({"Authorization": f"Bearer {token}"} if token else {})
        reply = _retried(url, headers, limit)
        if reply.status not in (301, 302, 303, 307, 308):
            return reply
        target = urljoin(url, reply.headers.get("Location", ""))
        url, token = target, token if urlsplit(target)[:2] == urlsplit(url)[:2] else None
    raise refused(url, "too many redirects")


def _retried(url: str, headers: dict[str, str], limit: int) -> Reply:
    deadline = time.monotonic() + DEADLINE_SECONDS
    for attempt in range(1, ATTEMPTS + 1):
        reply = _once(url, headers, limit, deadline)
        wait = _asked_wait(reply)
        if wait is None:
            wait = BACKOFF_SECONDS * 2 ** (attempt - 1)
        is_temporary = reply.status in (0, 429) or reply.status >= 500
        if not is_temporary or attempt == ATTEMPTS or time.monotonic() + wait >= deadline:
            break
        pause(wait)
    return replace(reply, attempts=attempt)


def _asked_wait(reply: Reply) -> float | None:
    with suppress(KeyError, urllib3.exceptions.InvalidHeader):
        return urllib3.Retry().parse_retry_after(reply.headers["Retry-After"])
    return None


def _once(url: str, headers: dict[str, str], limit: int, deadline: float) -> Reply:
    try:
        with requests.Session() as session:
            session.trust_env = not is_loopback(url)  # proxies and certificates
            session.auth = lambda request: request  # but nothing from .netrc
            response = session.get(
                url, headers=headers, timeout=_SILENCE_SECONDS, stream=True, allow_redirects=False
            )
            with response:
                return Reply(url, response.status_code, response.headers, _body(response, limit, deadline))
    except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
        return Reply(url, 0, {}, str(error).encode(errors="replace"))


def _body(response: requests.Response, limit: int, deadline: float) -> bytes:
    body = bytearray()
    while chunk := response.raw.read1(2**16, decode_content=True):
        check_cancelled()
        body += chunk
        if len(body) > limit:
            raise refused(response.url, f"the answer is larger than {limit // 2**20} MiB")
        if time.monotonic() > deadline:
            raise refused(response.url, f"not finished after {DEADLINE_SECONDS} s")
    return bytes(body)
