"""Takes a valid value past the hooks and the last validators, into a batch."""

from gate.model.schema.conform import equal_ignoring_defaults
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect, Schema
from gate.model.server.batch import Batch
from gate.model.server.faults import Breach, Reach
from gate.model.server.patch import PatchError, patched
from gate.model.server.preconditions import CREATIONS, has_precondition, is_new, meets_headers
from gate.model.server.registry import RULES, Notes, Rules, Write
from gate.model.server.rewrites import Rewrite
from gate.model.server.store import Row, Store, Value


class Writer:
    """With `before`, the store as it was when the sender began, a doubtful write is stored all the same."""

    def __init__(self, schema: Schema, store: Store, before: Store | None) -> None:
        self._schema, self._store, self._before = schema, store, before
        self._notes: Notes = {}

    def write(self, batch: Batch, row: Row, aspect: Aspect, old: Row | None) -> None:
        """Raises Breach if a hook throws."""
        proposal = row.proposal
        if old:
            # Compared before the hooks run, so what they rewrite gets a new version on every replay.
            # An aspect that is new in this batch gets one with each write.
            is_new_here = self._store.row(proposal.urn, aspect.name) is None
            changes = is_new_here or not equal_ignoring_defaults(aspect.type, row.value, old.value)
            batch.link_to_earlier(proposal.urn, aspect.name, old, row, changes=changes)
            if not changes and row.value != old.value:
                row.value, row.rewrites = old.value, (*row.rewrites, Rewrite.EARLIER_FORM)
        rules = RULES.get(aspect.name)
        is_conditional = proposal.headers or proposal.change_type in CREATIONS
        is_ruled = is_conditional or (rules and rules.applies_to(row.value))
        if not is_ruled or self._abides(batch, rules or Rules(), row, aspect):
            batch.stage(proposal.urn, aspect, row)

    def _abides(self, batch: Batch, rules: Rules, row: Row, aspect: Aspect) -> bool:
        """Runs the hooks on a new row, and says whether it is to be stored."""
        proposal = row.proposal
        write = self._hooked(rules, proposal, row.value, self._store)
        if write.reads and not write.losses:
            write.losses = self._risks(rules, row, aspect)
        if write.value is not row.value:
            row.value, row.before_hooks, row.rewrites = write.value, row.value, row.rewrites + write.rewrites
        batch.effects += [(effect, row) for effect in write.effects]
        validators = [meets_headers] if has_precondition(proposal) else []
        if proposal.change_type in CREATIONS:
            validators.append(is_new)
        for validator in [*validators, *rules.admits]:
            if breach := write.breach_of(validator, self._before, batch.transaction):
                # An earlier write of the same sender may share this one's batch, and so fall with it.
                safe = (self._before or self._store).row(proposal.urn, aspect.name)
                held = safe if breach.certain and not breach.silent else row.earlier
                is_stored = held is not None and equal_ignoring_defaults(aspect.type, row.value, held.value)
                if batch.refuse(breach, row, is_stored=is_stored and not write.losses):
                    break
                if breach.certain or self._before is None:
                    return False
        for loss in write.losses:
            batch.fail(loss, proposal, Reach.PART)
        return True

    def _hooked(self, rules: Rules, proposal: Proposal, value: Value, store: Store) -> Write:
        write = Write(proposal, value, self._schema, store, self._notes)
        for hook in rules.hooks:
            hook(write)
        return write

    def _risks(self, rules: Rules, row: Row, aspect: Aspect) -> tuple[Breach, ...]:
        """What the hooks do if this write shares its batch with one of the aspect in an earlier request."""
        proposal, value, earlier = row.proposal, row.value, self._store.row(row.proposal.urn, aspect.name)
        if self._before is None or not earlier or earlier is self._before.row(proposal.urn, aspect.name):
            return ()
        try:
            if proposal.change_type == "PATCH" and earlier.before_hooks and earlier is row.earlier:
                value = patched(aspect, earlier.before_hooks, proposal.value, row.time)
            risks = self._hooked(rules, proposal, value, self._before).losses
        except PatchError:
            return ()
        except Breach as breach:
            breach.reach, risks = Reach.BATCH, (breach,)
        for risk in risks:
            risk.certain = False
        return risks
