"""Runs the user's pushing command, and sees to it that nothing of it pushes on afterwards."""

import os
import secrets
import subprocess
from collections.abc import Sequence

import psutil

from gate.checks.push.findings import environment
from gate.findings import Code, Finding
from gate.host import strays
from gate.host.signals import Interrupted, interruptible
from gate.host.waiting import wait_until

GRACE_SECONDS = 5.0
_MARK = "GMS_GATE_PUSH"  # a variable by which the command's orphans are known


def run(command: Sequence[str], url: str, *, stdout: int | None) -> list[Finding]:
    """The command keeps the terminal, and has no deadline: it is the user's own."""
    mark, words = secrets.token_hex(8), [word.replace("{gms}", url) for word in command]
    with interruptible(False):  # no signal may come between a process and its end
        try:
            child = subprocess.Popen(words, env=os.environ | environment(url) | {_MARK: mark}, stdout=stdout)
        except OSError as error:
            return [Code.PRODUCER_FAILED.finding(f"`{command[0]}` cannot be started: {error.strerror}")]
        process = psutil.Process(child.pid)
        try:
            with interruptible():
                status = child.wait()
                # The writes of a child that ends in time are still accepted.
                is_over = wait_until(lambda: not strays.find_by_variable(_MARK, mark), GRACE_SECONDS)
        except Interrupted as stop:
            _stop(process, mark)
            child.wait()
            return stop.findings
        found = []
        if status:
            outcome = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
            found.append(Code.PRODUCER_FAILED.finding(f"`{command[0]}` {outcome}"))
        if not is_over:
            _stop(process, mark)
            message = f"`{command[0]}` left a process running, which may have had more to send"
            found.append(Code.PRODUCER_LEFT_CHILD.finding(f"{message}; the gate has stopped it"))
        return found


def _stop(command: psutil.Process, mark: str) -> None:
    """Stop the command and every process that it started."""
    strays.stop_with_descendants(command, lambda: strays.find_by_variable(_MARK, mark), GRACE_SECONDS)
