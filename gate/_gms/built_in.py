"""The entities that a new DataHub has before anything is ingested, as far as a rule asks for them."""

import re
from functools import cache

from gate._schema.types import Schema

_DATA_TYPES = ("date", "number", "rich_text", "string", "urn")

# No schema lists these: they come from the server's bootstrap data.
_PLATFORMS = """
    abinitio adlsGen1 adlsGen2 airflow ambry athena azure-data-factory bigquery cassandra clickhouse
    cockroachdb controlm couchbase csv dagster databricks datahub dataplex db2 dbt delta-lake doris dremio
    druid dynamodb elasticsearch excel external fabric-onelake feast file fivetran flink gcs glue
    google_sheets grafana great-expectations hana hdfs hex hive hudi iceberg informatica kafka kafka-connect
    kusto looker mariadb metabase microsoft-teams mlflow mode mongodb mssql mysql neo4j nifi notion OpenApi
    oracle pinot postgres powerbi prefect preset presto presto-on-hive pulsar qlik-sense redash redshift s3
    sac sagemaker salesforce sigma slack snaplogic snowflake snowplow spark streamlit superset tableau
    teradata trino unknown vertexai vertica voldemort
"""
# The pinned SDK has connectors for these too, and DataHub adds a platform along with its connector.
_PRESUMED_PLATFORMS = """
    aerospike airbyte bigid confluence cube dlt fabric-data-factory github kinesis matillion matillion-dpc
    microstrategy omni pinecone quicksight sap-datasphere starrocks thoughtspot tidb timescaledb
"""


@cache
def _by_gist(schema: Schema) -> dict[tuple[str, ...], str]:
    built_in = [f"urn:li:dataType:datahub.{name}" for name in _DATA_TYPES]
    built_in += [f"urn:li:entityType:datahub.{name}" for name in schema.entities]
    built_in += [f"urn:li:dataPlatform:{name}" for name in (_PLATFORMS + _PRESUMED_PLATFORMS).split()]
    return {_gist(urn): urn for urn in built_in}


def exists(urn: str, schema: Schema) -> bool:
    return _by_gist(schema).get(_gist(urn)) == urn


def spelling_hint(text: str, kind: str, schema: Schema) -> str:
    """A clause to append to a message about a text that names no built-in entity of that type."""
    meant = _by_gist(schema).get(_gist(f"urn:li:{kind}:{text}"))
    return f"; did you mean `{meant}`?" if meant else "; use one that is built in, or ingest it first"


def _gist(urn: str) -> tuple[str, ...]:
    words = re.split("[:.]", urn.lower())
    return *words[:3], words[-1]
