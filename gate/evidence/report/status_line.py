"""Shows the progress of slow work on one line of the terminal, and erases it before any other output.

A command puts its work in a `show_progress` block, and the code below it adds details with `gate.progress`.
Whatever prints during such a block does so inside `status_line_hidden`, as `console.say` does.
"""

import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TextIO

from gate.progress import Activity, doing, watching
from gate.text import printable, shorten

DELAY_SECONDS = 2.0
_REDRAW_SECONDS = 0.2
_ERASE_LINE = "\r\x1b[K"
_DEFAULT_COLUMNS = 80
_MIN_COLUMNS = 10

_lock = threading.RLock()  # held while the line is drawn, and while anything else is printed
_current: "_StatusLine | None" = None


def is_terminal(file: TextIO | None) -> bool:
    """Return whether the file is a terminal that understands colours and erasing."""
    return file is not None and file.isatty() and os.environ.get("TERM") != "dumb"


@contextmanager
def show_progress(text: str, *, on_new_line: bool = False) -> Iterator[Activity]:
    """Once the block has run for two seconds, show what it does on standard error, if that is a terminal.

    A block inside another adds its text to the same line. `on_new_line` spares a line that another program
    has begun. No child process may write to the terminal during the block.
    """
    global _current
    if _current or not _can_draw_on(sys.stderr):
        with doing(text) as activity:
            yield activity
        return
    with watching() as activities, doing(text) as activity:
        line = _current = _StatusLine(sys.stderr, activities, on_new_line)
        try:
            threading.Thread(target=line.redraw_until_closed, daemon=True).start()
            yield activity
        finally:
            line.close()
            _current = None


def _can_draw_on(file: TextIO) -> bool:
    """Return whether the file is an open terminal of the system, and not just an editor's imitation."""
    try:
        return is_terminal(file) and os.isatty(file.fileno())
    except (OSError, ValueError):
        return False


@contextmanager
def status_line_hidden() -> Iterator[None]:
    """Erase the status line, if there is one, and keep it away while the block prints whole lines."""
    with _lock:
        if line := _current:
            line.erase()
        yield


class _StatusLine:
    """One line of a terminal, with the seconds that have passed and the activities that are under way."""

    def __init__(self, terminal: TextIO, activities: Sequence[Activity], on_new_line: bool) -> None:
        self._descriptor = terminal.fileno()
        self._encoding = terminal.encoding or "utf-8"
        self._activities = activities
        self._before_first_draw = "\n" if on_new_line else ""
        self._began = time.monotonic()
        self._closed = threading.Event()
        self._is_drawn = False

    def redraw_until_closed(self) -> None:
        """Wait out the delay, and then draw the line several times a second."""
        self._closed.wait(DELAY_SECONDS)
        while not self._closed.is_set():
            with _lock, suppress(OSError):  # The terminal may have been closed.
                if not self._closed.is_set():
                    self._draw()
            self._closed.wait(_REDRAW_SECONDS)

    def erase(self) -> None:
        """Erase the line if it is drawn. The caller holds the lock."""
        if self._is_drawn:
            self._is_drawn = False
            with suppress(OSError):
                self._write(_ERASE_LINE)

    def close(self) -> None:
        """Erase the line for good."""
        self._closed.set()
        with _lock:
            self.erase()

    def _draw(self) -> None:
        """Replace the line. It must fit the terminal, since a line that has wrapped cannot be erased."""
        words = ": ".join(str(activity) for activity in list(self._activities) if activity.text)
        text = f" ... {time.monotonic() - self._began:6.1f} s  {printable(words)}"
        narrow = text.encode("ascii", "backslashreplace").decode()  # Other characters may take two columns.
        columns = os.get_terminal_size(self._descriptor).columns or _DEFAULT_COLUMNS
        self._is_drawn = True
        self._write(self._before_first_draw + _ERASE_LINE + shorten(narrow, max(columns, _MIN_COLUMNS) - 1))
        self._before_first_draw = ""

    def _write(self, text: str) -> None:
        """Write past Python's buffer, whose lock a worker process must not inherit from this thread."""
        os.write(self._descriptor, text.encode(self._encoding, "replace"))
