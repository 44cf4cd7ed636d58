"""Finds values that a producer states and the model does not have in the end, though it refused nothing."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from gate.checks.losses.ingestion import Ingestion, WrittenAspect
from gate.checks.losses.rewrites import is_restored_by_server, without_hook_fields
from gate.checks.losses.sources import SourceFiles, at_proposal
from gate.checks.losses.stated import StatedPart, as_column_pairs, find_unremoved
from gate.checks.losses.survival import SurvivalCheck, resolve_placeholder_inputs
from gate.findings import Code, Finding, Severity
from gate.model.schema.conform import conform
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect
from gate.model.server.patch.operations import format_pointer
from gate.model.server.store import Row, Store
from gate.text import compact, plural, shorten
from gate.values import Difference, Superset, find_differences

if TYPE_CHECKING:
    from gate.checks.losses.expected import ExpectedAspect

_MAX_VALUES_LISTED = 3
_NOT_STORED_AS_SENT = "is not stored as it was sent"
PATCH_MERGES = "patches this aspect, and a patch makes DataHub merge"
_CURE_REPLACED = (
    "Merge the two writes, or add with a PATCH. If these are two entities, give each its own URN."
)
_CURE_MERGED = "Send the whole value as an UPSERT, or give the entries different keys."


class Loss(NamedTuple):
    """Values that one write loses. The message reads "{write} {action} {victim}, which {verb} {values}"."""

    code: Code
    write: Proposal
    action: str
    values: list[Difference]
    victim: Proposal | None = None  # the earlier write that stated the values, if it is another one
    severity: Severity = "error"
    verb: str = "loses"
    is_replacement: bool = False  # the write replaces the victim's value, which its sender may have meant
    cure: str | None = None

    def to_finding(self, sources: SourceFiles) -> Finding:
        """Build the finding for this loss, which names the write and lists the first few lost values.

        If nothing is missing, as after a `remove` without effect, it lists the values that wrongly remain.
        """
        missing = [value for value in self.values if value.expected]
        values = missing or self.values
        verb = self.verb if missing else "leaves"
        shown = values[:_MAX_VALUES_LISTED]
        listed = "; ".join(
            f"{shorten(str(value.expected or value.observed), 200)} at {value.path}" for value in shown
        )
        if more := len(values) - len(shown):
            listed += f", and {plural(more, 'more value')}"
        victim = f" {sources.describe_record(self.victim)}" if self.victim else ""
        message = f"{sources.describe_record(self.write)} {self.action}{victim}, which {verb} {listed}"
        further = [(self.write.aspect, value.path, value.expected, value.observed) for value in values[1:]]
        finding = self.code.finding(
            message, self.severity, cure=self.cure, further=further, **vars(values[0])
        )
        return at_proposal(finding, self.write)


def find_losses(written: WrittenAspect, ingestion: Ingestion) -> Iterator[Loss]:
    """Yield a `Loss` for the values that accepted writes sent to one aspect, and that end up missing.

    A later write may have overwritten them, or the server changed them. A `remove` without effect is a loss
    too. Nothing is yielded if any of the writes cannot be verified.
    """
    aspect = written.definition
    if aspect is None or not written.accepted or written.unverifiable:
        return
    if written.is_series:
        yield from _find_point_collisions(written, aspect, ingestion)
    elif written.row is None:
        everything = [Difference("$", "its value", None)]
        yield Loss(
            Code.VALUE_LOST,
            written.accepted[-1],
            "is not stored",
            everything,
            cure="Find the write that removes this aspect again, and drop one of the two.",
        )
    elif written.is_patched:
        yield from _find_losses_after_patch(written, aspect, written.row)
    elif aspect.name not in ingestion.schema.key_aspects:  # a key comes from the URN, whatever was sent
        yield from _find_losses_after_whole_write(written, aspect, written.row, ingestion)


def find_losses_of_stored_value(written: WrittenAspect) -> Iterator[Loss]:
    """Yield a `Loss` if patches made previously stored data vanish that none of their paths address.

    This happens because a patch makes DataHub merge the array elements that share a key.
    """
    if not (written.definition and written.row and written.row_before) or written.unverifiable:
        return
    check = SurvivalCheck(written.definition, as_column_pairs(written.row.value))
    if lost := check.find_missing(written.stated.inherited, as_sent=None):
        action = f"{PATCH_MERGES} the stored entries that share a key"
        yield Loss(Code.OVERWRITTEN, written.accepted[0], action, lost, cure=_CURE_MERGED)


def find_fully_stored_writes(writes: set[Proposal], store: Store) -> Iterator[Proposal]:
    """Yield those of the writes, other than patches, of which everything was stored right after the write."""
    for urn, name in {(write.urn, write.aspect) for write in writes}:
        row = store.row(urn, name)
        if row is None:
            continue
        for version in row.history():
            write = version.proposal
            if version.from_producer and write in writes and write.change_type != "PATCH":
                stated = without_hook_fields(write.aspect, write.value, write.value)
                stored = without_hook_fields(write.aspect, version.value, write.value)
                if not _find_missing(Superset(stored), stated):
                    yield write


def find_replay_losses(written: WrittenAspect, first: Ingestion, replay: Ingestion) -> Iterator[Loss]:
    """Yield a `Loss` if ingesting the file a second time changes the aspect's stored value.

    Harmless changes, as in the fields that the server derives, do not count.
    """
    row = written.row
    replayed = replay.server.store.row(*written.key)
    if not row or not replayed or replayed.value == row.value:
        return
    expected = _forecast_lazily(written, first)
    if not expected:
        return
    before = expected.stable(row.value)
    after = expected.stable(replayed.value)
    lost = (
        expected.compare(replayed.value).differences
        or _find_missing(Superset(after), before)
        or list(find_differences(before, after))
    )
    if lost:
        yield Loss(
            Code.VALUE_LOST,
            written.writes[-1],
            "has a different result on a second ingestion",
            lost,
            cure="Make the writes independent of what is stored, best as one UPSERT.",
        )


def _forecast_lazily(written: WrittenAspect, ingestion: Ingestion) -> "ExpectedAspect | None":
    """Return the value that DataHub must hold for an aspect, by calling `forecast_aspect`.

    Its module is imported only now: few files need it, and `check` starts sooner without its imports.
    """
    from gate.checks.losses.forecast import forecast_aspect

    return forecast_aspect(written, ingestion)


def _find_missing(whole: Superset, part: Any) -> list[Difference]:
    """Return a difference for each piece of the JSON value `part` that `whole` does not contain exactly."""
    return [mismatch.difference for mismatch in whole.lacks(part, lambda _: False)]


def _find_losses_after_whole_write(
    written: WrittenAspect, aspect: Aspect, row: Row, ingestion: Ingestion
) -> Iterator[Loss]:
    """Yield the losses in an aspect whose last write sent a whole value, not a patch.

    They are what the server does not store as that write sent it, and what it overwrites of earlier writes.
    """
    last = written.accepted[-1]
    stored = without_hook_fields(aspect.name, row.value, last.value)
    if stored != without_hook_fields(aspect.name, last.value, last.value):
        expected = _forecast_lazily(written, ingestion)
        lost = expected.compare(row.value).differences if expected else []
        if lost:
            yield Loss(Code.VALUE_LOST, last, _NOT_STORED_AS_SENT, lost)
    if len(written.accepted) > 1:
        yield from _find_lost_parts(written, aspect, conform(aspect, last.value).value)


def _find_losses_after_patch(written: WrittenAspect, aspect: Aspect, row: Row) -> Iterator[Loss]:
    """Yield the losses in an aspect whose last write is a patch.

    They are the values, sent by the writes or stored before them, that the result lacks, and each `remove`
    that had no effect.
    """
    yield from _find_lost_parts(written, aspect, row.value)
    yield from find_losses_of_stored_value(written)
    final_removals = [removal for removal in written.stated.removals if removal.is_final]
    for removal, found in find_unremoved(final_removals, row.value):
        if not is_restored_by_server(aspect, removal.path, found):
            unremoved = [Difference(format_pointer(removal.path), None, compact(found))]
            yield Loss(
                Code.VALUE_LOST,
                removal.write,
                "has a `remove` that has no effect",
                unremoved,
                cure="Correct the path of the `remove`, or send the whole value as an UPSERT.",
            )


def _find_lost_parts(written: WrittenAspect, aspect: Aspect, final: Any) -> Iterator[Loss]:
    """Yield a `Loss` for each write or patch operation that sent data which `final` lacks.

    `final` is the aspect's value after all writes, so data that one write replaces and a later one restores
    is not lost. If a later write only gives a text or a URN another value, the loss is a warning.
    """
    final_as_sent = None if written.is_patched else written.accepted[-1].given
    check_as_stored = SurvivalCheck(aspect, final, final_as_sent)
    check_as_pairs = SurvivalCheck(aspect, as_column_pairs(final), final_as_sent)
    for part in written.stated.parts:
        if not part.replaced_by and not written.is_patched:  # it is the final value itself
            continue
        check = check_as_pairs if part.has_column_pairs else check_as_stored
        as_sent = part.value if part.write.change_type == "PATCH" else part.write.given
        stated = part.value
        if aspect.name == "inputFields":
            stated = resolve_placeholder_inputs(stated, part.write.urn, final)
        missing = check.find_missing(stated, as_sent)
        if not missing:
            continue
        if part.replaced_by is None:
            yield _blame_patching(part, missing, written)
            continue
        lost, changed = check.split_lost_from_changed(stated, as_sent)
        action = "replaces the aspect of"
        if part.replaced_by.change_type == "PATCH":
            (field,) = part.value
            action = f"replaces all the `{field}` of"
        loss = Loss(
            Code.OVERWRITTEN,
            part.replaced_by,
            action,
            lost,
            part.write,
            is_replacement=True,
            cure=_CURE_REPLACED,
        )
        if part.replaced_by.record == part.write.record and part.replaced_by.change_type != "PATCH":
            action = "has this aspect twice, and the second replaces the first"
            loss = loss._replace(
                action=action, victim=None, cure="Merge the snapshot's two aspects into one."
            )
        if lost:
            yield loss
        elif changed:
            yield loss._replace(
                values=changed, severity="warning", verb="changes", cure=_cure_changed_value(aspect)
            )


def _cure_changed_value(aspect: Aspect) -> str:
    """Return the cure for a later write that gives a field another value, which no merging can mend."""
    if aspect.name == "container":
        return "An entity has one container: emit only that one, or give the two entities a URN each."
    return "Emit only the final value. If these are two entities, give each a URN of its own."


def _blame_patching(part: StatedPart, lost: list[Difference], written: WrittenAspect) -> Loss:
    """Build the `Loss` for data that is missing after a patch, although no later write replaced it.

    It is `value-lost` if the last patch sent the data itself, and otherwise `overwritten` by the merging of
    entries that share a key. The last patch is blamed, although an earlier one may have merged them.
    """
    last = written.accepted[-1]
    if last is part.write:
        return Loss(
            Code.VALUE_LOST,
            last,
            _NOT_STORED_AS_SENT,
            lost,
            cure="Send the whole value as an UPSERT: a patch cannot store it.",
        )
    return Loss(
        Code.OVERWRITTEN,
        last,
        f"{PATCH_MERGES} the entries that share a key in",
        lost,
        part.write,
        cure=_CURE_MERGED,
    )


def _find_point_collisions(written: WrittenAspect, aspect: Aspect, ingestion: Ingestion) -> Iterator[Loss]:
    """Yield what a timeseries point loses when the server merges a later point of the same identity in."""
    accepted = set(written.accepted)
    action = "has the same time, partition and message id as"
    for point in ingestion.stored_points(written):
        if point.earlier is None:
            continue
        merged = Superset(point.value)
        for earlier in point.earlier.history():
            victim = earlier.proposal
            if victim not in accepted:
                continue
            if lost := _find_missing(merged, conform(aspect, victim.value).value):
                yield Loss(
                    Code.OVERWRITTEN,
                    point.proposal,
                    action,
                    lost,
                    victim,
                    is_replacement=True,
                    cure="Give each point its own `timestampMillis` or `messageId`.",
                )
