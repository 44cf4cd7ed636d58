"""Reads a metadata file as people save it, and names the cause and the place when it cannot."""

import codecs
import itertools
import json
import operator
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gate._codes import Code
from gate._text import decode, shorten

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 100
_CLI_STREAMS_FROM = 100_000_000  # bytes

_DEPTH_STEPS = bytes.maketrans(b"[{]}\n", b"\x01\x01\xff\xff\x00")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}\n'))
_BETWEEN_RECORDS = re.compile(r"[\s,]*")
_CUT_TOKEN = re.compile(r"[\w.+\\-]{0,9}\s*")


class RepeatedKey(Exception):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    made = dict(pairs)
    if len(made) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise RepeatedKey(f"one object has the key `{shorten(key, 200)}` more than once")
    return made


STRICT_JSON = json.JSONDecoder(object_pairs_hook=_object)


@dataclass
class Document:
    name: str
    records: list[Any] = field(repr=False)
    data: bytes = field(repr=False)

    def line(self, record: int) -> int:
        """The line on which a record starts."""
        return self._lines[record]

    @cached_property
    def _lines(self) -> list[int]:  # only a file with findings pays for this second reading
        text = self.data.removeprefix(codecs.BOM_UTF8).decode("latin-1")  # the same lines, in least memory
        return list(itertools.islice(_record_lines(text, json.JSONDecoder()), len(self.records)))


def parse(data: bytes, name: str) -> Document:
    if len(data) > MAX_BYTES:
        raise Code.FILE_TOO_LARGE.error(
            f"the file is larger than the limit of {MAX_BYTES >> 20} MiB", file=name
        )
    try:
        text = decode(data)
    except ValueError as error:
        cut = getattr(error.__context__, "reason", "") == "unexpected end of data"
        message = "the file is cut off in the middle of a character" if cut else str(error)
        raise Code.FILE_UNREADABLE.error(message, file=name) from None
    if line := too_deep(data):
        raise Code.FILE_TOO_LARGE.error(f"values nest deeper than {MAX_DEPTH} levels", file=name, line=line)
    try:
        content = STRICT_JSON.decode(text)
    except json.JSONDecodeError as error:
        cause, position = _syntax_fault(error)
        place = json.JSONDecodeError("", text, position)
        message = f"{cause} (line {place.lineno}, column {place.colno})"
        raise Code.FILE_UNREADABLE.error(message, file=name, line=place.lineno) from None
    except RepeatedKey as error:
        raise Code.DUPLICATE_KEY.error(str(error), file=name, **_failing_record(text)) from None
    except ValueError:
        message = "a number has more digits than can be read"
        raise Code.FILE_UNREADABLE.error(message, file=name, **_failing_record(text)) from None
    if not isinstance(content, list | dict):
        raise Code.FILE_UNREADABLE.error("the file holds one bare value, not records", file=name, line=1)
    return Document(name, content if isinstance(content, list) else [content], data)


def cli_bytes(data: bytes) -> bytes:
    """The CLI streams a large file, and then fails on a BOM and finds nothing in a single object."""
    if len(data) < _CLI_STREAMS_FROM:
        return data
    data = data.removeprefix(codecs.BOM_UTF8)
    return b"[%b]" % data if re.match(rb"\s*\{", data) else data


def too_deep(data: bytes) -> int | None:
    """The line on which JSON text passes the limit. No parser is involved, so no stack can overflow."""
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_DEPTH_STEPS, _NOT_STRUCTURE)
    steps = re.sub(rb'"[^"]*(?:"|\Z)', b"", marks.replace(b'""', b""))
    try:
        position = operator.indexOf(itertools.accumulate(memoryview(steps).cast("b")), MAX_DEPTH + 1)
    except ValueError:
        return None
    return steps.count(0, 0, position) + 1


def _record_lines(text: str, decoder: json.JSONDecoder) -> Iterator[int]:
    """Yields each record's line before reading it. The caller knows when to stop."""
    line, counted = 1, 0
    position = opening.end() if (opening := re.match(r"\s*\[", text)) else 0
    while gap := _BETWEEN_RECORDS.match(text, position):
        line, counted = line + text.count("\n", counted, gap.end()), gap.end()
        yield line
        position = decoder.raw_decode(text, counted)[1]


def _failing_record(text: str) -> dict[str, int]:
    place = {}
    try:
        for record, line in enumerate(_record_lines(text, STRICT_JSON)):
            place = {"record": record, "line": line}
    except (RepeatedKey, ValueError):
        pass
    return place


def _syntax_fault(error: json.JSONDecodeError) -> tuple[str, int]:
    text, position = error.doc, error.pos
    ahead, behind = text[position : position + 2], text[:position].rstrip()
    if not text.strip():
        return "the file is empty", 0
    if error.msg == "Extra data" and ahead.startswith(("{", "[", ",")):
        return "a second value follows the first, as in JSON Lines; the records belong in one array", position
    if "trailing comma" in error.msg:  # Python 3.13 sees it by itself
        return "a trailing comma", position
    if behind.endswith(",") and ahead.startswith(("]", "}")):
        return "a trailing comma", len(behind) - 1
    ends_here = behind and error.msg != "Extra data" and _CUT_TOKEN.fullmatch(text, position)
    if ends_here or error.msg.startswith("Unterminated string"):
        return "the file is cut off before its JSON ends", len(text.rstrip())
    if ahead.startswith(("//", "/*", "#")):
        return "a comment, which JSON does not have", position
    if ahead.startswith(("'", "\u201c", "\u201d")):
        return "a string that is not in plain double quotes", position
    found = f", found {text[position : position + 20]!r}"
    return f"not JSON: {error.msg[0].lower()}{error.msg[1:].removesuffix(' at')}{found}", position
