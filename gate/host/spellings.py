"""Builds the pattern that matches a secret however a program has encoded or escaped it.

Both the search for sentinels and the redaction use it, so whatever is found is also hidden.
"""

import base64
import html
import json
import math
import re
from html.entities import codepoint2name
from itertools import groupby
from unicodedata import normalize
from urllib.parse import quote, quote_plus

# JSON inside JSON doubles its backslashes, and so does each further level.
_BACKSLASHES = r"\\{1,8}"
# How often escaping may repeat a symbol. SQL and CSV double a quote, and a template doubles its own symbols.
_MOST_REPEATS = {"\\": 8} | dict.fromkeys("'\"%${}", 2)
_SHELL_QUOTES = "'\\''", "'\"'\"'"  # the two ways to put a quote inside quotes
# MIME and PEM wrap Base64, so a line may end before any group of four characters.
_LINE_BREAK = rf"(?:[\r\n]|{_BACKSLASHES}[rn]){{0,2}}"
_CONTROL_ESCAPES = {"\b": "b", "\t": "t", "\n": "n", "\f": "f", "\r": "r"}
_URL_SAFE_BASE64 = str.maketrans("+/", "-_")
_EITHER_BASE64 = str.maketrans({"+": "[+-]", "/": "[/_]"})
_SHORTEST_BASE64 = 8  # characters; fewer would turn up in other text by chance


def secret_pattern(secret: str) -> str:
    """Build a regular expression for the secret, to be matched without regard to letter case.

    It matches the text itself, its hexadecimal form, and its Base64 form also from the middle of a longer
    text, such as `user:password`. Any symbol in these may be escaped as URLs, JSON, Python, SQL or XML do it.
    The text may have been escaped once before that, as in a URL that is then kept in Base64.
    """
    data = _utf8(secret)
    in_json = {json.dumps(secret, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False)}
    in_url = {quote(data), quote(data, safe=""), quote_plus(data)}
    in_shell = {secret.replace("'", spelling) for spelling in _SHELL_QUOTES}
    composed = {normalize("NFC", secret), normalize("NFD", secret)}
    texts = {secret, data.hex(), html.escape(secret), *in_json, *in_shell, *composed}
    patterns = {text: _escaped_text_pattern(text) for text in texts}
    for text in (in_json | in_url) - {secret}:
        patterns |= {form: form.translate(_EITHER_BASE64) for form, _ in _base64_forms(_utf8(text))}
    for standard, start in _base64_forms(data):
        for form in {standard, standard.translate(_URL_SAFE_BASE64)}:
            patterns[form] = _wrapped_base64_pattern(form, start)
    longest_first = sorted(patterns, key=lambda form: (-len(form), form))
    return "|".join(patterns[form] for form in longest_first)


def _base64_forms(data: bytes) -> list[tuple[str, int]]:
    """Return the ways in which these bytes can appear within a longer Base64 text.

    Base64 takes three bytes at a time, so there is a form for each of three offsets. Each form comes with
    the position of its first character in a group of four.
    """
    forms = [(base64.b64encode(data).decode().rstrip("="), 0)]
    for offset in range(3):
        encoded = base64.b64encode(bytes(offset) + data).decode()
        # A character holds six bits. Those at either end share theirs with the neighbouring text.
        first = math.ceil(8 * offset / 6)
        last = 8 * (offset + len(data)) // 6
        if last - first >= _SHORTEST_BASE64:
            forms.append((encoded[first:last], first))
    return forms


def _wrapped_base64_pattern(form: str, start: int) -> str:
    """Return a pattern for a Base64 form that may be wrapped before any group of four characters."""
    groups = (form[max(index, 0) : index + 4] for index in range(-start, len(form), 4))
    return _LINE_BREAK.join(map(_escaped_text_pattern, groups))


def _escaped_text_pattern(text: str) -> str:
    """Return a pattern for a text in which any character but an ASCII letter or digit may be escaped."""
    parts = []
    for character, run in groupby(text):
        count = len(list(run))
        if character.isascii() and character.isalnum():  # no encoder escapes these
            parts.append(character * count)
        else:
            most = count * _MOST_REPEATS.get(character, 1)
            parts.append(f"(?:{'|'.join(_character_patterns(character))}){{{count},{most}}}")
    return "".join(parts)


def _character_patterns(character: str) -> list[str]:
    """Return a pattern for each way to write a symbol, or a letter beyond ASCII.

    No two may match the same text, or a near miss would take exponential time.
    """
    variants = sorted({character, character.lower(), character.upper(), normalize("NFD", character)})
    patterns = [
        pattern for variant in variants if len(variant) == 1 for pattern in _numeric_escape_patterns(variant)
    ]
    patterns += [re.escape(variant) for variant in variants if len(variant) > 1]  # such as `SS` for `ß`
    if character.isascii() and character != "\\":
        patterns.append(_BACKSLASHES + re.escape(_CONTROL_ESCAPES.get(character, character)))
    if character == " ":
        patterns += [r"\+", "%2b"]  # as a form writes it, once and twice
    distinct = {pattern.lower(): pattern for pattern in patterns}
    return [*distinct.values(), re.escape(character)]


def _numeric_escape_patterns(character: str) -> list[str]:
    """Return the patterns for a character that is written by its number, or by its name in XML."""
    number = ord(character)
    data = _utf8(character)
    utf16 = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    # A URL inside a URL encodes the `%` again, and one inside an INI file doubles it.
    percent = "%(?:25){0,2}" if character == "%" else "%%?(?:25){0,2}"
    patterns = [
        "".join(f"{percent}{byte:02x}" for byte in data),
        "".join(f"{_BACKSLASHES}u{unit}" for unit in utf16),
        "".join(f"{_BACKSLASHES}x{byte:02x}" for byte in data),
        f"&#0*{number};",
        f"&#x0*{number:x};",
    ]
    if 0x80 <= number <= 0xFF:  # in Latin-1, which is also how Python escapes it in a text
        patterns += [f"{percent}{number:02x}", f"{_BACKSLASHES}x{number:02x}"]
    elif number > 0xFFFF:
        patterns.append(f"{_BACKSLASHES}U{number:08x}")
    name = "apos" if character == "'" else codepoint2name.get(number)
    return [*patterns, f"&{name};"] if name else patterns


def _utf8(text: str) -> bytes:
    """Encode a text as UTF-8, even if it has a lone surrogate."""
    return text.encode(errors="surrogatepass")
