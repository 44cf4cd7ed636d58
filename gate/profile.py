"""A profile: how to run a producer, and the reviewed expectations of what it writes."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from gate.findings import Code, GateError
from gate.host.files import read_file
from gate.host.inputs import input_hashes
from gate.host.paths import bundled
from gate.host.toml import parse_toml
from gate.host.versions import FormatVersion, decoded
from gate.profile_rules import problems
from gate.text import value_sha256

STREAMT = bundled("fixtures", "streamt", "profile.toml")
MAX_BYTES = 64 * 2**20
CODECS = {1: FormatVersion("profile")}
# The specification's, in seconds. `run` leaves 5 of its 45 minutes to diagnostics and teardown.
DEADLINES: dict[str, float] = {
    "generate": 120,
    "ingest": 120,
    "aspects": 30,
    "relationships": 90,
    "run": 2400,
}


@dataclass(frozen=True)
class ExpectedEntity:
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
    entities: dict[str, ExpectedEntity] = field(default_factory=dict)
    at_least: bool = False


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
    requirement: str | None = None
    project: str | None = None
    command: list[str] = field(default_factory=list)
    python: str = "3.10"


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
            document = parse_toml(read_file(path, MAX_BYTES, Code.PROFILE_INVALID))
        except ValueError as error:
            raise Code.PROFILE_INVALID.error(f"the profile is not TOML: {error}", file=str(path)) from None
        return cls.from_document(document, path)

    @classmethod
    def from_document(cls, stored: dict[str, Any], path: Path) -> "Profile":
        document = decoded(stored, CODECS, Code.PROFILE_INVALID, path)
        if found := dict.fromkeys(problems(document, path.parent)):
            raise GateError(Code.PROFILE_INVALID.finding(problem, file=str(path)) for problem in found)
        producer = Producer(**document.get("producer", {}))
        tables = document.get("variants", {"default": {}})
        try:
            inputs = input_hashes(path.parent, producer.inputs)
        except OSError as error:
            raise Code.PROFILE_INVALID.error(f"cannot read an input: {error}", file=str(path)) from None
        return cls(
            name=document["name"],
            folder=path.parent.resolve(),
            sha256=value_sha256([stored, inputs]),
            exact=document.get("exact", False),
            producer=producer,
            checks=Checks(**document.get("checks", {})),
            deadlines=document.get("deadlines", {}),
            variants={name: _variant(name, table, document) for name, table in tables.items()},
        )

    def arguments(self, variant: Variant) -> list[str]:
        return [*self.producer.command[1:], *self.producer.arguments, *variant.arguments]

    def environment(self, variant: Variant) -> dict[str, str]:
        return self.producer.environment | variant.environment

    def mentions(self, variant: Variant, placeholder: str) -> bool:
        return any(
            placeholder in text for text in (*self.arguments(variant), *self.environment(variant).values())
        )

    def pushes(self, variant: Variant) -> bool:
        """Whether its command is given a server."""
        return self.mentions(variant, "{gms}")


def _variant(name: str, table: dict[str, Any], document: dict[str, Any]) -> Variant:
    entities = document.get("entities", {}) | table.get("entities", {})
    return replace(
        Variant(name, **table), entities={urn: ExpectedEntity(**entry) for urn, entry in entities.items()}
    )
