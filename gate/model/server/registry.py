"""The rules that belong to one aspect, by the stage at which the server applies them.

A rule is a function in gate/model/server/rules under one of this module's decorators.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect, Schema
from gate.model.server.faults import Breach
from gate.model.server.patch.parts import Parts
from gate.model.server.rewrites import Rewrite
from gate.model.server.store import Row, Store, Value

WRITES = frozenset({"UPSERT", "UPDATE", "CREATE", "CREATE_ENTITY"})

Notes = dict[Any, Any]
_Derived = TypeVar("_Derived")


class Effect(NamedTuple):
    """A write that the server makes of its own accord."""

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
    """What a rule sees of a proposal. `store` and `old` hold nothing of its own batch."""

    lost_with: Sequence[Proposal] = ()  # for a rule that vets: the proposals that are vetted together

    def __init__(self, proposal: Proposal, value: Value, schema: Schema, store: Store, notes: Notes) -> None:
        self.proposal, self.value, self.schema = proposal, value, schema
        self.notes = notes  # shared by the writes of one sender
        self._store, self.reads = store, 0
        self.rewrites: tuple[Rewrite, ...] = ()
        self.losses: tuple[Breach, ...] = ()
        self.effects: tuple[Effect, ...] = ()

    @property
    def urn(self) -> str:
        return self.proposal.urn

    @property
    def store(self) -> Store:
        self.reads += 1
        return self._store

    @property
    def old(self) -> Value | None:
        return self.store.value(self.urn, self.proposal.aspect)

    def rewrite(self, value: Value, name: Rewrite) -> None:
        if value != self.value:
            self.value, self.rewrites = value, (*self.rewrites, name)

    def lose(self, loss: Breach) -> None:
        """Records a loss that does not stop the write."""
        self.losses += (loss,)

    def cause(self, urn: str, aspect: str, value: Value) -> None:
        """Writes another aspect at the end of the same batch, even if this write is then left out."""
        self.effects += (Effect(urn, aspect, value),)

    def derived(self, source: Any, derive: Callable[[Any], _Derived]) -> _Derived:
        """`derive(source)`, worked out once for all the writes that meet the same stored value."""
        note = derive, id(source)
        if note not in self.notes:
            self.notes[note] = derive(source), source  # which keeps its id from being reused
        result: _Derived = self.notes[note][0]
        return result

    def holders(self, name: Hashable) -> Iterator[tuple[str, Value]]:
        """The entities whose stored value of this aspect claims the name, each with that value.

        The server finds them by a search, which leaves out what is soft-deleted.
        """
        aspect, store = self.proposal.aspect, self.store
        for urn in store.claimants.get(name, ()):
            if store.is_removed(urn) or not (value := store.value(urn, aspect)):
                continue
            if any(name in self.derived(value, names) for names in RULES[aspect].claims):
                yield urn, value

    def rival(self, name: Hashable) -> str | None:
        """One of the name's holders, other than this write's entity."""
        return next((urn for urn, _ in self.holders(name) if urn != self.urn), None)

    def breach_of(self, rule: "Rule", before: Store | None = None, *later: Store) -> Breach | None:
        """Applies a rule. Given what else the store may hold by then, says whether the outcome is certain."""
        reads = self.reads
        breach = self._attempt(rule, self._store)
        if before is None or self.reads == reads:
            return breach
        slow = self._attempt(rule, before)
        if breach and slow:
            return breach
        doubts = [breach, slow, *(self._attempt(rule, store) for store in later)]
        if possible := next(filter(None, doubts), None):
            possible.certain = False
        return possible

    def _attempt(self, rule: "Rule", store: Store) -> Breach | None:
        actual, self._store = self._store, store
        try:
            rule(self)
        except Breach as breach:
            return breach.with_traceback(None)
        finally:
            self._store = actual
        return None


Rule = Callable[[Write], None]
FollowUp = Callable[[ChangeLogEntry, Store, Schema], Iterator[Effect | Breach]]
Claims = Callable[[Value], Collection[Hashable]]
View = Callable[[Value, Store], Value]
_Function = TypeVar("_Function")


class Rules:
    def __init__(self) -> None:
        self.vets: list[Rule] = []
        self.vets_patches: list[tuple[Parts, Rule]] = []
        self.hooks: list[Rule] = []
        self.admits: list[Rule] = []
        self.follows: list[FollowUp] = []
        self.claims: list[Claims] = []
        self.shows: list[View] = []
        self.triggers: set[str | None] = set()  # the fields that its rules are about; None for any

    def applies_to(self, value: Value) -> bool:
        """Whether a rule that sees a write can have anything to say about this value."""
        return None in self.triggers or not self.triggers.isdisjoint(value)


RULES: dict[str, Rules] = defaultdict(Rules)


def _register(stage: str, aspects: Sequence[str], *triggers: str | None) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        for aspect in aspects:
            getattr(RULES[aspect], stage).append(function)
            RULES[aspect].triggers.update(triggers)
        return function

    return register


def vets(*aspects: str, about: str | None = None, parts: Parts | None = None) -> Callable[[Rule], Rule]:
    """Sees the unchecked payload of any write but a patch. A breach refuses the request.

    `about` names a field without which the rule may be skipped. With `parts`, it vets patches too.
    """

    def register(rule: Rule) -> Rule:
        if parts:
            vets_patches(*aspects, parts=parts)(rule)
        return _register("vets", aspects, about)(rule)

    return register


def vets_patches(*aspects: str, parts: Parts) -> Callable[[Rule], Rule]:
    """Sees each of the `parts` of a patch's payload as the write's value. A breach refuses the request."""

    def register(rule: Rule) -> Rule:
        for aspect in aspects:
            RULES[aspect].vets_patches.append((parts, rule))
        return rule

    return register


def hooks(*aspects: str, about: str | None = None) -> Callable[[Rule], Rule]:
    """Sees a valid value, patched or not, and may rewrite it. A breach loses the batch."""
    return _register("hooks", aspects, about)


def admits(*aspects: str) -> Callable[[Rule], Rule]:
    """Sees the value that is about to be stored. A breach leaves out this write alone."""
    return _register("admits", aspects, None)


def follows(*aspects: str) -> Callable[[FollowUp], FollowUp]:
    """Sees a change when it is indexed, and yields what the server then writes, or what it cannot use."""
    return _register("follows", aspects)


def claims(*aspects: str) -> Callable[[Claims], Claims]:
    """Gives the names in a stored value that `Write.holders` looks up."""
    return _register("claims", aspects)


def shows(*aspects: str) -> Callable[[View], View]:
    """Gives what a reader sees of a stored value."""
    return _register("shows", aspects)
