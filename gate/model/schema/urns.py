"""Parse URNs as the server does, and say why it would not accept one."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import quote_plus

from gate.text import plural

if TYPE_CHECKING:
    from gate.model.schema.types import Aspect, Field, Schema

PREFIX = "urn:li:"
MAX_ENCODED_LENGTH = 512
_CACHED_URNS = 2**16  # bounded, since a schema outlives the files and servers that use it
_BLANKS = "".join(map(chr, range(0x21)))  # what Java trims; it keeps a no-break space
_PUNCTUATION = re.compile("[(),]")
_PLAIN_PART = "[^(),]+"
_FLAT_TUPLE = re.compile(r"\([^()]*\)")
_ESCAPES = {"(": "%28", ")": "%29", ",": "%2C"}
_CURE_ESCAPE = "Write `(`, `)` and `,` inside a name as `%28`, `%29` and `%2C`."
CURE_TYPE = "Name an entity of the type that this place takes."
_V2_TOKEN = re.compile(r"\[(?:version|type|key)=[^\]]*\]+(?:\.|$)")


class UrnProblem(str):
    """The reason why a URN is invalid, as a clause for a message, with the cure for that reason."""

    cure: str

    def __new__(cls, reason: str, cure: str) -> "UrnProblem":
        problem = super().__new__(cls, reason)
        problem.cure = cure
        return problem


class _MalformedUrn(ValueError):
    """Says that a URN cannot be split into the parts of its key."""

    def __init__(self, reason: str, cure: str) -> None:
        super().__init__(reason)
        self.problem = UrnProblem(reason, cure)


def entity_type(urn: str) -> str:
    """Return the entity type in a URN, or an empty string if the text is not a URN."""
    return urn[len(PREFIX) :].partition(":")[0] if urn.startswith(PREFIX) else ""


def parts(urn: str) -> list[str]:
    """Split a URN's key into its parts, still escaped. Raise ValueError if the URN is malformed."""
    if not urn.startswith(PREFIX):
        raise _MalformedUrn(f"it does not start with `{PREFIX}`", "Write the whole URN, not only the name.")
    key = urn[len(PREFIX) :].partition(":")[2]
    found = key[1:-1].split(",") if _FLAT_TUPLE.fullmatch(key) else _split_nested_key(key)
    if "" in found:
        raise _MalformedUrn("a part of its key is empty", "Find out why that part is empty, and fill it in.")
    return found


def _split_nested_key(key: str) -> list[str]:
    """Split a key at its top-level commas, leaving nested URNs whole. A key that is no tuple is one part."""
    depth = 0
    start = 1  # past the opening parenthesis
    found = []
    for mark in _PUNCTUATION.finditer(key):
        depth += {"(": 1, ")": -1, ",": 0}[mark[0]]
        if depth < 0:
            break
        if mark[0] == "," and depth == 1:
            found.append(key[start : mark.start()])
            start = mark.end()
    if depth:
        raise _MalformedUrn("its parentheses do not pair up", _CURE_ESCAPE)
    return [*found, key[start:].removesuffix(")")] if key.startswith("(") else [key]


def parts_or_none(urn: str, expected_type: str, count: int) -> list[str] | None:
    """Return the key's parts if the URN is well formed, of the expected type and has `count` parts."""
    if entity_type(urn) != expected_type:
        return None
    try:
        found = parts(urn)
    except ValueError:
        return None
    return found if len(found) == count else None


def join(kind: str, *key: str) -> str:
    """Build a URN from an entity type and the parts of its key, which must already be escaped."""
    return f"{PREFIX}{kind}:{key[0]}" if len(key) == 1 else f"{PREFIX}{kind}:({','.join(key)})"


def schema_field(parent: str, field_path: str) -> str:
    """Build the URN of the column with this field path in the entity `parent`."""
    return join("schemaField", parent, escape(field_path))


def escape(part: str) -> str:
    """Percent-encode the parentheses and commas in one part of a key."""
    return _PUNCTUATION.sub(lambda mark: _ESCAPES[mark[0]], part)


def unescape(part: str) -> str:
    """Decode the percent-encoded parentheses and commas in one part of a key."""
    for mark, escaped in _ESCAPES.items():
        part = part.replace(escaped, mark)
    return part


def column_name(field_path: str) -> str:
    """Return the dotted column name in a v1 or v2 field path.

    For example, `[version=2.0].[type=struct].a.[type=int].b` gives `a.b`.
    """
    if not field_path.startswith("[version="):
        return field_path
    return _V2_TOKEN.sub("", field_path).removesuffix(".")


class UrnRules:
    """Check URNs as the server does, at its three levels of strictness.

    Each check returns the reason why the URN fails, or None if it passes, and caches its answer:

    - `in_value` is for a URN inside an aspect's value, and is the most lenient.
    - `as_key` also requires each part to have the type that the entity's key aspect declares.
    - `as_entity` is for the URN that a proposal writes to, and is the strictest.
    """

    def __init__(self, schema: "Schema") -> None:
        self.schema = schema
        self.as_entity = lru_cache(_CACHED_URNS)(self._check_as_entity)
        self.as_key = lru_cache(_CACHED_URNS)(self._check_as_key)
        self.in_value = lru_cache(_CACHED_URNS)(self._check_in_value)
        self._patterns: dict[str, re.Pattern[str]] = {}

    def ordinary(self, urn: str) -> re.Match[str] | None:
        """Match a plainly valid URN in one step. The groups of the match are the fields of its key.

        This is the fast path. One regular expression for each entity type, built from its key aspect, matches
        the URNs whose parts hold no stray punctuation and whose nested URNs are of the usual type. No match
        proves nothing: the caller then takes the URN apart. Without it `check` is about a fifth slower.
        """
        kind = urn[len(PREFIX) : urn.find(":", len(PREFIX))]
        if kind not in self._patterns:
            if kind not in self.schema.entities:
                return None
            self._patterns[kind] = re.compile(self._build_pattern(kind, outermost=True))
        return self._patterns[kind].fullmatch(urn)

    def _build_pattern(self, kind: str, outermost: bool = False) -> str:
        """Build the pattern for ordinary URNs of an entity type. Only the outermost has groups."""
        found = []
        for name, field in self.schema.entities[kind].key.type.fields.items():
            part = "|".join(field.type.symbols) if field.type.kind == "enum" else _PLAIN_PART
            if field.type.kind == "urn":
                usual = _allowed_entity_types(field) or ["dataPlatform" if name == "platform" else "dataset"]
                part = self._build_pattern(usual[0])
            found.append(f"(?P<{name}>{part})" if outermost else f"(?:{part})")
        return f"{PREFIX}{kind}:" + (found[0] if len(found) == 1 else rf"\({','.join(found)}\)")

    def _check_in_value(self, urn: str, urn_class: str | None = None) -> UrnProblem | None:
        """Return why the consumer refuses this URN inside a value, or None.

        It checks the types of the parts only in a field of a class such as DatasetUrn, given as `urn_class`.
        """
        if self.ordinary(urn) and urn_class in (None, entity_type(urn)):
            return None
        reason = self.as_key(urn)
        if urn_class is None:
            return self._check_shape(urn) if reason else None
        if reason:
            return reason
        if entity_type(urn) != urn_class:
            return UrnProblem(f"only a {urn_class} URN may stand here", CURE_TYPE)
        platform = (self.schema.key_of(urn) or {}).get("platform")
        if platform and entity_type(platform) != "dataPlatform":
            return UrnProblem(
                "its platform is not a dataPlatform URN", "Write the platform as `urn:li:dataPlatform:NAME`."
            )
        return None

    def _split_by_key(self, urn: str) -> tuple["Aspect", list[str]]:
        """Return the URN's key aspect and its parts. Raise ValueError, with the reason, if it fits no key."""
        found = parts(urn)
        kind = entity_type(urn)
        if not (entity := self.schema.entity(kind)):
            raise _MalformedUrn(
                f"`{kind}` is no entity type{self.schema.hint(kind, self.schema.entities)}",
                "Use an entity type that this release of DataHub has.",
            )
        fields = entity.key.type.fields
        if len(found) != len(fields):
            counted = plural(len(found), "part")
            cure = "Give the URN every part of its key."
            if len(found) > len(fields):
                cure = "Drop the extra part, or write a comma inside a name as `%2C`."
            raise _MalformedUrn(
                f"it has {counted}, and a {kind} has {len(fields)}: {', '.join(fields)}", cure
            )
        return entity.key, found

    def _check_shape(self, urn: str) -> UrnProblem | None:
        """Return why the URN is not of a known entity type with the right number of parts, or None."""
        try:
            self._split_by_key(urn)
        except _MalformedUrn as error:
            return error.problem
        return None

    def _check_as_key(self, urn: str) -> UrnProblem | None:
        """Return why the URN's parts are not of the types that its key aspect declares, or None."""
        if self.ordinary(urn):
            return None
        try:
            key, found = self._split_by_key(urn)
        except _MalformedUrn as error:
            return error.problem
        for field, part in zip(key.type.fields.values(), found, strict=True):
            if reason := self._check_part(field, part):
                return reason
        return None

    def _check_part(self, field: "Field", part: str) -> UrnProblem | None:
        """Return why one part of a key is not the enum symbol or the URN that its field requires, or None."""
        if field.type.kind == "enum" and part not in field.type.symbols:
            if part.upper() in field.type.symbols:
                return UrnProblem(
                    f"its {field.name} `{part}` must be written `{part.upper()}`",
                    f"Write the URN's {field.name} in capitals.",
                )
            return UrnProblem(
                f"its {field.name} `{part}` is none of {', '.join(field.type.symbols)}",
                f"Use one of those values as the URN's {field.name}.",
            )
        if field.type.kind != "urn":
            return None
        if reason := self._check_shape(part):
            return UrnProblem(f"its {field.name} `{part}` is no valid URN: {reason}", reason.cure)
        allowed = _allowed_entity_types(field)
        if allowed and entity_type(part) not in allowed:
            return UrnProblem(f"its {field.name} is not a {' or '.join(allowed)} URN", CURE_TYPE)
        return None

    def _check_as_entity(self, urn: str) -> UrnProblem | None:
        """Return why the server drops a proposal that writes to this URN, or None."""
        if urn != urn.strip(_BLANKS):
            return UrnProblem("it starts or ends with white space", "Strip the white space from the URN.")
        if reason := self.as_key(urn):
            return reason
        if "\u241f" in urn:
            return UrnProblem(
                "it holds the reserved character U+241F", "Take that character out of the name."
            )
        length = _encoded_length(urn)
        if length > MAX_ENCODED_LENGTH and entity_type(urn) != "schemaField":
            return UrnProblem(
                f"URL-encoded it is {length:,} characters long, and the limit is {MAX_ENCODED_LENGTH}",
                "Shorten the entity's id, for example to a hash of it.",
            )
        if self.ordinary(urn):
            return None
        key, found = self._split_by_key(urn)
        if len(found) == 1 and "," in found[0]:
            return UrnProblem("its key holds a raw comma; write `%2C`", _CURE_ESCAPE)
        for name, part in zip(key.type.fields, found, strict=True):
            if _PUNCTUATION.search(part) and not (part.startswith(PREFIX) or "%28" in part or "%29" in part):
                return UrnProblem(f"its {name} holds raw parentheses; write `{escape(part)}`", _CURE_ESCAPE)
        return None


def _allowed_entity_types(field: "Field") -> list[str]:
    """Return the entity types that a key field's `@Relationship` allows. An empty list allows any."""
    return list(field.annotations.get("Relationship", {}).get("entityTypes", ()))


def _encoded_length(urn: str) -> int:
    """Return the URN's length in Java's form encoding, or its plain length if it cannot reach the limit."""
    if urn.isascii() and 3 * len(urn) <= MAX_ENCODED_LENGTH:
        return len(urn)
    return len(quote_plus(urn, safe="*", errors="replace")) + 2 * urn.count("~")
