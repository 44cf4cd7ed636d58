"""Flags that several subcommands share."""

import argparse
from pathlib import Path

from gate._codes import waivable_code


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
        type=Path,
        metavar="FILE",
        help="metadata that must be stored first, such as property definitions",
    )
