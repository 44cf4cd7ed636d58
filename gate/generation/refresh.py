"""Brings a profile's expectations up to date, for `gms-gate init --update`.

Only the kinds of expectation that the profile already has are updated. A key that it leaves out stays out.
"""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from gate.generation.expectations import count_aspects
from gate.generation.replacements import find_replacements
from gate.generation.trial import TwoRuns
from gate.profile import ExpectedEntity, variant_tables
from gate.text import compact

_Table = dict[str, Any]


def refresh_expectations(document: _Table, emitted: Mapping[str, TwoRuns]) -> _Table:
    """Return a copy of a parsed profile whose expectations match what each variant has now emitted."""
    document = deepcopy(document)
    variants = variant_tables(document)
    shared = document.get("entities", {})
    entries_by_variant: dict[str, _Table] = {}
    for name, variant in variants.items():
        analysis = emitted[name].first.analysis
        if "proposals" in variant:
            variant["proposals"] = analysis.records
        if variant.get("counts"):
            variant["counts"] = dict(sorted(count_aspects(analysis).items()))
        listed = shared | variant.get("entities", {})
        if listed:
            entities = emitted[name].stable_entities()
            # An entity whose URN has changed must not lose the fields that the profile pins.
            replaced = find_replacements(listed.keys() - entities.keys(), entities.keys() - listed.keys())
            listed |= {new_urn: listed[old_urn] for old_urn, new_urn in replaced.items()}
            entries_by_variant[name] = {
                urn: _refresh_entry(listed.get(urn, {}), entity) for urn, entity in sorted(entities.items())
            }
    if shared and "variants" in document:
        document["entities"] = _refresh_shared_entries(shared, variants, entries_by_variant)
    elif shared:
        document["entities"] = entries_by_variant["default"]
    for name, entries in entries_by_variant.items():
        _set_variant_entries(variants[name], entries, document.get("entities", {}))
    return document


def _refresh_shared_entries(shared: _Table, variants: _Table, entries_by_variant: _Table) -> _Table:
    """Return a profile's top-level `entities` table, updated to what its variants now emit.

    An entity is dropped unless every variant still emits it. Otherwise its new content comes from the first
    variant that does not override it in an `entities` table of its own.
    """
    kept = {}
    for urn, entry in shared.items():
        if all(urn in entries for entries in entries_by_variant.values()):
            users = [name for name, variant in variants.items() if urn not in variant.get("entities", {})]
            kept[urn] = entries_by_variant[users[0]][urn] if users else entry
    return kept


def _set_variant_entries(variant: _Table, entries: _Table, shared: _Table) -> None:
    """Replace the `entities` table of a profile's variant, in place, with those of `entries` that it needs.

    An entry is needed if it differs from the profile's top-level one in `shared`, or if the variant already
    listed that URN.
    """
    before = variant.pop("entities", {})
    own = {
        urn: entry
        for urn, entry in entries.items()
        if urn in before or compact(entry) != compact(shared.get(urn))
    }
    if own:
        variant["entities"] = own


def _refresh_entry(old: _Table, actual: ExpectedEntity) -> _Table:
    """Return an entity's table in the profile, updated to the aspects and edges that are now emitted.

    Under `values`, only the fields that the table already lists are updated.
    """
    entry: _Table = {"aspects": _keep_old_order(actual.aspects, old.get("aspects", []))}

    old_edges = old.get("edges", {})
    # An empty list was written on purpose, to say that there is no such edge, so it stays.
    edges: _Table = {relationship: [] for relationship, targets in old_edges.items() if not targets}
    for relationship, targets in actual.edges.items():
        edges[relationship] = _keep_old_order(targets, old_edges.get(relationship, []))
    if edges:
        entry["edges"] = edges

    pinned = {}
    for aspect, fields in old.get("values", {}).items():
        if aspect in actual.values:
            value = actual.values[aspect]
            pinned[aspect] = {name: value[name] for name in fields if name in value}
    if pinned:
        entry["values"] = pinned
    return entry


def _keep_old_order(names: list[str], old: list[str]) -> list[str]:
    """Return the names with those in `old` first, in their old order, and the new ones sorted after them."""
    current = set(names)
    return [name for name in old if name in current] + sorted(current.difference(old))
