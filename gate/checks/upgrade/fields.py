"""Lists the fields in which two values of an aspect differ, matching array elements by their keys.

This answers "what changed?", for people to read. The two comparisons in `gate.values` answer other questions:
whether two values are equal position by position, and whether one value contains another.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from gate.checks.losses.elements import element_key
from gate.text import compact
from gate.values import ABSENT, is_exact_copy, json_path

_TIME = "timestampMillis"


class Element(NamedTuple):
    """A step into an array, which names an element by its key."""

    field: str | None  # the key field's name; None if the key is a scalar itself, or a position
    key: str  # as JSON
    repeat: int = 0  # how many earlier elements have the same key

    def __str__(self) -> str:
        name = f"{self.field}={self.key}" if self.field else self.key
        return f"[{name}#{self.repeat + 1}]" if self.repeat else f"[{name}]"


Route = tuple[str | Element, ...]  # a path in an aspect's value, as field names and array elements


class FieldChange(NamedTuple):
    """One place at which two values differ, with what each has there."""

    route: Route
    old: Any  # ABSENT where a side lacks it
    new: Any
    reordered: bool = False  # then `old` and `new` list the keys that both arrays have

    @property
    def path(self) -> str:
        """Return the route as text, such as `$.fields[fieldPath="id"].nullable`."""
        return "$" + "".join(map(_format_step, self.route))


@lru_cache(maxsize=1024)  # a release tends to change the same fields in many entities
def _format_step(step: str | Element) -> str:
    """Return one step of a route as text, such as `.fields` or `[fieldPath="id"]`."""
    return str(step) if isinstance(step, Element) else json_path((step,))[1:]


def field_changes(old: Any, new: Any, route: Route = ()) -> Iterator[FieldChange]:
    """Yield each field or element that is added, removed or changed, and each array that is reordered.

    The comparison is type-exact. A field with an empty array or map is the same as an absent field.
    """
    types = {type(old), type(new)} - {type(ABSENT)}
    is_whole_element = bool(route) and isinstance(route[-1], Element) and (old is ABSENT or new is ABSENT)
    if types == {list} and not is_whole_element:
        # Points are matched by time only if the sides share a time. Those of two runs seldom do.
        key_field = _TIME if _point_times(old) & _point_times(new) else None
        yield from _array_changes(index_elements(old, key_field), index_elements(new, key_field), route)
    elif types == {dict} and not is_whole_element and not _changes_union_member(old, new):
        before = {} if old is ABSENT else old
        after = {} if new is ABSENT else new
        yield from _member_changes(before, after, route)
    elif type(old) is not type(new) or old != new:
        yield FieldChange(route, old, new)


def _member_changes(old: dict[Any, Any], new: dict[Any, Any], route: Route) -> Iterator[FieldChange]:
    """Yield the changes in the fields of two records, or in the elements of two indexed arrays."""
    for step in old | new:
        before, after = old.get(step, ABSENT), new.get(step, ABSENT)
        if type(before) is str and type(after) is str:  # most fields, and they need no closer look
            if before != after:
                yield FieldChange((*route, step), before, after)
        elif not is_exact_copy(before, after):
            yield from field_changes(before, after, (*route, step))


def _point_times(array: Any) -> set[str]:
    """Return the times of those elements of an array that are timeseries points."""
    points = [] if array is ABSENT else array
    return {str(point[_TIME]) for point in points if isinstance(point, dict) and _TIME in point}


def _changes_union_member(old: Any, new: Any) -> bool:
    """Return whether two values are different members of a union, which counts as one change.

    A member may be an empty record, as a column's type is. Its name is then all that differs.
    """
    old_names = [] if old is ABSENT else list(old)
    new_names = [] if new is ABSENT else list(new)
    first_names = old_names[:1] + new_names[:1]
    return old_names != new_names and any(name.startswith("com.linkedin.") for name in first_names)


def _array_changes(old: dict[Element, Any], new: dict[Element, Any], route: Route) -> Iterator[FieldChange]:
    """Yield the changes between two arrays, which are given as dicts from element key to element.

    If the elements that both have are in a different order, one more change says so.
    """
    yield from _member_changes(old, new, route)
    if len(old) < 2 or len(new) < 2:
        return
    old_order = [str(step) for step in old if step in new]
    new_order = [str(step) for step in new if step in old]
    if old_order != new_order:
        yield FieldChange(route, old_order, new_order, reordered=True)


def index_elements(array: Any, key_field: str | None = None) -> dict[Element, Any]:
    """Return an array as a dict whose keys are `Element` path steps that identify its elements.

    An element is identified by `key_field` if it has that, or else by a field such as `fieldPath` or by its
    scalar value, or else by its position. Repeated keys are numbered.
    """
    indexed: dict[Element, Any] = {}
    if array is ABSENT:
        return indexed
    seen: dict[tuple[str | None, str], int] = {}
    for position, element in enumerate(array):
        key = _choose_key(element, key_field) or (None, str(position))
        repeat = seen.get(key, 0)
        indexed[Element(*key, repeat)] = element
        seen[key] = repeat + 1
    return indexed


def _choose_key(element: Any, key_field: str | None) -> tuple[str | None, str] | None:
    """Return the field and the JSON value that identify an element, preferring `key_field`, or None."""
    if not isinstance(element, dict):
        return element_key(element)
    if key_field in element:
        return key_field, compact(element[key_field])
    if key := element_key(element):
        return key
    is_union_member = len(element) == 1
    return (None, compact(element)) if is_union_member else None
