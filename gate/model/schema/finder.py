"""Pick the values at known paths out of a JSON value, without visiting the rest of it."""

from collections.abc import Iterable, Sequence
from typing import Any

from gate.values import PathSteps

Tree = dict[str, "Tree"]  # paths merged by their steps; an empty tree is the end of a path


class Finder:
    """Find the values at a fixed set of paths.

    In a path, `*` stands for every element of an array or a map. A value of another shape gives no match.
    """

    def __init__(self, paths: Iterable[Sequence[str]]) -> None:
        self._tree: Tree = {}
        for path in paths:
            branch = self._tree
            for step in path:
                branch = branch.setdefault(step, {})

    def __bool__(self) -> bool:
        return bool(self._tree)

    @property
    def first_steps(self) -> frozenset[str]:
        """Return the steps with which the paths begin. A record without any of these fields has no match."""
        return frozenset(self._tree)

    def values(self, value: Any) -> list[Any]:
        """Return everything that a JSON value has at the paths which this finder was built with."""
        found: list[Any] = []
        _collect_values(self._tree, value, found)
        return found

    def located(self, value: Any) -> list[tuple[PathSteps, Any]]:
        """Return a `(path, item)` pair for everything that a JSON value has at this finder's paths.

        Each `*` is replaced by the actual index or key. This is slower than `values`, so use it to report.
        """
        return _locate(self._tree, value, ()) if self._tree else []


def _collect_values(tree: Tree, value: Any, found: list[Any]) -> None:
    """Append to `found` everything in the value that lies at one of the tree's paths."""
    if "*" in tree:
        items = value if type(value) is list else value.values() if type(value) is dict else ()
        if below := tree["*"]:
            for item in items:
                _collect_values(below, item, found)
        else:
            found += items
    elif type(value) is dict:
        for step in tree:
            if step in value:
                if below := tree[step]:
                    _collect_values(below, value[step], found)
                else:
                    found.append(value[step])


def _locate(tree: Tree, value: Any, at: PathSteps) -> list[tuple[PathSteps, Any]]:
    """Return each match of the tree's paths with its exact path. `at` is the path of `value` itself."""
    if not tree:
        return [(at, value)]
    branches: list[tuple[str | int, Tree]] = []
    if type(value) is dict and "*" in tree:
        branches = [(key, tree["*"]) for key in value]
    elif type(value) is dict:
        branches = [(step, below) for step, below in tree.items() if step in value]
    elif type(value) is list and "*" in tree:
        branches = [(index, tree["*"]) for index in range(len(value))]
    return [found for step, below in branches for found in _locate(below, value[step], (*at, step))]
