"""The values that a later write changes. Unlike those that it leaves out or blanks, they are not lost."""

from typing import Any, NamedTuple

from gate.checks.losses.elements import Successors
from gate.model.schema.types import Aspect, Type
from gate.values import Mismatch, PathSteps, has_path, is_blank

STAMPS = ("AuditStamp", "TimeStamp")  # records that only say when something happened, and through whom


class Updated(NamedTuple):
    value: Any  # the earlier value, with every update made in it
    # The names, texts and references among the updates. A state moves on, but two names or two parents
    # for one entity may well be a collision.
    contradictions: list[Mismatch]


class Updates:
    """An aspect's final value, from which to update what earlier writes stated.

    `given` is the last whole write as its sender spelt it, or None if patches followed it.
    """

    def __init__(self, aspect: Aspect, final: Any, given: Any) -> None:
        self._type, self._final, self._given = aspect.type, final, given
        self._arrays: dict[PathSteps, Successors] = {}  # by their place in the final value

    def of(self, earlier: Any) -> Updated:
        contradictions: list[Mismatch] = []
        return Updated(self._apply(self._type, earlier, self._final, (), (), contradictions), contradictions)

    def _apply(
        self,
        declared: Type | None,
        old: Any,
        new: Any,
        old_at: PathSteps,
        new_at: PathSteps,
        noted: list[Mismatch],
    ) -> Any:
        if declared is None or declared.short_name in STAMPS:  # which have their own rule
            return old
        if isinstance(old, list) and isinstance(new, list):
            item, updated = declared.at((0,)), list(old)
            for before, after in enumerate(self._places(item, old, new, new_at)):
                if after is not None:
                    at = (*old_at, before), (*new_at, after)
                    updated[before] = self._apply(item, old[before], new[after], *at, noted)
            return updated
        if isinstance(old, dict) and isinstance(new, dict):
            if declared.kind == "union" and old.keys() != new.keys():  # such as a column's type
                return new
            fields = dict(old)
            for name in filter(new.__contains__, old):
                at = (*old_at, name), (*new_at, name)
                fields[name] = self._apply(declared.at((name,)), old[name], new[name], *at, noted)
            return fields
        if old == new or is_blank(old) or is_blank(new) or self._is_filled_in(new, new_at):
            return old
        if declared.kind in ("string", "urn") and self._is_field(old_at):
            noted.append(Mismatch(old_at, old, new))
        return new

    def _places(
        self, item: Type | None, old: list[Any], new: list[Any], new_at: PathSteps
    ) -> list[int | None]:
        if item and item.kind == "union" and max(len(old), len(new)) > 1:
            return []  # each of several values is an element, while a property's only value is its state
        if new_at not in self._arrays:
            self._arrays[new_at] = Successors(new)
        return self._arrays[new_at].places_of(old)

    def _is_filled_in(self, new: Any, steps: PathSteps) -> bool:
        """Whether the later write leaves the field out, so that only its default stands there."""
        if self._given is None or new != self._type.default_at(steps):
            return False
        return not has_path(self._given, steps)

    def _is_field(self, steps: PathSteps) -> bool:
        """Whether the schema declares this place, which it does not for a custom property."""
        holder = self._type.at(steps[:-1])
        return holder is not None and holder.kind == "record"
