"""Turns a variant's read-back into the counts, checks and edges that the evidence lists."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from gate.checks.losses.expected import Expected, PatchedAspect
from gate.result import Check, EdgeResult
from gate.run.readback.aspects import AspectReading
from gate.run.readback.index import IndexReading
from gate.text import value_sha256
from gate.values import AspectKey
from gate.volatile import Volatile


@dataclass(frozen=True)
class Scorecard:
    """What a variant expected, beside what was read back. A reading is None if it was never made."""

    expected: Expected
    aspects: AspectReading | None
    index: IndexReading | None
    volatile: Volatile

    def count_verified_aspects(self) -> int:
        """Count the versioned aspects that were read back with the expected value."""
        return self.aspects.verified_count if self.aspects else 0

    def count_verified_points(self) -> int:
        """Count the timeseries points of those series that were read back as expected."""
        return sum(
            len(series.points)
            for key, series in self.expected.series.items()
            if _get_status(key, self.index) == "passed"
        )

    def checks(self) -> Iterator[Check]:
        """Yield an evidence entry that says whether each expected item passed, failed or was not read back.

        An item is a versioned aspect, a timeseries aspect, or one entity's edges of one type. Each entry has
        a hash of the value that the producer emitted.
        """
        emitted: dict[AspectKey, Any] = {key: aspect.value for key, aspect in self.expected.aspects.items()}
        emitted |= {key: series.points for key, series in self.expected.series.items()}
        for key in sorted(emitted):
            urn, name = key
            status = _get_status(key, self.index if key in self.expected.series else self.aspects)
            yield Check("aspect", urn, name, status, value_sha256(self._mask_emitted(key, emitted[key])))
        for key, edges in sorted(self.expected.edges.items()):
            targets = tuple(sorted(edges.targets))
            status = _get_status(key, self.index)
            yield Check("edges", edges.source, edges.type, status, value_sha256(targets), targets)

    def edges(self, redact: Callable[[str], str]) -> Iterator[EdgeResult]:
        """Yield each expected edge as verified, missing or unchecked, and each unexpected one as extra."""
        for key, edges in self.expected.edges.items():
            if self.index is None:
                for target in sorted(edges.targets):
                    yield EdgeResult(edges.source, edges.type, target, "unchecked")
                continue
            comparison = edges.compare(self.index.targets[key])
            for target in sorted(edges.targets - set(comparison.missing)):
                yield EdgeResult(edges.source, edges.type, target, "verified")
            for target in comparison.missing:
                yield EdgeResult(edges.source, edges.type, target, "missing")
            for target in comparison.extra:
                yield EdgeResult(edges.source, edges.type, redact(target), "extra")

    def _mask_emitted(self, key: AspectKey, emitted: Any) -> Any:
        """Return an emitted aspect without the fields that the profile lets differ between runs.

        `emitted` is the aspect's value, its timeseries points or its list of patches.
        """
        if isinstance(self.expected.aspects.get(key), PatchedAspect) and isinstance(emitted, list):
            return [self.volatile.masked_patch(key[1], patch) for patch in emitted]
        return mask_volatile_paths(self.expected, self.volatile, key, emitted)


def mask_volatile_paths(expected: Expected, volatile: Volatile, key: AspectKey, value: Any) -> Any:
    """Return an aspect, or the points of a series, without the paths that may differ between runs."""
    _, aspect_name = key
    if key in expected.series:
        return [volatile.masked(aspect_name, point) for point in value]
    return volatile.masked(aspect_name, value)


def _get_status(
    key: AspectKey, reading: AspectReading | IndexReading | None
) -> Literal["passed", "failed", "not-run"]:
    """Return "failed" if the read-back found this key wrong, "not-run" if there was none, or "passed"."""
    if reading is None:
        return "not-run"
    return "failed" if key in reading.wrong else "passed"
