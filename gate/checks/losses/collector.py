"""Gathers the findings of one ingestion: faults, unverifiable writes, lost values and advice."""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace

from gate.checks.advice import advise
from gate.checks.losses.fault_findings import find_replay_faults, report_faults, select_faults_to_report
from gate.checks.losses.ingestion import MAX_POINTS, Ingestion, WrittenAspect, applied_writes
from gate.checks.losses.lost_values import (
    Loss,
    find_fully_stored_writes,
    find_losses,
    find_losses_of_stored_value,
    find_replay_losses,
)
from gate.checks.losses.sources import SourceFiles, at_proposal
from gate.finding_policy import LimitedFindings
from gate.findings import Code
from gate.model.schema.proposal import Proposal
from gate.model.server.faults import Fault, Reach
from gate.model.server.store import Store
from gate.values import AspectKey


class FindingCollector:
    """Adds an ingestion's findings to `findings`. A fault gets no second finding for its consequences."""

    def __init__(self, ingestion: Ingestion, sources: SourceFiles, findings: LimitedFindings) -> None:
        self._ingestion = ingestion
        self._sources = sources
        self._findings = findings
        # The aspects whose lost values a fault accounts for. Only an error may stand for such a loss,
        # since a warning would let the loss pass.
        self._explained_by_fault = {
            (fault.culprit.urn, fault.culprit.aspect)
            for fault in ingestion.faults
            if fault.reach is Reach.PART and fault.severity == "error"
        }
        self._not_stored_as_stated: set[AspectKey] = set()
        self._overwriting_writes: set[Proposal] = set()  # those that have an `overwritten` error

    def collect_for_files(self, replay: Ingestion) -> None:
        """Add findings for the writes in metadata files that are refused, lost or unverifiable.

        `replay` is the second ingestion of the same files. What only it refuses or changes is reported too.
        """
        first = self._ingestion
        replay_faults = list(find_replay_faults(first, replay))
        failing_on_replay = {fault.culprit for fault in replay_faults}
        for written in first.aspects_to_inspect():
            self._add_unverifiable(written, except_for=failing_on_replay)
            self._add_losses(written, find_losses(written, first))
        decided_by_timing = {fault.culprit for fault in first.faults if not fault.certain}
        for write in failing_on_replay | decided_by_timing:
            self._explained_by_fault.add((write.urn, write.aspect))
        for written in first.group_by_aspect(replay.proposals):
            if written.key not in self._not_stored_as_stated and not first.refuses_any(written.writes):
                self._add_losses(written, find_replay_losses(written, first, replay))
        self._add_faults([*select_faults_to_report(first, self._overwriting_writes), *replay_faults])

    def collect_for_any_release(self, holds: Callable[[Fault], bool]) -> None:
        """Add findings for the writes that replace the file's own values, and for the faults that `holds`."""
        ingestion = self._ingestion
        for written in ingestion.aspects_to_inspect():
            self._add_losses(
                written, (loss for loss in find_losses(written, ingestion) if loss.is_replacement)
            )
        self._add_faults(filter(holds, ingestion.faults))

    def collect_for_push(self, after_read: Container[Proposal], in_sequence: Container[int]) -> None:
        """Add findings for the writes that a client sent over HTTP and the server refused or lost.

        The writes in `after_read` followed a read of their aspect, so what they leave out is no loss. The
        records in `in_sequence` waited for the write before them, so replacing its value is only a warning.
        """
        ingestion = self._ingestion
        for written in ingestion.aspects_to_inspect():
            if not written.is_series:
                written.accepted = _writes_since_last_read(written, after_read)
            losses = find_losses(written, ingestion)
            self._add_losses(written, _downgrade_sequential_replacements(losses, in_sequence))
            if patched := _narrow_to_final_patches(written):
                self._add_losses(written, find_losses_of_stored_value(patched))
        faults = list(select_faults_to_report(ingestion, self._overwriting_writes))
        self._add_faults(_downgrade_replay_only_losses(faults, ingestion.server.store))

    def collect_advice(self) -> list[str]:
        """Add warnings about metadata that DataHub accepts, but that is probably a mistake.

        Return the sorted URNs of the lineage targets that neither the producer nor the catalog defines.
        """
        ingestion = self._ingestion
        proposals = ingestion.proposals
        if ingestion.dropped:
            proposals = [proposal for proposal in proposals if proposal not in ingestion.dropped]
        advice = advise(ingestion.server.store, proposals, ingestion.schema)
        reported = {(fault.culprit.record, fault.code, fault.path) for fault in ingestion.faults}
        for finding in advice.findings:
            if (finding.record, finding.code, finding.path) not in reported:
                self._findings.add(finding)
        return sorted(advice.undefined_targets)

    def _add_faults(self, faults: Iterable[Fault]) -> None:
        """Add one finding for each distinct cause among the model's faults."""
        report_faults(faults, self._ingestion.schema, self._sources, self._findings)

    def _add_unverifiable(self, written: WrittenAspect, except_for: Container[Proposal]) -> None:
        """Add a finding for each write to the aspect whose result no read-back can verify."""
        reasons = written.unverifiable
        if written.is_series and not self._ingestion.is_series_readable(written):
            reason = f"over {MAX_POINTS:,} points of the series share one time, and no more can be read back"
            reasons = {written.writes[-1]: reason}
        for write, reason in reasons.items():
            if write in except_for:
                continue
            if self._findings.is_full(Code.UNVERIFIABLE):
                self._findings.omit(Code.UNVERIFIABLE)
            else:
                self._findings.add(at_proposal(Code.UNVERIFIABLE.finding(reason), write))

    def _add_losses(self, written: WrittenAspect, losses: Iterable[Loss]) -> None:
        """Add a finding for each loss in one aspect, unless a fault accounts for that loss already."""
        for loss in losses:
            if loss.code is Code.OVERWRITTEN:
                if loss.severity == "error":
                    self._overwriting_writes.add(loss.write)
            elif written.key in self._explained_by_fault:
                continue
            else:
                self._not_stored_as_stated.add(written.key)
            if self._findings.is_full(loss.code, loss.severity):
                self._findings.omit(loss.code, loss.severity)
            else:
                self._findings.add(loss.to_finding(self._sources))


def _writes_since_last_read(written: WrittenAspect, after_read: Container[Proposal]) -> list[Proposal]:
    """Return the pushed writes that took effect on an aspect, since the client last read it.

    The list starts at the last write in `after_read`, which holds those sent after a read, or else at the
    first. Writes from before a deletion are left out. There are none if the aspect was deleted in the end, or
    if the server has changed it since.
    """
    if not written.row or written.row.writer not in written.writes:
        return []
    applied = set(applied_writes(written.row))
    writes = [write for write in written.writes if write in applied]
    start = max((index for index, write in enumerate(writes) if write in after_read), default=0)
    return writes[start:]


def _narrow_to_final_patches(written: WrittenAspect) -> WrittenAspect | None:
    """Return a copy of `written` that has only the pushed patches which were applied last.

    Its `row_before` is the stored version that those patches started from. Return None if there is no such
    version, or if an accepted write sent the whole aspect, since `find_losses` covers that.
    """
    if not written.row or not written.accepted:
        return None
    if any(write.change_type != "PATCH" for write in written.accepted):
        return None
    pushed = set(written.writes)
    patches: list[Proposal] = []  # from the last to the first
    for version in written.row.history():
        if version.writer not in pushed or version.proposal.change_type != "PATCH":
            return replace(written, accepted=patches[::-1], row_before=version)
        patches += [version.proposal, *reversed(version.batched_patches)]
    return None


def _downgrade_sequential_replacements(losses: Iterable[Loss], in_sequence: Container[int]) -> Iterator[Loss]:
    """Yield the losses, turning into warnings the overwrites that the client may have meant.

    Those are the ones whose record is in `in_sequence`: it was sent after the earlier write was stored.
    """
    for loss in losses:
        may_be_meant = loss.is_replacement and loss.write.record in in_sequence
        yield loss._replace(severity="warning") if may_be_meant else loss


def _downgrade_replay_only_losses(faults: list[Fault], store: Store) -> list[Fault]:
    """Return the faults, with a partial `value-lost` made a warning if its write was stored whole.

    Only a second ingestion would lose that part. A push is sent once, so the loss need never happen.
    """

    def is_partial_loss(fault: Fault) -> bool:
        return fault.reach is Reach.PART and fault.code is Code.VALUE_LOST

    culprits = {fault.culprit for fault in faults if is_partial_loss(fault)}
    kept = set(find_fully_stored_writes(culprits, store))
    return [
        replace(fault, warning_only=True) if fault.culprit in kept and is_partial_loss(fault) else fault
        for fault in faults
    ]
