"""The entities that a new DataHub has before anything is ingested.

No schema lists them, so these lists may lag behind DataHub. A file that names a missing platform in
`allowedPlatforms` needs that platform's `dataPlatformInfo` as a preload.
"""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from gate.model.schema.types import Schema

# These ids come from the server's bootstrap data.
_PLATFORMS = """
    abinitio adlsGen1 adlsGen2 aerospike airbyte airflow ambry athena azure-data-factory bigid bigquery
    bigtable cassandra clickhouse cloudsql cockroachdb controlm couchbase csv cube dagster databricks
    datahub dataplex dataproc-metastore db2 dbt delta-lake dlt documentdb doris dremio druid dynamodb
    elasticsearch excel external fabric fabric-data-factory fabric-onelake feast file fivetran flink gcs
    github glue google_sheets grafana great-expectations hana hdfs hex hive hudi iceberg informatica kafka
    kafka-connect kinesis kinesis-firehose kusto logical looker mariadb matillion metabase microsoft-teams
    microstrategy mlflow mode mongodb mssql mysql neo4j nifi notion odcs omni OpenApi oracle pinot postgres
    powerbi prefect preset presto presto-on-hive pubsub pulsar qlik-sense redash redshift s3 sac sagemaker
    salesforce sap-datasphere sigma slack snaplogic snowflake snowplow spanner spark streamlit superset
    tableau teradata thoughtspot tidb timescaledb trino unknown vertexai vertica voldemort
"""
_POLICIES = """
    0 1 7 admin-domain-manage-data-products-policy admin-metadata-policy admin-platform-policy
    asset-owners-metadata-policy editor-domain-manage-data-products-policy editor-metadata-policy
    editor-metadata-policy-entities editor-platform-policy reader-metadata-policy reader-platform-policy
    root-domain-manage-data-products-policy view-dataset-sensitive view-entity-page-all
"""
_PAGE_MODULES = """
    assets child_hierarchy columns data_products lineage output_ports platforms related_terms top_domains
    your_assets
"""
_DATA_TYPES = "datahub.date datahub.number datahub.rich_text datahub.string datahub.urn"
_OWNERSHIP_TYPES = "__system__business_owner __system__data_steward __system__none __system__technical_owner"

# For each entity type, the aspect that start-up writes beside the key, and the ids of the entities.
_CREATED = {
    "dataHubIngestionSource": ("dataHubIngestionSourceInfo", "datahub-documents datahub-gc"),
    "dataHubPageModule": ("dataHubPageModuleProperties", _PAGE_MODULES),
    "dataHubPageTemplate": ("dataHubPageTemplateProperties", "home_default_1"),
    "dataHubPolicy": ("dataHubPolicyInfo", _POLICIES),
    "dataHubRetention": ("dataHubRetentionConfig", "(*,*)"),
    "dataHubRole": ("dataHubRoleInfo", "Admin Editor Reader"),
    "dataPlatform": ("dataPlatformInfo", _PLATFORMS),
    "dataType": ("dataTypeInfo", _DATA_TYPES),
    "globalSettings": ("globalSettingsInfo", "0"),
    "ownershipType": ("ownershipTypeInfo", _OWNERSHIP_TYPES),
}
# Start-up also keeps its own records, under ids that depend on the installation.
UNLISTED_TYPES = frozenset({"dataHubUpgrade"})

ROOT_USER = "urn:li:corpuser:datahub"
_AVATAR = (
    "https://raw.githubusercontent.com/datahub-project/datahub/master"
    "/datahub-web-react/src/images/default_avatar.png"
)

Aspects = Mapping[str, dict[str, Any] | None]  # None where the value is not modelled


@cache
def entities(schema: Schema) -> Mapping[str, Aspects]:
    """Return the entities that a fresh DataHub has, as a map from URN to non-key aspects by name.

    An aspect's value is None where it is not modelled.
    """
    created: dict[str, Aspects] = {}
    for entity_type, (aspect, ids) in _CREATED.items():
        created |= {f"urn:li:{entity_type}:{name}": {aspect: None} for name in ids.split()}
    created |= {f"urn:li:entityType:datahub.{name}": {"entityTypeInfo": None} for name in schema.entities}
    created[ROOT_USER] = {
        "corpUserInfo": {"active": True, "displayName": "DataHub", "title": "DataHub", "system": True},
        "corpUserEditableInfo": {"teams": [], "skills": [], "pictureLink": _AVATAR},
    }
    return created


def exists(urn: str, schema: Schema) -> bool:
    """Return whether a fresh DataHub has this entity before anything is ingested."""
    return urn in entities(schema)


def suggest_built_in(text: str, entity_type: str, schema: Schema) -> str:
    """Return a "did you mean" clause with the built-in entity's URN that a wrong text resembles.

    If there is none of that entity type, the clause advises to use a built-in entity or to ingest this one
    first.
    """
    meant = _urns_by_loose_form(schema).get(_to_loose_form(f"urn:li:{entity_type}:{text}"))
    return f"; did you mean `{meant}`?" if meant else "; use one that is built in, or ingest it first"


@cache
def _urns_by_loose_form(schema: Schema) -> dict[tuple[str, ...], str]:
    """Return the URNs of a fresh DataHub, keyed by prefix, entity type and last word in lower case."""
    return {_to_loose_form(urn): urn for urn in entities(schema)}


def _to_loose_form(urn: str) -> tuple[str, ...]:
    """Reduce a URN to its prefix, its entity type and its last word, all in lower case."""
    words = re.split("[:.]", urn.lower())
    return *words[:3], words[-1]
