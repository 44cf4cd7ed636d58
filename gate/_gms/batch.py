"""One transaction of the consumer: the rows that it writes, and the change log that they give."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from gate._codes import Code
from gate._gms import limits
from gate._gms.defaults import DEFAULTS
from gate._gms.faults import Breach, Fault, Reach
from gate._gms.registry import RULES, Change, Effect
from gate._gms.store import NO_RUN_ID, Row, Store, Transaction, Value
from gate._schema import urns
from gate._schema.proposal import Proposal
from gate._schema.types import Aspect, Entity, Schema


class Batch:
    def __init__(self, schema: Schema, store: Store, now: int, proposals: Sequence[Proposal] = ()) -> None:
        self._schema, self._store, self._now = schema, store, now
        self.proposals = proposals
        self.transaction = Transaction(store)
        self.changes: list[Change] = []
        self.faults: list[Fault] = []
        self.effects: list[tuple[Effect, Row]] = []  # of hooks, each with the row that it answers
        self._carried = {(each.urn, each.aspect) for each in proposals if each.aspect in DEFAULTS}

    def fail(self, breach: Breach, culprit: Proposal, reach: Reach) -> None:
        company = self.proposals if (breach.reach or reach) is Reach.BATCH else ()
        self.faults.append(breach.fault(culprit, reach, company))

    def leave_out(self, breach: Breach, culprit: Proposal, *, is_stored: bool) -> None:
        """The server sorts out refused writes by entity and aspect, so others of the same go with one."""
        if breach.reach is Reach.BATCH:
            self.fail(breach, culprit, Reach.BATCH)
            return
        company = []
        if breach.takes_company:
            company = [
                each for each in self.proposals if (each.urn, each.aspect) == (culprit.urn, culprit.aspect)
            ]
        harmless = is_stored and all(each.value == culprit.value for each in company)
        self.faults.append(replace(breach.fault(culprit, Reach.ALONE, company), harmless=harmless))

    def drop_bystanders(self) -> None:
        for fault in self.faults:
            if fault.reach is Reach.ALONE and len(fault.company) > 1:
                key = urn, aspect = fault.culprit.urn, fault.culprit.aspect
                rows = self.transaction.open(urn)
                rows.pop(aspect, None)
                if committed := self._store.row(urn, aspect):
                    rows[aspect] = committed
                self.changes = [each for each in self.changes if (each.urn, each.aspect.name) != key]

    def create(self, urn: str, entity: Entity, cause: Proposal, run_id: str) -> None:
        """Gives a new entity its key and its default aspects."""
        rows, key, now = self.transaction.open(urn), self._schema.key_of(urn) or {}, self._now
        row = rows[entity.key.name] = Row(key, cause, False, run_id, now, now)
        if entity.key.relationships:
            self.changes.append(Change(urn, entity.key, row))
        for name, default in DEFAULTS.items():  # none of which has an edge or a rule
            is_wanted = name in entity.aspects and name not in rows and (urn, name) not in self._carried
            if is_wanted and (value := default(entity.name, key, self._store)):
                rows[name] = Row(value, cause, False, run_id, now, now)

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
            self.succeed(urn, name, old, row, changes=value != old.value)
        self.stage(urn, self._schema.aspects[name], row)

    def to_be_patched(self, urn: str, aspect: str) -> Value | None:
        """The server applies all of a batch's patches before it runs any hook."""
        row = self.transaction.row(urn, aspect)
        if row and row.unhooked and row is not self._store.row(urn, aspect):
            return row.unhooked
        return row.value if row else None

    def succeed(self, urn: str, aspect: str, old: Row, row: Row, *, changes: bool) -> None:
        """Makes a row that is not yet staged the successor of another."""
        committed = self._store.row(urn, aspect)
        row.earlier, row.last_run_id = old, committed.run_id if committed else NO_RUN_ID
        if changes:
            row.version += old.version
        else:
            row.version, row.created, row.searchable = old.version, old.created, old.searchable

    def stage(self, urn: str, aspect: Aspect, row: Row) -> None:
        self.transaction.open(urn)[aspect.name] = row
        if row.size > limits.TERM_BYTES and not self._fits_the_indexes(aspect, row):
            return
        if rules := RULES.get(aspect.name):
            for names in rules.claims:
                for name in names(row.value):
                    self._store.claimants.setdefault(name, {})[urn] = None
        if not (aspect.relationships or (rules and rules.follows)):
            return
        # A write that changes nothing reaches the indexer only if its aspect can hold lineage.
        if row.earlier is None or row.changed or any(each.is_lineage for each in aspect.relationships):
            self.changes.append(Change(urn, aspect, row))

    def _fits_the_indexes(self, aspect: Aspect, row: Row) -> bool:
        """False if the change cannot be logged at all."""
        if not row.changed:
            return True
        replaced = row.earlier.size if row.earlier else 0
        if row.size + replaced > limits.CHANGE_BYTES:
            subject = "with the one it replaces it" if row.earlier else "it"
            message = (
                f"the value is stored but never indexed: {subject} has {row.size + replaced:,} bytes, "
                f"and a change with its envelope may have {limits.MESSAGE_BYTES:,}; shorten it"
            )
            self.fail(Breach(message, code=Code.VALUE_LOST), row.cause, Reach.INDEX)
            row.searchable = False
            return False
        if overlong := limits.overlong_term(aspect.find(lambda _, field: bool(field.searchable)), row.value):
            message = (
                f"the value is stored, but search does not learn of it: this text has {overlong[1]:,} bytes, "
                f"and the index takes {limits.TERM_BYTES:,}; shorten it"
            )
            breach = Breach(message, overlong[0], code=Code.NOT_SEARCHABLE, minor=True)
            self.fail(breach, row.cause, Reach.INDEX)
            row.searchable = False
        return True
