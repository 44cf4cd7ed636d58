"""The server's log: its newest lines, each of bounded length."""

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
    def __init__(self) -> None:
        self.echo: TextIO | None = None
        self._lines: deque[str] = deque(maxlen=MAX_LINES)
        self._lock = threading.Lock()

    def write(self, level: str, message: str, cause: str | None = None) -> None:
        lines = [f"{time.strftime('%Y-%m-%d %H:%M:%S', time.gmtime())} {level} {_line(message)}"]
        if cause:
            lines.append(f" Cause: ERROR :: {_line(cause)}")
        with self._lock:
            self._lines += lines
            if self.echo:
                self.echo.writelines(lines)
                self.echo.flush()

    def write_fault(self, fault: Fault) -> None:
        if fault.reach not in _MARKERS or fault.silent or fault.warning_only:
            return
        write = f"{fault.culprit.change_type} of {fault.culprit.aspect} on {fault.culprit.urn}"
        if fault.path:
            self.write("ERROR", f"{_MARKERS[fault.reach]}: {write}", f"{fault.path} :: {fault.message}")
        else:
            self.write("ERROR", f"{_MARKERS[fault.reach]}: {write}: {fault.message}")

    def text(self) -> str:
        with self._lock:
            return "".join(self._lines)


def _line(text: str) -> str:
    """The producer's text must not be able to start a line of its own."""
    return f"{shorten(printable(shorten(text, MAX_LINE_LENGTH)), MAX_LINE_LENGTH)}\n"
