"""What the previous release wrote, the subject no longer does, and DataHub keeps for ever."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from gate.checks.losses.ingestion import writes_of
from gate.checks.upgrade.belongings import Belongings, whole_of
from gate.checks.upgrade.history import UpgradeStates, upserts
from gate.checks.upgrade.meaning import listed, meant_changes, statements
from gate.checks.upgrade.renames import Rename, renames
from gate.findings import Code, Finding
from gate.model.schema.proposal import Proposal
from gate.model.schema.urns import entity_type
from gate.model.server.graph import Edge, derive_edges
from gate.model.server.patch.draft import PatchDraft
from gate.model.server.patch.operations import PatchError
from gate.text import compact, shorten

# Each run adds its own, and they are meant to stay.
EVENTS = ("dataProcessInstance", "dataHubExecutionRequest")
# People do not make these, so an edit of one shows that some producer did.
_ASSETS = ("dataset", "chart", "dashboard", "dataFlow", "dataJob", "mlModel", "mlModelGroup", "notebook")


class Leftover(NamedTuple):
    urn: str
    aspect: str
    edges: list[Edge]
    whole: bool  # False where the subject only patches the aspect, and the edges outlive its patches


class Leftovers:
    def __init__(self, history: UpgradeStates) -> None:
        self._history, self._store, self._aspects = history, history.upgraded, history.schema.aspects
        self._belongings = Belongings(history)

    def findings(self) -> Iterator[Finding]:
        renamed = self.renamed
        for urn in dict.fromkeys([*self._dropped, *renamed]):
            if urn in renamed:
                yield from self._rename_finding(urn, renamed[urn])
            elif not self._store.is_removed(urn):
                message = (
                    f"this release neither emits nor soft-deletes it, so it stays with {self._keeps(urn)}"
                )
                yield Code.ENTITY_LEFT_BEHIND.warning(message, urn=urn)
        yield from map(self._aspect_finding, self._on_emitted_entities)

    def edges(self) -> Iterator[Edge]:
        """Every edge that stays although nothing states it any more."""
        for leftover in self._on_emitted_entities:
            yield from leftover.edges
        for urn in self._dropped:
            for name in self._history.previous.of(urn):
                yield from self._old_edges(urn, name)

    def _is_emitted(self, urn: str) -> bool:
        return urn in self._history.subject.entities and not self._store.is_removed(urn)

    @cached_property
    def _dropped(self) -> list[str]:
        """The entities that the subject leaves out or removes. A column goes with its dataset."""
        dropped = dict.fromkeys(
            urn
            for urn, aspects in self._history.previous.entities.items()
            if not self._is_emitted(urn) and entity_type(urn) not in EVENTS
            if any(self._store.row(urn, name) for name in aspects)
        )
        return [urn for urn in dropped if whole_of(urn) == urn or whole_of(urn) not in dropped]

    @cached_property
    def renamed(self) -> dict[str, Rename]:
        """By the old URN."""
        history = self._history
        if history.previous.entities:
            known, gone = set(history.previous.entities), self._dropped
        else:  # the edits are all that is known of the last release
            known = set(map(whole_of, history.edited_fields))
            gone = [urn for urn in known if entity_type(urn) in _ASSETS and not self._is_emitted(urn)]
        if not (gone := [urn for urn in gone if not history.released.is_removed(urn)]):
            return {}
        fresh = (urn for urn in history.subject.entities if urn not in known and self._is_emitted(urn))
        return renames(gone, fresh, lambda urn, name: self._store.value(urn, name) or {})

    def _rename_finding(self, urn: str, rename: Rename) -> Iterator[Finding]:
        """A rename is done well if the old entity is soft-deleted and nothing of people's is left on it."""
        is_removed = self._store.is_removed(urn)
        if is_removed and self._belongings.all_moved(urn, rename.new):
            return
        fate = "is soft-deleted" if is_removed else "stays"
        message = f"it seems renamed to {rename.new}, by {rename.how}; the old entity {fate} with "
        record = self._history.subject.record_of(rename.new)
        yield Code.ENTITY_RENAMED.warning(message + self._keeps(urn), record=record, urn=urn)

    def _keeps(self, urn: str) -> str:
        edited = self._history.edited_fields.get(urn, {})
        stated = [name for name in self._history.previous.of(urn) if self._store.row(urn, name)]
        return listed(self._belongings.of(urn) + [f"`{name}`" for name in stated if name not in edited])

    @cached_property
    def _on_emitted_entities(self) -> list[Leftover]:
        history, found = self._history, []
        for urn, aspects in history.previous.entities.items():
            now = history.subject.of(urn)
            if not now or entity_type(urn) in EVENTS or self._is_retired_on_purpose(urn):
                continue
            for name in aspects:
                if name not in now:
                    if self._outlives(urn, name):
                        found.append(Leftover(urn, name, self._old_edges(urn, name), whole=True))
                elif not upserts(now[name]) and (edges := self._unrenewed_edges(urn, name, now[name])):
                    found.append(Leftover(urn, name, edges, whole=False))
        return found

    def _is_retired_on_purpose(self, urn: str) -> bool:
        """A `status` that only the previous release wrote hides an entity that the subject emits."""
        writers = (self._history.subject, self._history.edits)
        return self._store.is_removed(urn) and any("status" in writes.of(urn) for writes in writers)

    def _outlives(self, urn: str, name: str) -> bool:
        """Whether anything that the previous release said in the aspect is still there."""
        row, key = self._history.released.row(urn, name), self._history.schema.key_aspect(entity_type(urn))
        if row is None or not row.from_producer or name == key:
            return False
        aspect = self._aspects[name]
        overwritten = {each.route for each in meant_changes(aspect, row.value, self._store.value(urn, name))}
        return any(each.route not in overwritten for each in statements(aspect, row.value))

    def _old_edges(self, urn: str, name: str) -> list[Edge]:
        """The previous release's that still stand; not people's, and not a preload's."""
        history = self._history
        released = set(history.edges(history.released, urn, name))
        if not upserts(history.previous.of(urn)[name]):
            released.difference_update(history.edges(history.preloaded, urn, name))
        return (
            [edge for edge in history.edges(self._store, urn, name) if edge in released] if released else []
        )

    def _unrenewed_edges(self, urn: str, name: str, writes: Sequence[Proposal]) -> list[Edge]:
        """The old edges that these patches and creations would not draw in an empty catalog."""
        row = self._store.row(urn, name)
        if row is None or not (old := self._old_edges(urn, name)):
            return []
        aspect, taken = self._aspects[name], set(writes_of(row))
        draft, renewed = PatchDraft(aspect, None, 0), set()
        for write in writes:
            if write.change_type != "PATCH":
                with suppress(
                    AttributeError, LookupError, TypeError
                ):  # a malformed value has its own finding
                    renewed.update(derive_edges(urn, aspect, write.value))
            elif write in taken:
                with suppress(PatchError):
                    draft.apply(_additions(write.value))
        renewed.update(derive_edges(urn, aspect, value) if (value := draft.value()) else ())
        return [edge for edge in old if edge not in renewed]

    def _aspect_finding(self, leftover: Leftover) -> Finding:
        urn, name, edges, whole = leftover
        shown = listed([_edge_in_words(edge, urn) for edge in edges])
        if not whole:
            message = (
                f"this release does not replace the aspect, so edges that it no longer emits stay: {shown}"
            )
        elif edges:
            message = f"this release no longer emits the aspect, so it stays, with its edges: {shown}"
        else:
            value = shorten(compact(self._store.value(urn, name)), 200)
            message = f"this release no longer emits the aspect, so it stays as it is: {value}"
        record = self._history.subject.record_of(urn, name)
        return Code.ASPECT_LEFT_BEHIND.warning(message, record=record, urn=urn, aspect=name)


def _edge_in_words(edge: Edge, holder: str) -> str:
    words = f"{edge.type} {edge.target}"
    return words if edge.source == holder else f"{edge.source} {words}"


def _additions(payload: Any) -> Any:
    """A patch less the operations that need something to be stored."""
    if isinstance(payload, dict):
        return payload | {"patch": _additions(payload["patch"])}
    return [operation | {"op": "add"} for operation in payload if operation["op"] in ("add", "replace")]
