"""Gathers what is wrong with an ingestion: faults, doubts, losses, what its replay does, and advice."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

from gate.checks.advice import advise
from gate.checks.losses import refusals
from gate.checks.losses.ingestion import MAX_POINTS, Ingestion, Slot, writes_of
from gate.checks.losses.losses import Loss, losses, replay_losses, stored_losses, stored_whole
from gate.checks.losses.sources import Sources, located
from gate.findings import Code, LimitedFindings
from gate.model.schema.proposal import Proposal
from gate.model.server.faults import Fault, Reach
from gate.model.server.store import Store
from gate.values import AspectKey


class Judge:
    """A write that has a fault gets no second finding for what follows from it."""

    def __init__(self, ingestion: Ingestion, sources: Sources, tally: LimitedFindings) -> None:
        self._ingestion, self._sources, self._tally = ingestion, sources, tally
        self._explained: set[AspectKey] = set()  # aspects whose value a fault has changed already
        self._changed: set[AspectKey] = set()  # aspects that are not stored as they are stated
        self._overwriting: set[Proposal] = set()

    def file(self, replay: Ingestion) -> None:
        first = self._ingestion
        again = list(refusals.new_on_replay(first, replay))
        self._explain(first.faults)
        failing_again = {fault.culprit for fault in again}
        for slot in first.eventful_slots():
            self._doubt(slot, failing_again)
            self._lose(slot, losses(slot, first))
        left_to_timing = {fault.culprit for fault in first.faults if not fault.certain}
        self._explained.update((write.urn, write.aspect) for write in failing_again | left_to_timing)
        for slot in first.slots_of(replay.proposals):
            if slot.key not in self._changed and not first.refuses_any(slot.writes):
                self._lose(slot, replay_losses(slot, first, replay))
        self._refuse([*refusals.worth_telling(first, self._overwriting), *again])

    def push(self, informed: Container[Proposal], in_sequence: Container[int]) -> None:
        ingestion = self._ingestion
        self._explain(ingestion.faults)
        for slot in ingestion.eventful_slots():
            if not slot.is_series:
                slot.taken = _since_last_read(slot, informed)
            self._lose(slot, _lenient_in_sequence(losses(slot, ingestion), in_sequence))
            if patches := _patches_of_stored_value(slot):
                self._lose(slot, stored_losses(patches))
        faults = list(refusals.worth_telling(ingestion, self._overwriting))
        self._refuse(_without_replay(faults, ingestion.server.store))

    def advise(self) -> list[str]:
        """Returns the targets of lineage edges that nothing defines."""
        ingestion = self._ingestion
        proposals = ingestion.proposals
        if ingestion.dropped:
            proposals = [proposal for proposal in proposals if proposal not in ingestion.dropped]
        advice = advise(ingestion.server.store, proposals, ingestion.schema)
        told = {(fault.culprit.record, fault.code, fault.path) for fault in ingestion.faults}
        for finding in advice.findings:
            if (finding.record, finding.code, finding.path) not in told:
                self._tally.add(finding)
        return sorted(advice.undefined_targets)

    def _explain(self, faults: Iterable[Fault]) -> None:
        """Only an error may stand for a loss on its aspect. A warning would let the loss pass."""
        culprits = (each.culprit for each in faults if each.reach is Reach.PART and each.severity == "error")
        self._explained.update((culprit.urn, culprit.aspect) for culprit in culprits)

    def _refuse(self, faults: Iterable[Fault]) -> None:
        refusals.report(faults, self._ingestion.schema, self._sources, self._tally)

    def _doubt(self, slot: Slot, refused: Container[Proposal]) -> None:
        doubts = slot.doubts
        if slot.is_series and not self._ingestion.can_be_read(slot):
            too_many = (
                f"over {MAX_POINTS:,} points of the series share one time, and no more can be read back"
            )
            doubts = {slot.writes[-1]: too_many}
        for write, doubt in doubts.items():
            if write in refused:
                continue
            if self._tally.is_full(Code.UNVERIFIABLE):
                self._tally.omit(Code.UNVERIFIABLE)
            else:
                self._tally.add(located(Code.UNVERIFIABLE.finding(doubt), write))

    def _lose(self, slot: Slot, found: Iterable[Loss]) -> None:
        for loss in found:
            if loss.code is Code.OVERWRITTEN:
                if loss.severity == "error":
                    self._overwriting.add(loss.write)
            elif slot.key in self._explained:
                continue
            else:
                self._changed.add(slot.key)
            if self._tally.is_full(loss.code, loss.severity):
                self._tally.omit(loss.code, loss.severity)
            else:
                self._tally.add(loss.finding(self._sources))


def _since_last_read(slot: Slot, informed: Container[Proposal]) -> list[Proposal]:
    """The writes that took effect, back to a deletion or to one whose sender knew what it replaces."""
    if not slot.row or slot.row.writer not in slot.writes:  # deleted, or changed by the server since
        return []
    stored = set(writes_of(slot.row))
    taken = [write for write in slot.writes if write in stored]
    return taken[max((index for index, write in enumerate(taken) if write in informed), default=0) :]


def _patches_of_stored_value(slot: Slot) -> Slot | None:
    """The patches with which a push ends, and the value that they met, unless that is judged as a claim."""
    if not slot.row or not slot.taken or any(write.change_type != "PATCH" for write in slot.taken):
        return None
    own = set(slot.writes)
    patches: list[Proposal] = []  # from the last to the first
    for version in slot.row.history():
        if version.writer not in own or version.proposal.change_type != "PATCH":
            return replace(slot, taken=patches[::-1], before=version)
        patches += [version.proposal, *reversed(version.batched_patches)]
    return None


def _lenient_in_sequence(found: Iterable[Loss], in_sequence: Container[int]) -> Iterator[Loss]:
    """A call that waits for the one before it may well mean to replace its value."""
    for loss in found:
        may_be_meant = loss.is_replacement and loss.write.record in in_sequence
        yield loss._replace(severity="warning") if may_be_meant else loss


def _without_replay(faults: list[Fault], store: Store) -> list[Fault]:
    """A push is sent once, so what the server keeps now and only a replay would lose is a warning."""

    def is_partial_loss(fault: Fault) -> bool:
        return fault.reach is Reach.PART and fault.code is Code.VALUE_LOST

    kept = set(stored_whole({fault.culprit for fault in faults if is_partial_loss(fault)}, store))
    return [
        replace(fault, warning_only=True) if fault.culprit in kept and is_partial_loss(fault) else fault
        for fault in faults
    ]
