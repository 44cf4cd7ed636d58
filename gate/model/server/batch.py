"""One transaction of the consumer: the rows that it writes, and the change log that they give.

The server works through a batch in memory, and then stores and logs only the last write to each aspect. So if
a precondition or a `before_store` rule rejects a write, the outcome depends on what follows it:

- If nothing follows, the batch's earlier writes to that aspect are lost with it.
- If a whole value follows, that value is stored.
- If a patch follows, the patch is applied to the rejected value, and the result is stored. So `If-None-Match`
  does not protect a stored value from a CREATE that a patch follows.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from gate.findings import Code
from gate.model.schema import urns
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect, EntityType, Schema
from gate.model.server import limits
from gate.model.server.defaults import DEFAULTS, is_overridden_by_default, overridden_by_default_violation
from gate.model.server.faults import Fault, Reach, RuleViolation
from gate.model.server.graph import find_loss_by_forced_indexing
from gate.model.server.registry import RULES, ChangeLogEntry, SideEffect
from gate.model.server.store import NO_RUN_ID, Row, Store, Transaction, Value
from gate.values import AspectKey


class Batch:
    """Collects the rows, change log entries and faults of some proposals until the caller commits them."""

    def __init__(self, schema: Schema, store: Store, now: int, proposals: Sequence[Proposal] = ()) -> None:
        self._schema = schema
        self._store = store
        self._now = now
        self.proposals = proposals
        self.transaction = Transaction(store)
        self.changes: dict[AspectKey, ChangeLogEntry] = {}
        self.faults: list[Fault] = []
        self.side_effects: list[tuple[SideEffect, Row]] = []  # from hooks, each with the row that caused it
        self._rejected: set[Proposal] = set()
        self._late_defaults: dict[AspectKey, Row] = {}  # The server writes these after the batch's own rows.
        # For each aspect that has a default and that the batch writes: whether the default still wins.
        self._default_wins: dict[AspectKey, bool] = {}
        for proposal in proposals:
            if proposal.aspect in DEFAULTS:
                key = proposal.urn, proposal.aspect
                wins_so_far = self._default_wins.get(key, True)
                self._default_wins[key] = wins_so_far and is_overridden_by_default(proposal)

    @cached_property
    def _writes_by_aspect(self) -> dict[AspectKey, list[Proposal]]:
        """Return the batch's proposals, grouped by the aspect that they write."""
        writes = defaultdict(list)
        for proposal in self.proposals:
            writes[proposal.urn, proposal.aspect].append(proposal)
        return dict(writes)

    @cached_property
    def _next_write(self) -> dict[Proposal, Proposal]:
        """Return a map from each proposal to the batch's next one that writes the same aspect."""
        groups = self._writes_by_aspect.values()
        return {write: following for writes in groups for write, following in pairwise(writes)}

    def add_fault(self, violation: RuleViolation, culprit: Proposal, reach: Reach) -> None:
        """Record a broken server rule as a fault of this batch, blamed on the proposal `culprit`.

        `reach` says how much is lost, unless the violation says so itself. If the whole batch is lost, the
        fault lists all its proposals.
        """
        lost_with = self.proposals if (violation.reach or reach) is Reach.BATCH else ()
        self.faults.append(violation.to_fault(culprit, reach, lost_with))

    def reject(self, violation: RuleViolation, row: Row, *, already_stored: bool) -> bool:
        """Record that a precondition or `before_store` rule rejects a write; return whether it is kept.

        The value is stored all the same if the batch's next write to the aspect is a patch, because the patch
        was applied to it before any validator ran.
        """
        culprit = row.proposal
        if violation.reach is Reach.BATCH:
            self.add_fault(violation, culprit, Reach.BATCH)
            return False
        following = self._next_write.get(culprit)
        stored_by_patch = following is not None and following.change_type == "PATCH"
        lost_with = self._find_writes_lost_with(row) if violation.certain and not following else []
        if not stored_by_patch:
            self._rejected.add(culprit)
        fault = violation.to_fault(culprit, Reach.ALONE, lost_with)
        self.faults.append(
            replace(
                fault,
                warning_only=fault.warning_only and not fault.bystanders,
                already_stored=already_stored and all(lost.value == culprit.value for lost in lost_with),
                stored_by_patch=stored_by_patch,
            )
        )
        return stored_by_patch

    def _find_writes_lost_with(self, last: Row) -> list[Proposal]:
        """Return the writes that are lost when an aspect's last write is rejected, including that write."""
        key = last.proposal.urn, last.proposal.aspect
        if not last.changed and self._store.row(*key):
            return []  # The write before it has the same version, and so counts as the last too.
        return [write for write in self._writes_by_aspect.get(key, ()) if write not in self._rejected]

    def drop_bystanders(self) -> None:
        """Undo the batch's earlier writes to each aspect whose last write was rejected."""
        for fault in self.faults:
            if fault.reach is Reach.ALONE and fault.bystanders:
                urn = fault.culprit.urn
                aspect = fault.culprit.aspect
                rows = self.transaction.writable_rows(urn)
                rows.pop(aspect, None)
                committed = self._store.row(urn, aspect)
                if committed:
                    rows[aspect] = committed
                self.changes.pop((urn, aspect), None)

    def create_entity(self, urn: str, entity: EntityType, proposal: Proposal, run_id: str) -> None:
        """Add a new entity's key aspect and default aspects, such as `browsePathsV2`, to the batch.

        Raise RuleViolation if a default cannot be built.
        """
        rows = self.transaction.writable_rows(urn)
        key = self._schema.key_of(urn) or {}
        now = self._now
        key_row = rows[entity.key.name] = Row(key, proposal, False, run_id, now, now)
        if entity.key.relationships:
            self.changes[urn, entity.key.name] = ChangeLogEntry(urn, entity.key, key_row)
        # No default aspect has an edge or a rule, so none needs `stage`.
        for name, build_default in DEFAULTS.items():
            if name not in entity.aspects:
                continue
            default_wins = self._default_wins.get((urn, name))  # None if the batch does not write the aspect
            keeps_stored_value = name in rows and name != "aliases" and self._store.row(urn, name)
            if default_wins is False or keeps_stored_value:
                continue
            value = build_default(urn, entity.name, key, self._store)
            if not value:
                continue
            row = Row(value, proposal, False, run_id, now, now)
            if default_wins or name in rows:
                self._late_defaults[urn, name] = row
            else:
                rows[name] = row

    def finish(self) -> None:
        """Add the aspects that the server writes by itself after the batch's proposals.

        First come the default aspects of new entities that overwrite a sent value, then the writes that hooks
        asked for.
        """
        for (urn, name), default in self._late_defaults.items():
            self._write_late_default(urn, name, default)
        for effect, source in self.side_effects:
            target = self.transaction.row(effect.urn, effect.aspect)
            is_written_by_batch = (effect.urn, effect.aspect) in self._writes_by_aspect
            # If the batch writes that aspect too, the side effect counts as last only at the same version.
            if target and is_written_by_batch and target.version != source.version:
                continue
            self.write_side_effect(effect, source.proposal, source.run_id)

    def _write_late_default(self, urn: str, name: str, default: Row) -> None:
        """Overwrite an aspect of a new entity with the server's default for it.

        Add a fault if that replaces a different value which this batch sent.
        """
        current = self.transaction.row(urn, name)
        if current:
            is_written_by_batch = (urn, name) in self._writes_by_aspect
            has_later_version = name == "aliases" and current.version > 1 and is_written_by_batch
            if has_later_version or current.value == default.value:
                return
            if current.value and is_written_by_batch:
                violation = overridden_by_default_violation(name, current.value, default.value)
                self.add_fault(violation, current.proposal, Reach.PART)
            self.link_to_earlier(urn, name, current, default, changes=name != "aliases")
        self.transaction.writable_rows(urn)[name] = default

    def write_side_effect(self, effect: SideEffect, proposal: Proposal, run_id: str = NO_RUN_ID) -> None:
        """Add to the batch an aspect that the server writes by itself because of a proposal.

        The entity is created if it is new. A write to an invalid URN, or of an aspect that the entity type
        lacks, is dropped silently.
        """
        urn, name, value = effect
        entity = self._schema.entities.get(urns.entity_type(urn))
        if not entity or name not in entity.aspects or self._schema.urns.as_entity(urn):
            return
        if entity.key.name not in self.transaction.rows(urn):
            with suppress(RuleViolation):
                self.create_entity(urn, entity, proposal, run_id)
        row = Row(value, proposal, False, run_id, self._now, self._now)
        old = self.transaction.row(urn, name)
        if old:
            self.link_to_earlier(urn, name, old, row, changes=value != old.value)
        self.stage(urn, self._schema.aspects[name], row)

    def value_to_patch(self, urn: str, aspect: str) -> Value | None:
        """Return the value that the next patch of an aspect starts from, or None if the aspect is absent.

        The server applies all of a batch's patches before it runs any hook.
        """
        row = self.transaction.row(urn, aspect)
        if row and row.before_hooks and row is not self._store.row(urn, aspect):
            return row.before_hooks
        return row.value if row else None

    def link_to_earlier(self, urn: str, aspect: str, old: Row, row: Row, *, changes: bool) -> None:
        """Link a new row to the row `old` that it replaces, and set its version and `lastRunId`.

        The version rises if `changes` is true, and otherwise stays that of `old`.
        """
        committed = self._store.row(urn, aspect)
        row.earlier = old
        row.last_run_id = committed.run_id if committed else NO_RUN_ID
        if changes:
            row.version += old.version
        else:
            row.version = old.version
            row.created = old.created
            row.searchable = old.searchable

    def stage(self, urn: str, aspect: Aspect, row: Row) -> None:
        """Put an aspect's new row into the uncommitted transaction, and log the change for indexing.

        The log entry replaces the batch's earlier one for that aspect, and is made only if the aspect has
        relationships or `on_index` rules. A value that is too large to index adds a fault.
        """
        rows = self.transaction.writable_rows(urn)
        rows[aspect.name] = row
        committed = None
        if row.earlier:
            committed = self._store.row(urn, aspect.name)
            self.changes.pop((urn, aspect.name), None)
        if row.size > limits.TERM_BYTES and not self._check_index_limits(aspect, row, committed):
            return
        rules = RULES.get(aspect.name)
        if rules:
            for list_keys in rules.lookup_keys:
                for key in list_keys(row.value):
                    self._store.urns_by_lookup_key.setdefault(key, {})[urn] = None
        if not (aspect.relationships or (rules and rules.on_index)):
            return
        # A write that changes nothing reaches the indexer only if its aspect can contain lineage.
        is_change = committed is None or (committed.version != row.version and committed.value != row.value)
        if is_change or any(relationship.is_lineage for relationship in aspect.relationships):
            change = self.changes[urn, aspect.name] = ChangeLogEntry(urn, aspect, row, committed)
            if row.forces_indexing:
                loss = find_loss_by_forced_indexing(change, rows, self._schema)
                if loss:
                    self.add_fault(loss, row.proposal, Reach.INDEX)

    def _check_index_limits(self, aspect: Aspect, row: Row, committed: Row | None) -> bool:
        """Report a row that breaks a size limit, and return whether its MetadataChangeLog can still be sent.

        A change that is too large for a Kafka message is never sent. A string that is too long for the search
        index only makes the row unsearchable.
        """
        if not row.changed:
            return True
        change_size = row.size + (committed.size if committed else 0)
        if change_size > limits.CHANGE_BYTES:
            subject = "with the one it replaces it" if committed else "it"
            message = (
                f"the value is stored but never indexed: {subject} has {change_size:,} bytes, "
                f"and a change with its envelope may have {limits.MESSAGE_BYTES:,}; shorten it"
            )
            self.add_fault(
                RuleViolation(
                    message,
                    code=Code.VALUE_LOST,
                    cure="Shorten the value, or spread its content over several entities.",
                ),
                row.proposal,
                Reach.INDEX,
            )
            row.searchable = False
            return False
        searchable_fields = aspect.find(lambda _, field: bool(field.searchable))
        overlong = limits.find_overlong_term(searchable_fields, row.value)
        if overlong:
            steps, length = overlong
            message = (
                f"the value is stored, but search does not learn of it: this text has {length:,} bytes, "
                f"and the index takes {limits.TERM_BYTES:,}; shorten it"
            )
            violation = RuleViolation(message, steps, code=Code.NOT_SEARCHABLE, warning_only=True)
            self.add_fault(violation, row.proposal, Reach.INDEX)
            row.searchable = False
        return True
