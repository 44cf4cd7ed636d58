"""Check ordinary values quickly, with one function compiled for each type of the schema.

A compiled check is a closure that already knows its type's fields. It tracks no path and builds no message:
if the server would refuse, change or warn of anything in the value, it raises `Unusual`, and the caller reads
the value again with a `Walk`, which explains the problem. So a check may give up on a good value, but must
never pass a bad one. A field's check is compiled when the field is first seen, so a run pays only for the
part of the schema that it uses.

Nearly all real values are ordinary. Without this module and the fast path for a record's envelope, `check`
takes more than twice as long on 15,000 proposals.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gate.model.schema import urns
from gate.model.schema.scalars import INTEGERS, is_utf8_encodable, to_float32
from gate.model.schema.types import DISCRIMINATOR, SERVER, Aspect, Path, Type

Check = Callable[[Any], Any]  # returns the value itself, unless a subclass rebuilds it
Targets = Mapping[Path, list[str]]  # the entity types that relationships allow, by path below a type

# The SDK mistakes a map that has one of these keys for a union.
_UNION_LIKE_KEYS = frozenset((DISCRIMINATOR, "costType", "map", "null"))


class Unusual(Exception):
    """Signal that the fast path cannot vouch for a value, so that the slow path must read it."""


class Shortcuts(dict[Aspect, Check]):
    """Map each aspect to its check, which is compiled on first use."""

    def __missing__(self, aspect: Aspect) -> Check:
        targets = {relationship.path: relationship.entity_types for relationship in aspect.relationships}
        return self.setdefault(aspect, self.compile(aspect.type, targets))

    def compile(self, declared: Type, targets: Targets) -> Check:
        """Build a fast validator for a schema type: it returns a valid value, or raises `Unusual`.

        `Unusual` sends the value to the slow validator. `targets` gives the entity types that relationships
        allow, by path below this type.
        """
        declared = declared.present
        if declared.kind == "urn" or () in targets:
            return _compile_urn(declared, targets.get(()))
        match declared.kind:
            case "record" if DISCRIMINATOR not in declared.fields:
                return self._compile_record(declared, targets)
            case "array":
                return _compile_array(self._compile_element(declared.item, _targets_below(targets, "*")))
            case "map":
                return _compile_map(self.compile(declared.item, _targets_below(targets, "*")))
            case "union":
                return self._compile_union(declared, targets)
            case "enum":
                return _compile_one_of(str, frozenset(declared.symbols))
            case "int" | "long":
                return _compile_one_of(int, INTEGERS[declared.kind])
        return _SCALARS.get(declared.kind, _give_up)

    def _compile_element(self, declared: Type, targets: Targets) -> Check:
        """Build the fast validator for an array's elements. A subclass may treat those specially."""
        return self.compile(declared, targets)

    def _expected_fields(self, record: Type) -> frozenset[str]:
        """Return the names of a record type's required fields.

        A value that lacks one goes to `_fill_missing_fields`. A subclass may expect more fields.
        """
        return frozenset(field.name for field in record.required)

    def _fill_missing_fields(self, record: Type, value: dict[str, Any]) -> dict[str, Any]:
        """Raise `Unusual`, so that the slow validator reads a record which lacks a required field.

        A subclass may fill in defaults instead.
        """
        raise Unusual

    def _compile_record(self, record: Type, targets: Targets) -> Check:
        """Build a fast validator for a record, which raises `Unusual` for a bad, unknown or missing field."""
        fields = record.fields
        expected = self._expected_fields(record)
        checks = _LazyChecks(
            fields, lambda name: self.compile(fields[name].type, _targets_below(targets, name))
        )
        kinds = {name: field.type.present.kind for name, field in fields.items() if (name,) not in targets}
        string_fields = {name for name, kind in kinds.items() if kind == "string"}
        boolean_fields = {name for name, kind in kinds.items() if kind == "boolean"}

        def check(value: Any) -> Any:
            if type(value) is not dict:
                raise Unusual
            result = value
            for name, item in value.items():
                # The two commonest cases cost no call.
                if name in string_fields:
                    if type(item) is str and item.isascii():
                        continue
                elif type(item) is bool and name in boolean_fields:
                    continue
                if (new := checks[name](item)) is not item:
                    result = result | {name: new}
            return result if value.keys() >= expected else self._fill_missing_fields(record, result)

        return check

    def _compile_union(self, union: Type, targets: Targets) -> Check:
        """Build a fast validator for a union's `{tag: inner}`, which uses that of the tagged member."""
        members = union.members
        checks = _LazyChecks(
            members, lambda tag: self._compile_member(union, members[tag], _targets_below(targets, tag))
        )
        return lambda value: self._check_tagged(checks, value)

    def _compile_member(self, union: Type, member: Type, targets: Targets) -> Check:
        """Build the fast validator for one member of a union. A subclass may give up on some members."""
        return self.compile(member, targets)

    def _check_tagged(self, checks: Mapping[str, Check], value: Any) -> Any:
        """Validate a union's `{tag: inner}` with `checks[tag]` and return it, or raise `Unusual`."""
        if type(value) is not dict or len(value) != 1:
            raise Unusual
        ((tag, inner),) = value.items()
        new = checks[tag](inner)
        return value if new is inner else {tag: new}


class _LazyChecks(dict[str, Check]):
    """Map field names or union tags to checks compiled on first use. An unknown name raises `Unusual`."""

    def __init__(self, known: Iterable[str], compile_one: Callable[[str], Check]) -> None:
        self._known, self._compile = known, compile_one

    def __missing__(self, name: str) -> Check:
        if name not in self._known:
            raise Unusual
        return self.setdefault(name, self._compile(name))


def _targets_below(targets: Targets, step: str) -> Targets:
    """Return the entries of `targets` whose path starts with `step`, with that step removed."""
    return {path[1:]: allowed for path, allowed in targets.items() if path[0] == step}


def _compile_array(check_item: Check) -> Check:
    """Build a function that runs `check_item` on each element of a list, and returns the results.

    It copies the list only if an element changes, and raises `Unusual` for anything but a list.
    """

    def check(value: Any) -> Any:
        if type(value) is not list:
            raise Unusual
        result = value
        for index, item in enumerate(value):
            if (new := check_item(item)) is not item:
                if result is value:
                    result = value.copy()
                result[index] = new
        return result

    return check


def _compile_map(check_item: Check) -> Check:
    """Build a function that runs `check_item` on each value of a dict, and returns the resulting dict.

    It raises `Unusual` for anything but a dict, and for keys that the SDK or the server would not keep.
    """

    def check(value: Any) -> Any:
        if type(value) is not dict:
            raise Unusual
        if not value:
            return value
        keys = "".join(value)
        if keys.startswith(SERVER) or not is_utf8_encodable(keys) or not _UNION_LIKE_KEYS.isdisjoint(value):
            raise Unusual
        changes = {}
        for key, item in value.items():
            new = check_item(item)
            if new is not item:
                changes[key] = new
        return value | changes if changes else value

    return check


def _compile_urn(declared: Type, allowed: list[str] | None) -> Check:
    """Build a function that returns a valid URN unchanged, and raises `Unusual` for anything else.

    `allowed` lists the entity types that a relationship permits, if any.
    """
    rules = declared.schema.urns
    urn_class = declared.urn_entity
    prefixes = tuple(f"{urns.PREFIX}{kind}:" for kind in allowed or ()) or urns.PREFIX

    def check(value: Any) -> Any:
        if type(value) is not str or not value.startswith(prefixes) or not is_utf8_encodable(value):
            raise Unusual
        problem = rules.in_value(value, urn_class) if urn_class else rules.as_key(value)
        if problem:
            raise Unusual
        return value

    return check


def _compile_one_of(kind: type, allowed: frozenset[str] | range) -> Check:
    """Build a function that returns an `allowed` value of exactly the type `kind`, or raises `Unusual`."""
    return lambda value: value if type(value) is kind and value in allowed else _give_up(value)


def _give_up(_: Any) -> Any:
    """Raise `Unusual`, from where only an expression can stand."""
    raise Unusual


def _check_text(value: Any) -> Any:
    """Return the value if it is a string that UTF-8 can encode, or else raise `Unusual`."""
    return value if type(value) is str and (value.isascii() or is_utf8_encodable(value)) else _give_up(value)


def _check_double(value: Any) -> Any:
    """Return the value if it is a finite float, or else raise `Unusual`."""
    return value if type(value) is float and math.isfinite(value) else _give_up(value)


_SCALARS: dict[str, Check] = {
    "string": _check_text,
    "bytes": _check_text,
    "boolean": lambda value: value if type(value) is bool else _give_up(value),
    "double": _check_double,
    "float": lambda value: value if to_float32(_check_double(value)) == value else _give_up(value),
}
