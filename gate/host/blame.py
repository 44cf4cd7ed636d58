"""Puts a failure down to the machine where the machine caused it, and not to the producer or the gate."""

import os
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gate.findings import Code, Finding
from gate.host.disk import full_disk
from gate.host.paths import cache_folder

# What a fault of the machine can pass for. Any other finding stands, whatever the machine did.
_SYMPTOMS = {
    Code.ARTIFACT_CHANGED,
    Code.ARTIFACT_MISSING,
    Code.COMMAND_MISSING,
    Code.DEPENDENCIES_BROKEN,
    Code.INGEST_FAILED,
    Code.INPUT_CHANGED,
    Code.INSTALL_FAILED,
    Code.INTERNAL_ERROR,
    Code.MACHINE_ERROR,
    Code.PRODUCER_FAILED,
    Code.RESOLVES_OUTSIDE,
    Code.WHEEL_INVALID,
}
_MISSING_FILE = re.compile(
    r"No such file|No module named|has no program|removed an input|not those that were"
)
_DELETION_SECONDS = 1.0  # a deletion that has taken a file may need this long to reach the workspace's lock
_REFUSAL = re.compile(r".*(Permission denied|Operation not permitted|failed to map segment).*")


def with_machines_fault(
    findings: Sequence[Finding], workspace: Path, was_deleted: Callable[[], bool]
) -> list[Finding]:
    """The findings of a failure, with its cause in the place of its symptoms if the cause is the machine."""
    symptoms = [each for each in findings if each.severity == "error" and each.code in _SYMPTOMS]
    words = "\n".join(f"{each.message}\n{each.output or ''}" for each in symptoms)
    causes = _deletion(workspace, was_deleted, words) or full_disk(findings) or _noexec(workspace, words)
    if not causes:
        return list(findings)
    first = f"{symptoms[0].message}\n{symptoms[0].output or ''}".strip() if symptoms else None
    others = [each for each in findings if each not in symptoms]
    return [*(replace(cause, output=first) for cause in causes), *others]


def _deletion(workspace: Path, was_deleted: Callable[[], bool], words: str) -> list[Finding]:
    deadline = time.monotonic() + (_DELETION_SECONDS if _MISSING_FILE.search(words) else 0)
    while not was_deleted():
        if time.monotonic() >= deadline:
            return []
        time.sleep(0.05)
    message = (
        f"the run's workspace {workspace} was deleted while it was in use;"
        " stop whatever cleans that folder, or set TMPDIR to another"
    )
    return [Code.MACHINE_ERROR.finding(message)]


def _noexec(workspace: Path, words: str) -> list[Finding]:
    """Such a mount is no fault until something has to run from it, so a refusal must point to the folder."""
    refusals = "\n".join(match[0] for match in _REFUSAL.finditer(words))
    if not refusals:
        return []
    # A relative path is one in the workspace, where every child runs.
    in_workspace = str(workspace) in refusals or re.search(r"(?<![\w.])\./|cannot start [^/]", refusals)
    suspects = [("temporary", workspace.parent, "TMPDIR")] if in_workspace else []
    with suppress(OSError):
        if str(cache := cache_folder()) in refusals:
            suspects.append(("cache", cache, "GMS_GATE_CACHE"))
    return [
        Code.MACHINE_ERROR.finding(
            f"the {kind} folder {folder} is on a file system that is mounted `noexec`, so no program"
            f" can run from it; set {variable} to another folder"
        )
        for kind, folder, variable in suspects
        if _forbids_programs(folder)
    ]


def _forbids_programs(folder: Path) -> bool:
    with suppress(OSError), tempfile.NamedTemporaryFile(dir=folder) as probe:
        os.fchmod(probe.fileno(), 0o700)
        return not os.access(probe.name, os.X_OK)
    return False
