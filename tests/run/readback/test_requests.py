"""The forms on the wire, which are the ones known to work against the official images."""

from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.findings import GateError
from gate.run.readback.gms import url_encode
from gate.run.readback.http import Http, is_own_address
from tests.support.sample import JOB, PUBLIC


@pytest.mark.parametrize("url", ["http://127.0.0.1:1", "http://127.0.0.1:65535", "http://datahub-gms:8080"])
def test_the_two_accepted_addresses(url):
    assert is_own_address(url)


@pytest.mark.parametrize(
    "url",
    [
        *("", "http://127.0.0.1", "http://127.0.0.1:0", "http://127.0.0.1:65536", "http://127.0.0.1:080"),
        *("https://127.0.0.1:8080", "http://0.0.0.0:8080", "http://localhost:8080", "http://[::1]:8080"),
        *(
            "http://127.0.0.2:8080",
            "http://127.0.0.1:8080/",
            "http://127.0.0.1:8080\n",
            "http://127.0.0.1:\uff18\uff10",
        ),
        *("http://user@127.0.0.1:8080", "http://127.0.0.1:80@gms.invalid", "http://127.0.0.1.invalid:8080"),
        *(
            "http://datahub-gms:8081",
            "http://datahub-gms",
            "http://datahub-gms:8080/api",
            "HTTP://127.0.0.1:80",
        ),
    ],
)
def test_every_other_address_is_refused(url):
    assert not is_own_address(url)
    with pytest.raises(GateError):
        Http(url, 1)


@given(st.text())
def test_a_urn_is_encoded_exactly_once_and_wholly(urn):
    assert unquote(url_encode(urn)) == urn
    assert url_encode(urn).isascii()
    assert not set(url_encode(urn)) & set("(),:/+ '&?#=")


def test_only_the_proven_forms_are_sent_and_nothing_but_the_file_is_written(rehearse, faulty_server):
    requests = []
    faulty_server(lambda server: server.answer(requests.append, None))
    rehearse(deadlines="").assert_passed("rehearsed")
    by_target = {f"{request.path}?{request.query}": request for request in requests}

    entity = by_target[
        f"/entitiesV2/{url_encode(PUBLIC)}?aspects=List(dataPlatformInstance,datasetProperties)"
    ]
    assert "edge%252Cwest" in entity.path
    assert entity.headers["x-restli-protocol-version"] == "2.0.0"
    page = by_target[
        f"/relationships?urn={url_encode(JOB)}&direction=OUTGOING&types=Consumes&start=0&count=100"
    ]
    assert "x-restli-protocol-version" not in page.headers
    assert sum(target.startswith("/relationships") for target in by_target) == 6
    writes = [request for request in requests if request.method != "GET"]
    assert [(write.query, write.body.count(b'"entityUrn"')) for write in writes] == [
        ("action=ingestProposalBatch", 15)
    ] * 2
    assert not any("authorization" in request.headers for request in requests)
