"""The values that a later write changes. Unlike those that it leaves out or blanks, they are not lost."""

from collections.abc import Container
from typing import Any

from gate._analysis.elements import successors
from gate._schema.types import Aspect, Type
from gate._values import ABSENT, Mismatch, Steps, has_path, is_blank


class Updates:
    """Compares what an earlier write stated with the aspect's final value.

    `given` is the last whole write as its sender spelt it, or None if patches followed it. `stamps` holds the
    ids of the earlier value's audit stamps, which have a rule of their own.
    """

    def __init__(self, aspect: Aspect, earlier: Any, final: Any, given: Any, stamps: Container[int]) -> None:
        self._type, self._given, self._stamps = aspect.type, given, stamps
        # A state moves on, but two names or two parents for one entity may well be a collision.
        self.contradictions: list[Mismatch] = []
        self.applied = self._apply(aspect.type, earlier, final, (), ())  # `earlier`, with every update made

    def _apply(self, declared: Type | None, old: Any, new: Any, old_at: Steps, new_at: Steps) -> Any:
        if declared is None or new is ABSENT or id(old) in self._stamps:
            return old
        if isinstance(old, list) and isinstance(new, list):
            return self._apply_to_elements(declared, old, new, old_at, new_at)
        if isinstance(old, dict) and isinstance(new, dict):
            if declared.kind == "union" and old.keys() != new.keys():  # such as a column's type
                return new
            return {
                name: self._apply(
                    declared.at((name,)), part, new.get(name, ABSENT), (*old_at, name), (*new_at, name)
                )
                for name, part in old.items()
            }
        if old == new or is_blank(old) or is_blank(new) or self._is_filled_in(new, new_at):
            return old
        if declared.kind in ("string", "urn") and self._is_field(old_at):
            self.contradictions.append(Mismatch(old_at, old, new))
        return new

    def _apply_to_elements(
        self, declared: Type, old: list[Any], new: list[Any], old_at: Steps, new_at: Steps
    ) -> list[Any]:
        element_type = declared.at((0,))
        if element_type and element_type.kind == "union" and max(len(old), len(new)) > 1:
            return old  # each of several values is an element, while a property's only value is its state
        places = {id(element): place for place, element in enumerate(new)}
        return [
            self._apply(element_type, element, successor, (*old_at, place), (*new_at, places[id(successor)]))
            if successor is not ABSENT
            else element
            for place, (element, successor) in enumerate(zip(old, successors(old, new), strict=True))
        ]

    def _is_filled_in(self, new: Any, steps: Steps) -> bool:
        """Whether the later write leaves the field out, so that only its default stands there."""
        if self._given is None or new != self._type.default_at(steps):
            return False
        return not has_path(self._given, steps)

    def _is_field(self, steps: Steps) -> bool:
        """Whether the schema declares this place, which it does not for a custom property."""
        holder = self._type.at(steps[:-1])
        return holder is not None and holder.kind == "record"
