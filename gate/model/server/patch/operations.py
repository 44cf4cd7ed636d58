"""Applies JSON Patch operations as GMS does.

No JSON Patch library will do here: GMS creates the parents that any operation of a patch needs before it runs
the first operation. So an `add` below an absent object works, and an `add` below an object that an earlier
operation of the same patch removed fails.
"""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from gate.text import compact, shorten
from gate.values import ABSENT, PathSteps, find_mismatches, split_pointer

Path = tuple[str, ...]  # the unescaped steps of a JSON Pointer
_MAX_STEPS = 100
_MAX_COPIED_CHARACTERS = 16_000_000  # No aspect can be larger.
# The member that each kind of operation must have.
_REQUIRED_MEMBERS = {
    "add": "value",
    "replace": "value",
    "test": "value",
    "move": "from",
    "copy": "from",
    "remove": "path",
}


class PatchError(Exception):
    """Says that the server cannot apply a patch. `status` is its answer if it tries within the request."""

    def __init__(
        self,
        message: str,
        steps: PathSteps = (),
        status: int = 500,
        *,
        cure: str = "Correct the patch's path, or send the whole value as an UPSERT.",
    ) -> None:
        super().__init__(message)
        self.message = message
        self.steps = steps
        self.status = status
        self.cure = cure


class PathTooLong(PatchError):
    """Says that a path has more steps than the gate follows. This limit is not the server's."""


class Operation(NamedTuple):
    """One parsed operation of a JSON Patch."""

    verb: str  # its `op`, in lower case
    path: Path
    value: Any = ABSENT
    source: Path | None = None  # its `from`

    def __str__(self) -> str:
        """Return the operation as a message names it, such as "`add` at `/tags/a`"."""
        place = f"`{shorten(format_pointer(self.path), 300)}`" if self.path else "the root"
        return f"`{self.verb}` at {place}"


def format_pointer(path: Path) -> str:
    """Return a path as a JSON Pointer, with its steps escaped."""
    return "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in path)


def read_operation(entry: Any) -> Operation:
    """Parse one entry of a patch. Raise PatchError if it is malformed."""
    verb = str(entry.get("op")).lower() if isinstance(entry, dict) else ""
    if verb not in _REQUIRED_MEMBERS:
        raise PatchError(
            f"this is no operation of JSON Patch: {shorten(compact(entry), 200)}",
            cure="Write each operation as an object with an `op` and a `path`.",
        )
    required = _REQUIRED_MEMBERS[verb]
    if required not in entry:
        raise PatchError(
            f"the operation `{verb}` needs a `{required}`", cure="Give the operation the key that it lacks."
        )
    source = _read_path(entry["from"]) if required == "from" else None
    return Operation(verb, _read_path(entry.get("path")), entry.get("value", ABSENT), source)


def _read_path(text: Any) -> Path:
    """Parse an operation's `path` or `from`. Raise PatchError if it is malformed or too long."""
    if not isinstance(text, str) or text[:1] not in ("", "/"):
        raise PatchError(
            f"a path starts with `/`, and {shorten(compact(text), 200)} does not",
            cure="Begin the path with `/`.",
        )
    if text.count("/") > _MAX_STEPS:
        raise PathTooLong(f"a patch's path has more than {_MAX_STEPS} steps")
    return split_pointer(text)


def apply_operations(value: Any, operations: Sequence[Operation]) -> Any:
    """Return a patched copy of a value, which shares the untouched parts with it, or raise PatchError."""
    document = _CopyOnWriteDocument(value)
    for operation in operations:
        document.create_parents(operation)
    for index, operation in enumerate(operations):
        try:
            document.apply(operation)
        except LookupError as error:
            reason = _explain_conflict(operation, operations[:index]) or error.args[0]
            raise PatchError(f"{operation} fails: {reason}", operation.path[:1]) from None
    return document.get(())


def resolve_path(node: Any, path: Path) -> Any:
    """Return what a JSON value has at a path, or ABSENT. In an array, a step is a position as text."""
    for step in path:
        if isinstance(node, dict):
            node = node.get(step, ABSENT)
        elif isinstance(node, list) and _is_position(step, len(node)):
            node = node[int(step)]
        else:
            return ABSENT
    return node


class _CopyOnWriteDocument:
    """A JSON value under a patch. Each of its objects and arrays is copied when it is first changed."""

    def __init__(self, value: Any) -> None:
        self._wrapper = {"": value}  # This gives the root a parent too.
        self._own_copies: dict[int, Any] = {}  # by id
        self._copied_characters = 0

    def get(self, path: Path) -> Any:
        """Return what is at a path now, or ABSENT."""
        return resolve_path(self._wrapper, ("", *path))

    def create_parents(self, operation: Operation) -> None:
        """Create the objects that are missing above an operation's path.

        A removal, and a path that ends in an empty key, get an object at the path itself too.
        """
        path = operation.path
        needed = path if operation.verb == "remove" or path[-1:] == ("",) else path[:-1]
        node: Any = self._wrapper
        for step in ("", *needed):
            if not isinstance(node, dict):
                raise PatchError(f"{operation} fails: {_explain_blocked_path(node)}", path[:1])
            node.setdefault(step, {})
            node = self._get_writable_child(node, step)

    def apply(self, operation: Operation) -> None:
        """Apply one operation. Raise LookupError with the reason if it fails."""
        verb, path, value, source = operation
        if verb == "test":
            if any(find_mismatches(self.get(path), value)):
                raise LookupError("another value is there")
        elif verb == "remove":
            self._pop(path, "nothing is there")
        elif verb == "replace":
            self._pop(path, "nothing is there yet; `add` sets a value whether or not one is there")
            self._put(path, value)
        elif source is None:
            self._put(path, value)
        elif verb == "move":
            self._put(path, self._pop(source, "nothing is at its `from`"))
        else:
            self._put(path, self._deep_copy(source))

    def _get_writable_child(self, parent: Any, step: str) -> Any:
        """Return a node's child, after replacing it with a copy if the original value still shares it."""
        child = resolve_path(parent, (step,))
        if isinstance(child, dict | list) and id(child) not in self._own_copies:
            child = child.copy()
            parent[step if isinstance(parent, dict) else int(step)] = child
            self._own_copies[id(child)] = child
        return child

    def _get_writable_parent(self, path: Path) -> tuple[Any, str]:
        """Return the container that a path ends in, safe to change, and the path's last step."""
        *above, last = "", *path
        node = self._wrapper
        for step in above:
            node = self._get_writable_child(node, step)
        return node, last

    def _pop(self, path: Path, reason_if_absent: str) -> Any:
        """Remove and return the value at a path. Raise LookupError if there is none."""
        parent, last = self._get_writable_parent(path)
        if resolve_path(parent, (last,)) is ABSENT:
            reason = reason_if_absent if isinstance(parent, dict) else _explain_bad_step(parent, last)
            raise LookupError(reason)
        return parent.pop(last if isinstance(parent, dict) else int(last))

    def _put(self, path: Path, value: Any) -> None:
        """Set an object's member, or insert into an array. Raise LookupError if the path allows neither."""
        parent, last = self._get_writable_parent(path)
        if isinstance(parent, dict):
            parent[last] = value
        elif isinstance(parent, list) and last == "-":
            parent.append(value)
        elif isinstance(parent, list) and _is_position(last, len(parent) + 1):
            parent.insert(int(last), value)
        else:
            raise LookupError(_explain_bad_step(parent, last))

    def _deep_copy(self, source: Path) -> Any:
        """Return a copy of the value at a path. Raise LookupError if it is absent or too much is copied."""
        value = self.get(source)
        if value is ABSENT:
            raise LookupError("nothing is at its `from`")
        text = json.dumps(value)
        self._copied_characters += len(text)
        if self._copied_characters > _MAX_COPIED_CHARACTERS:
            raise LookupError("the copies are larger than any aspect may be")
        return json.loads(text)


def _explain_conflict(failed: Operation, earlier: Sequence[Operation]) -> str | None:
    """Return a message that blames a failed `add` or `remove` on an earlier operation, or None.

    The operation to blame is the last in the same patch that changed that path or one of its parents.
    """
    if failed.verb not in ("add", "remove"):
        return None
    for other in reversed(earlier):
        if other.verb != "test" and failed.path[: len(other.path)] == other.path:
            return (
                f"the earlier {other} leaves no place for it; send the two as separate patches, "
                "which in the SDK takes two builders"
            )
    return None


def _explain_blocked_path(node: Any) -> str:
    """Return the reason why a path cannot lead through a node that is not an object."""
    if isinstance(node, list):
        return (
            "the server cannot remove an element by its position, nor reach into one, and that array has "
            "no keys here; name its keys in `arrayPrimaryKeys`"
        )
    return "its parent is no object"


def _explain_bad_step(parent: Any, step: str) -> str:
    """Return the reason why a path's last step names no place in a parent that is not an object."""
    if isinstance(parent, list):
        return (
            f"`{shorten(step, 200)}` is no position in that array, which has no keys here; "
            "name its keys in `arrayPrimaryKeys`"
        )
    return "its parent is no object"


def _is_position(step: str, limit: int) -> bool:
    """Return whether a step of a path is a whole number below a limit."""
    return step.isascii() and step.isdigit() and len(step) < 10 and int(step) < limit
