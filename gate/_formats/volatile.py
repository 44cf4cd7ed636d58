"""What a profile lets differ between two runs of its producer."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

ORDER = "order"
ENVELOPE_KEYS = ("systemMetadata", "auditHeader", "headers")

_STEP = r'\.([\w-]+)|\[("(?:[^"\\]|\\.)*")\]|\[\*\]|\.\*'
_PATH = re.compile(rf"(\w+)((?:{_STEP})*)")


class Volatile:
    """Paths such as `systemMetadata`, or `upstreamLineage.upstreams[*].auditStamp.time`."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths: dict[str, list[list[str | None]]] = {}
        for path in paths:
            if not (match := _PATH.fullmatch(path)):
                raise ValueError(f"the volatile path `{path}` is not of the form aspect.field[*].field")
            steps = [json.loads(key) if key else name or None for name, key in re.findall(_STEP, match[2])]
            self._paths.setdefault(match[1], []).append(steps)

    def __bool__(self) -> bool:
        return bool(self._paths)

    def __contains__(self, name: str) -> bool:
        return name in self._paths

    def masked(self, name: str, value: Any) -> Any:
        """The value of that aspect or envelope key, with null at each of its volatile paths."""
        for steps in self._paths.get(name, ()):
            value = _masked(value, steps)
        return value


def path_for(name: str, json_path: str) -> str:
    """The volatile path that would cover a difference."""
    return name + re.sub(r'("(?:[^"\\]|\\.)*")|\[\d+\]', lambda match: match[1] or "[*]", json_path[1:])


def _masked(value: Any, steps: Sequence[str | None]) -> Any:
    if not steps:
        return None
    step, *rest = steps
    if isinstance(value, dict):
        return {key: _masked(item, rest) if step in (key, None) else item for key, item in value.items()}
    if isinstance(value, list) and step is None:
        return [_masked(item, rest) for item in value]
    return value
