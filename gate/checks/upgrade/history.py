"""Who wrote what, and what the catalog held after each of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from gate.checks.upgrade.fields import FieldChange
from gate.checks.upgrade.meaning import meant_changes
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.model.server.graph import Edge, derive_edges
from gate.model.server.store import Store


class Writes:
    """What one party sent, by entity and aspect, in order."""

    def __init__(self, proposals: Iterable[Proposal]) -> None:
        self.entities: dict[str, dict[str, list[Proposal]]] = {}
        for proposal in proposals:
            self.entities.setdefault(proposal.urn, {}).setdefault(proposal.aspect, []).append(proposal)

    def of(self, urn: str) -> dict[str, list[Proposal]]:
        return self.entities.get(urn, {})

    def __iter__(self) -> Iterator[tuple[str, str, list[Proposal]]]:
        for urn, aspects in self.entities.items():
            yield from ((urn, name, proposals) for name, proposals in aspects.items())

    def record_of(self, urn: str, aspect: str = "") -> int | None:
        """That of the aspect's last write, or else the entity's first."""
        aspects = self.of(urn)
        if aspect in aspects:
            return aspects[aspect][-1].record
        return next((proposals[0].record for proposals in aspects.values()), None)


def upserts(proposals: Iterable[Proposal]) -> list[Proposal]:
    """The writes that replace whatever is stored."""
    return [proposal for proposal in proposals if proposal.change_type in ("UPSERT", "UPDATE")]


@dataclass
class UpgradeStates:
    schema: Schema
    previous: Writes
    edits: Writes
    subject: Writes
    preloaded: Store
    released: Store  # after the previous release
    edited: Store  # after people's edits
    upgraded: Store  # after the subject

    @cached_property
    def edited_fields(self) -> dict[str, dict[str, list[FieldChange]]]:
        """What people changed, by entity and aspect."""
        found: dict[str, dict[str, list[FieldChange]]] = {}
        for urn, name, _ in self.edits:
            if aspect := self.schema.aspects.get(name):
                before, after = self.released.value(urn, name), self.edited.value(urn, name)
                if changes := meant_changes(aspect, before, after):
                    found.setdefault(urn, {})[name] = changes
        return found

    def is_deleted(self, urn: str) -> bool:
        """Whether the entity is soft-deleted after the subject, or was there before it and is gone."""
        is_hard_deleted = bool(self.edited.rows(urn)) and not self.upgraded.rows(urn)
        return is_hard_deleted or self.upgraded.is_removed(urn)

    def edges(self, store: Store, urn: str, name: str) -> list[Edge]:
        value = store.value(urn, name)
        return derive_edges(urn, self.schema.aspects[name], value) if value else []
