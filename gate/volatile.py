"""Applies the paths that a profile lets differ between two runs of its producer."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from gate.values import split_pointer

# A volatile path starts with an aspect's name, with one of these keys of a proposal, or with `order`.
ENVELOPE_KEYS = ("systemMetadata", "auditHeader", "headers")
ORDER = "order"  # lets the order of the records differ

_Pattern = Sequence[str | None]  # the keys of a volatile path, in which None matches every element or key

_VOLATILE_STEP = r'\.([\w-]+)|\[("(?:[^"\\]|\\.)*")\]|\[\*\]|\.\*'
_VOLATILE_PATH = re.compile(rf"(\w+)((?:{_VOLATILE_STEP})*)")
_FIELD_NAME = re.compile(r"[a-z][A-Za-z0-9]*")


class Volatile:
    """Masks the parts of a proposal that a profile lets differ between two runs of its producer.

    The paths look like `systemMetadata` or `upstreamLineage.upstreams[*].auditStamp.time`.
    """

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = list(paths)
        self._patterns: dict[str, list[_Pattern]] = {}
        for path in self.paths:
            name, pattern = _parse_volatile_path(path)
            self._patterns.setdefault(name, []).append(pattern)

    def __bool__(self) -> bool:
        """Return whether the profile lets anything at all differ between two runs."""
        return bool(self._patterns)

    def __contains__(self, name: str) -> bool:
        """Return whether any path starts with this aspect, envelope key or `order`."""
        return name in self._patterns

    def masked(self, name: str, value: Any) -> Any:
        """Return an aspect's value with null in each field that the profile lets differ between runs.

        `name` is the aspect's name, or a key of the proposal such as `systemMetadata`.
        """
        for pattern in self._patterns.get(name, ()):
            value = _mask(value, pattern)
        return value

    def masked_patch(self, aspect: str, payload: Any) -> Any:
        """Return a PATCH payload with null for each value that the profile lets differ between runs.

        A value is replaced if its operation would write it to a field of `aspect` that is listed as
        `volatile`.
        """
        operations = payload.get("patch") if isinstance(payload, dict) else payload
        if isinstance(operations, list):
            for pattern in self._patterns.get(aspect, ()):
                operations = [_mask_operation(operation, pattern) for operation in operations]
            payload = payload | {"patch": operations} if isinstance(payload, dict) else operations
        return self.masked(aspect, payload)  # a path may also name a place in the patch itself

    def masked_write(self, aspect: str, change_type: str, value: Any) -> Any:
        """Return a proposal's aspect value or PATCH payload, with null in the fields listed as `volatile`.

        Those are the fields that the profile lets differ between runs, such as timestamps.
        """
        return self.masked_patch(aspect, value) if change_type == "PATCH" else self.masked(aspect, value)


def is_field_name(segment: str) -> bool:
    """Return whether a segment of a JSON Patch path is a lowerCamelCase word, and so a field's name.

    The other segments are the keys by which DataHub's patches pick an array's element. Those are URNs and
    enum symbols, which no field resembles.
    """
    return _FIELD_NAME.fullmatch(segment) is not None


def operation_path(operation: Any) -> tuple[str, ...] | None:
    """Return the segments of a patch operation's `path`, or None if the operation is malformed."""
    if not isinstance(operation, dict) or not isinstance(operation.get("path"), str):
        return None
    return split_pointer(operation["path"])


def _parse_volatile_path(path: str) -> tuple[str, _Pattern]:
    """Split an entry of a profile's `volatile` list into its first name and the keys that follow.

    `ownership.owners[*].type` gives `("ownership", ["owners", None, "type"])`, in which None is a wildcard.
    Raise ValueError if the entry is malformed.
    """
    match = _VOLATILE_PATH.fullmatch(path)
    if not match:
        raise ValueError(f"the volatile path `{path}` is not of the form aspect.field[*].field")
    pattern: list[str | None] = []
    for field_name, quoted_key in re.findall(_VOLATILE_STEP, match[2]):
        if quoted_key:
            pattern.append(json.loads(quoted_key))
        else:
            pattern.append(field_name or None)
    return match[1], pattern


def _mask(value: Any, pattern: _Pattern) -> Any:
    """Return a copy of a JSON value with null in place of whatever the keys in `pattern` lead to.

    A None in `pattern` matches every key of an object and every element of an array.
    """
    if not pattern:
        return None
    step, *rest = pattern
    if isinstance(value, dict):
        return {key: _mask(item, rest) if step in (key, None) else item for key, item in value.items()}
    if isinstance(value, list) and step is None:
        return [_mask(item, rest) for item in value]
    return value


def _mask_operation(operation: Any, pattern: _Pattern) -> Any:
    """Return a JSON Patch operation with null for whatever it would write to the field at `pattern`.

    `pattern` is a list of keys within the aspect, with None as a wildcard. An operation that writes
    elsewhere, or has no `value`, is returned unchanged.
    """
    segments = operation_path(operation)
    if segments is None or "value" not in operation:
        return operation
    while segments and pattern:
        step, *pattern = pattern
        if step not in (segments[0], None):
            return operation
        segments = segments[1:]
        # One `[*]` stands for all the keys by which the patch picks an element.
        while step is None and segments and not is_field_name(segments[0]):
            segments = segments[1:]
    return operation | {"value": _mask(operation["value"], pattern)}
