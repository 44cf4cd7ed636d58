import os
import re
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
    assert (done.returncode, said in done.stdout) == (status, True), done.stdout


def test_the_guarantees_name_tests_that_exist():
    named = re.findall(r"`([\w/]+\.py)::(test_\w+)`", (ROOT / "docs/guarantees.md").read_text())
    assert len(named) > 40
    assert [name for file, name in named if f"\ndef {name}(" not in (ROOT / "tests" / file).read_text()] == []


def test_every_row_of_the_guarantees_names_a_test():
    _, requirements = (ROOT / "docs/guarantees.md").read_text().split("## The boundary")
    rows = [line for line in requirements.splitlines() if line.startswith("| ")]
    assert [row for row in rows if "::test_" not in row and not row.startswith("| Requirement")] == []


def test_links_between_the_docs_lead_somewhere():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    links = [
        (page, link) for page in pages for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    ]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
