"""Histories and diffs in words."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from os.path import commonprefix

from gate.checks.diff.changes import Change, Diff
from gate.checks.upgrade.fields import FieldChange
from gate.evidence.history.runs import RecordedRun, RunRecord
from gate.evidence.history.timeline import GONE, UNSTARTED, RecordState, Timeline, TimelineKey
from gate.text import plural, shorten
from gate.values import format_value

Line = tuple[str, str]  # text and style

_TRACKS = {
    "official-images": "Runs on the official images",
    "other-images": "Runs on other images",
    "stand-in": "Rehearsals against the stand-in",
    "none": "Generations, with no server",
    UNSTARTED: "Runs that ended before a server started",
}
_STYLES = {"failed": "red", "interrupted": "yellow", "not-measured": "yellow", "not-run": "dim", GONE: "dim"}
_STYLES |= {"added": "green", "removed": "red", "changed": "yellow"}
_SIGNS = {"added": "+", "removed": "-", "changed": "~"}
_PLURALS = {"entity": "entities"}
_LONGEST_VALUE, _CONTEXT = 200, 40  # in characters


def heading(scope: TimelineKey) -> Line:
    subject = {"file": f"the file {scope.file}", "sample": f"the sample producer as {scope.profile}"}
    return f"{_TRACKS[scope.server]}: {subject.get(scope.subject_kind, scope.profile)}", "bold"


def timeline_lines(timeline: Timeline) -> Iterator[Line]:
    states, latest = timeline.states, timeline.runs[-1]
    yield heading(timeline.scope)
    yield f"{plural(len(timeline.runs), 'run')}; the latest is {_named(latest)}: {latest.verdict}", ""
    for state in states:
        yield _record_line(state.status, state.record)
        if remarks := "; ".join(_remarks(state, latest)):
            yield f"{'':14}  {remarks}", "dim"
    counts = Counter(state.status for state in states)
    counts["flipping"] = sum(bool(state.flips or state.value_flips) for state in states)
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
    yield f"{plural(len(states), 'id')}: {tally}", "bold"


def _remarks(state: RecordState, latest: RecordedRun) -> Iterator[str]:
    if state.failing_since:
        yield f"failing since {_named(state.failing_since)}"
    if state.flips:
        yield f"flipped {plural(state.flips, 'time')} on an unchanged {_subject(latest)}"
    if state.value_flips:
        yield f"its value changed {plural(state.value_flips, 'time')} on an unchanged {_subject(latest)}"
    if state.run is not latest and state.status != "passed":
        yield f"last seen in {_named(state.run)}"


def _subject(run: RecordedRun) -> str:
    return "file" if run.subject_kind == "file" else "wheel"


def run_lines(run: RecordedRun, records: Sequence[RunRecord]) -> Iterator[Line]:
    yield f"{_named(run)}: {run.verdict}  {run.bundle.folder}", ""
    yield from (_record_line(record.status, record) for record in records)


def _record_line(status: str, record: RunRecord) -> Line:
    return f"  {status:12}  {record.id}", _STYLES.get(status, "")


def _named(run: RecordedRun) -> str:
    return f"run {run.id} of {run.time:%Y-%m-%d %H:%M} UTC"


def diff_lines(diff: Diff) -> Iterator[Line]:
    for age, side in (("old", diff.old), ("new", diff.new)):
        if not side.runs:
            yield f"{age}: {side.path}", "dim"
        for run in side.runs:
            digest = f" ({run.subject_sha256[:12]})" if run.subject_sha256 else ""
            yield f"{age}: {run.subject}{digest}, {_named(run)}: {run.verdict}", "dim"
    yield from ((f"note: {note}", "dim") for note in diff.notes)
    for variant, changes in diff.changes.items():
        yield f"variant {variant}: {_tally(changes)}", "bold"
        for change in changes:
            where = " ".join(filter(None, (change.urn, change.name, change.target)))
            yield f"  {_SIGNS[change.change]} {change.kind:6}  {where}", _STYLES[change.change]
            yield from map(_field_line, change.fields)


def _field_line(change: FieldChange) -> Line:
    old, new = _excerpts(format_value(change.old), format_value(change.new))
    return f"{'':12}{change.path}{' is reordered' if change.reordered else ''}: {old} -> {new}", ""


def _excerpts(old: str, new: str) -> list[str]:
    """Long values are shown from just before their first difference, which shortening could hide."""
    start = len(commonprefix([old, new])) - _CONTEXT  # noqa: RUF071 (these are no paths)
    if start > 0 and max(len(old), len(new)) > _LONGEST_VALUE:
        old, new = f"…{old[start:]}", f"…{new[start:]}"
    return [shorten(text, _LONGEST_VALUE) for text in (old, new)]


def _tally(changes: Iterable[Change]) -> str:
    counts = Counter((change.kind, change.change) for change in changes)
    parts = (
        f"{plural(count, kind, _PLURALS.get(kind))} {change}" for (kind, change), count in counts.items()
    )
    return ", ".join(parts) or "no change"
