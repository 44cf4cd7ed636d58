"""Turns bytes into text and values into JSON, and makes text safe and pleasant to show."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

CUT = " … "  # stands where `shorten` has left something out

_COMPACT_ENCODER = json.JSONEncoder(sort_keys=True, ensure_ascii=False, separators=(",", ":"))
# Controls, line separators, bidirectional overrides, lone surrogates and XML's non-characters.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def read_within_limit(path: Path, limit: int) -> bytes | None:
    """Return the bytes of a file or a pipe, or None if there are more than `limit`.

    This is not in `gate.host`, because the model of the CLI needs it and may not import that package.
    """
    with path.open("rb") as file:
        if path.stat().st_size > limit:
            return None
        data = file.read(limit + 1)  # a pipe reports no size
    return data if len(data) <= limit else None


def decode(data: bytes) -> str:
    """Decode UTF-8, with or without a byte order mark, or raise a ValueError that names the line."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        byte = error.object[error.start]
        raise ValueError(f"the file is not UTF-8: line {line} holds the byte 0x{byte:02x}") from None


class RepeatedKey(ValueError):
    """Raised for a JSON object that has the same key more than once."""


def refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a JSON object, or raise `RepeatedKey`. Pass this to `json` as its `object_pairs_hook`.

    Of two values under one key, a person would read the first and a parser would keep the second.
    """
    members = dict(pairs)
    if len(members) < len(pairs):
        [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise RepeatedKey(f"one object has the key `{shorten(repeated, 200)}` more than once")
    return members


def canonical(value: object) -> bytes:
    """Return canonical JSON: UTF-8, two-space indent, sorted keys, non-ASCII unescaped, one final newline."""
    text = json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False, allow_nan=False)
    return f"{text}\n".encode(errors="backslashreplace")


def compact(value: object) -> str:
    """Return JSON on one line. Equal text means equal values of equal types: 1, 1.0 and true all differ."""
    return _COMPACT_ENCODER.encode(value)


def sha256(data: bytes) -> str:
    """Return the SHA-256 of the bytes in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


def value_sha256(value: object) -> str:
    """Return the SHA-256 of a JSON value, which depends on neither key order nor white space."""
    return sha256(compact(value).encode(errors="backslashreplace"))


def printable(text: str) -> str:
    """Return the text on one line, and escape whatever could steer a terminal or break XML."""
    if text.isprintable():  # far quicker than the search, and true of nearly every text
        return text
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shorten(text: str, limit: int) -> str:
    """Cut the middle out of a text longer than `limit`. URNs and errors carry their meaning at the ends."""
    if len(text) <= limit:
        return text
    half = (limit - len(CUT)) // 2
    return text[:half] + CUT + text[-half:]


def last_lines(text: str, count: int) -> str:
    """Return the last `count` lines of a text, without the white space around it."""
    return "\n".join(text.strip().splitlines()[-count:])


def plural(count: int, noun: str, many: str | None = None) -> str:
    """Return a count with its noun, such as "1,200 files". `many` is the noun's irregular plural."""
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def rough_duration(seconds: float) -> str:
    """Return a duration in whole seconds or, from 90 seconds on, in whole minutes."""
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return a clause that suggests the known name nearest to `name`, or "" if none is near."""
    import difflib  # imported here, so that only a misspelling pays for it

    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower()[:200], by_lower_case, n=1)
    return f"; did you mean `{by_lower_case[nearest[0]]}`?" if nearest else ""
