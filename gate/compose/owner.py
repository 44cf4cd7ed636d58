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
        """Return an `Owner` with this workspace and the current host name, boot id and mount namespace."""
        boot = mounts = ""
        with suppress(OSError):
            boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
            mounts = str(Path("/proc/self/ns/mnt").stat().st_ino)
        return cls(str(workspace), socket.gethostname(), boot, mounts)

    @classmethod
    def parse(cls, label: str) -> "Owner | None":
        """Parse the value of the gate's Docker owner label, or return None if it has the wrong fields."""
        try:
            return cls(**dict(parse_qsl(label, keep_blank_values=True, errors="surrogateescape")))
        except TypeError:
            return None

    @property
    def label(self) -> str:
        """Return these fields as a query string, for the Docker label that says which run owns a resource.

        It is percent-encoded, so that Compose interprets no character of a path.
        """
        return urlencode(asdict(self), safe="/", errors="surrogateescape")

    def run_state(self) -> RunState:
        """Return "live", "dead" or "unknown" for the owning run, by the file lock on its workspace folder.

        A missing folder means a dead run only if this process could have seen it, or the machine has rebooted
        since.
        """
        workspace = Workspace(Path(self.workspace))
        if workspace.is_live():
            return "live"
        here = Owner.for_workspace(workspace.path)
        same_view = (self.boot, self.mounts) == (here.boot, here.mounts)
        rebooted = self.host == here.host and self.boot != here.boot
        return "dead" if same_view or rebooted or os.access(workspace.path, os.F_OK) else "unknown"
