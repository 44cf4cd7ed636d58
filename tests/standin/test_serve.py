"""`gms-gate serve`, through the real entry point."""

import json
import signal
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from tests.standin.wiring import PRESENT, A, B, Client, dataset, proposal
from tests.support import GMS_GATE, write_json

POST = """
import http.client, os, sys
assert sys.argv[1] == f"--to={os.environ['DATAHUB_GMS_URL']}"
connection = http.client.HTTPConnection(os.environ["DATAHUB_GMS_URL"].removeprefix("http://"))
connection.request("POST", sys.argv[2], sys.argv[3])
print("answered", connection.getresponse().status)
"""


def posting(target, document):
    return ["--", sys.executable, "-IS", "-c", POST, "--to={gms}", target, json.dumps(document)]


def pushing(*proposals):
    return posting("/aspects?action=ingestProposalBatch", {"proposals": proposals, "async": "true"})


def has_ended(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_clean_push_passes_and_is_recorded_without_its_preload(gms_gate, tmp_path):
    preload, file = (
        write_json(tmp_path / "before.json", [proposal(B, "status", PRESENT)]),
        tmp_path / "sent.json",
    )
    outcome = gms_gate(
        "serve", "--json", "--preload", preload, "--record", file, *pushing(proposal(A, "status", PRESENT))
    )
    assert (outcome.status, json.loads(outcome.out)["findings"], outcome.err) == (0, [], "answered 200\n")
    assert [record["entityUrn"] for record in json.loads(file.read_bytes())] == [A]


@pytest.mark.fault("urn-invalid")
def test_a_write_that_is_lost_behind_a_200_fails_it_unless_allowed(gms_gate):
    push = pushing(proposal(dataset("tides (old)"), "status", PRESENT))
    outcome = gms_gate("serve", *push)
    outcome.assert_rejected("urn-invalid", 1)
    assert "answered 200" in outcome.out
    assert dataset("tides (old)") in outcome.out
    gms_gate("serve", "--allow", "urn-invalid", *push).assert_passed()


@pytest.mark.fault("not-modelled")
def test_an_unmodelled_call_is_reported_and_fails_only_a_strict_run(gms_gate):
    call = posting("/runs?action=list", {})
    outcome = gms_gate("serve", *call)
    outcome.assert_passed()
    assert "warning[not-modelled]: the stand-in does not model POST /runs?action=list" in outcome.out
    gms_gate("serve", "--strict", *call).assert_rejected("not-modelled", 3)


@pytest.mark.fault("producer-failed")
@pytest.mark.parametrize("words", [["sh", "-c", "exit 7"], ["sh", "-c", "kill -9 $$"], ["./no-such-program"]])
def test_a_command_that_fails(gms_gate, words):
    gms_gate("serve", "--", *words).assert_rejected("producer-failed", 1)


@pytest.mark.fault("urn-invalid")
def test_a_write_from_a_process_that_outlives_the_command_counts(gms_gate):
    _, *push = pushing(proposal(dataset("tides (old)"), "status", PRESENT))
    gms_gate("serve", "--", "sh", "-c", '(sleep 0.1; "$@") &', "sh", *push).assert_rejected("urn-invalid", 1)


@pytest.mark.fault("producer-left-child")
def test_a_process_that_outlasts_the_grace_is_stopped(gms_gate, monkeypatch):
    monkeypatch.setattr("gate._standin.command.GRACE_SECONDS", 0.2)
    outcome = gms_gate("serve", "--", "sh", "-c", "sleep 600 & echo $!")
    outcome.assert_rejected("producer-left-child", 1)
    assert has_ended(int(outcome.out.split()[0]))


def test_the_variables_that_outrank_the_url_lead_to_it_too(gms_gate, monkeypatch, listener):
    monkeypatch.setenv("DATAHUB_GMS_PORT", str(listener.port))
    script = 'test "$DATAHUB_GMS_PROTOCOL://$DATAHUB_GMS_HOST:$DATAHUB_GMS_PORT" = {gms}'
    gms_gate("serve", "--", "sh", "-c", script).assert_passed()


@pytest.mark.fault("machine-error")
def test_a_recording_that_cannot_be_written_is_in_the_report(gms_gate, tmp_path):
    (folder := tmp_path / "gone").mkdir()
    outcome = gms_gate("serve", "--record", folder / "sent.json", "--", "rmdir", folder)
    outcome.assert_rejected("machine-error", 3)
    assert f"cannot record to {folder}/sent.json" in outcome.out


def test_the_commands_words_reach_it_as_they_are(gms_gate):
    words = ["--", "--strict", "{other}", "--token=x", "a b", ""]
    assert gms_gate("serve", "--", "printf", "<%s>", *words).out.startswith("".join(f"<{w}>" for w in words))


@pytest.mark.fault("no-records")
def test_a_command_that_sends_nothing(gms_gate):
    assert "warning[no-records]" in gms_gate("serve", "--", "true").out
    gms_gate("serve", "--strict", "--", "true").assert_rejected("no-records", 1)


@pytest.mark.fault("usage")
@pytest.mark.fault("wrong-type")
def test_a_wrong_invocation_runs_nothing(gms_gate, tmp_path, listener):
    ran, bad = tmp_path / "ran", write_json(tmp_path / "bad.json", [proposal(A, "status", {"removed": "no"})])
    (loop := tmp_path / "loop").symlink_to(loop)
    for flags in (
        ["--record", loop],
        ["--record", tmp_path / "sent.json", "--preload", loop],
        ["--port", listener.port],
        ["--port", "70000"],
        ["--record", tmp_path],
        ["--record", tmp_path / "absent/sent.json"],
        ["--record", bad, "--preload", bad],
        ["--preload", tmp_path / "absent.json"],
    ):
        gms_gate("serve", *flags, "--", "touch", ran).assert_rejected("usage", 2)
    gms_gate("serve", "--preload", bad, "--", "touch", ran).assert_rejected("wrong-type", 1)
    assert not ran.exists()


def test_without_a_command_it_serves_until_it_is_stopped(tmp_path):
    command = [*GMS_GATE, "serve", "--record", tmp_path / "sent.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as serve:
        try:
            client = Client(SimpleNamespace(url=serve.stdout.readline().strip()))
            client.post(proposal(A, "status", PRESENT))
            client.connection.close()
        finally:
            serve.terminate()
        assert "ok  pushed: 1 record" in serve.stdout.read()
    assert (serve.returncode, len(json.loads((tmp_path / "sent.json").read_bytes()))) == (0, 1)


def test_stopping_it_ends_the_command_its_children_and_its_orphans():
    script = "env -i sleep 600 & (sleep 600 & echo $!); wait"
    command = [*GMS_GATE, "serve", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as serve:
        orphan = int(serve.stdout.readline())
        serve.send_signal(signal.SIGTERM)
        assert "error[terminated]" in serve.stdout.read()
    assert serve.returncode == 143
    assert has_ended(orphan)
