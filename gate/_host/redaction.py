"""Keeps secrets, sentinels and terminal colours out of everything the gate shows or keeps."""

import base64
import json
import re
import secrets
from urllib.parse import quote, quote_plus

MASK = "[redacted]"

_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
# A password in any URL, and in a web address a user name too, which may well be a token.
_URL_CREDENTIALS = re.compile(
    r"(?:(?<=http://)|(?<=https://)|(?<=://)(?=[^/\s@]{0,256}:))[^/\s@\"']{1,2048}(?=@)"
)
_AUTHORIZATION = re.compile(r"(?i)(authorization[\"']?\s?[:=]\s?[\"']?(?:bearer|basic) )[\w.~+/=-]+")


class Redactor:
    def __init__(self) -> None:
        self._forms: set[str] = set()
        self._hidden = re.compile("(?!)")

    def hide(self, secret: str) -> None:
        """From now on hides this text in any letter case, also as a URL, JSON or Base64 spells it."""
        forms = {secret, quote(secret, safe=""), quote_plus(secret), json.dumps(secret)[1:-1]}
        forms.add(base64.b64encode(secret.encode()).decode().rstrip("="))
        self._forms |= forms - {""}
        longest_first = sorted(self._forms, key=len, reverse=True)
        self._hidden = re.compile("|".join(map(re.escape, longest_first)) or "(?!)", re.IGNORECASE)

    def new_secret(self, size: int) -> str:
        """`size` random bytes in hex, hidden before anyone can print them."""
        secret = secrets.token_hex(size)
        self.hide(secret)
        return secret

    def __call__(self, text: str) -> str:
        text = self._hidden.sub(MASK, _ANSI.sub("", text))  # a colour code may sit inside a secret
        return _AUTHORIZATION.sub(rf"\1{MASK}", _URL_CREDENTIALS.sub(MASK, text))
