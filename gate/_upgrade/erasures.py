"""People's edits that the subject undoes, and the patch with which it would not."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from gate._codes import Code, Finding
from gate._gms.patch import PatchError, patched
from gate._gms.patch.templates import TEMPLATES
from gate._gms.store import Value
from gate._schema.types import Aspect
from gate._text import compact, shorten
from gate._upgrade.fields import FieldChange, Route, elements
from gate._upgrade.history import History, in_words, listed, meant_changes, says_something
from gate._values import ABSENT

_LONGEST_PATCH = 900  # in characters; a longer one is shown by its first operation


def erasures(history: History) -> Iterator[Finding]:
    for urn, aspects in history.edited_fields.items():
        for name, edits in aspects.items():
            aspect, edited = history.schema.aspects[name], history.edited.value(urn, name)
            if undone := _undone(edits, meant_changes(aspect, edited, history.upgraded.value(urn, name))):
                yield _finding(history, urn, aspect, edits, undone)


def _undone(
    edits: Sequence[FieldChange], changes: Sequence[FieldChange]
) -> list[tuple[FieldChange, FieldChange]]:
    """Each edit with the later change that undoes it. To add to what people added undoes nothing."""
    by_route = {change.route: change for change in changes}
    inside: dict[Route, FieldChange] = {}
    for change in reversed(changes):
        if change.old is not ABSENT:
            inside |= dict.fromkeys(_enclosing(change.route), change)
    undone = []
    for edit in edits:
        around = (by_route[route] for route in _enclosing(edit.route) if route in by_route)
        enclosing = next(around, None) if edit.new is not ABSENT else None
        if later := by_route.get(edit.route) or inside.get(edit.route) or enclosing:
            undone.append((edit, later))
    return undone


def _enclosing(route: Route) -> list[Route]:
    return [route[:end] for end in range(len(route))]


def _finding(
    history: History,
    urn: str,
    aspect: Aspect,
    edits: Sequence[FieldChange],
    undone: Sequence[tuple[FieldChange, FieldChange]],
) -> Finding:
    message = f"this release erases what people changed: {listed([in_words(edit) for edit, _ in undone])}"
    writes = history.subject.of(urn).get(aspect.name, [])
    if writes and writes[-1].change_type == "UPSERT":
        patches = _patches(aspect, writes[-1].value, [edit for edit, _ in undone])
        message += f"; {_cure(aspect, patches, history.edited.value(urn, aspect.name), edits)}"
    _, change = undone[0]
    return Code.EDIT_ERASED.warning(
        message,
        record=history.subject.record_of(urn, aspect.name),
        urn=urn,
        aspect=aspect.name,
        path=change.path,
        expected=_shown(change.old),
        observed=_shown(change.new),
    )


def _shown(value: Any) -> str:
    return "absent" if value is ABSENT else compact(value)


def _cure(aspect: Aspect, patches: Iterator[Any], edited: Value | None, edits: Sequence[FieldChange]) -> str:
    """A patch is offered only once the model has applied it and the edits have survived."""
    for payload in patches:
        with suppress(PatchError):
            if not _undone(edits, meant_changes(aspect, edited, patched(aspect, edited, payload, 0))):
                return f"a PATCH would keep it: {_abridged(payload)}"
    return "leave the aspect out, or read it and merge, to keep it"


def _patches(aspect: Aspect, stated: Any, undone: Sequence[FieldChange]) -> Iterator[Any]:
    """What the release states beside the edits that it undoes: as a plain patch, then as a generic one."""
    if not isinstance(stated, dict) or not says_something(aspect, stated):
        return
    taken = {route for edit in undone for route in (edit.route, edit.route[:2])}
    template = TEMPLATES.get(aspect.name)
    operations, keys = [], {}
    for name in dict.fromkeys(str(change.route[0]) for change in meant_changes(aspect, None, stated)):
        value = stated[name]
        parts: dict[Route, tuple[list[Any], Any]] = {(name,): ([], value)}
        if isinstance(value, list):
            known = template and template.fields.get(name)
            keys[name] = list(getattr(known, "keys", None) or _key_fields(value))
            parts = {(name, step): (_key(each, keys[name]), each) for step, each in elements(value).items()}
        elif name == "customProperties":
            parts = {(name, key): ([key], text) for key, text in value.items()}
        operations += [
            {"op": "add", "path": _pointer([name, *key]), "value": part}
            for route, (key, part) in parts.items()
            if route not in taken
        ]
    if operations:
        yield operations
        yield {"forceGenericPatch": True, "arrayPrimaryKeys": keys, "patch": operations}


def _key_fields(array: list[Any]) -> list[str]:
    return [step.field for step in elements(array[:1]) if step.field]


def _key(element: Any, fields: Sequence[str]) -> list[Any]:
    return [element.get(field, "") for field in fields] if isinstance(element, dict) else [element]


def _pointer(steps: Sequence[Any]) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)


def _abridged(payload: Any) -> str:
    if len(text := compact(payload)) <= _LONGEST_PATCH:
        return text
    first = payload[:1] if isinstance(payload, list) else payload | {"patch": payload["patch"][:1]}
    return (
        f"{shorten(compact(first), _LONGEST_PATCH)}, with such an `add` for each thing that the producer owns"
    )
