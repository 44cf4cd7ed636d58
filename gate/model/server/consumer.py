"""The consumer stage: what becomes of proposals after their request was answered."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from typing import Any
from urllib.parse import unquote

from gate.findings import Code, Finding
from gate.model.schema import urns
from gate.model.schema.conform import conform
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect, EntityType, Schema
from gate.model.server import limits
from gate.model.server.batch import Batch
from gate.model.server.defaults import DEFAULTS, displacement, gives_way_to_default
from gate.model.server.faults import Breach, Reach
from gate.model.server.patch import PatchDraft, PatchError, is_generic
from gate.model.server.preconditions import has_precondition
from gate.model.server.registry import RULES, WRITES, Notes, Write
from gate.model.server.request import patch_breach, unsupported, vetted
from gate.model.server.rewrites import coercions
from gate.model.server.store import NO_RUN_ID, Row, Store, Value, run_id_of
from gate.model.server.writer import Writer
from gate.text import compact
from gate.values import AspectKey

# So many patches of a small aspect are stored one by one. Others are checked singly and stored together,
# which keeps the cost linear.
_STORED_SINGLY = 8
_SMALL = 2**15  # bytes
# A rule can reject any one patch of these, so all are stored singly while the aspect is small.
_JUDGED_AT_EACH_STEP = ("propertyDefinition", "status", "structuredProperties", "versionProperties")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


class Consumer:
    """Consumes the batches of one sender. With `before`, the store as it was at first, it carries on."""

    def __init__(
        self,
        schema: Schema,
        store: Store,
        now: int,
        run_id: str | None = None,
        before: Store | None = None,
        with_paths: Container[str] = (),
    ) -> None:
        self._schema, self._store, self._now, self._run_id = schema, store, now, run_id
        self._before, self._with_paths = before, with_paths
        self._patches: Counter[AspectKey] = Counter()
        self._drafts: dict[AspectKey, tuple[PatchDraft, list[Proposal]]] = {}
        self._batch = Batch(schema, store, now)
        self._notes: Notes = {}
        self._writer = Writer(schema, store, before)

    def consume(self, proposals: Sequence[Proposal], *, last: bool = True) -> Batch:
        """The batch, for the caller to commit. Unless it is the last, a long run of patches stays open.

        It does so only if it began on a committed value, which is what the hooks will hold it against.
        """
        aspects = self._schema.aspects
        at_stake = [each for each in proposals if not aspects[each.aspect].timeseries]
        batch = self._batch = Batch(self._schema, self._store, self._now, at_stake)
        for proposal in proposals:
            try:
                self._take(proposal, aspects[proposal.aspect])
            except Breach as breach:
                batch.fail(breach, proposal, Reach.BATCH)
        for key in list(self._drafts):
            is_long = self._patches[key] > _STORED_SINGLY
            if last or not is_long or batch.transaction.row(*key) is not self._store.row(*key):
                self._close(key)
        if self._before is None:
            batch.drop_bystanders()
        batch.finish()
        return batch

    def _take(self, proposal: Proposal, aspect: Aspect) -> None:
        urn, kind = proposal.urn, proposal.change_type
        if kind not in WRITES and kind != "PATCH":
            raise Breach(unsupported(kind), status=500)
        entities = self._schema.entities
        entity = entities.get(proposal.entity_type) or entities[urns.entity_type(urn)]
        rows = self._batch.transaction.open(urn)
        if entity.key.name not in rows:
            self._create(proposal, entity, is_new=not rows)
        if aspect.timeseries:
            return  # the point itself went straight to the indexer
        if kind == "PATCH":
            if aspect is not entity.key and (self._before is not None or self._passes_again(proposal)):
                self._patch(proposal, aspect)
            return
        if self._drafts and (urn, aspect.name) in self._drafts:
            self._close((urn, aspect.name))
        value = proposal.value if proposal.proven else self._conformed(proposal, aspect, proposal.value)
        if value is None or (self._before is None and not self._passes_again(proposal)):
            return
        if aspect is entity.key:
            self._compare_key(proposal, value)
            return
        row = Row(value, proposal, True, self._run_id or run_id_of(proposal), self._now, self._now)
        row.size = proposal.size
        if value is not proposal.value:
            row.rewrites = coercions(proposal.value, value)
        old = rows.get(aspect.name)
        if old and not old.from_producer and aspect.name in DEFAULTS:
            self._warn_of_default(row, old)
        self._writer.write(self._batch, row, aspect, old)

    def _warn_of_default(self, own: Row, default: Row) -> None:
        """An earlier request of this sender has created the entity, and may share a batch with this one."""
        proposal = own.proposal
        if self._before is None or self._before.row(proposal.urn, proposal.aspect):
            return
        if gives_way_to_default(proposal) and own.value not in ({}, default.value):
            breach = displacement(proposal.aspect, own.value, default.value)
            breach.message = f"if this shares a batch with its entity's first write, {breach.message}"
            breach.certain = False
            self._batch.fail(breach, proposal, Reach.PART)

    def _create(self, proposal: Proposal, entity: EntityType, *, is_new: bool) -> None:
        urn = proposal.urn
        if is_new and len(urn) > limits.URN_CHARACTERS:
            message = f"the URN has {len(urn):,} characters, and the database takes {limits.URN_CHARACTERS}"
            breach = Breach(f"{message}; shorten it", code=Code.URN_INVALID, status=500)
            self._batch.fail(breach, proposal, Reach.BATCH)
        try:
            if proposal.change_type != "UPDATE":
                self._batch.create(urn, entity, proposal, self._run_id or run_id_of(proposal))
        except Breach as breach:
            breach.certain = urn not in self._with_paths  # a later request may still share the batch
            self._batch.fail(breach, proposal, Reach.BATCH)

    def _conformed(
        self, proposal: Proposal, aspect: Aspect, value: Any, *, tell: bool = True
    ) -> Value | None:
        """The value as it is stored; None if it breaks the schema."""
        conformed = conform(aspect, value)
        for misfit in conformed.faults:
            self._batch.fail(Breach.of(misfit), proposal, Reach.BATCH)
        if conformed.faults:
            return None
        if tell and conformed.losses:
            self._tell(proposal, conformed.losses)
        stored: Value = conformed.value
        return stored

    def _tell(self, proposal: Proposal, losses: Sequence[Finding]) -> None:
        if (
            proposal.change_type == "PATCH"
        ):  # a doubt about a text that it only leaves in place is not its own
            stated = set(_JSON_STRING.findall(compact(proposal.value)))
            losses = [loss for loss in losses if loss.severity == "error" or loss.observed in stated]
        for loss in losses:
            self._batch.fail(Breach.of(loss), proposal, Reach.PART)

    def _passes_again(self, proposal: Proposal) -> bool:
        """The consumer repeats the request's validators, on what is stored by now."""
        if proposal.aspect not in RULES:
            return True
        write = Write(proposal, proposal.value, self._schema, self._store, self._notes)
        faults = vetted(write, Reach.BATCH, self._batch.proposals, None)
        self._batch.faults += faults
        return not faults

    def _compare_key(self, proposal: Proposal, stated: Value) -> None:
        message = (
            "the server discards a key aspect and derives its own from the URN, which says otherwise; "
            "make the two agree, or leave the key out"
        )
        for name, part in (self._schema.key_of(proposal.urn) or {}).items():
            if unquote(stated.get(name, part)) != unquote(part):
                # Only a warning: the URN is the entity's identity, and nothing that anyone reads is lost.
                breach = Breach(message, (name,), part, code=Code.VALUE_LOST, warning_only=True)
                breach.expected = compact(stated[name])
                self._batch.fail(breach, proposal, Reach.PART)

    def _patch(self, proposal: Proposal, aspect: Aspect) -> None:
        key = proposal.urn, aspect.name
        self._patches[key] += 1
        stored = self._batch.transaction.row(*key)
        is_wanted = self._patches[key] <= _STORED_SINGLY or aspect.name in _JUDGED_AT_EACH_STEP
        is_cheap = is_wanted and not (stored and stored.size > _SMALL)
        singly = is_cheap or has_precondition(proposal)
        if singly and key in self._drafts:
            self._close(key)
        try:
            if key in self._drafts:
                draft, run = self._drafts[key]
            else:
                draft, run = PatchDraft(aspect, self._batch.to_be_patched(*key), self._now), []
            if self._conformed(proposal, aspect, draft.tried(proposal.value)) is None:
                return
            draft.apply(proposal.value)
        except PatchError as error:
            raise patch_breach(error) from None
        run.append(proposal)
        self._drafts[key] = draft, run
        if singly:
            self._close(key)

    def _close(self, key: AspectKey) -> None:
        draft, run = self._drafts.pop(key)
        aspect, last, old = self._schema.aspects[key[1]], run[-1], self._batch.transaction.row(*key)
        try:
            if (value := self._conformed(last, aspect, draft.value(), tell=False)) is None:
                return
            run_id = NO_RUN_ID if is_generic(last.value) else self._run_id or run_id_of(last)
            row = Row(
                value, last, True, run_id, self._now, self._now, len(run), batched_patches=tuple(run[:-1])
            )
            row.size = sum(each.size for each in run) + (old.size if old else 0)
            if row.size > limits.TERM_BYTES:
                row.size = limits.utf8_length(compact(value))
            self._writer.write(self._batch, row, aspect, old)
        except PatchError as error:
            self._batch.fail(patch_breach(error), last, Reach.BATCH)
        except Breach as breach:
            self._batch.fail(breach, last, Reach.BATCH)
