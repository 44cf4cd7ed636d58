"""Gives a run its private temporary folder. A lock file in the folder shows whether the run is alive."""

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

from gate.findings import Code, Finding
from gate.host import strays
from gate.host.machine_faults import replace_symptoms_with_cause
from gate.host.python import linker_settings

_PREFIX = "gms-gate-run-"
_LOCK = "lock"
_ID_PATTERN = "[0-9a-f]" * 12
_LINK_PREFIX = "gms-gate-lender-"


@dataclass(frozen=True)
class Workspace:
    """Stands for the temporary folder of one run, be it this run or another."""

    path: Path
    is_ours: bool = field(default=False, compare=False)  # made by this process, which holds its lock

    @property
    def id(self) -> str:
        """Return the twelve hexadecimal digits that identify the run."""
        return self.path.name.removeprefix(_PREFIX)

    @classmethod
    @contextmanager
    def new(cls) -> Iterator["Workspace"]:
        """Create and lock a run's private temporary folder for the block, and remove it afterwards."""
        workspace = cls(_temporary_folder() / f"{_PREFIX}{secrets.token_hex(6)}", is_ours=True)
        # Locked under another name first, so that `clean` never sees a live run without its lock.
        with tempfile.TemporaryDirectory() as staging, (Path(staging) / _LOCK).open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            Path(staging).rename(workspace.path)
            try:
                yield workspace
            finally:
                # A run has usually removed it already, and a second search for strays would be slow.
                if workspace.path.exists() or os.path.lexists(workspace._link):
                    workspace.remove()

    @classmethod
    def all(cls) -> list["Workspace"]:
        """Return all of this user's workspaces, whether their runs are alive or dead."""
        folders = filter(_is_own_folder, _temporary_folder().glob(_PREFIX + _ID_PATTERN))
        return [cls(folder) for folder in sorted({*folders, *_find_published_folders()})]

    def publish(self) -> None:
        """Let `all` find this workspace under any TMPDIR, which differs between shells, IDEs and Nox."""
        with suppress(OSError):  # Those with the same TMPDIR still find it.
            self._link.symlink_to(self.path)

    @property
    def _link(self) -> Path:
        """Return the path of the symbolic link that `publish` makes."""
        return _link_folder() / f"{_LINK_PREFIX}{self.id}"

    def is_live(self) -> bool:
        """Return whether a running gate still holds this workspace's lock."""
        try:
            with (self.path / _LOCK).open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError:
            return True  # the lock is taken, or is another user's, whose run must not be presumed dead
        return False

    def was_deleted(self) -> bool:
        """Return whether something deleted this run's own workspace.

        The lock file decides, because a call of `folder` would create the workspace itself again.
        """
        return self.is_ours and not os.path.lexists(self.path / _LOCK)

    def explain_failure(self, findings: Sequence[Finding]) -> list[Finding]:
        """Return the findings, with the errors that a fault of the machine caused replaced by that fault.

        The faults are a deleted workspace folder, a full disk and a `noexec` mount. If there is none, the
        findings are returned as they are.
        """
        return replace_symptoms_with_cause(findings, self.path, self.was_deleted)

    def folder(self, *parts: str) -> Path:
        """Return a folder within the workspace, and create it if it is missing."""
        folder = self.path.joinpath(*parts)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def environment(self, name: str, **variables: str) -> dict[str, str]:
        """Return all the environment variables for a child process, without the user's own settings.

        HOME and TMPDIR are folders of the workspace that belong to `name`. `variables` are added.
        """
        return {
            "PATH": os.defpath,
            "LANG": "C.UTF-8",
            "HOME": str(self.folder("children", name, "home")),
            "TMPDIR": str(self.folder("children", name, "tmp")),
            **linker_settings(),
            **variables,
        }

    def stop_strays(self, name: str = "") -> int:
        """Kill the processes whose TMPDIR shows that this run started them, and return their number.

        With `name`, only those that have the variables of `environment(name)` count. This finds what a
        process group cannot: a daemon, or the children of a run that was killed.
        """
        marker = f"{self.path / 'children' / name}{os.sep}"
        found = strays.find_by_variable("TMPDIR", marker)
        strays.kill_all(found)
        return len(found)

    def remove(self) -> None:
        """Kill whatever still runs from the workspace, and delete it."""
        self.stop_strays()
        remove_tree(self.path, ignore_errors=True)
        with suppress(OSError):
            self._link.unlink()


def remove_tree(path: Path, *, ignore_errors: bool = False) -> None:
    """Delete a folder and all below it, including the read-only folders that a producer may leave."""
    for parent, folders, _ in os.walk(path):
        for name in folders:
            folder = Path(parent, name)
            if _is_own_folder(folder):
                folder.chmod(0o700)
    shutil.rmtree(path, ignore_errors=ignore_errors)


def _temporary_folder() -> Path:
    """Return the real path of the system's temporary folder."""
    try:
        return Path(tempfile.gettempdir()).resolve()
    except FileNotFoundError:  # `gettempdir` could not write to any of its candidates
        message = "every temporary folder is full or read-only; free some room, or set TMPDIR to another"
        raise Code.MACHINE_ERROR.error(message) from None


def _link_folder() -> Path:
    """Return the folder of the links to published workspaces, which is the same for all processes."""
    return Path(os.environ.get("GMS_GATE_LENDERS") or "/tmp")


def _find_published_folders() -> Iterator[Path]:
    """Yield the workspaces that this user has published. One that is gone has still left its link."""
    for link in _link_folder().glob(_LINK_PREFIX + _ID_PATTERN):
        with suppress(OSError):
            folder = link.readlink()
            is_workspace = folder.name == _PREFIX + link.name.removeprefix(_LINK_PREFIX)
            is_ours = _is_own_folder(folder) or not os.path.lexists(folder)
            if link.lstat().st_uid == os.getuid() and is_workspace and is_ours:
                yield folder


def _is_own_folder(path: Path) -> bool:
    """Return whether a path is a real folder, not a link, and belongs to this user."""
    with suppress(OSError):
        status = path.lstat()
        return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid()
    return False
