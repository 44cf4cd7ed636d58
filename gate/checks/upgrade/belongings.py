"""What people have put on an entity: its edits, those of its columns, and edges that they drew to it."""

from collections import defaultdict
from collections.abc import Iterator

from gate.checks.upgrade.history import UpgradeStates
from gate.checks.upgrade.meaning import clashes, in_words, meant_changes
from gate.model.schema.urns import parts_or_none
from gate.model.server.graph import Edge


def whole_of(urn: str) -> str:
    """A column's dataset, or else the entity itself."""
    key = parts_or_none(urn, "schemaField", 2)
    return key[0] if key else urn


class Belongings:
    def __init__(self, history: UpgradeStates) -> None:
        self._history = history
        self._edited: dict[str, list[str]] = defaultdict(list)  # an entity and its columns
        self._drawn: dict[str, list[Edge]] = defaultdict(list)  # by the entity that they lead to
        self._standing: set[Edge] = set()
        for urn, aspects in history.edited_fields.items():
            for holder in {urn, whole_of(urn)}:
                self._edited[holder].append(urn)
            for name in aspects:
                self._note_edges(urn, name)

    def _note_edges(self, urn: str, name: str) -> None:
        history = self._history
        released = set(history.edges(history.released, urn, name))
        standing = set(history.edges(history.upgraded, urn, name))
        self._standing |= standing
        for edge in history.edges(history.edited, urn, name):
            if edge in standing and edge not in released and whole_of(edge.target) != whole_of(urn):
                self._drawn[whole_of(edge.target)].append(edge)

    def of(self, urn: str) -> list[str]:
        """In words."""
        edits = [
            _edit_in_words(urn, edited, name, in_words(changes))
            for edited in self._edited.get(urn, ())
            for name, changes in self._history.edited_fields[edited].items()
        ]
        return edits + [f"people's {edge.type} edge from {edge.source}" for edge in self._drawn.get(urn, ())]

    def all_moved(self, old: str, new: str) -> bool:
        moved_edges = (
            edge._replace(target=edge.target.replace(old, new)) for edge in self._drawn.get(old, ())
        )
        return self._standing.issuperset(moved_edges) and not any(self._unmoved_aspects(old, new))

    def _unmoved_aspects(self, old: str, new: str) -> Iterator[str]:
        history = self._history
        for edited in self._edited.get(old, ()):
            for name, edits in history.edited_fields[edited].items():
                here, there = (
                    history.edited.value(edited, name),
                    history.upgraded.value(edited.replace(old, new), name),
                )
                if name != "status" and clashes(
                    edits, meant_changes(history.schema.aspects[name], here, there)
                ):
                    yield name


def _edit_in_words(urn: str, edited: str, aspect: str, changes: str) -> str:
    key = parts_or_none(edited, "schemaField", 2)
    place = f" of the column `{key[1]}`" if key and edited != urn else ""
    return f"people's `{aspect}`{place} ({changes})"
