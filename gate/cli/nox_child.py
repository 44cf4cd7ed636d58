"""Runs the command of a Nox session, in a child process that has the gate's dependencies.

Its arguments are COMMAND WHEEL_ENVIRONMENT CLI_ENVIRONMENT [FLAG...]. An environment that Nox did not
create is an empty string.
"""

import sys
from pathlib import Path

from gate.cli import COMMANDS
from gate.cli.dispatch import parse_arguments, run_command, run_reporting_errors
from gate.host.garbage_collection import collect_less_from_start

_COMMANDS = {
    "lock-refresh": ("lock_refresh", "resolve the locks afresh and write a candidate"),
    "review": ("review", "show how the candidate differs from the locks, or audit the locks"),
} | COMMANDS


def main() -> int:
    """Run the gate's subcommand that a Nox session names in `sys.argv`, and return its exit status.

    `run`, `rehearse` and `generate` also get the virtualenvs that Nox made for the wheel and DataHub's CLI.
    """
    collect_less_from_start()
    name, wheel, cli, *flags = sys.argv[1:]
    module, summary = _COMMANDS[name]
    if module != "gating":
        return run_command(name, module, summary, flags)

    def run_gating_command() -> int:
        from gate.cli.commands import gating
        from gate.run.request import Environments

        provided = Environments(Path(wheel) if wheel else None, Path(cli) if cli else None)
        return gating.execute(parse_arguments(name, summary, gating.configure, flags), provided)

    return run_reporting_errors(run_gating_command)
