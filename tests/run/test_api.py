"""`run_gate`, and the engine below it."""

import json
import os
import signal
import subprocess
import sys

import pytest

import gate
from gate.evidence.report.console import ConsoleObserver
from gate.run.engine import run
from gate.run.request import RunRequest
from tests.support.sample import write_json

pytestmark = pytest.mark.usefixtures("quick_cli", "shared_transit")


def test_a_program_for_the_first_release_still_works(small_file, tmp_path, capfd):
    from gate import GateFailed, Outcome, run_gate

    everything = {
        "wheel": None,
        "profile": None,
        "variants": (),
        "contracts": None,
        "env": None,
        "lock": None,
    }
    everything |= {
        "allow": ["overwritten"],
        "strict": True,
        "preload": str(small_file),
        "upstream_compose": None,
    }
    outcome = run_gate("rehearse", file=str(small_file), evidence=tmp_path / "passed", **everything)
    assert outcome == Outcome("rehearsed", tmp_path / "passed")
    with pytest.raises(GateFailed) as failed:
        run_gate("rehearse", file=write_json(tmp_path / "empty.json", []), evidence=tmp_path / "failed")
    assert failed.value.exit_status == 1
    assert failed.value.evidence == tmp_path / "failed"
    assert "error[no-records]" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("command", "arguments", "said"),
    [
        ("rehearse", {"variants": "neither"}, "no variant `neither`"),
        ("rehearse", {"allow": ["edge-missing"]}, "cannot be allowed"),
        ("rehearse", {"wheel": ""}, "path is empty"),
        ("generate", {"wheel": []}, "no wheel to gate"),
        ("rehearse", {"wheel": iter(())}, "no wheel to gate"),
        ("rehearse", {"file": ""}, "path is empty"),
        ("rehearse", {"previous": []}, "not a list"),
        ("rehearse", {"lock": __file__}, "only `run`"),
        ("generate", {"previous": __file__}, "no upgrade"),
        ("check", {}, "not one of"),
    ],
)
def test_a_wrong_call_raises_before_anything_begins(capfd, command, arguments, said):
    with pytest.raises(gate.GateFailed) as refused:
        gate.run_gate(command, **arguments)
    assert refused.value.exit_status == 2
    assert refused.value.evidence is None
    assert said in capfd.readouterr().err


@pytest.fixture
def handle():
    before = {number: signal.getsignal(number) for number in (signal.SIGALRM, signal.SIGTERM)}
    yield signal.signal
    signal.alarm(0)
    for number, handler in before.items():
        signal.signal(number, handler)


def test_the_callers_alarm_and_handlers_are_left_alone(small_file, tmp_path, handle, monkeypatch):
    def finished(observer, step, findings):
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGALRM)

    heard = []
    for number in (signal.SIGALRM, signal.SIGTERM):
        handle(number, lambda number, _: heard.append(number))
    monkeypatch.setattr(ConsoleObserver, "started", lambda *_: None)
    monkeypatch.setattr(ConsoleObserver, "finished", finished)
    signal.alarm(9000)
    assert gate.run_gate("rehearse", file=small_file, evidence=tmp_path / "bundle").verdict == "rehearsed"
    assert 8000 < signal.alarm(0) <= 9000
    assert set(heard) == {signal.SIGALRM, signal.SIGTERM}


@pytest.mark.parametrize("has_handler", [True, False])
def test_a_signal_leaves_evidence_and_a_teardown_whoever_handles_it(
    small_file, tmp_path, handle, monkeypatch, has_handler
):
    handle(signal.SIGTERM, (lambda *_: sys.exit(7)) if has_handler else signal.SIG_DFL)
    monkeypatch.setattr(
        "gate.run.official_cli.OfficialCli.ingest", lambda *_: os.kill(os.getpid(), signal.SIGTERM)
    )
    with pytest.raises(SystemExit if has_handler else gate.GateFailed) as raised:
        gate.run_gate("rehearse", file=small_file, evidence=tmp_path / "bundle")
    assert raised.value.args[0] == (7 if has_handler else 143)
    steps = json.loads((tmp_path / "bundle/summary.json").read_bytes())["steps"]
    statuses = {step["name"]: step["status"] for step in steps}
    assert statuses["ingest"] == "interrupted"
    assert statuses["replay"] == "not-run"
    assert statuses["teardown"] == "passed"


def test_the_engine_prints_nothing_and_tells_its_observer_everything(small_file, tmp_path, capfd):
    class Recorder:
        def __getattr__(self, event):
            return lambda subject, *_: events.append((event, subject))

    events = []
    report = run(RunRequest("rehearse", file=small_file, evidence=tmp_path / "bundle"), Recorder())
    assert capfd.readouterr() == ("", "")
    assert report.result.verdict == "rehearsed"
    assert report.evidence == tmp_path / "bundle"
    assert [subject for event, subject in events if event == "finished"] == report.result.steps
    assert events[-1] == ("concluded", report)


def test_the_package_imports_nothing_until_a_name_is_used():
    code = "import sys, gate; print(*(name for name in sys.modules if name.startswith('gate.')))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["gate.version"]
    assert all(getattr(gate, name).__name__ == name for name in gate.__all__)
    assert not hasattr(gate, "rehearse")
