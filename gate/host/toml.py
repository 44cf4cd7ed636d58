"""Reads TOML as people save it, and names the cause when an editor or a paste has spoilt it."""

import re
import sys
import unicodedata
from typing import Any

from gate.text import decode

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_PLACE = re.compile(r" \(at line (\d+), column (\d+)\)$")
_CURLY_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb"
_BACKSLASH = (
    "a backslash starts an escape; write a Windows path with forward slashes,"
    " and put other such text in single quotes"
)


def toml_text(data: bytes) -> str:
    """TOML knows LF and CRLF. A file in which every line ends in CR alone can mean only one thing."""
    text = decode(data)
    return text if "\n" in text else text.replace("\r", "\n")


def parse_toml(data: bytes) -> dict[str, Any]:
    """The ValueError for anything else names the cause and the line."""
    text = toml_text(data)
    try:
        return tomllib.loads(text + "\n")  # so that a fault on the last line has a place
    except RecursionError:
        raise ValueError("its values nest too deeply") from None
    except tomllib.TOMLDecodeError as error:
        if not (place := _PLACE.search(str(error))):
            raise
        number, column = int(place[1]), int(place[2])
        line = f"{text}\n".replace("\r\n", "\n").split("\n")[number - 1]
        if cause := _cause(str(error), line, column - 1):
            raise ValueError(f"on line {number}, {cause}") from None
        raise


def _cause(error: str, line: str, at: int) -> str | None:
    found = line[at : at + 1]
    if found == "\r":
        return "a line ends in a bare CR; save the file with LF or CRLF line ends"
    if found and found in _CURLY_QUOTES:
        return f"{found} is a curly quote; type a straight one"
    if found == "\ufeff":
        return "there is a byte order mark, which only the start of a file may have; delete it"
    if found > "\x7f" and unicodedata.category(found) in ("Zs", "Zl", "Zp", "Cf"):
        name = unicodedata.name(found).lower()
        return f"column {at + 1} holds a {name} (U+{ord(found):04X}); type a plain space, or delete it"
    if "\\" in line and re.search("Unescaped|hex value|Unicode scalar", error):
        return _BACKSLASH
    if (curly := re.search(f"[{_CURLY_QUOTES}]", line[:at])) and (not found or line.count('"') % 2):
        return f"a string is not closed, and {curly[0]} is a curly quote; type a straight one"
    if not found and '\\"' in line:
        return _BACKSLASH
    return None
