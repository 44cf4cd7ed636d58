"""The command that a Nox session starts: COMMAND WHEEL_ENVIRONMENT CLI_ENVIRONMENT [FLAG...]."""

import sys
from pathlib import Path

from gate.cli import COMMANDS
from gate.cli.dispatch import execute, guarded, parse
from gate.host.garbage_collection import collect_less_from_start

_COMMANDS = {
    "lock-refresh": ("lock_refresh", "resolve the locks afresh and write a candidate"),
    "review": ("review", "show how the candidate differs from the locks, or audit the locks"),
} | COMMANDS


def main() -> int:
    collect_less_from_start()
    name, wheel, cli, *flags = sys.argv[1:]
    module, summary = _COMMANDS[name]
    if module != "gating":
        return execute(name, module, summary, flags)

    def gate() -> int:
        from gate.cli.commands import gating
        from gate.run.request import Environments

        provided = Environments(Path(wheel) if wheel else None, Path(cli) if cli else None)
        return gating.execute(parse(name, summary, gating.configure, flags), provided)

    return guarded(gate)
