"""Check the syntax of JSON text: find what a lenient parser lets through, and explain why parsing failed."""

import itertools
import json
import operator
import re
from collections.abc import Iterator

from gate.text import refuse_repeated_keys

MAX_DEPTH = 100

_DEPTH_STEPS = bytes.maketrans(b"[{]}\n", b"\x01\x01\xff\xff\x00")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}\n'))
_BYTES_AT_ONCE = 2**22
_OVERLAP = 64  # bytes, so that a number is whole in at least one chunk
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")
_NINETEEN_DIGITS = b"0" * 19
_LONG_NUMBER = re.compile(_NINETEEN_DIGITS + rb"[\s,\]}]")
_BETWEEN_RECORDS = re.compile(r"[\s,]*")
_CUT_TOKEN = re.compile(r"[\w.+\\-]{0,9}\s*")
_YAML = re.compile(r"(?:[ \t]*(?:#.*|\r)?\n)*(?:---|%YAML|-\s|[A-Za-z_][\w.-]*:\s)")


STRICT_JSON = json.JSONDecoder(object_pairs_hook=refuse_repeated_keys)


def find_too_deep_line(data: bytes) -> int | None:
    """Return the line on which JSON text nests deeper than `MAX_DEPTH`, or None if it never does.

    No parser is involved, so no stack can overflow. The text is reduced to one signed byte for each bracket
    and line feed outside a string (+1 opens, -1 closes, 0 is a new line), whose running sum is the depth.
    """
    without_escapes = data
    if b"\\" in data:  # far quicker than the two replacements, which most files do not need
        without_escapes = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = without_escapes.translate(_DEPTH_STEPS, _NOT_STRUCTURE)
    del without_escapes  # it may be as large as the file
    steps = re.sub(rb'"[^"]*(?:"|\Z)', b"", marks.replace(b'""', b""))
    try:
        position = operator.indexOf(itertools.accumulate(memoryview(steps).cast("b")), MAX_DEPTH + 1)
    except ValueError:
        return None
    return steps.count(0, 0, position) + 1


def has_huge_integer(data: bytes) -> bool:
    """Return whether JSON text holds an integer whose magnitude needs more than 63 bits.

    The text is parsed only if a quick scan finds a number that ends in 19 digits.
    """
    starts = range(0, len(data), _BYTES_AT_ONCE)
    parts = (data[start : start + _BYTES_AT_ONCE + _OVERLAP].translate(_DIGITS_TO_ZERO) for start in starts)
    if not any(_NINETEEN_DIGITS in part and _LONG_NUMBER.search(part) for part in parts):
        return False
    huge: set[bool] = set()
    json.loads(data, parse_int=lambda digits: huge.add(abs(int(digits)) >= 2**63), object_hook=lambda _: None)
    return True in huge


def record_lines(text: str, decoder: json.JSONDecoder) -> Iterator[int]:
    """Yield the line on which each record starts, before parsing that record.

    This does not notice the end of the array, so the caller must stop after the last record.
    """
    line = 1
    counted_to = 0
    opening = re.match(r"\s*\[", text)
    position = opening.end() if opening else 0
    while gap := _BETWEEN_RECORDS.match(text, position):
        line += text.count("\n", counted_to, gap.end())
        counted_to = gap.end()
        yield line
        position = decoder.raw_decode(text, counted_to)[1]


def locate_failing_record(text: str) -> dict[str, int]:
    """Return the index and line of the first item of a JSON array that the strict parser refuses.

    It refuses a repeated key, for example. The dict has the keys `record` and `line`, as a finding does.
    """
    place = {}
    try:
        for record, line in enumerate(record_lines(text, STRICT_JSON)):
            place = {"record": record, "line": line}
    except ValueError:
        pass
    return place


def explain_syntax_error(error: json.JSONDecodeError) -> tuple[str, int]:
    """Return why the text is not JSON, and the position of the cause.

    Another format, a file that was cut off, a trailing comma and a comment are named as such. For anything
    else the parser's own message is passed on.
    """
    text, position = error.doc, error.pos
    ahead = text[position : position + 2]
    behind = text[:position].rstrip()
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

    found = f", found {text[position : position + 20]!r}"
    return f"not JSON: {error.msg[0].lower()}{error.msg[1:].removesuffix(' at')}{found}", position
