"""Runs a command inside a Nox session. This is the only module that knows Nox."""

import sys
from typing import TYPE_CHECKING

from gate._cli import COMMANDS
from gate._cli.dispatch import execute

if TYPE_CHECKING:
    import nox

_COMMANDS = COMMANDS | {
    "lock-refresh": ("lock_refresh", "resolve the locks afresh and write a candidate"),
    "review": ("review", "show how the candidate differs from the locks, or audit the locks"),
}


def run_command(session: "nox.Session", name: str) -> None:
    """In Nox's own process: Nox kills a child half a second after Ctrl-C, and teardown takes longer."""
    module, summary = _COMMANDS[name]
    with session.chdir(session.invoked_from):
        status = execute(name, module, summary, session.posargs)
    if status:
        sys.exit(status)  # `session.error` would make every status 1, and let later sessions run
