"""What a dataset's profiles say of its rows. A count that they only bound is a range."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import NamedTuple, TypeVar

from gate.checks.contracts.catalog import Aspect, Dataset

T = TypeVar("T")

# Elsewhere DataHub's profilers may estimate the number of distinct values.
_COUNT_EXACTLY = {"db2", "duckdb", "mariadb", "mssql", "mysql", "oracle", "postgres", "sqlite"}
_ESTIMATE_ERROR = 0.15  # three standard errors of the coarsest usual estimate


class Count(NamedTuple):
    least: float
    most: float

    @classmethod
    def of(cls, number: float | None) -> "Count | None":
        return None if number is None else cls(number, number)


@dataclass(frozen=True)
class Profiled:
    """One column in one profile."""

    rows: int | None
    field: Aspect
    counts_exactly: bool

    @property
    def nulls(self) -> int | None:
        return self.field.get("nullCount")

    @property
    def filled(self) -> int | None:
        return None if self.rows is None or self.nulls is None else self.rows - self.nulls

    def duplicates(self) -> Count | None:
        """The rows that repeat an earlier value."""
        distinct = self.field.get("uniqueCount")
        if distinct is None or self.filled is None:
            return None
        is_exact = self.counts_exactly or distinct == self.filled
        error = 0 if is_exact else distinct * _ESTIMATE_ERROR
        repeats = self.filled - distinct
        return Count(max(0, round(repeats - error)), max(0, round(repeats + error)))

    def matching(self, test: Callable[[str], bool]) -> Count | None:
        """The rows whose value, never a null, passes the test."""
        counted = {
            each["value"]: each["frequency"] for each in self.field.get("distinctValueFrequencies", ())
        }
        sampled = set(self.field.get("sampleValues", ())) - counted.keys() - {"None"}
        if not counted and not sampled:
            return None
        matches = sum(rows for value, rows in counted.items() if test(value))
        uncounted = inf if self.filled is None else max(0, self.filled - sum(counted.values()))
        return Count(matches + min(uncounted, sum(map(test, sampled))), matches + uncounted)


def newest(dataset: Dataset, column: str | None, read: Callable[[Profiled], T | None]) -> list[T]:
    """The readings of the newest whole-table profile that gives one; several if they share a time."""
    name = found.name if column and (found := dataset.column(column)) else column
    exactly = dataset.platform in _COUNT_EXACTLY
    readings = []
    for profile, fields in dataset.profiles:
        reading = read(Profiled(profile.get("rowCount"), fields.get(name or "", {}), exactly))
        if reading is not None:
            readings.append((profile["timestampMillis"], reading))
    latest = max((time for time, _ in readings), default=None)
    return [reading for time, reading in readings if time == latest]
