"""Who wrote what, and what the catalog held after each of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gate._gms.store import Store, Value
from gate._schema.proposal import Proposal
from gate._schema.types import Aspect, Schema
from gate._text import compact, shorten
from gate._upgrade.fields import Element, FieldChange, field_changes
from gate._values import ABSENT

_MOST_LISTED = 5
_DERIVED = {"ownerTypes", "domainAssociations"}  # by the server, from another field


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
        proposal = aspects[aspect][-1] if aspect in aspects else next(iter(aspects.values()), [None])[0]
        return proposal.record if proposal else None


@dataclass
class History:
    schema: Schema
    previous: Writes
    edits: Writes
    subject: Writes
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


def meant_changes(aspect: Aspect, old: Value | None, new: Value | None) -> list[FieldChange]:
    """Less those that nobody means: of order, of audit stamps, and of what the server derives."""
    if old is new:
        return []
    changes = field_changes(_meant(aspect, old or {}), _meant(aspect, new or {}))
    return [change for change in changes if not change.reordered]


def _meant(aspect: Aspect, value: Value) -> Any:
    stamps = {id(stamp) for stamp in aspect.stamps.values(value)}

    def unstamped(part: Any) -> Any:
        if isinstance(part, dict):
            return {name: unstamped(item) for name, item in part.items() if id(item) not in stamps}
        return list(map(unstamped, part)) if isinstance(part, list) else part

    return unstamped({name: field for name, field in value.items() if name not in _DERIVED})


def says_something(aspect: Aspect, value: Value | None) -> bool:
    """Whether anyone would miss the value: `{"removed": false}` and `{"tags": []}` say nothing."""
    return any(change.new not in (False, "", ABSENT) for change in meant_changes(aspect, None, value))


def in_words(edit: FieldChange) -> str:
    place = edit.path.removeprefix("$.")
    if edit.new is ABSENT:
        return f"the removal of {place}"
    return place if isinstance(edit.route[-1], Element) else f"{place} = {shorten(compact(edit.new), 120)}"


def listed(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_LISTED
    return ", ".join(shorten(name, 300) for name in names[:_MOST_LISTED]) + (
        f" and {rest:,} more" * (rest > 0)
    )
