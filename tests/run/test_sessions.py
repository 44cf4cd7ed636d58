"""Nothing that Nox is told can turn skipped work into a pass."""

import subprocess
import sys

import pytest

from gate.host.python import find_python
from gate.host.venv import Venv
from gate.model.sdk import environment
from gate.run.request import Environments
from tests.support.sample import NOX, write_json


def nox(folder, *arguments):
    return subprocess.run([*NOX, *arguments], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    "flags",
    [
        ["--install-only", "-R"],
        ["--no-venv", "--no-error-on-missing-interpreters"],
        ["--force-python", sys.executable],
    ],
    ids=" ".join,
)
def test_the_gate_runs_whatever_the_flags(sdk, tmp_path, flags):
    write_json(tmp_path / "empty.json", [])
    done = nox(tmp_path, *flags, "-s", "rehearse", "--", "--file", "empty.json", "--variant", "neither")
    assert done.returncode == 2, done.stdout + done.stderr
    assert "error[usage]" in done.stderr, done.stdout + done.stderr


def test_a_session_that_nox_would_skip_is_no_pass(tmp_path):
    done = nox(tmp_path, "--force-python", "3.4", "--no-error-on-missing-interpreters", "-s", "rehearse")
    assert done.returncode == 1, done.stderr
    assert "has not passed" in done.stderr, done.stderr


def test_without_python_310_a_session_fails_with_evidence(no_python, tmp_path):
    done = nox(tmp_path, "-s", "rehearse")
    assert done.returncode == 3, done.stdout + done.stderr
    assert "error[python-missing]" in done.stdout, done.stdout + done.stderr
    assert len(list(tmp_path.glob("gms-gate-evidence/*/summary.json"))) == 1


@pytest.mark.parametrize("selection", [["-s", "gate", "-k", "nothing"], ["-s", "gate", "--python", "3.9"]])
def test_an_empty_selection_is_no_pass(tmp_path, selection):
    assert nox(tmp_path, *selection).returncode == 3


def test_a_wheels_environment_is_taken_only_while_it_is_new_and_of_the_right_python(tmp_path):
    given = Venv.create(tmp_path / "given", find_python(), with_pip=True)
    assert not given.runs("3.11")
    provided = Environments(wheel=given.path)
    assert provided.for_producer("3.10", tmp_path / "own") == given
    assert provided.for_producer("3.10", tmp_path / "own").path == tmp_path / "own"  # as under `nox -r`


def test_a_reused_cli_environment_is_filled_again_when_the_lock_has_changed(sdk, tmp_path, monkeypatch):
    (tmp_path / "bin").symlink_to(sdk.path / "bin")
    (tmp_path / "ready").write_text("cli-of-another-lock")
    keys = []
    monkeypatch.setattr(environment, "_install", lambda sdk, key: keys.append(key))
    environment.installed_sdk(tmp_path)
    (tmp_path / "ready").write_text(keys[0])
    environment.installed_sdk(tmp_path)
    assert len(keys) == 1
