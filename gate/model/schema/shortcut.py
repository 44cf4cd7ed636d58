"""The fast path: a check compiled for each type, which passes an ordinary value and explains nothing.

Whatever the server would refuse, change or doubt raises `Unusual`, and is left to a `Walk`. A field's check
is compiled when the field is first met, so a run pays only for the part of the schema that it uses.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gate.model.schema import urns
from gate.model.schema.scalars import INTEGERS, float32, is_whole_text
from gate.model.schema.types import DISCRIMINATOR, SERVER, Aspect, Path, Type

Check = Callable[[Any], Any]  # returns the value itself, unless a subclass rebuilds it
Targets = Mapping[Path, list[str]]  # the entity types that relationships allow, by path below a type

# Keys by which the SDK takes a map for something else.
_TELLING_KEYS = frozenset((DISCRIMINATOR, "costType", "map", "null"))


class Unusual(Exception):
    pass


class Shortcuts(dict[Aspect, Check]):
    """Each aspect's check."""

    def __missing__(self, aspect: Aspect) -> Check:
        targets = {relationship.path: relationship.entity_types for relationship in aspect.relationships}
        return self.setdefault(aspect, self.compile(aspect.type, targets))

    def compile(self, declared: Type, targets: Targets) -> Check:
        declared = declared.present
        if declared.kind == "urn" or () in targets:
            return _urn(declared, targets.get(()))
        match declared.kind:
            case "record" if DISCRIMINATOR not in declared.fields:
                return self._record(declared, targets)
            case "array":
                return _array(self._element(declared.item, _below(targets, "*")))
            case "map":
                return _map(self.compile(declared.item, _below(targets, "*")))
            case "union":
                return self._union(declared, targets)
            case "enum":
                return _one_of(str, frozenset(declared.symbols))
            case "int" | "long":
                return _one_of(int, INTEGERS[declared.kind])
        return _SCALARS.get(declared.kind, _unusual)

    def _element(self, declared: Type, targets: Targets) -> Check:
        return self.compile(declared, targets)

    def _expected(self, record: Type) -> frozenset[str]:
        """The fields without which a value goes to `_complete`."""
        return frozenset(field.name for field in record.required)

    def _complete(self, record: Type, value: dict[str, Any]) -> dict[str, Any]:
        raise Unusual

    def _record(self, record: Type, targets: Targets) -> Check:
        fields, expected = record.fields, self._expected(record)
        checks = _Lazily(fields, lambda name: self.compile(fields[name].type, _below(targets, name)))
        kinds = {name: field.type.present.kind for name, field in fields.items() if (name,) not in targets}
        texts = {name for name, kind in kinds.items() if kind == "string"}
        flags = {name for name, kind in kinds.items() if kind == "boolean"}

        def check(value: Any) -> Any:
            if type(value) is not dict:
                raise Unusual
            result = value
            for name, item in value.items():
                # The two commonest cases cost no call.
                if name in texts:
                    if type(item) is str and item.isascii():
                        continue
                elif type(item) is bool and name in flags:
                    continue
                if (new := checks[name](item)) is not item:
                    result = result | {name: new}
            return result if value.keys() >= expected else self._complete(record, result)

        return check

    def _union(self, union: Type, targets: Targets) -> Check:
        members = union.members
        checks = _Lazily(members, lambda tag: self._member(union, members[tag], _below(targets, tag)))
        return lambda value: self._tagged(checks, value)

    def _member(self, union: Type, member: Type, targets: Targets) -> Check:
        return self.compile(member, targets)

    def _tagged(self, checks: Mapping[str, Check], value: Any) -> Any:
        if type(value) is not dict or len(value) != 1:
            raise Unusual
        ((tag, inner),) = value.items()
        new = checks[tag](inner)
        return value if new is inner else {tag: new}


class _Lazily(dict[str, Check]):
    def __init__(self, known: Iterable[str], compile_one: Callable[[str], Check]) -> None:
        self._known, self._compile = known, compile_one

    def __missing__(self, name: str) -> Check:
        if name not in self._known:
            raise Unusual
        return self.setdefault(name, self._compile(name))


def _below(targets: Targets, step: str) -> Targets:
    return {path[1:]: allowed for path, allowed in targets.items() if path[0] == step}


def _array(check_item: Check) -> Check:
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


def _map(check_item: Check) -> Check:
    def check(value: Any) -> Any:
        if type(value) is not dict:
            raise Unusual
        if not value:
            return value
        keys = "".join(value)
        if keys.startswith(SERVER) or not is_whole_text(keys) or not _TELLING_KEYS.isdisjoint(value):
            raise Unusual
        changes = {key: new for key, item in value.items() if (new := check_item(item)) is not item}
        return value | changes if changes else value

    return check


def _urn(declared: Type, allowed: list[str] | None) -> Check:
    rules, urn_class = declared.schema.urns, declared.urn_entity
    prefixes = tuple(f"{urns.PREFIX}{kind}:" for kind in allowed or ()) or urns.PREFIX

    def check(value: Any) -> Any:
        if type(value) is not str or not value.startswith(prefixes) or not is_whole_text(value):
            raise Unusual
        if rules.in_value(value, urn_class) if urn_class else rules.as_key(value):
            raise Unusual
        return value

    return check


def _one_of(kind: type, allowed: frozenset[str] | range) -> Check:
    return lambda value: value if type(value) is kind and value in allowed else _unusual(value)


def _unusual(_: Any) -> Any:
    raise Unusual


def _text(value: Any) -> Any:
    return value if type(value) is str and (value.isascii() or is_whole_text(value)) else _unusual(value)


def _double(value: Any) -> Any:
    return value if type(value) is float and math.isfinite(value) else _unusual(value)


_SCALARS: dict[str, Check] = {
    "string": _text,
    "bytes": _text,
    "boolean": lambda value: value if type(value) is bool else _unusual(value),
    "double": _double,
    "float": lambda value: value if float32(_double(value)) == value else _unusual(value),
}
