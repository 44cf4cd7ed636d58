"""Reads back what lives in the search index: graph edges and timeseries points."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

from gate.checks.losses.expected import Expected, ExpectedEdges, ExpectedSeries
from gate.findings import Code, Finding, GateError
from gate.model.server.store import NO_RUN_ID
from gate.run.readback.gms import TOPICS, GmsClient, Topic
from gate.run.readback.http import Unavailable
from gate.run.readback.polling import PollState, add_urn_to_error
from gate.run.readback.server_log import find_indexer_errors
from gate.values import AspectKey


@dataclass
class IndexReading:
    """The outcome of reading a file's edge sets and series back.

    An edge set's key is its source URN and its relationship type. A series' key is its URN and aspect name.
    """

    targets: dict[AspectKey, list[str]]  # of each edge set, repeats included
    points: dict[AspectKey, list[dict[str, Any]]]  # of each series
    run_ids: dict[AspectKey, frozenset[str]]  # of those points of each series that the file itself wrote
    findings: list[Finding]
    wrong: set[AspectKey]  # the edge sets and series that are not as expected
    rewrites: Counter[str]  # the known rewrites that the server made


@dataclass(frozen=True, slots=True)
class _IndexAnswer:
    """One edge set or series as the server returned it, compared with what was expected."""

    rows: list[Any]  # the targets of an edge set, or the points of a series
    is_as_expected: bool
    run_ids: frozenset[str] = frozenset()  # of the points that the file itself wrote


def get_topics(expected: Expected) -> Sequence[Topic]:
    """Return the Kafka topics that a file's writes pass through on their way to the index."""
    return TOPICS if expected.series else ("mcp", "mcl")


class IndexReader:
    """A `PollTarget` for the expected edge sets and series.

    After a replay, `before_replay` has each series' earlier run ids, and no point of the file may keep one.
    """

    def __init__(
        self,
        gms: GmsClient,
        expected: Expected,
        batching: bool,
        before_replay: Mapping[AspectKey, frozenset[str]],
    ) -> None:
        self._gms = gms
        self._edges = expected.edges
        self._series = expected.series
        self._batching = batching
        self._run_ids_before_replay = before_replay
        self.topics = get_topics(expected)
        self.keys = [*self._edges, *self._series]

    def split_into_batches(self, keys: Sequence[AspectKey]) -> Iterable[Sequence[AspectKey]]:
        """Group the keys so that all relationship types of one URN are read together, if batching is on.

        Every other key, such as a timeseries aspect's, gets a batch of its own. A URN with `%` or `+` is
        never batched: the batch route decodes it twice, into another entity's URN.
        """
        batches: dict[object, list[AspectKey]] = {}
        for key in keys:
            urn = key[0]
            can_batch = self._batching and key in self._edges and "%" not in urn and "+" not in urn
            batches.setdefault(urn if can_batch else key, []).append(key)
        return batches.values()

    def read(self, batch: Sequence[AspectKey]) -> dict[AspectKey, _IndexAnswer]:
        """Read the edges or timeseries points of these keys from GMS, and compare each with what is expected.

        A key is a URN with a relationship type or an aspect name. Several keys are first tried in one
        request. Any that this does not show to be right is read again by itself, and that answer decides.
        """
        confirmed = self._confirm_in_one_request(batch) if len(batch) > 1 else {}
        return {key: confirmed.get(key) or self._read_edges_or_series(key) for key in batch}

    def build_reading(
        self, state: PollState[AspectKey, _IndexAnswer], get_log: Callable[[], str]
    ) -> IndexReading:
        """Return the edges and timeseries points that polling found, with a finding for each wrong one.

        `get_log` is called only if one is missing, to quote the indexer's errors from GMS's log. The findings
        become `write-late` if a Kafka consumer may not have finished.
        """
        targets = {key: state.answers[key].rows for key in self._edges}
        points = {key: state.answers[key].rows for key in self._series}
        run_ids = {key: state.answers[key].run_ids for key in self._series}
        findings: list[Finding] = []
        for key in state.pending:
            if key in targets:
                findings += _find_edge_faults(self._edges[key], targets[key], state.effort)
            else:
                is_replayed = self._is_replayed(key, run_ids[key])
                findings += _find_point_faults(self._series[key], points[key], is_replayed, state.effort)
        absences = [finding for finding in findings if finding.observed == "absent"]
        if absences:
            findings = [*find_indexer_errors(absences[0].code, get_log()), *findings]
        rewrites = Counter[str]()
        for key, series in self._series.items():
            rewrites += series.compare(points[key]).rewrites
        findings = state.mark_late_if_backlogged(findings)
        return IndexReading(targets, points, run_ids, findings, set(state.pending), rewrites)

    def _confirm_in_one_request(self, keys: Sequence[AspectKey]) -> dict[AspectKey, _IndexAnswer]:
        """Read several relationship types of one URN in one request, and return those with the right edges.

        The result is empty if the request fails.
        """
        urn = keys[0][0]
        try:
            targets_by_type = self._gms.get_targets_by_type(urn, [relationship for _, relationship in keys])
        except (GateError, Unavailable):
            return {}
        return {
            (urn, relationship): _IndexAnswer(targets, is_as_expected=True)
            for relationship, targets in targets_by_type.items()
            if self._edges[urn, relationship].compare(targets).matches
        }

    def _read_edges_or_series(self, key: AspectKey) -> _IndexAnswer:
        """Read a URN's edges of one type, or one timeseries aspect, and compare it with what is expected."""
        urn, name = key
        try:
            if key in self._edges:
                targets = self._gms.get_targets(urn, name)
                return _IndexAnswer(targets, self._edges[key].compare(targets).matches)
            return self._read_series(self._series[key])
        except GateError as error:
            raise add_urn_to_error(error, urn) from None

    def _read_series(self, series: ExpectedSeries) -> _IndexAnswer:
        """Read all points of a timeseries aspect from GMS, and compare them with the expected points.

        The result also has the run ids of the points that the metadata file wrote. After a replay, it is
        right only if none of those is from the first ingestion.
        """
        stored = self._gms.get_stored_points(series.urn, series.entity_type, series.name)
        points = [point.value for point in stored]
        written_by_file = compress(stored, series.own_among(points))
        run_ids = frozenset(
            point.run_id for point in written_by_file if point.run_id and point.run_id != NO_RUN_ID
        )
        is_replayed = self._is_replayed((series.urn, series.name), run_ids)
        return _IndexAnswer(points, is_replayed and not series.compare(points).differences, run_ids)

    def _is_replayed(self, key: AspectKey, run_ids: frozenset[str]) -> bool:
        """Return True unless a point of the series still carries a run id from before the replay."""
        return run_ids.isdisjoint(self._run_ids_before_replay.get(key, ()))


def _find_edge_faults(expected: ExpectedEdges, stored_targets: list[str], effort: str) -> Iterator[Finding]:
    """Yield a finding for each missing, extra or duplicated edge of one type from one entity.

    Each kind has a code of its own if `expected.required` is set, and otherwise all are
    `relationship-differs`.
    """
    comparison = expected.compare(stored_targets)
    faults = [
        (Code.EDGE_MISSING, comparison.missing, "is still missing"),
        (Code.EDGE_EXTRA, comparison.extra, "that the file does not state is still there"),
        (Code.EDGE_DUPLICATE, comparison.duplicated, "is still there more than once"),
    ]
    for kind, targets, words in faults:
        code = kind if expected.required else Code.RELATIONSHIP_DIFFERS
        for target in targets:
            yield code.finding(
                f"a {expected.type} edge {words} after {effort}",
                urn=expected.source,
                expected="absent" if kind is Code.EDGE_EXTRA else target,
                observed="absent" if kind is Code.EDGE_MISSING else target,
            )


def _find_point_faults(
    expected: ExpectedSeries, points: list[dict[str, Any]], is_replayed: bool, effort: str
) -> Iterator[Finding]:
    """Yield a finding for each difference between the stored and expected points of a timeseries aspect.

    Yield one more unless `is_replayed`, which says that no point still has the first ingestion's run id.
    """
    where = {"record": expected.record, "urn": expected.urn, "aspect": expected.name}
    for difference in expected.compare(points).differences:
        message = f"the stored points still differ after {effort}"
        yield Code.POINT_DIFFERS.finding(message, **where, **difference.details)
    if not is_replayed:
        message = f"after {effort} a point still carries the first ingestion's run id"
        yield Code.REPLAY_UNPROCESSED.finding(message, **where)
