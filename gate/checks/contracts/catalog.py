"""What the catalog shows of a dataset, in the terms that a contract uses."""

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
MOST_DOTS = 20  # in a schema object's name
_STREAMS = ("kafka", "kinesis", "pubsub", "pulsar")


class ContractCatalog:
    def __init__(
        self,
        aspects: Mapping[AspectKey, Aspect],
        points: Mapping[AspectKey, list[dict[str, Any]]],
        bindable: Container[str] | None = None,
    ) -> None:
        """`bindable` holds the URNs that a contract may bind to. By default it may bind to any dataset."""
        self.aspects, self.points = aspects, points
        urns = sorted({urn for urn, _ in (*aspects, *points) if bindable is None or urn in bindable})
        self.datasets = {urn: Dataset(self, urn) for urn in urns if parts_or_none(urn, "dataset", 3)}

    @classmethod
    def foreseen(cls, expected: Expected) -> "ContractCatalog":
        aspects = {key: aspect.foreseen for key, aspect in expected.aspects.items()}
        return cls(aspects, {key: series.points for key, series in expected.series.items()})

    def aspect(self, urn: str, name: str) -> Aspect:
        return self.aspects.get((urn, name), {})

    @cached_property
    def by_last_word(self) -> dict[str, list["Dataset"]]:
        found = defaultdict(list)
        for dataset in self.datasets.values():
            found[re.split("[./]", dataset.name.casefold().strip("/"))[-1]].append(dataset)
        return found

    @cached_property
    def assertions(self) -> dict[str, dict[str, Aspect]]:
        """The `assertionInfo` of each assertion that is not removed, by its dataset."""
        found: dict[str, dict[str, Aspect]] = defaultdict(dict)
        for (urn, name), info in self.aspects.items():
            if name == "assertionInfo" and not self.aspect(urn, "status").get("removed"):
                for kind in (each for key, each in info.items() if key.endswith("Assertion")):
                    found[kind.get("entity") or kind.get("dataset")][urn] = info
        return found

    def names_of(self, urn: str) -> set[str]:
        """What a contract may call a tag, a user or a group, with case folded."""
        known = [
            self.aspect(urn, "tagProperties").get("name"),
            *(self.aspect(urn, name).get("email") for name in ("corpUserInfo", "corpGroupInfo")),
        ]
        return {name.casefold() for name in (urn, short_name(urn), *known) if name}


def short_name(urn: str) -> str:
    return unquote(urn.split(":", 3)[-1])


def endings(urn: str) -> Iterator[str]:
    """A dataset named `shop.orders` gives that, and then `orders`."""
    _, name, _ = parts_or_none(urn, "dataset", 3) or ("", "", "")
    words = unescape(name).casefold().rsplit(".", MOST_DOTS)
    return (".".join(words[start:]) for start in range(len(words)))


def physical_name(element: Mapping[str, Any]) -> str:
    return str(element.get("physicalName") or element["name"])


@dataclass
class Column:
    name: str  # with its parents', joined by dots
    fields: list[Aspect] = field(default_factory=list)  # several, when a union's records each have it
    tags: list[str] = field(default_factory=list)

    @property
    def stored(self) -> Aspect | None:
        """None for a parent that only its children's paths show."""
        return next(iter(self.fields), None)

    @property
    def native_type(self) -> str:
        return " | ".join(dict.fromkeys(each.get("nativeDataType", "") for each in self.fields))

    @property
    def nullable(self) -> bool:
        return any(each.get("nullable") for each in self.fields)

    @property
    def kind(self) -> str | None:
        """Such as `String`, from the one member of the type's union."""
        names = {name for each in self.fields for name in each.get("type", {}).get("type", {})}
        kinds = [name.rpartition(".")[2].removesuffix("Type") for name in names]
        return "Union" if len(kinds) > 1 else next(iter(kinds), None)

    def add(self, namesake: Aspect) -> None:
        """A message's value outranks its key, and a union its members; both come first."""
        path, last = namesake["fieldPath"], self.fields and self.fields[-1]["fieldPath"]
        if not last or (_in_key(path) == _in_key(last) and not path.startswith(last.rpartition(".")[0])):
            self.fields.append(namesake)


def _in_key(path: str) -> bool:
    return "[key=True]" in path


@dataclass
class Dataset:
    catalog: ContractCatalog
    urn: str

    def aspect(self, name: str) -> Aspect:
        return self.catalog.aspect(self.urn, name)

    def points(self, name: str) -> list[dict[str, Any]]:
        return self.catalog.points.get((self.urn, name), [])

    @cached_property
    def name(self) -> str:
        return unescape(parts(self.urn)[1])

    @cached_property
    def platform(self) -> str:
        return short_name(parts(self.urn)[0]).casefold()

    @property
    def fabric(self) -> str:
        return parts(self.urn)[2]

    @property
    def is_removed(self) -> bool:
        return bool(self.aspect("status").get("removed"))

    @property
    def assertions(self) -> dict[str, Aspect]:
        return self.catalog.assertions.get(self.urn, {})

    @property
    def owners(self) -> list[str]:
        return list(dict.fromkeys(owner["owner"] for owner in self.aspect("ownership").get("owners", ())))

    def is_owned_by(self, username: str) -> bool:
        return any(username.casefold() in self.catalog.names_of(owner) for owner in self.owners)

    def is_tagged(self, column: Column, name: str) -> bool:
        wanted = {name.casefold(), *(f"classification{joint}{name}".casefold() for joint in ":.")}
        return any(wanted & self.catalog.names_of(tag) for tag in column.tags)

    @cached_property
    def columns(self) -> dict[str, Column]:
        columns: dict[str, Column] = {}
        fields = self.aspect("schemaMetadata").get("fields", ())
        for each in sorted(fields, key=lambda each: _in_key(each["fieldPath"])):
            if not (name := column_name(path := each["fieldPath"])):
                continue
            for dot in re.finditer(r"(?<=.)\.", name):
                columns.setdefault(name[: dot.start()], Column(name[: dot.start()]))
            column = columns.setdefault(name, Column(name))
            column.add(each)
            entity = f"urn:li:schemaField:({self.urn},{escape(path)})"
            column.tags += _tags(each.get("globalTags")) + _tags(self.catalog.aspect(entity, "globalTags"))
        for edit in self.aspect("editableSchemaMetadata").get("editableSchemaFieldInfo", ()):
            if edited := columns.get(column_name(edit["fieldPath"])):
                edited.tags += _tags(edit.get("globalTags"))
        return columns

    def column(self, name: str) -> Column | None:
        """SQL folds an unquoted name to one case, and connectors often to the other."""
        if name in self.columns:
            return self.columns[name]
        found, parent = None, ""
        for part in name.split("."):
            spellings = (part, part.swapcase()) if part.isupper() or part.islower() else (part,)
            if not (
                found := next(filter(None, (self.columns.get(parent + each) for each in spellings)), None)
            ):
                return None
            parent = f"{found.name}."
        return found

    @cached_property
    def profiles(self) -> list[tuple[Aspect, dict[str, Aspect]]]:
        """Those of the whole table, each with its fields by name. A partition's or a sample's say nothing."""
        return [
            (each, _field_profiles(each)) for each in self.points("datasetProfile") if _is_whole_table(each)
        ]

    @cached_property
    def key(self) -> set[str]:
        """The names of the primary key's columns, even of one that the schema lacks."""
        names = filter(None, map(column_name, self._key_paths))
        return {column.name if (column := self.column(name)) else name for name in names}

    @cached_property
    def _key_paths(self) -> list[str]:
        schema = self.aspect("schemaMetadata")
        marked = [each["fieldPath"] for each in schema.get("fields", ()) if each.get("isPartOfKey")]
        return [*marked, *schema.get("primaryKeys", ())]

    @cached_property
    def partition_key(self) -> list[str]:
        marked = (
            each for each in self.columns.values() if each.stored and each.stored.get("isPartitioningKey")
        )
        return [column.name for column in marked]

    def is_unique(self, names: Iterable[str]) -> bool:
        """Whether these columns hold the whole key. A message's key only picks its partition."""
        if not self.key or self.platform in _STREAMS or any(map(_in_key, self._key_paths)):
            return False
        return self.key <= {found.name for name in names if (found := self.column(name))}


def _tags(tags: Aspect | None) -> list[str]:
    return [each["tag"] for each in (tags or {}).get("tags", ())]


def _is_whole_table(profile: Aspect) -> bool:
    spec = profile.get("partitionSpec")
    return spec is None or (spec.get("type") == "FULL_TABLE" and spec["partition"] == "FULL_TABLE_SNAPSHOT")


def _field_profiles(profile: Aspect) -> dict[str, Aspect]:
    fields = reversed(profile.get("fieldProfiles", ()))
    return {column_name(each["fieldPath"]): each for each in fields}
