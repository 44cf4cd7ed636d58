"""A release that deletes most of the previous one's catalog, or emits none of it."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

from gate.checks.upgrade.content import Content
from gate.checks.upgrade.history import UpgradeStates
from gate.checks.upgrade.leftovers import EVENTS
from gate.checks.upgrade.meaning import listed
from gate.checks.upgrade.renames import Rename
from gate.findings import Code, Finding
from gate.model.schema.urns import entity_type
from gate.text import plural, value_sha256

# These come and go with the entity that they are about, and one table can have dozens.
_DEPENDANTS = (*EVENTS, "schemaField", "query", "assertion", "incident", "dataContract", "platformResource")


class PreviousCatalog:
    """The entities that the previous release wrote, and that were not soft-deleted when the subject came."""

    def __init__(self, history: UpgradeStates, renamed: Mapping[str, Rename]) -> None:
        self._history, self._renamed = history, renamed

    def deletion(self) -> Finding | None:
        """Of more than half of the entities, or of more than half, and at least two, of one entity type."""
        by_type = defaultdict(list)
        for urn in self._entities:
            by_type[entity_type(urn)].append(urn)
        deleted = {urn for urn in self._entities if self._history.is_deleted(urn) and not self._lives_on(urn)}
        for kind, entities in [("", self._entities), *by_type.items()]:
            gone = [urn for urn in entities if urn in deleted]
            if len(gone) * 2 > len(entities) and (len(gone) > 1 or not kind):
                noun = f"{kind} entity" if kind else "entity"
                total = plural(len(entities), noun, noun.removesuffix("y") + "ies")
                return Code.CATALOG_DELETED.finding(
                    f"this release deletes {len(gone):,} of the previous one's {total}: {listed(gone)}",
                    record=self._history.subject.record_of(gone[0], "status"),
                    observed=_summary(sorted(deleted)),
                )
        return None

    def abandonment(self) -> Finding | None:
        """Then the two releases have nothing in common, and their comparison proves nothing."""
        history, entities = self._history, self._entities
        if len(entities) < 2 or any(
            urn in history.subject.entities or urn in self._renamed or history.is_deleted(urn)
            for urn in entities
        ):
            return None
        return Code.CATALOG_LEFT_BEHIND.finding(
            f"this release emits none of the previous one's {len(entities):,} entities: {listed(entities)}",
            observed=_summary(sorted(entities)),
        )

    @cached_property
    def _entities(self) -> list[str]:
        history = self._history
        shown = [
            urn
            for urn in history.previous.entities
            if history.edited.rows(urn) and not history.edited.is_removed(urn)
        ]
        own = [urn for urn in shown if entity_type(urn) not in _DEPENDANTS]
        return own or [urn for urn in shown if entity_type(urn) not in EVENTS]

    def _lives_on(self, urn: str) -> bool:
        """Whether the entity has a new URN, under which none of its aspects is missing or empty."""
        if urn not in self._renamed:
            return False
        history, new_urn = self._history, self._renamed[urn].new
        for name in history.previous.of(urn).keys() - {history.schema.key_aspect(entity_type(urn))}:
            aspect = history.schema.aspects[name]
            now = Content(aspect, history.upgraded.value(new_urn, name))
            if now.is_emptied_by(Content(aspect, history.released.value(urn, name)).dropped_by(now)):
                return False
        return True


def _summary(entities: list[str]) -> str:
    """With a digest, so that a baseline accepts the loss of these entities and of no others."""
    return f"{plural(len(entities), 'entity', 'entities')} in all ({value_sha256(entities)[:12]})"
