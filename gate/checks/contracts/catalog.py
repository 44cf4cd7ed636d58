"""Present what the catalog holds about each dataset in the terms that a contract uses."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from gate.checks.losses.expected import Expected
from gate.model.schema.urns import column_name, escape, parts, parts_or_none, unescape
from gate.values import AspectKey

Aspect = Mapping[str, Any]

# The only entities whose aspects bear on a contract.
ENTITY_TYPES = frozenset({"assertion", "corpGroup", "corpuser", "dataset", "schemaField", "tag"})
MAX_DOTS = 20  # in a schema object's name
_STREAMING_PLATFORMS = ("kafka", "kinesis", "pubsub", "pulsar")


class ContractCatalog:
    """Hold the aspects and timeseries points against which contracts are checked."""

    def __init__(
        self,
        aspects: Mapping[AspectKey, Aspect],
        points: Mapping[AspectKey, list[dict[str, Any]]],
        bindable: Container[str] | None = None,
    ) -> None:
        """Index the datasets. If `bindable` is given, contracts may bind only to the URNs in it."""
        self.aspects = aspects
        self.points = points
        urns = sorted({urn for urn, _ in (*aspects, *points) if bindable is None or urn in bindable})
        self.datasets = {urn: Dataset(self, urn) for urn in urns if parts_or_none(urn, "dataset", 3)}

    @classmethod
    def foreseen(cls, expected: Expected) -> "ContractCatalog":
        """Build a catalog of the aspects and timeseries points that DataHub should hold after an ingestion.

        The values are predicted from the metadata file, and not read from a server.
        """
        aspects = {key: aspect.foreseen for key, aspect in expected.aspects.items()}
        return cls(aspects, {key: series.points for key, series in expected.series.items()})

    def aspect(self, urn: str, name: str) -> Aspect:
        """Return the value of an entity's aspect, or an empty mapping if it has none."""
        return self.aspects.get((urn, name), {})

    @cached_property
    def by_last_word(self) -> dict[str, list["Dataset"]]:
        """Index the datasets by the last segment of their names, after a dot or a slash, with case folded."""
        found = defaultdict(list)
        for dataset in self.datasets.values():
            found[re.split("[./]", dataset.name.casefold().strip("/"))[-1]].append(dataset)
        return found

    @cached_property
    def assertions(self) -> dict[str, dict[str, Aspect]]:
        """Return the `assertionInfo` of each assertion that is not removed, by dataset and assertion URN."""
        found: dict[str, dict[str, Aspect]] = defaultdict(dict)
        for (urn, name), info in self.aspects.items():
            if name != "assertionInfo" or self.aspect(urn, "status").get("removed"):
                continue
            for key, details in info.items():
                if key.endswith("Assertion"):
                    found[details.get("entity") or details.get("dataset")][urn] = info
        return found

    def names_of(self, urn: str) -> set[str]:
        """Return the names by which a contract may refer to a tag, a user or a group, with case folded."""
        known = [
            self.aspect(urn, "tagProperties").get("name"),
            *(self.aspect(urn, name).get("email") for name in ("corpUserInfo", "corpGroupInfo")),
        ]
        return {name.casefold() for name in (urn, short_name(urn), *known) if name}


def short_name(urn: str) -> str:
    """Return a URN's key without its prefix and entity type, percent-decoded."""
    return unquote(urn.split(":", 3)[-1])


def dataset_name_suffixes(urn: str) -> Iterator[str]:
    """Yield the suffixes of a dataset's dotted name: `shop.orders` gives itself, and then `orders`."""
    _, name, _ = parts_or_none(urn, "dataset", 3) or ("", "", "")
    words = unescape(name).casefold().rsplit(".", MAX_DOTS)
    return (".".join(words[start:]) for start in range(len(words)))


def physical_name(element: Mapping[str, Any]) -> str:
    """Return the name that a schema object or a property has in the database."""
    return str(element.get("physicalName") or element["name"])


@dataclass
class Column:
    """Describe one column of a dataset, gathered from the schema fields that have its name."""

    name: str  # with its parents', joined by dots
    fields: list[Aspect] = field(default_factory=list)  # several, when a union's records each have it
    tags: list[str] = field(default_factory=list)

    @property
    def stored(self) -> Aspect | None:
        """Return the column's first schema field, or None for a parent seen only in other paths."""
        return next(iter(self.fields), None)

    @property
    def native_type(self) -> str:
        """Return the database's own name for the type. Those of a union's members are joined by ` | `."""
        distinct_types = dict.fromkeys(schema_field.get("nativeDataType", "") for schema_field in self.fields)
        return " | ".join(distinct_types)

    @property
    def nullable(self) -> bool:
        """Return whether any of the column's schema fields is nullable."""
        return any(schema_field.get("nullable") for schema_field in self.fields)

    @property
    def kind(self) -> str | None:
        """Return the column's DataHub type, such as `String` for `StringType`, or None if it has none.

        The result is `Union` if the column's schema fields have different types.
        """
        names = {
            name for schema_field in self.fields for name in schema_field.get("type", {}).get("type", {})
        }
        kinds = [name.rpartition(".")[2].removesuffix("Type") for name in names]
        return "Union" if len(kinds) > 1 else next(iter(kinds), None)

    def add(self, schema_field: Aspect) -> None:
        """Append a schema field to this column, unless it only repeats the field that was added last.

        A field of a Kafka message's key is dropped after one of its value, and a union's member is dropped
        after the union itself. The caller adds them in that order.
        """
        if self.fields:
            path = schema_field["fieldPath"]
            previous = self.fields[-1]["fieldPath"]
            if _is_in_message_key(path) != _is_in_message_key(previous) or path.startswith(
                previous.rpartition(".")[0]
            ):
                return
        self.fields.append(schema_field)


def _is_in_message_key(path: str) -> bool:
    """Return whether a field path belongs to the key of a message, rather than to its value."""
    return "[key=True]" in path


@dataclass
class Dataset:
    """Give access to what the catalog holds about one dataset."""

    catalog: ContractCatalog
    urn: str

    def aspect(self, name: str) -> Aspect:
        """Return the value of one of the dataset's aspects, or an empty mapping if it has none."""
        return self.catalog.aspect(self.urn, name)

    def points(self, name: str) -> list[dict[str, Any]]:
        """Return the points of one of the dataset's timeseries aspects."""
        return self.catalog.points.get((self.urn, name), [])

    @cached_property
    def name(self) -> str:
        """Return the dataset's name from its URN, unescaped."""
        return unescape(parts(self.urn)[1])

    @cached_property
    def platform(self) -> str:
        """Return the platform's name, such as `postgres`, with case folded."""
        return short_name(parts(self.urn)[0]).casefold()

    @property
    def fabric(self) -> str:
        """Return the environment in the dataset's URN, such as `PROD`."""
        return parts(self.urn)[2]

    @property
    def is_removed(self) -> bool:
        """Return whether the dataset is soft-deleted."""
        return bool(self.aspect("status").get("removed"))

    @property
    def assertions(self) -> dict[str, Aspect]:
        """Return the `assertionInfo` of each assertion about this dataset, by the assertion's URN."""
        return self.catalog.assertions.get(self.urn, {})

    @property
    def owners(self) -> list[str]:
        """Return the URNs of the dataset's owners in order, each once."""
        return list(dict.fromkeys(owner["owner"] for owner in self.aspect("ownership").get("owners", ())))

    def is_owned_by(self, username: str) -> bool:
        """Return whether one of the owners has this URN, name or email address, ignoring case."""
        return any(username.casefold() in self.catalog.names_of(owner) for owner in self.owners)

    def is_tagged(self, column: Column, name: str) -> bool:
        """Return whether the column has a tag of this name.

        The tag's name may also start with `classification:` or `classification.`.
        """
        wanted = {name.casefold(), *(f"classification{separator}{name}".casefold() for separator in ":.")}
        return any(wanted & self.catalog.names_of(tag) for tag in column.tags)

    @cached_property
    def columns(self) -> dict[str, Column]:
        """Return the columns by dotted name, each with its tags from all three places that can hold them.

        Those are the schema field, the column's own `schemaField` entity and `editableSchemaMetadata`.
        """
        columns: dict[str, Column] = {}
        fields = self.aspect("schemaMetadata").get("fields", ())
        for schema_field in sorted(
            fields, key=lambda schema_field: _is_in_message_key(schema_field["fieldPath"])
        ):
            path = schema_field["fieldPath"]
            name = column_name(path)
            if not name:
                continue
            for dot in re.finditer(r"(?<=.)\.", name):
                parent = name[: dot.start()]
                columns.setdefault(parent, Column(parent))
            column = columns.setdefault(name, Column(name))
            column.add(schema_field)
            entity = f"urn:li:schemaField:({self.urn},{escape(path)})"
            column.tags += _tag_urns(schema_field.get("globalTags")) + _tag_urns(
                self.catalog.aspect(entity, "globalTags")
            )
        for edit in self.aspect("editableSchemaMetadata").get("editableSchemaFieldInfo", ()):
            if edited := columns.get(column_name(edit["fieldPath"])):
                edited.tags += _tag_urns(edit.get("globalTags"))
        return columns

    def column(self, name: str) -> Column | None:
        """Find a column by its dotted name. A part written all in one case also matches the other case.

        SQL folds an unquoted name to one case, and connectors often fold it to the other.
        """
        if name in self.columns:
            return self.columns[name]
        found = None
        prefix = ""
        for part in name.split("."):
            found = self.columns.get(prefix + part)
            if not found and (part.isupper() or part.islower()):
                found = self.columns.get(prefix + part.swapcase())
            if not found:
                return None
            prefix = f"{found.name}."
        return found

    def stored_name(self, name: str) -> str:
        """Return a column's name as the schema spells it, or the given name if there is no such column."""
        column = self.column(name)
        return column.name if column else name

    @cached_property
    def profiles(self) -> list[tuple[Aspect, dict[str, Aspect]]]:
        """Return each whole-table `datasetProfile`, paired with its field profiles by column name.

        The profile of a partition or a sample proves nothing about the table, and is left out.
        """
        return [
            (profile, _index_field_profiles(profile))
            for profile in self.points("datasetProfile")
            if _is_whole_table(profile)
        ]

    @cached_property
    def key(self) -> set[str]:
        """Return the names of the primary key's columns, even those that the schema lacks."""
        names = [column_name(path) for path in self._key_paths]
        return {self.stored_name(name) for name in names if name}

    @cached_property
    def _key_paths(self) -> list[str]:
        """Return the field paths that `isPartOfKey` or `primaryKeys` puts in the primary key."""
        schema = self.aspect("schemaMetadata")
        marked = [
            schema_field["fieldPath"]
            for schema_field in schema.get("fields", ())
            if schema_field.get("isPartOfKey")
        ]
        return [*marked, *schema.get("primaryKeys", ())]

    @cached_property
    def partition_key(self) -> list[str]:
        """Return the names of the columns marked `isPartitioningKey`."""
        marked = (
            column
            for column in self.columns.values()
            if column.stored and column.stored.get("isPartitioningKey")
        )
        return [column.name for column in marked]

    def is_unique(self, names: Iterable[str]) -> bool:
        """Return whether these columns include the dataset's whole primary key, and so identify a row.

        It is False without a primary key, and for a stream such as a Kafka topic, whose message key only
        picks the partition.
        """
        if (
            not self.key
            or self.platform in _STREAMING_PLATFORMS
            or any(map(_is_in_message_key, self._key_paths))
        ):
            return False
        columns = [self.column(name) for name in names]
        return self.key <= {column.name for column in columns if column}


def _tag_urns(tags: Aspect | None) -> list[str]:
    """Return the tag URNs in a `globalTags` value, which may be missing."""
    return [association["tag"] for association in (tags or {}).get("tags", ())]


def _is_whole_table(profile: Aspect) -> bool:
    """Return whether a profile covers the whole table, rather than a partition or a sample."""
    spec = profile.get("partitionSpec")
    return spec is None or (spec.get("type") == "FULL_TABLE" and spec["partition"] == "FULL_TABLE_SNAPSHOT")


def _index_field_profiles(profile: Aspect) -> dict[str, Aspect]:
    """Index a profile's field profiles by column name. Of two with one name, the first wins."""
    fields = reversed(profile.get("fieldProfiles", ()))
    return {column_name(field_profile["fieldPath"]): field_profile for field_profile in fields}
