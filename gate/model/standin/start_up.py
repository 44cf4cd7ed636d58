"""What a reader finds of the entities that DataHub's start-up creates.

They exist, but most of their contents are not modelled. An answer that depends on those is a 501.
"""

from collections.abc import Collection, Iterable

from gate.model.schema import urns
from gate.model.schema.types import Schema
from gate.model.server import built_in
from gate.model.server.store import Value
from gate.model.standin.errors import NotModelled


def aspect_names(urn: str, schema: Schema) -> list[str]:
    """The aspects that start-up stores on an entity, its key included. Most entities have none."""
    aspects = built_in.entities(schema).get(urn)
    return [schema.key_aspect(urns.entity_type(urn)), *aspects] if aspects else []


def value(urn: str, aspect: str, schema: Schema) -> Value | None:
    """None if start-up does not store that aspect."""
    if aspect not in aspect_names(urn, schema):
        return None
    known = built_in.entities(schema)[urn].get(aspect, schema.key_of(urn))
    if known is None:
        raise NotModelled(f"the built-in `{aspect}` of {urn}")
    return known


def urns_of(types: Collection[str], schema: Schema) -> set[str]:
    """The built-in entities of these types. One made-up URN stands for all of a type that is not listed."""
    listed = {urn for urn in built_in.entities(schema) if urns.entity_type(urn) in types}
    return listed | {urns.join(name, "unlisted") for name in built_in.UNLISTED_TYPES.intersection(types)}


def refuse_listing(found: Iterable[str]) -> None:
    """Takes the built-in entities that a search has found. Only the list of users is sure to be whole."""
    if others := [urn for urn in found if urn != built_in.ROOT_USER]:
        entity_type = urns.entity_type(min(others))
        raise NotModelled(f"a search that finds DataHub's built-in entities of the type `{entity_type}`")
