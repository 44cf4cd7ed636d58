"""DataHub's entity types and aspects, read from the SDK's Avro schema."""

import json
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from . import shapes, urns
from .errors import Invalid
from .shapes import Record, Shape, Steps, Value, annotations, values_at

_PRIMITIVES: dict[str, Shape] = {
    "string": shapes.Plain("String", str),
    "bytes": shapes.Plain("ByteString", str),
    "boolean": shapes.Plain("Boolean", bool),
    "null": shapes.Plain("null", type(None)),
    "int": shapes.Integer(32),
    "long": shapes.Integer(64),
    "float": shapes.Real(32),
    "double": shapes.Real(64),
}


@dataclass(frozen=True)
class Aspect:
    name: str
    record: Record
    is_timeseries: bool

    @cached_property
    def relationships(self) -> dict[Steps, Value]:
        found: dict[Steps, Value] = {}
        for steps, _, annotation in annotations(self.record, "Relationship"):
            for below, relationship in ({"": annotation} if "name" in annotation else annotation).items():
                # Outer fields come first, and their annotation replaces a nested record's own.
                found.setdefault((*steps, *below.split("/")[1:]), relationship)
        return found

    @cached_property
    def has_lineage(self) -> bool:
        return any(relationship.get("isLineage") for relationship in self.relationships.values())

    @cached_property
    def urn_rules(self) -> dict[Steps, Value]:
        return {
            (*steps, "*") if isinstance(shape, shapes.Array) else steps: rule
            for steps, shape, rule in annotations(self.record, "UrnValidation")
        }

    @cached_property
    def collection_keys(self) -> list[Steps]:
        """Where the keys of each timeseries collection of records are."""
        return [
            (*steps, "*", collection["key"])
            for steps, shape, collection in annotations(self.record, "TimeseriesFieldCollection")
            if isinstance(shape.members().get("*"), Record)
        ]


@dataclass(frozen=True)
class EntityType:
    name: str
    key: Aspect
    aspects: dict[str, Aspect]

    def key_from(self, parts: tuple[str, ...]) -> Value:
        fields = self.key.record.fields
        if len(parts) != len(fields):
            raise Invalid(f"a {self.name} key has {len(fields)} parts, not {len(parts)}")
        return dict(zip(fields, parts, strict=True))


class Model:
    def __init__(self, schema: list[Any]) -> None:
        # The same URNs come by again and again. The caches are bounded, as a model outlives its servers.
        self.check_reference = lru_cache(2**16)(self._check_reference)
        self.check_parts = lru_cache(2**16)(self._check_parts)
        self.check_entity_urn = lru_cache(2**16)(self._check_entity_urn)
        self._named: dict[str, Shape] = {}
        self._declared_aspects: list[tuple[Value, Record]] = []
        for node in schema:
            self._shape(node)
        self.aspects = {
            info["name"]: Aspect(info["name"], record, info.get("type") == "timeseries")
            for info, record in self._declared_aspects
        }
        self.entity_types = {
            info["keyForEntity"].lower(): self._entity_type(info)
            for info, _ in self._declared_aspects
            if "keyForEntity" in info
        }
        if not self.entity_types:
            raise ValueError("it declares no entity type")

    def entity_type(self, name: str) -> EntityType:
        try:
            return self.entity_types[name.lower()]
        except KeyError:
            raise Invalid(f"Failed to find entity with name {name} in EntityRegistry") from None

    def key_of(self, urn: str) -> tuple[EntityType, Value]:
        name, parts = urns.split(urn)
        entity_type = self.entity_type(name)
        return entity_type, entity_type.key_from(parts)

    def conform(self, aspect: Aspect, value: Any) -> Value:
        """The value as it is stored. Raises Invalid for a breach of the schema or of a relationship."""
        stored: Value = aspect.record.conform(value)
        for steps, relationship in aspect.relationships.items():
            for urn in values_at(stored, steps):
                found = self.check_reference(urn)
                if found not in relationship["entityTypes"]:
                    reason = f"Entity type {found} of urn {urn} is not a valid destination"
                    raise Invalid(f"{reason} for {relationship['name']}", "/" + "/".join(steps))
        return stored

    def _check_reference(self, urn: str) -> str:
        """The loose check, for a URN inside a value. Gives its entity type."""
        name, parts = urns.split(urn)
        try:
            self.entity_type(name).key_from(parts)
        except Invalid as error:
            raise Invalid(f"Provided urn {urn} is invalid: {error}") from None
        return name

    def _check_parts(self, urn: str) -> str:
        """What a class such as DatasetUrn adds to that: it coerces each part to its type."""
        name = self.check_reference(urn)
        entity_type, key = self.key_of(urn)
        self.conform(entity_type.key, key)
        return name

    def _check_entity_urn(self, urn: str) -> None:
        """The strict check, for the URN that a proposal is about."""
        self.check_parts(urn)
        urns.check_strictly(urn, *urns.split(urn))

    def _entity_type(self, info: Value) -> EntityType:
        names = [info["name"], *info["entityAspects"]]
        aspects = {name: self.aspects[name] for name in names if name in self.aspects}
        return EntityType(info["keyForEntity"], aspects[info["name"]], aspects)

    def _shape(self, node: Any, urn_class: str | None = None) -> Shape:
        if node == "string" and urn_class:
            entity_type = urn_class.removesuffix("Urn").lower()
            return shapes.UrnText(self.check_parts if entity_type else self.check_reference, entity_type)
        if isinstance(node, str):
            return _PRIMITIVES.get(node) or self._named[node]
        if isinstance(node, list):
            members = [member for member in node if member != "null"]
            if len(members) == 1 and len(node) == 2:
                return self._shape(members[0], urn_class)
            return shapes.Union({_member_name(member): self._shape(member) for member in members})
        if node["type"] == "array":
            return shapes.Array(self._shape(node["items"], urn_class))
        if node["type"] == "map":
            return shapes.Map(self._shape(node["values"]))
        if node["type"] == "record":
            return self._record(node)
        shape = shapes.Enum(frozenset(node["symbols"])) if node["type"] == "enum" else _PRIMITIVES["bytes"]
        return self._named.setdefault(_full_name(node), shape)

    def _record(self, node: Value) -> Shape:
        record = self._named[_full_name(node)] = Record()
        for declaration in node["fields"]:
            name, type_ = declaration["name"], declaration["type"]
            record.fields[name] = self._shape(type_, declaration.get("Urn"))
            record.declarations[name] = declaration
            if "default" not in declaration and not (isinstance(type_, list) and "null" in type_):
                record.required.add(name)
        if record.fields.pop("fieldDiscriminator", None):  # Avro's rendering of a union with aliases.
            self._named[_full_name(node)] = shapes.Union(record.fields)
        if "Aspect" in node:
            self._declared_aspects.append((node["Aspect"], record))
        return self._named[_full_name(node)]


def _full_name(node: Value) -> str:
    return f"{node['namespace']}.{node['name']}"


def _member_name(node: Any) -> str:
    name: str = node if isinstance(node, str) else _full_name(node) if "name" in node else node["type"]
    return name.replace("com.linkedin.pegasus2avro.", "com.linkedin.")


@lru_cache(maxsize=4)
def load_model(schema_file: Path) -> Model:
    try:
        return Model(json.loads(schema_file.read_bytes()))
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{schema_file} is not the schema.avsc of a DataHub SDK: {error}") from None
