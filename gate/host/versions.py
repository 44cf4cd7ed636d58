"""Picks the codec of a profile or a lock by its `schema_version`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gate.findings import Code, GateError
from gate.host import schemas


@dataclass(frozen=True)
class FormatVersion:
    schema: str  # in schemas/
    upgrade: Callable[[dict[str, Any]], dict[str, Any]] = dict  # to the newest version's shape


def decoded(document: Any, codecs: Mapping[int, FormatVersion], invalid: Code, path: Path) -> dict[str, Any]:
    version, newest = document.get("schema_version") if isinstance(document, dict) else None, max(codecs)
    if type(version) is not int or version < min(codecs):
        version = newest  # whose schema says what is wrong
    if version > newest:
        message = f"its format version is {version}, and this gate reads up to {newest}: upgrade the gate"
        raise invalid.error(message, file=str(path))
    if problems := schemas.problems(document, codecs[version].schema):
        raise GateError(invalid.finding(problem, file=str(path)) for problem in problems)
    return codecs[version].upgrade(document)
