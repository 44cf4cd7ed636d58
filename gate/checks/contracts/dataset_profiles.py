"""Count a column's rows from the `datasetProfile` aspects of its dataset."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import NamedTuple, TypeVar

from gate.checks.contracts.catalog import Aspect, Dataset

T = TypeVar("T")

# On other platforms DataHub's profilers may estimate the number of distinct values.
_EXACT_PLATFORMS = {"db2", "duckdb", "mariadb", "mssql", "mysql", "oracle", "postgres", "sqlite"}
_ESTIMATE_ERROR = 0.15  # three standard errors of the coarsest usual estimate


class Count(NamedTuple):
    """Give the range in which a number of rows lies. Both ends are equal if the number is known."""

    least: float
    most: float

    @classmethod
    def exactly(cls, number: float | None) -> "Count | None":
        """Return a `Count` whose minimum and maximum are both `number`, or None if `number` is None."""
        return None if number is None else cls(number, number)


@dataclass(frozen=True)
class ColumnProfile:
    """Hold what one profile says about one column, and about the size of its table."""

    rows: int | None
    field: Aspect
    counts_exactly: bool

    @property
    def nulls(self) -> int | None:
        """Return the number of rows in which the column is null, or None if the profile does not say."""
        return self.field.get("nullCount")

    @property
    def non_nulls(self) -> int | None:
        """Return the number of rows in which the column has a value, or None if the profile does not say."""
        return None if self.rows is None or self.nulls is None else self.rows - self.nulls

    def count_duplicates(self) -> Count | None:
        """Return the least and the most rows that can repeat a value: non-null rows minus `uniqueCount`.

        The two differ if `uniqueCount` may be an estimate. Return None if the profile lacks a needed count.
        """
        distinct = self.field.get("uniqueCount")
        if distinct is None or self.non_nulls is None:
            return None
        is_exact = self.counts_exactly or distinct == self.non_nulls
        error = 0 if is_exact else distinct * _ESTIMATE_ERROR
        repeats = self.non_nulls - distinct
        return Count(max(0, round(repeats - error)), max(0, round(repeats + error)))

    def count_matching(self, test: Callable[[str], bool]) -> Count | None:
        """Return the least and the most rows whose non-null value can pass `test`, by the column's profile.

        Rows that `distinctValueFrequencies` does not cover may or may not pass, which widens the range.
        Return None if the profile lists neither frequencies nor sample values.
        """
        counted = {
            entry["value"]: entry["frequency"] for entry in self.field.get("distinctValueFrequencies", ())
        }
        sampled = set(self.field.get("sampleValues", ())) - counted.keys() - {"None"}
        if not counted and not sampled:
            return None
        matches = sum(rows for value, rows in counted.items() if test(value))
        uncounted = inf if self.non_nulls is None else max(0, self.non_nulls - sum(counted.values()))
        return Count(matches + min(uncounted, sum(map(test, sampled))), matches + uncounted)


def read_newest_profile(
    dataset: Dataset, column: str | None, read: Callable[[ColumnProfile], T | None]
) -> list[T]:
    """Return what `read` extracts for a column from the newest `datasetProfile` that has an answer.

    Only profiles of the whole table count, and one for which `read` gives None is passed over. The result is
    a list: it has several items if profiles share that time, and none if no profile has an answer.
    """
    name = dataset.stored_name(column) if column else ""
    counts_exactly = dataset.platform in _EXACT_PLATFORMS
    readings = []
    for profile, fields in dataset.profiles:
        reading = read(ColumnProfile(profile.get("rowCount"), fields.get(name, {}), counts_exactly))
        if reading is not None:
            readings.append((profile["timestampMillis"], reading))
    latest = max((time for time, _ in readings), default=None)
    return [reading for time, reading in readings if time == latest]
