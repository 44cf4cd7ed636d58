"""Answers reads of the entities that DataHub's start-up creates, such as platforms, roles and policies.

They exist, but most of their contents are not modelled. A request that depends on those gets HTTP 501.
"""

from collections.abc import Collection, Iterable

from gate.model.schema import urns
from gate.model.schema.types import Schema
from gate.model.server import built_in
from gate.model.server.store import Value
from gate.model.standin.wire import NotModelled


def list_aspect_names(urn: str, schema: Schema) -> list[str]:
    """Return the names of the aspects that a fresh DataHub already has for a URN, including its key.

    The list is empty unless the URN is of a built-in entity, such as a platform, a role or a policy.
    """
    aspects = built_in.entities(schema).get(urn)
    return [schema.key_aspect(urns.entity_type(urn)), *aspects] if aspects else []


def get_aspect(urn: str, aspect: str, schema: Schema) -> Value | None:
    """Return the value that a fresh DataHub already has for an entity's aspect, or None if it has none.

    Raise NotModelled (HTTP 501) if DataHub has the aspect but the stand-in does not know its value.
    """
    if aspect not in list_aspect_names(urn, schema):
        return None
    value = built_in.entities(schema)[urn].get(aspect, schema.key_of(urn))
    if value is None:
        raise NotModelled(f"the built-in `{aspect}` of {urn}")
    return value


def find_urns(types: Collection[str], schema: Schema) -> set[str]:
    """Return the URNs of the entities of these types that DataHub itself creates when it starts.

    Where the model has no list of a type's built-in entities, one made-up URN stands for them all.
    """
    listed = {urn for urn in built_in.entities(schema) if urns.entity_type(urn) in types}
    placeholders = {urns.join(name, "unlisted") for name in built_in.UNLISTED_TYPES.intersection(types)}
    return listed | placeholders


def refuse_search_results(built_in_urns: Iterable[str]) -> None:
    """Raise NotModelled if a search found any built-in entity other than the root user.

    Users are the only type whose list of built-in entities is known to be complete.
    """
    others = [urn for urn in built_in_urns if urn != built_in.ROOT_USER]
    if others:
        entity_type = urns.entity_type(min(others))
        raise NotModelled(f"a search that finds DataHub's built-in entities of the type `{entity_type}`")
