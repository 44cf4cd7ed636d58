"""Reads DataHub's schema from the SDK's Avro files, into the plain description that `Schema` wraps.

In it a type is a name, ["array", type], ["map", type], ["union", [types]] or ["urn", entity type or None].
"""

import json
from pathlib import Path
from typing import Any

from gate.model.schema.types import Schema, server_name

_ANNOTATIONS = ("Relationship", "Searchable", "TimeseriesField", "TimeseriesFieldCollection", "UrnValidation")

# What the server's own schema says of a field, and its rendering in Avro does not.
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
    return Schema(describe(file))


def describe(file: Path) -> dict[str, Any]:
    """`file` is the SDK's datahub/metadata/schema.avsc. Any other raises a ValueError."""
    try:
        reader = _Reader()
        for node in json.loads(file.read_bytes()):
            reader.type(node)
        return reader.description(file.with_name("schemas"))
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"{file} is not the schema.avsc of a DataHub SDK: {error}") from None


class _Reader:
    def __init__(self) -> None:
        self._types: dict[str, Any] = {}
        self._aspects: dict[str, dict[str, Any]] = {}  # each one's annotation, by the name of its record
        self._urn_classes: list[list[Any]] = []

    def description(self, aspect_files: Path) -> dict[str, Any]:
        entities = {}
        for record, annotation in self._aspects.items():
            if annotation["name"].endswith("Key") and "keyForEntity" not in annotation:
                annotation = _own_annotation(aspect_files, record)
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
            each["name"]: each["schemaVersion"] for each in self._aspects.values() if "schemaVersion" in each
        }
        return {"types": self._types, "aspects": aspects, "entities": entities, "schema_versions": versions}

    def type(self, node: Any, urn_class: str | None = None) -> Any:
        if node == "string" and urn_class:
            self._urn_classes.append(["urn", urn_class.removesuffix("Urn")])
            return self._urn_classes[-1]
        if isinstance(node, str):
            return server_name(node)
        if isinstance(node, list):
            return ["union", [self.type(member, urn_class) for member in node]]
        if node["type"] in ("array", "map"):
            return [node["type"], self.type(node.get("items") or node["values"], urn_class)]
        if node["type"] not in ("record", "enum"):
            return node["type"]
        name = server_name(f"{node['namespace']}.{node['name']}")
        if node["type"] == "enum":
            self._types[name] = {"symbols": node["symbols"]}
        else:
            fields = {field["name"]: self._field(node["name"], field) for field in node["fields"]}
            self._types[name] = {"fields": fields}
        if "Aspect" in node:
            self._aspects[name] = node["Aspect"]
        return name

    def _field(self, record: str, field: dict[str, Any]) -> dict[str, Any]:
        name = f"{record}.{field['name']}"
        node = ["null", ["string"]] if name in _UNIONS_OF_ONE else field["type"]
        described = {"type": self.type(node, field.get("Urn") or _UNMARKED_URNS.get(name))}
        if "default" in field:
            described["default"] = _without_nulls(field["default"])
        if annotations := {key: field[key] for key in _ANNOTATIONS if key in field}:
            described["annotations"] = annotations
        return described


def _own_annotation(aspect_files: Path, record: str) -> dict[str, Any]:
    """In some releases schema.avsc omits which entity a key is for. The key's own file still says."""
    file = aspect_files / f"{record.rpartition('.')[2]}.avsc"
    try:
        return dict(json.loads(file.read_bytes())["Aspect"])
    except OSError:
        raise ValueError(f"it lacks the entity type of a key, and {file} is not there to give it") from None


def _without_nulls(default: Any) -> Any:
    if not isinstance(default, dict):
        return default
    return {name: _without_nulls(item) for name, item in default.items() if item is not None}
