"""Compares the outputs of a producer's two runs, and suggests the volatile paths that cover a difference."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, NamedTuple

from gate.checks.losses.analysis import Analysis
from gate.findings import Code, Finding
from gate.values import PathSteps, find_mismatches, json_path
from gate.volatile import ENVELOPE_KEYS, ORDER, Volatile, is_field_name, operation_path

_ANY_INDEX = 0  # stands for an array's element in a path, and is written as `[*]`


@dataclass(frozen=True)
class Generation:
    """Holds the bytes that one run of a producer emitted, and their analysis."""

    data: bytes
    analysis: Analysis


class _WriteKey(NamedTuple):
    """Identifies a proposal in a way that does not depend on the order of the file's other proposals."""

    urn: str
    aspect: str
    change_type: str
    occurrence: int  # counts the proposals that share the three fields above


class _Write(NamedTuple):
    """Holds a proposal's position in its file, and the payload and envelope keys that are compared."""

    record: int
    parts: dict[str, Any]  # the payload under its aspect's name, and each envelope key


def check_determinism(first: Generation, second: Generation, volatile: Volatile) -> list[Finding]:
    """Compare the metadata from two runs of a producer, and return a finding for each difference.

    Fields that the profile lists as `volatile` may differ. If it lists none, even the bytes must be equal.
    """
    findings = [finding for _, finding in compare_generations(first, second, volatile)]
    if not findings and not volatile and first.data != second.data:
        line = first_differing_line(first.data, second.data)
        return [
            Code.NOT_DETERMINISTIC.finding("the two runs wrote the same values as different bytes", line=line)
        ]
    return findings


def only_in_second(first: Iterable[Finding], second: Iterable[Finding]) -> Iterator[Finding]:
    """Yield the findings in `second` that `first` lacks, with "in the second run only" before the message.

    They come from two runs of one producer. A profile may let the outputs differ, but neither may have a
    fault, since the producer may write either. Values and positions may differ between the two, so findings
    are matched by code, severity, URN and aspect.
    """
    unmatched = Counter(map(_finding_key, first))
    for finding in second:
        key = _finding_key(finding)
        if unmatched[key]:
            unmatched[key] -= 1
        else:
            yield replace(finding, message=f"in the second run only: {finding.message}")


def _finding_key(finding: Finding) -> tuple[object, ...]:
    """Return a finding's code, severity, URN and aspect, by which it is matched with one from another run."""
    return finding.code, finding.severity, finding.urn, finding.aspect


def first_differing_line(one: bytes, other: bytes) -> int:
    """Return the number, from 1, of the first line on which two unequal files differ."""
    pairs = zip_longest(one.splitlines(keepends=True), other.splitlines(keepends=True))
    return next(number for number, (line, other_line) in enumerate(pairs, 1) if line != other_line)


def compare_generations(
    first: Generation, second: Generation, volatile: Volatile
) -> Iterator[tuple[str | None, Finding]]:
    """Compare the proposals from two runs of a producer, and yield each difference that is not permitted.

    `volatile` has the fields that may differ. Each result is a pair: the entry for the profile's `volatile`
    list that would permit the difference, or None if none can, and a `not-deterministic` finding.
    """
    first_writes = _index_writes(first)
    second_writes = _index_writes(second)
    for run, own, other in (("first", first_writes, second_writes), ("second", second_writes, first_writes)):
        for key in own:
            if key not in other:
                message = f"only the {run} run wrote this {key.change_type}"
                yield None, Code.NOT_DETERMINISTIC.finding(message, urn=key.urn, aspect=key.aspect)
    is_reordered = first_writes.keys() == second_writes.keys() and list(first_writes) != list(second_writes)
    if is_reordered and ORDER not in volatile:
        yield ORDER, Code.NOT_DETERMINISTIC.finding("the two runs wrote their records in different orders")
    for key, write in first_writes.items():
        if key in second_writes:
            yield from _compare_writes(key, write, second_writes[key], volatile)


def _index_writes(generation: Generation) -> dict[_WriteKey, _Write]:
    """Return the proposals of one producer run, keyed by URN, aspect, change type and occurrence number.

    These keys find the same proposal in another run's file even if its order differs.
    """
    writes = {}
    occurrences: Counter[tuple[str, str, str]] = Counter()
    for proposal in generation.analysis.proposals:
        target = proposal.urn, proposal.aspect, proposal.change_type
        occurrences[target] += 1
        record = generation.analysis.document.records[proposal.record]
        parts = {proposal.aspect: proposal.value} | {name: record.get(name) for name in ENVELOPE_KEYS}
        writes[_WriteKey(*target, occurrences[target])] = _Write(proposal.record, parts)
    return writes


def _compare_writes(
    key: _WriteKey, first: _Write, second: _Write, volatile: Volatile
) -> Iterator[tuple[str | None, Finding]]:
    """Compare one proposal as two runs emitted it, and yield each difference outside the `volatile` fields.

    Each result is a pair: the entry for the profile's `volatile` list that would permit the difference, or
    None if none can, and a `not-deterministic` finding.
    """
    where = {"record": first.record, "urn": key.urn, "aspect": key.aspect}
    for name, value in first.parts.items():
        first_masked = volatile.masked_write(name, key.change_type, value)
        second_masked = volatile.masked_write(name, key.change_type, second.parts[name])
        for mismatch in find_mismatches(first_masked, second_masked):
            path = _suggest_volatile_path(name, key.change_type, value, mismatch.steps)
            message = "the second run differs from the first" + (f" at `{path}`" if path else "")
            yield path, Code.NOT_DETERMINISTIC.finding(message, **where, **mismatch.difference.details)


def _suggest_volatile_path(name: str, change_type: str, value: Any, steps: PathSteps) -> str | None:
    """Return the entry for a profile's `volatile` list that would let a field differ between runs, or None.

    `name` is the aspect, or a key of the proposal such as `systemMetadata`, which is returned as it is.
    `steps` are the keys and indexes that lead to the field within `value`.
    """
    if name in ENVELOPE_KEYS:
        return name
    if change_type == "PATCH":
        return volatile_path_for_patch(name, value, steps)
    return volatile_path_for_value(name, steps)


def volatile_path_for_value(aspect: str, steps: PathSteps) -> str:
    """Format an aspect's name and a field's keys and indexes as an entry for a profile's `volatile` list.

    Every index becomes a wildcard: `ownership` and `("owners", 2, "type")` give `ownership.owners[*].type`.
    """
    parts = ("[*]" if isinstance(step, int) else json_path((step,)).removeprefix("$") for step in steps)
    return aspect + "".join(parts)


def volatile_path_for_patch(aspect: str, payload: Any, steps: PathSteps) -> str | None:
    """Return the entry for a profile's `volatile` list that would let part of a PATCH differ between runs.

    `steps` are the keys and indexes of that part within `payload`. The entry names the field of the aspect to
    which the operation writes it. Return None unless the part is within an operation's `value`.
    """
    if steps[:1] == ("patch",):
        payload = payload.get("patch")
        steps = steps[1:]
    if steps[1:2] != ("value",):
        return None
    segments = operation_path(payload[steps[0]])
    if segments is None:
        return None
    steps_in_value = steps[2:]
    target: list[str | int] = []
    for position, segment in enumerate(segments, 1):
        is_map_key = position == len(segments) and not steps_in_value
        if is_map_key or is_field_name(segment):
            target.append(segment)
        elif target[-1:] != [_ANY_INDEX]:  # several keys in a row pick one element
            target.append(_ANY_INDEX)
    return volatile_path_for_value(aspect, (*target, *steps_in_value))
