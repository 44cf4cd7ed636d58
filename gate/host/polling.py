"""Bounded polling that remembers what it saw last."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import tenacity

from gate.host.background import check_cancelled
from gate.text import plural

T = TypeVar("T")


@dataclass(frozen=True)
class Polled(Generic[T]):
    last: T
    done: bool
    attempts: int
    seconds: float

    @property
    def effort(self) -> str:
        return f"{plural(self.attempts, 'attempt')} in {self.seconds:.1f} s"


def pause(seconds: float) -> None:
    """A sleep that can be cancelled."""
    end = time.monotonic() + seconds
    check_cancelled()
    while (left := end - time.monotonic()) > 0:
        time.sleep(min(left, 0.2))
        check_cancelled()


def poll(look: Callable[[], T], done: Callable[[T], bool], *, seconds: float, interval: float) -> Polled[T]:
    """Looks until `done`, at least once, and never sleeps past the deadline. An exception ends it."""
    began = time.monotonic()
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_result(lambda seen: not done(seen)),
        stop=tenacity.stop_before_delay(seconds),
        wait=tenacity.wait_fixed(interval),
        before=lambda _: check_cancelled(),
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )
    last = retrying(look)
    return Polled(last, done(last), retrying.statistics["attempt_number"], time.monotonic() - began)
