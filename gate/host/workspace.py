"""A run's private temporary folder. Its lock tells a live run from a dead one."""

import fcntl
import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from gate.findings import Code, Finding
from gate.host.blame import with_machines_fault
from gate.host.python import linker_settings

_PREFIX = "gms-gate-run-"
_LOCK = "lock"


@dataclass(frozen=True)
class Workspace:
    path: Path
    is_ours: bool = field(default=False, compare=False)  # made by this process, which holds its lock

    @property
    def id(self) -> str:
        """Twelve hex digits."""
        return self.path.name.removeprefix(_PREFIX)

    @classmethod
    @contextmanager
    def new(cls) -> Iterator["Workspace"]:
        workspace = cls(_temporary_folder() / f"{_PREFIX}{secrets.token_hex(6)}", is_ours=True)
        # Locked under another name first, so that `clean` never sees a live run without its lock.
        with tempfile.TemporaryDirectory() as staging, (Path(staging) / _LOCK).open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            Path(staging).rename(workspace.path)
            try:
                yield workspace
            finally:
                if workspace.path.exists():  # a run removes it earlier, and a search for strays is slow
                    workspace.remove()

    @classmethod
    def all(cls) -> list["Workspace"]:
        """This user's workspaces, live or dead."""
        folders = sorted(_temporary_folder().glob(_PREFIX + "[0-9a-f]" * 12))
        return [cls(folder) for folder in folders if _is_own_folder(folder)]

    def is_live(self) -> bool:
        try:
            with (self.path / _LOCK).open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError:
            return True  # held, or another user's: never assume the worse for someone else's run
        return False

    def was_deleted(self) -> bool:
        """By its lock, since `folder` makes the workspace itself anew."""
        return self.is_ours and not os.path.lexists(self.path / _LOCK)

    def explain_failure(self, findings: Sequence[Finding]) -> list[Finding]:
        """The findings of a failure in this workspace, led by the machine's fault if that caused it."""
        return with_machines_fault(findings, self.path, self.was_deleted)

    def folder(self, *parts: str) -> Path:
        folder = self.path.joinpath(*parts)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def environment(self, name: str, **variables: str) -> dict[str, str]:
        """All that a child inherits: no setting of the user's, and an empty home of its own."""
        return {
            "PATH": os.defpath,
            "LANG": "C.UTF-8",
            "HOME": str(self.folder("children", name, "home")),
            "TMPDIR": str(self.folder("children", name, "tmp")),
            **linker_settings(),
            **variables,
        }

    def stop_strays(self, name: str = "") -> int:
        """Kills the processes that carry one of this workspace's environments, and counts them.

        This finds what a process group cannot: a daemon, or the children of a run that was killed.
        """
        marker = f"{self.path / 'children' / name}{os.sep}"
        strays = [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get("TMPDIR", "").startswith(marker)
        ]
        for stray in strays:
            with suppress(psutil.Error):
                stray.kill()
        return len(strays)

    def remove(self) -> None:
        self.stop_strays()
        remove_tree(self.path, ignore_errors=True)


def remove_tree(path: Path, *, ignore_errors: bool = False) -> None:
    for parent, folders, _ in os.walk(path):
        for folder in (Path(parent, name) for name in folders):
            if _is_own_folder(folder):  # a producer may leave folders that cannot be written to
                folder.chmod(0o700)
    shutil.rmtree(path, ignore_errors=ignore_errors)


def _temporary_folder() -> Path:
    try:
        return Path(tempfile.gettempdir()).resolve()
    except FileNotFoundError:  # it tries to write a few bytes to each candidate
        message = "every temporary folder is full or read-only; free some room, or set TMPDIR to another"
        raise Code.MACHINE_ERROR.error(message) from None


def _is_own_folder(path: Path) -> bool:
    with suppress(OSError):
        status = path.lstat()
        return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid()
    return False
