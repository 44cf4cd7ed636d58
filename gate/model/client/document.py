"""Reads a metadata file as people save it, and names the cause and the place when it cannot."""

import codecs
import io
import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import Any

from gate.findings import Code, Finding, GateError
from gate.model.client import syntax
from gate.model.client.syntax import MAX_DEPTH
from gate.text import RepeatedKey, decode, read_within_limit

MAX_BYTES = 256 * 2**20
STDIN = "<stdin>"
GZIP_MAGIC = b"\x1f\x8b"
_CLI_STREAMS_FROM = 100_000_000  # bytes
_WORTH_MSGSPEC = 2**20  # bytes; a smaller file is parsed in less time than that import takes
_WORTH_FORGETTING = 2**24  # bytes
_RECORDS_AT_ONCE = 500  # when they are encoded again; bounds the memory that this takes

_SINGLE_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
_NO_FILE = re.compile(r"<.*>|/dev/stdin|/(?:dev|proc/\w+)/fd/\d+")  # records in memory, or a pipe


class Document:
    def __init__(self, name: str, records: list[Any], data: bytes, *, was_gzip: bool = False) -> None:
        self.name, self.count = name, len(records)
        self._records: list[Any] | None = records
        self.data = data  # as it was saved, but decompressed
        self._was_gzip, self._is_description = was_gzip, False
        self._lines: list[int] = []
        self._more_lines = _record_lines(data)  # only a file with findings pays for this second reading

    @classmethod
    def of(cls, records: Iterable[Any], name: str = "<records>") -> "Document":
        """Of JSON values in memory, as if they had been saved one a line. They are not kept, nor changed."""
        try:
            return parse(f"[{_one_a_line(records)}]".encode(), name)
        except (TypeError, ValueError, RecursionError) as error:
            raise Code.FILE_UNREADABLE.error(f"the records are not JSON: {error}", file=name) from None

    @property
    def records(self) -> list[Any]:
        if self._records is None:
            self._records = parse(self.data, self.name).records
        return self._records

    def forget_records(self) -> None:
        """Frees what a large file's proposals do not share with them. They are parsed again on demand."""
        if len(self.data) >= _WORTH_FORGETTING:
            self._records = None

    def line(self, record: int) -> int:
        """The line on which a record starts."""
        while len(self._lines) <= record:
            self._lines.append(next(self._more_lines))
        return self._lines[record]

    def as_description(self) -> "Document":
        """The same records as a description of what a catalog holds, for which the file's form is no fault.

        Nobody will ingest such a file, so it may have any name, and be compressed.
        """
        is_unreadable = any(self._streaming_faults())
        described = Document.of(self.records, self.name) if is_unreadable else self
        described._is_description = True
        return described

    def skipped_by_cli(self, *, unpack_first: bool = True) -> Iterator[Finding]:
        """Why `datahub ingest mcps` would write nothing from this file as it is saved.

        With `unpack_first`, gzip is no fault where its name or a pipe shows that it will be unpacked.
        """
        if self._is_description:
            return
        name, has_name = PurePath(self.name).name, not _NO_FILE.fullmatch(self.name)
        if self._was_gzip and (not unpack_first or (has_name and not name.lower().endswith(".gz"))):
            message = f"{name} is compressed with gzip, so the CLI would write nothing from it; unpack it"
            yield Code.FILE_SKIPPED.finding(message, file=self.name)
        elif has_name and not (name.removesuffix(".gz") if self._was_gzip else name).endswith(".json"):
            message = f"the CLI reads only names that end in `.json`, so it would skip {name} and exit 0"
            yield Code.FILE_SKIPPED.finding(f"{message}; rename it", file=self.name)
        for fault in self._streaming_faults():
            message = f"the CLI streams a file of {_CLI_STREAMS_FROM:,} bytes or more, and then {fault}"
            yield Code.FILE_SKIPPED.finding(message, file=self.name)

    def _streaming_faults(self) -> Iterator[str]:
        if len(self.data) >= _CLI_STREAMS_FROM:
            if self.data.startswith(codecs.BOM_UTF8):
                yield "fails on its byte order mark (BOM)"
            if _SINGLE_OBJECT.match(self.data):
                yield "finds no record in a single object, and exits 0"
            if syntax.has_huge_integer(self.data):
                yield "fails on an integer of more than 63 bits; split the file, or write it as a float"


def read(path: Path) -> Document:
    """`-` is standard input."""
    return parse(*load(path))


def load(path: Path) -> tuple[bytes, str]:
    """The arguments for `parse`. A pipe will do; a path that cannot be read is the invocation's fault."""
    try:
        if str(path) == "-":
            return sys.stdin.buffer.read(MAX_BYTES + 1), STDIN
        data = read_within_limit(path, MAX_BYTES)
    except OSError as error:
        raise Code.USAGE.error(f"cannot read {path}: {error.strerror}", file=str(path)) from None
    if data is None:
        raise _too_large(str(path))
    return data, str(path)


def parse(data: bytes, name: str) -> Document:
    """`name` is the file's, or stands in angle brackets if there is no file."""
    was_gzip, data = data.startswith(GZIP_MAGIC), unpacked(data, name)
    content = _parse_ordinary(data) or _parse_carefully(syntax.with_line_feeds(data), name)
    if not isinstance(content, list | dict):
        raise Code.FILE_UNREADABLE.error("the file holds one bare value, not records", file=name, line=1)
    return Document(name, content if isinstance(content, list) else [content], data, was_gzip=was_gzip)


def _one_a_line(records: Iterable[Any]) -> str:
    return ",\n".join(map(json.dumps, records))


def _too_large(name: str) -> GateError:
    return Code.FILE_TOO_LARGE.error(f"the file is larger than the limit of {MAX_BYTES >> 20} MiB", file=name)


def unpacked(data: bytes, name: str) -> bytes:
    """The content of a gzip file, or any other bytes as they are."""
    if data.startswith(GZIP_MAGIC) and len(data) <= MAX_BYTES:
        import gzip
        import zlib

        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        except EOFError:
            raise Code.FILE_UNREADABLE.error("the gzip file is cut off", file=name) from None
        except (OSError, zlib.error) as error:
            raise Code.FILE_UNREADABLE.error(f"the gzip file is damaged: {error}", file=name) from None
    if len(data) > MAX_BYTES:
        raise _too_large(name)
    return data


def _parse_ordinary(data: bytes) -> Any:
    """The fast path. None unless the careful one would give the same."""
    if len(data) < _WORTH_MSGSPEC:
        return None
    import msgspec

    try:
        content = msgspec.json.decode(data.removeprefix(codecs.BOM_UTF8))
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None
    if not isinstance(content, list) or b"\\u003" in data:  # an escaped colon would upset the count
        return None
    # msgspec keeps the last of two equal keys without a word, but the other one's colon is then missing.
    colons = 0
    for start in range(0, len(content), _RECORDS_AT_ONCE):
        try:
            again = msgspec.json.encode(content[start : start + _RECORDS_AT_ONCE])
        except RecursionError:
            return None
        if syntax.too_deep(again):
            return None
        colons += again.count(b":")
    return content if colons == data.count(b":") else None


def _parse_carefully(data: bytes, name: str) -> Any:
    """As the CLI parses, so NaN and half a surrogate pair get through, to be judged where they stand."""
    try:
        text = decode(data)
    except ValueError as error:
        cut = getattr(error.__context__, "reason", "") == "unexpected end of data"
        message = "the file is cut off in the middle of a character" if cut else str(error)
        raise Code.FILE_UNREADABLE.error(message, file=name) from None
    if line := syntax.too_deep(data):
        raise Code.FILE_TOO_LARGE.error(f"values nest deeper than {MAX_DEPTH} levels", file=name, line=line)
    try:
        return syntax.STRICT_JSON.decode(text)
    except json.JSONDecodeError as error:
        cause, position = syntax.syntax_fault(error)
        place = json.JSONDecodeError("", text, position)
        message = f"{cause} (line {place.lineno}, column {place.colno})"
        raise Code.FILE_UNREADABLE.error(message, file=name, line=place.lineno) from None
    except RepeatedKey as error:
        raise Code.DUPLICATE_KEY.error(str(error), file=name, **syntax.failing_record(text)) from None
    except ValueError:
        message = "a number has more digits than can be read"
        raise Code.FILE_UNREADABLE.error(message, file=name, **syntax.failing_record(text)) from None


def _record_lines(data: bytes) -> Iterator[int]:
    # Latin-1 gives the same lines, in the least memory.
    text = syntax.with_line_feeds(data.removeprefix(codecs.BOM_UTF8)).decode("latin-1")
    yield from syntax.record_lines(text, json.JSONDecoder())
