"""Counts what a variant's readings found to be right. A reading is None if it was never made."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from gate.checks.losses.expected import Expected, PatchedAspect
from gate.profile import Volatile
from gate.result import Check, EdgeResult
from gate.run.readback.aspects import AspectReading
from gate.run.readback.index import IndexReading
from gate.text import value_sha256
from gate.values import AspectKey


@dataclass(frozen=True)
class Scorecard:
    expected: Expected
    aspects: AspectReading | None
    index: IndexReading | None
    volatile: Volatile

    @property
    def right_aspects(self) -> int:
        return len(self.aspects.stored.keys() - self.aspects.wrong) if self.aspects else 0

    @property
    def right_points(self) -> int:
        series = self.expected.series.items()
        return sum(len(each.points) for key, each in series if _status(key, self.index) == "passed")

    def checks(self) -> Iterator[Check]:
        expected = self.expected
        emitted = {key: (each.value, _status(key, self.aspects)) for key, each in expected.aspects.items()}
        emitted |= {key: (each.points, _status(key, self.index)) for key, each in expected.series.items()}
        for key, (value, status) in sorted(emitted.items()):
            yield Check("aspect", key[0], key[1], status, value_sha256(self._steady(key, value)))
        for key, edges in sorted(expected.edges.items()):
            targets, status = tuple(sorted(edges.targets)), _status(key, self.index)
            yield Check("edges", edges.source, edges.type, status, value_sha256(targets), targets)

    def _steady(self, key: AspectKey, emitted: Any) -> Any:
        if isinstance(self.expected.aspects.get(key), PatchedAspect) and isinstance(emitted, list):
            return [self.volatile.masked_patch(key[1], payload) for payload in emitted]
        return masked(self.expected, self.volatile, key, emitted)

    def edges(self, redact: Callable[[str], str]) -> Iterator[EdgeResult]:
        for key, edges in self.expected.edges.items():
            edge = partial(EdgeResult, edges.source, edges.type)
            if self.index is None:
                yield from (edge(target, "unchecked") for target in sorted(edges.targets))
                continue
            found = edges.compare(self.index.rows[key])
            yield from (edge(target, "verified") for target in sorted(edges.targets - set(found.missing)))
            yield from (edge(target, "missing") for target in found.missing)
            yield from (edge(redact(target), "extra") for target in found.extra)


def masked(expected: Expected, volatile: Volatile, key: AspectKey, value: Any) -> Any:
    """An aspect, or the points of a series, less the paths that may differ between runs."""
    if key in expected.series:
        return [volatile.masked(key[1], point) for point in value]
    return volatile.masked(key[1], value)


def _status(
    key: AspectKey, reading: AspectReading | IndexReading | None
) -> Literal["passed", "failed", "not-run"]:
    return "not-run" if reading is None else "failed" if key in reading.wrong else "passed"
