"""Compares a producer's two generations."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from gate.checks.losses.analysis import Analysis
from gate.findings import Code, Finding
from gate.values import Steps, mismatches
from gate.volatile import ENVELOPE_KEYS, ORDER, Volatile, path_for, path_for_patch


@dataclass(frozen=True)
class Generation:
    data: bytes
    analysis: Analysis


def nondeterminism(first: Generation, second: Generation, volatile: Volatile) -> list[Finding]:
    """With nothing declared volatile the bytes must be equal; otherwise everything else must be."""
    findings = [finding for _, finding in changes(first, second, volatile)]
    if not findings and not volatile and first.data != second.data:
        line = line_of_difference(first.data, second.data)
        return [
            Code.NOT_DETERMINISTIC.finding("the two runs wrote the same values as different bytes", line=line)
        ]
    return findings


def only_in_second(first: Iterable[Finding], second: Iterable[Finding]) -> Iterator[Finding]:
    """The findings of the second generation that the first does not share, each saying so.

    A volatile path excuses a difference, but not a fault: either file is one that the producer may write.
    Values and positions may differ between the two, so a finding is known by its code and its place.
    """
    known = Counter(map(_identity, first))
    for finding in second:
        known[_identity(finding)] -= 1
        if known[_identity(finding)] < 0:
            yield replace(finding, message=f"in the second run only: {finding.message}")


def _identity(finding: Finding) -> tuple[object, ...]:
    return finding.code, finding.severity, finding.urn, finding.aspect


def line_of_difference(one: bytes, other: bytes) -> int:
    pairs = zip_longest(one.splitlines(keepends=True), other.splitlines(keepends=True))
    return next(number for number, (mine, theirs) in enumerate(pairs, 1) if mine != theirs)


def changes(
    first: Generation, second: Generation, volatile: Volatile
) -> Iterator[tuple[str | None, Finding]]:
    """Each difference, beside the volatile path that would excuse it."""
    ones, others = _writes(first), _writes(second)
    for key in [*(key for key in ones if key not in others), *(key for key in others if key not in ones)]:
        message = f"only the {'first' if key in ones else 'second'} run wrote this {key[2]}"
        yield None, Code.NOT_DETERMINISTIC.finding(message, urn=key[0], aspect=key[1])
    if ones.keys() == others.keys() and list(ones) != list(others) and ORDER not in volatile:
        yield ORDER, Code.NOT_DETERMINISTIC.finding("the two runs wrote their records in different orders")
    for key in (key for key in ones if key in others):
        (record, one), (_, other) = ones[key], others[key]
        where = {"record": record, "urn": key[0], "aspect": key[1]}
        for name in one:
            for each in mismatches(*(volatile.masked_write(name, key[2], run[name]) for run in (one, other))):
                excuse = _excuse(name, key[2], one[name], each.steps)
                message = "the second run differs from the first" + (f" at `{excuse}`" if excuse else "")
                yield excuse, Code.NOT_DETERMINISTIC.finding(message, **where, **each.difference.details)


def _excuse(name: str, change_type: str, value: Any, steps: Steps) -> str | None:
    if name in ENVELOPE_KEYS:
        return name
    return path_for_patch(name, value, steps) if change_type == "PATCH" else path_for(name, steps)


def _writes(generation: Generation) -> dict[tuple[str, str, str, int], tuple[int, dict[str, Any]]]:
    """Each proposal's parts, keyed so that the same write is found in a file of another order."""
    writes: dict[tuple[str, str, str, int], tuple[int, dict[str, Any]]] = {}
    seen: dict[tuple[str, str, str], int] = {}
    for proposal in generation.analysis.proposals:
        key = proposal.urn, proposal.aspect, proposal.change_type
        seen[key] = seen.get(key, 0) + 1
        record = generation.analysis.document.records[proposal.record]
        parts = {proposal.aspect: proposal.value} | {name: record.get(name) for name in ENVELOPE_KEYS}
        writes[proposal.urn, proposal.aspect, proposal.change_type, seen[key]] = proposal.record, parts
    return writes
