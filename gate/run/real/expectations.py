"""Works out what reading a push back must find: all that was stated, acknowledged and not replaced."""

from collections.abc import Collection, Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from gate.checks.losses.as_stated import forecast_as_stated, is_whole_value
from gate.checks.losses.edges import forecast_edges
from gate.checks.losses.expected import ExpectedAspect, ExpectedEdges, ExpectedSeries, ValueComparison
from gate.checks.losses.forecast import forecast_aspect
from gate.checks.losses.ingestion import Ingestion, WrittenAspect, is_create_of_existing
from gate.checks.losses.rewrites import without_server_stamps
from gate.model.schema import urns
from gate.model.schema.proposal import Proposal
from gate.model.server import built_in
from gate.model.server.store import Store, Value
from gate.model.server.timeseries import point_identity
from gate.run.real.ledger import Arrival, AspectChange, find_overtaken, list_writes, select_effective
from gate.run.real.replay import PushReplay
from gate.values import AspectKey

# Of the patches that may have landed out of order, this many are tried as the last one.
_MOST_ORDERS_TRIED = 20


@dataclass
class Expectations:
    """What the read-back must find of each aspect that was written or deleted."""

    aspects: dict[AspectKey, ExpectedAspect] = field(default_factory=dict)
    series: dict[AspectKey, ExpectedSeries] = field(default_factory=dict)
    absent: set[AspectKey] = field(default_factory=set)  # hard-deleted
    unverifiable: set[AspectKey] = field(default_factory=set)  # wholly, or for a series in part
    # Those of the unverifiable aspects whose own writes do not determine their value.
    unforeseeable: set[AspectKey] = field(default_factory=set)
    # For each aspect, the changes that decide what it must hold.
    effective: dict[AspectKey, list[AspectChange]] = field(default_factory=dict)


class _OpenSeries(ExpectedSeries):
    """A series that must have some points, and may have any others."""

    def compare(self, stored_points: list[Any]) -> ValueComparison:
        """Return how the expected points differ from the stored ones of the same identity."""
        wanted = set(map(_identify, self.points))
        return super().compare([point for point in stored_points if _identify(point) in wanted])


class Forecaster:
    """Derives the expectations of one review.

    A patched aspect must have the model's value, unless one of its writes is among the `doubted`, which the
    model refuses or loses. Then, and on any other release, it must contain what the writes state.
    """

    def __init__(self, replay: PushReplay, doubted: Container[Proposal]) -> None:
        self._replay = replay
        self._doubted = doubted
        self._schema = replay.schema
        self._gms = replay.model.gms
        self._ingestion = Ingestion([], [], self._gms, Store())
        self._skipped = {
            fault.culprit
            for fault in replay.model.traffic.faults
            if is_create_of_existing(fault) and fault.silent and not fault.stored_by_patch
        }
        self._overtaken_by_unknown: set[AspectKey] = set()
        self.expectations = Expectations()
        self._failed_midway = {
            (write.urn, write.aspect): failure.arrival
            for failure in replay.failures
            if failure.may_have_written
            for write in failure.writes
        }
        for key, changes in replay.ledger:
            aspect = self._schema.aspects.get(key[1])
            if aspect and aspect.timeseries:
                self._expect_series(key, changes)
            elif effective := select_effective(changes, self._skipped):
                self._expect_aspect(key, changes, effective)

    def is_decided_by_timing(self, key: AspectKey, stored: Value | None) -> bool:
        """Return whether an aspect's value is no sure loss, since another order of its changes explains it.

        `stored` is the value that was read back, or None if there is none. That excuses a delete which did
        not last. It excuses a write only if the client itself left the order open, by overlapping requests.
        """
        effective = self.expectations.effective[key]
        if effective[-1].is_timing_dependent:
            return True
        if any(change.is_timing_dependent for change in effective):
            # What the later patches met is unknown, but what they state must be there.
            patches = list_writes(change for change in effective if not change.is_timing_dependent)
            stated = forecast_as_stated(self._group(key, patches, patches), self._schema)
            return not stated or (stored is not None and not stated.compare(stored).differences)
        if key in self._overtaken_by_unknown and stored is not None:
            return True
        overtaken = self._find_overtaken(key, by_overlap_only=effective[-1].write is not None)
        return self._is_explained_by_order(key, stored, overtaken)

    def is_undone_by_queued_write(self, key: AspectKey, stored: Value | None) -> bool:
        """Return whether an asynchronous write that landed after a later synchronous one explains a loss."""
        return self._is_explained_by_order(key, stored, self._find_overtaken(key, by_overlap_only=False))

    def are_points_decided_by_timing(self, key: AspectKey, stored: list[Any]) -> bool:
        """Return whether a series differs only by points that were deleted before they were indexed."""
        deletions = self._replay.ledger.deleted_points
        writes = list_writes(self._replay.ledger.entities[key[0]][key[1]])
        raced = {
            _identify(write.value)
            for write in writes
            if write in deletions and deletions[write].is_timing_dependent
        }
        series = self.expectations.series[key]
        raced -= set(map(_identify, series.points))
        others = [point for point in stored if _identify(point) not in raced]
        return not series.compare(others).differences

    def list_underlying_writes(self) -> Iterator[Proposal]:
        """Yield the writes from whose result the server derived an aspect's last value, as for a mutation."""
        for key, effective in self.expectations.effective.items():
            if effective and effective[0].is_derived:
                for change in reversed(self._replay.ledger.entities[key[0]][key[1]]):
                    yield from list_writes([change])
                    if change.replaces_all:
                        break

    def forecast_edges(self, verified: Collection[AspectKey]) -> dict[AspectKey, ExpectedEdges]:
        """Return the edges that the `verified` aspects must have drawn, or must have taken with them."""
        expectations = self.expectations
        written = {
            key: self._group(key, writes, writes)
            for key, changes in expectations.effective.items()
            if (writes := list_writes(changes))
        }
        aspects = {key: aspect for key, aspect in expectations.aspects.items() if key in verified}
        edges = forecast_edges(self._ingestion, written, aspects)
        for key in self._list_deleted_edge_sets(verified, written):
            edges.setdefault(key, ExpectedEdges(*key, frozenset()))
        # An entity's key draws edges too, but an entity of which nothing is verified may be missing whole.
        present = {urn for urn, _ in verified}
        return {
            key: self._loosen(expected)
            for key, expected in edges.items()
            if expected.targets or expected.source in present
        }

    def _find_overtaken(self, key: AspectKey, *, by_overlap_only: bool) -> list[AspectChange]:
        """Return the changes to an aspect that the server may have applied after those that decide it."""
        changes = self._replay.ledger.entities[key[0]][key[1]]
        return find_overtaken(changes, self.expectations.effective[key], by_overlap_only=by_overlap_only)

    def _is_explained_by_order(
        self, key: AspectKey, stored: Value | None, overtaken: list[AspectChange]
    ) -> bool:
        """Return whether an aspect could have this value if some of the `overtaken` changes came last."""
        effective = self.expectations.effective[key]
        if stored is None:
            return any(change.write is None for change in overtaken)
        if not overtaken:
            return False
        writes = list_writes(effective)
        late = list_writes(overtaken)
        kinds = {is_whole_value(write) for write in (*writes, *late)}
        if not writes or not late or len(kinds) > 1:  # A patch or a deletion leaves too many outcomes to try.
            return True
        if kinds == {True}:
            orders = [[write] for write in late]
        else:
            orders = [_move_to_end(writes, write) for write in late[-_MOST_ORDERS_TRIED:]]
            orders.append([*(write for write in writes if write not in set(late)), *late])
        alternatives = (forecast_as_stated(self._group(key, order, order), self._schema) for order in orders)
        return any(other and not other.compare(stored).differences for other in alternatives)

    def _expect_aspect(
        self, key: AspectKey, changes: list[AspectChange], effective: list[AspectChange]
    ) -> None:
        """Add the expectation for one versioned aspect."""
        expectations = self.expectations
        expectations.effective[key] = effective
        writes = list_writes(effective)
        row = self._gms.store.row(*key)
        if self._may_have_been_changed(key, changes):
            expectations.unverifiable.add(key)
        elif writes:
            expected = self._forecast(
                self._group(key, list_writes(changes), writes), effective[-1].is_derived
            )
            if expected:
                expectations.aspects[key] = expected
            else:
                expectations.unverifiable.add(key)
                expectations.unforeseeable.add(key)
        elif not row and (list_writes(changes) or not self._gms.store.rows(key[0])):
            # The server gives an entity that is written again its key and its default aspects anew.
            expectations.absent.add(key)

    def _forecast(self, written: WrittenAspect, is_derived: bool) -> ExpectedAspect | None:
        """Return the value that an aspect must have, by the model if that can be relied on for it."""
        is_doubted = any(write in self._doubted for write in written.accepted)
        is_doubted |= written.key[0] in built_in.entities(self._schema)  # The model lacks some of its values.
        if self._replay.rules_apply and not is_doubted and not is_derived:
            expected = forecast_aspect(replace(written, writes=written.accepted), self._ingestion)
            if expected and written.is_patched and written.definition:  # The model has a clock of its own.
                return replace(
                    expected, foreseen=without_server_stamps(written.definition, expected.foreseen)
                )
            if expected:
                return replace(
                    expected, defaults_may_differ=len(written.writes) > 1 or expected.defaults_may_differ
                )
        is_preloaded = self.expectations.effective[written.key][-1].arrival.file is not None
        expected = forecast_as_stated(written, self._schema, needs_unknown_fields=not is_preloaded)
        if expected and is_derived and written.definition:
            return replace(expected, foreseen=without_server_stamps(written.definition, expected.foreseen))
        return expected

    def _expect_series(self, key: AspectKey, changes: list[AspectChange]) -> None:
        """Add the expectation for one timeseries aspect: every point that was written and not deleted."""
        deleted = self._replay.ledger.deleted_points
        kept = [change for change in changes if change.write not in deleted]
        self.expectations.effective[key] = kept
        writes = list_writes(kept)
        written = self._group(key, list_writes(changes), writes)
        is_readable = all(map(is_whole_value, writes)) and self._ingestion.is_series_readable(written)
        if not is_readable:
            self.expectations.unverifiable.add(key)
            return
        kind = ExpectedSeries
        # A write of unknown effect may have added any point, but only a delete can have taken one away.
        if unknown := self._find_last_unknown_write(key, writes):
            self.expectations.unverifiable.add(key)
            kind = _OpenSeries
            deleting = self._replay.uninterpreted.last_deleting
            safe_after = min(unknown.number, deleting.number) if deleting else 0
            writes = list_writes(change for change in kept if change.arrival.number > safe_after)
        stored = self._gms.timeseries.series.get(key, {})
        points: dict[object, Any] = {}
        assert written.definition
        for write in writes:
            identity = _identify(write.value)
            merged = stored.get(identity) if identity in points else None
            points[identity] = merged.value if merged and merged.proposal is write else write.value
        record = written.writes[0].record
        self.expectations.series[key] = kind(
            *key, urns.entity_type(key[0]), record, list(points.values()), written.definition.type
        )

    def _may_have_been_changed(self, key: AspectKey, changes: list[AspectChange]) -> bool:
        """Return whether an uninterpreted write may have changed an aspect since its last whole value."""
        uninterpreted = self._find_last_unknown_write(key, list_writes(changes))
        if not uninterpreted:
            return False
        for change in reversed(changes):
            if change.replaces_all and change.write not in self._skipped:
                if uninterpreted.may_land_after(change.arrival):
                    self._overtaken_by_unknown.add(key)
                is_earlier = change.arrival.number <= uninterpreted.number
                return is_earlier or uninterpreted.overlaps(change.arrival)
        return True

    def _find_last_unknown_write(self, key: AspectKey, writes: list[Proposal]) -> Arrival | None:
        """Return the last request that may have changed an aspect, and was uninterpreted or failed midway."""
        found = (self._replay.uninterpreted.find_last(key, writes), self._failed_midway.get(key))
        return max(filter(None, found), key=lambda arrival: arrival.number, default=None)

    def _group(self, key: AspectKey, writes: list[Proposal], accepted: list[Proposal]) -> WrittenAspect:
        """Return an aspect's writes together with the model's row for it."""
        return WrittenAspect(
            self._schema.aspects.get(key[1]), writes, accepted, self._gms.store.row(*key), None
        )

    def _list_deleted_edge_sets(
        self, verified: Container[AspectKey], written: Mapping[AspectKey, WrittenAspect]
    ) -> Iterator[AspectKey]:
        """Yield the source and the type of the edges that a hard-deleted aspect had drawn."""
        for key in self.expectations.absent:
            urn, name = key
            aspect = self._schema.aspects.get(name)
            changes = self._replay.ledger.entities[urn]
            is_certain = all((urn, other) in verified for other in changes if (urn, other) in written)
            if aspect and key in verified and is_certain and not changes[name][-1].is_timing_dependent:
                values = [write.value for write in list_writes(changes[name])]
                yield from ((urn, kind.name) for kind in aspect.relationships if values)

    def _loosen(self, expected: ExpectedEdges) -> ExpectedEdges:
        """Return an edge set without the demands that deletes and uninterpreted writes make uncertain."""
        replay = self._replay
        modelled = {edge.target for edge in self._gms.graph.outgoing(expected.source, [expected.type])}
        # Deleting an entity deletes the edges at both of its ends, although aspects still state them.
        stated = expected.targets | expected.implied
        deleted = stated if expected.source in replay.deleted_urns else stated & replay.deleted_urns
        gone = deleted - modelled
        is_open = not replay.rules_apply or replay.uninterpreted.may_have_drawn_edges(expected.source)
        return replace(
            expected,
            targets=expected.targets - gone,
            implied=expected.implied - gone,
            optional=expected.optional | gone | modelled,
            open_ended=expected.open_ended or is_open,
            repeats=expected.repeats or is_open,
        )


def _move_to_end(writes: list[Proposal], last: Proposal) -> list[Proposal]:
    """Return the writes with one of them moved to the end."""
    return [*(write for write in writes if write is not last), last]


def _identify(point: Any) -> object:
    """Return what the index tells timeseries points apart by, or for a malformed point the point's own id."""
    try:
        identity = point_identity(point)
        hash(identity)
    except (AttributeError, LookupError, TypeError):
        return id(point)
    return identity
