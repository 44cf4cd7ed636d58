"""Runs every command of docs/getting-started.md, and compares what it prints with what the page shows."""

import re

import pytest
from ruamel.yaml import YAML

from tests.support.walk_through import code_blocks, in_shell
from tests.support.workflow_runner import load

pytestmark = pytest.mark.xdist_group("walk-through")  # so that no other worker waits for `venv`

PAGE = "getting-started.md"


def assert_prints_what_is_shown(transcript, folder, venv):
    """A line of three dots stands for any lines, and three that end a line for its rest too.

    Only a command that shows `FAIL` may fail.
    """
    steps = re.findall(r"^\$ (.+)\n((?:(?!\$ ).*\n)*)", transcript, re.M)
    assert steps
    for command, shown in steps:
        status, output = in_shell(command, folder, venv)
        pattern = "(?:.*\n)*".join(map(re.escape, shown.split("...\n")))
        assert re.fullmatch(pattern, output), f"$ {command}\n{output}"
        assert status == (1 if "\nFAIL" in shown else 0), output


def test_a_reader_gets_from_a_loss_to_a_pull_requests_check(venv, tmp_path, monkeypatch):
    (settings := tmp_path / "gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    exporter, finding = code_blocks(PAGE, "Find a loss")
    (tmp_path / "export.py").write_text(exporter)
    for transcript in [finding, *code_blocks(PAGE, "Fix it"), *code_blocks(PAGE, "Rehearse")]:
        assert_prints_what_is_shown(transcript, tmp_path, venv)
    assert list(tmp_path.glob("gms-gate-evidence/*/report.html"))
    project, transcript = code_blocks(PAGE, "Check a pull request")
    (tmp_path / "pyproject.toml").write_text(project)
    assert_prints_what_is_shown(transcript, tmp_path, venv)
    assert in_shell("git status --short gms-gate-evidence", tmp_path, venv) == (0, "")


def test_the_workflow_gives_the_action_only_inputs_that_it_has():
    [workflow] = code_blocks(PAGE, "Run it in CI")
    step = YAML(typ="safe").load(workflow)["jobs"]["gate"]["steps"][-1]
    assert "/.github/actions/gate@" in step["uses"]
    assert step["with"].keys() <= load("actions/gate/action.yml")["inputs"].keys()
