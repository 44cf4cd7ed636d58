"""Defines the flags and the argument types that several subcommands share."""

import argparse
from pathlib import Path

from gate.findings import waivable_code


def add_check_flags(parser: argparse.ArgumentParser) -> None:
    """Add `--allow`, `--strict` and `--preload`."""
    parser.add_argument(
        "--allow",
        action="append",
        default=[],
        type=waivable_code,
        metavar="CODE",
        help="pass and only count findings with this code; `explain CODE` says if a code can be allowed",
    )
    parser.add_argument("--strict", action="store_true", help="treat warnings about the metadata as errors")
    parser.add_argument(
        "--preload",
        action="append",
        default=[],
        type=nonempty_path,
        metavar="FILE",
        help="metadata that must be stored first, such as property definitions",
    )


def add_baseline_flags(parser: argparse.ArgumentParser) -> None:
    """Add `--baseline` and `--update-baseline`."""
    parser.add_argument(
        "--baseline",
        action=StoreOnce,
        type=nonempty_path,
        metavar="FILE",
        help="report only findings that are not in it",
    )
    parser.add_argument(
        "--update-baseline", action="store_true", help="accept today's findings into the baseline"
    )


def add_upgrade_flags(parser: argparse.ArgumentParser, sources: str) -> None:
    """Add `--previous` and `--edits`. `sources` lists, for the help, what the previous release may be."""
    parser.add_argument(
        "--previous",
        action=StoreOnce,
        type=nonempty_path,
        metavar="PATH",
        help=f"what the previous release wrote, to be stored first: {sources}",
    )
    parser.add_argument(
        "--edits",
        action="append",
        default=[],
        type=nonempty_path,
        metavar="FILE",
        help="what people then changed in DataHub; may be repeated",
    )


def nonempty_path(text: str) -> Path:
    """Convert a command-line argument to a Path, or raise ArgumentTypeError if it is empty.

    An empty one, as from an unset variable, must not mean the current folder.
    """
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text)


class StoreOnce(argparse.Action):
    """Stores a flag's value and refuses a second one.

    argparse would keep the last value, and the first would pass unchecked.
    """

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
