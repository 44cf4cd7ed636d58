"""The request stage: the little that the server checks before it answers.

It checks the URN, the names of the entity type and the aspect, the envelope and the size. It then runs the
aspect's validators on the payload, which no schema check has seen yet, or on the values that a patch adds.
A fault refuses the whole request. The exception is a URN that parses but breaks a rule: that write is
dropped, and the answer is still 200.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from gate.findings import Code
from gate.model.schema import urns
from gate.model.schema.conform import conform
from gate.model.schema.proposal import JSON, JSON_PATCH, NO_SUCH_NUMBER, NotJson, Proposal
from gate.model.schema.types import Aspect, EntityType, Schema
from gate.model.schema.walk import cure_unknown_name
from gate.model.server import limits
from gate.model.server.faults import Fault, Reach, RuleViolation
from gate.model.server.further_items import find_further_items
from gate.model.server.mode import Mode, Predict, Serve
from gate.model.server.patch.draft import PatchDraft
from gate.model.server.patch.operations import PatchError
from gate.model.server.patch.payload import is_generic
from gate.model.server.registry import RULES, WHOLE_VALUE_CHANGE_TYPES, Memo, Write
from gate.model.server.store import Store
from gate.values import ABSENT

_CURE_TOO_LARGE = "Shorten the value, or spread its content over several entities."
_CHANGE_TYPES = WHOLE_VALUE_CHANGE_TYPES | {"PATCH", "DELETE", "RESTATE"}
# A privilege check needs the result of a patch of these aspects, so the request tries it on the stored value.
_DRY_RUN_ASPECTS = ("globalTags", "schemaMetadata", "editableSchemaMetadata", "dataProductProperties")
_MAX_NAMES_WITH_SUGGESTIONS = 200
# What a rule raises by accident when it reads a value of the wrong shape.
_SHAPE_ERRORS = (AttributeError, LookupError, TypeError, ValueError)


@dataclass(frozen=True)
class Receipt:
    """The server's answer to a request."""

    status: int
    queued: list[Proposal]  # what goes to the consumer; after a synchronous write, what was applied
    faults: list[Fault]

    @property
    def refusal(self) -> Fault | None:
        """Return the fault that the HTTP error reports, or None if the request was not refused."""
        refusals = (fault for fault in self.faults if fault.reach is Reach.REQUEST)
        return next((fault for fault in refusals if fault.status == self.status), None)


class RequestValidator:
    """Validates the requests of one sender.

    In prediction mode a fault drops only its own write, so that later faults are found too.
    """

    def __init__(self, schema: Schema, store: Store, now: int, mode: Mode) -> None:
        self._schema = schema
        self._store = store
        self._mode = mode
        self._valid_urns: dict[str, EntityType] = {}
        self._memo: Memo = {}
        self._misspelt_names: set[str] = set()
        # Made once, because `Write.compute_once` caches by the identity of the function.
        self._draft_makers = {
            name: partial(PatchDraft, schema.aspects[name], now=now) for name in _DRY_RUN_ASPECTS
        }

    def accept(self, request: Sequence[Proposal], *, is_async: bool = True) -> Receipt:
        """Validate a request, and return its HTTP status, the proposals that go on, and the faults."""
        is_predicting = isinstance(self._mode, Predict)
        queued: list[Proposal] = []
        faults: list[Fault] = []
        for proposal in request:
            try:
                found = self._validate(proposal, request)
            except RuleViolation as violation:
                lost_with = () if violation.reach else request
                found = [violation.to_fault(proposal, Reach.REQUEST, lost_with)]
            faults += found
            if not found or (is_predicting and not any(fault.certain for fault in found)):
                queued.append(proposal)
        statuses = [fault.status for fault in faults if fault.reach is Reach.REQUEST]
        if statuses and not is_predicting:
            return Receipt(_choose_status(statuses), [], faults)
        # Of a synchronous request, only the points go through Kafka.
        too_large = [
            proposal
            for proposal in queued
            if proposal.size > limits.VALUE_BYTES and (is_async or self._is_point(proposal))
        ]
        if too_large:
            return self._refuse_too_large(too_large, queued, faults)
        return Receipt(200, queued, faults)

    def _is_point(self, proposal: Proposal) -> bool:
        """Return whether a proposal writes a timeseries aspect."""
        return self._schema.aspects[proposal.aspect].timeseries

    def _refuse_too_large(
        self, too_large: list[Proposal], queued: list[Proposal], faults: list[Fault]
    ) -> Receipt:
        """Return the HTTP 500 answer to a request with proposals that do not fit into a Kafka message.

        The other proposals are queued all the same. But timeseries proposals go first, so if one of those is
        too large, no other kind is queued.
        """
        points = {proposal for proposal in queued if self._is_point(proposal)}
        unsent: list[Proposal] = []
        if points.intersection(too_large):
            unsent = [proposal for proposal in queued if proposal not in points]
        for proposal in too_large:
            violation = RuleViolation(_describe_too_large(proposal), status=500, cure=_CURE_TOO_LARGE)
            faults.append(violation.to_fault(proposal, Reach.REQUEST, unsent))
        dropped = set(too_large) - points
        if isinstance(self._mode, Serve):
            dropped.update(unsent)
        return Receipt(500, [proposal for proposal in queued if proposal not in dropped], faults)

    def _new_write(self, proposal: Proposal) -> Write:
        """Wrap a proposal, the schema and the stored aspects in the `Write` that a validator takes."""
        return Write(proposal, proposal.value, self._schema, self._store, self._memo)

    def _validate(self, proposal: Proposal, request: Sequence[Proposal]) -> Sequence[Fault]:
        """Return the faults that the server finds in one proposal before it answers the request.

        Raise RuleViolation for a bad URN, entity type, aspect name, change type, content type or payload.
        """
        change_type = proposal.change_type
        entity = self._valid_urns.get(proposal.urn)
        if entity is None or entity.name != proposal.entity_type or proposal.aspect not in entity.aspects:
            self._check_urn_and_names(proposal)
        is_plain_upsert = proposal.proven and change_type == "UPSERT" and proposal.content_type == JSON
        if not is_plain_upsert or proposal.size > limits.VALUE_BYTES:
            _check_envelope(proposal, self._schema.aspects[proposal.aspect])
        if change_type == "PATCH":
            return self._validate_patch(proposal, request)
        rules = RULES.get(proposal.aspect)
        if not rules or not rules.on_request or change_type not in WHOLE_VALUE_CHANGE_TYPES:
            return ()
        if not rules.applies_to(proposal.value):
            return ()
        return run_validators(self._new_write(proposal), Reach.REQUEST, request, self._mode)

    def _validate_patch(self, proposal: Proposal, request: Sequence[Proposal]) -> list[Fault]:
        """Return the faults of a patch: those of its dry run, if it gets one, and those of its validators."""
        faults: list[Fault] = []
        if proposal.aspect in _DRY_RUN_ASPECTS:
            violation = self._new_write(proposal).run_rule(self._dry_run_patch, self._mode)
            if violation:
                faults.append(violation.to_fault(proposal, Reach.REQUEST, request))
                if violation.certain:
                    return faults
        rules = RULES.get(proposal.aspect)
        if rules and rules.on_patch_request:
            faults += run_validators(self._new_write(proposal), Reach.REQUEST, request, self._mode)
        return faults

    def _check_urn_and_names(self, proposal: Proposal) -> None:
        """Raise RuleViolation unless the proposal names a valid entity and one of that entity's aspects.

        A proposal that names its entity only by a key is given its URN here.
        """
        schema = self._schema
        entity_type = proposal.entity_type
        aspect = proposal.aspect
        entity = schema.entity(entity_type)
        if not entity:
            message = f"`{entity_type}` is no entity type{self._suggest(entity_type, schema.entities)}"
            raise RuleViolation(
                message, code=Code.UNKNOWN_ENTITY_TYPE, cure=cure_unknown_name("entity type", message)
            )
        urn = proposal.urn = proposal.urn or _build_urn_from_key(entity, proposal.key)
        urn_problem = schema.urns.as_entity(urn)
        if urn_problem:
            try:
                urns.parts(urn)
            except ValueError:
                message = f"the URN cannot be parsed: {urn_problem}"
                raise RuleViolation(
                    message, code=Code.URN_INVALID, status=500, cure=urn_problem.cure
                ) from None
        type_in_urn = urns.entity_type(urn)
        if type_in_urn != entity.name and type_in_urn.lower() != entity.name.lower():
            message = f"`entityType` is `{entity_type}`, but the URN is a {type_in_urn}'s; make the two agree"
            raise RuleViolation(
                message, code=Code.URN_INVALID, cure="Set `entityType` to the type that the URN names."
            )
        if aspect not in schema.aspects:
            message = f"`{aspect}` is no aspect{self._suggest(aspect, entity.aspects)}"
            raise RuleViolation(message, code=Code.UNKNOWN_ASPECT, cure=cure_unknown_name("aspect", message))
        if aspect not in entity.aspects:
            message = f"a {entity.name} has no aspect `{aspect}`{self._suggest(aspect, (), entity.name)}"
            raise RuleViolation(message, code=Code.ASPECT_NOT_OF_ENTITY)
        if type_in_urn != entity.name:
            urn_problem = urns.UrnProblem(
                f"its entity type must be written `{entity.name}`",
                "Spell the URN's entity type in DataHub's letter case.",
            )
        if urn_problem:
            message = f"the URN is invalid: {urn_problem}"
            raise RuleViolation(message, code=Code.URN_INVALID, reach=Reach.SKIPPED, cure=urn_problem.cure)
        self._valid_urns[urn] = entity

    def _suggest(self, name: str, known: Iterable[str], entity_type: str = "") -> str:
        """Return a "did you mean" clause for a misspelt name, or "" once many names have had one.

        Each new name costs a millisecond, and nobody reads thousands of suggestions.
        """
        if len(self._misspelt_names) < _MAX_NAMES_WITH_SUGGESTIONS:
            self._misspelt_names.add(name)
        return self._schema.hint(name, known, entity_type) if name in self._misspelt_names else ""

    def _dry_run_patch(self, write: Write) -> None:
        """Try a patch on the stored value. Raise RuleViolation if it fails or breaks the schema."""
        aspect = self._schema.aspects[write.proposal.aspect]
        try:
            draft = write.compute_once(write.old, self._draft_makers[aspect.name])
            excerpt = draft.dry_run(write.value)
        except PatchError as error:
            raise patch_error_to_violation(error) from None
        schema_errors = conform(aspect, excerpt).faults
        if schema_errors:
            raise RuleViolation.from_finding(schema_errors[0], 500 if is_generic(write.value) else 422)


def patch_error_to_violation(error: PatchError) -> RuleViolation:
    """Return the violation that reports a patch which cannot be applied."""
    return RuleViolation(error.message, error.steps or None, status=error.status, cure=error.cure)


def run_validators(write: Write, reach: Reach, proposals: Sequence[Proposal], mode: Mode) -> list[Fault]:
    """Run an aspect's request validators on a proposal's payload, and return the faults.

    No schema check has seen the payload. Stop at the first fault that does not depend on timing. `proposals`
    are the request or the batch that is lost if the write is refused.
    """
    proposal = write.proposal
    write.validated_with = proposals
    if proposal.change_type == "PATCH":
        violations = _run_patch_validators(write, mode)
        return [violation.to_fault(proposal, reach, proposals) for violation in violations]
    faults = []
    for rule in RULES[proposal.aspect].on_request:
        try:
            violation = write.run_rule(rule, mode)
        except _SHAPE_ERRORS:
            # The server answers 500 when a validator reads a field that breaks the schema.
            schema_errors = conform(write.schema.aspects[proposal.aspect], proposal.value).faults
            if not schema_errors:
                raise
            return [
                RuleViolation.from_finding(error, 500).to_fault(proposal, reach, proposals)
                for error in schema_errors
            ]
        if violation:
            violation.further = tuple(find_further_items(write, rule, violation, mode))
            faults.append(violation.to_fault(proposal, reach, proposals))
            if violation.certain:
                break
    return faults


def _run_patch_validators(write: Write, mode: Mode) -> Iterator[RuleViolation]:
    """Yield the violations that an aspect's validators find in the values that a patch adds.

    Stop at the first that does not depend on timing. A value of the wrong shape passes here, and fails when
    the consumer applies the patch.
    """
    for extract_parts, rule in RULES[write.proposal.aspect].on_patch_request:
        for part in extract_parts(write.proposal.value):
            write.value = part
            try:
                violation = write.run_rule(rule, mode)
            except _SHAPE_ERRORS:
                continue
            if violation:
                yield violation
                if violation.certain:
                    return


def _build_urn_from_key(entity: EntityType, key: Any) -> str:
    """Return the URN that a proposal's `entityKeyAspect` names. Raise RuleViolation if a field is missing."""
    parts = [key.get(name) if isinstance(key, dict) else None for name in entity.key.type.fields]
    texts = [part for part in parts if isinstance(part, str)]
    if len(texts) < len(parts):
        message = "the proposal names no entity; add `entityUrn`"
        raise RuleViolation(
            message, code=Code.RECORD_INVALID, status=500, cure="Name the entity with `entityUrn`."
        )
    return urns.join(entity.name, *texts)


def _check_envelope(proposal: Proposal, aspect: Aspect) -> None:
    """Raise RuleViolation if a proposal's change type, content type, size or kind of payload is wrong."""
    change_type = proposal.change_type
    value = proposal.value
    is_whole_value = change_type in WHOLE_VALUE_CHANGE_TYPES
    if change_type not in _CHANGE_TYPES:
        message = f"`{change_type}` is no change type; write UPSERT"
        raise RuleViolation(
            message,
            code=Code.RECORD_INVALID,
            status=400,
            cure="Set `changeType` to UPSERT, or to PATCH for a patch.",
        )
    if isinstance(value, NotJson) and value.status == 400:
        message = f"`aspect.value` cannot be read: {value.reason}"
        raise RuleViolation(
            message,
            code=Code.RECORD_INVALID,
            status=400,
            cure="Write `aspect.value` as JSON text, with what is not ASCII escaped.",
        )
    if proposal.size >= limits.STRING_CHARACTERS:
        raise RuleViolation(_describe_too_large(proposal), status=400, cure=_CURE_TOO_LARGE)
    if aspect.timeseries and change_type != "UPSERT":
        message = f"a timeseries aspect takes no {change_type}; write the point as an UPSERT"
        raise RuleViolation(message, status=500, cure="Send each point as an UPSERT.")
    if value is ABSENT and change_type == "DELETE":
        raise RuleViolation(
            describe_unsupported_change_type(change_type),
            status=500,
            cure=cure_unsupported_change_type(change_type),
        )
    if value is ABSENT:
        raise RuleViolation(
            "the proposal has no value; add `aspect`", status=500, cure="Give the proposal its `aspect`."
        )
    content_types = (JSON,) if is_whole_value else (JSON, JSON_PATCH)
    if proposal.content_type not in content_types:
        message = f"the content type `{proposal.content_type}` is not understood; write `{JSON}`"
        raise RuleViolation(message, status=400, cure=f"Set `contentType` to `{JSON}`.")
    if is_whole_value and isinstance(value, NotJson):
        code = Code.WRITE_REFUSED if value.reason == NO_SUCH_NUMBER else Code.RECORD_INVALID
        raise RuleViolation(
            f"the payload is not JSON: {value.reason}",
            code=code,
            status=500,
            cure="Write the value as strict JSON, which has no NaN and no infinity.",
        )
    if is_whole_value and not isinstance(value, dict):
        message = "an aspect's value must be a JSON object"
        raise RuleViolation(
            message,
            (),
            value,
            code=Code.WRONG_TYPE,
            status=500,
            cure="Write the aspect as an object of its fields.",
        )


def describe_unsupported_change_type(change_type: str) -> str:
    """Return the message for a change type that exists but that a proposal cannot have, such as DELETE."""
    if change_type == "DELETE":
        return "a proposal cannot delete; set `status.removed`, or write an empty value"
    return f"a proposal cannot be a {change_type}; write an UPSERT"


def cure_unsupported_change_type(change_type: str) -> str:
    """Return what to send in the place of a change type that a proposal cannot have."""
    if change_type == "DELETE":
        return "Soft-delete the entity with `status.removed`, or clear the aspect with an empty value."
    return "Set `changeType` to UPSERT, or to PATCH for a patch."


def _describe_too_large(proposal: Proposal) -> str:
    """Return the message for a proposal that does not fit into a Kafka message."""
    return (
        f"the value has {proposal.size:,} bytes, and a proposal with its envelope may have "
        f"{limits.MESSAGE_BYTES:,}; shorten it"
    )


def _choose_status(statuses: list[int]) -> int:
    """Return the HTTP status of a request that has several faults: 400, or else 500, or else the first.

    The server parses the body first, and a validator's exception ends the request before any validator's
    result is read.
    """
    for status in (400, 500):
        if status in statuses:
            return status
    return statuses[0]
