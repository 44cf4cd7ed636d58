"""Holds a document to the standard's own JSON Schema, and words the problems for people."""

import functools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from jsonschema import Draft201909Validator, ValidationError

from gate.checks.contracts.documents import Section
from gate.text import compact, did_you_mean, shorten

Problem = tuple[int, str]  # line and message

# The validator's time triples with each level of nesting, so each of these parts is validated alone.
_COLUMN_PARTS = {"properties": "SchemaProperty", "items": "SchemaItemProperty", "quality": "DataQuality"}
_PARTS = {
    "": {"schema": "SchemaObject"},
    "SchemaObject": {"properties": "SchemaProperty", "quality": "DataQuality"},
    "SchemaProperty": _COLUMN_PARTS,
    "SchemaItemProperty": _COLUMN_PARTS,
}
_FREE_TEXT = ("name", "physicalName", "businessName", "description", "physicalType")
_TYPES = {
    "string": "text",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "array": "a list",
    "object": "a mapping",
    "null": "empty",
}


@functools.cache
def schema() -> dict[str, Any]:
    return dict(json.loads(Path(__file__).with_name("odcs").joinpath("schema.json").read_bytes()))


def problems(document: object) -> list[Problem]:
    """Why the document is not a contract; empty when it is one."""
    if not isinstance(document, Section) or not document.keys() & {"apiVersion", "kind"}:
        return [(getattr(document, "line", 1), "this is no ODCS contract: it has no `apiVersion` or `kind`")]
    return sorted(set(_problems(document, "", "", document.line)))


def _problems(value: object, definition: str, where: str, line: int) -> Iterator[Problem]:
    shell = value
    if isinstance(value, Section):
        shell = {
            key: "" if key in _FREE_TEXT and isinstance(part, str) else part for key, part in value.items()
        }
        for key, inner in _PARTS.get(definition, {}).items():
            inside = f"{where}.{key}".lstrip(".")
            if key == "items" and isinstance(value.get(key), dict):
                shell[key] = {}
                yield from _problems(value[key], inner, inside, value.line_of(key))
            elif key != "items" and isinstance(value.get(key), list):
                shell[key] = []
                for index, part in enumerate(value[key]):
                    yield from _problems(part, inner, f"{inside}[{index}]", value.line_of(key))
        if definition == "DataQuality" and "rule" in value and "metric" not in value:
            if _errors(compact(shell), definition):
                yield value.line_of("rule"), "`rule` is now `metric` in ODCS 3.1.0"
            return
    errors = _errors(compact(shell), definition)
    for error in errors:
        for path, text in _reworded(error, errors):
            name = where + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
            subject = f"`{shorten(name.lstrip('.'), 200)}`" if name else "the contract"
            yield _line_at(value, path, line), f"{subject} {text}"


@functools.lru_cache(maxsize=1024)
def _errors(value: str, definition: str) -> list[ValidationError]:
    """Cached, since most columns differ only in their free text."""
    rules = schema()
    if definition:
        rules = {"$defs": rules["$defs"], "$ref": f"#/$defs/{definition}"}
    return list(Draft201909Validator(rules).iter_errors(json.loads(value)))


def _reworded(
    error: ValidationError, others: Sequence[ValidationError]
) -> Iterator[tuple[list[str | int], str]]:
    path, value = list(error.absolute_path), error.instance
    wanted: Any = error.validator_value
    if error.validator in ("additionalProperties", "unevaluatedProperties") and isinstance(value, dict):
        known = set(_keys(error.schema))
        for key in (key for key in value if repr(key) in error.message):
            if key not in known:
                yield [*path, key], _unknown(key, known, path)
            elif not any(_explains(other, error) for other in others):
                yield [*path, key], "does not go with the type given here"
    elif error.validator == "required" and isinstance(value, dict):
        yield from ((path, f"has no `{key}`") for key in wanted if key not in value)
    elif error.validator in ("oneOf", "anyOf"):
        yield from _alternatives(error)
    else:
        yield path, _demand(error)


def _unknown(key: str, known: set[str], path: Sequence[str | int]) -> str:
    if path and path[-1] == "logicalTypeOptions":
        return "is no option of this `logicalType`"
    return f"is no key of ODCS 3.1.0{did_you_mean(key, known)}"


def _explains(other: ValidationError, unevaluated: ValidationError) -> bool:
    """Any other fault in a mapping makes the validator call its good keys unevaluated too."""
    place = list(unevaluated.absolute_path)
    if other is unevaluated or list(other.absolute_path)[: len(place)] != place:
        return False
    if other.validator != "unevaluatedProperties" or len(other.absolute_path) > len(place):
        return True
    return len(other.absolute_schema_path) > len(unevaluated.absolute_schema_path)


def _alternatives(error: ValidationError) -> Iterator[tuple[list[str | int], str]]:
    path = list(error.absolute_path)
    if error.schema == schema()["$defs"]["DataQualityOperators"]:
        slips = [slip for slip in error.context if slip.validator != "required"]
        yield from ((list(slip.absolute_path), _demand(slip)) for slip in slips)
        if not slips:
            yield path, "needs exactly one comparison, such as `mustBe` or `mustBeBetween`"
        return
    mistyped = {slip.schema_path[0] for slip in error.context if slip.validator == "type" and not slip.path}
    slips = [slip for slip in error.context if slip.schema_path[0] not in mistyped]
    if len({slip.schema_path[0] for slip in slips}) == 1:
        for slip in slips:
            yield from _reworded(slip, slips)
    else:
        yield path, f"has none of the forms that the standard allows: {_shown(error.instance)}"


def _demand(error: ValidationError) -> str:
    wanted: Any = error.validator_value
    value = error.instance
    if error.validator == "type":
        hint = "; put it in quotes" if wanted == "string" and isinstance(value, int | float) else ""
        return f"must be {_TYPES.get(str(wanted), wanted)}, not {_shown(value)}{hint}"
    if error.validator == "enum":
        return f"must be one of {', '.join(wanted)}, not {_shown(value)}"
    if error.validator == "pattern":
        return f"must match {wanted}, and is {_shown(value)}"
    if error.validator == "not":
        return f"must not have `{'`, `'.join(wanted['required'])}`"
    return f"breaks the standard's `{error.validator}: {compact(wanted)}` with {_shown(value)}"


def _shown(value: object) -> str:
    return "empty" if value is None else shorten(compact(value), 80)


def _keys(rules: Any) -> Iterator[str]:
    """Every key that a mapping under these rules may have, on some condition."""
    yield from rules.get("properties", {})
    if "$ref" in rules:
        yield from _keys(functools.reduce(dict.__getitem__, rules["$ref"].split("/")[1:], schema()))
    for inner in (*rules.get("allOf", ()), *rules.get("oneOf", ()), *filter(None, [rules.get("then")])):
        yield from _keys(inner)


def _line_at(value: Any, path: Sequence[str | int], line: int) -> int:
    line = getattr(value, "line", line)
    for part in path:
        parent, value = value, value[part]
        line = parent.line_of(str(part)) if isinstance(parent, Section) else getattr(value, "line", line)
    return line
