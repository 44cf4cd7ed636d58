"""Keeps secrets, sentinels and terminal colours out of everything the gate shows or keeps."""

import functools
import json
import re
import secrets
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

from gate.text import CUT

MASK = "[redacted]"
_SHORTEST_REMNANT = 4  # where a text was cut through a secret, fewer characters than this are left alone

_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
# Matches a password in any URL. In an HTTP URL it matches a lone user name too, which may be a token.
_URL_CREDENTIALS = re.compile(
    r"(?:(?<=http://)|(?<=https://)|(?<=://)(?=[^/\s@]{0,256}:))[^/\s@\"']{1,2048}(?=@)"
)
_AUTHORIZATION = re.compile(r"(?i)(authorization[\"']?\s?[:=]\s?[\"']?(?:bearer|basic) )[\w.~+/=-]+")


class Redactor:
    """Hides known secrets, and whatever looks like a credential, in any text that it is called with."""

    def __init__(self, hidden: Iterable[str] = ()) -> None:
        self._secrets: tuple[str, ...] = ()
        for secret in hidden:
            self.hide(secret)

    def hide(self, secret: str) -> None:
        """Hide this text from now on, in any letter case and in each of its known spellings."""
        if secret:
            self._secrets = tuple(sorted({*self._secrets, secret}, key=len, reverse=True))

    def new_secret(self, size: int) -> str:
        """Return `size` random bytes in hexadecimal, which are hidden before anyone can print them."""
        secret = secrets.token_hex(size)
        self.hide(secret)
        return secret

    def __call__(self, text: str) -> str:
        """Return the text without colour codes, and with each secret and credential masked."""
        text = _ANSI.sub("", text)  # a colour code may sit inside a secret
        if self._secrets:
            text = _compile_secrets(self._secrets).sub(MASK, text)
            if CUT in text:
                text = self._mask_cut_secrets(text)
        return _AUTHORIZATION.sub(rf"\1{MASK}", _URL_CREDENTIALS.sub(MASK, text))

    def _mask_cut_secrets(self, text: str) -> str:
        """Mask what is left of a secret on either side of the mark where a long text was shortened."""
        forms = [form for secret in self._secrets for form in {secret, quote(secret), quote_plus(secret)}]
        backwards = [form[::-1] for form in forms]
        pieces = text.split(CUT)
        for index in range(len(pieces) - 1):
            if size := _count_trailing_overlap(pieces[index], forms):
                pieces[index] = pieces[index][:-size] + MASK
            if size := _count_trailing_overlap(pieces[index + 1][::-1], backwards):
                pieces[index + 1] = MASK + pieces[index + 1][size:]
        return CUT.join(pieces)


def mask_in_json(document: bytes, hidden: Iterable[str]) -> bytes:
    """Return a JSON document with these very texts masked in its strings, and nothing else changed."""
    for secret in sorted(hidden, key=len, reverse=True):  # One may be a part of another.
        document = document.replace(json.dumps(secret)[1:-1].encode(), MASK.encode())
    return document


@functools.lru_cache(maxsize=8)
def _compile_secrets(hidden: tuple[str, ...]) -> re.Pattern[str]:
    """Return one pattern for every spelling of these secrets.

    Compiling it is slow, so that is done when a text is redacted, and not for each secret that is added.
    """
    from gate.host.spellings import secret_pattern  # `check` has no secrets, and must start quickly

    return re.compile("|".join(map(secret_pattern, hidden)), re.IGNORECASE)


def _count_trailing_overlap(text: str, forms: Iterable[str]) -> int:
    """Return the length of the longest end of `text` that is the beginning of one of the `forms`.

    Letter case is ignored. Neither a whole form nor fewer than `_SHORTEST_REMNANT` characters count, so the
    result may be 0.
    """
    sizes = [
        size
        for form in forms
        for size in range(_SHORTEST_REMNANT, len(form))
        if text[-size:].lower() == form[:size].lower()
    ]
    return max(sizes, default=0)
