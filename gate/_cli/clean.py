"""`gms-gate clean`."""

import argparse

from gate._codes import Exit, GateError
from gate._host.redaction import Redactor
from gate._report.console import say
from gate._stack.leftovers import clean


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It never touches a live run, an image, the cache or anything that the gate did not make."


def execute(_args: argparse.Namespace) -> int:
    redact = Redactor()
    if findings := clean(lambda line: say(redact(line))):
        raise GateError(findings)
    say("done: nothing more to remove")
    return Exit.PASSED
