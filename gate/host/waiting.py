"""Deadlines, sleeps and polling loops.

`Deadline` and `sleep` go by `clock`, which the tests of the read-back replace with simulated time.
`pause`, `poll` and `wait_until` always go by real time, because they wait for real processes.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from gate.host.background import check_cancelled

T = TypeVar("T")

_CANCELLATION_CHECK_SECONDS = 0.2
_SHORT_WAIT_SECONDS = 0.05


def pause(seconds: float) -> None:
    """Sleep in real time, and raise as soon as this thread's work is cancelled."""
    end = time.monotonic() + seconds
    check_cancelled()
    while (left := end - time.monotonic()) > 0:
        time.sleep(min(left, _CANCELLATION_CHECK_SECONDS))
        check_cancelled()


class Clock:
    """Tells the real time and sleeps in it. Tests subclass this to simulate time."""

    def now(self) -> float:
        """Return a number of seconds that only ever grows."""
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        """Sleep, and raise as soon as this thread's work is cancelled."""
        pause(seconds)


clock = Clock()


def sleep(seconds: float) -> None:
    """Sleep for that many seconds by the module's `clock`, which tests replace with simulated time."""
    clock.sleep(seconds)


class Deadline:
    """Expires after `seconds` without progress or, if it is `fixed`, after `seconds` whatever happens."""

    def __init__(self, seconds: float, *, fixed: bool) -> None:
        self._seconds = seconds
        self._fixed = fixed
        self._began = self._renewed = clock.now()

    @property
    def elapsed(self) -> float:
        """Return the seconds since the deadline was set."""
        return clock.now() - self._began

    @property
    def left(self) -> float:
        """Return the seconds until the deadline expires, which are negative once it has."""
        return self._renewed + self._seconds - clock.now()

    @property
    def spent(self) -> bool:
        """Return whether the deadline has expired."""
        return self.left <= 0

    def note_progress(self) -> None:
        """Restart the countdown, unless the deadline is fixed."""
        if not self._fixed:
            self._renewed = clock.now()

    def pause(self, seconds: float) -> None:
        """Sleep for that long, but never past the deadline."""
        clock.sleep(max(0, min(seconds, self.left)))


@dataclass(frozen=True)
class Polled(Generic[T]):
    """Describes how a `poll` ended."""

    last: T  # the value that was read last
    done: bool  # false if the time ran out
    attempts: int
    seconds: float


def poll(
    read: Callable[[], T], is_done: Callable[[T], bool], *, seconds: float, interval: float
) -> Polled[T]:
    """Call `read` every `interval` until `is_done` accepts its value or `seconds` have passed.

    It reads at least once, and never sleeps past the deadline. An exception or a cancellation ends it.
    """
    began = time.monotonic()
    attempts = 0
    check_cancelled()
    while True:
        last = read()
        attempts += 1
        done = is_done(last)
        elapsed = time.monotonic() - began
        if done or elapsed + interval >= seconds:
            return Polled(last, done, attempts, elapsed)
        pause(interval)


def wait_until(is_done: Callable[[], bool], seconds: float) -> bool:
    """Wait up to `seconds` for a condition, and return whether it came true.

    Unlike `poll` this cannot be cancelled, so it suits the short waits of a cleanup.
    """
    deadline = time.monotonic() + seconds
    while not is_done():
        if time.monotonic() >= deadline:
            return False
        time.sleep(_SHORT_WAIT_SECONDS)
    return True
