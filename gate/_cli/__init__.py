"""The `gms-gate` command. Each subcommand is a module with `configure(parser)` and `execute(args)`."""

import argparse
import importlib
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from gate._codes import Code, Exit, exit_status
from gate._host.redaction import Redactor
from gate._host.signals import Interrupted, caught, interruptible
from gate._report.console import show_findings
from gate._steps import bounded, findings_of
from gate._text import did_you_mean

# Name: module and summary. Only the chosen module is imported, which keeps `check` quick.
COMMANDS = {
    "run": ("gating", "gate a wheel or a file on the locked DataHub stack, under Docker Compose"),
    "rehearse": ("gating", "the same steps against an embedded stand-in; needs no Docker"),
    "generate": ("gating", "install a wheel, generate twice and run every offline check"),
    "check": ("check", "run the offline checks on ready metadata files"),
    "explain": ("explain", "give a finding code's cause, an example and the cure"),
    "serve": ("serve", "run the stand-in for a producer to push to, and report what it would lose"),
    "init": ("init", "run a producer once and write a profile for review"),
    "verify": ("verify", "check evidence bundles offline and merge their verdicts"),
    "history": ("history", "show how each check has fared across bundles"),
    "diff": ("diff", "show what one bundle's producer adds, removes or changes against another's"),
    "contracts": ("contracts", "validate or export ODCS data contracts"),
    "clean": ("clean", "remove what killed runs left behind"),
}
_CREDENTIAL_FLAG = re.compile(r"--[\w-]*(token|password)\b")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized arguments: "):
            message += did_you_mean(message.split()[2].partition("=")[0], self._option_string_actions)
        raise Code.USAGE.error(f"{self.prog}: {message}")


def main(argv: Sequence[str] | None = None) -> int:
    name, *arguments = (sys.argv[1:] if argv is None else argv) or [""]
    if name in COMMANDS:
        return execute(name, COMMANDS[name][0], COMMANDS[name][1], arguments)
    return execute("", "overview", "", [name, *arguments] if name else [])


def execute(name: str, module_name: str, summary: str, arguments: Sequence[str]) -> int:
    """Runs one subcommand."""

    def work() -> int:
        module = importlib.import_module(f"{__name__}.{module_name}")
        return int(module.execute(parse(name, summary, module.configure, arguments)))

    return guarded(work)


def parse(
    name: str, summary: str, configure: Callable[[argparse.ArgumentParser], None], arguments: Sequence[str]
) -> argparse.Namespace:
    if any(map(_CREDENTIAL_FLAG.match, arguments)):  # before argparse could echo its value
        raise Code.TOKEN_REFUSED.error("the gate accepts no credential")
    parser = Parser(f"gms-gate {name}".strip(), description=summary, allow_abbrev=False)
    parser.set_defaults(command=name)
    configure(parser)
    return parser.parse_args(arguments)


def guarded(work: Callable[[], int]) -> int:
    """Whatever goes wrong ends in a message and an exit status, never in a traceback."""
    with caught():
        try:
            with interruptible():
                return int(work())
        except BrokenPipeError:  # the reader has left, as `head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return Exit.UNFIT
        except (Exception, Interrupted) as error:
            findings = [bounded(finding, Redactor()) for finding in findings_of(error)]
            show_findings(findings, sys.stderr)
            return exit_status(findings)
