"""The ways in which programs spell a secret. Finding one and hiding one both use this, so they agree."""

import base64
import re
from html.entities import codepoint2name
from itertools import groupby
from unicodedata import normalize

# JSON inside JSON doubles its backslashes, and so does each further level.
_BACKSLASHES = r"\\{1,8}"
# How many times a sign may stand for one of itself. SQL and CSV double a quote.
_MOST_REPEATS = {"\\": 8, "'": 2, '"': 2}
_CONTROL_ESCAPES = {"\b": "b", "\t": "t", "\n": "n", "\f": "f", "\r": "r"}
_URL_SAFE_BASE64 = str.maketrans("+/", "-_")
_SHORTEST_BASE64 = 8  # characters; fewer would turn up in other text by chance


def pattern_of(secret: str) -> str:
    """Builds a regular expression for the secret, to be matched without regard to letter case.

    It matches the text itself, its hexadecimal form, and its Base64 form also from the middle of a longer
    text, such as `user:password`. Any sign in these may be escaped as URLs, JSON, Python, SQL or XML do it.
    """
    data = _utf8(secret)
    forms = {secret, data.hex(), *_base64_forms(data)}
    longest_first = sorted(forms, key=lambda form: (-len(form), form))
    return "|".join(map(_with_any_escapes, longest_first))


def _base64_forms(data: bytes) -> set[str]:
    """Base64 takes three bytes at a time, so a text has one form for each of three offsets."""
    forms = {base64.b64encode(data).decode().rstrip("=")}
    for offset in range(3):
        encoded = base64.b64encode(bytes(offset) + data).decode()
        # A character holds six bits. Those at either end share theirs with the neighbouring text.
        first, last = -(-8 * offset // 6), 8 * (offset + len(data)) // 6
        if last - first >= _SHORTEST_BASE64:
            forms.add(encoded[first:last])
    return forms | {form.translate(_URL_SAFE_BASE64) for form in forms}


def _with_any_escapes(text: str) -> str:
    parts = []
    for character, run in groupby(text):
        count = len(list(run))
        if character.isascii() and character.isalnum():  # no encoder escapes these
            parts.append(character * count)
        else:
            most = count * _MOST_REPEATS.get(character, 1)
            parts.append(f"(?:{'|'.join(_spellings(character))}){{{count},{most}}}")
    return "".join(parts)


def _spellings(character: str) -> list[str]:
    """The patterns for one sign, or for one letter beyond ASCII.

    No two may match the same text, or a near miss would take exponential time.
    """
    variants = sorted({character, character.lower(), character.upper(), normalize("NFD", character)})
    patterns = [pattern for variant in variants if len(variant) == 1 for pattern in _encodings(variant)]
    patterns += [re.escape(variant) for variant in variants if len(variant) > 1]  # such as `SS` for `ß`
    if character.isascii() and character != "\\":
        patterns.append(_BACKSLASHES + re.escape(_CONTROL_ESCAPES.get(character, character)))
    if character == " ":
        patterns += [r"\+", "%2b"]  # as a form writes it, once and twice
    distinct = {pattern.lower(): pattern for pattern in patterns}
    return [*distinct.values(), re.escape(character)]


def _encodings(character: str) -> list[str]:
    """The patterns for a character that is written by its number, or by its name in XML."""
    number, data = ord(character), _utf8(character)
    utf16 = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    patterns = [
        "".join(f"%(?:25){{0,2}}{byte:02x}" for byte in data),  # a URL inside a URL encodes the `%` again
        "".join(f"{_BACKSLASHES}u{unit}" for unit in utf16),
        "".join(f"{_BACKSLASHES}x{byte:02x}" for byte in data),
        f"&#0*{number};",
        f"&#x0*{number:x};",
    ]
    name = "apos" if character == "'" else codepoint2name.get(number)
    return [*patterns, f"&{name};"] if name else patterns


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
