"""`gms-gate verify`."""

import argparse

from gate._cli.flags import path
from gate._codes import Code, exit_status
from gate._evidence.verify import verify
from gate._formats.bundle import find_bundles
from gate._report.console import say, show_findings, show_verdict


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", nargs="+", type=path, metavar="DIR", help="a bundle, or a folder of bundles"
    )
    parser.add_argument(
        "--require", choices=["conformant"], help="fail on a lesser verdict too, such as that of a rehearsal"
    )


def execute(args: argparse.Namespace) -> int:
    merged = verify(find_bundles(args.folders))
    for folder, summary in merged.summaries.items():
        variants = ", ".join(variant["name"] for variant in summary["variants"])
        say(("intact ", "green"), f"{folder}  {summary['verdict']}: {variants}")
    if args.require and merged.verdict not in (args.require, "failed"):
        message = f"the merged verdict is `{merged.verdict}`, and `{args.require}` is required"
        merged.findings.append(Code.BUNDLE_FAILED.finding(message))
    show_findings(merged.findings)
    for sentence in merged.claims:
        say(("claimed: ", "bold"), sentence)
    for sentence in merged.not_claimed:
        say((f"not claimed: {sentence}", "dim"))
    show_verdict("failed" if merged.findings else merged.verdict)
    return exit_status(merged.findings)
