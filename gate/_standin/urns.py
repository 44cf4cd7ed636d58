"""URN syntax, and the rules for the URN of an entity that is written."""

import re
from functools import lru_cache
from urllib.parse import quote_plus

from .errors import Invalid

MAX_ENCODED_LENGTH = 512

_URN = re.compile(r"urn:[^:]+:(\w+):(.+)", re.DOTALL | re.ASCII)
_PUNCTUATION = re.compile(r"[(),]")
# What Java's String.trim removes.
_BLANKS = "".join(map(chr, range(0x21)))


@lru_cache(2**16)
def split(urn: str) -> tuple[str, tuple[str, ...]]:
    """The entity type and the parts of the key."""
    match = _URN.fullmatch(urn)
    if not match:
        raise Invalid(f"Failed to parse urn {urn}")
    entity_type, key = match.groups()
    is_tuple = key.startswith("(")
    parts, start, depth = [], 1, 0
    for mark in _PUNCTUATION.finditer(key):
        if mark[0] != ",":
            depth += 1 if mark[0] == "(" else -1
            if depth < 0:
                break
        elif is_tuple and depth == 1:
            parts.append(key[start : mark.start()])
            start = mark.end()
    if depth:
        raise Invalid(f"Failed to parse urn {urn}: mismatched paren nesting")
    parts.append(key[start:].removesuffix(")") if is_tuple else key)
    if not all(parts):
        raise Invalid(f"Failed to parse urn {urn}: empty part disallowed")
    return entity_type, tuple(parts)


def join(entity_type: str, *parts: str) -> str:
    key = parts[0] if len(parts) == 1 else f"({','.join(parts)})"
    return f"urn:li:{entity_type}:{key}"


def schema_field(parent: str, field_path: str) -> str:
    return join("schemaField", parent, _PUNCTUATION.sub(lambda mark: f"%{ord(mark[0]):02X}", field_path))


def check_strictly(urn: str, entity_type: str, parts: tuple[str, ...]) -> None:
    if urn != urn.strip(_BLANKS):
        raise Invalid(f"URN {urn} has leading or trailing whitespace")
    if entity_type != "schemaField" and _encoded_length(urn) > MAX_ENCODED_LENGTH:
        raise Invalid(f"URN {urn} is longer than {MAX_ENCODED_LENGTH} bytes when URL encoded")
    if "\u241f" in urn:
        raise Invalid(f"URN {urn} contains the unit separator U+241F")
    if len(parts) == 1 and "," in parts[0]:
        raise Invalid(f"Simple URN {urn} contains a comma")
    for part in parts:
        if _PUNCTUATION.search(part) and not (part.startswith("urn:li:") or "%28" in part or "%29" in part):
            raise Invalid(f"Illegal characters in URN {urn}, component {part}")


def _encoded_length(urn: str) -> int:
    return len(quote_plus(urn, safe="*", errors="replace")) + 2 * urn.count("~")
