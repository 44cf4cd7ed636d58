"""Validates documents against the JSON Schemas in schemas/, and words the problems for people."""

import functools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import extend
from referencing import Registry, Resource

from gate.findings import Code, GateError
from gate.host.files import bundled_path
from gate.text import did_you_mean, shorten
from gate.values import value_or_none


@dataclass(frozen=True)
class FormatVersion:
    """Describes one `schema_version` of a profile or a lock."""

    schema: str  # the name of its schema in schemas/
    upgrade: Callable[[dict[str, Any]], dict[str, Any]] = dict  # converts a document to the newest version


def validate_and_upgrade(
    document: Any, versions: Mapping[int, FormatVersion], invalid: Code, path: Path
) -> dict[str, Any]:
    """Validate a document against the schema of its `schema_version`, and return it in the newest version.

    Each problem is raised as a finding with the code `invalid`.
    """
    newest = max(versions)
    version = value_or_none(document, "schema_version")
    if type(version) is not int or version < min(versions):
        version = newest  # that schema will say what is wrong with the version
    if version > newest:
        message = f"its format version is {version}, and this gate reads up to {newest}: upgrade the gate"
        raise invalid.error(message, file=str(path))
    if problems := find_problems(document, versions[version].schema):
        raise GateError(invalid.finding(problem, file=str(path)) for problem in problems)
    return versions[version].upgrade(document)


def find_problems(document: Any, schema: str) -> list[str]:
    """Return each distinct reason why a document does not fit schemas/<schema>.schema.json."""
    errors = sorted(_load_validator(schema).iter_errors(document), key=lambda error: error.json_path)
    problems = [text for error in errors for text in _describe_error(best_match([error]))]
    return list(dict.fromkeys(problems))


@functools.cache
def _load_validator(schema: str) -> Validator:
    """Build the validator for one schema, which may refer to any other in schemas/."""
    paths = bundled_path("schemas").glob("*.schema.json")
    files = {path.name: json.loads(path.read_bytes()) for path in paths}
    resources = [(name, Resource.from_contents(content)) for name, content in files.items()]
    strict: type[Validator] = extend(Draft202012Validator, {"pattern": _check_pattern})  # type: ignore[no-untyped-call]
    return strict(files[f"{schema}.schema.json"], registry=Registry().with_resources(resources))


def _check_pattern(
    _validator: object, pattern: str, text: object, _schema: object
) -> Iterator[ValidationError]:
    """Apply `pattern` as JSON Schema means it. Python's `$` would also match before a final newline."""
    if isinstance(text, str) and not re.search(re.sub(r"\$$", r"\\Z", pattern), text, re.ASCII):
        yield ValidationError(f"{text!r} does not match {pattern!r}")


def _describe_error(error: ValidationError) -> Iterator[str]:
    """Yield a validator's error in plain words, with a line for each unknown or missing key."""
    where = _dotted_path(error.absolute_path)
    inside = f" in `{where}`" if where else ""
    rules = error.schema if isinstance(error.schema, dict) else {}
    if error.validator == "additionalProperties" and isinstance(error.instance, dict):
        known = rules.get("properties", {})
        for key in error.instance:
            if key not in known:
                yield f"unknown key `{shorten(key, 80)}`{inside}{did_you_mean(key, known)}"
    elif error.validator == "required" and isinstance(error.instance, dict):
        for key in rules["required"]:
            if key not in error.instance:
                yield f"missing key `{key}`{inside}"
    else:
        subject = f"`{where}`" if where else "the document"
        if "description" in rules:
            found = shorten(json.dumps(error.instance, default=str, ensure_ascii=False), 80)
            yield f"{subject} must be {rules['description']}, not {found}"
        else:
            yield f"{subject}: {shorten(error.message, 200)}"


def _dotted_path(path: Iterable[str | int]) -> str:
    """Format a path in a document, as in `producer.inputs[0]`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
