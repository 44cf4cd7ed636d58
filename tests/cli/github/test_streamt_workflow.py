"""The workflow that docs/streamt.md gives streamt's maintainer to copy."""

import json
import re
import shlex
import shutil
import subprocess

import pytest
from ruamel.yaml import YAML

from tests.support.sample import ROOT, streamt_wheel
from tests.support.workflow_runner import GITHUB, PYTHON, VARIANTS, Runner, load

[TEXT] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/streamt.md").read_text(), re.DOTALL)
WORKFLOW = YAML(typ="safe").load(TEXT)
[JOB] = WORKFLOW["jobs"].values()
ACTION = load("actions/gate/action.yml")
OUR_ACTION = "OWNER/datahub-gms-gate/.github/actions/gate@COMMIT"
[GATE_STEP] = [step for step in JOB["steps"] if step.get("uses") == OUR_ACTION]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_accepts_it_and_would_refuse_an_input_that_the_action_lacks(tmp_path):
    def lint(text):
        # actionlint knows the inputs only of an action in the same repository.
        workflow.write_text(text.replace(OUR_ACTION, "./.github/actions/gate"))
        return subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)

    shutil.copytree(GITHUB / "actions", tmp_path / ".github/actions")
    (tmp_path / ".git").mkdir()
    (tmp_path / ".github/workflows").mkdir()
    workflow = tmp_path / ".github/workflows/datahub-gate.yml"
    accepted = lint(TEXT)
    assert accepted.returncode == 0, accepted.stdout + accepted.stderr
    assert '"wheels" is not defined' in lint(TEXT.replace("wheel: dist", "wheels: dist")).stdout


def test_it_gives_only_inputs_that_the_action_has():
    assert GATE_STEP["with"].keys() <= ACTION["inputs"].keys()


def test_it_pins_other_actions_as_our_own_workflow_does():
    others = set(re.findall("uses: (.*)", TEXT)) - {OUR_ACTION}
    assert others <= set(re.findall("uses: (.*)", (GITHUB / "workflows/ci.yml").read_text()))


def test_it_keeps_to_the_specifications_limits():
    assert JOB["timeout-minutes"] == 45
    assert WORKFLOW["permissions"] == {"contents": "read"}
    assert "secrets." not in TEXT


def test_its_steps_fit_together_and_lack_only_the_real_server(tmp_path, quick_cli_variables):
    runner = Runner(tmp_path / "runner")
    runner.env |= quick_cli_variables
    wheel = shlex.quote(str(streamt_wheel(tmp_path)))
    runner.program("uv", f'test "$1 $2 $3" = "build --wheel --out-dir" && mkdir "$4" && cp {wheel} "$4"')
    runner.program(
        "gms-gate", f'if [ "$1" = run ]; then shift; set -- generate "$@"; fi; exec {PYTHON} -m gate "$@"'
    )
    position = JOB["steps"].index(GATE_STEP)
    steps = [*JOB["steps"][:position], *ACTION["runs"]["steps"], *JOB["steps"][position + 1 :]]
    inputs = {name: spec.get("default", "") for name, spec in ACTION["inputs"].items()} | GATE_STEP["with"]

    verified = runner.job(steps, {f"inputs.{name}": value for name, value in inputs.items()})
    assert re.findall(r"error\[.*", verified.stdout) == [
        "error[requirement-unmet]: the merged verdict is `generated`, and `conformant` is required"
    ]
    summary = json.loads((runner.artifacts / "evidence-all/summary.json").read_bytes())
    assert [variant["name"] for variant in summary["variants"]] == VARIANTS
