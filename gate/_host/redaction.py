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
        self._forms: list[str] = []

    def hide(self, secret: str) -> None:
        """From now on hides this text, also as a URL, a JSON string or Base64 would spell it."""
        forms = {secret, secret.upper(), quote(secret, safe=""), quote_plus(secret), json.dumps(secret)[1:-1]}
        forms.add(base64.b64encode(secret.encode()).decode().rstrip("="))
        self._forms = sorted(forms.union(self._forms) - {""}, key=len, reverse=True)

    def new_secret(self, size: int) -> str:
        """`size` random bytes in hex, hidden before anyone can print them."""
        secret = secrets.token_hex(size)
        self.hide(secret)
        return secret

    def __call__(self, text: str) -> str:
        text = _ANSI.sub("", text)  # first: a colour code may sit inside a secret
        for form in self._forms:
            text = text.replace(form, MASK)
        return _AUTHORIZATION.sub(rf"\1{MASK}", _URL_CREDENTIALS.sub(MASK, text))
