"""`gms-gate diff`: shows what one release's metadata adds, removes or changes against another's."""

import argparse
import sys

from gate.checks.diff.changes import compare_sides
from gate.checks.diff.sides import Side
from gate.cli.flags import StoreOnce, nonempty_path
from gate.cli.history_output import format_diff, print_json, print_lines
from gate.evidence.report.console import show_findings
from gate.evidence.report.status_line import show_progress
from gate.findings import Exit, exit_status
from gate.profile import Profile
from gate.volatile import Volatile


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `diff`."""
    add = parser.add_argument
    add(
        "old",
        type=nonempty_path,
        metavar="OLD",
        help="a metadata file, a folder of them, or evidence bundles",
    )
    add("new", type=nonempty_path, metavar="NEW", help="the same for the newer producer")
    add(
        "--profile",
        type=nonempty_path,
        metavar="FILE",
        action=StoreOnce,
        help="ignore this profile's volatile paths",
    )
    add(
        "--volatile",
        action="append",
        default=[],
        type=_volatile_path,
        metavar="PATH",
        help="ignore this path too, such as 'upstreamLineage.upstreams[*].auditStamp'",
    )
    add("--exit-code", action="store_true", help="exit with 1 if anything differs, or was not compared")
    add("--json", action="store_true", help="print JSON")


def _volatile_path(text: str) -> str:
    """Parse a `--volatile` argument, and refuse one that is malformed."""
    try:
        return Volatile([text]).paths[0]
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def execute(args: argparse.Namespace) -> int:
    """Run `gms-gate diff`: print how the metadata in NEW differs from OLD's, and return the exit status.

    Differences fail the command only with `--exit-code`. An OLD or a NEW that cannot be compared always does.
    """
    volatile = list(args.volatile)
    if args.profile:
        volatile += Profile.read(args.profile).producer.volatile
    with show_progress("comparing"):
        diff = compare_sides(Side.read(args.old), Side.read(args.new), volatile)
    if args.json:
        variants = {name: [change.to_json() for change in changes] for name, changes in diff.changes.items()}
        print_json(
            {
                "old": [run.to_json() for run in diff.old.runs],
                "new": [run.to_json() for run in diff.new.runs],
                "variants": variants,
                "notes": diff.notes,
                "findings": [finding.to_json() for finding in diff.findings],
            }
        )
    else:
        print_lines(format_diff(diff))
    show_findings(diff.findings, sys.stderr)
    may_differ = any(diff.changes.values()) or bool(diff.findings)
    return exit_status(diff.findings) or (Exit.WRONG if args.exit_code and may_differ else Exit.PASSED)
