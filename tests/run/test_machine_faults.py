"""Faults of the machine are named as such, and a producer's own faults beside them are not excused."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gate.findings import Code, GateError
from gate.host import process
from gate.host.machine_faults import replace_symptoms_with_cause
from gate.model.client import document
from gate.model.sdk.environment import Sdk
from gate.model.standin import routes
from gate.run.artifact import Artifact
from tests.support.sample import GMS_GATE

pytestmark = pytest.mark.usefixtures("sdk")


@pytest.fixture
def profile_of(tmp_path, small_file):
    """A profile whose producer is that shell script, which finds the output's path in $1."""

    def write(script, command=("./export.sh", "{output}")):
        (tmp_path / "export.sh").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "export.sh").chmod(0o755)
        inputs = json.dumps(["export.sh", small_file.name])
        producer = f"[producer]\ncommand = {json.dumps(command)}\ninputs = {inputs}\n"
        (tmp_path / "profile.toml").write_text(f'schema_version = 1\nname = "mill"\n{producer}')
        return tmp_path / "profile.toml"

    return write


def only_error(outcome):
    [error] = [each for each in outcome.summary["findings"] if each["severity"] == "error"]
    return error


@pytest.fixture
def on_noexec(tmp_path):
    """Runs the gate with a temporary folder that is mounted `noexec` for that process alone."""
    (folder := tmp_path / "noexec").mkdir()
    script = 'mount -t tmpfs -o noexec tmpfs "$0" && TMPDIR=$0 exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
    if not shutil.which("unshare") or subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("a private mount needs Linux, with user namespaces")

    def call(*arguments):
        return subprocess.run([*wrapper, *GMS_GATE, *arguments], capture_output=True, text=True, cwd=tmp_path)

    return call


def test_a_noexec_temporary_folder_is_named(on_noexec, profile_of, tmp_path):
    done = on_noexec("generate", "--profile", profile_of('cp small.json "$1"'))
    assert done.returncode == 3, done.stdout
    assert f"error[machine-error]: the temporary folder {tmp_path / 'noexec'} is on" in done.stdout
    assert "producer-failed" not in done.stdout


def test_a_noexec_temporary_folder_does_not_excuse_another_refusal(on_noexec, profile_of):
    profile = profile_of(
        "echo /etc/mill.conf: Permission denied >&2; exit 1", ["sh", "export.sh", "{output}"]
    )
    done = on_noexec("generate", "--profile", profile)
    assert done.returncode == 1, done.stdout
    assert "error[producer-failed]" in done.stdout, done.stdout


@pytest.mark.fault("machine-error")
@pytest.mark.parametrize(
    "script",
    [
        'rm -r "${TMPDIR%/children/*}"; cp small.json "$1"',
        'cp small.json "$1"; rm -f "${TMPDIR%/children/*}/lock"',
    ],
    ids=["the step fails", "the step passes"],
)
def test_a_workspace_that_is_deleted_in_mid_run(gms_gate, profile_of, script):
    outcome = gms_gate("generate", "--profile", profile_of(script))
    outcome.assert_rejected("machine-error", 3, "generate")
    assert "was deleted while it was in use" in only_error(outcome)["message"]


def test_a_deletion_that_takes_the_artifact_before_the_lock_is_waited_for(tmp_path):
    artifact = Artifact(tmp_path / "subject.json", 0, "", None, None, exact=False, rebuilt=None)
    with pytest.raises(GateError) as raised:
        artifact.require_unchanged()
    is_lock_gone = iter([False, True])
    [finding] = replace_symptoms_with_cause(raised.value.findings, tmp_path, lambda: next(is_lock_gone))
    assert finding.code is Code.MACHINE_ERROR
    assert "was deleted while it was in use" in finding.message


@pytest.mark.fault("input-changed")
def test_a_producer_that_deletes_only_its_own_input_is_to_blame(gms_gate, profile_of):
    outcome = gms_gate("generate", "--profile", profile_of('mv small.json "$1"'))
    outcome.assert_rejected("input-changed", 1, "generate")


@pytest.mark.fault("machine-error")
def test_a_producer_that_runs_out_of_memory(gms_gate, profile_of):
    outcome = gms_gate("generate", "--profile", profile_of(f"exec {sys.executable} -c 'bytearray(2**62)'"))
    outcome.assert_rejected("machine-error", 3, "generate")
    assert only_error(outcome)["message"] == "`export.sh` ran out of memory"


@pytest.mark.fault("machine-error")
def test_a_producer_that_the_kernel_kills_for_memory(gms_gate, profile_of, tmp_path, monkeypatch):
    counters = tmp_path / "vmstat"
    counters.write_text("pgfault 7\noom_kill 3\n")
    monkeypatch.setattr("gate.host.process._KERNEL_COUNTERS", counters)
    outcome = gms_gate("generate", "--profile", profile_of(f"echo oom_kill 4 > {counters}; kill -9 $$"))
    outcome.assert_rejected("machine-error", 3, "generate")
    assert only_error(outcome)["message"] == "`export.sh` was killed for lack of memory"


@pytest.mark.parametrize("script", ["kill -9 $$", "echo 'KeyError: MemoryError' >&2; exit 1"])
def test_other_failures_are_not_taken_for_lack_of_memory(script, monkeypatch):
    monkeypatch.setattr("gate.host.process._KERNEL_COUNTERS", Path("/absent"))
    done = process.run(["/bin/sh", "-c", script], env={}, seconds=60)
    assert done.ok is False
    assert done.out_of_memory is False


@pytest.mark.fault("machine-error")
def test_a_cli_that_runs_out_of_memory(gms_gate, small_file, tmp_path, monkeypatch, shared_transit):
    (cli := tmp_path / "datahub").write_text(f"#!/bin/sh\nexec {sys.executable} -c 'bytearray(2**62)'\n")
    cli.chmod(0o755)
    monkeypatch.setattr(Sdk, "executable", cli)
    outcome = gms_gate("rehearse", "--file", small_file)
    outcome.assert_rejected("machine-error", 3, "ingest")
    assert only_error(outcome)["message"] == "the CLI ran out of memory"


@pytest.mark.fault("machine-error")
@pytest.mark.parametrize("command", [["check"], ["rehearse", "--file"]], ids=["check", "rehearse"])
def test_the_gate_itself_runs_out_of_memory(gms_gate, small_file, monkeypatch, command):
    monkeypatch.setattr(document.Document, "__init__", lambda *_, **__: bytearray(2**62))
    outcome = gms_gate(*command, small_file)
    outcome.assert_rejected("machine-error", 3)
    assert "the gate ran out of memory" in outcome.text


@pytest.mark.fault("machine-error")
def test_a_push_that_fails_because_the_stand_in_ran_out_of_memory(gms_gate, profile_of, monkeypatch):
    monkeypatch.setattr(routes, "find", lambda _request: bytearray(2**62))
    fetch = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1] + '/config')"
    profile = profile_of(f'exec {sys.executable} -c "{fetch}" "$1"', ["./export.sh", "{gms}"])
    gms_gate("generate", "--profile", profile).assert_rejected("machine-error", 3, "generate")
