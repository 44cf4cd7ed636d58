"""Rules about timeseries points, such as profiles and usage statistics, that hold an impossible number."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from gate.checks.advice.final_values import FinalValues, warn
from gate.checks.advice.values import describe_wrong_unit
from gate.findings import Code, Finding
from gate.model.schema.finder import Finder
from gate.model.schema.types import Aspect

_END_OF_2100 = 4_133_980_800_000  # a fixed limit, so that the clock never changes a verdict
_ORDERING_TIMES = ("timestampMillis", "lastUpdatedTimestamp")  # by these DataHub picks the latest point
_LARGEST_FLOAT = 3.4028235e38  # a larger number is lost, and has an error of its own
_NUMBER_KINDS = ("int", "long", "float", "double")


class _Statistic(NamedTuple):
    """A kind of number that is never negative. The schema has no such types, so its field's name tells."""

    field_name: re.Pattern[str]
    maximum: float
    message: str
    cure: str

    def is_impossible(self, number: object) -> bool:
        """Return whether a value is a number that this statistic cannot have."""
        if not isinstance(number, int | float) or abs(number) > _LARGEST_FLOAT:
            return False
        return number < 0 or number > self.maximum

    def build_finder(self, aspect: Aspect) -> Finder:
        """Build a finder for the numbers of this kind in an aspect, those in arrays included."""
        return Finder(
            path
            for path, declared in aspect.type.below()
            if declared.kind in _NUMBER_KINDS
            and self.field_name.fullmatch(path[-2] if path[-1] == "*" else path[-1])
        )


_PROPORTION_MESSAGE = "the proportion is outside 0 to 1, so DataHub shows an impossible percentage"
_PROPORTION_CURE = "Give a fraction from 0 to 1, not a percentage, or leave the field out if it is unknown."
_STATISTICS = (
    _Statistic(
        re.compile(r"count|.*Count|(num|total)[A-Z].*|frequency|heights|sizeInBytes"),
        math.inf,
        "the count is below zero, and DataHub shows it and adds it up as it is",
        "Correct the calculation, or leave the field out if the count is unknown.",
    ),
    # The margin is for rounding.
    _Statistic(re.compile(r"(?!unique).*Proportion"), 1.000001, _PROPORTION_MESSAGE, _PROPORTION_CURE),
    # Databases estimate distinct counts, commonly with a standard error of up to 5%. This allows five such.
    _Statistic(re.compile(r"uniqueProportion"), 1.25, _PROPORTION_MESSAGE, _PROPORTION_CURE),
)


def find_impossible_statistics(final: FinalValues) -> Iterator[Finding]:
    """Warn of negative counts and of proportions outside 0 to 1, once for each field of a point.

    No count is compared with `rowCount`, which may be an estimate, or be of the table and not of the sample.
    """
    for aspect in final.aspects:
        if aspect.timeseries:
            for statistic in _STATISTICS:
                yield from _warn_of_statistic(final, aspect, statistic)


def _warn_of_statistic(final: FinalValues, aspect: Aspect, statistic: _Statistic) -> Iterator[Finding]:
    """Yield the warnings about one kind of statistic in the points of one aspect."""
    finder = statistic.build_finder(aspect)
    if not finder:
        return
    for write in final.writes(aspect.name):
        if not any(map(statistic.is_impossible, finder.values(write.value))):
            continue
        reported_fields = set()
        for steps, number in finder.located(write.value):
            field = tuple(step for step in steps if type(step) is str)
            if statistic.is_impossible(number) and field not in reported_fields:
                reported_fields.add(field)
                yield warn(
                    Code.STATISTIC_IMPOSSIBLE, write, statistic.message, steps, number, cure=statistic.cure
                )


def find_points_far_ahead(final: FinalValues) -> Iterator[Finding]:
    """Warn of points that are dated after the year 2100, once for each point."""
    for aspect in final.aspects:
        if not aspect.timeseries:
            continue
        fields = [name for name in _ORDERING_TIMES if name in aspect.type.fields]
        fields += [name for name in aspect.type.fields if name.endswith("At")]  # such as `lastViewedAt`
        for write in final.writes(aspect.name):
            if type(write.value) is not dict:
                continue
            for name in fields:
                time = write.value.get(name)
                # A time in the wrong unit has a warning of its own.
                if type(time) is not int or time < _END_OF_2100 or describe_wrong_unit(time):
                    continue
                message = "the point says that something has already happened after the year 2100"
                if name in _ORDERING_TIMES:
                    message = (
                        "the point is dated after 2100, so it stays the latest and hides every later one"
                    )
                yield warn(Code.TIME_FAR_AHEAD, write, message, (name,), time)
                break
