"""Pages through results, which stay as they were when the first page was requested."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, TypeVar

from gate.model.standin.wire import HttpError

T = TypeVar("T")

MAX_RESULTS = 10_000
_RESULTS_WHEN_OVER_MAX = 5_000
_MAX_OPEN_SCROLLS = 100


def limit_page_size(wanted: int | None) -> int:
    """Return the page size that GMS uses: it silently takes 5,000 for one that is missing or out of range."""
    return wanted if wanted is not None and 0 <= wanted <= MAX_RESULTS else _RESULTS_WHEN_OVER_MAX


class Scrolls:
    """Keeps the results of the most recently used scrolls. A scroll id is `NUMBER-OFFSET`."""

    def __init__(self) -> None:
        self._open: dict[str, Sequence[Any]] = {}  # by number, the least recently used first
        self._numbers = count()

    def fetch_page(
        self, find: Callable[[], Sequence[T]], scroll_id: str | None, size: int
    ) -> tuple[Sequence[T], str | None, int]:
        """Return one page of results, the scroll id of the next page or None, and the number of all results.

        Without a `scroll_id` this starts a new scroll, and calls `find` for its results.
        """
        if scroll_id:
            number, _, offset = scroll_id.partition("-")
            if not (number in self._open and offset.isdecimal() and len(offset) < 10):
                raise HttpError(400, f"the scroll id `{scroll_id}` is unknown, or has expired")
            results = self._open.pop(number)
            start = int(offset)
        else:
            number = str(next(self._numbers))
            results = find()
            start = 0
        end = start + limit_page_size(size)
        has_more = start < end <= len(results)  # Any full page has a next one, so the last may be empty.
        if scroll_id or has_more:  # Keep a finished scroll too, since a client may ask for a page again.
            self._open[number] = results
        if len(self._open) > _MAX_OPEN_SCROLLS:
            del self._open[next(iter(self._open))]
        next_id = f"{number}-{end}" if has_more else None
        return results[start:end], next_id, len(results)
