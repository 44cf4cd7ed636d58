"""Reads versioned aspects back, and compares each with what was sent."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gate.checks.losses.expected import ExpectedAspect, ValueComparison
from gate.findings import Code, Finding, GateError
from gate.model.schema.types import Schema
from gate.model.schema.urns import entity_type
from gate.model.server.store import NO_RUN_ID
from gate.run.readback.gms import GmsClient, StoredAspect, StoredAspects, Topic
from gate.run.readback.http import Unavailable
from gate.run.readback.polling import PollState, add_urn_to_error
from gate.run.readback.server_log import explain_missing_aspects
from gate.values import AspectKey

_ENTITIES_PER_BATCH = 100


@dataclass
class AspectReading:
    """The outcome of reading a file's versioned aspects back."""

    stored: dict[AspectKey, StoredAspect] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    wrong: set[AspectKey] = field(default_factory=set)  # missing, or stored with another value
    rewrites: Counter[str] = field(default_factory=Counter)  # the known rewrites that the server made
    replay_seen: bool = False  # the run ids show that the second ingestion was processed

    @property
    def verified_count(self) -> int:
        """Return the number of aspects that are stored with the expected value."""
        return len(self.stored.keys() - self.wrong)


@dataclass(frozen=True, slots=True)
class _EntityAnswer:
    """One entity as the server returned it, compared with what was expected."""

    stored: StoredAspects
    comparisons: dict[str, ValueComparison]  # for each expected aspect that is stored
    not_replayed: list[str]  # the aspects that still have the first ingestion's system metadata
    is_as_expected: bool


class AspectReader:
    """A `PollTarget` for the expected versioned aspects, keyed by their entity's URN.

    After a replay, `before_replay` has what was stored before, and each aspect must have been written again.
    """

    topics: Sequence[Topic] = ("mcp",)

    def __init__(
        self,
        gms: GmsClient,
        expected: Mapping[AspectKey, ExpectedAspect],
        schema: Schema,
        batching: bool,
        before_replay: Mapping[AspectKey, StoredAspect],
    ) -> None:
        self._gms = gms
        self._expected = expected
        self._schema = schema
        self._batching = batching
        self._names_by_urn: dict[str, list[str]] = {}
        for urn, name in sorted(expected):
            self._names_by_urn.setdefault(urn, []).append(name)
        self.keys = list(self._names_by_urn)
        self._before_replay = {
            key: stored for key, stored in before_replay.items() if _can_show_replay(expected[key], stored)
        }

    def split_into_batches(self, keys: Sequence[str]) -> Iterator[Sequence[str]]:
        """Group the URNs by entity type, up to 100 at a time, or yield them singly if batching is off."""
        urns_by_type: dict[str, list[str]] = {}
        for urn in keys:
            urns_by_type.setdefault(entity_type(urn), []).append(urn)
        size = _ENTITIES_PER_BATCH if self._batching else 1
        for urns in urns_by_type.values():
            for start in range(0, len(urns), size):
                yield urns[start : start + size]

    def read(self, batch: Sequence[str]) -> dict[str, _EntityAnswer]:
        """Read the aspects of these URNs from GMS, and compare each entity with what is expected.

        Several URNs are first tried in one batch request. Any entity that this does not show to be right is
        read again by itself from /entitiesV2, and that answer decides.
        """
        confirmed = self._confirm_in_one_request(batch) if len(batch) > 1 else {}
        return {urn: confirmed.get(urn) or self._read_entity(urn) for urn in batch}

    def build_reading(
        self, state: PollState[str, _EntityAnswer], get_log: Callable[[], str]
    ) -> AspectReading:
        """Return the aspects that polling found in GMS, with a finding for each missing or wrong one.

        `get_log` is called only if an aspect is missing, to look for the cause in GMS's log. The findings
        become `write-late` if a Kafka consumer may not have finished.
        """
        reading = AspectReading()
        missing = []
        for (urn, name), expected in self._expected.items():
            answer = state.answers[urn]
            if name not in answer.stored:
                missing.append((urn, name))
                continue
            reading.stored[urn, name] = answer.stored[name]
            reading.rewrites.update(answer.comparisons[name].rewrites)
            if answer.comparisons[name].differences:
                reading.wrong.add((urn, name))
            if not answer.is_as_expected:
                reading.findings += _find_aspect_faults(expected, answer, state.effort)
        if missing:
            explained = explain_missing_aspects(missing, get_log(), state.effort, drained=not state.backlog)
            losses = [
                replace(finding, record=self._expected[key].record) for key, finding in explained.items()
            ]
            reading.wrong.update(missing)
            reading.findings = losses + reading.findings
        reading.findings = state.mark_late_if_backlogged(reading.findings)
        reading.replay_seen = bool(self._before_replay) and not reading.findings
        return reading

    def _confirm_in_one_request(self, urns: Sequence[str]) -> dict[str, _EntityAnswer]:
        """Return the entities that one batch request shows to be as expected, or none if it fails."""
        try:
            wanted = {urn: self._names_by_urn[urn] for urn in urns}
            entities = self._gms.get_entities(entity_type(urns[0]), wanted)
            answers = {urn: self._compare_entity(urn, entities.get(urn, {})) for urn in urns}
        except (GateError, Unavailable):
            return {}
        return {urn: answer for urn, answer in answers.items() if answer.is_as_expected}

    def _read_entity(self, urn: str) -> _EntityAnswer:
        """Read one entity from /entitiesV2, and compare it with what is expected."""
        names = self._names_by_urn[urn]
        # A file without key aspects is read by exactly the request that the specification names.
        expects_key_aspect = self._schema.key_aspect(entity_type(urn)) in names
        try:
            return self._compare_entity(urn, self._gms.get_entity(urn, names, stored_only=expects_key_aspect))
        except GateError as error:
            raise add_urn_to_error(error, urn) from None

    def _compare_entity(self, urn: str, stored: StoredAspects) -> _EntityAnswer:
        """Compare the aspects that GMS returned for an entity with the expected ones, and return the result.

        Raise if GMS returned an aspect that was not requested, other than the key aspect.
        """
        names = self._names_by_urn[urn]
        unrequested = stored.keys() - {*names, self._schema.key_aspect(entity_type(urn))}
        if unrequested:
            message = "GMS returned an aspect that was not requested"
            raise GateError(
                Code.ASPECT_UNEXPECTED.finding(message, urn=urn, aspect=name) for name in sorted(unrequested)
            )
        present = [name for name in names if name in stored]
        comparisons = {name: self._expected[urn, name].compare(stored[name].value) for name in present}
        not_replayed = [name for name in present if self._is_not_replayed((urn, name), stored[name])]
        differs = any(comparison.differences for comparison in comparisons.values())
        is_as_expected = present == names and not differs and not not_replayed
        return _EntityAnswer(stored, comparisons, not_replayed, is_as_expected)

    def _is_not_replayed(self, key: AspectKey, stored: StoredAspect) -> bool:
        """Return whether an aspect still has the system metadata that it had before the second ingestion.

        The run id is compared and, for some aspects, `lastObserved` too. The result is False for an aspect
        whose system metadata is not expected to change.
        """
        before = self._before_replay.get(key)
        if before is None or stored.run_id != before.run_id:
            return False
        return self._expected[key].replay_sign == "run-id" or stored.last_observed == before.last_observed


def _can_show_replay(expected: ExpectedAspect, stored: StoredAspect) -> bool:
    """Return whether a stored aspect's system metadata will change when the server processes a replay."""
    if expected.replay_sign == "run-id-or-time" and stored.last_observed:
        return True
    return expected.replay_sign is not None and stored.run_id not in (None, NO_RUN_ID)


def _find_aspect_faults(expected: ExpectedAspect, answer: _EntityAnswer, effort: str) -> Iterator[Finding]:
    """Yield a finding for each value in a stored aspect that differs from the expected one.

    Yield one more if the aspect still carries the first ingestion's run id after the replay. `effort` is text
    for the messages that says how long the gate polled.
    """
    where = {"urn": expected.urn, "aspect": expected.name, "record": expected.record}
    for difference in answer.comparisons[expected.name].differences:
        message = f"the stored value still differs after {effort}"
        yield Code.ASPECT_DIFFERS.finding(message, **difference.details, **where)
    if expected.name in answer.not_replayed:
        message = f"after {effort} the aspect still carries the first ingestion's run id"
        yield Code.REPLAY_UNPROCESSED.finding(message, **where)
