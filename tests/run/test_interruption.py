"""Signals at each stage of a rehearsal. tests/compose does the same on the engine."""

import json
import os
import signal
import subprocess

import psutil
import pytest

from gate.evidence.report.console import ConsoleObserver
from gate.run.embedded import EmbeddedServer
from tests.support.sample import GMS_GATE, NOX, VARIANT, fault, streamt_wheel

SIGNALS = [fault("SIGINT", "interrupted", signal.SIGINT), fault("SIGTERM", "terminated", signal.SIGTERM)]


def survivors(folder):
    processes = psutil.process_iter(["environ"])
    return [each for each in processes if str(folder) in (each.info["environ"] or {}).get("TMPDIR", "")]


@pytest.fixture
def signal_at(monkeypatch):
    """Sends this process a signal just as a step begins its work."""

    def arrange(step_name, number):
        def started(observer, step):
            if step.name == step_name:
                signal.raise_signal(number)
            real(observer, step)

        real = ConsoleObserver.started
        monkeypatch.setattr(ConsoleObserver, "started", started)

    return arrange


@pytest.mark.parametrize(("code", "number"), SIGNALS)
@pytest.mark.parametrize(
    "step", ["preflight", "read", "cli", "check", "stand-in", "health", "ingest", "settle"]
)
def test_each_stage_ends_in_evidence_and_teardown(
    gms_gate, sample_file, shared_transit, signal_at, code, number, step
):
    signal_at(step, number)
    outcome = gms_gate("rehearse", "--file", sample_file)
    outcome.assert_rejected(code, 128 + number, step)
    statuses = {each["name"]: each["status"] for each in outcome.summary["steps"]}
    assert statuses[step] == "interrupted"
    assert statuses["replay"] == "not-run"
    assert statuses["teardown"] == ("not-run" if statuses["stand-in"] == "not-run" else "passed")


@pytest.mark.fault("interrupted")
@pytest.mark.parametrize("first_signal_at", ["health", "teardown"])
def test_ctrl_c_cannot_cut_a_teardown_short(
    gms_gate, sample_file, shared_transit, signal_at, monkeypatch, first_signal_at
):
    def teardown(server, step):
        signal.raise_signal(signal.SIGINT)
        real(server, step)
        step.summarise("to its end")

    real = EmbeddedServer.teardown
    monkeypatch.setattr(EmbeddedServer, "teardown", teardown)
    signal_at(first_signal_at, signal.SIGINT)
    outcome = gms_gate("rehearse", "--file", sample_file)
    outcome.assert_rejected("interrupted", 130)
    assert outcome.summary["verdict"] == "failed"
    assert outcome.summary["steps"][-1]["detail"] == "to its end"


@pytest.fixture
def hanging_run(tmp_path):
    """Starts a run whose producer, which has a daemon and ignores SIGTERM, is hanging on return."""
    ready, temporary = tmp_path / "ready", tmp_path / "tmp"
    os.mkfifo(ready)
    temporary.mkdir()
    body = "import signal; signal.signal(15, signal.SIG_IGN);"
    body += "subprocess.Popen(['sleep', '600'], start_new_session=True)"
    wheel = streamt_wheel(tmp_path, f"{body}; open({str(ready)!r}, 'w').close(); time.sleep(600)")

    def start(*command):
        flags = ["--wheel", wheel, "--variant", VARIANT, "--evidence", tmp_path / "bundle"]
        run = subprocess.Popen(
            [*command, *flags], env=os.environ | {"TMPDIR": str(temporary)}, stdout=subprocess.DEVNULL
        )
        subprocess.run(["cat", ready], timeout=120, check=True)
        return run

    return start


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
@pytest.mark.parametrize(
    "command", [[*GMS_GATE, "rehearse"], [*NOX, "-s", "rehearse", "--"]], ids=["gms-gate", "nox"]
)
def test_a_real_signal_leaves_no_process_and_no_file(hanging_run, tmp_path, command, number):
    run = hanging_run(*command)
    run.send_signal(number)
    assert run.wait(60) == 128 + number
    assert json.loads((tmp_path / "bundle/summary.json").read_bytes())["exit_status"] == 128 + number
    assert survivors(tmp_path) == []
    assert list((tmp_path / "tmp").glob("gms-gate*")) == []


def test_clean_spares_a_live_run_and_clears_up_after_a_killed_one(hanging_run, tmp_path):
    def clean():
        no_engine = {"TMPDIR": str(tmp_path / "tmp"), "DOCKER_HOST": f"unix://{tmp_path}/absent.sock"}
        done = subprocess.run([*GMS_GATE, "clean"], env=os.environ | no_engine, capture_output=True)
        assert done.returncode == 3
        assert b"error[engine-unavailable]" in done.stderr
        return len(survivors(tmp_path / "tmp/gms-gate")), len(list((tmp_path / "tmp").glob("gms-gate*")))

    run = hanging_run(*GMS_GATE, "rehearse")
    assert clean() == (2, 1)
    run.kill()
    run.wait()
    assert clean() == (0, 0)
