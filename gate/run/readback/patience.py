"""How long a wait may last: to a fixed deadline, or for as long as something moves."""

import time

from gate.host.waiting import pause


class Clock:
    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        pause(seconds)


clock = Clock()  # all that the read-back knows of time, so that a test can put its own here


class Deadline:
    """Runs out after `seconds` without progress, or, if `fixed`, after `seconds` whatever happens."""

    def __init__(self, seconds: float, *, fixed: bool) -> None:
        self._seconds, self._fixed = seconds, fixed
        self._began = self._renewed = clock.now()

    @property
    def elapsed(self) -> float:
        return clock.now() - self._began

    @property
    def left(self) -> float:
        return self._renewed + self._seconds - clock.now()

    @property
    def spent(self) -> bool:
        return self.left <= 0

    def note_progress(self) -> None:
        if not self._fixed:
            self._renewed = clock.now()

    def pause(self, seconds: float) -> None:
        """Never past the deadline."""
        clock.sleep(max(0, min(seconds, self.left)))


def rest(seconds: float) -> None:
    clock.sleep(seconds)


def roughly(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"
