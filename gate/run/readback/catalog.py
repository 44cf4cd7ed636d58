"""Reads whatever a server has stored of some entities, with no expectation to compare it with."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gate.findings import GateError
from gate.model.schema.urns import entity_type
from gate.run.readback.gms import GmsClient, Topic
from gate.run.readback.polling import PollState, add_urn_to_error
from gate.values import AspectKey


@dataclass
class StoredCatalog:
    """The values of the versioned aspects and the points of the series that a server has stored."""

    aspects: dict[AspectKey, dict[str, Any]] = field(default_factory=dict)
    points: dict[AspectKey, list[dict[str, Any]]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _StoredEntity:
    """The aspect values and the series of one entity, by aspect name."""

    aspects: dict[str, dict[str, Any]]
    series: dict[str, list[dict[str, Any]]]
    is_as_expected: bool = True  # nothing is expected, so the first answer is accepted


class CatalogReader:
    """A `PollTarget` for every versioned aspect of the given entities, and for the given series."""

    topics: Sequence[Topic] = ()  # the server has already settled, so there is no consumer to wait for

    def __init__(self, gms: GmsClient, urns: Iterable[str], series: Iterable[AspectKey]) -> None:
        self._gms = gms
        self._series_by_urn: dict[str, set[str]] = {urn: set() for urn in urns}
        for urn, name in series:
            self._series_by_urn.setdefault(urn, set()).add(name)
        self.keys = sorted(self._series_by_urn)

    def split_into_batches(self, keys: Sequence[str]) -> Iterable[Sequence[str]]:
        """Put each URN into a batch of its own."""
        return ([urn] for urn in keys)

    def read(self, batch: Sequence[str]) -> Mapping[str, _StoredEntity]:
        """Read each entity of the batch from the server."""
        return {urn: self._read_entity(urn) for urn in batch}

    def build_catalog(self, state: PollState[str, _StoredEntity]) -> StoredCatalog:
        """Gather the polled entities' aspects and timeseries points, each keyed by URN and aspect name.

        A timeseries aspect without points is left out.
        """
        catalog = StoredCatalog()
        for urn in self.keys:
            entity = state.answers[urn]
            catalog.aspects |= {(urn, name): value for name, value in entity.aspects.items()}
            catalog.points |= {(urn, name): points for name, points in entity.series.items() if points}
        return catalog

    def _read_entity(self, urn: str) -> _StoredEntity:
        """Read from GMS all of an entity's versioned aspects, and its requested timeseries aspects."""
        try:
            stored = self._gms.get_entity(urn, stored_only=True)
            series = {
                name: self._gms.get_points(urn, entity_type(urn), name) for name in self._series_by_urn[urn]
            }
        except GateError as error:
            raise add_urn_to_error(error, urn) from None
        return _StoredEntity({name: aspect.value for name, aspect in stored.items()}, series)
