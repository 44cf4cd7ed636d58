"""Keep refreshed locks in a folder until a person reviews them, and never use a stale candidate."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from gate.findings import Code, GateError
from gate.host.files import replace_file
from gate.lockfile import read_lock
from gate.text import canonical, value_sha256

# The two locks, and their paths, each by the name of its schema: `image-lock` and `cli-lock`.
Locks = dict[str, dict[str, Any]]
Paths = Mapping[str, Path]

_FILES = {"image-lock": "images.json", "cli-lock": "cli.json"}


def read_locks(paths: Paths) -> Locks:
    """Read the lock files at these paths, and validate each against its schema."""
    return {schema: read_lock(path, schema) for schema, path in paths.items()}


@dataclass(frozen=True)
class Candidate:
    """Holds the locks that a refresh produced, which are waiting for review."""

    locks: Locks
    parts: list[str]  # which of `images`, `upstream` and `cli` were refreshed
    resolved_at: str


class CandidateFolder:
    """Stores one candidate, with an origin.json that ties it to the locks that it was made from."""

    def __init__(self, path: Path, locks: Paths) -> None:
        self.path = path
        self._lock_paths = locks
        self.files = {schema: path / name for schema, name in _FILES.items()}
        self.markdown = path / "review.md"
        self._origin = path / "origin.json"
        if {file.resolve() for file in self.files.values()} & {lock.resolve() for lock in locks.values()}:
            raise Code.USAGE.error(f"the candidate in {path} would overwrite the lock itself")
        if path.is_file():
            raise Code.USAGE.error(f"the candidate needs a folder, and {path} is a file")

    def begin(self) -> None:
        """Start a refresh of the locks: mark the folder as unfinished, and delete the locks proposed earlier.

        Call this first, so that the earlier proposal is gone however the refresh ends. Raise if the folder
        has files of those names that no refresh wrote.
        """
        written = (*self.files.values(), self.markdown)
        if "refresh" not in self._read_origin() and any(file.exists() for file in (self._origin, *written)):
            raise Code.USAGE.error(f"{self.path} holds files that no refresh wrote; name another --candidate")
        self.path.mkdir(parents=True, exist_ok=True)
        replace_file(self._origin, canonical({"refresh": "unfinished"}))
        for file in written:
            file.unlink(missing_ok=True)

    def finish(self, current: Locks, resolved: Locks, parts: Sequence[str]) -> None:
        """Write the newly resolved locks into the folder for review, and mark the refresh as finished.

        Hashes of them and of the current locks go into origin.json, so that a later change to either is
        noticed.
        """
        for schema, file in self.files.items():
            replace_file(file, canonical(resolved[schema]))
        facts = {"parts": parts, "resolved_at": f"{datetime.now(timezone.utc):%Y-%m-%dT%H:%M:%SZ}"}
        hashes = {"from": value_sha256(current), "to": value_sha256([resolved, *facts.values()])}
        replace_file(self._origin, canonical({"refresh": "finished", **hashes, **facts}))

    def read(self, current: Locks) -> Candidate | None:
        """Return the refreshed locks that are waiting for review in the folder, or None if there are none.

        Raise an error if their refresh did not finish, they were edited, or they were made from other locks
        than the current ones.
        """
        origin = self._read_origin()
        absent = not any(file.exists() for file in (self._origin, *self.files.values()))
        if absent or origin.get("refresh") == "accepted":
            return None
        if origin.get("refresh") != "finished":
            raise self._stale_error("its refresh did not finish")
        if origin.get("from") != value_sha256(current):
            raise self._stale_error("it was made from other locks than these")
        content: list[Any] = [read_locks(self.files), origin.get("parts"), origin.get("resolved_at")]
        if origin.get("to") != value_sha256(content):
            raise self._stale_error("it has changed since its refresh")
        return Candidate(*content)

    def accept(self, current: Locks, candidate: Candidate) -> list[Path]:
        """Overwrite each lock file that differs from its refreshed version, and return the changed paths.

        The refreshed copies in the folder are deleted, but the review's Markdown file stays.
        """
        moved = [schema for schema in self._lock_paths if candidate.locks[schema] != current[schema]]
        for schema in moved:
            replace_file(self._lock_paths[schema], canonical(candidate.locks[schema]))
        replace_file(self._origin, canonical({"refresh": "accepted"}))
        for file in self.files.values():
            file.unlink()
        return [self._lock_paths[schema] for schema in moved]

    def _read_origin(self) -> dict[str, Any]:
        """Return the contents of origin.json, or an empty dict if it is missing or unreadable."""
        with suppress(OSError, ValueError, RecursionError):
            origin = json.loads(self._origin.read_bytes())
            if isinstance(origin, dict):
                return origin
        return {}

    def _stale_error(self, reason: str) -> GateError:
        message = f"the candidate is stale: {reason}. Refresh again, or delete it to audit the locks alone"
        return Code.LOCK_INVALID.error(message, file=str(self.path))
