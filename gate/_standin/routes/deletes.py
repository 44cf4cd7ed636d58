"""Hard deletes. A soft delete is an ordinary write of `status`."""

from typing import Any

from gate._gms.store import Value
from gate._schema import urns
from gate._schema.types import Path, Type
from gate._standin.arguments import Arguments, body, query
from gate._standin.errors import HttpError, NotModelled
from gate._standin.routes.reads import Window, require_urn
from gate._standin.routes.table import route
from gate._standin.routes.writes import proposal_of
from gate._standin.service import Service
from gate._standin.wire import Request, Response
from gate._values import ABSENT


class _Deletion(Window):
    aspect_name: str | None = None


@route("POST /entities?action=delete", writes=True)
def delete(service: Service, request: Request) -> object:
    asked = body(request, _Deletion)
    require_urn(asked.urn)
    if asked.aspect_name is not None:
        declared = service.schema.aspects.get(asked.aspect_name)
        if not declared or not declared.timeseries:
            raise HttpError(
                500, f"`{asked.aspect_name}` is no timeseries aspect, so it cannot be deleted here"
            )
        rows, points = 0, service.gms.timeseries.delete(asked.urn, declared.name, *asked.bounds)
    elif (asked.start_time_millis, asked.end_time_millis) != (None, None):
        raise NotModelled("deleting an entity but only some of its points")
    else:
        rows, points = service.gms.delete(asked.urn)
    service.traffic.deleted += rows + points
    return {"value": {"urn": asked.urn, "rows": rows, "timeseriesRows": points}}


@route("DELETE /openapi/v3/entity/{type}/{urn}", writes=True)
def openapi_delete(service: Service, request: Request, entity_type: str, urn: str) -> object:
    query(request, Arguments)
    require_urn(urn, 400)
    service.traffic.deleted += sum(service.gms.delete(urn))
    return Response(200)


class _References(Arguments):
    urn: str
    dry_run: bool = False


@route("POST /entities?action=deleteReferences", writes=True)
def delete_references(service: Service, request: Request) -> object:
    """Takes a URN out of every aspect that draws an edge to it."""
    asked = body(request, _References)
    require_urn(asked.urn)
    edges, related = service.gms.graph.incoming(asked.urn), []
    for holder in dict.fromkeys(edge.source for edge in edges):
        for name, row in service.read(holder).items():
            aspect, value = service.schema.aspects[name], row.value
            if name == service.schema.key_aspect(urns.entity_type(holder)):
                continue
            for relationship in aspect.relationships:
                if asked.urn in relationship.targets.values(value):
                    related.append({"entity": holder, "aspect": name, "relationship": relationship.name})
                    value = _without(asked.urn, value, aspect.type, relationship.path)
            if value is not row.value and not asked.dry_run:
                _replace(service, holder, name, value)
    return {"value": {"total": len(edges), "relatedAspects": related}}


def _replace(service: Service, urn: str, aspect: str, value: Value) -> None:
    if value is ABSENT:
        service.gms.delete_aspect(urn, aspect)
    else:
        service.write([proposal_of(urn, aspect, value)])


def _without(urn: str, value: Any, declared: Type, path: Path) -> Any:
    """ABSENT if nothing can be left: a record goes with a field that it requires."""
    if not path:
        return ABSENT if value == urn else value
    here, step, rest = declared.present, path[0], path[1:]
    if here.kind == "array":
        items = (_without(urn, item, here.item, rest) for item in value)
        return [item for item in items if item is not ABSENT]
    if here.kind == "map":
        entries = {key: _without(urn, item, here.item, rest) for key, item in value.items()}
        return {key: item for key, item in entries.items() if item is not ABSENT}
    if step not in value or not (inner := here.at((step,))):
        return value
    if (left := _without(urn, value[step], inner, rest)) is not ABSENT:
        return {**value, step: left}
    if here.kind == "union" or here.fields[step].default is ABSENT:
        return ABSENT
    return {name: item for name, item in value.items() if name != step}
