"""GraphQL's names for the entity types that its searches can return."""

import re
from collections.abc import Collection
from typing import NamedTuple

from gate.model.schema import urns
from gate.model.standin.wire import NotModelled


class GraphQLNames(NamedTuple):
    """The two names that GraphQL has for one entity type."""

    object_type: str  # what `__typename` gives
    enum_value: str  # its value in the enum `EntityType`


# The types whose two names follow from the registry's, as `DataFlow` and `DATA_FLOW` do from `dataFlow`.
_REGULAR_TYPES = """
    application assertion businessAttribute chart container corpGroup dashboard dataFlow dataJob dataPlatform
    dataPlatformInstance dataProcessInstance dataProduct dataset document domain form glossaryNode
    glossaryTerm metric notebook post role semanticModel tag test versionSet
"""
GRAPHQL_NAMES = {
    name: GraphQLNames(name[0].upper() + name[1:], re.sub("(?=[A-Z])", "_", name).upper())
    for name in _REGULAR_TYPES.split()
} | {
    "corpuser": GraphQLNames("CorpUser", "CORP_USER"),
    "dataHubPageModule": GraphQLNames("DataHubPageModule", "DATAHUB_PAGE_MODULE"),
    "dataHubPageTemplate": GraphQLNames("DataHubPageTemplate", "DATAHUB_PAGE_TEMPLATE"),
    "dataHubPolicy": GraphQLNames("DataHubPolicy", "DATAHUB_POLICY"),
    "dataHubRole": GraphQLNames("DataHubRole", "DATAHUB_ROLE"),
    "dataHubView": GraphQLNames("DataHubView", "DATAHUB_VIEW"),
    "erModelRelationship": GraphQLNames("ERModelRelationship", "ER_MODEL_RELATIONSHIP"),
    "mlFeature": GraphQLNames("MLFeature", "MLFEATURE"),
    "mlFeatureTable": GraphQLNames("MLFeatureTable", "MLFEATURE_TABLE"),
    "mlModel": GraphQLNames("MLModel", "MLMODEL"),
    "mlModelGroup": GraphQLNames("MLModelGroup", "MLMODEL_GROUP"),
    "mlPrimaryKey": GraphQLNames("MLPrimaryKey", "MLPRIMARY_KEY"),
    "ownershipType": GraphQLNames("OwnershipTypeEntity", "CUSTOM_OWNERSHIP_TYPE"),
    "query": GraphQLNames("QueryEntity", "QUERY"),
    "schemaField": GraphQLNames("SchemaFieldEntity", "SCHEMA_FIELD"),
    "structuredProperty": GraphQLNames("StructuredPropertyEntity", "STRUCTURED_PROPERTY"),
}
_BY_ENUM_VALUE = {names.enum_value: entity_type for entity_type, names in GRAPHQL_NAMES.items()}


def to_registry_names(enum_values: Collection[str]) -> set[str]:
    """Convert values of GraphQL's `EntityType`, such as `DATA_JOB`, to the registry's, such as `dataJob`."""
    for value in enum_values:
        if value not in _BY_ENUM_VALUE:
            raise NotModelled(f"a GraphQL search for the type `{value}`")
    return {_BY_ENUM_VALUE[value] for value in enum_values}


def build_base_entity(urn: str) -> dict[str, object]:
    """Build the GraphQL fields that every entity has: `__typename`, `urn` and `type`."""
    names = GRAPHQL_NAMES.get(urns.entity_type(urn))
    if not names:
        raise NotModelled(f"an entity of the type `{urns.entity_type(urn)}` in a GraphQL answer")
    return {"__typename": names.object_type, "urn": urn, "type": names.enum_value}
