"""The route that reports what became of a write, by its trace id."""

from gate.model.schema.proposal import Proposal
from gate.model.server.faults import Fault, Reach
from gate.model.server.store import Value
from gate.model.standin.arguments import Arguments, parse_body, parse_query
from gate.model.standin.routes.common import resolve_aspect_names
from gate.model.standin.routes.table import route
from gate.model.standin.service import Service
from gate.model.standin.wire import NotModelled, Request


class _TraceQuery(Arguments):
    only_include_errors: bool = True
    detailed: bool = False
    skip_cache: bool = False


@route("POST /openapi/v1/trace/write/{id}")
def trace_write(service: Service, request: Request, trace_id: str) -> object:
    """Answer with the status, in storage and in the search index, of each aspect that the body names."""
    options = parse_query(request, _TraceQuery)
    if "-" in trace_id:  # A client may give the whole `traceparent` header.
        trace_id = trace_id.split("-")[1]
    writes = service.traffic.writes_by_trace_id.get(trace_id, ())
    traced = {(write.urn, write.aspect): write for write in writes}
    queued = set(service.consumers.list_queued())
    lost = _find_lost_writes(service)
    answer: Value = {}
    for urn, names in parse_body(request, dict[str, list[str]]).items():
        if not names:
            raise NotModelled("a trace of all of an entity's aspects")
        for name in resolve_aspect_names(service, urn, names):
            proposal = traced.get((urn, name))
            if not proposal:
                raise NotModelled(f"a trace of `{name}` on {urn}, which the traced request did not write")
            if service.schema.aspects[name].timeseries:  # GMS does not trace a point.
                status = _build_status({"writeStatus": "NO_OP"}, {"writeStatus": "TRACE_NOT_IMPLEMENTED"})
            elif proposal in queued:
                status = _build_status({"writeStatus": "PENDING"}, {"writeStatus": "PENDING"})
            elif proposal in lost:
                status = _build_error_status(_describe_fault(lost[proposal], detailed=options.detailed))
            else:
                status = _build_stored_status(service, proposal)
            if not (options.only_include_errors and status["success"]):
                answer.setdefault(urn, {})[name] = status
    return answer


def _find_lost_writes(service: Service) -> dict[Proposal, Fault]:
    """Return each write that was not stored, with the fault that lost it."""
    lost = {}
    for fault in service.traffic.faults:
        if fault.severity == "error" and fault.reach not in (Reach.PART, Reach.INDEX):
            for write in (*fault.lost_with, fault.culprit):
                lost[write] = fault
    return lost


def _describe_fault(fault: Fault, *, detailed: bool) -> Value:
    """Return the fields of a trace status that say why a write failed."""
    return {"writeExceptions": [{"message": fault.message}]} if detailed else {"writeMessage": fault.message}


def _build_stored_status(service: Service, proposal: Proposal) -> Value:
    """Build the trace API's status for a write that was stored, by what has become of it since.

    That is ACTIVE_STATE, NO_OP if it changed nothing, HISTORIC_STATE if another request replaced it, or ERROR
    if the aspect was deleted.
    """
    latest = service.gms.store.row(proposal.urn, proposal.aspect)
    if not latest:
        return _build_error_status({"writeMessage": "The aspect is not stored."})
    trace_ids = service.traffic.trace_ids
    if trace_ids.get(latest.proposal) != trace_ids[proposal]:
        state = "HISTORIC_STATE"
    else:
        state = "ACTIVE_STATE" if latest.changed else "NO_OP"
    return _build_status({"writeStatus": state}, {"writeStatus": state})


def _build_error_status(reason: Value) -> Value:
    """Build the trace status of a write that is neither stored nor indexed."""
    search = {"writeStatus": "ERROR", "writeMessage": "What was not stored cannot be indexed."}
    return _build_status({"writeStatus": "ERROR", **reason}, search)


def _build_status(primary: Value, search: Value) -> Value:
    """Combine a write's state in primary storage and in the search index into its trace status."""
    return {"success": primary["writeStatus"] != "ERROR", "primaryStorage": primary, "searchStorage": search}
