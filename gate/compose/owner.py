"""Label each container, network and volume with the run that made it, and tell whether that run is dead."""

import os
import socket
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import parse_qsl, urlencode

from gate.host.workspace import Workspace

OWNER_LABEL = "datahub-gms-gate.owner"

RunState = Literal["live", "dead", "unknown"]


@dataclass(frozen=True)
class Owner:
    """Identifies a run by its workspace and by the machine on which that path is valid."""

    workspace: str
    host: str
    # The boot id and the mount namespace in which `workspace` is a valid path. Both are empty on macOS, where
    # all processes see the same file system.
    boot: str
    mounts: str

    @classmethod
    def for_workspace(cls, workspace: Path) -> "Owner":
        """Return the owner for a run that uses this workspace on this machine."""
        boot = mounts = ""
        with suppress(OSError):
            boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
            mounts = str(Path("/proc/self/ns/mnt").stat().st_ino)
        return cls(str(workspace), socket.gethostname(), boot, mounts)

    @classmethod
    def parse(cls, label: str) -> "Owner | None":
        """Return the owner that a label's value encodes, or None if the value has other fields."""
        try:
            return cls(**dict(parse_qsl(label, keep_blank_values=True, errors="surrogateescape")))
        except TypeError:
            return None

    @property
    def label(self) -> str:
        """Return the label's value, percent-encoded so that Compose interprets no character of a path."""
        return urlencode(asdict(self), safe="/", errors="surrogateescape")

    def run_state(self) -> RunState:
        """Return whether the run is live, dead or unknown, going by the lock on its workspace.

        A missing workspace means a dead run only if this process could have seen it, or the machine has
        rebooted since.
        """
        workspace = Workspace(Path(self.workspace))
        if workspace.is_live():
            return "live"
        here = Owner.for_workspace(workspace.path)
        same_view = (self.boot, self.mounts) == (here.boot, here.mounts)
        rebooted = self.host == here.host and self.boot != here.boot
        return "dead" if same_view or rebooted or os.access(workspace.path, os.F_OK) else "unknown"
