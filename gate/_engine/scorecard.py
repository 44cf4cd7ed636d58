"""Keeps a variant's result in step with what has been expected and read."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal

from gate._codes import Code, Finding
from gate._engine.artifact import Checked
from gate._formats.volatile import Volatile
from gate._readback.aspects import AspectReading
from gate._readback.index import IndexReading
from gate._results import Check, Edge, VariantResult
from gate._text import value_sha256
from gate._values import differences

Key = tuple[str, str]
Snapshot = dict[Key, Any]


class Scorecard:
    def __init__(
        self, outcome: VariantResult, checked: Checked, volatile: Volatile, redact: Callable[[str], str]
    ) -> None:
        expected, analysis = checked.expected, checked.artifact.analysis
        outcome.records, outcome.unverified = analysis.records, analysis.unverified
        outcome.preload_sha256 = [preload.sha256 for preload in checked.preloads]
        outcome.undefined_targets = analysis.undefined_targets
        self._outcome, self._expected, self._volatile, self._redact = outcome, expected, volatile, redact
        emitted = {key: aspect.value for key, aspect in expected.aspects.items()}
        emitted |= {key: series.points for key, series in expected.series.items()}
        self._hashes = {key: value_sha256(self._masked(key, value)) for key, value in emitted.items()}
        self._cli_rewrites, self._server_rewrites = analysis.rewrites, Counter[str]()
        self.enter(None, None)

    def enter(self, aspects: AspectReading | None, index: IndexReading | None) -> None:
        """Counts only what the latest readings found to be right."""
        outcome, expected = self._outcome, self._expected
        checks = [
            Check(
                "aspect", key[0], key[1], _status(key, aspects if key in expected.aspects else index), digest
            )
            for key, digest in sorted(self._hashes.items())
        ]
        for key, edges in sorted(expected.edges.items()):
            targets = tuple(sorted(edges.targets))
            checks.append(
                Check("edges", edges.source, edges.type, _status(key, index), value_sha256(targets), targets)
            )
        outcome.checks, outcome.edges = checks, list(self._edges(index))
        outcome.aspects = len(aspects.stored.keys() - aspects.wrong) if aspects else 0
        right = [series for key, series in expected.series.items() if _status(key, index) == "passed"]
        outcome.points = sum(len(series.points) for series in right)
        verified = Counter(edge.type for edge in outcome.edges if edge.state == "verified")
        outcome.relationships, outcome.relationship_types = verified.total(), dict(sorted(verified.items()))
        # The most that either round needed: a replay may undo a rewrite, or be the first to cause it.
        self._server_rewrites |= sum((reading.rewrites for reading in (aspects, index) if reading), Counter())
        outcome.rewrites = dict(sorted((self._cli_rewrites + self._server_rewrites).items()))

    def snapshot(self, aspects: AspectReading, index: IndexReading) -> Snapshot:
        """What is stored, less what the server stamps or may reorder."""
        expected = self._expected
        state = {key: expected.aspects[key].stable(stored.value) for key, stored in aspects.stored.items()}
        state |= {key: expected.series[key].stable(points) for key, points in index.points.items()}
        return state | {
            key: sorted(set(rows) - expected.edges[key].optional) for key, rows in index.rows.items()
        }

    def snapshot_sha256(self, snapshot: Snapshot) -> str:
        return value_sha256([[*key, self._masked(key, snapshot[key])] for key in sorted(snapshot)])

    def _masked(self, key: Key, value: Any) -> Any:
        if key in self._expected.series:
            return [self._volatile.masked(key[1], point) for point in value]
        return self._volatile.masked(key[1], value)

    def _edges(self, index: IndexReading | None) -> Iterator[Edge]:
        for key, edges in self._expected.edges.items():
            edge = partial(Edge, edges.source, edges.type)
            if index is None:
                yield from (edge(target, "unchecked") for target in sorted(edges.targets))
                continue
            found = edges.compare(index.rows[key])
            yield from (
                edge(target, "verified") for target in sorted(edges.targets.difference(found.missing))
            )
            yield from (edge(target, "missing") for target in found.missing)
            yield from (edge(self._redact(target), "extra") for target in found.extra)


def replay_changes(first: Snapshot, second: Snapshot) -> Iterator[Finding]:
    for key in sorted(first.keys() | second.keys()):
        for each in differences(first.get(key), second.get(key)):
            yield Code.REPLAY_CHANGED.finding(
                "the second ingestion changed what is stored",
                urn=key[0],
                aspect=key[1],
                **each.details,
            )


def _status(key: Key, reading: AspectReading | IndexReading | None) -> Literal["passed", "failed", "not-run"]:
    return "not-run" if reading is None else "failed" if key in reading.wrong else "passed"
