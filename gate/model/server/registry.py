"""Registers the rules of each aspect by the stage at which the server applies them.

A rule is a function in gate/model/server/rules under one of this module's decorators. The docstring of that
package explains how to add one.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect, Schema
from gate.model.server.faults import RuleViolation
from gate.model.server.mode import Mode, Serve
from gate.model.server.patch.payload import PartExtractor
from gate.model.server.store import Rewrite, Row, Store, Value

# The change types whose payload is the aspect's whole value.
WHOLE_VALUE_CHANGE_TYPES = frozenset({"UPSERT", "UPDATE", "CREATE", "CREATE_ENTITY"})

Memo = dict[Any, Any]  # what rules remember from one write to the next
_Result = TypeVar("_Result")
_Function = TypeVar("_Function")


class SideEffect(NamedTuple):
    """A write that the server makes by itself, in answer to another write."""

    urn: str
    aspect: str
    value: Value


class ChangeLogEntry(NamedTuple):
    """An entry of the log that feeds the indexes. A batch logs one for each aspect that it changes."""

    urn: str
    aspect: Aspect
    row: Row
    previous: Row | None = None  # what was stored before the batch


class Write:
    """Gives a rule the proposal that it judges, its value, and what earlier batches have stored.

    `store` and `old` contain nothing of the proposal's own batch.
    """

    validated_with: Sequence[Proposal] = ()  # for an `on_request` rule: the whole request or batch

    def __init__(self, proposal: Proposal, value: Value, schema: Schema, store: Store, memo: Memo) -> None:
        self.proposal = proposal
        self.value = value
        self.schema = schema
        self.memo = memo  # shared by the writes of one sender
        self._store = store
        self.store_reads = 0
        self.rewrites: tuple[Rewrite, ...] = ()
        self.losses: tuple[RuleViolation, ...] = ()
        self.side_effects: tuple[SideEffect, ...] = ()

    @property
    def urn(self) -> str:
        """Return the URN of the entity that is written."""
        return self.proposal.urn

    @property
    def store(self) -> Store:
        """Return the aspects that earlier batches stored, and count the access.

        The count shows whether a rule's outcome can depend on how fast the server's consumer is.
        """
        self.store_reads += 1
        return self._store

    @property
    def old(self) -> Value | None:
        """Return the stored value that this write would replace, or None if there is none."""
        return self.store.value(self.urn, self.proposal.aspect)

    def rewrite(self, value: Value, kind: Rewrite) -> None:
        """Store another value than was sent, and record the kind of rewrite if the two differ."""
        if value != self.value:
            self.value = value
            self.rewrites += (kind,)

    def report_loss(self, loss: RuleViolation) -> None:
        """Record that part of the value is dropped or not indexed, although the write is accepted."""
        self.losses += (loss,)

    def add_side_effect(self, urn: str, aspect: str, value: Value) -> None:
        """Write another aspect at the end of the same batch, even if this write is then left out."""
        self.side_effects += (SideEffect(urn, aspect, value),)

    def compute_once(self, stored: Any, compute: Callable[[Any], _Result]) -> _Result:
        """Return `compute(stored)`, cached for all the writes that read the same stored object."""
        cache_key = compute, id(stored)
        if cache_key not in self.memo:
            self.memo[cache_key] = compute(stored), stored  # Keeping `stored` alive keeps its id unique.
        result: _Result = self.memo[cache_key][0]
        return result

    def find_entities_with_key(self, key: Hashable) -> Iterator[tuple[str, Value]]:
        """Yield the URN and stored value of each entity whose aspect of this write's name has `key`.

        A value's keys, such as a form's prompt ids, come from the aspect's `@lookup_keys` functions. The
        server finds the entities by a search, which leaves out soft-deleted ones.
        """
        aspect = self.proposal.aspect
        store = self.store
        for urn in store.urns_by_lookup_key.get(key, ()):
            value = store.value(urn, aspect)
            if not value or store.is_removed(urn):
                continue
            if any(key in self.compute_once(value, list_keys) for list_keys in RULES[aspect].lookup_keys):
                yield urn, value

    def find_other_entity_with_key(self, key: Hashable) -> str | None:
        """Return the URN of another entity whose stored aspect has `key`, such as a prompt id, or None.

        The aspect is the one being written. Soft-deleted entities do not count.
        """
        return next((urn for urn, _ in self.find_entities_with_key(key) if urn != self.urn), None)

    def run_rule(self, rule: "Rule", mode: Mode, *later_stores: Store) -> RuleViolation | None:
        """Run a rule on this write, and return the violation that it raises, or None.

        When `check` predicts, a rule that reads stored aspects is also run on what was stored before the
        file's first request, and the violation is certain only if both runs raise one. `later_stores` are
        further states that the rule might see.
        """
        reads_before = self.store_reads
        violation = self._run_on_store(rule, self._store)
        if self.store_reads == reads_before or isinstance(mode, Serve):
            return violation
        with_slow_consumer = self._run_on_store(rule, mode.initial_store)
        if violation and with_slow_consumer:
            return violation
        on_later_stores = [self._run_on_store(rule, store) for store in later_stores]
        for possible in (violation, with_slow_consumer, *on_later_stores):
            if possible:
                possible.certain = False
                return possible
        return None

    def _run_on_store(self, rule: "Rule", store: Store) -> RuleViolation | None:
        """Run a rule as if `store` were what is stored, and return the violation that it raises, or None."""
        actual_store = self._store
        self._store = store
        try:
            rule(self)
        except RuleViolation as violation:
            return violation.with_traceback(None)
        finally:
            self._store = actual_store
        return None


Rule = Callable[[Write], None]
IndexRule = Callable[[ChangeLogEntry, Store, Schema], Iterator[SideEffect | RuleViolation]]
ReadRule = Callable[[Value, Store], Value]
KeyLister = Callable[[Value], Collection[Hashable]]


class AspectRules:
    """Lists the rules of one aspect. Each list is named after the decorator that fills it."""

    def __init__(self) -> None:
        self.on_request: list[Rule] = []
        self.on_patch_request: list[tuple[PartExtractor, Rule]] = []
        self.on_consume: list[Rule] = []
        self.before_store: list[Rule] = []
        self.on_index: list[IndexRule] = []
        self.on_read: list[ReadRule] = []
        self.lookup_keys: list[KeyLister] = []
        self.trigger_fields: set[str | None] = set()  # the rules' `only_with` fields; None means any value

    def applies_to(self, value: Value) -> bool:
        """Return whether this aspect has a validator or hook that must run for a value.

        A rule registered with `only_with` counts only if the value has that field.
        """
        return None in self.trigger_fields or not self.trigger_fields.isdisjoint(value)


RULES: dict[str, AspectRules] = defaultdict(AspectRules)  # by aspect name


def _register(
    stage: str, aspects: Sequence[str], *trigger_fields: str | None
) -> Callable[[_Function], _Function]:
    """Return a decorator that appends a function to the list named `stage` in each aspect's rules."""

    def register(function: _Function) -> _Function:
        for aspect in aspects:
            getattr(RULES[aspect], stage).append(function)
            RULES[aspect].trigger_fields.update(trigger_fields)
        return function

    return register


def on_request(
    *aspects: str, only_with: str | None = None, patch_parts: PartExtractor | None = None
) -> Callable[[Rule], Rule]:
    """Return a decorator that registers a validator which runs before the server answers a request.

    It gets an aspect's whole value, which no schema check has seen, and a violation refuses the request.
    `only_with` names a field without which the rule may be skipped. With `patch_parts` the rule also
    validates patches, as under `on_patch_request`.
    """

    def register(rule: Rule) -> Rule:
        if patch_parts:
            on_patch_request(*aspects, patch_parts=patch_parts)(rule)
        return _register("on_request", aspects, only_with)(rule)

    return register


def on_patch_request(*aspects: str, patch_parts: PartExtractor) -> Callable[[Rule], Rule]:
    """Register a validator of patches. A violation refuses the request.

    The rule runs once for each part that `patch_parts` extracts, with that part as `write.value`.
    """

    def register(rule: Rule) -> Rule:
        for aspect in aspects:
            RULES[aspect].on_patch_request.append((patch_parts, rule))
        return rule

    return register


def on_consume(*aspects: str, only_with: str | None = None) -> Callable[[Rule], Rule]:
    """Return a decorator that registers a mutation hook, which the consumer runs on the given aspects.

    The hook may change a valid value, patched or not. A violation loses the whole batch. `only_with` names a
    field without which the rule may be skipped.
    """
    return _register("on_consume", aspects, only_with)


def before_store(*aspects: str) -> Callable[[Rule], Rule]:
    """Register a validator of the value that is about to be stored. A violation leaves out this write."""
    return _register("before_store", aspects, None)


def on_index(*aspects: str) -> Callable[[IndexRule], IndexRule]:
    """Register a rule that sees a change when it is indexed.

    The rule yields the server's further writes, and a violation for a value that is stored but of no use.
    """
    return _register("on_index", aspects)


def on_read(*aspects: str) -> Callable[[ReadRule], ReadRule]:
    """Register a function that turns a stored value into the value that a reader gets."""
    return _register("on_read", aspects)


def lookup_keys(*aspects: str) -> Callable[[KeyLister], KeyLister]:
    """Return a decorator that registers a function listing the keys by which to find an aspect's value.

    Rules about uniqueness pass such a key, like a form's prompt id, to `Write.find_entities_with_key`.
    """
    return _register("lookup_keys", aspects)
