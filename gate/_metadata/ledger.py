"""Plays proposals in order against an empty DataHub, to learn what they leave and what they erase."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from gate._codes import Code, Finding
from gate._metadata import urns
from gate._metadata.compare import ABSENT, Mismatch, is_stamp, missing_from, values_at
from gate._metadata.model import Type
from gate._metadata.patch import FINE_GRAINED, SELF_STARTING, Draft, Form, Refused, Unsound
from gate._metadata.proposals import Proposal, patch_finding
from gate._metadata.rewrites import before_hook, is_default
from gate._metadata.walk import Route, Walk
from gate._text import compact, plural, shorten

MAX_POINTS = 10_000  # of one series: the server returns no more, and cannot page
_ADDED_BY_SERVER = ("browsePathsV2", "dataPlatformInstance")

Key = tuple[str, str]  # URN and aspect name


@dataclass(slots=True)
class Slot:
    """One versioned aspect of one entity."""

    value: Any = None  # None if nobody can say
    writes: list[Proposal] = field(default_factory=list)  # that took effect, the preloaded ones included
    own: list[Proposal] = field(default_factory=list)  # all of the latest file, effective or not
    removals: tuple[tuple[Form, tuple[str, ...]], ...] = ()

    @property
    def patched(self) -> bool:
        return self.writes[-1].patch is not None


@dataclass(slots=True)
class Series:
    """One timeseries aspect of one entity: the writes to each of its points."""

    points: dict[str, list[Proposal]] = field(default_factory=dict)
    own: list[Proposal] = field(default_factory=list)
    known: bool = True


class Ledger:
    def __init__(self, rules: urns.UrnRules) -> None:
        self._rules, self.model = rules, rules.model
        self.slots: dict[Key, Slot] = {}
        self.series: dict[Key, Series] = {}
        self.entities: dict[str, Proposal] = {}  # with the first proposal to each
        self.keyed: set[str] = set()  # those whose key aspect is stored
        self._drafts: dict[Key, Draft] = {}  # kept open, so that many patches cost no more than one long one

    def play(self, proposals: Iterable[Proposal]) -> list[Finding]:
        """Adds one file, and returns what is wrong with it."""
        for slot in self.slots.values():
            slot.own = []
        for series in self.series.values():
            series.own = []
        findings: list[Finding] = []
        for proposal in proposals:
            if proposal.urn:
                findings += map(proposal.locate, self._write(proposal))
        for key in list(self._drafts):
            findings += self._close(key)
        for slot in self.slots.values():
            if len(slot.own) > 1 and slot.value is not None:
                findings += self._erasures(slot)
        for series in self.series.values():
            findings += _collisions(series)
        return findings

    def _write(self, proposal: Proposal) -> list[Finding]:
        key, aspect = (proposal.urn, proposal.aspect), self.model.aspects.get(proposal.aspect)
        first = self.entities.setdefault(proposal.urn, proposal)
        if first.change_type != "UPDATE":
            self.keyed.add(proposal.urn)
        if aspect and aspect.timeseries:
            _add_point(self.series.setdefault(key, Series()), proposal)
            return []
        slot = self.slots.get(key) or self.slots.setdefault(key, Slot())
        slot.own.append(proposal)
        if proposal.patch and aspect and proposal.stored is not None:
            return self._patch(key, slot, proposal, aspect.type)
        findings = self._close(key) if key in self._drafts else []
        creates = proposal.change_type in ("CREATE", "CREATE_ENTITY") and proposal.stored is not None
        if creates and slot.writes:
            return findings + list(self._refused_creation(slot, proposal))
        slot.writes.append(proposal)
        slot.value, slot.removals = proposal.stored, ()
        if creates and first is not proposal and (doubt := _race(proposal, first)):
            slot.value = None
            findings.append(Code.UNVERIFIABLE.finding(doubt))
        return findings

    def _refused_creation(self, slot: Slot, proposal: Proposal) -> Iterator[Finding]:
        if slot.value is not None and (lost := self._lost(proposal, slot.value)):
            earlier = slot.writes[-1]
            source = f"record {earlier.record}" if earlier in slot.own else "a preloaded file"
            message = f"the server ignores this {proposal.change_type}, since {source} wrote the aspect"
            if not proposal.if_absent:
                yield Code.WRITE_REFUSED.finding(message, **vars(lost[0].difference))
            elif earlier in slot.own:
                yield Code.VALUE_LOST.warning(message, **vars(lost[0].difference))

    def _patch(self, key: Key, slot: Slot, proposal: Proposal, declared: Type) -> list[Finding]:
        assert proposal.patch
        form, findings = proposal.patch.form, []
        if key in self._drafts and self._drafts[key].form != form:
            findings += self._close(key)
        absent = not slot.writes
        slot.writes.append(proposal)
        if absent:
            slot.value = {}
            findings += self._incomplete(proposal.aspect, proposal.stored)[1]
        if slot.value is None:
            return findings
        try:
            if key not in self._drafts:
                self._drafts[key] = Draft(declared, form, slot.value)
                findings += _collateral(self._drafts[key], slot.value)
            self._drafts[key].apply(proposal.patch)
        except (Refused, Unsound) as error:
            findings.append(patch_finding(error))
            slot.value = None
            self._drafts.pop(key, None)
        slot.removals += tuple((form, step.path) for step in proposal.patch.operations if step.removes)
        return findings

    def _close(self, key: Key) -> list[Finding]:
        slot, draft = self.slots[key], self._drafts.pop(key)
        try:
            slot.value, findings = self._incomplete(key[1], draft.value())
        except Unsound as error:
            slot.value, findings = None, [patch_finding(error)]
        return [slot.writes[-1].locate(finding) for finding in findings]

    def _incomplete(self, aspect: str, patched: Any) -> tuple[Any, list[Finding]]:
        """A patched value less its unknown fields, and the required ones that nobody supplies."""
        walk, declared = Walk(self._rules, Route.VERBATIM), self.model.aspects[aspect].type
        value = walk.read(declared, patched)
        supplied = {f"$.{name}" for name in declared.fields} if aspect in SELF_STARTING else set()
        return value, [
            finding
            for finding in walk.findings
            if finding.code is Code.MISSING_FIELD
            and finding.path not in supplied
            and not str(finding.path).startswith(f"$.{FINE_GRAINED}[")
        ]

    def _erasures(self, slot: Slot) -> Iterator[Finding]:
        """What the file's last whole write erases of its earlier ones, unless a patch restores it."""
        own = set(slot.own)
        writes = [write for write in slot.writes if write in own and write.stored is not None]
        last = max((index for index, write in enumerate(writes) if not write.patch), default=0)
        for earlier in writes[:last]:
            lost = self._lost(earlier, writes[last].stored)
            if lost and slot.patched:
                still = {mismatch.steps for mismatch in self._lost(earlier, slot.value)}
                lost = [mismatch for mismatch in lost if mismatch.steps in still]
            if lost:
                yield _overwritten(earlier, writes[last], "replaces the aspect of", lost)

    def _lost(self, write: Proposal, value: Any) -> list[Mismatch]:
        aspect = self.model.aspects.get(write.aspect)

        def harmless(mismatch: Mismatch) -> bool:
            _, old, new = mismatch
            restamped = is_stamp(old) and is_stamp(new) and bool(new["time"] or not old["time"])
            return restamped or bool(aspect and is_default(aspect.type, mismatch))

        if compact(write.stored) == compact(value):
            return []
        part, whole = (before_hook(write.aspect, side, side) for side in (write.stored, value))
        return list(missing_from(whole, part, harmless))


def merged(writes: list[Proposal]) -> Any:
    """The one point that the index keeps for colliding ones: objects merge, all else is replaced."""
    point = writes[0].stored
    for write in writes[1:]:
        point = _merge(point, write.stored)
    return point


def point_identity(point: Any) -> str:
    paths = "timestampMillis eventGranularity messageId partitionSpec.partition partitionSpec.timePartition"
    return compact([[found for _, found in values_at(point, path.split("."))] for path in paths.split()])


def _merge(old: Any, new: Any) -> Any:
    if not isinstance(old, dict) or not isinstance(new, dict):
        return new
    return old | {name: _merge(old.get(name), item) for name, item in new.items()}


def _add_point(series: Series, proposal: Proposal) -> None:
    series.own.append(proposal)
    if proposal.stored is None or proposal.patch:
        series.known = False
    else:
        series.points.setdefault(point_identity(proposal.stored), []).append(proposal)


def _collisions(series: Series) -> Iterator[Finding]:
    own = set(series.own)
    if own and len(series.points) > MAX_POINTS:
        series.known = False
        message = f"the series has {len(series.points):,} points, and only {MAX_POINTS:,} can be read back"
        yield series.own[-1].locate(Code.UNVERIFIABLE.finding(message))
    for writes in series.points.values():
        point = merged(writes)
        for earlier in own.intersection(writes[:-1]):
            if lost := list(missing_from(point, earlier.stored, lambda _: False)):
                yield _overwritten(earlier, writes[-1], "has the time, partition and message id of", lost)


def _overwritten(earlier: Proposal, later: Proposal, does: str, lost: list[Mismatch]) -> Finding:
    shown = [mismatch.difference for mismatch in lost[:3]]
    losses = "; ".join(f"{shorten(str(loss.expected), 200)} at {loss.path}" for loss in shown)
    more = f", and {plural(len(lost) - 3, 'more value')}" if len(lost) > 3 else ""
    message = f"record {later.record} {does} record {earlier.record}, which loses {losses}{more}"
    return later.locate(Code.OVERWRITTEN.finding(message, **vars(shown[0])))


def _race(proposal: Proposal, first: Proposal) -> str | None:
    """Why a creation that is not its entity's first write may or may not be stored."""
    if proposal.change_type == "CREATE_ENTITY":
        return "a CREATE_ENTITY after the entity's first write is stored only if both share a batch"
    if proposal.aspect in _ADDED_BY_SERVER and first.change_type != "UPDATE":
        return f"the server may add its own `{proposal.aspect}` first, and would then ignore this CREATE"
    return None


def _collateral(draft: Draft, base: Any) -> Iterator[Finding]:
    """What a patch does to the parts of the stored value that it does not name."""
    if not draft.form.generic and any(len(e.get("downstreams", ())) != 1 for e in base.get(FINE_GRAINED, ())):
        raise Refused("a stored fine-grained lineage entry has other than one downstream")
    if draft.merged and (lost := list(missing_from(draft.value(), base, lambda _: False))):
        lost = [loss for loss in lost if loss.steps[0] != FINE_GRAINED and loss.observed is ABSENT]
        for loss in lost[:1]:
            message = "the patch makes the server merge stored elements that have equal keys, and one is lost"
            yield Code.OVERWRITTEN.finding(message, **vars(loss.difference))
