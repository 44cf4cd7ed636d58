"""Sorts the model's findings about a push into those that a read-back can confirm or refute, and the rest."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from gate.checks.losses.analysis import analyse_push
from gate.checks.losses.lost_values import PATCH_MERGES
from gate.checks.losses.other_releases import holds_on_any_release
from gate.findings import Code, Finding
from gate.model.schema.proposal import Proposal
from gate.model.server.faults import Fault, Reach
from gate.run.real.replay import FailedWrite, PushReplay


@dataclass(eq=False)
class Prediction:
    """An error of the model's, which says that DataHub has lost some acknowledged writes or parts of them."""

    finding: Finding
    culprit: Proposal
    # The lost writes, in groups. Many faults share one batch, so each is kept as the model's own sequence.
    groups: list[Sequence[Proposal]] = field(default_factory=list)


class Predictions:
    """The findings that `serve` would give for the same push."""

    def __init__(self, replay: PushReplay) -> None:
        self._replay = replay
        self.losses: list[Prediction] = []
        self.certain: list[Finding] = []  # refusals by the server, and what no read-back can see
        traffic = replay.model.traffic
        self._faults_by_write: dict[Proposal, list[Fault]] = {}
        self._invalid_entities: dict[tuple[str, Code], list[Proposal]] = {}
        for fault in traffic.faults:
            self._faults_by_write.setdefault(fault.culprit, []).append(fault)
            if fault.reach is Reach.SKIPPED:  # One finding stands for all the writes to an invalid URN.
                self._invalid_entities.setdefault((fault.culprit.urn, fault.code), []).append(fault.culprit)
        self._sort_findings()
        self.losses += [Prediction(finding, lost[-1], [lost]) for finding, lost in replay.collateral if lost]
        self.predicted = {write for group in self._list_groups() for write in group}
        # The model's value of an aspect says nothing about the server's if any of these wrote it.
        self.doubted = (
            self.predicted | replay.unmodelled_writes | {fault.culprit for fault in replay.overruled}
        )

    def find_about(self, writes: Collection[Proposal]) -> list[Prediction]:
        """Return the predictions that any of these writes is lost."""
        groups = {id(group) for group in self._list_groups() if any(write in writes for write in group)}
        return [loss for loss in self.losses if any(id(group) in groups for group in loss.groups)]

    def _list_groups(self) -> Iterator[Sequence[Proposal]]:
        """Yield each distinct group of lost writes once."""
        yield from {id(group): group for loss in self.losses for group in loss.groups}.values()

    def _sort_findings(self) -> None:
        """Analyse the push, and add each finding to `losses` or to `certain`, or drop it."""
        replay = self._replay
        traffic = replay.model.traffic
        failures = replay.failures
        self.certain += [failure.finding for failure in failures if not _is_explained(failure)]
        if replay.rules_apply:
            self.certain += dict.fromkeys(traffic.mishaps)
        if not traffic.proposals:
            return
        refused = {write: failure for failure in failures for write in failure.writes}
        findings = analyse_push(
            traffic.proposals,
            traffic.faults,
            replay.model.gms,
            after_read=traffic.intended_overwrites,
            in_sequence=traffic.sequential_overwrites,
        )
        for finding in findings:
            write = None if finding.record is None else traffic.proposals[finding.record]
            if write is None:
                self.certain.append(finding)
            elif write in refused:
                if refused[write].faults:
                    self.certain.append(finding)
            else:
                self._sort_finding(finding, write)

    def _sort_finding(self, finding: Finding, write: Proposal) -> None:
        """Sort a finding about an acknowledged write."""
        faults = [
            fault for fault in self._faults_by_write.get(write, ()) if fault.severity == finding.severity
        ]
        if write.change_type != "PATCH":  # A patch's fault may be reported under another code.
            faults = [fault for fault in faults if fault.code is finding.code]
        if finding.code is Code.OVERWRITTEN:
            is_caused_by_server = PATCH_MERGES in finding.message
        else:
            is_caused_by_server = bool(faults) or finding.code is Code.VALUE_LOST
        if not is_caused_by_server:  # It is advice, or the client overwrote its own write.
            self.certain.append(finding)
        elif finding.severity == "error" and not any(map(self._is_invisible, faults)):
            groups = [[write], *(fault.lost_with for fault in faults if fault.lost_with)]
            if writes_to_entity := self._invalid_entities.get((write.urn, finding.code)):
                groups.append(writes_to_entity)
            self.losses.append(Prediction(finding, write, groups))
        elif self._replay.rules_apply or any(map(holds_on_any_release, faults)):
            self.certain.append(finding)

    def _is_invisible(self, fault: Fault) -> bool:
        """Return whether a read-back would pass whether or not the server has this fault."""
        aspect = self._replay.schema.aspects.get(fault.culprit.aspect)
        is_point = aspect is not None and aspect.timeseries
        if fault.code is Code.UNKNOWN_FIELD:  # Only a whole versioned value is compared field by field.
            return is_point or fault.culprit.change_type == "PATCH"
        return fault.reach is Reach.INDEX and not is_point  # It is lost to the search.


def _is_explained(failure: FailedWrite) -> bool:
    """Return whether the model's faults account for all that a refused request has lost.

    A fault that costs its own write nothing, as when the value is stored already, does not for the others.
    """
    has_error = any(fault.severity == "error" and not fault.already_stored for fault in failure.faults)
    return has_error or (bool(failure.faults) and len(failure.writes) == 1)
