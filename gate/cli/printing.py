"""Print long listings, with one flush at the end instead of one for each line."""

import json
import sys
from collections.abc import Iterable

from gate.cli.history_output import Line
from gate.evidence.report.console import colourise, escape_for_output, uses_colour


def show(lines: Iterable[Line]) -> None:
    """Each line starts with the gate's own words, so none can start with a CI runner's `::`."""
    coloured = uses_colour(sys.stdout)
    for text, style in lines:
        text = escape_for_output(text, sys.stdout)
        sys.stdout.write(f"{colourise(text, style) if coloured else text}\n")
    sys.stdout.flush()


def show_json(value: object, indent: int | None = 2) -> None:
    sys.stdout.write(json.dumps(value, indent=indent, sort_keys=True) + "\n")
