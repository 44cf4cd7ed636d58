"""The words that every view shares."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from gate.findings import Finding
from gate.text import plural

if TYPE_CHECKING:  # `check` has no use for them, and must start quickly
    from gate.result import Change, LineageChange, Upgrade, VariantResult

_CHANGES: tuple[Change, ...] = ("stale", "removed", "added")


def place(finding: Finding) -> list[tuple[str, str]]:
    """Where a finding is, from the outside in."""
    file = finding.file and (f"{finding.file}:{finding.line}" if finding.line else finding.file)
    parts = {
        "variant": finding.variant,
        "step": finding.step,
        "file": file,
        "record": finding.record,
        "urn": finding.urn,
        "aspect": finding.aspect,
        "path": finding.path,
    }
    return [(label, str(value)) for label, value in parts.items() if value is not None]


def details(finding: Finding) -> list[tuple[str, str]]:
    """The place, then what was expected and what was observed."""
    values = {"expected": finding.expected, "observed": finding.observed}
    return place(finding) + [(label, value) for label, value in values.items() if value is not None]


def tally(variant: VariantResult) -> str:
    """What was proven for a variant, in one line."""
    if not variant.written:
        unfinished = "not checked" if variant.artifact_sha256 else "not generated"
        return plural(variant.records, "proposal") if variant.records else unfinished
    twice = variant.written == [variant.records] * 2
    counts = " and ".join(f"{count:,}" for count in variant.written)
    text = plural(variant.records, "proposal") + (" written twice" if twice else f", {counts} written")
    if variant.snapshot_sha256 is None:
        return text
    types = ", ".join(f"{count:,} {name}" for name, count in sorted(variant.relationship_types.items()))
    read = [plural(variant.aspects, "aspect")]
    read += [plural(variant.points, "timeseries point")] if variant.points else []
    edges = plural(variant.relationships, "edge") + (f" ({types})" if types else "")
    return f"{text}; {', '.join(read)} and {edges} read back"


def upgrade_tally(upgrade: Upgrade) -> str:
    states = Counter(change.state for change in upgrade.lineage)
    before, after = states.total() - states["added"], states.total() - states["removed"]
    changes = ", ".join(f"{states[state]:,} {state}" for state in _CHANGES if states[state])
    return f"{plural(before, 'lineage edge')} before and {after:,} after" + (
        f": {changes}" if changes else ""
    )


def lineage_changes(upgrade: Upgrade) -> list[LineageChange]:
    """The worst first."""
    return [change for state in _CHANGES for change in upgrade.lineage if change.state == state]
