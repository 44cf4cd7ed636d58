"""The edges that a read-back must find, for each entity and type that the file touches."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from gate.checks.losses.expected import ExpectedAspect, ExpectedEdges
from gate.checks.losses.ingestion import Ingestion, Slot
from gate.model.schema import urns
from gate.model.schema.types import Aspect
from gate.model.server.graph import Edge, derive_edges
from gate.model.server.store import Row
from gate.values import AspectKey

_FED_BY_SERVER = {"SiblingOf", "IncidentOn", "ActiveIncidents", "ResolvedIncidents", "VersionOf"}
_SPECIFIED = {("dataJob", "Consumes"), ("dataJob", "Produces")}


@dataclass(slots=True)
class _Targets:
    stated: set[str] = field(default_factory=set)
    implied: set[str] = field(default_factory=set)
    optional: set[str] = field(default_factory=set)
    repeats: bool = False


def expected_edges(
    ingestion: Ingestion, slots: Mapping[AspectKey, Slot], aspects: Mapping[AspectKey, ExpectedAspect]
) -> dict[AspectKey, ExpectedEdges]:
    sets: dict[AspectKey, _Targets] = defaultdict(_Targets)
    asked, unsafe = set(), set()
    for urn, aspect, row in _holders(ingestion, slots):
        slot, expected = slots.get((urn, aspect.name)), aspects.get((urn, aspect.name))
        touched = _gather(sets, urn, aspect, row, slot, expected)
        if slot and not expected:
            unsafe |= touched | {(urn, rule.name) for rule in aspect.relationships}
        elif slot:
            asked |= touched | {(urn, rule.name) for rule in aspect.relationships if rule.is_lineage}
    for edge, is_stored in _key_edges(ingestion, {urn for urn, _ in slots}):
        (sets[edge[:2]].implied if is_stored else sets[edge[:2]].optional).add(edge.target)
        asked.add(edge[:2])
    expected_sets = {key: _expected(*key, sets[key]) for key in sorted(asked - unsafe)}
    return {key: edges for key, edges in expected_sets.items() if edges.targets or not edges.open_ended}


def _holders(
    ingestion: Ingestion, slots: Mapping[AspectKey, Slot]
) -> Iterator[tuple[str, Aspect, Row | None]]:
    """Every stored or stated aspect that can have edges, but the keys."""
    schema, store = ingestion.schema, ingestion.server.store
    keys = {entity.key for entity in schema.entities.values()}
    stored = ((urn, name) for urn, rows in store.entities.items() for name in rows)
    for urn, name in dict.fromkeys((*slots, *stored)):
        aspect = schema.aspects.get(name)
        if aspect and aspect.relationships and not aspect.timeseries and aspect not in keys:
            yield urn, aspect, store.row(urn, name)


def _gather(
    sets: dict[AspectKey, _Targets],
    urn: str,
    aspect: Aspect,
    row: Row | None,
    slot: Slot | None,
    expected: ExpectedAspect | None,
) -> set[AspectKey]:
    """Adds one aspect's edges, and returns the sets that it has ever touched."""
    stored = _edges(urn, aspect, row.value) if row else set()
    if expected:
        final = stored if row and expected.foreseen is row.value else _edges(urn, aspect, expected.foreseen)
    else:  # what the server writes itself may come late
        final = stored if row and row.from_producer else set()
    optional = stored - final
    if row:
        optional.update(_drawn_earlier(urn, aspect, row), _of_admins(urn, aspect, row))
    inherited = set() if slot else final
    if slot and slot.is_patched and expected:
        inherited = _edges(urn, aspect, slot.claims.inherited)
    for edge in final:
        targets = sets[edge[:2]]
        (targets.implied if edge in inherited else targets.stated).add(edge.target)
        targets.repeats |= edge.source != urn or bool(edge.lifecycle_owner)
    for edge in optional:
        sets[edge[:2]].optional.add(edge.target)
    return {edge[:2] for edge in final | optional}


def _drawn_earlier(urn: str, aspect: Aspect, row: Row) -> set[Edge]:
    """The index may show such an edge for a while after its removal, or for good."""
    versions = row.earlier.history() if row.earlier else ()
    return {edge for version in versions for edge in _edges(urn, aspect, version.value)}


def _of_admins(urn: str, aspect: Aspect, row: Row) -> set[Edge]:
    """DataHub drew these until days before v1.7.0, so a server may have them or not."""
    if aspect.name != "corpGroupInfo":
        return set()
    return {Edge(urn, "OwnedBy", admin) for version in row.history() for admin in version.value["admins"]}


def _edges(urn: str, aspect: Aspect, value: Any) -> set[Edge]:
    try:
        return {edge for edge in derive_edges(urn, aspect, value) if isinstance(edge.target, str)}
    except (AttributeError, LookupError, TypeError):  # it breaks the schema, which is a finding already
        return set()


def _key_edges(ingestion: Ingestion, written: set[str]) -> Iterator[tuple[Edge, bool]]:
    """An UPDATE stores no key, and so gives none of its edges."""
    for urn in written:
        entity = ingestion.schema.entities.get(urns.entity_type(urn))
        if entity and entity.key.relationships:
            is_stored = ingestion.server.store.row(urn, entity.key.name) is not None
            yield from ((edge, is_stored) for edge in _edges(urn, entity.key, ingestion.schema.key_of(urn)))


def _expected(source: str, kind: str, found: _Targets) -> ExpectedEdges:
    targets = frozenset(found.stated)
    implied = frozenset(found.implied - targets)
    optional = frozenset(found.optional - targets - implied)
    required = (urns.entity_type(source), kind) in _SPECIFIED
    if kind in _FED_BY_SERVER:
        return ExpectedEdges(source, kind, targets, open_ended=True)
    return ExpectedEdges(source, kind, targets, implied, optional, found.repeats, required)
