"""Validate a document against the standard's own JSON Schema, and reword the problems for people."""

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
# `_PARTS` maps a definition of the schema ("" is the contract) to its keys and the definitions they hold.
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
def load_json_schema() -> dict[str, Any]:
    """Return the JSON Schema of ODCS 3.1.0 that ships with the gate."""
    return dict(json.loads(Path(__file__).with_name("odcs").joinpath("schema.json").read_bytes()))


def find_problems(document: object) -> list[Problem]:
    """Return the reasons why a document is not a valid contract, sorted by line. A valid one has none."""
    if not isinstance(document, Section) or not document.keys() & {"apiVersion", "kind"}:
        return [(getattr(document, "line", 1), "this is no ODCS contract: it has no `apiVersion` or `kind`")]
    return sorted(set(_validate_part(document, "", "", document.line)))


def _validate_part(value: object, definition: str, where: str, line: int) -> Iterator[Problem]:
    """Yield the problems of one part of a contract, validating each of its nested parts separately.

    `definition` names the part's definition in the schema, and `where` is its path for messages.
    """
    shell = value  # the part with its nested parts and its free text emptied
    if isinstance(value, Section):
        shell = {
            key: "" if key in _FREE_TEXT and isinstance(part, str) else part for key, part in value.items()
        }
        for key, inner in _PARTS.get(definition, {}).items():
            inside = f"{where}.{key}".lstrip(".")
            if key == "items" and isinstance(value.get(key), dict):
                shell[key] = {}
                yield from _validate_part(value[key], inner, inside, value.line_of(key))
            elif key != "items" and isinstance(value.get(key), list):
                shell[key] = []
                for index, part in enumerate(value[key]):
                    yield from _validate_part(part, inner, f"{inside}[{index}]", value.line_of(key))
        if definition == "DataQuality" and "rule" in value and "metric" not in value:
            if _validate_cached(compact(shell), definition):
                yield value.line_of("rule"), "`rule` is now `metric` in ODCS 3.1.0"
            return
    errors = _validate_cached(compact(shell), definition)
    for error in errors:
        for path, text in _reword_error(error, errors):
            name = where + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
            subject = f"`{shorten(name.lstrip('.'), 200)}`" if name else "the contract"
            yield _line_at(value, path, line), f"{subject} {text}"


@functools.lru_cache(maxsize=1024)
def _validate_cached(value: str, definition: str) -> list[ValidationError]:
    """Return the validator's errors for a part given as JSON.

    Most columns differ only in their free text, so the results are cached.
    """
    rules = load_json_schema()
    if definition:
        rules = {"$defs": rules["$defs"], "$ref": f"#/$defs/{definition}"}
    return list(Draft201909Validator(rules).iter_errors(json.loads(value)))


def _reword_error(
    error: ValidationError, others: Sequence[ValidationError]
) -> Iterator[tuple[list[str | int], str]]:
    """Yield the path and a plain description of each problem behind one of the validator's errors."""
    path = list(error.absolute_path)
    value = error.instance
    wanted: Any = error.validator_value
    if error.validator in ("additionalProperties", "unevaluatedProperties") and isinstance(value, dict):
        known = set(_allowed_keys(error.schema))
        rejected = [key for key in value if repr(key) in error.message]
        for key in rejected:
            if key not in known:
                yield [*path, key], _describe_unknown_key(key, known, path)
            elif not any(_is_cause_of(other, error) for other in others):
                yield [*path, key], "does not go with the type given here"
    elif error.validator == "required" and isinstance(value, dict):
        yield from ((path, f"has no `{key}`") for key in wanted if key not in value)
    elif error.validator in ("oneOf", "anyOf"):
        yield from _reword_alternatives(error)
    else:
        yield path, _describe_requirement(error)


def _describe_unknown_key(key: str, known: set[str], path: Sequence[str | int]) -> str:
    """Say that a key is not in the standard, and suggest the nearest one that is."""
    if path and path[-1] == "logicalTypeOptions":
        return "is no option of this `logicalType`"
    return f"is no key of ODCS 3.1.0{did_you_mean(key, known)}"


def _is_cause_of(other: ValidationError, unevaluated: ValidationError) -> bool:
    """Return whether the `other` JSON Schema error explains an `unevaluatedProperties` error.

    It does if it lies in or below the same mapping: any other fault in a mapping makes the validator report
    its good keys too. Of two such errors on one mapping, the one from deeper in the schema is the cause.
    """
    place = list(unevaluated.absolute_path)
    if other is unevaluated or list(other.absolute_path)[: len(place)] != place:
        return False
    if other.validator != "unevaluatedProperties" or len(other.absolute_path) > len(place):
        return True
    return len(other.absolute_schema_path) > len(unevaluated.absolute_schema_path)


def _reword_alternatives(error: ValidationError) -> Iterator[tuple[list[str | int], str]]:
    """Yield a path and a plain message for each problem behind a failed JSON Schema `oneOf` or `anyOf`.

    If only one alternative has the value's type, its errors are reported. Otherwise one message says that no
    form fits.
    """
    path = list(error.absolute_path)
    if error.schema == load_json_schema()["$defs"]["DataQualityOperators"]:
        causes = [cause for cause in error.context if cause.validator != "required"]
        yield from ((list(cause.absolute_path), _describe_requirement(cause)) for cause in causes)
        if not causes:
            yield path, "needs exactly one comparison, such as `mustBe` or `mustBeBetween`"
        return
    mistyped = {
        cause.schema_path[0] for cause in error.context if cause.validator == "type" and not cause.path
    }
    causes = [cause for cause in error.context if cause.schema_path[0] not in mistyped]
    if len({cause.schema_path[0] for cause in causes}) == 1:
        for cause in causes:
            yield from _reword_error(cause, causes)
    else:
        yield path, f"has none of the forms that the standard allows: {_format_value(error.instance)}"


def _describe_requirement(error: ValidationError) -> str:
    """Say what a simple keyword of the schema, such as `type` or `enum`, requires of the value."""
    wanted: Any = error.validator_value
    value = error.instance
    if error.validator == "type":
        hint = "; put it in quotes" if wanted == "string" and isinstance(value, int | float) else ""
        return f"must be {_TYPES.get(str(wanted), wanted)}, not {_format_value(value)}{hint}"
    if error.validator == "enum":
        return f"must be one of {', '.join(wanted)}, not {_format_value(value)}"
    if error.validator == "pattern":
        return f"must match {wanted}, and is {_format_value(value)}"
    if error.validator == "not":
        return f"must not have `{'`, `'.join(wanted['required'])}`"
    return f"breaks the standard's `{error.validator}: {compact(wanted)}` with {_format_value(value)}"


def _format_value(value: object) -> str:
    """Return a value as short JSON for a message, or "empty" for None."""
    return "empty" if value is None else shorten(compact(value), 80)


def _allowed_keys(rules: Any) -> Iterator[str]:
    """Yield every key that a mapping may have under this part of the schema, on any condition."""
    yield from rules.get("properties", {})
    if "$ref" in rules:
        yield from _allowed_keys(
            functools.reduce(dict.__getitem__, rules["$ref"].split("/")[1:], load_json_schema())
        )
    for inner in (*rules.get("allOf", ()), *rules.get("oneOf", ())):
        yield from _allowed_keys(inner)
    if rules.get("then"):
        yield from _allowed_keys(rules["then"])


def _line_at(value: Any, path: Sequence[str | int], line: int) -> int:
    """Return the line of what lies at a path below the value, or of the nearest parent with a known line."""
    line = getattr(value, "line", line)
    for part in path:
        parent, value = value, value[part]
        line = parent.line_of(str(part)) if isinstance(parent, Section) else getattr(value, "line", line)
    return line
