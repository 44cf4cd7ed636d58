"""The routes that hard-delete. A soft delete is an ordinary write of `status`."""

from itertools import islice

from gate.model.standin import deletion
from gate.model.standin.arguments import Arguments, parse_body, parse_query
from gate.model.standin.routes.common import TimeWindow, parse_entity_urn, require_urn
from gate.model.standin.routes.table import route
from gate.model.standin.service import Service
from gate.model.standin.wire import HttpError, Request, Response

_MAX_RELATED_ASPECTS = 10


class _DeleteBody(TimeWindow):
    aspect_name: str | None = None


@route("POST /entities?action=delete", writes=True)
def delete_entity_or_timeseries(service: Service, request: Request) -> object:
    """Hard-delete an entity and its timeseries values or, given `aspectName`, only that timeseries.

    The request's start and end times limit only which timeseries values are deleted.
    """
    asked = parse_body(request, _DeleteBody)
    entity_type, _ = parse_entity_urn(service, asked.urn)
    timeseries = [
        name
        for name, aspect in service.schema.aspects.items()
        if aspect.timeseries and name in entity_type.aspects
    ]
    rows = 0
    if asked.aspect_name is None:
        rows = deletion.delete_entity(service, asked.urn)
    elif asked.aspect_name in timeseries:
        timeseries = [asked.aspect_name]
    else:
        reason = f"`{asked.aspect_name}` is not a timeseries aspect of a {entity_type.name}"
        raise HttpError(500, f"{reason}, so it cannot be deleted here")
    points = sum(service.gms.timeseries.delete(asked.urn, name, *asked.bounds) for name in timeseries)
    service.traffic.deleted_count += points
    return {"value": {"urn": asked.urn, "rows": rows, "timeseriesRows": points}}


@route("DELETE /openapi/v3/entity/{type}/{urn}", writes=True)
def delete_openapi_entity(service: Service, request: Request, entity_type: str, urn: str) -> object:
    """Delete an entity. Unlike Rest.li's delete, this leaves its timeseries points."""
    parse_query(request, Arguments)  # The route takes no parameter, so this refuses any.
    require_urn(urn, 400)
    parse_entity_urn(service, urn)
    deletion.delete_entity(service, urn, refusal_status=400)
    return Response(200)


class _ReferencesBody(Arguments):
    urn: str
    dry_run: bool = False


@route("POST /entities?action=deleteReferences", writes=True)
def delete_references(service: Service, request: Request) -> object:
    """Remove a URN from every aspect that refers to it or, with `dryRun`, only count the references.

    The response has the number of references, and the first few aspects that hold one.
    """
    asked = parse_body(request, _ReferencesBody)
    require_urn(asked.urn)
    edges = service.gms.graph.incoming(asked.urn)
    related = (
        {"entity": edge.source, "aspect": name, "relationship": edge.type}
        for edge in edges
        for name in deletion.find_aspects_behind_edge(service, edge)
    )
    shown = list(islice(related, _MAX_RELATED_ASPECTS))
    searched = deletion.delete_searched_references(service, asked.urn, dry_run=asked.dry_run)
    if not asked.dry_run:
        for edge in edges:
            deletion.delete_reference(service, edge)
    return {"value": {"total": len(edges) + searched, "relatedAspects": shown}}
