"""The server's log: its newest lines, each of bounded length."""

import threading
import time
from collections import deque
from typing import TextIO

MAX_LINES = 1000
MAX_LINE_LENGTH = 2000


class Journal:
    def __init__(self) -> None:
        self.echo: TextIO | None = None
        self._lines: deque[str] = deque(maxlen=MAX_LINES)
        self._lock = threading.Lock()

    def write(self, level: str, message: str) -> None:
        # Messages quote the producer's text, which must not be able to start a line of its own.
        text = message[:MAX_LINE_LENGTH]
        if not text.isprintable():
            text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
        line = f"{time.strftime('%Y-%m-%d %H:%M:%S', time.gmtime())} {level} {text[:MAX_LINE_LENGTH]}\n"
        with self._lock:
            self._lines.append(line)
            if self.echo:
                self.echo.write(line)
                self.echo.flush()

    def text(self) -> str:
        with self._lock:
            return "".join(self._lines)
