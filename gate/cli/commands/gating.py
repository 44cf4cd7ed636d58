"""`gms-gate run`, `rehearse` and `generate`: the three commands that take a producer through the steps."""

import argparse
from functools import partial

from gate.cli.flags import StoreOnce, add_baseline_flags, add_check_flags, add_upgrade_flags, nonempty_path
from gate.cli.observers import choose_observer
from gate.evidence.report.status_line import show_progress
from gate.run.engine import run
from gate.run.request import Environments, RunRequest


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the flags of `run`, `rehearse` or `generate`, whichever the parser is for.

    Each flag but `--verbose` is named after a field of `RunRequest`.
    """
    command = parser.get_default("command")
    add = parser.add_argument
    add_path = partial(add, type=nonempty_path, metavar="PATH")
    add_path(
        "--wheel",
        action="extend",
        nargs="+",
        default=[],
        help="the wheel, or a folder with one; by default the profile's own producer, or the sample",
    )
    if command != "generate":
        add_path(
            "--file", action=StoreOnce, help="a ready metadata file, or a folder of them, in place of a wheel"
        )
        add(
            "--together", action="store_true", help="gate the folder's files as one ingestion, in their order"
        )
    add_path(
        "--profile",
        action=StoreOnce,
        help="the producer's profile; by default ./gms-gate.toml, or else streamt's",
    )
    add("--variant", action="append", default=[], metavar="NAME", help="only this variant; may be repeated")
    add_path("--evidence", metavar="DIR", help="a new or empty folder; by default one in gms-gate-evidence/")
    add_check_flags(parser)
    add_baseline_flags(parser)
    if command != "generate":
        add_upgrade_flags(
            parser, "a file, a folder, an evidence bundle, a wheel, or `git:REF` for that commit"
        )
        add_path(
            "--contracts",
            metavar="DIR",
            action=StoreOnce,
            help="check what is read back against these ODCS contracts",
        )
        add("--env", metavar="NAME", help="what {ENV} in a contract stands for")
    add(
        "--datahub",
        action=StoreOnce,
        metavar="VERSION",
        help="the release of DataHub to start, from 1.5.0 on; by default 1.7.0"
        if command == "run"
        else "use the CLI and schema of this release, from 1.5.0 on; the server's rules stay those of 1.7.0",
    )
    if command == "run":
        add_path("--lock", help="another image lock, such as a mirror's")
        add_path("--upstream-compose", help="DataHub's Compose file, in place of a download")
    add("--isolated", action="store_true", help="ignore pyproject.toml and ./gms-gate.toml")
    add("--verbose", action="store_true", help="show every step, and the allowed findings")


def execute(args: argparse.Namespace, provided: Environments | None = None) -> int:
    """Run `gms-gate run`, `rehearse` or `generate` with the parsed flags, and return its exit status.

    `provided` has the virtualenvs that Nox has already created for the producer and for DataHub's CLI.
    """
    flags = dict(vars(args))
    observer = choose_observer(flags.pop("verbose"))
    request = RunRequest(**flags, environments=provided or Environments())
    with show_progress(args.command):  # The steps add theirs. This also covers the work around them.
        return run(request, observer).result.exit_status
