"""Read DataHub's schema from the SDK's Avro files into the JSON description that `Schema` wraps.

In that description a type is a name, ["array", type], ["map", type], ["union", [types]] or ["urn", entity
type or None].
"""

import json
from pathlib import Path
from typing import Any

from gate.model.schema.types import Schema, server_name

_ANNOTATIONS = ("Relationship", "Searchable", "TimeseriesField", "TimeseriesFieldCollection", "UrnValidation")

# The server's own schema declares these fields as URNs or as unions, but the SDK's Avro files do not.
_UNMARKED_URNS = {
    "ChartInfo.inputs": "DatasetUrn",
    "CorpUserHomePageSettings.dismissedAnnouncements": "Urn",
    "DatasetFieldMapping.sourceFields": "Urn",
    "Ownership.ownerTypes": "Urn",
    "SchemaFieldAliases.aliases": "Urn",
    "SchemaFieldInfo.schemaFieldAliases": "Urn",
}
_UNIONS_OF_ONE = {"QuantitativeAnalyses.intersectionalResults", "QuantitativeAnalyses.unitaryResults"}


def read_schema(file: Path) -> Schema:
    """Build a `Schema` from an SDK's schema.avsc."""
    return Schema(describe(file))


def describe(file: Path) -> dict[str, Any]:
    """Return the JSON description of the schema in an SDK's datahub/metadata/schema.avsc.

    Raise ValueError for any other file.
    """
    try:
        reader = _AvroReader()
        for node in json.loads(file.read_bytes()):
            reader.read_type(node)
        return reader.build_description(file.with_name("schemas"))
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"{file} is not the schema.avsc of a DataHub SDK: {error}") from None


class _AvroReader:
    """Collect the named types and the aspects of an Avro schema, one top-level node at a time."""

    def __init__(self) -> None:
        self._types: dict[str, Any] = {}
        self._aspects: dict[str, dict[str, Any]] = {}  # each `@Aspect` annotation, by its record's name
        self._urn_classes: list[list[Any]] = []

    def build_description(self, aspect_files: Path) -> dict[str, Any]:
        """Return the description of the types read so far, and of the entity types that they declare."""
        entities = {}
        for record, annotation in self._aspects.items():
            if annotation["name"].endswith("Key") and "keyForEntity" not in annotation:
                annotation = _read_key_annotation(aspect_files, record)
            if "keyForEntity" in annotation:
                entities[annotation["keyForEntity"]] = annotation["name"], annotation["entityAspects"]
        if not entities:
            raise ValueError("it declares no entity type")
        spellings = {name.lower(): name for name in entities}
        for urn in self._urn_classes:
            urn[1] = spellings.get(urn[1].lower(), urn[1]) or None
        aspects = {
            annotation["name"]: (record, annotation.get("type") == "timeseries")
            for record, annotation in self._aspects.items()
        }
        versions = {
            annotation["name"]: annotation["schemaVersion"]
            for annotation in self._aspects.values()
            if "schemaVersion" in annotation
        }
        return {"types": self._types, "aspects": aspects, "entities": entities, "schema_versions": versions}

    def read_type(self, node: Any, urn_class: str | None = None) -> Any:
        """Return the description of one Avro type, and register the records and enums that it defines.

        `urn_class`, such as DatasetUrn, marks the strings in this type as URNs.
        """
        if node == "string" and urn_class:
            self._urn_classes.append(["urn", urn_class.removesuffix("Urn")])
            return self._urn_classes[-1]
        if isinstance(node, str):
            return server_name(node)
        if isinstance(node, list):
            return ["union", [self.read_type(member, urn_class) for member in node]]
        if node["type"] in ("array", "map"):
            return [node["type"], self.read_type(node.get("items") or node["values"], urn_class)]
        if node["type"] not in ("record", "enum"):
            return node["type"]
        name = server_name(f"{node['namespace']}.{node['name']}")
        if node["type"] == "enum":
            self._types[name] = {"symbols": node["symbols"]}
        else:
            fields = {field["name"]: self._read_field(node["name"], field) for field in node["fields"]}
            self._types[name] = {"fields": fields}
        if "Aspect" in node:
            self._aspects[name] = node["Aspect"]
        return name

    def _read_field(self, record: str, field: dict[str, Any]) -> dict[str, Any]:
        """Return the description of a record's field: its type, its default and its annotations."""
        name = f"{record}.{field['name']}"
        node = ["null", ["string"]] if name in _UNIONS_OF_ONE else field["type"]
        described = {"type": self.read_type(node, field.get("Urn") or _UNMARKED_URNS.get(name))}
        if "default" in field:
            described["default"] = _drop_nulls(field["default"])
        if annotations := {key: field[key] for key in _ANNOTATIONS if key in field}:
            described["annotations"] = annotations
        return described


def _read_key_annotation(aspect_files: Path, record: str) -> dict[str, Any]:
    """Read a key aspect's annotation from that aspect's own .avsc file.

    In some releases schema.avsc omits which entity type a key is for, but the key's own file still says.
    """
    file = aspect_files / f"{record.rpartition('.')[2]}.avsc"
    try:
        return dict(json.loads(file.read_bytes())["Aspect"])
    except OSError:
        raise ValueError(f"it lacks the entity type of a key, and {file} is not there to give it") from None


def _drop_nulls(default: Any) -> Any:
    """Return a field's default without its null entries, as the CLI sends it."""
    if not isinstance(default, dict):
        return default
    return {name: _drop_nulls(item) for name, item in default.items() if item is not None}
