"""Overlaps independent work. Leaving the block stops whatever is still going on."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

from gate.host.signals import check_time

T = TypeVar("T")


class Cancelled(BaseException):
    pass


class Abandoned(BaseException):
    """Ends the work inside `abandoned_when`. It is no `Exception`, so that no retry can swallow it."""


class _Task(threading.local):
    cancelled: threading.Event | None = None
    is_pointless: Callable[[], bool] | None = None


_task = _Task()


def check_cancelled() -> None:
    """Long waits call this, so that work ends soon after it is abandoned or its run is out of time."""
    check_time()
    if _task.cancelled and _task.cancelled.is_set():
        raise Cancelled
    if _task.is_pointless and _task.is_pointless():
        raise Abandoned


@contextmanager
def abandoned_when(is_pointless: Callable[[], bool]) -> Iterator[None]:
    """Makes every wait of this thread raise `Abandoned` once the condition holds. It is asked often."""
    before, _task.is_pointless = _task.is_pointless, is_pointless
    try:
        yield
    finally:
        _task.is_pointless = before


def awaited(future: Future[T], meanwhile: Callable[[], None] = lambda: None) -> T:
    while not wait([future], timeout=0.2).done:
        check_cancelled()
        meanwhile()
    return future.result()


@contextmanager
def background(work: Callable[[], T]) -> Iterator[Future[T]]:
    cancelled = threading.Event()

    def run() -> T:
        _task.cancelled = cancelled
        return work()

    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(run)
        finally:
            cancelled.set()
