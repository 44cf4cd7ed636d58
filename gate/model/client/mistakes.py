"""Recognises the other forms of metadata that people bring, and says how to turn each into records."""

from typing import Any

from gate.model.schema.types import Schema
from gate.text import shorten

_PROPOSAL = "a proposal with `entityType`, `entityUrn`, `changeType`, `aspectName` and `aspect.json`"


def other_format(record: dict[str, Any], schema: Schema) -> str | None:
    """For an object that is no record."""
    if "proposal" in record or "proposals" in record:
        return "this is the body of a Rest.li request; take the records out of their `proposal` wrapper"
    if "urn" in record and isinstance(record.get("aspects"), dict):
        return f"this is an answer of /entitiesV2; write each of its `aspects` as {_PROPOSAL} for its `value`"
    lists = (items for items in record.values() if isinstance(items, list))
    if _is_openapi(record, schema) or any(items and _is_openapi(items[0], schema) for items in lists):
        return f"this is OpenAPI v3; write each aspect as {_PROPOSAL} for its `value`"
    if record.keys() & schema.aspects.keys() and all(isinstance(value, dict) for value in record.values()):
        return f"this is the output of `datahub get`, which names no entity; write each aspect as {_PROPOSAL}"
    for key, items in record.items():
        if isinstance(items, list) and items and _is_record(items[0]):
            return (
                f"the records are wrapped in an object; save the list under `{shorten(key, 100)}` on its own"
            )
    return None


def missing_wrapper(aspect: Any) -> str | None:
    """For the `aspect` of a proposal."""
    if aspect is None or (type(aspect) is dict and "json" in aspect):
        return None
    if not isinstance(aspect, dict) or not aspect.keys() & {"value", "contentType"}:
        return 'the aspect\'s value lacks its wrapper; write `"aspect": {"json": …}` around it'
    if isinstance(aspect.get("value"), dict | list):
        return "`aspect.value` is for JSON inside a string; give the value itself as `aspect.json`"
    return None


def _is_record(item: Any) -> bool:
    return isinstance(item, dict) and ("aspect" in item or "proposedSnapshot" in item)


def _is_openapi(entity: Any, schema: Schema) -> bool:
    if not isinstance(entity, dict) or "urn" not in entity:
        return False
    return any(name in schema.aspects and isinstance(entity[name], dict) for name in entity)
