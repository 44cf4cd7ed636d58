"""Read the few fields of a bundle that `history` and `diff` need, and check their types."""

import json
from dataclasses import dataclass
from datetime import datetime, timezone
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, get_args

import msgspec

from gate.evidence.bundle import RECORDS, SUMMARY, Bundle, damaged_error
from gate.evidence.target import Target

T = TypeVar("T")

_Kind = Literal["step", "aspect", "edges", "contract"]
_Status = Literal["failed", "interrupted", "not-measured", "not-run", "passed"]
_Server = Literal["official-images", "other-images", "stand-in", "none"]

# Both are in the order in which `history` lists them.
STATUSES: tuple[str, ...] = get_args(_Status)
SERVERS: tuple[str, ...] = get_args(_Server)


class RunRecord(NamedTuple):
    """Holds one line of records.jsonl: the outcome of a step, an aspect, an edge set or a contract rule."""

    id: str
    kind: _Kind
    name: str
    status: _Status
    variant: str | None
    urn: str | None
    sha256: str | None
    targets: list[str]  # only an edge set has any


_get_required_fields = itemgetter(*RunRecord._fields[:-1])


class _SubjectFields(msgspec.Struct):
    kind: str
    name: str
    sha256: str | None


class _ProfileFields(msgspec.Struct):
    name: str
    sha256: str
    variants: frozenset[str]


class _UpstreamFields(msgspec.Struct):
    version: str


class _StackFields(msgspec.Struct):
    lock_sha256: str
    upstream: _UpstreamFields
    platform: str | None


class _SummaryFields(msgspec.Struct):
    """Declares the keys of summary.json that are read here. Other keys are ignored."""

    run_id: str
    started_at: str
    command: str
    server: _Server
    verdict: str
    allowed: tuple[str, ...]
    subject: _SubjectFields
    profile: _ProfileFields
    stack: _StackFields | None


@dataclass(frozen=True)
class RecordedRun:
    """Identifies the run that a bundle records: when it ran, what it gated, and against which server."""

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
    variants: frozenset[str]  # all of the profile's variants, including those that were not run
    lock_sha256: str | None
    target: Target | None
    allowed: tuple[str, ...]

    @classmethod
    def read(cls, folder: Path) -> "RecordedRun":
        """Read the summary of the bundle in a folder, or raise `bundle-damaged`."""
        bundle = Bundle.open(folder)
        stored = bundle.summary()
        with bundle.as_written(SUMMARY):
            summary = _convert(stored, _SummaryFields, folder, SUMMARY)
            started = datetime.fromisoformat(summary.started_at).astimezone(timezone.utc)
        stack = summary.stack
        return cls(
            bundle,
            id=summary.run_id,
            time=started,
            command=summary.command,
            server=summary.server,
            verdict=summary.verdict,
            subject_kind=summary.subject.kind,
            subject=summary.subject.name,
            subject_sha256=summary.subject.sha256,
            profile=summary.profile.name,
            profile_sha256=summary.profile.sha256,
            variants=summary.profile.variants,
            lock_sha256=stack.lock_sha256 if stack else None,
            target=Target(stack.upstream.version, stack.platform) if stack else None,
            allowed=summary.allowed,
        )

    def records(self) -> list[RunRecord]:
        """Return the outcome of each step, aspect, set of edges and contract rule, from records.jsonl.

        Raise `bundle-damaged` if the file is edited or malformed.
        """
        lines = self.bundle.read(RECORDS).splitlines()
        with self.bundle.as_written(RECORDS):
            if not lines:
                raise ValueError("every run records at least its steps")
            # One array parses twice as fast as a line at a time. msgspec's parser cannot be used, because it
            # refuses the lone surrogates that a producer's URN may contain.
            objects = json.loads(b"[%b]" % b",".join(lines))
            rows = [(*_get_required_fields(fields), fields.get("targets", [])) for fields in objects]
            return _convert(rows, list[RunRecord], self.bundle.folder, RECORDS)

    def to_json(self) -> dict[str, Any]:
        return {
            "run_id": self.id,
            "time": self.time.isoformat(timespec="milliseconds"),
            "folder": str(self.bundle.folder),
            "command": self.command,
            "server": self.server,
            "datahub": self.target and self.target.release,
            "platform": self.target and self.target.platform,
            "verdict": self.verdict,
            "profile": self.profile,
            "subject": self.subject,
            "subject_sha256": self.subject_sha256,
        }


def _convert(value: object, shape: type[T], folder: Path, name: str) -> T:
    """Convert the parsed contents of a bundle's file to a type, or raise `bundle-damaged` with the cause."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise damaged_error(folder, f"{name} is not as the gate writes it: {error}") from None


def require_text(value: object) -> str:
    """Return the value if it is a string, and otherwise raise TypeError."""
    if not isinstance(value, str):
        raise TypeError
    return value
