"""`gms-gate history`: shows how each check has fared across evidence bundles."""

import argparse
import re
import sys
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from typing import Any

from gate.cli.flags import StoreOnce, nonempty_path
from gate.cli.history_output import format_heading, format_run, format_timeline, print_json, print_lines
from gate.evidence.bundle import find_bundles
from gate.evidence.history.runs import RecordedRun, RunRecord
from gate.evidence.history.timeline import SERVER_KINDS, History, Timeline, TimelineKey, build_history
from gate.evidence.report.console import show_findings
from gate.evidence.report.status_line import show_progress
from gate.findings import Code, Exit

_UNITS = {"h": "hours", "d": "days", "w": "weeks"}


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `history`."""
    add = parser.add_argument
    add("folders", nargs="+", type=nonempty_path, metavar="DIR", help="a bundle, or a folder of bundles")
    add("--all", action="store_true", help="list every run's records in place of the latest states")
    add(
        "--since",
        type=_parse_since,
        metavar="WHEN",
        action=StoreOnce,
        help="such as 2026-03-01, 12h, 7d or 4w",
    )
    add("--server", choices=SERVER_KINDS, action=StoreOnce, help="only the runs against this kind of server")
    add("--json", action="store_true", help="print JSON; with --all, one record a line")


def _parse_since(text: str) -> datetime:
    """Parse `--since`: a date or time, in UTC unless it has a zone, or hours, days or weeks before now."""
    try:
        if ago := re.fullmatch(r"(\d+)([hdw])", text):
            return datetime.now(timezone.utc) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        moment = datetime.fromisoformat(re.sub("Z$", "+00:00", text))
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(
            f"`{text}` is no time such as 2026-03-01, 2026-03-01T09:30Z, 12h, 7d or 4w"
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)


def execute(args: argparse.Namespace) -> int:
    """Run `gms-gate history`: print the latest outcome of each check across the runs in the given bundles.

    A check is a step, an aspect, a set of edges or a contract rule. `--all` prints every outcome of every
    run. Damaged bundles are skipped with a warning, and fail the command only if no bundle is intact.
    """
    with_heading: set[TimelineKey] = set()

    def list_records(scope: TimelineKey, run: RecordedRun, records: Sequence[RunRecord]) -> None:
        """Under `--all`, print the outcome of each check of one run, as soon as that run has been read."""
        if args.all and args.json:
            facts = run.to_json() | {"server": scope.server}
            for record in records:
                print_json(facts | record._asdict(), indent=None)
        elif args.all:
            if scope not in with_heading:
                print_lines([format_heading(scope)])
                with_heading.add(scope)
            print_lines(format_run(run, records))

    with show_progress("reading the history"):
        found = build_history(find_bundles(args.folders), args.since, args.server, list_records)
    if not args.all:
        show = _show_as_json if args.json else _show_as_text
        show(found)
    for finding in found.skipped:  # one by one, since a group is cut short and each must be named
        show_findings([finding], sys.stderr)
    if not found.intact:
        raise Code.BUNDLE_DAMAGED.error("no bundle is intact")
    if not found.timelines and not args.json:
        print_lines([("No run is within these bounds.", "")])
    return Exit.PASSED


def _show_as_text(found: History) -> None:
    """Print the latest outcome of each check for every group of comparable runs, with blank lines between."""
    for number, timeline in enumerate(found.timelines):
        if number:
            print_lines([("", "")])
        print_lines(format_timeline(timeline))


def _show_as_json(found: History) -> None:
    """Print one JSON object with the history of each group of comparable runs, and the damaged bundles."""
    skipped = [{"folder": finding.file, "message": finding.message} for finding in found.skipped]
    timelines = [_timeline_to_json(timeline) for timeline in found.timelines]
    print_json({"timelines": timelines, "skipped": skipped})


def _timeline_to_json(timeline: Timeline) -> dict[str, Any]:
    """Return a group of comparable runs as a dict: what they share, the runs, and each check's state."""
    return timeline.scope._asdict() | {
        "file": timeline.scope.file or None,
        "target": timeline.scope.target or None,
        "runs": [run.to_json() for run in timeline.runs],
        "records": [state.to_json() for state in timeline.states],
    }
