"""Works out the edges that a read-back must find, for each entity and type of edge that a file touches."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from gate.checks.losses.expected import ExpectedAspect, ExpectedEdges
from gate.checks.losses.ingestion import Ingestion, WrittenAspect
from gate.model.schema import urns
from gate.model.schema.types import Aspect, Schema
from gate.model.server.graph import Edge, derive_edges
from gate.model.server.store import Row, Value
from gate.values import AspectKey

_ALSO_DRAWN_BY_SERVER = {"SiblingOf", "IncidentOn", "ActiveIncidents", "ResolvedIncidents", "VersionOf"}
_REQUIRED_BY_SPECIFICATION = {("dataJob", "Consumes"), ("dataJob", "Produces")}


@dataclass(slots=True)
class _Targets:
    """The targets gathered so far for one source and one type of edge. `ExpectedEdges` explains each set."""

    stated: set[str] = field(default_factory=set)
    implied: set[str] = field(default_factory=set)
    optional: set[str] = field(default_factory=set)
    repeats: bool = False


def forecast_edges(
    ingestion: Ingestion,
    written_aspects: Mapping[AspectKey, WrittenAspect],
    expected_aspects: Mapping[AspectKey, ExpectedAspect],
) -> dict[AspectKey, ExpectedEdges]:
    """Return the graph edges that DataHub must have after an ingestion, by source URN and type.

    The edges that a written aspect can draw are left out if that aspect's own value cannot be foreseen.
    """
    targets: dict[AspectKey, _Targets] = defaultdict(_Targets)
    to_read = set()
    unpredictable = set()
    for urn, aspect, row in _aspects_with_relationships(ingestion, written_aspects):
        written = written_aspects.get((urn, aspect.name))
        expected = expected_aspects.get((urn, aspect.name))
        touched = _add_aspect_edges(targets, urn, aspect, row, written, expected)
        if written and expected:
            to_read |= touched | {(urn, kind.name) for kind in aspect.relationships if kind.is_lineage}
        elif written:
            unpredictable |= touched | {(urn, kind.name) for kind in aspect.relationships}
    for edge, is_stored in _key_aspect_edges(ingestion, {urn for urn, _ in written_aspects}):
        key = edge.source, edge.type
        if is_stored:
            targets[key].implied.add(edge.target)
        else:
            targets[key].optional.add(edge.target)
        to_read.add(key)
    forecast = {key: _build_expected_edges(*key, targets[key]) for key in sorted(to_read - unpredictable)}
    return {key: edges for key, edges in forecast.items() if edges.targets or not edges.open_ended}


def find_stated_edges(
    aspects: Iterable[tuple[WrittenAspect, Value | None]],
) -> set[tuple[str, str, str]]:
    """Return the source, type and target of each edge that these written aspects state.

    Each aspect comes with its foreseen value. As in `forecast_edges`, an edge does not count if an aspect
    without such a value may draw edges of the same source and type.
    """
    stated: list[Edge] = []
    unpredictable = set()
    for written, foreseen in aspects:
        urn, aspect = written.key[0], written.definition
        assert aspect
        if foreseen is None:
            unpredictable |= _add_aspect_edges(defaultdict(_Targets), urn, aspect, written.row, written, None)
            unpredictable |= {(urn, kind.name) for kind in aspect.relationships}
            continue
        edges = _edges_if_valid(urn, aspect, foreseen)
        if written.is_patched:
            edges -= _edges_if_valid(urn, aspect, written.stated.inherited)
        stated += edges
    return {edge[:3] for edge in stated if (edge.source, edge.type) not in unpredictable}


def find_edge_drawing_aspects(schema: Schema, names: set[str]) -> dict[str, Aspect]:
    """Return those of the named aspects that can draw edges, except key aspects and timeseries."""
    key_aspects = {entity.key for entity in schema.entities.values()}
    return {
        name: aspect
        for name, aspect in schema.aspects.items()
        if name in names and aspect.relationships and not aspect.timeseries and aspect not in key_aspects
    }


def _aspects_with_relationships(
    ingestion: Ingestion, written_aspects: Mapping[AspectKey, WrittenAspect]
) -> Iterator[tuple[str, Aspect, Row | None]]:
    """Yield each written or stored aspect that can draw edges, except key aspects and timeseries."""
    store = ingestion.server.store
    stored = ((urn, name) for urn, rows in store.entities.items() for name in rows)
    distinct = dict.fromkeys((*written_aspects, *stored))
    drawing = find_edge_drawing_aspects(ingestion.schema, {name for _, name in distinct})
    for urn, name in distinct:
        if aspect := drawing.get(name):
            yield urn, aspect, store.row(urn, name)


def _add_aspect_edges(
    targets: dict[AspectKey, _Targets],
    urn: str,
    aspect: Aspect,
    row: Row | None,
    written: WrittenAspect | None,
    expected: ExpectedAspect | None,
) -> set[AspectKey]:
    """Add the graph edges of one aspect to `targets`, each as stated, implied or optional.

    An edge is stated if this ingestion writes it, implied if it is left from an earlier one, and optional if
    the graph may have it or not, as for a replaced value. Return each edge's source URN and type.
    """
    stored = _edges_if_valid(urn, aspect, row.value) if row else set()
    if not expected:
        # What the server writes by itself may come late, so only a producer's edges are certain.
        final = stored if row and row.from_producer else set()
    elif row and expected.foreseen is row.value:
        final = stored
    else:
        final = _edges_if_valid(urn, aspect, expected.foreseen)
    optional = stored - final
    if row:
        optional.update(_edges_of_earlier_versions(urn, aspect, row), _group_admin_edges(urn, aspect, row))
    inherited = set() if written else final
    if written and written.is_patched and expected:
        inherited = _edges_if_valid(urn, aspect, written.stated.inherited)
    for edge in final:
        found = targets[edge.source, edge.type]
        if edge in inherited:
            found.implied.add(edge.target)
        else:
            found.stated.add(edge.target)
        found.repeats |= edge.source != urn or bool(edge.lifecycle_owner)
    for edge in optional:
        targets[edge.source, edge.type].optional.add(edge.target)
    return {(edge.source, edge.type) for edge in final | optional}


def _edges_of_earlier_versions(urn: str, aspect: Aspect, row: Row) -> set[Edge]:
    """Return the edges of an aspect's replaced values. The index may show them for a while, or for good."""
    if not row.earlier:
        return set()
    return {edge for version in row.earlier.history() for edge in _edges_if_valid(urn, aspect, version.value)}


def _group_admin_edges(urn: str, aspect: Aspect, row: Row) -> set[Edge]:
    """Return the `OwnedBy` edges from a group to its admins.

    DataHub drew these until days before v1.7.0, so a server may have them or not.
    """
    if aspect.name != "corpGroupInfo":
        return set()
    return {Edge(urn, "OwnedBy", admin) for version in row.history() for admin in version.value["admins"]}


def _edges_if_valid(urn: str, aspect: Aspect, value: Any) -> set[Edge]:
    """Return the edges that a value draws, or none if it breaks the schema, which is a finding already."""
    try:
        return {edge for edge in derive_edges(urn, aspect, value) if isinstance(edge.target, str)}
    except (AttributeError, LookupError, TypeError):
        return set()


def _key_aspect_edges(ingestion: Ingestion, entities: set[str]) -> Iterator[tuple[Edge, bool]]:
    """Yield each graph edge that comes from these entities' key aspects, and if that aspect is stored.

    An UPDATE stores no key aspect, and so draws none of its edges.
    """
    for urn in entities:
        entity = ingestion.schema.entities.get(urns.entity_type(urn))
        if entity and entity.key.relationships:
            is_stored = ingestion.server.store.row(urn, entity.key.name) is not None
            for edge in _edges_if_valid(urn, entity.key, ingestion.schema.key_of(urn)):
                yield edge, is_stored


def _build_expected_edges(source: str, edge_type: str, found: _Targets) -> ExpectedEdges:
    """Build the `ExpectedEdges` of one source URN and relationship type from the targets in `found`.

    Each target goes into only the first of its sets: stated, implied, optional. For a type that the server
    also draws by itself, such as `SiblingOf`, only the stated targets count and any others are allowed.
    """
    stated = frozenset(found.stated)
    if edge_type in _ALSO_DRAWN_BY_SERVER:
        return ExpectedEdges(source, edge_type, stated, open_ended=True)
    implied = frozenset(found.implied - stated)
    optional = frozenset(found.optional - stated - implied)
    required = (urns.entity_type(source), edge_type) in _REQUIRED_BY_SPECIFICATION
    return ExpectedEdges(source, edge_type, stated, implied, optional, found.repeats, required)
