"""Follows the two walk-throughs of docs/test-a-push.md, in a new environment."""

import re
import shlex
import shutil

import pytest

from gate.checks.losses.analysis import analyse
from gate.model.client.document import read
from tests.support.pushes import PRODUCERS, assert_expected
from tests.support.walk_through import assert_succeeds, code_blocks

pytestmark = pytest.mark.xdist_group("walk-through")  # so that no other worker waits for `venv`


def test_a_dbt_user_and_a_pytest_user_reach_green(venv, schema, gms_gate, tmp_path, monkeypatch):
    _, recipe, commands = code_blocks("test-a-push.md", "With `serve`")
    shutil.copytree(PRODUCERS / "dbt", tmp_path, dirs_exist_ok=True)
    (tmp_path / "recipe.yml").write_text(recipe)
    # The CLI looks for updates on other hosts, so a wrapper confines it to the stand-in.
    (wrappers := tmp_path / "bin").mkdir()
    confined = 'HOME="$PWD" GMS_GATE_PEER="${DATAHUB_GMS_URL#http://}"'
    (wrappers / "datahub").write_text(f'#!/bin/sh\n{confined} exec {venv.executable("datahub")} "$@"\n')
    (wrappers / "datahub").chmod(0o755)
    # The same steps, on a catalog in which a steward has tagged the model.
    push, rehearse = re.sub(r"(gms-gate \w+)", r"\1 --preload preload.json", commands).splitlines()
    assert_succeeds(f'PATH="$PWD/bin:$PATH" {push}', tmp_path, venv)
    monkeypatch.chdir(tmp_path)
    gms_gate(*shlex.split(rehearse.removeprefix("gms-gate "))).assert_passed("rehearsed")  # with a warm CLI
    catalog = analyse(
        read(tmp_path / "pushed.json"), schema, preload=[read(tmp_path / "preload.json")]
    ).catalog
    assert_expected("dbt", catalog)

    _, test, commands = code_blocks("test-a-push.md", "With pytest")
    (tmp_path / "test_catalog.py").write_text(test)
    assert "1 passed" in assert_succeeds(commands, tmp_path, venv)
