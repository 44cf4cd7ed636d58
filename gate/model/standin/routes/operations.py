"""The routes about the server itself (health, configuration, registry and lag), and the way into GraphQL."""

from gate.model.schema.types import Aspect
from gate.model.server.store import Value
from gate.model.standin.arguments import Arguments, parse_query
from gate.model.standin.routes.table import route
from gate.model.standin.service import Service
from gate.model.standin.wire import HttpError, NotModelled, Request, Response

# The version and the commit repeat those of locks/images.json, because the stand-in images have no lock to
# read. A test checks that they are equal.
CONFIG = {
    "versions": {
        "acryldata/datahub": {"version": "v1.7.0", "commit": "7f81ccbfe27b9acc947f5f600fcf9ddb72138a80"}
    },
    "noCode": "true",
    "datahub": {"serverEnv": "core", "serverType": "quickstart"},
    "managedIngestion": {"defaultCliVersion": "1.7.0", "enabled": True},
    "telemetry": {"enabledCli": True, "enabledIngestion": False},
    "patchCapable": True,
    "statefulIngestionCapable": True,
    "supportsImpactAnalysis": True,
    "models": {},
    "retention": "true",
    "timeZone": "GMT",
    "datasetUrnNameCasing": False,
}
# The consumer group and the Kafka topic behind each name in a URL.
_TOPICS = {
    "mcp": ("generic-mce-consumer-job-client", "MetadataChangeProposal_v1"),
    "mcl": ("generic-mae-consumer-job-client", "MetadataChangeLog_Versioned_v1"),
    "mcl-timeseries": ("generic-mae-consumer-job-client", "MetadataChangeLog_Timeseries_v1"),
}


@route("GET /health", waits=False)
@route("HEAD /health", waits=False)
def get_health(service: Service, request: Request) -> object:
    """Answer with an empty 200."""
    return Response(200)


@route("GET /config", waits=False)
def get_config(service: Service, request: Request) -> object:
    """Answer with the version and the capabilities of DataHub's quickstart."""
    return CONFIG


@route("POST /api/graphql")
def run_graphql(service: Service, request: Request) -> object:
    """Run a GraphQL query or mutation."""
    from gate.model.standin.graphql.execution import answer_graphql  # graphql-core takes long to import.

    return answer_graphql(service, request)


class _PageQuery(Arguments):
    start: int = 0
    count: int = 5


@route("GET /openapi/v1/registry/models/entity/specifications", waits=False)
def list_entity_specifications(service: Service, request: Request) -> object:
    """Answer with a page of entity types and their aspects' annotations. GMS also describes the fields."""
    asked = parse_query(request, _PageQuery)
    schema = service.schema
    entities = sorted(schema.entities.values(), key=lambda entity: entity.name.lower())
    if asked.start >= len(entities):
        raise HttpError(400, f"there are only {len(entities)} entity types")
    if asked.start < 0 or asked.count < 0:
        raise NotModelled("a negative `start` or `count`")
    elements = [
        {
            "name": entity.name,
            "keyAspectName": entity.key.name,
            "keyAspectSpec": _describe_aspect(entity.key),
            "aspectSpecs": [
                _describe_aspect(schema.aspects[name])
                for name in sorted(entity.aspects & schema.aspects.keys())
            ],
        }
        for entity in entities[asked.start :][: asked.count]
    ]
    return {"elements": elements, "start": asked.start, "count": len(elements), "total": len(entities)}


def _describe_aspect(aspect: Aspect) -> Value:
    """Return an aspect's entry in the registry's entity specifications."""
    annotation = {
        "name": aspect.name,
        "timeseries": aspect.timeseries,
        "schemaVersion": aspect.schema_version,
    }
    return {"aspectAnnotation": annotation}


class _LagQuery(Arguments):
    detailed: bool = False
    skip_cache: bool = False


@route("GET /openapi/operations/messaging/{topic}/consumer/lag", waits=False)
def get_consumer_lag(service: Service, request: Request, topic: str) -> object:
    """Answer with a topic's consumer lag, in the form of the messaging API."""
    return {"transport": "kafka", "consumerGroups": get_consumer_offsets(service, request, topic)}


@route("GET /openapi/operations/kafka/{topic}/consumer/offsets", waits=False)
def get_consumer_offsets(service: Service, request: Request, topic: str) -> object:
    """Answer with a topic's consumer lag, in the form of GMS's Kafka offsets API.

    Asking also cancels the simulated delivery delay of the asynchronous writes that are queued.
    """
    if topic not in _TOPICS:
        raise NotModelled(f"the topic `{topic}`")
    group, kafka_topic = _TOPICS[topic]
    consumers = service.consumers
    consumers.hurry()
    if topic == "mcp":
        offset = consumers.stored
        lag = consumers.produced - offset
    else:
        offset = consumers.indexed
        lag = consumers.stored - offset
    report: Value = {"metrics": {"totalLag": lag, "maxLag": lag, "medianLag": lag, "avgLag": lag}}
    if parse_query(request, _LagQuery).detailed:
        report["partitions"] = {"0": {"offset": offset, "lag": lag}}
    return {group: {kafka_topic: report}}
