"""Reads a profile, which says how to run a producer and what the producer is expected to write.

A profile is checked in two passes: against schemas/profile.schema.json, and then against the rules here
that a schema cannot express.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from packaging.requirements import InvalidRequirement, Requirement

from gate.findings import Code, GateError, waivable_code
from gate.host.files import bundled_path, parse_toml, read_file
from gate.host.inputs import input_hashes
from gate.host.schemas import FormatVersion, validate_and_upgrade
from gate.server import DUMMY_TOKEN, TOKEN_VARIABLE
from gate.text import canonical, value_sha256
from gate.volatile import Volatile

STREAMT = bundled_path("fixtures", "streamt", "profile.toml")
MAX_BYTES = 64 * 2**20
CODECS = {1: FormatVersion("profile")}
# The specification's deadlines, in seconds. `run` leaves 5 of its 45 minutes to diagnostics and teardown.
DEADLINES: dict[str, float] = {
    "generate": 120,
    "ingest": 120,
    "aspects": 30,
    "relationships": 90,
    "run": 2400,
}

_Table = Mapping[str, Any]

_CREDENTIAL_VARIABLE = re.compile(r"DATAHUB_\w*(TOKEN|PASSWORD|SECRET)\w*", re.IGNORECASE)
_TOKEN_VARIABLES = re.compile(r"DATAHUB_\w*TOKEN")
# These would let the command out of its environment, or out of the gate's sight.
_RESERVED_VARIABLE = re.compile(r"PYTHON(PATH|HOME|USERBASE)|TMPDIR|GMS_GATE_\w+")
_SERVER_VARIABLE = re.compile(r"DATAHUB_GMS_(URL|HOST|PORT)")
_EXCLUSIVE_KEYS = [
    ("requirement", "project"),
    ("command", "executable"),
    # The gate installs nothing into a project's own virtual environment.
    *(("venv", key) for key in ("requirement", "project", "requirements", "lockfile", "python")),
]


@dataclass(frozen=True)
class ExpectedEntity:
    """Describes what a producer is expected to write about one entity."""

    aspects: list[str]
    edges: dict[str, list[str]] = field(default_factory=dict)  # the targets, by relationship type
    values: dict[str, dict[str, Any]] = field(default_factory=dict)  # the pinned fields, by aspect


@dataclass(frozen=True)
class Variant:
    """Describes one way to run the producer, and what it is then expected to write."""

    name: str
    arguments: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    proposals: int | None = None
    counts: dict[str, int] = field(default_factory=dict)
    entities: dict[str, ExpectedEntity] = field(default_factory=dict)
    at_least: bool = False  # if true, the producer may write more than is expected


@dataclass(frozen=True)
class Producer:
    """Holds a profile's `[producer]` table. The profile's schema describes each key."""

    executable: str | None = None
    arguments: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    extras: list[str] = field(default_factory=list)
    requirements: list[str] = field(default_factory=list)
    allow_sdk: bool = False
    network: Literal["forbidden", "blocked", "loopback", "allowed"] = "blocked"
    canonical: bool = False
    volatile: list[str] = field(default_factory=list)
    sentinels: list[str] = field(default_factory=list)
    requirement: str | None = None
    project: str | None = None
    command: list[str] = field(default_factory=list)
    python: str = "3.10"
    lockfile: str | None = None
    venv: str | None = None


@dataclass(frozen=True)
class Checks:
    """Holds a profile's `[checks]` table. The profile's schema describes each key."""

    allow: list[str] = field(default_factory=list)
    strict: bool = False
    preload: list[str] = field(default_factory=list)
    contracts: str | None = None
    env: str | None = None


@dataclass(frozen=True)
class Profile:
    """Holds a profile that has been read and found valid."""

    name: str
    folder: Path  # the folder that the profile's paths are relative to
    sha256: str  # covers the profile's content and its input files
    exact: bool
    producer: Producer
    checks: Checks
    deadlines: dict[str, float]
    variants: dict[str, Variant]

    @classmethod
    def read(cls, path: Path) -> "Profile":
        """Read and validate a profile's TOML file."""
        try:
            document = parse_toml(read_file(path, MAX_BYTES, Code.PROFILE_INVALID))
        except ValueError as error:
            raise Code.PROFILE_INVALID.error(f"the profile is not TOML: {error}", file=str(path)) from None
        return cls.from_document(document, path)

    @classmethod
    def from_document(cls, stored: dict[str, Any], path: Path) -> "Profile":
        """Validate a profile's parsed TOML and build the `Profile`, with a hash of it and its input files.

        `path` is where the profile's file is, or would be. Raise GateError if the profile is invalid.
        """
        document = validate_and_upgrade(stored, CODECS, Code.PROFILE_INVALID, path)
        distinct_problems = dict.fromkeys(_find_problems(document, path.parent))
        if distinct_problems:
            raise GateError(Code.PROFILE_INVALID.finding(text, file=str(path)) for text in distinct_problems)
        producer = Producer(**document.get("producer", {}))
        try:
            inputs = input_hashes(path.parent, producer.inputs)
        except OSError as error:
            raise Code.PROFILE_INVALID.error(f"cannot read an input: {error}", file=str(path)) from None
        shared_entities = document.get("entities", {})
        tables = variant_tables(document)
        return cls(
            name=document["name"],
            folder=path.parent.resolve(),
            sha256=value_sha256([stored, inputs]),
            exact=document.get("exact", False),
            producer=producer,
            checks=Checks(**document.get("checks", {})),
            deadlines=document.get("deadlines", {}),
            variants={name: _build_variant(name, table, shared_entities) for name, table in tables.items()},
        )

    def arguments(self, variant: Variant) -> list[str]:
        """Return the arguments that the producer's program gets for a variant, placeholders unfilled."""
        return [*self.producer.command[1:], *self.producer.arguments, *variant.arguments]

    def environment(self, variant: Variant) -> dict[str, str]:
        """Return the profile's environment variables for the producer, overridden by the variant's own.

        Placeholders such as `{output}` are left unfilled. Outside an exact profile, DATAHUB_GMS_TOKEN and any
        other DataHub token that the profile sets are a dummy, whatever value it gives them.
        """
        variables = self.producer.environment | variant.environment
        if self.exact:
            return variables
        return with_dummy_tokens({**variables, TOKEN_VARIABLE: ""})

    def mentions(self, variant: Variant, placeholder: str) -> bool:
        """Return whether a variant's arguments or variables use a placeholder, such as `{output}`."""
        texts = [*self.arguments(variant), *self.environment(variant).values()]
        return any(placeholder in text for text in texts)

    def pushes(self, variant: Variant) -> bool:
        """Return whether the variant's arguments or environment variables use `{gms}`, a server's URL.

        Such a producer is given a server to send its metadata to.
        """
        return self.mentions(variant, "{gms}")


def is_token_variable(name: str) -> bool:
    """Return whether an environment variable is meant for a DataHub token, as DATAHUB_GMS_TOKEN is."""
    return _TOKEN_VARIABLES.fullmatch(name) is not None


def with_dummy_tokens(variables: Mapping[str, str]) -> dict[str, str]:
    """Return these environment variables, with the dummy in place of each DataHub token."""
    return {name: DUMMY_TOKEN if is_token_variable(name) else value for name, value in variables.items()}


def variant_tables(document: _Table) -> dict[str, Any]:
    """Return a parsed profile's variants by name. A profile that lists none has one called `default`."""
    tables: dict[str, Any] = document.get("variants", {"default": {}})
    return tables


def _build_variant(name: str, table: _Table, shared_entities: dict[str, Any]) -> Variant:
    """Build a `Variant` from its TOML table, adding the entities that the profile expects of all variants.

    If both list the same URN, the variant's own entry replaces the one in `shared_entities`.
    """
    entries = shared_entities | table.get("entities", {})
    entities = {urn: ExpectedEntity(**entry) for urn, entry in entries.items()}
    return replace(Variant(name, **table), entities=entities)


def _find_problems(document: _Table, folder: Path) -> Iterator[str]:
    """Yield a message for each fault in a parsed profile that its JSON Schema cannot catch.

    This covers environment variables, input files, requirements, keys that exclude each other, values that
    JSON cannot hold, and the `volatile` and `allow` lists.
    """
    producer = document.get("producer", {})
    for variant in variant_tables(document).values():
        yield from _check_variables(producer, variant, document.get("exact", False))
    yield from _check_inputs(producer, folder)
    yield from _check_package_keys(producer)
    try:
        canonical(document)
    except (TypeError, ValueError):
        yield "a profile may not contain dates, times, nan or inf; if the value is text, put it in quotes"
    try:
        Volatile(producer.get("volatile", []))
        for name in document.get("checks", {}).get("allow", []):
            waivable_code(name)
    except (ValueError, GateError) as error:
        yield str(error)


def _check_variables(producer: _Table, variant: _Table, is_exact: bool) -> Iterator[str]:
    """Yield a message for each environment variable that a profile may not set for this variant.

    Those are the reserved ones, such as PYTHONPATH, and a DATAHUB_GMS_URL, _HOST or _PORT that names another
    server although the command uses `{gms}`. A DataHub password or secret raises GateError, and so does a
    token in an exact profile.
    """
    variables = producer.get("environment", {}) | variant.get("environment", {})
    words = [*producer.get("command", []), *producer.get("arguments", []), *variant.get("arguments", [])]
    pushes = any("{gms}" in text for text in (*words, *variables.values()))
    for name, value in variables.items():
        gets_dummy = not is_exact and is_token_variable(name)
        if _CREDENTIAL_VARIABLE.fullmatch(name) and not gets_dummy:
            raise Code.TOKEN_REFUSED.error(f"the profile sets {name}, and the gate accepts no credential")
        if _RESERVED_VARIABLE.fullmatch(name):
            yield f"the variable {name} is reserved for the gate, so a profile may not set it"
        if pushes and _SERVER_VARIABLE.fullmatch(name) and not value.startswith("{gms}"):
            yield f"{name} names another server, and a pushing producer talks only to {{gms}}"


def _check_inputs(producer: _Table, folder: Path) -> Iterator[str]:
    """Yield a problem for each input that is missing or that lies outside the profile's folder."""
    for entry in producer.get("inputs", []):
        if Path(entry).is_absolute() or ".." in Path(entry).parts:
            yield f"the input `{entry}` must lie in the profile's folder or below it"
        elif not (folder / entry).exists():
            yield f"the input `{entry}` does not exist in {folder}"


def _check_package_keys(producer: _Table) -> Iterator[str]:
    """Yield a message for each conflicting pair of keys, and each invalid requirement, in `[producer]`."""
    if "venv" in producer and "command" not in producer:
        yield "`producer.venv` needs a `command` to run in it"
    for one, other in _EXCLUSIVE_KEYS:
        if one in producer and other in producer:
            yield f"`producer` takes `{one}` or `{other}`, not both"
    requirements = [("requirements", text) for text in producer.get("requirements", [])]
    if "requirement" in producer:
        requirements.append(("requirement", producer["requirement"]))
    for key, text in requirements:
        try:
            Requirement(text)
        except InvalidRequirement:
            yield f"`{text}` in `producer.{key}` is not a requirement"
