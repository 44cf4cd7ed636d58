"""Parses a subcommand's arguments, runs it, and turns whatever goes wrong into a message."""

import argparse
import importlib
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn

from gate.cli import COMMANDS
from gate.evidence.report.console import show_findings
from gate.findings import Code, Exit, exit_status
from gate.host.redaction import Redactor
from gate.host.signals import Interrupted, catch_signals, interruptible
from gate.step import findings_from_error, redact_and_shorten
from gate.text import did_you_mean
from gate.version import __version__

_CREDENTIAL_FLAG = re.compile(r"--[\w-]*(token|password)\b")

_Configure = Callable[[argparse.ArgumentParser], None]


def dispatch(argv: Sequence[str]) -> int:
    """Run the subcommand that `argv` begins with, and return its exit status."""
    name, *arguments = argv or [""]
    if name not in COMMANDS:
        return run_reporting_errors(lambda: _answer_without_command(argv))
    module_name, summary = COMMANDS[name]
    return run_command(name, module_name, summary, arguments)


def run_command(name: str, module_name: str, summary: str, arguments: Sequence[str]) -> int:
    """Import a subcommand's module, parse its arguments, run it, and return its exit status."""

    def work() -> int:
        module = importlib.import_module(f"gate.cli.commands.{module_name}")
        return int(module.execute(parse_arguments(name, summary, module.configure, arguments)))

    return run_reporting_errors(work)


def run_reporting_errors(work: Callable[[], int]) -> int:
    """Call `work` and return its exit status. Show an exception or a signal as findings, not a traceback."""
    with catch_signals():
        try:
            with interruptible():
                return int(work())
        except BrokenPipeError:
            return Exit.UNFIT
        except (Exception, Interrupted) as error:
            findings = [redact_and_shorten(finding, Redactor()) for finding in findings_from_error(error)]
            show_findings(findings, sys.stderr)
            return exit_status(findings)
        finally:
            _flush_stdout()


def _flush_stdout() -> None:
    """Flush standard output. If its reader has left, as `head` does, keep Python from complaining on exit."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _answer_without_command(argv: Sequence[str]) -> NoReturn:
    """Answer `gms-gate --help` and `--version`, or raise a usage error for an unknown or missing command."""
    name = parse_arguments("", "", _configure_overview, argv).name
    raise Code.USAGE.error(f"there is no command `{name}`{did_you_mean(name, COMMANDS)}")


def _configure_overview(parser: argparse.ArgumentParser) -> None:
    """Set up the parser of a bare `gms-gate`, whose help lists the subcommands."""
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.description = "Prove that a locked DataHub keeps exactly the metadata a producer emits."
    parser.epilog = "commands:\n" + "\n".join(f"  {name:<11}{text}" for name, (_, text) in COMMANDS.items())
    parser.add_argument("--version", action="version", version=f"gms-gate {__version__}")
    parser.add_argument("name", metavar="COMMAND", help="one of those below; each has its own --help")
    parser.add_argument("rest", nargs=argparse.REMAINDER, help=argparse.SUPPRESS).required = False


def parse_arguments(
    name: str, summary: str, configure: _Configure, arguments: Sequence[str]
) -> argparse.Namespace:
    """Parse a subcommand's arguments with the flags that `configure` adds.

    Raise GateError for a flag such as `--token` or `--password`, before argparse could echo its value.
    """
    own_arguments = arguments
    if name == "serve" and "--" in arguments:  # the rest is the producer's command
        own_arguments = arguments[: arguments.index("--")]
    if any(map(_CREDENTIAL_FLAG.match, own_arguments)):  # before argparse could echo its value
        raise Code.TOKEN_REFUSED.error("the gate accepts no credential")
    parser = _build_parser(name, summary, configure)
    if name == "check" and "--" not in arguments:  # paths may stand between its flags
        return parser.parse_intermixed_args(arguments)
    return parser.parse_args(arguments)


class CommandParser(argparse.ArgumentParser):
    """An argument parser that raises a usage finding, with a hint, where argparse would print and exit."""

    def error(self, message: str) -> NoReturn:
        """Raise argparse's complaint as a usage error, with a hint if it is about an unknown flag."""
        if unknown := re.match(r"unrecognized arguments: (?:.* )??(--[\w-]+)", message):
            message += self._hint_for(unknown[1])
        raise Code.USAGE.error(f"{self.prog}: {message}")

    def _hint_for(self, flag: str) -> str:
        """Return a hint to append to the error about an unknown flag, or "" if there is none.

        It suggests a similar flag of this command, or else names the subcommands that do have the flag.
        """
        from difflib import get_close_matches  # only a mistake pays for it

        own_flags = list(_long_flags(self))
        if flag in own_flags:  # it belongs to another action, or stands in the wrong place
            return ""
        nearest = [own for own in own_flags if own.startswith(flag)]
        if not nearest:
            # The dashes would make any two flags look alike.
            names = [own.removeprefix("--") for own in own_flags]
            nearest = [f"--{name}" for name in get_close_matches(flag.removeprefix("--"), names, cutoff=0.75)]
        if nearest:
            return f"; did you mean `{nearest[0]}`?"
        commands = [f"`{name}`" for name in COMMANDS if flag in _long_flags(parser_for_command(name))]
        return f"; `{flag}` is a flag of {', '.join(commands)}" if commands else ""


def parser_for_command(name: str) -> CommandParser:
    """Import a subcommand's module and return its parser."""
    module_name, summary = COMMANDS[name]
    module = importlib.import_module(f"gate.cli.commands.{module_name}")
    return _build_parser(name, summary, module.configure)


def _build_parser(name: str, summary: str, configure: _Configure) -> CommandParser:
    """Return a parser for `gms-gate NAME` with the flags that `configure` adds."""
    parser = CommandParser(f"gms-gate {name}".strip(), description=summary, allow_abbrev=False)
    parser.set_defaults(command=name)
    configure(parser)
    return parser


def _long_flags(parser: argparse.ArgumentParser) -> Iterator[str]:
    """Yield every `--flag` of a parser and of its subparsers."""
    for action in parser._actions:
        yield from (flag for flag in action.option_strings if flag.startswith("--"))
        if isinstance(action, argparse._SubParsersAction):
            for subparser in action.choices.values():
                yield from _long_flags(subparser)
