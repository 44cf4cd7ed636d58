"""JSON Patch as GMS applies it: missing parents are created, and removing something absent succeeds."""

from copy import deepcopy
from itertools import pairwise
from typing import Any

from .errors import Invalid
from .shapes import Value

_ABSENT = object()


def apply_operations(document: Value, operations: list[Value]) -> Any:
    """Edits `document`, and returns it unless an operation replaced the whole of it."""
    root = {"": document}
    for operation in operations:
        try:
            _apply(root, operation)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise Invalid(f"Cannot apply the operation {operation!r:.300}: {error!r}") from None
    return root.get("")


def _apply(root: Value, operation: Value) -> None:
    kind, steps = operation["op"].lower(), _steps(operation["path"])
    if kind in ("add", "replace"):
        if kind == "replace":
            _remove(root, steps)
        _add(root, steps, deepcopy(operation["value"]))
    elif kind == "remove":
        _remove(root, steps)
    elif kind in ("move", "copy"):
        source = _steps(operation["from"])
        if (value := _find(root, source)) is _ABSENT:
            raise LookupError("nothing is at its source")
        if kind == "move":
            _remove(root, source)
        _add(root, steps, deepcopy(value))
    elif kind != "test":
        raise ValueError("unknown op")
    elif _find(root, steps) != operation["value"]:
        raise ValueError("the test failed")


def _steps(pointer: str) -> list[str]:
    if pointer and not pointer.startswith("/"):
        raise ValueError("a path starts with /")
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")]


def _index(step: str, limit: int) -> int:
    if not 0 <= int(step) < limit:
        raise IndexError(f"no array item {step}")
    return int(step)


def _find(node: Any, steps: list[str]) -> Any:
    for step in steps:
        if isinstance(node, dict) and step in node:
            node = node[step]
        elif isinstance(node, list) and step.isdecimal() and int(step) < len(node):
            node = node[int(step)]
        else:
            return _ABSENT
    return node


def _add(node: Any, steps: list[str], value: Any) -> None:
    for step, following in pairwise(steps):
        if isinstance(node, list):
            node = node[_index(step, len(node))]
        else:
            node = node.setdefault(step, [] if following == "-" else {})
    last = steps[-1]
    if isinstance(node, list):
        node.insert(len(node) if last == "-" else _index(last, len(node) + 1), value)
    else:
        node[last] = value


def _remove(root: Value, steps: list[str]) -> None:
    if _find(root, steps) is not _ABSENT:
        parent = _find(root, steps[:-1])
        del parent[int(steps[-1]) if isinstance(parent, list) else steps[-1]]
