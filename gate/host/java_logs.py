"""Picks entries out of a Java service's log, each with its causes and without its stack frames."""

import re
from collections.abc import Iterator

# A failed validation gives the field and the reason on lines of its own, which also say ERROR.
_CAUSE = re.compile(r"\s*(Cause: |ERROR :: |Caused by: |[\w.$]+(Exception|Error)\b)")
_NEW_ENTRY = re.compile(r"\b(TRACE|DEBUG|INFO|WARN|ERROR|FATAL)\b")
_MOST_CAUSES = 8


def entries(log: str, wanted: re.Pattern[str]) -> Iterator[str]:
    """Those whose first line holds the pattern."""
    lines: list[str] = []
    for line in log.split("\n"):
        if lines and _CAUSE.match(line):
            lines.append(line.rstrip())
        elif wanted.search(line):
            yield from _joined(lines)
            lines = [line.rstrip()]
        elif lines and _NEW_ENTRY.search(line):
            yield from _joined(lines)
            lines = []
    yield from _joined(lines)


def _joined(lines: list[str]) -> Iterator[str]:
    """Of a long chain it keeps both ends: the root cause comes last."""
    lines, half = list(dict.fromkeys(lines)), _MOST_CAUSES // 2
    if len(lines) > 1 + _MOST_CAUSES:
        lines = lines[: 1 + half] + lines[-half:]
    if lines:
        yield "\n".join(lines)
