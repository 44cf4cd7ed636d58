"""Holds documents to the JSON Schemas in schemas/, and words the problems for people."""

import functools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import extend
from referencing import Registry, Resource

from gate.host.paths import bundled
from gate.text import did_you_mean, shorten


def problems(document: Any, schema: str) -> list[str]:
    """Why the document does not fit schemas/<schema>.schema.json; empty when it does."""
    errors = sorted(_validator(schema).iter_errors(document), key=lambda error: error.json_path)
    return list(dict.fromkeys(text for error in errors for text in _reworded(best_match([error]))))


def _pattern(_validator: object, pattern: str, text: object, _schema: object) -> Iterator[ValidationError]:
    """As JSON Schema means it. Python's `$` would also match before a final newline."""
    if isinstance(text, str) and not re.search(re.sub(r"\$$", r"\\Z", pattern), text, re.ASCII):
        yield ValidationError(f"{text!r} does not match {pattern!r}")


@functools.cache
def _validator(schema: str) -> Validator:
    files = {path.name: json.loads(path.read_bytes()) for path in bundled("schemas").glob("*.schema.json")}
    resources = [(name, Resource.from_contents(content)) for name, content in files.items()]
    strict: type[Validator] = extend(Draft202012Validator, {"pattern": _pattern})  # type: ignore[no-untyped-call]
    return strict(files[f"{schema}.schema.json"], registry=Registry().with_resources(resources))


def _reworded(error: ValidationError) -> Iterator[str]:
    where = _dotted(error.absolute_path)
    inside = f" in `{where}`" if where else ""
    rules = error.schema if isinstance(error.schema, dict) else {}
    if error.validator == "additionalProperties" and isinstance(error.instance, dict):
        known = rules.get("properties", {})
        for key in (key for key in error.instance if key not in known):
            yield f"unknown key `{shorten(key, 80)}`{inside}{did_you_mean(key, known)}"
    elif error.validator == "required" and isinstance(error.instance, dict):
        for key in (key for key in rules["required"] if key not in error.instance):
            yield f"missing key `{key}`{inside}"
    else:
        subject = f"`{where}`" if where else "the document"
        found = shorten(json.dumps(error.instance, default=str, ensure_ascii=False), 80)
        if "description" in rules:
            yield f"{subject} must be {rules['description']}, not {found}"
        else:
            yield f"{subject}: {shorten(error.message, 200)}"


def _dotted(path: Iterable[str | int]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
