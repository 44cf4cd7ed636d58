"""The routes that hard-delete. A soft delete is an ordinary write of `status`."""

from itertools import islice

from gate.findings import Code
from gate.model.schema import urns
from gate.model.standin import deletion
from gate.model.standin.arguments import Arguments, parse_body, parse_query
from gate.model.standin.routes.common import TimeWindow, find_aspect_to_change, parse_entity_urn, require_urn
from gate.model.standin.routes.table import route
from gate.model.standin.service import Service
from gate.model.standin.wire import HttpError, NotModelled, Request, Response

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
    points = 0
    for name in timeseries:
        in_window = service.gms.timeseries.points(asked.urn, name, *asked.bounds)
        points += deletion.delete_points(service, asked.urn, name, in_window)
    return {"value": {"urn": asked.urn, "rows": rows, "timeseriesRows": points}}


class _DeleteQuery(Arguments):
    aspects: list[str] = []  # noqa: RUF012
    clear: bool = False


@route("DELETE /openapi/v2/entity/{type}/{urn}", writes=True)
@route("DELETE /openapi/v3/entity/{type}/{urn}", writes=True)
def delete_openapi_entity(service: Service, request: Request, entity_type: str, urn: str) -> object:
    """Delete an entity, or the named aspects, or with `clear` all but its key.

    Unlike Rest.li's delete, this leaves its timeseries points.
    """
    asked = parse_query(request, _DeleteQuery)
    require_urn(urn, 400)
    stored_type, _ = parse_entity_urn(service, urn)
    key_name = stored_type.key.name
    names = sorted(stored_type.aspects - {key_name}) if asked.clear else asked.aspects
    if not names or key_name in names:
        deletion.delete_entity(service, urn, refusal_status=400)
        return Response(200)
    known = [find_aspect_to_change(stored_type, name) for name in names]
    if None in known:
        raise NotModelled(
            f"deleting the unknown aspect `{names[known.index(None)]}`, at which GMS fails midway"
        )
    for name in filter(None, known):
        deletion.delete_aspect(service, urn, name, refusal_status=400)
    return Response(200)


@route("DELETE /openapi/v2/entity/{type}/{urn}/{aspect}", writes=True)
@route("DELETE /openapi/v3/entity/{type}/{urn}/{aspect}", writes=True)
def delete_openapi_aspect(
    service: Service, request: Request, entity_type: str, urn: str, aspect: str
) -> object:
    """Delete an aspect or, of a timeseries, the latest point. One that is absent or unknown gets 200 too."""
    parse_query(request, Arguments)  # The route takes no parameter, so this refuses any.
    require_urn(urn, 400)
    name = find_aspect_to_change(parse_entity_urn(service, urn)[0], aspect)
    if name and service.schema.aspects[name].timeseries:
        _delete_latest_point(service, urn, name)
    elif name:
        deletion.delete_aspect(service, urn, name, refusal_status=400)
    return Response(200)


def _delete_latest_point(service: Service, urn: str, aspect: str) -> None:
    """Delete an entity's latest point of a timeseries, and report what GMS deletes with it.

    GMS deletes by the time alone, so the points of that time go from all entities of the type.
    """
    timeseries = service.gms.timeseries
    points = timeseries.points(urn, aspect)
    if not points:
        return
    time = points[0].value["timestampMillis"]
    for other, name in timeseries.series:
        if name != aspect or urns.entity_type(other) != urns.entity_type(urn):
            continue
        count = deletion.delete_points(service, other, aspect, timeseries.points(other, aspect, time, time))
        if count and other != urn:
            message = (
                f"a DELETE of the latest point of {urn} also deletes this entity's point of the same time"
            )
            service.traffic.mishaps.append(
                Code.VALUE_LOST.finding(
                    message,
                    urn=other,
                    aspect=aspect,
                    cure="Give the two entities' points different times, or delete by a time range.",
                )
            )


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
