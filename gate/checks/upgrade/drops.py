"""What the previous release stated and the subject takes away: all that an aspect is for, or a part of it."""

from collections.abc import Container, Hashable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from gate.checks.upgrade.belongings import whole_of
from gate.checks.upgrade.columns import SCHEMA, ColumnReference
from gate.checks.upgrade.content import Content, Dropped, Kind
from gate.checks.upgrade.history import UpgradeStates, upserts
from gate.checks.upgrade.meaning import link_ends, listed
from gate.findings import Code, Finding
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect
from gate.model.schema.urns import entity_type
from gate.model.server.patch.layouts import FINE_GRAINED
from gate.text import compact, plural

_Measures = dict[str, dict[Hashable, Dropped]]  # the optional fields that say something, by a point's time


class _Drop(NamedTuple):
    """What one aspect of one entity loses."""

    urn: str
    aspect: str
    dropped: list[Dropped]
    emptied: str | None  # what nothing is left of, in words; None if only a part goes


class Drops:
    """An entity that is deleted may lose what it likes, and so may whatever refers to it."""

    def __init__(self, history: UpgradeStates) -> None:
        self._history = history

    def emptied(self) -> Iterator[Finding]:
        for drop in self._drops:
            if drop.emptied:
                yield self._finding(drop)

    def partial(self, renamed: Container[str], stranded: Container[ColumnReference]) -> Iterator[Finding]:
        """Less edges to `renamed` entities, and `stranded` columns, which have findings of their own."""
        for drop in (each for each in self._drops if not each.emptied):
            untold = [
                each
                for each in drop.dropped
                if not any(urn in renamed for urn in _entities_named_by(each))
                and _column(drop, each) not in stranded
            ]
            if untold:
                yield self._finding(drop._replace(dropped=untold))

    def _finding(self, drop: _Drop) -> Finding:
        make = Code.ASPECT_EMPTIED.finding if drop.emptied else Code.VALUES_DROPPED.warning
        does = f"empties {drop.emptied}, and so drops" if drop.emptied else "drops"
        places = [each.place for each in drop.dropped]
        return make(
            f"this release {does} {plural(len(places), 'value')} of the previous one: {listed(places)}",
            record=self._history.subject.record_of(drop.urn, drop.aspect),
            urn=drop.urn,
            aspect=drop.aspect,
            expected=compact(sorted(places)),  # all of them, so that a baseline accepts no further one
        )

    @cached_property
    def _drops(self) -> list[_Drop]:
        history = self._history
        found = [
            drop
            for urn, name, writes in history.previous
            if history.edited.value(urn, name) != history.upgraded.value(urn, name)
            and (drop := self._drop(urn, name, writes))
        ]
        return [*self._with_column_lineage_as_a_whole(found), *self._of_series()]

    def _drop(self, urn: str, name: str, writes: Sequence[Proposal]) -> _Drop | None:
        history = self._history
        if history.is_deleted(whole_of(urn)) or history.is_deleted(urn):
            return None
        if name == history.schema.key_aspect(entity_type(urn)):
            return None
        aspect = history.schema.aspects[name]
        released, edited = history.released.value(urn, name), history.edited.value(urn, name)
        now = Content(aspect, history.upgraded.value(urn, name))
        dropped = Content(aspect, released).dropped_by(now)
        if dropped and edited != released:  # what people changed or removed is theirs
            standing = set(map(_fingerprint, Content(aspect, edited).dropped_by(now)))
            dropped = [each for each in dropped if _fingerprint(each) in standing]
        if dropped and not upserts(
            writes
        ):  # a patch leaves a preload's values in place, and they stay its own
            preloaded = Content(aspect, history.preloaded.value(urn, name)).dropped_by(now)
            theirs = set(map(_fingerprint, preloaded))
            dropped = [each for each in dropped if _fingerprint(each) not in theirs]
        dropped = [each for each in dropped if not any(map(history.is_deleted, _entities_named_by(each)))]
        emptied = "the aspect" if now.is_emptied_by(dropped) else None
        return _Drop(urn, name, dropped, emptied) if dropped else None

    def _with_column_lineage_as_a_whole(self, drops: list[_Drop]) -> list[_Drop]:
        """One view's column lineage may go with a change to its SQL. That of every table does not."""

        def loses_column_edges(drop: _Drop) -> bool:
            return any(each.route[0] == FINE_GRAINED for each in drop.dropped)

        history = self._history
        if sum(map(loses_column_edges, drops)) < 2:
            return drops
        for urn, name, _ in (*history.previous, *history.subject):
            if (history.upgraded.value(urn, name) or {}).get(FINE_GRAINED) and not history.is_deleted(urn):
                return drops
        return [
            drop._replace(emptied=drop.emptied or "all column lineage") if loses_column_edges(drop) else drop
            for drop in drops
        ]

    def _of_series(self) -> Iterator[_Drop]:
        history = self._history
        for urn, name, new_points in history.subject:
            old_points, aspect = history.previous.of(urn).get(name), history.schema.aspects.get(name)
            if old_points and aspect and aspect.timeseries and not history.is_deleted(urn):
                dropped, is_emptied = _lost_by_series(
                    _measures(aspect, old_points), _measures(aspect, new_points)
                )
                if dropped:
                    yield _Drop(urn, name, dropped, "the point that DataHub shows" if is_emptied else None)


def _measures(aspect: Aspect, points: Sequence[Proposal]) -> _Measures:
    found: _Measures = {}
    for point in points:
        if isinstance(point.value, dict):  # any other has a finding of its own
            fields = found.setdefault(str(point.value.get("timestampMillis")), {})
            for each in Content(aspect, point.value).dropped_by(Content(aspect, None)):
                if each.kinds & {Kind.SUBSTANCE, Kind.DETAIL}:
                    fields[each.route[0]] = each._replace(route=each.route[:1], value=None)
    return found


def _lost_by_series(before: _Measures, after: _Measures) -> tuple[list[Dropped], bool]:
    """The fields that go, and whether a point is emptied. Earlier points stay, but DataHub shows the latest.

    Points differ from run to run, so short of an empty one, only a list or a text that all lack counts.
    """
    emptied = [time for time in before if time in after and not after[time]]
    if not any(after.values()):
        emptied = list(before)
    if lost := {name: field for time in emptied for name, field in before[time].items()}:
        return list(lost.values()), True
    old, new = (
        {name: field for each in side.values() for name, field in each.items()} for side in (before, after)
    )
    return [field for name, field in old.items() if name not in new and Kind.SUBSTANCE in field.kinds], False


def _fingerprint(dropped: Dropped) -> tuple[str, str]:
    return dropped.place, compact(dropped.value)


def _entities_named_by(dropped: Dropped) -> list[str]:
    """The entity that a dropped reference or edge leads to. A column stands for its dataset."""
    if dropped.route[0] == FINE_GRAINED:
        return [whole_of(end) for end in link_ends(dropped.value)]
    return [whole_of(dropped.target)] if dropped.target else []


def _column(drop: _Drop, dropped: Dropped) -> ColumnReference | None:
    is_column = drop.aspect == SCHEMA and dropped.route[0] == "fields" and len(dropped.route) == 2
    return ColumnReference(drop.urn, dropped.value.get("fieldPath", "")) if is_column else None
