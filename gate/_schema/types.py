"""DataHub's model: entity types, aspects, their fields and their relationships."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from gate._values import ABSENT, Steps


class Type:
    """`kind` is record, enum, array, map, optional, union (whose members are tagged), urn or a primitive."""

    def __init__(self, schema: "Schema", reference: Any) -> None:
        self._schema = schema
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

    @cached_property
    def fields(self) -> dict[str, "Field"]:
        described = self._details["fields"].items() if self.kind == "record" else ()
        return {
            name: Field(name, **(field | {"type": self._schema.type(field["type"])}))
            for name, field in described
        }

    @cached_property
    def always_sent(self) -> list["Field"]:
        """The fields that are required, or have a default to be filled in."""
        return [field for field in self.fields.values() if field.default is not None]

    @cached_property
    def symbols(self) -> list[str]:
        return list(self._details["symbols"])

    @cached_property
    def members(self) -> dict[str, "Type"]:
        """Of a union, by the tag that the server knows them by."""
        members = (self._schema.type(member) for member in self._details if member != "null")
        return {member.name: member for member in members}

    @cached_property
    def item(self) -> "Type":
        """What an array, a map or an optional holds."""
        return (
            next(iter(self.members.values())) if self.kind == "optional" else self._schema.type(self._details)
        )

    @cached_property
    def present(self) -> "Type":
        return self.item if self.kind == "optional" else self

    @property
    def urn_entity(self) -> str | None:
        """The one entity type that a URN here may have, if the field is of such a class."""
        return self._details if isinstance(self._details, str) else None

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


@dataclass(frozen=True)
class Field:
    name: str
    type: Type
    default: Any = ABSENT  # as the CLI sends it; None for an optional field
    strict_urn: list[str] | None = None  # the entity types that `@UrnValidation` allows
    collection_key: str | None = None  # what tells the elements of a timeseries collection apart


class Relationship(NamedTuple):
    path: list[str]
    name: str
    entity_types: list[str]
    is_lineage: bool


@dataclass(frozen=True)
class Aspect:
    name: str
    type: Type
    timeseries: bool
    relationships: list[Relationship]


@dataclass(frozen=True)
class Entity:
    key: Aspect
    aspects: frozenset[str]  # the key included


class Schema:
    """Wraps what gate/_sdk/extract_model.py prints. Types are resolved when they are first needed."""

    def __init__(self, extracted: Mapping[str, Any]) -> None:
        self.definitions: dict[str, Any] = extracted["types"]
        self._named: dict[str, Type] = {}
        self.proposal, self.event = self.type(extracted["proposal"]), self.type(extracted["event"])
        self.aspects = {
            name: Aspect(
                name,
                self.type(aspect["type"]),
                aspect["timeseries"],
                [Relationship(*rule) for rule in aspect["relationships"]],
            )
            for name, aspect in extracted["aspects"].items()
        }
        self.aspect_of_type = {aspect.type.name: aspect for aspect in self.aspects.values()}
        self.entities = {
            name: Entity(self.aspects[entity["key"]], frozenset([entity["key"], *entity["aspects"]]))
            for name, entity in extracted["entities"].items()
        }

    def key_aspect(self, entity_type: str) -> str:
        entity = self.entities.get(entity_type)
        return entity.key.name if entity else f"{entity_type}Key"

    def type(self, reference: Any) -> Type:
        if not isinstance(reference, str):
            return Type(self, reference)
        if reference not in self._named:
            self._named[reference] = Type(self, reference)
        return self._named[reference]
