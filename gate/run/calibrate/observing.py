"""Reads what a server holds of some recordings, in the recordings' own shape."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gate.findings import GateError
from gate.model.schema.types import Schema
from gate.model.schema.urns import entity_type
from gate.run.calibrate.scenarios import Recording, State
from gate.run.readback.gms import GmsClient, Topic
from gate.run.readback.http import ServerError

_COLUMN_EDGE = "DownstreamOf"  # it starts at a column, whichever entity's aspect states it


@dataclass(frozen=True)
class ObservedEntity:
    """What the server has of one URN."""

    entities: dict[str, Any]
    edges: dict[str, Any]
    points: dict[str, Any]
    is_right = True  # it is read once, and judged later


class Holdings:
    """Everything that the recordings write to or show, as a subject to read back."""

    topics: Sequence[Topic] = ()

    def __init__(self, gms: GmsClient, schema: Schema, recordings: Iterable[Recording]) -> None:
        self._gms, self._schema = gms, schema
        self._owners = {urn: recording for recording in recordings for urn in recording.urns}
        self.keys = list(self._owners)

    def batches(self, keys: Sequence[str]) -> Iterable[Sequence[str]]:
        return ([urn] for urn in keys)

    def read(self, batch: Sequence[str]) -> dict[str, ObservedEntity]:
        return {urn: self._held(urn) for urn in batch}

    def _held(self, urn: str) -> ObservedEntity:
        try:
            aspects = self._aspects(urn)
            edges = {name: self._gms.targets(urn, name) for name in self._edge_types(urn, aspects)}
            points = {name: self._gms.points(urn, entity_type(urn), name) for name in self._series(urn)}
        except (GateError, ServerError) as error:
            if self._schema.urns.as_entity(urn):  # such a URN can be neither written nor read
                return ObservedEntity({}, {}, {})
            return ObservedEntity({"the answer": {"value": {"error": str(error)}}}, {}, {})
        return ObservedEntity(aspects, edges, points)

    def _aspects(self, urn: str) -> dict[str, Any]:
        stored, key = self._gms.entity(urn), self._schema.key_aspect(entity_type(urn))
        if key in stored and stored[key].run_id is None:  # GMS makes one up for whatever it is asked about
            del stored[key]
        return {name: {"value": each.value, "runId": each.run_id} for name, each in stored.items()}

    def _edge_types(self, urn: str, aspects: Iterable[str]) -> list[str]:
        """Those that its aspects can give, and those that it was recorded to have."""
        known = filter(None, map(self._schema.aspects.get, aspects))
        names = {relationship.name for aspect in known for relationship in aspect.relationships}
        if entity_type(urn) == "schemaField":
            names.add(_COLUMN_EDGE)
        return sorted(names | self._recorded("edges", urn))

    def _series(self, urn: str) -> list[str]:
        entity = self._schema.entity(entity_type(urn))
        written = {name for target, name in self._owners[urn].addressed if target == urn}
        possible = written & entity.aspects if entity else set()
        return sorted(
            {name for name in possible if self._schema.aspects[name].timeseries}
            | self._recorded("points", urn)
        )

    def _recorded(self, part: str, urn: str) -> set[str]:
        return {name for state in self._owners[urn].states.values() for name in state[part].get(urn, ())}


def state_of(recording: Recording, held: Mapping[str, ObservedEntity]) -> State:
    return {
        "entities": {urn: held[urn].entities for urn in recording.urns},
        "edges": {urn: held[urn].edges for urn in recording.urns},
        "points": {urn: held[urn].points for urn in recording.urns},
    }
