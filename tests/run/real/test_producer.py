"""A pushing producer under `run`, without Docker: the embedded stand-in takes the place of the stack."""

import json
import signal
import sys

import psutil
import pytest

from gate.evidence import verdict
from gate.evidence.bundle import find_emitted_files
from gate.model.standin import Response
from gate.run.context import VariantRun
from tests.support import contracts
from tests.support.plain_push import SCRIPT
from tests.support.records import proposal
from tests.support.sample import SCANS, fault, write_json

PROFILE = f"""
schema_version = 1
name = "pushing"
[producer]
command = ['{sys.executable}', "push.py", "{{gms}}", "{{output}}"]
inputs = ["push.py"]
sentinels = ["hush-hush"]
"""
STORED_TAGS = {"tags": [{"tag": "urn:li:tag:stored"}]}
STATUS = "write('status', dict(removed=False))\n"
ADD_TAG = "write('globalTags', dict(tags=[*read('globalTags')['tags'], dict(tag='urn:li:tag:new')]))\n"
IS_FIRST = "os.environ['PYTHONHASHSEED'] == '1'"
STAMP = "write('datasetProperties', dict(created=dict(time=time.time_ns() // 10**6)), wait=False)\n"
MUTATION = "call('/api/graphql', dict(query='mutation { onlyOnDataHub(urn: \"%s\") }' % URN))\n"
GENERIC = "patch('globalTags', dict(forceGenericPatch=True, patch=[{}]))\n"
APPEND = "read('globalTags')\n" + GENERIC.format(
    "dict(op='add', path='/tags/-', value=dict(tag='urn:li:tag:x'))"
)
REPLACE = APPEND.replace("'add'", "'replace'").replace("/tags/-", "/tags/0")
NO_CHANGE = GENERIC.format("dict(op='remove', path='/absent')")
TOKEN = "not-a-real-token-4711"


@pytest.fixture
def run_push(gms_gate, faulty_server, monkeypatch, tmp_path):
    """Takes the steps that `run` takes for a producer with `{gms}`, on a server that knows more GraphQL."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(VariantRun, "uses_front", True)
    monkeypatch.setattr(verdict, "_must_use_front", lambda summary, variant: True)
    write_json(tmp_path / "stored.json", [proposal(SCANS, "globalTags", STORED_TAGS)])

    def run(body, *flags, profile="", spoil=lambda server: None, exact=False):
        def prepare(server):
            answer = Response.json({"data": {"onlyOnDataHub": "answered"}})
            server.answer(lambda request: b"onlyOnDataHub" in request.body, lambda *_: answer)
            spoil(server)

        faulty_server(prepare)
        (tmp_path / "push.py").write_text(SCRIPT.format(urn=SCANS, body=body))
        (tmp_path / "profile.toml").write_text(f"exact = {json.dumps(exact)}{PROFILE}{profile}")
        preload = ["--preload", "stored.json"] if "read(" in body else []
        return gms_gate("rehearse", "--profile", "profile.toml", *preload, *flags)

    return run


def read_artifact(outcome):
    records = json.loads(find_emitted_files(outcome.evidence).file().read_bytes())
    return {record["aspectName"]: record["aspect"].get("json") for record in records}


def drop(aspect):
    def spoil(server):
        honest = server.consume
        server.consume = lambda batch: honest([write for write in batch if write.aspect != aspect])

    return spoil


def test_a_producer_that_needs_graphql_and_sends_less_the_second_time_passes(gms_gate, run_push):
    body = f"""
answer = call('/api/graphql', dict(query='{{ onlyOnDataHub }}'))
write('subTypes', dict(typeNames=[answer['data']['onlyOnDataHub']]))
if len(read('globalTags')['tags']) == 1:
    {ADD_TAG}
"""
    outcome = run_push(body, "--strict", profile="[variants.default]\nproposals = 2")
    outcome.assert_passed()
    (variant,) = outcome.summary["variants"]
    assert variant["push"] == {
        "requests": [5, 3],
        "writes": [2, 1],
        "unverified_writes": 0,
        "unverified_aspects": 0,
        "wrote_file": False,
    }
    assert variant["aspects"] == 2
    assert variant["relationship_types"] == {"TaggedWith": 2}
    assert read_artifact(outcome)["subTypes"] == {"typeNames": ["answered"]}
    assert "as the stand-in did" not in str(outcome.summary["not_claimed"])
    gms_gate("verify", outcome.evidence).assert_passed()


def test_volatile_values_points_and_patches_may_differ_in_the_second_push(run_push):
    body = f"""
now = time.time_ns() // 10**6
{STAMP}
for hours in (1, 2):
    operation = dict(operationType='UPDATE', lastUpdatedTimestamp=1700000000000 + hours)
    write('operation', operation | dict(timestampMillis=now - hours * 3600_000), wait=False)
    write('datasetProfile', dict(timestampMillis=1700000000000 + hours, rowCount=now), wait=False)
stamp = dict(time=now, actor='urn:li:corpuser:a')
upstream = dict(dataset=URN.replace('.v1', '.v0'), type='COPY', auditStamp=stamp)
patch('upstreamLineage', [dict(op='add', path='/upstreams/' + upstream['dataset'], value=upstream)])
"""
    volatile = [
        "datasetProperties.created.time",
        "operation.timestampMillis",
        "datasetProfile.rowCount",
        "upstreamLineage.upstreams[*].auditStamp.time",
    ]
    outcome = run_push(body, profile=f"volatile = {volatile}")
    outcome.assert_passed()
    assert "overwritten" not in outcome.text


def test_a_write_that_cannot_be_interpreted_is_counted_with_what_it_may_have_changed(run_push):
    outcome = run_push(
        STATUS + f"write('status', dict(removed=False), URN.replace('.v1', '.v2'))\n{MUTATION}"
    )
    outcome.assert_passed()
    (variant,) = outcome.summary["variants"]
    assert variant["push"]["unverified_writes"] == 2
    assert variant["push"]["unverified_aspects"] == 1
    assert variant["aspects"] == 1
    assert "That the writes which could not be verified took effect." in outcome.summary["not_claimed"]


def test_a_producer_that_only_reads_has_its_file_ingested_twice(gms_gate, run_push):
    record = proposal(SCANS.replace(".v1", ".v2"), "globalTags", None)
    body = f"json.dump([{record} | dict(aspect=dict(json=read('globalTags')))], open(sys.argv[2], 'w'))"
    outcome = run_push(body)
    outcome.assert_passed()
    (variant,) = outcome.summary["variants"]
    assert variant["push"]["wrote_file"]
    assert variant["written"] == [1, 1]
    assert read_artifact(outcome) == {"globalTags": STORED_TAGS}
    gms_gate("verify", outcome.evidence).assert_passed()


@pytest.mark.fault("aspect-missing")
def test_a_write_that_only_the_server_drops_fails_with_a_file_to_report(gms_gate, run_push):
    outcome = run_push(STATUS + STAMP, spoil=drop("datasetProperties"))
    (finding,) = outcome.assert_rejected("aspect-missing", 1, "read-back")
    assert finding["aspect"] == "datasetProperties"
    report = json.loads((outcome.evidence / "variants/default/disagreements.json").read_bytes())
    assert [entry["kind"] for entry in report["disagreements"]] == ["server-lost"]
    assert "with variants/default/disagreements.json from the evidence" in outcome.text
    assert read_artifact(outcome).keys() == {"status", "datasetProperties"}
    assert "bundle-failed" in gms_gate("verify", outcome.evidence).text


@pytest.mark.fault("aspect-missing")
def test_no_secret_that_passes_through_the_front_is_in_the_evidence(run_push):
    body = f"""
opener = urllib.request.build_opener()
opener.addheaders = [('Authorization', 'Bearer {TOKEN}')]
urllib.request.install_opener(opener)
write('dataHubSecretValue', dict(name='password', value='a-stored-secret'), 'urn:li:dataHubSecret:password')
write('datasetProperties', dict(description='sent with {TOKEN}'), wait=False)
"""
    outcome = run_push(body, spoil=drop("datasetProperties"))
    outcome.assert_rejected("aspect-missing", 1, "read-back")
    assert read_artifact(outcome) == {"datasetProperties": {"description": "sent with [redacted]"}}
    files = (path.read_text() for path in outcome.evidence.rglob("*") if path.is_file())
    everything = outcome.text + "".join(files)
    assert TOKEN not in everything
    assert "a-stored-secret" not in everything


@pytest.mark.parametrize(
    ("code", "body", "status", "step"),
    [
        fault("appends-again", "replay-changed", ADD_TAG, 1, "compare"),
        fault("appends-by-a-patch", "replay-changed", STATUS + APPEND, 1, "compare"),
        fault("appends-and-patches", "replay-changed", ADD_TAG + NO_CHANGE, 1, "compare"),
        fault("stamps-the-time", "replay-changed", STAMP, 1, "compare"),
        fault("adds-later", "replay-changed", f"{STATUS}if not {IS_FIRST}: {STAMP}", 1, "compare"),
        fault("sends-nothing", "no-records", "", 1, "read-back"),
        fault("only-mutates", "nothing-verified", MUTATION, 1, "read-back"),
        fault(
            "leaks-later",
            "sentinel-leaked",
            f"{STATUS}{IS_FIRST} or call('/config?hush-hush')",
            1,
            "second-push",
        ),
        fault("dies-of-a-refusal", "wrong-type", "write('status', dict(removed=[]))", 1, "push"),
        fault(
            "pushes-and-writes",
            "profile-invalid",
            f"{STATUS}open(sys.argv[2], 'w').write('[]')",
            2,
            "read-back",
        ),
    ],
)
def test_a_faulty_push(run_push, code, body, status, step):
    run_push(body).assert_rejected(code, status, step)


def test_a_patch_whose_result_is_not_verified_may_be_repeated(run_push):
    outcome = run_push(STATUS + REPLACE)
    outcome.assert_passed()
    assert outcome.summary["variants"][0]["push"]["unverified_aspects"] == 1


def test_an_exact_profile_passes_a_push_that_is_stored_as_sent(run_push):
    run_push(STATUS, exact=True).assert_passed()


@pytest.mark.fault("profile-mismatch")
@pytest.mark.parametrize(
    ("body", "observed"),
    [
        ("write('ownership', dict(owners=[dict(owner='urn:li:corpuser:a', type='NONE')]))", "rewrite"),
        (STATUS + MUTATION, "not verified"),
    ],
    ids=["rewritten", "uninterpreted"],
)
def test_an_exact_profile_accepts_no_other_push(run_push, body, observed):
    (finding,) = run_push(body, exact=True).assert_rejected("profile-mismatch", 1, "read-back")
    assert observed in finding["observed"]


@pytest.mark.parametrize(
    ("code", "number"),
    [fault("SIGINT", "interrupted", signal.SIGINT), fault("SIGTERM", "terminated", signal.SIGTERM)],
)
def test_a_signal_during_a_push_ends_the_producer_and_the_server(run_push, tmp_path, code, number):
    def spoil(server):
        def hang(request, response):
            gate.send_signal(number)
            server.stopping.wait(60)
            return response

        server.answer(lambda request: "ingestProposal" in request.query, hang)

    gate = psutil.Process()
    outcome = run_push(f"open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid()))\n{STATUS}", spoil=spoil)
    outcome.assert_rejected(code, 128 + number, "push")
    statuses = {step["name"]: step["status"] for step in outcome.summary["steps"]}
    assert (statuses["push"], statuses["read-back"]) == ("interrupted", "not-run")
    assert statuses["teardown"] == "passed"
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


def test_an_entry_of_the_servers_log_that_may_quote_a_secret_is_not_in_the_evidence(run_push):
    log = (
        "2026-01-01 00:00:00,000 [a] ERROR Errors while executing query: mutation {\n"
        '  createSecret(input: {\n    value: "hunter2"}) }\n'
        "2026-01-01 00:00:01,000 [b] ERROR Connection refused\n"
        "\tat org.eclipse.jetty.server.HttpConnection.run(HttpConnection.java:1)\n"
    )
    outcome = run_push(STATUS, spoil=lambda server: setattr(server, "log", lambda: log))
    kept = (outcome.evidence / "variants/default/stand-in.log").read_text()
    assert "hunter2" not in kept
    assert "Connection refused\n\tat org.eclipse" in kept


@pytest.mark.fault("profile-mismatch")
def test_the_profiles_expectations_hold_for_what_was_sent(run_push):
    outcome = run_push(STATUS, profile="[variants.default]\nproposals = 2")
    outcome.assert_rejected("profile-mismatch", 1, "check")


@pytest.mark.fault("edit-erased")
def test_a_push_is_checked_as_an_upgrade(run_push, tmp_path):
    term = {
        "terms": [{"urn": "urn:li:glossaryTerm:a"}],
        "auditStamp": {"time": 0, "actor": "urn:li:corpuser:a"},
    }
    edits = write_json(tmp_path / "edits.json", [proposal(SCANS, "glossaryTerms", term)])
    outcome = run_push(f"write('glossaryTerms', {term | {'terms': []}})", "--edits", edits)
    outcome.assert_rejected("edit-erased", 1, "upgrade")


@pytest.mark.fault("contract-broken")
def test_contracts_are_checked_against_what_the_push_stored(run_push, tmp_path):
    (tmp_path / "contracts").mkdir()
    write_json(tmp_path / "contracts/orders.odcs.yaml", contracts.contract({"name": "id"}, {"name": "total"}))
    body = f"write('schemaMetadata', {contracts.schema(contracts.field('id'))}, {contracts.URN!r})"
    (finding,) = run_push(body, "--contracts", "contracts").assert_rejected("contract-broken", 1, "contracts")
    assert "total" in finding["message"]


def test_a_hard_delete_of_the_previous_releases_entity_is_no_loss(run_push, tmp_path):
    gone = SCANS.replace(".v1", ".v0")
    previous = [proposal(urn, "status", {"removed": False}) for urn in (SCANS, gone)]
    body = f"{STATUS}call('/entities?action=delete', dict(urn={gone!r}))"
    outcome = run_push(body, "--previous", write_json(tmp_path / "previous.json", previous))
    outcome.assert_passed()
    assert "entity-left-behind" not in outcome.text
