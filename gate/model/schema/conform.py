"""Check an aspect's value against the schema as the server does, and return what it would store."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from gate.findings import Code, Finding
from gate.model.schema import urns
from gate.model.schema.scalars import (
    INTEGERS,
    LONE_SURROGATE,
    is_utf8_encodable,
    to_double,
    to_float32,
    to_int32,
)
from gate.model.schema.shortcut import Shortcuts, Unusual
from gate.model.schema.types import AVRO, DISCRIMINATOR, Aspect, Type, server_name
from gate.model.schema.walk import CURE_UNION, Walk, original_if_unchanged
from gate.values import ABSENT, PathSteps, json_path

_SHORTCUTS = Shortcuts()


class Conformed(NamedTuple):
    """Hold the value that the server would store, and what it would refuse or lose of the given one."""

    value: Any  # as stored; the given object itself if nothing changes
    faults: Sequence[Finding] = ()  # the consumer rejects the whole value for any of these
    losses: Sequence[Finding] = ()  # parts that are stored changed; those only suspect are warnings


def conform(aspect: Aspect, value: Any) -> Conformed:
    """Check an aspect's value against the schema, and return what the server would store, refuse or lose."""
    try:
        return Conformed(_SHORTCUTS[aspect](value))
    except Unusual:
        return conform_slowly(aspect, value)


def conform_slowly(aspect: Aspect, value: Any) -> Conformed:
    """Return the same result as `conform`, without trying the fast path."""
    walk = _ServerWalk()
    stored = walk.read(aspect.type, value)
    walk.check_relationship_targets(aspect, stored)
    return Conformed(stored, walk.faults, walk.losses)


def equal_ignoring_defaults(declared: Type, one: Any, other: Any) -> bool:
    """Return whether two valid values of a type differ at most in which defaults they spell out."""
    declared = declared.present
    if one == other:
        return True
    if type(one) is not type(other):
        return False
    if declared.kind == "array":
        if len(one) != len(other):
            return False
        return all(equal_ignoring_defaults(declared.item, *pair) for pair in zip(one, other, strict=True))
    if declared.kind == "record":
        return all(
            equal_ignoring_defaults(field.type, one.get(name, field.default), other.get(name, field.default))
            for name, field in declared.fields.items()
        )
    if declared.kind not in ("map", "union") or one.keys() != other.keys():
        return False
    if declared.kind == "map":
        return all(equal_ignoring_defaults(declared.item, one[key], other[key]) for key in one)
    return all(equal_ignoring_defaults(declared.members[tag], one[tag], other[tag]) for tag in one)


class _ServerWalk(Walk):
    """Read a value as the server's consumer does, and collect what it would refuse or change."""

    def check_relationship_targets(self, aspect: Aspect, value: Any) -> None:
        """Refuse each relationship target that is not a valid URN of an allowed entity type.

        This applies even where the field is declared as a plain string. A refused path is not also a loss.
        """
        refused = {fault.path for fault in self.faults}
        for relationship in aspect.relationships:
            allowed = relationship.entity_types
            for at, target in relationship.targets.located(value):
                if type(target) is not str:
                    continue
                reason = aspect.type.schema.urns.in_value(target)
                if not reason and allowed and urns.entity_type(target) not in allowed:
                    reason = urns.UrnProblem(
                        f"{relationship.name} leads only to a {' or '.join(allowed)}", urns.CURE_TYPE
                    )
                if reason and json_path(at) not in refused:
                    self._refuse_urn(reason, target, at)
        refused = {fault.path for fault in self.faults}
        self.losses = [loss for loss in self.losses if loss.path not in refused]

    def _read_record(self, record: Type, value: Any, at: PathSteps) -> Any:
        """Return the record without its unknown and null fields. Refuse it if a required field is missing."""
        if type(value) is not dict:
            return self._refuse_type("an object", value, at)
        known = {}
        for name, item in value.items():
            if not (field := record.fields.get(name)):
                self._report_unknown_field(record, name, item, at)
            elif item is not None:
                known[name] = self.read(field.type.present, item, (*at, name))
            elif field.default is not ABSENT:
                self._refuse_type("left out rather than null", None, (*at, name))
        for field in record.required:
            if field.name not in known:
                self._refuse_missing_field(record, field, at)
        return original_if_unchanged(value, known)

    def _read_aliased_union(self, record: Type, value: Any, at: PathSteps) -> Any:
        """Read a union with aliases, which the server spells as an object whose only key is the alias."""
        aliases = [name for name in record.fields if name != DISCRIMINATOR]
        if type(value) is not dict or len(value) != 1 or next(iter(value)) not in aliases:
            return self._refuse_type(f"an object with just one of {', '.join(aliases)}", value, at)
        ((alias, inner),) = value.items()
        return original_if_unchanged(
            value, {alias: self.read(record.fields[alias].type.present, inner, (*at, alias))}
        )

    def _read_map(self, mapping: Type, value: Any, at: PathSteps) -> Any:
        """Check each key and value of a map against the schema, and return the map as it is stored."""
        if type(value) is not dict:
            return self._refuse_type("an object", value, at)
        entries = {
            self._read_string(mapping, key, (*at, key)): self.read(mapping.item, item, (*at, key))
            for key, item in value.items()
        }
        return original_if_unchanged(value, entries)

    def _read_union(self, union: Type, value: Any, at: PathSteps) -> Any:
        """Check a union's value against the schema, and return it as it is stored.

        Refuse it unless it is an object whose only key is the server's name for a member.
        """
        if type(value) is dict and len(value) == 1:
            ((tag, inner),) = value.items()
            if tag in union.members:
                return original_if_unchanged(value, {tag: self.read(union.members[tag], inner, (*at, tag))})
            if tag.startswith(AVRO) and server_name(tag) in union.members:
                message = f"the server does not know a `pegasus2avro` tag; write `{server_name(tag)}`"
                return self._refuse(
                    Code.WRONG_TYPE, message, value, at, cure="Take `pegasus2avro` out of the tag."
                )
        if len(union.members) == 1 and type(value) is str and not isinstance(at[-1], int):
            message = (
                f'the server needs `{at[-1]}` as {{"string": …}}, and the CLI takes that tag off '
                "in an UPSERT; write the tag, and send the value as an UPDATE"
            )
            return self._refuse(
                Code.WRITE_REFUSED, message, value, at, cure="Write the tag, and send the value as an UPDATE."
            )
        return self._refuse(
            Code.WRONG_TYPE,
            self._describe_bad_union(union, list(union.members), value, at),
            value,
            at,
            cure=CURE_UNION,
        )

    def _read_string(self, _: Type, value: Any, at: PathSteps) -> Any:
        """Return the string as it is stored, with each lone surrogate replaced by `?`."""
        if type(value) is not str:
            return self._refuse_type("a string", value, at)
        if is_utf8_encodable(value):
            return value
        message = "the text holds half a surrogate pair, which the server stores as `?`"
        self._report_loss(
            Code.VALUE_LOST,
            message,
            value,
            at,
            cure="Decode the source's text correctly, and cut it only between characters.",
        )
        return LONE_SURROGATE.sub("?", value)

    _read_bytes = _read_string

    def _read_urn(self, declared: Type, value: Any, at: PathSteps) -> Any:
        """Refuse a URN that the consumer rejects, and warn of one that it stores but no entity can have."""
        if type(value) is not str:
            return self._refuse_type("a URN", value, at)
        rules = declared.schema.urns
        if reason := rules.in_value(value, declared.urn_entity):
            self._refuse_urn(reason, value, at)
        elif reason := rules.as_key(value):
            message = f"the server stores this URN, but no entity can have it: {reason}"
            self._report_loss(Code.URN_INVALID, message, value, at, "warning", cure=reason.cure)
        return self._read_string(declared, value, at)

    def _refuse_urn(self, reason: urns.UrnProblem, urn: str, at: PathSteps) -> None:
        self._refuse(Code.URN_INVALID, f"a URN in the value is invalid: {reason}", urn, at, cure=reason.cure)

    def _read_integer(self, declared: Type, value: Any, at: PathSteps) -> Any:
        """Return the number as an int or long field stores it, and report a loss if that changes it."""
        is_number = type(value) is int or (type(value) is float and math.isfinite(value))
        if not is_number or int(value) not in INTEGERS["long"]:
            return self._refuse_type(
                f"an integer of at most {32 if declared.kind == 'int' else 64} bits", value, at
            )
        if type(value) is int and value in INTEGERS[declared.kind]:
            return value
        stored = to_int32(int(value)) if declared.kind == "int" else int(value)
        if stored != value:
            self._report_changed_number(declared, stored, value, at)
        return stored

    def _read_real(self, declared: Type, value: Any, at: PathSteps) -> Any:
        """Return the number as a float or double field stores it, and report a loss if that changes it."""
        if value in ("Infinity", "-Infinity"):  # the server's spelling, which a patched value may hold
            return value
        if type(value) not in (int, float):
            return self._refuse_type("a number", value, at)
        stored = to_double(value) if declared.kind == "double" else to_float32(to_double(value))
        if not math.isfinite(stored):
            self._report_changed_number(declared, stored, value, at)
            return "Infinity" if stored > 0 else "-Infinity"
        if stored != value and (declared.kind == "double" or not stored):  # a float's rounding is expected
            self._report_changed_number(declared, stored, value, at)
        return value if type(value) is float and stored == value else stored

    def _report_changed_number(self, declared: Type, stored: float, value: Any, at: PathSteps) -> None:
        message = f"the field is of the type {declared.kind}, so the server stores this number as {stored}"
        self._report_loss(
            Code.VALUE_LOST,
            message,
            value,
            at,
            cure="Emit a number that fits the field's type, or leave it out.",
        )
