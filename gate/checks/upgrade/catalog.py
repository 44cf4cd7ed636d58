"""Finds a release that deletes most of the previous release's entities, or that emits none of them."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

from gate.checks.upgrade.content import AspectContent
from gate.checks.upgrade.edits import join_first_few
from gate.checks.upgrade.leftovers import EVENT_TYPES
from gate.checks.upgrade.renames import Rename
from gate.checks.upgrade.states import UpgradeStates
from gate.findings import Code, Finding
from gate.model.schema.urns import entity_type
from gate.text import plural, value_sha256

# These come and go with the entity that they are about, and one table can have dozens.
_DEPENDENT_TYPES = (
    *EVENT_TYPES,
    *("schemaField", "query", "assertion", "incident", "dataContract", "platformResource"),
)


class PreviousCatalog:
    """The entities that the previous release wrote, and that were not soft-deleted when the subject came."""

    def __init__(self, states: UpgradeStates, renamed: Mapping[str, Rename]) -> None:
        self._states = states
        self._renamed = renamed

    def find_mass_deletion(self) -> Finding | None:
        """Return an error if the new release deletes over half of the previous one's entities, or None.

        Over half of those of one type is enough, if that is at least two. An entity that comes back under a
        new URN, with none of its aspects missing or emptied, does not count.
        """
        deleted = {
            urn for urn in self._entities if self._states.is_deleted(urn) and not self._is_renamed_intact(urn)
        }
        by_type = defaultdict(list)
        for urn in self._entities:
            by_type[entity_type(urn)].append(urn)
        for type_name, entities in [("", self._entities), *by_type.items()]:
            gone = [urn for urn in entities if urn in deleted]
            minimum = 2 if type_name else 1
            if len(gone) >= minimum and len(gone) * 2 > len(entities):
                prefix = f"{type_name} " if type_name else ""
                total = plural(len(entities), f"{prefix}entity", f"{prefix}entities")
                return Code.CATALOG_DELETED.finding(
                    f"this release deletes {len(gone):,} of the previous one's {total}: "
                    + join_first_few(gone),
                    record=self._states.subject.find_record(gone[0], "status"),
                    observed=_count_and_digest(sorted(deleted)),
                )
        return None

    def find_abandonment(self) -> Finding | None:
        """Return an error if the new release emits, renames or deletes none of the previous entities.

        The two releases then have nothing in common, and their comparison proves nothing. Return None
        otherwise, or if the previous release has fewer than two entities.
        """
        states = self._states
        entities = self._entities
        if len(entities) < 2:
            return None
        for urn in entities:
            if urn in states.subject.entities or urn in self._renamed or states.is_deleted(urn):
                return None
        return Code.CATALOG_LEFT_BEHIND.finding(
            f"this release emits none of the previous one's {len(entities):,} entities: "
            + join_first_few(entities),
            observed=_count_and_digest(sorted(entities)),
        )

    @cached_property
    def _entities(self) -> list[str]:
        """Return the URNs that the previous release wrote, and that were not deleted before the upgrade.

        Columns, queries, assertions and the like count only if there is no other entity. Runs never count.
        """
        edited = self._states.edited
        visible = [
            urn for urn in self._states.previous.entities if edited.rows(urn) and not edited.is_removed(urn)
        ]
        independent = [urn for urn in visible if entity_type(urn) not in _DEPENDENT_TYPES]
        return independent or [urn for urn in visible if entity_type(urn) not in EVENT_TYPES]

    def _is_renamed_intact(self, urn: str) -> bool:
        """Return whether the entity has a new URN, under which none of its aspects is missing or empty."""
        if urn not in self._renamed:
            return False
        states = self._states
        for name in states.previous.to_entity(urn).keys() - {states.schema.key_aspect(entity_type(urn))}:
            aspect = states.schema.aspects[name]
            old = AspectContent(aspect, states.released.value(urn, name))
            new = AspectContent(aspect, states.upgraded.value(self._renamed[urn].new_urn, name))
            if new.is_emptied_by(old.find_dropped(new)):
                return False
        return True


def _count_and_digest(entities: list[str]) -> str:
    """Describe entities by their number and a digest, so that a baseline accepts these and no others."""
    return f"{plural(len(entities), 'entity', 'entities')} in all ({value_sha256(entities)[:12]})"
