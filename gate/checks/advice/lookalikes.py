"""An index that finds, in constant time, the entities whose URNs are nearly a given URN.

Two URNs look alike if they differ only in what people often get wrong: the environment, the name for the
platform, the platform instance, letter case, quoting or slashes.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from gate.model.schema import urns
from gate.model.schema.types import Schema
from gate.model.server.store import Store

# What drivers, URL schemes and vendors call the platforms of DataHub.
_ALIASES = {
    "athena": ("awsathena",),
    "bigquery": ("bq", "googlebigquery"),
    "elasticsearch": ("elastic",),
    "gcs": ("gs",),
    "hana": ("saphana",),
    "hive": ("hive2",),
    "mongodb": ("mongo",),
    "mssql": ("sqlserver", "mssqlserver", "tsql"),
    "postgres": ("postgresql", "pg", "pgsql", "psql"),
    "presto": ("prestodb",),
    "s3": ("s3a", "s3n"),
    "sqlite": ("sqlite3",),
    "teradata": ("teradatasql",),
}
_PLATFORM_BY_ALIAS = {alias: platform for platform, aliases in _ALIASES.items() for alias in aliases}
_DRIVER_AND_SEPARATORS = re.compile(r"^jdbc:|\+.*|[-_ ]")
_PLATFORM_FIELDS = {"platform", "orchestrator", "dashboardTool", "notebookTool"}
_ENVIRONMENT_FIELDS = {"origin", "cluster"}
_SCHEME_SLASHES_AND_QUOTES = re.compile(r"^\s*(?:\w+://)?/*|(?<=/)/+|[\"`\[\]]")
_NEEDS_CLEANING = re.compile(r"[/\"`\[%\s]")
_PLAIN_DATASET = re.compile(r"urn:li:dataset:\(urn:li:dataplatform:(\w+),([\w.-]+),\w+\)")
# One would not be enough, since some candidates turn out to be in other environments, or soft-deleted.
_MAX_CANDIDATES = 12


class UrnRoles(NamedTuple):
    """The parts of a URN, sorted by their roles. A job has those of its flow, and its own id as `rest`."""

    platform: str
    name: str  # the part that a platform instance would be put before
    rest: str
    environment: str


class Lookalike(NamedTuple):
    """An entity whose URN is nearly the one that was looked up."""

    urn: str
    difference: str  # what sets the two URNs apart, in words, such as "letter case"


_NormalKey = tuple[str, str, str]  # a URN's platform, name and rest, each in its normal form
_UrnsByKey = dict[_NormalKey, list[str]]


class LookalikeIndex:
    """The given entities, indexed by the normal forms of their URNs. Each type is indexed on first use."""

    def __init__(self, schema: Schema, entities: Iterable[str], catalog: Store) -> None:
        self._schema = schema
        self._entities = entities
        self._catalog = catalog
        self._indices: dict[str, tuple[_UrnsByKey, _UrnsByKey]] = {}

    def find(self, urn: str) -> Iterator[Lookalike]:
        """Yield some of the indexed entities whose URNs are nearly the given URN, each with the difference.

        They may differ in environment, name for the platform, platform instance, letter case, quoting or
        slashes.
        """
        roles = split_urn(urn, self._schema)
        if not roles:
            return
        entity_type = urns.entity_type(urn)
        if entity_type not in self._indices:
            self._indices[entity_type] = self._build_indices(entity_type)
        by_full_name, by_name_without_instance = self._indices[entity_type]
        key = _normal_key(roles)
        for other, other_roles in self._look_up(by_full_name, key):
            if other != urn:
                yield Lookalike(other, _describe_difference(roles, other_roles))
        platform, name, rest = key
        if not platform:
            return
        with_instance = self._look_up(by_name_without_instance, key)
        without_instance = self._look_up(by_full_name, (platform, name.partition(".")[2], rest))
        for other, other_roles in (*with_instance, *without_instance):
            if other_roles.environment.lower() == roles.environment.lower():
                yield Lookalike(other, "platform instance")

    def _look_up(self, index: _UrnsByKey, key: _NormalKey) -> Iterator[tuple[str, UrnRoles]]:
        """Yield the first few URNs that an index has under a key, each with its parts."""
        for urn in index.get(key, [])[:_MAX_CANDIDATES]:
            if roles := split_urn(urn, self._schema):
                yield urn, roles

    def _build_indices(self, entity_type: str) -> tuple[_UrnsByKey, _UrnsByKey]:
        """Index the entities of one type twice: by full name, and by name without the platform instance."""
        by_full_name = defaultdict(list)
        by_name_without_instance = defaultdict(list)
        prefix = f"{urns.PREFIX}{entity_type}:"
        for urn in sorted([urn for urn in self._entities if urn.startswith(prefix)]):
            # Most URNs are plain ones, and splitting them in the general way takes five times as long.
            if plain := _PLAIN_DATASET.fullmatch(urn.lower()):
                key = normalise_platform(plain[1]), plain[2], ""
            elif roles := split_urn(urn, self._schema):
                key = _normal_key(roles)
            else:
                continue
            by_full_name[key].append(urn)
            platform, name, rest = key
            if platform and "." in name:
                short_name = name.partition(".")[2]
                if "." in short_name:  # only then can an instance with a dot in its name make a difference
                    instance = f"{self._declared_instance(urn).lower()}."
                    if name.startswith(instance):
                        short_name = name[len(instance) :]
                by_name_without_instance[platform, short_name, rest].append(urn)
        return by_full_name, by_name_without_instance

    def _declared_instance(self, urn: str) -> str:
        """Return the name of the entity's platform instance, or "". The name may itself contain dots."""
        instance = (self._catalog.value(urn, "dataPlatformInstance") or {}).get("instance")
        return instance.rpartition(",")[2].removesuffix(")") if instance else ""


def split_urn(urn: str, schema: Schema) -> UrnRoles | None:
    """Split a URN into its platform, name, remaining key parts and environment, or None if malformed.

    A job gets the parts of its flow, with its own id as the remainder.
    """
    key = schema.key_of(urn)
    if not key:
        return None
    if "flow" in key:
        flow = split_urn(key["flow"], schema) if urns.entity_type(key["flow"]) == "dataFlow" else None
        return flow._replace(rest=key["jobId"]) if flow else None
    platform = environment = ""
    names = []
    for field, part in key.items():
        if field in _PLATFORM_FIELDS:
            platform = platform_name(part)
        elif field in _ENVIRONMENT_FIELDS:
            environment = part
        else:
            names.append(part)
    return UrnRoles(platform, names[0], ",".join(names[1:]), environment)


def platform_name(platform: str) -> str:
    """Return the name of a platform that is given by its URN, or already by its name."""
    return platform.rpartition("urn:li:dataPlatform:")[2]


@lru_cache(256)
def normalise_platform(name: str) -> str:
    """Return DataHub's name for a platform without separators: `postgres` for `jdbc:PostgreSQL`."""
    bare = _DRIVER_AND_SEPARATORS.sub("", name.lower())
    return _PLATFORM_BY_ALIAS.get(bare, bare)


def _normal_key(roles: UrnRoles) -> _NormalKey:
    """Return a URN's platform, name and remaining parts, normalised so that near misses are equal.

    Letter case, quoting and platform aliases are evened out. The environment is no part of the key.
    """
    rest = _normalise_name(roles.rest) if roles.rest else ""
    return normalise_platform(roles.platform), _normalise_name(roles.name), rest


def _normalise_name(name: str) -> str:
    """Return a name in lower case, without escapes, quotes, a URL scheme, or outer slashes and blanks."""
    if _NEEDS_CLEANING.search(name):
        name = _SCHEME_SLASHES_AND_QUOTES.sub("", unquote(name)).rstrip("/ \t\r\n")
    return name.lower()


def _describe_difference(one: UrnRoles, other: UrnRoles) -> str:
    """Say how two nearly equal URNs differ, by the first of these that applies.

    The answers are "environment", "name for the platform", "letter case", "slashes" and "quoting".
    """
    if one.environment.lower() != other.environment.lower():
        return "environment"
    if one.platform.lower() != other.platform.lower():
        return "name for the platform"
    first = f"{one.name},{one.rest}".lower()
    second = f"{other.name},{other.rest}".lower()
    if first == second:
        return "letter case"
    return "slashes" if first.replace("/", "") == second.replace("/", "") else "quoting"
