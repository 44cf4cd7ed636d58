"""Applies patches to an aspect: one, or many at a cost that does not grow with the aspect."""

from typing import Any, NamedTuple

from gate.model.schema.types import Aspect
from gate.model.server.patch.excerpts import LongArray, LongMap
from gate.model.server.patch.layouts import NESTING, Keyed, RecordLayout
from gate.model.server.patch.operations import Operation, PatchError, apply_operations
from gate.model.server.patch.reading import MAKE_GENERIC, Patch, read_patch
from gate.model.server.patch.templates import NESTING_FIELDS, TEMPLATES, starting_value
from gate.model.server.store import SYSTEM_ACTOR

Value = dict[str, Any]
Long = LongArray | LongMap
_COMPOUND = ("array", "map", "record", "union")
_LONG = 32  # elements or entries; anything shorter is patched whole


def patched(aspect: Aspect, stored: Value | None, payload: Any, now: int) -> Value:
    """What a patch makes of the stored value, before validation and hooks. Raises PatchError."""
    draft = PatchDraft(aspect, stored, now)
    draft.apply(payload)
    return draft.value()


class _Outcome(NamedTuple):
    value: Value  # with only a part of each field in `cut`
    cut: dict[str, Long]
    excerpt: Value
    deferred: list[Operation]


class PatchDraft:
    """An aspect that is open for patches. `stored` is None if it is absent, and is never changed.

    An excerpt is the patched aspect less what the patch left alone of its arrays and maps. If the aspect was
    valid before, it is valid now just if the excerpt is.

    Two things keep a patch cheap. Of a long field it gets only the elements that it names. And additions
    inside an element, such as a column's tags or upstreams, wait to be made together.
    """

    def __init__(self, aspect: Aspect, stored: Value | None, now: int) -> None:
        self._aspect = aspect
        self._stamp = {"time": now, "actor": SYSTEM_ACTOR}
        self._short = starting_value(aspect.name, self._stamp) if stored is None else stored
        self._long: dict[str, Long] = {}
        self._deferred: list[Operation] = []
        self._is_fresh = True
        self._tried: tuple[Any, _Outcome] | None = None

    def apply(self, payload: Any) -> Value:
        """Returns the excerpt. A patch that raises PatchError changes nothing."""
        tried, self._tried = self._tried, None
        if tried and tried[0] is payload:
            return self._keep(tried[1])
        if self._is_fresh:  # so that a lone patch leaves the server's very order
            self._long.clear()
        else:
            self._set_long_fields_aside()
        return self._keep(self._outcome(*self._read(payload), trial=False))

    def tried(self, payload: Any) -> Value:
        """The excerpt that a patch would give. The draft's value stays as it is."""
        self._set_long_fields_aside()
        outcome = self._outcome(*self._read(payload), trial=True)
        self._tried = None if self._long else (payload, outcome)
        return outcome.excerpt

    def value(self) -> Value:
        self._catch_up()
        return (self._short or {}) | {name: part.whole() for name, part in self._long.items()}

    def _read(self, payload: Any) -> tuple[Patch, list[Operation]]:
        """The patch less the operations that can wait, and those."""
        patch = read_patch(self._aspect.name, payload)
        if patch.generic:
            patch = patch._replace(layout=_with_unfilled_keys(self._aspect, patch.layout))
        elif self._short is None:
            raise PatchError(f"this aspect takes a plain patch only once it is stored; {MAKE_GENERIC}")
        name = NESTING_FIELDS.get(self._aspect.name, "")
        if name not in self._long:
            return patch, []
        layout, operations = patch.layout.fields.get(name), _reaching(patch, name)
        can_wait = isinstance(layout, Keyed) and all(map(layout.adds_inside_element, operations))
        if patch.generic or not can_wait:
            self._catch_up()
            return patch, []
        now = [each for each in patch.operations if each.path[0] != name]
        return patch._replace(operations=now), [each for each in patch.operations if each.path[0] == name]

    def _outcome(self, patch: Patch, deferred: list[Operation], trial: bool) -> _Outcome:
        before, cut = dict(self._short or {}), {}
        for name, part in self._long.items():
            excerpt = part.excerpt(patch.layout.fields.get(name), _reaching(patch, name), trial)
            before[name] = part.whole() if excerpt is None else excerpt
            if excerpt is not None:
                cut[name] = part
        after = self._patched(before, patch)
        touched = after | self._left_alone(before, after)
        if deferred:
            name = deferred[0].path[0]
            touched[name] = self._patched({}, patch._replace(operations=deferred))[name]
        return _Outcome(after, cut, touched, deferred)

    def _patched(self, value: Value, patch: Patch) -> Value:
        try:
            folded = apply_operations(patch.layout.fold(value), patch.operations)
        except RecursionError:
            raise PatchError("the patch nests values too deeply") from None
        if not isinstance(folded, dict):
            raise PatchError("the patch leaves no object in the aspect's place")
        result: Value = patch.layout.unfold(folded, self._stamp)
        return result

    def _keep(self, outcome: _Outcome) -> Value:
        for name, part in outcome.cut.items():
            part.put_back(outcome.value[name])
        self._short, self._long, self._is_fresh = outcome.value, outcome.cut, False
        self._deferred += outcome.deferred
        return outcome.excerpt

    def _catch_up(self) -> None:
        if self._deferred:
            patch, self._deferred = Patch(self._deferred, TEMPLATES[self._aspect.name], generic=False), []
            self._keep(self._outcome(patch, [], trial=False))

    def _left_alone(self, before: Value, after: Value) -> Value:
        """The arrays and maps that are the very same as before, emptied."""
        return {
            name: type(item)()
            for name, item in after.items()
            if item and item is before.get(name) and self._is_collection(name)
        }

    def _is_collection(self, name: str) -> bool:
        field = self._aspect.type.fields.get(name)
        return field is not None and field.type.present.kind in ("array", "map")

    def _set_long_fields_aside(self) -> None:
        for name, item in (self._short or {}).items():
            longest_whole = 0 if name == NESTING_FIELDS.get(self._aspect.name) else _LONG
            is_long = isinstance(item, (list, dict)) and len(item) > longest_whole
            if is_long and name not in self._long and self._is_collection(name):
                self._long[name] = LongArray(item) if isinstance(item, list) else LongMap(item)


def _with_unfilled_keys(aspect: Aspect, layout: RecordLayout) -> RecordLayout:
    """Marks the keys of a generic patch that the schema does not know as scalar fields of the elements."""
    fields = dict(layout.fields)
    for name, array in layout.fields.items():
        if isinstance(array, Keyed):
            types = {key: aspect.type.at((name, 0, key)) for key in array.keys if NESTING not in key}
            if unfilled := {key for key, found in types.items() if not found or found.kind in _COMPOUND}:
                fields[name] = Keyed(array.keys, unfilled=frozenset(unfilled))
    return RecordLayout(fields)


def _reaching(patch: Patch, name: str) -> list[Operation]:
    """What the patch does to one field, with paths from that field down."""
    return [
        Operation(operation.verb, path[1:])
        for operation in patch.operations
        for path in (operation.path, operation.source)
        if path is not None and path[:1] in ((), (name,))
    ]
