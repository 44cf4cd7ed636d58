"""Secrets and terminal controls reach nothing that the gate shows or keeps."""

import base64
import json
from urllib.parse import quote

from hypothesis import given
from hypothesis import strategies as st

from gate.findings import Code
from gate.host.redaction import Redactor
from gate.step import redact_and_shorten
from gate.text import printable

secrets = st.binary(min_size=24, max_size=32).map(bytes.hex)


@given(secrets, st.text(), st.text(), st.integers(0, 48))
def test_a_secret_survives_in_no_spelling_and_no_colour(secret, before, after, cut):
    redactor = Redactor()
    redactor.hide(secret)
    encoded = base64.b64encode(secret.encode()).decode()
    for spelling in (
        secret,
        secret.upper(),
        secret.title(),
        encoded,
        f"{secret[:cut]}\x1b[31m{secret[cut:]}",
    ):
        shown = redactor(f"{before} {spelling}{after}")
        assert secret not in shown.lower()
        assert encoded not in shown


@given(st.text('pass word/"é&', min_size=8))
def test_a_sentinel_is_hidden_in_urls_and_json_too(sentinel):
    redactor = Redactor()
    redactor.hide(sentinel)
    assert {redactor(form) for form in (sentinel, quote(sentinel, safe=""), json.dumps(sentinel)[1:-1])} == {
        "[redacted]"
    }


@given(st.integers(250, 320))
def test_cutting_a_finding_leaves_no_part_of_a_secret(offset):
    redactor = Redactor()
    secret = redactor.new_secret(32)
    finding = redact_and_shorten(
        Code.ASPECT_DIFFERS.finding("", observed="-" * offset + secret + "-" * 900), redactor
    )
    assert len(finding.observed) <= 600
    assert secret[:8] not in finding.observed


def test_credentials_are_hidden_though_nobody_registered_them():
    text = "https://me:pw@index.invalid/simple 'Authorization': 'Bearer abc.def'"
    assert Redactor()(text) == "https://[redacted]@index.invalid/simple 'Authorization': 'Bearer [redacted]'"


def test_an_address_that_only_looks_like_a_credential_is_kept():
    urn = "urn:li:dataset:(urn:li:dataPlatform:abs,abfss://container@account/path,PROD)"
    assert Redactor()(urn) == urn


@given(st.text())
def test_printable_text_is_one_line_without_controls(text):
    assert len(f"{printable(text)}.".splitlines()) == 1
    assert "\x1b" not in printable(text)
