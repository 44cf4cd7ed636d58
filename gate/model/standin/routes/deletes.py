"""The routes that hard-delete. A soft delete is an ordinary write of `status`."""

from itertools import islice

from gate.model.standin import deletion
from gate.model.standin.arguments import Arguments, body, query
from gate.model.standin.errors import HttpError
from gate.model.standin.routes.reads import Window, entity_and_key, require_urn
from gate.model.standin.routes.table import route
from gate.model.standin.service import Service
from gate.model.standin.wire import Request, Response

_ASPECTS_SHOWN = 10


class _Deletion(Window):
    aspect_name: str | None = None


@route("POST /entities?action=delete", writes=True)
def delete(service: Service, request: Request) -> object:
    """Deletes an entity or one of its timeseries. The times choose among the points only."""
    asked = body(request, _Deletion)
    entity, _ = entity_and_key(service, asked.urn)
    series = [
        name for name, each in service.schema.aspects.items() if each.timeseries and name in entity.aspects
    ]
    rows = 0
    if asked.aspect_name is None:
        rows = deletion.delete_entity(service, asked.urn)
    elif asked.aspect_name in series:
        series = [asked.aspect_name]
    else:
        message = f"`{asked.aspect_name}` is no timeseries of a {entity.name}, so it cannot be deleted here"
        raise HttpError(500, message)
    points = sum(service.gms.timeseries.delete(asked.urn, name, *asked.bounds) for name in series)
    service.traffic.deleted += points
    return {"value": {"urn": asked.urn, "rows": rows, "timeseriesRows": points}}


@route("DELETE /openapi/v3/entity/{type}/{urn}", writes=True)
def openapi_delete(service: Service, request: Request, entity_type: str, urn: str) -> object:
    """Unlike Rest.li's, it leaves the entity's timeseries points."""
    query(request, Arguments)
    require_urn(urn, 400)
    entity_and_key(service, urn)
    deletion.delete_entity(service, urn, refusal=400)
    return Response(200)


class _References(Arguments):
    urn: str
    dry_run: bool = False


@route("POST /entities?action=deleteReferences", writes=True)
def delete_references(service: Service, request: Request) -> object:
    asked = body(request, _References)
    require_urn(asked.urn)
    edges = service.gms.graph.incoming(asked.urn)
    related = (
        {"entity": edge.source, "aspect": name, "relationship": edge.type}
        for edge in edges
        for name in deletion.aspects_behind(service, edge)
    )
    shown = list(islice(related, _ASPECTS_SHOWN))
    searched = deletion.delete_searched_references(service, asked.urn, dry_run=asked.dry_run)
    for edge in () if asked.dry_run else edges:
        deletion.delete_reference(service, edge)
    return {"value": {"total": len(edges) + searched, "relatedAspects": shown}}
