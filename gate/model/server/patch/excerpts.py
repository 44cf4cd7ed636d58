"""Long arrays and maps, out of which a patch is given only the part that it can change.

`excerpt` returns None if that is all of it. `put_back` takes what the patch made of the last excerpt.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

from gate.model.server.patch.layouts import Keyed, RecordLayout
from gate.model.server.patch.operations import Operation, Path
from gate.values import ABSENT


class LongMap:
    def __init__(self, entries: dict[str, Any]) -> None:
        self._entries = dict(entries)
        self._out: list[str] = []

    def whole(self) -> dict[str, Any]:
        return dict(self._entries)

    def excerpt(
        self, layout: Keyed | RecordLayout | None, operations: list[Operation], trial: bool
    ) -> dict[str, Any] | None:
        if layout or not all(operation.path for operation in operations):
            return None
        self._out = [operation.path[0] for operation in operations if operation.path[0] in self._entries]
        return {key: self._entries[key] for key in self._out}

    def put_back(self, entries: Any) -> None:
        for key in self._out:
            if key not in entries:
                self._entries.pop(key, None)
        self._entries.update(entries)


class LongArray:
    """A new element goes last, where the server would put it beside others that share its first key.

    That matters only to which of two elements wins if a patch with coarser keys merges them.
    """

    def __init__(self, elements: list[Any]) -> None:
        self._elements = dict(enumerate(elements))
        self._places = count(len(elements))
        self._indexes: dict[Keyed, _Index] = {}
        self._layout = Keyed()
        self._out: list[int] = []

    def whole(self) -> list[Any]:
        return list(self._elements.values())

    def excerpt(
        self, layout: Keyed | RecordLayout | None, operations: list[Operation], trial: bool
    ) -> list[Any] | None:
        if not isinstance(layout, Keyed):
            self._out = []
            return [] if all(operation[:2] == ("add", ("-",)) for operation in operations) else None
        if not all(operation.path for operation in operations):
            return None
        if layout not in self._indexes:
            self._indexes[layout] = _Index(layout, self._elements)
        index = self._indexes[layout]
        keys = {operation.path[: layout.depth] for operation in operations}
        if not trial:  # which cannot settle them, and would pay for them every time
            keys |= {layout.key(self._elements[place]) for place in index.unfolded}
        self._layout, self._out = layout, sorted({place for key in keys for place in index.below(key)})
        return [self._elements[place] for place in self._out]

    def put_back(self, elements: Any) -> None:
        """An element keeps the place of the first one that had its key."""
        places = {self._layout.key(self._elements[place]): place for place in reversed(self._out)}
        gone = set(self._out)
        if gone:
            self._indexes[self._layout].unfolded.clear()
        for element in elements:
            place = places.pop(self._layout.key(element), None)
            self._set(next(self._places) if place is None else place, element)
            gone -= {place}
        for place in gone:
            for index in self._indexes.values():
                index.remove(place, self._elements[place])
            del self._elements[place]

    def _set(self, place: int, element: Any) -> None:
        old = self._elements.get(place, ABSENT)
        self._elements[place] = element
        for index in self._indexes.values() if element != old else ():
            if old is not ABSENT:
                index.remove(place, old)
            index.add(place, element)


class _Index:
    """The places of an array's elements, by every start of their keys under one layout."""

    def __init__(self, layout: Keyed, elements: dict[int, Any]) -> None:
        self._layout = layout
        self._places: dict[Path, set[int]] = {}
        self.unfolded: set[int] = set()  # not folded by this layout since they changed, so they may yet merge
        for place, element in elements.items():
            self.add(place, element)

    def below(self, key: Path) -> set[int]:
        return self._places.get(key, set())

    def add(self, place: int, element: Any) -> None:
        self.unfolded.add(place)
        for start in self._starts(element):
            self._places.setdefault(start, set()).add(place)

    def remove(self, place: int, element: Any) -> None:
        self.unfolded.discard(place)
        for start in self._starts(element):
            self._places[start].discard(place)

    def _starts(self, element: Any) -> Iterator[Path]:
        key = self._layout.key(element)
        return (key[:length] for length in range(1, len(key) + 1))
