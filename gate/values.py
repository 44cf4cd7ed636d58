"""Compares JSON values type-exactly: 1, 1.0 and true all differ."""

import json
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import zip_longest
from operator import getitem
from typing import Any, NamedTuple

from gate.text import compact

ABSENT: Any = object()
AspectKey = tuple[str, str]  # an entity's URN, and the name of an aspect or of a relationship
Steps = tuple[str | int, ...]


@dataclass(frozen=True)
class Difference:
    path: str  # such as $.a[0].b
    expected: str | None  # compact JSON; None means absent
    observed: str | None

    @property
    def details(self) -> dict[str, str]:
        """For a finding, with an absent side spelt out."""
        return {
            "path": self.path,
            "expected": self.expected or "absent",
            "observed": self.observed or "absent",
        }


class Mismatch(NamedTuple):
    steps: Steps
    expected: Any
    observed: Any

    @property
    def difference(self) -> Difference:
        expected, observed = (None if side is ABSENT else compact(side) for side in self[1:])
        return Difference(json_path(self.steps), expected, observed)


Excuse = Callable[[Mismatch], object]


def shown(value: Any) -> str:
    return "absent" if value is ABSENT else compact(value)


def json_path(steps: Steps) -> str:
    return "$" + "".join(
        f".{step}"
        if isinstance(step, str) and step.isidentifier()
        else f"[{json.dumps(step, ensure_ascii=False)}]"
        for step in steps
    )


def differences(expected: Any, observed: Any) -> Iterator[Difference]:
    return (mismatch.difference for mismatch in mismatches(expected, observed))


def mismatches(expected: Any, observed: Any, at: Steps = ()) -> Iterator[Mismatch]:
    if isinstance(expected, dict) and isinstance(observed, dict):
        for key in sorted(expected.keys() | observed.keys()):
            yield from mismatches(expected.get(key, ABSENT), observed.get(key, ABSENT), (*at, key))
    elif isinstance(expected, list) and isinstance(observed, list):
        for index, (one, other) in enumerate(zip_longest(expected, observed, fillvalue=ABSENT)):
            yield from mismatches(one, other, (*at, index))
    elif not _same_scalar(expected, observed):
        yield Mismatch(at, expected, observed)


class Whole:
    """A value against which many parts can be held, at the cost of reading each of its arrays once."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self._arrays: dict[int, _Elements] = {}  # by the identity of an array in the value

    def lacks(self, part: Any, excuse: Excuse, units: Iterable[Any] = ()) -> list[Mismatch]:
        """What `part` states and this does not hold. Arrays count as sets, and empty ones state nothing.

        `units` are objects within `part` that `excuse` may excuse whole, such as its audit stamps.
        """
        return list(self._missing(self.value, part, excuse, set(map(id, units)), ()))

    def _missing(
        self, whole: Any, part: Any, excuse: Excuse, units: Container[int], at: Steps
    ) -> Iterator[Mismatch]:
        if whole is ABSENT and part in ([], {}) and not _is_union_member(at):
            return
        if id(part) in units and excuse(Mismatch(at, part, whole)):
            return
        if isinstance(part, dict) and isinstance(whole, dict):
            for key, item in part.items():
                yield from self._missing(whole.get(key, ABSENT), item, excuse, units, (*at, key))
        elif isinstance(part, list) and isinstance(whole, list):
            held = self._arrays.get(id(whole)) or self._arrays.setdefault(id(whole), _Elements(whole))
            for index, element in enumerate(part):
                here = (*at, index)
                if compact(element) not in held.exactly and all(
                    any(self._missing(candidate, element, excuse, units, here))
                    for candidate in held.like(element, units)
                ):
                    yield Mismatch(here, element, ABSENT)
        elif not _same_scalar(part, whole) and not excuse(mismatch := Mismatch(at, part, whole)):
            yield mismatch


def values_at(value: Any, path: Sequence[str], at: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    """Whatever stands at a path in which `*` is any index. A value of another shape gives nothing."""
    if not path:
        yield at, value
    elif path[0] == "*" and isinstance(value, list):
        for index, item in enumerate(value):
            yield from values_at(item, path[1:], (*at, index))
    elif isinstance(value, dict) and path[0] in value:
        yield from values_at(value[path[0]], path[1:], (*at, path[0]))


def is_blank(value: Any) -> bool:
    return isinstance(value, str) and not value.strip()


def value_at(value: Any, steps: Steps) -> Any:
    return reduce(getitem, steps, value)


def value_or_none(value: object, *keys: str) -> Any:
    """Return what stands under these nested keys, or None if a key is missing or a parent is no object."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def split_pointer(pointer: str) -> tuple[str, ...]:
    """Split a JSON Pointer (RFC 6901), such as a patch's path, into its unescaped segments."""
    segments = pointer.split("/")[1:]
    if "~" not in pointer:
        return tuple(segments)
    return tuple(segment.replace("~1", "/").replace("~0", "~") for segment in segments)


def has_path(value: Any, steps: Steps) -> bool:
    try:
        return value_at(value, steps) is not None
    except (LookupError, TypeError):
        return False


def texts_at(value: Any, *path: str) -> list[str]:
    return [found for _, found in values_at(value, path) if isinstance(found, str)]


def _is_union_member(at: Steps) -> bool:
    """Its tag says something even of an empty record, such as a column's type."""
    return bool(at) and str(at[-1]).startswith("com.linkedin.")


def _same_scalar(one: Any, other: Any) -> bool:
    return type(one) is type(other) and (repr(one) == repr(other) if type(one) is float else one == other)


class _Elements:
    def __init__(self, array: list[Any]) -> None:
        self._array = array
        self.exactly = set(map(compact, array))

    def like(self, element: Any, units: Container[int]) -> list[Any]:
        """An element can only be held by one with all its texts; these have the rarest."""
        return min((self._holders[text] for text in _texts(element, units)), key=len, default=self._array)

    @cached_property
    def _holders(self) -> dict[str, list[Any]]:
        holders = defaultdict(list)
        for candidate in self._array:
            for text in set(_texts(candidate)):
                holders[text].append(candidate)
        return holders


def _texts(value: Any, skipped: Container[int] = ()) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict) and id(value) not in skipped:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item, skipped)
