"""What a refresh found, kept in a folder until it is reviewed. A stale candidate is never read."""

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

# Both locks, or both their paths, under the names of their schemas.
Locks = dict[str, dict[str, Any]]
Paths = Mapping[str, Path]

_FILES = {"image-lock": "images.json", "cli-lock": "cli.json"}


def read_locks(paths: Paths) -> Locks:
    return {schema: read_lock(path, schema) for schema, path in paths.items()}


@dataclass(frozen=True)
class Candidate:
    locks: Locks
    parts: list[str]  # those that were resolved afresh
    resolved_at: str


class CandidateFolder:
    def __init__(self, path: Path, locks: Paths) -> None:
        self.path, self._locks = path, locks
        self.files = {schema: path / name for schema, name in _FILES.items()}
        self.markdown = path / "review.md"
        self._origin = path / "origin.json"
        if {file.resolve() for file in self.files.values()} & {lock.resolve() for lock in locks.values()}:
            raise Code.USAGE.error(f"the candidate in {path} would overwrite the lock itself")
        if path.is_file():
            raise Code.USAGE.error(f"the candidate needs a folder, and {path} is a file")

    def begin(self) -> None:
        """Comes first, so that however the refresh ends, the earlier candidate is gone."""
        written = (*self.files.values(), self.markdown)
        if "refresh" not in self._read_origin() and any(file.exists() for file in (self._origin, *written)):
            raise Code.USAGE.error(f"{self.path} holds files that no refresh wrote; name another --candidate")
        self.path.mkdir(parents=True, exist_ok=True)
        replace_file(self._origin, canonical({"refresh": "unfinished"}))
        for file in written:
            file.unlink(missing_ok=True)

    def finish(self, present: Locks, resolved: Locks, parts: Sequence[str]) -> None:
        for schema, file in self.files.items():
            replace_file(file, canonical(resolved[schema]))
        facts = {"parts": parts, "resolved_at": f"{datetime.now(timezone.utc):%Y-%m-%dT%H:%M:%SZ}"}
        hashes = {"from": value_sha256(present), "to": value_sha256([resolved, *facts.values()])}
        replace_file(self._origin, canonical({"refresh": "finished", **hashes, **facts}))

    def read(self, present: Locks) -> Candidate | None:
        origin = self._read_origin()
        absent = not any(file.exists() for file in (self._origin, *self.files.values()))
        if absent or origin.get("refresh") == "accepted":
            return None
        if origin.get("refresh") != "finished":
            raise self._stale("its refresh did not finish")
        if origin.get("from") != value_sha256(present):
            raise self._stale("it was made from other locks than these")
        content: list[Any] = [read_locks(self.files), origin.get("parts"), origin.get("resolved_at")]
        if origin.get("to") != value_sha256(content):
            raise self._stale("it has changed since its refresh")
        return Candidate(*content)

    def accept(self, present: Locks, candidate: Candidate) -> list[Path]:
        """Writes the locks that moved, and ends the candidate. The review's Markdown stays."""
        moved = [schema for schema in self._locks if candidate.locks[schema] != present[schema]]
        for schema in moved:
            replace_file(self._locks[schema], canonical(candidate.locks[schema]))
        replace_file(self._origin, canonical({"refresh": "accepted"}))
        for file in self.files.values():
            file.unlink()
        return [self._locks[schema] for schema in moved]

    def _read_origin(self) -> dict[str, Any]:
        with suppress(OSError, ValueError, RecursionError):
            if isinstance(origin := json.loads(self._origin.read_bytes()), dict):
                return origin
        return {}

    def _stale(self, reason: str) -> GateError:
        message = f"the candidate is stale: {reason}. Refresh again, or delete it to audit the locks alone"
        return Code.LOCK_INVALID.error(message, file=str(self.path))
