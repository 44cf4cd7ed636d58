"""Picks entries out of a Java service's log, each with its causes and without its stack frames."""

import re
from collections.abc import Iterator

# A failed validation gives the field and the reason on lines of their own, which also say ERROR.
_CAUSE = re.compile(r"\s*(Cause: |ERROR :: |Caused by: |[\w.$]+(Exception|Error)\b)")
_NEW_ENTRY = re.compile(r"\b(TRACE|DEBUG|INFO|WARN|ERROR|FATAL)\b")
_MAX_CAUSES = 8


def find_log_entries(log: str, wanted: re.Pattern[str]) -> Iterator[str]:
    """Yield each entry whose first line matches the pattern, followed by the lines that give its causes."""
    entry: list[str] = []
    for line in log.split("\n"):
        if entry and _CAUSE.match(line):
            entry.append(line.rstrip())
        elif wanted.search(line):
            if entry:
                yield _join_entry(entry)
            entry = [line.rstrip()]
        elif entry and _NEW_ENTRY.search(line):
            yield _join_entry(entry)
            entry = []
    if entry:
        yield _join_entry(entry)


def _join_entry(lines: list[str]) -> str:
    """Join an entry's distinct lines. A long chain keeps both ends, because the root cause comes last."""
    distinct_lines = list(dict.fromkeys(lines))
    headline, *causes = distinct_lines
    if len(causes) > _MAX_CAUSES:
        half = _MAX_CAUSES // 2
        causes = causes[:half] + causes[-half:]
    return "\n".join([headline, *causes])
