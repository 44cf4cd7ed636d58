"""Reads what a server has stored for some recordings, in the same shape as the recordings' states."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gate.findings import GateError
from gate.model.schema.types import Schema
from gate.model.schema.urns import entity_type
from gate.run.calibrate.recordings import Recording, State
from gate.run.readback.gms import GmsClient, Topic
from gate.run.readback.http import ServerError

_COLUMN_EDGE = "DownstreamOf"  # it starts at a column, whichever entity's aspect states it


@dataclass(frozen=True)
class ObservedEntity:
    """What the server has stored for one URN. Each field is keyed by an aspect name or relationship type."""

    aspects: dict[str, Any]
    edges: dict[str, Any]
    points: dict[str, Any]
    is_as_expected = True  # it is read once, and compared with its recording later


class RecordedEntityReader:
    """A `PollTarget` for every entity that some recordings write to or show."""

    topics: Sequence[Topic] = ()

    def __init__(self, gms: GmsClient, schema: Schema, recordings: Iterable[Recording]) -> None:
        self._gms = gms
        self._schema = schema
        self._recording_by_urn = {urn: recording for recording in recordings for urn in recording.urns}
        self.keys = list(self._recording_by_urn)

    def split_into_batches(self, keys: Sequence[str]) -> Iterable[Sequence[str]]:
        """Put each URN into a batch of its own."""
        return ([urn] for urn in keys)

    def read(self, batch: Sequence[str]) -> dict[str, ObservedEntity]:
        """Read each entity of the batch from the server."""
        return {urn: self._read_entity(urn) for urn in batch}

    def _read_entity(self, urn: str) -> ObservedEntity:
        """Read an entity's versioned aspects, outgoing edges and timeseries points from the server.

        If the server answers with an error, an invalid URN gives an empty entity. A valid one gives the error
        as a made-up aspect, so that it shows as a difference from the recording.
        """
        try:
            aspects = self._read_aspects(urn)
            edges = {name: self._gms.get_targets(urn, name) for name in self._list_edge_types(urn, aspects)}
            points = {
                name: self._gms.get_points(urn, entity_type(urn), name) for name in self._list_series(urn)
            }
        except (GateError, ServerError) as error:
            if self._schema.urns.as_entity(urn):  # an invalid URN can be neither written nor read
                return ObservedEntity({}, {}, {})
            return ObservedEntity({"the answer": {"value": {"error": str(error)}}}, {}, {})
        return ObservedEntity(aspects, edges, points)

    def _read_aspects(self, urn: str) -> dict[str, Any]:
        """Return the value and the run id of each versioned aspect that is really stored for an entity."""
        stored = self._gms.get_entity(urn)
        key_aspect = self._schema.key_aspect(entity_type(urn))
        if key_aspect in stored and stored[key_aspect].run_id is None:
            del stored[key_aspect]  # GMS makes one up for any URN that it is asked about
        return {name: {"value": aspect.value, "runId": aspect.run_id} for name, aspect in stored.items()}

    def _list_edge_types(self, urn: str, aspect_names: Iterable[str]) -> list[str]:
        """Return the relationship types to read for an entity.

        They are those that its aspects can create, those that its recording shows, and a column's lineage.
        """
        types = self._get_recorded_names("edges", urn)
        for name in aspect_names:
            if aspect := self._schema.aspects.get(name):
                types.update(relationship.name for relationship in aspect.relationships)
        if entity_type(urn) == "schemaField":
            types.add(_COLUMN_EDGE)
        return sorted(types)

    def _list_series(self, urn: str) -> list[str]:
        """Return the timeseries aspects to read: those that the entity's recording writes or shows."""
        entity = self._schema.entity(entity_type(urn))
        written = {name for target, name in self._recording_by_urn[urn].addressed if target == urn}
        valid = written & entity.aspects if entity else set()
        series = {name for name in valid if self._schema.aspects[name].timeseries}
        return sorted(series | self._get_recorded_names("points", urn))

    def _get_recorded_names(self, part: str, urn: str) -> set[str]:
        """Return the relationship types or timeseries aspect names that a URN's recording shows for it.

        `part` chooses between the two: it is `edges` or `points`.
        """
        states = self._recording_by_urn[urn].states.values()
        return {name for state in states for name in state[part].get(urn, ())}


def build_state(recording: Recording, observed: Mapping[str, ObservedEntity]) -> State:
    """Arrange the aspects, edges and points read for a recording's URNs so that they can be compared.

    The result has the keys `entities`, `edges` and `points`, each by URN, as a recording's own states do.
    """
    return {
        "entities": {urn: observed[urn].aspects for urn in recording.urns},
        "edges": {urn: observed[urn].edges for urn in recording.urns},
        "points": {urn: observed[urn].points for urn in recording.urns},
    }
