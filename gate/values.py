"""Looks into JSON values by path, and compares them by type as well as by value: 1, 1.0 and true differ."""

import json
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import zip_longest
from operator import getitem
from typing import Any, NamedTuple

from gate.text import compact

ABSENT: Any = object()  # stands for a key or an element that is not there, as opposed to a null
AspectKey = tuple[str, str]  # an entity's URN, and the name of an aspect or of a relationship
PathSteps = tuple[str | int, ...]  # the keys and indexes that lead to a place in a JSON value


def json_path(steps: PathSteps) -> str:
    """Format a tuple of keys and indexes as a JSON path for people, such as `$.a[0]["b c"]`."""
    parts = ["$"]
    for step in steps:
        if isinstance(step, str) and step.isidentifier():
            parts.append(f".{step}")
        else:
            parts.append(f"[{json.dumps(step, ensure_ascii=False)}]")
    return "".join(parts)


def split_pointer(pointer: str) -> tuple[str, ...]:
    """Split a JSON Pointer (RFC 6901), such as a patch's path, into its unescaped segments."""
    segments = pointer.split("/")[1:]
    if "~" not in pointer:
        return tuple(segments)
    return tuple(segment.replace("~1", "/").replace("~0", "~") for segment in segments)


def value_at(value: Any, steps: PathSteps) -> Any:
    """Return the item of a nested JSON value that the keys and indexes in `steps` lead to.

    Raise LookupError or TypeError if there is no such item.
    """
    return reduce(getitem, steps, value)


def has_path(value: Any, steps: PathSteps) -> bool:
    """Return whether the keys and indexes in `steps` lead to a non-null item of a nested JSON value."""
    try:
        return value_at(value, steps) is not None
    except (LookupError, TypeError):
        return False


def value_or_none(value: object, *keys: str) -> Any:
    """Return `value[keys[0]][keys[1]]...`, or None if a key is missing or a parent is not a dict."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def values_at(value: Any, path: Sequence[str], at: PathSteps = ()) -> Iterator[tuple[PathSteps, Any]]:
    """Yield each item of a JSON value that the keys in `path` lead to, where `*` means every array index.

    Each comes as a pair: `at` followed by the actual keys and indexes, and the item. A value of another shape
    yields nothing.
    """
    if not path:
        yield at, value
    elif path[0] == "*" and isinstance(value, list):
        for index, item in enumerate(value):
            yield from values_at(item, path[1:], (*at, index))
    elif isinstance(value, dict) and path[0] in value:
        yield from values_at(value[path[0]], path[1:], (*at, path[0]))


def texts_at(value: Any, *path: str) -> list[str]:
    """Return the strings in a JSON value that the keys in `path` lead to, where `*` means any index."""
    return [found for _, found in values_at(value, path) if isinstance(found, str)]


def is_blank(value: Any) -> bool:
    """Return whether a value is a string that is empty or only white space."""
    return isinstance(value, str) and not value.strip()


def is_exact_copy(old: Any, new: Any) -> bool:
    """Return whether two JSON values have the same content, types and order of keys.

    This is far quicker than a search for differences. `==` alone would equate 1, 1.0 and true.
    """
    return bool(old == new) and repr(old) == repr(new)


def format_value(value: Any) -> str:
    """Return a value as compact JSON, or the word "absent" for `ABSENT`."""
    return "absent" if value is ABSENT else compact(value)


@dataclass(frozen=True)
class Difference:
    """Describes in text, ready to be shown, one place at which two JSON values differ."""

    path: str  # such as $.a[0].b
    expected: str | None  # compact JSON; None means absent
    observed: str | None

    @property
    def details(self) -> dict[str, str]:
        """Return this difference as the `path`, `expected` and `observed` keyword arguments for a finding.

        A side that has no value is given as "absent".
        """
        return {
            "path": self.path,
            "expected": self.expected or "absent",
            "observed": self.observed or "absent",
        }


class Mismatch(NamedTuple):
    """Holds one place at which two JSON values differ, and the two raw values. Either may be `ABSENT`."""

    steps: PathSteps
    expected: Any
    observed: Any

    @property
    def difference(self) -> Difference:
        """Convert this mismatch to a `Difference`, with a JSON path string and both values as JSON text."""
        expected = None if self.expected is ABSENT else compact(self.expected)
        observed = None if self.observed is ABSENT else compact(self.observed)
        return Difference(json_path(self.steps), expected, observed)


def find_mismatches(expected: Any, observed: Any, at: PathSteps = ()) -> Iterator[Mismatch]:
    """Compare two JSON values recursively, and yield the path and both values of each innermost difference.

    Arrays are compared index by index. Types count, so 1 differs from 1.0. `at` is put before each path.
    """
    if isinstance(expected, dict) and isinstance(observed, dict):
        for key in sorted(expected.keys() | observed.keys()):
            yield from find_mismatches(expected.get(key, ABSENT), observed.get(key, ABSENT), (*at, key))
    elif isinstance(expected, list) and isinstance(observed, list):
        for index, (one, other) in enumerate(zip_longest(expected, observed, fillvalue=ABSENT)):
            yield from find_mismatches(one, other, (*at, index))
    elif not _is_same_scalar(expected, observed):
        yield Mismatch(at, expected, observed)


def find_differences(expected: Any, observed: Any) -> Iterator[Difference]:
    """Compare two JSON values recursively, and yield a `Difference` for each innermost difference.

    Each has the JSON path and both values as text, ready to be shown.
    """
    return (mismatch.difference for mismatch in find_mismatches(expected, observed))


_IsTolerated = Callable[[Mismatch], object]  # returns something true for a mismatch that does not count


class Superset:
    """Wraps a JSON value that should contain other values, and finds the parts of them that it lacks.

    Each of its arrays is indexed only once, however many values are compared with it.
    """

    def __init__(self, value: Any) -> None:
        self.value = value
        self._indexes: dict[int, _ArrayIndex] = {}  # by the `id` of an array in the value

    def lacks(self, part: Any, is_tolerated: _IsTolerated, units: Iterable[Any] = ()) -> list[Mismatch]:
        """Return a `Mismatch` for each item of the JSON value `part` that the wrapped value does not hold.

        Mismatches that `is_tolerated` accepts are left out. Arrays are compared as sets, and an empty array
        or object in `part` need not be present. `units` are objects within `part`, such as its audit stamps,
        that are first offered to `is_tolerated` whole, before their fields are compared.
        """
        return list(self._find_missing(self.value, part, is_tolerated, set(map(id, units)), ()))

    def _find_missing(
        self, whole: Any, part: Any, is_tolerated: _IsTolerated, unit_ids: Container[int], at: PathSteps
    ) -> Iterator[Mismatch]:
        """Recursively yield a `Mismatch` for each item of the JSON value `part` that `whole` lacks.

        Mismatches that `is_tolerated` accepts are left out. An object whose `id()` is in `unit_ids` is first
        offered to it whole. `at` is the path of both values.
        """
        if whole is ABSENT and part in ([], {}) and not _is_union_member(at):
            return
        if id(part) in unit_ids and is_tolerated(Mismatch(at, part, whole)):
            return
        if isinstance(part, dict) and isinstance(whole, dict):
            for key, item in part.items():
                yield from self._find_missing(
                    whole.get(key, ABSENT), item, is_tolerated, unit_ids, (*at, key)
                )
        elif isinstance(part, list) and isinstance(whole, list):
            yield from self._find_missing_elements(whole, part, is_tolerated, unit_ids, at)
        elif not _is_same_scalar(part, whole):
            mismatch = Mismatch(at, part, whole)
            if not is_tolerated(mismatch):
                yield mismatch

    def _find_missing_elements(
        self,
        whole: list[Any],
        part: list[Any],
        is_tolerated: _IsTolerated,
        unit_ids: Container[int],
        at: PathSteps,
    ) -> Iterator[Mismatch]:
        """Yield a `Mismatch` for each element of the array `part` that has no match anywhere in `whole`.

        A match may have extra fields, and may differ in ways that `is_tolerated` accepts.
        """
        index = self._indexes.get(id(whole))
        if index is None:
            index = self._indexes[id(whole)] = _ArrayIndex(whole)
        for position, element in enumerate(part):
            if compact(element) in index.exact_elements:
                continue
            here = (*at, position)
            for candidate in index.candidates_for(element, unit_ids):
                if not any(self._find_missing(candidate, element, is_tolerated, unit_ids, here)):
                    break
            else:
                yield Mismatch(here, element, ABSENT)


class _ArrayIndex:
    """Indexes an array, so that an element can be looked for without reading all the others."""

    def __init__(self, array: list[Any]) -> None:
        self._array = array
        self.exact_elements = set(map(compact, array))

    def candidates_for(self, element: Any, unit_ids: Container[int]) -> list[Any]:
        """Narrow the array down to the elements that could be a superset of the JSON value `element`.

        A superset must have every string of `element`, so return the elements with its rarest string, or all
        of them if it has none. Strings inside an object whose `id()` is in `unit_ids` are ignored.
        """
        sharing_a_string = (self._by_string[text] for text in _strings_in(element, unit_ids))
        return min(sharing_a_string, key=len, default=self._array)

    @cached_property
    def _by_string(self) -> dict[str, list[Any]]:
        """Map each string value, at any depth of the array, to the array's elements that contain it."""
        elements = defaultdict(list)
        for element in self._array:
            for text in set(_strings_in(element)):
                elements[text].append(element)
        return elements


def _strings_in(value: Any, skipped_ids: Container[int] = ()) -> Iterator[str]:
    """Yield every string value in a JSON value, except in containers whose `id()` is in `skipped_ids`."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict) and id(value) not in skipped_ids:
        items = value.values() if isinstance(value, dict) else value
        for item in items:
            yield from _strings_in(item, skipped_ids)


def _is_union_member(at: PathSteps) -> bool:
    """Return whether the last key of a path starts with `com.linkedin.`, and so names a union's member type.

    Such a key carries meaning even when its value is empty, as with the type of a column.
    """
    return bool(at) and str(at[-1]).startswith("com.linkedin.")


def _is_same_scalar(one: Any, other: Any) -> bool:
    """Return whether two scalars have the same type and value. NaN equals NaN, and 0.0 is not -0.0."""
    if type(one) is not type(other):
        return False
    return repr(one) == repr(other) if type(one) is float else bool(one == other)
