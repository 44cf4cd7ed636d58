"""What the server says about itself: its health, its registry and its queues."""

from gate.model.schema.types import Aspect
from gate.model.server.store import Value
from gate.model.standin.arguments import Arguments, query
from gate.model.standin.errors import HttpError, NotModelled
from gate.model.standin.routes.table import route
from gate.model.standin.service import Service
from gate.model.standin.wire import Request, Response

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
_TOPICS = {
    "mcp": ("generic-mce-consumer-job-client", "MetadataChangeProposal_v1"),
    "mcl": ("generic-mae-consumer-job-client", "MetadataChangeLog_Versioned_v1"),
    "mcl-timeseries": ("generic-mae-consumer-job-client", "MetadataChangeLog_Timeseries_v1"),
}


@route("GET /health", waits=False)
@route("HEAD /health", waits=False)
def health(service: Service, request: Request) -> object:
    return Response(200)


@route("GET /config", waits=False)
def config(service: Service, request: Request) -> object:
    return CONFIG


@route("POST /api/graphql")
def graphql(service: Service, request: Request) -> object:
    from gate.model.standin.graphql.execution import answer  # graphql-core takes long to import

    return answer(service, request)


class _Page(Arguments):
    start: int = 0
    count: int = 5


@route("GET /openapi/v1/registry/models/entity/specifications", waits=False)
def specifications(service: Service, request: Request) -> object:
    """The names and the annotations of the aspects. GMS also describes their fields."""
    asked, schema = query(request, _Page), service.schema
    entities = sorted(schema.entities.values(), key=lambda entity: entity.name.lower())
    if asked.start >= len(entities):
        raise HttpError(400, f"there are only {len(entities)} entity types")
    if asked.start < 0 or asked.count < 0:
        raise NotModelled("a negative `start` or `count`")
    elements = [
        {
            "name": entity.name,
            "keyAspectName": entity.key.name,
            "keyAspectSpec": _specification(entity.key),
            "aspectSpecs": [
                _specification(schema.aspects[name])
                for name in sorted(entity.aspects & schema.aspects.keys())
            ],
        }
        for entity in entities[asked.start :][: asked.count]
    ]
    return {"elements": elements, "start": asked.start, "count": len(elements), "total": len(entities)}


def _specification(aspect: Aspect) -> Value:
    annotation = {
        "name": aspect.name,
        "timeseries": aspect.timeseries,
        "schemaVersion": aspect.schema_version,
    }
    return {"aspectAnnotation": annotation}


class _Detail(Arguments):
    detailed: bool = False
    skip_cache: bool = False


@route("GET /openapi/operations/messaging/{topic}/consumer/lag", waits=False)
def lag(service: Service, request: Request, topic: str) -> object:
    return {"transport": "kafka", "consumerGroups": offsets(service, request, topic)}


@route("GET /openapi/operations/kafka/{topic}/consumer/offsets", waits=False)
def offsets(service: Service, request: Request, topic: str) -> object:
    if topic not in _TOPICS:
        raise NotModelled(f"the topic `{topic}`")
    consumers, (group, name) = service.consumers, _TOPICS[topic]
    consumers.hurry()
    end, offset = (
        (consumers.produced, consumers.stored) if topic == "mcp" else (consumers.stored, consumers.indexed)
    )
    report: Value = {"metrics": dict.fromkeys(("totalLag", "maxLag", "medianLag", "avgLag"), end - offset)}
    if query(request, _Detail).detailed:
        report["partitions"] = {"0": {"offset": offset, "lag": end - offset}}
    return {group: {name: report}}
