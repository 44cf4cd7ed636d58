"""What a later write erases of an earlier one."""

from collections.abc import Container, Iterator
from typing import Any

from gate._codes import Code, Finding
from gate._metadata.compare import ABSENT, Mismatch, has_path, is_stamp, missing_from
from gate._metadata.model import Model
from gate._metadata.proposals import Proposal
from gate._metadata.rewrites import before_hook, is_default
from gate._text import plural, shorten

_LOSSES_NAMED = 3


def erasures(writes: list[Proposal], own: Container[Proposal], final: Any, model: Model) -> Iterator[Finding]:
    """What a file's last whole write to an aspect erases of its earlier ones, unless a patch restores it."""
    writes = [write for write in writes if write in own and write.stored is not None]
    last = max((index for index, write in enumerate(writes) if not write.patch), default=0)
    for earlier in writes[:last]:
        lost = lost_in(writes[last].stored, earlier, model)
        if lost and writes[-1].patch:
            still = {mismatch.steps for mismatch in lost_in(final, earlier, model)}
            lost = [mismatch for mismatch in lost if mismatch.steps in still]
        if lost:
            yield overwritten(earlier, writes[last], "replaces the aspect of", lost)


def lost_in(value: Any, write: Proposal, model: Model) -> list[Mismatch]:
    """What a write states and a value lacks. A newer stamp, a blank or an unstated default is no loss."""
    aspect = model.aspects.get(write.aspect)

    def harmless(mismatch: Mismatch) -> bool:
        steps, old, new = mismatch
        if old in ("", new) or (is_stamp(old) and is_stamp(new) and (new["time"] or not old["time"])):
            return True
        stated = has_path(write.given, steps)
        return bool(aspect and is_default(aspect.type, Mismatch(steps, old, new if stated else ABSENT)))

    if write.stored == value:
        return []
    part, whole = (before_hook(write.aspect, side, side) for side in (write.stored, value))
    return list(missing_from(whole, part, harmless))


def overwritten(earlier: Proposal, later: Proposal, does: str, lost: list[Mismatch]) -> Finding:
    named = [mismatch.difference for mismatch in lost[:_LOSSES_NAMED]]
    losses = "; ".join(f"{shorten(str(loss.expected), 200)} at {loss.path}" for loss in named)
    more = f", and {plural(len(lost) - len(named), 'more value')}" if len(lost) > len(named) else ""
    message = f"record {later.record} {does} record {earlier.record}, which loses {losses}{more}"
    return later.locate(Code.OVERWRITTEN.finding(message, **vars(named[0])))
