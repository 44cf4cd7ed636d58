"""Formats and prints the listings of `history` and `diff`."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from os.path import commonprefix

from gate.checks.diff.changes import Change, Diff
from gate.checks.upgrade.fields import FieldChange
from gate.evidence.history.runs import RecordedRun, RunRecord
from gate.evidence.history.timeline import GONE, UNSTARTED, RecordState, Timeline, TimelineKey
from gate.evidence.report.console import colourise, escape_for_output, uses_colour
from gate.evidence.report.status_line import status_line_hidden
from gate.text import plural, shorten
from gate.values import format_value

Line = tuple[str, str]  # text and style

_HEADINGS_BY_SERVER = {
    "official-images": "Runs on the official images",
    "other-images": "Runs on other images",
    "stand-in": "Rehearsals against the stand-in",
    "none": "Generations, with no server",
    UNSTARTED: "Runs that ended before a server started",
}
_STATUS_STYLES = {
    "failed": "red",
    "interrupted": "yellow",
    "not-measured": "yellow",
    "not-run": "dim",
    GONE: "dim",
}
_CHANGE_STYLES = {"added": "green", "removed": "red", "changed": "yellow"}
_CHANGE_SIGNS = {"added": "+", "removed": "-", "changed": "~"}
_PLURALS = {"entity": "entities"}
_LINES_PER_WRITE = 500
_MAX_VALUE_CHARACTERS = 200
_CHARACTERS_BEFORE_DIFFERENCE = 40


def print_lines(lines: Iterable[Line]) -> None:
    """Print pairs of a text and a style, escaped and if possible coloured, with one flush at the end.

    Each line must start with the gate's own words, so that none can start with a CI runner's `::`.
    """
    coloured = uses_colour(sys.stdout)
    remaining = iter(lines)
    with status_line_hidden():
        # A terminal, or an unbuffered output, would otherwise cost a system call for each line.
        while batch := list(islice(remaining, _LINES_PER_WRITE)):
            texts = [escape_for_output(text, sys.stdout) for text, _ in batch]
            if coloured:
                texts = [colourise(text, style) for text, (_, style) in zip(texts, batch, strict=True)]
            sys.stdout.write("\n".join(texts) + "\n")
        sys.stdout.flush()


def print_json(value: object, indent: int | None = 2) -> None:
    """Print a value as JSON with sorted keys, on one line if `indent` is None."""
    text = json.dumps(value, indent=indent, sort_keys=True)
    with status_line_hidden():
        sys.stdout.write(text + "\n")


def format_heading(scope: TimelineKey) -> Line:
    """Return the bold heading for a group of runs in `history`: its kind of server and profile or file."""
    subjects = {"file": f"the file {scope.file}", "sample": f"the sample producer as {scope.profile}"}
    server = _HEADINGS_BY_SERVER[scope.server] + (f" ({scope.target})" if scope.target else "")
    return f"{server}: {subjects.get(scope.subject_kind, scope.profile)}", "bold"


def format_timeline(timeline: Timeline) -> Iterator[Line]:
    """Yield the styled lines of `history` for one group of comparable runs.

    They are a heading, the latest run's verdict, the latest status of each check (a step, an aspect, a set of
    edges or a contract rule) with remarks on it, and a count of those statuses.
    """
    states = timeline.states
    latest = timeline.runs[-1]
    yield format_heading(timeline.scope)
    yield f"{plural(len(timeline.runs), 'run')}; the latest is {_describe_run(latest)}: {latest.verdict}", ""
    for state in states:
        yield _format_record(state.status, state.record)
        if remarks := "; ".join(_remarks_on_record(state, latest)):
            yield f"{'':14}  {remarks}", "dim"
    counts = Counter(state.status for state in states)
    counts["flipping"] = sum(bool(state.flips or state.value_flips) for state in states)
    summary = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
    yield f"{plural(len(states), 'id')}: {summary}", "bold"


def _remarks_on_record(state: RecordState, latest: RecordedRun) -> Iterator[str]:
    """Yield the remarks that `history` prints under one check, such as the read-back of an aspect.

    They say since which run it has been failing, how often its outcome or value changed although the inputs
    did not and, unless it passed or is in the `latest` run, in which run it was last seen.
    """
    subject = "file" if latest.subject_kind == "file" else "wheel"
    if state.failing_since:
        yield f"failing since {_describe_run(state.failing_since)}"
    if state.flips:
        yield f"flipped {plural(state.flips, 'time')} on an unchanged {subject}"
    if state.value_flips:
        yield f"its value changed {plural(state.value_flips, 'time')} on an unchanged {subject}"
    if state.run is not latest and state.status != "passed":
        yield f"last seen in {_describe_run(state.run)}"


def format_run(run: RecordedRun, records: Sequence[RunRecord]) -> Iterator[Line]:
    """Yield the styled lines of `history --all` for one run: its verdict, then each check's status and id."""
    yield f"{_describe_run(run)}: {run.verdict}  {run.bundle.folder}", ""
    for record in records:
        yield _format_record(record.status, record)


def _format_record(status: str, record: RunRecord) -> Line:
    """Return the text and the style of the line in `history` that shows one check's status and id."""
    return f"  {status:12}  {record.id}", _STATUS_STYLES.get(status, "")


def _describe_run(run: RecordedRun) -> str:
    """Return a phrase such as "run ID of 2026-03-01 09:30 UTC"."""
    return f"run {run.id} of {run.time:%Y-%m-%d %H:%M} UTC"


def format_diff(diff: Diff) -> Iterator[Line]:
    """Yield the styled lines of `gms-gate diff`: the two inputs, any notes, and each variant's changes."""
    for age, side in (("old", diff.old), ("new", diff.new)):
        if not side.runs:
            yield f"{age}: {side.path}", "dim"
        for run in side.runs:
            digest = f" ({run.subject_sha256[:12]})" if run.subject_sha256 else ""
            target = f" ({run.target})" if run.target else ""
            yield f"{age}: {run.subject}{digest}, {_describe_run(run)}: {run.verdict}{target}", "dim"
    for note in diff.notes:
        yield f"note: {note}", "dim"
    for variant, changes in diff.changes.items():
        yield f"variant {variant}: {_summarise_changes(changes)}", "bold"
        for change in changes:
            where = " ".join(filter(None, (change.urn, change.name, change.target)))
            yield f"  {_CHANGE_SIGNS[change.change]} {change.kind:6}  {where}", _CHANGE_STYLES[change.change]
            yield from map(_format_field_change, change.fields)


def _format_field_change(change: FieldChange) -> Line:
    """Return the line with a changed field's path, its old value and its new one."""
    old, new = _shorten_around_difference(format_value(change.old), format_value(change.new))
    return f"{'':12}{change.path}{' is reordered' if change.reordered else ''}: {old} -> {new}", ""


def _shorten_around_difference(old: str, new: str) -> tuple[str, str]:
    """Shorten two long values so that both begin just before their first difference, which stays visible."""
    if max(len(old), len(new)) <= _MAX_VALUE_CHARACTERS:
        return old, new
    start = len(commonprefix([old, new])) - _CHARACTERS_BEFORE_DIFFERENCE  # noqa: RUF071 (these are no paths)
    if start > 0:
        old, new = f"…{old[start:]}", f"…{new[start:]}"
    return shorten(old, _MAX_VALUE_CHARACTERS), shorten(new, _MAX_VALUE_CHARACTERS)


def _summarise_changes(changes: Iterable[Change]) -> str:
    """Count the changes in words, such as "1 entity added, 2 aspects changed"."""
    counts = Counter((change.kind, change.change) for change in changes)
    parts = (
        f"{plural(count, kind, _PLURALS.get(kind))} {change}" for (kind, change), count in counts.items()
    )
    return ", ".join(parts) or "no change"
