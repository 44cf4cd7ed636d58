"""Containers for long arrays and maps, which give a patch only the elements that it can change.

A draft calls `select` to get those elements, patches them, and calls `put_back` with the result. The
docstring of draft.py says why.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

from gate.model.server.patch.layouts import KeyedArray, RecordLayout
from gate.model.server.patch.operations import Operation, Path
from gate.values import ABSENT


class LongMap:
    """Keeps a long map, and hands out the entries that a patch names."""

    def __init__(self, entries: dict[str, Any]) -> None:
        self._entries = dict(entries)
        self._selected_keys: list[str] = []

    def whole(self) -> dict[str, Any]:
        """Return a copy of the whole map."""
        return dict(self._entries)

    def select(
        self, layout: KeyedArray | RecordLayout | None, operations: list[Operation], *, is_dry_run: bool
    ) -> dict[str, Any] | None:
        """Return the entries that the operations can change, or None if they need the whole map."""
        if layout or not all(operation.path for operation in operations):
            return None
        named_keys = (operation.path[0] for operation in operations)
        self._selected_keys = [key for key in named_keys if key in self._entries]
        return {key: self._entries[key] for key in self._selected_keys}

    def put_back(self, entries: Any) -> None:
        """Replace the entries of the last `select` with what the patch made of them."""
        for key in self._selected_keys:
            if key not in entries:
                self._entries.pop(key, None)
        self._entries.update(entries)


class LongArray:
    """Keeps a long array, and hands out the elements whose keys a patch names.

    A new element goes last, where the server would put it beside others that share its first key. That
    affects only which of two elements wins if a patch with coarser keys merges them.
    """

    def __init__(self, elements: list[Any]) -> None:
        # An element keeps its position number for life, so that the indexes need no renumbering.
        self._elements = dict(enumerate(elements))
        self._new_positions = count(len(elements))
        self._indexes: dict[KeyedArray, _KeyIndex] = {}
        self._selected_layout = KeyedArray()
        self._selected_positions: list[int] = []

    def whole(self) -> list[Any]:
        """Return a copy of the whole array."""
        return list(self._elements.values())

    def select(
        self, layout: KeyedArray | RecordLayout | None, operations: list[Operation], *, is_dry_run: bool
    ) -> list[Any] | None:
        """Return the elements that patch operations can change, or None if they need the whole array.

        A patch merges elements with equal keys, so a real run also gets those that may still have to merge. A
        dry run does not: it cannot keep the merge, and would pay for it every time.
        """
        if not isinstance(layout, KeyedArray):
            self._selected_positions = []
            only_appends = all(
                operation.verb == "add" and operation.path == ("-",) for operation in operations
            )
            return [] if only_appends else None
        if not all(operation.path for operation in operations):
            return None
        if layout not in self._indexes:
            self._indexes[layout] = _KeyIndex(layout, self._elements)
        index = self._indexes[layout]
        keys = {operation.path[: layout.depth] for operation in operations}
        if not is_dry_run:
            keys |= {layout.key(self._elements[position]) for position in index.unmerged}
        self._selected_layout = layout
        self._selected_positions = sorted({position for key in keys for position in index.find(key)})
        return [self._elements[position] for position in self._selected_positions]

    def put_back(self, elements: Any) -> None:
        """Replace the elements of the last `select` with what the patch made of them.

        An element takes the position of the first selected element that had its key.
        """
        layout = self._selected_layout
        selected = self._selected_positions
        positions_by_key = {layout.key(self._elements[position]): position for position in reversed(selected)}
        vacated = set(selected)
        if vacated:
            self._indexes[layout].unmerged.clear()
        for element in elements:
            position = positions_by_key.pop(layout.key(element), None)
            if position is None:
                position = next(self._new_positions)
            self._set_element(position, element)
            vacated.discard(position)
        for position in vacated:
            for index in self._indexes.values():
                index.remove(position, self._elements[position])
            del self._elements[position]

    def _set_element(self, position: int, element: Any) -> None:
        """Put an element at a position, and update every index if it differs from what was there."""
        old = self._elements.get(position, ABSENT)
        self._elements[position] = element
        if element == old:
            return
        for index in self._indexes.values():
            if old is not ABSENT:
                index.remove(position, old)
            index.add(position, element)


class _KeyIndex:
    """Finds the positions of an array's elements by any prefix of their keys under one layout."""

    def __init__(self, layout: KeyedArray, elements: dict[int, Any]) -> None:
        self._layout = layout
        self._positions: dict[Path, set[int]] = {}
        # The elements that this layout has not folded since they changed, and that may therefore still merge.
        self.unmerged: set[int] = set()
        for position, element in elements.items():
            self.add(position, element)

    def find(self, key_prefix: Path) -> set[int]:
        """Return the positions of the elements whose keys start with the given steps."""
        return self._positions.get(key_prefix, set())

    def add(self, position: int, element: Any) -> None:
        """Enter an element into the index."""
        self.unmerged.add(position)
        for prefix in self._key_prefixes(element):
            self._positions.setdefault(prefix, set()).add(position)

    def remove(self, position: int, element: Any) -> None:
        """Take an element out of the index."""
        self.unmerged.discard(position)
        for prefix in self._key_prefixes(element):
            self._positions[prefix].discard(position)

    def _key_prefixes(self, element: Any) -> Iterator[Path]:
        """Yield every prefix of an element's key, from its first step to the whole key."""
        key = self._layout.key(element)
        return (key[:length] for length in range(1, len(key) + 1))
