"""Reads a push back from the real server, and settles each difference between that and the model."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

from gate.checks.losses.expected import Expected, ExpectedEdges, RewriteFilter, normalise
from gate.checks.losses.rewrites import without_server_stamps
from gate.findings import Code, Finding
from gate.model.schema.proposal import Proposal
from gate.model.server.faults import Reach
from gate.model.server.store import Value
from gate.run.readback.aspects import AspectReading
from gate.run.readback.index import IndexReading
from gate.run.real.disagreements import PushDisagreement
from gate.run.real.expectations import Forecaster
from gate.run.real.ledger import list_writes
from gate.run.real.predictions import Prediction, Predictions
from gate.run.real.reading import ServerReader
from gate.run.real.replay import PushReplay
from gate.step import Step
from gate.text import compact
from gate.values import AspectKey

_UNDONE = (
    "an earlier asynchronous write may have been applied after the synchronous one. "
    "Wait until the first is stored, or send both in the same way"
)


@dataclass(frozen=True)
class PushReading:
    """What one read-back expected and what it found, preloads included. Its values may be secret."""

    expected: Expected
    aspects: AspectReading
    index: IndexReading
    verified: set[AspectKey]  # the aspects and series that are as they must be
    unverified: set[AspectKey]  # those of which the read-back can say nothing
    unforeseeable: dict[AspectKey, Value]  # the values of those that only interpreted writes have changed


class PushVerification:
    """One read-back of all that a replay holds. Call `run`, and then read the attributes."""

    def __init__(self, replay: PushReplay, reader: ServerReader) -> None:
        self._replay = replay
        self._reader = reader
        self._predictions = Predictions(replay)
        self._forecaster = Forecaster(replay, self._predictions.doubted)
        self.expectations = self._forecaster.expectations
        self.findings: list[Finding] = []
        self.disagreements: list[PushDisagreement] = []
        self.verified: set[AspectKey] = set()  # the aspects and series that are as they must be
        self.raced: set[AspectKey] = set()  # those that differ in a way that timing may explain
        self._foreseen: set[Proposal] = set()  # the writes to aspects that are wrong just as in the model
        # Those that are right with or without the write that the model loses, which refutes nothing.
        self._lost_without_trace: set[AspectKey] = set()
        self._unforeseen: list[tuple[AspectKey, list[Finding], Any]] = []  # each with what was read

    def run(self, step: Step) -> PushReading:
        """Read everything back. The consumers must have been drained."""
        aspects = self._verify_aspects(step)
        self._verify_deletions(step)
        in_index, index = self._verify_index(step)
        self._settle_predictions()
        self.findings.sort(key=lambda finding: (finding.record or 0, finding.severity != "error"))
        expected = replace(in_index, aspects=self.expectations.aspects)
        unverified = self.expectations.unverifiable | self.raced
        return PushReading(
            expected, aspects, index, self.verified, unverified, self._read_unforeseeable(step)
        )

    def list_effective_writes(self, keys: Iterable[AspectKey]) -> set[Proposal]:
        """Return the writes that decide the values of these aspects."""
        return {write for key in keys for write in list_writes(self.expectations.effective[key])}

    def _verify_aspects(self, step: Step) -> AspectReading:
        """Compare the versioned aspects with what was stated."""
        reading = self._reader.read_aspects(self.expectations.aspects, step)
        self.verified |= self.expectations.aspects.keys() - reading.wrong
        for key in filter(self._is_predicted, self.verified):
            if self._is_as_modelled(key, reading.stored[key].value):
                self._lost_without_trace.add(key)
        for key, findings in _group_by_aspect(reading.findings).items():
            stored = reading.stored[key].value if key in reading.stored else None
            row = self._replay.model.gms.store.row(*key)
            is_as_modelled = self._is_as_modelled(key, stored)
            if is_as_modelled and self._is_predicted(key) and findings[0].code is not Code.WRITE_LATE:
                self._foreseen |= self.list_effective_writes([key])
            elif is_as_modelled and row and not row.from_producer and row.earlier:
                self.verified.add(key)  # Another write made the server change it, as the client meant it to.
            elif self._forecaster.is_decided_by_timing(key, stored):
                self.raced.add(key)
            elif self._forecaster.is_undone_by_queued_write(key, stored):
                self.findings += [replace(found, message=f"{found.message}; {_UNDONE}") for found in findings]
            else:
                self._add_loss(key, findings, stored, is_as_modelled=is_as_modelled)
        return reading

    def _read_unforeseeable(self, step: Step) -> dict[AspectKey, Value]:
        """Return the stored values of which nothing can be expected, except that a second run keeps them."""
        keys = self.expectations.unforeseeable
        stored = self._reader.read_entities({urn for urn, _ in keys}, step)
        return {key: stored[key] for key in keys & stored.keys()}

    def _verify_deletions(self, step: Step) -> None:
        """Check that the hard-deleted aspects are gone."""
        absent = self.expectations.absent
        stored = self._reader.read_entities({urn for urn, _ in absent}, step)
        self.verified |= absent - stored.keys()
        for key in sorted(absent & stored.keys()):
            if self._forecaster.is_decided_by_timing(key, stored[key]):
                self.raced.add(key)
                continue
            finding = Code.ASPECT_DIFFERS.finding(
                "it was hard-deleted, and is still stored",
                urn=key[0],
                aspect=key[1],
                path="$",
                expected="absent",
                observed=compact(stored[key]),
                cure="Find the write that follows the deletion, or read the GMS log.",
            )
            self._add_loss(key, [finding], stored[key], is_as_modelled=False)

    def _verify_index(self, step: Step) -> tuple[Expected, IndexReading]:
        """Compare the timeseries points, and the edges of the aspects that are stored as they must be."""
        expected = Expected(
            series=self.expectations.series, edges=self._forecaster.forecast_edges(self.verified)
        )
        if self._may_be_right_only_for_now(expected):
            self._reader.wait_for_refresh()
        reading = self._reader.read_index(expected, step)
        self.verified |= expected.series.keys() - reading.wrong
        for key in filter(self._is_predicted, expected.series.keys() - reading.wrong):
            if self._are_points_as_modelled(key, reading.points[key]):
                self._lost_without_trace.add(key)
        about_points = _group_by_aspect(finding for finding in reading.findings if finding.aspect)
        for key, findings in about_points.items():
            self._settle_series(key, findings, reading.points[key])
        self._settle_edges(expected, reading)
        return expected, reading

    def _may_be_right_only_for_now(self, expected: Expected) -> bool:
        """Return whether the index could look right although a change that it does not show yet is wrong.

        An edge or a point that is seen proves its write. One that is not seen proves no deletion, and where
        the model loses a stated edge to a later write, the edge may be seen just before it goes.
        """
        if self._replay.ledger.deleted_points:
            return True
        if self.expectations.absent and expected.edges:
            return True
        return any(
            edges.compare(self._list_modelled_targets(edges)).missing for edges in expected.edges.values()
        )

    def _settle_series(self, key: AspectKey, findings: list[Finding], stored: list[Any]) -> None:
        """Decide what a series that differs from the stated points stands for."""
        is_as_modelled = self._are_points_as_modelled(key, stored)
        if is_as_modelled and self._is_predicted(key) and findings[0].code is not Code.WRITE_LATE:
            self._foreseen |= self.list_effective_writes([key])
        elif self._forecaster.are_points_decided_by_timing(key, stored):
            self.raced.add(key)
        else:
            self._add_loss(key, findings, stored, is_as_modelled=is_as_modelled)

    def _settle_edges(self, expected: Expected, reading: IndexReading) -> None:
        """Report the wrong edge sets, except those that the model's error about indexing accounts for."""
        unindexed = {
            fault.culprit.urn
            for fault in self._replay.model.traffic.faults
            if fault.reach is Reach.INDEX and fault.severity == "error" and self._replay.rules_apply
        }
        unexplained = set()
        for key in sorted(reading.wrong & expected.edges.keys()):
            modelled = sorted(self._list_modelled_targets(expected.edges[key]))
            stored = sorted(reading.targets[key])
            if stored != modelled or key[0] not in unindexed:
                unexplained.add(key[0])
            if stored != modelled and not any(
                found.code is Code.WRITE_LATE for found in reading.findings[:1]
            ):
                self.disagreements.append(PushDisagreement("edges-differ", *key, [], modelled, stored))
        for finding in reading.findings:
            is_of_log = finding.urn is None and (unexplained or self._unforeseen)
            if finding.aspect is None and (finding.urn in unexplained or is_of_log):
                self.findings.append(finding)

    def _add_loss(
        self, key: AspectKey, findings: list[Finding], stored: Any, *, is_as_modelled: bool
    ) -> None:
        """Report the read-back's own findings about an aspect, for which the model has no cause."""
        file = self.expectations.effective[key][-1].arrival.file if self.expectations.effective[key] else None
        self.findings += [replace(found, file=file, record=None) if file else found for found in findings]
        if not is_as_modelled and findings[0].code is not Code.WRITE_LATE:
            self._unforeseen.append((key, findings, stored))

    def _settle_predictions(self) -> None:
        """Report the model's findings that are confirmed or cannot be refuted, and the disagreements."""
        replay = self._replay
        predictions = self._predictions
        confirmed = set(predictions.find_about(self._foreseen))
        kept = self.list_effective_writes(self.verified - self._lost_without_trace)
        refuted = [loss for loss in predictions.find_about(kept) if loss not in confirmed]
        # The model knows nothing of what an uninterpreted write has stored, such as a definition.
        is_model_complete = replay.rules_apply and replay.uninterpreted.first is None
        reported = set(confirmed)
        if is_model_complete:
            unread = self.list_effective_writes(self.expectations.unverifiable | self.raced)
            unread.update(self._forecaster.list_underlying_writes())
            reported |= set(predictions.find_about(unread)).difference(refuted)
            # A whole value that is stored all the same has lost nothing. What a patch meant is less sure.
            traceless = self.list_effective_writes(self._lost_without_trace)
            patches = {write for write in traceless if write.change_type == "PATCH"}
            reported.update(loss for loss in predictions.losses if loss.culprit in patches)
        causes = [loss.finding for loss in predictions.losses if loss in reported]
        self.findings = [*predictions.certain, *causes, *self.findings]

        # A real batch is one Kafka poll, so a fault that the model knows may take other requests with it.
        if not any(len(group) > 1 for loss in confirmed for group in loss.groups):
            for key, findings, stored in self._unforeseen:
                self._add_disagreement("server-lost", key, stored, findings[0])
        if is_model_complete:
            self._list_refuted(refuted, kept)

    def _list_refuted(self, refuted: Collection[Prediction], kept: Collection[Proposal]) -> None:
        """Add a disagreement for each write that only one of the model and the server refuses or loses."""
        overruled = [fault.finding() for fault in self._replay.overruled if fault.culprit in kept]
        for finding in (*(loss.finding for loss in refuted), *overruled):
            self._add_disagreement("server-kept", (finding.urn or "", finding.aspect or ""), None, finding)
        for failure in self._replay.failures:
            if failure.writes and not failure.faults and failure.status in (400, 422):
                key = failure.writes[0].urn, failure.writes[0].aspect
                self.disagreements.append(
                    PushDisagreement("server-refused", *key, failure.writes, finding=failure.finding)
                )

    def _add_disagreement(self, kind: Any, key: AspectKey, stored: Any, finding: Finding) -> None:
        """Add a disagreement about one aspect, with all its writes and the model's value."""
        model = self._replay.model
        writes = list_writes(self._replay.ledger.entities.get(key[0], {}).get(key[1], ()))
        modelled = (
            model.get_value(key) or [point.value for point in model.gms.timeseries.points(*key)] or None
        )
        self.disagreements.append(PushDisagreement(kind, *key, writes, modelled, stored, finding))

    def _is_predicted(self, key: AspectKey) -> bool:
        """Return whether the model has an error about the loss of a write that decides this aspect."""
        return not self._predictions.predicted.isdisjoint(list_writes(self.expectations.effective[key]))

    def _is_as_modelled(self, key: AspectKey, stored: Value | None) -> bool:
        """Return whether the server has the model's value, apart from order, stamps and defaults."""
        modelled = self._replay.model.get_value(key)
        aspect = self._replay.schema.aspects.get(key[1])
        if modelled is None or stored is None or aspect is None:
            return modelled is stored
        one, other = (
            normalise(without_server_stamps(aspect, value), aspect.type) for value in (modelled, stored)
        )
        return not RewriteFilter(aspect.type).find_differences(one, other)

    def _are_points_as_modelled(self, key: AspectKey, stored: list[Any]) -> bool:
        """Return whether the server has just the model's points of a series."""
        modelled = [point.value for point in self._replay.model.gms.timeseries.points(*key)]
        return not replace(self.expectations.series[key], points=modelled).compare(stored).differences

    def _list_modelled_targets(self, edges: ExpectedEdges) -> list[str]:
        """Return the targets that the model's graph has in an edge set."""
        return [edge.target for edge in self._replay.model.gms.graph.outgoing(edges.source, [edges.type])]


def _group_by_aspect(findings: Iterable[Finding]) -> dict[AspectKey, list[Finding]]:
    """Group the read-back's findings by the aspect that they are about."""
    grouped: dict[AspectKey, list[Finding]] = {}
    for finding in findings:
        grouped.setdefault((finding.urn or "", finding.aspect or ""), []).append(finding)
    return grouped
