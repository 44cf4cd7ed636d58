"""What the rules look at: a producer's last word on each aspect, in the catalog that it leaves."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence, Set
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

from gate.checks.advice.lookalikes import Lookalikes, Twin
from gate.findings import Code, Finding
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Aspect, Schema
from gate.model.server.store import Store
from gate.text import compact
from gate.values import ABSENT, PathSteps, json_path


class FinalValues:
    def __init__(self, catalog: Store, proposals: Sequence[Proposal], schema: Schema) -> None:
        self.catalog, self.proposals, self.schema = catalog, proposals, schema
        self.entities = {proposal.urn: proposal for proposal in reversed(proposals)}  # each with its first
        self.entities.pop("", None)
        self._all: dict[str, list[Proposal]] = defaultdict(list)
        for proposal in proposals:
            self._all[proposal.aspect].append(proposal)
        self._last = {name: self._last_writes(name) for name in self._all.keys() & schema.aspects.keys()}
        self.defined = {*self.entities, *catalog.entities}  # by this producer, or by anyone before it
        self._lookalikes = Lookalikes(schema, self.defined, catalog)
        self._twins: dict[str, list[Twin]] = {}

    def _last_writes(self, aspect: str) -> dict[str, Proposal]:
        """A patch, or a creation that may have been ignored, stands here with the value that it left."""
        last = {proposal.urn: proposal for proposal in self._all[aspect]}
        for urn, proposal in last.items():
            if proposal.change_type != "UPSERT":
                last[urn] = replace(proposal, value=self.catalog.value(urn, aspect))
        return {urn: proposal for urn, proposal in last.items() if urn and type(proposal.value) is dict}

    @cached_property
    def aspects(self) -> list[Aspect]:
        """Those that the producer writes."""
        return [self.schema.aspects[name] for name in self._all if name in self._last]

    def writes(self, aspect: str) -> Collection[Proposal]:
        """The last one to each entity, or every point of a timeseries."""
        if aspect not in self._last:
            return ()
        return self._all[aspect] if self.schema.aspects[aspect].timeseries else self._last[aspect].values()

    def write(self, urn: str, aspect: str) -> Proposal | None:
        return self._last[aspect].get(urn) if aspect in self._last else None

    def value(self, urn: str, aspect: str) -> Any:
        """Empty if nobody has written the aspect. A refused write counts, since it will be mended."""
        write = self.write(urn, aspect)
        return write.value if write else self.catalog.value(urn, aspect) or {}

    def is_removed(self, urn: str) -> bool:
        return self.value(urn, "status").get("removed") is True

    def twins(self, urn: str) -> list[Twin]:
        """Some entities whose URNs are nearly this one."""
        if urn not in self._twins:
            found = self._lookalikes.of(urn)
            self._twins[urn] = [twin for twin in found if not self.is_removed(twin.urn)]
        return self._twins[urn]

    @cached_property
    def named(self) -> set[str]:
        """Every URN inside a value."""
        return set(chain.from_iterable(found for _, found in self._urns))

    def writes_naming(self, wanted: Set[str]) -> list[Proposal]:
        return [write for write, found in self._urns if not wanted.isdisjoint(found)] if wanted else []

    def naming(self, wanted: Collection[str]) -> Iterator[tuple[Proposal, list[tuple[PathSteps, str]]]]:
        """Each write that names one of these URNs, and where it does."""
        for write in self.writes_naming(set(wanted)):
            located = self.schema.aspects[write.aspect].urns.located(write.value)
            yield write, [(steps, urn) for steps, urn in located if type(urn) is str and urn in wanted]

    @cached_property
    def _urns(self) -> list[tuple[Proposal, list[str]]]:
        return [
            (write, [urn for urn in found if type(urn) is str])
            for aspect in self.aspects
            if aspect.urns
            for write in self.writes(aspect.name)
            if (found := aspect.urns.values(write.value))
        ]

    def about_entity(self, code: Code, urn: str, message: str, observed: str | None = None) -> Finding:
        """It names no aspect, so that it stays the same finding when the entity's records are moved."""
        record = self.entities[urn].record
        return code.warning(message, record=record, urn=urn, observed=observed and compact(observed))


def about(
    code: Code, write: Proposal, message: str, steps: PathSteps = (), observed: Any = ABSENT
) -> Finding:
    return code.warning(
        message,
        record=write.record,
        urn=write.urn,
        aspect=write.aspect,
        path=json_path(steps) if steps else None,
        observed=None if observed is ABSENT else compact(observed),
    )
