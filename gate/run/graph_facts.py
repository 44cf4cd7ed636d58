"""Adds to a variant's graph what no read-back gives: the edges that fail a check, and entities' names."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from gate.checks.losses.analysis import Analysis
from gate.generation.expectations import describe_entities
from gate.model.schema.types import Schema
from gate.model.schema.urns import entity_type
from gate.model.server.graph import derive_edges
from gate.model.server.store import Store
from gate.profile import ExpectedEntity, Variant
from gate.result import EdgeResult
from gate.values import texts_at

_EdgeKey = tuple[str, str, str]  # an edge's source, type and target

# The aspect and field that name an entity, for the types whose URN is often a hash or a number.
_NAME_FIELDS = {
    "container": ("containerProperties", "name"),
    "domain": ("domainProperties", "name"),
    "dataProduct": ("dataProductProperties", "name"),
    "glossaryTerm": ("glossaryTermInfo", "name"),
    "glossaryNode": ("glossaryNodeInfo", "name"),
    "query": ("queryProperties", "name"),
    "chart": ("chartInfo", "title"),
    "dashboard": ("dashboardInfo", "title"),
    "dataProcessInstance": ("dataProcessInstanceProperties", "name"),
}


def find_names(catalog: Store, redact: Callable[[str], str]) -> dict[str, str]:
    """Return the names that DataHub shows for containers and the like, by URN."""
    names = {}
    for urn in catalog.entities:
        if entity_type(urn) in _NAME_FIELDS:
            aspect, field = _NAME_FIELDS[entity_type(urn)]
            for name in texts_at(catalog.value(urn, aspect), field):
                if name.strip():
                    names[redact(urn)] = redact(name)
    return names


def mark_lost_edges(edges: Sequence[EdgeResult], analysis: Analysis, schema: Schema) -> list[EdgeResult]:
    """Return the edges, and as missing each that the file states but the model of the server does not keep.

    That is an edge of a write that is refused, or that a later write replaces.
    """
    writes = (write for write in analysis.proposals if write.change_type != "PATCH")
    stated = _derive_edges(((write.urn, write.aspect, write.value) for write in writes), schema)
    entities = analysis.catalog.entities
    rows = ((urn, name, row.value) for urn in entities for name, row in entities[urn].items())
    lost = set(stated).difference(_derive_edges(rows, schema))
    return _with_edges(edges, (EdgeResult(*key, "missing", "model") for key in sorted(lost)))


def mark_mismatched_edges(
    edges: Sequence[EdgeResult], analysis: Analysis, variant: Variant, redact: Callable[[str], str]
) -> list[EdgeResult]:
    """Return the edges, as missing each that only the profile has, and as extra each that only the file has.

    Under `at_least` an addition is no fault, so it is extra only where an edge of its kind is missing.
    """
    if not variant.entities:
        return list(edges)
    listed = _list_edges(variant.entities)
    emitted = _list_edges(describe_entities(analysis))
    missing = sorted(listed - emitted)
    incomplete = {(source, kind) for source, kind, _ in missing}
    marked = [
        EdgeResult(redact(source), kind, redact(target), "missing", "profile")
        for source, kind, target in missing
    ]
    for source, kind, target in sorted(emitted - listed):
        if not variant.at_least or (source, kind) in incomplete:
            marked.append(EdgeResult(source, kind, target, "extra", "profile"))
    return _with_edges(edges, marked)


def _derive_edges(values: Iterable[tuple[str, str, object]], schema: Schema) -> Iterator[_EdgeKey]:
    """Yield the edges of aspects, each given as its entity's URN, its name and its value."""
    for urn, name, value in values:
        if name in schema.aspects and isinstance(value, dict):
            # A value that breaks the schema is a finding already, and has no edges to draw.
            with suppress(AttributeError, LookupError, TypeError):
                for edge in derive_edges(urn, schema.aspects[name], value):
                    if isinstance(edge.source, str) and isinstance(edge.target, str):
                        yield edge.source, edge.type, edge.target


def _list_edges(entities: dict[str, ExpectedEntity]) -> set[_EdgeKey]:
    """Return every edge of these entities."""
    return {
        (urn, kind, target)
        for urn, entity in entities.items()
        for kind, targets in entity.edges.items()
        for target in targets
    }


def _with_edges(edges: Sequence[EdgeResult], marked: Iterable[EdgeResult]) -> list[EdgeResult]:
    """Return the edges with the marked ones among them. A fault that the read-back found stays as it is."""
    by_key = {(edge.source, edge.type, edge.target): edge for edge in edges}
    for edge in marked:
        key = edge.source, edge.type, edge.target
        if key not in by_key or by_key[key].state in ("unchecked", "verified"):
            by_key[key] = edge
    return list(by_key.values())
