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

_CREDENTIAL_FLAG = re.compile(r"--[\w-]*(token|password)\b")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if unknown := re.match(r"unrecognized arguments: (?:.* )??(--[\w-]+)", message):
            message += self._hint(unknown[1])
        raise Code.USAGE.error(f"{self.prog}: {message}")

    def _hint(self, flag: str) -> str:
        from difflib import get_close_matches

        own = list(_flags(self))
        if flag in own:  # of another action, or in the wrong place
            return ""
        # Without the dashes, which make any two flags look alike.
        near = [each for each in own if each.startswith(flag)] or [
            f"--{name}" for name in get_close_matches(flag[2:], [each[2:] for each in own], cutoff=0.75)
        ]
        if near:
            return f"; did you mean `{near[0]}`?"
        takers = [f"`{name}`" for name in COMMANDS if flag in _flags(parser_of(name))]
        return f"; `{flag}` is a flag of {', '.join(takers)}" if takers else ""


def _flags(parser: argparse.ArgumentParser) -> Iterator[str]:
    for action in parser._actions:
        yield from (flag for flag in action.option_strings if flag.startswith("--"))
        if isinstance(action, argparse._SubParsersAction):
            for below in action.choices.values():
                yield from _flags(below)


def dispatch(argv: Sequence[str]) -> int:
    name, *arguments = argv or [""]
    if name in COMMANDS:
        return execute(name, *COMMANDS[name], arguments)
    return execute("", "overview", "", argv)


def execute(name: str, module_name: str, summary: str, arguments: Sequence[str]) -> int:
    """Runs one subcommand."""

    def work() -> int:
        module = importlib.import_module(f"gate.cli.commands.{module_name}")
        return int(module.execute(parse(name, summary, module.configure, arguments)))

    return guarded(work)


def parser_of(name: str) -> Parser:
    module_name, summary = COMMANDS[name]
    return _parser(name, summary, importlib.import_module(f"gate.cli.commands.{module_name}").configure)


def _parser(name: str, summary: str, configure: Callable[[argparse.ArgumentParser], None]) -> Parser:
    parser = Parser(f"gms-gate {name}".strip(), description=summary, allow_abbrev=False)
    parser.set_defaults(command=name)
    configure(parser)
    return parser


def parse(
    name: str, summary: str, configure: Callable[[argparse.ArgumentParser], None], arguments: Sequence[str]
) -> argparse.Namespace:
    ours = arguments[: arguments.index("--")] if name == "serve" and "--" in arguments else arguments
    if any(map(_CREDENTIAL_FLAG.match, ours)):  # before argparse could echo its value
        raise Code.TOKEN_REFUSED.error("the gate accepts no credential")
    parser = _parser(name, summary, configure)
    if name == "check" and "--" not in arguments:  # paths may stand between its flags
        return parser.parse_intermixed_args(arguments)
    return parser.parse_args(arguments)


def guarded(work: Callable[[], int]) -> int:
    """Whatever goes wrong ends in a message and an exit status, never in a traceback."""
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
            _flush()


def _flush() -> None:
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:  # the reader has left, as `head` does, and Python would complain of it on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
