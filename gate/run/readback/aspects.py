"""Reads versioned aspects back, and holds each to what was sent."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from gate.checks.losses.expected import ExpectedAspect, ValueComparison
from gate.findings import Code, Finding, GateError
from gate.model.schema.types import Schema
from gate.model.schema.urns import entity_type
from gate.model.server.store import NO_RUN_ID
from gate.run.readback.blame import explain_missing
from gate.run.readback.gms import Entity, GmsClient, StoredAspect, Topic
from gate.run.readback.http import Unavailable
from gate.run.readback.watch import Watched, about
from gate.values import AspectKey

_BATCH_ENTITIES = 100
_NO_RUN = (None, NO_RUN_ID)


@dataclass
class AspectReading:
    stored: dict[AspectKey, StoredAspect] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    wrong: set[AspectKey] = field(default_factory=set)
    rewrites: Counter[str] = field(default_factory=Counter)
    replay_seen: bool = False  # the run ids show that the second ingestion was processed


@dataclass(frozen=True, slots=True)
class _Seen:
    stored: Entity
    comparisons: dict[str, ValueComparison]  # of the expected aspects that are there
    unreplayed: list[str]
    is_right: bool


class Aspects:
    """The expected aspects, by entity. After a replay, they must also have been written again."""

    topics: Sequence[Topic] = ("mcp",)

    def __init__(
        self,
        gms: GmsClient,
        expected: Mapping[AspectKey, ExpectedAspect],
        schema: Schema,
        batching: bool,
        before_replay: Mapping[AspectKey, StoredAspect],
    ) -> None:
        self._gms, self._expected, self._schema, self._batching = gms, expected, schema, batching
        self._names: dict[str, list[str]] = {}
        for urn, name in sorted(expected):
            self._names.setdefault(urn, []).append(name)
        self.keys = list(self._names)
        self._witnesses = {
            key: old for key, old in before_replay.items() if _shows_replay(expected[key], old)
        }

    def batches(self, keys: Sequence[str]) -> Iterator[Sequence[str]]:
        by_type: dict[str, list[str]] = {}
        for urn in keys:
            by_type.setdefault(entity_type(urn), []).append(urn)
        size = _BATCH_ENTITIES if self._batching else 1
        for urns in by_type.values():
            yield from (urns[start : start + size] for start in range(0, len(urns), size))

    def read(self, batch: Sequence[str]) -> dict[str, _Seen]:
        """A batch can only confirm. Whatever it does not, the specification's own request decides."""
        confirmed = self._confirmed(batch) if len(batch) > 1 else {}
        return {urn: confirmed.get(urn) or self._read_one(urn) for urn in batch}

    def reading(self, watched: Watched[str, _Seen], log: Callable[[], str]) -> AspectReading:
        reading, missing = AspectReading(), []
        for (urn, name), expected in self._expected.items():
            seen = watched.seen[urn]
            if name not in seen.stored:
                missing.append((urn, name))
                continue
            reading.stored[urn, name] = seen.stored[name]
            reading.rewrites.update(seen.comparisons[name].rewrites)
            if seen.comparisons[name].differences:
                reading.wrong.add((urn, name))
            if not seen.is_right:
                reading.findings += _faults(expected, seen, watched.effort)
        if missing:
            explained = explain_missing(missing, log(), watched.effort, final=not watched.backlog)
            reading.wrong.update(missing)
            losses = [replace(found, record=self._expected[key].record) for key, found in explained.items()]
            reading.findings = losses + reading.findings
        reading.findings = watched.blamed(reading.findings)
        reading.replay_seen = bool(self._witnesses) and not reading.findings
        return reading

    def _confirmed(self, urns: Sequence[str]) -> dict[str, _Seen]:
        with suppress(GateError, Unavailable):
            entities = self._gms.entities(entity_type(urns[0]), {urn: self._names[urn] for urn in urns})
            judged = {urn: self._judged(urn, entities.get(urn, {})) for urn in urns}
            return {urn: seen for urn, seen in judged.items() if seen.is_right}
        return {}

    def _read_one(self, urn: str) -> _Seen:
        names = self._names[urn]
        # A file without key aspects is read by exactly the request that the specification names.
        states_key = self._schema.key_aspect(entity_type(urn)) in names
        try:
            return self._judged(urn, self._gms.entity(urn, names, stored_only=states_key))
        except GateError as error:
            raise about(error, urn) from None

    def _judged(self, urn: str, stored: Entity) -> _Seen:
        names = self._names[urn]
        if unasked := stored.keys() - {*names, self._schema.key_aspect(entity_type(urn))}:
            message = "GMS returned an aspect that was not requested"
            raise GateError(
                Code.ASPECT_UNEXPECTED.finding(message, urn=urn, aspect=name) for name in sorted(unasked)
            )
        present = [name for name in names if name in stored]
        comparisons = {name: self._expected[urn, name].compare(stored[name].value) for name in present}
        unreplayed = [name for name in present if self._is_unreplayed((urn, name), stored[name])]
        differs = any(each.differences for each in comparisons.values())
        return _Seen(stored, comparisons, unreplayed, present == names and not differs and not unreplayed)

    def _is_unreplayed(self, key: AspectKey, stored: StoredAspect) -> bool:
        before = self._witnesses.get(key)
        if before is None or stored.run_id != before.run_id:
            return False
        return self._expected[key].replay_sign == "run-id" or stored.last_observed == before.last_observed


def _shows_replay(expected: ExpectedAspect, stored: StoredAspect) -> bool:
    """Whether its system metadata will change when a replay is processed."""
    if expected.replay_sign == "run-id-or-time" and stored.last_observed:
        return True
    return expected.replay_sign is not None and stored.run_id not in _NO_RUN


def _faults(expected: ExpectedAspect, seen: _Seen, effort: str) -> Iterator[Finding]:
    where = {"urn": expected.urn, "aspect": expected.name, "record": expected.record}
    for difference in seen.comparisons[expected.name].differences:
        message = f"the stored value still differs after {effort}"
        yield Code.ASPECT_DIFFERS.finding(message, **difference.details, **where)
    if expected.name in seen.unreplayed:
        message = f"after {effort} it still carries the first ingestion's run id"
        yield Code.REPLAY_UNPROCESSED.finding(message, **where)
