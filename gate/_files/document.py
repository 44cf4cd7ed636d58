"""Reads a metadata file as people save it, and names the cause and the place when it cannot."""

import codecs
import io
import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import Any

from gate._codes import Code, Finding, GateError
from gate._files import syntax
from gate._files.syntax import MAX_DEPTH
from gate._text import decode

MAX_BYTES = 256 * 2**20
STDIN = "<stdin>"
_CLI_STREAMS_FROM = 100_000_000  # bytes
_GZIP = b"\x1f\x8b"
_WORTH_MSGSPEC = 2**20  # bytes; a smaller file is parsed in less time than that import takes
_WORTH_FORGETTING = 2**24  # bytes
_RECORDS_AT_ONCE = 500  # when they are encoded again; bounds the memory that this takes

_SINGLE_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
_MARKS = (b'"aspectName"', b'"entityUrn"', b'"proposedSnapshot"')


class Document:
    def __init__(self, name: str, records: list[Any], data: bytes) -> None:
        self.name, self.count = name, len(records)
        self._records: list[Any] | None = records
        self.data = data  # as it was saved, but decompressed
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

    def skipped_by_cli(self) -> Iterator[Finding]:
        """What the gate mends in its own copy, while `datahub ingest mcps` would write nothing."""
        name = self.name.removesuffix(".gz")  # which nobody expects the CLI to read before it is unpacked
        if not name.endswith(".json") and not name.startswith(("<", "/dev/", "/proc/")):
            message = f"the CLI reads only names that end in `.json`, so it would skip {PurePath(name).name}"
            yield Code.FILE_SKIPPED.warning(f"{message} and exit 0")
        if len(self.data) >= _CLI_STREAMS_FROM:
            streams = f"the CLI streams a file of {_CLI_STREAMS_FROM:,} bytes or more, and then"
            if self.data.startswith(codecs.BOM_UTF8):
                yield Code.FILE_SKIPPED.finding(f"{streams} fails on its byte order mark (BOM)")
            if _SINGLE_OBJECT.match(self.data):
                yield Code.FILE_SKIPPED.finding(f"{streams} finds no record in a single object, and exits 0")


def read(path: Path) -> Document:
    """`-` is standard input."""
    return parse(*load(path))


def load(path: Path) -> tuple[bytes, str]:
    """The arguments for `parse`. A pipe will do; a path that cannot be read is the invocation's fault."""
    try:
        if str(path) == "-":
            return sys.stdin.buffer.read(MAX_BYTES + 1), STDIN
        with path.open("rb") as file:
            if path.stat().st_size > MAX_BYTES:
                raise _too_large(str(path))
            return file.read(MAX_BYTES + 1), str(path)
    except OSError as error:
        raise Code.USAGE.error(f"cannot read {path}: {error.strerror}", file=str(path)) from None


def parse(data: bytes, name: str) -> Document:
    """`name` is the file's, or stands in angle brackets if there is no file."""
    data = _unpacked(data, name)
    content = _parse_ordinary(data) or _parse_carefully(syntax.with_line_feeds(data), name)
    if not isinstance(content, list | dict):
        raise Code.FILE_UNREADABLE.error("the file holds one bare value, not records", file=name, line=1)
    return Document(name, content if isinstance(content, list) else [content], data)


def parse_if_metadata(data: bytes, name: str) -> Document | None:
    """None for other JSON, which is seldom even parsed. Broken metadata raises, as in `parse`."""
    data = _unpacked(data, name)
    narrowed = data.replace(b"\0", b"")  # UTF-16 is to be reported, not passed over
    if not any(mark in narrowed for mark in _MARKS):
        return None
    document = parse(data, name)
    return document if any(map(_is_meant_as_record, document.records)) else None


def cli_bytes(data: bytes) -> bytes:
    """The same records, in a form that the CLI reads."""
    data = _unpacked(data, "")
    if len(data) < _CLI_STREAMS_FROM:
        return data
    data = data.removeprefix(codecs.BOM_UTF8)
    return b"[%b]" % data if _SINGLE_OBJECT.match(data) else data


def _is_meant_as_record(record: Any) -> bool:
    keys = record.keys() if isinstance(record, dict) else set()
    return "proposedSnapshot" in keys or bool(
        keys & {"aspect", "aspectName"} and keys & {"entityUrn", "entityType", "changeType"}
    )


def _one_a_line(records: Iterable[Any]) -> str:
    return ",\n".join(map(json.dumps, records))


def _too_large(name: str) -> GateError:
    return Code.FILE_TOO_LARGE.error(f"the file is larger than the limit of {MAX_BYTES >> 20} MiB", file=name)


def _unpacked(data: bytes, name: str) -> bytes:
    if data.startswith(_GZIP) and len(data) <= MAX_BYTES:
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
    except syntax.RepeatedKey as error:
        raise Code.DUPLICATE_KEY.error(str(error), file=name, **syntax.failing_record(text)) from None
    except ValueError:
        message = "a number has more digits than can be read"
        raise Code.FILE_UNREADABLE.error(message, file=name, **syntax.failing_record(text)) from None


def _record_lines(data: bytes) -> Iterator[int]:
    # Latin-1 gives the same lines, in the least memory.
    text = syntax.with_line_feeds(data.removeprefix(codecs.BOM_UTF8)).decode("latin-1")
    yield from syntax.record_lines(text, json.JSONDecoder())
