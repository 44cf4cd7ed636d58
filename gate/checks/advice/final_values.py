"""The input of every advice rule, and the helper that builds a rule's warning."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence, Set
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

from gate.checks.advice.lookalikes import Lookalike, LookalikeIndex
from gate.findings import Code, Finding
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect, Schema
from gate.model.server.store import Store
from gate.text import compact
from gate.values import ABSENT, PathSteps, json_path

Reference = tuple[PathSteps, str]  # a path in an aspect's value, and the URN that stands there


class FinalValues:
    """The producer's last write to each aspect, together with the catalog that its writes leave."""

    def __init__(self, catalog: Store, proposals: Sequence[Proposal], schema: Schema) -> None:
        self.catalog = catalog
        self.proposals = proposals
        self.schema = schema
        # The entities that the producer writes, each with its first proposal.
        self.entities = {proposal.urn: proposal for proposal in reversed(proposals)}
        self.entities.pop("", None)
        # The entities that exist, whether this producer wrote them or an earlier one did.
        self.defined_urns = {*self.entities, *catalog.entities}
        self._all_writes: dict[str, list[Proposal]] = defaultdict(list)
        for proposal in proposals:
            self._all_writes[proposal.aspect].append(proposal)
        # What a key aspect says is discarded, so only `key_writes` gives those.
        known_aspects = (self._all_writes.keys() & schema.aspects.keys()) - schema.key_aspects
        self._last_writes = {name: self._find_last_writes(name) for name in known_aspects}
        self._index = LookalikeIndex(schema, self.defined_urns, catalog)
        self._lookalikes: dict[str, list[Lookalike]] = {}

    def _find_last_writes(self, aspect: str) -> dict[str, Proposal]:
        """Return the last write of an aspect to each entity, by URN.

        A patch, or a creation that the server may have ignored, is given the value that it left stored.
        """
        last = {proposal.urn: proposal for proposal in self._all_writes[aspect]}
        for urn, proposal in last.items():
            if proposal.change_type != "UPSERT":
                last[urn] = replace(proposal, value=self.catalog.value(urn, aspect))
        return {urn: proposal for urn, proposal in last.items() if urn and type(proposal.value) is dict}

    @cached_property
    def aspects(self) -> list[Aspect]:
        """Return the schema's definition of each aspect that the producer writes."""
        return [self.schema.aspects[name] for name in self._all_writes if name in self._last_writes]

    def writes(self, aspect: str) -> Collection[Proposal]:
        """Return the last write of an aspect to each entity, or every point if it is a timeseries."""
        if aspect not in self._last_writes:
            return ()
        if self.schema.aspects[aspect].timeseries:
            return self._all_writes[aspect]
        return self._last_writes[aspect].values()

    def key_writes(self) -> Iterator[Proposal]:
        """Yield the last write of each entity's key aspect, whose value the server discards."""
        for name, writes in self._all_writes.items():
            if name in self.schema.key_aspects:
                yield from {write.urn: write for write in writes if type(write.value) is dict}.values()

    def last_write(self, urn: str, aspect: str) -> Proposal | None:
        """Return the producer's last write to one aspect of one entity, if it made any."""
        return self._last_writes[aspect].get(urn) if aspect in self._last_writes else None

    def value(self, urn: str, aspect: str) -> Any:
        """Return the value that the producer last wrote, or else the stored value, or else an empty dict.

        A write counts even if the server did not store it, since the producer is going to correct that.
        """
        write = self.last_write(urn, aspect)
        return write.value if write else self.catalog.value(urn, aspect) or {}

    def is_soft_deleted(self, urn: str) -> bool:
        """Return whether the entity's `status`, as last written or else as stored, is `removed`."""
        return self.value(urn, "status").get("removed") is True

    def find_lookalikes(self, urn: str) -> list[Lookalike]:
        """Return some existing entities whose URNs are nearly the given URN, except soft-deleted ones."""
        if urn not in self._lookalikes:
            found = self._index.find(urn)
            self._lookalikes[urn] = [other for other in found if not self.is_soft_deleted(other.urn)]
        return self._lookalikes[urn]

    @cached_property
    def referenced_urns(self) -> set[str]:
        """Return every URN that occurs in the last value that the producer wrote for any aspect."""
        return set(chain.from_iterable(found for _, found in self._urns_by_write))

    @cached_property
    def undefined_urns(self) -> set[str]:
        """Return the referenced URNs that neither the producer nor the catalog defines."""
        return self.referenced_urns - self.defined_urns

    def find_referring_writes(self, wanted: Set[str]) -> list[Proposal]:
        """Return the writes whose values contain any of the wanted URNs."""
        if not wanted:
            return []
        return [write for write, found in self._urns_by_write if not wanted.isdisjoint(found)]

    def locate_references(self, wanted: Collection[str]) -> Iterator[tuple[Proposal, list[Reference]]]:
        """Yield each write that contains any of the wanted URNs, with the path of each occurrence."""
        for write in self.find_referring_writes(set(wanted)):
            located = self.schema.aspects[write.aspect].urns.located(write.value)
            yield write, [(steps, urn) for steps, urn in located if type(urn) is str and urn in wanted]

    @cached_property
    def _urns_by_write(self) -> list[tuple[Proposal, list[str]]]:
        """Return the last write to each aspect, and each timeseries point, with the URNs in its value.

        Those without a URN are left out.
        """
        urns_by_write = []
        for aspect in self.aspects:
            if not aspect.urns:
                continue
            for write in self.writes(aspect.name):
                if found := aspect.urns.values(write.value):
                    urns_by_write.append((write, [urn for urn in found if type(urn) is str]))
        return urns_by_write

    def warn_about_entity(
        self, code: Code, urn: str, message: str, observed: str | None = None, cure: str | None = None
    ) -> Finding:
        """Build a warning about a whole entity, placed at the entity's first record.

        It names no aspect, so that a baseline still accepts it when the entity's records are reordered.
        """
        record = self.entities[urn].record
        return code.warning(
            message, record=record, urn=urn, observed=observed and compact(observed), cure=cure
        )


def warn(
    code: Code,
    write: Proposal,
    message: str,
    steps: PathSteps = (),
    observed: Any = ABSENT,
    cure: str | None = None,
) -> Finding:
    """Build a warning about one write. `steps` is the path of `observed` within the write's value.

    Give a `cure` where the code's own advice does not fit the cause.
    """
    return code.warning(
        message,
        record=write.record,
        urn=write.urn,
        aspect=write.aspect,
        path=json_path(steps) if steps else None,
        observed=None if observed is ABSENT else compact(observed),
        cure=cure,
    )
