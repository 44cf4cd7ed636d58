"""One transaction of the consumer: the rows that it writes, and the change log that they give.

The server works through a batch in memory, and then stores only the last write to each aspect.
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
from gate.model.server.defaults import DEFAULTS, displacement, gives_way_to_default
from gate.model.server.faults import Breach, Fault, Reach
from gate.model.server.graph import erased_by_forcing
from gate.model.server.registry import RULES, ChangeLogEntry, Effect
from gate.model.server.store import NO_RUN_ID, Row, Store, Transaction, Value
from gate.values import AspectKey


class Batch:
    def __init__(self, schema: Schema, store: Store, now: int, proposals: Sequence[Proposal] = ()) -> None:
        self._schema, self._store, self._now = schema, store, now
        self.proposals = proposals
        self.transaction = Transaction(store)
        self.changes: dict[AspectKey, ChangeLogEntry] = {}
        self.faults: list[Fault] = []
        self.effects: list[tuple[Effect, Row]] = []  # of hooks, each with the row that it answers
        self._refused: set[Proposal] = set()
        self._late_defaults: dict[AspectKey, Row] = {}  # which the server writes after the batch's own writes
        # The aspects that have a default and that the batch writes, and whether the default still wins.
        self._default_wins: dict[AspectKey, bool] = {}
        for proposal in proposals:
            if proposal.aspect in DEFAULTS:
                key = proposal.urn, proposal.aspect
                self._default_wins[key] = self._default_wins.get(key, True) and gives_way_to_default(proposal)

    @cached_property
    def _writes(self) -> dict[AspectKey, list[Proposal]]:
        writes = defaultdict(list)
        for proposal in self.proposals:
            writes[proposal.urn, proposal.aspect].append(proposal)
        return dict(writes)

    @cached_property
    def _next_write(self) -> dict[Proposal, Proposal]:
        return {write: later for writes in self._writes.values() for write, later in pairwise(writes)}

    def fail(self, breach: Breach, culprit: Proposal, reach: Reach) -> None:
        company = self.proposals if (breach.reach or reach) is Reach.BATCH else ()
        self.faults.append(breach.fault(culprit, reach, company))

    def refuse(self, breach: Breach, row: Row, *, is_stored: bool) -> bool:
        """Notes that a last validator rejects a write. Returns whether its value is stored all the same.

        It is if a patch follows, since that was applied to it before any validator ran.
        """
        culprit = row.proposal
        if breach.reach is Reach.BATCH:
            self.fail(breach, culprit, Reach.BATCH)
            return False
        later = self._next_write.get(culprit)
        is_carried = later is not None and later.change_type == "PATCH"
        company = self._superseded_by(row) if breach.certain and not later else []
        if not is_carried:
            self._refused.add(culprit)
        harmless = is_stored and all(each.value == culprit.value for each in company)
        fault = breach.fault(culprit, Reach.ALONE, company)
        self.faults.append(
            replace(
                fault,
                warning_only=fault.warning_only and not fault.bystanders,
                already_stored=harmless,
                stored_by_patch=is_carried,
            )
        )
        return is_carried

    def _superseded_by(self, last: Row) -> list[Proposal]:
        """The writes that are lost with an aspect's last one, which is among them."""
        key = last.proposal.urn, last.proposal.aspect
        if not last.changed and self._store.row(*key):
            return []  # the write before it has the same version, and so counts as the last too
        return [write for write in self._writes.get(key, ()) if write not in self._refused]

    def drop_bystanders(self) -> None:
        for fault in self.faults:
            if fault.reach is Reach.ALONE and fault.bystanders:
                key = urn, aspect = fault.culprit.urn, fault.culprit.aspect
                rows = self.transaction.open(urn)
                rows.pop(aspect, None)
                if committed := self._store.row(urn, aspect):
                    rows[aspect] = committed
                self.changes.pop(key, None)

    def create(self, urn: str, entity: EntityType, cause: Proposal, run_id: str) -> None:
        """Gives a new entity its key and its default aspects."""
        rows, key, now = self.transaction.open(urn), self._schema.key_of(urn) or {}, self._now
        row = rows[entity.key.name] = Row(key, cause, False, run_id, now, now)
        if entity.key.relationships:
            self.changes[urn, entity.key.name] = ChangeLogEntry(urn, entity.key, row)
        for name, default in DEFAULTS.items():  # none of which has an edge or a rule
            if name not in entity.aspects:
                continue
            wins = self._default_wins.get((urn, name))
            is_kept = name in rows and name != "aliases" and self._store.row(urn, name)
            if wins is False or is_kept or not (value := default(urn, entity.name, key, self._store)):
                continue
            row = Row(value, cause, False, run_id, now, now)
            if wins or name in rows:
                self._late_defaults[urn, name] = row
            else:
                rows[name] = row

    def finish(self) -> None:
        """Makes the writes that the server adds to the batch's own."""
        for (urn, name), default in self._late_defaults.items():
            self._impose(urn, name, default)
        for effect, row in self.effects:
            target = self.transaction.row(effect.urn, effect.aspect)
            # Beside the batch's own write to that aspect, it counts as the last only at the same version.
            if not target or (effect.urn, effect.aspect) not in self._writes or target.version == row.version:
                self.cause(effect, row.proposal, row.run_id)

    def _impose(self, urn: str, name: str, default: Row) -> None:
        if own := self.transaction.row(urn, name):
            is_outrun = name == "aliases" and own.version > 1 and (urn, name) in self._writes
            if is_outrun or own.value == default.value:
                return
            if own.value and (urn, name) in self._writes:
                self.fail(displacement(name, own.value, default.value), own.proposal, Reach.PART)
            self.link_to_earlier(urn, name, own, default, changes=name != "aliases")
        self.transaction.open(urn)[name] = default

    def cause(self, effect: Effect, cause: Proposal, run_id: str = NO_RUN_ID) -> None:
        """Makes one of the server's own writes. It gives up quietly on one that it could not accept."""
        urn, name, value = effect
        entity = self._schema.entities.get(urns.entity_type(urn))
        if not entity or name not in entity.aspects or self._schema.urns.as_entity(urn):
            return
        if entity.key.name not in self.transaction.rows(urn):
            with suppress(Breach):
                self.create(urn, entity, cause, run_id)
        row = Row(value, cause, False, run_id, self._now, self._now)
        if old := self.transaction.row(urn, name):
            self.link_to_earlier(urn, name, old, row, changes=value != old.value)
        self.stage(urn, self._schema.aspects[name], row)

    def to_be_patched(self, urn: str, aspect: str) -> Value | None:
        """The server applies all of a batch's patches before it runs any hook."""
        row = self.transaction.row(urn, aspect)
        if row and row.before_hooks and row is not self._store.row(urn, aspect):
            return row.before_hooks
        return row.value if row else None

    def link_to_earlier(self, urn: str, aspect: str, old: Row, row: Row, *, changes: bool) -> None:
        """Makes a row that is not yet staged the successor of another."""
        committed = self._store.row(urn, aspect)
        row.earlier, row.last_run_id = old, committed.run_id if committed else NO_RUN_ID
        if changes:
            row.version += old.version
        else:
            row.version, row.created, row.searchable = old.version, old.created, old.searchable

    def stage(self, urn: str, aspect: Aspect, row: Row) -> None:
        """Puts a row into the transaction, and its change in the place of any earlier one of this batch."""
        rows = self.transaction.open(urn)
        rows[aspect.name] = row
        committed = None
        if row.earlier:
            committed = self._store.row(urn, aspect.name)
            self.changes.pop((urn, aspect.name), None)
        if row.size > limits.TERM_BYTES and not self._fits_the_indexes(aspect, row, committed):
            return
        if rules := RULES.get(aspect.name):
            for names in rules.claims:
                for name in names(row.value):
                    self._store.claimants.setdefault(name, {})[urn] = None
        if not (aspect.relationships or (rules and rules.follows)):
            return
        # A write that changes nothing reaches the indexer only if its aspect can hold lineage.
        is_news = committed is None or (committed.version != row.version and committed.value != row.value)
        if is_news or any(each.is_lineage for each in aspect.relationships):
            change = self.changes[urn, aspect.name] = ChangeLogEntry(urn, aspect, row, committed)
            if row.forces_indexing and (erased := erased_by_forcing(change, rows, self._schema)):
                self.fail(erased, row.proposal, Reach.INDEX)

    def _fits_the_indexes(self, aspect: Aspect, row: Row, committed: Row | None) -> bool:
        """False if the change cannot be logged at all."""
        if not row.changed:
            return True
        replaced = committed.size if committed else 0
        if row.size + replaced > limits.CHANGE_BYTES:
            subject = "with the one it replaces it" if committed else "it"
            message = (
                f"the value is stored but never indexed: {subject} has {row.size + replaced:,} bytes, "
                f"and a change with its envelope may have {limits.MESSAGE_BYTES:,}; shorten it"
            )
            self.fail(Breach(message, code=Code.VALUE_LOST), row.proposal, Reach.INDEX)
            row.searchable = False
            return False
        if overlong := limits.overlong_term(aspect.find(lambda _, field: bool(field.searchable)), row.value):
            message = (
                f"the value is stored, but search does not learn of it: this text has {overlong[1]:,} bytes, "
                f"and the index takes {limits.TERM_BYTES:,}; shorten it"
            )
            breach = Breach(message, overlong[0], code=Code.NOT_SEARCHABLE, warning_only=True)
            self.fail(breach, row.proposal, Reach.INDEX)
            row.searchable = False
        return True
