"""A sentinel fails the run wherever the producer sends it, and reaches no file of the evidence."""

import base64
import gzip
import json
import sys
from urllib.parse import quote, quote_plus

import pytest

from gate.generation.sentinels import Sentinels
from tests.support.records import proposal
from tests.support.sample import NOTICES, SCANS, evidence_text, write_json

PASSWORD = "Tr0ub@dor/2026"
PROFILE = f'schema_version = 1\nname = "p"\n[producer]\nsentinels = ["{PASSWORD}"]\n'

PUSH = """
import gzip, json, sys, urllib.error, urllib.parse, urllib.request

PASSWORD, URN = {password!r}, {urn!r}

def call(path, body=None, **headers):
    try:
        urllib.request.urlopen(urllib.request.Request(sys.argv[1] + path, body, headers)).read()
    except urllib.error.HTTPError:
        pass

def write(aspect, value, urn=URN, **more):
    proposal = dict(entityType=urn.split(":")[2], entityUrn=urn, changeType="UPSERT", aspectName=aspect)
    proposal |= more
    proposal["aspect"] = dict(value=json.dumps(value), contentType="application/json")
    call("/aspects?action=ingestProposal", json.dumps({{"proposal": proposal, "async": "false"}}).encode())

write("status", dict(removed=False))
{leak}
"""
PUSHED_LEAKS = {
    "in system metadata": "write('status', dict(removed=False), systemMetadata=dict(runId=PASSWORD))",
    "in the report on a run": (
        "config = dict(recipe=json.dumps(dict(dsn=PASSWORD)))\n"
        "info = dict(name='cli', type='postgres', config=config)\n"
        "write('dataHubIngestionSourceInfo', info, 'urn:li:dataHubIngestionSource:cli-1')"
    ),
    "in a write that is refused": "write('status', dict(removed=PASSWORD))",
    "in the query of a read": "call('/config?dsn=' + urllib.parse.quote_plus(PASSWORD))",
    "in a header": "call('/config', Cookie=PASSWORD)",
    "in a packed body": "call('/none', gzip.compress(PASSWORD.encode()), **{'Content-Encoding': 'gzip'})",
    "before the producer fails": "call('/config', Cookie=PASSWORD); sys.exit(PASSWORD)",
}


def assert_nothing_shows_it(outcome):
    assert Sentinels([PASSWORD]).found_in(outcome.text + evidence_text(outcome.evidence)) == set()
    assert "Tr0ub" not in outcome.text + evidence_text(outcome.evidence)


def described(text, urn=SCANS):
    return proposal(urn, "datasetProperties", {"customProperties": {"source": text}})


@pytest.fixture
def profile(tmp_path):
    def saved(producer=""):
        (tmp_path / "p.toml").write_text(f"{PROFILE}{producer}\n[variants.default]\n")
        return tmp_path / "p.toml"

    return saved


@pytest.fixture
def pusher(tmp_path, profile):
    def with_line(leak):
        (tmp_path / "push.py").write_text(PUSH.format(password=PASSWORD, urn=SCANS, leak=leak))
        return profile(
            f'command = [{json.dumps(sys.executable)}, "push.py", "{{gms}}"]\ninputs = ["push.py"]'
        )

    return with_line


@pytest.mark.fault("sentinel-leaked")
@pytest.mark.parametrize(
    "text",
    [
        f"postgresql://etl:{quote_plus(PASSWORD)}@db/orchard",
        f"/login/{quote(PASSWORD)}",
        "Basic " + base64.b64encode(f"etl:{PASSWORD}".encode()).decode(),
    ],
    ids=["in a URL's password", "in a URL's path", "in Base64"],
)
def test_an_encoded_sentinel_in_a_file(gms_gate, profile, tmp_path, text):
    file = write_json(tmp_path / "f.json", [described(text)])
    outcome = gms_gate("rehearse", "--file", file, "--profile", profile())
    outcome.assert_rejected("sentinel-leaked", 1, "check")
    assert_nothing_shows_it(outcome)


@pytest.mark.fault("sentinel-leaked")
def test_a_sentinel_in_a_packed_file(gms_gate, profile, tmp_path):
    file = tmp_path / "f.json"
    file.write_bytes(gzip.compress(json.dumps([described(PASSWORD)]).encode()))
    outcome = gms_gate("rehearse", "--file", file, "--profile", profile())
    outcome.assert_rejected("sentinel-leaked", 1, "check")
    assert_nothing_shows_it(outcome)


@pytest.mark.fault("sentinel-leaked")
@pytest.mark.parametrize("leak", PUSHED_LEAKS.values(), ids=PUSHED_LEAKS)
def test_a_sentinel_anywhere_in_a_push(gms_gate, pusher, leak):
    outcome = gms_gate("generate", "--profile", pusher(leak))
    outcome.assert_rejected("sentinel-leaked", 1, "generate")
    assert_nothing_shows_it(outcome)


def test_a_push_that_keeps_it_to_itself_passes(gms_gate, pusher):
    outcome = gms_gate("generate", "--profile", pusher("print(PASSWORD)"))
    outcome.assert_passed()
    assert_nothing_shows_it(outcome)


@pytest.mark.parametrize("role", ["--previous", "--preload"])
def test_a_leak_of_an_earlier_file_is_no_fault_of_the_subject_and_is_not_repeated(
    gms_gate, profile, tmp_path, role
):
    leaking = f"urn:li:dataset:(urn:li:dataPlatform:kafka,{quote_plus(PASSWORD)},PROD)"
    upstreams = [{"dataset": urn, "type": "COPY"} for urn in (leaking, NOTICES)]
    earlier = [
        described(PASSWORD),
        described(PASSWORD, leaking),
        proposal(SCANS, "upstreamLineage", {"upstreams": upstreams}),
    ]
    named_after_it = tmp_path / f"{quote_plus(PASSWORD)}.json"
    fixed = [described("db"), proposal(SCANS, "upstreamLineage", {"upstreams": upstreams[1:]})]
    files = "--file", write_json(tmp_path / "f.json", fixed), role, write_json(named_after_it, earlier)
    outcome = gms_gate("rehearse", *files, "--profile", profile(), "--verbose")
    outcome.assert_passed()
    assert_nothing_shows_it(outcome)
