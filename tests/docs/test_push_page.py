"""Follows the first screens of docs/serve.md and docs/pytest.md, in a new environment."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gate.checks.losses.analysis import analyse
from gate.host.venv import Venv
from gate.model.client.document import read
from tests.support.pushes import PRODUCERS, assert_expected
from tests.support.sample import ROOT


def blocks(page):
    """Of the walk-through: what to install, the file to save, and what to run."""
    return re.findall(r"^```\w+\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)[:3]


@pytest.fixture(scope="module")
def venv(once):
    def install(folder):
        installs = [shlex.split(blocks(page)[0]) for page in ("serve.md", "pytest.md")]
        assert all(words[:2] == ["pip", "install"] for words in installs)
        made = Venv.create(folder, Path(sys._base_executable), with_pip=False)
        made.install("--editable", ROOT, *(word for words in installs for word in words[2:]))
        made.confine_network()

    return Venv(once("walk-through", install))


def run(script, folder, venv):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    env |= {"PATH": f"{venv.path / 'bin'}{os.pathsep}{env['PATH']}"}
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_dbt_user_and_a_pytest_user_reach_green(venv, schema, gms_gate, tmp_path, monkeypatch):
    _, recipe, commands = blocks("serve.md")
    shutil.copytree(PRODUCERS / "dbt", tmp_path, dirs_exist_ok=True)
    (tmp_path / "recipe.yml").write_text(recipe)
    # The CLI looks for updates on other hosts, so a wrapper confines it to the stand-in.
    (wrappers := tmp_path / "bin").mkdir()
    confined = 'HOME="$PWD" GMS_GATE_PEER="${DATAHUB_GMS_URL#http://}"'
    (wrappers / "datahub").write_text(f'#!/bin/sh\n{confined} exec {venv.executable("datahub")} "$@"\n')
    (wrappers / "datahub").chmod(0o755)
    # The same steps, on a catalog in which a steward has tagged the model.
    push, rehearse = re.sub(r"(gms-gate \w+)", r"\1 --preload preload.json", commands).splitlines()
    run(f'PATH="$PWD/bin:$PATH" {push}', tmp_path, venv)
    monkeypatch.chdir(tmp_path)
    gms_gate(*shlex.split(rehearse.removeprefix("gms-gate "))).assert_passed("rehearsed")  # with a warm CLI
    catalog = analyse(
        read(tmp_path / "pushed.json"), schema, preload=[read(tmp_path / "preload.json")]
    ).catalog
    assert_expected("dbt", catalog)

    _, test, commands = blocks("pytest.md")
    (tmp_path / "test_catalog.py").write_text(test)
    assert "1 passed" in run(commands, tmp_path, venv)
