"""The graph edges that the stored aspects give, as the server derives them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from gate._analysis.expected import ExpectedEdges
from gate._analysis.ledger import Ledger, Slot
from gate._analysis.patch import FINE_GRAINED
from gate._analysis.rewrites import stored_domains
from gate._analysis.validators import derived_key
from gate._schema import urns
from gate._schema.types import Aspect
from gate._values import texts_at, values_at

_DOWNSTREAM_OF = "DownstreamOf"
_FED_BY_SERVER = {"SiblingOf", "IncidentOn", "ActiveIncidents", "ResolvedIncidents", "VersionOf"}
_SPECIFIED = {("dataJob", "Consumes"), ("dataJob", "Produces")}


class Edge(NamedTuple):
    source: str
    type: str
    target: str


class _Gathered:
    __slots__ = ("implied", "optional", "repeats", "stated")

    def __init__(self) -> None:
        self.stated: set[str] = set()
        self.implied: set[str] = set()
        self.optional: set[str] = set()
        self.repeats = False


def expected_edges(ledger: Ledger) -> dict[tuple[str, str], ExpectedEdges]:
    sets: dict[tuple[str, str], _Gathered] = defaultdict(_Gathered)
    asked, unsafe = set(), set()
    for (urn, name), slot in ledger.slots.items():
        aspect = ledger.schema.aspects.get(name)
        if not aspect or not aspect.relationships or name == ledger.schema.key_aspect(urns.entity_type(urn)):
            continue
        touched = _gather(sets, urn, aspect, slot)
        if slot.value is None:
            unsafe |= touched | {(urn, rule.name) for rule in aspect.relationships}
        elif slot.own:
            asked |= touched | {(urn, rule.name) for rule in aspect.relationships if rule.is_lineage}
    written = {urn for (urn, _), entry in (ledger.slots | ledger.series).items() if entry.own}
    for edge in _key_edges(ledger):
        gathered = sets[edge[:2]]
        (gathered.implied if edge.source in ledger.keyed else gathered.optional).add(edge.target)
        if edge.source in written:
            asked.add(edge[:2])
    return {key: _expected(*key, sets[key]) for key in sorted(asked - unsafe) if key[1] not in _FED_BY_SERVER}


def _expected(source: str, kind: str, found: _Gathered) -> ExpectedEdges:
    targets = frozenset(found.stated - found.optional)
    implied = frozenset(found.implied - found.optional - targets)
    required = (urns.entity_type(source), kind) in _SPECIFIED
    return ExpectedEdges(source, kind, targets, implied, frozenset(found.optional), found.repeats, required)


def _gather(
    sets: dict[tuple[str, str], _Gathered], urn: str, aspect: Aspect, slot: Slot
) -> set[tuple[str, str]]:
    """Adds one aspect's edges, and returns the sets that it has ever touched."""
    final = _edges(urn, aspect, slot.value)
    stated = final if slot.own else {}
    removed: set[Edge] = set()
    if len(slot.writes) > 1 or slot.value is None or slot.writes[0] not in slot.own[:1]:
        held: set[Edge] = set()
        for write in slot.writes:
            edges = _edges(urn, aspect, write.stored).keys()
            if not write.patch:
                removed |= held - edges
                held.clear()
            held.update(edges)
        removed |= held - final.keys()
        stated = {edge: True for write in slot.own for edge in _edges(urn, aspect, write.stored)}
    for edge, by_holder in final.items():
        gathered = sets[edge[:2]]
        (gathered.stated if edge in stated else gathered.implied).add(edge.target)
        gathered.repeats |= by_holder
    for edge in removed:
        sets[edge[:2]].optional.add(edge.target)
    return {edge[:2] for edge in (*final, *removed)}


def _edges(urn: str, aspect: Aspect, value: Any) -> dict[Edge, bool]:
    """Each edge, and whether it is a column edge, of which every holder has a row of its own."""
    if aspect.name == "domains":
        value = {"domains": stored_domains(value)}
    edges = {
        Edge(urn, rule.name, target): False
        for rule in aspect.relationships
        for target in texts_at(value, *rule.path)
    }
    for _, entry in values_at(value, (FINE_GRAINED, "*")):
        if "upstreams" not in entry or "downstreams" not in entry:
            break  # as the server does
        edges |= {
            Edge(down, _DOWNSTREAM_OF, up): True for down in entry["downstreams"] for up in entry["upstreams"]
        }
    for _, entry in values_at(value, ("fields", "*")) if aspect.name == "inputFields" else ():
        for path in texts_at(entry, "schemaField", "fieldPath"):
            column = f"urn:li:schemaField:({urn},{urns.escape(path)})"
            edges |= {Edge(column, _DOWNSTREAM_OF, up): True for up in texts_at(entry, "schemaFieldUrn")}
    return edges


def _key_edges(ledger: Ledger) -> Iterator[Edge]:
    for urn in ledger.entities:
        entity = ledger.schema.entities.get(urns.entity_type(urn))
        if entity and entity.key.relationships:
            yield from _edges(urn, entity.key, derived_key(urn, ledger.schema))
