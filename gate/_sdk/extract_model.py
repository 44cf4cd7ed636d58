"""Runs in the CLI's environment, and prints DataHub's model as the pinned SDK has it.

A type is a name, ["array", type], ["map", type], ["union", [types]] or ["urn", entity type or None].
"""

import json
import sys
from collections.abc import Iterator
from typing import Any

from datahub.emitter.serialization_helper import pre_json_transform
from datahub.metadata import schema_classes as sdk

_ENTITY_OF_URN_CLASS = {f"{name}Urn".lower(): name for name in sdk.KEY_ASPECTS} | {"urn": None}
types: dict[str, Any] = {}


def server_name(schema: Any) -> str:
    return str(getattr(schema, "fullname", schema.type)).replace(".pegasus2avro.", ".")


def describe(schema: Any, urn_class: str | None = None) -> Any:
    if schema.type == "string" and urn_class:
        return ["urn", _ENTITY_OF_URN_CLASS.get(urn_class.lower(), urn_class.removesuffix("Urn"))]
    if schema.type in ("array", "map"):
        return [schema.type, describe(schema.items if schema.type == "array" else schema.values, urn_class)]
    if schema.type == "union":
        return ["union", [describe(member, urn_class) for member in schema.schemas]]
    if schema.type not in ("record", "enum"):
        return schema.type
    name = server_name(schema)
    if name not in types:
        types[name] = {"symbols": list(schema.symbols)} if schema.type == "enum" else {}
        if schema.type == "record":
            types[name]["fields"] = {field.name: describe_field(field) for field in schema.fields}
    return name


def describe_field(field: Any) -> dict[str, Any]:
    described = {"type": describe(field.type, field.props.get("Urn"))}
    if field.has_default:
        converter = sdk.DictWrapper._get_json_converter()
        default = converter.from_json_object(field.default, field.type)
        described["default"] = pre_json_transform(converter.to_json_object(default, field.type))
    if rule := field.props.get("UrnValidation"):
        described["strict_urn"] = rule["entityTypes"]
    if collection := field.props.get("TimeseriesFieldCollection"):
        described["collection_key"] = collection["key"]
    return described


def relationships(schema: Any, path: tuple[str, ...] = (), inside: tuple[str, ...] = ()) -> Iterator[Any]:
    """Each path and its annotation, outer fields first."""
    if schema.type in ("array", "map"):
        yield from relationships(
            schema.items if schema.type == "array" else schema.values, (*path, "*"), inside
        )
    elif schema.type == "union":
        for member in schema.schemas:
            yield from relationships(member, path, inside)
    elif schema.type == "record" and schema.fullname not in inside:
        for field in schema.fields:
            annotation = field.props.get("Relationship", {})
            for below, rule in ({"": annotation} if "name" in annotation else annotation).items():
                yield (*path, field.name, *filter(None, below.split("/"))), rule
            yield from relationships(field.type, (*path, field.name), (*inside, schema.fullname))


def describe_aspect(aspect: Any) -> dict[str, Any]:
    rules: dict[tuple[str, ...], Any] = {}
    for path, rule in relationships(aspect.RECORD_SCHEMA):
        rules.setdefault(path, rule)  # an outer field's annotation replaces the nested record's own
    return {
        "type": describe(aspect.RECORD_SCHEMA),
        "timeseries": aspect.ASPECT_TYPE == "timeseries",
        "relationships": [
            [path, rule["name"], rule.get("entityTypes", []), rule.get("isLineage", False)]
            for path, rule in rules.items()
        ],
    }


def main() -> None:
    model = {
        "aspects": {name: describe_aspect(aspect) for name, aspect in sdk.ASPECT_NAME_MAP.items()},
        "entities": {
            name: {"key": key.ASPECT_NAME, "aspects": key.ASPECT_INFO["entityAspects"]}
            for name, key in sdk.KEY_ASPECTS.items()
        },
        "proposal": describe(sdk.MetadataChangeProposalClass.RECORD_SCHEMA),
        "event": describe(sdk.MetadataChangeEventClass.RECORD_SCHEMA),
        "types": types,
    }
    json.dump(model, sys.stdout, separators=(",", ":"))


if __name__ == "__main__":
    main()
