"""The state that a file must leave in DataHub, and its comparison with what is read back.

Two comparisons of `gate.values` serve here, because they answer different questions. `find_mismatches`
asks whether two values are equal, position by position, as a value that was written whole must be.
`Superset.lacks` asks whether one value contains another in any order, which is all that a patch promises.
"""

from collections import Counter
from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from gate.checks.losses.rewrites import (
    HOOKS,
    count_by_name,
    find_number_rewrite,
    is_missing_unknown_field,
    is_omitted_default,
    sorted_distinct,
    without_hook_fields,
    without_server_stamps,
)
from gate.checks.losses.stated import PatchRemoval, as_column_pairs, find_unremoved
from gate.model.schema.types import Aspect, Type
from gate.model.server.store import Rewrite
from gate.model.server.timeseries import point_identity
from gate.text import compact
from gate.values import AspectKey, Difference, Mismatch, Superset, find_mismatches, json_path

# What shows, in an aspect's system metadata, that the server has processed the replay of a write.
ReplaySign = Literal["run-id", "run-id-or-time"]

_COLUMN_DETAILS = "confidenceScore", "upstreamType", "downstreamType"


@dataclass(frozen=True)
class ValueComparison:
    """How a stored value differs from the expected one."""

    differences: list[Difference]
    rewrites: Counter[str]  # how often a known rewrite of the server explained a mismatch


class RewriteFilter:
    """Accepts the mismatches that a known rewrite explains, and counts them. With no type it accepts none."""

    def __init__(self, declared: Type | None, defaults_may_differ: bool = False) -> None:
        self._declared = declared
        self._defaults_may_differ = defaults_may_differ
        self.used: Counter[Rewrite] = Counter()

    def accepts(self, mismatch: Mismatch) -> bool:
        """Return whether a mismatch between an expected and a stored value is harmless.

        It is if a known rewrite by the server explains it, such as 1 stored as 1.0, and `used` then counts
        that rewrite. A missing field that the schema lacks is harmless too. Without a type, nothing is.
        """
        if self._declared is None:
            return False
        rewrite = find_number_rewrite(self._declared, mismatch)
        if self._defaults_may_differ and is_omitted_default(self._declared, mismatch):
            rewrite = Rewrite.EARLIER_FORM
        if rewrite:
            self.used[rewrite] += 1
        return rewrite is not None or is_missing_unknown_field(self._declared, mismatch)

    def find_differences(self, expected: Any, observed: Any, at: tuple[int, ...] = ()) -> list[Difference]:
        """Return the differences between two JSON values, except the server's harmless rewrites.

        The steps in `at` are put before the path of each difference.
        """
        if compact(expected) == compact(observed):
            return []
        found = (mismatch for mismatch in find_mismatches(expected, observed) if not self.accepts(mismatch))
        return [mismatch._replace(steps=(*at, *mismatch.steps)).difference for mismatch in found]


@dataclass(frozen=True, slots=True)
class ExpectedAspect:
    """An aspect that was written whole, so that the stored value must equal it but for known rewrites."""

    urn: str
    name: str
    record: int
    value: Any  # what the producer emitted; for a patched aspect, the list of its payloads
    replay_sign: ReplaySign | None
    foreseen: Any  # what must be stored; for a patched aspect, what the stored value must contain
    declared: Type | None = None  # the aspect's type, or None where no rewrite is allowed
    defaults_may_differ: bool = False  # an earlier write may have left a default spelt out, or left it out
    is_derived_key: bool = False  # a key aspect that the server spells as the URN does, unlike the producer

    def compare(self, stored_value: Any) -> ValueComparison:
        """Compare a value that was read back with the expected one."""
        rewrites = RewriteFilter(self.declared, self.defaults_may_differ)
        rewrites.used[Rewrite.KEY_FROM_URN] += self.is_derived_key
        expected = self._without_hook_fields(self.foreseen)
        observed = self._without_hook_fields(stored_value)
        if observed is not stored_value and self._was_changed_by_hook(stored_value, expected, observed):
            rewrites.used[HOOKS[self.name]] += 1
        found = self._find_differences(expected, observed, rewrites) + self._find_unremoved(stored_value)
        return ValueComparison(found, count_by_name(rewrites.used))

    def stable(self, stored_value: Any) -> Any:
        """Return the part of a stored value that a replay must leave unchanged, in a fixed form.

        That is the value without whatever the server makes itself, or may reorder or change on a replay.
        """
        return self._without_hook_fields(stored_value)

    def _without_hook_fields(self, value: Any) -> Any:
        """Return an aspect's value without the fields that the server derives, such as `ownerTypes`.

        The value is returned as it is if the comparison must be exact, which is when `declared` is None.
        """
        if self.declared and self.name in HOOKS:
            return without_hook_fields(self.name, value, self.foreseen)
        return value

    def _was_changed_by_hook(self, stored_value: Any, expected: Any, observed: Any) -> bool:
        """Return whether server-derived fields cause a mismatch between the stored and expected value.

        `expected` and `observed` are those two values without the derived fields, such as `ownerTypes`.
        """
        return len(list(find_mismatches(self.foreseen, stored_value))) > len(
            list(find_mismatches(expected, observed))
        )

    def _find_differences(self, expected: Any, observed: Any, rewrites: RewriteFilter) -> list[Difference]:
        """Return where the stored value differs from the expected one, except for harmless rewrites."""
        return rewrites.find_differences(expected, observed)

    def _find_unremoved(self, stored_value: Any) -> list[Difference]:
        """Return an empty list, since an aspect that was written whole has no `remove` to verify."""
        return []


@dataclass(frozen=True, slots=True)
class PatchedAspect(ExpectedAspect):
    """A patched aspect. It must contain what was added, in any order, and must lack what was removed."""

    removals: Sequence[PatchRemoval] = ()
    closed_fields: Container[str] = ()  # the arrays and maps that may contain no further element
    is_complete: bool = False  # the server writes none of it by itself, so it may contain nothing further
    aspect: Aspect = field(kw_only=True)

    def stable(self, stored_value: Any) -> Any:
        """Return a stored value in a normal form that a replay of its patches must not change.

        Derived fields, the server's audit stamps, defaults and empty arrays go. Other arrays are sorted, and
        column lineage is split into pairs of columns.
        """
        value = without_server_stamps(self.aspect, self._without_hook_fields(stored_value))
        return normalise(as_column_pairs(value), self.aspect.type)

    def _find_differences(self, expected: Any, observed: Any, rewrites: RewriteFilter) -> list[Difference]:
        """Return what the stored value lacks, or if it lacks nothing, what it has in excess."""
        has_unremoved = bool(find_unremoved(self.removals, observed))
        expected = as_column_pairs(expected, _COLUMN_DETAILS)
        observed = as_column_pairs(observed, _COLUMN_DETAILS)
        found = Superset(observed).lacks(expected, rewrites.accepts)
        if not found and not has_unremoved:  # `_find_unremoved` reports that excess more exactly
            found = list(self._find_wrong_sizes(expected, observed))
            found = found or self._find_unstated(expected, observed)
        return [mismatch.difference for mismatch in found]

    def _find_unstated(self, expected: Any, observed: Any) -> list[Mismatch]:
        """Return what the stored value has beyond the expected one, except defaults and server stamps.

        Return nothing if the server also writes this aspect by itself.
        """
        if not self.is_complete:
            return []
        rewrites = RewriteFilter(self.aspect.type)
        stored = normalise(without_server_stamps(self.aspect, observed), self.aspect.type)
        stated = Superset(normalise(expected, self.aspect.type))
        found = stated.lacks(stored, lambda mismatch: rewrites.accepts(_swap_sides(mismatch)))
        return list(map(_swap_sides, found))

    def _find_wrong_sizes(self, expected: Any, observed: Any) -> Iterator[Mismatch]:
        """Yield a mismatch for each top-level array or map with fewer distinct elements than expected.

        Having more is a mismatch too for those in `closed_fields`. Containment alone would miss too few: one
        stored element can contain two expected ones, as a tag with an attribution contains the same tag
        without.
        """
        for name, items in expected.items():
            stored = observed.get(name)
            if isinstance(items, list | dict) and isinstance(stored, type(items)):
                surplus = len(set(map(compact, stored))) - len(set(map(compact, items)))
                if surplus < 0 or (surplus > 0 and name in self.closed_fields):
                    yield Mismatch((name,), items, stored)

    def _find_unremoved(self, stored_value: Any) -> list[Difference]:
        """Return what is stored although a patch removed it."""
        unremoved = find_unremoved(self.removals, stored_value)
        return [Difference(json_path(removal.path), None, compact(value)) for removal, value in unremoved]


@dataclass(frozen=True, slots=True)
class AmendedAspect(ExpectedAspect):
    """An aspect to which the server adds in answer to another write. It need only contain what is stated."""

    def stable(self, stored_value: Any) -> Any:
        """Return the expected value, whatever is stored, since the server may add to this aspect."""
        return self.foreseen

    def _find_differences(self, expected: Any, observed: Any, rewrites: RewriteFilter) -> list[Difference]:
        """Return the parts of the expected value that the stored one lacks. It may have any others."""
        return [mismatch.difference for mismatch in Superset(observed).lacks(expected, rewrites.accepts)]


@dataclass(frozen=True)
class ExpectedSeries:
    """The points that one timeseries aspect of one entity must have, in any order."""

    urn: str
    name: str
    entity_type: str
    record: int
    points: list[dict[str, Any]]
    declared: Type | None = None  # the aspect's type, or None where no rewrite is allowed
    merges: int = 0  # how many of the points the server merges from several writes
    own: Sequence[dict[str, Any]] = ()  # the points that this file states, and not an earlier one

    def compare(self, stored_points: list[Any]) -> ValueComparison:
        """Return how the timeseries points read from DataHub differ from the expected points.

        Points are paired by their identity, in any order. A missing or a surplus point is a difference too.
        """
        rewrites = RewriteFilter(self.declared)
        rewrites.used[Rewrite.POINTS_MERGED] += self.merges
        unmatched: dict[Hashable, list[Any]] = {}
        for point in stored_points:
            unmatched.setdefault(_point_key(point), []).append(point)
        found = []
        for index, point in enumerate(self.points):
            if matches := unmatched.get(_point_key(point)):
                found += rewrites.find_differences(point, matches.pop(), (index,))
            else:
                found.append(Difference(f"$[{index}]", compact(point), None))
        found += [Difference("$", None, compact(point)) for rest in unmatched.values() for point in rest]
        return ValueComparison(found, count_by_name(rewrites.used))

    def own_among(self, stored_points: Sequence[Any]) -> list[bool]:
        """Return for each stored point whether this file wrote it, so that a replay must write it again."""
        own_keys = set(map(_point_key, self.own))
        return [_point_key(point) in own_keys for point in stored_points]

    def stable(self, stored_points: list[Any]) -> list[Any]:
        """Return the stored points in a fixed order, so that two readings can be compared."""
        return sorted(stored_points, key=compact)


@dataclass(frozen=True)
class EdgeComparison:
    """The targets by which the edges that were read back differ from the expected ones."""

    missing: list[str]
    extra: list[str]
    duplicated: list[str]

    @property
    def matches(self) -> bool:
        """Return whether no edge is missing, extra or duplicated."""
        return not (self.missing or self.extra or self.duplicated)


@dataclass(frozen=True, slots=True)
class ExpectedEdges:
    """The outgoing edges of one type that one entity must have."""

    source: str
    type: str
    targets: frozenset[str]  # stated by the file
    implied: frozenset[str] = frozenset()  # must be present too, but come from a key or a preloaded file
    optional: frozenset[str] = frozenset()  # stated and removed in the end, so they may be present or not
    repeats: bool = False  # the same target may be listed more than once
    required: bool = False  # the specification demands this set
    open_ended: bool = False  # the server draws edges of this type by itself, so there may be any others

    def compare(self, rows: list[str]) -> EdgeComparison:
        """Return which targets are missing, extra or duplicated among the edges read from DataHub.

        `rows` has the target URN of each edge.
        """
        counts = Counter(rows)
        wanted = self.targets | self.implied
        return EdgeComparison(
            missing=sorted(wanted - counts.keys()),
            extra=[] if self.open_ended else sorted(counts.keys() - wanted - self.optional),
            duplicated=[] if self.repeats else sorted(row for row, count in counts.items() if count > 1),
        )


@dataclass(frozen=True)
class Expected:
    """All that reading DataHub back must find after an ingestion."""

    aspects: dict[AspectKey, ExpectedAspect] = field(default_factory=dict)  # by URN and name
    series: dict[AspectKey, ExpectedSeries] = field(default_factory=dict)  # by URN and name
    edges: dict[AspectKey, ExpectedEdges] = field(default_factory=dict)  # by source and type


def _swap_sides(mismatch: Mismatch) -> Mismatch:
    """Return the mismatch with its expected and its observed value exchanged."""
    return Mismatch(mismatch.steps, mismatch.observed, mismatch.expected)


def _point_key(point: Any) -> Hashable:
    """Return the key by which DataHub tells timeseries points apart, or a malformed point's JSON."""
    try:
        return compact(point_identity(point))
    except (AttributeError, LookupError, TypeError):
        return compact(point)


def normalise(value: Any, declared: Type | None) -> Any:
    """Return the value with its arrays sorted and free of repeats, and without empty arrays and defaults.

    A patch may or may not keep the order, and may or may not spell out the empty arrays and the defaults.
    """
    if isinstance(value, dict):
        return {
            name: normalise(item, declared and declared.at((name,)))
            for name, item in value.items()
            if item != [] and not (declared and item == declared.default_at((name,)))
        }
    if isinstance(value, list):
        return sorted_distinct([normalise(item, declared and declared.at((0,))) for item in value])
    return value
