"""Reads back what lives in the search index: graph edges and timeseries points."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

from gate.checks.losses.expected import Expected, ExpectedEdges, ExpectedSeries
from gate.findings import Code, Finding, GateError
from gate.model.server.store import NO_RUN_ID
from gate.run.readback.blame import explain_unindexed
from gate.run.readback.gms import TOPICS, GmsClient, Topic
from gate.run.readback.http import Unavailable
from gate.run.readback.watch import Watched, about
from gate.values import AspectKey


@dataclass
class IndexReading:
    rows: dict[AspectKey, list[str]] = field(default_factory=dict)
    points: dict[AspectKey, list[dict[str, Any]]] = field(default_factory=dict)
    run_ids: dict[AspectKey, frozenset[str]] = field(
        default_factory=dict
    )  # of the points that the file itself wrote
    findings: list[Finding] = field(default_factory=list)
    wrong: set[AspectKey] = field(default_factory=set)  # of edge sets and of series
    rewrites: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True, slots=True)
class _Seen:
    rows: list[Any]  # targets or points
    is_right: bool
    run_ids: frozenset[str] = frozenset()  # of the points that the file itself wrote


def index_topics(expected: Expected) -> Sequence[Topic]:
    """Those that a file passes through."""
    return TOPICS if expected.series else ("mcp", "mcl")


class IndexReader:
    """The expected edge sets and series. After a replay, the points must also have been written again."""

    def __init__(
        self,
        gms: GmsClient,
        expected: Expected,
        batching: bool,
        before_replay: Mapping[AspectKey, frozenset[str]],
    ) -> None:
        self._gms, self._edges, self._series, self._batching = gms, expected.edges, expected.series, batching
        self._earlier_run_ids = before_replay
        self.topics = index_topics(expected)
        self.keys = [*self._edges, *self._series]

    def batches(self, keys: Sequence[AspectKey]) -> Iterable[Sequence[AspectKey]]:
        """One entity's edge sets go together, unless a second decoding of its URN would make it another's."""
        batches: dict[object, list[AspectKey]] = {}
        for key in keys:
            together = self._batching and key in self._edges and not {"%", "+"} & set(key[0])
            batches.setdefault(key[0] if together else key, []).append(key)
        return batches.values()

    def read(self, batch: Sequence[AspectKey]) -> dict[AspectKey, _Seen]:
        """A batch can only confirm. Whatever it does not, the specification's own request decides."""
        confirmed = self._confirmed(batch) if len(batch) > 1 else {}
        return {key: confirmed.get(key) or self._read_one(key) for key in batch}

    def reading(self, watched: Watched[AspectKey, _Seen], log: Callable[[], str]) -> IndexReading:
        rows = {key: watched.seen[key].rows for key in self._edges}
        points = {key: watched.seen[key].rows for key in self._series}
        run_ids = {key: watched.seen[key].run_ids for key in self._series}
        findings: list[Finding] = []
        for key in watched.pending:
            if key in rows:
                findings += _edge_findings(self._edges[key], rows[key], watched.effort)
            else:
                is_replayed = self._is_replayed(key, run_ids[key])
                findings += _point_findings(self._series[key], points[key], is_replayed, watched.effort)
        if absent := [found for found in findings if found.observed == "absent"]:
            findings[:0] = explain_unindexed(absent[0].code, log())
        rewrites = sum((self._series[key].compare(points[key]).rewrites for key in points), Counter[str]())
        return IndexReading(rows, points, run_ids, watched.blamed(findings), set(watched.pending), rewrites)

    def _confirmed(self, keys: Sequence[AspectKey]) -> dict[AspectKey, _Seen]:
        with suppress(GateError, Unavailable):
            related = self._gms.related(keys[0][0], [relationship for _, relationship in keys])
            right = [key for key in keys if self._edges[key].compare(related[key[1]]).matches]
            return {key: _Seen(related[key[1]], True) for key in right}
        return {}

    def _read_one(self, key: AspectKey) -> _Seen:
        urn, name = key
        try:
            if edges := self._edges.get(key):
                targets = self._gms.targets(urn, name)
                return _Seen(targets, edges.compare(targets).matches)
            return self._read_series(self._series[key])
        except GateError as error:
            raise about(error, urn) from None

    def _read_series(self, series: ExpectedSeries) -> _Seen:
        stored = self._gms.stored_points(series.urn, series.entity_type, series.name)
        points = [point.value for point in stored]
        own = compress(stored, series.own_among(points))
        run_ids = frozenset(point.run_id for point in own if point.run_id and point.run_id != NO_RUN_ID)
        is_replayed = self._is_replayed((series.urn, series.name), run_ids)
        return _Seen(points, is_replayed and not series.compare(points).differences, run_ids)

    def _is_replayed(self, key: AspectKey, run_ids: frozenset[str]) -> bool:
        """False only if a point still carries a run id that it had before the replay."""
        return run_ids.isdisjoint(self._earlier_run_ids.get(key, ()))


def _edge_findings(expected: ExpectedEdges, rows: list[str], effort: str) -> Iterator[Finding]:
    outcome = expected.compare(rows)
    kinds = [
        (Code.EDGE_MISSING, outcome.missing, "is still missing"),
        (Code.EDGE_EXTRA, outcome.extra, "that the file does not state is still there"),
        (Code.EDGE_DUPLICATE, outcome.duplicated, "is still there more than once"),
    ]
    for code, targets, words in kinds:
        for target in targets:
            yield (code if expected.required else Code.RELATIONSHIP_DIFFERS).finding(
                f"a {expected.type} edge {words} after {effort}",
                urn=expected.source,
                expected="absent" if code is Code.EDGE_EXTRA else target,
                observed="absent" if code is Code.EDGE_MISSING else target,
            )


def _point_findings(
    expected: ExpectedSeries, points: list[dict[str, Any]], is_replayed: bool, effort: str
) -> Iterator[Finding]:
    where = {"record": expected.record, "urn": expected.urn, "aspect": expected.name}
    for difference in expected.compare(points).differences:
        message = f"the stored points still differ after {effort}"
        yield Code.POINT_DIFFERS.finding(message, **where, **difference.details)
    if not is_replayed:
        message = f"after {effort} a point still carries the first ingestion's run id"
        yield Code.REPLAY_UNPROCESSED.finding(message, **where)
