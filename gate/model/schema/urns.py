"""Takes URNs apart as the server does, and says why it would not accept one."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import quote_plus

from gate.text import plural

if TYPE_CHECKING:
    from gate.model.schema.types import Aspect, Field, Schema

PREFIX = "urn:li:"
MAX_ENCODED_LENGTH = 512
_REMEMBERED = 2**16  # URNs; bounded, since a schema outlives the files and servers that use it
_BLANKS = "".join(map(chr, range(0x21)))  # what Java trims, which a no-break space is not
_PUNCTUATION = re.compile("[(),]")
_PLAIN_PART = "[^(),]+"
_FLAT_TUPLE = re.compile(r"\([^()]*\)")
_ESCAPES = {"(": "%28", ")": "%29", ",": "%2C"}
_V2_TOKEN = re.compile(r"\[(?:version|type|key)=[^\]]*\]+(?:\.|$)")


def entity_type(urn: str) -> str:
    """Empty for a text that is no URN."""
    return urn[len(PREFIX) :].partition(":")[0] if urn.startswith(PREFIX) else ""


def parts(urn: str) -> list[str]:
    """The parts of the key, still escaped. The ValueError for a malformed URN says what is wrong."""
    if not urn.startswith(PREFIX):
        raise ValueError(f"it does not start with `{PREFIX}`")
    key = urn[len(PREFIX) :].partition(":")[2]
    found = key[1:-1].split(",") if _FLAT_TUPLE.fullmatch(key) else _split(key)
    if "" in found:
        raise ValueError("a part of its key is empty")
    return found


def _split(key: str) -> list[str]:
    depth, start, found = 0, 1, []
    for mark in _PUNCTUATION.finditer(key):
        depth += {"(": 1, ")": -1, ",": 0}[mark[0]]
        if depth < 0:
            break
        if mark[0] == "," and depth == 1:
            found.append(key[start : mark.start()])
            start = mark.end()
    if depth:
        raise ValueError("its parentheses do not pair up")
    return [*found, key[start:].removesuffix(")")] if key.startswith("(") else [key]


def parts_or_none(urn: str, expected_type: str, count: int) -> list[str] | None:
    """The parts of a well-formed URN of that type."""
    try:
        return found if entity_type(urn) == expected_type and len(found := parts(urn)) == count else None
    except ValueError:
        return None


def join(kind: str, *key: str) -> str:
    return f"{PREFIX}{kind}:{key[0]}" if len(key) == 1 else f"{PREFIX}{kind}:({','.join(key)})"


def schema_field(parent: str, field_path: str) -> str:
    return join("schemaField", parent, escape(field_path))


def escape(part: str) -> str:
    return _PUNCTUATION.sub(lambda mark: _ESCAPES[mark[0]], part)


def unescape(part: str) -> str:
    for mark, escaped in _ESCAPES.items():
        part = part.replace(escaped, mark)
    return part


def column_name(field_path: str) -> str:
    """The dotted name in a v1 or v2 path: `[version=2.0].[type=struct].a.[type=int].b` gives `a.b`."""
    return (
        _V2_TOKEN.sub("", field_path).removesuffix(".") if field_path.startswith("[version=") else field_path
    )


class UrnRules:
    """The server's checks. Each gives the reason against a URN, or None, and remembers it."""

    def __init__(self, schema: "Schema") -> None:
        self.schema = schema
        self.as_entity = lru_cache(_REMEMBERED)(self._as_entity)
        self.as_key = lru_cache(_REMEMBERED)(self._as_key)
        self.in_value = lru_cache(_REMEMBERED)(self._in_value)
        self._patterns: dict[str, re.Pattern[str]] = {}

    def ordinary(self, urn: str) -> re.Match[str] | None:
        """The fast path: a match fits its key in every part, and its groups are the key's fields."""
        kind = urn[len(PREFIX) : urn.find(":", len(PREFIX))]
        if kind not in self._patterns:
            if kind not in self.schema.entities:
                return None
            self._patterns[kind] = re.compile(self._pattern(kind, outermost=True))
        return self._patterns[kind].fullmatch(urn)

    def _pattern(self, kind: str, outermost: bool = False) -> str:
        found = []
        for name, field in self.schema.entities[kind].key.type.fields.items():
            part = "|".join(field.type.symbols) if field.type.kind == "enum" else _PLAIN_PART
            if field.type.kind == "urn":
                usual = _allowed(field) or ["dataPlatform" if name == "platform" else "dataset"]
                part = self._pattern(usual[0])
            found.append(f"(?P<{name}>{part})" if outermost else f"(?:{part})")
        return f"{PREFIX}{kind}:" + (found[0] if len(found) == 1 else rf"\({','.join(found)}\)")

    def _in_value(self, urn: str, urn_class: str | None = None) -> str | None:
        """The consumer's check. It looks into the parts only in a field of a class such as DatasetUrn."""
        if self.ordinary(urn) and urn_class in (None, entity_type(urn)):
            return None
        reason = self.as_key(urn)
        if urn_class is None:
            return reason and self._malformed(urn)
        if reason:
            return reason
        if entity_type(urn) != urn_class:
            return f"only a {urn_class} URN may stand here"
        platform = (self.schema.key_of(urn) or {}).get("platform")
        if platform and entity_type(platform) != "dataPlatform":
            return "its platform is not a dataPlatform URN"
        return None

    def _key(self, urn: str) -> tuple["Aspect", list[str]]:
        """The key aspect and the parts for it. The ValueError for a URN that fits no key says why."""
        found, kind = parts(urn), entity_type(urn)
        if not (entity := self.schema.entity(kind)):
            raise ValueError(f"`{kind}` is no entity type{self.schema.hint(kind, self.schema.entities)}")
        fields = entity.key.type.fields
        if len(found) != len(fields):
            counted = plural(len(found), "part")
            raise ValueError(f"it has {counted}, and a {kind} has {len(fields)}: {', '.join(fields)}")
        return entity.key, found

    def _malformed(self, urn: str) -> str | None:
        try:
            self._key(urn)
        except ValueError as error:
            return str(error)
        return None

    def _as_key(self, urn: str) -> str | None:
        """Whether each part is what the key aspect declares."""
        if self.ordinary(urn):
            return None
        try:
            key, found = self._key(urn)
        except ValueError as error:
            return str(error)
        for field, part in zip(key.type.fields.values(), found, strict=True):
            if field.type.kind != "string" and (reason := self._misfit(field, part)):
                return reason
        return None

    def _misfit(self, field: "Field", part: str) -> str | None:
        if field.type.kind == "enum" and part not in field.type.symbols:
            if part.upper() in field.type.symbols:
                return f"its {field.name} `{part}` must be written `{part.upper()}`"
            return f"its {field.name} `{part}` is none of {', '.join(field.type.symbols)}"
        if field.type.kind != "urn":
            return None
        if reason := self._malformed(part):
            return f"its {field.name} `{part}` is no valid URN: {reason}"
        if (allowed := _allowed(field)) and entity_type(part) not in allowed:
            return f"its {field.name} is not a {' or '.join(allowed)} URN"
        return None

    def _as_entity(self, urn: str) -> str | None:
        """The strict check, which a URN must pass for its proposal not to be dropped."""
        if urn != urn.strip(_BLANKS):
            return "it starts or ends with white space"
        if reason := self.as_key(urn):
            return reason
        if "\u241f" in urn:
            return "it holds the reserved character U+241F"
        if (length := _encoded_length(urn)) > MAX_ENCODED_LENGTH and entity_type(urn) != "schemaField":
            return f"URL-encoded it is {length:,} characters long, and the limit is {MAX_ENCODED_LENGTH}"
        if self.ordinary(urn):
            return None
        key, found = self._key(urn)
        if len(found) == 1 and "," in found[0]:
            return "its key holds a raw comma; write `%2C`"
        for name, part in zip(key.type.fields, found, strict=True):
            if _PUNCTUATION.search(part) and not (part.startswith(PREFIX) or "%28" in part or "%29" in part):
                return f"its {name} holds raw parentheses; write `{escape(part)}`"
        return None


def _allowed(field: "Field") -> list[str]:
    return list(field.annotations.get("Relationship", {}).get("entityTypes", ()))


def _encoded_length(urn: str) -> int:
    """As Java's form encoding counts; for a URN that cannot be too long, just its length."""
    if urn.isascii() and 3 * len(urn) <= MAX_ENCODED_LENGTH:
        return len(urn)
    return len(quote_plus(urn, safe="*", errors="replace")) + 2 * urn.count("~")
