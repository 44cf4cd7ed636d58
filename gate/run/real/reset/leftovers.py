"""Asks GMS about the entities of the last user, in case it remembers what its stores no longer hold."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from itertools import chain, zip_longest
from typing import Any, TypeVar

from gate.findings import GateError
from gate.host.waiting import Deadline
from gate.model.schema.types import EntityType, Schema
from gate.model.schema.urns import entity_type
from gate.run.readback.gms import GmsClient
from gate.run.readback.http import ServerError
from gate.run.readback.polling import read_batches
from gate.run.real.reset.store import ResetError
from gate.step import Step

V = TypeVar("V")

# The stores are compared whole, so only GMS's memory is left to check, and a cache holds entities by type.
MOST_ENTITIES_READ = 20
_SILENCE_SECONDS = 30


class LeftoverFinder:
    """Knows what GMS said of the built-in entities after start-up, and that no other entity existed."""

    def __init__(self, gms: GmsClient, schema: Schema) -> None:
        self._gms = gms
        self._schema = schema
        self._built_in: dict[str, dict[str, Any] | None] = {}  # aspects by URN; None if GMS gave none

    def note_built_in(self, urns: Collection[str], step: Step) -> None:
        """Read the entities that DataHub's start-up created, to compare them after each reset."""

        def read(urn: str) -> dict[str, Any] | None:
            with suppress(GateError, ServerError):
                return self._read_aspects(urn)
            return None

        self._built_in = _read_all(read, urns, step)

    def find(self, stored_urns: Collection[str], touched_urns: Collection[str], step: Step) -> list[str]:
        """Return a sentence for each entity, of a sample of these, that GMS shows unlike after start-up.

        `stored_urns` were in the database, so GMS must be able to answer for them. `touched_urns` are only
        what a client sent, and one that GMS refuses to read has left nothing behind.
        """

        def describe(urn: str) -> str | None:
            try:
                return self._describe_leftover(urn)
            except (GateError, ServerError):
                if urn in stored_urns:
                    raise
                return None

        known = [urn for urn in {*stored_urns, *touched_urns} if entity_type(urn) in self._schema.entities]
        descriptions = _read_all(describe, _pick_sample(known), step)
        return sorted(filter(None, descriptions.values()))

    def _describe_leftover(self, urn: str) -> str | None:
        """Return what GMS shows of an entity that it did not show after start-up, or None."""
        if urn in self._built_in:
            expected = self._built_in[urn]
            if expected is None or self._read_aspects(urn) == expected:
                return None
            return f"GMS still returns the changes to the built-in {urn}"
        entity = self._schema.entities[entity_type(urn)]
        if self._read_aspects(urn):
            return f"GMS still returns aspects of {urn}"
        if self._gms.is_searchable(urn, entity.name):
            return f"GMS's search still finds {urn}"
        if self._has_edges(urn, entity):
            return f"GMS still returns edges of {urn}"
        for name in sorted(entity.aspects):
            if self._schema.aspects[name].timeseries and self._gms.get_points(urn, entity.name, name):
                return f"GMS still returns points of the aspect {name} of {urn}"
        return None

    def _read_aspects(self, urn: str) -> dict[str, Any]:
        """Return the values of an entity's aspects, but for its key, which GMS may make up from the URN."""
        key = self._schema.key_aspect(entity_type(urn))
        return {name: aspect.value for name, aspect in self._gms.get_entity(urn).items() if name != key}

    def _has_edges(self, urn: str, entity: EntityType) -> bool:
        """Return whether an entity has an outgoing edge of any type that its aspects can declare."""
        aspects = [self._schema.aspects[name] for name in entity.aspects]
        types = {relationship.name for aspect in aspects for relationship in aspect.relationships}
        return bool(types) and any(self._gms.get_targets_by_type(urn, sorted(types)).values())


def _pick_sample(urns: Collection[str]) -> list[str]:
    """Return at most `MOST_ENTITIES_READ` of the URNs, taking one of each entity type in turn."""
    by_type = defaultdict(list)
    for urn in sorted(urns):
        by_type[entity_type(urn)].append(urn)
    in_turn = chain.from_iterable(zip_longest(*by_type.values()))
    return [urn for urn in in_turn if urn][:MOST_ENTITIES_READ]


def _read_all(read: Callable[[str], V], urns: Collection[str], step: Step) -> dict[str, V]:
    """Call `read` for each URN, over a few connections. Raise unless GMS answers for all of them."""

    def read_batch(batch: Sequence[str]) -> dict[str, V]:
        return {urn: read(urn) for urn in batch}

    attempt = read_batches(read_batch, [[urn] for urn in urns], Deadline(_SILENCE_SECONDS, fixed=False), step)
    if attempt.failure or attempt.cut_short:
        raise ResetError(str(attempt.failure or "GMS did not answer in time"))
    return attempt.answers
