"""DataHub's model: entity types, aspects, their fields and their relationships."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from gate.model.schema import urns
from gate.model.schema.finder import Finder
from gate.text import did_you_mean
from gate.values import ABSENT, Steps

SERVER, AVRO = "com.linkedin.", "com.linkedin.pegasus2avro."  # the two spellings of a type's namespace
DISCRIMINATOR = "fieldDiscriminator"  # marks the record by which Avro renders a union with aliases

# The schema has no type for a moment, so its name must tell. `lastUpdatedSeconds` is rightly left out.
_MOMENT = re.compile(
    r"time|date|created|last(Modified|Observed|Refreshed)|.*(At|Time|[tT]imestamp)(Millis|Ms)?"
)

_SUGGESTIONS = 1000  # distinct misspellings that get one; each costs a millisecond or two

Path = tuple[str, ...]  # field names and union tags; `*` is every element of an array or a map


def server_name(name: str) -> str:
    return name.replace(AVRO, SERVER, 1)


class Type:
    """`kind` is record, enum, array, map, optional, union (whose members are tagged), urn or a primitive."""

    def __init__(self, schema: "Schema", reference: Any) -> None:
        self.schema = schema
        self.name: str
        self.kind: str
        if isinstance(reference, str):
            self._details = schema.definitions.get(reference, {})
            self.name = reference
            self.kind = "record" if "fields" in self._details else "enum" if self._details else reference
        else:
            self.kind, self._details = reference
            self.name = "string" if self.kind == "urn" else self.kind
            if self.kind == "union" and "null" in self._details:
                self.kind = {1: "null", 2: "optional"}.get(len(self._details), "union")

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @cached_property
    def fields(self) -> dict[str, "Field"]:
        described = self._details["fields"].items() if self.kind == "record" else ()
        return {
            name: Field(name, **(field | {"type": self.schema.type(field["type"])}))
            for name, field in described
        }

    @cached_property
    def always_sent(self) -> list["Field"]:
        """The fields that are required, or have a default to be filled in."""
        return [field for field in self.fields.values() if field.default is not None]

    @cached_property
    def required(self) -> list["Field"]:
        return [field for field in self.fields.values() if field.default is ABSENT]

    @cached_property
    def symbols(self) -> list[str]:
        return list(self._details["symbols"])

    @cached_property
    def members(self) -> dict[str, "Type"]:
        """Of a union, by the tag that the server knows them by."""
        members = (self.schema.type(member) for member in self._details if member != "null")
        return {member.name: member for member in members}

    @cached_property
    def item(self) -> "Type":
        """What an array, a map or an optional holds."""
        return (
            next(iter(self.members.values())) if self.kind == "optional" else self.schema.type(self._details)
        )

    @cached_property
    def present(self) -> "Type":
        return self.item if self.kind == "optional" else self

    @property
    def urn_entity(self) -> str | None:
        """The one entity type that a URN here may have, if the field is of such a class."""
        return self._details if isinstance(self._details, str) else None

    def below(self, above: tuple["Type", ...] = ()) -> Iterator[tuple[Path, "Type"]]:
        """This type and all that it can hold, outer ones first, each with its path."""
        here = self.present
        yield (), here
        inner: Mapping[str, Type] = {}
        if here.kind in ("array", "map"):
            inner = {"*": here.item}
        elif here.kind == "union":
            inner = here.members
        elif here.kind == "record" and here not in above:
            inner = {name: field.type for name, field in here.fields.items()}
        for step, member in inner.items():
            for path, found in member.below((*above, here)):
                yield (step, *path), found

    def at(self, steps: Steps) -> "Type | None":
        """The type of what stands at a path below this one."""
        here = self.present
        if not steps:
            return here
        if here.kind in ("array", "map"):
            return here.item.at(steps[1:])
        if here.kind == "union":
            below = here.members.get(str(steps[0]))
        else:
            below = field.type if (field := here.fields.get(str(steps[0]))) else None
        return below and below.at(steps[1:])

    def default_at(self, steps: Steps) -> Any:
        parent = self.at(steps[:-1]) if steps else None
        field = parent and parent.fields.get(str(steps[-1]))
        return field.default if field and field.default is not None else ABSENT


class Field(NamedTuple):
    name: str
    type: Type
    default: Any = ABSENT  # as the CLI sends it; None for an optional field
    annotations: Mapping[str, Any] = {}

    @property
    def searchable(self) -> Any:
        return self.annotations.get("Searchable")

    @property
    def timeseries(self) -> bool:
        return "TimeseriesField" in self.annotations

    @property
    def strict_urn(self) -> list[str] | None:
        """The entity types that `@UrnValidation` allows."""
        return (
            self.annotations["UrnValidation"]["entityTypes"] if "UrnValidation" in self.annotations else None
        )

    @property
    def collection_key(self) -> str | None:
        """What tells the elements of a timeseries collection apart."""
        key: str | None = self.annotations.get("TimeseriesFieldCollection", {}).get("key")
        return key


class Relationship:
    def __init__(self, path: Path, annotation: Mapping[str, Any]) -> None:
        self.path, self.targets = path, Finder([path])
        self.name: str = annotation["name"]
        self.entity_types: list[str] = annotation.get("entityTypes", [])
        self.is_lineage: bool = annotation.get("isLineage", False)
        self.is_upstream: bool = annotation.get("isUpstream", True)


class Aspect:
    def __init__(self, name: str, declared: Type, timeseries: bool, schema_version: int = 1) -> None:
        self.name, self.type, self.timeseries = name, declared, timeseries
        self.schema_version = schema_version

    @cached_property
    def _types(self) -> list[tuple[Path, Type]]:
        return list(self.type.below())

    def _fields(self) -> Iterator[tuple[Path, Type, Field]]:
        for path, record in self._types:
            for name, field in record.fields.items():
                yield (*path, name), record, field

    def find(self, wanted: Callable[[Type, Field], object]) -> Finder:
        """Of the fields, at any depth, for whose record and declaration `wanted` holds.

        Of two such fields, one inside the other, only the inner is found.
        """
        return Finder(path for path, record, field in self._fields() if wanted(record, field))

    def annotated(self, name: str) -> dict[Path, Any]:
        """Each value's `@Relationship` or `@Searchable`. An outer field's replaces a nested record's own."""
        found: dict[Path, Any] = {}
        for path, _, field in self._fields():
            if name in field.annotations:
                annotation = field.annotations[name]
                by_path = annotation and all(key.startswith("/") for key in annotation)
                for below, rule in (annotation if by_path else {"": annotation}).items():
                    found.setdefault((*path, *below.split("/")[1:]), rule)
        return found

    @cached_property
    def relationships(self) -> list[Relationship]:
        return [Relationship(*rule) for rule in self.annotated("Relationship").items()]

    @cached_property
    def urns(self) -> Finder:
        marked = [path for path, declared in self._types if declared.kind == "urn"]
        return Finder(marked + [relationship.path for relationship in self.relationships])

    @cached_property
    def times(self) -> Finder:
        """Of the moments, which count milliseconds since 1970."""
        return self.find(lambda _, field: field.type.present.kind == "long" and _MOMENT.fullmatch(field.name))

    @cached_property
    def stamps(self) -> Finder:
        return Finder(path for path, declared in self._types if declared.short_name == "AuditStamp")

    @cached_property
    def strict_urns(self) -> list[tuple[Finder, list[str]]]:
        return [
            (Finder([(*path, "*") if field.type.present.kind == "array" else path]), field.strict_urn)
            for path, _, field in self._fields()
            if field.strict_urn is not None
        ]

    @cached_property
    def collection_keys(self) -> list[Finder]:
        """One for each timeseries collection of records."""
        return [
            Finder([(*path, "*", field.collection_key)])
            for path, _, field in self._fields()
            if field.collection_key and field.type.present.item.kind == "record"
        ]


class EntityType(NamedTuple):
    name: str
    key: Aspect
    aspects: frozenset[str]  # the key included


class Schema:
    """Wraps what `avro.describe` gives. Types are resolved when they are first needed.

    `newer` maps the names that this release lacks, as `names` spells them, to the first SDK that has them.
    """

    def __init__(
        self, description: Mapping[str, Any], release: str = "", newer: Mapping[str, str] | None = None
    ) -> None:
        self.definitions: dict[str, Any] = description["types"]
        self.release, self._newer = release, newer or {}
        self._named: dict[str, Type] = {}
        self._suggestions: dict[tuple[str, tuple[str, ...]], str] = {}
        self.proposal = self.type(f"{SERVER}mxe.MetadataChangeProposal")
        self.event = self.type(f"{SERVER}mxe.MetadataChangeEvent")
        versions = description.get("schema_versions", {})
        self.aspects = {
            name: Aspect(name, self.type(record), timeseries, versions.get(name, 1))
            for name, (record, timeseries) in description["aspects"].items()
        }
        self.aspect_of_type = {aspect.type.name: aspect for aspect in self.aspects.values()}
        self.entities = {
            name: EntityType(name, self.aspects[key], frozenset([key, *aspects]))
            for name, (key, aspects) in description["entities"].items()
        }
        self._folded = {name.lower(): entity for name, entity in self.entities.items()}
        self.urns = urns.UrnRules(self)

    def type(self, reference: Any) -> Type:
        if not isinstance(reference, str):
            return Type(self, reference)
        if reference not in self._named:
            self._named[reference] = Type(self, reference)
        return self._named[reference]

    def entity(self, name: str) -> EntityType | None:
        """The server ignores the letter case of an entity type."""
        return self._folded.get(name.lower())

    def key_aspect(self, entity_type: str) -> str:
        entity = self.entities.get(entity_type)
        return entity.key.name if entity else f"{entity_type}Key"

    def key_of(self, urn: str) -> dict[str, str] | None:
        """The key aspect that the server derives from a URN."""
        if match := self.urns.ordinary(urn):
            return match.groupdict()
        kind = urns.entity_type(urn)
        fields = entity.key.type.fields if (entity := self.entity(kind)) else {}
        found = urns.parts_or_none(urn, kind, len(fields))
        return dict(zip(fields, found, strict=True)) if found else None

    def names(self) -> Iterator[str]:
        """Entity types and aspects, and as `owner.name` an entity's aspects, fields and enum symbols."""
        yield from (*self.entities, *self.aspects)
        for entity in self.entities.values():
            yield from (f"{entity.name}.{aspect}" for aspect in entity.aspects)
        for name, definition in self.definitions.items():
            members = definition.get("fields", definition.get("symbols"))
            yield from (f"{self.type(name).short_name}.{member}" for member in members)

    def hint(self, name: str, known: Iterable[str], owner: str = "") -> str:
        """A clause to append to a message about a name that is not among the `known` ones of its owner."""
        if release := self._newer.get(f"{owner}.{name}" if owner else name):
            return f"; it is newer than DataHub {self.release}: acryl-datahub {release} has it"
        question = name, tuple(known)
        if question not in self._suggestions and len(self._suggestions) < _SUGGESTIONS:
            self._suggestions[question] = did_you_mean(*question)
        return self._suggestions.get(question, "")
