"""Brings a profile's expectations up to date. It keeps their kinds: no key is added that was left out."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from gate.generation.draft import steady_entities
from gate.generation.expectations import counts_of
from gate.generation.trial import Runs
from gate.profile import ExpectedEntity
from gate.text import compact

Table = dict[str, Any]


def refreshed(document: Table, emitted: Mapping[str, Runs]) -> Table:
    document = deepcopy(document)
    variants, shared = document.get("variants", {"default": {}}), document.get("entities", {})
    wanted: dict[str, Table] = {}
    for name, variant in variants.items():
        analysis = emitted[name].first.analysis
        if "proposals" in variant:
            variant["proposals"] = analysis.records
        if variant.get("counts"):
            variant["counts"] = dict(sorted(counts_of(analysis).items()))
        if listed := shared | variant.get("entities", {}):
            actual = sorted(steady_entities(emitted[name]).items())
            wanted[name] = {urn: _entry(listed.get(urn, {}), entity) for urn, entity in actual}
    if shared:
        document["entities"] = (
            _still_shared(shared, variants, wanted) if "variants" in document else wanted["default"]
        )
    for name, entries in wanted.items():
        _keep_own(variants[name], entries, document.get("entities", {}))
    return document


def _still_shared(shared: Table, variants: Table, wanted: Mapping[str, Table]) -> Table:
    """A shared entry stays while every variant has the entity, and follows the first that relies on it."""
    kept = {}
    for urn, entry in shared.items():
        if all(urn in entries for entries in wanted.values()):
            relying = (name for name, variant in variants.items() if urn not in variant.get("entities", {}))
            kept[urn] = next((wanted[name][urn] for name in relying), entry)
    return kept


def _keep_own(variant: Table, entries: Table, shared: Table) -> None:
    before = variant.pop("entities", {})
    own = {
        urn: entry
        for urn, entry in entries.items()
        if urn in before or compact(entry) != compact(shared.get(urn))
    }
    if own:
        variant["entities"] = own


def _entry(old: Table, actual: ExpectedEntity) -> Table:
    entry: Table = {"aspects": _reordered(actual.aspects, old.get("aspects", []))}
    listed = old.get("edges", {})
    stated: Table = {kind: [] for kind, targets in listed.items() if not targets} | actual.edges
    if stated:
        entry["edges"] = {kind: _reordered(targets, listed.get(kind, [])) for kind, targets in stated.items()}
    pinned = {
        aspect: {name: actual.values[aspect][name] for name in fields if name in actual.values[aspect]}
        for aspect, fields in old.get("values", {}).items()
        if aspect in actual.values
    }
    return entry | {"values": pinned} if pinned else entry


def _reordered(names: list[str], old: list[str]) -> list[str]:
    """Those that were listed keep their order, and the new ones follow."""
    now = set(names)
    return [name for name in old if name in now] + sorted(now.difference(old))
