"""`gms-gate diff`."""

import argparse
import sys

from gate.checks.diff.changes import diff
from gate.checks.diff.sides import Side
from gate.cli.flags import Once, path
from gate.cli.history_output import diff_lines
from gate.cli.printing import show, show_json
from gate.evidence.report.console import show_findings
from gate.findings import exit_status
from gate.profile import Profile, Volatile


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", type=path, metavar="OLD", help="a metadata file, a folder of them, or evidence bundles")
    add("new", type=path, metavar="NEW", help="the same for the newer producer")
    add("--profile", type=path, metavar="FILE", action=Once, help="ignore this profile's volatile paths")
    add(
        "--volatile",
        action="append",
        default=[],
        type=_volatile_path,
        metavar="PATH",
        help="ignore this path too, such as 'upstreamLineage.upstreams[*].auditStamp'",
    )
    add("--json", action="store_true", help="print JSON")


def _volatile_path(text: str) -> str:
    try:
        return Volatile([text]).paths[0]
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def execute(args: argparse.Namespace) -> int:
    volatile = args.volatile + (Profile.read(args.profile).producer.volatile if args.profile else [])
    found = diff(Side.read(args.old), Side.read(args.new), volatile)
    if args.json:
        changes = {name: [change.to_json() for change in each] for name, each in found.changes.items()}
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
