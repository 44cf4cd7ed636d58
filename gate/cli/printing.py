"""Prints long listings, for which a console a line would take a minute."""

import json
import sys
from collections.abc import Iterable

from rich.console import Console

from gate.cli.history_output import Line
from gate.evidence.report.console import inert


def show(lines: Iterable[Line]) -> None:
    """Each line starts with the gate's own words, so none can start with a CI runner's `::`."""
    console = Console(file=sys.stdout)
    coloured = console.color_system is not None and not console.no_color
    for text, style in lines:
        text = inert(text, sys.stdout)
        sys.stdout.write(f"{console.get_style(style).render(text) if style and coloured else text}\n")
    sys.stdout.flush()


def show_json(value: object, indent: int | None = 2) -> None:
    sys.stdout.write(json.dumps(value, indent=indent, sort_keys=True) + "\n")
