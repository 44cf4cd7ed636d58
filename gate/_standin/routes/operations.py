"""What the server says about itself: its health, its registry, its queues and the fate of a write."""

from gate._gms.faults import Reach
from gate._gms.store import Value
from gate._schema.proposal import Proposal
from gate._standin.arguments import Arguments, json_body, query, shaped
from gate._standin.errors import NotModelled
from gate._standin.routes.table import route
from gate._standin.service import Service
from gate._standin.wire import Request, Response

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
_TOO_EARLY = (
    "The write is not stored yet. GMS takes the write that is next in its queue for a lost one; "
    "ask again, or write synchronously."
)


@route("GET /health", waits=False)
@route("HEAD /health", waits=False)
def health(service: Service, request: Request) -> object:
    return Response(200)


@route("GET /config", waits=False)
def config(service: Service, request: Request) -> object:
    return CONFIG


@route("POST /api/graphql")
def graphql(service: Service, request: Request) -> object:
    from gate._standin.graphql.execution import answer  # graphql-core takes long to import

    return answer(service, request)


class _Page(Arguments):
    start: int = 0
    count: int = 100


@route("GET /openapi/v1/registry/models/entity/specifications", waits=False)
def specifications(service: Service, request: Request) -> object:
    asked, entities = query(request, _Page), list(service.schema.entities.values())
    elements = [
        {
            "name": entity.name,
            "keyAspectName": entity.key.name,
            "aspectSpecs": [{"aspectAnnotation": {"name": name}} for name in sorted(entity.aspects)],
        }
        for entity in entities[asked.start :][: asked.count]
    ]
    return {"elements": elements, "start": asked.start, "count": len(elements), "total": len(entities)}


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


class _TraceDetail(_Detail):
    only_include_errors: bool = True


@route("POST /openapi/v1/trace/write/{id}", waits=False)
def trace(service: Service, request: Request, trace_id: str) -> object:
    only_errors = query(request, _TraceDetail).only_include_errors
    trace_id = trace_id.split("-")[1] if "-" in trace_id else trace_id  # the whole header will do
    traced = {(each.urn, each.aspect): each for each in service.traffic.traces.get(trace_id, ())}
    places = {proposal: place for place, proposal in enumerate(service.consumers.waiting())}
    service.consumers.hurry()
    answer: Value = {}
    for urn, aspects in shaped(json_body(request), dict[str, list[str]]).items():
        for name in aspects:
            status = _fate(service, traced.get((urn, name)), places)
            if not (only_errors and status["success"]):
                answer.setdefault(urn, {})[name] = status
    return answer


def _fate(service: Service, proposal: Proposal | None, places: dict[Proposal, int]) -> Value:
    if proposal is None:
        return _status("ERROR", "The trace has no such write.")
    if proposal in places and not service.schema.aspects[proposal.aspect].timeseries:
        return _status("PENDING") if places[proposal] else _status("ERROR", _TOO_EARLY)
    for fault in service.faults():
        if fault.reach is not Reach.PART and (fault.culprit is proposal or proposal in fault.company):
            return _status("ERROR", fault.message)
    latest = service.gms.store.row(proposal.urn, proposal.aspect)
    if latest is None or not latest.stated or latest.cause is proposal:
        return _status("ACTIVE_STATE" if latest is None or latest.changed else "NO_OP")
    return _status("HISTORIC_STATE")


def _status(state: str, message: str | None = None) -> Value:
    storage = {"writeStatus": state} | ({"writeMessage": message} if message else {})
    return {"success": state != "ERROR", "primaryStorage": storage, "searchStorage": storage}
