"""Canonical JSON, hashes, and text that is safe to show."""

import codecs
import hashlib
import json
import re
from collections.abc import Iterable

CUT = " … "  # stands where `shorten` has left something out

# Controls, line separators, bidirectional overrides, lone surrogates and XML's non-characters.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def canonical(value: object) -> bytes:
    """UTF-8, two-space indent, sorted keys, non-ASCII unescaped, one final newline."""
    text = json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False, allow_nan=False)
    return f"{text}\n".encode(errors="backslashreplace")


def compact(value: object) -> str:
    """One line of JSON. Equal text means type-exact equal values: 1, 1.0 and true all differ."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False, separators=(",", ":"))


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def value_sha256(value: object) -> str:
    return sha256(compact(value).encode(errors="backslashreplace"))


def decode(data: bytes) -> str:
    """UTF-8, with or without a BOM. The ValueError for anything else names the cause and the place."""
    start = data[:4]
    if start in (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE) or (start.count(0) == 3 and len(start) == 4):
        raise ValueError("the file is UTF-32, not UTF-8")
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or start[:2].count(0) == 1:
        raise ValueError("the file is UTF-16, not UTF-8")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line, byte = error.object.count(b"\n", 0, error.start) + 1, error.object[error.start]
        raise ValueError(f"the file is not UTF-8: line {line} holds the byte 0x{byte:02x}") from None


def printable(text: str) -> str:
    """The text on one line, with anything that could steer a terminal or break XML spelt out."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shorten(text: str, limit: int) -> str:
    """Keeps both ends, where URNs and error messages carry their meaning."""
    if len(text) <= limit:
        return text
    half = (limit - 3) // 2
    return text[:half] + CUT + text[-half:]


def last_lines(text: str, count: int) -> str:
    return "\n".join(text.strip().splitlines()[-count:])


def plural(count: int, noun: str, many: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A clause to append to a message; empty when nothing is near."""
    import difflib  # only a mistake pays for it

    by_folded = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower()[:200], by_folded, n=1)
    return f"; did you mean `{by_folded[nearest[0]]}`?" if nearest else ""
