"""`gms-gate` without a subcommand."""

import argparse

from gate.cli import COMMANDS
from gate.findings import Code
from gate.text import did_you_mean
from gate.version import __version__


def configure(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.description = "Prove that a locked DataHub v1.7.0 keeps exactly the metadata a producer emits."
    parser.epilog = "commands:\n" + "\n".join(f"  {name:<11}{text}" for name, (_, text) in COMMANDS.items())
    parser.add_argument("--version", action="version", version=f"gms-gate {__version__}")
    parser.add_argument("name", metavar="COMMAND", help="one of those below; each has its own --help")
    parser.add_argument("rest", nargs=argparse.REMAINDER, help=argparse.SUPPRESS).required = False


def execute(args: argparse.Namespace) -> int:
    raise Code.USAGE.error(f"there is no command `{args.name}`{did_you_mean(args.name, COMMANDS)}")
