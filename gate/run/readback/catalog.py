"""Reads whatever a server holds of some entities, with no expectation to compare it to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gate.findings import GateError
from gate.model.schema.urns import entity_type
from gate.run.readback.gms import GmsClient, Topic
from gate.run.readback.watch import Watched, about
from gate.values import AspectKey


@dataclass
class StoredCatalog:
    aspects: dict[AspectKey, dict[str, Any]] = field(default_factory=dict)
    points: dict[AspectKey, list[dict[str, Any]]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _StoredEntity:
    aspects: dict[str, dict[str, Any]]
    series: dict[str, list[dict[str, Any]]]
    is_right: bool = True  # nothing is expected, so the first answer stands


class WholeEntities:
    """Every versioned aspect of the given entities, and the given series."""

    topics: Sequence[Topic] = ()  # it is read from a server that is already at rest

    def __init__(self, gms: GmsClient, urns: Iterable[str], series: Iterable[AspectKey]) -> None:
        self._gms = gms
        self._series: dict[str, set[str]] = {urn: set() for urn in urns}
        for urn, name in series:
            self._series.setdefault(urn, set()).add(name)
        self.keys = sorted(self._series)

    def batches(self, keys: Sequence[str]) -> Iterable[Sequence[str]]:
        return ([urn] for urn in keys)

    def read(self, batch: Sequence[str]) -> Mapping[str, _StoredEntity]:
        return {urn: self._read_one(urn) for urn in batch}

    def reading(self, watched: Watched[str, _StoredEntity]) -> StoredCatalog:
        catalog = StoredCatalog()
        for urn in self.keys:
            entity = watched.seen[urn]
            catalog.aspects |= {(urn, name): value for name, value in entity.aspects.items()}
            catalog.points |= {(urn, name): points for name, points in entity.series.items() if points}
        return catalog

    def _read_one(self, urn: str) -> _StoredEntity:
        try:
            stored = self._gms.entity(urn, stored_only=True)
            series = {name: self._gms.points(urn, entity_type(urn), name) for name in self._series[urn]}
        except GateError as error:
            raise about(error, urn) from None
        return _StoredEntity({name: aspect.value for name, aspect in stored.items()}, series)
