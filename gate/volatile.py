"""What a profile lets differ between two runs of its producer."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from gate.values import Steps, json_path

ORDER = "order"
ENVELOPE_KEYS = ("systemMetadata", "auditHeader", "headers")

Pattern = Sequence[str | None]  # None is every element or key

_STEP = r'\.([\w-]+)|\[("(?:[^"\\]|\\.)*")\]|\[\*\]|\.\*'
_PATH = re.compile(rf"(\w+)((?:{_STEP})*)")
# A patch picks an element by one key or more: URNs and enum symbols, which no field's name resembles.
_FIELD_NAME = re.compile(r"[a-z][A-Za-z0-9]*")


class Volatile:
    """Paths such as `systemMetadata`, or `upstreamLineage.upstreams[*].auditStamp.time`."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = list(paths)
        self._patterns: dict[str, list[Pattern]] = {}
        for path in self.paths:
            if not (match := _PATH.fullmatch(path)):
                raise ValueError(f"the volatile path `{path}` is not of the form aspect.field[*].field")
            steps = [json.loads(key) if key else name or None for name, key in re.findall(_STEP, match[2])]
            self._patterns.setdefault(match[1], []).append(steps)

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def __contains__(self, name: str) -> bool:
        return name in self._patterns

    def masked(self, name: str, value: Any) -> Any:
        """The value of that aspect or envelope key, with null at each of its volatile paths."""
        for pattern in self._patterns.get(name, ()):
            value = _masked(value, pattern)
        return value

    def masked_patch(self, aspect: str, payload: Any) -> Any:
        """A patch, with null wherever it would write to a volatile path of its aspect."""
        operations = payload.get("patch") if isinstance(payload, dict) else payload
        if isinstance(operations, list):
            for pattern in self._patterns.get(aspect, ()):
                operations = [_masked_operation(operation, pattern) for operation in operations]
            payload = payload | {"patch": operations} if isinstance(payload, dict) else operations
        return self.masked(aspect, payload)  # a path may also name a place in the patch itself

    def masked_write(self, aspect: str, change_type: str, value: Any) -> Any:
        return self.masked_patch(aspect, value) if change_type == "PATCH" else self.masked(aspect, value)


def path_for(name: str, steps: Steps) -> str:
    """The volatile path that would cover a difference in a whole value."""
    return name + "".join("[*]" if isinstance(step, int) else json_path((step,))[1:] for step in steps)


def path_for_patch(aspect: str, payload: Any, steps: Steps) -> str | None:
    """The same for a difference in a patch. None covers another operation or another target."""
    if steps[:1] == ("patch",):
        payload, steps = payload.get("patch"), steps[1:]
    if steps[1:2] != ("value",) or (pointer := _pointer(payload[steps[0]])) is None:
        return None
    inside = steps[2:]
    target: list[str | int] = []
    for position, segment in enumerate(pointer, 1):
        is_map_key = position == len(pointer) and not inside
        if is_map_key or _FIELD_NAME.fullmatch(segment):
            target.append(segment)
        elif target[-1:] != [0]:
            target.append(0)
    return path_for(aspect, (*target, *inside))


def _masked(value: Any, pattern: Pattern) -> Any:
    if not pattern:
        return None
    step, *rest = pattern
    if isinstance(value, dict):
        return {key: _masked(item, rest) if step in (key, None) else item for key, item in value.items()}
    if isinstance(value, list) and step is None:
        return [_masked(item, rest) for item in value]
    return value


def _masked_operation(operation: Any, pattern: Pattern) -> Any:
    pointer = _pointer(operation)
    if pointer is None or "value" not in operation:
        return operation
    while pointer and pattern:
        step, *pattern = pattern
        segment, *pointer = pointer
        if step not in (segment, None):
            return operation
        while step is None and pointer and not _FIELD_NAME.fullmatch(pointer[0]):
            pointer = pointer[1:]
    return operation | {"value": _masked(operation["value"], pattern)}


def _pointer(operation: Any) -> list[str] | None:
    if not isinstance(operation, dict) or not isinstance(operation.get("path"), str):
        return None
    return [segment.replace("~1", "/").replace("~0", "~") for segment in operation["path"].split("/")[1:]]
