"""`gms-gate diff`."""

import argparse
import sys

from gate._cli.flags import path
from gate._codes import exit_status
from gate._history.changes import Side, diff
from gate._history.printing import show, show_json
from gate._history.views import diff_lines
from gate._report.console import show_findings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=path, metavar="OLD", help="a bundle, or a folder with one a variant")
    parser.add_argument("new", type=path, metavar="NEW", help="the same for the newer producer")
    parser.add_argument("--json", action="store_true", help="print JSON")


def execute(args: argparse.Namespace) -> int:
    found = diff(Side.read(args.old), Side.read(args.new))
    if args.json:
        changes = {name: [change._asdict() for change in each] for name, each in found.changes.items()}
        show_json(
            {
                "old": [run.to_json() for run in found.old.runs],
                "new": [run.to_json() for run in found.new.runs],
                "variants": changes,
                "notes": found.notes,
                "findings": [finding.to_json() for finding in found.findings],
            }
        )
    else:
        show(diff_lines(found))
    show_findings(found.findings, sys.stderr)
    return exit_status(found.findings)
