"""Shortens a service's log without losing the error that ended it."""

import re

from gate.host.java_logs import find_log_entries
from gate.text import last_lines, shorten

_ERROR = re.compile(r"\b(ERROR|FATAL|SEVERE)\b|^Exception in thread|OutOfMemoryError")
_ENTRY_CHARACTERS = 1000


def digest(log: str, *, errors: int, lines: int, characters: int) -> str:
    """Its end, after the last errors that the end does not show: a JVM says much while it shuts down."""
    tail = last_lines(log[-characters:], lines)
    earlier = dict.fromkeys(
        entry for entry in find_log_entries(log, _ERROR) if entry.partition("\n")[0] not in tail
    )
    if not earlier:
        return tail
    quoted = [shorten(entry, _ENTRY_CHARACTERS) for entry in list(earlier)[-errors:]]
    return "\n".join([*quoted, "[...]", tail])
