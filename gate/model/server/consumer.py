"""The consumer stage: what becomes of proposals after their request was answered.

The consumer creates new entities, checks each value against the schema, applies patches, and hands the result
to the writer. A fault here loses the whole batch. Only a failed precondition or `before_store` rule loses
less: the writes to that one aspect (see batch.py).

To keep the cost of many patches linear, the model batches the patches of one aspect from the ninth on, or
from the first if the aspect has over 32 KiB. Each batched patch is still checked against the schema, but
hooks and validators see only the value after the last one. A patch with a precondition is never batched.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from gate.findings import Code, Finding
from gate.model.schema import urns
from gate.model.schema.conform import conform
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect, EntityType, Schema
from gate.model.server import limits
from gate.model.server.batch import Batch
from gate.model.server.defaults import DEFAULTS, is_overridden_by_default, overridden_by_default_violation
from gate.model.server.faults import Reach, RuleViolation
from gate.model.server.mode import Mode, Predict, Serve
from gate.model.server.patch.draft import PatchDraft
from gate.model.server.patch.operations import PatchError
from gate.model.server.patch.payload import is_generic
from gate.model.server.preconditions import has_precondition
from gate.model.server.registry import RULES, WHOLE_VALUE_CHANGE_TYPES, Memo, Write
from gate.model.server.request import (
    cure_unsupported_change_type,
    describe_unsupported_change_type,
    patch_error_to_violation,
    run_validators,
)
from gate.model.server.store import NO_RUN_ID, Row, Store, Value, find_number_rewrites, get_run_id
from gate.model.server.writer import AspectWriter
from gate.text import compact
from gate.values import AspectKey

_MAX_UNBATCHED_PATCHES = 8  # of one aspect
_MAX_UNBATCHED_BYTES = 2**15
# A rule can reject any single patch of these aspects, so their patches are batched only for their size.
_RULED_AT_EACH_PATCH = ("propertyDefinition", "status", "structuredProperties", "versionProperties")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


class Consumer:
    """Consumes the batches of one sender. A `run_id` replaces the run ids of the proposals.

    In prediction mode a fault drops only its own write, so that later faults are found too.
    """

    def __init__(self, schema: Schema, store: Store, now: int, mode: Mode, run_id: str | None = None) -> None:
        self._schema = schema
        self._store = store
        self._now = now
        self._mode = mode
        self._run_id = run_id
        # A prediction has run the request's validators on both an early and a late state of the store.
        self._repeats_validators = isinstance(mode, Serve)
        self._patch_counts: Counter[AspectKey] = Counter()
        # The patched values that are not yet stored, each with the patches that it contains.
        self._drafts: dict[AspectKey, tuple[PatchDraft, list[Proposal]]] = {}
        self._batch = Batch(schema, store, now)
        self._memo: Memo = {}
        self._writer = AspectWriter(schema, store, mode)

    def consume(self, proposals: Sequence[Proposal], *, is_last: bool = True) -> Batch:
        """Apply proposals as one batch of DataHub's MCP consumer, and return the uncommitted batch.

        Unless `is_last`, an aspect that has had many patches is not yet written, so that the next batch can
        go on patching it. That applies only if its patches began on a committed value, because the hooks will
        compare the result with that value.
        """
        aspects = self._schema.aspects
        # Points go straight to the indexer, so they cannot be lost with the batch.
        at_risk = [proposal for proposal in proposals if not aspects[proposal.aspect].timeseries]
        batch = self._batch = Batch(self._schema, self._store, self._now, at_risk)
        for proposal in proposals:
            try:
                self._consume_proposal(proposal, aspects[proposal.aspect])
            except RuleViolation as violation:
                batch.add_fault(violation, proposal, Reach.BATCH)
        for key in list(self._drafts):
            has_many_patches = self._patch_counts[key] > _MAX_UNBATCHED_PATCHES
            began_on_committed_value = batch.transaction.row(*key) is self._store.row(*key)
            if is_last or not (has_many_patches and began_on_committed_value):
                self._write_draft(key)
        if isinstance(self._mode, Serve):
            batch.drop_bystanders()
        batch.finish()
        return batch

    def _consume_proposal(self, proposal: Proposal, aspect: Aspect) -> None:
        """Apply one proposal to the current batch. Raise RuleViolation if the server would throw."""
        urn = proposal.urn
        change_type = proposal.change_type
        if change_type not in WHOLE_VALUE_CHANGE_TYPES and change_type != "PATCH":
            raise RuleViolation(
                describe_unsupported_change_type(change_type),
                status=500,
                cure=cure_unsupported_change_type(change_type),
            )
        entities = self._schema.entities
        entity = entities.get(proposal.entity_type) or entities[urns.entity_type(urn)]
        rows = self._batch.transaction.writable_rows(urn)
        if entity.key.name not in rows:
            self._create_entity(proposal, entity, is_new=not rows)
        if aspect.timeseries:
            return  # The point itself went straight to the indexer.
        if change_type == "PATCH":
            if aspect is not entity.key and (not self._repeats_validators or self._revalidate(proposal)):
                self._apply_patch(proposal, aspect)
            return
        if self._drafts and (urn, aspect.name) in self._drafts:
            self._write_draft((urn, aspect.name))
        value = proposal.value if proposal.proven else self._check_schema(proposal, aspect, proposal.value)
        if value is None or (self._repeats_validators and not self._revalidate(proposal)):
            return
        if aspect is entity.key:
            return  # The server has derived the key from the URN, and discards this one.
        row = Row(value, proposal, True, self._run_id or get_run_id(proposal), self._now, self._now)
        row.size = proposal.size
        if value is not proposal.value:
            row.rewrites = find_number_rewrites(proposal.value, value)
        old = rows.get(aspect.name)
        if old and not old.from_producer and aspect.name in DEFAULTS:
            self._warn_if_default_may_win(row, old)
        self._writer.write(self._batch, row, aspect, old)

    def _warn_if_default_may_win(self, row: Row, default: Row) -> None:
        """Warn that the server's default for an aspect, such as `aliases`, may overwrite the sent value.

        That happens if the write shares a batch with the earlier request that created its entity. Only
        `check`'s prediction warns of it; the stand-in does not.
        """
        proposal = row.proposal
        if isinstance(self._mode, Serve) or self._mode.initial_store.row(proposal.urn, proposal.aspect):
            return
        if is_overridden_by_default(proposal) and row.value not in ({}, default.value):
            violation = overridden_by_default_violation(proposal.aspect, row.value, default.value)
            violation.message = f"if this shares a batch with its entity's first write, {violation.message}"
            violation.certain = False
            self._batch.add_fault(violation, proposal, Reach.PART)

    def _create_entity(self, proposal: Proposal, entity: EntityType, *, is_new: bool) -> None:
        """Give an entity its key and its default aspects, unless the proposal is an UPDATE.

        `is_new` is False if earlier UPDATEs have stored aspects of the entity without its key.
        """
        urn = proposal.urn
        if is_new and len(urn) > limits.URN_CHARACTERS:
            message = f"the URN has {len(urn):,} characters, and the database takes {limits.URN_CHARACTERS}"
            too_long = RuleViolation(
                f"{message}; shorten it",
                code=Code.URN_INVALID,
                status=500,
                cure="Shorten the entity's id, for example to a hash of it.",
            )
            self._batch.add_fault(too_long, proposal, Reach.BATCH)
        if proposal.change_type == "UPDATE":
            return
        try:
            self._batch.create_entity(urn, entity, proposal, self._run_id or get_run_id(proposal))
        except RuleViolation as violation:
            # No default browse path can be built, but the file's own may still arrive in the same batch.
            if isinstance(self._mode, Predict) and urn in self._mode.urns_with_browse_paths:
                violation.certain = False
            self._batch.add_fault(violation, proposal, Reach.BATCH)

    def _check_schema(
        self, proposal: Proposal, aspect: Aspect, value: Any, *, report_losses: bool = True
    ) -> Value | None:
        """Return a value as the server stores it. If it breaks the schema, add faults and return None.

        A key aspect must fit the schema too. But it is then discarded, so no part of it counts as lost.
        """
        conformed = conform(aspect, value)
        for error in conformed.faults:
            self._batch.add_fault(RuleViolation.from_finding(error), proposal, Reach.BATCH)
        if conformed.faults:
            return None
        if report_losses and conformed.losses and aspect.name not in self._schema.key_aspects:
            self._report_losses(proposal, conformed.losses)
        stored: Value = conformed.value
        return stored

    def _report_losses(self, proposal: Proposal, losses: Sequence[Finding]) -> None:
        """Add a fault for each part of an accepted value that the schema check found lost or suspect.

        For a patch, leave out the warnings about strings that the patch itself does not contain.
        """
        if proposal.change_type == "PATCH":
            # A patch is not to blame for a warning about a string that it merely leaves in place.
            own_strings = set(_JSON_STRING.findall(compact(proposal.value)))
            losses = [loss for loss in losses if loss.severity == "error" or loss.observed in own_strings]
        for loss in losses:
            self._batch.add_fault(RuleViolation.from_finding(loss), proposal, Reach.PART)

    def _revalidate(self, proposal: Proposal) -> bool:
        """Run the request's validators again, on what is stored by now. Return whether they all pass."""
        if proposal.aspect not in RULES:
            return True
        write = Write(proposal, proposal.value, self._schema, self._store, self._memo)
        faults = run_validators(write, Reach.BATCH, self._batch.proposals, self._mode)
        self._batch.faults += faults
        return not faults

    def _can_batch_patch(self, proposal: Proposal, key: AspectKey) -> bool:
        """Return whether a patch may be stored together with its neighbours, as one write, to save time.

        That takes a patch without a precondition, and an aspect that is large or has had many patches. Only
        size counts for an aspect whose rules can reject any single patch.
        """
        stored = self._batch.transaction.row(*key)
        is_large = stored is not None and stored.size > _MAX_UNBATCHED_BYTES
        is_one_of_many = self._patch_counts[key] > _MAX_UNBATCHED_PATCHES
        is_worth_it = is_large or (is_one_of_many and proposal.aspect not in _RULED_AT_EACH_PATCH)
        return is_worth_it and not has_precondition(proposal)

    def _apply_patch(self, proposal: Proposal, aspect: Aspect) -> None:
        """Apply a PATCH proposal to a working copy of its aspect, if the result fits the schema.

        The copy is written to the batch at once, unless it is kept open for further patches to save time.
        Raise RuleViolation if the patch cannot be applied.
        """
        key = proposal.urn, aspect.name
        self._patch_counts[key] += 1
        is_batched = self._can_batch_patch(proposal, key)
        if not is_batched and key in self._drafts:
            self._write_draft(key)
        try:
            if key in self._drafts:
                draft, patches = self._drafts[key]
            else:
                draft = PatchDraft(aspect, self._batch.value_to_patch(*key), self._now)
                patches = []
            if self._check_schema(proposal, aspect, draft.dry_run(proposal.value)) is None:
                return
            draft.apply(proposal.value)
        except PatchError as error:
            raise patch_error_to_violation(error) from None
        patches.append(proposal)
        self._drafts[key] = draft, patches
        if not is_batched:
            self._write_draft(key)

    def _write_draft(self, key: AspectKey) -> None:
        """Write the result of an aspect's pending patches to the batch, as one row for all of them.

        The value passes the schema check, the hooks and the validators. A failure is blamed on the last
        patch.
        """
        draft, patches = self._drafts.pop(key)
        last_patch = patches[-1]
        aspect = self._schema.aspects[last_patch.aspect]
        old = self._batch.transaction.row(*key)
        try:
            value = self._check_schema(last_patch, aspect, draft.value(), report_losses=False)
            if value is None:
                return
            run_id = NO_RUN_ID if is_generic(last_patch.value) else self._run_id or get_run_id(last_patch)
            row = Row(value, last_patch, True, run_id, self._now, self._now, version=len(patches))
            row.batched_patches = tuple(patches[:-1])
            # The sum is an upper estimate. The value is measured only if it may be near a limit.
            row.size = sum(patch.size for patch in patches) + (old.size if old else 0)
            if row.size > limits.TERM_BYTES:
                row.size = limits.utf8_length(compact(value))
            self._writer.write(self._batch, row, aspect, old)
        except PatchError as error:
            self._batch.add_fault(patch_error_to_violation(error), last_patch, Reach.BATCH)
        except RuleViolation as violation:
            self._batch.add_fault(violation, last_patch, Reach.BATCH)
