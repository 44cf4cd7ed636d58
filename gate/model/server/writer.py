"""The consumer's last step: it takes a valid value past the hooks and the last validators into a batch."""

from gate.model.schema.conform import equal_ignoring_defaults
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect, Schema
from gate.model.server.batch import Batch
from gate.model.server.faults import Reach, RuleViolation
from gate.model.server.mode import Mode, Predict, Serve
from gate.model.server.patch.draft import apply_patch
from gate.model.server.patch.operations import PatchError
from gate.model.server.preconditions import (
    CREATE_CHANGE_TYPES,
    check_does_not_exist,
    check_precondition_headers,
    has_precondition,
)
from gate.model.server.registry import RULES, AspectRules, Memo, Rule, Write
from gate.model.server.store import Rewrite, Row, Store, Value


class AspectWriter:
    """Writes rows into a batch, after their `on_consume` rules, preconditions and `before_store` rules.

    In prediction mode a write is stored all the same if only an unlucky timing would reject it.
    """

    def __init__(self, schema: Schema, store: Store, mode: Mode) -> None:
        self._schema = schema
        self._store = store
        self._mode = mode
        self._memo: Memo = {}

    def write(self, batch: Batch, row: Row, aspect: Aspect, old: Row | None) -> None:
        """Add an aspect's new row to the batch as the successor of `old`, unless a validator rejects it.

        Mutation hooks run first. They may change the value, or raise RuleViolation.
        """
        proposal = row.proposal
        if old:
            # The values are compared before the hooks run, so a value that they rewrite gets a new version
            # on every replay. An aspect that is new in this batch gets a new version with each write.
            is_new_in_batch = self._store.row(proposal.urn, aspect.name) is None
            changes = is_new_in_batch or not equal_ignoring_defaults(aspect.type, row.value, old.value)
            batch.link_to_earlier(proposal.urn, aspect.name, old, row, changes=changes)
            if not changes and row.value != old.value:
                row.value = old.value
                row.rewrites += (Rewrite.EARLIER_FORM,)
        rules = RULES.get(aspect.name)
        is_conditional = proposal.headers or proposal.change_type in CREATE_CHANGE_TYPES
        needs_rules = is_conditional or (rules and rules.applies_to(row.value))
        if not needs_rules or self._apply_rules(batch, rules or AspectRules(), row, aspect):
            batch.stage(proposal.urn, aspect, row)

    def _apply_rules(self, batch: Batch, rules: AspectRules, row: Row, aspect: Aspect) -> bool:
        """Run mutation hooks, preconditions and validators on a new row; return whether to store it.

        The hooks may change the row's value. Faults and the hooks' further writes are added to the batch.
        """
        proposal = row.proposal
        write = self._run_hooks(rules, proposal, row.value, self._store)
        if write.store_reads and not write.losses:
            write.losses = self._predict_losses_in_shared_batch(rules, row, aspect)
        if write.value is not row.value:
            row.before_hooks = row.value
            row.value = write.value
            row.rewrites += write.rewrites
        batch.side_effects += [(effect, row) for effect in write.side_effects]
        for validator in _list_last_validators(proposal, rules):
            violation = write.run_rule(validator, self._mode, batch.transaction)
            if not violation:
                continue
            already_stored = self._is_already_stored(row, aspect, violation) and not write.losses
            is_stored_by_patch = batch.reject(violation, row, already_stored=already_stored)
            if is_stored_by_patch:
                break
            if violation.certain or isinstance(self._mode, Serve):
                return False
        for loss in write.losses:
            batch.add_fault(loss, proposal, Reach.PART)
        return True

    def _is_already_stored(self, row: Row, aspect: Aspect, violation: RuleViolation) -> bool:
        """Return whether a rejected write's value equals the stored one, so that nothing is lost."""
        if violation.certain and not violation.silent:
            # An earlier write of the same sender may share this one's batch, and so be lost with it.
            safe_store = self._mode.initial_store if isinstance(self._mode, Predict) else self._store
            stored = safe_store.row(row.proposal.urn, aspect.name)
        else:
            stored = row.earlier
        return stored is not None and equal_ignoring_defaults(aspect.type, row.value, stored.value)

    def _run_hooks(self, rules: AspectRules, proposal: Proposal, value: Value, store: Store) -> Write:
        """Run an aspect's `on_consume` rules on a value, and return the write as they leave it."""
        write = Write(proposal, value, self._schema, store, self._memo)
        for hook in rules.on_consume:
            hook(write)
        return write

    def _predict_losses_in_shared_batch(
        self, rules: AspectRules, row: Row, aspect: Aspect
    ) -> tuple[RuleViolation, ...]:
        """Return the violations that hooks would find if this write shared a batch with an earlier one.

        That is an earlier request's write to the same aspect. The hooks would then see only what was stored
        before the file's first request. Each result is marked as uncertain, and only `check`'s prediction
        gets any.
        """
        if isinstance(self._mode, Serve):
            return ()
        proposal = row.proposal
        initial_store = self._mode.initial_store
        earlier = self._store.row(proposal.urn, aspect.name)
        if not earlier or earlier is initial_store.row(proposal.urn, aspect.name):
            return ()
        value = row.value
        try:
            if proposal.change_type == "PATCH" and earlier.before_hooks and earlier is row.earlier:
                value = apply_patch(aspect, earlier.before_hooks, proposal.value, row.time)
            losses = self._run_hooks(rules, proposal, value, initial_store).losses
        except PatchError:
            return ()
        except RuleViolation as violation:
            violation.reach = Reach.BATCH
            losses = (violation,)
        for loss in losses:
            loss.certain = False
        return losses


def _list_last_validators(proposal: Proposal, rules: AspectRules) -> list[Rule]:
    """Return the checks that run just before a write is stored: its preconditions, then its aspect's."""
    validators: list[Rule] = []
    if has_precondition(proposal):
        validators.append(check_precondition_headers)
    if proposal.change_type in CREATE_CHANGE_TYPES:
        validators.append(check_does_not_exist)
    return validators + rules.before_store
