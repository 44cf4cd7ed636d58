"""`gms-gate verify`: checks evidence bundles offline and merges their verdicts."""

import argparse

from gate.cli.flags import nonempty_path
from gate.evidence.bundle import find_bundles
from gate.evidence.report.console import say, show_findings, show_verdict
from gate.evidence.verify import verify
from gate.findings import exit_status


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `verify`."""
    parser.add_argument(
        "folders", nargs="+", type=nonempty_path, metavar="DIR", help="a bundle, or a folder of bundles"
    )
    parser.add_argument(
        "--require",
        choices=["conformant", "specification"],
        help="conformant: fail on a lesser verdict, such as a rehearsal's; "
        "specification: also on anything but a real wheel under the specification's own profile",
    )


def execute(args: argparse.Namespace) -> int:
    """Check that the given bundles are intact and belong together, and print their merged verdict.

    Also print what they do and do not prove, and return the exit status.
    """
    merged = verify(find_bundles(args.folders), args.require)
    for folder, summary in merged.summaries.items():
        variants = ", ".join(variant["name"] for variant in summary["variants"])
        say(("intact ", "green"), f"{folder}  {summary['verdict']}: {variants}")
    show_findings(merged.findings)
    for sentence in merged.claims:
        say(("claimed: ", "bold"), sentence)
    for sentence in merged.not_claimed:
        say((f"not claimed: {sentence}", "dim"))
    show_verdict(merged.verdict)
    return exit_status(merged.findings)
