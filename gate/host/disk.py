"""Tells a full disk from the many failures that it causes."""

import errno
import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gate.findings import Code, Finding
from gate.host.paths import cache_folder

_NEARLY_NOTHING, _LITTLE = 2**20, 2**30
_NO_ROOM = os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT)


def full_disk(findings: Sequence[Finding]) -> list[Finding]:
    """The cause to put before these findings, if it is that one of the gate's folders has no room."""
    # An installer takes back what it wrote, so the room that is left afterwards may not tell.
    texts = [f"{finding.message} {finding.output}" for finding in findings]
    complained = any(words in text for text in texts for words in _NO_ROOM)
    with suppress(OSError):
        folders = {"temporary": Path(tempfile.gettempdir()), "cache": cache_folder()}
        free = {kind: shutil.disk_usage(folder).free for kind, folder in folders.items()}
        kind = min(free, key=lambda kind: free[kind])
        if free[kind] < (_LITTLE if complained else _NEARLY_NOTHING):
            variable = "TMPDIR" if kind == "temporary" else "GMS_GATE_CACHE"
            message = (
                f"the {kind} folder {folders[kind]} ran out of room, with {free[kind] / 2**20:,.0f} MiB free"
                f" now; free some, or set {variable} to another folder"
            )
            return [Code.MACHINE_ERROR.finding(message)]
    return []
