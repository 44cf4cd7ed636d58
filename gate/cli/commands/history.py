"""`gms-gate history`."""

import argparse
import re
import sys
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from typing import Any

from gate.cli.flags import Once, path
from gate.cli.history_output import heading, run_lines, timeline_lines
from gate.cli.printing import show, show_json
from gate.evidence.bundle import find_bundles
from gate.evidence.history.runs import RecordedRun, RunRecord
from gate.evidence.history.timeline import SERVER_KINDS, History, Timeline, TimelineKey, build_history
from gate.evidence.report.console import show_findings
from gate.findings import Code, Exit

_UNITS = {"h": "hours", "d": "days", "w": "weeks"}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folders", nargs="+", type=path, metavar="DIR", help="a bundle, or a folder of bundles")
    add("--all", action="store_true", help="list every run's records in place of the latest states")
    add("--since", type=_moment, metavar="WHEN", action=Once, help="such as 2026-03-01, 12h, 7d or 4w")
    add("--server", choices=SERVER_KINDS, action=Once, help="only the runs against this kind of server")
    add("--json", action="store_true", help="print JSON; with --all, one record a line")


def _moment(text: str) -> datetime:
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
    headed: set[TimelineKey] = set()

    def list_records(scope: TimelineKey, run: RecordedRun, records: Sequence[RunRecord]) -> None:
        if args.all and args.json:
            facts = run.to_json() | {"server": scope.server}
            for record in records:
                show_json(facts | record._asdict(), indent=None)
        elif args.all:
            show([*([] if scope in headed else [heading(scope)]), *run_lines(run, records)])
            headed.add(scope)

    found = build_history(find_bundles(args.folders), args.since, args.server, list_records)
    if not args.all:
        (_show_json if args.json else _show)(found)
    for finding in found.skipped:  # one by one, since a group is cut short and each must be named
        show_findings([finding], sys.stderr)
    if not found.intact:
        raise Code.BUNDLE_DAMAGED.error("no bundle is intact")
    if not found.timelines and not args.json:
        show([("No run is within these bounds.", "")])
    return Exit.PASSED


def _show(found: History) -> None:
    for number, timeline in enumerate(found.timelines):
        show([*([("", "")] if number else []), *timeline_lines(timeline)])


def _show_json(found: History) -> None:
    skipped = [{"folder": finding.file, "message": finding.message} for finding in found.skipped]
    show_json({"timelines": list(map(_to_json, found.timelines)), "skipped": skipped})


def _to_json(timeline: Timeline) -> dict[str, Any]:
    runs, states = [run.to_json() for run in timeline.runs], [state.to_json() for state in timeline.states]
    return timeline.scope._asdict() | {"file": timeline.scope.file or None, "runs": runs, "records": states}
