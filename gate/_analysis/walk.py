"""Holds a value to its type, and works out what becomes of it on the way to storage.

A value that travels unchanged is returned itself, not copied, which keeps large files cheap.
"""

import enum
import math
import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from gate._analysis.rewrites import Rewrite, float32
from gate._codes import Code, Finding, Severity
from gate._schema.types import Field, Type
from gate._schema.urns import UrnRules
from gate._text import compact, did_you_mean, shorten
from gate._values import ABSENT, Steps, json_path

SHAPE_CODES = (Code.WRONG_TYPE, Code.MISSING_FIELD)
LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_SERVER, _AVRO = "com.linkedin.", "com.linkedin.pegasus2avro."
_DISCRIMINATOR = "fieldDiscriminator"
_BITS = {"int": 32, "long": 64}


class Route(enum.Enum):
    """How a value reaches the server, which decides the forms it may take."""

    PROPOSAL = enum.auto()  # the CLI drops nulls, then rebuilds it from the schema
    SNAPSHOT = enum.auto()  # the CLI rebuilds it from Avro's JSON form, as it does every envelope
    VERBATIM = enum.auto()  # the CLI forwards it, so it must be in the server's form already


class Walk:
    """One way of reading values. Findings and rewrites gather here until the caller takes them."""

    def __init__(self, urns: UrnRules, route: Route, trial: bool = False) -> None:
        self.urns, self.route = urns, route
        self.findings: list[Finding] = []
        self.rewrites: Counter[Rewrite] = Counter()
        self._verbatim = route is Route.VERBATIM
        self._trial = trial  # only asks whether the SDK would validate a value
        self._untagged = int(trial)  # untagged unions above; the SDK validates all that is below one

    def read(self, declared: Type, value: Any, at: Steps = ()) -> Any:
        return _READERS[declared.kind](self, declared, value, at)

    def member(self, union: Type, value: Any, at: Steps) -> tuple[Type | None, Any]:
        """The member of a union that the value will be taken for, and the value without its tag."""
        tag, inner = self._tagged(value)
        if member := union.members.get(tag):
            return member, inner
        if self._verbatim or (tag.startswith(_SERVER) and not self._trial):
            self._unknown_member(union, value, at)
            return None, value
        if member := next((member for member in union.members.values() if self._fits(member, value)), None):
            self.rewrites[Rewrite.UNION_FORM] += 1
        else:
            self._unknown_member(union, value, at)
        return member, value

    def _report(self, code: Code, message: str, at: Steps, value: Any, severity: Severity = "error") -> Any:
        observed = None if value is ABSENT else shorten(compact(value), 600)
        self.findings.append(Finding(code, message, severity, path=json_path(at), observed=observed))
        return value

    def _wrong(self, wanted: str, value: Any, at: Steps) -> Any:
        subject = next((f"`{step}`" for step in reversed(at) if isinstance(step, str)), "the value")
        subject = f"each element of {subject}" if at and isinstance(at[-1], int) else subject
        return self._report(Code.WRONG_TYPE, f"{subject} must be {wanted}", at, value)

    def _record(self, record: Type, value: Any, at: Steps) -> Any:
        if type(value) is not dict:
            return self._wrong("an object", value, at)
        fields = record.fields
        if _DISCRIMINATOR in fields:
            return self._aliased_union(record, value, at)
        changes = {}
        for name, item in value.items():
            field = fields.get(name)
            if item is None:
                changes[name] = self._null(field, (*at, name))
            elif field is None:
                message = f"{_short(record.name)} has no field `{name}`{_nearest(name, tuple(fields))}"
                self._report(Code.UNKNOWN_FIELD, message, (*at, name), item)
                changes[name] = ABSENT
            elif type(item) is str and field.type.present.kind == "string" and item.isascii():
                continue  # by far the commonest case
            elif (sent := self.read(field.type, item, (*at, name))) is not item:
                changes[name] = sent
        for field in record.always_sent:
            if value.get(field.name) is not None:
                continue
            if field.default is ABSENT:
                message = f"{_short(record.name)} requires `{field.name}`"
                self._report(Code.MISSING_FIELD, message, (*at, field.name), ABSENT)
            elif not self._verbatim:
                self.rewrites[Rewrite.DEFAULT_FILLED] += 1
                changes[field.name] = field.default
        return _changed(value, changes)

    def _null(self, field: Field | None, at: Steps) -> Any:
        if field and field.default is not ABSENT and not self._takes_null(field.type):
            self._wrong("left out rather than null", None, at)
        self.rewrites[Rewrite.NULL_DROPPED] += not self._verbatim
        return ABSENT

    def _takes_null(self, declared: Type) -> bool:
        if self.route is not Route.SNAPSHOT:
            return self.route is Route.PROPOSAL
        scalar = declared.kind not in ("record", "array", "map")
        return declared.kind in ("optional", "null") or (scalar and not self._untagged)

    def _aliased_union(self, record: Type, value: dict[str, Any], at: Steps) -> Any:
        """Avro spells it as a record with a discriminator; the server, as an object with one key."""
        given = {name: item for name, item in value.items() if item is not None and name != _DISCRIMINATOR}
        aliases = [name for name in record.fields if name != _DISCRIMINATOR]
        chosen = next(iter(given), "")
        if self.route is Route.SNAPSHOT or (self.route is Route.PROPOSAL and len(value) > 1):
            proper = value.get(_DISCRIMINATOR) == chosen
        else:
            proper = len(value) == 1
        if not proper or len(given) != 1 or chosen not in aliases:
            named = f", named by `{_DISCRIMINATOR}`" if self.route is Route.SNAPSHOT else ""
            return self._wrong(f"an object with just one of {', '.join(aliases)}{named}", value, at)
        self.rewrites[Rewrite.UNION_FORM] += len(value) > 1
        return {chosen: self.read(record.fields[chosen].type, given[chosen], (*at, chosen))}

    def _array(self, array: Type, value: Any, at: Steps) -> Any:
        if type(value) is not list:
            return self._wrong("an array", value, at)
        sent = [self.read(array.item, item, (*at, index)) for index, item in enumerate(value)]
        return value if all(new is old for new, old in zip(sent, value, strict=True)) else sent

    def _map(self, mapping: Type, value: Any, at: Steps) -> Any:
        if type(value) is not dict:
            return self._wrong("an object", value, at)
        changes = {}
        for key, item in value.items():
            if item is None and self.route is Route.PROPOSAL:
                self.rewrites[Rewrite.NULL_DROPPED] += 1
                changes[key] = ABSENT
            elif (sent := self.read(mapping.item, item, (*at, key))) is not item:
                changes[key] = sent
        sent = _changed(value, changes)
        if _DISCRIMINATOR in sent and not self._verbatim:
            message = (
                f"the CLI takes a map with the key `{_DISCRIMINATOR}` for a union, and drops its entries"
            )
            self._report(Code.VALUE_LOST, message, at, value)
        elif self.route is Route.SNAPSHOT and len(sent) == 1 and next(iter(sent)).startswith(_AVRO):
            self._report(
                Code.VALUE_LOST, "the CLI takes this map for a union, and renames its key", at, value
            )
        return sent

    def _optional(self, optional: Type, value: Any, at: Steps) -> Any:
        if type(value) is dict and not self._verbatim:
            tag, inner = self._tagged(value)
            if tag == optional.item.name:
                self.rewrites[Rewrite.UNION_FORM] += 1
                return self.read(optional.item, inner, at)
            if tag == "null":
                self._report(
                    Code.VALUE_LOST, "the CLI takes the lone key `null` for no value at all", at, value
                )
        self._untagged += 1
        sent = self.read(optional.item, value, at)
        self._untagged -= 1
        return sent

    def _union(self, union: Type, value: Any, at: Steps) -> Any:
        member, inner = self.member(union, value, at)
        if member is None:
            return value
        sent = self.read(member, inner, at if inner is value else (*at, member.name))
        tag = member.name
        if member.kind != "record" and not self._verbatim:  # the SDK forgets the tag, and guesses again
            tag = next((name for name, m in reversed(union.members.items()) if self._fits(m, inner)), tag)
        if inner is not value and tag not in value:
            self.rewrites[Rewrite.UNION_NAMESPACE if tag == member.name else Rewrite.UNION_FORM] += 1
        return value if inner is not value and len(value) == 1 and value.get(tag) is sent else {tag: sent}

    def _tagged(self, value: Any) -> tuple[str, Any]:
        """The tag, in the server's spelling, and what it wraps. No tag if the value has not one key."""
        if type(value) is dict and len(value) > 1 and self.route is Route.PROPOSAL:
            value = {key: item for key, item in value.items() if item is not None}
        if type(value) is not dict or len(value) != 1:
            return "", value
        ((tag, inner),) = value.items()
        if self.route is Route.SNAPSHOT and tag.startswith(_SERVER):
            return tag.replace(_AVRO, _SERVER, 1) if tag.startswith(_AVRO) else f"{tag}?", inner
        return tag, inner

    def _fits(self, member: Type, value: Any) -> bool:
        trial = Walk(self.urns, self.route, trial=True)
        trial.read(member, value)
        return not any(finding.code in SHAPE_CODES for finding in trial.findings)

    def _unknown_member(self, union: Type, value: Any, at: Steps) -> None:
        namespace = _AVRO if self.route is Route.SNAPSHOT else _SERVER
        tags = [tag.replace(_SERVER, namespace, 1) for tag in union.members]
        hint = _nearest(next(iter(value)), tuple(tags)) if type(value) is dict and value else ""
        self._wrong(
            f"an object whose one key names a member of its union{hint or f', such as `{tags[0]}`'}",
            value,
            at,
        )

    def _enum(self, declared: Type, value: Any, at: Steps) -> Any:
        if type(value) is str and value in declared.symbols:
            return value
        hint = _nearest(value, tuple(declared.symbols)) if type(value) is str else ""
        return self._wrong(f"one of {shorten(', '.join(declared.symbols), 400)}{hint}", value, at)

    def _string(self, declared: Type, value: Any, at: Steps) -> Any:
        if type(value) is not str:
            return self._wrong("a string", value, at)
        if not value.isascii() and LONE_SURROGATE.search(value):
            if declared.kind == "bytes" and not self._verbatim:
                return self._wrong("text that UTF-8 can encode", value, at)
            message = "the text holds half a surrogate pair, which UTF-8 storage cannot keep"
            self._report(Code.VALUE_LOST, message, at, value, "warning")
        return value

    def _urn(self, declared: Type, value: Any, at: Steps) -> Any:
        if type(value) is not str:
            return self._wrong("a URN", value, at)
        if reason := self.urns.in_value(value, declared.urn_entity):
            self._report(Code.URN_INVALID, f"the server refuses a URN in the value: {reason}", at, value)
        elif reason := self.urns.as_key(value):
            message = f"the server stores this URN, but no entity can have it: {reason}"
            self._report(Code.URN_INVALID, message, at, value, "warning")
        return self._string(declared, value, at)

    def _boolean(self, _: Type, value: Any, at: Steps) -> Any:
        return value if type(value) is bool else self._wrong("true or false", value, at)

    def _integer(self, declared: Type, value: Any, at: Steps) -> Any:
        bits = _BITS[declared.kind]
        whole = type(value) is int or (self._verbatim and type(value) is float and value.is_integer())
        if whole and -(2 ** (bits - 1)) <= value < 2 ** (bits - 1):
            return value
        return self._wrong(f"an integer of at most {bits} bits", value, at)

    def _real(self, declared: Type, value: Any, at: Steps) -> Any:
        if type(value) not in (int, float):
            return self._wrong("a number", value, at)
        if type(value) is float and not math.isfinite(value):
            message = "JSON has no NaN or infinity, so the server cannot read this payload"
            return self._report(Code.WRITE_REFUSED, message, at, value)
        if declared.kind == "float":
            fits = math.isfinite(float32(value))
        else:
            fits = type(value) is float or (abs(value) < 2**1023 and float(value) == value)
        message = f"the field is a {declared.kind}, which cannot hold this number"
        return value if fits else self._report(Code.VALUE_LOST, message, at, value)


_READERS: dict[str, Callable[[Walk, Type, Any, Steps], Any]] = {
    "record": Walk._record,
    "array": Walk._array,
    "map": Walk._map,
    "optional": Walk._optional,
    "union": Walk._union,
    "enum": Walk._enum,
    "urn": Walk._urn,
    "boolean": Walk._boolean,
    **dict.fromkeys(("string", "bytes", "fixed"), Walk._string),
    **dict.fromkeys(("int", "long"), Walk._integer),
    **dict.fromkeys(("float", "double"), Walk._real),
    "null": lambda walk, _, value, at: walk._wrong("null", value, at),
}


def _changed(value: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return {key: item for key, item in (value | changes).items() if item is not ABSENT} if changes else value


def _short(name: str) -> str:
    return name.rpartition(".")[2]


@lru_cache(1024)  # one misspelling tends to be in every record
def _nearest(name: str, known: tuple[str, ...]) -> str:
    return did_you_mean(name, known)
