"""Describe DataHub's metadata model: entity types, aspects, their fields and their relationships."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from gate.model.schema import urns
from gate.model.schema.finder import Finder
from gate.model.schema.hosted import HOSTED_ASPECTS, HOSTED_ENTITY_TYPES
from gate.text import did_you_mean
from gate.values import ABSENT, PathSteps

# The server and the SDK's Avro files spell a type's namespace differently.
SERVER = "com.linkedin."
AVRO = "com.linkedin.pegasus2avro."
DISCRIMINATOR = "fieldDiscriminator"  # marks the record by which Avro renders a union with aliases

# The schema has no timestamp type, so such a field is known by its name. `lastUpdatedSeconds` does not
# match, which is right: it does not count milliseconds.
_TIMESTAMP_NAME = re.compile(
    r"time|date|created|last(Modified|Observed|Refreshed)|.*(At|Time|[tT]imestamp)(Millis|Ms)?"
)

_MAX_SUGGESTIONS = 1000  # distinct misspellings that get a suggestion; each costs a millisecond or two
_MIN_LIKENESS_OF_NAMES = 0.8

Path = tuple[str, ...]  # field names and union tags; `*` is every element of an array or a map


def server_name(name: str) -> str:
    """Return the server's spelling of a type name that may be in Avro's namespace."""
    return name.replace(AVRO, SERVER, 1)


class Type:
    """Describe one type of the schema.

    `kind` is record, enum, array, map, optional, union (whose members are tagged), urn or a primitive's name.
    """

    def __init__(self, schema: "Schema", reference: Any) -> None:
        self.schema = schema
        self.name: str
        self.kind: str
        if isinstance(reference, str):
            self._details = schema.definitions.get(reference, {})
            self.name = reference
            if "fields" in self._details:
                self.kind = "record"
            else:
                self.kind = "enum" if self._details else reference
        else:
            self.kind, self._details = reference
            self.name = "string" if self.kind == "urn" else self.kind
            if self.kind == "union" and "null" in self._details:
                # Avro spells an optional value as a union of null and one other type.
                self.kind = {1: "null", 2: "optional"}.get(len(self._details), "union")

    @property
    def short_name(self) -> str:
        """Return the type's name without its namespace."""
        return self.name.rpartition(".")[2]

    @cached_property
    def fields(self) -> dict[str, "Field"]:
        """Return a record's fields by name. Any other type has none."""
        if self.kind != "record":
            return {}
        return {
            name: Field(name, **(field | {"type": self.schema.type(field["type"])}))
            for name, field in self._details["fields"].items()
        }

    @cached_property
    def always_sent(self) -> list["Field"]:
        """Return the fields that the CLI always sends: the required ones, and those with a default."""
        return [field for field in self.fields.values() if field.default is not None]

    @cached_property
    def required(self) -> list["Field"]:
        """Return the fields that are neither optional nor have a default."""
        return [field for field in self.fields.values() if field.default is ABSENT]

    @cached_property
    def symbols(self) -> list[str]:
        """Return the values that an enum allows."""
        return list(self._details["symbols"])

    @cached_property
    def members(self) -> dict[str, "Type"]:
        """Return a union's member types other than null, by the tag that the server uses for each."""
        members = (self.schema.type(member) for member in self._details if member != "null")
        return {member.name: member for member in members}

    @cached_property
    def item(self) -> "Type":
        """Return the type of what an array, a map or an optional holds."""
        if self.kind == "optional":
            return next(iter(self.members.values()))
        return self.schema.type(self._details)

    @cached_property
    def present(self) -> "Type":
        """Return the type that a value has when it is present: an optional's content, or else this type."""
        return self.item if self.kind == "optional" else self

    @property
    def urn_entity(self) -> str | None:
        """Return the only entity type allowed in a URN field of a class such as DatasetUrn, or else None."""
        return self._details if isinstance(self._details, str) else None

    def below(self, above: tuple["Type", ...] = ()) -> Iterator[tuple[Path, "Type"]]:
        """Yield this type and every type nested in it, outer ones first, each with its path.

        `above` lists the enclosing types, so that a recursive record is entered only once.
        """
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

    def at(self, steps: PathSteps) -> "Type | None":
        """Return the type at a path below this type, or None if the schema has no such path."""
        here = self.present
        if not steps:
            return here
        if here.kind in ("array", "map"):
            return here.item.at(steps[1:])
        if here.kind == "union":
            below = here.members.get(str(steps[0]))
        else:
            field = here.fields.get(str(steps[0]))
            below = field.type if field else None
        return below and below.at(steps[1:])

    def default_at(self, steps: PathSteps) -> Any:
        """Return the default of the field at a path below this type, or ABSENT if it has none."""
        parent = self.at(steps[:-1]) if steps else None
        field = parent and parent.fields.get(str(steps[-1]))
        return field.default if field and field.default is not None else ABSENT


class Field(NamedTuple):
    """Describe one field of a record."""

    name: str
    type: Type
    default: Any = ABSENT  # as the CLI sends it; None for an optional field
    annotations: Mapping[str, Any] = {}

    @property
    def searchable(self) -> Any:
        """Return the field's `@Searchable` annotation, or None."""
        return self.annotations.get("Searchable")

    @property
    def timeseries(self) -> bool:
        """Return whether the field is annotated as a `@TimeseriesField`."""
        return "TimeseriesField" in self.annotations

    @property
    def strict_urn(self) -> list[str] | None:
        """Return the entity types that the field's `@UrnValidation` allows, or None if it has none."""
        if "UrnValidation" not in self.annotations:
            return None
        entity_types: list[str] = self.annotations["UrnValidation"]["entityTypes"]
        return entity_types

    @property
    def collection_key(self) -> str | None:
        """Return the name of the field that identifies an element of this timeseries collection, or None."""
        key: str | None = self.annotations.get("TimeseriesFieldCollection", {}).get("key")
        return key


class Relationship:
    """Describe one `@Relationship` annotation: the graph edges that the URNs at a path of an aspect make."""

    def __init__(self, path: Path, annotation: Mapping[str, Any]) -> None:
        self.path = path
        self.targets = Finder([path])
        self.name: str = annotation["name"]
        self.entity_types: list[str] = annotation.get("entityTypes", [])
        self.is_lineage: bool = annotation.get("isLineage", False)
        self.is_upstream: bool = annotation.get("isUpstream", True)


class Aspect:
    """Describe one aspect: its record type, and where its values hold URNs, timestamps and audit stamps."""

    def __init__(self, name: str, declared: Type, timeseries: bool, schema_version: int = 1) -> None:
        self.name = name
        self.type = declared
        self.timeseries = timeseries
        self.schema_version = schema_version

    @cached_property
    def _nested_types(self) -> list[tuple[Path, Type]]:
        """Return every type in the aspect, at any depth, with its path."""
        return list(self.type.below())

    def _nested_fields(self) -> Iterator[tuple[Path, Type, Field]]:
        """Yield every field in the aspect, at any depth, with its path and the record that declares it."""
        for path, record in self._nested_types:
            for name, field in record.fields.items():
                yield (*path, name), record, field

    def find(self, wanted: Callable[[Type, Field], object]) -> Finder:
        """Build a finder for the fields, at any depth, for which `wanted(record, field)` is true.

        If one such field lies inside another, only the inner one is found.
        """
        return Finder(path for path, record, field in self._nested_fields() if wanted(record, field))

    def annotated(self, name: str) -> dict[Path, Any]:
        """Return the annotations of one kind, such as `Searchable`, by the path of the value they apply to.

        An annotation on an outer field overrides the one that a nested record declares for the same value.
        """
        found: dict[Path, Any] = {}
        for path, _, field in self._nested_fields():
            if name in field.annotations:
                annotation = field.annotations[name]
                by_path = annotation and all(key.startswith("/") for key in annotation)
                rules = annotation if by_path else {"": annotation}
                for below, rule in rules.items():
                    found.setdefault((*path, *below.split("/")[1:]), rule)
        return found

    @cached_property
    def relationships(self) -> list[Relationship]:
        """Return the relationships that the aspect declares, at any depth."""
        return [Relationship(*rule) for rule in self.annotated("Relationship").items()]

    @cached_property
    def urns(self) -> Finder:
        """Return a finder for all URNs in a value: the fields typed as URNs, and the relationship targets."""
        marked = [path for path, declared in self._nested_types if declared.kind == "urn"]
        return Finder(marked + [relationship.path for relationship in self.relationships])

    @cached_property
    def times(self) -> Finder:
        """Return a finder for the timestamps in a value, which count milliseconds since 1970."""
        return self.find(
            lambda _, field: field.type.present.kind == "long" and _TIMESTAMP_NAME.fullmatch(field.name)
        )

    @cached_property
    def stamps(self) -> Finder:
        """Return a finder for the audit stamps in a value."""
        return Finder(path for path, declared in self._nested_types if declared.short_name == "AuditStamp")

    @cached_property
    def strict_urns(self) -> list[tuple[Finder, list[str]]]:
        """Return a finder for each field with `@UrnValidation`, with the entity types that it allows."""
        return [
            (Finder([(*path, "*") if field.type.present.kind == "array" else path]), field.strict_urn)
            for path, _, field in self._nested_fields()
            if field.strict_urn is not None
        ]

    @cached_property
    def collection_keys(self) -> list[Finder]:
        """Return, for each timeseries collection of records, a finder for the keys of its elements."""
        return [
            Finder([(*path, "*", field.collection_key)])
            for path, _, field in self._nested_fields()
            if field.collection_key and field.type.present.item.kind == "record"
        ]


class EntityType(NamedTuple):
    """Describe one entity type: its key aspect, and the names of the aspects that it may have."""

    name: str
    key: Aspect
    aspects: frozenset[str]  # the key included


class Schema:
    """Describe the entity types, aspects and types of one DataHub release.

    It wraps the result of `avro.describe`, and resolves a type when that is first needed. `newer` maps each
    name that this release lacks, as `names` spells it, to the first SDK version that has it.
    """

    def __init__(
        self, description: Mapping[str, Any], release: str = "", newer: Mapping[str, str] | None = None
    ) -> None:
        self.definitions: dict[str, Any] = description["types"]
        self.release = release
        self._newer = newer or {}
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
        # The server discards the value of a key aspect that is sent, and derives its own from the URN.
        self.key_aspects = frozenset(entity.key.name for entity in self.entities.values())
        self._entities_by_lower_name = {name.lower(): entity for name, entity in self.entities.items()}
        self.urns = urns.UrnRules(self)

    def type(self, reference: Any) -> Type:
        """Return the type for a name or an inline description. One name always gives the same object."""
        if not isinstance(reference, str):
            return Type(self, reference)
        if reference not in self._named:
            self._named[reference] = Type(self, reference)
        return self._named[reference]

    def entity(self, name: str) -> EntityType | None:
        """Look up an entity type, ignoring letter case as the server does."""
        return self._entities_by_lower_name.get(name.lower())

    def key_aspect(self, entity_type: str) -> str:
        """Return the name of an entity type's key aspect, or the conventional name for an unknown type."""
        entity = self.entities.get(entity_type)
        return entity.key.name if entity else f"{entity_type}Key"

    def key_of(self, urn: str) -> dict[str, str] | None:
        """Return the key aspect that the server derives from a URN, or None if the URN fits no key."""
        if match := self.urns.ordinary(urn):
            return match.groupdict()
        kind = urns.entity_type(urn)
        entity = self.entity(kind)
        fields = entity.key.type.fields if entity else {}
        found = urns.parts_or_none(urn, kind, len(fields))
        return dict(zip(fields, found, strict=True)) if found else None

    def names(self) -> Iterator[str]:
        """Yield every name that the schema defines.

        An entity's aspects, a record's fields and an enum's symbols are spelt as `owner.name`.
        """
        yield from (*self.entities, *self.aspects)
        for entity in self.entities.values():
            yield from (f"{entity.name}.{aspect}" for aspect in entity.aspects)
        for name, definition in self.definitions.items():
            members = definition.get("fields", definition.get("symbols"))
            yield from (f"{self.type(name).short_name}.{member}" for member in members)

    def hint(self, name: str, known: Iterable[str], owner: str = "") -> str:
        """Return a clause to append to a message about an unknown name, or an empty string.

        The clause names the later SDK or the hosted edition that has the name, or else suggests the nearest
        of the `known` names. A name without an `owner` is that of an entity type or an aspect.
        """
        if release := self._newer.get(f"{owner}.{name}" if owner else name):
            return f"; it is newer than DataHub {self.release}: acryl-datahub {release} has it"
        if not owner and (name in HOSTED_ASPECTS or name in HOSTED_ENTITY_TYPES):
            return ". It belongs to DataHub Cloud, the hosted edition"
        question = name, tuple(known)
        if question not in self._suggestions and len(self._suggestions) < _MAX_SUGGESTIONS:
            candidates = question[1] if owner else _find_plausible_names(*question)
            self._suggestions[question] = did_you_mean(name, candidates)
        return self._suggestions.get(question, "")


def _find_plausible_names(name: str, known: Iterable[str]) -> list[str]:
    """Return the known aspects or entity types of which `name` could be a misspelling or a short form.

    Many of them share a long prefix or suffix, so a loose likeness would take a custom aspect for a slip.
    """
    from difflib import SequenceMatcher  # imported here, so that only a misspelling pays for it

    lower = name.lower()[:200]
    return [
        candidate
        for candidate in known
        if lower.removesuffix("s") in candidate.lower()
        or SequenceMatcher(None, lower, candidate.lower()).ratio() >= _MIN_LIKENESS_OF_NAMES
    ]
