"""What a sender states and the model does not hold in the end, although it refused nothing."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from gate.checks.losses.claims import Claim, as_column_pairs, still_held
from gate.checks.losses.ingestion import Ingestion, Slot
from gate.checks.losses.rewrites import before_hook, is_default, is_servers_own
from gate.checks.losses.sources import Sources, located
from gate.checks.losses.updates import STAMPS, Updates
from gate.findings import Code, Finding, Severity
from gate.model.schema.conform import conform
from gate.model.schema.finder import Finder
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect
from gate.model.server.patch.operations import format_pointer
from gate.model.server.store import Row, Store
from gate.text import compact, plural, shorten
from gate.values import ABSENT, Difference, Mismatch, Superset, find_differences, has_path, value_at

if TYPE_CHECKING:
    from gate.checks.losses.expected import ExpectedAspect

_LOSSES_NAMED = 3


class Loss(NamedTuple):
    """Reads as `{write} {does} {victim}, which {verb} {lost}`."""

    code: Code
    write: Proposal
    does: str
    lost: list[Difference]
    victim: Proposal | None = None
    severity: Severity = "error"
    verb: str = "loses"
    is_replacement: bool = False  # the write replaces the victim's value, which its sender may have meant

    def finding(self, sources: Sources) -> Finding:
        lost = [each for each in self.lost if each.expected] or self.lost  # or else what came in addition
        named, verb = lost[:_LOSSES_NAMED], self.verb if lost[0].expected else "leaves"
        listed = "; ".join(
            f"{shorten(str(each.expected or each.observed), 200)} at {each.path}" for each in named
        )
        if more := len(lost) - len(named):
            listed += f", and {plural(more, 'more value')}"
        victim = f" {sources.name(self.victim)}" if self.victim else ""
        message = f"{sources.name(self.write)} {self.does}{victim}, which {verb} {listed}"
        return located(self.code.finding(message, self.severity, **vars(named[0])), self.write)


class Kept:
    """A value of an aspect, to hold earlier statements against.

    `spelt` is the value as its sender gave it, if one whole write did.
    """

    def __init__(self, aspect: Aspect, value: Any, spelt: Any = None) -> None:
        self._aspect, self._value = aspect, value
        self._whole = Superset(before_hook(aspect.name, value, value))
        self._updates = Updates(aspect, self._whole.value, spelt)

    def lacks(self, part: Any, given: Any) -> list[Difference]:
        """What `part` states and the value does not hold. `given` is `part` as its sender spelt it."""
        if not part or part == self._value:
            return []
        return [mismatch.difference for mismatch in self._lacks(self._as_stored(part), given)]

    def beyond_updates(self, part: Any, given: Any) -> tuple[list[Difference], list[Difference]]:
        """What is lost of `part` when a changed value counts as kept, and the texts among those changed."""
        part = self._as_stored(part)
        updated = self._updates.of(part)
        lost = [
            mismatch._replace(expected=value_at(part, mismatch.steps))
            for mismatch in self._lacks(updated.value, given)
        ]
        return [each.difference for each in lost], [each.difference for each in updated.contradictions]

    def _as_stored(self, part: Any) -> Any:
        part = conform(self._aspect, part).value
        return before_hook(self._aspect.name, part, part)

    def _lacks(self, part: Any, given: Any) -> list[Mismatch]:
        """Another stamp, a blank, and a default that `given` does not spell out are no loss."""
        stamps = {id(stamp): stamp for stamp in _stamps(self._aspect).values(part)}

        def harmless(mismatch: Mismatch) -> bool:
            steps, old, new = mismatch
            if old in ("", new):
                return True
            if id(old) in stamps and isinstance(new, dict) and (new.get("time") or not old.get("time")):
                return True
            if not has_path(given, steps):
                mismatch = Mismatch(steps, old, ABSENT)
            return is_default(self._aspect.type, mismatch)

        return self._whole.lacks(part, harmless, stamps.values())


def losses(slot: Slot, ingestion: Ingestion) -> Iterator[Loss]:
    if slot.aspect is None or not slot.taken or slot.doubts:
        return
    if slot.is_series:
        yield from _collisions(slot, slot.aspect, ingestion)
    elif slot.row is None:
        yield Loss(Code.VALUE_LOST, slot.taken[-1], "is not stored", [Difference("$", "its value", None)])
    elif slot.is_patched:
        yield from _of_patches(slot, slot.aspect, slot.row)
    else:
        yield from _of_replacements(slot, slot.aspect, slot.row, ingestion)


def stored_losses(slot: Slot) -> Iterator[Loss]:
    """What was stored before the slot's patches, and is gone although none of them names it."""
    if not (slot.aspect and slot.row and slot.before) or slot.doubts:
        return
    if lost := Kept(slot.aspect, as_column_pairs(slot.row.value)).lacks(slot.claims.inherited, None):
        does = "makes the server merge stored elements with equal keys"
        yield Loss(Code.OVERWRITTEN, slot.taken[0], does, lost)


def stored_whole(writes: set[Proposal], store: Store) -> Iterator[Proposal]:
    """The whole writes among these of which the aspect held everything, right after each was made."""
    for key in {(write.urn, write.aspect) for write in writes}:
        row = store.row(*key)
        for version in row.history() if row else ():
            write = version.proposal
            if version.from_producer and write in writes and write.change_type != "PATCH":
                stated = before_hook(write.aspect, write.value, write.value)
                stored = before_hook(write.aspect, version.value, write.value)
                if not Superset(stored).lacks(stated, lambda _: False):
                    yield write


def replay_losses(slot: Slot, first: Ingestion, replay: Ingestion) -> Iterator[Loss]:
    """`slot` is of the first ingestion, and has no finding so far."""
    again = replay.server.store.row(*slot.key)
    if not slot.row or not again or again.value == slot.row.value:
        return
    if expected := _expected(slot, first):
        before, after = expected.stable(slot.row.value), expected.stable(again.value)
        if lost := expected.compare(again.value).differences or _changes(before, after):
            yield Loss(Code.VALUE_LOST, slot.writes[-1], "has another outcome on a second ingestion", lost)


def _expected(slot: Slot, ingestion: Ingestion) -> "ExpectedAspect | None":
    """Few files need this, and `check` starts sooner without its imports."""
    from gate.checks.losses.forecast import expected_aspect

    return expected_aspect(slot, ingestion)


def _changes(before: Any, after: Any) -> list[Difference]:
    """What has gone, or else whatever differs."""
    gone = Superset(after).lacks(before, lambda _: False)
    return [mismatch.difference for mismatch in gone] or list(find_differences(before, after))


def _of_replacements(slot: Slot, aspect: Aspect, row: Row, ingestion: Ingestion) -> Iterator[Loss]:
    last = slot.taken[-1]
    if before_hook(aspect.name, row.value, last.value) != before_hook(aspect.name, last.value, last.value):
        expected = _expected(slot, ingestion)
        if lost := expected and expected.compare(row.value).differences:
            yield Loss(Code.VALUE_LOST, last, "is stored otherwise than it is stated", lost)
    if len(slot.taken) > 1:
        yield from _unheld(slot, aspect, conform(aspect, last.value).value)


def _of_patches(slot: Slot, aspect: Aspect, row: Row) -> Iterator[Loss]:
    yield from _unheld(slot, aspect, row.value)
    yield from stored_losses(slot)
    for removal, found in still_held([each for each in slot.claims.removals if each.final], row.value):
        if not is_servers_own(aspect, removal.path, found):
            lost = [Difference(format_pointer(removal.path), None, compact(found))]
            yield Loss(Code.VALUE_LOST, removal.write, "has no effect", lost)


def _unheld(slot: Slot, aspect: Aspect, final: Any) -> Iterator[Loss]:
    """A claim that a later write restores is held."""
    spelt = None if slot.is_patched else slot.taken[-1].given
    as_stored, as_pairs = Kept(aspect, final, spelt), Kept(aspect, as_column_pairs(final), spelt)
    for claim in slot.claims.stated:
        kept = as_pairs if claim.in_pairs else as_stored
        given = claim.part if claim.write.change_type == "PATCH" else claim.write.given
        if not (claim.replacer or slot.is_patched) or not (lost := kept.lacks(claim.part, given)):
            continue
        if claim.replacer is None:
            yield _merged(claim, lost, slot)
            continue
        lost, changed = kept.beyond_updates(claim.part, given)
        what = (
            f"all the `{next(iter(claim.part))}`" if claim.replacer.change_type == "PATCH" else "the aspect"
        )
        does = f"replaces {what} of"
        loss = Loss(Code.OVERWRITTEN, claim.replacer, does, lost, claim.write, is_replacement=True)
        if lost:
            yield loss
        elif changed:
            yield loss._replace(lost=changed, severity="warning", verb="changes")


def _merged(claim: Claim, lost: list[Difference], slot: Slot) -> Loss:
    """The loss of a claim that no later write replaces, so that a patch's way of working is to blame."""
    later = slot.taken[-1]
    if later is claim.write:
        return Loss(Code.VALUE_LOST, later, "is stored otherwise than it is stated", lost)
    does = "or an earlier patch makes the server merge elements with equal keys of"
    return Loss(Code.OVERWRITTEN, later, does, lost, claim.write)


def _collisions(slot: Slot, aspect: Aspect, ingestion: Ingestion) -> Iterator[Loss]:
    own = set(slot.taken)
    for point in ingestion.points(slot):
        if point.earlier is None:
            continue
        merged = Superset(point.value)
        for earlier in point.earlier.history():
            if earlier.proposal not in own:
                continue
            stated = conform(aspect, earlier.proposal.value).value
            if lost := [each.difference for each in merged.lacks(stated, lambda _: False)]:
                does = "has the time, partition and message id of"
                yield Loss(
                    Code.OVERWRITTEN, point.proposal, does, lost, earlier.proposal, is_replacement=True
                )


@cache
def _stamps(aspect: Aspect) -> Finder:
    return aspect.find(lambda _, field: field.type.present.short_name in STAMPS)
