"""Runs the user's pushing command, and sees to it that nothing of it pushes on afterwards."""

import os
import secrets
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import psutil

from gate.checks.push.findings import environment
from gate.findings import Code, Finding
from gate.host.signals import Interrupted, interruptible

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
                is_over = _wait_until(lambda: not _marked(mark))  # what ends in time has its writes taken
        except Interrupted as stop:
            _end(process, mark)
            child.wait()
            return stop.findings
        found = []
        if status:
            outcome = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
            found.append(Code.PRODUCER_FAILED.finding(f"`{command[0]}` {outcome}"))
        if not is_over:
            _end(process, mark)
            message = f"`{command[0]}` left a process running, which may have had more to send"
            found.append(Code.PRODUCER_LEFT_CHILD.finding(f"{message}; the gate has stopped it"))
        return found


def _wait_until(is_done: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + GRACE_SECONDS
    while not is_done():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def _marked(mark: str) -> list[psutil.Process]:
    processes = psutil.process_iter(["environ"])
    return [each for each in processes if (each.info["environ"] or {}).get(_MARK) == mark]


def _end(command: psutil.Process, mark: str) -> None:
    """The command and all that it started: politely, then by force."""
    family = {command}
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        family.update(_marked(mark))
        for process in list(family):
            with suppress(psutil.Error):
                family.update(process.children(recursive=True))
        for process in family:
            with suppress(psutil.Error):
                stop(process)
        _wait_until(lambda: not any(map(_is_alive, family)))


def _is_alive(process: psutil.Process) -> bool:
    """In a container, nobody may come to reap an orphan."""
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
