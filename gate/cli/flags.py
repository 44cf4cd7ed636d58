"""Flags that several subcommands share."""

import argparse
from pathlib import Path

from gate.findings import waivable_code


def add_check_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow",
        action="append",
        default=[],
        type=waivable_code,
        metavar="CODE",
        help="record this finding as a warning; only for checks beyond the specification",
    )
    parser.add_argument("--strict", action="store_true", help="make warnings about the metadata errors")
    parser.add_argument(
        "--preload",
        action="append",
        default=[],
        type=path,
        metavar="FILE",
        help="metadata that must be stored first, such as property definitions",
    )


def add_upgrade_flags(parser: argparse.ArgumentParser, sources: str) -> None:
    """`sources` lists what this command takes as the previous release."""
    parser.add_argument(
        "--previous",
        action=Once,
        type=path,
        metavar="PATH",
        help=f"what the previous release wrote, to be stored first: {sources}",
    )
    parser.add_argument(
        "--edits",
        action="append",
        default=[],
        type=path,
        metavar="FILE",
        help="what people then changed in DataHub; may be repeated",
    )


def path(text: str) -> Path:
    """An unset shell variable must not turn into the current folder."""
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text)


class Once(argparse.Action):
    """argparse would keep the last value, and the first would pass unchecked."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        args: argparse.Namespace,
        value: object,
        flag: str | None = None,
    ) -> None:
        if getattr(args, self.dest) is not None:
            parser.error(f"{flag} is given twice, and takes one value")
        setattr(args, self.dest, value)
