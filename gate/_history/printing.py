"""Prints long listings, for which a console a line would take a minute."""

import json
import sys
from collections.abc import Iterable

from rich.console import Console

from gate._history.views import Line
from gate._text import printable


def show(lines: Iterable[Line]) -> None:
    """Each line starts with the gate's own words, so only `##[` could read as a CI runner's command."""
    console, encoding = Console(file=sys.stdout), sys.stdout.encoding or "utf-8"
    coloured = console.color_system is not None and not console.no_color
    for text, style in lines:
        text = printable(text).replace("##[", "##\\[").encode(encoding, "backslashreplace").decode(encoding)
        sys.stdout.write(f"{console.get_style(style).render(text) if style and coloured else text}\n")
    sys.stdout.flush()


def show_json(value: object, indent: int | None = 2) -> None:
    sys.stdout.write(json.dumps(value, indent=indent, sort_keys=True) + "\n")
