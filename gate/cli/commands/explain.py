"""`gms-gate explain`: says what a finding's code means."""

import argparse
import textwrap
from itertools import groupby

from gate.cli.explanations import EXPLANATIONS, Explanation
from gate.evidence.report.console import say
from gate.findings import Exit, code_named

_WIDTH = 100


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `explain`."""
    parser.add_argument(
        "code", nargs="?", metavar="CODE", help="a finding's code; without one, all are listed"
    )


def execute(args: argparse.Namespace) -> int:
    """Explain one code, or list all codes by topic."""
    if args.code is None:
        for topic, explanations in groupby(EXPLANATIONS.values(), lambda explanation: explanation.topic):
            _show_section(topic, ", ".join(explanation.code for explanation in explanations))
    else:
        _show_explanation(EXPLANATIONS[code_named(args.code)])
    return Exit.PASSED


def _show_explanation(explanation: Explanation) -> None:
    """Print a code's exit status, cause, example and cure."""
    code = explanation.code
    waiver = "can be allowed" if code.waivable else "cannot be allowed"
    say((str(code), "bold"), (f"  exit status {code.status:d} as an error; {waiver}", "dim"))
    say()
    _show_section("Cause", explanation.cause)
    _show_section("Example", explanation.example)
    for role, text in explanation.files.items():
        if len(explanation.files) > 1:
            say((f"  {role}:", "dim"))
        for line in text.splitlines():
            say(f"    {line}")
        say()
    _show_section("Cure", explanation.cure)


def _show_section(title: str, text: str) -> None:
    """Print a title and a wrapped, indented paragraph."""
    say((title, "bold"))
    for line in textwrap.wrap(text, _WIDTH, break_on_hyphens=False, break_long_words=False):
        say(f"  {line}")
    say()
