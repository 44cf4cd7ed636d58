"""Finds what the previous release stated and the subject takes away: an aspect's content, or part of it."""

from collections.abc import Container, Hashable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from gate.checks.upgrade.columns import SCHEMA_METADATA, ColumnReference
from gate.checks.upgrade.content import AspectContent, DroppedPart, PartKind
from gate.checks.upgrade.edits import join_first_few, split_column_link
from gate.checks.upgrade.states import UpgradeStates, owning_entity, replaces_aspect
from gate.findings import Code, Finding
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect
from gate.model.schema.urns import entity_type
from gate.model.server.patch.layouts import FINE_GRAINED
from gate.text import compact, plural

# The optional fields in which a timeseries has content, by the time of the point and the name of the field.
_FieldsByTime = dict[str, dict[Hashable, DroppedPart]]


class _AspectDrop(NamedTuple):
    """What one aspect of one entity loses."""

    urn: str
    aspect: str
    parts: list[DroppedPart]
    emptied: str | None  # what nothing is left of, such as "the aspect"; None if only a part goes


class DroppedValues:
    """The values that the subject drops. A deleted entity's values, and references to it, do not count."""

    def __init__(self, states: UpgradeStates) -> None:
        self._states = states

    def find_emptied_aspects(self) -> Iterator[Finding]:
        """Yield an `aspect-emptied` error for each aspect whose main content the new release removes."""
        for drop in self._drops:
            if drop.emptied:
                yield self._build_finding(drop)

    def find_partial_drops(
        self, renamed: Container[str], stranded: Container[ColumnReference]
    ) -> Iterator[Finding]:
        """Yield a warning for each aspect from which the new release drops values without emptying it.

        References to `renamed` entities, and the columns in `stranded`, are left out: they have their own
        findings.
        """
        for drop in self._drops:
            if drop.emptied:
                continue
            unreported = [
                part
                for part in drop.parts
                if not any(urn in renamed for urn in _referenced_entities(part))
                and _as_column(drop, part) not in stranded
            ]
            if unreported:
                yield self._build_finding(drop._replace(parts=unreported))

    def _build_finding(self, drop: _AspectDrop) -> Finding:
        """Build an `aspect-emptied` error or a `values-dropped` warning that lists the dropped values."""
        build = Code.ASPECT_EMPTIED.finding if drop.emptied else Code.VALUES_DROPPED.warning
        action = f"empties {drop.emptied}, and so drops" if drop.emptied else "drops"
        paths = [part.path for part in drop.parts]
        count = plural(len(paths), "value")
        return build(
            f"this release {action} {count} of the previous one: {join_first_few(paths)}",
            record=self._states.subject.find_record(drop.urn, drop.aspect),
            urn=drop.urn,
            aspect=drop.aspect,
            expected=compact(sorted(paths)),  # all of them, so that a baseline accepts no further one
        )

    @cached_property
    def _drops(self) -> list[_AspectDrop]:
        """Return, for each aspect, the previous release's values that the new release drops.

        The versioned aspects come first, then the timeseries.
        """
        states = self._states
        drops = []
        for urn, name, writes in states.previous:
            if states.edited.value(urn, name) == states.upgraded.value(urn, name):
                continue
            if drop := self._find_drop(urn, name, writes):
                drops.append(drop)
        return [*self._escalate_loss_of_all_column_lineage(drops), *self._find_series_drops()]

    def _find_drop(self, urn: str, name: str, previous_writes: Sequence[Proposal]) -> _AspectDrop | None:
        """Return the values that the previous release wrote to an aspect and the new one drops, or None.

        Values that users changed or a preload wrote do not count, nor do deleted entities and references to
        them.
        """
        states = self._states
        if states.is_deleted(owning_entity(urn)) or states.is_deleted(urn):
            return None
        if name == states.schema.key_aspect(entity_type(urn)):
            return None
        aspect = states.schema.aspects[name]
        released = states.released.value(urn, name)
        edited = states.edited.value(urn, name)
        upgraded = AspectContent(aspect, states.upgraded.value(urn, name))
        parts = AspectContent(aspect, released).find_dropped(upgraded)
        if parts and edited != released:
            # What people changed or removed is theirs, and no longer the previous release's.
            unedited = set(map(_path_and_value, AspectContent(aspect, edited).find_dropped(upgraded)))
            parts = [part for part in parts if _path_and_value(part) in unedited]
        if parts and not replaces_aspect(previous_writes):
            # A patch leaves a preload's values in place, and they still belong to the preload.
            preloaded = AspectContent(aspect, states.preloaded.value(urn, name))
            from_preload = set(map(_path_and_value, preloaded.find_dropped(upgraded)))
            parts = [part for part in parts if _path_and_value(part) not in from_preload]
        parts = [part for part in parts if not any(map(states.is_deleted, _referenced_entities(part)))]
        if not parts:
            return None
        return _AspectDrop(urn, name, parts, "the aspect" if upgraded.is_emptied_by(parts) else None)

    def _escalate_loss_of_all_column_lineage(self, drops: list[_AspectDrop]) -> list[_AspectDrop]:
        """Return the drops, with those of column lineage marked as `emptied` if none is left anywhere.

        That makes them errors, and needs at least two of them. One view's column lineage may go with a change
        to its SQL. That of every table does not.
        """

        def loses_column_edges(drop: _AspectDrop) -> bool:
            return any(part.route[0] == FINE_GRAINED for part in drop.parts)

        states = self._states
        if sum(map(loses_column_edges, drops)) < 2:
            return drops
        for urn, name, _ in (*states.previous, *states.subject):
            if (states.upgraded.value(urn, name) or {}).get(FINE_GRAINED) and not states.is_deleted(urn):
                return drops
        return [
            drop._replace(emptied=drop.emptied or "all column lineage") if loses_column_edges(drop) else drop
            for drop in drops
        ]

    def _find_series_drops(self) -> Iterator[_AspectDrop]:
        """Yield for each timeseries the fields that the previous release's points had and new ones lack."""
        states = self._states
        for urn, name, new_points in states.subject:
            old_points = states.previous.to_entity(urn).get(name)
            aspect = states.schema.aspects.get(name)
            if not (old_points and aspect and aspect.timeseries) or states.is_deleted(urn):
                continue
            before = _list_point_fields(aspect, old_points)
            after = _list_point_fields(aspect, new_points)
            if parts := _find_fields_of_emptied_points(before, after):
                yield _AspectDrop(urn, name, parts, "the point that DataHub shows")
            elif parts := _find_fields_missing_from_all_points(before, after):
                yield _AspectDrop(urn, name, parts, None)


def _list_point_fields(aspect: Aspect, points: Sequence[Proposal]) -> _FieldsByTime:
    """Return the top-level fields with content in each timeseries point, by timestamp and field name.

    Only fields with a collection or an optional value count, and not those that identify the point.
    """
    found: _FieldsByTime = {}
    for point in points:
        if not isinstance(point.value, dict):  # such a value has a finding of its own
            continue
        fields = found.setdefault(str(point.value.get("timestampMillis")), {})
        all_parts = AspectContent(aspect, point.value).find_dropped(AspectContent(aspect, None))
        for part in all_parts:
            if part.kinds & {PartKind.SUBSTANCE, PartKind.DETAIL}:
                fields[part.route[0]] = part._replace(route=part.route[:1], value=None)
    return found


def _find_fields_of_emptied_points(before: _FieldsByTime, after: _FieldsByTime) -> list[DroppedPart]:
    """Return the fields of old timeseries points that an empty new point replaces or hides.

    It replaces the point with the same timestamp. Other points stay stored, but DataHub shows the latest. So
    if all new points are empty, all fields go.
    """
    if any(after.values()):
        emptied_times = [time for time in before if time in after and not after[time]]
    else:
        emptied_times = list(before)
    lost = {name: field for time in emptied_times for name, field in before[time].items()}
    return list(lost.values())


def _find_fields_missing_from_all_points(before: _FieldsByTime, after: _FieldsByTime) -> list[DroppedPart]:
    """Return the list, map and text fields that some old timeseries point has, and no new point has.

    Other fields, such as numbers, vary from run to run.
    """
    old_fields = {name: field for point in before.values() for name, field in point.items()}
    new_names = {name for point in after.values() for name in point}
    return [
        field
        for name, field in old_fields.items()
        if name not in new_names and PartKind.SUBSTANCE in field.kinds
    ]


def _path_and_value(part: DroppedPart) -> tuple[str, str]:
    """Return a dropped value's path in its aspect and its JSON text, as a hashable key."""
    return part.path, compact(part.value)


def _referenced_entities(part: DroppedPart) -> list[str]:
    """Return the entities that a dropped reference or edge leads to. A column stands for its dataset."""
    if part.route[0] == FINE_GRAINED:
        return [owning_entity(end) for end in split_column_link(part.value)]
    return [owning_entity(part.target)] if part.target else []


def _as_column(drop: _AspectDrop, part: DroppedPart) -> ColumnReference | None:
    """Return the column, if the dropped part is a whole column of a dataset's schema."""
    is_column = drop.aspect == SCHEMA_METADATA and part.route[0] == "fields" and len(part.route) == 2
    return ColumnReference(drop.urn, part.value.get("fieldPath", "")) if is_column else None
