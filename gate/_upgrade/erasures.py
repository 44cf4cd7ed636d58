"""People's edits that the subject undoes."""

from collections.abc import Iterator, Sequence

from gate._codes import Code, Finding
from gate._schema.types import Aspect
from gate._upgrade.cures import abridged, harmless_patch
from gate._upgrade.fields import FieldChange
from gate._upgrade.history import History, upserts
from gate._upgrade.meaning import clashes, in_words, meant_changes
from gate._values import shown


def erasures(history: History) -> Iterator[Finding]:
    for urn, aspects in history.edited_fields.items():
        for name, edits in aspects.items():
            aspect = history.schema.aspects[name]
            changes = meant_changes(
                aspect, history.edited.value(urn, name), history.upgraded.value(urn, name)
            )
            if not (undone := clashes(edits, changes)):
                continue
            lost, (_, first) = in_words([edit for edit, _ in undone]), undone[0]
            yield Code.EDIT_ERASED.warning(
                f"this release erases what people changed: {lost}; {_cure(history, urn, aspect, edits)}",
                record=history.subject.record_of(urn, name),
                urn=urn,
                aspect=name,
                path=first.path,
                expected=shown(first.old),
                observed=shown(first.new),
            )


def _cure(history: History, urn: str, aspect: Aspect, edits: Sequence[FieldChange]) -> str:
    writes = history.subject.of(urn).get(aspect.name)
    if not writes:
        return "the server does that in answer to another of its writes"
    if not upserts(writes):
        return "leave that place out of its patch to keep it"
    edited, stated = (store.value(urn, aspect.name) or {} for store in (history.edited, history.upgraded))
    if patch := harmless_patch(aspect, stated, edited, edits):
        return f"a PATCH would keep it: {abridged(patch)}"
    return "leave the aspect out, or read it and merge, to keep it"
