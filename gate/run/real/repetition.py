"""Compares what a real server stored after a producer's first push with what it stored after its second."""

from collections.abc import Iterator, Sequence
from typing import Any

from gate.checks.losses.expected import PatchedAspect
from gate.checks.losses.rewrites import is_omitted_default, sorted_distinct, without_server_stamps
from gate.findings import Code, Finding
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.run.real import secrecy
from gate.run.real.verification import PushReading
from gate.text import compact, value_sha256
from gate.values import ABSENT, AspectKey, Difference, Mismatch, find_mismatches
from gate.volatile import Volatile


class Repetition:
    """The read-backs after two pushes of one producer to one server.

    Edges are not compared: each read-back has already held them to the aspects that draw them.
    """

    def __init__(self, first: PushReading, second: PushReading, schema: Schema, volatile: Volatile) -> None:
        self._first = first
        self._second = second
        self._schema = schema
        self._volatile = volatile
        # Reports on a run and its checkpoint are among the secret aspects, and each run rightly has its own.
        known = {*first.verified, *first.unforeseeable, *second.verified, *second.unforeseeable}
        for reading in (first, second):
            known -= reading.unverified - reading.unforeseeable.keys()
        self._keys = sorted(key for key in known if not secrecy.is_secret(*key))

    def find_changes(self, first: Sequence[Proposal], second: Sequence[Proposal]) -> Iterator[Finding]:
        """Yield a finding for each stored value that the second push changed outside the volatile paths.

        The arguments are the writes of the two pushes.
        """
        excused = self._find_volatile_patches(first, second)
        message = "the producer's second run changed what is stored"
        for key in self._keys:
            if key in excused:
                continue
            urn, name = key
            before = self._get_stable_value(self._first, key)
            after = self._get_stable_value(self._second, key)
            differences = list(self._find_differences(name, before, after))
            for difference in differences or self._find_new_repeats(key):
                yield Code.REPLAY_CHANGED.finding(
                    message,
                    urn=urn,
                    aspect=name,
                    **difference.details,
                    cure="Make a second run send the same value, or list its path as `volatile`.",
                )

    def compute_digest(self) -> str:
        """Return a hash of the aspects and points that are stored at the end, without the volatile paths."""
        values = ((key, self._get_stable_value(self._second, key)) for key in self._keys)
        return value_sha256([[*key, value] for key, value in values if value is not ABSENT])

    def _find_differences(self, name: str, before: Any, after: Any) -> Iterator[Difference]:
        """Yield where two stable values of an aspect differ. Either may be `ABSENT`."""
        aspect = self._schema.aspects.get(name)
        for mismatch in find_mismatches(before, after):
            sides = mismatch.expected, mismatch.observed
            if all(side is None or side is ABSENT for side in sides):
                continue  # It is a volatile field that only one side has.
            # A client that reads an aspect and writes it back spells out the defaults.
            if not (aspect and mismatch.steps and is_omitted_default(aspect.type, mismatch)):
                yield mismatch.difference

    def _get_stable_value(self, reading: PushReading, key: AspectKey) -> Any:
        """Return what was read of an aspect without whatever may differ, or `ABSENT` if it is not stored."""
        name = key[1]
        if points := reading.index.points.get(key):
            # If a point's time is volatile, each run adds a point that is the same in all else.
            return sorted_distinct([self._volatile.masked(name, point) for point in points])
        value = self._get_masked_value(reading, key)
        if value is ABSENT:
            return ABSENT
        expected = self._find_patched(key) or reading.expected.aspects.get(key)
        return self._volatile.masked(name, expected.stable(value) if expected else value)

    def _get_masked_value(self, reading: PushReading, key: AspectKey) -> Any:
        """Return a stored aspect without the server's stamps and the volatile paths, or else `ABSENT`."""
        stored = reading.aspects.stored.get(key)
        value = stored.value if stored else reading.unforeseeable.get(key)
        if value is None:
            return ABSENT
        if aspect := self._schema.aspects.get(key[1]):
            value = without_server_stamps(aspect, value)
        return self._volatile.masked(key[1], value)

    def _find_patched(self, key: AspectKey) -> PatchedAspect | None:
        """Return an aspect's expectation if either push patched it, since a patch may reorder the value."""
        aspect = self._schema.aspects.get(key[1])
        for reading in (self._second, self._first):
            if isinstance(patched := reading.expected.aspects.get(key), PatchedAspect):
                return patched
            if aspect and key in reading.unforeseeable:
                return PatchedAspect(
                    *key,
                    record=0,
                    value=[],
                    replay_sign=None,
                    foreseen={},
                    declared=aspect.type,
                    aspect=aspect,
                )
        return None

    def _find_new_repeats(self, key: AspectKey) -> Iterator[Difference]:
        """Yield the fields in which the second push repeated an element, since a stable value hides that."""
        before, after = (self._get_masked_value(reading, key) for reading in (self._first, self._second))
        if before is ABSENT or after is ABSENT or not self._find_patched(key):
            return
        for field, value in after.items():
            if _count_repeats(value) > _count_repeats(before.get(field)):
                yield Mismatch((field,), before.get(field, ABSENT), value).difference

    def _find_volatile_patches(self, first: Sequence[Proposal], second: Sequence[Proposal]) -> set[AspectKey]:
        """Return the aspects whose patches differ between the two pushes, but only in volatile paths.

        Such a path may name a place in the patch itself, which the stored value does not have.
        """
        first_patches = _group_patches(first)
        keys = set()
        for key, patches in _group_patches(second).items():
            both = first_patches.get(key, []), patches
            masked = {
                compact([self._volatile.masked_patch(key[1], patch) for patch in side]) for side in both
            }
            if len(masked) == 1 and compact(both[0]) != compact(both[1]):
                keys.add(key)
        return keys


def _count_repeats(value: Any) -> int:
    """Return how many elements of the arrays in a JSON value equal an earlier element of the same array."""
    if isinstance(value, dict):
        return sum(map(_count_repeats, value.values()))
    if isinstance(value, list):
        return len(value) - len(sorted_distinct(value)) + sum(map(_count_repeats, value))
    return 0


def _group_patches(writes: Sequence[Proposal]) -> dict[AspectKey, list[Any]]:
    """Return the payloads of the patches among these writes, by aspect."""
    patches: dict[AspectKey, list[Any]] = {}
    for write in writes:
        if write.change_type == "PATCH" and isinstance(write.value, dict | list):
            patches.setdefault((write.urn, write.aspect), []).append(write.value)
    return patches
