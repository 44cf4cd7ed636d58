"""Paging through a result that stays as it was when its first page was asked for."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, TypeVar

from gate.model.standin.errors import HttpError

T = TypeVar("T")

MAX_RESULTS = 10_000
_RESULTS_WHEN_OVER_MAX = 5_000
_OPEN_SCROLLS = 100


def capped(wanted: int | None) -> int:
    """GMS halves a count past its limit without a word."""
    return wanted if wanted is not None and 0 <= wanted <= MAX_RESULTS else _RESULTS_WHEN_OVER_MAX


class Scrolls:
    def __init__(self) -> None:
        self._open: dict[str, Sequence[Any]] = {}
        self._numbers = count()

    def page(
        self, find: Callable[[], Sequence[T]], scroll_id: str | None, size: int
    ) -> tuple[Sequence[T], str | None, int]:
        """Some results, the id that gives the next ones, and the total."""
        name, _, offset = (scroll_id or f"{next(self._numbers)}-0").partition("-")
        if scroll_id and not (name in self._open and offset.isdecimal() and len(offset) < 10):
            raise HttpError(400, f"the scroll id `{scroll_id}` is unknown, or has expired")
        results = self._open.pop(name) if scroll_id else find()
        start = int(offset)
        end = start + capped(size)
        has_more = start < end <= len(results)  # after any full page, so the last page may be empty
        if scroll_id or has_more:  # a client may ask for a page again
            self._open[name] = results
        if len(self._open) > _OPEN_SCROLLS:
            del self._open[next(iter(self._open))]
        return results[start:end], f"{name}-{end}" if has_more else None, len(results)
