"""The request stage: the little that the server checks before it answers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from gate.findings import Code
from gate.model.schema import urns
from gate.model.schema.conform import conform
from gate.model.schema.proposal import JSON, JSON_PATCH, NO_SUCH_NUMBER, NotJson, Proposal
from gate.model.schema.types import Aspect, EntityType, Schema
from gate.model.server import limits
from gate.model.server.faults import Breach, Fault, Reach
from gate.model.server.patch import PatchDraft, PatchError, is_generic
from gate.model.server.registry import RULES, WRITES, Notes, Write
from gate.model.server.store import Store
from gate.values import ABSENT

_CHANGE_TYPES = WRITES | {"PATCH", "DELETE", "RESTATE"}
# A privilege check needs the outcome of a patch of these, so the request tries it on the stored value.
_TRIED_EARLY = ("globalTags", "schemaMetadata", "editableSchemaMetadata", "dataProductProperties")
_MOST_HINTS = 200
_MISREAD = (AttributeError, LookupError, TypeError, ValueError)  # a rule has met a value of the wrong shape


@dataclass(frozen=True)
class Receipt:
    status: int
    queued: list[Proposal]  # for `consume`; of a synchronous write, what was applied
    faults: list[Fault]

    @property
    def refusal(self) -> Fault | None:
        """The fault that the answer tells of."""
        refusals = (fault for fault in self.faults if fault.reach is Reach.REQUEST)
        return next((fault for fault in refusals if fault.status == self.status), None)


class RequestValidator:
    """Checks the requests of one sender. With `before`, the store as it was at first, it carries on."""

    def __init__(self, schema: Schema, store: Store, now: int, before: Store | None = None) -> None:
        self._schema, self._store, self._now, self._before = schema, store, now, before
        self._sound: dict[str, EntityType] = {}  # by URN
        self._notes: Notes = {}
        self._drafters = {name: partial(PatchDraft, schema.aspects[name], now=now) for name in _TRIED_EARLY}
        self._misspelt: set[str] = set()

    def accept(self, request: Sequence[Proposal], *, queues: bool = True) -> Receipt:
        queued: list[Proposal] = []
        faults: list[Fault] = []
        for proposal in request:
            try:
                found = self._faults(proposal, request)
            except Breach as breach:
                found = [breach.fault(proposal, Reach.REQUEST, () if breach.reach else request)]
            faults += found
            if not found or (self._before is not None and not any(fault.certain for fault in found)):
                queued.append(proposal)
        statuses = [fault.status for fault in faults if fault.reach is Reach.REQUEST]
        if statuses and self._before is None:
            return Receipt(_first_to_strike(statuses), [], faults)
        large = [
            each for each in queued if each.size > limits.VALUE_BYTES and (queues or self._is_point(each))
        ]
        return self._refused_by_kafka(large, queued, faults) if large else Receipt(200, queued, faults)

    def _is_point(self, proposal: Proposal) -> bool:
        return self._schema.aspects[proposal.aspect].timeseries

    def _refused_by_kafka(
        self, large: list[Proposal], queued: list[Proposal], faults: list[Fault]
    ) -> Receipt:
        """The others are sent all the same, unless a point fails: points and their entities go first."""
        points = set(filter(self._is_point, queued))
        unsent = [each for each in queued if each not in points] if points.intersection(large) else []
        for proposal in large:
            faults.append(Breach(_too_large(proposal), status=500).fault(proposal, Reach.REQUEST, unsent))
        dropped = {*large, *(unsent if self._before is None else ())} - points
        return Receipt(500, [each for each in queued if each not in dropped], faults)

    def _write(self, proposal: Proposal) -> Write:
        return Write(proposal, proposal.value, self._schema, self._store, self._notes)

    def _faults(self, proposal: Proposal, request: Sequence[Proposal]) -> Sequence[Fault]:
        entity, kind = self._sound.get(proposal.urn), proposal.change_type
        if entity is None or entity.name != proposal.entity_type or proposal.aspect not in entity.aspects:
            self._address(proposal)
        usual = proposal.proven and kind == "UPSERT" and proposal.content_type == JSON
        if not usual or proposal.size > limits.VALUE_BYTES:
            _envelope(proposal, self._schema.aspects[proposal.aspect])
        rules = RULES.get(proposal.aspect)
        if rules and rules.vets and kind in WRITES and rules.applies_to(proposal.value):
            return vetted(self._write(proposal), Reach.REQUEST, request, self._before)
        if kind != "PATCH":
            return ()
        faults: list[Fault] = []
        is_tried = proposal.aspect in _TRIED_EARLY
        if is_tried and (breach := self._write(proposal).breach_of(self._try_patch, self._before)):
            faults.append(breach.fault(proposal, Reach.REQUEST, request))
        if rules and rules.vets_patches and not any(fault.certain for fault in faults):
            faults += vetted(self._write(proposal), Reach.REQUEST, request, self._before)
        return faults

    def _address(self, proposal: Proposal) -> None:
        """Whether the proposal names an entity and one of its aspects."""
        schema, kind, aspect = self._schema, proposal.entity_type, proposal.aspect
        if not (entity := schema.entity(kind)):
            message = f"`{kind}` is no entity type{self._hint(kind, schema.entities)}"
            raise Breach(message, code=Code.UNKNOWN_ENTITY_TYPE)
        urn = proposal.urn = proposal.urn or _urn_from_key(entity, proposal.key)
        if reason := schema.urns.as_entity(urn):
            try:
                urns.parts(urn)
            except ValueError:
                message = f"the URN cannot be parsed: {reason}"
                raise Breach(message, code=Code.URN_INVALID, status=500) from None
        named = urns.entity_type(urn)
        if named != entity.name and named.lower() != entity.name.lower():
            message = f"`entityType` is `{kind}`, but the URN is a {named}'s; make the two agree"
            raise Breach(message, code=Code.URN_INVALID)
        if aspect not in schema.aspects:
            message = f"`{aspect}` is no aspect{self._hint(aspect, entity.aspects)}"
            raise Breach(message, code=Code.UNKNOWN_ASPECT)
        if aspect not in entity.aspects:
            message = f"a {entity.name} has no aspect `{aspect}`{self._hint(aspect, (), entity.name)}"
            raise Breach(message, code=Code.ASPECT_NOT_OF_ENTITY)
        if named != entity.name:
            reason = f"its entity type must be written `{entity.name}`"
        if reason:
            raise Breach(f"the URN is invalid: {reason}", code=Code.URN_INVALID, reach=Reach.SKIPPED)
        self._sound[urn] = entity

    def _hint(self, name: str, known: Iterable[str], owner: str = "") -> str:
        """Each new name costs a millisecond, and nobody reads thousands of suggestions."""
        if len(self._misspelt) < _MOST_HINTS:
            self._misspelt.add(name)
        return self._schema.hint(name, known, owner) if name in self._misspelt else ""

    def _try_patch(self, write: Write) -> None:
        aspect = self._schema.aspects[write.proposal.aspect]
        try:
            excerpt = write.derived(write.old, self._drafters[aspect.name]).tried(write.value)
        except PatchError as error:
            raise patch_breach(error) from None
        for misfit in conform(aspect, excerpt).faults:
            raise Breach.of(misfit, 500 if is_generic(write.value) else 422)


def patch_breach(error: PatchError) -> Breach:
    return Breach(error.message, error.steps or None, status=error.status)


def vetted(write: Write, reach: Reach, company: Sequence[Proposal], before: Store | None) -> Sequence[Fault]:
    """What the aspect's validators have against a payload that nothing has checked yet."""
    proposal, faults = write.proposal, []
    write.lost_with = company
    if proposal.change_type == "PATCH":
        breaches = _against_patch(write, before)
        return [breach.fault(proposal, reach, company) for breach in breaches]
    for rule in RULES[proposal.aspect].vets:
        try:
            breach = write.breach_of(rule, before)
        except _MISREAD:
            # The validator has read a field that breaks the schema.
            if not (misfits := conform(write.schema.aspects[proposal.aspect], proposal.value).faults):
                raise
            return [Breach.of(each, 500).fault(proposal, reach, company) for each in misfits]
        if breach:
            faults.append(breach.fault(proposal, reach, company))
            if breach.certain:
                break
    return faults


def _against_patch(write: Write, before: Store | None) -> Iterator[Breach]:
    """A part of the wrong shape passes here, and fails when the consumer applies the patch."""
    for parts, rule in RULES[write.proposal.aspect].vets_patches:
        for part in parts(write.proposal.value):
            write.value = part
            try:
                breach = write.breach_of(rule, before)
            except _MISREAD:
                continue
            if breach:
                yield breach
                if breach.certain:
                    return


def _urn_from_key(entity: EntityType, key: Any) -> str:
    parts = [key.get(name) if isinstance(key, dict) else None for name in entity.key.type.fields]
    texts = [part for part in parts if isinstance(part, str)]
    if len(texts) < len(parts):
        raise Breach("the proposal names no entity; add `entityUrn`", code=Code.RECORD_INVALID, status=500)
    return urns.join(entity.name, *texts)


def _envelope(proposal: Proposal, aspect: Aspect) -> None:
    kind, value, invalid = proposal.change_type, proposal.value, Code.RECORD_INVALID
    if kind not in _CHANGE_TYPES:
        raise Breach(f"`{kind}` is no change type; write UPSERT", code=invalid, status=400)
    if isinstance(value, NotJson) and value.status == 400:
        raise Breach(f"`aspect.value` cannot be read: {value.reason}", code=invalid, status=400)
    if proposal.size >= limits.STRING_CHARACTERS:
        raise Breach(_too_large(proposal), status=400)
    if aspect.timeseries and kind != "UPSERT":
        raise Breach(f"a timeseries aspect takes no {kind}; write the point as an UPSERT", status=500)
    if value is ABSENT and kind == "DELETE":
        raise Breach(unsupported(kind), status=500)
    if value is ABSENT:
        raise Breach("the proposal has no value; add `aspect`", status=500)
    if proposal.content_type not in (JSON, JSON_PATCH) or (kind in WRITES and proposal.content_type != JSON):
        message = f"the content type `{proposal.content_type}` is not understood; write `{JSON}`"
        raise Breach(message, status=400)
    if kind in WRITES and isinstance(value, NotJson):
        code = Code.WRITE_REFUSED if value.reason == NO_SUCH_NUMBER else invalid
        raise Breach(f"the payload is not JSON: {value.reason}", code=code, status=500)
    if kind in WRITES and not isinstance(value, dict):
        raise Breach("an aspect's value must be a JSON object", (), value, code=Code.WRONG_TYPE, status=500)


def unsupported(change_type: str) -> str:
    if change_type == "DELETE":
        return "a proposal cannot delete; set `status.removed`, or write an empty value"
    return f"a proposal cannot be a {change_type}; write an UPSERT"


def _too_large(proposal: Proposal) -> str:
    return (
        f"the value has {proposal.size:,} bytes, and a proposal with its envelope may have "
        f"{limits.MESSAGE_BYTES:,}; shorten it"
    )


def _first_to_strike(statuses: list[int]) -> int:
    """The body is parsed first, and a validator's exception ends the request before its verdicts are read."""
    return min(statuses, key=lambda status: (status != 400, status != 500))
