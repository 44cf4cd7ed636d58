"""Reads the steps of a page of the manual, and takes them as its reader would."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from gate.host.venv import Venv
from tests.support.sample import ROOT

INSTALLS = [
    ("getting-started.md", "Install"),
    ("test-a-push.md", "With `serve`"),
    ("test-a-push.md", "With pytest"),
    ("real-datahub.md", "With pytest"),
]


def code_blocks(page, heading):
    """Return the code blocks that stand under a heading, up to the next heading of any level."""
    text = (ROOT / "docs" / page).read_text()
    section = re.split(r"^##+ ", text.partition(f"\n## {heading}\n")[2], flags=re.M)[0]
    return re.findall(r"^```\w+\n(.*?)^```", section, re.M | re.S)


def install_requirements(folder):
    """Make an environment with all that the manual's walk-throughs tell their reader to install."""
    requirements = []
    for page, heading in INSTALLS:
        pip, verb, *named = shlex.split(code_blocks(page, heading)[0])
        assert [pip, verb] == ["pip", "install"]
        requirements += [ROOT if name == "./datahub-gms-gate" else name for name in named]
    made = Venv.create(folder, Path(sys._base_executable), with_pip=False)
    made.install(*requirements)
    made.confine_network()


def in_shell(script, folder, venv):
    """Run a script with the environment activated, and return its status and all that it printed."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    env["PATH"] = f"{venv.path / 'bin'}{os.pathsep}{env['PATH']}"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=env, text=True, **pipes)
    return done.returncode, done.stdout


def assert_succeeds(script, folder, venv):
    status, output = in_shell(script, folder, venv)
    assert status == 0, output
    return output
