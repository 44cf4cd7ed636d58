"""Has the gate run the pinned CLI and SDK in forks of a process that has already imported them.

It is the same code that runs, about ten times sooner. The first run through Nox, the installed wheel, the
manual's walk-through, the test of isolation and one whole run on the engine start the real executable.
"""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from gate.host import process

COLD = "GMS_GATE_TESTS_COLD_CLI"  # with this variable, a gate's process starts the real executable
_SCRIPT = Path(__file__).with_name("forking_sdk.py")
_RUN = process.run


@contextmanager
def serving(sdk, folder, env):
    """Start the process that is forked. Callers find it by its folder."""
    command = [sdk.python, "-I", _SCRIPT, "serve"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    (folder / "requirements.txt").write_bytes((sdk.path / "requirements.txt").read_bytes())
    with subprocess.Popen(command, cwd=folder, env=env, **pipes) as server:
        assert server.stdout.readline() == b"ready\n"
        yield


def run_in_forks(folder):
    """Return a replacement for `process.run` that hands the SDK's scripts to the process in that folder."""
    served = Path(folder, "requirements.txt").read_bytes()

    def has_the_same_packages(program):
        locked = Path(program).parent.with_name("requirements.txt")
        return locked.is_file() and locked.read_bytes() == served

    def run(command, **options):
        if (script := _script_of(command)) and has_the_same_packages(command[0]):
            command = [sys.executable, "-I", "-S", _SCRIPT, "call", folder, *script]
        return _RUN(command, **options)

    return run


def _script_of(command):
    """Return the script and its arguments if the command is an ingestion or the SDK's reading of a file."""
    names = [Path(word).name for word in command[:3]]
    if names == ["datahub", "ingest", "mcps"] and Path(command[0]).parent.name == "bin":
        return command
    if names in (["python", "-I", "rebuild_records.py"], ["python", "-I", "encode_files.py"]):
        return command[2:]
    return None


def sitecustomize(folder):
    """Return a sitecustomize.py that does the same for a gate that is started as a process.

    A test may add lines to the end of its `if`.
    """
    return f"""
import sys
if any(word == "gate" or "gate.cli" in word for word in sys.orig_argv[2:3]):
    import os
    from tests.support import warm_sdk
    if {COLD!r} not in os.environ:
        warm_sdk.process.run = warm_sdk.run_in_forks({str(folder)!r})
"""
