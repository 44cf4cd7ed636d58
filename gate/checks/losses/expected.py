"""The state that a file must leave in DataHub, and how to hold what is read back against it."""

from collections import Counter
from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from gate.checks.losses.claims import PatchRemoval, as_column_pairs, still_held
from gate.checks.losses.rewrites import (
    HOOKS,
    before_hook,
    by_name,
    coercion,
    is_default,
    is_undeclared,
    without_server_stamps,
)
from gate.model.schema.types import Aspect, Type
from gate.model.server.store import Rewrite
from gate.model.server.timeseries import point_identity
from gate.text import compact
from gate.values import Difference, Mismatch, Superset, find_mismatches, json_path

ReplaySign = Literal["run-id", "run-id-or-time"]

_COLUMN_DETAILS = "confidenceScore", "upstreamType", "downstreamType"


@dataclass(frozen=True)
class ValueComparison:
    differences: list[Difference]
    rewrites: Counter[str]  # the server's known rewrites that were needed


class _Allowance:
    """Excuses the mismatches that a known rewrite explains, and counts them. Without a type, none."""

    def __init__(self, declared: Type | None, either_form: bool = False) -> None:
        self._declared, self._either_form = declared, either_form
        self.used: Counter[Rewrite] = Counter()

    def __call__(self, mismatch: Mismatch) -> bool:
        if self._declared is None:
            return False
        rewrite = coercion(self._declared, mismatch)
        if self._either_form and is_default(self._declared, mismatch):
            rewrite = Rewrite.EARLIER_FORM
        if rewrite:
            self.used[rewrite] += 1
        return rewrite is not None or is_undeclared(self._declared, mismatch)

    def unexcused(self, expected: Any, observed: Any, at: tuple[int, ...] = ()) -> list[Difference]:
        if compact(expected) == compact(observed):
            return []
        found = (mismatch for mismatch in find_mismatches(expected, observed) if not self(mismatch))
        return [mismatch._replace(steps=(*at, *mismatch.steps)).difference for mismatch in found]


@dataclass(frozen=True, slots=True)
class ExpectedAspect:
    urn: str
    name: str
    record: int
    value: Any  # what the producer emitted; for a patched aspect, the list of its payloads
    replay_sign: ReplaySign | None
    foreseen: Any  # what must be stored; for a patched aspect, what must be among it
    declared: Type | None = None  # None where no rewrite is allowed
    either_form: bool = False  # an earlier write may have left a default spelt the other way
    derived: bool = False  # a key aspect, which the server spells as the URN does

    def compare(self, stored_value: Any) -> ValueComparison:
        allowance = _Allowance(self.declared, self.either_form)
        allowance.used[Rewrite.KEY_FROM_URN] += self.derived
        expected, observed = self._before_hook(self.foreseen), self._before_hook(stored_value)
        if observed is not stored_value and self._hook_acted(stored_value, expected, observed):
            allowance.used[HOOKS[self.name]] += 1
        found = self._differences(expected, observed, allowance) + self._unremoved(stored_value)
        return ValueComparison(found, by_name(allowance.used))

    def stable(self, stored_value: Any) -> Any:
        """The stored value, less whatever the server makes, or may reorder or change on a replay."""
        return self._before_hook(stored_value)

    def _before_hook(self, value: Any) -> Any:
        return before_hook(self.name, value, self.foreseen) if self.declared and self.name in HOOKS else value

    def _hook_acted(self, stored_value: Any, expected: Any, observed: Any) -> bool:
        """Whether setting the hook's part aside has hidden any mismatch."""
        return len(list(find_mismatches(self.foreseen, stored_value))) > len(
            list(find_mismatches(expected, observed))
        )

    def _differences(self, expected: Any, observed: Any, allowance: _Allowance) -> list[Difference]:
        return allowance.unexcused(expected, observed)

    def _unremoved(self, stored_value: Any) -> list[Difference]:
        return []


@dataclass(frozen=True, slots=True)
class PatchedAspect(ExpectedAspect):
    """A patched aspect must hold what was added, in any order, and not what was removed."""

    removals: Sequence[PatchRemoval] = ()
    counted: Container[str] = ()  # arrays and maps that may hold nothing further
    is_complete: bool = False  # the server writes none of it by itself, so it may hold nothing further at all
    aspect: Aspect = field(kw_only=True)

    def stable(self, stored_value: Any) -> Any:
        value = without_server_stamps(self.aspect, self._before_hook(stored_value))
        return _unordered(as_column_pairs(value), self.aspect.type)

    def _differences(self, expected: Any, observed: Any, allowance: _Allowance) -> list[Difference]:
        keeps_removed = bool(still_held(self.removals, observed))  # which is told more exactly than a count
        expected, observed = (as_column_pairs(each, _COLUMN_DETAILS) for each in (expected, observed))
        found = Superset(observed).lacks(expected, allowance)
        if not found and not keeps_removed:
            found = list(self._miscounted(expected, observed)) or self._unstated(expected, observed)
        return [mismatch.difference for mismatch in found]

    def _unstated(self, expected: Any, observed: Any) -> list[Mismatch]:
        """What is stored at any depth although no write states it, other than defaults and audit stamps."""
        if not self.is_complete:
            return []
        allowance = _Allowance(self.aspect.type)
        stored = _unordered(without_server_stamps(self.aspect, observed), self.aspect.type)
        stated = Superset(_unordered(expected, self.aspect.type))
        found = stated.lacks(stored, lambda mismatch: allowance(_reversed(mismatch)))
        return list(map(_reversed, found))

    def _miscounted(self, expected: Any, observed: Any) -> Iterator[Mismatch]:
        """One stored element can hold all that two state, as a tag with an attribution does a bare one."""
        for name, items in expected.items():
            stored = observed.get(name)
            if isinstance(items, list | dict) and isinstance(stored, type(items)):
                surplus = len(set(map(compact, stored))) - len(set(map(compact, items)))
                if surplus < 0 or (surplus > 0 and name in self.counted):
                    yield Mismatch((name,), items, stored)

    def _unremoved(self, stored_value: Any) -> list[Difference]:
        held = still_held(self.removals, stored_value)
        return [Difference(json_path(removal.path), None, compact(value)) for removal, value in held]


@dataclass(frozen=True, slots=True)
class AmendedAspect(ExpectedAspect):
    """The server adds to it in answer to another write, so it need only hold what is stated."""

    def stable(self, stored_value: Any) -> Any:
        return self.foreseen

    def _differences(self, expected: Any, observed: Any, allowance: _Allowance) -> list[Difference]:
        return [mismatch.difference for mismatch in Superset(observed).lacks(expected, allowance)]


@dataclass(frozen=True)
class ExpectedSeries:
    urn: str
    name: str
    entity_type: str
    record: int
    points: list[dict[str, Any]]
    declared: Type | None = None  # None where no rewrite is allowed
    merges: int = 0
    own: Sequence[dict[str, Any]] = ()  # the points that this file states, and not an earlier one

    def compare(self, stored_points: list[Any]) -> ValueComparison:
        allowance = _Allowance(self.declared)
        allowance.used[Rewrite.POINTS_MERGED] += self.merges
        stored: dict[Hashable, list[Any]] = {}
        for point in stored_points:
            stored.setdefault(_identity(point), []).append(point)
        found = []
        for index, point in enumerate(self.points):
            if matches := stored.get(_identity(point)):
                found += allowance.unexcused(point, matches.pop(), (index,))
            else:
                found.append(Difference(f"$[{index}]", compact(point), None))
        found += [Difference("$", None, compact(point)) for rest in stored.values() for point in rest]
        return ValueComparison(found, by_name(allowance.used))

    def own_among(self, stored_points: Sequence[Any]) -> list[bool]:
        """Says of each stored point whether this file wrote it, so that a replay must write it again."""
        own = set(map(_identity, self.own))
        return [_identity(point) in own for point in stored_points]

    def stable(self, stored_points: list[Any]) -> list[Any]:
        return sorted(stored_points, key=compact)


@dataclass(frozen=True)
class EdgeComparison:
    missing: list[str]
    extra: list[str]
    duplicated: list[str]

    @property
    def matches(self) -> bool:
        return not (self.missing or self.extra or self.duplicated)


@dataclass(frozen=True, slots=True)
class ExpectedEdges:
    """The outgoing edges of one entity and one type."""

    source: str
    type: str
    targets: frozenset[str]  # stated by the file
    implied: frozenset[str] = frozenset()  # must be present too, but come from a key or a preloaded file
    optional: frozenset[str] = frozenset()  # stated and removed in the end, so they may be present or not
    repeats: bool = False  # equal rows are fine
    required: bool = False  # the specification demands this set
    open_ended: bool = False  # the server draws edges of this type by itself, so there may be any others

    def compare(self, rows: list[str]) -> EdgeComparison:
        counts, wanted = Counter(rows), self.targets | self.implied
        return EdgeComparison(
            missing=sorted(wanted - counts.keys()),
            extra=[] if self.open_ended else sorted(counts.keys() - wanted - self.optional),
            duplicated=[] if self.repeats else sorted(row for row, count in counts.items() if count > 1),
        )


@dataclass(frozen=True)
class Expected:
    aspects: dict[tuple[str, str], ExpectedAspect] = field(default_factory=dict)  # by URN and name
    series: dict[tuple[str, str], ExpectedSeries] = field(default_factory=dict)
    edges: dict[tuple[str, str], ExpectedEdges] = field(default_factory=dict)  # by source and type


def _reversed(mismatch: Mismatch) -> Mismatch:
    return Mismatch(mismatch.steps, mismatch.observed, mismatch.expected)


def _identity(point: Any) -> Hashable:
    try:
        return compact(point_identity(point))
    except (AttributeError, LookupError, TypeError):  # then it matches only its very like
        return compact(point)


def _unordered(value: Any, declared: Type | None) -> Any:
    """Arrays as sets, without the empty ones and the defaults, which a patch may or may not spell out."""
    if isinstance(value, dict):
        return {
            name: _unordered(item, declared and declared.at((name,)))
            for name, item in value.items()
            if item != [] and not (declared and item == declared.default_at((name,)))
        }
    if isinstance(value, list):
        elements = (_unordered(item, declared and declared.at((0,))) for item in value)
        distinct = {compact(element): element for element in elements}
        return [distinct[text] for text in sorted(distinct)]
    return value
