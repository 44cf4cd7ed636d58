"""Notes the requests that pass through the front, and their answers, on disk and without credentials."""

import itertools
import marshal
import os
import re
import tempfile
import threading
import weakref
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from urllib.parse import unquote_plus

from gate.findings import Code, Finding, GateError
from gate.host.redaction import MASK
from gate.model.standin.wire import MAX_BODY_BYTES, Request
from gate.run.real.framing import Head

ANSWER_BYTES = 2**16  # how much of an answer's body is kept
_BUFFER_BYTES = 2**16

# Only the headers that decide what a request means are noted. Any other might hold a credential.
_NOTED_HEADERS = frozenset(
    {
        "accept",
        "content-encoding",
        "content-type",
        "if-modified-since",
        "if-none-match",
        "if-unmodified-since",
        "if-version-match",
        "x-http-method-override",
        "x-restli-method",
        "x-restli-protocol-version",
    }
)
_CREDENTIAL_NAME = re.compile(
    r"token|secret|passw|credential|signature|jwt|api[-_]?key|authorization|^(x-)?(auth|key|sig)$",
    re.IGNORECASE,
)
_CREDENTIAL_WORD = re.compile(r"[^\s,;=\"]{8,}")  # Masking a shorter word would garble ordinary text.
_SCHEME_AND_HOST = re.compile(r"^https?://[^/?]*", re.IGNORECASE)


@dataclass(frozen=True)
class Exchange:
    """One request that reached the front, and what became of it.

    `began` and `ended` are readings of a counter. If one exchange began before another ended, and ended after
    it began, the server had both at once, and may have applied them in either order.
    """

    request: Request  # without credentials; its body is decompressed unless it has a `content-encoding`
    status: int | None  # the server's; None if no answer came, or the request was not passed on whole
    answer: bytes = b""  # the first `ANSWER_BYTES` of the answer's body, decompressed
    refusal: str | None = None  # why the front did not pass the whole request on
    began: int = 0
    ended: int = 0


class _Spool:
    """A temporary file without a name, which is closed once nothing refers to it."""

    def __init__(self) -> None:
        with tempfile.TemporaryFile(buffering=0) as file:
            self._descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor)
        self._lock = threading.Lock()
        self._written = 0
        self._unwritten = bytearray()  # A system call for each small request would slow a push down.

    def append(self, data: bytes, extents: list[range]) -> None:
        """Add bytes at the end of the spool, and add their place to `extents`."""
        with self._lock:
            if len(self._unwritten) >= _BUFFER_BYTES:
                self._write_buffer()
            start = self._written + len(self._unwritten)
            self._unwritten += data
        if extents and extents[-1].stop == start:
            extents[-1] = range(extents[-1].start, start + len(data))
        else:
            extents.append(range(start, start + len(data)))

    def read(self, extents: list[range]) -> bytes:
        """Return the bytes at these places, joined."""
        pieces: list[bytes | bytearray] = []
        with self._lock:
            for extent in extents:
                pieces.append(os.pread(self._descriptor, len(extent), extent.start))
                start, stop = (max(0, place - self._written) for place in (extent.start, extent.stop))
                pieces.append(self._unwritten[start:stop])
        return b"".join(pieces)

    def _write_buffer(self) -> None:
        """Move the buffered bytes to the file."""
        while self._unwritten:
            count = os.write(self._descriptor, self._unwritten)
            self._written += count
            del self._unwritten[:count]


class NotedExchange:
    """An exchange whose bytes are in a spool. The front fills it in while they pass."""

    def __init__(self, log: "ExchangeLog", spool: _Spool | None, began: int) -> None:
        self._log = log
        self._spool = spool
        self._head: list[range] = []
        self._body: list[range] = []
        self._answer: list[range] = []
        self._answer_bytes = 0
        self._credentials: tuple[str, ...] = ()
        self.answer_encoding = ""
        self.status: int | None = None
        self.refusal: str | None = None
        self.began = began
        self.ended = 0

    def add_head(self, head: Head) -> None:
        """Note a request's head without its credentials. Those stay in memory, to be masked in the answer."""
        note, self._credentials = _split_off_credentials(head)
        if self._credentials:
            self._log.remember_credentials(self._credentials)
        self._append(note, self._head)

    def add_body(self, content: bytes) -> None:
        """Note the next bytes of the request's body."""
        self._append(content, self._body)

    def add_answer(self, content: bytes) -> None:
        """Note the next bytes of the answer's body, unless enough of it is kept already."""
        kept = content[: ANSWER_BYTES - self._answer_bytes]
        self._answer_bytes += len(kept)
        self._append(kept, self._answer)

    def read_body(self) -> bytes:
        """Return the request's body as it was sent, without the framing of chunks."""
        return self._read(self._body)

    def load(self) -> Exchange:
        """Read the exchange from the spool, and decode it."""
        method, path, query, headers = marshal.loads(self._read(self._head))
        request = _decompress_request(Request(method, path, query, headers, self.read_body()))
        answer = self._read(self._answer)
        if self.answer_encoding not in ("", "identity"):
            answer, _ = _decompress(answer, ANSWER_BYTES)
        for credential in self._credentials:  # A server may quote the token that it refuses.
            answer = answer.replace(credential.encode(), MASK.encode())
        return Exchange(request, self.status, answer, self.refusal, self.began, self.ended)

    def _read(self, extents: list[range]) -> bytes:
        """Return bytes that were written to the spool."""
        return self._spool.read(extents) if self._spool else b""

    def _append(self, data: bytes, extents: list[range]) -> None:
        """Write bytes to the spool. If that fails, so does the whole log."""
        if data and self._spool:
            try:
                self._spool.append(data, extents)
            except OSError as error:
                self._log.fail_to_write(error)


class ExchangeLog:
    """The exchanges since the last `take`, in the order in which they ended. Any thread may use it."""

    _MOST_CREDENTIALS = 100

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counter = itertools.count(1)
        self._spool: _Spool | None = None
        self._ended: list[NotedExchange] = []
        self.failures: list[Finding] = []  # why the log is incomplete
        self.credentials: frozenset[str] = frozenset()

    def begin(self) -> NotedExchange:
        """Begin to note an exchange."""
        with self._lock:
            if self._spool is None:
                try:
                    self._spool = _Spool()
                except OSError as error:
                    self.fail_to_write(error)
            return NotedExchange(self, self._spool, next(self._counter))

    def end(self, exchange: NotedExchange) -> None:
        """Give an exchange its place in the order. Its answer's body may still be added afterwards."""
        with self._lock:
            exchange.ended = next(self._counter)
            self._ended.append(exchange)

    def take(self) -> Iterator[Exchange]:
        """Return the exchanges that have ended, and forget them. Raise GateError if any went unnoted."""
        with self._lock:
            ended, self._ended = self._ended, []
            failures, self.failures = self.failures, []
            self._spool = None
        if failures:
            raise GateError(dict.fromkeys(failures))
        return (exchange.load() for exchange in ended)

    def remember_credentials(self, credentials: tuple[str, ...]) -> None:
        """Add to the credentials that have been seen, unless a client keeps making up new ones."""
        with self._lock:
            if len(self.credentials) < self._MOST_CREDENTIALS and not self.credentials.issuperset(
                credentials
            ):
                self.credentials = self.credentials.union(credentials)

    def fail_to_write(self, error: OSError) -> None:
        """Record that the spool could not be written, so that the next `take` raises."""
        if not self.failures:
            message = (
                f"the requests to DataHub could not be noted in a temporary file: {error.strerror}. "
                "Free some space there, or set TMPDIR to another folder"
            )
            self.failures.append(Code.MACHINE_ERROR.finding(message))


@lru_cache(maxsize=128)
def _split_off_credentials(head: Head) -> tuple[bytes, tuple[str, ...]]:
    """Return what is noted of a request's head, in marshalled form, and the credentials that it carries."""
    method, target, *_ = *head.words, "", ""
    path, _, query = _SCHEME_AND_HOST.sub("", target).partition("?")
    headers = {}
    secret_values: list[str] = []
    for name, value in head.headers.items():
        if name in _NOTED_HEADERS:
            headers[name] = value
        elif name == "cookie":
            secret_values += (cookie.partition("=")[2] for cookie in re.split("[;,]", value))
        elif _is_credential(name):
            secret_values.append(value)
    parameters = []
    for parameter in query.split("&"):
        name, _, value = parameter.partition("=")
        if _is_credential(name):
            secret_values += [value, unquote_plus(value)]
        else:
            parameters.append(parameter)
    words = _CREDENTIAL_WORD.findall(" ".join(secret_values))
    # DataHub's `actor` cookie is the user's URN. Masking that would change every write that names the user.
    credentials = tuple(word for word in words if not unquote_plus(word).startswith("urn:li:corpuser:"))
    return marshal.dumps((method, path, "&".join(parameters), headers)), credentials


@lru_cache(maxsize=256)
def _is_credential(name: str) -> bool:
    """Return whether the name of a header, or the percent-encoded one of a parameter, is a credential's."""
    return _CREDENTIAL_NAME.search(unquote_plus(name)) is not None


def _decompress_request(request: Request) -> Request:
    """Return a request with its body decompressed, or unchanged if that cannot be done within the limit."""
    headers = dict(request.headers)
    body = request.body
    for encoding in reversed(headers.pop("content-encoding", "").lower().replace(",", " ").split()):
        if encoding in ("gzip", "x-gzip", "deflate"):
            body, is_whole = _decompress(body, MAX_BODY_BYTES)
            if not is_whole:
                return request
        elif encoding != "identity":
            return request
    return replace(request, headers=headers, body=body)


def _decompress(data: bytes, limit: int) -> tuple[bytes, bool]:
    """Return up to `limit` bytes of gzip, zlib or bare deflate data, and whether that is all of it."""
    for window in (zlib.MAX_WBITS | 32, -zlib.MAX_WBITS):
        with suppress(zlib.error):
            stream = zlib.decompressobj(window)
            return stream.decompress(data, limit), stream.eof and not stream.unused_data
    return b"", False
