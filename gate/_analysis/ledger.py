"""Plays proposals in order against an empty DataHub, to learn what they leave and what they erase."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from gate._analysis.losses import Kept, erasures
from gate._analysis.patch import FINE_GRAINED, SELF_STARTING, Draft, Form, Refused, Unsound, can_be_keyed
from gate._analysis.proposals import Proposal, patch_finding
from gate._analysis.rewrites import stored_domains
from gate._analysis.series import Series
from gate._analysis.walk import SHAPE_CODES, Route, Walk
from gate._codes import Code, Finding
from gate._schema import urns
from gate._values import ABSENT, Whole

_ADDED_BY_SERVER = ("browsePathsV2", "dataPlatformInstance")
_COMPLETED_BY_TEMPLATE = re.compile(
    rf"\$\.({FINE_GRAINED}\[.*|editableSchemaFieldInfo\[\d+\]\.glossaryTerms\.auditStamp)"
)

Key = tuple[str, str]  # URN and aspect name


@dataclass(slots=True)
class Slot:
    """One versioned aspect of one entity."""

    value: Any = None  # None if nobody can say
    writes: list[Proposal] = field(default_factory=list)  # that took effect, the preloaded ones included
    own: list[Proposal] = field(default_factory=list)  # all of the latest file, effective or not

    @property
    def patched(self) -> bool:
        return self.writes[-1].patch is not None


class Ledger:
    def __init__(self, rules: urns.UrnRules) -> None:
        self._rules, self.schema = rules, rules.schema
        self.slots: dict[Key, Slot] = {}
        self.series: dict[Key, Series] = {}
        self.entities: dict[str, Proposal] = {}  # with the first proposal to each
        self.keyed: set[str] = set()  # those whose key aspect is stored
        self._preloaded: set[Proposal] = set()
        self._kept: dict[Key, Kept] = {}  # what refused creations were last held against
        self._drafts: dict[Key, Draft] = {}  # kept open, so that many patches cost no more than one long one

    def play(self, proposals: Iterable[Proposal]) -> list[Finding]:
        """Adds one file, and returns what is wrong with it."""
        for slot in self.slots.values():
            self._preloaded.update(slot.own)
            slot.own = []
        for series in self.series.values():
            self._preloaded.update(series.own)
            series.own = []
        findings: list[Finding] = []
        for proposal in proposals:
            if proposal.urn:
                findings += map(proposal.locate, self._write(proposal))
        for key in list(self._drafts):
            findings += self._close(key)
        for slot in self.slots.values():
            if len(slot.own) > 1 and slot.value is not None:
                findings += erasures(slot.writes, set(slot.own), slot.value, self.schema)
        for series in self.series.values():
            findings += series.faults()
        return findings

    def _write(self, proposal: Proposal) -> list[Finding]:
        key, aspect = (proposal.urn, proposal.aspect), self.schema.aspects.get(proposal.aspect)
        first = self.entities.setdefault(proposal.urn, proposal)
        if first.change_type != "UPDATE":
            self.keyed.add(proposal.urn)
        if aspect and aspect.timeseries:
            self.series.setdefault(key, Series()).add(proposal)
            return []
        slot = self.slots.setdefault(key, Slot())
        slot.own.append(proposal)
        if proposal.patch and proposal.stored is not None:
            return self._patch(key, slot, proposal)
        findings = self._close(key) if key in self._drafts else []
        creates = proposal.change_type in ("CREATE", "CREATE_ENTITY") and proposal.stored is not None
        if creates and slot.writes:
            return findings + list(self._refused_creation(key, slot, proposal))
        slot.writes.append(proposal)
        slot.value = proposal.stored
        if creates and first is not proposal and (doubt := _race(proposal, first)):
            together = proposal.request == first.request and first not in self._preloaded
            if together:  # then they are seldom parted, and the read-back can tell
                findings.append(Code.VALUE_LOST.warning(doubt))
            else:
                slot.value = None
                findings.append(Code.UNVERIFIABLE.finding(doubt))
        return findings

    def _refused_creation(self, key: Key, slot: Slot, proposal: Proposal) -> Iterator[Finding]:
        if key not in self._kept or self._kept[key].value is not slot.value:
            self._kept[key] = Kept(proposal.aspect, slot.value, self.schema)
        if slot.value is not None and (lost := self._kept[key].lacks(proposal)):
            earlier = slot.writes[-1]
            is_own = earlier not in self._preloaded
            source = f"record {earlier.record}" if is_own else "a preloaded file"
            message = f"the server ignores this {proposal.change_type}, since {source} wrote the aspect"
            if not proposal.if_absent:
                yield Code.WRITE_REFUSED.finding(message, **vars(lost[0].difference))
            elif is_own:
                yield Code.VALUE_LOST.warning(message, **vars(lost[0].difference))

    def _patch(self, key: Key, slot: Slot, proposal: Proposal) -> list[Finding]:
        assert proposal.patch
        form, findings = proposal.patch.form, []
        if key in self._drafts and self._drafts[key].form != form:
            findings += self._close(key)
        absent = not slot.writes
        slot.writes.append(proposal)
        if absent:
            slot.value = {}
            findings += self._validated(proposal.aspect, form, proposal.stored)[1]
        if slot.value is None:
            return findings
        try:
            if key not in self._drafts:
                base = _domains_base(slot.value, form) if proposal.aspect == "domains" else slot.value
                if not form.generic and not can_be_keyed(base.get(FINE_GRAINED)):
                    raise Refused("a stored fine-grained lineage entry has other than one downstream")
                self._drafts[key] = Draft(self.schema.aspects[proposal.aspect].type, form, base)
                findings += _collateral(self._drafts[key], base)
            self._drafts[key].apply(proposal.patch)
        except (Refused, Unsound) as error:
            findings.append(patch_finding(error))
            slot.value = None
            self._drafts.pop(key, None)
        return findings

    def _close(self, key: Key) -> list[Finding]:
        slot, draft = self.slots[key], self._drafts.pop(key)
        try:
            slot.value, findings = self._validated(key[1], draft.form, draft.value_at())
        except Unsound as error:
            slot.value, findings = None, [patch_finding(error)]
        return [slot.writes[-1].locate(finding) for finding in findings]

    def _validated(self, aspect: str, form: Form, patched: Any) -> tuple[Any, list[Finding]]:
        """A patched value less its unknown fields, and where it breaks the schema."""
        walk, declared = Walk(self._rules, Route.VERBATIM), self.schema.aspects[aspect].type
        value = walk.read(declared, patched)
        supplied = {f"$.{name}" for name in declared.fields} if aspect in SELF_STARTING else set()
        faults = [
            Code.WRITE_REFUSED.finding(
                f"the server refuses the patched aspect: {fault.message}", path=fault.path
            )
            for fault in walk.findings
            if fault.code in SHAPE_CODES
            and fault.path not in supplied
            and (form.generic or not _COMPLETED_BY_TEMPLATE.fullmatch(str(fault.path)))
        ]
        mistyped = any(fault.code is Code.WRONG_TYPE for fault in walk.findings)
        return None if mistyped else value, faults


def _domains_base(value: Any, form: Form) -> Any:
    """The server keeps `domains` and their associations in step, so only the patched one is followed."""
    if "domainAssociations" not in form.arrays:
        return {"domains": stored_domains(value)}
    given = {entry.get("domain"): entry for entry in value.get("domainAssociations", ())}
    return {"domainAssociations": [given.get(urn, {"domain": urn}) for urn in stored_domains(value)]}


def _race(proposal: Proposal, first: Proposal) -> str | None:
    """Why a creation that is not its entity's first write may or may not be stored."""
    if proposal.change_type == "CREATE_ENTITY":
        return "a CREATE_ENTITY after the entity's first write is stored only if both share a batch"
    if proposal.aspect in _ADDED_BY_SERVER and first.change_type != "UPDATE":
        return (
            f"the server adds its own `{proposal.aspect}` and ignores this CREATE, "
            "unless it shares a batch with the entity's first write"
        )
    return None


def _collateral(draft: Draft, base: Any) -> Iterator[Finding]:
    """What a patch does to the parts of the stored value that it does not name."""
    if draft.merges and (lost := Whole(draft.value_at()).lacks(base, lambda _: False)):
        lost = [loss for loss in lost if loss.steps[0] != FINE_GRAINED and loss.observed is ABSENT]
        for loss in lost[:1]:
            message = "the patch makes the server merge stored elements that have equal keys, and one is lost"
            yield Code.OVERWRITTEN.finding(message, **vars(loss.difference))
