"""The label that ties a container, network or volume to its run, and tells whether that run is dead."""

import os
import socket
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import parse_qsl, urlencode

from gate.host.workspace import Workspace

OWNER_LABEL = "datahub-gms-gate.owner"

Fate = Literal["live", "dead", "unknown"]


@dataclass(frozen=True)
class Owner:
    workspace: str
    host: str
    # Whose view of the file system `workspace` is a path in. Both are empty on macOS, which has one view.
    boot: str
    mounts: str

    @classmethod
    def of(cls, workspace: Path) -> "Owner":
        boot = mounts = ""
        with suppress(OSError):
            boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
            mounts = str(Path("/proc/self/ns/mnt").stat().st_ino)
        return cls(str(workspace), socket.gethostname(), boot, mounts)

    @classmethod
    def parse(cls, label: str) -> "Owner | None":
        try:
            return cls(**dict(parse_qsl(label, keep_blank_values=True, errors="surrogateescape")))
        except TypeError:
            return None

    @property
    def label(self) -> str:
        """Percent-encoded, so that no character of a path means anything to Compose."""
        return urlencode(asdict(self), safe="/", errors="surrogateescape")

    def fate(self) -> Fate:
        """The workspace's lock decides. A missing workspace proves nothing where it could not be seen."""
        workspace = Workspace(Path(self.workspace))
        if workspace.is_live():
            return "live"
        here = Owner.of(workspace.path)
        same_view = (self.boot, self.mounts) == (here.boot, here.mounts)
        rebooted = self.host == here.host and self.boot != here.boot
        return "dead" if same_view or rebooted or os.access(workspace.path, os.F_OK) else "unknown"
