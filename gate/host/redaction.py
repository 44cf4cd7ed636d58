"""Keeps secrets, sentinels and terminal colours out of everything the gate shows or keeps."""

import re
import secrets
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

from gate.text import CUT

MASK = "[redacted]"
_SHORTEST_REMNANT = 4  # characters of a secret that are hidden where a text was cut through it

_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
# A password in any URL, and in a web address a user name too, which may well be a token.
_URL_CREDENTIALS = re.compile(
    r"(?:(?<=http://)|(?<=https://)|(?<=://)(?=[^/\s@]{0,256}:))[^/\s@\"']{1,2048}(?=@)"
)
_AUTHORIZATION = re.compile(r"(?i)(authorization[\"']?\s?[:=]\s?[\"']?(?:bearer|basic) )[\w.~+/=-]+")


class Redactor:
    def __init__(self, hidden: Iterable[str] = ()) -> None:
        self._secrets: list[str] = []
        self._hidden = re.compile("(?!)")
        for secret in hidden:
            self.hide(secret)

    def hide(self, secret: str) -> None:
        """From now on hides this text, in any letter case and in each of its known spellings."""
        from gate.host.spellings import pattern_of  # `check` has no secrets, and must start quickly

        if secret:
            self._secrets = sorted({*self._secrets, secret}, key=len, reverse=True)
            self._hidden = re.compile("|".join(map(pattern_of, self._secrets)), re.IGNORECASE)

    def new_secret(self, size: int) -> str:
        """`size` random bytes in hex, hidden before anyone can print them."""
        secret = secrets.token_hex(size)
        self.hide(secret)
        return secret

    def __call__(self, text: str) -> str:
        text = self._hidden.sub(MASK, _ANSI.sub("", text))  # a colour code may sit inside a secret
        if self._secrets and CUT in text:
            text = self._without_remnants(text)
        return _AUTHORIZATION.sub(rf"\1{MASK}", _URL_CREDENTIALS.sub(MASK, text))

    def _without_remnants(self, text: str) -> str:
        """Hides the two ends of a secret whose middle was lost when a quoted value was shortened."""
        forms = [form for each in self._secrets for form in {each, quote(each), quote_plus(each)}]
        backwards = [form[::-1] for form in forms]
        pieces = text.split(CUT)
        for index in range(len(pieces) - 1):
            if size := _overlap(pieces[index], forms):
                pieces[index] = pieces[index][:-size] + MASK
            if size := _overlap(pieces[index + 1][::-1], backwards):
                pieces[index + 1] = MASK + pieces[index + 1][size:]
        return CUT.join(pieces)


def _overlap(text: str, forms: Iterable[str]) -> int:
    """The length of the longest start of a form with which the text ends, or 0 if that says too little."""
    sizes = [
        size
        for form in forms
        for size in range(_SHORTEST_REMNANT, len(form))
        if text[-size:].lower() == form[:size].lower()
    ]
    return max(sizes, default=0)
