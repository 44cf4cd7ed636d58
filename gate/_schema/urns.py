"""Takes URNs apart as the server does, and says why it would not accept one."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import starmap
from urllib.parse import quote_plus

from gate._schema.types import Field, Schema
from gate._text import did_you_mean, plural

PREFIX = "urn:li:"
MAX_ENCODED_LENGTH = 512
_PUNCTUATION = re.compile("[(),]")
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

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._entities = {name.lower(): entity for name, entity in schema.entities.items()}
        self.as_entity = cache(self._as_entity)
        self.as_key = cache(self._as_key)
        self._malformed = cache(self._why_malformed)
        self.suggest_type = cache(lambda name: did_you_mean(name, schema.entities))

    def in_value(self, urn: str, urn_class: str | None = None) -> str | None:
        """The consumer's check. It looks into the parts only in a field of a class such as DatasetUrn."""
        reason = self.as_key(urn)
        if urn_class is None:
            return reason and self._malformed(urn)
        return reason or (None if entity_type(urn) == urn_class else f"only a {urn_class} URN may stand here")

    def _key(self, urn: str) -> Iterator[tuple[Field, str]]:
        """Each part with its field. The ValueError for a URN that fits no key says why."""
        found, kind = parts(urn), entity_type(urn)
        if not (entity := self._entities.get(kind.lower())):
            raise ValueError(f"`{kind}` is no entity type{self.suggest_type(kind)}")
        fields = entity.key.type.fields
        if len(found) != len(fields):
            counted = plural(len(found), "part")
            raise ValueError(f"it has {counted}, and a {kind} has {len(fields)}: {', '.join(fields)}")
        return zip(fields.values(), found, strict=True)

    def _why_malformed(self, urn: str) -> str | None:
        try:
            self._key(urn)
        except ValueError as error:
            return str(error)
        return None

    def _as_key(self, urn: str) -> str | None:
        """Whether each part is what the key aspect declares."""
        try:
            return next(filter(None, starmap(self._misfit, self._key(urn))), None)
        except ValueError as error:
            return str(error)

    def _misfit(self, field: Field, part: str) -> str | None:
        if field.type.kind == "enum" and part not in field.type.symbols:
            if part.upper() in field.type.symbols:
                return f"its {field.name} `{part}` must be written `{part.upper()}`"
            return f"its {field.name} `{part}` is none of {', '.join(field.type.symbols)}"
        if field.type.kind != "urn":
            return None
        if reason := self._malformed(part):
            return f"its {field.name} `{part}` is no valid URN: {reason}"
        wanted = {"platform": "dataPlatform", "flow": "dataFlow"}.get(field.name)
        return f"its {field.name} is not a {wanted} URN" if wanted and wanted != entity_type(part) else None

    def _as_entity(self, urn: str) -> str | None:
        """The strict check, which a URN must pass for its proposal not to be dropped."""
        if urn != urn.strip():
            return "it starts or ends with white space"
        if reason := self.as_key(urn):
            return reason
        if "\u241f" in urn:
            return "it holds the reserved character U+241F"
        if entity_type(urn) != "schemaField" and (length := _encoded_length(urn)) > MAX_ENCODED_LENGTH:
            return f"URL-encoded it is {length:,} characters long, and the limit is {MAX_ENCODED_LENGTH}"
        key = list(self._key(urn))
        if len(key) == 1 and "," in key[0][1]:
            return "its key holds a raw comma; write `%2C`"
        for field, part in key:
            exempt = part.startswith(PREFIX) or "%28" in part or "%29" in part
            if not exempt and _PUNCTUATION.search(part):
                return f"its {field.name} holds raw parentheses; write `{escape(part)}`"
        return None


def _encoded_length(urn: str) -> int:
    """As Java's form encoding counts; for a URN that cannot be too long, just its length."""
    if urn.isascii() and 3 * len(urn) <= MAX_ENCODED_LENGTH:
        return len(urn)
    return len(quote_plus(urn, safe="*", errors="replace")) + 2 * urn.count("~")
