"""The fields in which two values of an aspect differ. Array elements are matched by their keys."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from gate.checks.losses.elements import identity
from gate.text import compact
from gate.values import ABSENT, json_path

_TIME = "timestampMillis"


class Element(NamedTuple):
    """A step into an array."""

    field: str | None  # the key's; None for a scalar or a place
    key: str  # as JSON
    repeat: int = 0  # how many earlier elements have the same key

    def __str__(self) -> str:
        name = f"{self.field}={self.key}" if self.field else self.key
        return f"[{name}#{self.repeat + 1}]" if self.repeat else f"[{name}]"


Route = tuple[str | Element, ...]


class FieldChange(NamedTuple):
    route: Route
    old: Any  # ABSENT where a side lacks it
    new: Any
    reordered: bool = False  # then `old` and `new` list the keys that both arrays have

    @property
    def path(self) -> str:
        """Such as `$.fields[fieldPath="id"].nullable`."""
        steps = (str(step) if isinstance(step, Element) else json_path((step,))[1:] for step in self.route)
        return "$" + "".join(steps)


def field_changes(old: Any, new: Any, route: Route = ()) -> Iterator[FieldChange]:
    """Type-exact. A field that holds an empty array or map differs in nothing from an absent one."""
    kinds = {type(side) for side in (old, new) if side is not ABSENT}
    is_whole_element = bool(route) and isinstance(route[-1], Element) and (old is ABSENT or new is ABSENT)
    if kinds == {list} and not is_whole_element:
        key = _TIME if _times(old) & _times(new) else None
        yield from _array_changes(elements(old, key), elements(new, key), route)
    elif kinds == {dict} and not is_whole_element and not _swaps_member(old, new):
        before, after = {} if old is ABSENT else old, {} if new is ABSENT else new
        for name in before | after:
            yield from field_changes(before.get(name, ABSENT), after.get(name, ABSENT), (*route, name))
    elif type(old) is not type(new) or old != new:
        yield FieldChange(route, old, new)


def _times(array: Any) -> set[str]:
    """Points go by their times only if the sides share one; those of two runs seldom do."""
    points = [] if array is ABSENT else array
    return {str(point[_TIME]) for point in points if isinstance(point, dict) and _TIME in point}


def _swaps_member(old: Any, new: Any) -> bool:
    """A union's member may be an empty record, as a column's type is: then its name is the value."""
    names = [list(side) if side is not ABSENT else [] for side in (old, new)]
    return names[0] != names[1] and any(each and each[0].startswith("com.linkedin.") for each in names)


def _array_changes(old: dict[Element, Any], new: dict[Element, Any], route: Route) -> Iterator[FieldChange]:
    for step in old | new:
        yield from field_changes(old.get(step, ABSENT), new.get(step, ABSENT), (*route, step))
    before, after = ([str(step) for step in side if step in old and step in new] for side in (old, new))
    if before != after:
        yield FieldChange(route, before, after, reordered=True)


def elements(array: Any, key: str | None = None) -> dict[Element, Any]:
    """Each element by the step that leads to it: its `key` field, its own identity, or else its place."""
    seen: Counter[tuple[str | None, str]] = Counter()
    found = {}
    for place, element in enumerate([] if array is ABSENT else array):
        name = _name(element, key) or (None, str(place))
        found[Element(*name, seen[name])] = element
        seen[name] += 1
    return found


def _name(element: Any, key: str | None) -> tuple[str | None, str] | None:
    if not isinstance(element, dict):
        return identity(element)
    if key in element:
        return key, compact(element[key])
    is_union_member = len(element) == 1
    return identity(element) or ((None, compact(element)) if is_union_member else None)
