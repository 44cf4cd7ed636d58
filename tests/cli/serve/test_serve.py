"""`gms-gate serve`, through the real entry point."""

import json
import os
import signal
import subprocess
from types import SimpleNamespace

import psutil
import pytest

from gate.cli import pushing_command
from gate.cli.commands import serve as serve_command
from tests.support.sample import GMS_GATE, write_json
from tests.support.serving import posting, pushing
from tests.support.wire import PRESENT, A, B, Client, dataset, wire_proposal


def has_ended(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_clean_push_passes_and_is_recorded_without_its_preload(gms_gate, tmp_path):
    preload = write_json(tmp_path / "before.json", [wire_proposal(B, "status", PRESENT)])
    file = tmp_path / "sent.json"
    outcome = gms_gate(
        "serve",
        "--json",
        "--preload",
        preload,
        "--record",
        file,
        *pushing(wire_proposal(A, "status", PRESENT)),
    )
    assert outcome.status == 0
    assert json.loads(outcome.out)["findings"] == []
    assert outcome.err == "answered 200\n"
    assert [record["entityUrn"] for record in json.loads(file.read_bytes())] == [A]


@pytest.mark.fault("urn-invalid")
def test_a_write_that_is_lost_behind_a_200_fails_it_unless_allowed(gms_gate):
    push = pushing(wire_proposal(dataset("tides (old)"), "status", PRESENT))
    outcome = gms_gate("serve", *push)
    outcome.assert_rejected("urn-invalid", 1)
    assert "answered 200" in outcome.out
    assert dataset("tides (old)") in outcome.out
    gms_gate("serve", "--allow", "urn-invalid", *push).assert_passed()


@pytest.mark.fault("not-modelled")
def test_an_unmodelled_call_is_reported_and_fails_only_a_strict_run(gms_gate):
    call = ["--allow-no-writes", *posting("/entities?action=browse", {})]
    outcome = gms_gate("serve", *call)
    outcome.assert_passed()
    assert "warning[not-modelled]: the stand-in does not model POST /entities?action=browse" in outcome.out
    gms_gate("serve", "--strict", *call).assert_rejected("not-modelled", 3)


@pytest.mark.fault("producer-failed")
@pytest.mark.parametrize("words", [["sh", "-c", "exit 7"], ["sh", "-c", "kill -9 $$"], ["./no-such-program"]])
def test_a_command_that_fails(gms_gate, words):
    gms_gate("serve", "--", *words).assert_rejected("producer-failed", 1)


@pytest.mark.fault("urn-invalid")
def test_a_write_from_a_process_that_outlives_the_command_counts(gms_gate):
    _, *push = pushing(wire_proposal(dataset("tides (old)"), "status", PRESENT))
    gms_gate("serve", "--", "sh", "-c", '(sleep 0.1; "$@") &', "sh", *push).assert_rejected("urn-invalid", 1)


@pytest.mark.fault("producer-left-child")
def test_a_process_that_outlasts_the_grace_is_stopped(gms_gate, monkeypatch):
    monkeypatch.setattr("gate.cli.pushing_command.GRACE_SECONDS", 0.2)
    outcome = gms_gate("serve", "--", "sh", "-c", "sleep 600 & echo $!")
    outcome.assert_rejected("producer-left-child", 1)
    assert has_ended(int(outcome.out.split()[0]))


def test_the_variables_that_outrank_the_url_lead_to_it_too(gms_gate, monkeypatch, listener):
    monkeypatch.setenv("DATAHUB_GMS_PORT", str(listener.port))
    script = 'test "$DATAHUB_GMS_PROTOCOL://$DATAHUB_GMS_HOST:$DATAHUB_GMS_PORT" = {gms}'
    _, *push = pushing(wire_proposal(A, "status", PRESENT))
    gms_gate("serve", "--", "sh", "-c", f'{script} && "$@"', "sh", *push).assert_passed()


@pytest.mark.fault("machine-error")
def test_a_recording_that_cannot_be_written_is_in_the_report(gms_gate, tmp_path):
    (folder := tmp_path / "gone").mkdir()
    _, *push = pushing(wire_proposal(A, "status", PRESENT))
    script = ["sh", "-c", 'rmdir "$0" && "$@"', folder, *push]
    outcome = gms_gate("serve", "--record", folder / "sent.json", "--", *script)
    outcome.assert_rejected("machine-error", 3)
    assert f"cannot record to {folder}/sent.json" in outcome.out


def test_the_commands_words_reach_it_as_they_are(gms_gate):
    words = ["--", "--strict", "{other}", "--token=x", "a b", ""]
    assert gms_gate("serve", "--", "printf", "<%s>", *words).out.startswith("".join(f"<{w}>" for w in words))


RUN = "urn:li:dataHubExecutionRequest:1"
RUN_INPUT = {
    "task": "",
    "args": {},
    "executorId": "",
    "source": {"type": "CLI_INGESTION_SOURCE"},
    "requestedAt": 0,
}
READ = posting("/entities?action=listUrns", {"entity": "dataset", "start": 0, "count": 1})


@pytest.mark.fault("no-records")
@pytest.mark.parametrize(
    "command",
    [
        ["--", "true"],
        ["--allow-no-writes", "--", "true"],
        READ,
        posting("/entities?action=browse", {}),
        pushing(),
        pushing(wire_proposal(RUN, "dataHubExecutionRequestInput", RUN_INPUT)),
        posting("/entities?action=delete", {"urn": A}),
    ],
    ids=["silent", "not even a read", "a read", "a 501", "an empty batch", "a run report", "an idle delete"],
)
def test_a_command_that_writes_no_metadata_does_not_pass(gms_gate, command):
    gms_gate("serve", *command).assert_rejected("no-records", 1)


@pytest.mark.fault("no-records")
def test_a_reader_passes_when_it_is_declared_and_a_delete_is_a_write(gms_gate, tmp_path):
    preload = ["--preload", write_json(tmp_path / "before.json", [wire_proposal(A, "status", PRESENT)])]
    deletion = posting("/entities?action=delete", {"urn": A})
    gms_gate("serve", *preload, "--allow-no-writes", *READ).assert_passed()
    gms_gate("serve", *preload, *deletion).assert_passed()
    outcome = gms_gate("serve", *preload, "--record", tmp_path / "sent.json", *deletion)
    outcome.assert_rejected("no-records", 1)
    assert "warning[unverifiable]: a file cannot hard-delete" in outcome.out
    assert not (tmp_path / "sent.json").exists()


@pytest.mark.parametrize("content", ["", "[]", "{}", "[{}]", '{"name": "package"}'])
def test_a_preload_without_metadata_is_refused(gms_gate, tmp_path, content):
    (preload := tmp_path / "before.json").write_text(content)
    outcome = gms_gate("serve", "--preload", preload, "--", "touch", tmp_path / "ran")
    assert outcome.status == 2
    assert "before.json holds no metadata" in outcome.err
    assert not (tmp_path / "ran").exists()


@pytest.mark.fault("time-in-seconds")
@pytest.mark.fault("config-invalid")
def test_the_projects_strict_and_allow_settings_apply(gms_gate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    in_seconds = pushing(wire_proposal(A, "datasetProfile", {"timestampMillis": 1790000000}))
    (tmp_path / "pyproject.toml").write_text('[tool.gms-gate]\nstrict = true\nallow = ["urn-invalid"]')
    gms_gate("serve", *in_seconds).assert_rejected("time-in-seconds", 1)
    gms_gate("serve", "--isolated", *in_seconds).assert_passed()
    gms_gate("serve", *pushing(wire_proposal(dataset("tides (old)"), "status", PRESENT))).assert_passed()
    (tmp_path / "pyproject.toml").write_text("[tool.gms-gate]\nstrikt = true")
    gms_gate("serve", "--", "touch", "ran").assert_rejected("config-invalid", 2)
    assert not (tmp_path / "ran").exists()


@pytest.mark.fault("terminated")
@pytest.mark.parametrize("command", [[], ["--", "true"]], ids=["after the one that ended it", "the first"])
def test_a_signal_while_it_builds_its_report_is_obeyed(gms_gate, monkeypatch, command):
    def terminate(*_, **__):
        os.kill(os.getpid(), signal.SIGTERM)
        return []

    monkeypatch.setattr(serve_command, "say", terminate)  # as soon as it prints its URL
    monkeypatch.setattr("gate.cli.served.review_push", terminate)
    gms_gate("serve", *command).assert_rejected("terminated", 143)


def test_a_signal_while_it_stops_a_leftover_process_is_obeyed(gms_gate, monkeypatch):
    monkeypatch.setattr("gate.cli.pushing_command.GRACE_SECONDS", 0.2)
    stop = pushing_command._stop_processes

    def stop_under_a_signal(*arguments):
        os.kill(os.getpid(), signal.SIGTERM)
        stop(*arguments)

    monkeypatch.setattr(pushing_command, "_stop_processes", stop_under_a_signal)
    assert gms_gate("serve", "--", "sh", "-c", "sleep 600 &").status == 143


@pytest.mark.fault("usage")
@pytest.mark.fault("wrong-type")
def test_a_wrong_invocation_runs_nothing(gms_gate, tmp_path, listener):
    ran = tmp_path / "ran"
    bad = write_json(tmp_path / "bad.json", [wire_proposal(A, "status", {"removed": "no"})])
    (loop := tmp_path / "loop").symlink_to(loop)
    for flags in (
        ["--record", loop],
        ["--record", tmp_path / "sent.json", "--preload", loop],
        ["--port", listener.port],
        ["--port", "70000"],
        ["--record", tmp_path],
        ["--record", tmp_path / "sent.json", "--allow-no-writes"],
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
            client.post(wire_proposal(A, "status", PRESENT))
            client.connection.close()
        finally:
            serve.terminate()
        assert "ok  pushed: 1 record" in serve.stdout.read()
    assert serve.returncode == 0
    assert len(json.loads((tmp_path / "sent.json").read_bytes())) == 1


def test_stopping_it_ends_the_command_its_children_and_its_orphans():
    script = "env -i sleep 600 & (sleep 600 & echo $!); wait"
    command = [*GMS_GATE, "serve", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as serve:
        orphan = int(serve.stdout.readline())
        serve.send_signal(signal.SIGTERM)
        assert "error[terminated]" in serve.stdout.read()
    assert serve.returncode == 143
    assert has_ended(orphan)
