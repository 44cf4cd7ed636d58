"""`gms-gate run`, `rehearse` and `generate`."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from gate._cli.dispatch import guarded, parse
from gate._cli.flags import Once, add_check_flags, path
from gate._codes import Code
from gate._engine.conduct import conduct
from gate._engine.plan import Options
from gate._results import Command, Verdict


def configure(parser: argparse.ArgumentParser) -> None:
    command, add = parser.get_default("command"), parser.add_argument
    add(
        "--wheel",
        action="extend",
        nargs="+",
        default=[],
        type=path,
        metavar="PATH",
        help="the wheel, or a folder with one; by default the sample producer is built",
    )
    if command != "generate":
        add(
            "--file",
            type=path,
            metavar="PATH",
            action=Once,
            help="a ready metadata file, in place of a wheel",
        )
    add(
        "--profile",
        type=path,
        metavar="PATH",
        action=Once,
        help="the producer's profile; by default streamt's",
    )
    add(
        "--variant",
        action="append",
        default=[],
        metavar="NAME",
        help="gate only this variant; may be repeated",
    )
    add(
        "--evidence",
        type=path,
        metavar="DIR",
        help="a new or empty folder; by default one in gms-gate-evidence/",
    )
    add_check_flags(parser)
    if command != "generate":
        add(
            "--contracts",
            type=path,
            metavar="DIR",
            action=Once,
            help="hold what is read back to these ODCS contracts",
        )
        add("--env", metavar="NAME", help="what {ENV} in a contract stands for")
    if command == "run":
        add("--lock", type=path, metavar="PATH", help="another image lock, such as a mirror's")
        add(
            "--upstream-compose",
            type=path,
            metavar="PATH",
            help="DataHub's Compose file, in place of a download",
        )


def execute(args: argparse.Namespace) -> int:
    result, _ = conduct(Options(**vars(args)))
    return result.exit_status


def call(command: str, arguments: Sequence[str]) -> tuple[int, Verdict, Path | None]:
    """Runs a command as `main` does, and gives its verdict and evidence folder beside the exit status."""
    conducted: list[tuple[Verdict, Path]] = []

    def work() -> int:
        if command not in get_args(Command):
            raise Code.USAGE.error(f"`{command}` is not one of {', '.join(get_args(Command))}")
        result, folder = conduct(Options(**vars(parse(command, "", configure, arguments))))
        conducted.append((result.verdict, folder))
        return result.exit_status

    status = guarded(work)
    return (status, *conducted[0]) if conducted else (status, "failed", None)
