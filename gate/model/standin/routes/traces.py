"""The route that tells what became of a write."""

from gate.model.schema.proposal import Proposal
from gate.model.server.faults import Fault, Reach
from gate.model.server.store import Value
from gate.model.standin.arguments import Arguments, body, query
from gate.model.standin.errors import NotModelled
from gate.model.standin.routes.openapi_reads import known_aspects
from gate.model.standin.routes.table import route
from gate.model.standin.service import Service
from gate.model.standin.wire import Request


class _Options(Arguments):
    only_include_errors: bool = True
    detailed: bool = False
    skip_cache: bool = False


@route("POST /openapi/v1/trace/write/{id}")
def trace(service: Service, request: Request, trace_id: str) -> object:
    options = query(request, _Options)
    trace_id = trace_id.split("-")[1] if "-" in trace_id else trace_id  # the whole header will do
    traced = {(each.urn, each.aspect): each for each in service.traffic.traces.get(trace_id, ())}
    waiting = set(service.consumers.waiting())
    lost = _lost_writes(service)
    answer: Value = {}
    for urn, names in body(request, dict[str, list[str]]).items():
        if not names:
            raise NotModelled("a trace of all of an entity's aspects")
        for name in known_aspects(service, urn, names):
            if not (proposal := traced.get((urn, name))):
                raise NotModelled(f"a trace of `{name}` on {urn}, which the traced request did not write")
            if service.schema.aspects[name].timeseries:  # GMS does not follow a point
                status = _status({"writeStatus": "NO_OP"}, {"writeStatus": "TRACE_NOT_IMPLEMENTED"})
            elif proposal in waiting:
                status = _status({"writeStatus": "PENDING"}, {"writeStatus": "PENDING"})
            elif proposal in lost:
                status = _failed(_reason(lost[proposal], detailed=options.detailed))
            else:
                status = _stored(service, proposal)
            if not (options.only_include_errors and status["success"]):
                answer.setdefault(urn, {})[name] = status
    return answer


def _lost_writes(service: Service) -> dict[Proposal, Fault]:
    faults = [each for each in service.traffic.faults if each.severity == "error"]
    unstored = [each for each in faults if each.reach not in (Reach.PART, Reach.INDEX)]
    return {write: fault for fault in unstored for write in (*fault.lost_with, fault.culprit)}


def _reason(fault: Fault, *, detailed: bool) -> Value:
    return {"writeExceptions": [{"message": fault.message}]} if detailed else {"writeMessage": fault.message}


def _stored(service: Service, proposal: Proposal) -> Value:
    if not (latest := service.gms.store.row(proposal.urn, proposal.aspect)):
        return _failed({"writeMessage": "The aspect is not stored."})
    trace_ids = service.traffic.trace_ids
    if trace_ids.get(latest.proposal) != trace_ids[proposal]:
        state = "HISTORIC_STATE"
    else:
        state = "ACTIVE_STATE" if latest.changed else "NO_OP"
    return _status({"writeStatus": state}, {"writeStatus": state})


def _failed(reason: Value) -> Value:
    unindexed = {"writeStatus": "ERROR", "writeMessage": "What was not stored cannot be indexed."}
    return _status({"writeStatus": "ERROR", **reason}, unindexed)


def _status(primary: Value, search: Value) -> Value:
    return {"success": primary["writeStatus"] != "ERROR", "primaryStorage": primary, "searchStorage": search}
