"""`gms-gate verify`: checks evidence bundles offline and merges their verdicts."""

import argparse

from gate.cli.flags import nonempty_path
from gate.cli.observers import append_to_step_file
from gate.evidence.bundle import find_bundles
from gate.evidence.report.status_line import show_progress
from gate.evidence.report.verification import render_verification, show_verification
from gate.evidence.verify import verify
from gate.findings import exit_status


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `verify`."""
    parser.add_argument(
        "folders", nargs="+", type=nonempty_path, metavar="DIR", help="a bundle, or a folder of bundles"
    )
    parser.add_argument(
        "--require",
        choices=["compatible", "conformant", "specification"],
        help="compatible: fail unless every run was on official images; "
        "conformant: fail on any other verdict, compatible included; "
        "specification: also on anything but a real wheel under the specification's own profile",
    )


def execute(args: argparse.Namespace) -> int:
    """Check that the given bundles are intact and belong together, and print their merged verdict.

    Also print the matrix of releases, platforms and variants, and what they do and do not prove.
    """
    with show_progress("verifying"):
        merged = verify(find_bundles(args.folders), args.require)
    show_verification(merged)
    append_to_step_file("GITHUB_STEP_SUMMARY", lambda: render_verification(merged))
    return exit_status(merged.findings)
