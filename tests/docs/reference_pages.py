"""The doc pages that are made from the source. `python -m tests.docs.reference_pages` rewrites them."""

import argparse
from itertools import groupby

from gate.cli import COMMANDS
from gate.cli.dispatch import parser_for_command
from gate.cli.explanations import EXPLANATIONS
from tests.support.sample import ROOT

FINDINGS = """\
# Findings

<!-- Made from gate/findings.py and gate/cli/explanations/ by `python -m tests.docs.reference_pages`. -->

A finding gives its code, where it is, what was expected and observed, and what to do next:

```text
error[aspect-differs]: the stored value still differs after 15 attempts in 28.1 s
   variant  with-kafka-instance
      step  aspects
    record  0
       urn  urn:li:dataFlow:(streamt,ferries,PROD)
    aspect  dataFlowInfo
      path  $.env
  expected  "PROD"
  observed  absent
next: Emit the value in the form that DataHub stores.
```

Records are counted from 0, as the official CLI counts them; lines from 1. The path is inside the aspect. A
step of a run reports all its findings; the evidence keeps 200 a step, and at least one of each code. The
console shows 20 causes of each code, each [with what follows from it](../check.md#one-cause-one-finding).
The tables give a code's general cure; `next:` gives that of the cause at hand.

`gms-gate explain CODE` prints a row of these tables, and for a fault of the metadata a file that has it.
The status is the [exit status](../troubleshooting.md#whose-fault-is-it) when the code is the first error.
A code with ✓ goes beyond [the specification](../getting-started.md#terms): `--allow CODE` lets it pass with
only a count, and the evidence lists it under what the run does not claim. `--strict` makes an error of every
[warning about the metadata](../check.md#settings).
"""
COMMAND_REFERENCE = """\
# Commands

<!-- Made from the parsers in gate/cli/ by `python -m tests.docs.reference_pages`. -->

`gms-gate COMMAND --help` prints the same. No flag can be abbreviated, and none takes a credential.
"""


def table(head, rows):
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in (head, *rows)]
    return "".join(f"| {line} |\n" for line in (lines[0], " | ".join(["---"] * len(head)), *lines[1:]))


def findings():
    sections = [FINDINGS]
    for topic, explanations in groupby(EXPLANATIONS.values(), lambda each: each.topic):
        rows = [
            (f"`{e.code}`", f"{e.code.status:d}{' ✓' * e.code.waivable}", e.cause, e.example, e.cure)
            for e in explanations
        ]
        sections += [f"## {topic}\n", table(("Code", "Status", "Cause", "Example", "Cure"), rows)]
    return "\n".join(sections)


def command(parser, described):
    """Yield the sections of one command, and of the actions below it.

    `described` maps each row so far to the command that has it, so that a shared flag is described once.
    """
    yield f"## `{parser.prog}`\n"
    yield f"{parser.description[0].upper()}{parser.description[1:]}.\n"
    formatter, rows, below = argparse.HelpFormatter(""), [], []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            below += action.choices.values()
        elif action.dest != "help" and action.help != argparse.SUPPRESS:
            (value,) = formatter._metavar_formatter(action, action.dest.upper())(1)
            value += "..." * (action.nargs in ("*", "+", "..."))
            spelling = " ".join([*action.option_strings[-1:], *[value] * (action.nargs != 0)])
            rows.append((f"`{spelling}`", (action.help or "") % vars(action)))
    shared = {}
    for row in rows:
        if row in described:
            shared.setdefault(described[row], []).append(row[0])
    if own := [row for row in rows if row not in described]:
        yield table(("Argument", "Meaning"), own)
    described.update(dict.fromkeys(own, parser.prog))
    for other, flags in shared.items():
        yield f"As for [`{other}`](#{other.replace(' ', '-')}): {', '.join(flags)}.\n"
    for action in below:
        yield from command(action, described)


def commands():
    described = {}
    sections = [section for name in COMMANDS for section in command(parser_for_command(name), described)]
    return "\n".join([COMMAND_REFERENCE, *sections])


PAGES = {ROOT / "docs/reference/findings.md": findings, ROOT / "docs/reference/commands.md": commands}

if __name__ == "__main__":
    for page, make in PAGES.items():
        page.write_text(make())
