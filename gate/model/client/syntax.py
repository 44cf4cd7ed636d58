"""Strict JSON: finds what a lenient parser lets through, and names the cause where parsing fails."""

import itertools
import json
import operator
import re
from collections.abc import Iterator

from gate.text import refuse_repeated_keys

MAX_DEPTH = 100

_DEPTH_STEPS = bytes.maketrans(b"[{]}\n", b"\x01\x01\xff\xff\x00")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}\n'))
_BYTES_AT_ONCE, _OVERLAP = 2**22, 64
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")
_NINETEEN_DIGITS = b"0" * 19
_LONG_NUMBER = re.compile(_NINETEEN_DIGITS + rb"[\s,\]}]")
_BETWEEN_RECORDS = re.compile(r"[\s,]*")
_CUT_TOKEN = re.compile(r"[\w.+\\-]{0,9}\s*")
_YAML = re.compile(r"(?:[ \t]*(?:#.*)?\n)*(?:---|%YAML|-\s|[A-Za-z_][\w.-]*:\s)")


STRICT_JSON = json.JSONDecoder(object_pairs_hook=refuse_repeated_keys)


def with_line_feeds(data: bytes) -> bytes:
    """JSON has a raw CR only between its tokens, so this changes no value."""
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def too_deep(data: bytes) -> int | None:
    """The line on which JSON text passes the limit. No parser is involved, so no stack can overflow."""
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_DEPTH_STEPS, _NOT_STRUCTURE)
    steps = re.sub(rb'"[^"]*(?:"|\Z)', b"", marks.replace(b'""', b""))
    try:
        position = operator.indexOf(itertools.accumulate(memoryview(steps).cast("b")), MAX_DEPTH + 1)
    except ValueError:
        return None
    return steps.count(0, 0, position) + 1


def has_huge_integer(data: bytes) -> bool:
    """Whether JSON text holds an integer whose magnitude needs more than 63 bits. It is seldom parsed."""
    starts = range(0, len(data), _BYTES_AT_ONCE)
    parts = (data[start : start + _BYTES_AT_ONCE + _OVERLAP].translate(_DIGITS_TO_ZERO) for start in starts)
    if not any(_NINETEEN_DIGITS in part and _LONG_NUMBER.search(part) for part in parts):
        return False
    huge: set[bool] = set()
    json.loads(data, parse_int=lambda digits: huge.add(abs(int(digits)) >= 2**63), object_hook=lambda _: None)
    return True in huge


def record_lines(text: str, decoder: json.JSONDecoder) -> Iterator[int]:
    """Yields each record's line before reading it. The caller knows when to stop."""
    line, counted = 1, 0
    position = opening.end() if (opening := re.match(r"\s*\[", text)) else 0
    while gap := _BETWEEN_RECORDS.match(text, position):
        line, counted = line + text.count("\n", counted, gap.end()), gap.end()
        yield line
        position = decoder.raw_decode(text, counted)[1]


def failing_record(text: str) -> dict[str, int]:
    """The number and line of the record that `STRICT_JSON` refuses."""
    place = {}
    try:
        for record, line in enumerate(record_lines(text, STRICT_JSON)):
            place = {"record": record, "line": line}
    except ValueError:
        pass
    return place


def syntax_fault(error: json.JSONDecodeError) -> tuple[str, int]:
    """The cause in a user's words, and its position."""
    text, position = error.doc, error.pos
    ahead, behind = text[position : position + 2], text[:position].rstrip()
    if not text.strip():
        return "the file is empty", 0
    if _YAML.match(text):
        cure = (
            "convert records with `yq -o=json`, or run a recipe with a `file` sink and check what it writes"
        )
        return f"the file is YAML, not JSON; {cure}", position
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
