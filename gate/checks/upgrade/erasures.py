"""People's edits that the subject undoes."""

from collections.abc import Iterator, Sequence

from gate.checks.upgrade.cures import abridged, harmless_patch
from gate.checks.upgrade.fields import FieldChange
from gate.checks.upgrade.history import UpgradeStates, upserts
from gate.checks.upgrade.meaning import clashes, in_words, meant_changes
from gate.findings import Code, Finding
from gate.model.schema.types import Aspect
from gate.values import format_value


def erasures(history: UpgradeStates) -> Iterator[Finding]:
    for urn, aspects in history.edited_fields.items():
        for name, edits in aspects.items():
            aspect = history.schema.aspects[name]
            changes = meant_changes(
                aspect, history.edited.value(urn, name), history.upgraded.value(urn, name)
            )
            if not (undone := clashes(edits, changes)):
                continue
            lost = in_words([edit for edit, _ in undone])
            yield Code.EDIT_ERASED.finding(
                f"this release erases what people changed: {lost}; {_cure(history, urn, aspect, edits)}",
                record=history.subject.record_of(urn, name),
                urn=urn,
                aspect=name,
                **_details([change for _, change in undone]),
            )


def _details(changes: Sequence[FieldChange]) -> dict[str, str]:
    """Of every change, so that a baseline that accepts the loss of one edit does not accept another's."""
    by_path = {change.path: change for change in changes}
    if len(by_path) == 1:
        return {
            "path": changes[0].path,
            "expected": format_value(changes[0].old),
            "observed": format_value(changes[0].new),
        }
    return {"expected": "; ".join(f"{path}: {format_value(by_path[path].old)}" for path in sorted(by_path))}


def _cure(history: UpgradeStates, urn: str, aspect: Aspect, edits: Sequence[FieldChange]) -> str:
    writes = history.subject.of(urn).get(aspect.name)
    if not writes:
        return "the server does that in answer to another of its writes"
    if not upserts(writes):
        return "leave that place out of its patch to keep it"
    edited, stated = (store.value(urn, aspect.name) or {} for store in (history.edited, history.upgraded))
    if patch := harmless_patch(aspect, stated, edited, edits):
        return f"a PATCH would keep it: {abridged(patch)}"
    return "leave the aspect out, or read it and merge, to keep it"
