"""What a profile's schema cannot say."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from gate.findings import Code, GateError, waivable_code
from gate.text import canonical
from gate.volatile import Volatile

Table = Mapping[str, Any]

_CREDENTIAL = re.compile(r"DATAHUB_\w*(TOKEN|PASSWORD|SECRET)\w*", re.IGNORECASE)
# These would let the command out of its environment, or out of the gate's sight.
_RESERVED = re.compile(r"PYTHON(PATH|HOME|USERBASE)|TMPDIR|GMS_GATE_\w+")
_SERVER_ADDRESS = re.compile(r"DATAHUB_GMS_(URL|HOST|PORT)")
# A drive, a backslash, or what "\t", "\n" and their kin become between double quotes.
_WINDOWS_PATH = re.compile(r"^[A-Za-z]:[/\\]|[\\\x00-\x1f]")
_RIVALS = [("requirement", "project"), ("command", "executable")]


def problems(document: Table, folder: Path) -> Iterator[str]:
    producer, checks = document.get("producer", {}), document.get("checks", {})
    for variant in document.get("variants", {"default": {}}).values():
        yield from _variables(producer, variant)
    yield from _places(producer, checks, folder)
    yield from _package(producer)
    try:
        canonical(document)
    except (TypeError, ValueError):
        yield "a profile holds no dates, times, nan or inf; if the value is text, put it in quotes"
    try:
        Volatile(producer.get("volatile", []))
        for name in checks.get("allow", []):
            waivable_code(name)
    except (ValueError, GateError) as error:
        yield str(error)


def _variables(producer: Table, variant: Table) -> Iterator[str]:
    variables = producer.get("environment", {}) | variant.get("environment", {})
    words = [*producer.get("command", []), *producer.get("arguments", []), *variant.get("arguments", [])]
    pushes = any("{gms}" in text for text in (*words, *variables.values()))
    for name, value in variables.items():
        if _CREDENTIAL.fullmatch(name):
            raise Code.TOKEN_REFUSED.error(f"the profile sets {name}, and the gate accepts no credential")
        if _RESERVED.fullmatch(name):
            yield f"the variable {name} is the gate's to set"
        if pushes and _SERVER_ADDRESS.fullmatch(name) and not value.startswith("{gms}"):
            yield f"{name} names another server, and a pushing producer talks only to {{gms}}"


def _places(producer: Table, checks: Table, folder: Path) -> Iterator[str]:
    for entry in producer.get("inputs", []):
        if Path(entry).is_absolute() or ".." in Path(entry).parts:
            yield f"the input `{entry}` must lie in the profile's folder or below it"
        elif not (folder / entry).exists():
            yield _windows_path(entry) or f"the input `{entry}` does not exist in {folder}"
    # These may be missing as long as nothing needs them.
    others = [*checks.get("preload", []), checks.get("contracts"), producer.get("project")]
    for entry in filter(None, [*others, *producer.get("command", [])[:1]]):
        if (problem := _windows_path(entry)) and not (folder / entry).exists():
            yield problem


def _windows_path(entry: str) -> str | None:
    if not _WINDOWS_PATH.search(entry):
        return None
    typed = re.sub(r"[\x00-\x1f]", lambda match: repr(match[0])[1:-1], entry)
    return f"`{typed}` is a Windows path; write it relative to the profile, with forward slashes"


def _package(producer: Table) -> Iterator[str]:
    for one, other in _RIVALS:
        if one in producer and other in producer:
            yield f"`producer` takes `{one}` or `{other}`, not both"
    named = [("requirements", text) for text in producer.get("requirements", [])]
    if "requirement" in producer:
        named.append(("requirement", producer["requirement"]))
    for key, text in named:
        try:
            Requirement(text)
        except InvalidRequirement:
            yield f"`{text}` in `producer.{key}` is not a requirement"
