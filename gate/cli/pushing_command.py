"""Runs the command given to `serve`, and stops any process that it leaves behind."""

import os
import secrets
import subprocess
from collections.abc import Sequence

import psutil

from gate.checks.push.findings import build_push_environment
from gate.findings import Code, Finding
from gate.host import strays
from gate.host.signals import Interrupted, interruptible
from gate.host.waiting import wait_until

GRACE_SECONDS = 5.0  # how long a process gets to end by itself, and again after SIGTERM
_MARKER_VARIABLE = "GMS_GATE_PUSH"  # Every descendant inherits it, so it identifies the command's orphans.


def run_pushing_command(command: Sequence[str], url: str, *, stdout: int | None) -> list[Finding]:
    """Run the command given to `serve`, with `{gms}` and DATAHUB_GMS_URL set to the stand-in's `url`.

    Return findings if it fails, is interrupted, or leaves a process running, which is then stopped. It is the
    user's own command, so it keeps the terminal and has no deadline.
    """
    marker = secrets.token_hex(8)
    arguments = [word.replace("{gms}", url) for word in command]
    environment = os.environ | build_push_environment(url) | {_MARKER_VARIABLE: marker}
    # Signals are deferred except while waiting, so that none can leave a started process running.
    with interruptible(False):
        try:
            child = subprocess.Popen(arguments, env=environment, stdout=stdout)
        except OSError as error:
            return [Code.PRODUCER_FAILED.finding(f"`{command[0]}` cannot be started: {error.strerror}")]
        process = psutil.Process(child.pid)
        try:
            with interruptible():
                status = child.wait()
                # The writes of a child that ends in time are still accepted.
                all_ended = wait_until(lambda: not _find_marked_processes(marker), GRACE_SECONDS)
        except Interrupted as interruption:
            _stop_processes(process, marker)
            child.wait()
            return interruption.findings
        found = []
        if status:
            outcome = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
            found.append(Code.PRODUCER_FAILED.finding(f"`{command[0]}` {outcome}"))
        if not all_ended:
            _stop_processes(process, marker)
            message = f"`{command[0]}` left a process running, which may have had more to send"
            found.append(Code.PRODUCER_LEFT_CHILD.finding(f"{message}; the gate has stopped it"))
        return found


def _find_marked_processes(marker: str) -> list[psutil.Process]:
    """Return the running processes whose environment variable GMS_GATE_PUSH equals `marker`.

    Every descendant of the command given to `serve` inherits it, so this also finds its orphans.
    """
    return strays.find_by_variable(_MARKER_VARIABLE, marker)


def _stop_processes(command: psutil.Process, marker: str) -> None:
    """Stop the command and every process that it started."""
    strays.stop_with_descendants(command, lambda: _find_marked_processes(marker), GRACE_SECONDS)
