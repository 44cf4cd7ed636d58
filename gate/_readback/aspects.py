"""Reads versioned aspects back, and holds each to what was sent."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gate._analysis.expected import ExpectedAspect
from gate._codes import Code, Finding, GateError
from gate._readback.blame import explain_missing
from gate._readback.gms import Gms, StoredAspect, encode
from gate._readback.http import Unavailable
from gate._readback.watch import Watch, about
from gate._schema.types import Schema
from gate._schema.urns import entity_type

Key = tuple[str, str]

# Small files use only the request form that is known to work on the official images.
BATCH_FROM_ENTITIES = 100
_BATCH_IDS = 100
_BATCH_CHARACTERS = 24_000  # request line and headers may total 32,768
_NO_RUN = (None, "no-run-id-provided")


@dataclass
class AspectReading:
    stored: dict[Key, StoredAspect] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    wrong: set[Key] = field(default_factory=set)
    rewrites: Counter[str] = field(default_factory=Counter)


class AspectReader:
    def __init__(self, gms: Gms, expected: Mapping[Key, ExpectedAspect], schema: Schema, exact: bool) -> None:
        self._gms, self._expected, self._schema = gms, expected, schema
        self._names: dict[str, list[str]] = {}
        for urn, name in sorted(expected):
            self._names.setdefault(urn, []).append(name)
        self._batching = not exact and len(self._names) >= BATCH_FROM_ENTITIES

    def witnesses(self, reading: AspectReading) -> dict[Key, StoredAspect]:
        """The aspects whose system metadata will show that a replay has been processed."""
        return {
            key: stored
            for key, stored in reading.stored.items()
            if (sign := self._expected[key].replay_sign)
            and (stored.run_id not in _NO_RUN or (sign == "run-id-or-time" and stored.last_observed))
        }

    def read(self, watch: Watch, witnesses: Mapping[Key, StoredAspect] = {}) -> AspectReading:
        """Polls until every aspect matches, and every witness has been written again."""
        compared = {}

        def settled(urn: str, stored: dict[str, StoredAspect]) -> bool:
            keys = [(urn, name) for name in self._names[urn] if name in stored]
            compared.update({key: self._expected[key].compare(stored[key[1]].value) for key in keys})
            return len(keys) == len(self._names[urn]) and not any(
                compared[key].differences or self._unchanged(key, stored[key[1]], witnesses) for key in keys
            )

        watched = watch.until(self._names, self._fetch, settled, self._batches)
        reading = AspectReading()
        for key, expected in self._expected.items():
            where = {"urn": key[0], "aspect": key[1], "record": expected.record}
            if (stored := watched.seen[key[0]].get(key[1])) is None:
                continue
            reading.stored[key] = stored
            reading.rewrites += compared[key].rewrites
            for difference in compared[key].differences:
                reading.wrong.add(key)
                reading.findings.append(
                    Code.ASPECT_DIFFERS.finding(
                        f"the stored value still differs after {watched.effort}",
                        **difference.details,
                        **where,
                    )
                )
            if self._unchanged(key, stored, witnesses):
                message = f"after {watched.effort} it still carries the first ingestion's run id"
                reading.findings.append(Code.REPLAY_UNPROCESSED.finding(message, **where))
        if missing := [key for key in self._expected if key not in reading.stored]:
            explained = explain_missing(missing, self._gms.lag("mcp"), watch.server.log(), watched.effort)
            reading.wrong.update(missing)
            reading.findings[:0] = (
                replace(found, record=self._expected[key].record) for key, found in explained.items()
            )
        return reading

    def _unchanged(self, key: Key, stored: StoredAspect, witnesses: Mapping[Key, StoredAspect]) -> bool:
        if (before := witnesses.get(key)) is None:
            return False
        by_time = self._expected[key].replay_sign == "run-id-or-time"
        return stored.run_id == before.run_id and not (
            by_time and stored.last_observed != before.last_observed
        )

    def _batches(self, urns: Sequence[str]) -> Iterator[Sequence[str]]:
        alike: dict[object, list[str]] = {}
        for urn in urns:
            alike.setdefault((entity_type(urn), *self._names[urn]) if self._batching else urn, []).append(urn)
        for group in alike.values():
            size = min(_BATCH_IDS, _BATCH_CHARACTERS // max(len(encode(urn)) + 1 for urn in group)) or 1
            yield from (group[start : start + size] for start in range(0, len(group), size))

    def _fetch(self, urns: Sequence[str]) -> dict[str, dict[str, StoredAspect]]:
        names = self._names[urns[0]]
        entities = self._fetch_batch(urns, names) or {urn: self._fetch_one(urn, names) for urn in urns}
        allowed = {*names, self._schema.key_aspect(entity_type(urns[0]))}
        unexpected = [
            Code.ASPECT_UNEXPECTED.finding(
                "GMS returned an aspect that was not requested", urn=urn, aspect=name
            )
            for urn, stored in entities.items()
            for name in sorted(stored.keys() - allowed)
        ]
        if unexpected:
            raise GateError(unexpected)
        return entities

    def _fetch_batch(self, urns: Sequence[str], names: Sequence[str]) -> dict[str, dict[str, StoredAspect]]:
        """Nothing if the batch is refused: one bad URN fails it whole, and single reads will name it."""
        try:
            return self._gms.entities(urns, names) if len(urns) > 1 else {}
        except (GateError, Unavailable):
            return {}

    def _fetch_one(self, urn: str, names: Sequence[str]) -> dict[str, StoredAspect]:
        try:
            return self._gms.entity(urn, names)
        except GateError as error:
            raise about(error, urn) from None
