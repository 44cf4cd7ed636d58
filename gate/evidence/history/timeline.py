"""Work out the latest state of each record from many runs.

A record is one line of a bundle's records.jsonl: the outcome of a step, aspect, edge set or contract rule.
Runs that prove different things, such as rehearsals and runs on two releases, have separate timelines.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from gate.evidence.history.runs import SERVERS, STATUSES, RecordedRun, RunRecord
from gate.findings import Finding, GateError
from gate.progress import track

UNSTARTED = "unstarted"  # stands for the server of a run that failed before its images were known
SERVER_KINDS = (*SERVERS, UNSTARTED)
GONE = "gone"  # the status of a record that later runs no longer have

_IdsByGroup = dict[tuple[str | None, str], set[str]]  # record ids by variant and kind


class TimelineKey(NamedTuple):
    """Holds what all the runs of one timeline have in common."""

    server: str  # one of SERVER_KINDS
    profile: str
    subject_kind: str
    file: str  # runs of `--file` all have the same profile and variant, so the file's name separates them
    target: str  # the stack's release and platform; empty if there was no stack


@dataclass
class RecordState:
    """Tracks one record id across the runs of a timeline."""

    record: RunRecord  # from the latest run that has it
    run: RecordedRun
    gone: bool = False  # a later run lists this kind of record without this one, or has dropped its variant
    runs: int = 0
    failing_since: RecordedRun | None = None
    flips: int = 0  # changes between passed and failed while the inputs stayed the same
    value_flips: int = 0  # changes in what the producer emitted while the inputs stayed the same
    # The latest status and the latest hash for each set of inputs.
    _statuses: dict[object, str] = field(default_factory=dict)
    _values: dict[object, str | None] = field(default_factory=dict)

    @property
    def status(self) -> str:
        return GONE if self.gone else self.record.status

    def add_run(self, record: RunRecord, run: RecordedRun, inputs: object) -> None:
        """Update the history of one step, aspect, set of edges or contract rule with a later run's result.

        It tracks since when the item has been failing, and counts how often its outcome or its value changed
        between runs with equal `inputs`. `inputs` identifies what the run was given, or is None if that is
        unknown.
        """
        self.record = record
        self.run = run
        self.gone = False
        self.runs += 1
        if inputs and record.kind != "contract":  # a rule's hash is of the rule, not of what was emitted
            if self._values.get(inputs, record.sha256) != record.sha256:
                self.value_flips += 1
            self._values[inputs] = record.sha256
        if record.status in ("passed", "failed"):  # no other status starts or ends a failure
            self.failing_since = (self.failing_since or run) if record.status == "failed" else None
            if inputs:
                if self._statuses.get(inputs, record.status) != record.status:
                    self.flips += 1
                self._statuses[inputs] = record.status

    def mark_gone(self) -> None:
        """Mark this step, aspect, set of edges or rule as absent from later runs, and so not failing."""
        self.gone = True
        self.failing_since = None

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
    """Holds comparable runs in order of time, with the state of every record that they have had."""

    scope: TimelineKey
    runs: list[RecordedRun] = field(default_factory=list)  # oldest first
    _states: dict[str, RecordState] = field(default_factory=dict)
    _current: _IdsByGroup = field(default_factory=dict)  # the records that are not gone

    @property
    def states(self) -> list[RecordState]:
        """Return the state of every step, aspect, edge set and contract rule that the runs recorded.

        Failing ones come first, then those whose outcome or value changed although the inputs did not. Ties
        are ordered by status.
        """
        order = (*STATUSES, GONE)
        return sorted(
            self._states.values(),
            key=lambda state: (
                not state.failing_since,
                not (state.flips or state.value_flips),
                order.index(state.status),
            ),
        )

    def add_run(self, run: RecordedRun, records: Sequence[RunRecord]) -> None:
        """Append the newest run, and update the history of each step, aspect, set of edges and contract rule.

        Those that earlier runs had and this one has evidently dropped are marked as gone.
        """
        dropped_variants = self.runs[-1].variants - run.variants if self.runs else None
        if dropped_variants:
            for state in self._states.values():
                if state.record.variant in dropped_variants:
                    state.mark_gone()
        self.runs.append(run)
        get_inputs = _make_input_getter(run, records)
        present: _IdsByGroup = {}
        for record in records:
            if record.id not in self._states:
                self._states[record.id] = RecordState(record, run)
            self._states[record.id].add_run(record, run, get_inputs(record))
            if record.kind != "step":
                present.setdefault((record.variant, record.kind), set()).add(record.id)
        # Only a `check` step that passed is sure to have recorded every aspect and edge set. Contract rules
        # are all recorded even when their step fails, because a broken rule is what fails it.
        for record in records:
            if record.kind == "step" and (record.name, record.status) == ("check", "passed"):
                self._mark_absent_as_gone(present, record.variant, "aspect")
                self._mark_absent_as_gone(present, record.variant, "edges")
        for (variant, kind), ids in present.items():
            if kind == "contract":
                self._mark_absent_as_gone(present, variant, kind)
            self._current.setdefault((variant, kind), set()).update(ids)

    def _mark_absent_as_gone(self, present: _IdsByGroup, variant: str | None, kind: str) -> None:
        """Mark as gone the aspects, edges or rules of a variant that only earlier runs had.

        `kind` says which of the three. `present` has the ids in the newest run, by variant and kind.
        """
        earlier_ids = self._current.pop((variant, kind), set())
        for record_id in earlier_ids - present.get((variant, kind), set()):
            self._states[record_id].mark_gone()


def _make_input_getter(run: RecordedRun, records: Sequence[RunRecord]) -> Callable[[RunRecord], object]:
    """Return a function that maps a line of a run's records.jsonl to a key for the inputs behind that result.

    The key has the hashes of the producer and the profile, the allowed codes, and any contract rules
    concerned. A result that changes between runs with equal keys is flaky. The function returns None if the
    producer's hash is unknown.
    """
    shared = run.subject_sha256, run.profile_sha256, run.allowed
    rules = frozenset((record.id, record.sha256) for record in records if record.kind == "contract")

    def get_inputs(record: RunRecord) -> object:
        if run.subject_sha256 is None:
            return None
        if record.kind == "contract":
            return shared, record.sha256
        return (shared, rules) if record.name == "contracts" else shared

    return get_inputs


@dataclass
class History:
    """Holds the timelines that were built from a set of bundles."""

    timelines: list[Timeline]
    skipped: list[Finding]  # one for each damaged bundle
    intact: int  # how many bundles were intact, including those that the filters left out


def build_history(
    folders: Iterable[Path],
    since: datetime | None = None,
    server: str | None = None,
    visit: Callable[[TimelineKey, RecordedRun, Sequence[RunRecord]], None] = lambda *_: None,
) -> History:
    """Group the runs in these bundles into timelines of comparable runs, and follow each result over time.

    Damaged bundles are skipped with a warning. Runs before `since`, or on another kind of server than
    `server`, are left out. Only one run's records.jsonl is in memory at a time. `visit` is called with each
    run and those lines, oldest first within each timeline.
    """
    runs = []
    skipped = []
    for folder in track(list(folders), "bundle"):
        try:
            runs.append(RecordedRun.read(folder))
        except GateError as error:
            skipped += error.findings
    intact = len(runs)
    seen = set()
    timelines: dict[TimelineKey, Timeline] = {}
    for scope, run in track(_sort_into_timelines(runs), "run"):
        if (since and run.time < since) or server not in (None, scope.server):
            continue
        if (run.id, run.time) in seen:  # a copy of a bundle is not another run
            continue
        try:
            records = run.records()
        except GateError as error:
            skipped += error.findings
            intact -= 1
            continue
        seen.add((run.id, run.time))
        timelines.setdefault(scope, Timeline(scope)).add_run(run, records)
        visit(scope, run, records)
    warnings = [
        replace(finding, severity="warning", message=f"skipped: {finding.message}") for finding in skipped
    ]
    return History(list(timelines.values()), warnings, intact)


def _sort_into_timelines(runs: Sequence[RecordedRun]) -> list[tuple[TimelineKey, RecordedRun]]:
    """Pair each run with a key that groups comparable runs, and sort the pairs by key and then by time.

    The key has the kind of server, the profile, the kind of producer, the file's name for a run of `--file`,
    and the release and platform. A run that failed before it had a server gets the server that it would have
    used.
    """
    started_by_lock = {run.lock_sha256: run for run in runs if run.lock_sha256 and run.server != "none"}
    pairs = []
    for run in runs:
        target = run.target
        if run.server != "none" or run.command == "generate":
            server = run.server
        elif run.command == "rehearse":
            server = "stand-in"
        elif started := started_by_lock.get(run.lock_sha256 or ""):
            server = started.server
            if target is None or target.platform is None:  # no engine answered
                target = started.target
        else:
            server = UNSTARTED
        file = run.subject if run.subject_kind == "file" else ""
        pairs.append((TimelineKey(server, run.profile, run.subject_kind, file, str(target or "")), run))

    def sort_key(pair: tuple[TimelineKey, RecordedRun]) -> tuple[int, TimelineKey, datetime, str]:
        scope, run = pair
        return SERVER_KINDS.index(scope.server), scope, run.time, run.id

    return sorted(pairs, key=sort_key)
