"""The input of every upgrade check: who wrote what, and what the catalog contained after each of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from gate.checks.upgrade.edits import find_meaningful_changes
from gate.checks.upgrade.fields import FieldChange
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.model.schema.urns import parts_or_none
from gate.model.server.graph import Edge, derive_edges
from gate.model.server.store import Store


class WritesByEntity:
    """The proposals of one release, or of people's edits, grouped by entity and aspect and kept in order."""

    def __init__(self, proposals: Iterable[Proposal]) -> None:
        self.entities: dict[str, dict[str, list[Proposal]]] = {}
        for proposal in proposals:
            self.entities.setdefault(proposal.urn, {}).setdefault(proposal.aspect, []).append(proposal)

    def to_entity(self, urn: str) -> dict[str, list[Proposal]]:
        """Return the writes to one entity, by the name of their aspect."""
        return self.entities.get(urn, {})

    def __iter__(self) -> Iterator[tuple[str, str, list[Proposal]]]:
        """Yield the URN, the name and the writes of each written aspect."""
        for urn, aspects in self.entities.items():
            for name, proposals in aspects.items():
                yield urn, name, proposals

    def find_record(self, urn: str, aspect: str = "") -> int | None:
        """Return the record number of the last write to an entity's aspect, for locating a finding.

        If the aspect is not written, return that of the entity's first write, or None if there is none.
        """
        aspects = self.to_entity(urn)
        if aspect in aspects:
            return aspects[aspect][-1].record
        return next((proposals[0].record for proposals in aspects.values()), None)


@dataclass
class UpgradeStates:
    """The three sets of writes of an upgrade, and the catalog before, between and after them."""

    schema: Schema
    previous: WritesByEntity
    edits: WritesByEntity
    subject: WritesByEntity
    preloaded: Store  # before the previous release
    released: Store  # after the previous release
    edited: Store  # after people's edits
    upgraded: Store  # after the subject

    @cached_property
    def edited_fields(self) -> dict[str, dict[str, list[FieldChange]]]:
        """Return the fields that people changed, by entity and aspect."""
        found: dict[str, dict[str, list[FieldChange]]] = {}
        for urn, name, _ in self.edits:
            aspect = self.schema.aspects.get(name)
            if not aspect:
                continue
            changes = find_meaningful_changes(
                aspect, self.released.value(urn, name), self.edited.value(urn, name)
            )
            if changes:
                found.setdefault(urn, {})[name] = changes
        return found

    def is_deleted(self, urn: str) -> bool:
        """Return whether the entity is soft-deleted after the new release, or was hard-deleted by it."""
        is_hard_deleted = bool(self.edited.rows(urn)) and not self.upgraded.rows(urn)
        return is_hard_deleted or self.upgraded.is_removed(urn)

    def edges(self, store: Store, urn: str, name: str) -> list[Edge]:
        """Return the edges that one aspect of one entity draws in the given state of the catalog."""
        value = store.value(urn, name)
        return derive_edges(urn, self.schema.aspects[name], value) if value else []


def replaces_aspect(writes: Iterable[Proposal]) -> bool:
    """Return whether any of the writes is an UPSERT or an UPDATE, which replaces the stored aspect."""
    return any(write.change_type in ("UPSERT", "UPDATE") for write in writes)


def owning_entity(urn: str) -> str:
    """Return the dataset's URN if this is the URN of a column, or else the URN itself."""
    column_key = parts_or_none(urn, "schemaField", 2)
    return column_key[0] if column_key else urn
