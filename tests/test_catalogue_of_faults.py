"""The suite fails unless each finding code is provoked by a test that passed."""

import os
import subprocess
import sys

import pytest

from tests.support.sample import ROOT

CONFTEST = """
from tests.support.catalogue import Catalogue
def pytest_configure(config):
    config.pluginmanager.register(Catalogue(["lost"]))
"""


@pytest.mark.parametrize(
    ("marks", "required", "status", "said"),
    [
        ("fault('lost')", "", 0, "1 passed"),
        ("fault('other')", "", 1, "no passing test provokes lost"),
        ("fault('lost') skip", "", 1, "no passing test provokes lost"),
        ("fault('lost') skip docker", "", 0, "Not proven without Docker: lost"),
        ("fault('lost') skip docker", "1", 1, "no passing test provokes lost"),
    ],
)
def test_only_a_test_that_passed_counts_for_the_catalogue(tmp_path, marks, required, status, said):
    (tmp_path / "suite").mkdir()
    (tmp_path / "pytest.ini").write_text("[pytest]\ntestpaths = suite\nfilterwarnings = ignore\n")
    (tmp_path / "conftest.py").write_text(CONFTEST)
    decorators = "".join(f"@pytest.mark.{mark}\n" for mark in marks.split())
    (tmp_path / "suite/test_one.py").write_text(f"import pytest\n{decorators}def test_one(): pass\n")
    env = {
        "PYTHONPATH": str(ROOT),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "GMS_GATE_REQUIRE_DOCKER": required,
    }
    command = [sys.executable, "-m", "pytest"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == status, done.stdout
    assert said in done.stdout
