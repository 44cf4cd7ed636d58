"""Folds runs into the state of each record id, keeping apart the runs that prove different things."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from gate.evidence.history.runs import SERVERS, STATUSES, RecordedRun, RunRecord
from gate.findings import Finding, GateError

UNSTARTED = "unstarted"
TRACKS = (*SERVERS, UNSTARTED)
GONE = "gone"


class Scope(NamedTuple):
    """What the runs of one timeline have in common."""

    server: str  # one of TRACKS
    profile: str
    subject_kind: str
    file: str  # every ready file has the same profile and variant, so its name tells them apart


@dataclass
class State:
    record: RunRecord  # the latest
    run: RecordedRun
    gone: bool = False  # a later run has records of its kind and not this one, or no such variant
    runs: int = 0
    failing_since: RecordedRun | None = None
    flips: int = 0  # between passed and failed, while the inputs stayed the same
    value_flips: int = 0  # of what the producer emitted, likewise
    _statuses: dict[object, str] = field(default_factory=dict)  # the latest, for each set of inputs
    _values: dict[object, str | None] = field(default_factory=dict)

    @property
    def status(self) -> str:
        return GONE if self.gone else self.record.status

    def enter(self, record: RunRecord, run: RecordedRun, inputs: object) -> None:
        self.record, self.run, self.gone = record, run, False
        self.runs += 1
        if inputs and record.kind != "contract":  # a rule's hash is of the rule, not of what was emitted
            self.value_flips += self._values.get(inputs, record.sha256) != record.sha256
            self._values[inputs] = record.sha256
        if record.status in ("passed", "failed"):  # no other status starts or ends a failure
            self.failing_since = (self.failing_since or run) if record.status == "failed" else None
            if inputs:
                self.flips += self._statuses.get(inputs, record.status) != record.status
                self._statuses[inputs] = record.status

    def retire(self) -> None:
        self.gone, self.failing_since = True, None

    def to_json(self) -> dict[str, Any]:
        record = {name: value for name, value in self.record._asdict().items() if name != "targets"}
        return record | {
            "status": self.status,
            "run_id": self.run.id,
            "runs": self.runs,
            "failing_since": self.failing_since and self.failing_since.id,
            "flips": self.flips,
            "value_flips": self.value_flips,
        }


@dataclass
class Timeline:
    scope: Scope
    runs: list[RecordedRun] = field(default_factory=list)  # oldest first
    _states: dict[str, State] = field(default_factory=dict)
    _current: dict[tuple[str | None, str], set[str]] = field(default_factory=dict)  # ids by variant and kind

    @property
    def states(self) -> list[State]:
        """What needs attention comes first."""
        order = (*STATUSES, GONE)
        return sorted(
            self._states.values(),
            key=lambda state: (
                not state.failing_since,
                not (state.flips or state.value_flips),
                order.index(state.status),
            ),
        )

    def enter(self, run: RecordedRun, records: Sequence[RunRecord]) -> None:
        if self.runs and (dropped := self.runs[-1].variants - run.variants):
            for each in self._states.values():
                if each.record.variant in dropped:
                    each.retire()
        self.runs.append(run)
        inputs_of = _inputs(run, records)
        present: dict[tuple[str | None, str], set[str]] = {}
        for record in records:
            if record.id not in self._states:
                self._states[record.id] = State(record, run)
            self._states[record.id].enter(record, run, inputs_of(record))
            if record.kind != "step":
                present.setdefault((record.variant, record.kind), set()).add(record.id)
        # Only a step that passed is sure to have recorded everything, except that rules fail in their step.
        for record in records:
            if record.kind == "step" and (record.name, record.status) == ("check", "passed"):
                self._retire_all_but(present, record.variant, "aspect")
                self._retire_all_but(present, record.variant, "edges")
        for key, ids in present.items():
            if key[1] == "contract":
                self._retire_all_but(present, *key)
            self._current.setdefault(key, set()).update(ids)

    def _retire_all_but(
        self, present: dict[tuple[str | None, str], set[str]], variant: str | None, kind: str
    ) -> None:
        for identity in self._current.pop((variant, kind), set()) - present.get((variant, kind), set()):
            self._states[identity].retire()


def _inputs(run: RecordedRun, records: Sequence[RunRecord]) -> Callable[[RunRecord], object]:
    """What must stay the same for a record's change to be a flip; None if the subject is not known."""
    shared = run.subject_sha256, run.profile_sha256, run.allowed
    rules = frozenset((record.id, record.sha256) for record in records if record.kind == "contract")

    def inputs_of(record: RunRecord) -> object:
        if run.subject_sha256 is None:
            return None
        if record.kind == "contract":
            return shared, record.sha256
        return (shared, rules) if record.name == "contracts" else shared

    return inputs_of


@dataclass
class History:
    timelines: list[Timeline]
    skipped: list[Finding]  # one for each damaged bundle
    intact: int  # whether selected or not


def history(
    folders: Iterable[Path],
    since: datetime | None = None,
    server: str | None = None,
    visit: Callable[[Scope, RecordedRun, Sequence[RunRecord]], None] = lambda *_: None,
) -> History:
    """Holds one run's records at a time, and shows each to `visit`, oldest first within its timeline."""
    runs, skipped = [], []
    for folder in folders:
        try:
            runs.append(RecordedRun.read(folder))
        except GateError as error:
            skipped += error.findings
    intact, seen = len(runs), set()
    timelines: dict[Scope, Timeline] = {}
    for scope, run in _scoped(runs):
        if (since and run.time < since) or server not in (None, scope.server) or (run.id, run.time) in seen:
            continue
        try:
            records = run.records()
        except GateError as error:
            skipped += error.findings
            intact -= 1
            continue
        seen.add((run.id, run.time))  # a copy of a bundle is not another run
        timelines.setdefault(scope, Timeline(scope)).enter(run, records)
        visit(scope, run, records)
    warnings = [replace(each, severity="warning", message=f"skipped: {each.message}") for each in skipped]
    return History(list(timelines.values()), warnings, intact)


def _scoped(runs: Sequence[RecordedRun]) -> list[tuple[Scope, RecordedRun]]:
    """A run that failed before it had a server belongs with those of the server that it was bound for."""
    by_lock = {run.lock_sha256: run.server for run in runs if run.lock_sha256 and run.server != "none"}

    def scope(run: RecordedRun) -> Scope:
        server = run.server
        if server == "none" and run.command != "generate":
            server = (
                "stand-in" if run.command == "rehearse" else by_lock.get(run.lock_sha256 or "", UNSTARTED)
            )
        return Scope(server, run.profile, run.subject_kind, run.subject if run.subject_kind == "file" else "")

    return sorted(
        ((scope(run), run) for run in runs),
        key=lambda pair: (TRACKS.index(pair[0].server), pair[0], pair[1].time, pair[1].id),
    )
