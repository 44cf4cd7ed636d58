"""Just enough of a GitHub runner to run the jobs' own commands and pass their artifacts on."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import uv
from ruamel.yaml import YAML

from tests.support.sample import ROOT

GITHUB = ROOT / ".github"
PYTHON = shlex.quote(sys.executable)


def load(path):
    return YAML(typ="safe").load(GITHUB / path)


class Runner:
    """Runs the steps of a job in a fresh workspace, with stand-ins for the actions that it uses."""

    def __init__(self, folder):
        self.folder, self.artifacts, self.env = folder, folder / "artifacts", {}
        self.summary, self.output = folder / "summary.md", folder / "output"
        (folder / "bin").mkdir(parents=True)
        self.program("uv", f'exec {shlex.quote(uv.find_uv_bin())} "$@"')
        self.program("python", f'exec {PYTHON} "$@"')
        self.program("gms-gate", f'exec {PYTHON} -m gate "$@"')

    def program(self, name, script):
        """Put a shell script on the PATH, in place of what a step named "Install ..." would install."""
        (path := self.folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def job(self, steps, context=None):
        """Run the steps in a new workspace, and return what the last command did."""
        self.workspace = self.folder / f"workspace {len(list(self.folder.iterdir()))}"
        self.workspace.mkdir()
        context = dict(context or {})

        def filled(values):
            def evaluate(match):
                terms = (term[1:-1] if term[0] == "'" else context[term] for term in match[1].split(" || "))
                return next(filter(None, terms), "")

            return {name: re.sub(r"\$\{\{ (.*?) \}\}", evaluate, str(text)) for name, text in values.items()}

        done = None
        for step in steps:
            status, *outputs = step.get("if", "").split(" && ")
            if (done and done.returncode and status != "always()") or not all(map(context.get, outputs)):
                continue
            if "uses" in step:
                self._action(step["uses"].partition("@")[0], filled(step.get("with", {})))
            elif not step["name"].startswith("Install "):
                done = self._shell(step["run"], filled(step.get("env", {})))
                for name, value in re.findall(r"(\w+)=(.*)", self.output.read_text()):
                    context[f"steps.{step.get('id')}.outputs.{name}"] = value
        return done

    def _shell(self, script, variables):
        env = os.environ | self.env | variables | {"PATH": f"{self.folder / 'bin'}:{os.environ['PATH']}"}
        env |= {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": self.summary, "RUNNER_TEMP": self.folder}
        env |= {"GITHUB_OUTPUT": self.output, "GITHUB_ACTION_PATH": GITHUB / "actions/gate"}
        self.output.write_text("")
        command = ["bash", "--noprofile", "--norc", "-e", "-c", script]
        return subprocess.run(command, env=env, cwd=self.workspace, capture_output=True, text=True)

    def _action(self, name, given):
        if name == "actions/checkout":
            for entry in ("noxfile.py", "fixtures"):
                (self.workspace / entry).symlink_to(ROOT / entry)
        elif name == "actions/upload-artifact":
            (artifact := self.artifacts / given["name"]).mkdir(parents=True)  # a name can be used once
            for path in self.workspace.glob(given["path"]):
                if path.is_dir():
                    shutil.copytree(path, artifact, dirs_exist_ok=True)
                else:
                    shutil.copy(path, artifact)
        elif name == "actions/download-artifact":
            found = list(self.artifacts.glob(given.get("name") or given["pattern"]))
            for artifact in found:
                shutil.copytree(artifact, self.workspace / given["path"] / (artifact.name * (len(found) > 1)))
        else:
            assert name == "actions/setup-python"


JOBS = load("workflows/ci.yml")["jobs"]


VARIANTS = JOBS["gate"]["strategy"]["matrix"]["variant"]


def nox_with(*flags):
    return f'exec {PYTHON} -m nox "$@" {shlex.join(map(str, flags))}'


def assert_ran(done):
    assert done.returncode == 0, done.stdout + done.stderr


def gate_each_variant(runner):
    """Run the workflow's jobs for every variant, assert that they fit, and return the kinds of server."""
    assert_ran(runner.job(JOBS["wheel"]["steps"]))
    for variant in VARIANTS:
        assert_ran(gated := runner.job(JOBS["gate"]["steps"], {"matrix.variant": variant}))
        assert gated.stdout.count("::group::") == gated.stdout.count("::endgroup::") > 0
        assert f"| `{variant}` | passed |" in runner.summary.read_text()
    summaries = [json.loads(path.read_bytes()) for path in runner.artifacts.glob("*/summary.json")]
    assert [summary["subject"]["kind"] for summary in summaries] == ["wheel"] * len(VARIANTS)

    # Whole and merged, but stand-ins must never turn the workflow green.
    verified = runner.job(JOBS["verify"]["steps"])
    assert verified.returncode == 1
    assert re.findall(r"error\[.*", verified.stdout) == [
        "error[bundle-failed]: the merged verdict is `rehearsed`, and `conformant` is required"
    ]
    return {summary["server"] for summary in summaries}
