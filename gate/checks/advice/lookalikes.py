"""Finds the entities whose URNs are nearly a given one, in constant time."""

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
_PLATFORMS = {alias: platform for platform, aliases in _ALIASES.items() for alias in aliases}
_DRIVER = re.compile(r"^jdbc:|\+.*|[-_ ]")
_PLATFORM_FIELDS = {"platform", "orchestrator", "dashboardTool", "notebookTool"}
_ENVIRONMENT_FIELDS = {"origin", "cluster"}
_NOISE = re.compile(r"^\s*(?:\w+://)?/*|(?<=/)/+|[\"`\[\]]")
_NOISY = re.compile(r"[/\"`\[%\s]")
_PLAIN_DATASET = re.compile(r"urn:li:dataset:\(urn:li:dataplatform:(\w+),([\w.-]+),\w+\)")
_ENOUGH = 12  # candidates, of which some are in other environments or soft-deleted


class Spelling(NamedTuple):
    """A URN's parts by their roles. A job has its flow's, and its own id as the rest."""

    platform: str
    name: str  # which a platform instance would be put before
    rest: str
    environment: str


class Twin(NamedTuple):
    urn: str
    difference: str  # what sets it apart


Key = tuple[str, str, str]  # a spelling's platform, name and rest, less what people get wrong
Index = dict[Key, list[str]]


class Lookalikes:
    def __init__(self, schema: Schema, entities: Iterable[str], catalog: Store) -> None:
        self._schema, self._entities, self._catalog = schema, entities, catalog
        self._indices: dict[str, tuple[Index, Index]] = {}

    def of(self, urn: str) -> Iterator[Twin]:
        if not (spelling := spell(urn, self._schema)):
            return
        if (kind := urns.entity_type(urn)) not in self._indices:
            self._indices[kind] = self._index(kind)
        whole, bare = self._indices[kind]
        platform, name, rest = key = _key(spelling)
        for other, spelt in self._some(whole, key):
            if other != urn:
                yield Twin(other, _difference(spelling, spelt))
        if platform:
            shorter = platform, name.partition(".")[2], rest
            for other, spelt in (*self._some(bare, key), *self._some(whole, shorter)):
                if spelt.environment.lower() == spelling.environment.lower():
                    yield Twin(other, "platform instance")

    def _some(self, index: Index, key: Key) -> Iterator[tuple[str, Spelling]]:
        for urn in index.get(key, [])[:_ENOUGH]:
            if spelling := spell(urn, self._schema):
                yield urn, spelling

    def _index(self, kind: str) -> tuple[Index, Index]:
        """The entities of a type by their whole names, and by those less a platform instance."""
        whole, bare = defaultdict(list), defaultdict(list)
        prefix = f"{urns.PREFIX}{kind}:"
        for urn in sorted([urn for urn in self._entities if urn.startswith(prefix)]):
            if plain := _PLAIN_DATASET.fullmatch(
                urn.lower()
            ):  # as most are; spelling takes five times as long
                key = usual_platform(plain[1]), plain[2], ""
            elif spelling := spell(urn, self._schema):
                key = _key(spelling)
            else:
                continue
            whole[key].append(urn)
            platform, name, rest = key
            if platform and "." in name:
                start = f"{self._instance(urn).lower()}."
                short = name[len(start) :] if name.startswith(start) else name.partition(".")[2]
                bare[platform, short, rest].append(urn)
        return whole, bare

    def _instance(self, urn: str) -> str:
        """Its name may have dots of its own."""
        instance = (self._catalog.value(urn, "dataPlatformInstance") or {}).get("instance")
        return instance.rpartition(",")[2].removesuffix(")") if instance else ""


def spell(urn: str, schema: Schema) -> Spelling | None:
    if not (key := schema.key_of(urn)):
        return None
    if "flow" in key:
        flow = spell(key["flow"], schema) if urns.entity_type(key["flow"]) == "dataFlow" else None
        return flow and flow._replace(rest=key["jobId"])
    platform = environment = ""
    names = []
    for field, part in key.items():
        if field in _PLATFORM_FIELDS:
            platform = platform_name(part)
        elif field in _ENVIRONMENT_FIELDS:
            environment = part
        else:
            names.append(part)
    return Spelling(platform, names[0], ",".join(names[1:]), environment)


def platform_name(platform: str) -> str:
    """From its URN, or from the name itself."""
    return platform.rpartition("urn:li:dataPlatform:")[2]


@lru_cache(256)
def usual_platform(name: str) -> str:
    bare = _DRIVER.sub("", name.lower())
    return _PLATFORMS.get(bare, bare)


def _key(spelling: Spelling) -> Key:
    return usual_platform(spelling.platform), _plain(spelling.name), spelling.rest and _plain(spelling.rest)


def _plain(name: str) -> str:
    """Without letter case, escapes, quotes, a scheme, and slashes or blanks at its ends."""
    return (_NOISE.sub("", unquote(name)).rstrip("/ \t\r\n") if _NOISY.search(name) else name).lower()


def _difference(one: Spelling, other: Spelling) -> str:
    if one.environment.lower() != other.environment.lower():
        return "environment"
    if one.platform.lower() != other.platform.lower():
        return "name for the platform"
    first, second = (f"{each.name},{each.rest}".lower() for each in (one, other))
    if first == second:
        return "letter case"
    return "slashes" if first.replace("/", "") == second.replace("/", "") else "quoting"
