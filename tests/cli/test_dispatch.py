"""The command's start, and its answers to a wrong flag."""

import os
import subprocess
import sys

import pytest

from tests.support.records import status
from tests.support.sample import GMS_GATE

HEAVY = {
    "jinja2",
    "jsonschema",
    "multiprocessing",
    "psutil",
    "requests",
    "rich",
    "gate.cli.explanations",
    "gate.result",
}
# Sends itself a real SIGINT when the first module is imported that the package does not need to load.
EARLY = """
import os, sys
def interrupt(event, arguments):
    if event == "import" and arguments[0] not in ("gate", "gate.version", "gate.cli"):
        os.kill(os.getpid(), 2)
sys.addaudithook(interrupt)
from gate.cli import main
sys.exit(main())
"""


def python(script, *arguments):
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)


def test_check_imports_nothing_heavy(saved, gms_gate):
    gms_gate("check", file := saved([status()])).assert_passed()  # fills the cache
    done = python("import sys; from gate.cli import main; main(); print(*sys.modules)", "check", file)
    assert "gate.checks.lint" in done.stdout.split()
    assert HEAVY & set(done.stdout.split()) == set()


def test_an_early_ctrl_c_prints_no_traceback():
    done = python(EARLY, "check", ".")
    assert done.returncode == 130
    assert done.stderr == "error[interrupted]: interrupted by SIGINT\n"


@pytest.mark.parametrize(
    ("flag", "hint"),
    [
        ("--contracts", "; `--contracts` is a flag of `run`, `rehearse`"),
        ("--basline", "; did you mean `--baseline`?"),
        ("--update", "; did you mean `--update-baseline`?"),
        ("--colour", ""),
    ],
)
def test_a_stray_flag_gets_a_true_hint_or_none(gms_gate, flag, hint):
    outcome = gms_gate("check", "a.json", flag)
    assert outcome.status == 2
    assert outcome.err.splitlines()[0].partition(flag)[2] == hint


def test_a_reader_that_leaves_gets_no_complaint(saved):
    read, write = os.pipe()
    os.close(read)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    done = subprocess.run(
        [*GMS_GATE, "check", saved([status()])], stdout=write, stderr=subprocess.PIPE, env=env
    )
    os.close(write)
    assert done.returncode == 0
    assert done.stderr == b""
