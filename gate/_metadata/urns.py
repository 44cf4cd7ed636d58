"""Takes URNs apart as the server does, and says why it would not accept one."""

import re
from functools import cache
from urllib.parse import quote_plus

from gate._metadata.model import Field, Model
from gate._text import did_you_mean, plural

PREFIX = "urn:li:"
MAX_ENCODED_LENGTH = 512
_MAX_NESTING = 20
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

    def __init__(self, model: Model) -> None:
        self.model = model
        self._entities = {name.lower(): entity for name, entity in model.entities.items()}
        self.as_entity = cache(self._as_entity)
        self.in_value = cache(self._in_value)
        self.suggest_type = cache(lambda name: did_you_mean(name, model.entities))

    def _in_value(self, urn: str) -> str | None:
        """The consumer's looser check: the URN parses and fits the key of a known type."""
        if urn.count(PREFIX) > _MAX_NESTING:
            return f"it holds more than {_MAX_NESTING} other URNs"
        try:
            found = parts(urn)
        except ValueError as error:
            return str(error)
        kind = entity_type(urn)
        if not (entity := self._entities.get(kind.lower())):
            return f"`{kind}` is no entity type{self.suggest_type(kind)}"
        fields = entity.key.type.fields
        if len(found) != len(fields):
            return f"it has {plural(len(found), 'part')}, and a {kind} has {len(fields)}: {', '.join(fields)}"
        return next(filter(None, map(self._misfit, fields.values(), found)), None)

    def _misfit(self, field: Field, part: str) -> str | None:
        if field.type.kind == "enum" and part.upper() not in field.type.symbols:
            return f"its {field.name} `{part}` is none of {', '.join(field.type.symbols)}"
        if field.type.kind != "urn":
            return None
        if reason := self.in_value(part):
            return f"its {field.name} `{part}` is no valid URN: {reason}"
        wanted = {"platform": "dataPlatform", "flow": "dataFlow"}.get(field.name)
        return f"its {field.name} is not a {wanted} URN" if wanted and wanted != entity_type(part) else None

    def _as_entity(self, urn: str) -> str | None:
        """The strict check, which a URN must pass for its proposal not to be dropped."""
        if urn != urn.strip():
            return "it starts or ends with white space"
        if reason := self.in_value(urn):
            return reason
        if "\u241f" in urn:
            return "it holds the reserved character U+241F"
        kind, found = entity_type(urn), parts(urn)
        if kind != "schemaField" and (length := _encoded_length(urn)) > MAX_ENCODED_LENGTH:
            return f"URL-encoded it is {length:,} characters long, and the limit is {MAX_ENCODED_LENGTH}"
        if len(found) == 1 and "," in found[0]:
            return "its key holds a raw comma; write `%2C`"
        for field, part in zip(self._entities[kind.lower()].key.type.fields.values(), found, strict=True):
            if field.type.kind == "enum" and part not in field.type.symbols:
                return f"its {field.name} `{part}` must be written `{part.upper()}`"
            exempt = part.startswith(PREFIX) or "%28" in part or "%29" in part
            if not exempt and _PUNCTUATION.search(part):
                return f"its {field.name} holds raw parentheses; write `{escape(part)}`"
        return None


def _encoded_length(urn: str) -> int:
    """As Java's form encoding counts; for a URN that cannot be too long, just its length."""
    if urn.isascii() and 3 * len(urn) <= MAX_ENCODED_LENGTH:
        return len(urn)
    return len(quote_plus(urn, safe="*", errors="replace")) + 2 * urn.count("~")
