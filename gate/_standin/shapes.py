"""The types of DataHub's model, and what GMS makes of a value of each."""

import math
from array import array
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from .errors import Invalid

Value = dict[str, Any]
Steps = tuple[str, ...]  # Field names and union members; "*" is every item of an array or map.


def values_at(value: Any, steps: Steps) -> list[Any]:
    found = [value]
    for step in steps:
        if step == "*":
            found = [item for each in found for item in (each.values() if isinstance(each, dict) else each)]
        else:
            found = [each[step] for each in found if step in each]
        if not found:
            break
    return found


def _mismatch(value: object, wanted: str) -> Invalid:
    return Invalid(f"{value!r:.200} cannot be coerced to {wanted}")


class Shape:
    def conform(self, value: Any) -> Any:
        """The value as it is stored: unknown fields removed, numbers coerced. Raises Invalid."""
        raise NotImplementedError

    def same(self, one: Any, other: Any) -> bool:
        """Whether two conforming values differ at most in which defaults they spell out."""
        return bool(one == other)

    def members(self) -> Mapping[str, "Shape"]:
        return {}


@dataclass
class Plain(Shape):
    name: str
    python_type: type

    def conform(self, value: Any) -> Any:
        if type(value) is not self.python_type:
            raise _mismatch(value, self.name)
        return value


@dataclass
class UrnText(Shape):
    """`check` gives a URN's entity type. `entity_type`, lower case, is set for classes like DatasetUrn."""

    check: Callable[[str], str]
    entity_type: str

    def conform(self, value: Any) -> Any:
        if type(value) is not str:
            raise _mismatch(value, "Urn")
        found = self.check(value)
        if self.entity_type and found.lower() != self.entity_type:
            raise Invalid(f"Provided urn {value} is invalid: its entity type should be {self.entity_type}")
        return value


@dataclass
class Integer(Shape):
    bits: int

    def conform(self, value: Any) -> Any:
        if type(value) is not int and not (type(value) is float and math.isfinite(value)):
            raise _mismatch(value, f"a {self.bits}-bit integer")
        half = 1 << (self.bits - 1)
        return (int(value) + half) % (2 * half) - half


@dataclass
class Real(Shape):
    bits: int

    def conform(self, value: Any) -> Any:
        if type(value) not in (int, float) and value not in ("Infinity", "-Infinity"):
            raise _mismatch(value, f"a {self.bits}-bit float")
        try:
            number = float(value) if self.bits == 64 else _single_precision(float(value))
        except OverflowError:
            number = math.inf if value > 0 else -math.inf
        return number if math.isfinite(number) else "Infinity" if number > 0 else "-Infinity"


def _single_precision(number: float) -> float:
    """The shortest decimal that names the same 32-bit float, which is what Java prints."""
    (exact,) = array("f", [number])
    candidates = (float(f"{exact:.{digits}g}") for digits in range(1, 10))
    return next(short for short in candidates if array("f", [short])[0] == exact)


@dataclass
class Enum(Shape):
    symbols: frozenset[str]

    def conform(self, value: Any) -> Any:
        if type(value) is not str or value not in self.symbols:
            raise Invalid(f"{value!r:.200} is not an enum symbol")
        return value


@dataclass
class Array(Shape):
    item: Shape

    def conform(self, value: Any) -> Any:
        if type(value) is not list:
            raise _mismatch(value, "an array")
        items: list[Any] = []
        try:
            for item in value:
                items.append(self.item.conform(item))
        except Invalid as error:
            raise error.within(len(items)) from None
        return items

    def same(self, one: Any, other: Any) -> bool:
        return len(one) == len(other) and all(map(self.item.same, one, other))

    def members(self) -> Mapping[str, Shape]:
        return {"*": self.item}


@dataclass
class Map(Shape):
    item: Shape

    def conform(self, value: Any) -> Any:
        if type(value) is not dict:
            raise _mismatch(value, "a map")
        entries = {}
        try:
            for key, item in value.items():
                entries[key] = self.item.conform(item)
        except Invalid as error:
            raise error.within(key) from None
        return entries

    def same(self, one: Any, other: Any) -> bool:
        return one.keys() == other.keys() and all(self.item.same(one[key], other[key]) for key in one)

    def members(self) -> Mapping[str, Shape]:
        return {"*": self.item}


@dataclass
class Union(Shape):
    choices: dict[str, Shape]

    def conform(self, value: Any) -> Any:
        if type(value) is not dict or len(value) != 1 or not value.keys() <= self.choices.keys():
            raise _mismatch(value, f"a union of {', '.join(self.choices)}")
        ((member, inner),) = value.items()
        try:
            return {member: self.choices[member].conform(inner)}
        except Invalid as error:
            raise error.within(member) from None

    def same(self, one: Any, other: Any) -> bool:
        # Avro writes a union's default without its member's name, so it may not be a dict.
        if type(one) is not dict or type(other) is not dict or one.keys() != other.keys():
            return False
        return all(self.choices[member].same(one[member], other[member]) for member in one)

    def members(self) -> Mapping[str, Shape]:
        return self.choices


@dataclass(eq=False, repr=False)
class Record(Shape):
    """`declarations` holds each field as the schema states it, with its default and annotations."""

    fields: dict[str, Shape] = field(default_factory=dict)
    declarations: dict[str, Value] = field(default_factory=dict)
    required: set[str] = field(default_factory=set)

    def conform(self, value: Any) -> Any:
        if type(value) is not dict:
            raise _mismatch(value, "a record")
        fields, known = self.fields, {}
        try:
            for name, item in value.items():
                if name in fields:
                    known[name] = fields[name].conform(item)
        except Invalid as error:
            raise error.within(name) from None
        if not known.keys() >= self.required:
            missing = min(self.required - known.keys())
            raise Invalid("field is required but not found and has no default value", f"/{missing}")
        return known

    def same(self, one: Any, other: Any) -> bool:
        if one == other:
            return True
        for name, shape in self.fields.items():
            default = self.declarations[name].get("default")
            mine, theirs = one.get(name, default), other.get(name, default)
            if mine != theirs and (mine is None or theirs is None or not shape.same(mine, theirs)):
                return False
        return True

    def members(self) -> Mapping[str, Shape]:
        return self.fields


def annotations(
    shape: Shape, name: str, steps: Steps = (), above: tuple[Record, ...] = ()
) -> Iterator[tuple[Steps, Shape, Value]]:
    """Every field under `shape` that has the annotation `name`, outer fields first."""
    if isinstance(shape, Record):
        if shape in above:
            return
        above = (*above, shape)
        for step, declaration in shape.declarations.items():
            if name in declaration:
                yield (*steps, step), shape.fields[step], declaration[name]
    for step, member in shape.members().items():
        yield from annotations(member, name, (*steps, step), above)
