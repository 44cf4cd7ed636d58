"""Make short labels for the URNs in a lineage drawing."""

import re
import unicodedata
from dataclasses import dataclass

from gate.model.schema.urns import unescape
from gate.text import printable, shorten

COLUMNS = 24
_MAX_LINES = 3
_URN_PREFIX = re.compile(r"urn:li:(\w+):")


@dataclass(frozen=True)
class Label:
    """Holds the text inside one entity's box."""

    kind: str  # the entity type
    caption: str  # what sets it apart from entities of the same name: its platform, environment or parent
    lines: list[str]  # the entity's name, wrapped


def build_label(urn: str, name: str | None = None) -> Label:
    """Return the label for a URN. A given `name` takes the place of the id in the URN, such as a hash.

    Any text gets a label, because the page must show malformed URNs too.
    """
    prefix = _URN_PREFIX.match(urn)
    kind = prefix[1] if prefix else ""
    parts = [part for part in re.split("[(),]", _URN_PREFIX.sub("", urn)) if part] if prefix else []
    if not parts:
        return Label("", "", _wrap_name(urn))
    # These keys end in an environment; every other ends in the entity's own name.
    ends_in_environment = kind in ("dataset", "dataFlow", "mlModel", "mlModelGroup") and len(parts) == 3
    own_id = parts.pop(-2 if ends_in_environment else -1)
    if kind == "schemaField" and len(parts) == 3:
        caption = f"column of {parts[1]}"
        if text_width(caption) > COLUMNS:  # The dataset's name tells more than the word does.
            caption = f"of {parts[1]}"
    elif kind == "dataJob" and len(parts) == 3:
        caption = f"job of {parts[1]}"
    else:
        caption = " · ".join(parts if kind == "dataset" else [kind, *parts[:1]])
    return Label(kind, shorten_to_width(caption, COLUMNS), _wrap_name(name or own_id))


def text_width(text: str) -> int:
    """Return how many columns the text takes in a monospace font."""
    return sum(map(_character_width, text))


def _character_width(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1


def _chop(text: str) -> list[str]:
    """Cut the text into pieces that each fit on one line."""
    pieces = [""]
    for character in text:
        if text_width(pieces[-1] + character) > COLUMNS:
            pieces.append("")
        pieces[-1] += character
    return pieces


def shorten_to_width(text: str, columns: int) -> str:
    """Unescape part of a URN, and cut out its middle until it fits in this many columns."""
    text = printable(unescape(text))
    characters = columns
    while text_width(shorten(text, characters)) > columns:
        characters -= 1
    return shorten(text, characters)


def _wrap_name(name: str) -> list[str]:
    """Wrap a name into a few lines, after separators where possible. A very long name loses its middle."""
    name = shorten_to_width(name, COLUMNS * _MAX_LINES - _MAX_LINES)
    lines = [""]
    for word in re.split(r"(?<=[._/: -])", name):
        for piece in _chop(word):
            if text_width(lines[-1] + piece) > COLUMNS:
                lines.append("")
            lines[-1] += piece
    return lines if len(lines) <= _MAX_LINES else _chop(name)
