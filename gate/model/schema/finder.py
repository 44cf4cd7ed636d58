"""Picks what stands at known paths out of a value, without visiting the rest of it."""

from collections.abc import Iterable, Sequence
from typing import Any

from gate.values import Steps

Tree = dict[str, "Tree"]  # by step; an empty one ends a path


class Finder:
    """In a path, `*` is every element of an array or a map. A value of another shape gives nothing."""

    def __init__(self, paths: Iterable[Sequence[str]]) -> None:
        self._tree: Tree = {}
        for path in paths:
            branch = self._tree
            for step in path:
                branch = branch.setdefault(step, {})

    def __bool__(self) -> bool:
        return bool(self._tree)

    def values(self, value: Any) -> list[Any]:
        found: list[Any] = []
        _gather(self._tree, value, found)
        return found

    def located(self, value: Any) -> list[tuple[Steps, Any]]:
        """Slower than `values`; for when one of them has turned out to be wrong."""
        return _locate(self._tree, value, ()) if self._tree else []


def _gather(tree: Tree, value: Any, found: list[Any]) -> None:
    if "*" in tree:
        items = value if type(value) is list else value.values() if type(value) is dict else ()
        if below := tree["*"]:
            for item in items:
                _gather(below, item, found)
        else:
            found += items
    elif type(value) is dict:
        for step in tree:
            if step in value:
                if below := tree[step]:
                    _gather(below, value[step], found)
                else:
                    found.append(value[step])


def _locate(tree: Tree, value: Any, at: Steps) -> list[tuple[Steps, Any]]:
    if not tree:
        return [(at, value)]
    branches: Iterable[tuple[str | int, Tree]] = ()
    if type(value) is dict:
        branches = ((key, tree["*"]) for key in value) if "*" in tree else tree.items()
        branches = [(step, below) for step, below in branches if step in value]
    elif type(value) is list and "*" in tree:
        branches = ((index, tree["*"]) for index in range(len(value)))
    return [found for step, below in branches for found in _locate(below, value[step], (*at, step))]
