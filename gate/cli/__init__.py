"""The ways into the gate: the `gms-gate` command, the Python API, the pytest plugin and the Nox sessions.

This is the top layer, so it may import every other package. It reads flags and settings, calls the packages
below, and prints. Start with `COMMANDS` here and then dispatch.py; each subcommand is a module in commands/.
`serve` gets its server from served.py or served_real.py. real_stack.py and lender_process.py choose and start
the stack for both `serve --real` and pytest.

This module imports nothing of the gate before `main` runs, so that `main` can answer the earliest Ctrl-C.
"""

import sys

# Each subcommand's module in commands/, and its summary. Only the chosen module is imported, which keeps
# `check` quick.
COMMANDS = {
    "run": ("gating", "gate a wheel or a file on the locked DataHub stack, under Docker Compose"),
    "rehearse": ("gating", "the same steps against an embedded stand-in; needs no Docker"),
    "generate": ("gating", "install a wheel, generate twice and run every offline check"),
    "check": ("check", "find what DataHub would lose, refuse or show wrongly in metadata files"),
    "explain": ("explain", "give a finding code's cause, an example and the cure"),
    "serve": ("serve", "give a producer the stand-in or DataHub to push to, and report what is lost"),
    "init": ("init", "try a producer out and write a profile for review"),
    "verify": ("verify", "check evidence bundles offline and merge their verdicts"),
    "history": ("history", "show how each check has fared across bundles"),
    "diff": ("diff", "show what one release's metadata adds, removes or changes against another's"),
    "contracts": ("contracts", "validate or export ODCS data contracts"),
    "calibrate": ("calibrate", "replay the recordings of a real GMS, and list where this server differs"),
    "clean": ("clean", "remove what killed runs left behind"),
}


def main(argv: list[str] | None = None) -> int:
    """Run `gms-gate` and return its exit status.

    Without `argv` it reads `sys.argv`, and also tunes the garbage collector for a short-lived process.
    """
    try:
        return _run_as_program() if argv is None else _dispatch(argv)
    except MemoryError:  # before anything could report it properly, or while it did
        sys.stderr.write("error[machine-error]: the gate ran out of memory\n")
        return 3
    except (KeyboardInterrupt, RuntimeError) as error:
        # Up to Python 3.11, a KeyboardInterrupt inside a class body is wrapped in a RuntimeError.
        if not isinstance(error.__cause__ or error, KeyboardInterrupt):
            raise
        sys.stderr.write("error[interrupted]: interrupted by SIGINT\n")
        return 130


def _run_as_program() -> int:
    """Run the command in `sys.argv`, with the garbage collector tuned for a short-lived process."""
    from gate.host.garbage_collection import collect_less_from_start, skip_collection_at_exit

    collect_less_from_start()
    status = _dispatch(sys.argv[1:])
    skip_collection_at_exit()
    return status


def _dispatch(argv: list[str]) -> int:
    """Import the dispatcher, now that `main` is ready for a Ctrl-C, and run the subcommand."""
    from gate.cli.dispatch import dispatch

    return dispatch(argv)
