"""A profile: how to run a producer, and the reviewed expectations of what it writes."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from packaging.requirements import InvalidRequirement, Requirement

from gate._codes import Code, GateError, waivable_code
from gate._formats.inputs import input_hashes
from gate._formats.volatile import Volatile
from gate._host import schemas
from gate._host.files import read_file
from gate._host.paths import bundled
from gate._text import canonical, decode, value_sha256

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

STREAMT = bundled("fixtures", "streamt", "profile.toml")
MAX_BYTES = 64 * 2**20

_CREDENTIAL = re.compile(r"DATAHUB_\w*(TOKEN|PASSWORD|SECRET)\w*", re.IGNORECASE)
# These would let the command out of its environment, or out of the gate's sight.
_RESERVED = re.compile(r"PYTHON(PATH|HOME|USERBASE)|TMPDIR|GMS_GATE_\w+")


@dataclass(frozen=True)
class Entity:
    aspects: list[str]
    edges: dict[str, list[str]] = field(default_factory=dict)
    values: dict[str, dict[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Variant:
    name: str
    arguments: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    proposals: int | None = None
    counts: dict[str, int] = field(default_factory=dict)
    entities: dict[str, Entity] = field(default_factory=dict)


@dataclass(frozen=True)
class Producer:
    executable: str | None = None
    arguments: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    extras: list[str] = field(default_factory=list)
    requirements: list[str] = field(default_factory=list)
    allow_sdk: bool = False
    network: Literal["forbidden", "blocked", "allowed"] = "blocked"
    canonical: bool = False
    volatile: list[str] = field(default_factory=list)
    sentinels: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Checks:
    allow: list[str] = field(default_factory=list)
    strict: bool = False
    preload: list[str] = field(default_factory=list)
    contracts: str | None = None
    env: str | None = None


@dataclass(frozen=True)
class Profile:
    name: str
    folder: Path  # what its paths are relative to
    sha256: str  # of its content and its inputs
    exact: bool
    producer: Producer
    checks: Checks
    deadlines: dict[str, float]
    variants: dict[str, Variant]

    @classmethod
    def read(cls, path: Path) -> "Profile":
        try:
            document = tomllib.loads(decode(read_file(path, MAX_BYTES, Code.PROFILE_INVALID)))
        except (ValueError, RecursionError) as error:
            raise Code.PROFILE_INVALID.error(f"the profile is not TOML: {error}", file=str(path)) from None
        return cls.of(document, path)

    @classmethod
    def of(cls, document: dict[str, Any], path: Path) -> "Profile":
        problems = schemas.problems(document, "profile") or list(_problems(document, path.parent))
        if problems:
            raise GateError(Code.PROFILE_INVALID.finding(problem, file=str(path)) for problem in problems)
        producer = Producer(**document.get("producer", {}))
        tables = document.get("variants", {"default": {}})
        try:
            inputs = input_hashes(path.parent, producer.inputs)
        except OSError as error:
            raise Code.PROFILE_INVALID.error(f"cannot read an input: {error}", file=str(path)) from None
        return cls(
            name=document["name"],
            folder=path.parent.resolve(),
            sha256=value_sha256([document, inputs]),
            exact=document.get("exact", False),
            producer=producer,
            checks=Checks(**document.get("checks", {})),
            deadlines=document.get("deadlines", {}),
            variants={name: _variant(name, table, document) for name, table in tables.items()},
        )


def _variant(name: str, table: dict[str, Any], document: dict[str, Any]) -> Variant:
    entities = document.get("entities", {}) | table.get("entities", {})
    return replace(Variant(name, **table), entities={urn: Entity(**entry) for urn, entry in entities.items()})


def _problems(document: dict[str, Any], folder: Path) -> Iterator[str]:
    """What a schema cannot say."""
    producer = Producer(**document.get("producer", {}))
    variants = document.get("variants", {}).values()
    for name in [
        *producer.environment,
        *(name for table in variants for name in table.get("environment", {})),
    ]:
        if _CREDENTIAL.fullmatch(name):
            raise Code.TOKEN_REFUSED.error(f"the profile sets {name}, and the gate accepts no credential")
        if _RESERVED.fullmatch(name):
            yield f"the variable {name} is the gate's to set"
    for entry in producer.inputs:
        if Path(entry).is_absolute() or ".." in Path(entry).parts:
            yield f"the input `{entry}` must lie in the profile's folder or below it"
        elif not (folder / entry).exists():
            yield f"the input `{entry}` does not exist in {folder}"
    yield from _unreadable_values(document, producer)


def _unreadable_values(document: dict[str, Any], producer: Producer) -> Iterator[str]:
    for requirement in producer.requirements:
        try:
            Requirement(requirement)
        except InvalidRequirement:
            yield f"`{requirement}` in `producer.requirements` is not a requirement"
    try:
        canonical(document)
    except (TypeError, ValueError):
        yield "a profile holds no dates, times, nan or inf; if the value is text, put it in quotes"
    try:
        Volatile(producer.volatile)
        for name in document.get("checks", {}).get("allow", []):
            waivable_code(name)
    except (ValueError, GateError) as error:
        yield str(error)
