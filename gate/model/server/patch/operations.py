"""JSON Patch as GMS applies it: the parents that any operation needs are all made before the first runs."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from gate.text import compact, shorten
from gate.values import ABSENT, PathSteps, find_mismatches, split_pointer

Path = tuple[str, ...]
_MAX_STEPS = 100
_MAX_COPIED = 16_000_000  # characters; no aspect can be larger
_OPERANDS = {
    "add": "value",
    "replace": "value",
    "test": "value",
    "move": "from",
    "copy": "from",
    "remove": "path",
}


class PatchError(Exception):
    """The server cannot apply a patch. `status` is its answer where it tries one within the request."""

    def __init__(self, message: str, steps: PathSteps = (), status: int = 500) -> None:
        super().__init__(message)
        self.message, self.steps, self.status = message, steps, status


class PathTooLong(PatchError):
    """Past the gate's own limit, rather than the server's."""


class Operation(NamedTuple):
    verb: str
    path: Path
    value: Any = ABSENT
    source: Path | None = None

    def __str__(self) -> str:
        return f"`{self.verb}` at " + (f"`{shorten(pointer(self.path), 300)}`" if self.path else "the root")


def pointer(path: Path) -> str:
    return "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in path)


def read_operation(entry: Any) -> Operation:
    verb = str(entry.get("op")).lower() if isinstance(entry, dict) else ""
    if verb not in _OPERANDS:
        raise PatchError(f"this is no operation of JSON Patch: {shorten(compact(entry), 200)}")
    if _OPERANDS[verb] not in entry:
        raise PatchError(f"the operation `{verb}` needs a `{_OPERANDS[verb]}`")
    source = _path(entry["from"]) if _OPERANDS[verb] == "from" else None
    return Operation(verb, _path(entry.get("path")), entry.get("value", ABSENT), source)


def _path(text: Any) -> Path:
    if not isinstance(text, str) or text[:1] not in ("", "/"):
        raise PatchError(f"a path starts with `/`, and {shorten(compact(text), 200)} does not")
    if text.count("/") > _MAX_STEPS:
        raise PathTooLong(f"a patch's path has more than {_MAX_STEPS} steps")
    return split_pointer(text)


def apply_operations(value: Any, operations: Sequence[Operation]) -> Any:
    """The patched value, which shares with the given one whatever was left alone."""
    target = _Target(value)
    for operation in operations:
        target.prepare(operation)
    for index, operation in enumerate(operations):
        try:
            target.apply(operation)
        except LookupError as error:
            reason = _conflict(operation, operations[:index]) or error.args[0]
            raise PatchError(f"{operation} fails: {reason}", operation.path[:1]) from None
    return target.find(())


def find(node: Any, path: Path) -> Any:
    """What stands at a path, or ABSENT."""
    for step in path:
        if isinstance(node, dict):
            node = node.get(step, ABSENT)
        elif isinstance(node, list) and (index := _index(step, len(node))) is not None:
            node = node[index]
        else:
            return ABSENT
    return node


class _Target:
    """A value whose containers are copied when they are first changed."""

    def __init__(self, value: Any) -> None:
        self._holder = {"": value}  # gives the root a parent too
        self._owned: dict[int, Any] = {}
        self._copied = 0

    def find(self, path: Path) -> Any:
        return find(self._holder, ("", *path))

    def prepare(self, operation: Operation) -> None:
        """A removal, and a path that ends in an empty key, get their own place too, so something is there."""
        path = operation.path
        needed = path if operation.verb == "remove" or path[-1:] == ("",) else path[:-1]
        node: Any = self._holder
        for step in ("", *needed):
            if not isinstance(node, dict):
                raise PatchError(f"{operation} fails: {_no_way_through(node)}", path[:1])
            node.setdefault(step, {})
            node = self._own(node, step)

    def apply(self, operation: Operation) -> None:
        verb, path, value, source = operation
        if verb == "test":
            if any(find_mismatches(self.find(path), value)):
                raise LookupError("another value is there")
        elif verb == "remove":
            self._take(path, "nothing is there")
        elif verb == "replace":
            self._take(path, "nothing is there yet; `add` sets a value whether or not one is there")
            self._put(path, value)
        elif source is None:
            self._put(path, value)
        elif verb == "move":
            self._put(path, self._take(source, "nothing is at its `from`"))
        else:
            self._put(path, self._copy(source))

    def _own(self, parent: Any, step: str) -> Any:
        child = find(parent, (step,))
        if isinstance(child, dict | list) and id(child) not in self._owned:
            child = parent[step if isinstance(parent, dict) else int(step)] = child.copy()
            self._owned[id(child)] = child
        return child

    def _parent(self, path: Path) -> tuple[Any, str]:
        *above, last = "", *path
        node = self._holder
        for step in above:
            node = self._own(node, step)
        return node, last

    def _take(self, path: Path, otherwise: str) -> Any:
        parent, last = self._parent(path)
        if find(parent, (last,)) is ABSENT:
            raise LookupError(otherwise if isinstance(parent, dict) else _no_place(parent, last))
        return parent.pop(last if isinstance(parent, dict) else int(last))

    def _put(self, path: Path, value: Any) -> None:
        parent, last = self._parent(path)
        if isinstance(parent, dict):
            parent[last] = value
        elif isinstance(parent, list) and last == "-":
            parent.append(value)
        elif isinstance(parent, list) and (index := _index(last, len(parent) + 1)) is not None:
            parent.insert(index, value)
        else:
            raise LookupError(_no_place(parent, last))

    def _copy(self, source: Path) -> Any:
        if (value := self.find(source)) is ABSENT:
            raise LookupError("nothing is at its `from`")
        text = json.dumps(value)
        self._copied += len(text)
        if self._copied > _MAX_COPIED:
            raise LookupError("the copies are larger than any aspect may be")
        return json.loads(text)


def _conflict(failed: Operation, earlier: Sequence[Operation]) -> str | None:
    """Whether an earlier operation has undone the place that was made for this one."""
    if failed.verb not in ("add", "remove"):
        return None
    for other in reversed(earlier):
        if other.verb != "test" and failed.path[: len(other.path)] == other.path:
            return (
                f"the earlier {other} leaves no place for it; send the two as separate patches, "
                "which in the SDK takes two builders"
            )
    return None


def _no_way_through(node: Any) -> str:
    if isinstance(node, list):
        return (
            "the server cannot remove an element by its position, nor reach into one, and that array has "
            "no keys here; name its keys in `arrayPrimaryKeys`"
        )
    return "its parent is no object"


def _no_place(parent: Any, step: str) -> str:
    if isinstance(parent, list):
        return (
            f"`{shorten(step, 200)}` is no position in that array, which has no keys here; "
            "name its keys in `arrayPrimaryKeys`"
        )
    return "its parent is no object"


def _index(step: str, limit: int) -> int | None:
    is_number = step.isascii() and step.isdigit() and len(step) < 10
    return int(step) if is_number and int(step) < limit else None
