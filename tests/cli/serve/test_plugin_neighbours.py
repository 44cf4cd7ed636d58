"""The pytest plugin and the command, in projects whose own modules, options and fixtures are in the way."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

BIN = Path(sys.executable).parent

BESIDE_ITS_OWN_GATE = """
import json, os, urllib.request
import gate

def send(url, name):
    urn = f"urn:li:dataset:(urn:li:dataPlatform:postgres,{name},PROD)"
    aspect = {"value": '{"removed": false}', "contentType": "application/json"}
    proposal = dict(entityType="dataset", entityUrn=urn, changeType="UPSERT", aspectName="status")
    body = json.dumps({"proposals": [proposal | {"aspect": aspect}], "async": "true"}).encode()
    headers = {"Content-Type": "application/json", "X-RestLi-Protocol-Version": "2.0.0"}
    request = urllib.request.Request(f"{url}/aspects?action=ingestProposalBatch", body, headers)
    urllib.request.urlopen(request).close()
    return urn

BEFORE = dict(os.environ)

def test_a_kept_write(datahub_gms):
    urn = send(datahub_gms.url, "mill.sacks")
    assert datahub_gms.urns() == [urn]

def test_a_lost_write(datahub_gms):
    send(datahub_gms.url, "sacks (old)")

def test_the_name_is_still_the_projects():
    import gate as again
    assert again is gate
    assert gate.OPENS_AT == 9

def test_no_variable_is_left_changed():
    assert {**os.environ, "PYTEST_CURRENT_TEST": ""} == {**BEFORE, "PYTEST_CURRENT_TEST": ""}
"""


def run(folder, files, *command, **variables):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **variables}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    return done.stdout + done.stderr


STRICTEST = ["-p", "gms-gate", "-W", "error", "--strict-markers", "--strict-config"]


@pytest.mark.parametrize(
    ("start", "module"),
    [
        ([sys.executable, "-m", "pytest"], "gate.py"),
        ([sys.executable, "-m", "pytest"], "gate/__init__.py"),
        ([BIN / "pytest"], "gate.py"),  # which finds the module only when it collects the test beside it
    ],
)
def test_the_fixture_works_beside_a_projects_own_gate(tmp_path, start, module):
    out = run(tmp_path, {module: "OPENS_AT = 9", "test_it.py": BESIDE_ITS_OWN_GATE}, *start, *STRICTEST)
    assert "1 failed, 3 passed" in out, out
    assert "error[urn-invalid]" in out


@pytest.mark.parametrize("settings", ["", '[tool.gms-gate]\ngms = "real"'])
def test_a_broken_dependency_fails_only_the_tests_with_the_fixture(tmp_path, settings):
    files = {
        "msgspec.py": "raise ImportError('built for another Python')",
        "pyproject.toml": settings,
        "test_it.py": "def test_with(datahub_gms): pass\ndef test_without(): pass",
    }
    out = run(tmp_path, files, sys.executable, "-m", "pytest", *STRICTEST)
    assert "1 passed, 1 error" in out, out
    assert "cannot load the gate: ImportError: built for another Python" in out


def test_a_projects_own_fixture_of_the_same_name_wins(tmp_path):
    files = {
        "conftest.py": "import pytest\n@pytest.fixture\ndef datahub_gms(): return 'mine'",
        "test_it.py": "def test_it(datahub_gms): assert datahub_gms == 'mine'",
    }
    assert "1 passed in" in run(tmp_path, files, sys.executable, "-m", "pytest", *STRICTEST)


def test_the_command_starts_with_a_projects_own_gate_on_the_path(tmp_path):
    out = run(tmp_path, {"gate.py": ""}, BIN / "gms-gate", "explain", "urn-invalid", PYTHONPATH=str(tmp_path))
    assert out.startswith("urn-invalid"), out
