"""The reads of the pytest fixture, from a real server and in the shapes that the stand-in's fixture gives."""

from collections.abc import Iterator
from typing import Any, Literal
from urllib.parse import urlencode

from gate.model.schema import urns
from gate.model.server import built_in
from gate.run.readback.gms import RESTLI_2_HEADERS
from gate.run.readback.http import protocol_error
from gate.run.real.reading import ServerReader
from gate.run.real.replay import PushReplay
from gate.step import Step
from gate.values import texts_at, value_or_none

Direction = Literal["outgoing", "incoming"]

_PAGE_SIZE = 5_000
_MOST_EDGES = 10_000  # in the answers of /relationships
_TYPES_PER_REQUEST = 40  # so that the URL stays short
# Start-up and DataHub's own jobs also create entities of these types, under ids that no list has.
_SERVERS_OWN_TYPES = ("dataHub", "telemetry", "lifecycleStageType")


def list_urns(replay: PushReplay, reader: ServerReader, step: Step) -> list[str]:
    """Return the URN of every entity that the clients' writes have left on the server, sorted.

    The candidates are what the writes name and what the model has. After an uninterpreted write, the server
    also lists each entity type of which it creates none by itself.
    """
    schema = replay.schema
    at_start = built_in.entities(schema)
    named = {urn for urn in replay.uninterpreted.named_urns if not schema.urns.as_entity(urn)}
    candidates = {*replay.model.gms.store.entities, *replay.ledger.entities, *named.difference(at_start)}
    found = set()
    if replay.uninterpreted.first:
        types_at_start = set(map(urns.entity_type, at_start))
        for name in schema.entities.keys() - types_at_start:
            if not name.startswith(_SERVERS_OWN_TYPES):
                found.update(_list_entities_of_type(reader, name))
    found.update(urn for urn, _ in reader.read_entities(candidates - found, step))
    return sorted(found)


def read_points(replay: PushReplay, reader: ServerReader, urn: str, aspect: str) -> list[dict[str, Any]]:
    """Return the values of an entity's timeseries aspect, newest first."""
    definition = replay.schema.aspects.get(aspect)
    entity = replay.schema.entity(urns.entity_type(urn))
    if not (definition and definition.timeseries and entity and aspect in entity.aspects):
        return []
    modelled = [point.value for point in replay.model.gms.timeseries.points(urn, aspect)]
    return reader.read_when_fresh(
        lambda: reader.gms.get_points(urn, entity.name, aspect),
        is_final=lambda points: replay.uninterpreted.first is None and points == modelled,
    )


def read_edges(
    replay: PushReplay, reader: ServerReader, urn: str, direction: Direction
) -> list[tuple[str, str]]:
    """Return an entity's edges in one direction, as sorted pairs of a type and the other end's URN."""
    if replay.schema.urns.as_entity(urn):
        return []
    graph = replay.model.gms.graph
    if direction == "outgoing":
        modelled = {(edge.type, edge.target) for edge in graph.outgoing(urn)}
    else:
        modelled = {(edge.type, edge.source) for edge in graph.incoming(urn)}
    types = sorted({kind.name for aspect in replay.schema.aspects.values() for kind in aspect.relationships})
    edges = reader.read_when_fresh(
        lambda: set(_fetch_edges(reader, urn, direction, types)),
        is_final=lambda edges: replay.uninterpreted.first is None and edges == modelled,
    )
    return sorted(edges)


def _fetch_edges(
    reader: ServerReader, urn: str, direction: Direction, types: list[str]
) -> Iterator[tuple[str, str]]:
    """Yield the type and the other end of each of an entity's edges of these types."""
    route = "/relationships"
    for start in range(0, len(types), _TYPES_PER_REQUEST):
        asked = types[start : start + _TYPES_PER_REQUEST]
        query = {"urn": urn, "direction": direction.upper(), "types": asked, "count": _MOST_EDGES}
        page = reader.gms.http.fetch_json(f"{route}?{urlencode(query, doseq=True, errors='surrogatepass')}")
        edges = list(
            zip(
                texts_at(page, "relationships", "*", "type"),
                texts_at(page, "relationships", "*", "entity"),
                strict=False,
            )
        )
        if value_or_none(page, "total") != len(edges) or len(edges) == _MOST_EDGES:
            raise protocol_error(route, f"is not one whole page of fewer than {_MOST_EDGES:,} edges", urn=urn)
        yield from edges


def _list_entities_of_type(reader: ServerReader, entity_type: str) -> list[str]:
    """Return the URNs of one type from the server's database, at once and with the soft-deleted ones."""
    route = "/entities?action=listUrns"
    found: list[str] = []
    while True:
        query = {"entity": entity_type, "start": len(found), "count": _PAGE_SIZE}
        with reader.reporting_failures():
            page = reader.gms.http.fetch_json(route, RESTLI_2_HEADERS, post=query)
        total = value_or_none(page, "value", "total")
        if type(total) is not int:
            raise protocol_error(route, "is not a page of URNs")
        listed = texts_at(page, "value", "entities", "*")
        found += listed
        if not listed or len(found) >= total:
            return found
