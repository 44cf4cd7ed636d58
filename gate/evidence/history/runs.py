"""The little that `history` and `diff` need of a bundle, checked as it is read."""

import json
from dataclasses import dataclass
from datetime import datetime, timezone
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from gate.evidence.bundle import RECORDS, SUMMARY, Bundle

KINDS = ("step", "aspect", "edges", "contract")
STATUSES = ("failed", "interrupted", "not-measured", "not-run", "passed")  # the most telling first
SERVERS = ("official-images", "other-images", "stand-in", "none")


class RunRecord(NamedTuple):
    id: str
    kind: str
    name: str
    status: str
    variant: str | None
    urn: str | None
    sha256: str | None
    targets: list[str]


_FIELDS = itemgetter(*RunRecord._fields[:-1])
_TEXT_OR_NONE = {str, type(None)}


@dataclass(frozen=True)
class RecordedRun:
    bundle: Bundle
    id: str
    time: datetime
    command: str
    server: str
    verdict: str
    subject_kind: str
    subject: str
    subject_sha256: str | None
    profile: str
    profile_sha256: str
    variants: frozenset[str]  # the profile's, run or not
    lock_sha256: str | None
    allowed: tuple[str, ...]

    @classmethod
    def read(cls, folder: Path) -> "RecordedRun":
        bundle = Bundle.open(folder)
        summary = bundle.summary()
        with bundle.as_written(SUMMARY):
            subject, profile = summary["subject"], summary["profile"]
            return cls(
                bundle,
                time=datetime.fromisoformat(summary["started_at"]).astimezone(timezone.utc),
                allowed=tuple(map(text, summary["allowed"])),
                subject_sha256=None if subject["sha256"] is None else text(subject["sha256"]),
                lock_sha256=None if summary["stack"] is None else text(summary["stack"]["lock_sha256"]),
                id=text(summary["run_id"]),
                command=text(summary["command"]),
                server=SERVERS[SERVERS.index(summary["server"])],
                verdict=text(summary["verdict"]),
                subject_kind=text(subject["kind"]),
                subject=text(subject["name"]),
                profile=text(profile["name"]),
                profile_sha256=text(profile["sha256"]),
                variants=frozenset(map(text, profile["variants"])),
            )

    def records(self) -> list[RunRecord]:
        lines = self.bundle.read(RECORDS).splitlines()
        with self.bundle.as_written(RECORDS):
            rows = json.loads(b"[%b]" % b",".join(lines))  # twice as quick as a line at a time
            records = [RunRecord._make((*_FIELDS(row), row.get("targets", []))) for row in rows]
            ids, kinds, names, statuses, *optional, targets = zip(*records, strict=True)
            if not (
                set(kinds).issubset(KINDS)
                and set(statuses).issubset(STATUSES)
                and set(map(type, (*ids, *names, *(urn for each in targets for urn in each)))) == {str}
                and set(map(type, targets)) == {list}
                and all(set(map(type, column)) <= _TEXT_OR_NONE for column in optional)
            ):
                raise TypeError
        return records

    def to_json(self) -> dict[str, Any]:
        return {
            "run_id": self.id,
            "time": self.time.isoformat(timespec="milliseconds"),
            "folder": str(self.bundle.folder),
            "command": self.command,
            "server": self.server,
            "verdict": self.verdict,
            "profile": self.profile,
            "subject": self.subject,
            "subject_sha256": self.subject_sha256,
        }


def text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value
