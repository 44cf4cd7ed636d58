"""Runs work in another thread, and lets long waits notice that their work is no longer wanted."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

from gate.host.signals import check_time_limit

T = TypeVar("T")


class Cancelled(BaseException):
    """Ends background work once its `run_in_background` block has been left."""


class Abandoned(BaseException):
    """Ends the work inside `abandoned_when`. It is no `Exception`, so that no retry can swallow it."""


class _ThreadState(threading.local):
    """Holds the reasons for which the current thread may have to stop."""

    cancelled: threading.Event | None = None
    should_abandon: Callable[[], bool] | None = None


_state = _ThreadState()


def check_cancelled() -> None:
    """Raise if this thread's work was cancelled or abandoned, or if its run is out of time.

    Every long wait calls this often, so that the work ends soon.
    """
    check_time_limit()
    if _state.cancelled and _state.cancelled.is_set():
        raise Cancelled
    if _state.should_abandon and _state.should_abandon():
        raise Abandoned


@contextmanager
def abandoned_when(condition: Callable[[], bool]) -> Iterator[None]:
    """Make each `check_cancelled` in the block raise `Abandoned` once `condition()` is true.

    Every long wait calls that often, and so the condition too.
    """
    outer_condition = _state.should_abandon
    _state.should_abandon = condition
    try:
        yield
    finally:
        _state.should_abandon = outer_condition


def wait_for_result(future: Future[T], meanwhile: Callable[[], None] = lambda: None) -> T:
    """Return a future's result. While waiting, call `meanwhile` regularly and allow cancellation."""
    while not wait([future], timeout=0.2).done:
        check_cancelled()
        meanwhile()
    return future.result()


@contextmanager
def run_in_background(work: Callable[[], T]) -> Iterator[Future[T]]:
    """Run `work` in a thread during the block. Leaving the block cancels the work and waits for its end."""
    cancelled = threading.Event()

    def run() -> T:
        _state.cancelled = cancelled
        return work()

    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(run)
        finally:
            cancelled.set()
