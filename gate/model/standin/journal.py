"""The stand-in's log, which imitates the lines by which GMS's log shows a lost write."""

import threading
import time
from collections import deque
from typing import TextIO

from gate.model.server.faults import Fault, Reach
from gate.text import printable, shorten

MAX_LINES = 1000
MAX_LINE_LENGTH = 2000

# The words by which a lost write is found in GMS's log.
_MARKERS = {
    Reach.SKIPPED: "Invalid proposal, skipping",
    Reach.BATCH: "MCP Processor Error",
    Reach.ALONE: "mce-consumer batch exceptions",
    Reach.INDEX: "Failed to execute hook",
}


class Journal:
    """Keeps the newest `MAX_LINES` lines of the log. Any thread may use it."""

    def __init__(self) -> None:
        self.echo: TextIO | None = None  # a stream that also gets every line
        self._lines: deque[str] = deque(maxlen=MAX_LINES)
        self._lock = threading.Lock()

    def write(self, level: str, message: str, cause: str | None = None) -> None:
        """Log a message with the time and its level, and its cause on a second line."""
        lines = [f"{time.strftime('%Y-%m-%d %H:%M:%S', time.gmtime())} {level} {_to_single_line(message)}"]
        if cause:
            lines.append(f" Cause: ERROR :: {_to_single_line(cause)}")
        with self._lock:
            self._lines += lines
            if self.echo:
                self.echo.writelines(lines)
                self.echo.flush()

    def write_fault(self, fault: Fault) -> None:
        """Log a lost write as an ERROR, in the words that GMS's log has for that kind of loss.

        Nothing is logged for a fault that is only a warning, or that GMS would not log.
        """
        if fault.reach not in _MARKERS or fault.silent or fault.warning_only:
            return
        write = f"{fault.culprit.change_type} of {fault.culprit.aspect} on {fault.culprit.urn}"
        if fault.path:
            self.write("ERROR", f"{_MARKERS[fault.reach]}: {write}", f"{fault.path} :: {fault.message}")
        else:
            self.write("ERROR", f"{_MARKERS[fault.reach]}: {write}: {fault.message}")

    def text(self) -> str:
        """Return the kept lines as one string."""
        with self._lock:
            return "".join(self._lines)


def _to_single_line(text: str) -> str:
    """Escape and shorten text to one line, so that a producer's text cannot start a line of its own."""
    escaped = printable(shorten(text, MAX_LINE_LENGTH))
    return f"{shorten(escaped, MAX_LINE_LENGTH)}\n"
