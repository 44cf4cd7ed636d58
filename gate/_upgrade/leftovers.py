"""What the previous release wrote, the subject no longer does, and DataHub keeps for ever."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from gate._codes import Code, Finding
from gate._gms.graph import Edge, edges_of
from gate._schema.proposal import Proposal
from gate._schema.urns import PREFIX, entity_type, parts_or_none
from gate._text import compact, shorten
from gate._upgrade.history import History, in_words, listed, meant_changes, says_something
from gate._upgrade.renames import Rename, renames

_EVENTS = (
    "dataProcessInstance",
    "dataHubExecutionRequest",
)  # each run adds its own, and they are meant to stay


class Leftover(NamedTuple):
    urn: str
    aspect: str
    edges: list[Edge]
    whole: bool  # False where the subject only patches the aspect, and the edges outlive its patches


class Leftovers:
    def __init__(self, history: History) -> None:
        self._history, self._store, self._aspects = history, history.upgraded, history.schema.aspects

    def findings(self) -> Iterator[Finding]:
        renamed = self._renames()
        for urn in self._dropped:
            if urn in renamed:
                yield from self._renamed(urn, renamed[urn])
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
            for name in () if self._store.is_removed(urn) else self._history.previous.of(urn):
                yield from self._edges(urn, name)

    @cached_property
    def _dropped(self) -> list[str]:
        """The entities of which the subject says nothing, or only that they are removed."""
        history = self._history
        dropped = [
            urn
            for urn, aspects in history.previous.entities.items()
            if urn not in history.subject.entities or self._store.is_removed(urn)
            if entity_type(urn) not in _EVENTS and any(self._store.row(urn, name) for name in aspects)
        ]
        parents = set(dropped)  # a column goes with its dataset
        return [urn for urn in dropped if (parts_or_none(urn, "schemaField", 2) or [""])[0] not in parents]

    def _renames(self) -> dict[str, Rename]:
        history = self._history
        gone = [urn for urn in self._dropped if not history.released.is_removed(urn)]
        fresh = (
            urn
            for urn in history.subject.entities
            if urn not in history.previous.entities and not self._store.is_removed(urn)
        )
        return renames(gone, fresh, lambda urn, name: self._store.value(urn, name) or {}) if gone else {}

    def _renamed(self, urn: str, rename: Rename) -> Iterator[Finding]:
        """A rename is done well if the old entity is soft-deleted and no edit is left on it."""
        if self._store.is_removed(urn) and not self._edits_not_on(urn, rename.new):
            return
        fate = "is soft-deleted" if self._store.is_removed(urn) else "stays"
        message = f"it seems renamed to {rename.new}, by {rename.how}; the old entity {fate} with "
        record = self._history.subject.record_of(rename.new)
        yield Code.ENTITY_RENAMED.warning(message + self._keeps(urn), record=record, urn=urn)

    def _edits_not_on(self, urn: str, successor: str) -> bool:
        for name, edits in self._history.edited_fields.get(urn, {}).items():
            old, new = self._store.value(urn, name), self._store.value(successor, name)
            differing = {change.route for change in meant_changes(self._aspects[name], new, old)}
            if name != "status" and any(edit.route in differing for edit in edits):
                return True
        return False

    def _keeps(self, urn: str) -> str:
        edited = self._history.edited_fields.get(urn, {})
        stated = [name for name in self._history.previous.of(urn) if self._store.row(urn, name)]
        peoples = [
            f"people's `{name}` ({listed(list(map(in_words, edits)))})" for name, edits in edited.items()
        ]
        return listed(peoples + [f"`{name}`" for name in stated if name not in edited])

    @cached_property
    def _on_emitted_entities(self) -> list[Leftover]:
        history, found = self._history, []
        for urn, aspects in history.previous.entities.items():
            now = history.subject.of(urn)
            if not now or entity_type(urn) in _EVENTS or self._is_retired_on_purpose(urn):
                continue
            for name, before in aspects.items():
                if name not in now:
                    found += self._whole(urn, name)
                elif all(proposal.change_type != "UPSERT" for proposal in now[name]):
                    found += self._unpatched(urn, name, before, now[name])
        return found

    def _is_retired_on_purpose(self, urn: str) -> bool:
        """A `status` that only the previous release wrote hides an entity that the subject emits."""
        writers = (self._history.subject, self._history.edits)
        return self._store.is_removed(urn) and any("status" in writes.of(urn) for writes in writers)

    def _whole(self, urn: str, name: str) -> list[Leftover]:
        row, key = self._store.row(urn, name), self._history.schema.key_aspect(entity_type(urn))
        if row is None or not row.stated or name == key or not says_something(self._aspects[name], row.value):
            return []
        return [Leftover(urn, name, self._edges(urn, name), whole=True)]

    def _unpatched(
        self, urn: str, name: str, before: Sequence[Proposal], now: Sequence[Proposal]
    ) -> list[Leftover]:
        unnamed = _named(before) - _named(now)
        edges = [edge for edge in self._edges(urn, name) if {edge.source, edge.target} & unnamed - {urn}]
        return [Leftover(urn, name, edges, whole=False)] if edges else []

    def _edges(self, urn: str, name: str) -> list[Edge]:
        value = self._store.value(urn, name)
        return edges_of(urn, self._aspects[name], value) if value else []

    def _aspect_finding(self, leftover: Leftover) -> Finding:
        urn, name, edges, whole = leftover
        shown = listed([f"{edge.type} {edge.target}" for edge in edges])
        if not whole:
            message = f"this release only patches the aspect, so edges that it no longer emits stay: {shown}"
        elif edges:
            message = f"this release no longer emits the aspect, so it stays, with its edges: {shown}"
        else:
            value = shorten(compact(self._store.value(urn, name)), 200)
            message = f"this release no longer emits the aspect, so it stays as it is: {value}"
        record = self._history.subject.record_of(urn, name)
        return Code.ASPECT_LEFT_BEHIND.warning(message, record=record, urn=urn, aspect=name)


def _named(proposals: Iterable[Proposal]) -> set[str]:
    """The URNs in these values, and in the paths of these patches."""
    return {urn for proposal in proposals for urn in _urns(proposal.value)}


def _urns(value: Any) -> Iterator[str]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _urns(item)
    elif isinstance(value, str) and value.startswith(PREFIX):
        yield value
    elif isinstance(value, str) and value.startswith("/"):
        yield from _urns(
            [step.replace("~1", "/").replace("~0", "~") for step in value.split("/") if PREFIX in step[:7]]
        )
