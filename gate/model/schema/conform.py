"""Holds an aspect's value to the schema as the server's consumer does, and gives what would be stored."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from gate.findings import Code, Finding
from gate.model.schema import urns
from gate.model.schema.scalars import INTEGERS, LONE_SURROGATE, double, float32, is_whole_text, wrapped
from gate.model.schema.shortcut import Shortcuts, Unusual
from gate.model.schema.types import AVRO, DISCRIMINATOR, Aspect, Type, server_name
from gate.model.schema.walk import Walk, same_or
from gate.values import ABSENT, Steps, json_path

_SHORTCUTS = Shortcuts()


class Conformed(NamedTuple):
    value: Any  # as stored; the given object itself if nothing changes
    faults: Sequence[Finding] = ()  # for which the consumer throws
    losses: Sequence[Finding] = ()  # what is stored otherwise than stated; a doubt is a warning


def conform(aspect: Aspect, value: Any) -> Conformed:
    try:
        return Conformed(_SHORTCUTS[aspect](value))
    except Unusual:
        return explain(aspect, value)


def explain(aspect: Aspect, value: Any) -> Conformed:
    """The same answer, without the fast path."""
    walk = _Consumer()
    stored = walk.read(aspect.type, value)
    walk.check_targets(aspect, stored)
    return Conformed(stored, walk.faults, walk.losses)


def same(declared: Type, one: Any, other: Any) -> bool:
    """Whether two conforming values differ at most in which defaults they spell out."""
    declared = declared.present
    if one == other or type(one) is not type(other):
        return bool(one == other)
    if declared.kind == "array":
        return len(one) == len(other) and all(
            same(declared.item, *pair) for pair in zip(one, other, strict=True)
        )
    if declared.kind == "record":
        return all(
            same(field.type, one.get(name, field.default), other.get(name, field.default))
            for name, field in declared.fields.items()
        )
    if declared.kind not in ("map", "union") or one.keys() != other.keys():
        return False
    return all(
        same(declared.item if declared.kind == "map" else declared.members[key], one[key], other[key])
        for key in one
    )


class _Consumer(Walk):
    def check_targets(self, aspect: Aspect, value: Any) -> None:
        """A relationship's targets are URNs, even in a field of text, and of the types that it names."""
        refused = {fault.path for fault in self.faults}
        for relationship in aspect.relationships:
            allowed = relationship.entity_types
            for at, target in relationship.targets.located(value):
                if type(target) is not str:
                    continue
                reason = aspect.type.schema.urns.in_value(target)
                if not reason and allowed and urns.entity_type(target) not in allowed:
                    reason = f"{relationship.name} leads only to a {' or '.join(allowed)}"
                if reason and json_path(at) not in refused:
                    self._bad_urn(reason, target, at)
        refused = {fault.path for fault in self.faults}
        self.losses = [loss for loss in self.losses if loss.path not in refused]

    def _record(self, record: Type, value: Any, at: Steps) -> Any:
        if type(value) is not dict:
            return self._wrong("an object", value, at)
        known = {}
        for name, item in value.items():
            if not (field := record.fields.get(name)):
                self._unknown_field(record, name, item, at)
            elif item is not None:
                known[name] = self.read(field.type.present, item, (*at, name))
            elif field.default is not ABSENT:
                self._wrong("left out rather than null", None, (*at, name))
        for field in record.required:
            if field.name not in known:
                self._missing_field(record, field, at)
        return same_or(value, known)

    def _aliased_union(self, record: Type, value: Any, at: Steps) -> Any:
        aliases = [name for name in record.fields if name != DISCRIMINATOR]
        if type(value) is not dict or len(value) != 1 or next(iter(value)) not in aliases:
            return self._wrong(f"an object with just one of {', '.join(aliases)}", value, at)
        ((alias, inner),) = value.items()
        return same_or(value, {alias: self.read(record.fields[alias].type.present, inner, (*at, alias))})

    def _map(self, mapping: Type, value: Any, at: Steps) -> Any:
        if type(value) is not dict:
            return self._wrong("an object", value, at)
        entries = {
            self._string(mapping, key, (*at, key)): self.read(mapping.item, item, (*at, key))
            for key, item in value.items()
        }
        return same_or(value, entries)

    def _union(self, union: Type, value: Any, at: Steps) -> Any:
        if type(value) is dict and len(value) == 1:
            ((tag, inner),) = value.items()
            if tag in union.members:
                return same_or(value, {tag: self.read(union.members[tag], inner, (*at, tag))})
            if tag.startswith(AVRO) and server_name(tag) in union.members:
                message = f"the server does not know a `pegasus2avro` tag; write `{server_name(tag)}`"
                return self._refuse(Code.WRONG_TYPE, message, value, at)
        if len(union.members) == 1 and type(value) is str and not isinstance(at[-1], int):
            message = (
                f'the server needs `{at[-1]}` as {{"string": …}}, and the CLI takes that tag off '
                "in an UPSERT; write the tag, and send the value as an UPDATE"
            )
            return self._refuse(Code.WRITE_REFUSED, message, value, at)
        return self._refuse(
            Code.WRONG_TYPE, self._no_member(union, list(union.members), value, at), value, at
        )

    def _string(self, _: Type, value: Any, at: Steps) -> Any:
        if type(value) is not str:
            return self._wrong("a string", value, at)
        if is_whole_text(value):
            return value
        message = "the text holds half a surrogate pair, which the server stores as `?`"
        self._lose(Code.VALUE_LOST, message, value, at)
        return LONE_SURROGATE.sub("?", value)

    _bytes = _string

    def _urn(self, declared: Type, value: Any, at: Steps) -> Any:
        if type(value) is not str:
            return self._wrong("a URN", value, at)
        rules = declared.schema.urns
        if reason := rules.in_value(value, declared.urn_entity):
            self._bad_urn(reason, value, at)
        elif reason := rules.as_key(value):
            message = f"the server stores this URN, but no entity can have it: {reason}"
            self._lose(Code.URN_INVALID, message, value, at, "warning")
        return self._string(declared, value, at)

    def _bad_urn(self, reason: str, urn: str, at: Steps) -> None:
        self._refuse(Code.URN_INVALID, f"a URN in the value is invalid: {reason}", urn, at)

    def _integer(self, declared: Type, value: Any, at: Steps) -> Any:
        is_number = type(value) is int or (type(value) is float and math.isfinite(value))
        if not is_number or int(value) not in INTEGERS["long"]:
            return self._wrong(
                f"an integer of at most {32 if declared.kind == 'int' else 64} bits", value, at
            )
        if type(value) is int and value in INTEGERS[declared.kind]:
            return value
        stored = wrapped(int(value)) if declared.kind == "int" else int(value)
        if stored != value:
            self._number_lost(declared, stored, value, at)
        return stored

    def _real(self, declared: Type, value: Any, at: Steps) -> Any:
        if value in ("Infinity", "-Infinity"):  # the server's own spelling, as a patch meets it
            return value
        if type(value) not in (int, float):
            return self._wrong("a number", value, at)
        stored = double(value) if declared.kind == "double" else float32(double(value))
        if not math.isfinite(stored):
            self._number_lost(declared, stored, value, at)
            return "Infinity" if stored > 0 else "-Infinity"
        if stored != value and (declared.kind == "double" or not stored):  # a float's rounding is expected
            self._number_lost(declared, stored, value, at)
        return value if type(value) is float and stored == value else stored

    def _number_lost(self, declared: Type, stored: float, value: Any, at: Steps) -> None:
        message = f"the field is of the type {declared.kind}, so the server stores this number as {stored}"
        self._lose(Code.VALUE_LOST, message, value, at)
