"""Recognises a failure that the machine caused, so that neither the producer nor the gate is blamed.

Three causes are known: a workspace that was deleted, a full disk, and a folder that is mounted `noexec`.
"""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gate.findings import Code, Finding
from gate.host.files import cache_folder
from gate.host.waiting import wait_until

# The codes under which a fault of the machine can appear. A finding with any other code is always kept.
_SYMPTOM_CODES = {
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
# The last three phrases quote the gate's own messages, and must change when those do.
_MISSING_FILE = re.compile(
    r"No such file|No module named|has no program|removed an input|removed after it was checked"
)
_DELETION_SECONDS = 1.0  # a deletion that has taken a file may need this long to reach the workspace's lock
_PERMISSION_ERROR_LINE = re.compile(r".*(Permission denied|Operation not permitted|failed to map segment).*")
_DISK_FULL_PHRASES = os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT)
# A disk counts as full below this many free bytes.
_FULL_BYTES = 2**20
_FULL_BYTES_AFTER_A_COMPLAINT = 2**30
_FOLDER_VARIABLES = {"temporary": "TMPDIR", "cache": "GMS_GATE_CACHE"}


def replace_symptoms_with_cause(
    findings: Sequence[Finding], workspace: Path, was_deleted: Callable[[], bool]
) -> list[Finding]:
    """Replace the error findings that a fault of the machine caused with a finding that names the fault.

    The faults are a deleted workspace folder, a full disk and a `noexec` mount. If there is none, the
    findings are returned as they are.
    """
    symptoms = [
        finding for finding in findings if finding.severity == "error" and finding.code in _SYMPTOM_CODES
    ]
    texts = [f"{symptom.message}\n{symptom.output or ''}" for symptom in symptoms]
    symptom_text = "\n".join(texts)
    causes = (
        _detect_deleted_workspace(workspace, was_deleted, symptom_text)
        or _detect_full_disk(findings)
        or _detect_noexec_mounts(workspace, symptom_text)
    )
    if not causes:
        return list(findings)
    first_symptom = texts[0].strip() if texts else None
    others = [finding for finding in findings if finding not in symptoms]
    return [*(replace(cause, output=first_symptom) for cause in causes), *others]


def _detect_deleted_workspace(
    workspace: Path, was_deleted: Callable[[], bool], symptom_text: str
) -> list[Finding]:
    """Return a finding if something deleted the workspace during the run, or is deleting it now."""
    seconds = _DELETION_SECONDS if _MISSING_FILE.search(symptom_text) else 0
    if not wait_until(was_deleted, seconds):
        return []
    message = (
        f"the run's workspace {workspace} was deleted while it was in use;"
        " stop whatever cleans that folder, or set TMPDIR to another"
    )
    return [Code.MACHINE_ERROR.finding(message)]


def _detect_full_disk(findings: Sequence[Finding]) -> list[Finding]:
    """Return a finding if the temporary folder or the cache has run out of room."""
    # An installer removes what it wrote when it fails, so a disk that was full may have some room again.
    texts = [f"{finding.message} {finding.output}" for finding in findings]
    complained = any(phrase in text for text in texts for phrase in _DISK_FULL_PHRASES)
    threshold = _FULL_BYTES_AFTER_A_COMPLAINT if complained else _FULL_BYTES
    with suppress(OSError):
        folders = {"temporary": Path(tempfile.gettempdir()), "cache": cache_folder()}
        free = {kind: shutil.disk_usage(folder).free for kind, folder in folders.items()}
        fullest = min(free, key=lambda kind: free[kind])
        if free[fullest] < threshold:
            message = (
                f"the {fullest} folder {folders[fullest]} ran out of room,"
                f" with {free[fullest] / 2**20:,.0f} MiB free now;"
                f" free some, or set {_FOLDER_VARIABLES[fullest]} to another folder"
            )
            return [Code.MACHINE_ERROR.finding(message)]
    return []


def _detect_noexec_mounts(workspace: Path, symptom_text: str) -> list[Finding]:
    """Return a finding for each of the gate's folders that is mounted `noexec` and caused an error.

    Such a mount does no harm until a program must run from it, so a permission error has to name the folder.
    """
    errors = "\n".join(match[0] for match in _PERMISSION_ERROR_LINE.finditer(symptom_text))
    if not errors:
        return []
    suspects = {}
    # A relative path is in the workspace, because every child runs there.
    if str(workspace) in errors or re.search(r"(?<![\w.])\./|cannot start [^/]", errors):
        suspects["temporary"] = workspace.parent
    with suppress(OSError):
        cache = cache_folder()
        if str(cache) in errors:
            suspects["cache"] = cache
    return [
        Code.MACHINE_ERROR.finding(
            f"the {kind} folder {folder} is on a file system that is mounted `noexec`, so no program"
            f" can run from it; set {_FOLDER_VARIABLES[kind]} to another folder"
        )
        for kind, folder in suspects.items()
        if _forbids_programs(folder)
    ]


def _forbids_programs(folder: Path) -> bool:
    """Return whether a file in this folder cannot be run even though its mode allows it."""
    with suppress(OSError), tempfile.NamedTemporaryFile(dir=folder) as probe:
        os.fchmod(probe.fileno(), 0o700)
        return not os.access(probe.name, os.X_OK)
    return False
