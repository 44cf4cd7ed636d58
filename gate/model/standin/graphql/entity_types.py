"""GraphQL's names for the entity types that its searches can return."""

import re
from collections.abc import Collection
from typing import NamedTuple

from gate.model.schema import urns
from gate.model.standin.errors import NotModelled


class Names(NamedTuple):
    object_type: str  # what `__typename` gives
    enum_value: str  # of `EntityType`


# Both of their names follow from the registry's, as `DataFlow` and `DATA_FLOW` do.
_REGULAR = """
    application assertion businessAttribute chart container corpGroup dashboard dataFlow dataJob dataPlatform
    dataPlatformInstance dataProcessInstance dataProduct dataset document domain form glossaryNode
    glossaryTerm metric notebook post role semanticModel tag test versionSet
"""
NAMES = {
    name: Names(name[0].upper() + name[1:], re.sub("(?=[A-Z])", "_", name).upper())
    for name in _REGULAR.split()
} | {
    "corpuser": Names("CorpUser", "CORP_USER"),
    "dataHubPageModule": Names("DataHubPageModule", "DATAHUB_PAGE_MODULE"),
    "dataHubPageTemplate": Names("DataHubPageTemplate", "DATAHUB_PAGE_TEMPLATE"),
    "dataHubPolicy": Names("DataHubPolicy", "DATAHUB_POLICY"),
    "dataHubRole": Names("DataHubRole", "DATAHUB_ROLE"),
    "dataHubView": Names("DataHubView", "DATAHUB_VIEW"),
    "erModelRelationship": Names("ERModelRelationship", "ER_MODEL_RELATIONSHIP"),
    "mlFeature": Names("MLFeature", "MLFEATURE"),
    "mlFeatureTable": Names("MLFeatureTable", "MLFEATURE_TABLE"),
    "mlModel": Names("MLModel", "MLMODEL"),
    "mlModelGroup": Names("MLModelGroup", "MLMODEL_GROUP"),
    "mlPrimaryKey": Names("MLPrimaryKey", "MLPRIMARY_KEY"),
    "ownershipType": Names("OwnershipTypeEntity", "CUSTOM_OWNERSHIP_TYPE"),
    "query": Names("QueryEntity", "QUERY"),
    "schemaField": Names("SchemaFieldEntity", "SCHEMA_FIELD"),
    "structuredProperty": Names("StructuredPropertyEntity", "STRUCTURED_PROPERTY"),
}
_BY_ENUM_VALUE = {names.enum_value: entity_type for entity_type, names in NAMES.items()}


def registry_names(enum_values: Collection[str]) -> set[str]:
    if unknown := [value for value in enum_values if value not in _BY_ENUM_VALUE]:
        raise NotModelled(f"a GraphQL search for the type `{unknown[0]}`")
    return {_BY_ENUM_VALUE[value] for value in enum_values}


def reference(urn: str) -> dict[str, object]:
    """The fields that every entity has."""
    if not (names := NAMES.get(urns.entity_type(urn))):
        raise NotModelled(f"an entity of the type `{urns.entity_type(urn)}` in a GraphQL answer")
    return {"__typename": names.object_type, "urn": urn, "type": names.enum_value}
