"""What a later write erases of an earlier one."""

from collections.abc import Container, Iterator
from dataclasses import replace
from typing import Any

from gate._analysis.patch import FINE_GRAINED, column_pairs
from gate._analysis.proposals import Proposal
from gate._analysis.rewrites import before_hook, is_default
from gate._codes import Code, Finding
from gate._schema.types import Schema
from gate._text import plural, shorten
from gate._values import ABSENT, Mismatch, Whole, has_path, is_stamp

_LOSSES_NAMED = 3


class Kept:
    """A value of an aspect, to hold earlier writes against."""

    def __init__(self, aspect: str, value: Any, schema: Schema) -> None:
        self.value, self._aspect = value, schema.aspects.get(aspect)
        self._whole = Whole(before_hook(aspect, value, value))

    def lacks(self, write: Proposal) -> list[Mismatch]:
        """What the write states and this lacks. A newer stamp, a blank or an unstated default is no loss."""

        def harmless(mismatch: Mismatch) -> bool:
            steps, old, new = mismatch
            if old in ("", new) or (is_stamp(old) and is_stamp(new) and (new["time"] or not old["time"])):
                return True
            new = new if has_path(write.given, steps) else ABSENT
            return bool(self._aspect and is_default(self._aspect.type, Mismatch(steps, old, new)))

        if write.stored == self.value:
            return []
        return self._whole.lacks(before_hook(write.aspect, write.stored, write.stored), harmless)


def erasures(
    writes: list[Proposal], own: Container[Proposal], final: Any, schema: Schema
) -> Iterator[Finding]:
    """What a file's writes to one aspect erase of its earlier ones, unless a later one restores it."""
    if not (writes := [write for write in writes if write in own and write.stored is not None]):
        return
    last = max((index for index, write in enumerate(writes) if not write.patch), default=0)
    replacing, in_the_end = (Kept(writes[0].aspect, value, schema) for value in (writes[last].stored, final))
    for earlier in writes[:last]:
        lost = replacing.lacks(earlier)
        if lost and writes[-1].patch:
            still = {mismatch.steps for mismatch in in_the_end.lacks(earlier)}
            lost = [mismatch for mismatch in lost if mismatch.steps in still]
        if lost:
            yield overwritten(earlier, writes[last], "replaces the aspect of", lost)
    yield from _by_patches(writes[last:], final, schema)


def _by_patches(writes: list[Proposal], final: Any, schema: Schema) -> Iterator[Finding]:
    """A patch that sets a whole array or map erases entries that it does not name."""
    setters = {
        step.path[0]: index
        for index, write in enumerate(writes)
        for step in (write.patch.operations if write.patch else ())
        if len(step.path) == 1 and not step.removes and index
    }
    for name, index in setters.items():
        declared = schema.aspects[writes[0].aspect].type.at((name,))
        if declared and declared.kind in ("array", "map"):
            kept = Kept(writes[0].aspect, _only(name, final), schema)
            for earlier in writes[:index]:
                lacking = kept.lacks(replace(earlier, stored=_only(name, earlier.stored)))
                if lost := [mismatch for mismatch in lacking if mismatch.observed is ABSENT]:
                    yield overwritten(earlier, writes[index], f"replaces all the `{name}` of", lost)


def _only(name: str, value: dict[str, Any]) -> dict[str, Any]:
    if name not in value:
        return {}
    return {name: column_pairs(value[name]) if name == FINE_GRAINED else value[name]}


def overwritten(earlier: Proposal, later: Proposal, does: str, lost: list[Mismatch]) -> Finding:
    named = [mismatch.difference for mismatch in lost[:_LOSSES_NAMED]]
    losses = "; ".join(f"{shorten(str(loss.expected), 200)} at {loss.path}" for loss in named)
    more = f", and {plural(len(lost) - len(named), 'more value')}" if len(lost) > len(named) else ""
    message = f"record {later.record} {does} record {earlier.record}, which loses {losses}{more}"
    return later.locate(Code.OVERWRITTEN.finding(message, **vars(named[0])))
