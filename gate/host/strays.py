"""Finds and stops the processes that a command leaves behind.

A daemon leaves its process group and loses its parent, but it keeps its environment. So the gate gives each
command a variable with a unique value, and knows the command's descendants by that.
"""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress

import psutil

from gate.host.waiting import wait_until


def find_by_variable(name: str, prefix: str) -> list[psutil.Process]:
    """Return the processes in whose environment the variable `name` starts with `prefix`."""
    found = []
    for process in psutil.process_iter(["environ"]):
        environment = process.info["environ"] or {}  # None for a zombie, and for another user's process
        if environment.get(name, "").startswith(prefix):
            found.append(process)
    return found


def is_alive(process: psutil.Process) -> bool:
    """Return whether a process still runs. A zombie does not: a container without an init never reaps it."""
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def is_group_alive(group: int) -> bool:
    """Return whether any member of a process group still runs."""
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getpgid(pid) == group and is_alive(psutil.Process(pid)):
                return True
    return False


def kill_all(processes: Iterable[psutil.Process]) -> None:
    """Kill these processes at once, and ignore those that are already gone."""
    _apply_to_all(psutil.Process.kill, processes)


def stop_with_descendants(
    root: psutil.Process, find_orphans: Callable[[], Iterable[psutil.Process]], grace_seconds: float
) -> None:
    """Stop a process, its orphans and all their descendants: with SIGTERM first, and then with SIGKILL.

    After each signal they have `grace_seconds` to end.
    """
    family = {root}
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        family.update(find_orphans())
        for process in list(family):
            with suppress(psutil.Error):
                family.update(process.children(recursive=True))
        _apply_to_all(stop, family)
        wait_until(lambda: not any(map(is_alive, family)), grace_seconds)


def _apply_to_all(stop: Callable[[psutil.Process], None], processes: Iterable[psutil.Process]) -> None:
    """Call `stop` on each process, and ignore those that are gone or may not be signalled."""
    for process in processes:
        with suppress(psutil.Error):
            stop(process)
