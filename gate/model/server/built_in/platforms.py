"""The data platforms that DataHub's start-up creates."""

from collections.abc import Iterator

from gate.model.server.store import Value

# The platforms of each type, as `id=display name=logo`. A logo that is only an extension has the usual
# file name: the id in lower case without hyphens, and then `logo`.
_PLATFORMS = {
    "FILE_SYSTEM": """
        adlsGen1=Azure Data Lake (Gen 1)=adlslogo.png; adlsGen2=Azure Data Lake (Gen 2)=adlslogo.png;
        gcs=Google Cloud Storage=svg; hdfs=HDFS=hadooplogo.png; hive=Hive=png; hudi=Hudi=png;
        iceberg=Iceberg=png; presto-on-hive=Presto on Hive=png; s3=AWS S3=s3.png;
    """,
    "KEY_VALUE_STORE": """
        aerospike=Aerospike=aerospike.png; bigtable=Cloud Bigtable=png; cassandra=Cassandra=png;
        couchbase=Couchbase=png; documentdb=DocumentDB=svg; dynamodb=DynamoDB=png; mode=Mode=png;
        mongodb=MongoDB=png; voldemort=Voldemort;
    """,
    "MESSAGE_BROKER": """
        kafka=Kafka=png; kinesis=Amazon Kinesis Data Streams=png; pubsub=Cloud Pub/Sub=png;
        pulsar=Pulsar=png;
    """,
    "OBJECT_STORE": """
        ambry=Ambry;
    """,
    "OLAP_DATASTORE": """
        doris=Apache Doris=png; druid=Druid=png; kusto=Kusto=png; pinot=Pinot=png; vertica=Vertica=png;
    """,
    "OTHERS": """
        abinitio=Ab Initio=png; airbyte=Airbyte=png; airflow=Airflow=png;
        azure-data-factory=Azure Data Factory=svg; bigid=BigID=png; controlm=Control-M=png;
        csv=CSV=csv-logo.png; cube=Cube=png; dagster=Dagster=svg; databricks=Databricks=png;
        datahub=DataHub; dataplex=Dataplex=svg; dbt=dbt=png; delta-lake=Delta Lake=png; dlt=dlt=svg;
        elasticsearch=Elasticsearch=png; excel=Excel=excel-logo.svg; external=External Source;
        fabric=Microsoft Fabric=svg; fabric-data-factory=Fabric Data Factory=svg;
        fabric-onelake=Fabric OneLake=png; feast=Feast=png; file=File=file-logo.svg; fivetran=Fivetran=png;
        flink=Flink=svg; github=GitHub=png; glue=Glue=png;
        google_sheets=Google Sheets=google-sheets-logo.png; grafana=Grafana=grafana.png;
        great-expectations=Great Expectations=png; hex=Hex=hex.png; informatica=Informatica=png;
        kafka-connect=Kafka Connect=kafkalogo.png; kinesis-firehose=Amazon Data Firehose=png;
        logical=Logical; looker=Looker=svg; matillion=Matillion=png; metabase=Metabase=svg;
        microsoft-teams=Microsoft Teams=teamslogo.png; microstrategy=MicroStrategy=svg;
        mlflow=MLflow=mlflowlogo2.png; neo4j=Neo4j=neo4j.svg; nifi=NiFi=svg; notion=Notion=png;
        odcs=Open Data Contract Standard=png; omni=Omni=svg; OpenApi=OpenAPI=png; powerbi=Power BI=svg;
        prefect=Prefect=png; preset=Preset=svg; qlik-sense=Qlik Sense=qliklogo.png; redash=Redash=png;
        sac=SAP Analytics Cloud=svg; sagemaker=SageMaker=png; salesforce=Salesforce=logo-salesforce.svg;
        sigma=Sigma=png; slack=Slack=png; snaplogic=SnapLogic=snaplogic.svg; snowplow=Snowplow=png;
        spark=Spark=png; streamlit=Streamlit=png; superset=Superset=png; tableau=Tableau=svg;
        thoughtspot=ThoughtSpot=svg; unknown=N/A; vertexai=vertexai=vertexai.png;
    """,
    "QUERY_ENGINE": """
        dremio=Dremio=png; presto=Presto=png; trino=Trino=png;
    """,
    "RELATIONAL_DB": """
        athena=AWS Athena=awsathenalogo.png; bigquery=BigQuery=png; clickhouse=ClickHouse=png;
        cloudsql=Cloud SQL=png; cockroachdb=CockroachDb=png; dataproc-metastore=Dataproc Metastore=svg;
        db2=DB2=png; hana=SAP HANA=png; mariadb=MariaDB=svg; mssql=SQL Server=png; mysql=MySQL=png;
        oracle=Oracle=png; postgres=PostgreSQL=png; redshift=Redshift=png;
        sap-datasphere=SAP Datasphere=svg; snowflake=Snowflake=png; spanner=Cloud Spanner=png;
        teradata=Teradata=png; tidb=TiDB=svg; timescaledb=TimescaleDB=png;
    """,
}
_WITH_SLASHES = frozenset({"adlsGen1", "adlsGen2", "dagster", "excel", "gcs", "hdfs", "s3"})
_EXCEPTIONS: dict[str, Value] = {
    "aerospike": {"logoUrl": "/assets/platforms/aerospike.png"},
    "great-expectations": {"name": "Great Expectations"},
    "logical": {"logical": True},
    "microsoft-teams": {"name": "Microsoft Teams"},
    "odcs": {"logical": True},
    "OpenApi": {"name": "openapi"},
    "slack": {"name": "Slack"},
    "unknown": {"name": "Unknown Platform"},
}


def list_platforms() -> Iterator[tuple[str, Value]]:
    """Yield the id and the `dataPlatformInfo` of each built-in platform."""
    for platform_type, entries in _PLATFORMS.items():
        for entry in entries.split(";")[:-1]:
            name, display_name, *logo = entry.strip().split("=")
            info: Value = {
                "name": name,
                "displayName": display_name,
                "type": platform_type,
                "datasetNameDelimiter": "/" if name in _WITH_SLASHES else ".",
            }
            if logo:
                info["logoUrl"] = _build_logo_url(name, logo[0])
            yield name, info | _EXCEPTIONS.get(name, {})


def _build_logo_url(platform: str, logo: str) -> str:
    """Return the path of a platform's logo in DataHub's web application, from its file name or extension."""
    file = logo if "." in logo else f"{platform.lower().replace('-', '')}logo.{logo}"
    return f"assets/platforms/{file}"
