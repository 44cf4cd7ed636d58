"""Lets any code note what it is doing and how far it is, without printing anything.

The notes are kept only in a thread that is being watched. `gate.evidence.report.status_line` shows them.
"""

import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


class Activity:
    """A piece of work that is under way. One that goes through several items also has their count."""

    def __init__(self, text: str, total: int = 0) -> None:
        self.text = text
        self.total = total
        self.current = 0  # counted from 1

    def __str__(self) -> str:
        return f"{self.text} {self.current:,} of {self.total:,}" if self.total else self.text


class _ThreadState(threading.local):
    """Holds what the current thread is doing, outermost first, or None if nobody watches it."""

    activities: list[Activity] | None = None


_state = _ThreadState()


@contextmanager
def watching() -> Iterator[list[Activity]]:
    """Yield a list that, during the block, always holds this thread's activities, outermost first."""
    activities: list[Activity] = []
    _state.activities = activities
    try:
        yield activities
    finally:
        _state.activities = None


@contextmanager
def doing(text: str, total: int = 0) -> Iterator[Activity]:
    """Note what the block does, in words such as "installing the SDK". This also works as a decorator."""
    activity = Activity(text, total)
    activities = [] if _state.activities is None else _state.activities
    activities.append(activity)
    try:
        yield activity
    finally:
        activities.remove(activity)


def track(items: Collection[T], text: str) -> Iterable[T]:
    """Return the items for one loop, and note its progress: the text "file" gives "file 3 of 29"."""
    if _state.activities is None or len(items) < 2:
        return items
    return _count(items, text)


def _count(items: Collection[T], text: str) -> Iterator[T]:
    """Yield the items, as an activity that counts them."""
    with doing(text, len(items)) as activity:
        for item in items:
            activity.current += 1
            yield item
