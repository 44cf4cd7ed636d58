"""Finds what the previous release wrote and the subject no longer does, which DataHub keeps for ever."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from gate.checks.losses.ingestion import applied_writes
from gate.checks.upgrade.edits import (
    describe_edits,
    find_meaningful_changes,
    find_meaningful_fields,
    find_undone_edits,
    join_first_few,
)
from gate.checks.upgrade.renames import Rename, find_renames
from gate.checks.upgrade.states import UpgradeStates, owning_entity, replaces_aspect
from gate.findings import Code, Finding
from gate.model.schema.proposal import Proposal
from gate.model.schema.urns import entity_type, parts_or_none
from gate.model.server.graph import Edge, derive_edges
from gate.model.server.patch.draft import PatchDraft
from gate.model.server.patch.operations import PatchError
from gate.text import compact, shorten

# Each run of a producer adds its own entities of these types, and they are meant to stay.
EVENT_TYPES = ("dataProcessInstance", "dataHubExecutionRequest")
# People do not create entities of these types, so an edit of one shows that some producer did.
_ASSET_TYPES = ("dataset", "chart", "dashboard", "dataFlow", "dataJob", "mlModel", "mlModelGroup", "notebook")


class _LeftoverAspect(NamedTuple):
    """An aspect that stays on an entity which the subject still emits."""

    urn: str
    aspect: str
    edges: list[Edge]
    is_whole: bool  # False where the subject only patches the aspect, and the edges outlive its patches


class Leftovers:
    """The entities, aspects and edges that stay in the catalog although the subject no longer emits them."""

    def __init__(self, states: UpgradeStates) -> None:
        self._states = states
        self._upgraded = states.upgraded
        self._contributions = _UserContributions(states)

    def findings(self) -> Iterator[Finding]:
        """Yield a warning for each entity or aspect that stays although the new release stops emitting it.

        An entity that seems to have a new URN gets a warning of the rename instead.
        """
        renamed = self.renamed
        distinct_entities = dict.fromkeys([*self._dropped_entities, *renamed])
        for urn in distinct_entities:
            if urn in renamed:
                yield from self._warn_of_rename(urn, renamed[urn])
            elif not self._upgraded.is_removed(urn):
                yield Code.ENTITY_LEFT_BEHIND.warning(
                    "this release neither emits nor soft-deletes it, so it stays with "
                    + self._describe_what_stays(urn),
                    urn=urn,
                )
        yield from map(self._warn_of_aspect, self._leftover_aspects)

    def stale_edges(self) -> Iterator[Edge]:
        """Yield the previous release's graph edges that stay although the new release does not emit them."""
        for leftover in self._leftover_aspects:
            yield from leftover.edges
        for urn in self._dropped_entities:
            for name in self._states.previous.to_entity(urn):
                yield from self._find_surviving_edges(urn, name)

    def _is_emitted(self, urn: str) -> bool:
        """Return whether the new release writes to the entity, and does not leave it soft-deleted."""
        return urn in self._states.subject.entities and not self._upgraded.is_removed(urn)

    @cached_property
    def _dropped_entities(self) -> list[str]:
        """Return the previous release's stored entities that the new release omits or soft-deletes.

        Runs are not listed, and a column is not listed if its dataset is.
        """
        dropped = [
            urn
            for urn, aspects in self._states.previous.entities.items()
            if not self._is_emitted(urn)
            and entity_type(urn) not in EVENT_TYPES
            and any(self._upgraded.row(urn, name) for name in aspects)
        ]
        dropped_set = set(dropped)
        return [urn for urn in dropped if owning_entity(urn) == urn or owning_entity(urn) not in dropped_set]

    @cached_property
    def renamed(self) -> dict[str, Rename]:
        """Return the entities that the new release seems to emit under a new URN, by their old URN."""
        states = self._states
        if states.previous.entities:
            known = set(states.previous.entities)
            gone = self._dropped_entities
        else:  # the edits are all that is known of the previous release
            known = set(map(owning_entity, states.edited_fields))
            gone = [urn for urn in known if entity_type(urn) in _ASSET_TYPES and not self._is_emitted(urn)]
        gone = [urn for urn in gone if not states.released.is_removed(urn)]
        if not gone:
            return {}
        added = (urn for urn in states.subject.entities if urn not in known and self._is_emitted(urn))
        return find_renames(gone, added, lambda urn, name: self._upgraded.value(urn, name) or {})

    def _warn_of_rename(self, urn: str, rename: Rename) -> Iterator[Finding]:
        """Yield an `entity-renamed` warning that gives the new URN, and what stays on the old entity.

        Yield nothing if the old entity is soft-deleted and the new one has all of the edits that users made.
        """
        is_soft_deleted = self._upgraded.is_removed(urn)
        if is_soft_deleted and self._contributions.are_migrated(urn, rename.new_urn):
            return
        fate = "is soft-deleted" if is_soft_deleted else "stays"
        yield Code.ENTITY_RENAMED.warning(
            f"it seems renamed to {rename.new_urn}, by {rename.difference}; "
            f"the old entity {fate} with {self._describe_what_stays(urn)}",
            record=self._states.subject.find_record(rename.new_urn),
            cure="Keep the URN, or copy people's edits to the new entity." if is_soft_deleted else None,
            urn=urn,
        )

    def _describe_what_stays(self, urn: str) -> str:
        """Describe what remains on an entity that is no longer emitted: users' edits, then other aspects."""
        edited = self._states.edited_fields.get(urn, {})
        stored = [name for name in self._states.previous.to_entity(urn) if self._upgraded.row(urn, name)]
        unedited = [f"`{name}`" for name in stored if name not in edited]
        return join_first_few(self._contributions.describe(urn) + unedited)

    @cached_property
    def _leftover_aspects(self) -> list[_LeftoverAspect]:
        """Return the previous release's aspects that linger on entities which the new release still emits.

        Either the new release omits the aspect, or it only patches it, so that edges which it no longer emits
        stay.
        """
        states = self._states
        found = []
        for urn, old_aspects in states.previous.entities.items():
            new_aspects = states.subject.to_entity(urn)
            if not new_aspects or entity_type(urn) in EVENT_TYPES or self._is_soft_deleted_on_purpose(urn):
                continue
            for name in old_aspects:
                if name not in new_aspects:
                    if self._has_surviving_content(urn, name):
                        edges = self._find_surviving_edges(urn, name)
                        found.append(_LeftoverAspect(urn, name, edges, is_whole=True))
                elif not replaces_aspect(new_aspects[name]):
                    edges = self._find_edges_not_restated(urn, name, new_aspects[name])
                    if edges:
                        found.append(_LeftoverAspect(urn, name, edges, is_whole=False))
        return found

    def _is_soft_deleted_on_purpose(self, urn: str) -> bool:
        """Return whether the entity is soft-deleted, and the new release or a user wrote its `status`.

        A `status` that only the previous release wrote is a leftover that hides an emitted entity.
        """
        writers = (self._states.subject, self._states.edits)
        return self._upgraded.is_removed(urn) and any("status" in writes.to_entity(urn) for writes in writers)

    def _has_surviving_content(self, urn: str, name: str) -> bool:
        """Return whether anything that the previous release stated in the aspect is still stored."""
        schema = self._states.schema
        row = self._states.released.row(urn, name)
        if row is None or not row.from_producer or name == schema.key_aspect(entity_type(urn)):
            return False
        aspect = schema.aspects[name]
        changes = find_meaningful_changes(aspect, row.value, self._upgraded.value(urn, name))
        overwritten = {change.route for change in changes}
        return any(field.route not in overwritten for field in find_meaningful_fields(aspect, row.value))

    def _find_surviving_edges(self, urn: str, name: str) -> list[Edge]:
        """Return an aspect's remaining edges that the previous release drew, not people or a preload."""
        states = self._states
        released = set(states.edges(states.released, urn, name))
        if not replaces_aspect(states.previous.to_entity(urn)[name]):
            released.difference_update(states.edges(states.preloaded, urn, name))
        if not released:
            return []
        return [edge for edge in states.edges(self._upgraded, urn, name) if edge in released]

    def _find_edges_not_restated(self, urn: str, name: str, writes: Sequence[Proposal]) -> list[Edge]:
        """Return the previous release's edges that stay in an aspect although `writes` do not emit them.

        `writes` are the new release's patches and creations. They emit what they would draw in an empty
        catalog.
        """
        row = self._upgraded.row(urn, name)
        if row is None:
            return []
        surviving = self._find_surviving_edges(urn, name)
        if not surviving:
            return []
        aspect = self._states.schema.aspects[name]
        applied = set(applied_writes(row))
        draft = PatchDraft(aspect, None, 0)
        restated: set[Edge] = set()
        for write in writes:
            if write.change_type != "PATCH":
                # A malformed value has a finding of its own.
                with suppress(AttributeError, LookupError, TypeError):
                    restated.update(derive_edges(urn, aspect, write.value))
            elif write in applied:
                with suppress(PatchError):
                    draft.apply(_keep_only_additions(write.value))
        if value := draft.value():
            restated.update(derive_edges(urn, aspect, value))
        return [edge for edge in surviving if edge not in restated]

    def _warn_of_aspect(self, leftover: _LeftoverAspect) -> Finding:
        """Build an `aspect-left-behind` warning, which lists the aspect's stale edges or shows its value."""
        urn, name, edges, is_whole = leftover
        shown = join_first_few([_describe_edge(edge, urn) for edge in edges])
        if not is_whole:
            message = (
                f"this release does not replace the aspect, so edges that it no longer emits stay: {shown}"
            )
        elif edges:
            message = f"this release no longer emits the aspect, so it stays, with its edges: {shown}"
        else:
            value = shorten(compact(self._upgraded.value(urn, name)), 200)
            message = f"this release no longer emits the aspect, so it stays as it is: {value}"
        record = self._states.subject.find_record(urn, name)
        cure = None if is_whole else "Add a `remove` for each of these edges to the patch."
        return Code.ASPECT_LEFT_BEHIND.warning(message, record=record, urn=urn, aspect=name, cure=cure)


def _describe_edge(edge: Edge, entity: str) -> str:
    """Describe an edge for a message about `entity`. The source is named only if it is another entity."""
    words = f"{edge.type} {edge.target}"
    return words if edge.source == entity else f"{edge.source} {words}"


def _keep_only_additions(payload: Any) -> Any:
    """Return a patch that works on an empty aspect: `replace` becomes `add`, and other verbs are dropped."""
    if isinstance(payload, dict):
        return payload | {"patch": _keep_only_additions(payload["patch"])}
    return [operation | {"op": "add"} for operation in payload if operation["op"] in ("add", "replace")]


class _UserContributions:
    """What people have put on each entity: its edits, those of its columns, and edges that lead to it."""

    def __init__(self, states: UpgradeStates) -> None:
        self._states = states
        self._edited_urns: dict[str, list[str]] = defaultdict(list)  # the entity itself, and its columns
        self._incoming_edges: dict[str, list[Edge]] = defaultdict(list)
        self._edges_after_upgrade: set[Edge] = set()  # of all the aspects that people edited
        for urn, aspects in states.edited_fields.items():
            for entity in {urn, owning_entity(urn)}:
                self._edited_urns[entity].append(urn)
            for name in aspects:
                self._index_edges(urn, name)

    def _index_edges(self, urn: str, name: str) -> None:
        """Record the edges to other entities that people added to one aspect, and that the upgrade keeps."""
        states = self._states
        released = set(states.edges(states.released, urn, name))
        upgraded = set(states.edges(states.upgraded, urn, name))
        self._edges_after_upgrade |= upgraded
        for edge in states.edges(states.edited, urn, name):
            if edge in upgraded and edge not in released and owning_entity(edge.target) != owning_entity(urn):
                self._incoming_edges[owning_entity(edge.target)].append(edge)

    def describe(self, urn: str) -> list[str]:
        """Return a phrase for each aspect that users edited on an entity or on one of its columns.

        Each edge that users added from another entity to this one gets a phrase too.
        """
        descriptions = []
        for edited in self._edited_urns.get(urn, ()):
            column_key = parts_or_none(edited, "schemaField", 2)
            column = f" of the column `{column_key[1]}`" if column_key and edited != urn else ""
            for name, edits in self._states.edited_fields[edited].items():
                descriptions.append(f"people's `{name}`{column} ({describe_edits(edits)})")
        for edge in self._incoming_edges.get(urn, ()):
            descriptions.append(f"people's {edge.type} edge from {edge.source}")
        return descriptions

    def are_migrated(self, old_urn: str, new_urn: str) -> bool:
        """Return whether the new entity has all the edits and incoming edges that people gave the old one."""
        for edge in self._incoming_edges.get(old_urn, ()):
            if edge._replace(target=edge.target.replace(old_urn, new_urn)) not in self._edges_after_upgrade:
                return False
        states = self._states
        for edited in self._edited_urns.get(old_urn, ()):
            for name, edits in states.edited_fields[edited].items():
                if name == "status":
                    continue
                on_old = states.edited.value(edited, name)
                on_new = states.upgraded.value(edited.replace(old_urn, new_urn), name)
                changes = find_meaningful_changes(states.schema.aspects[name], on_old, on_new)
                if find_undone_edits(edits, changes):
                    return False
        return True
