"""`gms-gate clean`: removes the containers and folders that killed runs left behind."""

import argparse

from gate.compose.removal import clean_dead_runs
from gate.evidence.report.console import say
from gate.evidence.report.status_line import show_progress
from gate.findings import Exit, GateError
from gate.host.redaction import Redactor


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the help's closing remark. `clean` takes no arguments."""
    parser.epilog = "It never touches a live run, an image, the cache or anything that the gate did not make."


def execute(_args: argparse.Namespace) -> int:
    """Remove the Docker resources and folders that killed runs left behind, and raise if any may remain."""
    redact = Redactor()
    with show_progress("cleaning up"):
        findings = clean_dead_runs(lambda line: say(redact(line)))
    if findings:
        raise GateError(findings)
    say("done: nothing more to remove")
    return Exit.PASSED
