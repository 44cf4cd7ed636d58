"""A secret is found, and hidden, in every spelling that a program is likely to give it."""

import base64
import html
import json
import shlex
from unicodedata import normalize
from urllib.parse import quote, quote_plus
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.generation.sentinels import Sentinels
from gate.host.redaction import Redactor
from gate.text import shorten


def in_json(text, **options):
    return json.dumps(text, **options)[1:-1]


def in_base64(before, encode=base64.b64encode):
    return lambda secret: encode(f"{before}{secret}@db".encode()).decode()


def wrapped_base64(secret):
    """A line holds 57 bytes, so the break falls inside the secret."""
    return base64.encodebytes(f"{'.' * 53}{secret}@db".encode()).decode()


SPELLINGS = {
    "as it is": str,
    "in capitals": str.upper,
    "in a URL's path": quote,
    "in a URL's password": lambda secret: quote(secret, safe=""),
    "in a URL in lower case": lambda secret: quote(secret, safe="").lower(),
    "in a form": quote_plus,
    "in a URL inside a URL": lambda secret: quote(quote_plus(secret), safe=""),
    "in JSON": in_json,
    "in JSON with its letters kept": lambda secret: in_json(secret, ensure_ascii=False),
    "in JSON with escaped slashes": lambda secret: in_json(secret).replace("/", "\\/"),
    "in JSON, three deep": lambda secret: in_json(in_json(in_json(secret))),
    "in a URL inside JSON": lambda secret: in_json(quote(secret)),
    "in Python's bytes": lambda secret: repr(secret.encode())[2:-1],
    "in SQL": lambda secret: secret.replace("'", "''"),
    "in HTML": html.escape,
    "in XML": lambda secret: escape(secret).encode("ascii", "xmlcharrefreplace").decode(),
    "in hexadecimal": lambda secret: secret.encode().hex(),
    "in Base64": in_base64(""),
    "in Base64 after one byte": in_base64(":"),
    "in Base64 after a user's name": in_base64("user:"),
    "in Base64 for URLs": in_base64("etl:", base64.urlsafe_b64encode),
    "in Base64 inside a URL": lambda secret: quote(in_base64("")(secret), safe=""),
    "in Base64 that is wrapped": wrapped_base64,
    "in Base64 that is wrapped, inside JSON": lambda secret: in_json(wrapped_base64(secret)),
    "in a URL inside Base64": lambda secret: in_base64("etl:")(quote_plus(secret)),
    "in JSON inside Base64": lambda secret: in_base64("")(in_json(secret)),
    "in JSON inside a URL": lambda secret: quote(in_json(secret)),
    "in a URL inside an INI file": lambda secret: quote_plus(secret).replace("%", "%%"),
    "in a template": lambda secret: secret.replace("$", "$$").replace("}", "}}").replace("%", "%%"),
    "in a shell's quotes": shlex.quote,
    "in Python's ASCII": ascii,
    "in HTML inside HTML": lambda secret: html.escape(html.escape(secret)),
    "decomposed, in JSON": lambda secret: in_json(normalize("NFD", secret)),
}

passwords = st.text("aZ09 @/:+%&<'\"\\?~$}éßЖ€😀", min_size=8, max_size=14)


@given(passwords)
def test_each_spelling_is_found_and_then_hidden(secret):
    sentinels, redactor = Sentinels(["elsewhere", secret]), Redactor([secret])
    for name, spell in SPELLINGS.items():
        text = f"[{spell(secret)}]"
        assert sentinels.found_in(text) == {1}, name
        assert sentinels.found_in(redactor(text)) == set(), name


@pytest.mark.parametrize("text", ["ush-hush, hush-hus", "hush hush", "hush%2Ehush", "hushhush"])
def test_most_of_a_sentinel_is_no_leak(text):
    assert Sentinels(["hush-hush"]).found_in(text) == set()


@pytest.mark.parametrize("signs", ["\\" * 40, "'" * 40, "%" * 40, "%@" * 20, "Ж" * 40, "жé" * 20])
def test_a_near_miss_of_repeated_signs_ends(signs):
    assert Sentinels([signs + "x"]).found_in(signs * 20) == set()


@pytest.mark.parametrize("spell", [str, quote_plus])
@pytest.mark.parametrize("offset", range(0, 100, 3))
def test_a_value_that_was_shortened_through_a_secret_shows_no_end_of_it(spell, offset):
    secret = "Tr0ub@dor/2026-correct-horse"
    spelt = spell(secret)
    shown = Redactor([secret])(shorten("." * offset + spelt + "." * (100 - offset), 60))
    assert spelt[:4] not in shown
    assert spelt[-4:] not in shown
